//! The scan of a large target is cached, and still finds whatever has appeared since.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::process::Command;

use crate::common::wait_until;
use crate::rig::Rig;

/// What the command can reach that it should not, and what it should.
const LOOK: &str = "for file in $(find . -type p -o -type s); do test -c $file || echo $file; done
    for file in $(find . -name '*.json'); do cat $file; done; true";

#[test]
fn a_cached_scan_misses_nothing() {
    let Some(rig) = Rig::bubblewrap() else { return };
    for number in 0..2100 {
        rig.home.write(format!("project/part-{}/deep/file-{number}", number % 7), "");
    }
    let report = rig.home.write("project/part-4/findings.json", "{\"tool\": 1}");
    let _early = UnixListener::bind(rig.target.join("part-5/deep/early.sock")).unwrap();
    let cached = || {
        let mut files = fs::read_dir(rig.home.path.join(".cache/auditdeck/scans")).unwrap();
        files.next().map(|file| file.unwrap().path())
    };
    wait_until("every directory has settled in the cache", || {
        assert_eq!(rig.says(&[], LOOK), "{\"tool\": 1}");
        cached().is_some_and(|file| !fs::read_to_string(file).unwrap().contains("\"stamp\":null"))
    });
    assert_eq!(rig.says(&[], LOOK), "{\"tool\": 1}");

    // Written in place, which leaves its directory's times alone.
    fs::write(report, "[{\"verdict\": \"confirmed\"}]").unwrap();
    assert_eq!(rig.says(&[], LOOK), "");

    let deep = rig.target.join("part-0/deep");
    let modified = deep.metadata().unwrap().modified().unwrap();
    let _late = UnixListener::bind(deep.join("late.sock")).unwrap();
    fs::File::open(&deep).unwrap().set_modified(modified).unwrap();
    rig.home.write("project/part-1/deep/new/run-1/findings.json", "the lead");
    assert!(Command::new("mkfifo").arg(rig.target.join("part-1/deep/new/queue")).status().unwrap().success());
    fs::rename(rig.target.join("part-5"), rig.target.join("part-2/moved")).unwrap();
    symlink("part-2/moved", rig.target.join("part-5")).unwrap();
    fs::remove_dir_all(rig.target.join("part-3")).unwrap();
    let masked = "are masked: /src/part-0/deep/late.sock, /src/part-1/deep/new/queue, /src/part-2/moved/deep/early.sock\n";
    for is_damaged in [false, false, true] {
        if is_damaged {
            fs::write(cached().unwrap(), "[{\"path\":").unwrap();
        }
        let outcome = rig.shell(&[], LOOK);
        assert!(outcome.stdout.is_empty() && outcome.stderr.contains(masked), "{outcome:?}");
    }
}
