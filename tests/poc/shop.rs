//! The PoCs in `tests/fixtures`: one for each lead of the sample audit that a local run can settle, and crashes in C.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::common::Outcome;
use crate::lab::Lab;
use crate::registry::Registry;
use crate::rig::{Rig, need};

/// A PoC's folder, and the oracle, verdict and strength that it must get.
type Expected = (&'static str, &'static str, &'static str, &'static str);

const TRUE_LEADS: &[Expected] = &[
    ("cors", "match", "reproduced", "self_reported"),
    ("erased-user", "leak", "reproduced", "isolated"),
    ("fetch", "leak", "reproduced", "isolated"),
    ("impersonate", "leak", "reproduced", "isolated"),
    ("invoice", "leak", "reproduced", "isolated"),
    ("refund-race", "match", "reproduced", "isolated"),
    ("reset-host", "write", "reproduced", "isolated"),
    ("reset-token", "leak", "reproduced", "isolated"),
    ("sort", "leak", "reproduced", "isolated"),
    ("throttle", "leak", "reproduced", "isolated"),
    ("webhook-replay", "match", "reproduced", "isolated"),
    ("webhook-unsigned", "match", "reproduced", "isolated"),
];

const FALSE_LEADS: &[Expected] = &[
    ("coupon", "match", "not_reproduced", "isolated"),
    ("review-author", "hang", "not_reproduced", "isolated"),
    ("theme", "write", "not_reproduced", "isolated"),
];

const IN_A_BROWSER: &[Expected] = &[
    ("message-origin", "write", "reproduced", "isolated"),
    ("redirect", "write", "reproduced", "isolated"),
    ("review-html", "write", "reproduced", "isolated"),
];

const IN_A_SPREADSHEET: &[Expected] = &[("formula", "match", "reproduced", "self_reported")];

const WITH_DEPENDENCIES: &[Expected] =
    &[("thumbnail", "memory", "reproduced", "isolated"), ("yaml", "write", "reproduced", "isolated")];

/// The leads that have no PoC, and why no local run can settle them.
const UNSETTLED: &[(&str, &str)] = &[
    ("auth/session/default-signing-secret", "it depends on whether production sets SESSION_SECRET"),
    (
        "ci/release.sh:packer:unpinned-download-gets-token",
        "it depends on who controls the download host, and on the token's scope in the CI service",
    ),
    (
        "payments/webhook/amount-not-compared",
        "it depends on whether the payment provider binds the amount to the order",
    ),
];

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

fn patch(name: &str) -> String {
    fixture("pocs/patches").join(name).to_str().unwrap().to_owned()
}

fn copy_contents(from: &str, to: &Path) {
    fs::create_dir_all(to).unwrap();
    assert!(Command::new("cp").arg("-R").arg(fixture(from).join(".")).arg(to).status().unwrap().success());
}

fn lab_with(programs: &[&str]) -> Option<Lab> {
    for program in programs {
        need(Path::new("/usr/bin").join(program).exists(), &format!("/usr/bin/{program}; see .ci/run"))?;
    }
    Lab::new()
}

/// Puts a PoC together in the home directory, where commands start.
fn assemble(lab: &Lab, name: &str) {
    for from in ["pocs/common", &format!("pocs/shop/{name}")] {
        copy_contents(from, &lab.shop.rig.home.path.join(name));
    }
}

/// Runs the PoCs as one batch, and returns their entries in the JSON.
#[track_caller]
fn assert_verdicts(lab: &Lab, code: i32, flags: &[&str], expected: &[Expected]) -> Vec<Value> {
    let names: Vec<_> = expected.iter().map(|it| it.0).collect();
    let outcome = lab.run(&[&["run", "--json"], flags, &names].concat());
    let results = outcome.json()["pocs"].as_array().unwrap().clone();
    assert_eq!(results.len(), expected.len(), "{outcome:?}");
    for (result, (name, oracle, verdict, strength)) in results.iter().zip(expected) {
        let found = ["oracle", "verdict", "strength"].map(|key| result[key].as_str().unwrap_or_default());
        assert_eq!(found, [*oracle, *verdict, *strength], "{name}: {result:#}");
    }
    assert_eq!(outcome.code, Some(code), "{outcome:?}");
    results
}

#[track_caller]
fn settle(lab: &Lab, code: i32, flags: &[&str], expected: &[Expected]) -> Vec<Value> {
    expected.iter().for_each(|it| assemble(lab, it.0));
    assert_verdicts(lab, code, flags, expected)
}

/// Installs the target's requirements, in an environment that sees none of the host's packages.
fn prepare(rig: &Rig) -> Option<()> {
    let folder =
        std::env::var_os("AUDITDECK_TEST_WHEELS").map_or("/opt/auditdeck-test-wheels".into(), PathBuf::from);
    need(folder.join("installed").exists(), "the wheels that .ci/python-setup downloads")?;
    let registry = Registry::start();
    for wheel in folder.join("wheels").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let file = wheel.file_name().unwrap().to_str().unwrap();
        let name = file.split('-').next().unwrap().to_lowercase();
        if ["pillow", "pyyaml"].contains(&&*name) {
            registry.python_file(&name, file, fs::read(&wheel).unwrap());
        }
    }
    let outcome = Outcome::of(rig.sandbox("prepare", &["--yes", "--no-tests"]).args(registry.mirror_flags()));
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    Some(())
}

#[test]
fn each_lead_has_a_poc_that_is_run_here_or_a_reason_why_not() {
    let findings: Value =
        serde_json::from_slice(&fs::read(fixture("runs/shop/run-1/findings.json")).unwrap()).unwrap();
    let leads = findings.as_array().unwrap().iter().filter(|it| it["verdict"] == "needs_validation");
    let (local, other): (Vec<_>, Vec<_>) = leads.partition(|it| it["validation_plan"]["local"].is_string());
    let fingerprints = |leads: Vec<&Value>| -> BTreeSet<String> {
        leads.iter().map(|it| it["fingerprint"].as_str().unwrap().into()).collect()
    };
    let all = [TRUE_LEADS, FALSE_LEADS, IN_A_BROWSER, IN_A_SPREADSHEET, WITH_DEPENDENCIES].concat();
    let named = all.iter().map(|(name, ..)| {
        let toml = fs::read_to_string(fixture(&format!("pocs/shop/{name}/poc.toml"))).unwrap();
        toml.parse::<toml_edit::DocumentMut>().unwrap()["fingerprint"].as_str().unwrap().to_owned()
    });
    assert_eq!(fingerprints(local), named.collect());
    assert_eq!(fingerprints(other), UNSETTLED.iter().map(|it| it.0.to_owned()).collect(), "{UNSETTLED:#?}");
    assert_eq!(fixture("pocs/shop").read_dir().unwrap().count(), all.len());
}

#[test]
fn the_true_leads_reproduce() {
    let Some(lab) = lab_with(&[]) else { return };
    settle(&lab, 1, &[], TRUE_LEADS);
}

#[test]
fn the_three_false_leads_do_not_reproduce_until_a_change_makes_them_true() {
    let Some(lab) = lab_with(&[]) else { return };
    settle(&lab, 0, &[], FALSE_LEADS);
    let made_true: Vec<_> = FALSE_LEADS.iter().map(|it| (it.0, it.1, "reproduced", it.3)).collect();
    assert_verdicts(&lab, 1, &["--patch", &patch("make-false-leads-true.diff")], &made_true);
}

#[test]
fn a_browser_settles_three_leads() {
    let Some(lab) = lab_with(&["chromium"]) else { return };
    settle(&lab, 1, &[], IN_A_BROWSER);
}

#[test]
fn a_spreadsheet_program_settles_the_formula_lead() {
    let Some(lab) = lab_with(&["ssconvert"]) else { return };
    settle(&lab, 1, &[], IN_A_SPREADSHEET);
}

#[test]
fn two_leads_reproduce_with_the_pinned_dependencies() {
    let Some(lab) = lab_with(&[]) else { return };
    let Some(()) = prepare(&lab.shop.rig) else { return };
    settle(&lab, 1, &[], WITH_DEPENDENCIES);
}

#[test]
fn the_thumbnail_lead_is_inconclusive_without_pillow() {
    let Some(lab) = lab_with(&[]) else { return };
    lab.shop.write("requirements.txt", "PyYAML==6.0.2\n");
    lab.shop.audit(&lab.shop.commit());
    let Some(()) = prepare(&lab.shop.rig) else { return };
    let results = settle(&lab, 125, &[], &[("thumbnail", "memory", "inconclusive", "isolated")]);
    assert!(results[0]["output"].as_str().unwrap().contains("No module named 'PIL'"), "{:#}", results[0]);
}

#[test]
fn two_fixes_are_verified_each_by_its_own_poc_only() {
    let Some(lab) = lab_with(&[]) else { return };
    let verify = |code, fix: &str, name| {
        assemble(&lab, name);
        let result = lab.result(code, &["verify", "--patch", &patch(fix), name]);
        [&result["before"]["verdict"], &result["after"]["verdict"], &result["outcome"]].map(Value::clone)
    };
    assert_eq!(verify(0, "fix-sort.diff", "sort"), ["reproduced", "not_reproduced", "fixed"]);
    assert_eq!(verify(0, "fix-reset-token.diff", "reset-token"), ["reproduced", "not_reproduced", "fixed"]);
    assert_eq!(verify(1, "fix-sort.diff", "reset-token"), ["reproduced", "reproduced", "not_fixed"]);
}

#[test]
fn a_crash_is_a_fault_signal_or_a_sanitizers_report() {
    let Some(lab) = lab_with(&["cc"]) else { return };
    copy_contents("crash", &lab.shop.rig.home.path);
    let expected = [
        ("pocs/null-pointer", "crash", "reproduced", "in_process"),
        ("pocs/overflow", "crash", "reproduced", "in_process"),
        ("pocs/overflow-unsanitized", "crash", "not_reproduced", "in_process"),
    ];
    let results = assert_verdicts(&lab, 1, &["--target", "target"], &expected);
    assert_eq!(results[0]["sign"], "it died of SIGSEGV");
    let report = results[1]["sign"].as_str().unwrap();
    assert!(report.contains("AddressSanitizer: heap-buffer-overflow"), "{report}");
}
