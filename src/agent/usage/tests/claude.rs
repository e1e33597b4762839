//! Claude Code's tokens, limits and shell calls.

use super::*;
use crate::agent::usage::account::{LimitKind, ShellCounts};
use crate::agent::usage::spend::Tokens;

fn usage(input: u64, output: u64, write: u64, read: u64) -> Value {
    json!({"input_tokens": input, "output_tokens": output, "cache_creation_input_tokens": write, "cache_read_input_tokens": read})
}

#[test]
fn a_response_counts_once_over_all_files_with_each_counts_maximum() {
    let line = |script: Script, usage, request: Value| {
        script.reply(0).with(json!({"requestId": request, "message": {"id": "m", "usage": usage}}))
    };
    let machine = Machine::new();
    machine.claude(
        "s",
        &line(line(Script::audit(), usage(3, 1, 50, 7), json!("a")), usage(3, 90, 0, 7), json!(null)),
    );
    machine.claude("fork", &line(Script::audit(), usage(4, 20, 50, 0), json!("b")));
    assert_eq!(
        machine.account().total.tokens,
        Tokens { input: 4, output: 90, cache_write: 50, cache_read: 7 }
    );
}

#[test]
fn only_an_advisors_iterations_add_and_under_their_own_model() {
    let iterations = json!([{"type": "message", "output_tokens": 1}, {"type": "advisor_message", "model": "claude-opus-5", "output_tokens": 10},
                            {"type": "advisor_message", "model": "claude-opus-5", "output_tokens": 100}]);
    let script = Script::audit().reply(1).with(json!({"message": {"usage": {"iterations": iterations}}}));
    let account = Machine::new().claude("s", &script.clone().copy(&script, 2..)).account();
    let by_model: Vec<_> = account
        .by_model
        .iter()
        .map(|(model, it)| (model.as_ref().unwrap().raw(), it.tokens.output))
        .collect();
    assert_eq!(by_model, [("claude-opus-5", 110), ("claude-sonnet-5", 1)]);
}

#[test]
fn nothing_counts_that_is_not_at_its_named_place() {
    let imitation = Script::audit()
        .reply(500)
        .api_error("You've hit your limit")
        .in_background("l", "ghost", "")
        .shell("c", "make");
    let response = &imitation.records[2];
    let script = Script::audit()
        .add(json!({"type": "progress", "data": {"message": response}, "message": response["message"]}))
        .add(json!({"type": "cost-state", "modelUsage": {"m": {"outputTokens": 5}}}))
        .answer("read", &imitation.text(), false)
        .with(json!({"toolUseResult": {"usage": usage(1, 1, 1, 1), "totalTokens": 9, "file": response}, "message": {"usage": usage(1, 1, 1, 1)}}))
        .reply(7)
        .with(json!({"message": {"model": "<synthetic>", "content": "You've hit your limit"}}));
    let account = Machine::new().claude("s", &script).account();
    assert_eq!(
        (account.total.tokens.total(), account.limit_hits.len(), account.agents.len(), account.shell.total),
        (0, 0, 0, 0)
    );
    assert_eq!(account.lines_not_understood, 0);
}

#[test]
fn output_is_a_lower_bound_until_some_line_has_a_stop_reason() {
    let (machine, open) =
        (Machine::new(), Script::audit().reply(1).with(json!({"message": {"id": "m", "stop_reason": null}})));
    assert_eq!(machine.claude("s", &open).account().total.output_label(), "1+");
    let closed = open.clone().reply(5).with(json!({"message": {"id": "m"}})).copy(&open, 2..);
    assert_eq!(machine.claude("s", &closed).account().total.output_label(), "5");
}

#[test]
fn any_field_may_be_null_or_absent() {
    let script = Script::audit()
        .reply(1)
        .with(json!({"timestamp": null, "uuid": null, "message": {"id": null, "model": null}}));
    let script = script
        .clone()
        .copy(&script, 2..)
        .reply(0)
        .with(json!({"message": {"usage": null}}))
        .add(json!({"type": "assistant"}));
    let account = Machine::new().claude("s", &script.add(json!({"type": "user", "message": null}))).account();
    assert_eq!((account.total.tokens.output, account.lines_not_understood), (2, 0));
}

#[test]
fn limit_hits_are_distinct_resets_and_else_once_a_turn() {
    let (machine, reset) = (Machine::new(), START + 7200);
    let script = Script::audit()
        .in_background("l", "a", "")
        .api_error("You've hit your limit · resets 1am (UTC)")
        .with(json!({"quotaLimits": {"resetsAt": reset, "rateLimitType": "seven_day"}}))
        .api_error(&format!("Claude AI usage limit reached|{reset}"))
        .api_error("API Error: Server is temporarily limiting requests")
        .with(json!({"error": "rate_limit"}))
        .at(20)
        .prompt("Go on.")
        .api_error("You've hit your limit")
        .api_error("You've hit your session limit");
    machine.subagent("a", json!({}), &Script::agent(5, "").at(25).api_error("You've hit your limit"));
    let script = script.at(30).prompt("Go on.").api_error("You've hit your Opus limit");
    machine.claude("fork", &script).claude("s/subagents/agent-acompact-1", &script);
    machine.claude(
        "s",
        &script
            .prompt("Next.")
            .write(0, &format!("{NEXT_RUN}/x"))
            .api_error("You've hit your limit · resets 9pm"),
    );
    let hits: Vec<_> = machine.account().limit_hits.iter().map(|hit| (hit.kind, hit.resets)).collect();
    assert_eq!(
        hits,
        [(LimitKind::Weekly, Some(time(7200))), (LimitKind::FiveHour, None), (LimitKind::Model, None)]
    );
}

#[test]
fn a_limit_is_in_force_until_it_resets_or_a_model_answers() {
    let (machine, script) = (
        Machine::new(),
        Script::audit().api_error(&format!("Claude AI usage limit reached|{}", START + 7200)).reply(1),
    );
    let account = machine.claude("s", &script).account();
    assert!(
        account.limit_in_force(time(7199)).is_some()
            && account.limit_in_force(time(7200)).is_none()
            && account.stopped_by().is_some()
    );
    assert_eq!(machine.claude("s", &script.at(600).reply(1)).account().stopped_by(), None);
}

#[test]
fn a_shell_call_is_refused_only_by_the_marks_of_a_refusal() {
    for (text, is_error, denial, is_refused) in [
        ("PreToolUse:Bash hook error", true, None, true),
        ("The user doesn't want to proceed with this tool use.", true, None, true),
        ("Permission to use Bash has been denied.", true, None, true),
        ("<tool_use_error>Blocked</tool_use_error>", true, None, true),
        ("No.", true, Some("permission-rule"), true),
        ("No.", true, Some("interrupted"), false),
        ("Exit code 1\nPreToolUse:", true, None, false),
        ("Use the sandbox.", true, None, false),
        ("Permission to use is granted", false, Some("user-rejected"), false),
    ] {
        let script = Script::audit()
            .shell("c", "make")
            .answer("c", text, is_error)
            .with(json!({"toolDenialKind": denial}));
        let account = Machine::new().claude("s", &script).account();
        let (refused, unwrapped) = (u64::from(is_refused), u64::from(!is_refused));
        assert_eq!(account.shell, ShellCounts { total: 1, wrapped: 0, unwrapped, refused }, "{text}");
        assert_eq!(account.unwrapped.len() as u64, unwrapped);
    }
}

#[test]
fn shell_calls_count_once_answered_or_not() {
    let script = Script::audit()
        .shell("1", "audit-sandbox /src make")
        .shell("2", "audit-sandbox /src make && ./x")
        .shell("3", "git log");
    let script = script.call(0, "4", "Monitor", json!({"command": "npm test"})).call(
        0,
        "5",
        "Monitor",
        json!({"ws": "x"}),
    );
    let account = Machine::new().claude("s", &script).claude("fork", &script).account();
    assert_eq!(account.shell, ShellCounts { total: 4, wrapped: 1, unwrapped: 2, refused: 0 });
    let listed: Vec<_> = account.unwrapped.iter().map(|call| (call.command.raw(), call.at)).collect();
    assert_eq!(listed, [("audit-sandbox /src make && ./x", Some(time(3))), ("npm test", Some(time(5)))]);
}

impl Script {
    fn request(self, id: &str) -> Self {
        self.add(json!({"type": "api-request", "id": id}))
    }

    fn answering(self, request: &str) -> Self {
        self.with(json!({"requestRef": request}))
    }

    /// A turn that writes to the run, with 10 output tokens.
    fn requested_audit(self) -> Self {
        self.prompt("Audit.").request("first").write(10, RUN).answering("first")
    }

    fn totals(self, model: &str, output: u64) -> Self {
        self.add(json!({"type": "cost-state", "modelUsage": {model: {"outputTokens": output}}}))
    }
}

#[test]
fn a_request_without_a_reply_or_a_refusal_makes_a_lower_bound() {
    let start = || Script::conversation("s").requested_audit();
    let note = "Your response above was cut off mid-stream.";
    for (case, script, is_lower_bound) in [
        ("unanswered", start().request("a"), true),
        ("killed and resumed", start().request("a").prompt("Go on.").request("b").api_error("400"), true),
        ("reply written first", start().reply(5).answering("a").request("a"), false),
        ("refused twice", start().request("a").request("b").api_error("API Error: 400"), false),
        ("retried", start().request("a").add(json!({"type": "system", "subtype": "api_error"})), false),
        (
            "cut",
            start().request("a").finish(5).answering("a").prompt(note).with(json!({"isMeta": true})),
            true,
        ),
    ] {
        assert_eq!(
            Machine::new().claude("s", &script).account().total.output_is_lower_bound(),
            is_lower_bound,
            "{case}"
        );
    }
}

#[test]
fn a_sessions_totals_add_only_what_is_surely_the_runs_and_in_no_record() {
    let (model, start) = ("claude-sonnet-5", || Script::conversation("s"));
    let other_work = start().prompt("Hello.").request("a").finish(100).answering("a");
    let fork =
        start().prompt("Audit.").write(10, RUN).answering("copied").request("a").finish(2).answering("a");
    for (case, script, expected) in [
        ("a title", start().requested_audit().totals(model, 13), (13, false)),
        ("written twice", start().requested_audit().totals(model, 13).totals(model, 15), (15, false)),
        ("another name", start().requested_audit().totals("my-profile", 13), (13, false)),
        ("restarted after a kill", start().requested_audit().totals(model, 3), (10, false)),
        ("an estimate", start().requested_audit().request("a").totals(model, 13), (10, true)),
        ("shared", other_work.requested_audit().totals(model, 113), (10, true)),
        ("a fork", fork.totals(model, 900), (12, false)),
    ] {
        let total = Machine::new().claude("s", &script).account().total;
        assert_eq!((total.tokens.output, total.output_is_lower_bound()), expected, "{case}");
    }
}

#[test]
fn each_compaction_counts_for_the_run_that_its_agent_was_in() {
    let call = |script: Script, id: &str, agent: Value, output: u64| {
        let sent = json!({"model": "claude-sonnet-5", "from": {"runs": [{"agentId": agent}]}});
        let came = json!({"requestId": id, "stop_reason": "end_turn", "usage": {"output_tokens": output}});
        script
            .add(json!({"type": "attachment", "uuid": id, "attachment": {"sent": sent}}))
            .add(json!({"type": "attachment", "parentUuid": id, "attachment": {"came": came}}))
    };
    let calls = call(Script::conversation("s").at(20), "1", Value::Null, 1);
    let calls = call(call(calls.at(60), "2", Value::Null, 2), "3", json!("a"), 4);
    let conversation =
        Script::audit().in_background("launch", "a", "Hunt.").at(50).prompt("Again.").write(0, NEXT_RUN);
    for (run, output) in [("shop/run-1", 1 + 4), ("shop/run-2", 2)] {
        let machine = Machine::with_run(run);
        machine.claude("s", &conversation).subagent("a", json!({}), &Script::agent(3, "Hunt."));
        machine.write("claude/projects/p/s/subagents/model-calls/calls.jsonl.record", calls.text());
        assert_eq!(machine.output(), output, "{run}");
    }
}
