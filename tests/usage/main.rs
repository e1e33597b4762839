//! `auditdeck usage`, as a user runs it. The counting rules are tested beside the code.

#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
mod recorded;

use std::fs;
use std::process::Command;

use common::{Home, Outcome, fixture};
use serde_json::{Value, json};

const SAMPLES: [&str; 6] = [
    "claude-foreground",
    "claude-limit-resume",
    "claude-live-cap",
    "claude-neighbour-runs",
    "claude-old-layouts",
    "codex-subagents",
];

fn expected(sample: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture("transcripts").join(sample).join("expected.json")).unwrap())
        .unwrap()
}

fn usage(home: &Home, sample: &str, flags: &[&str]) -> Command {
    let (folder, mut command) = (fixture("transcripts").join(sample), home.auditdeck(&["usage"]));
    command.env("CLAUDE_CONFIG_DIR", folder.join("claude")).env("CODEX_HOME", folder.join("codex"));
    command.args(flags).arg(folder.join(expected(sample)["run"].as_str().unwrap()));
    command
}

/// A conversation in the default place that writes to `shop/run-1`, and goes on with these records.
fn home_with(records: &[Value]) -> Home {
    let home = Home::with(&["shop"]);
    fs::remove_file(home.runs("shop/run-1/REPORT.md")).unwrap();
    let write =
        reply("w", json!({"type": "tool_use", "name": "Write", "input": {"file_path": "/x/shop/run-1/a"}}));
    let lines = [&write].into_iter().chain(records).map(|record| format!("{record}\n"));
    home.write(".claude/projects/p/s.jsonl", lines.collect::<String>());
    home
}

fn reply(id: &str, block: Value) -> Value {
    let message = json!({"id": id, "model": "own", "stop_reason": "tool_use", "content": [block], "usage": {"output_tokens": 1_000_000}});
    json!({"type": "assistant", "timestamp": "2026-10-20T08:00:00.000Z", "message": message})
}

fn limit(text: &str) -> Value {
    json!({"type": "assistant", "isApiErrorMessage": true, "message": {"model": "<synthetic>", "content": text}})
}

#[test]
fn every_sample_gives_its_totals() {
    for sample in SAMPLES {
        let found = Outcome::of(&mut usage(&Home::new(), sample, &["--json"])).json();
        for field in ["subagents", "tokens", "limit_hits", "shell"] {
            assert_eq!(found[field], expected(sample)[field], "{field} of {sample}");
        }
        assert_eq!(
            (&found["schema"], &json!(found["agents"].as_array().unwrap().len())),
            (&json!(1), &found["subagents"])
        );
        for totals in ["by_phase", "by_role", "by_model"] {
            let output =
                found[totals].as_array().unwrap().iter().map(|it| it["tokens"]["output"].as_u64().unwrap());
            assert_eq!(found["tokens"]["output"], output.sum::<u64>(), "{totals} of {sample}");
        }
    }
}

#[test]
fn the_text_fits_eighty_columns_and_lists_the_calls_outside_the_wrapper() {
    let texts = SAMPLES.map(|sample| Outcome::of(&mut usage(&Home::new(), sample, &[])).stdout);
    assert_eq!(texts.iter().flat_map(|text| text.lines()).find(|line| line.chars().count() > 80), None);
    for part in [
        "  Tokens: 183 input, 14.5k+ output, 148k cache write, 336k cache read\n",
        "(a heuristic)\n  hunter-orders, Jul 6 09:13\n    cd /home/auditor/audits/shop && cargo test orders\n",
        "  hunter-orders           hunter    sonnet-4-6  done    29s   44.1k+ $0.08+\n",
    ] {
        assert!(texts[0].contains(part), "{part} in {}", texts[0]);
    }
}

#[test]
fn concurrency_is_set_against_the_cap() {
    let home = Home::new();
    let found = Outcome::of(
        usage(&home, "claude-live-cap", &["--json"]).env("CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS", "25"),
    )
    .json();
    let concurrency = &found["concurrency"];
    let last = &concurrency["steps"].as_array().unwrap().last().unwrap()["running"];
    assert_eq!(
        [&concurrency["peak"], last, &concurrency["cap"], &concurrency["refused_launches"]],
        [20, 18, 25, 1]
    );
}

#[test]
fn without_a_transcript_all_is_unknown_and_it_says_where_it_looked() {
    let home = Home::with(&["shop"]);
    home.write(".claude/projects/p/s.jsonl", "{}\n");
    let found = home.ok(&["usage", "--json", "shop"]).json();
    for field in ["subagents", "tokens", "cost_usd", "limit_hits", "shell", "agents"] {
        assert_eq!(found.get(field), Some(&Value::Null), "{field}");
    }
    assert_eq!(
        found["searched"][0],
        json!({"program": "claude_code", "folder": home.path.join(".claude/projects"), "transcripts": 1})
    );
    let text = home.ok(&["usage", "shop"]).stdout;
    assert!(text.contains("unknown") && text.contains(".codex/sessions"), "{text}");
}

#[test]
fn the_user_prices_a_model_that_has_no_price() {
    let home = home_with(&[]);
    assert_eq!(home.ok(&["usage", "--json", "shop/run-1"]).json()["cost_usd"], Value::Null);
    assert!(home.ok(&["usage", "shop/run-1"]).stdout.contains("own has no price"));
    home.write(
        ".config/auditdeck/prices.toml",
        "\u{feff}[models]\r\nown = { input = 1, output = 2.5 }\r\nother = { input = 1 }\r\n",
    );
    let outcome = home.ok(&["usage", "--json", "shop/run-1"]);
    assert_eq!(outcome.json()["cost_usd"], 2.5);
    assert!(outcome.stderr.contains("prices.toml:3: other: missing field `output`"), "{outcome:?}");
}

#[test]
fn a_limit_explains_the_stall_in_local_time() {
    let home = home_with(&[limit("You've hit your session limit · resets 6pm")]);
    let in_seoul = |flags: &[&str]| {
        Outcome::of(home.auditdeck(&["usage"]).args(flags).arg("shop/run-1").env("TZ", "KST-9"))
    };
    assert_eq!(in_seoul(&["--json"]).json()["limits"][0]["resets"], "2026-10-20T09:00:00Z");
    assert!(in_seoul(&[]).stdout.contains("Stopped at the five-hour limit"));
    let home = home_with(&[limit("Claude AI usage limit reached|4102444800")]);
    assert!(
        home.ok(&["usage", "shop/run-1"]).stdout.contains("! Stopped at the usage limit until Jan 1 00:00")
    );
}

#[test]
fn nothing_in_a_transcript_can_drive_the_terminal() {
    let hostile = "\x1b]52;c;eA==\x07\u{9b}\u{202e}";
    let call = |name: &str, input| {
        reply(name, json!({"type": "tool_use", "id": name, "name": name, "input": input}))
    };
    let home = home_with(&[
        call("Bash", json!({"command": format!("make '{hostile}'")})),
        call("Agent", json!({"description": hostile})),
    ]);
    for (arguments, spelled) in
        [(&["usage", "shop/run-1"][..], r"\x1b]52"), (&["usage", "--json", "shop/run-1"], r"\u001b]52")]
    {
        let text = home.ok(arguments).stdout;
        assert!(
            !text.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']) && text.matches(spelled).count() == 2,
            "{text}"
        );
    }
}
