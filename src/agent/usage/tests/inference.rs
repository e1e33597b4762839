//! Roles, units, phases, prices, rates and estimates.

use super::*;
use crate::audit::run::agents::Role;
use crate::audit::run::phase::Phase;

impl Machine {
    /// Each unit as its id, status and owner.
    fn ledger(&self, units: &[(&str, &str, Option<&str>)]) -> &Self {
        let unit =
            |(id, status, owner): &(_, _, _)| json!({"coverage_id": id, "status": status, "agent_id": owner});
        self.workspace
            .write("shop/run-1/coverage-ledger.json", Value::from_iter(units.iter().map(unit)).to_string());
        self
    }

    /// Agents that start ten seconds apart, each with its description, prompt and output. With no output it still runs.
    fn with_subagents(&self, mut script: Script, agents: &[(&str, &str, u64)]) -> Script {
        for (description, prompt, output) in agents {
            let (second, id) = (script.second + 10, format!("{description}{}", script.second));
            script = script.at(second).call(
                0,
                &id,
                "Agent",
                json!({"description": description, "prompt": prompt}),
            );
            let agent = Script::agent(second, prompt);
            self.subagent(
                &id,
                json!({"toolUseId": id}),
                &if *output > 0 { agent.finish(*output) } else { agent },
            );
        }
        self.claude("s", &script);
        script
    }
}

#[test]
fn a_ledger_id_comes_from_the_scratch_path_or_a_whole_word() {
    let machine = Machine::new();
    machine.ledger(&[
        ("u1", "covered", Some("web")),
        ("u2", "covered", Some("web")),
        ("u3", "covered", Some("h1")),
    ]);
    let verifier = format!(
        "See {RUN}/agents/h1/artifacts/ and {NEXT_RUN}/agents/old/scratch/. Yours: {RUN}/agents/verify-2/scratch/"
    );
    machine.with_subagents(
        Script::audit(),
        &[
            ("Take web.", "", 10),
            ("Take h10", "", 1),
            ("Check h1", &verifier, 1),
            ("Gaps", "You are the coverage critic.", 1),
        ],
    );
    let account = machine.account();
    let found: Vec<_> = account
        .agents
        .iter()
        .map(|it| (it.ledger_id.as_ref().map(|id| id.raw()), it.role, it.units.len()))
        .collect();
    assert_eq!(
        found,
        [
            (Some("web"), Role::Hunter, 2),
            (None, Role::Unknown, 0),
            (Some("verify-2"), Role::Verifier, 0),
            (None, Role::Critic, 0)
        ]
    );
    assert_eq!(
        Vec::from_iter(account.by_unit.iter().map(|(id, it)| (id.raw(), it.tokens.output))),
        [("u1", 5), ("u2", 5)]
    );
}

#[test]
fn phases_follow_the_launches_and_the_records() {
    let (machine, findings) = (Machine::new(), format!("{RUN}/findings.json"));
    machine.workspace.write("shop/run-1/findings.json", "[]");
    let script =
        machine.with_subagents(Script::audit().write(1, &findings), &[("Recon", "", 2), ("Hunt", "", 0)]);
    let phase = |now| machine.account().phase(&machine.run(), time(now), TIMEOUT);
    assert_eq!(
        (phase(60).phase, &*phase(60).basis, phase(5000).phase),
        (Phase::Hunting, "1 hunter running", Phase::Output)
    );

    let script = machine.with_subagents(script.reply(4), &[("Verify", "", 8)]).write(16, &findings);
    let script = machine.with_subagents(script, &[("Verify", "", 32)]).write(64, &format!("{RUN}/REPORT.md"));
    let account = machine.claude("s", &script).account();
    assert_eq!(
        Vec::from_iter(account.by_phase.iter().map(|(phase, it)| (phase.unwrap() as u8, it.tokens.output))),
        [(1, 3), (2, 4), (3, 8), (4, 16), (5, 32), (6, 64)]
    );
    assert_eq!(
        Vec::from_iter(account.invocations.reserves.iter().map(|it| (it.used, it.reserved))),
        [(1, 4), (0, 2), (2, 4)]
    );
}

#[test]
fn an_estimate_needs_finished_agents_and_gives_their_range() {
    let machine = Machine::new();
    let done = ["h1", "h2", "h3"].map(|id| (id, "covered", Some(id)));
    machine.ledger(&[&done[..], &[("a", "planned", None), ("b", "in_progress", Some("h4"))]].concat());
    let script = machine.with_subagents(Script::audit(), &[("h1", "", 1000), ("h2", "", 3000)]);
    assert_eq!(machine.account().estimate, None);
    machine.with_subagents(script, &[("h3", "", 2000)]);
    let estimate = machine.account().estimate.unwrap();
    assert_eq!((estimate.tokens, estimate.dollars), (2000..=6000, Some(0.02..=0.06)));
    assert!(estimate.basis.starts_with("2 open units") && estimate.basis.contains("3 finished hunters"));
}

#[test]
fn the_burn_rate_is_that_of_the_last_ten_minutes() {
    let script = Script::audit().reply(70_000).at(3000).reply(1000).at(3300).reply(2000);
    let account = Machine::new().claude("s", &script).claude("fork", &script).account();
    let rates = [3400, 3700, 4000].map(|now| account.burn(time(now)).map(|burn| burn.tokens_per_minute));
    assert_eq!(rates, [Some(300), Some(200), None]);
}

#[test]
fn concurrency_counts_the_agents_at_work() {
    let machine = Machine::new();
    machine.with_subagents(Script::audit(), &[("a", "", 0), ("b", "", 1), ("c", "", 0), ("d", "", 0)]);
    let concurrency = machine.account().concurrency;
    let columns =
        [0, 10, 20, 30, 40, 50].map(|start| concurrency.peak_between(time(start), time(start + 10)));
    assert_eq!((columns, concurrency.cap), ([0, 1, 2, 2, 3, 3], 20));
}

#[test]
fn a_model_has_its_own_price_or_none() {
    let machine = Machine::new();
    let own = "date = 2027-01-02\n[models]\n'Mine-1.5' = { input = 1, output = 2 }\nclaude-opus-5 = { input = -1, output = 1 }\ngpt-7.1 = { input = 1, output = 1 }\n";
    let mut mistakes = Vec::new();
    let prices = Prices::load(Some(&machine.write("config/prices.toml", own).path("config")), &mut mistakes);
    assert_eq!(prices.date, Some(jiff::civil::date(2027, 1, 2)));
    let causes = Vec::from_iter(mistakes.iter().map(|mistake| mistake.split_once("prices.toml:").unwrap().1));
    assert_eq!(
        causes,
        [
            "4: claude-opus-5: a price is a number from 0 up",
            "5: gpt-7: a model's name needs quotes if it has a dot"
        ]
    );

    let usage = json!({"input_tokens": 1e6, "output_tokens": 1e6, "cache_creation_input_tokens": 3e6, "cache_read_input_tokens": 1e6,
                       "cache_creation": {"ephemeral_1h_input_tokens": 1e6}});
    for (model, dollars) in [
        ("claude-opus-5", Some(53.0)),
        ("claude-haiku-4-5-20251001", Some(10.6)),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0[1m]", Some(10.6)),
        ("mine-1.5", Some(7.0)),
        ("claude-opus-5-9", None),
    ] {
        let script = Script::conversation("s")
            .write(0, RUN)
            .with(json!({"message": {"model": model, "usage": usage}}));
        let mut reader = machine.claude("s", &script).reader();
        reader.refresh();
        assert_eq!(
            reader.usage(&machine.run(), &prices).account.unwrap().total.dollars(),
            dollars,
            "{model}"
        );
    }
}

#[test]
fn each_response_is_priced_by_the_size_of_its_own_prompt() {
    let reply = |script: Script, cache_read: u64| {
        let usage = json!({"input_tokens": 2000, "cache_read_input_tokens": cache_read});
        script.reply(1000).with(json!({"message": {"model": "gpt-6.2-sol", "usage": usage}}))
    };
    let cost = |script| Machine::new().claude("s", &script).account().total.nanodollars;
    let (short, long) = (4_000_000 + 10_000_000 + 27_000_000, 8_000_000 + 15_000_000 + 54_000_200);
    assert_eq!(cost(reply(reply(Script::audit(), 270_000), 270_000)), 2 * short);
    assert_eq!(cost(reply(reply(Script::audit(), 270_000), 270_001)), short + long);
}

#[test]
fn the_embedded_prices_would_pass_as_the_users_own() {
    let (machine, mut mistakes) = (Machine::new(), Vec::new());
    let wrong = "own = { input = 1, output = 1, long = { above = 5, input_times = 2, output_times = 2 } }";
    machine.write("config/prices.toml", format!("{}{wrong}", include_str!("../../../../assets/prices.toml")));
    Prices::load(Some(&machine.path("config")), &mut mistakes);
    let [mistake] = &mistakes[..] else { panic!("{mistakes:?}") };
    assert!(mistake.ends_with("own: long.above is one of [100000, 200000, 272000]"), "{mistake}");
}

#[test]
fn a_finished_run_has_no_burn_rate() {
    for (state, has_rate) in [("in_progress", true), ("complete", false), ("incomplete", false)] {
        let machine = Machine::new();
        machine.workspace.write("shop/run-1/run-metadata.json", json!({"run_status": state}).to_string());
        let account = machine.claude("s", &Script::audit().reply(1000)).account();
        assert_eq!(account.burn_of(&machine.run(), time(60)).is_some(), has_rate, "{state}");
    }
}
