//! The build that comes once before the trials, and whose result each of them starts from.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, Write};

use super::Trials;
use super::protocol::{Order, Role};
use super::report::Phase;
use super::session::{Ending, Gone, Session, Side};
use super::slot::Slot;
use crate::sandbox::error::{During, Error};
use crate::sandbox::scratch::archive;
use crate::sandbox::types::{Size, Status};

impl Trials {
    /// Builds again whatever prepared build is outdated, and then runs `command`, with no services. If that
    /// succeeds, every later trial on the real target starts from the result. `None` if there was nothing to do.
    pub fn build(&mut self, command: Option<&str>) -> Result<Option<Phase>, Error> {
        let scripts = self.real.additions.outdated.iter().map(|rebuild| &*rebuild.script).chain(command);
        let lines: Vec<_> =
            scripts.map(|script| format!("/bin/sh -c {}", shell_words::quote(script))).collect();
        if lines.is_empty() {
            return Ok(None);
        }
        const STEP: &str = "keep the result of the build";
        let slot = Slot::take();
        let mut archive = tempfile::tempfile_in(&self.workspace.path).during(STEP)?;
        // Each name of a file with several is copied.
        let room = Size(self.real.sandbox.settings.limits.disk.0.saturating_mul(3));
        let mut session = Session::new(vec![self.launch(&self.real, false, slot.0)?], &self.cancel);
        session.archive = Some(Box::new(Bounded { file: &archive, room: room.0 }));
        let built = run_build(&mut session, &self.removed, &lines.join(" && "));
        let (deleted, is_whole) = (std::mem::take(&mut session.deleted), session.archive.is_some());
        let Ending { mut phases, limit, failure } = self.finish(session)?;
        let mut phase = phases.remove(&Role::Build).unwrap_or_default();
        let limit = limit.map(|limit| format!("the build reached the {limit} limit"));
        match built {
            Ok(Err(cause)) => return Err(cause).during(STEP),
            Ok(Ok(())) if phase.has_succeeded() => {}
            _ => {
                phase.status = phase.status.filter(|status| *status != Status::Exited(0));
                phase.output.extend(
                    limit.or(failure).map(|it| format!("\nauditdeck: {it}\n")).unwrap_or_default().bytes(),
                );
                return Ok(Some(phase));
            }
        }
        if !is_whole {
            return Err(format!("it is larger than {room}, or the temporary directory is full")).during(STEP);
        }
        let root = tempfile::tempdir_in(&self.workspace.path).during(STEP)?.keep();
        archive.rewind().and_then(|()| archive::unpack(&archive, &root)).during(STEP)?;
        let is_made_again =
            |path: &OsString| archive::place_in(&root, path.as_ref()).symlink_metadata().is_ok();
        self.removed.retain(|path| !is_made_again(path));
        self.removed.extend(deleted);
        self.real.above.insert(0, root);
        Ok(Some(phase))
    }
}

/// The inner error is why the changes could not be listed or sent.
fn run_build(session: &mut Session, removed: &[OsString], line: &str) -> Result<Result<(), String>, Gone> {
    session.await_runners()?;
    session.tell(Side::Target, &Order::Remove(removed.to_vec()));
    if let Err(cause) = session.ask(Side::Target, &Order::Remember)? {
        return Ok(Err(cause));
    }
    session.start(Side::Target, Role::Build, line, Vec::new(), None);
    session.await_end(Role::Build, None)?;
    session.kill(Role::Build)?;
    if session.has_succeeded(Role::Build) {
        session.ask(Side::Target, &Order::SendChanges)
    } else {
        Ok(Ok(()))
    }
}

/// A file that refuses to grow beyond `room`.
struct Bounded<'a> {
    file: &'a File,
    room: u64,
}

impl Write for Bounded<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written =
            self.file.write(&bytes[..bytes.len().min(self.room.try_into().unwrap_or(usize::MAX))])?;
        self.room -= written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
