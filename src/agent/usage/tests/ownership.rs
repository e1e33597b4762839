//! Which records belong to a run.

use super::*;

fn joins(script: Script) -> bool {
    Machine::new().claude("s", &script).usage().account.is_some()
}

#[test]
fn only_a_write_under_the_whole_segments_joins() {
    let start = || Script::conversation("s").prompt(RUN).with(json!({"cwd": RUN}));
    for (tool, path, is_joined) in [
        ("Write", "/x/shop/run-1/a", true),
        ("Edit", "/x/shop/run-2/../run-1/a", true),
        ("MultiEdit", "/x/shop//run-1/agents/a/run-3/b", true),
        ("Read", "/x/shop/run-1/a", false),
        ("Write", "/x/shop/run-10/a", false),
        ("Write", "/x/workshop/run-1/a", false),
        ("Write", "/x/shop/run-1.bak/a", false),
        ("Write", "/x/shop/run-1/../a", false),
    ] {
        let script =
            start().call(1, "c", tool, json!({"file_path": path, "content": RUN})).with(json!({"cwd": RUN}));
        assert_eq!(joins(script), is_joined, "{tool} {path}");
    }
    for (command, is_joined) in [
        ("mkdir -p ~/audits/shop/run-1", true),
        ("echo [] >> \"$HOME/audits/shop/run-1/findings.json\"", true),
        ("cd /x/shop && ls | tee run-1/a", true),
        ("R=shop; N=1; touch /x/$R/run-$N/a", true),
        ("cp a '/x/shop/run-1/'", true),
        ("mv a /x/shop/run-1/b", true),
        ("cp /x/shop/run-1/a /tmp/b", false),
        ("echo run-1 > $OUT/b", false),
        ("cd /x/shop/run-1 && cat a > /tmp/b", false),
        ("cat > /tmp/b <<EOF\ntouch /x/shop/run-1/a\nEOF", false),
        ("echo 'a > /x/shop/run-1/a'", false),
    ] {
        assert_eq!(joins(start().shell("c", command).with(json!({"cwd": RUN}))), is_joined, "{command}");
    }
}

#[test]
fn a_subagents_writes_join_nothing() {
    let machine = Machine::new();
    machine.claude("s", &Script::conversation("s").prompt(RUN).in_background("l", "a", ""));
    assert_eq!(
        machine.subagent("a", json!({}), &Script::agent(5, "").write(1, &format!("{RUN}/a"))).usage().account,
        None
    );
}

#[test]
fn a_turn_belongs_to_its_first_write_and_a_later_one_switches() {
    let (ours, next) = (format!("{RUN}/a"), format!("{NEXT_RUN}/a"));
    let script = Script::conversation("s").prompt("Chat.").reply(1).prompt("Audit.").reply(2).write(4, &ours);
    let script =
        script.prompt("Explain.").reply(8).write(16, "/tmp/notes").prompt("Both.").reply(32).write(64, &ours);
    // The response that switches begins with a line of its own.
    let script = script
        .reply(1)
        .with(json!({"message": {"id": "m"}}))
        .write(128, &next)
        .with(json!({"message": {"id": "m"}}));
    let script = script
        .prompt("Explain.")
        .reply(256)
        .prompt("Both.")
        .reply(512)
        .write(1024, &next)
        .write(2048, &ours)
        .reply(4096);
    assert_eq!(Machine::new().claude("s", &script).output(), 2 + 4 + 8 + 16 + 32 + 64 + 2048 + 4096);
    assert_eq!(Machine::with_run("shop/run-2").claude("s", &script).output(), 128 + 256 + 512 + 1024);
}

#[test]
fn only_a_persons_prompt_starts_a_turn() {
    let result = json!([{"type": "tool_result", "tool_use_id": "c"}, {"type": "text", "text": "Note."}]);
    for (text, fields, starts) in [
        ("Audit.", json!({}), true),
        ("Audit.", json!({"origin": {"kind": "human"}, "isMeta": false}), true),
        ("", json!({"message": {"content": [{"type": "text", "text": "Audit."}]}}), true),
        ("", json!({"message": {"content": result}}), false),
        ("Audit.", json!({"isSidechain": true}), false),
        ("Audit.", json!({"isMeta": true}), false),
        ("Audit.", json!({"isCompactSummary": true}), false),
        ("Audit.", json!({"origin": {"kind": "coordinator"}}), false),
        (&notice("a", "completed"), json!({}), false),
        ("<local-command-stdout>", json!({}), false),
        ("[Request interrupted by user]", json!({}), false),
    ] {
        let script = Script::conversation("s")
            .prompt("Chat.")
            .reply(1)
            .prompt(text)
            .with(fields.clone())
            .write(2, RUN);
        assert_eq!(
            Machine::new().claude("s", &script).output(),
            if starts { 2 } else { 3 },
            "{text} {fields}"
        );
    }
}

#[test]
fn a_subagent_and_all_below_it_stay_with_their_launch() {
    let machine = Machine::new();
    machine.claude(
        "s",
        &Script::audit()
            .in_background("l1", "a", "")
            .prompt("Again.")
            .write(0, NEXT_RUN)
            .in_background("l3", "c", ""),
    );
    machine.subagent("a", json!({}), &Script::agent(50, "").write(1, NEXT_RUN).launch("l2", ""));
    machine.subagent("b", json!({"toolUseId": "l2"}), &Script::agent(60, "").reply(2));
    machine.subagent(
        "lost",
        json!({"toolUseId": "unknown", "parentAgentId": "b"}),
        &Script::agent(70, "").reply(4),
    );
    let account = machine.subagent("c", json!({}), &Script::agent(50, "").write(8, RUN)).account();
    assert_eq!(
        (account.total.tokens.output, Vec::from_iter(account.agents.iter().map(|it| it.depth))),
        (7, vec![0, 1, 2])
    );
}

#[test]
fn a_helper_belongs_to_the_run_of_its_first_own_response() {
    let conversation = Script::conversation("s")
        .at(10)
        .prompt("Audit.")
        .write(1, RUN)
        .at(50)
        .prompt("Again.")
        .write(2, NEXT_RUN);
    for (run, output) in [("shop/run-1", 1 + 4 + 8 + 16), ("shop/run-2", 2 + 32)] {
        let (machine, copy) = (Machine::with_run(run), || Script::conversation("s").copy(&conversation, ..2));
        machine.claude("s", &conversation).claude("agent-w", &Script::agent(0, "Warmup").reply(4));
        machine.claude("s/subagents/agent-acompact-1", &copy().at(40).reply(8).at(60).reply(16));
        assert_eq!(machine.claude("s/subagents/agent-acompact-2", &copy().at(60).reply(32)).output(), output);
    }
}

#[test]
fn a_run_is_matched_after_a_copy_and_within_its_own_project() {
    for (run, path, is_joined) in [
        ("deep/backup/run-1", "/x/shop/run-1/a", true),
        ("deep/shop/security-audit/run-1", "/x/shop/security-audit/run-1/a", true),
        ("deep/shop/security-audit/run-1", "/x/blog/security-audit/run-1/a", false),
        ("deep/shop/docs/security-audit", "/x/shop/docs/security-audit/a", true),
        ("deep/shop/docs/security-audit", "/x/blog/docs/security-audit/a", false),
    ] {
        let machine = Machine::with_run(run);
        machine.claude("s", &Script::conversation("s").prompt("Audit.").write(1, path));
        assert_eq!(machine.usage().account.is_some(), is_joined, "{run} {path}");
    }
}

#[test]
fn a_run_is_matched_by_its_metadata_however_the_repository_is_spelled() {
    let (root, container) =
        ("/h/security-audit-skill/shop/run-1/a", "/workspace/docs/security-audit/run-1/a");
    for (repo, target, path, is_joined) in [
        ("acme/shop", "/x", root, true),
        ("https://github.com/acme/shop.git/", "/x", root, true),
        ("git@github.com:shop.git", "/x", root, true),
        ("The Shop", "/home/a/shop/", root, true),
        ("acme/blog", "/home/a/blog", root, false),
        ("shop", "/workspace", container, true),
        ("shop", "/workspace/docs", container, true),
        ("shop", "~/workspace", "/home/a/workspace/docs/security-audit/run-1/a", true),
        ("shop", "/workspace/absent", container, false),
        ("shop", "/workspaces/shop", "/workspaces/blog/docs/security-audit/run-1/a", false),
        ("shop", ".", container, false),
        ("shop", "/", container, false),
    ] {
        let machine = Machine::with_run("deep/clone/docs/security-audit/run-1");
        machine.workspace.write(
            &format!("{}/run-metadata.json", machine.run),
            json!({"repo": repo, "target": target}).to_string(),
        );
        machine.claude("s", &Script::conversation("s").prompt("Audit.").write(1, path));
        assert_eq!(machine.usage().account.is_some(), is_joined, "{repo} {target} {path}");
    }
}
