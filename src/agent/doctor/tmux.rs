//! Whether tmux lets any program in a pane write the clipboard of the terminal that is attached to it.

use std::path::Path;

use super::{Outcome, host_program};
use crate::sandbox::output_of;

pub fn check(target: Option<&Path>) -> Outcome {
    let ask =
        |arguments: &[&str]| host_program("tmux", target).map(|mut tmux| output_of(tmux.args(arguments)));
    let clipboard = match ask(&["show-options", "-sv", "set-clipboard"]) {
        None => return Outcome::pass("tmux is not installed"),
        Some(Err(_)) => {
            return Outcome::unevaluated(
                "no tmux server answered",
                "Run this check inside tmux, if you use it.",
            );
        }
        Some(Ok(value)) => value,
    };
    // Before tmux 3.3 there is no such option, and passthrough is always on.
    let passthrough = ask(&["show-options", "-gv", "allow-passthrough"]).and_then(Result::ok);
    let detail = format!(
        "set-clipboard is {clipboard} and allow-passthrough is {}",
        passthrough.as_deref().unwrap_or("always on in this version")
    );
    let commands = [
        (clipboard == "on").then_some("tmux set -s set-clipboard external"),
        passthrough.as_ref().is_some_and(|it| it != "off").then_some("tmux set -g allow-passthrough off"),
    ];
    let risk = format!("{detail}, so any output in a pane can set your clipboard");
    match commands {
        [None, None] if passthrough.is_some() => Outcome::pass(detail),
        [None, None] => {
            Outcome::fail(risk, "Upgrade to tmux 3.3, or start the agent with `auditdeck shell`.")
        }
        _ => {
            let fix = "Change that now, and in ~/.tmux.conf. The deck's own copying still works:";
            commands.into_iter().flatten().fold(Outcome::fail(risk, fix), Outcome::run)
        }
    }
}
