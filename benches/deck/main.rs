//! The deck as its users meet it: the release binary on a PTY, seen through an emulator. Exits 1 on a miss.
//!
//! Arguments choose among the parts in [`PARTS`].

#![allow(clippy::unwrap_used)]

#[path = "../../tests/common/mod.rs"]
mod common;
mod exports;
mod footprint;
mod latency;
mod remote;
mod runs;
mod standing;

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use common::Home;
use common::pty::Pty;

const PARTS: [(&str, fn()); 9] = [
    ("start", latency::first_frame),
    ("keys", latency::key_to_frame),
    ("writes", latency::write_to_screen),
    ("memory", footprint::memory),
    ("idle", footprint::idle),
    ("standing", standing::growth),
    ("ssh", remote::backlog),
    ("exports", exports::growth),
    ("coverage", exports::coverage),
];

static HAS_MISSED: AtomicBool = AtomicBool::new(false);

fn main() -> ExitCode {
    let (flags, chosen): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|it| it.starts_with('-'));
    // `cargo test --all-targets` also runs this, unoptimized.
    if flags.iter().any(|flag| flag == "--bench") {
        for (name, part) in
            PARTS.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|it| it == name))
        {
            println!("{name}");
            part();
        }
    }
    ExitCode::from(u8::from(HAS_MISSED.load(Ordering::Relaxed)))
}

/// `meets` is `None` for a figure that has no goal.
fn report(figure: String, meets: Option<bool>) {
    HAS_MISSED.fetch_or(meets == Some(false), Ordering::Relaxed);
    println!("  {figure}{}", meets.map_or("", |meets| if meets { ": met" } else { ": MISSED" }));
}

fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1]
}

/// The deck at 200x50, once its first frame is whole.
fn open(home: &Home) -> Pty {
    let deck = Pty::start(&home.auditdeck(&[]), 200, 50);
    deck.wait("the first frame", |it| {
        it.is_between_frames() && it.terminal.screen().contents().contains("reviewed")
    });
    deck
}

/// Starts endless output in a sandbox pane, and leaves the pane focused.
fn flood_a_pane(deck: &mut Pty) {
    deck.send("3r");
    deck.wait_for("controls pass");
    deck.send("i\x15seq -f 'flood %.0f of a line that fills a good part of the pane' 1e12\r");
    deck.wait_for("enter run");
    deck.wait_for("1e12");
    deck.send("\r");
    deck.wait_for("sandboxed");
    deck.wait("the flood", |it| it.terminal.screen().contents().matches("of a line").count() > 5);
}
