//! Folders of issues, and their rerun by a developer who has only a clone and auditdeck.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::common::pty::Pty;
use crate::common::{BINARY, Outcome, fixture};
use crate::registry::Registry;
use crate::rig::{Rig, gets_cgroups, need};
use crate::sample::{FINDING, Shop, id_in};
use crate::{ok, shop};

const SORT: &str = "catalog/search/sort-interpolated-into-order-by";

fn run(program: &str, arguments: &[&dyn AsRef<Path>]) {
    assert!(Command::new(program).args(arguments.iter().map(|it| it.as_ref())).status().unwrap().success());
}

fn run_poc(shop: &Shop, name: &str, code: i32) {
    let folder = shop.rig.home.path.join(name);
    for from in ["pocs/common/.", &format!("pocs/shop/{name}/.")] {
        run("cp", &[&"-R", &fixture(from), &folder]);
    }
    ok(shop, &["poc", "add", name]);
    let outcome = shop.run(&["poc", "run", name]);
    assert_eq!(outcome.code, Some(code), "{outcome:?}");
}

/// The folders, into a new directory.
#[track_caller]
fn export(shop: &Shop, flags: &[&str]) -> Vec<PathBuf> {
    let directory = tempfile::tempdir_in(&shop.rig.home.path).unwrap().keep();
    let arguments = [&["export", "--format", "issue", "--dir", directory.to_str().unwrap()], flags].concat();
    ok(shop, &arguments).stdout.lines().map(PathBuf::from).collect()
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}

fn holds(folder: &Path, text: &str) -> bool {
    Command::new("grep").args(["-rqF", "--", text]).arg(folder).status().unwrap().success()
}

fn edit_record(shop: &Shop, fingerprint: &str, change: impl FnOnce(&mut Value)) {
    let path = shop.rig.home.runs("shop/run-1/findings.json");
    let mut records: Vec<Value> = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    change(records.iter_mut().find(|it| it["fingerprint"] == fingerprint).unwrap());
    fs::write(path, json!(records).to_string()).unwrap();
}

/// Another machine: an empty home, a clone, and the folder. The operator's home is gone.
struct Developer(Rig);

impl Developer {
    fn given(folder: &Path, shop: Shop) -> Self {
        let rig = Rig::bare();
        run("git", &[&"clone", &"-q", &shop.rig.target, &rig.home.path.join("my clone")]);
        run("cp", &[&"-R", &folder, &rig.home.path.join("the issue")]);
        std::os::unix::fs::symlink(BINARY, rig.programs.path.join("auditdeck")).unwrap();
        Self(rig)
    }

    /// The command that the issue gives.
    fn rerun(&self) -> Outcome {
        let folder = self.0.home.path.join("the issue");
        let issue = read(&folder, "issue.md");
        let line = issue.split("```sh\n").last().unwrap().lines().next().unwrap();
        let flags = if gets_cgroups() { "" } else { " --allow-weaker-limits" };
        let line = line.replace("PATH/TO/YOUR/CHECKOUT", "'../my clone'") + flags;
        Outcome::of(self.0.program("sh").args(["-c", &line]).current_dir(folder))
    }
}

#[test]
fn a_proven_lead_travels_with_a_poc_that_fails_until_it_is_fixed() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    run_poc(&shop, "sort", 1);
    run_poc(&shop, "coupon", 0);
    ok(&shop, &["triage", "priority", SORT, "critical"]);
    shop.run(&["repro", SORT, "--", "sh", "-c", "echo an attempt that failed; exit 3"]);

    let sarif = ok(&shop, &["export", "--format", "sarif"]).json();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let lead = results.iter().find(|it| it["ruleId"] == SORT).unwrap();
    assert_eq!(
        (results.len(), &lead["level"], &lead["properties"]["pocVerdict"]),
        (4, &json!("error"), &json!("reproduced"))
    );
    let sheet = ok(&shop, &["export", "--format", "csv", "--fingerprint", SORT]).stdout;
    assert!(sheet.ends_with("\"real\",\"false\",\"false\",\"\",\"reproduced\",\"isolated\"\n"), "{sheet}");
    let follow_up = ok(&shop, &["export", "--format", "follow-up", "--fingerprint", SORT]).stdout;
    assert!(
        follow_up.contains("## Reproduced by the operator") && !follow_up.contains("Open leads"),
        "{follow_up}"
    );
    let page = ok(&shop, &["export", "--format", "html", "--fingerprint", SORT]).stdout;
    assert!(page.contains("attack 1: fired") && !page.contains("--- attack"));

    let folders = export(&shop, &[]);
    let (folder, issue) = (&folders[0], read(&folders[0], "issue.md"));
    assert_eq!(folders.len(), 4);
    assert!(
        issue.starts_with(&format!("# {}", read(folder, "title.txt"))) && !issue.contains("Needs validation")
    );
    assert!(issue.contains("**PoC**: reproduced") && issue.contains("ORDER BY"), "{issue}");
    assert!(read(folder, "output.txt").starts_with("=== attack 1: fired"));
    assert!(!holds(folder, "an attempt that failed") && !holds(folder, shop.rig.home.path.to_str().unwrap()));

    let unproven = &export(&shop, &["--fingerprint", "coupon-reuse"])[0];
    assert!(read(unproven, "title.txt").starts_with("Needs validation: "));
    assert!(["poc", "output.txt", "rerun.sh"].iter().all(|name| !unproven.join(name).exists()));

    let developer = Developer::given(folder, shop);
    let before = developer.rerun();
    assert!(before.code == Some(1) && before.stdout.contains("reproduced"), "{before:?}");
    run(
        "git",
        &[&"-C", &developer.0.home.path.join("my clone"), &"apply", &fixture("pocs/patches/fix-sort.diff")],
    );
    let after = developer.rerun();
    assert_eq!(after.code, Some(0), "{after:?}");
}

#[test]
fn only_the_harness_that_the_decision_cites_travels_and_it_prints_the_same_there() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    shop.rig.home.write(
        "harness/harness.sh",
        "cat /scratch/data/* /src/laid-over; wc -l </src/shop/auth.py; echo \"$1\"",
    );
    shop.rig.home.write("harness/data/a b", "from a folder\n");
    shop.rig.home.write("over/laid-over", "over the source\n");
    let words = [
        "--harness",
        "harness",
        "--overlay",
        "over",
        "--timeout",
        "99s",
        "--",
        "sh",
        "/scratch/harness.sh",
        "it's $HOME",
    ];
    let worked = ok(&shop, &[&["repro", SORT], &words[..]].concat());
    shop.run(&["repro", SORT, "--", "sh", "-c", "echo a later attempt"]);
    assert!(!export(&shop, &["--fingerprint", SORT])[0].join("rerun.sh").exists());

    ok(&shop, &["triage", "set", SORT, "reproduced", "--receipt", id_in(&worked)]);
    let folder = export(&shop, &["--fingerprint", SORT]).remove(0);
    assert!(!holds(&folder, "a later attempt") && read(&folder, "rerun.sh").contains("--wall-clock 99"));
    ok(&shop, &["triage", "set", SORT, "refuted"]);
    assert!(!export(&shop, &["--fingerprint", SORT])[0].join("output.txt").exists());

    let expected = "from a folder\nover the source\n75\nit's $HOME\n";
    assert!(read(&folder, "output.txt").ends_with(expected));
    let again = Developer::given(&folder, shop).rerun();
    assert_eq!((again.code, &*again.stdout), (Some(0), expected), "{again:?}");
}

#[test]
fn the_rerun_fetches_the_dependencies_of_an_audited_subdirectory() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let Some(()) = need(Path::new("/usr/lib/python3/dist-packages/pip").exists(), "Debian's pip") else {
        return;
    };
    let (registry, service) = (Registry::start(), shop.rig.target.join("a service"));
    registry.pip_project(&service);
    shop.audit_of(&service, &shop.commit());
    let mirror = format!(
        "allow_weaker_limits = {}\n[prepare]\nmirror.pip = {:?}\n",
        !gets_cgroups(),
        registry.url("/simple")
    );
    shop.rig.configure(&mirror);
    ok(&shop, &["sandbox", "prepare", "--yes", "--no-tests", service.to_str().unwrap()]);
    let worked = ok(&shop, &["repro", SORT, "--", "python", "-c", "import greeting; greeting.main()"]);
    ok(&shop, &["triage", "set", SORT, "reproduced", "--receipt", id_in(&worked)]);

    let developer = Developer::given(&export(&shop, &["--fingerprint", SORT])[0], shop);
    developer.0.configure(&mirror);
    let again = developer.rerun();
    assert!(
        again.code == Some(0) && !worked.stdout.is_empty() && again.stdout.ends_with(&worked.stdout),
        "{again:?}"
    );
}

#[test]
fn an_issue_names_only_files_of_the_repository_and_of_its_folder() {
    let shop = shop();
    shop.write(".env", "PASSWORD=never committed\n");
    let (run, target) = (shop.rig.home.runs("shop/run-1"), &shop.rig.target);
    edit_record(&shop, FINDING, |record| {
        let step = |file: &str| json!({"file": file, "line": 1, "description": "d"});
        let absolute = target.join("shop/db.py");
        record["evidence"] = json!([".env", ".git/config", "gone.py", absolute.to_str().unwrap()].map(step));
        record["description"] = json!(format!(
            "See {0}/agents/verifier-09/artifacts/orders.txt, `agents/verifier-10/scratch/notes.txt` and {1}.",
            run.display(),
            absolute.display()
        ));
    });
    let folder = &export(&shop, &["--fingerprint", FINDING])[0];
    let issue = read(folder, "issue.md");
    let description = "See agents/verifier-09/artifacts/orders.txt, `(a file of the audit)` and shop/db.py.";
    assert!(issue.contains(description) && issue.contains("- 4 shop/db.py:1: d"), "{issue}");
    assert_eq!(
        read(folder, "agents/verifier-09/artifacts/orders.txt"),
        read(&run, "agents/verifier-09/artifacts/orders.txt")
    );
    for absent in [
        "never committed",
        "repositoryformatversion",
        "gone.py",
        "notes.txt",
        shop.rig.home.path.to_str().unwrap(),
    ] {
        assert!(!holds(folder, absent), "{absent}");
    }
    let alone = ok(&shop, &["export", "--format", "issue", "--fingerprint", FINDING]).stdout;
    let page = ok(&shop, &["export", "--format", "html"]).stdout;
    assert!(
        !alone.contains("agents/") && !page.contains("never committed") && !page.contains("repositoryformat")
    );
}

#[test]
fn a_second_export_replaces_nothing_unasked() {
    let shop = shop();
    let arguments = ["export", "--format", "issue", "--dir", "out"];
    let folder = shop.rig.home.path.join(ok(&shop, &arguments).stdout.lines().last().unwrap());
    fs::write(folder.join("issue.md"), "edited").unwrap();
    let refused = shop.run(&[&arguments[..], &["--all"]].concat());
    assert!(refused.code == Some(2) && refused.stderr.contains("--force"), "{refused:?}");
    assert_eq!(
        (read(&folder, "issue.md"), folder.parent().unwrap().read_dir().unwrap().count()),
        ("edited".into(), 3)
    );

    ok(&shop, &["triage", "set", FINDING, "fixed"]);
    let forced = ok(&shop, &[&arguments[..], &["--force"]].concat());
    assert!(
        read(&folder, "issue.md").starts_with("# ")
            && forced.stderr.contains("1 folder from an earlier export")
    );
    let into_the_run =
        shop.run(&["export", "--format", "issue", "--dir", "security-audit-skill/shop/run-1/agents"]);
    assert_eq!(into_the_run.code, Some(2), "{into_the_run:?}");
}

#[test]
fn the_deck_writes_the_folders_the_summary_and_the_page() {
    let shop = shop();
    let mut deck = Pty::start(&shop.command(&[]), 200, 30);
    deck.wait_for("Overview");
    for (keys, name) in
        [("xI\r", "shop-run-1-issues"), ("xu\r", "shop-run-1-summary.md"), ("xh\r", "shop-run-1.html")]
    {
        deck.send(keys);
        deck.wait("the export", |it| {
            it.terminal.screen().contents().lines().any(|line| line.contains("wrote") && line.contains(name))
        });
    }
    let home = &shop.rig.home.path;
    assert_eq!(home.join("shop-run-1-issues").read_dir().unwrap().count(), 3);
    assert!(
        read(home, "shop-run-1-summary.md").contains("of 508 lines, in 16 of 21 files")
            && read(home, "shop-run-1.html").contains("ORDER BY")
    );
    deck.send("xI\x15~/project/issues\r");
    deck.wait_for("never writes into the target");
}
