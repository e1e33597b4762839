//! The pane's thread on a real PTY. The test stands in for the process by holding the slave.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};

use ratatui::layout::Size;
use rustix::termios;

use super::*;
use crate::terminal::pane::Pane;
use crate::terminal::pane::input::Refusal;

const AREA: Rect = Rect::new(0, 0, 20, 4);
const TIMEOUT: Duration = Duration::from_secs(60);

fn open() -> (Pane, File, Receiver<()>) {
    let (wake, woken) = mpsc::channel();
    let (pane, slave) =
        Pane::open(AREA.as_size(), ClipboardMode::Gesture, move || _ = wake.send(())).unwrap();
    (pane, slave.into(), woken)
}

fn await_end(pane: &mut Pane, woken: &Receiver<()>) {
    while !pane.output_has_ended() {
        woken.recv_timeout(TIMEOUT).unwrap();
        let _ = pane.poll(Instant::now());
    }
}

#[test]
fn one_wake_up_is_pending_however_much_arrives() {
    let (pane, mut slave, woken) = open();
    slave.write_all("flood\n".repeat(100_000).as_bytes()).unwrap();
    drop((slave, pane));
    assert_eq!(woken.iter().count(), 1);
}

#[test]
fn the_end_of_a_flood_shows_both_when_it_pauses_and_when_it_ends() {
    let (mut pane, mut slave, woken) = open();
    let flood = "flood\n".repeat(50_000);
    write!(slave, "{flood}paused").unwrap();
    while !pane.transcript().text.ends_with("paused\n") {
        woken.recv_timeout(TIMEOUT).unwrap();
        let _ = pane.poll(Instant::now());
    }
    write!(slave, "{flood}ended").unwrap();
    drop(slave);
    await_end(&mut pane, &woken);
    assert!(pane.transcript().text.ends_with("flood\nended\n"));
}

#[test]
fn output_ends_when_the_slave_closes() {
    let (mut pane, mut slave, woken) = open();
    slave.write_all(b"last words").unwrap();
    assert!(!pane.output_has_ended());
    drop(slave);
    await_end(&mut pane, &woken);
    assert_eq!(pane.transcript().text, "last words\n");
    let outcomes = pane.handle(&Event::Key(KeyCode::Enter.into()), AREA, Instant::now());
    assert_eq!(outcomes, [Outcome::Notice(Notice::InputRefused(Refusal::Ended))]);
}

#[test]
fn finish_reads_what_is_left_though_the_slave_stays_open() {
    let (mut pane, mut slave, woken) = open();
    slave.write_all(("x\n".repeat(20_000) + "last").as_bytes()).unwrap();
    pane.finish();
    await_end(&mut pane, &woken);
    assert!(pane.transcript().text.ends_with("x\nlast\n"));
}

#[test]
fn an_update_that_never_ends_is_shown_all_the_same() {
    let (pane, mut slave, woken) = open();
    slave.write_all(b"\x1b[?2026hhalf").unwrap();
    woken.recv_timeout(TIMEOUT).unwrap();
    let mut buffer = Buffer::empty(AREA);
    pane.render(AREA, &mut buffer);
    assert_eq!(rows(&buffer, AREA), "half");
}

#[test]
fn input_waits_for_a_program_that_is_not_reading() {
    let (mut pane, mut slave, _woken) = open();
    let mut settings = termios::tcgetattr(&slave).unwrap();
    settings.make_raw();
    termios::tcsetattr(&slave, termios::OptionalActions::Now, &settings).unwrap();

    let text: String = (0..150_000).map(|number| format!("{number} ")).collect();
    assert_eq!(pane.handle(&Event::Paste(text.clone()), AREA, Instant::now()), []);
    let mut received = vec![0; text.len()];
    slave.read_exact(&mut received).unwrap();
    assert!(received == text.as_bytes());
}

#[test]
fn the_pty_has_the_panes_size() {
    let (mut pane, slave, _woken) = open();
    let size = || termios::tcgetwinsize(&slave).map(|size| (size.ws_col, size.ws_row)).unwrap();
    assert_eq!(size(), (20, 4));
    pane.resize(Size::new(33, 0)).unwrap();
    assert_eq!(size(), (33, 1));
}
