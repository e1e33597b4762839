//! The line diff that compares two receipts.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

/// After this long, the diff is finished coarsely: still correct, but not the shortest.
const TIMEOUT: Duration = Duration::from_secs(2);
const CONTEXT_LINES: usize = 3;

/// Lines marked `-`, `+` or with a space, and `...` where equal ones are left out. Empty if none differ.
pub fn lines(old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + TIMEOUT));
    let (mut lines, mut next_old_line) = (Vec::new(), 0);
    for operation in similar::group_diff_ops(diff, CONTEXT_LINES).concat() {
        if operation.tag() == DiffTag::Equal && operation.old_range().start > next_old_line {
            lines.push("...".into());
            next_old_line = operation.old_range().start;
        }
        next_old_line += operation.old_range().len();
        let changes = operation.iter_changes(&old, &new);
        lines.extend(changes.map(|it| format!("{} {}", it.tag(), it.value().trim_end_matches('\n'))));
    }
    lines.extend((!lines.is_empty() && next_old_line < old.len()).then(|| "...".into()));
    lines
}
