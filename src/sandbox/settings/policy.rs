//! The administrator's cap on what configuration, flags and environment may loosen.
//!
//! Whatever the file does not allow stays at its default, so an empty file is the strictest policy.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::config::{self, Choices, Source};
use crate::base::text;
use crate::sandbox::error::{Error, InvalidValue};
use crate::sandbox::types::{BackendKind, DEFAULT_IMAGE, LimitChoices, Limits, NOBODY, POLICY_DIR};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    backends: Option<Vec<BackendKind>>,
    images: Option<Vec<String>>,
    runtimes: Vec<String>,
    wrappers: Vec<FixedPath>,
    env: Vec<String>,
    toolchain: Vec<FixedPath>,
    targets: Option<Vec<FixedPath>>,
    allow_weaker_limits: bool,
    dependencies: bool,
    limits: LimitChoices,
}

/// Neither `~` nor symlinks are resolved in it, since the caller may control both.
#[derive(Deserialize)]
#[serde(try_from = "PathBuf")]
struct FixedPath(PathBuf);

impl TryFrom<PathBuf> for FixedPath {
    type Error = InvalidValue;

    fn try_from(path: PathBuf) -> Result<Self, InvalidValue> {
        if path.is_absolute() {
            Ok(Self(path))
        } else {
            Err(InvalidValue(format!("{path:?} must start with /")))
        }
    }
}

pub fn file() -> PathBuf {
    Path::new(POLICY_DIR).join(config::FILE_NAME)
}

/// In a user namespace that does not map root, such as Codex's sandbox, root's files show as user 65534's.
fn is_root(owner: u32) -> bool {
    let root_is_unmapped = || {
        Path::new("/usr").metadata().is_ok_and(|usr| usr.uid() == NOBODY)
            && rustix::process::geteuid().as_raw() != NOBODY
    };
    owner == 0 || (owner == NOBODY && root_is_unmapped())
}

impl Policy {
    pub fn load() -> Result<Option<Self>, Error> {
        let (dir, path) = (Path::new(POLICY_DIR), file());
        let Some(file) = config::open(&path)? else { return Ok(None) };
        let is_roots = |metadata: Metadata| is_root(metadata.uid()) && metadata.mode() & 0o022 == 0;
        if !(file.metadata().is_ok_and(is_roots) && dir.metadata().is_ok_and(is_roots)) {
            let path = text::path(&path);
            return Err(Error::Settings(format!(
                "{path} and its directory must belong to root, and be writable by nobody else"
            )));
        }
        Source::read(path, &file)?.parse().map(Some)
    }

    pub fn default_backend(&self) -> Option<BackendKind> {
        self.backends.as_ref()?.first().copied()
    }

    pub fn default_image(&self) -> Option<String> {
        self.images.as_ref()?.first().cloned()
    }

    pub fn allows_weaker_limits(&self) -> bool {
        self.allow_weaker_limits
    }

    pub fn allows_dependencies(&self) -> bool {
        self.dependencies
    }

    /// `dir` must be resolved already.
    pub fn admit_toolchain(&self, dir: &Path) -> Result<(), Error> {
        if lies_in(&self.toolchain, dir) {
            return Ok(());
        }
        let all = self.toolchain.iter().map(|it| it.0.as_path()).chain([dir]);
        let line = toml::Value::from(all.map(|it| it.to_string_lossy().into_owned()).collect::<Vec<_>>());
        Err(forbids(&format!(
            "the toolchain directory {}, for which it needs `toolchain = {line}`",
            dir.display()
        )))
    }

    /// The limits that apply, if all of `choices` is allowed. Its paths must be resolved already.
    pub fn admit(
        &self,
        backend: BackendKind,
        choices: &Choices,
        target: Option<&Path>,
        defaults: Limits,
    ) -> Result<Limits, Error> {
        if self.backends.as_ref().is_some_and(|allowed| !allowed.contains(&backend)) {
            return Err(forbids(&format!("the {backend} backend")));
        }
        if let Some(image) = choices.image.as_ref().filter(|_| backend != BackendKind::Bubblewrap)
            && !self.images.as_ref().map_or(image == DEFAULT_IMAGE, |allowed| allowed.contains(image))
        {
            return Err(forbids(&format!("the image {image}")));
        }
        if let Some(runtime) = choices.runtime.as_ref().filter(|runtime| !self.runtimes.contains(runtime)) {
            return Err(forbids(&format!("the runtime {runtime}")));
        }
        if let Some(wrapper) = choices.wrapper.as_ref().filter(|_| backend == BackendKind::Wrapper)
            && !self.wrappers.iter().any(|allowed| allowed.0 == *wrapper)
        {
            return Err(forbids(&format!("the wrapper {}", wrapper.display())));
        }
        if let Some(variable) = choices.env.iter().find(|variable| !self.env.contains(&variable.name)) {
            return Err(forbids(&format!("the variable {}", variable.name)));
        }
        choices.toolchain.iter().try_for_each(|dir| self.admit_toolchain(dir))?;
        if let (Some(allowed), Some(target)) = (&self.targets, target)
            && !lies_in(allowed, target)
        {
            return Err(forbids(&format!("the target {}", target.display())));
        }
        if choices.allow_weaker_limits == Some(true) && !self.allow_weaker_limits {
            return Err(forbids("weaker limits"));
        }
        choices
            .limits
            .within(defaults, self.limits.or(Limits::default()))
            .map_err(|excess| forbids(&excess.0))
    }
}

fn lies_in(dirs: &[FixedPath], path: &Path) -> bool {
    dirs.iter().any(|it| path.starts_with(&it.0))
}

pub fn forbids(what: &str) -> Error {
    Error::Settings(format!("{POLICY_DIR}/{} does not allow {}", config::FILE_NAME, text::one_line(what)))
}
