//! `hook install` and `hook remove`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use crate::agent::hook::codex::{self, Config, Handler};
use crate::agent::hook::settings::{Installation, Settings, read_text};
use crate::agent::skill::Agent;
use crate::agent::wrapper;
use crate::base::{paths, text};
use crate::cli::consent::Consent;
use crate::cli::{change, output};

/// New content for one of the agent's files.
struct FileEdit<'a> {
    /// Where the agent looks.
    path: &'a Path,
    /// The same with its links resolved.
    file: &'a Path,
    original: Option<&'a str>,
    content: String,
}

pub fn install(chosen: Option<Agent>, targets: &[PathBuf], consent: Consent) -> anyhow::Result<()> {
    let (agent, program) = (chosen.unwrap_or_else(Agent::usual), wrapper::own_program()?);
    let (mut settings, mut changed) = (Settings::of(agent)?, false);
    for target in targets {
        let shown = text::path(target);
        ensure!(target.is_dir(), "{shown}: no such directory");
        wrapper::require_printable(target)?;
        if let Some(reason) = paths::off_limits(target) {
            bail!("{shown} cannot be a target: {reason}");
        }
        changed |= settings.add(&program.to_string_lossy(), target);
    }
    let config = (agent == Agent::Codex).then(|| trusting(&settings, targets)).transpose()?;
    let edits = Vec::from_iter(
        changed.then(|| edit_of(&settings)).into_iter().chain(config.iter().flat_map(config_edit)),
    );
    save(&edits, consent)?;

    if let Some(config) = &config {
        let handlers = codex::handlers(&settings)?;
        if let Some(reason) = targets.iter().find_map(|target| config.why_skipped(&handlers, target)) {
            bail!("the hook is in {}, but Codex will skip it: {reason}", text::path(&settings.path));
        }
    }
    if edits.is_empty() {
        output::line("The hook is already installed.")?;
    } else {
        output::line(format_args!("The hook is installed. Restart {agent} to be sure that it is in force."))?;
    }
    if targets.iter().any(|target| settings.installation(target) == Installation::Disabled) {
        output::notice("warning: \"disableAllHooks\" is set there, so the hook will not run");
    }
    let uses_codex = paths::codex_dir().is_some_and(|directory| directory.is_dir());
    if chosen.is_none() && uses_codex && !has_hook(Agent::Codex, targets) {
        output::notice("Codex does not read that file; for Codex, run this again with --agent codex");
    }
    Ok(())
}

pub fn remove(chosen: Option<Agent>, targets: &[PathBuf], consent: Consent) -> anyhow::Result<()> {
    let agent = chosen.unwrap_or_else(Agent::usual);
    let mut settings = Settings::of(agent)?;
    let before = (agent == Agent::Codex).then(|| codex::handlers(&settings)).transpose()?;
    if targets.iter().fold(false, |changed, target| settings.remove(target) | changed) {
        let config = before.map(|before| after_removal(&before, &settings)).transpose()?;
        let edits = [edit_of(&settings)].into_iter().chain(config.iter().flat_map(config_edit));
        save(&Vec::from_iter(edits), consent)?;
        output::line("The hook is removed.")?;
    } else {
        output::line(format_args!("{} has no hook for that target.", text::path(&settings.path)))?;
    }
    for target in targets.iter().filter(|target| settings.installation(target) != Installation::Absent) {
        output::notice(format_args!("a hook for a wider directory still covers {}", text::path(target)));
    }
    if chosen.is_none() && agent != Agent::Codex && has_hook(Agent::Codex, targets) {
        output::notice("Codex still has the hook; run this again with --agent codex");
    }
    Ok(())
}

fn has_hook(agent: Agent, targets: &[PathBuf]) -> bool {
    Settings::of(agent)
        .is_ok_and(|it| targets.iter().all(|target| it.installation(target) != Installation::Absent))
}

/// Codex's configuration with trust for the entries that `install` writes, and for no other.
fn trusting(settings: &Settings, targets: &[PathBuf]) -> anyhow::Result<Config> {
    let (mut config, program) = (Config::load()?, wrapper::own_program()?);
    for handler in codex::handlers(settings)? {
        if targets.iter().any(|target| handler.is_written_by(&program, target)) {
            config.trust(&handler)?;
        }
    }
    Ok(config)
}

fn after_removal(before: &[Handler], settings: &Settings) -> anyhow::Result<Config> {
    let mut config = Config::load()?;
    config.follow_removal(before, &codex::handlers(settings)?)?;
    Ok(config)
}

fn edit_of(settings: &Settings) -> FileEdit<'_> {
    let Settings { path, file, original, .. } = settings;
    FileEdit { path, file, original: original.as_deref(), content: settings.text() }
}

fn config_edit(config: &Config) -> Option<FileEdit<'_>> {
    let Config { path, file, original, .. } = config;
    Some(FileEdit { path, file, original: original.as_deref(), content: config.edited_text()? })
}

fn save(edits: &[FileEdit], consent: Consent) -> anyhow::Result<()> {
    if edits.is_empty() {
        return Ok(());
    }
    for edit in edits {
        change::show_diff(
            &text::path(edit.file),
            edit.original.map(str::as_bytes),
            Some(edit.content.as_bytes()),
        )?;
    }
    consent.require("Make this change?")?;
    for edit in edits {
        let shown = text::path(edit.file);
        let current = read_text(edit.file).with_context(|| shown.clone())?;
        ensure!(current.as_deref() == edit.original, "{shown} changed meanwhile; run the command again");
    }
    edits.iter().try_for_each(write)
}

fn write(edit: &FileEdit) -> anyhow::Result<()> {
    if edit.original.is_some() {
        let backup = change::backup_path(&edit.path.with_added_extension("backup"));
        // A copy keeps the permissions, and the settings may hold tokens.
        fs::copy(edit.file, &backup).with_context(|| text::path(&backup))?;
        output::line(format_args!("The old settings are in {}.", text::path(&backup)))?;
    } else if let Some(directory) = edit.file.parent() {
        fs::create_dir_all(directory).with_context(|| text::path(directory))?;
    }
    output::document(&edit.content, Some(edit.file))
}
