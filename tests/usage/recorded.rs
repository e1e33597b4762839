//! Transcripts that Claude Code 2.1.358 and Codex 0.173.0 wrote against the mock model. `expected.json` has what it served.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::common::{Home, Outcome, fixture};

/// These lack a reply's tokens.
const INCOMPLETE: [&str; 3] = ["claude-cut-reply", "claude-interrupted", "codex-cut-reply"];

fn usage(sample: &Path, flags: &[&str]) -> Outcome {
    let home = Home::new();
    let mut command = home.auditdeck(&["usage"]);
    command.env("CLAUDE_CONFIG_DIR", sample.join("claude")).env("CODEX_HOME", sample.join("codex"));
    Outcome::of(command.args(flags).arg(sample.join("demo/run-1")))
}

#[test]
fn each_gives_what_was_served_or_a_marked_lower_bound() {
    let samples =
        Vec::from_iter(fs::read_dir(fixture("agent-transcripts")).unwrap().map(|it| it.unwrap().path()));
    assert_eq!(samples.len(), 14);
    for sample in samples {
        let name = sample.file_name().unwrap().to_str().unwrap();
        let expected: Value =
            serde_json::from_slice(&fs::read(sample.join("expected.json")).unwrap()).unwrap();
        let (found, is_incomplete) = (usage(&sample, &["--json"]).json(), INCOMPLETE.contains(&name));
        for field in ["subagents", "limit_hits", "shell"] {
            assert_eq!(found[field], expected[field], "{field} of {name}");
        }
        assert_eq!(found["lines_not_understood"], 0, "{name}");
        for flag in ["output_is_lower_bound", "cost_is_lower_bound"] {
            assert_eq!(found[flag], is_incomplete, "{flag} of {name}");
        }
        assert_eq!(usage(&sample, &[]).stdout.contains("+ output"), is_incomplete, "{name}");
        for (kind, served) in expected["tokens"].as_object().unwrap() {
            let (counted, served) = (found["tokens"][kind].as_u64().unwrap(), served.as_u64().unwrap());
            let flag = if kind == "output" { "output_is_lower_bound" } else { "input_is_lower_bound" };
            assert!(
                counted == served || (counted < served && found[flag] == true),
                "{kind} of {name}: {counted}"
            );
        }
    }
}

#[test]
fn the_cost_is_the_one_that_claude_code_recorded() {
    for (name, cost) in [("claude-plain", 0.0402), ("claude-limit", 0.0104), ("claude-compaction", 0.51482)] {
        assert_eq!(
            usage(&fixture("agent-transcripts").join(name), &["--json"]).json()["cost_usd"],
            cost,
            "{name}"
        );
    }
}

#[test]
fn codex_refuses_a_fourth_subagent() {
    let found = usage(&fixture("agent-transcripts/codex-cap"), &["--json"]).json();
    assert_eq!(["peak", "cap", "refused_launches"].map(|field| &found["concurrency"][field]), [3, 3, 4]);
}
