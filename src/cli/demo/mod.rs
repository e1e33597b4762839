//! A sample audit, played by writing real files that the ordinary watcher follows.

mod script;
mod transcript;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Context;
use jiff::tz::TimeZone;
use script::Step;
use transcript::Transcript;

use crate::agent::Agent;
use crate::agent::usage::Sources;
use crate::audit::run::locate::Finder;
use crate::base::log::LogError;
use crate::review::poc::{Poc, PocStore, Replace};
use crate::review::session::Session;

const CLAUDE: &str = "claude";
const TARGET_DIRECTORY: &str = "parcel";
const RUN_DIRECTORY: &str = "runs/parcel/run-1";

macro_rules! target_files {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../assets/demo/target/", $path)))),*] };
}

const TARGET: [(&str, &str); 6] = target_files![
    "parcel/accounts.py",
    "parcel/app.py",
    "parcel/labels.py",
    "parcel/shipments.py",
    "parcel/webhooks.py",
    "tests/check.py"
];

macro_rules! poc_files {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../assets/demo/poc/", $path)))),*] };
}

/// The PoC of one lead.
const POC: [(&str, &str); 3] = poc_files!["poc.toml", "serve.py", "client.py"];

/// That lead's fix, which lies uncommitted in the working tree: the file, a line of it, and what follows that line.
const FIX: (&str, &str, &str) = (
    "parcel/shipments.py",
    "    order = request.params.get(\"sort\", \"id\")\n",
    "    if order not in (\"id\", \"grams\", \"status\"):\n        return 400, \"no such column\"\n",
);

/// The demo's temporary directory, which also holds its decisions. Dropping it stops the demo and removes the
/// directory.
pub struct Player {
    player: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
    directory: tempfile::TempDir,
}

impl Player {
    /// The first step's files are on disk when this returns.
    pub fn start(length: Duration) -> anyhow::Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("auditdeck-demo-")
            .tempdir()
            .context("cannot make the demo's directory")?;
        let (target, run) = (directory.path().join(TARGET_DIRECTORY), directory.path().join(RUN_DIRECTORY));
        let commit = write_target(&target)?;
        if commit.is_some() {
            write(&target.join(FIX.0), &fixed_source().1)?;
        }
        let mut steps = script::steps(&target, commit)?;
        let tick = length / steps.iter().map(|step| step.ticks).sum::<u32>();
        let mut transcript = Transcript::new(&directory.path().join(CLAUDE), &target);
        let mut play = move |step: &Step| transcript.record(&step.play(&run)?, step.paths());
        play(&steps.remove(0))?;
        let (stop, stopped) = mpsc::channel();
        let player = std::thread::spawn(move || {
            for step in steps {
                if stopped.recv_timeout(tick * step.ticks) != Err(RecvTimeoutError::Timeout)
                    || play(&step).or_log("play the demo").is_none()
                {
                    return;
                }
            }
        });
        let demo = Self { player: Some((stop, player)), directory };
        demo.store_poc().context("cannot store the demo's PoC")?;
        Ok(demo)
    }

    fn store_poc(&self) -> anyhow::Result<()> {
        let (folder, session) = (self.directory.path().join("poc"), self.session());
        POC.iter().try_for_each(|(path, content)| write(&folder.join(path), content))?;
        let (poc, archive) =
            (Poc::load(&folder)?, session.archive(&session.repository(&session.open(None)?)?)?);
        let record = poc.spec.fingerprint.as_ref().context("it names no record")?;
        PocStore::of(&archive).add(&poc, record, Replace::Never).map(drop)
    }

    /// The demo's own transcripts, and none of the user's.
    pub fn transcripts(&self) -> Sources {
        Sources::new(&[(Agent::Claude, self.directory.path().join(CLAUDE))], TimeZone::system())
    }

    pub fn session(&self) -> Session {
        let at = |name: &str| -> PathBuf { self.directory.path().join(name) };
        Session { finder: Finder::new(at("runs"), None), data: Some(at("data")), chosen_target: None }
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        if let Some((stop, player)) = self.player.take() {
            drop(stop);
            let _ = player.join();
        }
    }
}

/// Writes the finished audit into a new directory, with its target, a PoC and a fix that are still to be used.
pub fn write_into(directory: &Path) -> anyhow::Result<()> {
    let name = crate::base::text::path(directory);
    fs::create_dir(directory).with_context(|| format!("cannot make {name}"))?;
    let directory = directory.canonicalize().context(name)?;
    let target = directory.join(TARGET_DIRECTORY);
    for step in script::steps(&target, write_target(&target)?)? {
        step.play(&directory.join(RUN_DIRECTORY))?;
    }
    POC.iter().try_for_each(|(path, content)| write(&directory.join("poc").join(path), content))?;
    let (before, after) = fixed_source();
    let (old, new) = (format!("a/{}", FIX.0), format!("b/{}", FIX.0));
    let diff =
        similar::TextDiff::from_lines(before, after.as_str()).unified_diff().header(&old, &new).to_string();
    write(&directory.join("fix.diff"), &diff)
}

/// Returns its commit.
fn write_target(target: &Path) -> anyhow::Result<Option<String>> {
    TARGET.iter().try_for_each(|(path, source)| write(&target.join(path), source))?;
    make_readable(target)?;
    Ok(commit(target))
}

/// The file of the fix, before and after it.
fn fixed_source() -> (&'static str, String) {
    let (file, line, added) = FIX;
    let source = TARGET.iter().find(|(path, _)| *path == file).map_or("", |(_, source)| source);
    (source, source.replacen(line, &format!("{line}{added}"), 1))
}

fn write(path: &Path, content: &str) -> anyhow::Result<()> {
    let directory = path.parent().map_or(Ok(()), fs::create_dir_all);
    directory.and_then(|()| fs::write(path, content)).with_context(|| crate::base::text::path(path))
}

/// The sandbox's user has to read the target, whatever the umask.
fn make_readable(path: &Path) -> std::io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    fs::set_permissions(path, fs::Permissions::from_mode(if path.is_dir() { 0o755 } else { 0o644 }))?;
    fs::read_dir(path).into_iter().flatten().try_for_each(|entry| make_readable(&entry?.path()))
}

/// Without git the demo shows the working tree instead.
fn commit(target: &Path) -> Option<String> {
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.env_clear()
            .env("PATH", crate::base::paths::absolute_search_path())
            .env("GIT_CONFIG_NOSYSTEM", "1");
        git.args(["-c", "user.name=demo", "-c", "user.email=demo@example.invalid", "-C"])
            .arg(target)
            .args(arguments);
        git.stdin(Stdio::null()).output().ok().filter(|output| output.status.success())
    };
    git(&["init"])?;
    git(&["add", "."])?;
    git(&["commit", "--message", "Add the service"])?;
    Some(String::from_utf8(git(&["rev-parse", "HEAD"])?.stdout).ok()?.trim().into())
}
