//! The target's own policy and consent hold for a copy of its commit.

use serde_json::json;

use crate::common::Outcome;
use crate::rig::{Rig, assert_ends, assert_refused, is_root, need};
use crate::shop::{Shop, id_in};

#[test]
fn the_system_policy_judges_the_target_and_not_its_copy() {
    let rig = need(is_root(), "root, to own the policy").and_then(|()| Rig::bubblewrap());
    let Some(shop) = rig.map(Shop::new) else { return };
    shop.write("README", "changed since the audit\n");
    let allowing = |folder| {
        shop.rig.home.write("etc/auditdeck/sandbox.toml", format!("targets = [{folder:?}]"));
        shop.rig.under_policy(&shop.repro_command(&["--at", "commit"], "cat README"))
    };
    let allowed = allowing(&shop.rig.target);
    assert_eq!((allowed.code, allowed.stdout.as_str()), (Some(0), "a small target\n"), "{allowed:?}");
    let refusal = format!("does not allow the target {}", shop.rig.target.display());
    assert_refused(&allowing(&shop.temporary()), &refusal);
}

#[test]
fn a_copy_passes_the_mount_guard_too() {
    let shop = Shop::new(Rig::bare());
    shop.rig.home.write(".cache/auditdeck/checkouts", "without a cache, the copy is made in TMPDIR");
    let credentials = shop.rig.home.write(".ssh/config", "").parent().unwrap().to_owned();
    let mut command = shop.repro_command(&["--at", "commit"], "echo ran");
    assert_refused(&Outcome::of(command.env("TMPDIR", credentials)), "credential directory");
}

#[test]
fn weaker_limits_need_consent_for_each_launch_and_the_receipt_names_them() {
    let Some(shop) = Rig::ordinary_user().map(Shop::new) else { return };
    for at in ["commit", "worktree"] {
        assert_refused(&shop.repro(&["--at", at], "echo ran"), "--allow-weaker-limits");
    }
    assert!(shop.listed().is_empty());

    let consented = shop.repro(&["--at", "commit", "--allow-weaker-limits"], "echo ran");
    assert_ends(&consented, 0, "cpu, memory, processes");
    assert_eq!(consented.stdout, "ran\n");
    let shown = shop.shown(&consented);
    let controls = shown["receipt"]["proof"]["controls"].as_array().unwrap();
    let weaker: Vec<_> = controls.iter().filter(|it| it["weaker"] == true).map(|it| &it["name"]).collect();
    assert_eq!(json!(weaker), json!(["cpu", "memory", "processes"]));

    let rerun = || shop.run(&["receipts", "rerun", "--yes", id_in(&consented)]);
    assert_refused(&rerun(), "--allow-weaker-limits");
    shop.rig.configure(format!("[target.{:?}]\nallow_weaker_limits = true", shop.rig.target));
    let configured = rerun();
    assert_eq!(configured.stdout, "ran\n", "{configured:?}");
}
