//! The rlimits of the command.

use rustix::process::{Resource, Rlimit};

use crate::sandbox::types::{Control, Limits};

/// `fallbacks` are the limits that no cgroup enforces.
pub fn of(limits: &Limits, fallbacks: &[Control]) -> Vec<(Resource, Rlimit)> {
    let fallbacks = fallbacks.iter().map(|control| match control {
        Control::Cpu => (Resource::Cpu, (limits.cpu.0 * limits.wall_clock.0 as f64).ceil() as u64, 1),
        // A limit on address space would stop Go, Java and Node, which reserve far more than they use.
        Control::Memory => (Resource::Data, limits.memory.0, 0),
        _ => (Resource::Nproc, limits.processes.0, 0),
    });
    let lowered = |(resource, value, margin): (Resource, u64, u64)| {
        let ceiling = rustix::process::getrlimit(resource).maximum.unwrap_or(u64::MAX);
        (resource, Rlimit { current: Some(value.min(ceiling)), maximum: Some((value + margin).min(ceiling)) })
    };
    fallbacks.chain([(Resource::Fsize, limits.file_size.0, 0), (Resource::Core, 0, 0)]).map(lowered).collect()
}
