//! Which limits a launch ran into, by the counters of its cgroups.

use std::fs;
use std::path::Path;

use super::own_cgroups;
use crate::sandbox::host::cgroup::{self, Group};
use crate::sandbox::types::Control;

pub struct Counters {
    groups: Vec<Group>,
    earlier_kills_above: Option<u64>,
}

impl Counters {
    /// Call it before the command runs.
    pub fn watch(mut groups: Vec<Group>) -> Self {
        // A cgroup that we share with others counts their events too.
        groups.retain(|group| own_cgroups::is_ours(&group.dir));
        let memory = groups.iter().find(|group| group.controller == "memory");
        Self { earlier_kills_above: memory.and_then(|group| kills_above(&group.dir)), groups }
    }

    pub fn limits_reached(&self) -> Vec<Control> {
        let mut reached = Vec::new();
        for group in &self.groups {
            let file = match (group.controller, group.unified) {
                ("memory", true) => "memory.events",
                ("memory", false) => "memory.oom_control",
                ("pids", _) => "pids.events",
                _ => continue,
            };
            match fs::read_to_string(group.dir.join(file)) {
                Ok(events) => {
                    reached.extend(events.lines().filter_map(|line| cgroup::limit_reached(file, line)))
                }
                // The kernel may pick the first process for the memory that scratch holds. That empties a
                // scope, and systemd removes it at once, but its parent has counted the kill too.
                Err(_) if group.controller == "memory" => {
                    let kills = self.earlier_kills_above.zip(kills_above(&group.dir));
                    reached.extend(kills.filter(|(earlier, now)| now > earlier).map(|_| Control::Memory));
                }
                Err(_) => {}
            }
        }
        reached
    }
}

fn kills_above(dir: &Path) -> Option<u64> {
    let events = fs::read_to_string(dir.parent()?.join("memory.events")).ok()?;
    events.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slice_speaks_only_for_a_scope_that_is_gone() {
        let slice = tempfile::tempdir().unwrap();
        let scope = slice.path().join(format!("auditdeck-{}-0123456789ab.scope", std::process::id()));
        let count = |dir: &Path, kills: u8| {
            fs::write(dir.join("memory.events"), format!("max 9\noom_kill {kills}\n")).unwrap();
        };
        fs::create_dir(&scope).unwrap();
        count(&scope, 0);
        count(slice.path(), 3);
        let counters = Counters::watch(vec![Group::unified("memory", &scope)]);

        count(slice.path(), 4);
        assert_eq!(counters.limits_reached(), [], "a neighbour was killed");
        fs::remove_dir_all(&scope).unwrap();
        assert_eq!(counters.limits_reached(), [Control::Memory]);
        count(slice.path(), 3);
        assert_eq!(counters.limits_reached(), [], "something else ended the scope");
    }
}
