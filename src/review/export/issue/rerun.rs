//! `rerun.sh`, which repeats a reproduction with only auditdeck, a checkout and the folder that it lies in.

use shell_words::quote;

use crate::review::export::reproduction::Reproduction;
use crate::review::repro::{Receipt, SHELL};
use crate::sandbox::Limits;

pub const SCRIPT: &str = "rerun.sh";
pub const POC: &str = "poc";
pub const SCRATCH: &str = "scratch";
pub const OVERLAY: &str = "overlay";

/// `None` if the operator typed into a shell, which no command repeats. `subdirectory` is the audited one.
pub fn script(reproduction: &Reproduction, subdirectory: &str) -> Option<String> {
    let sandbox = reproduction.sandbox();
    let limits = limit_flags(&sandbox.limits);
    let launch = match reproduction {
        Reproduction::Poc(..) => format!(r#"poc run{limits} "$@" --target "$target" "$here/{POC}""#),
        Reproduction::Harness(evidence) if evidence.receipt.command.iter().any(|it| it == SHELL) => {
            return None;
        }
        Reproduction::Harness(evidence) => {
            let (flags, command) =
                (setup_flags(&evidence.receipt), shell_words::join(&evidence.receipt.command));
            format!(r#"sandbox run{limits}{flags} "$@" "$target" -- {command}"#)
        }
    };
    let below = if subdirectory.is_empty() { String::new() } else { format!("/{}", quote(subdirectory)) };
    let ecosystems = Vec::from_iter(sandbox.dependencies.iter().map(|it| it.ecosystem.to_string())).join(",");
    let prepare = if ecosystems.is_empty() {
        String::new()
    } else {
        format!(
            "auditdeck sandbox prepare --yes --no-tests --only {ecosystems} \"$@\" \"$target\" ||\n    \
             echo 'Some dependencies are missing, so this run may say nothing.' >&2\n"
        )
    };
    Some(format!(
        r#"#!/bin/sh
# Usage: sh {SCRIPT} CHECKOUT [FLAG...]
# Repeats the reproduction on the working tree of CHECKOUT, in auditdeck's sandbox. The checkout is not changed.
# A FLAG, such as --backend docker or --allow-weaker-limits, goes to auditdeck.
set -eu
[ $# -gt 0 ] || {{ echo "usage: sh $0 CHECKOUT [FLAG...]" >&2; exit 2; }}
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
target="$1"{below}
shift
{prepare}exec auditdeck {launch}
"#
    ))
}

/// Those that were not the defaults.
fn limit_flags(limits: &Limits) -> String {
    let values = |it: &Limits| {
        [
            ("cpu", it.cpu.0.to_string()),
            ("memory", it.memory.0.to_string()),
            ("processes", it.processes.0.to_string()),
            ("file-size", it.file_size.0.to_string()),
            ("disk", it.disk.0.to_string()),
            ("wall-clock", it.wall_clock.0.to_string()),
        ]
    };
    let changed =
        values(limits).into_iter().zip(values(&Limits::default())).filter(|(own, usual)| own != usual);
    changed.map(|((flag, value), _)| format!(" --{flag} {value}")).collect()
}

fn setup_flags(receipt: &Receipt) -> String {
    let has_scratch = receipt.harness.is_some() || receipt.beside_harness.len() + receipt.payloads.len() > 0;
    let scratch = has_scratch.then(|| format!(r#" --scratch "$here/{SCRATCH}""#));
    let overlay = (!receipt.overlay.is_empty()).then(|| format!(r#" --overlay "$here/{OVERLAY}""#));
    let access = if receipt.proof.writable { " --writable" } else { " --read-only" };
    let services = receipt.services.iter().map(|name| format!(" --service={}", quote(name)));
    scratch.into_iter().chain(overlay).chain([access.into()]).chain(services).collect()
}
