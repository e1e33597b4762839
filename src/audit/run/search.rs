//! Finding runs that a repository keeps in a directory of its own choice.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use super::layout;

const MAX_DEPTH: usize = 5;
const MAX_ENTRIES: usize = 50_000;

/// Dependencies, build output, and test data, whose runs would be samples.
const SKIPPED: [&str; 22] = [
    ".git",
    ".cache",
    ".gradle",
    ".next",
    ".tox",
    ".venv",
    "__fixtures__",
    "__pycache__",
    "build",
    "dist",
    "examples",
    "fixtures",
    "node_modules",
    "Pods",
    "scratch",
    "target",
    "test",
    "testdata",
    "tests",
    "third_party",
    "vendor",
    "venv",
];

/// The directories below `checkout` that are runs, nearest first. No symlink is followed.
pub fn runs_below(checkout: &Path) -> Vec<PathBuf> {
    let (mut runs, mut budget) = (Vec::new(), MAX_ENTRIES);
    let mut waiting = VecDeque::from([(checkout.to_owned(), 0)]);
    while let Some((directory, depth)) = waiting.pop_front().filter(|_| budget > 0) {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten().take(budget) {
            budget -= 1;
            if !entry.file_type().is_ok_and(|it| it.is_dir())
                || SKIPPED.iter().any(|it| entry.file_name() == *it)
            {
                continue;
            }
            let path = entry.path();
            if layout::is_certainly_run(&path) {
                runs.push(path);
            } else if depth + 1 < MAX_DEPTH && !path.join(".git").exists() {
                waiting.push_back((path, depth + 1));
            }
        }
    }
    runs
}
