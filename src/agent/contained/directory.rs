//! One job's own files. They lie outside its run, and the agent can write only its home and its drafts among them.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::control::{self, Order};
use super::job::{Job, Task, TaskKind};
use super::layout;
use super::status::{State, Status};
use crate::agent::usage::spend::Spend;
use crate::agent::usage::{Prices, meter};
use crate::audit::run::locate::subdirectories;
use crate::base::files::{self, OpenDirectory, ReadError};
use crate::base::log::LogError;
use crate::base::toml_file::Mistakes;
use crate::base::{paths, text};
use crate::sandbox::give_to_agent;

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

const JOB: &str = "job.json";
const STATUS: &str = "status.json";
/// Deleted when the disk is full, which makes room for the last status.
const RESERVE: &str = "reserve";
const RESERVE_BYTES: usize = 128 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directory(pub(super) PathBuf);

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

impl Directory {
    /// Where the job of that kind on `run` is, or would be.
    pub(super) fn place(run: &Path, kind: TaskKind) -> Option<Self> {
        let audit = paths::audit_dir(run)?;
        Some(Self(if kind == TaskKind::Audit { audit } else { audit.with_extension(kind.to_string()) }))
    }

    /// `None` if no such job was started on `run`.
    pub fn of_run(run: &Path, kind: TaskKind) -> Option<Self> {
        Self::place(run, kind).filter(|directory| directory.0.join(JOB).exists())
    }

    /// Of the jobs on `run`, one that is at work, else the latest.
    pub fn current(run: &Path) -> Option<Self> {
        let mut jobs: Vec<_> = TaskKind::iter().filter_map(|kind| Self::of_run(run, kind)).collect();
        jobs.sort_by_cached_key(|job| (job.status().is_ok_and(|it| it.supervisor.is_some()), job.started()));
        jobs.pop()
    }

    /// When the job was last started or given another cap.
    fn started(&self) -> SystemTime {
        self.0.join(JOB).metadata().and_then(|it| it.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// The jobs whose runs still exist, the most recently started last.
    pub fn all() -> Vec<(Self, Job)> {
        let dirs = paths::data_dir().map(|data| subdirectories(&data.join("audits"))).unwrap_or_default();
        let read = |directory: Self| {
            let is_here = |job: &Job| Self::of_run(&job.run, job.task.kind()).as_ref() == Some(&directory);
            let job = directory.job().ok().filter(is_here)?;
            Some((directory, job))
        };
        let mut all: Vec<_> = dirs.into_iter().map(Self).filter_map(read).collect();
        all.sort_by_cached_key(|(directory, _)| directory.started());
        all
    }

    /// Replaces what an earlier job left at `path`, unless that is still running.
    pub fn create(path: PathBuf, job: &Job) -> anyhow::Result<Self> {
        let directory = Self(path);
        if directory.0.join(JOB).exists() {
            let _lock = directory.lock()?;
            fs::remove_dir_all(&directory.0).with_context(|| text::path(&directory.0))?;
        }
        let fill = || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(directory.home())?;
            for (name, content) in job.agent.launcher().home_files(&layout::context(job)) {
                fs::write(directory.home().join(name), content)?;
                give_to_agent(&directory.home().join(name))?;
            }
            if let Task::Settle(settling) = &job.task {
                fs::create_dir_all(&settling.drafts)?;
            }
            fs::create_dir_all(directory.gate())?;
            let attachments = job.attachments.iter().map(|(name, content)| (name.as_str(), content));
            for (name, content) in attachments.chain([(layout::REQUEST_FILE, &job.request)]) {
                fs::write(directory.gate().join(name), content)?;
                fs::set_permissions(directory.gate().join(name), Permissions::from_mode(0o644))?;
            }
            fs::set_permissions(directory.gate(), Permissions::from_mode(0o755))
        };
        fill().with_context(|| format!("cannot write in {}", text::path(&directory.0)))?;
        directory.store_job(job)?;
        Ok(directory)
    }

    /// Removes a new job that could not start, if nothing was spent. An audit's run goes with it, and must be empty.
    pub fn discard_if_unused(&self) {
        let is_unused = |status: &Status| status.supervisor.is_none() && status.spent == Spend::default();
        let leaves_no_run =
            |status: &Status| status.task != TaskKind::Audit || fs::remove_dir(&status.run).is_ok();
        if self.status().is_ok_and(|status| is_unused(&status) && leaves_no_run(&status)) {
            fs::remove_dir_all(&self.0).or_log("remove an audit that did not start");
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn home(&self) -> PathBuf {
        self.0.join(paths::AUDIT_HOME)
    }

    pub(super) fn drafts(&self) -> PathBuf {
        self.0.join("drafts")
    }

    pub(super) fn gate(&self) -> PathBuf {
        self.0.join("gate")
    }

    pub(super) fn meter(&self) -> PathBuf {
        self.0.join(meter::FILE)
    }

    /// Where the agent keeps its transcripts and its login.
    pub(super) fn agent_directory(&self, job: &Job) -> PathBuf {
        self.home().join(job.agent.launcher().directory_name())
    }

    /// Whether the agent needs a login and has none yet.
    pub fn needs_sign_in(&self, job: &Job) -> bool {
        let login = self.agent_directory(job).join(job.agent.launcher().subscription().login_file);
        job.lacks_login() && login.symlink_metadata().is_err()
    }

    /// The supervisor holds it for as long as it lives.
    pub(super) fn lock(&self) -> anyhow::Result<File> {
        let file = File::open(&self.0).with_context(|| text::path(&self.0))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("it is running already"),
            result => result.map(|()| file).with_context(|| text::path(&self.0)),
        }
    }

    pub fn job(&self) -> anyhow::Result<Job> {
        self.read(JOB)?.with_context(|| format!("{} is missing", text::path(&self.0.join(JOB))))
    }

    pub(super) fn store_job(&self, job: &Job) -> anyhow::Result<()> {
        self.write(JOB, job)
    }

    /// From the supervisor if there is one, and else from the disk.
    pub fn status(&self) -> anyhow::Result<Status> {
        // A supervisor may have started or ended between the question and the reading.
        for _ in 0..2 {
            if let Some(status) = self.send(Order::Report)? {
                return Ok(status);
            }
            let status = self.stored_status()?;
            if status.supervisor.is_none() {
                return Ok(status);
            }
        }
        let mut status = Status { supervisor: None, resumes_at: None, ..self.stored_status()? };
        if status.state == State::Running {
            status.state = State::Failed;
            status.reason = Some("its supervisor was killed, or the machine was restarted".into());
        }
        status.spent = self.metered()?.unwrap_or(status.spent);
        Ok(status)
    }

    /// `None` if there never was a gateway.
    pub(super) fn metered(&self) -> anyhow::Result<Option<Spend>> {
        let metered = meter::read(&self.meter(), &prices()).with_context(|| text::path(&self.meter()))?;
        Ok(metered.map(|metered| metered.total))
    }

    pub(super) fn send(&self, order: Order) -> anyhow::Result<Option<Status>> {
        control::send(&self.0, order).context("the audit's supervisor does not answer")
    }

    pub(super) fn stored_status(&self) -> anyhow::Result<Status> {
        self.read(STATUS)?.map_or_else(|| Ok(Status::not_started(&self.job()?)), Ok)
    }

    pub(super) fn store_status(&self, status: &Status) -> anyhow::Result<()> {
        self.write(STATUS, status)
    }

    pub(super) fn make_reserve(&self) -> anyhow::Result<()> {
        let path = self.0.join(RESERVE);
        fs::write(&path, vec![0; RESERVE_BYTES])
            .with_context(|| format!("cannot write {}", text::path(&path)))
    }

    pub(super) fn free_reserve(&self) {
        let _ = fs::remove_file(self.0.join(RESERVE));
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> anyhow::Result<Option<T>> {
        let read = || {
            let content = match OpenDirectory::open(&self.0).and_then(|dir| dir.read(name, MAX_BYTES)) {
                Err(ReadError::Missing) => return Ok(None),
                bytes => files::decode(bytes?).text,
            };
            let Stored { format, content: Nothing {} } = serde_json::from_str(&content)?;
            ensure!(format == FORMAT, "its format is {format}, and this auditdeck reads {FORMAT}");
            Ok(Some(serde_json::from_str(&content)?))
        };
        read().with_context(|| format!("cannot read {}", text::path(&self.0.join(name))))
    }

    fn write(&self, name: &str, content: impl Serialize) -> anyhow::Result<()> {
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
            draft.write_all(&serde_json::to_vec_pretty(&Stored { format: FORMAT, content })?)?;
            draft.as_file().sync_all()?;
            anyhow::Ok(draft.persist(self.0.join(name)).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", text::path(&self.0.join(name))))
    }
}

#[derive(Deserialize)]
struct Nothing {}

/// A mistake in the user's own prices is reported by the command that starts the audit.
pub fn prices() -> Prices {
    Prices::load(paths::config_dir().as_deref(), &mut Mistakes::new())
}
