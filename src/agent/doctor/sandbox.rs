//! Checks that the sandbox passes its probes, and that the agent cannot replace the wrapper or the policy.

use std::path::Path;

use super::account::{is_root, writable_part};
use super::{Outcome, config_name, quoted};
use crate::agent::shell_line::WRAPPER;
use crate::agent::wrapper::{is_this_program, on_path};
use crate::base::{paths, text};
use crate::sandbox::{Error, Proof, Proven, Toolchain, Verdict, policy_file};

const AS_ROOT: &str = "Run the agent, and this check, as a user other than root.";
/// Where many guides, and the manual of version 0.1.0, put an AppArmor profile that confines nothing.
const UNCONFINED_PROFILE: &str = "/etc/apparmor.d/bwrap";

pub fn proof(proven: &Result<Proven, Error>, has_consent: bool, target: Option<&Path>) -> Outcome {
    let proven = match proven {
        Ok(proven) => proven,
        Err(error) => return Outcome::fail(error.to_string(), "Fix that; until then nothing is launched."),
    };
    let proof = proven.proof();
    let check = format!("auditdeck sandbox check {}", target.map(quoted).unwrap_or_default());
    if let Some(obstacle) = &proof.obstacle {
        return Outcome::fail(obstacle, "Fix that, and check again:").run(check.trim_end());
    }
    if proof.passes() {
        if has_unconfined_profile() {
            return Outcome::fail(
                format!(
                    "all controls pass, but {UNCONFINED_PROFILE} gives user namespaces, with every capability, to \
                     anything that starts bubblewrap"
                ),
                "Use the distribution's profile instead. On Ubuntu 24.04, first install it as docs/reference/sandbox.md says:",
            )
            .run(format!("sudo rm {UNCONFINED_PROFILE}"))
            .run("sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict");
        }
        return Outcome::pass(format!("all {} controls pass under {}", proof.controls.len(), proof.backend));
    }
    let names = |verdict| {
        let names: Vec<_> =
            proof.shortfalls().filter(|it| it.result == verdict).map(|it| it.name.to_string()).collect();
        (!names.is_empty()).then(|| format!("{verdict}: {}", names.join(", ")))
    };
    let names: Vec<_> = [Verdict::Fail, Verdict::Unevaluated].into_iter().filter_map(names).collect();
    let detail = format!("under {}, {}", proof.backend, names.join("; "));
    if !proof.shortfalls().all(|control| control.weaker) {
        let detail =
            format!("{detail}. The first: {}", proof.shortfalls().next().map_or("", |it| &it.evidence));
        return Outcome::fail(detail, "See what each probe found:").run(check.trim_end());
    }
    let fix = "Limits need a cgroup from systemd. Log in as this user, not through su or sudo, or let its \
               manager run; docs/reference/sandbox.md has more:";
    let outcome = if has_consent {
        Outcome::unevaluated(format!("{detail}; you have allowed these weaker limits"), fix)
    } else {
        Outcome::fail(format!("{detail}; a launch needs consent to these weaker limits"), fix)
    };
    outcome.run("sudo loginctl enable-linger \"$USER\"")
}

fn has_unconfined_profile() -> bool {
    std::fs::read_to_string(UNCONFINED_PROFILE).is_ok_and(|profile| profile.contains("flags=(unconfined)"))
}

pub fn wrapper(proof: Option<&Proof>) -> Outcome {
    if is_root() {
        return Outcome::fail("root can rewrite any wrapper", AS_ROOT);
    }
    let Ok(program) = std::env::current_exe() else {
        return Outcome::unevaluated("auditdeck cannot find its own file", "Start it by its full path.");
    };
    let usual = paths::expand_home("~/.local/bin".as_ref()).join(WRAPPER);
    let link = on_path(WRAPPER).or_else(|| is_this_program(&usual).then_some(usual));
    let called = link.as_ref().unwrap_or(&program);
    let outside = proof.and_then(|proof| match &proof.toolchain {
        Some(Toolchain::Wrapper { path }) => Some(path),
        _ => None,
    });
    let Some((file, way)) = [called].into_iter().chain(outside).find_map(|it| Some((it, writable_part(it)?)))
    else {
        let shown = text::path(called);
        return match &link {
            Some(link) if !is_this_program(link) && outside != Some(link) => Outcome::unevaluated(
                format!("this user cannot rewrite {shown}, but it is another program, which was not proven"),
                "Check it:",
            )
            .run(format!("auditdeck sandbox check --wrapper {}", quoted(link))),
            Some(_) => Outcome::pass(format!("this user cannot rewrite {shown}")),
            None => Outcome::pass(format!("this user cannot rewrite {shown}; there is no {WRAPPER} link")),
        };
    };
    let through = if way == *file { String::new() } else { format!(" through {}", text::path(&way)) };
    let detail = format!("this user, and so the agent, can replace {}{through}", text::path(file));
    if outside == Some(file) {
        return Outcome::fail(
            detail,
            "Move it to a directory of root's, such as /usr/local/bin, and give it to root.",
        );
    }
    let mut outcome =
        Outcome::fail(detail, "Install it where only root can write, and remove any other link:");
    let installed = Path::new("/usr/local/bin/auditdeck");
    if program != installed {
        outcome = outcome.run(format!("sudo install {} /usr/local/bin/auditdeck", quoted(&program)));
    } else if writable_part(installed).is_some() {
        outcome = outcome.run(format!("sudo chown root: {0} && sudo chmod go-w {0}", quoted(&way)));
    }
    outcome.run(format!("sudo ln -sf auditdeck /usr/local/bin/{WRAPPER}"))
}

pub fn policy() -> Outcome {
    let file = policy_file();
    let (shown, directory) = (text::path(&file), text::path(file.parent().unwrap_or(&file)));
    if !file.exists() {
        return Outcome::fail(
            format!("there is none, so the agent can loosen the sandbox in {}", config_name()),
            "Cap it. Any toolchain directories, variables and higher limits that you need go in that file too:",
        )
        .run(format!("sudo mkdir -p {directory}"))
        .run(format!("sudo tee -a {shown} <<<dependencies=true"));
    }
    match writable_part(&file) {
        _ if is_root() => Outcome::fail("root can rewrite any policy", AS_ROOT),
        None => Outcome::pass(format!("this user cannot rewrite {shown}")),
        Some(way) => Outcome::fail(
            format!("this user, and so the agent, can write {}", text::path(&way)),
            "Give it to root:",
        )
        .run(format!("sudo chown root: {}", quoted(&way)))
        .run(format!("sudo chmod go-w {}", quoted(&way))),
    }
}
