//! Whether `--web` can work. An audit does not need it, so a missing ttyd is no failure.

use std::path::Path;

use super::{Outcome, host_program};
use crate::sandbox::output_of;

pub const INSTALL_TTYD: &str = "Install ttyd 1.7.4 or later with `sudo apt install ttyd`, `brew install ttyd` or \
    `micromamba install -c conda-forge ttyd`.";

pub fn check(target: Option<&Path>) -> Outcome {
    let Some(mut ttyd) = host_program("ttyd", target) else {
        return Outcome::pass(format!(
            "ttyd is not installed, and only `auditdeck --web` needs it. {INSTALL_TTYD}"
        ));
    };
    let said = match output_of(ttyd.arg("--version")) {
        Ok(said) => said,
        Err(why) => return Outcome::unevaluated(format!("ttyd does not start: {why}"), INSTALL_TTYD),
    };
    let version = said.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse::<u32>().ok()).take(3);
    if version.ge([1, 7, 4]) {
        Outcome::pass(format!("{said}, for `auditdeck --web`"))
    } else {
        Outcome::unevaluated(format!("{said} is too old for `auditdeck --web`"), INSTALL_TTYD)
    }
}
