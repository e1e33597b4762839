//! `poc verify`, and PoCs in the developers' own CI.

use std::fs;

use crate::common::{BINARY, Outcome};
use crate::lab::{Lab, TRAVERSAL};

const FIX: &str = "'..' not in name";

#[test]
fn a_fix_counts_only_if_the_attack_stops_and_the_feature_stays() {
    let Some(lab) = Lab::new() else { return };
    lab.poc("a", TRAVERSAL);
    assert_eq!(lab.result(1, &["verify", "pocs/a"])["outcome"], "not_fixed");
    lab.fix("False");
    let broken = lab.result(125, &["verify", "pocs/a"]);
    assert_eq!(
        [&broken["outcome"], &broken["before"]["verdict"], &broken["after"]["verdict"]],
        ["inconclusive", "reproduced", "inconclusive"]
    );
    lab.fix(FIX);
    assert_eq!(lab.result(0, &["verify", "pocs/a"])["outcome"], "fixed");

    let patch = lab.shop.rig.home.write("fix.diff", lab.shop.git(&["diff"]) + "\n");
    lab.shop.git(&["checkout", "-qb", "mended"]);
    lab.shop.commit();
    lab.shop.git(&["checkout", "-q", "-"]);
    assert_eq!(lab.result(0, &["verify", "--fix", "mended", "pocs/a"])["outcome"], "fixed");
    assert_eq!(
        lab.result(0, &["verify", "--target", "project", "--fix", "mended", "pocs/a"])["outcome"],
        "fixed"
    );
    let patched = lab.result(0, &["verify", "--patch", "fix.diff", "pocs/a"]);
    let receipt = lab.shop.rig.home.path.join(".local/share/auditdeck/repro").read_dir().unwrap();
    let id = patched["after"]["receipt"].as_str().unwrap();
    let folder =
        receipt.map(|it| it.unwrap().path().join("poc-receipts").join(id)).find(|it| it.exists()).unwrap();
    assert_eq!(fs::read(folder.join("patch.diff")).unwrap(), fs::read(patch).unwrap());
    assert_eq!(fs::read_to_string(folder.join("poc/poc.toml")).unwrap(), TRAVERSAL);
    assert_eq!(lab.shop.git(&["status", "--porcelain"]), "");
}

/// The commands are those of `docs/guides/poc.md`.
#[test]
fn exported_pocs_run_in_ci_and_bisect_with_no_run_and_no_stored_data() {
    let Some(lab) = Lab::new() else { return };
    let (shop, home) = (&lab.shop, &lab.shop.rig.home);
    lab.poc("a", TRAVERSAL);
    assert_eq!(lab.run(&["add", "--fingerprint", crate::sample::FINDING, "pocs/a"]).code, Some(0));
    lab.fix(FIX);
    assert_eq!(lab.run(&["export", "project/security/pocs"]).code, Some(0));
    let good = shop.commit();
    let change = |name: &str| {
        shop.write(name, "");
        shop.commit()
    };
    change("one");
    lab.fix("True");
    let culprit = shop.commit();
    change("two");
    for gone in ["security-audit-skill", ".local", ".cache"] {
        let _ = fs::remove_dir_all(home.path.join(gone));
    }

    let in_checkout = |script: &str| {
        let mut shell = shop.rig.program("sh");
        shell.env_remove("AUDIT_IMAGE").current_dir(&shop.rig.target);
        Outcome::of(shell.args(["-c", &script.replace("auditdeck", BINARY)]))
    };
    let junit = || {
        let status = in_checkout("auditdeck poc run --junit ../pocs.xml --target . security/pocs").code;
        let read = "import xml.etree.ElementTree as x; s = x.parse('pocs.xml').find('testsuite'); c = s.find('testcase')\n\
                    print(s.get('tests'), s.get('failures'), c.get('name'), c[0].tag)";
        (status, Outcome::of(home.program("/usr/bin/python3").args(["-c", read])).stdout)
    };
    assert_eq!(junit(), (Some(1), format!("1 1 {} failure\n", crate::sample::FINDING)));
    let bisect = in_checkout(&format!(
        "cp -r security/pocs ../kept && git bisect start HEAD {good} && git bisect run auditdeck poc run --target . ../kept"
    ));
    assert!(bisect.stdout.contains(&format!("{culprit} is the first bad commit")), "{bisect:?}");
    shop.git(&["checkout", "-q", &good]);
    assert_eq!(junit(), (Some(0), format!("1 0 {} system-out\n", crate::sample::FINDING)));
}

#[test]
fn in_a_batch_a_reproduction_outranks_an_unclear_result_and_that_a_pass() {
    let Some(lab) = Lab::new() else { return };
    lab.poc("passes", &TRAVERSAL.replacen("/../private", "/index", 1));
    lab.poc("unclear", &TRAVERSAL.replace("grep hello", "false"));
    lab.poc("works", TRAVERSAL);
    assert_eq!(lab.run(&["run", "pocs/passes", "pocs/unclear"]).code, Some(125));
    let all = lab.run(&["run", "pocs"]);
    assert!(
        all.code == Some(1) && all.stdout.ends_with("1 inconclusive, 1 not_reproduced, 1 reproduced\n"),
        "{all:?}"
    );
    assert!(all.stdout.contains("decided by control 1\n    setup (exit 0"), "{all:?}");
}
