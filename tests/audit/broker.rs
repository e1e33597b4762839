//! What `audit-sandbox` inside the container can and cannot ask for.

use crate::rig::{KEY, Rig, User, assert_has, holds};

#[test]
fn no_request_widens_the_sandbox_or_names_a_path_outside_the_run() {
    let Some(mut rig) = Rig::scripted(User::Root, "") else { return };
    let secret = rig.home.write("private/key", "THE-OPERATORS-OWN");
    let private = secret.parent().unwrap().display();
    let refused = [
        "auditdeck sandbox run --wrapper /bin/sh . -- echo ran".to_owned(),
        "auditdeck sandbox run --toolchain /usr/share . -- echo ran".into(),
        "auditdeck sandbox run --backend docker . -- echo ran".into(),
        "auditdeck sandbox run --memory 900GiB . -- echo ran".into(),
        "audit-sandbox /usr/share echo ran".into(),
        format!("audit-sandbox --scratch '{private}' . cat /scratch/key"),
        r#"audit-sandbox --overlay "$AUDITDECK_RUN/../../../private" . cat key"#.into(),
        format!(
            r#"ln -s '{private}' "$AUDITDECK_RUN/link"; audit-sandbox --scratch "$AUDITDECK_RUN/link" . cat /scratch/key"#
        ),
        format!("audit-sandbox --keep made --artifacts '{private}' . touch /scratch/made"),
        r#"mkdir -p "$AUDITDECK_RUN/poc"; auditdeck poc run "$AUDITDECK_RUN/poc""#.into(),
    ];
    let lines = refused.iter().map(|line| format!("{line} >> \"$AUDITDECK_RUN/said\" 2>&1; echo $?\n"));
    let allowed = "echo input | audit-sandbox --writable . sh -c 'cat; touch made; env; exit 7'; echo $?";
    let script = format!("exec > \"$AUDITDECK_RUN/statuses\"\n{}{allowed}", String::from_iter(lines));
    rig.program = rig.script("asking", &script);
    rig.audit(&["--wait"], 1);

    let (statuses, said) = (rig.read("statuses"), rig.read("said"));
    assert!(statuses.starts_with(&("125\n".repeat(refused.len()) + "input\n")), "{statuses}{said}");
    assert!(statuses.ends_with("\n7\n") && !said.contains("ran\n"), "{statuses}{said}");
    assert_has(&said, &["refusing --wrapper", "refusing --toolchain", "refusing --memory", "another target"]);
    assert!(!holds(&rig.run_directory(1), "THE-OPERATORS-OWN") && !holds(&rig.run_directory(1), KEY));
    assert!(!secret.with_file_name("made").exists() && !rig.target.join("made").exists());
}
