//! What the user chooses, in `sandbox.toml` or by flags. A mistake stops the launch.

mod services;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::base::{files, paths, text};
use crate::sandbox::error::{Error, InvalidValue};
use crate::sandbox::network::routes::Routes;
use crate::sandbox::services::{Definition, ServiceChoices};
use crate::sandbox::types::{BackendKind, LimitChoices};

pub const FILE_NAME: &str = "sandbox.toml";
const MAX_BYTES: u64 = 1 << 20;

/// One layer of choices. Of a single value the upper layer wins; lists add up.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub backend: Option<BackendKind>,
    pub image: Option<String>,
    pub runtime: Option<String>,
    pub wrapper: Option<PathBuf>,
    pub env: Vec<Variable>,
    pub toolchain: Vec<PathBuf>,
    pub allow_weaker_limits: Option<bool>,
    pub limits: LimitChoices,
    /// Whether prepared dependencies are mounted.
    pub dependencies: Option<bool>,
    pub routes: Routes,
    /// Whether `/src` can be written. Changes to it are thrown away.
    pub writable: Option<bool>,
    /// False to copy the target where overlayfs would be used.
    pub overlayfs: Option<bool>,
    pub services: ServiceChoices,
    /// Toolchains to use in place of those that are remembered for the target.
    pub offered_toolchains: Option<Vec<PathBuf>>,
}

impl Choices {
    pub(in crate::sandbox) fn over(self, below: Self) -> Self {
        Self {
            backend: self
                .backend
                .or(self.wrapper.is_some().then_some(BackendKind::Wrapper))
                .or(below.backend),
            image: self.image.or(below.image),
            runtime: self.runtime.or(below.runtime),
            wrapper: self.wrapper.or(below.wrapper),
            env: [below.env, self.env].concat(),
            toolchain: [below.toolchain, self.toolchain].concat(),
            allow_weaker_limits: self.allow_weaker_limits.or(below.allow_weaker_limits),
            limits: self.limits.over(below.limits),
            dependencies: self.dependencies.or(below.dependencies),
            routes: self.routes.over(below.routes),
            writable: self.writable.or(below.writable),
            overlayfs: self.overlayfs.or(below.overlayfs),
            services: self.services.over(below.services),
            offered_toolchains: self.offered_toolchains.or(below.offered_toolchains),
        }
    }
}

/// `NAME=value`, or `NAME` for the value that auditdeck itself was given.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Variable {
    pub(in crate::sandbox) name: String,
    pub(in crate::sandbox) value: Option<String>,
}

impl FromStr for Variable {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
        if !is_name || text.contains('\0') {
            return Err(InvalidValue(format!("{name:?} is not a variable; write NAME or NAME=value")));
        }
        Ok(Self { name: name.to_owned(), value: value.map(str::to_owned) })
    }
}

impl TryFrom<String> for Variable {
    type Error = InvalidValue;

    fn try_from(text: String) -> Result<Self, InvalidValue> {
        text.parse()
    }
}

/// A path in a file, where a relative one would depend on the directory that auditdeck is started in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "PathBuf")]
struct FullPath(PathBuf);

impl TryFrom<PathBuf> for FullPath {
    type Error = InvalidValue;

    fn try_from(path: PathBuf) -> Result<Self, InvalidValue> {
        let expanded = paths::expand_home(&path);
        if expanded.is_absolute() {
            Ok(Self(expanded))
        } else {
            Err(InvalidValue(format!("{path:?} must start with / or ~/")))
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Section {
    backend: Option<BackendKind>,
    image: Option<String>,
    runtime: Option<String>,
    wrapper: Option<FullPath>,
    env: Vec<Variable>,
    toolchain: Vec<FullPath>,
    allow_weaker_limits: Option<bool>,
    limits: LimitChoices,
    dependencies: Option<bool>,
    prepare: Routes,
    writable: Option<bool>,
    overlayfs: Option<bool>,
    services: Vec<Spanned<String>>,
    service: BTreeMap<Spanned<services::Name>, services::Table>,
    target: BTreeMap<Spanned<FullPath>, Section>,
}

impl From<Section> for Choices {
    fn from(section: Section) -> Self {
        let Section { backend, image, runtime, wrapper, env, toolchain, allow_weaker_limits, limits, .. } =
            section;
        let wrapper = wrapper.map(|path| path.0);
        let toolchain = toolchain.into_iter().map(|path| path.0).collect();
        let (dependencies, routes) = (section.dependencies, section.prepare);
        Self {
            backend,
            image,
            runtime,
            wrapper,
            env,
            toolchain,
            allow_weaker_limits,
            limits,
            dependencies,
            routes,
            writable: section.writable,
            overlayfs: section.overlayfs,
            services: ServiceChoices::default(),
            offered_toolchains: None,
        }
    }
}

impl Section {
    /// This section's choices over those `below`, whose services it may name.
    fn over(mut self, below: Choices, source: &Source) -> Result<Choices, Error> {
        let (names, tables) = (std::mem::take(&mut self.services), std::mem::take(&mut self.service));
        let mut choices = Choices::from(self).over(below);
        for (name, table) in tables {
            let definition =
                Definition::try_from(table).map_err(|why| source.mistake(name.span().start, &why.0))?;
            choices.services.defined.insert(name.into_inner().0, definition);
        }
        for name in names {
            choices
                .services
                .require_known(name.get_ref())
                .map_err(|why| source.mistake(name.span().start, &why))?;
            choices.services.start.push(name.into_inner());
        }
        Ok(choices)
    }
}

pub fn file() -> Option<PathBuf> {
    paths::config_dir().map(|dir| dir.join(FILE_NAME))
}

/// The user's choices for a target, given by its canonical path.
pub fn load(target: Option<&Path>) -> Result<Choices, Error> {
    let Some(path) = file() else {
        return Ok(Choices::default());
    };
    let Some(file) = open(&path)? else { return Ok(Choices::default()) };
    let source = Source::read(path, &file)?;
    let mut general: Section = source.parse()?;
    let sections = std::mem::take(&mut general.target);
    let general = general.over(Choices::default(), &source)?;
    let mut choices = general.clone();
    for (key, section) in sections {
        if let Some(nested) = section.target.keys().next() {
            return Err(source.mistake(nested.span().start, "a target's section cannot hold another target"));
        }
        if target.is_some() && key.get_ref().0.canonicalize().ok().as_deref() == target {
            choices = section.over(choices, &source)?;
        } else {
            // A mistake in another target's section is reported too.
            section.over(general.clone(), &source)?;
        }
    }
    // The auditdeck that called this one as its wrapper starts the services, and has proven a read-only `/src`.
    if super::serves_as_wrapper() {
        (choices.services.start, choices.writable) = (Vec::new(), None);
    }
    Ok(choices)
}

/// `None` only if nothing is there: a dangling symlink is a file that was meant to apply.
pub fn open(path: &Path) -> Result<Option<File>, Error> {
    match File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path) {
        Ok(file) if file.metadata().is_ok_and(|metadata| metadata.is_file()) => Ok(Some(file)),
        Ok(_) => Err(unreadable(path, files::ReadError::NotRegular)),
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(error) => Err(unreadable(path, error)),
    }
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Settings(format!("cannot read {}: {cause}", text::path(path)))
}

/// A TOML file whose mistakes are reported with their line.
pub struct Source {
    path: PathBuf,
    text: String,
}

impl Source {
    pub fn read(path: PathBuf, file: &File) -> Result<Self, Error> {
        let decoded =
            files::decode(files::read_capped(file, MAX_BYTES).map_err(|error| unreadable(&path, error))?);
        let source = Self { path, text: decoded.text };
        match decoded.damaged_at {
            Some(offset) => Err(source.mistake(offset, "this is not UTF-8")),
            None => Ok(source),
        }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        toml::from_str(&self.text)
            .map_err(|error| self.mistake(error.span().map_or(0, |span| span.start), error.message()))
    }

    fn mistake(&self, offset: usize, cause: &str) -> Error {
        let line = 1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        Error::Settings(format!("{}:{line}: {}", text::path(&self.path), text::one_line(cause)))
    }
}
