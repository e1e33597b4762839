//! Each limit is set low and passed by a fixed amount, so a limit that failed would do no harm.

use crate::common::Outcome;
use crate::rig::{Rig, assert_ends};

under_both_engines!(memory, processes, file_size, disk, wall_clock, a_plain_failure_blames_no_limit);

fn memory(rig: Rig) {
    if rig.has_cgroups() {
        let outcome =
            Outcome::of(&mut rig.command(&["--memory", "64m"], &["python3", "-c", "b'x' * (200 << 20)"]));
        assert_ends(&outcome, 137, "the memory limit (64 MiB) ended the command");
    }
}

fn processes(rig: Rig) {
    if rig.has_cgroups() {
        let outcome = rig.shell(&["--processes", "32"], "for _ in $(seq 48); do sleep 20 & done");
        assert_ends(&outcome, 2, "the command failed after reaching the processes limit (32)");
    }
}

fn file_size(rig: Rig) {
    let outcome = rig.shell(&["--file-size", "1m"], "head -c 2000000 /dev/zero >/scratch/large");
    assert_ends(&outcome, 153, "the file_size limit (1 MiB) ended the command");
}

fn disk(rig: Rig) {
    let script = "for place in /scratch/a /tmp/b /dev/shm/c; do head -c 400000 /dev/zero >$place || exit; echo $place; done";
    let outcome = rig.shell(&["--disk", "1m"], script);
    assert_ends(&outcome, 1, "the command failed after reaching the disk limit (1 MiB)");
    assert_eq!(outcome.stdout, "/scratch/a\n/tmp/b\n");
}

/// SIGTERM comes first. The command hears it and stays, so only SIGKILL can end it.
fn wall_clock(rig: Rig) {
    let script = "trap 'echo warned' TERM; for _ in $(seq 60); do sleep 1; done; echo survived";
    let outcome = rig.shell(&["--timeout", "5"], script);
    assert_ends(&outcome, 124, "the wall_clock limit (5 s) ended the command");
    assert_eq!(outcome.stdout, "warned\n");
}

fn a_plain_failure_blames_no_limit(rig: Rig) {
    let outcome = rig.shell(&[], "kill -KILL $$");
    assert_eq!(outcome.code, Some(137));
    assert!(!outcome.stderr.contains("limit ("), "{outcome:?}");
}
