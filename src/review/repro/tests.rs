use std::fs;
use std::process::Command;

use proptest::prelude::*;

use super::*;
use crate::audit::repository::{Identity, Registry, Repository};
use crate::base::quoting::{BadCommand, parse_command, show_command};
use crate::testing::{Workspace, seeded};

const LEAD: &str = "auth/reset/token-survives-use";

fn archive(workspace: &Workspace) -> Archive {
    let identity = Identity { name: "../../shop".into(), ..Identity::default() };
    let run = workspace.run("shop/run-1");
    workspace
        .session()
        .archive(&Repository::of(&run, identity, &Registry::default(), &workspace.path))
        .unwrap()
}

fn stored_receipt() -> Receipt {
    serde_json::from_str(include_str!("../../../tests/repro/format-1/receipt.json")).unwrap()
}

#[test]
fn the_deck_can_move_everything_between_threads() {
    fn is_send<T: Send>() {}
    is_send::<(
        Subject,
        Prepared,
        Order,
        super::launch::Reproduction,
        Finished,
        archive::Listing,
        Evidence,
        Harness,
        Offer,
    )>();
}

#[test]
fn a_line_is_its_words_unless_it_needs_a_shell() {
    assert_eq!(parse_command(r#" grep 'a|b' "c d" e\;f x=1"#).unwrap(), ["grep", "a|b", "c d", "e;f", "x=1"]);
    for line in ["a | b", "a>f", "a && b", "A=1 b", "a; b", "ls *.py", "echo \"$HOME\"", "a `b`", "a # b"] {
        assert_eq!(parse_command(line).unwrap(), ["sh", "-c", line]);
        assert_eq!(show_command(&parse_command(line).unwrap()), line);
    }
    assert_eq!(parse_command("  "), Err(BadCommand::Empty));
    assert_eq!(parse_command("a 'b"), Err(BadCommand::OpenQuote));
    assert_eq!(parse_command("a\u{202e}b"), Err(BadCommand::Hidden));
    assert_eq!(show_command(&["a".into(), "b\n\x1b".into()]), r"a $'b\n\u{1b}'");
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_shown_command_reads_back(words in prop::collection::vec("sh|-c|[ -~é]{1,6}", 1..4)) {
        prop_assert_eq!(parse_command(&show_command(&words)), Ok(words));
    }

    #[test]
    fn a_diff_holds_both_texts(old in "([abc]\n){0,3}", new in "([abc]\n){0,3}") {
        let lines = diff::lines(&old, &new);
        let without = |mark| lines.iter().filter(|it| !it.starts_with(mark)).map(|it| format!("{}\n", &it[2..])).collect::<String>();
        prop_assert_eq!(lines.is_empty(), old == new);
        prop_assert!(old == new || (without('+') == old && without('-') == new));
    }
}

#[test]
fn a_diff_leaves_out_what_is_far_from_a_change() {
    let lines = diff::lines("1\n2\n3\n4\n5\nx\n6\ny\n7\n8\n9\n0\n", "1\n2\n3\n4\n5\n6\nz\n7\n8\n9\n0\n");
    assert_eq!(lines.join("|"), "...|  3|  4|  5|- x|  6|- y|+ z|  7|  8|  9|...");
}

#[test]
fn offers_come_from_the_harness_receipts_and_the_record() {
    let workspace = Workspace::with("shop");
    workspace.edit_record("shop/run-1", LEAD, |record| {
        record["validation_plan"]["local"] = "Call `reset()` in `./shop/auth.py` with `node`, then run `A=1 pytest`.\n\
            make sure that it fails.\n```sh\n$ go test ./...\n```\nNot `cat \u{1b}[8m x`, and `A=1 pytest` once."
            .into();
    });
    let run = workspace.run("shop/run-1");
    let record = run.record(&LEAD.into()).unwrap();
    let harness = archive(&workspace).start_harness(record).unwrap();
    let earlier = Receipt { fingerprint: LEAD.into(), command: vec!["ls".into()], ..stored_receipt() };
    let found = offers(record, &[stored_receipt(), earlier.clone()], Some(&harness));
    let found: Vec<_> = found.iter().map(|offer| (offer.line.as_str(), offer.origin.clone())).collect();
    let expected = [
        ("PYTHONPATH=/src python3 -B /scratch/harness.py", Origin::Harness),
        ("ls", Origin::Earlier(earlier.id)),
        ("A=1 pytest", Origin::Plan),
        ("go test ./...", Origin::Plan),
    ];
    assert_eq!((&found[..4], &found[4].1, found.len()), (&expected[..], &Origin::Shell, 5));

    let confirmed = run.record(&"orders/search/tenant-id-from-body".into()).unwrap();
    let line = "python3 -B tests/harness.py orders".into();
    assert_eq!(
        offers(confirmed, &[], None)[0],
        Offer { line, origin: Origin::Instructions, services: Vec::new() }
    );
}

#[test]
fn a_records_text_stays_a_comment_in_every_language() {
    let text = "x\necho OUT\rOUT\u{2028}OUT ?> OUT \\\n\0 Local variables: vim: set ft=c:";
    for (file, name) in
        ["py", "js", "ts", "rb", "php", "go", "pl"].map(|it| (it, it)).into_iter().chain([("c", "sh")])
    {
        let workspace = Workspace::with("shop");
        workspace.edit_record("shop/run-1", LEAD, |record| {
            record["title"] = text.into();
            record["validation_plan"]["local"] = text.into();
            record["evidence"] = serde_json::json!([]);
            record["trace"] = serde_json::json!([{"file": format!("a.{file}"), "description": text}]);
        });
        let run = workspace.run("shop/run-1");
        let harness = archive(&workspace).start_harness(run.record(&LEAD.into()).unwrap()).unwrap();
        assert!(harness.path.ends_with(format!("harness.{name}")));
        assert!(harness.command().ends_with(&format!(" /scratch/harness.{name}")));
        let source = fs::read_to_string(&harness.path).unwrap();
        let lines: Vec<_> = source.lines().collect();
        assert!(source.contains("OUT") && !source.contains(['\r', '\0', '\u{2028}']));
        assert!(!source.contains("?>") && !source.contains("variables:"));
        for (index, line) in
            lines.iter().enumerate().filter(|(_, it)| it.contains("OUT") || it.contains("vim:"))
        {
            assert!(line.starts_with("# | ") || line.starts_with("// | "), "{line}");
            assert!((5..lines.len() - 5).contains(&index));
        }
        if name == "sh" {
            let output = Command::new("sh").arg(&harness.path).output().unwrap();
            assert_eq!(
                (&output.stdout[..], output.stderr.len()),
                (&b"This harness checks nothing yet.\n"[..], 0)
            );
        }
    }
}

#[test]
fn a_harness_is_kept_copied_and_never_replaced() {
    let workspace = Workspace::with("shop");
    let (archive, run) = (archive(&workspace), workspace.run("shop/run-1"));
    let record = run.record(&LEAD.into()).unwrap();
    let first = archive.start_harness(record).unwrap();
    fs::write(&first.path, "edited").unwrap();
    assert_eq!(archive.start_harness(record).unwrap(), first);
    let copy = archive.copy_harness(&first, &"../../../x".into()).unwrap();
    assert_eq!(fs::read(&copy.path).unwrap(), b"edited");
    assert!(copy.path.canonicalize().unwrap().starts_with(workspace.path.join("data/repro")));
    assert!(archive.copy_harness(&copy, &LEAD.into()).is_err());
    assert_eq!(archive.harnesses(), [copy, first]);
}

#[test]
fn only_abandoned_temporary_directories_are_swept() {
    let workspace = Workspace::new();
    let live = temporary::Temporary::new(&workspace.path).unwrap();
    let [abandoned, foreign] = ["auditdeck-repro-x", "other"].map(|name| workspace.path.join(name));
    for directory in [live.path(), &abandoned, &foreign] {
        fs::create_dir_all(directory).unwrap();
        fs::File::open(directory).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    temporary::Temporary::new(&workspace.path).unwrap();
    assert_eq!([live.path(), &abandoned, &foreign].map(|it| it.exists()), [true, false, true]);
}

#[test]
fn prepared_dependencies_offer_their_tests_once() {
    let mut proof = stored_receipt().proof;
    let prepared = |ecosystem, lock| {
        let locks = [serde_json::json!({"path": lock, "sha256": ""})];
        serde_json::json!({"ecosystem": ecosystem, "prepared_at": "2026-01-01T00:00:00Z", "locks": locks})
    };
    let both = [prepared("cargo", "Cargo.lock"), prepared("go", "-a b/go.mod")];
    proof.dependencies = serde_json::from_value(both.to_vec().into()).unwrap();
    let mut found = vec![Offer { line: "sh".into(), origin: Origin::Shell, services: Vec::new() }];
    (0..2).for_each(|_| offer_tests(&mut found, &proof, &Default::default()));
    let lines: Vec<_> = found.iter().map(|offer| offer.line.as_str()).collect();
    assert_eq!(lines, ["cargo test --locked", "cd './-a b' && go test ./...", "sh"]);

    let runs = [("make check", true), ("make lint", false), ("make \x1b[2J", true)];
    let runs = runs.map(|(command, passed)| serde_json::json!({"command": command, "passed": passed}));
    let tested = serde_json::json!({"named": [], "services": ["redis"], "runs": runs});
    offer_tests(&mut found, &proof, &serde_json::from_value(tested).unwrap());
    let passed =
        Offer { line: "make check".into(), origin: Origin::Prepared, services: vec!["redis".into()] };
    assert_eq!((found.len(), &found[0]), (2, &passed));
}
