//! The hook's entries in Claude Code's `settings.json` or Codex's `hooks.json`, which have the same shape.
//! An edit leaves every other byte as it was.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use jsonc_parser::cst::{CstArray, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};

use super::{EVENT, innermost, resolved};
use crate::agent::Agent;
use crate::agent::wrapper::{own_program, quoted};
use crate::base::files::{OpenDirectory, ReadError};
use crate::base::text;

const MAX_FILE_BYTES: u64 = 4 << 20;
pub(crate) const BOM: &str = "\u{feff}";
/// Seconds, after which the agent lets the call run.
const TIMEOUT: u32 = 10;

pub struct Settings {
    /// Where the agent looks.
    pub path: PathBuf,
    /// The file itself, which differs if `path` is a symlink.
    file: PathBuf,
    /// `None` if there is no file yet.
    original: Option<String>,
    agent: Agent,
    document: CstRootNode,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Installation {
    Absent,
    Active,
    /// It is there, but `disableAllHooks` is set.
    Disabled,
    /// It is there, but names a program that is not.
    ProgramMissing(PathBuf),
}

/// New content for one of the agent's files.
pub struct FileEdit {
    /// Where the agent looks.
    pub path: PathBuf,
    /// The same with its symlinks resolved.
    pub file: PathBuf,
    pub original: Option<String>,
    pub content: String,
}

/// One of our handlers in the file.
struct Entry {
    group: CstObject,
    handler: CstObject,
    program: String,
    targets: Vec<PathBuf>,
}

impl Settings {
    pub fn of(agent: Agent) -> anyhow::Result<Self> {
        let path = agent
            .program()
            .directory()
            .context("there is no home directory")?
            .join(agent.program().hook_file());
        Self::read(agent, path.clone()).with_context(|| text::path(&path))
    }

    fn read(agent: Agent, path: PathBuf) -> anyhow::Result<Self> {
        let file = resolved(&path);
        let original = read_text(&file)?;
        let content = original.as_deref().unwrap_or_default().trim_start_matches(BOM);
        let content = if content.trim().is_empty() { "{}\n" } else { content };
        // The editing library accepts comments and trailing commas, which the agents do not.
        serde_json::from_str::<serde::de::IgnoredAny>(content).context("it is not valid JSON")?;
        let document = CstRootNode::parse(content, &ParseOptions::default())?;
        let settings = Self { path, file, original, agent, document };
        settings.check_shape()?;
        Ok(settings)
    }

    fn check_shape(&self) -> anyhow::Result<()> {
        let member = |object: &CstObject, name: &str| {
            let all = object.properties();
            let count = all.iter().filter(|it| it.decoded_name().as_deref() == Some(name)).count();
            ensure!(count < 2, "\"{name}\" occurs twice");
            Ok(object.get(name))
        };
        let root = self.document.object_value().context("it is not a JSON object")?;
        if let Some(hooks) = member(&root, "hooks")?
            && let Some(groups) = member(&hooks.object_value().context("\"hooks\" is not an object")?, EVENT)?
        {
            groups.array_value().with_context(|| format!("\"hooks.{EVENT}\" is not a list"))?;
        }
        Ok(())
    }

    /// The file with the edits so far.
    pub fn text(&self) -> String {
        let has_bom = self.original.as_ref().is_some_and(|original| original.starts_with(BOM));
        format!("{}{}", if has_bom { BOM } else { "" }, self.document)
    }

    pub fn edit(&self) -> FileEdit {
        FileEdit {
            path: self.path.clone(),
            file: self.file.clone(),
            original: self.original.clone(),
            content: self.text(),
        }
    }

    /// Whether the hook would act on a call made in `target`.
    pub fn installation(&self, target: &Path) -> Installation {
        let target = resolved(target);
        let entries = self.entries().into_iter().filter(|entry| covers(&entry.targets, &target));
        let programs: Vec<_> = entries.map(|it| it.program).collect();
        let is_missing = |program: &String| program.starts_with('/') && !Path::new(program).is_file();
        let switch = || self.document.object_value()?.get("disableAllHooks")?.value()?.as_boolean_lit();
        match programs.first() {
            None => Installation::Absent,
            Some(_) if switch().is_some_and(|switch| switch.value()) => Installation::Disabled,
            Some(first) if programs.iter().all(is_missing) => Installation::ProgramMissing(first.into()),
            Some(_) => Installation::Active,
        }
    }

    /// Returns whether anything changed. An entry that names another copy of auditdeck is brought up to date.
    pub fn add(&mut self, program: &str, target: &Path) -> bool {
        if let Some(entry) = self.entries().into_iter().find(|entry| entry.names(target)) {
            let is_stale = entry.program != program;
            if is_stale {
                entry.rewrite(program, &entry.targets);
            }
            return is_stale;
        }
        let matcher = self.agent.program().shell_tools().join("|");
        let command = command(program, &[target.to_owned()]);
        let groups =
            self.document.object_value_or_set().object_value_or_set("hooks").array_value_or_set(EVENT);
        groups.append(json!({
            "matcher": matcher,
            "hooks": [{ "type": "command", "command": command, "timeout": TIMEOUT }]
        }));
        true
    }

    /// Returns whether anything changed. Lists and objects that become empty are removed too.
    pub fn remove(&mut self, target: &Path) -> bool {
        let named: Vec<_> = self.entries().into_iter().filter(|entry| entry.names(target)).collect();
        let changed = !named.is_empty();
        for mut entry in named {
            entry.targets.retain(|other| resolved(other) != target);
            // With no target left, the entry would act everywhere.
            if !entry.targets.is_empty() {
                entry.rewrite(&entry.program, &entry.targets);
            } else if entry.group.array_value("hooks").is_some_and(|all| all.elements().len() > 1) {
                entry.handler.remove();
            } else {
                entry.group.remove();
            }
        }
        if changed && self.groups().is_some_and(|groups| groups.elements().is_empty()) {
            self.drop_event();
        }
        changed
    }

    fn drop_event(&self) -> Option<()> {
        let member = self.document.object_value()?.get("hooks")?;
        let hooks = member.object_value()?;
        if hooks.properties().len() > 1 { hooks.get(EVENT)? } else { member }.remove();
        Some(())
    }

    fn groups(&self) -> Option<CstArray> {
        self.document.object_value()?.object_value("hooks")?.array_value(EVENT)
    }

    fn entries(&self) -> Vec<Entry> {
        let objects = |list: Option<CstArray>| {
            list.into_iter().flat_map(|list| list.elements()).filter_map(|element| element.as_object())
        };
        let of_group = |group: CstObject| {
            objects(group.array_value("hooks")).filter_map(move |handler| Entry::read(group.clone(), handler))
        };
        objects(self.groups()).flat_map(of_group).collect()
    }
}

impl Entry {
    fn read(group: CstObject, handler: CstObject) -> Option<Self> {
        let command = handler.get("command")?.value()?.as_string_lit()?.decoded_value().ok()?;
        let (program, targets) = parse_command(&command)?;
        Some(Self { group, handler, program, targets })
    }

    fn names(&self, target: &Path) -> bool {
        self.targets.iter().any(|named| resolved(named) == target)
    }

    fn rewrite(&self, program: &str, targets: &[PathBuf]) {
        if let Some(member) = self.handler.get("command") {
            member.set_value(command(program, targets).into());
        }
    }
}

fn command(program: &str, targets: &[PathBuf]) -> String {
    let flags: String = targets.iter().map(|target| format!(" --target {}", quoted(target))).collect();
    format!("{} hook{flags}", quoted(program.as_ref()))
}

/// The program and the targets. A command with anything more in it is the user's own, and is left alone.
fn parse_command(command: &str) -> Option<(String, Vec<PathBuf>)> {
    let mut words = shell_words::split(command).ok()?.into_iter();
    let is_ours = |program: &String| {
        program.rsplit('/').next().is_some_and(|it| it.starts_with("auditdeck"))
            || own_program().is_ok_and(|own| own == Path::new(program))
    };
    let program = words.next().filter(is_ours)?;
    words.next().filter(|word| word == "hook")?;
    let mut targets = Vec::new();
    while let Some(word) = words.next() {
        targets.push(match word.strip_prefix("--target")? {
            "" => words.next()?.into(),
            joined => joined.strip_prefix('=')?.into(),
        });
    }
    Some((program, targets))
}

fn covers(targets: &[PathBuf], directory: &Path) -> bool {
    targets.is_empty() || innermost(targets, directory).is_some()
}

/// Whether `command` is this hook, and acts on a call made in `target`.
pub(crate) fn is_hook_for(command: &str, target: &Path) -> bool {
    parse_command(command).is_some_and(|(_, targets)| covers(&targets, &resolved(target)))
}

/// Whether `written` is this hook for `target`, quoted as `program` writes it.
pub(crate) fn is_own_command(written: &str, program: &str, target: &Path) -> bool {
    parse_command(written).is_some_and(|(_, targets)| {
        targets.iter().any(|named| resolved(named) == target) && written == command(program, &targets)
    })
}

/// `None` if there is no such file. Its symlinks must be resolved already.
pub fn read_text(file: &Path) -> anyhow::Result<Option<String>> {
    let directory = OpenDirectory::open(file.parent().unwrap_or(file));
    match directory.and_then(|it| it.read(file.file_name().unwrap_or_default(), MAX_FILE_BYTES)) {
        Ok(bytes) => Ok(Some(String::from_utf8(bytes).context("it is not UTF-8")?)),
        Err(ReadError::Missing) => Ok(None),
        Err(ReadError::Link) => bail!("it is a symlink that leads to no file"),
        Err(error) => Err(error.into()),
    }
}
