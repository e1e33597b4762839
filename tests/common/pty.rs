//! A program on a real PTY, seen through an independent terminal emulator.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use super::{TIMEOUT, wait_until};

pub struct Pty {
    pub master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    received: Arc<(Mutex<Received>, Condvar)>,
}

pub struct Received {
    pub terminal: vt100::Parser,
    pub bytes: Vec<u8>,
    pub closed: bool,
}

impl Received {
    pub fn is_between_frames(&self) -> bool {
        self.bytes.ends_with(b"\x1b[?2026l")
    }
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

impl Pty {
    /// Starts `command` with only the variables that were set on it.
    pub fn start(command: &Command, columns: u16, rows: u16) -> Self {
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.env_clear();
        for (name, value) in command.get_envs() {
            value.into_iter().for_each(|value| builder.env(name, value));
        }
        command.get_current_dir().into_iter().for_each(|folder| builder.cwd(folder));

        let pair = portable_pty::native_pty_system().openpty(size(columns, rows)).unwrap();
        let child = pair.slave.spawn_command(builder).unwrap();
        let terminal = vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0);
        let received =
            Arc::new((Mutex::new(Received { terminal, bytes: Vec::new(), closed: false }), Condvar::new()));
        let (mut output, shared) = (pair.master.try_clone_reader().unwrap(), Arc::clone(&received));
        std::thread::spawn(move || {
            let mut chunk = vec![0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                let mut received = shared.0.lock().unwrap();
                received.terminal.process(&chunk[..length]);
                received.bytes.extend(&chunk[..length]);
                shared.1.notify_all();
            }
            shared.0.lock().unwrap().closed = true;
            shared.1.notify_all();
        });
        Self { keyboard: pair.master.take_writer().unwrap(), master: pair.master, child, received }
    }

    pub fn send(&mut self, input: impl AsRef<[u8]>) {
        self.keyboard.write_all(input.as_ref()).unwrap();
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        self.received
            .0
            .lock()
            .unwrap()
            .terminal
            .screen_mut()
            .set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.master.resize(size(columns, rows)).unwrap();
    }

    pub fn pid(&self) -> rustix::process::Pid {
        rustix::process::Pid::from_raw(self.child.process_id().unwrap() as i32).unwrap()
    }

    pub fn look<T>(&self, at: impl FnOnce(&Received) -> T) -> T {
        at(&self.received.0.lock().unwrap())
    }

    pub fn screen(&self) -> String {
        self.look(|received| received.terminal.screen().contents())
    }

    /// Every byte that the program has sent so far.
    pub fn bytes(&self) -> Vec<u8> {
        self.look(|received| received.bytes.clone())
    }

    #[track_caller]
    pub fn wait(&self, what: &str, holds: impl Fn(&Received) -> bool) {
        let (lock, changed) = &*self.received;
        let waiting = |received: &mut Received| !holds(received) && !received.closed;
        let held = holds(&changed.wait_timeout_while(lock.lock().unwrap(), TIMEOUT, waiting).unwrap().0);
        assert!(held, "gave up waiting for {what}; the screen shows:\n{}", self.screen());
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.wait(&format!("{text:?}"), |received| received.terminal.screen().contents().contains(text));
    }

    #[track_caller]
    pub fn wait_for_no(&self, text: &str) {
        self.wait(&format!("no {text:?}"), |received| !received.terminal.screen().contents().contains(text));
    }

    /// Does something, and waits for the end of a frame that began after it.
    #[track_caller]
    pub fn frame_after(&mut self, act: impl FnOnce(&mut Self)) {
        self.wait("a frame to end", Received::is_between_frames);
        let before = self.look(|received| received.bytes.len());
        act(self);
        self.wait("a frame", |received| received.bytes.len() > before && received.is_between_frames());
    }

    /// Whether the terminal is as a shell expects it.
    pub fn is_restored(&self) -> bool {
        let echoes = format!("{:?}", self.master.get_termios().unwrap().local_flags).contains("ICANON");
        self.look(|received| {
            let screen = received.terminal.screen();
            echoes
                && !screen.alternate_screen()
                && !screen.hide_cursor()
                && !screen.bracketed_paste()
                && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
        })
    }

    /// Waits for the program to end and for the last of its output.
    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        wait_until("the program to end", || self.child.try_wait().unwrap().is_some());
        self.wait("the terminal to close", |received| received.closed);
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
