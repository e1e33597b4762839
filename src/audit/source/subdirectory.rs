//! Which directory of a checkout a run audited, when the path that it recorded is on another machine.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use crate::audit::run::Run;

/// Enough to tell one directory from another.
const MAX_FILES_TRIED: usize = 20;
const MAX_DEPTH: usize = 8;

/// The end of the recorded target that leads from `checkout` to the cited files. Empty for `checkout` itself.
pub fn audited(checkout: &Path, run: &Run) -> PathBuf {
    let recorded = run.metadata().and_then(|it| it.target.as_ref()).map_or("", |it| it.raw());
    if Path::new(recorded) == checkout || has_cited_files(checkout, run) == Some(true) {
        return PathBuf::new();
    }
    let parts: Vec<&str> =
        recorded.split(['/', '\\']).filter(|part| !["", ".", ".."].contains(part)).collect();
    let follows_checkout = |start: usize| {
        checkout.file_name().is_some_and(|name| {
            start > 0 && name == parts[start - 1] && !parts[start..].contains(&parts[start - 1])
        })
    };
    let mut endings = (parts.len().saturating_sub(MAX_DEPTH)..parts.len())
        .map(|start| (start, parts[start..].iter().collect::<PathBuf>()));
    let leads_to_source = |(start, ending): &(usize, PathBuf)| {
        let directory = checkout.join(ending);
        // Equal to its own resolved form, so that no symlink leads out of the checkout.
        directory.canonicalize().is_ok_and(|resolved| resolved == directory && resolved.is_dir())
            && has_cited_files(&directory, run).unwrap_or_else(|| follows_checkout(*start))
    };
    endings.find(leads_to_source).map(|(_, ending)| ending).unwrap_or_default()
}

/// Whether at least half of the files that the run cites are in `directory`. `None` if it cites none.
pub fn has_cited_files(directory: &Path, run: &Run) -> Option<bool> {
    let cited = run.records().iter().filter_map(|record| record.place()?.file.as_ref());
    let is_relative =
        |path: &&Path| path.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
    let files: BTreeSet<&Path> =
        cited.map(|file| Path::new(file.raw())).filter(is_relative).take(MAX_FILES_TRIED).collect();
    let present = files.iter().filter(|file| directory.join(file).exists()).count();
    (!files.is_empty()).then_some(present * 2 >= files.len())
}
