//! The tutorial's commands, as they stand in the manual.

use std::path::Path;

use crate::common::{BINARY, Outcome};
use crate::rig::Rig;

#[test]
fn the_tutorial_takes_a_lead_to_a_verified_fix() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let page = include_str!("../../docs/getting-started/tutorial.md");
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let directory = Path::new(BINARY).parent().unwrap().display();
    let script = format!("PATH='{directory}':$PATH; exec 2>&1\n{}", String::from_iter(blocks));
    let outcome = Outcome::of(rig.program("sh").args(["-ec", &script]));
    assert_eq!(outcome.code, Some(0), "{outcome:#?}");

    let mut rest = outcome.stdout.as_str();
    for expected in [
        "reproduced",
        "exit status 1",
        "answered, decide now",
        "reproduced",
        "exit status 1",
        "fixed",
        "# Security audit of parcel",
        "## Fixed",
    ] {
        rest = rest.split_once(expected).unwrap_or_else(|| panic!("no {expected:?} in:\n{rest}")).1;
    }
    assert!(rig.home.path.join("auditdeck-tutorial/report.html").is_file());
}
