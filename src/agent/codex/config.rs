//! Codex's `config.toml`. Codex silently skips a hook unless this file holds the hook's hash as trusted.

use std::path::{Path, PathBuf};

use anyhow::Context;

use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::handlers::Handler;
use crate::agent::hook::resolved;
use crate::agent::hook::settings::{BOM, FileEdit, read_text};
use crate::base::{paths, text};

/// What an administrator enforces.
const REQUIREMENTS: &str = "/etc/codex/requirements.toml";

pub struct Config {
    /// Where Codex looks.
    path: PathBuf,
    /// The file itself, which differs if `path` is a symlink.
    file: PathBuf,
    /// `None` if there is no file yet.
    original: Option<String>,
    document: DocumentMut,
    is_edited: bool,
}

/// Why Codex would not let an installed hook deny a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Skipped {
    #[strum(to_string = "it is not trusted, or has changed since it was")]
    Untrusted,
    #[strum(to_string = "it is switched off in config.toml")]
    SwitchedOff,
    #[strum(to_string = "features.hooks is false in config.toml")]
    FeatureOff,
    #[strum(to_string = "its entry in hooks.json is async, or does not match Bash")]
    NotForShellCalls,
    #[strum(to_string = "/etc/codex/requirements.toml allows no hooks of the user's")]
    Forbidden,
}

impl Config {
    pub fn load() -> anyhow::Result<Self> {
        Self::read(paths::codex_dir().context("there is no home directory")?.join("config.toml"))
    }

    fn read(path: PathBuf) -> anyhow::Result<Self> {
        let file = resolved(&path);
        let original = read_text(&file).with_context(|| text::path(&path))?;
        let content = original.as_deref().unwrap_or_default().trim_start_matches(BOM);
        let document =
            content.parse().with_context(|| format!("{}: it is not valid TOML", text::path(&path)))?;
        Ok(Self { path, file, original, document, is_edited: false })
    }

    /// The file with the edits so far. `None` if there are none.
    pub fn edit(self) -> Option<FileEdit> {
        let (original, mut content) =
            (self.original.as_deref().unwrap_or_default(), self.document.to_string());
        if original.contains("\r\n") {
            content = content.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        let content = format!("{}{content}", if original.starts_with(BOM) { BOM } else { "" });
        self.is_edited.then_some(FileEdit {
            path: self.path,
            file: self.file,
            original: self.original,
            content,
        })
    }

    /// Whether Codex's own sandbox lets a command use sockets, as far as this file says.
    pub fn allows_sockets(&self) -> bool {
        self.get(&["sandbox_mode"]).and_then(Item::as_str) == Some("danger-full-access")
            || self.flag(&["sandbox_workspace_write", "network_access"]) == Some(true)
    }

    /// `None` if one of the handlers is a hook for `target` that Codex runs, or if there is no such hook.
    pub fn why_skipped(&self, handlers: &[Handler], target: &Path) -> Option<Skipped> {
        let forbids =
            |rules: Self| rules.flag(&["allow_managed_hooks_only"]) == Some(true) || rules.turns_hooks_off();
        let reason = |handler: &Handler| match () {
            _ if Self::read(REQUIREMENTS.into()).is_ok_and(forbids) => Some(Skipped::Forbidden),
            _ if self.turns_hooks_off() => Some(Skipped::FeatureOff),
            _ if !handler.can_deny_shell_calls() => Some(Skipped::NotForShellCalls),
            _ if !self.is_enabled(handler) => Some(Skipped::SwitchedOff),
            _ => (!self.is_trusted(handler)).then_some(Skipped::Untrusted),
        };
        let reasons = handlers.iter().filter(|handler| handler.is_hook_for(target)).map(reason);
        reasons.collect::<Option<Vec<_>>>()?.first().copied()
    }

    /// Trusts a handler and switches it on, as Codex's `/hooks` does.
    pub fn trust(&mut self, handler: &Handler) -> anyhow::Result<()> {
        let is_done = self.is_trusted(handler) && self.is_enabled(handler);
        if let Some(hash) = handler.hash().filter(|_| !is_done) {
            let mut state = Table::new();
            state.insert("trusted_hash", toml_edit::value(hash));
            self.set_state(&handler.key, Item::Table(state))?;
        }
        Ok(())
    }

    /// Trust is recorded by position, so the user's other hooks would lose theirs when one before them is removed.
    pub fn follow_removal(&mut self, before: &[Handler], after: &[Handler]) -> anyhow::Result<()> {
        let mut candidates = after.iter();
        let mut moves = Vec::new();
        for old in before {
            let mut rest = candidates.clone();
            let new = rest.find(|new| new.is_same_as(old));
            if new.is_some() {
                candidates = rest;
            }
            if new.is_none_or(|new| new.key != old.key) {
                moves.extend(self.take_state(&old.key).zip(new));
            }
        }
        moves.into_iter().try_for_each(|(state, new)| self.set_state(&new.key, state))
    }

    fn turns_hooks_off(&self) -> bool {
        self.flag(&["features", "hooks"]).or(self.flag(&["features", "codex_hooks"])) == Some(false)
    }

    fn is_enabled(&self, handler: &Handler) -> bool {
        self.flag(&["hooks", "state", &handler.key, "enabled"]) != Some(false)
    }

    fn is_trusted(&self, handler: &Handler) -> bool {
        let trusted = self.get(&["hooks", "state", &handler.key, "trusted_hash"]).and_then(Item::as_str);
        trusted.is_some() && trusted == handler.hash().as_deref()
    }

    fn get(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    fn flag(&self, keys: &[&str]) -> Option<bool> {
        self.get(keys)?.as_bool()
    }

    fn take_state(&mut self, key: &str) -> Option<Item> {
        self.get(&["hooks", "state", key])?;
        self.is_edited = true;
        self.document["hooks"]["state"].as_table_like_mut()?.remove(key)
    }

    fn set_state(&mut self, key: &str, state: Item) -> anyhow::Result<()> {
        let states =
            subtable(self.document.as_table_mut(), "hooks").and_then(|hooks| subtable(hooks, "state"));
        states
            .with_context(|| format!("{}: hooks.state is not a table", text::path(&self.path)))?
            .insert(key, state);
        self.is_edited = true;
        Ok(())
    }
}

/// Makes the table if it is missing. `None` if something else has its name.
fn subtable<'a>(parent: &'a mut dyn TableLike, name: &str) -> Option<&'a mut dyn TableLike> {
    if !parent.contains_key(name) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(name, Item::Table(table));
    }
    parent.get_mut(name)?.as_table_like_mut()
}
