//! `auditdeck skill install|status|update`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use serde::Serialize;
use strum::IntoEnumIterator;

use super::consent::Consent;
use super::{change, output};
use crate::agent::Agent;
use crate::agent::skill::tree::Tree;
use crate::agent::skill::{self, KNOWN_COMMIT, Pin, State, Status, clone, schema};
use crate::audit::run::source_ref::Commit;
use crate::base::log::LogError;
use crate::base::text;

/// Beside the skills directory and not in it, where an agent would load a backup as a second skill.
const BACKUPS: &str = "auditdeck-backups";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy the skill at a commit into an agent's skills directory, and record its hashes
    Install {
        /// The full commit id
        #[arg(long, value_parser = full_commit, default_value = KNOWN_COMMIT)]
        commit: Commit,
        /// The repository to clone
        #[arg(long, value_name = "URL or PATH", default_value = skill::REPOSITORY)]
        from: String,
        /// Whose skills directory [default: claude, unless only Codex has been used here]
        #[arg(long, ignore_case = true)]
        agent: Option<Agent>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Say whether the skill is pinned at a commit, has drifted from it, or is unknown
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Only this agent's copy
        #[arg(long, ignore_case = true)]
        agent: Option<Agent>,
    },
    /// Show how another commit differs from the installed skill, and install it
    Update {
        /// The full commit id
        #[arg(long, value_name = "COMMIT", value_parser = full_commit)]
        to: Commit,
        /// The repository to clone [default: the one that it was installed from]
        #[arg(long, value_name = "URL or PATH")]
        from: Option<String>,
        /// Only this agent's copy [default: every copy]
        #[arg(long, ignore_case = true)]
        agent: Option<Agent>,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(Serialize)]
struct Report {
    skills: Vec<Status>,
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    let statuses = |chosen: Option<Agent>| -> anyhow::Result<Vec<_>> {
        Agent::iter()
            .filter(|agent| chosen.is_none_or(|chosen| chosen == *agent))
            .map(skill::status)
            .collect()
    };
    match command {
        Command::Install { commit, from, agent, consent } => {
            install(&skill::status(agent.unwrap_or_else(Agent::usual))?, &from, commit, consent)?;
        }
        Command::Status { json: true, agent } => output::json(&Report { skills: statuses(agent)? })?,
        Command::Status { json: false, agent } => print(&statuses(agent)?)?,
        Command::Update { to, from, agent, consent } => {
            let present: Vec<_> =
                statuses(agent)?.into_iter().filter(|it| it.state != State::Absent).collect();
            ensure!(!present.is_empty(), "the skill is not installed; run `auditdeck skill install`");
            for status in present {
                let recorded = || {
                    Pin::load(&status.path).or_log("read the skill's record").flatten().map(|pin| pin.source)
                };
                let source = from.clone().or_else(recorded).with_context(|| {
                    format!("no record says where {} came from; pass --from", text::path(&status.path))
                })?;
                install(&status, &source, to.clone(), consent)?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A branch, a tag or a short id could come to mean other content.
fn full_commit(word: &str) -> anyhow::Result<Commit> {
    let commit = Commit::try_from(word.to_owned()).ok().filter(|_| matches!(word.len(), 40 | 64));
    commit.context(
        "give the full commit id, 40 hex digits; a branch, a tag or a short id can change its meaning",
    )
}

fn print(statuses: &[Status]) -> std::io::Result<()> {
    for Status { agent, path, state } in statuses {
        output::line(match state {
            State::Absent => format!("{agent}: not installed"),
            State::Pinned { commit } => format!("{agent}: pinned at {commit}"),
            State::Drifted { commit, .. } => format!("{agent}: drifted from {commit}"),
            State::Unknown { reason } => format!("{agent}: unknown: {reason}"),
        })?;
        output::line(format_args!("  {}", text::path(path)))?;
        if let State::Drifted { files, .. } = state {
            for file in files {
                output::line(format_args!("  {:<8}  {}", file.change, text::one_line(&file.path)))?;
            }
        }
    }
    if statuses.iter().all(|status| status.state == State::Absent) {
        output::line("`auditdeck skill install` installs it.")?;
    }
    Ok(())
}

fn install(status: &Status, source: &str, commit: Commit, consent: Consent) -> anyhow::Result<()> {
    let (agent, shown) = (status.agent, text::path(&status.path));
    if status.state == (State::Pinned { commit: commit.clone() }) {
        return Ok(output::line(format_args!("{agent} already has the skill at {commit}."))?);
    }
    let source = clone::source(source);
    let clone::Fetched { tree, left_out } = clone::fetch(&source, &commit)?;
    output::line(format_args!("from    {}\ncommit  {commit}\ninto    {shown}\n", text::one_line(&source)))?;
    let differs = preview(&status.path, &tree)?;
    for name in left_out {
        output::notice(format_args!("warning: {name} is a symlink or a submodule, and is left out"));
    }
    if commit.to_string() != KNOWN_COMMIT && !schema::is_known(&tree) {
        output::notice(format_args!(
            "warning: this commit's schema ({}) differs from the one that auditdeck knows, that of {KNOWN_COMMIT:.7}; \
             auditdeck may misread or reject the records of its runs",
            schema::FILE
        ));
    }
    consent.require(&format!("{agent} will obey these files. Install them?"))?;

    let record = Pin::path(&status.path)?;
    record.parent().map(fs::create_dir_all).transpose().with_context(|| text::path(&record))?;
    if differs {
        replace(&status.path, &tree).with_context(|| format!("cannot install into {shown}"))?;
    }
    let pin = serde_json::to_string_pretty(&Pin::new(source, commit.clone(), &tree))?;
    output::document(&(pin + "\n"), Some(&record))?;
    Ok(output::line(format_args!("The skill is installed for {agent}, pinned at {commit}."))?)
}

/// Shows what would change, and returns whether anything would.
fn preview(directory: &Path, new: &Tree) -> anyhow::Result<bool> {
    let old = match Tree::read(directory) {
        Ok(Some(old)) => old,
        Ok(None) => {
            for name in new.0.keys() {
                output::line(format_args!("+ {name} ({} bytes)", new.content(name).map_or(0, <[u8]>::len)))?;
            }
            return Ok(true);
        }
        Err(error) => {
            output::line(format_args!("What is there now is replaced whole: {error:#}"))?;
            Tree::default()
        }
    };
    let names: BTreeSet<_> = old.0.keys().chain(new.0.keys()).collect();
    let is_unread = |name: &str| old.0.contains_key(name) && old.content(name).is_none();
    let changed: Vec<_> =
        names.into_iter().filter(|it| is_unread(it) || old.content(it) != new.content(it)).collect();
    for name in &changed {
        let before = if is_unread(name) { Some(&b"(not a readable file)\n"[..]) } else { old.content(name) };
        change::show_diff(name, before, new.content(name))?;
    }
    output::line(format_args!("{} changed", text::count(changed.len(), "file")))?;
    Ok(!changed.is_empty())
}

/// The new copy is whole before the old one moves, and the old one comes back if the swap fails.
fn replace(directory: &Path, tree: &Tree) -> anyhow::Result<()> {
    let skills = directory.parent().context("it has no parent")?;
    fs::create_dir_all(skills)?;
    let outside = skills.parent().context("it has no parent")?;
    let stage = tempfile::TempDir::with_prefix_in(".auditdeck-", outside)?;
    let draft = stage.path().join(skill::NAME);
    tree.write(&draft)?;
    if directory.symlink_metadata().is_err() {
        return Ok(fs::rename(&draft, directory)?);
    }
    fs::create_dir_all(outside.join(BACKUPS))?;
    let backup = change::backup_path(&outside.join(BACKUPS).join(skill::NAME));
    fs::rename(directory, &backup)?;
    fs::rename(&draft, directory)
        .inspect_err(|_| _ = fs::rename(&backup, directory).or_log("restore the old skill"))?;
    output::notice(format_args!("the old copy is in {}", text::path(&backup)));
    Ok(())
}
