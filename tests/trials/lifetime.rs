//! Nothing of a trial outlives auditdeck.

use std::fs;
use std::process::Stdio;

use rustix::process::{Pid, Signal};

use crate::common::wait_until;
use crate::rig::{Rig, processes_with};
use crate::{LEAKING_APP, Poc, SERVE};

under_both_engines!(an_interruption_or_a_kill_leaves_no_process_and_no_directory);

fn an_interruption_or_a_kill_leaves_no_process_and_no_directory(rig: Rig) {
    rig.home.write("project/app.py", LEAKING_APP);
    for signal in [Signal::INT, Signal::KILL] {
        let [beside_server, in_step] =
            ["server", "step"].map(|side| format!("{side}-{}", uuid::Uuid::new_v4()));
        let stay = |name: &str| format!("setsid sh -c \"sleep 300; true\" {name}");
        let target = &format!("setup = '{} &'\n{SERVE}", stay(&beside_server));
        let poc = Poc { target, attack: &stay(&in_step), control: &stay(&in_step), oracle: "kind = 'leak'" };
        let mut run = poc.command(&rig, &[]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let running = || [&beside_server, &in_step].map(|name| !processes_with(name).is_empty());
        wait_until("both sides run", || running() == [true, true]);
        let workspaces = || {
            let names =
                fs::read_dir(rig.home.path.join("tmp")).unwrap().map(|entry| entry.unwrap().file_name());
            names.filter(|name| name.to_string_lossy().starts_with("auditdeck-trials-")).count()
        };
        assert_eq!(workspaces(), 1);
        rustix::process::kill_process(Pid::from_child(&run), signal).unwrap();
        run.wait().unwrap();
        wait_until("nothing is left", || running() == [false, false] && workspaces() == 0);
    }
}
