//! Which runs share their decisions and receipts.

use std::fs;
use std::path::Path;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::common::{Home, Outcome, fixture};
use crate::team::{HIGH, edit, text};

const REMOTE: &str = "https://git.example.test/acme/api.git";

/// Runs the command that a message offers, with `verb` in place of `join`.
fn follow_advice(home: &Home, message: &str, verb: &str) {
    let offered = message.split_once("`auditdeck triage join ").expect(message).1.split_once('`').unwrap().0;
    let words = shell_words::split(offered).unwrap();
    home.ok(&["triage", verb, &words[0], &words[1]]);
}

#[test]
fn namesakes_share_nothing_wherever_their_runs_lie() {
    for (remotes, in_checkout) in [(true, true), (true, false), (false, true), (false, false)] {
        let home = Home::new();
        let [ours, theirs] = [("a", "run-1"), ("b", "run-2")].map(|(client, run)| {
            let remote = format!("https://git.example.test/{client}/api.git");
            let checkout = home.checkout(&format!("{client}/api"), remotes.then_some(&*remote));
            let runs = if in_checkout { checkout.join("security-audit") } else { home.runs("api") };
            home.audit(&checkout, &runs.join(run))
        });
        home.accept(&ours);
        assert_eq!([home.gate(&ours).code, home.gate(&theirs).code], [Some(0), Some(1)]);
        let exported = home.ok(&["triage", "export", text(&theirs)]);
        assert_eq!((&*exported.stdout, &*exported.stderr), ("", ""));
        assert!(home.ok(&["union", text(&theirs)]).stdout.starts_with("1 record in 1 run\n"));
        assert!(home.ok(&["diff", text(&ours), text(&theirs)]).stdout.contains("different repositories"));

        home.ok(&["triage", "export", "-o", "a.jsonl", text(&ours)]);
        for command in [["triage", "import", "a.jsonl"], ["triage", "export", "-oa.jsonl"]] {
            let refused = home.run(&[&command[..], &[text(&theirs)]].concat());
            assert!(refused.code == Some(2) && refused.stderr.contains("a.jsonl:1: it is of"), "{refused:?}");
        }
    }
}

#[test]
fn a_checkout_gets_its_own_run_and_target_and_not_a_namesakes() {
    let home = Home::new();
    let (ours, theirs) = (home.checkout("a/api", None), home.checkout("b/api", None));
    let in_checkout =
        |checkout: &Path, arguments: &[&str]| Outcome::of(home.auditdeck(arguments).current_dir(checkout));
    let run = home.audit(&ours, &home.runs("api/run-1"));
    let refused = in_checkout(&theirs, &["status"]);
    assert!(
        refused.code == Some(2) && refused.stderr.contains("another one of the same name"),
        "{refused:?}"
    );

    home.audit(&theirs, &home.runs("api/run-2"));
    let number = |checkout| in_checkout(checkout, &["status", "--json"]).json()["run"]["number"].clone();
    assert_eq!([number(&ours), number(&theirs)], [1, 2]);
    let renamed = home.path.join("a/backend");
    fs::rename(&ours, &renamed).unwrap();
    fs::rename(home.runs("api/run-2"), home.runs("api/run-0")).unwrap();
    assert_eq!(number(&renamed), 1);

    let refused = in_checkout(&theirs, &["repro", HIGH, text(&run), "--", "true"]);
    assert!(refused.stderr.contains("name the checkout with --target"), "{refused:?}");
}

#[test]
fn a_directory_that_now_holds_another_repository_changes_no_decision() {
    let home = Home::new();
    let old = home.audit(&home.checkout("work/api", None), &home.runs("api/run-1"));
    home.accept(&old);
    fs::remove_dir_all(home.path.join("work/api")).unwrap();
    fs::rename(home.checkout("other/api", None), home.path.join("work/api")).unwrap();
    let new = home.audit(&home.path.join("work/api"), &home.runs("api/run-2"));
    assert_eq!([home.decision(&old), home.decision(&new)], ["accepted", "open"]);
    let refused = home.run(&["repro", HIGH, text(&old), "--", "true"]);
    assert!(refused.stderr.contains("holds another repository"), "{refused:?}");
}

#[test]
fn renames_and_clones_keep_their_decisions() {
    for remote in [Some(REMOTE), None] {
        let home = Home::new();
        let checkout = home.checkout("api", remote);
        home.accept(&home.audit(&checkout, &home.runs("api/run-1")));
        home.ok(&["triage", "export", "-o", "team.jsonl", "api"]);
        assert!(!fs::read_to_string(home.path.join("team.jsonl")).unwrap().contains(text(&home.path)));
        home.commit(&checkout, "later");

        let url = format!("file://{}", text(&checkout));
        for (name, depth) in [("second", "--no-tags"), ("shallow", "--depth=1")] {
            home.git(&home.path, &["clone", "-q", depth, &url, name]);
            let clone = home.path.join(name);
            remote.iter().for_each(|_| {
                home.git(&clone, &["remote", "set-url", "origin", "git@git.example.test:Acme/api"]);
            });
            let run = home.audit(&clone, &clone.join("security-audit/run-1"));
            assert_eq!(home.decision(&run), "accepted", "{name}");
            home.ok_by(&format!("ci-{name}"), &["triage", "import", "team.jsonl", text(&run)]);
            home.ok_by(&format!("ci-{name}"), &["status", "--fail-on", "high", text(&run)]);
        }

        let renamed = home.path.join("storefront");
        fs::rename(&checkout, &renamed).unwrap();
        home.git(&renamed, &["config", "remote.origin.url", "https://git.example.test/acme/storefront"]);
        fs::rename(home.runs("api"), home.runs("storefront")).unwrap();
        let later = home.audit(&renamed, &home.runs("storefront/run-2"));
        assert_eq!([home.decision(&home.runs("storefront/run-1")), home.decision(&later)], ["accepted"; 2]);
        assert!(home.ok(&["union", "storefront"]).stdout.starts_with("1 record in 2 runs\n"));
    }
}

#[test]
fn without_git_the_directory_is_the_repository() {
    let home = Home::new();
    home.accept(&home.audit(&home.source("a/api"), &home.runs("api/run-1")));
    fs::rename(home.runs("api"), home.runs("storefront")).unwrap();
    assert_eq!(home.decision(&home.runs("storefront")), "accepted");
    let namesake = home.audit(&home.source("b/api"), &home.runs("api/run-1"));
    assert_eq!(home.decision(&namesake), "open");
    assert!(home.gate(&namesake).stderr.contains("auditdeck triage join"));
}

#[test]
fn what_cannot_be_told_is_kept_apart_until_it_is_joined_and_can_be_parted_again() {
    let home = Home::new();
    let original = home.checkout("a/api", Some(REMOTE));
    let ours = home.audit(&original, &home.runs("api/run-1"));
    home.accept(&ours);
    home.git(&home.path, &["clone", "-q", "a/api", "fork"]);
    let fork = home.path.join("fork");
    home.git(&fork, &["remote", "set-url", "origin", "https://git.example.test/other/api"]);
    let theirs = home.audit(&fork, &home.runs("fork/run-1"));

    let doubtful = home.gate(&theirs);
    assert!(doubtful.code == Some(1) && doubtful.stderr.contains("different remotes"), "{doubtful:?}");
    follow_advice(&home, &doubtful.stderr, "join");
    home.commit(&fork, "later");
    let later = home.audit(&fork, &home.runs("fork/run-2"));
    home.ok(&["triage", "priority", HIGH, "low", text(&later)]);
    let history = |run| home.ok(&["triage", "export", text(run)]).stdout.lines().count();
    assert_eq!((home.decision(&later), history(&ours), history(&later)), ("accepted".into(), 2, 2));
    assert_eq!(home.ok(&["triage", "repo", "--json", "fork"]).json()["places"].as_array().unwrap().len(), 2);

    home.ok(&["triage", "part", text(&ours), text(&later)]);
    assert_eq!((home.decision(&later), history(&ours), history(&theirs)), ("open".into(), 1, 1));
    assert!(!home.gate(&later).stderr.contains("triage join"));
}

#[test]
fn two_parts_of_one_checkout_are_apart_and_sarif_paths_start_at_its_top() {
    let home = Home::new();
    let [api, web] = ["mono/services/api", "mono/web"].map(|part| home.source(part));
    let top = home.path.join("mono");
    home.git(&top, &["init", "-q"]);
    home.commit(&top, "first");
    let (of_api, of_web) =
        (home.audit(&api, &home.runs("api/run-1")), home.audit(&web, &home.runs("web/run-1")));
    let uri = |run: &Path| {
        let log = home.ok(&["export", "--format", "sarif", "--all", text(run)]).json();
        log["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].clone()
    };
    home.accept(&of_api);
    assert_eq!((home.decision(&of_web), uri(&of_api)), ("open".into(), json!("services/api/shop/orders.py")));

    // Made on another machine, and committed at the top.
    let kept = home.audit(&api, &top.join("security-audit/run-1"));
    edit(&kept.join("run-metadata.json"), |it| it["target"] = json!("C:\\work\\mono\\services\\api"));
    assert_eq!((home.decision(&kept), uri(&kept)), ("accepted".into(), json!("services/api/shop/orders.py")));
}

#[test]
fn a_drifting_name_keeps_decisions_the_union_and_the_sarif_category() {
    let home = Home::new();
    let checkout = home.checkout("depot", None);
    let runs = [1, 2]
        .map(|number| home.audit(&checkout, &checkout.join(format!("notes/audits/skill/run-{number}"))));
    for (run, name) in runs.iter().zip(["The depot", "https://git.example.test/acme/depot"]) {
        edit(&run.join("run-metadata.json"), |it| {
            (it["repo"], it["target"]) = (json!(name), json!("/work/x"))
        });
    }
    home.audit(&checkout, &checkout.join("node_modules/x/run-9"));
    home.accept(&runs[0]);
    assert_eq!(home.decision(&runs[1]), "accepted");
    let union = Outcome::of(home.auditdeck(&["union"]).current_dir(&checkout));
    assert!(union.stdout.starts_with("1 record in 2 runs\n"), "{union:?}");
    let category = |run| {
        home.ok(&["export", "--format=sarif", run]).json()["runs"][0]["automationDetails"]["id"].clone()
    };
    assert_eq!(
        [category(text(&runs[0])), category("depot")],
        ["security-audit/depot/run-1", "security-audit/depot/run-2"]
    );
}

#[test]
fn a_checkout_that_only_stores_runs_is_not_their_repository() {
    let home = Home::new();
    let source = home.source("elsewhere");
    let [api, web] = ["api", "web"].map(|name| {
        let run = home.audit(&source, &home.path.join(format!("audits/{name}/run-1")));
        edit(&run.join("run-metadata.json"), |it| {
            (it["repo"], it["target"]) = (json!(name), json!(format!("/x/{name}")))
        });
        run
    });
    home.git(&home.path.join("audits"), &["init", "-q"]);
    home.commit(&home.path.join("audits"), "runs");
    home.accept(&api);
    assert_eq!([home.decision(&api), home.decision(&web)], ["accepted", "open"]);
}

/// A store and a receipt as format 1 wrote them for `shop`.
fn with_format_1(home: &Home) -> String {
    let data = home.path.join(".local/share/auditdeck");
    home.copy(&fixture("store/v1.db"), &data.join("auditdeck.db"));
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/repro/format-1");
    let receipt: serde_json::Value =
        serde_json::from_slice(&fs::read(stored.join("receipt.json")).unwrap()).unwrap();
    let (id, name) = (receipt["id"].as_str().unwrap(), Sha256::digest("shop"));
    let key: String = name[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    home.copy(&stored, &data.join(format!("repro/{key}/receipts/{id}")));
    id.into()
}

#[test]
fn what_format_1_stored_stays_whole_through_a_write_and_a_rename() {
    let home = Home::with(&["shop"]);
    let receipt = with_format_1(&home);
    let first = fs::read_to_string(fixture("store/v1.jsonl")).unwrap();
    let is_whole = |run| {
        let exported = home.ok(&["triage", "export", run]).stdout;
        first.lines().all(|line| exported.contains(line))
            && home.ok(&["receipts", "list", run]).stdout.contains(&receipt)
    };
    assert!(is_whole("shop"));
    home.ok(&["triage", "note", HIGH, "after the upgrade", "shop"]);
    assert!(is_whole("shop"));
    fs::rename(home.runs("shop"), home.runs("storefront")).unwrap();
    assert!(is_whole("storefront"));
    assert_eq!(home.decision(&home.runs("storefront/run-1")), "accepted");

    home.ok_by("ci", &["triage", "import", text(&fixture("store/v1.jsonl")), "storefront"]);
    assert_eq!(
        home.ok_by("ci", &["triage", "export", "storefront"]).stdout.lines().count(),
        first.lines().count()
    );
}

#[test]
fn what_format_1_stored_for_a_namesake_is_offered_and_not_applied() {
    let home = Home::new();
    with_format_1(&home);
    let run = home.audit(&home.checkout("shop", None), &home.runs("shop/run-1"));
    let doubtful = home.gate(&run);
    assert_eq!((doubtful.code, home.ok(&["triage", "export", "shop"]).stdout), (Some(1), String::new()));

    // A run of this checkout at that commit shows that the commit was only squashed away.
    let earlier = home.audit(&home.path.join("shop"), &home.runs("shop/run-0"));
    edit(&earlier.join("run-metadata.json"), |it| it["source_ref"] = json!("4f2a91c"));
    assert_eq!(home.decision(&run), "accepted");
    fs::remove_dir_all(earlier).unwrap();
    assert_eq!(home.decision(&run), "open");
    follow_advice(&home, &doubtful.stderr, "join");
    assert_eq!(home.decision(&run), "accepted");
}
