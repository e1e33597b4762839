//! The memory limit where no cgroup holds it. Each test allocates a fixed amount.

use crate::rig::{Rig, assert_ends};
use crate::with_programs;

const FLAGS: &[&str] = &["--allow-weaker-limits", "--memory", "100m"];

#[test]
fn address_sanitizer_starts_under_weaker_limits() {
    let Some(rig) = with_programs(&["gcc"]).and_then(|_| Rig::ordinary_user()) else { return };
    rig.home
        .write("project/a.c", "#include <stdlib.h>\nint main(void) { char *p = malloc(4); return p[4]; }\n");
    let outcome =
        rig.shell(&["--allow-weaker-limits"], "gcc -fsanitize=address a.c -o /scratch/a && /scratch/a");
    assert_ends(&outcome, 1, "AddressSanitizer: heap-buffer-overflow");
}

#[test]
fn processes_that_pass_the_limit_together_are_ended() {
    let Some(rig) = Rig::ordinary_user() else { return };
    let evidence = rig.check(&FLAGS[1..]).evidence("memory").to_owned();
    assert!(evidence.starts_with("weaker:") && evidence.contains("ends them above 100 MiB"), "{evidence}");
    let hold = "python3 -c 'import time; held = b\"x\" * (60 << 20); time.sleep(50)'";
    let outcome = rig.shell(FLAGS, &format!("({hold} &); {hold}; echo survived"));
    assert_ends(&outcome, 137, "the memory limit (100 MiB) ended the command");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn memory_that_is_only_reserved_is_not_counted_and_shared_memory_counts_once() {
    let Some(rig) = Rig::ordinary_user() else { return };
    let script = "python3 -c 'import mmap, os, time
reserved = mmap.mmap(-1, 200 << 20, mmap.MAP_PRIVATE)
held = b\"x\" * (40 << 20)
os.fork(); os.fork(); time.sleep(1); os._exit(0)' && echo survived";
    assert_eq!(rig.says(FLAGS, script), "survived\n");
}
