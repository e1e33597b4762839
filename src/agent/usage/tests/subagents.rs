//! Claude Code's subagents and helpers.

use super::*;

#[test]
fn a_launch_is_linked_by_meta_then_by_result_then_by_session_and_time() {
    let machine = Machine::new();
    let script = Script::audit()
        .launch("l1", "one")
        .in_background("l2", "b", "two")
        .launch("l3", "three")
        .launch("l4", "four");
    machine
        .claude("s", &script.at(50).prompt("Again.").write(0, &format!("{NEXT_RUN}/x")).launch("l5", "five"));
    // The first three start only when the conversation has gone on to another run.
    machine.subagent("a", json!({"toolUseId": "l1"}), &Script::agent(60, "?").reply(1));
    machine.subagent("b", json!({"agentType": "Explore"}), &Script::agent(60, "?").reply(2));
    machine.claude("agent-c", &Script::agent(60, "three").reply(4));
    machine.claude("agent-d", &Script::agent(20, "reworded").reply(8));
    machine.claude("agent-e", &Script::agent(60, "five").reply(16));
    machine.claude("agent-f", &Script::agent(30, "its launch is lost").reply(32));
    assert_eq!((machine.output(), machine.states().len()), (47, 5));
}

#[test]
fn a_workflows_agents_are_linked_by_its_run_id() {
    let machine = Machine::new();
    let workflow = |script: Script, id| {
        script
            .call(0, id, "Workflow", json!({}))
            .answer(id, "", false)
            .with(json!({"toolUseResult": {"runId": id}}))
    };
    machine.claude(
        "s",
        &workflow(
            workflow(Script::audit(), "wf1").prompt("Again.").write(0, &format!("{NEXT_RUN}/x")),
            "wf2",
        ),
    );
    for (name, output) in [("wf1/agent-a", 1), ("wf1/agent-b", 2), ("wf1/journal", 4), ("wf2/agent-c", 8)] {
        machine.claude(&format!("s/subagents/workflows/{name}"), &Script::agent(60, "Go.").finish(output));
    }
    assert_eq!((machine.output(), machine.states()), (3, named([("a", State::Done), ("b", State::Done)])));
}

#[test]
fn a_fork_is_a_subagent_and_its_copies_stay_with_the_earliest_holder() {
    let machine = Machine::new();
    let conversation = Script::audit().call(1, "l1", "Agent", json!({"subagent_type": "fork"}));
    let outer = Script::new(10, json!({}))
        .copy(&conversation, 2..)
        .answer("l1", "Fork started", false)
        .shell("c", "make")
        .call(10, "l2", "Agent", json!({}));
    machine.claude("s", &conversation).subagent(
        "z",
        json!({"agentType": "fork", "toolUseId": "l1", "spawnDepth": 1}),
        &outer,
    );
    let meta = json!({"agentType": "fork", "toolUseId": "l2", "parentAgentId": "z", "spawnDepth": 2});
    let account = machine.subagent("a", meta, &outer.clone().reply(100)).account();
    let agents: Vec<_> = account
        .agents
        .iter()
        .map(|it| (it.id.raw(), it.depth, it.spend.unwrap().tokens.output, it.shell.total, it.recorded_state))
        .collect();
    assert_eq!(agents, [("z", 0, 10, 1, State::Running), ("a", 1, 100, 0, State::Running)]);
    assert_eq!((account.total.tokens.output, account.unwrapped.len()), (111, 1));
}

#[test]
fn a_copied_and_resumed_agent_is_one_wherever_its_files_lie() {
    let (machine, first) = (Machine::new(), Script::agent(5, "Hunt.").finish(1));
    machine.claude(
        "s",
        &Script::audit().in_background("l", "a", "Hunt.").at(9).prompt(&notice("a", "completed")),
    );
    machine.write("claude/projects/moved/s/subagents/agent-a.jsonl", first.text());
    let account =
        machine.claude("other/subagents/agent-a", &first.at(100).prompt("Go on.").reply(2)).account();
    let [agent] = &account.agents[..] else { panic!("{account:?}") };
    assert_eq!(
        (account.total.tokens.output, agent.recorded_state, agent.work_periods.len()),
        (3, State::Running, 2)
    );
    assert_eq!(agent.duration(time(110), TIMEOUT), Some(Duration::from_secs(6 + 10)));
}

#[test]
fn inline_subagents_are_told_apart_by_their_chains() {
    let link = |script: Script, id: &str, parent: Value| {
        script.with(json!({"isSidechain": true, "uuid": id, "parentUuid": parent}))
    };
    let mut script = Script::audit().launch("l1", "one").launch("l2", "two");
    for (id, prompt) in [("a", "one"), ("b", "two"), ("w", "Warmup")] {
        script = link(script.prompt(prompt), id, json!(null));
    }
    for (id, parent, output) in
        [("a1", "a", 1), ("b1", "b", 2), ("w1", "w", 4), ("a2", "a1", 8), ("a4", "lost", 16)]
    {
        script = link(script.reply(output), id, json!(parent));
    }
    let script = link(script.write(0, &format!("{NEXT_RUN}/x")), "a5", json!("a4")).reply(32);
    let account = Machine::new().claude("s", &script).claude("fork", &script).account();
    let outputs: Vec<_> = account.agents.iter().map(|agent| agent.spend.unwrap().tokens.output).collect();
    assert_eq!((outputs, account.total.tokens.output), (vec![25, 2], 63));
}

#[test]
fn helpers_are_no_subagents_but_their_own_responses_count() {
    let (machine, conversation) = (Machine::new(), Script::audit().reply(1));
    machine.claude("s", &conversation).claude("agent-w", &Script::agent(9, "Warmup").reply(2));
    for (id, output) in [("acompact-1", 4), ("aside_question-1", 8), ("aprompt_suggestion-1", 16)] {
        machine.claude(&format!("s/subagents/agent-{id}"), &conversation.clone().reply(output));
    }
    assert_eq!((machine.output(), machine.states()), (31, Vec::new()));
}

#[test]
fn a_launch_is_a_subagent_unless_it_failed_and_left_no_transcript() {
    let script = Script::audit().launch("capped", "1").answer(
        "capped",
        "Concurrent subagent limit reached. Wait.",
        true,
    );
    let script = script
        .launch("bad", "2")
        .answer("bad", "No such agent type", true)
        .in_background("l", "deleted", "3");
    let machine = Machine::new();
    machine.claude("s", &script.launch("crashed", "4").at(30).answer("crashed", "Overloaded", true));
    let account = machine.claude("agent-x", &Script::agent(20, "4").reply(1)).account();
    assert_eq!(machine.states(), named([("deleted", State::Running), ("x", State::Failed)]));
    assert_eq!((account.agents[0].spend, &account.agents[1].failure), (None, &Some("Overloaded".into())));
    assert_eq!((account.concurrency.refused.len(), account.concurrency.peak()), (1, 2));
}

#[test]
fn an_agent_ends_by_its_result_or_by_a_notification_from_any_carrier() {
    let (machine, mut script) = (Machine::new(), Script::audit());
    for id in ["a", "b", "c", "d"] {
        script = script.in_background(id, id, "");
        machine.subagent(id, json!({}), &Script::agent(20, "").reply(1));
    }
    let script = script
        .launch("e", "")
        .at(40)
        .answer("e", "Done.", false)
        .prompt(&notice("a", "completed"))
        .prompt(&notice("a", "completed"));
    let script = script
        .add(json!({"type": "queue-operation", "content": notice("b", "failed")}))
        .add(json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": notice("c", "killed")}}))
        .answer("read", &notice("d", "completed"), false)
        .prompt(&format!("What is {}?", notice("d", "completed")));
    machine.claude("s", &script).subagent("e", json!({"toolUseId": "e"}), &Script::agent(20, "").reply(1));
    let expected = [
        ("a", State::Done),
        ("b", State::Failed),
        ("c", State::Stopped),
        ("d", State::Running),
        ("e", State::Done),
    ];
    assert_eq!(machine.states(), named(expected));
    assert_eq!(machine.account().agents[0].ended(), Some(time(41)));
}

#[test]
fn an_agent_is_stuck_only_when_all_below_it_are_quiet_too() {
    let machine = Machine::new();
    machine.claude("s", &Script::audit().in_background("l1", "a", ""));
    machine.subagent(
        "a",
        json!({}),
        &Script::agent(5, "").launch("l2", "nested").answer(
            "l2",
            "Async agent launched successfully.",
            false,
        ),
    );
    let account = machine
        .claude("s/subagents/agent-b", &Script::agent(7, "nested").at(1000).shell("c", "sleep 9999"))
        .account();
    assert_eq!([1500, 2000].map(|now| account.count(State::Stuck, time(now), TIMEOUT)), [0, 2]);
    let nested = &account.agents[1];
    assert_eq!(
        (&nested.parent, nested.tool.as_ref().unwrap().subject.raw()),
        (&Some("a".into()), "sleep 9999")
    );
}
