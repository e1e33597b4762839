//! Codex's threads, replays, tokens, limits and shell calls.

use super::*;
use crate::agent::usage::account::{LimitKind, ShellCounts};
use crate::agent::usage::spend::Tokens;

/// A UUID of version 7 that was made at this time.
fn id(time: u64) -> String {
    format!("01a10b66-{time:04x}-7000-8000-000000000000")
}

fn spawned_by(parent: u64) -> Value {
    json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": id(parent)}}}})
}

impl Script {
    fn thread(number: u64, meta: Value) -> Self {
        Self::new(number as i64, json!({}))
            .record("session_meta", json!({"id": id(number), "source": "cli"}))
            .with(json!({"payload": meta}))
    }

    /// Thread 10, in a turn that has joined the run.
    fn root() -> Self {
        Self::thread(10, json!({})).turn(10).patch(&format!("{RUN}/a"))
    }

    fn record(self, kind: &str, payload: Value) -> Self {
        self.add(json!({"type": kind, "payload": payload}))
    }

    fn event(self, kind: &str, payload: Value) -> Self {
        self.record("event_msg", payload).with(json!({"payload": {"type": kind}}))
    }

    fn turn(self, number: u64) -> Self {
        self.event("task_started", json!({"turn_id": id(number)}))
    }

    fn count(self, total: u64, last: u64) -> Self {
        self.event("token_count", json!({"info": {"total_token_usage": {"output_tokens": total}, "last_token_usage": {"output_tokens": last}}}))
    }

    fn usage_record(self, response: &str, output: u64) -> Self {
        self.record(
            "token_usage_record",
            json!({"response_id": response, "usage": {"output_tokens": output}}),
        )
    }

    fn function(self, call: &str, name: &str, arguments: Value) -> Self {
        self.record("response_item", json!({"type": "function_call", "call_id": call, "name": name, "arguments": arguments.to_string()}))
    }

    fn returned(self, call: &str, output: &str) -> Self {
        self.record(
            "response_item",
            json!({"type": "function_call_output", "call_id": call, "output": output}),
        )
    }

    fn patch(self, path: &str) -> Self {
        self.record("response_item", json!({"type": "custom_tool_call", "name": "apply_patch", "input": format!("*** Begin Patch\n*** Update File: {path}\n")}))
    }
}

impl Machine {
    fn codex_in(&self, directory: &str, script: &Script) -> &Self {
        let thread = script.records[0]["payload"]["id"].as_str().unwrap();
        self.write(&format!("codex/{directory}/rollout-2026-10-05T09-30-00-{thread}.jsonl"), script.text())
    }

    fn codex(&self, script: &Script) -> &Self {
        self.codex_in("sessions/2026/10/05", script)
    }
}

#[test]
fn input_is_what_remains_without_the_cache() {
    let usage = json!({"input_tokens": 100, "cached_input_tokens": 60, "cache_write_input_tokens": 30, "output_tokens": 9, "reasoning_output_tokens": 4});
    let account =
        Machine::new().codex(&Script::root().record("token_usage_record", json!({"usage": usage}))).account();
    assert_eq!(account.total.tokens, Tokens { input: 10, output: 9, cache_write: 30, cache_read: 60 });
}

#[test]
fn a_token_count_counts_when_its_total_moves_and_until_there_are_usage_records() {
    let script = Script::root()
        .count(1, 1)
        .count(1, 1)
        .event("token_count", json!({"info": null}))
        .turn(20)
        .count(1, 64);
    let script =
        script.count(3, 2).count(1, 1).usage_record("r", 8).usage_record("r", 8).count(11, 8).count(27, 16);
    assert_eq!(Machine::new().codex(&script).output(), 1 + 2 + 1 + 8);
}

#[test]
fn the_model_is_that_of_the_latest_turn_context() {
    let model = |script: Script, name| script.record("turn_context", json!({"model": name}));
    let account = Machine::new()
        .codex(&model(model(Script::root(), "gpt-5.5").count(2, 2), "gpt-new").count(3, 1))
        .account();
    let by_model: Vec<_> = account
        .by_model
        .iter()
        .map(|(model, it)| (model.as_ref().unwrap().raw(), it.tokens.output, it.dollars()))
        .collect();
    assert_eq!(by_model, [("gpt-5.5", 2, Some(0.00006)), ("gpt-new", 1, None)]);
}

#[test]
fn a_thread_is_one_wherever_it_lies_and_however_it_is_packed() {
    let (machine, child) = (Machine::new(), Script::thread(20, spawned_by(10)).turn(20).count(2, 2));
    machine.codex(&Script::root().count(1, 1)).codex_in("archived_sessions", &Script::root().count(1, 1));
    machine.codex_in("sessions/2026/10/06", &child);
    let (longer, level) = (child.count(6, 4).text(), || ruzstd::encoding::CompressionLevel::Fastest);
    let frames = [&longer[..99], &longer[99..]]
        .map(|part| ruzstd::encoding::compress_to_vec(part.as_bytes(), level()));
    let (compressed, skippable) =
        (format!("codex/archived_sessions/rollout-x-{}.jsonl.zst", id(20)), b"\x50\x2a\x4d\x18\x01\0\0\0!");
    let usage = machine.write(&compressed, [&frames[0][..], skippable, &frames[1]].concat()).usage();
    assert_eq!((machine.output(), machine.states().len(), usage.unread.len()), (7, 1, 0));
    let usage = machine.write(&compressed, &frames[0][..30]).usage();
    assert_eq!((machine.output(), &usage.unread[0].path), (3, &machine.path(&compressed)));
}

#[test]
fn only_a_spawned_thread_is_a_subagent() {
    let (machine, root) = (Machine::new(), Script::root().count(1, 1));
    machine
        .codex(&root)
        .codex(&Script::thread(20, spawned_by(10)).turn(20).count(2, 2).event("turn_aborted", json!({})));
    machine.codex(
        &Script::thread(30, json!({"source": {"subagent": "review"}, "parent_thread_id": id(10)}))
            .turn(30)
            .count(4, 4),
    );
    machine.codex(
        &Script::thread(40, json!({"source": {"subagent": {"other": "guardian"}}, "session_id": id(10)}))
            .turn(40)
            .count(8, 8),
    );
    let fork =
        |number| Script::thread(number, json!({"forked_from_id": id(10)})).copy(&root, ..).turn(number);
    machine.codex(&fork(50).patch(RUN).count(17, 16)).codex(&fork(60).count(33, 32));
    assert_eq!((machine.output(), machine.states()), (31, named([(&id(20), State::Stopped)])));
}

#[test]
fn each_sign_of_a_replay_is_enough() {
    let root = Script::root().function("c", "exec_command", json!({"cmd": "make"})).count(1, 1);
    let child = |meta| Script::thread(20, spawned_by(10)).with(json!({"payload": meta}));
    let own = |script: Script| script.turn(20).count(900, 2);
    let by_ordinal = child(json!({"subagent_history_start_ordinal": 9}))
        .usage_record("old", 64)
        .with(json!({"ordinal": 8}));
    for script in [
        by_ordinal.usage_record("new", 2).with(json!({"ordinal": 9})),
        own(child(json!({}))
            .turn(10)
            .function("renamed", "exec_command", json!({"cmd": "make"}))
            .count(65, 64)),
        own(child(json!({})).copy(&root, 3..).turn(20).count(1, 1)),
        // The repeat of a replayed total is no response either.
        own(child(json!({})).turn(10).count(65, 64).turn(20).count(65, 64)),
        // A second session_meta alone proves nothing.
        child(json!({})).copy(&root, ..1).count(2, 2),
        own(child(json!({"forked_from_id": id(5)})).turn(6).count(64, 64)),
    ] {
        let account = Machine::new().codex(&root).codex(&script).account();
        let child = account.agents[0].spend.unwrap().tokens.output;
        assert_eq!((account.total.tokens.output, child, account.shell.total), (3, 2, 1), "{}", script.text());
    }
}

#[test]
fn counts_are_compared_with_every_ancestor_and_with_no_sibling() {
    let machine = Machine::new();
    machine.codex(&Script::root().usage_record("r", 1).count(1, 1));
    machine.codex(&Script::thread(20, spawned_by(10)).turn(20).count(10, 10));
    machine.codex(&Script::thread(21, spawned_by(10)).turn(19).count(10, 10));
    let account = machine
        .codex(&Script::thread(30, spawned_by(20)).count(1, 1).count(10, 10).count(110, 100))
        .account();
    assert_eq!(
        Vec::from_iter(account.agents.iter().map(|it| (it.depth, it.spend.unwrap().tokens.output))),
        [(0, 10), (1, 100), (0, 10)]
    );
}

#[test]
fn a_child_belongs_to_the_run_of_its_launch_and_a_refused_one_is_none() {
    let spawn = |script: Script, call, output: &str| {
        script.function(call, "spawn_agent", json!({})).returned(call, output)
    };
    let root = spawn(
        spawn(Script::root(), "1", &json!({"agent_id": id(90)}).to_string()),
        "2",
        r#"{"task_name": "/root/hunter_a"}"#,
    );
    let machine = Machine::new();
    machine.workspace.write("shop/run-1/agents/hunter-a/scratch/x", "");
    machine.codex(
        &spawn(root, "3", "collab spawn failed: agent thread limit reached (max 6)").turn(50).patch(NEXT_RUN),
    );
    machine
        .codex(&Script::thread(90, spawned_by(10)).count(1, 1))
        .codex(&Script::thread(92, spawned_by(10)).count(4, 4));
    let path =
        json!({"payload": {"source": {"subagent": {"thread_spawn": {"agent_path": "/root/hunter_a"}}}}});
    let account = machine.codex(&Script::thread(91, spawned_by(10)).with(path).count(2, 2)).account();
    assert_eq!(
        (account.total.tokens.output, account.concurrency.refused.len(), account.concurrency.cap),
        (3, 1, 3)
    );
    assert_eq!(
        Vec::from_iter(account.agents.iter().map(|it| it.ledger_id.clone())),
        [None, Some("hunter-a".into())]
    );
}

#[test]
fn a_child_whose_first_line_is_damaged_is_known_by_its_launch() {
    let root = Script::root()
        .count(1, 1)
        .function("c", "spawn_agent", json!({}))
        .returned("c", &json!({"agent_id": id(20)}).to_string());
    let child = Script::thread(20, spawned_by(10)).copy(&root, ..).turn(20).count(3, 2).count(7, 4);
    let damaged = child.text()[9..].replace(r#"{"output_tokens":4}"#, r#"{"output_tokens":"4"}"#);
    let account = Machine::new()
        .codex(&root)
        .write(&format!("codex/sessions/rollout-x-{}.jsonl", id(20)), damaged)
        .account();
    assert_eq!((account.total.tokens.output, account.agents.len(), account.lines_not_understood), (3, 1, 2));
}

#[test]
fn a_hit_resets_with_the_last_of_the_full_windows() {
    let windows = |script: Script, five_hour: f64, weekly: f64| {
        let window = |used, minutes, resets: i64| json!({"used_percent": used, "window_minutes": minutes, "resets_at": START + resets});
        script.event("token_count", json!({"rate_limits": {"primary": window(five_hour, 300, 500), "secondary": window(weekly, 10_080, 900)}}))
    };
    let fail = |script: Script, kind: &str| {
        script.event("task_complete", json!({"error": {"codex_error_info": kind}}))
    };
    let (machine, script) = (Machine::new(), fail(windows(Script::root(), 100.0, 20.0), "server_overloaded"));
    assert_eq!(machine.codex(&script).account().limit_hits, []);
    let mut script = script;
    for (turn, five_hour, weekly) in
        [(20, 100.0, 99.0), (30, 100.0, 20.0), (40, 100.0, 100.0), (50, 9.0, 9.0)]
    {
        script = fail(
            windows(script.turn(turn), five_hour, weekly).event("token_count", json!({"rate_limits": null})),
            "usage_limit_exceeded",
        );
    }
    let hits: Vec<_> =
        machine.codex(&script).account().limit_hits.iter().map(|hit| (hit.kind, hit.resets)).collect();
    assert_eq!(
        hits,
        [
            (LimitKind::FiveHour, Some(time(500))),
            (LimitKind::Weekly, Some(time(900))),
            (LimitKind::Unknown, None)
        ]
    );
}

#[test]
fn shell_calls_count_once_by_their_id_in_every_form() {
    let item = |script: Script, id, command: Value, status| {
        script.event(
            "item_completed",
            json!({"item": {"type": "CommandExecution", "id": id, "command": command, "status": status}}),
        )
    };
    let script = Script::root()
        .function("1", "exec_command", json!({"cmd": "cargo test"}))
        .function("2", "shell", json!({"command": ["bash", "-lc", "audit-sandbox /src make"]}))
        .function("3", "shell_command", json!({"command": "make"}))
        .returned("3", "exec command rejected by user")
        .function("4", "write_stdin", json!({"chars": "make\n"}))
        .record("response_item", json!({"type": "custom_tool_call", "call_id": "5", "name": "exec", "input": "tools.exec_command({cmd})"}));
    let script =
        item(item(script, "1", json!(["cargo", "test"]), "completed"), "6", json!(["make"]), "declined");
    let account = Machine::new().codex(&item(script, "7", json!(["echo", "a; make"]), "failed")).account();
    assert_eq!(account.shell, ShellCounts { total: 5, wrapped: 1, unwrapped: 1, refused: 2 });
}

#[test]
fn every_way_of_writing_joins() {
    let (start, patch) = (
        || Script::thread(10, json!({"cwd": "/x/shop"})).turn(10),
        format!("*** Begin Patch\n*** Add File: {RUN}/a\n"),
    );
    for (script, is_joined) in [
        (start().patch("run-1/a"), true),
        (start().function("c", "apply_patch", json!({"input": patch})), true),
        (start().function("c", "shell", json!({"command": ["apply_patch", patch]})), true),
        (start().function("c", "exec_command", json!({"cmd": "touch a", "workdir": RUN})), true),
        (
            start().event(
                "item_completed",
                json!({"item": {"type": "FileChange", "changes": {format!("{RUN}/a"): {}}}}),
            ),
            true,
        ),
        (start().patch(&format!("/tmp/a\n+*** Add File: {RUN}/a")), false),
        (start().returned("c", &patch), false),
    ] {
        assert_eq!(Machine::new().codex(&script).usage().account.is_some(), is_joined, "{}", script.text());
    }
}

impl Script {
    fn exec(self, call: &str, commands: &[&str]) -> Self {
        let source: String =
            commands.iter().map(|it| format!("await tools.exec_command({{cmd: {it}}});")).collect();
        self.record(
            "response_item",
            json!({"type": "custom_tool_call", "call_id": call, "name": "exec", "input": source}),
        )
    }

    fn executed(self, id: &str, command: &str) -> Self {
        self.event("item_completed", json!({"item": {"type": "CommandExecution", "id": id, "command": ["/usr/bin/bash", "-lc", command]}}))
    }

    fn script_ended(self, call: &str, status: &str, text: &str) -> Self {
        self.record("response_item", json!({"type": "custom_tool_call_output", "call_id": call, "output": [{"text": status}, {"text": text}]}))
    }
}

#[test]
fn a_command_in_a_script_counts_once_whether_it_ended_ran_on_or_was_denied() {
    let denial = "Command blocked by PreToolUse hook: No. Command: make";
    let error = format!("Script error:\n{denial}");
    let root = |commands| Script::root().exec("a", commands);
    for (case, script, [total, unwrapped, refused]) in [
        ("ended", root(&["'make'"]).executed("1", "make"), [1, 1, 0]),
        ("not started", root(&["'make'"]).returned("a", "aborted before dispatch"), [0, 0, 0]),
        (
            "against the policy",
            root(&[])
                .function("b", "exec_command", json!({"cmd": "make"}))
                .returned("b", "approval policy is Never; reject command"),
            [1, 0, 1],
        ),
        ("killed", root(&["'make'"]), [1, 1, 0]),
        ("in a loop", root(&["'make'"]).executed("1", "make").executed("2", "make"), [2, 2, 0]),
        (
            "ended later",
            root(&["'make'"]).script_ended("a", "Script completed", "").executed("1", "make"),
            [1, 1, 0],
        ),
        ("computed", root(&["a + b"]).executed("1", "make"), [1, 1, 0]),
        (
            "denied midway",
            root(&["'id'", "'make'", "'go test'"]).executed("1", "id").script_ended(
                "a",
                "Script failed",
                &error,
            ),
            [2, 0, 1],
        ),
        ("computed and denied", root(&["a + b"]).script_ended("a", "Script failed", &error), [1, 0, 1]),
        ("denial caught", root(&["'make'"]).script_ended("a", "Script completed", denial), [1, 0, 1]),
        (
            "denied in a wait",
            root(&["'make'"]).script_ended("a", "Script running", "").script_ended(
                "b",
                "Script failed",
                &error,
            ),
            [1, 0, 1],
        ),
        (
            "imitated",
            root(&["'make'"]).executed("1", "make").script_ended("a", "Script completed", &error),
            [1, 1, 0],
        ),
        (
            "syntax error",
            root(&["'make'"]).script_ended("a", "Script failed", "Script error:\nSyntaxError"),
            [0, 0, 0],
        ),
    ] {
        let shell = Machine::new().codex(&script).account().shell;
        assert_eq!(shell, ShellCounts { total, wrapped: 0, unwrapped, refused }, "{case}");
    }
}
