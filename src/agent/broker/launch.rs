//! Turns a request into a command line of auditdeck's own, and promotes the files that the launch kept.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, ExitStatus};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal};
use strum::IntoEnumIterator;
use tempfile::TempDir;

use super::protocol::{Command, Ending, Pocs, Request, Work};
use super::shared::{Room, Shared};
use super::{Config, SOCKET_VARIABLE};
use crate::agent::Agent;
use crate::agent::gateway::ApiKey;
use crate::base::files::{OpenDirectory, ReadError};
use crate::base::log::LogError;
use crate::base::{child, text};
use crate::sandbox::{self, FAILURE_STATUS, Keep, LimitChoices, Limits, Pipes, Settings, Status};

/// Of files to keep, of services and of PoCs.
const MAX_LISTED: usize = 100;
/// Named like an agent's, so that the rules for an agent's evidence apply.
const ARTIFACTS: &str = "agents/broker/artifacts";

pub struct Launch<'a> {
    config: &'a Config,
    shared: &'a Shared,
    /// Holds the copies, and is the working directory.
    staging: TempDir,
    room: Room,
    arguments: Vec<OsString>,
    merges_output: bool,
    /// Each file to keep: its name, and its place in the shared directory.
    kept: Vec<(String, PathBuf)>,
}

impl<'a> Launch<'a> {
    pub fn prepare(config: &'a Config, shared: &'a Shared, request: Request) -> Result<Self> {
        let Request { limits, no_dependencies, merges_output, work } = request;
        let allowed = Settings::load_for_drop_in(&config.target)?.limits();
        let subcommand = if matches!(work, Work::Command(_)) { "sandbox" } else { "poc" };
        let mut launch = Self {
            config,
            shared,
            staging: tempfile::tempdir_in(&config.staging)
                .context("cannot make a directory for the copies")?,
            room: Room::new(allowed.disk),
            arguments: vec![subcommand.into(), "run".into()],
            merges_output,
            kept: Vec::new(),
        };
        launch.option("target", &config.target);
        launch.flag("allow-weaker-limits", config.allow_weaker_limits);
        launch.flag("no-dependencies", no_dependencies);
        launch.limits(limits, allowed)?;
        match work {
            Work::Command(command) => launch.command(command),
            Work::Pocs(pocs) => launch.pocs(pocs),
        }?;
        Ok(launch)
    }

    fn flag(&mut self, name: &str, is_set: bool) {
        self.arguments.extend(is_set.then(|| format!("--{name}").into()));
    }

    /// In one word, so that no value can be read as a flag.
    fn option(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.arguments.push([format!("--{name}=").as_ref(), value.as_ref()].into_iter().collect());
    }

    fn limits(&mut self, asked: LimitChoices, allowed: Limits) -> Result<()> {
        macro_rules! lower {
            ($($limit:ident)*) => {$(
                if let Some(value) = asked.$limit {
                    let name = stringify!($limit).replace('_', "-");
                    ensure!(value <= allowed.$limit, "refusing --{name}: the operator's limit is {}", allowed.$limit);
                    self.option(&name, value.0.to_string());
                }
            )*};
        }
        lower!(cpu memory processes file_size disk wall_clock keep_file keep_total);
        Ok(())
    }

    fn require_target(&self, named: &Path) -> Result<()> {
        let target = &self.config.target;
        ensure!(named == target, "refusing another target: only {} may be run", text::path(target));
        Ok(())
    }

    fn copy(&mut self, directory: &Path, name: &Path) -> Result<()> {
        self.shared.copy_out(directory, &self.staging.path().join(name), &mut self.room)
    }

    fn command(&mut self, command: Command) -> Result<()> {
        let Command { target, words, writable, services, only_these_services, overlay, scratch, keep } =
            command;
        self.require_target(&target)?;
        Settings::drop_in_flags().image.into_iter().for_each(|image| self.option("image", image));
        self.flag("writable", writable == Some(true));
        self.flag("read-only", writable == Some(false));
        self.flag("no-services", only_these_services);
        ensure!(services.len() <= MAX_LISTED, "refusing more than {MAX_LISTED} services");
        services.iter().for_each(|service| self.option("service", service));
        keep.into_iter().try_for_each(|keep| self.keep(keep))?;
        for (name, directory) in [("overlay", overlay), ("scratch", scratch)] {
            if let Some(directory) = directory {
                self.copy(&directory, name.as_ref())?;
                self.option(name, name);
            }
        }
        self.arguments.push("--".into());
        self.arguments.extend(words);
        Ok(())
    }

    fn keep(&mut self, Keep { files, artifacts }: Keep) -> Result<()> {
        ensure!(files.len() <= MAX_LISTED, "refusing to keep more than {MAX_LISTED} files");
        self.shared.relative(&artifacts)?;
        for file in files {
            let name = sandbox::scratch_relative(&file)?;
            let place = artifacts.join(&name);
            ensure!(
                !self.shared.has(&place)?,
                "nothing was run: {} already exists, and evidence is never overwritten; write and keep a new name",
                text::path(&place)
            );
            if !self.kept.iter().any(|(known, _)| *known == name) {
                self.option("keep", &name);
                self.kept.push((name, place));
            }
        }
        self.option("artifacts", ARTIFACTS);
        Ok(())
    }

    fn pocs(&mut self, Pocs { target, folders, json }: Pocs) -> Result<()> {
        let run = self.config.pocs_of.as_ref().context("PoCs can be tried only under `auditdeck settle`")?;
        target.iter().try_for_each(|target| self.require_target(target))?;
        ensure!(folders.len() <= MAX_LISTED, "refusing more than {MAX_LISTED} PoCs at once");
        self.option("run", run);
        self.flag("json", json);
        // Only the run that `settle` makes afterwards counts.
        self.flag("no-receipt", true);
        self.arguments.push("--".into());
        for folder in folders {
            let name = self.shared.relative(&folder)?.file_name().unwrap_or_default();
            self.copy(&folder, name.as_ref())?;
            self.arguments.push(name.into());
        }
        Ok(())
    }

    /// The child ends with the calling thread, even if this process is killed.
    pub fn spawn(&self) -> io::Result<(Child, Pipes)> {
        let ((input, stdin), (stdout, output)) = (io::pipe()?, io::pipe()?);
        let (stderr, errors) = if self.merges_output {
            (None, output.try_clone()?)
        } else {
            io::pipe().map(|it| (Some(it.0), it.1))?
        };
        let mut command = process::Command::new(sandbox::own_binary()?);
        command.arg0("auditdeck").args(&self.arguments).current_dir(self.staging.path());
        for variable in Agent::iter().map(ApiKey::variable).chain([SOCKET_VARIABLE]) {
            command.env_remove(variable);
        }
        child::end_with_parent(&mut command);
        Ok((command.stdin(input).stdout(output).stderr(errors).spawn()?, Pipes { stdin, stdout, stderr }))
    }

    pub fn finish(self, status: ExitStatus) -> Ending {
        let promote = |name: &str, place: &Path| {
            match OpenDirectory::open(&self.staging.path().join(ARTIFACTS)).and_then(|it| it.file(name)) {
                // The launch has said why.
                Err(ReadError::Missing) => Ok(()),
                file => self.shared.create(place, file?),
            }
        };
        let notices = Vec::from_iter(self.kept.iter().filter_map(|(name, place)| {
            let error = promote(name, place).err()?;
            Some(format!("{} was not kept after all: {error:#}", text::one_line(name)))
        }));
        self.staging.close().or_log("remove a launch's copies");
        let status = Status::from(status).code();
        Ending { status: if status == 0 && !notices.is_empty() { FAILURE_STATUS } else { status }, notices }
    }
}

pub fn terminate(child: &Child) {
    rustix::process::kill_process(Pid::from_child(child), Signal::TERM).or_log("stop a launch");
}
