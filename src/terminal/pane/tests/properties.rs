use alacritty_terminal::event::VoidListener;
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use alacritty_terminal::term::Term;
use alacritty_terminal::vte::ansi::Processor;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::terminal::pane::emulator::{self, GridSize};

/// What well-behaved programs print.
fn ordinary() -> impl Strategy<Value = String> {
    const FIXED: &[&str] = &[
        "\r",
        "\n",
        "\r\n",
        "\t",
        "\x08",
        "世",
        "😀",
        "é",
        "e\u{301}",
        "\x1b7",
        "\x1b8",
        "\x1bM",
        "\x1bc",
        "\x1b(0",
        "\x1b(B",
        "\x1b)0\x0e",
        "\x0f",
        "\x1b[4h",
        "\x1b[4l",
        "\x1b[?7l",
        "\x1b[?7h",
        "\x1b[?6h",
        "\x1b[?1049h",
        "\x1b[?1049l",
        "\x1b[1;41m",
        "\x1b[58;5;3m",
        "\x1b[m",
        "x\x1b[2b",
    ];
    let csi = (0..9u8, 0..9u8, select(&b"@ABCDGHJKLMPSTXdr"[..]));
    prop_oneof![
        select(FIXED).prop_map(str::to_owned),
        vec(0x20..0x7fu8, 1..40).prop_map(|text| String::from_utf8(text).unwrap()),
        csi.prop_map(|(first, second, action)| format!("\x1b[{first};{second}{}", char::from(action))),
    ]
}

fn hostile() -> impl Strategy<Value = Vec<u8>> {
    const PARTS: &[&[u8]] = &[
        b"\x1b",
        b"\x1b]",
        b"\x1b]52;c;",
        b"52;",
        b"aGk=",
        b"?",
        b"\x07",
        b"\x1b\\",
        b"\x9d",
        b"\x9c",
        b"\x9b",
        b"\xc2",
        b"\x18",
        b"\x1bPtmux;\x1b",
        b"\x1b_G",
        b"\x1b]8;;",
        b"\x1b]0;",
        b"\x1b[65535b",
        b"\x1b[22t",
        b"\x1b[21t",
        b"\x1b[6n",
        b"\x1b[?1002h",
        b"\x1b[?1006h",
        b"\x1b[<0;1;1m",
        b"\x1b[?2026h",
        b"\x1b[8m",
        b"\x1d",
    ];
    prop_oneof![
        4 => select(PARTS).prop_map(<[u8]>::to_vec),
        4 => ordinary().prop_map(String::into_bytes),
        1 => vec(any::<char>(), 1..9).prop_map(|text| String::from_iter(text).into_bytes()),
        1 => vec(any::<char>(), 1..40).prop_map(|text| osc52(String::from_iter(text)).into_bytes()),
        1 => vec(any::<u8>(), 1..9),
        3 => any::<u8>().prop_map(|action| vec![fuzzing::USER, action]),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(52),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_output_copies_or_leaves_its_cells(setup: [u8; 3], parts in vec(hostile(), 0..60)) {
        fuzzing::fuzz(&[setup.to_vec(), parts.concat()].concat());
    }

    /// The filter and the fast path must not change what ordinary output means.
    #[test]
    fn ordinary_output_fills_the_grid_as_in_the_bare_emulator(
        width in 2..30u16,
        height in 1..8u16,
        parts in vec(ordinary(), 0..80),
    ) {
        let mut rig = Rig::new(width, height);
        let mut bare = Term::new(emulator::config(), &GridSize::from(rig.area.as_size()), VoidListener);
        <Processor>::new().advance(&mut bare, parts.concat().as_bytes());
        let (ours, theirs) = (rig.print(parts.concat()).state.emulator.grid(), bare.grid());
        prop_assert_eq!((&ours.cursor, ours.history_size()), (&theirs.cursor, theirs.history_size()));
        for line in (ours.topmost_line().0..height.into()).map(Line) {
            prop_assert_eq!(&ours[line], &theirs[line]);
        }
    }

    #[test]
    fn a_paste_has_one_bracket_and_no_other_control(parts in vec(hostile(), 0..20)) {
        let paste = Event::Paste(String::from_utf8_lossy(&parts.join(&b"\x1b[201~"[..])).into_owned());
        let input = Rig::new(9, 2).print("\x1b[?2004h").event(paste).input();
        let inner = input.strip_prefix("\x1b[200~").and_then(|rest| rest.strip_suffix("\x1b[201~")).unwrap();
        prop_assert!(!inner.contains(|character: char| character.is_control() && !"\t\r".contains(character)));
    }

    #[test]
    fn an_applied_write_has_no_control_but_tab_and_newline(text in vec(any::<char>(), 0..60)) {
        let mut rig = Rig::new(9, 2);
        rig.print(osc52(format!("x{}", String::from_iter(text)))).wait(300).control(']');
        prop_assert_eq!(crate::base::text::visible(rig.copies()[0]), rig.copies()[0]);
    }
}
