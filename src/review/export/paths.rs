//! From a cited file to its path in the repository.

use std::path::Path;

use crate::audit::repository::Identity;

/// The path relative to the top of the repository. `None` for one that leads outside it.
pub fn in_repository(cited: &str, identity: &Identity) -> Option<String> {
    let cited = cited.trim().replace('\\', "/");
    let cited = cited.strip_prefix("file://").unwrap_or(&cited);
    let directory = identity.directory.as_ref().map(|directory| directory.path.raw());
    let subdirectory = identity.git.as_ref().map_or("", |git| git.subdirectory.raw());
    let is_absolute = cited.starts_with(['/', '~']) || cited.as_bytes().get(1) == Some(&b':');
    if is_absolute {
        let mut targets = identity.recorded_target.iter().map(|it| it.raw()).chain(directory);
        let below = targets.find_map(|target| cited.strip_prefix(target)?.strip_prefix('/'))?;
        return join(subdirectory, below);
    }
    // Asked to audit a subdirectory, a model may still cite files from the top of the repository.
    let is_from_top =
        cited.strip_prefix(subdirectory).and_then(|it| it.strip_prefix('/')).zip(directory).is_some_and(
            |(below, directory)| {
                !Path::new(directory).join(cited).exists() && Path::new(directory).join(below).exists()
            },
        );
    join(if is_from_top { "" } else { subdirectory }, cited)
}

/// The same for a path that is known to start at the target.
pub fn from_top(below_target: &str, identity: &Identity) -> Option<String> {
    join(identity.git.as_ref().map_or("", |git| git.subdirectory.raw()), below_target)
}

fn join(directory: &str, path: &str) -> Option<String> {
    let mut parts: Vec<&str> = directory.split('/').filter(|part| !part.is_empty()).collect();
    for part in path.split('/').filter(|part| !["", "."].contains(part)) {
        match part {
            ".." => drop(parts.pop()?),
            part => parts.push(part),
        }
    }
    (!parts.is_empty() && !path.is_empty()).then(|| parts.join("/"))
}
