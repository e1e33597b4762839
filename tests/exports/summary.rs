//! The page for a manager.

use crate::common::{Home, Outcome, fixture};

#[test]
fn it_fits_a_page_and_says_what_is_real_fixed_waiting_assigned_unreviewed_and_changed() {
    let home = Home::with(&["shop"]);
    for arguments in [
        &["set", "sort-interpolated", "reproduced", "--priority", "critical"][..],
        &["assign", "sort-interpolated", "ana"],
        &["set", "negative-quantity", "fixed"],
        &["set", "default-signing-secret", "ask-owner"],
    ] {
        home.ok(&[&["triage"], arguments, &["shop/run-1"]].concat());
    }
    let target = home.runs("shop/target");
    let summary =
        |run| home.ok(&["export", "--format", "summary", "--target", target.to_str().unwrap(), run]).stdout;
    insta::assert_snapshot!(summary("shop/run-1"));
    let later = summary("shop/run-2");
    assert!(later.contains("Against run-1: 3 new") && later.lines().count() <= 60, "{later}");
}

#[test]
fn the_cost_is_that_of_usage_and_unknown_without_transcripts() {
    let (home, sample) = (Home::new(), fixture("transcripts/claude-foreground"));
    let run = |arguments: &[&str], claude: &str| {
        let mut command = home.auditdeck(arguments);
        command.env("CLAUDE_CONFIG_DIR", sample.join(claude));
        Outcome::of(command.arg(sample.join("home/security-audit-skill/shop/run-1")))
    };
    let dollars = run(&["usage", "--json"], "claude").json()["cost_usd"].as_f64().unwrap();
    for format in ["summary", "html"] {
        let known = run(&["export", "--format", format], "claude");
        assert!(known.stdout.replace('\\', "").contains(&format!("at least ${dollars:.2}")), "{known:?}");
        let unknown = run(&["export", "--format", format], "nowhere");
        assert!(
            unknown.stdout.contains("no transcript of the run") && !unknown.stdout.contains("$0"),
            "{unknown:?}"
        );
    }
}

#[test]
fn unreadable_decisions_make_no_count_and_no_folder() {
    let home = Home::with(&["shop"]);
    home.ok(&["triage", "set", "negative-quantity", "fixed", "shop/run-1"]);
    let store = home.path.join(".local/share/auditdeck").read_dir().unwrap().map(|it| it.unwrap().path());
    store.filter(|it| it.is_file()).for_each(|file| std::fs::write(file, "damaged ".repeat(600)).unwrap());
    let summary = home.ok(&["export", "--format", "summary", "shop/run-1"]).stdout;
    assert!(
        summary.contains("Which findings are real is unknown") && !summary.contains("| 0 |"),
        "{summary}"
    );
    let outcome = home.run(&["export", "--format", "issue", "--dir", "out", "shop/run-1"]);
    assert!(outcome.code == Some(2) && !home.path.join("out").exists(), "{outcome:?}");
}
