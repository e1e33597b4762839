//! Files that grow, shrink, move, and are not what they should be.

use std::io::Write;
use std::os::unix::fs::symlink;

use super::*;

const FILE: &str = "claude/projects/p/s.jsonl";

fn append(machine: &Machine, path: &str, text: impl AsRef<[u8]>) {
    fs::File::options().append(true).open(machine.path(path)).unwrap().write_all(text.as_ref()).unwrap();
}

fn reply(output: u64) -> String {
    Script::conversation("s").reply(output).text()
}

#[test]
fn a_damaged_line_costs_only_itself() {
    let line = reply(64);
    let invalid_utf8 =
        line.replace("tool_use", "\x7f").bytes().map(|byte| if byte == 0x7f { 0xff } else { byte }).collect();
    let mut text = Script::audit().text().into_bytes();
    for damaged in [
        invalid_utf8,
        format!("{}\n", &line[..99]).into_bytes(),
        line.replace("}\n", "} x\n").into(),
        line.replace("assistant", "future").into(),
        b"[]\n".into(),
        line.replace(":64}", ":-64}").into(),
    ] {
        text.extend(damaged.into_iter().chain(reply(1).bytes()).chain(*b" \r\n\n"));
    }
    let account = Machine::new().write(FILE, [&text, line.trim_end().as_bytes()].concat()).account();
    assert_eq!((account.total.tokens.output, account.lines_not_understood), (6, 6));
}

#[test]
fn an_oversized_line_counts_if_it_is_whole() {
    let oversized =
        |output| Script::conversation("s").reply(output).with(json!({"a": "x".repeat(4_300_000)})).text();
    let (machine, whole) = (Machine::new(), oversized(1));
    let mut reader = machine.write(FILE, Script::audit().text() + &whole[..4_250_000]).reader();
    reader.refresh();
    append(
        &machine,
        FILE,
        [&whole[4_250_000..], &reply(2), &oversized(4).replace("x\"", "\x01\""), &reply(8)].concat(),
    );
    reader.refresh();
    let account = machine.usage_of(&reader).account.unwrap();
    assert_eq!((account.total.tokens.output, account.lines_not_understood), (11, 1));
}

#[test]
fn what_a_file_no_longer_says_is_taken_back() {
    let (machine, start) = (Machine::new(), Script::audit().text());
    let mut reader = machine.write(FILE, start.clone() + &reply(9)).reader();
    let mut output = || {
        assert!(reader.refresh() && !reader.refresh());
        machine.usage_of(&reader).account.map(|account| account.total.tokens.output)
    };
    assert_eq!(output(), Some(9));
    machine.write(FILE, &start);
    assert_eq!(output(), Some(0));
    machine.write(FILE, reply(2) + &Script::audit().reply(3).text());
    assert_eq!(output(), Some(3));
    let replacement = fs::read_to_string(machine.path(FILE)).unwrap().replace(":3}", ":4}");
    fs::rename(machine.write("draft", replacement).path("draft"), machine.path(FILE)).unwrap();
    assert_eq!(output(), Some(4));
    fs::rename(machine.path("claude/projects/p"), machine.path("claude/projects/moved")).unwrap();
    assert_eq!(output(), Some(4));
    fs::remove_dir_all(machine.path("claude")).unwrap();
    assert_eq!(output(), None);
}

#[test]
fn what_has_been_read_is_not_read_again() {
    let (machine, script) = (Machine::new(), Script::audit().reply(1).reply(0).reply(0).reply(0));
    let mut reader = machine.claude("s", &script).reader();
    reader.refresh();
    machine.write(FILE, script.text().replace(":1}", ":7}") + &reply(10));
    reader.refresh();
    assert_eq!((machine.usage_of(&reader).account.unwrap().total.tokens.output, machine.output()), (11, 17));
}

#[test]
fn one_poll_sees_the_runs_lines_and_new_subagents_among_many_other_files() {
    let machine = Machine::new();
    let mut reader = machine.reader();
    assert!(!reader.refresh());
    for number in 0..100 {
        machine.write(&format!("claude/projects/other-{}/{number}.jsonl", number % 20), reply(64));
    }
    machine.claude("s", &Script::audit());
    let mut output = |polls| {
        assert!((0..polls).filter(|_| reader.poll()).count() > 0 && !reader.poll());
        machine.usage_of(&reader).account.unwrap().total.tokens.output
    };
    assert_eq!(output(1), 0);
    append(&machine, FILE, reply(1));
    assert_eq!(output(1), 1);
    machine.subagent("a", json!({}), &Script::agent(5, "").reply(2));
    assert_eq!(output(1), 3);
    machine.subagent("b", json!({}), &Script::agent(5, "").reply(4));
    assert_eq!(output(1), 7);
    machine.write("claude/projects/other-3/new.jsonl", Script::audit().reply(8).text());
    append(&machine, "claude/projects/other-4/4.jsonl", Script::audit().reply(16).text());
    assert_eq!(output(20), 31);
}

#[test]
fn only_regular_transcripts_are_opened() {
    let (machine, bait) = (Machine::new(), Script::audit().reply(64).text());
    for path in [
        "claude/.credentials.json",
        "claude/history.jsonl",
        "claude/projects/p/s/tool-results/agent-a.jsonl",
        "codex/auth.json",
        "codex/sessions/notes.jsonl",
    ] {
        machine.write(path, &bait);
    }
    machine.write("elsewhere/s.jsonl", Script::audit().reply(1).text());
    for (target, link) in [
        ("claude/.credentials.json", "p/link.jsonl"),
        ("elsewhere", "linked"),
        ("claude/projects", "p/circle"),
    ] {
        symlink(machine.path(target), machine.path("claude/projects").join(link)).unwrap();
    }
    assert!(
        std::process::Command::new("mkfifo")
            .arg(machine.path("claude/projects/p/fifo.jsonl"))
            .status()
            .unwrap()
            .success()
    );
    let unread: Vec<_> = machine.usage().unread.into_iter().map(|unread| unread.path).collect();
    assert_eq!(
        (machine.output(), unread),
        (1, ["fifo", "link"].map(|it| machine.path(&format!("claude/projects/p/{it}.jsonl"))).into())
    );
}

#[test]
fn another_projects_damage_is_not_this_runs() {
    let machine = Machine::new();
    machine.claude("s", &Script::audit()).write("claude/projects/p/reader.jsonl", format!("{RUN}\n"));
    assert_eq!(
        machine
            .write("claude/projects/p/other/subagents/agent-a.jsonl", "{\n")
            .account()
            .lines_not_understood,
        0
    );
}
