//! `hook install` and `hook remove`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use strum::IntoEnumIterator;

use crate::agent::Agent;
use crate::agent::hook::settings::{FileEdit, Installation, Settings, read_text};
use crate::agent::wrapper;
use crate::base::{paths, text};
use crate::cli::consent::Consent;
use crate::cli::{change, output};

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
    let other_edit = agent.program().edit_after_install(&settings, targets)?;
    let edits = Vec::from_iter(changed.then(|| settings.edit()).into_iter().chain(other_edit));
    save(&edits, consent)?;

    for target in targets {
        if let Some(skipped) = agent.program().why_hook_is_skipped(&settings, target)? {
            bail!(
                "the hook is in {}, but {agent} will skip it: {}",
                text::path(&settings.path),
                skipped.reason
            );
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
    for other in unchosen(chosen, agent).filter(|other| other.has_been_used() && !has_hook(*other, targets)) {
        let name = other.program().command();
        output::notice(format_args!(
            "{other} does not read that file; for {other}, run this again with --agent {name}"
        ));
    }
    Ok(())
}

pub fn remove(chosen: Option<Agent>, targets: &[PathBuf], consent: Consent) -> anyhow::Result<()> {
    let agent = chosen.unwrap_or_else(Agent::usual);
    let (before, mut settings) = (Settings::of(agent)?, Settings::of(agent)?);
    agent.program().check_hook_file(&before)?;
    if targets.iter().fold(false, |changed, target| settings.remove(target) | changed) {
        let other_edit = agent.program().edit_after_removal(&before, &settings)?;
        save(&Vec::from_iter([settings.edit()].into_iter().chain(other_edit)), consent)?;
        output::line("The hook is removed.")?;
    } else {
        output::line(format_args!("{} has no hook for that target.", text::path(&settings.path)))?;
    }
    for target in targets.iter().filter(|target| settings.installation(target) != Installation::Absent) {
        output::notice(format_args!("a hook for a wider directory still covers {}", text::path(target)));
    }
    for other in unchosen(chosen, agent).filter(|other| has_hook(*other, targets)) {
        let name = other.program().command();
        output::notice(format_args!("{other} still has the hook; run this again with --agent {name}"));
    }
    Ok(())
}

fn has_hook(agent: Agent, targets: &[PathBuf]) -> bool {
    Settings::of(agent)
        .is_ok_and(|it| targets.iter().all(|target| it.installation(target) != Installation::Absent))
}

/// The agents besides `agent`, if the user did not name one and so may have meant those.
fn unchosen(chosen: Option<Agent>, agent: Agent) -> impl Iterator<Item = Agent> {
    Agent::iter().filter(move |other| chosen.is_none() && *other != agent)
}

fn save(edits: &[FileEdit], consent: Consent) -> anyhow::Result<()> {
    if edits.is_empty() {
        return Ok(());
    }
    for edit in edits {
        change::show_diff(
            &text::path(&edit.file),
            edit.original.as_deref().map(str::as_bytes),
            Some(edit.content.as_bytes()),
        )?;
    }
    consent.require("Make this change?")?;
    for edit in edits {
        let shown = text::path(&edit.file);
        let current = read_text(&edit.file).with_context(|| shown.clone())?;
        ensure!(current == edit.original, "{shown} changed meanwhile; run the command again");
    }
    edits.iter().try_for_each(write)
}

fn write(edit: &FileEdit) -> anyhow::Result<()> {
    if edit.original.is_some() {
        let backup = change::backup_path(&edit.path.with_added_extension("backup"));
        // A copy keeps the permissions, and the settings may hold tokens.
        fs::copy(&edit.file, &backup).with_context(|| text::path(&backup))?;
        output::line(format_args!("The old settings are in {}.", text::path(&backup)))?;
    } else if let Some(directory) = edit.file.parent() {
        fs::create_dir_all(directory).with_context(|| text::path(directory))?;
    }
    output::document(&edit.content, Some(&edit.file))
}
