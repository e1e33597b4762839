//! What the log says of a launch, and what it leaves out.

use std::fs;

use crate::common::Outcome;
use crate::rig::Rig;

#[test]
fn a_launch_and_its_proof_are_logged_without_arguments_or_values() {
    let Some(rig) = Rig::bubblewrap() else { return };
    rig.shell(&["--env", "TOKEN=secret"], "echo secret; exit 3");
    Outcome::of(&mut rig.command(&[], &["TOKEN=secret", "true"]));
    let mut drop_in = rig.program(rig.drop_in());
    Outcome::of(drop_in.env_remove("AUDIT_IMAGE").args(["project", "/bin/echo", "secret"]));

    let log = fs::read_to_string(rig.home.path.join(".local/state/auditdeck/auditdeck.log")).unwrap();
    for expected in [
        "proof backend=bubblewrap",
        &format!("launched backend=bubblewrap target={} program=\"sh\"", rig.target.display()),
        "launch ended program=\"sh\" status=3",
        "launch ended program=\"TOKEN\" status=127",
        "launch ended program=\"echo\" status=0",
    ] {
        assert!(log.contains(expected), "no {expected}: {log}");
    }
    assert!(!log.contains("secret"), "{log}");
}
