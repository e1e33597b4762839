//! What a command can and cannot do, tried from inside rather than read from the proof.

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::process::Command;

use crate::common::Outcome;
use crate::rig::{Rig, is_root, need, set_mode};

under_both_engines!(
    a_real_test_suite_runs,
    only_scratch_is_writable,
    no_variable_of_the_launcher_leaks,
    only_its_own_loopback_is_reachable,
    awkward_paths_and_arguments_arrive_whole,
    sockets_fifos_and_runs_in_the_target_are_masked,
    a_toolchain_dir_is_read_only_at_its_own_path,
    a_mount_below_the_target_is_read_only_too,
);

fn a_real_test_suite_runs(rig: Rig) {
    rig.home.write("project/prices.py", "def total(cents):\n    return sum(cents)\n");
    rig.home.write(
        "project/test_prices.py",
        "import multiprocessing, os, pty, socket, sqlite3, tempfile, unittest, prices
class Prices(unittest.TestCase):
    def test_in_workers(self):
        with multiprocessing.Pool(2) as pool:
            self.assertEqual(pool.map(prices.total, [[1, 2], [3]]), [3, 3])
    def test_stored(self):
        with tempfile.TemporaryDirectory() as directory:
            sqlite3.connect(directory + '/db').execute('create table prices (cents)')
    def test_served(self):
        with socket.create_server(('localhost', 0)) as server, socket.create_connection(server.getsockname()) as client:
            client.send(b'3')
            with server.accept()[0] as peer:
                self.assertEqual(peer.recv(1), b'3')
    def test_on_a_terminal(self):
        self.assertTrue(os.isatty(pty.openpty()[1]))
    def test_wrong_on_purpose(self):
        self.assertEqual(prices.total([1]), 2)
",
    );
    let outcome = Outcome::of(&mut rig.command(&[], &["python3", "-m", "unittest"]));
    crate::rig::assert_ends(&outcome, 1, "Ran 5 tests");
    assert!(outcome.stderr.contains("FAILED (failures=1)\n"), "{outcome:?}");
    assert!(!rig.target.join("__pycache__").exists());
}

fn only_scratch_is_writable(rig: Rig) {
    set_mode(&rig.target, 0o777);
    let script = "for directory in /src / /usr /etc /dev /var/tmp /dev/mqueue /tmp /dev/shm /scratch; do
        touch $directory/from-${directory##*/} 2>/dev/null && echo $directory
    done; ls /scratch; pwd; id -u; test ! -w /proc/sys/kernel/core_pattern";
    assert_eq!(
        rig.says(&[], script),
        "/var/tmp\n/tmp\n/dev/shm\n/scratch\nfrom-scratch\nfrom-shm\nfrom-tmp\n/src\n65534\n"
    );
}

fn no_variable_of_the_launcher_leaks(rig: Rig) {
    let run = |flags: &[&str], words: &[&str]| {
        Outcome::of(rig.command(flags, words).env("TOKEN", "hunter2").env("WANTED", "a b")).stdout
    };
    assert_eq!(
        run(&[], &["env"]),
        "HOME=/scratch\nLANG=C.UTF-8\nPATH=/usr/local/bin:/usr/bin:/bin\nTMPDIR=/scratch\n"
    );
    let everyones = run(&[], &["sh", "-c", "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline"]);
    assert!(everyones.contains("HOME=/scratch") && !everyones.contains("hunter2"), "{everyones}");
    let allowed = run(&["--env", "WANTED", "--env", "SET=x=y", "--env", "ABSENT"], &["env"]);
    assert_eq!(
        allowed,
        "HOME=/scratch\nLANG=C.UTF-8\nPATH=/usr/local/bin:/usr/bin:/bin\nSET=x=y\nTMPDIR=/scratch\nWANTED=a b\n"
    );
}

fn only_its_own_loopback_is_reachable(rig: Rig) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let outcome =
        rig.shell(&[], &format!("bash -c ': >/dev/tcp/127.0.0.1/{}'", listener.local_addr().unwrap().port()));
    crate::rig::assert_ends(&outcome, 1, "Connection refused");
    assert!(listener.accept().is_err());
}

/// The home directory above the target is 0700, which for root is a trap of its own.
fn awkward_paths_and_arguments_arrive_whole(mut rig: Rig) {
    let file = rig.home.write("a b,readonly=false:c\"d'e\\f$(g)/x=y", "#!/bin/sh\nprintf '[%s]' \"$@\"");
    set_mode(&file, 0o755);
    rig.target = file.parent().unwrap().to_owned();
    let outcome = Outcome::of(&mut rig.command(&[], &["./x=y", "$HOME", "a b", "", "*", "--", "'\n"]));
    assert_eq!(outcome.stdout, "[$HOME][a b][][*][--]['\n]", "{outcome:?}");
}

fn sockets_fifos_and_runs_in_the_target_are_masked(rig: Rig) {
    let socket = rig.target.join("app,1.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    listener.set_nonblocking(true).unwrap();
    set_mode(&socket, 0o777);
    assert!(
        Command::new("mkfifo").args(["-m", "666"]).arg(rig.target.join("queue")).status().unwrap().success()
    );
    rig.home.write("project/docs/any name/findings.json", "[\"the lead\"]");
    rig.home.write("project/docs/guide.md", "the guide\n");
    rig.home.write("project/run-metadata.json", "the lead");
    rig.home.write("project/.env", "KEY=1");
    rig.home.write("project/.env.example", "KEY=");
    rig.home.write("project/.claude/settings.json", "{}");

    let connect = "import socket; socket.socket(socket.AF_UNIX).connect('app,1.sock')";
    let script =
        format!("python3 -c \"{connect}\"; test -p queue && echo fifo; cat docs/*/* run-* docs/guide.md");
    let outcome = rig.shell(&[], &script);
    assert_eq!(outcome.stdout, "the guide\n", "{outcome:?}");
    assert!(listener.accept().is_err());
    for warning in [
        "what may be secrets: /src/.env\n",
        "may run hooks from: /src/.claude\n",
        "hidden from the command: /src/docs/any name, /src/run-metadata.json\n",
        "are masked: /src/app,1.sock, /src/queue\n",
    ] {
        assert!(outcome.stderr.contains(warning), "no {warning:?} in {outcome:?}");
    }
}

fn a_toolchain_dir_is_read_only_at_its_own_path(rig: Rig) {
    let tool = rig.home.write("tools/greet", "#!/bin/sh\necho hello");
    let folder = tool.parent().unwrap();
    set_mode(&tool, 0o755);
    set_mode(folder, 0o777);
    let script = format!("{0}/greet && ! touch {0}/new && ls {0}/..", folder.display());
    assert_eq!(rig.says(&["--toolchain", "tools"], &script), "hello\ntools\n");
}

fn a_mount_below_the_target_is_read_only_too(rig: Rig) {
    // The daemon has to see the mount, so under Docker it cannot be made in a private namespace.
    let Some(()) = need(is_root(), "root, to mount") else { return };
    let nested = rig.target.join("nested");
    fs::create_dir(&nested).unwrap();
    rustix::mount::mount("tmpfs", &nested, "tmpfs", rustix::mount::MountFlags::empty(), c"size=64k").unwrap();
    fs::write(nested.join("old"), "").unwrap();
    let outcome = rig.shell(&[], "touch nested/new; ls nested");
    rustix::mount::unmount(&nested, rustix::mount::UnmountFlags::DETACH).unwrap();
    assert_eq!(outcome.stdout, "old\n", "{outcome:?}");
}

#[test]
fn the_seccomp_filter_refuses_what_leads_out() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let script = format!(
        "import ctypes, errno, pty
libc = ctypes.CDLL(None, use_errno=True)
def call(*arguments):
    failed = libc.syscall(*map(ctypes.c_long, arguments)) < 0
    print(errno.errorcode[ctypes.get_errno()] if failed else 'ok')
terminal = pty.openpty()[1]
call({ioctl}, terminal, {inject} | 1 << 32, 0)
call({unshare}, {new_user})
call({keyctl}, 0, -3, 0)
call({uring}, 0, 0)
call({clone3}, 0, 0)
call({unshare}, 0)",
        ioctl = libc::SYS_ioctl,
        inject = libc::TIOCLINUX,
        unshare = libc::SYS_unshare,
        new_user = libc::CLONE_NEWUSER,
        keyctl = libc::SYS_keyctl,
        uring = libc::SYS_io_uring_setup,
        clone3 = libc::SYS_clone3,
    );
    let outcome = Outcome::of(&mut rig.command(&[], &["python3", "-c", &script]));
    assert_eq!(outcome.stdout, "EPERM\nEPERM\nEPERM\nEPERM\nENOSYS\nok\n", "{outcome:?}");

    // On its own controlling terminal, only the filter stands in the way of TIOCSTI.
    let script = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'x')";
    let outcome = Outcome::of(&mut rig.command(&["--tty"], &["python3", "-c", script]));
    assert!(outcome.stdout.contains("Operation not permitted"), "{outcome:?}");
}

#[test]
fn the_first_process_is_out_of_the_commands_reach() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let script = "kill -KILL 1; kill -STOP 1; readlink /proc/1/fd/0 /proc/1/exe; ls /proc/self/fd; ls /home /root /run";
    let outcome = rig.shell(&[], script);
    // The fourth descriptor is the directory that ls is listing.
    assert_eq!(
        (outcome.code, outcome.stdout.as_str()),
        (Some(2), "0\n1\n2\n3\n/run:\npostgresql\n"),
        "{outcome:?}"
    );
}

#[test]
fn a_target_below_usr_shows_only_at_src() {
    let Some(rig) = need(is_root(), "root, to mount").and_then(|()| Rig::bubblewrap()) else { return };
    rig.home.write("project/run-1/findings.json", "the lead");
    let script = "mount --bind project /usr/src && exec \"$0\" sandbox run /usr/src -- sh -c \"$1\"";
    let mut command = rig.program("unshare");
    command.args(["--mount", "--propagation=private", "sh", "-c", script, crate::common::BINARY]);
    let outcome = Outcome::of(command.arg("cat README run-1/* /usr/src/run-1/*"));
    assert_eq!(outcome.stdout, "a small target\n", "{outcome:?}");
}
