//! What `/src` holds in a trial: the source, a patch, the overlay and the result of the build.

use serde_json::json;

use crate::rig::Rig;
use crate::store::{packages, store};
use crate::{ASK, LEAKING_APP, Poc, SERVE, assert_has};

for_each_tree!(every_trial_starts_from_the_build, a_step_gets_the_dependencies_but_not_the_built_project);

const ORACLE: &str = "kind = 'match'\npattern = '^fired'";

fn every_trial_starts_from_the_build(rig: Rig) {
    for (file, content) in [
        ("project/lib/code", "source\n"),
        ("project/lib/dropped", "old\n"),
        ("project/stale/deep/file", ""),
        ("poc/overlay/lib/test", "overlay\n"),
    ] {
        rig.home.write(file, content);
    }
    let patch = "--- a/lib/code\n+++ b/lib/code\n@@ -1 +1 @@\n-source\n+patched\n\
                 --- a/lib/dropped\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n";
    rig.home.write("fix.diff", patch);
    let target =
        "build = '''set -e; mkdir -p out/empty ~/.cache/tool; cat lib/* >out/program; chmod 700 out/program
        ln -s program out/link; rm -r stale README; mkdir README; echo cached >~/.cache/tool/entry'''";
    // Each step spoils what it finds, which no other trial may then see.
    let control = "set -e; test -x out/program -a -d out/empty -a -d README -a ! -e stale -a ! -e lib/dropped
        cat out/link ~/.cache/tool/entry; rm -r out lib ~/.cache/tool";
    let poc = Poc { target, attack: &format!("{control}; echo fired"), control, oracle: ORACLE };
    let result = poc.expect(&rig, &["--patch", "fix.diff"], "reproduced");
    assert_has(&result, "output", "\npatched\noverlay\ncached\nfired\n");
    assert!(rig.target.join("stale/deep/file").exists() && !rig.target.join("out").exists());
}

fn a_step_gets_the_dependencies_but_not_the_built_project(rig: Rig) {
    rig.home.write("project/source.py", LEAKING_APP);
    let rebuild = "cp source.py app.py && echo generated >node_modules/added";
    let record =
        json!({"packages": ["node_modules"], "project": {"source": "of other files", "rebuild": rebuild}});
    let files = [(&*packages("node_modules", "library"), "library\n"), ("project/app.py", "stale")];
    store(&rig, "npm", record, &files);
    let target = &format!("setup = 'cat node_modules/*'\n{SERVE}");
    let attack = &format!("find . -type f; {ASK} secret");
    let poc = Poc { target, attack, control: &format!("{ASK} hello"), oracle: "kind = 'leak'" };
    let result = poc.expect(&rig, &[], "reproduced");
    assert_has(&result, "output", "\ngenerated\nlibrary\n");
    assert_eq!(result["output"].as_str().unwrap().matches("\n./").count(), 1, "{result:#}");
    assert_has(&result, "output", "\n./node_modules/library\n");
}

#[test]
fn the_blank_target_has_only_the_overlay() {
    let Some(rig) = Rig::bubblewrap() else { return };
    rig.home.write("poc/overlay/laid", "");
    let attack = "test \"$(ls -A /src)\" = laid -a ! -e ~/made && echo fired; true";
    let poc = Poc {
        target: "build = 'touch built; mkdir ~/made'",
        attack,
        control: "test -e built",
        oracle: ORACLE,
    };
    assert_has(&poc.expect(&rig, &[], "invalid"), "reason", "blank");
}

#[test]
fn a_build_that_fails_or_reaches_a_limit_says_so() {
    let Some(rig) = Rig::bubblewrap() else { return };
    for (build, text) in
        [("echo no compiler; exit 2", "no compiler"), ("sleep 300", "reached the wall_clock limit")]
    {
        let poc = Poc {
            target: &format!("build = '{build}'"),
            attack: "true",
            control: "test -e README",
            oracle: ORACLE,
        };
        assert_has(&poc.expect(&rig, &["--wall-clock", "5"], "inconclusive"), "output", text);
    }
}
