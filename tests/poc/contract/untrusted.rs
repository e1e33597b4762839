//! A PoC's folder and output are untrusted, and an interrupted run leaves nothing.

use std::os::unix::fs::symlink;
use std::process::Stdio;

use rustix::process::{Pid, Signal};

use crate::common::wait_until;
use crate::lab::{Lab, TRAVERSAL};
use crate::rig::{Rig, assert_ends, processes_with};

#[test]
fn a_bad_folder_is_refused_before_anything_runs() {
    let lab = Lab::under(Rig::bare());
    let refused = |cause: &str| assert_ends(&lab.run(&["run", "pocs"]), 2, cause);
    let folder = lab.poc("a", &TRAVERSAL.replace("attempts = 1", "attempts = 5000"));
    refused("pocs/a/poc.toml: line 3: `attempts`");
    lab.poc("a", &TRAVERSAL.replace("port = 8000", "port = 8000\nservices = ['postgress']"));
    refused("postgres");
    lab.poc("a", TRAVERSAL);
    symlink("/etc", folder.join("overlay")).unwrap();
    refused("overlay: it is a symlink");
    std::fs::remove_file(folder.join("overlay")).unwrap();
    std::fs::File::create(folder.join("large")).unwrap().set_len(1 << 30).unwrap();
    refused("larger than the limit of 32 MiB");
}

#[test]
fn output_stays_text_and_an_ordinary_variant_reads_the_same() {
    let Some(lab) = Lab::new() else { return };
    let loud = TRAVERSAL.replacen(
        "python3 /poc/get.py /../",
        r"printf '\\033]52;c;eA==\\007<&\\357\\277\\277'; python3 /poc/get.py /../",
        1,
    );
    lab.poc("a", &format!("\u{feff}fingerprint = \"\\u001b[2J<\"\n{loud}").replace('\n', "\r\n"));
    for arguments in [&["run", "--junit", "out.xml", "pocs/a"][..], &["run", "--json", "pocs/a"]] {
        let outcome = lab.run(arguments);
        assert!(outcome.code == Some(1) && outcome.stdout.contains("]52;"), "{outcome:?}");
        assert!(!(outcome.stdout + &outcome.stderr).contains(['\x1b', '\x07']));
    }
    let parse =
        "import xml.etree.ElementTree as x; assert '<&' in x.parse('out.xml').find('.//failure').text";
    assert!(lab.shop.rig.home.program("/usr/bin/python3").args(["-c", parse]).status().unwrap().success());
}

#[test]
fn an_interrupt_or_a_kill_leaves_no_process_and_no_receipt() {
    let Some(lab) = Lab::new() else { return };
    for (signal, status) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let marker = format!("600.{}{}", std::process::id(), signal.as_raw());
        lab.poc("a", &TRAVERSAL.replacen("python3 /poc/get.py /../private", &format!("sleep {marker}"), 1));
        let mut child = lab.command(&["run", "pocs/a"]).stdout(Stdio::null()).spawn().unwrap();
        wait_until("the attack to start", || !processes_with(&marker).is_empty());
        rustix::process::kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), status);
        wait_until("the attack to end", || processes_with(&marker).is_empty());
        assert!(status.is_none() || lab.shop.temporary().read_dir().unwrap().count() == 0);
    }
    let listed = lab.shop.rig.home.run(&["receipts", "list", "--json"]).json();
    assert!(!lab.shop.rig.home.path.join(".local/share/auditdeck/repro").exists(), "{listed}");
}
