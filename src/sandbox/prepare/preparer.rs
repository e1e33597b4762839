//! Prepares one ecosystem: fetches, builds, and stores the result.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::dir_stream::{self, Contents};
use super::plan::Choice;
use super::progress::Progress;
use super::stage::{Results, Stage};
use super::store::Store;
use crate::base::text;
use crate::sandbox::dependencies::{self, Dependencies, FORMAT, Prepared, PreparedSet, ProjectBuild, Record};
use crate::sandbox::ecosystem::{Ecosystem, Message, Part, Recipe, WANTED};
use crate::sandbox::network::routes::Routes;
use crate::sandbox::settings::Settings;
use crate::sandbox::types::Toolchain;

/// A build's code chooses what a repeated fetch asks the registry for, so it may ask for little.
const MAX_ROUNDS: usize = 4;
const MAX_WANTED: usize = 100;
const MAX_WANTED_BYTES: usize = 200;

const MAX_MESSAGE_CHARS: usize = 400;

pub struct Preparer<'a> {
    pub target: &'a Path,
    /// From [`Settings::load_for_fetch`].
    pub settings: &'a Settings,
    pub toolchain: Option<&'a Toolchain>,
    pub routes: &'a Routes,
    pub store: &'a Store,
    pub on_progress: fn(Progress),
}

/// What was stored. Its texts are safe to print.
#[derive(Default)]
pub struct Stored {
    pub contents: Contents,
    pub notes: Vec<String>,
    pub missing: Vec<String>,
}

/// A new generation of an ecosystem's files.
struct Draft {
    dir: tempfile::TempDir,
    record: Record,
    parts: BTreeMap<String, Contents>,
    messages: Vec<Message>,
}

impl Preparer<'_> {
    /// Replaces the ecosystem's current dependencies, unless that would leave nothing to run with.
    pub fn prepare(&self, ecosystem: Ecosystem, recipe: &Recipe, choice: &Choice) -> Result<Stored> {
        ensure!(cfg!(target_os = "linux"), "a fetch runs auditdeck itself in the sandbox, so it needs Linux");
        let mut wanted = BTreeSet::new();
        for round in 1.. {
            let source = dependencies::fingerprint(self.target);
            let draft = self.fetch_and_build(ecosystem, recipe, choice, &wanted)?;
            let is_plain =
                |it: &str| it.len() <= MAX_WANTED_BYTES && it.bytes().all(|it| matches!(it, b' '..=b'~'));
            let more = draft.messages.iter().filter_map(|message| match message {
                Message::Wanted(it) if is_plain(it) && !wanted.contains(it) => Some(it.clone()),
                _ => None,
            });
            let more: BTreeSet<_> = more.collect();
            if more.is_empty() || round == MAX_ROUNDS || wanted.len() + more.len() > MAX_WANTED {
                return self.store(draft, recipe, source).context("cannot write in the cache");
            }
            let list = Vec::from_iter(more.iter().map(String::as_str)).join(", ");
            (self.on_progress)(Progress::Notice(&format!("the build also needs: {list}")));
            wanted.extend(more);
        }
        unreachable!("the last round returns")
    }

    fn fetch_and_build(
        &self,
        ecosystem: Ecosystem,
        recipe: &Recipe,
        choice: &Choice,
        wanted: &BTreeSet<String>,
    ) -> Result<Draft> {
        let Self { target, settings, toolchain, routes, store, on_progress } = *self;
        let record = Record {
            format: FORMAT,
            target: target.into(),
            toolchain: toolchain.cloned(),
            named: choice.locks.clone(),
            with: choice.with.clone(),
            packages: Vec::new(),
            project: None,
            missing: Vec::new(),
            dependencies: Dependencies {
                ecosystem,
                prepared_at: Timestamp::now(),
                locks: recipe.locks.clone(),
            },
        };
        let dir = store.draft(ecosystem).context("cannot write in the cache")?;
        dir_stream::make_readable_dir(&dir.path().join(Part::Files.name()))?;
        let mut draft = Draft { dir, record, parts: BTreeMap::new(), messages: Vec::new() };

        on_progress(Progress::Notice(&format!("fetching for {ecosystem}")));
        let mut fetch = recipe.fetch.clone();
        fetch.files.push((WANTED.into(), wanted.iter().map(|it| format!("{it}\n")).collect()));
        let writable = fetch.writes_source.then(|| settings.writable_with(PreparedSet::default()));
        let rules = Some(routes.rules(ecosystem));
        let stage =
            Stage { ecosystem, settings: writable.as_ref().unwrap_or(settings), rules, store, on_progress };
        let fetched = stage.run(&fetch, draft.dir.path())?;
        let is_usable_unbuilt =
            fetched.parts.iter().any(|(it, _)| matches!(it, Part::Files | Part::Packages(_)));
        draft.take(fetched)?;
        if !recipe.build.has_steps() {
            return Ok(draft);
        }

        on_progress(Progress::Notice(&format!("building for {ecosystem}, with no network")));
        // One ecosystem's build may call another's tools, as a Python package may call Cargo.
        let mut usable = PreparedSet::of(target).usable;
        usable.retain(|it| it.record.dependencies.ecosystem != ecosystem);
        usable.push(Prepared {
            record: draft.record.clone(),
            files: draft.dir.path().join(Part::Files.name()),
        });
        let settings = &settings.writable_with(PreparedSet { usable, unusable: Vec::new() });
        match (Stage { ecosystem, settings, rules: None, store, on_progress })
            .run(&recipe.build, draft.dir.path())
        {
            Ok(built) => draft.take(built)?,
            Err(error) if is_usable_unbuilt => {
                draft.messages.push(Message::Note(format!("it is fetched, but not built: {error:#}")));
            }
            Err(error) => return Err(error),
        }
        Ok(draft)
    }

    /// `source` is the target's fingerprint from before the build.
    fn store(&self, draft: Draft, recipe: &Recipe, source: Option<String>) -> io::Result<Stored> {
        let Draft { dir, mut record, mut parts, messages } = draft;
        let mut stored = Stored::default();
        for message in &messages {
            let (list, text) = match message {
                Message::Note(text) => (&mut stored.notes, text),
                Message::Missing(text) => (&mut stored.missing, text),
                Message::Wanted(_) => continue,
            };
            let text = text::one_line(&text::shorten(text, MAX_MESSAGE_CHARS)).into_owned();
            if !list.contains(&text) {
                list.push(text);
            }
        }
        record.missing.clone_from(&stored.missing);
        let has = |part: Part| dir.path().join(part.name()).exists();
        if has(Part::Project) || has(Part::ProjectCache) {
            // The source's own files would hide those that were built.
            let is_hidden =
                has(Part::Project) && shares_a_file(&dir.path().join(Part::Project.name()), self.target)?;
            record.project =
                Some(ProjectBuild { source: source.filter(|_| !is_hidden), rebuild: recipe.rebuild.clone() });
        }
        parts.remove(&Part::Downloads.name());
        for Contents { files, bytes } in parts.into_values() {
            stored.contents =
                Contents { files: stored.contents.files + files, bytes: stored.contents.bytes + bytes };
        }
        self.store.commit(dir, &record).map(|()| stored)
    }
}

impl Draft {
    /// Drops the empty parts, since each would cost every launch a mount.
    fn take(&mut self, results: Results) -> io::Result<()> {
        self.messages.extend(results.messages);
        for (part, contents) in results.parts {
            let is_kept = contents.files > 0
                || match &part {
                    Part::Files | Part::Downloads => true,
                    // It hides packages that were installed on the host.
                    Part::Packages(at) => self.record.target.join(at).exists(),
                    _ => false,
                };
            if let Part::Packages(at) = &part {
                self.record.packages.retain(|it| it != at);
                self.record.packages.extend(is_kept.then(|| at.clone()));
            }
            if !is_kept {
                fs::remove_dir_all(self.dir.path().join(part.name()))?;
            }
            self.parts.insert(part.name(), contents);
        }
        Ok(())
    }
}

/// Whether `target` has something at the path of a file in `built`.
fn shares_a_file(built: &Path, target: &Path) -> io::Result<bool> {
    let mut pending = vec![PathBuf::new()];
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(built.join(&dir))? {
            let entry = entry?;
            let path = dir.join(entry.file_name());
            match target.join(&path).symlink_metadata() {
                Ok(theirs) if theirs.is_dir() && entry.file_type()?.is_dir() => pending.push(path),
                Ok(_) => return Ok(true),
                Err(_) => {}
            }
        }
    }
    Ok(false)
}
