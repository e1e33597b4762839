//! The rlimits of the command.

use rustix::process::{Resource, Rlimit};

use crate::sandbox::types::{Control, Limits};

/// `fallbacks` are the limits that no cgroup enforces. For memory, `memory_watch` stands in.
pub fn of(limits: &Limits, fallbacks: &[Control]) -> Vec<(Resource, Rlimit)> {
    let fallbacks = fallbacks.iter().filter_map(|control| match control {
        Control::Cpu => Some((Resource::Cpu, (limits.cpu.0 * limits.wall_clock.0 as f64).ceil() as u64, 1)),
        Control::Processes => Some((Resource::Nproc, limits.processes.0, 0)),
        _ => None,
    });
    let lowered = |(resource, value, margin): (Resource, u64, u64)| {
        let ceiling = rustix::process::getrlimit(resource).maximum.unwrap_or(u64::MAX);
        (resource, Rlimit { current: Some(value.min(ceiling)), maximum: Some((value + margin).min(ceiling)) })
    };
    fallbacks.chain([(Resource::Fsize, limits.file_size.0, 0), (Resource::Core, 0, 0)]).map(lowered).collect()
}
