//! However a launch ends, no process, cgroup, container or volume stays.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::common::{Outcome, wait_until};
use crate::rig::{Rig, assert_ends, gets_cgroups, processes_with};

under_both_engines!(nothing_outlives_a_launch, the_supervisor_may_be_killed_too, twenty_launches_at_once);

/// A launch with a detached child that ignores SIGTERM, and what the host holds for it.
struct Launch {
    auditdeck: Child,
    /// How long its processes sleep, which no other process does.
    marker: String,
    cgroups: Vec<PathBuf>,
    container: Option<String>,
}

impl Launch {
    fn start(rig: &Rig, flags: &[&str]) -> Self {
        let marker = format!("100.{}", uuid::Uuid::new_v4().as_u128() as u32);
        let script = format!("(trap '' TERM HUP INT; exec setsid sleep {marker}) & echo ready; read _");
        let mut command = rig.command(flags, &["sh", "-c", &script]);
        let mut auditdeck =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        assert_eq!(
            BufReader::new(auditdeck.stdout.take().unwrap()).lines().next().unwrap().unwrap(),
            "ready"
        );
        let mut child = None;
        wait_until("the detached child", || {
            child = processes_with(&marker).pop();
            child.is_some()
        });
        let child = child.unwrap();
        let status = fs::read_to_string(child.join("status")).unwrap();
        assert!(!status.contains("Uid:\t0\t"), "on the host it is root");

        let membership = fs::read_to_string(child.join("cgroup")).unwrap();
        let folders = membership.lines().map(|line| {
            let (controller, path) = line.split_once(':').unwrap().1.split_once(':').unwrap();
            PathBuf::from(format!("/sys/fs/cgroup/{controller}{path}"))
        });
        let is_its_own = |folder: &PathBuf| {
            ["/auditdeck-", "/docker"].iter().any(|it| folder.to_str().unwrap().contains(it))
        };
        let cgroups: Vec<_> = folders.filter(|folder| folder.exists() && is_its_own(folder)).collect();
        assert!(!cgroups.is_empty() || !gets_cgroups());
        let container = (rig.backend == "docker").then(|| {
            docker(&["ps", "--format={{.Names}}", &format!("--filter=volume={}", rig.target.display())])
        });
        assert!(container.as_ref().is_none_or(|name| name.starts_with("auditdeck-")), "{container:?}");
        Self { auditdeck, marker, cgroups, container }
    }

    fn is_running(&self) -> bool {
        let is_listed =
            |name| !docker(&["ps", "--all", "--quiet", &format!("--filter=name={name}")]).is_empty();
        !processes_with(&self.marker).is_empty() || self.container.as_ref().is_some_and(is_listed)
    }

    fn is_gone(&self) -> bool {
        let has_volume =
            |name| !docker(&["volume", "ls", "--quiet", &format!("--filter=name={name}")]).is_empty();
        !self.is_running()
            && !self.cgroups.iter().any(|it| it.exists())
            && !self.container.as_ref().is_some_and(has_volume)
    }
}

fn docker(arguments: &[&str]) -> String {
    Outcome::of(Command::new("docker").args(arguments)).stdout.trim().to_owned()
}

fn nothing_outlives_a_launch(rig: Rig) {
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::HUP, Some(129)), (Signal::KILL, None)] {
        let mut launch = Launch::start(&rig, &[]);
        // `wait` would close it, and that alone ends the command.
        let _input = launch.auditdeck.stdin.take();
        kill_process(Pid::from_child(&launch.auditdeck), signal).unwrap();
        assert_eq!(launch.auditdeck.wait().unwrap().code(), code);
        assert!(code.is_none() || launch.is_gone(), "{signal:?} left something");
        wait_until("everything to go", || launch.is_gone());
    }

    let mut launch = Launch::start(&rig, &[]);
    assert_eq!(launch.auditdeck.wait().unwrap().code(), Some(1));
    assert!(launch.is_gone(), "an ordinary end left something");

    let mut launch = Launch::start(&rig, &["--timeout", "10"]);
    let _input = launch.auditdeck.stdin.take();
    // A frozen auditdeck, as after Ctrl-Z, must not stop the clock.
    kill_process(Pid::from_child(&launch.auditdeck), Signal::STOP).unwrap();
    wait_until("the time limit", || launch.is_gone());
    kill_process(Pid::from_child(&launch.auditdeck), Signal::CONT).unwrap();
    assert_eq!(launch.auditdeck.wait().unwrap().code(), Some(124));
}

fn the_supervisor_may_be_killed_too(rig: Rig) {
    let mut launch = Launch::start(&rig, &[]);
    let _input = launch.auditdeck.stdin.take();
    kill_process(supervisor_of(&launch.auditdeck), Signal::KILL).unwrap();
    assert_eq!(launch.auditdeck.wait().unwrap().code(), Some(125));
    wait_until("every process to end", || !launch.is_running());
    match &launch.container {
        // The empty volume is swept only once its launch would have expired.
        Some(name) => assert_eq!(docker(&["volume", "rm", name]), *name),
        None => wait_until("a later launch to sweep the cgroups", || {
            rig.says(&[], "true").is_empty() && launch.is_gone()
        }),
    }
}

/// Scratch belongs to no process, so the kernel kills the largest: the sandbox's first. Under systemd the
/// scope and its counters are then gone before a slow supervisor reads them.
#[test]
fn a_slow_supervisor_still_names_the_memory_that_scratch_used_up() {
    let Some(rig) = Rig::bubblewrap().filter(Rig::has_cgroups) else { return };
    let marker = uuid::Uuid::new_v4().to_string();
    let script = "echo ready; read _; head -c 100000000 /dev/zero >/scratch/large";
    let mut command = rig.command(&["--memory", "32m"], &["sh", "-c", script, &marker]);
    let mut auditdeck =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(auditdeck.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "ready");
    let shell =
        processes_with(&marker).into_iter().find(|it| process_id(it) != Pid::from_child(&auditdeck)).unwrap();
    let membership = fs::read_to_string(shell.join("cgroup")).unwrap();
    let scope = membership
        .lines()
        .find_map(|line| line.strip_prefix("0::"))
        .filter(|it| it.contains("/auditdeck-") && it.ends_with(".scope"));

    let supervisor = supervisor_of(&auditdeck);
    kill_process(supervisor, Signal::STOP).unwrap();
    drop(auditdeck.stdin.take());
    // Gone or a zombie, it has no arguments.
    wait_until("the shell to end", || !processes_with(&marker).contains(&shell));
    wait_until("the scope to go", || {
        scope.is_none_or(|it| !Path::new(&format!("/sys/fs/cgroup{it}")).exists())
    });
    kill_process(supervisor, Signal::CONT).unwrap();
    let output = auditdeck.wait_with_output().unwrap();
    let outcome = Outcome {
        code: output.status.code(),
        stdout: String::new(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    };
    assert_ends(&outcome, 137, "the memory limit (32 MiB) ended the command");
}

fn supervisor_of(auditdeck: &Child) -> Pid {
    let parent = format!("PPid:\t{}\n", auditdeck.id());
    let is_ours =
        |process: &&PathBuf| fs::read_to_string(process.join("status")).is_ok_and(|it| it.contains(&parent));
    processes_with("__sandbox-supervisor").iter().find(is_ours).map(|it| process_id(it)).unwrap()
}

fn process_id(process: &Path) -> Pid {
    Pid::from_raw(process.file_name().unwrap().to_str().unwrap().parse().unwrap()).unwrap()
}

/// None may end before all have started, and the proof is not cached when they do.
fn twenty_launches_at_once(rig: Rig) {
    let start = |number| {
        let script = format!("echo {number} >/scratch/{number}; echo ready; read _; cat /scratch/*");
        rig.command(&[], &["sh", "-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    };
    let mut launches: Vec<_> = (0..20).map(start).collect();
    let mut outputs: Vec<_> =
        launches.iter_mut().map(|it| BufReader::new(it.stdout.take().unwrap()).lines()).collect();
    for output in &mut outputs {
        assert_eq!(output.next().unwrap().unwrap(), "ready");
    }
    launches.iter_mut().for_each(|launch| drop(launch.stdin.take()));
    for (number, (mut launch, output)) in launches.into_iter().zip(outputs).enumerate() {
        assert_eq!(output.map(Result::unwrap).collect::<Vec<_>>(), [number.to_string()]);
        assert!(launch.wait().unwrap().success());
    }
}
