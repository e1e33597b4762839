//! Tests that cannot run on this machine.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

/// One reason a line, for `tests/zz_skipped.rs`. All test programs of one `cargo test` have the same parent.
pub fn list() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("skipped-{}", std::os::unix::process::parent_id()))
}

/// Says that the calling test cannot run here, and why. In CI that is a failure.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "CI may not skip a test: {reason}");
    // Written directly, since the test harness hides what `eprintln!` prints in a passing test.
    let test = std::thread::current().name().unwrap_or("test").to_owned();
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {reason}");
    let line = format!("{}\n", reason.replace('\n', " "));
    let file = OpenOptions::new().create(true).append(true).open(list());
    file.and_then(|mut file| file.write_all(line.as_bytes())).expect("the list of skipped tests is writable");
}
