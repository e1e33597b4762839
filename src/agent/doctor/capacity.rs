//! Whether the machine has room for twenty subagents. The amounts are rules of thumb, and say what they assume.

use std::fs;
use std::path::Path;

use super::{Outcome, config_name};
use crate::agent::Agent;
use crate::base::{paths, text};
use crate::sandbox::{Limits, Size, own_memory_limit};

const SUBAGENTS: u64 = 20;
/// For the system and the agent's own process, which its subagents share.
const AGENT_MEMORY: u64 = 2 << 30;
/// Most subagents are reading at any moment, and few commands come near their limit.
const SHARE_OF_LIMIT: u64 = 8;
const TRANSCRIPT_BYTES: u64 = 64 << 20;

const INOTIFY_MINIMA: [(&str, u64); 2] = [("max_user_watches", 16_384), ("max_user_instances", 128)];

pub fn memory(limits: &Limits) -> Outcome {
    let Some(installed) = installed_memory() else {
        return Outcome::unevaluated(
            "/proc/meminfo could not be read",
            "See for yourself that there are 8 GiB.",
        );
    };
    let has = own_memory_limit().map_or(installed, |limit| limit.min(installed));
    let (each, worst) = (limits.memory.0 / SHARE_OF_LIMIT, Size(SUBAGENTS * limits.memory.0));
    let needs = Size(AGENT_MEMORY + SUBAGENTS * each);
    let detail = format!(
        "{has}, against {needs} for the agent and {SUBAGENTS} subagents at {} each; {SUBAGENTS} full sandboxes \
         would take {worst}",
        Size(each)
    );
    if has >= needs {
        return Outcome::pass(detail);
    }
    let fix = format!("Add memory, or lower `memory` under [limits] in {}.", config_name());
    Outcome::fail(detail, fix)
}

fn installed_memory() -> Option<Size> {
    let table = fs::read_to_string("/proc/meminfo").ok()?;
    table.lines().find_map(|line| line.strip_prefix("MemTotal:"))?.parse().ok()
}

pub fn disk(limits: &Limits, runs: &Path) -> Outcome {
    let needs = Size(SUBAGENTS * (limits.keep_total.0 + TRANSCRIPT_BYTES));
    let others = [Agent::default().program().directory(), paths::data_dir(), paths::cache_dir()];
    let directories = [runs].into_iter().chain(others.iter().flatten().map(AsRef::as_ref));
    // A directory that is not there yet will be on the file system of the nearest one that is.
    let free = |directory: &Path| {
        let space =
            std::path::absolute(directory).ok()?.ancestors().find_map(|it| rustix::fs::statvfs(it).ok())?;
        Some(Size(space.f_bavail.saturating_mul(space.f_frsize)))
    };
    let least = directories.map(|directory| (free(directory), directory)).min_by_key(|(free, _)| *free);
    let Some((Some(has), directory)) = least else {
        return Outcome::unevaluated("the free space could not be read", "Look for yourself:").run("df -h");
    };
    let detail =
        format!("{has} free, against {needs} for the evidence and transcripts of {SUBAGENTS} subagents");
    if has >= needs {
        return Outcome::pass(detail);
    }
    Outcome::fail(detail, format!("Make room on the file system of {}.", text::path(directory)))
}

pub fn inotify() -> Outcome {
    let read =
        |name| fs::read_to_string(Path::new("/proc/sys/fs/inotify").join(name)).ok()?.trim().parse().ok();
    let [Some(watches), Some(instances)]: [Option<u64>; 2] = INOTIFY_MINIMA.map(|(name, _)| read(name))
    else {
        return Outcome::unevaluated(
            "this system gives no inotify limits",
            "If the deck misses changes, use --poll.",
        );
    };
    let detail = format!("{watches} watches and {instances} instances");
    let short = INOTIFY_MINIMA.iter().zip([watches, instances]).filter(|((_, least), has)| has < least);
    let commands: Vec<_> =
        short.map(|((name, least), _)| format!("sudo sysctl fs.inotify.{name}={}", 4 * least)).collect();
    if commands.is_empty() {
        return Outcome::pass(detail);
    }
    let [(_, watches), (_, instances)] = INOTIFY_MINIMA;
    let outcome = Outcome::fail(
        format!("{detail}; the agent, editors and the deck together want {watches} and {instances}"),
        "Raise the limit, and put the setting in a file under /etc/sysctl.d to keep it:",
    );
    commands.iter().fold(outcome, Outcome::run)
}
