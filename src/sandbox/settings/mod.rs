//! Merges flags, environment and configuration, in that order of precedence, and checks the result against
//! the system policy.

pub mod config;
mod for_agent;
mod for_prepare;
pub mod mount_check;
pub mod policy;
pub mod remembered;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use self::config::{Choices, Variable};
use self::policy::Policy;
use self::remembered::Remembered;
use crate::base::text;
use crate::sandbox::dependencies::PreparedSet;
use crate::sandbox::error::Error;
use crate::sandbox::host::process;
use crate::sandbox::services::Services;
use crate::sandbox::types::{BackendKind, DEFAULT_IMAGE, Environment, Limits};

pub const IMAGE_VARIABLE: &str = "AUDIT_IMAGE";

/// Set for a wrapper, which may be auditdeck again and configured to call that same wrapper.
pub const NESTING_VARIABLE: &str = "AUDITDECK_IN_WRAPPER";

const BASE_ENVIRONMENT: [(&str, &str); 3] =
    [("PATH", "/usr/local/bin:/usr/bin:/bin"), ("HOME", "/scratch"), ("TMPDIR", "/scratch")];

/// Without it, Ruby, Java and PostgreSQL take text for ASCII. An outside wrapper is not expected to set it.
const LOCALE: (&str, &str) = ("LANG", "C.UTF-8");

/// The sandbox that a target would get. It is not proven yet.
#[derive(Clone, Debug)]
pub struct Settings {
    /// `None` stands for an empty directory, which is enough for a check.
    pub(super) target: Option<PathBuf>,
    /// What is mounted in the target's place.
    pub(super) copy: Option<PathBuf>,
    pub(super) backend: BackendKind,
    pub(super) image: String,
    pub(super) runtime: Option<String>,
    pub(super) wrapper: Option<PathBuf>,
    pub(super) environment: Environment,
    pub(super) toolchain: Vec<PathBuf>,
    pub(super) prepared: PreparedSet,
    pub(super) services: Services,
    pub(super) limits: Limits,
    pub(super) writable: bool,
    pub(super) may_use_overlayfs: bool,
    pub(super) consent: Consent,
    /// Under a system policy, the caller's `PATH` and engine variables are ignored.
    pub(super) under_policy: bool,
}

/// Whether the user accepts weaker limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    Given,
    Withheld,
    Forbidden,
}

impl Settings {
    pub fn load(target: Option<&Path>, flags: Choices) -> Result<Self, Error> {
        let target = target.map(mount_check::check_mount).transpose()?;
        let configured = config::load(target.as_deref())?;
        Self::merge(target, flags, configured, Limits::default())
    }

    /// For `audit-sandbox`, whose callers expect a container when they name an image.
    pub fn load_for_drop_in(target: &Path) -> Result<Self, Error> {
        Self::load(Some(target), Self::drop_in_flags())
    }

    pub fn drop_in_flags() -> Choices {
        Choices { image: image_variable(), ..Choices::default() }
    }

    pub fn allows_weaker_limits(&self) -> bool {
        self.consent == Consent::Given
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The target's canonical path.
    pub fn target(&self) -> Option<&Path> {
        self.target.as_deref()
    }

    fn merge(
        target: Option<PathBuf>,
        mut flags: Choices,
        configured: Choices,
        defaults: Limits,
    ) -> Result<Self, Error> {
        let policy = Policy::load()?;
        let under_policy = policy.is_some();
        let usual = configured.backend.or(policy.as_ref().and_then(Policy::default_backend));
        if flags.image.is_some() || flags.runtime.is_some() {
            if flags.backend == Some(BackendKind::Bubblewrap) {
                return Err(Error::Settings(
                    "bubblewrap takes no image or runtime; use --backend docker".into(),
                ));
            }
            if flags.backend.is_none() && flags.wrapper.is_none() {
                let other = usual.filter(|backend| *backend != BackendKind::Bubblewrap);
                flags.backend = Some(other.unwrap_or_else(|| installed_engine(under_policy)));
            }
        }
        if flags.wrapper.is_some() && flags.backend.is_some_and(|backend| backend != BackendKind::Wrapper) {
            return Err(Error::Settings("--wrapper cannot be combined with another backend".into()));
        }
        let mut choices =
            flags.over(Choices { image: image_variable(), ..Choices::default() }.over(configured));
        let native = || {
            if cfg!(target_os = "linux") { BackendKind::Bubblewrap } else { installed_engine(under_policy) }
        };
        let backend = choices.backend.or(usual).unwrap_or_else(native);

        // Called as someone's wrapper, we must give exactly what their proof expects.
        let may_add = backend != BackendKind::Wrapper && !serves_as_wrapper();
        let remembered = match &target {
            Some(target) if may_add && backend == BackendKind::Bubblewrap => {
                Remembered::of(target, choices.offered_toolchains.take(), policy.as_ref())?
            }
            _ => Remembered::default(),
        };
        choices.toolchain.extend(remembered.directories.iter().cloned());
        choices.toolchain =
            choices.toolchain.iter().map(|it| mount_check::check_toolchain(it)).collect::<Result<_, _>>()?;
        choices.toolchain.sort();
        choices.toolchain.dedup_by(|inner, outer| inner.starts_with(outer));
        choices.wrapper = match backend {
            BackendKind::Wrapper => Some(find_wrapper(&choices, target.as_deref())?),
            _ => None,
        };
        let limits = match &policy {
            Some(policy) => policy.admit(backend, &choices, target.as_deref(), defaults)?,
            None => choices.limits.or(defaults),
        };
        limits.require_usable()?;
        let mounts_prepared = may_add && choices.dependencies != Some(false);
        let mut prepared =
            target.as_deref().filter(|_| mounts_prepared).map(PreparedSet::of).unwrap_or_default();
        if !prepared.usable.is_empty() && policy.as_ref().is_some_and(|it| !it.allows_dependencies()) {
            prepared =
                PreparedSet { usable: Vec::new(), unusable: vec![forbidden_dependencies().to_string()] };
        }
        let image = choices.image.or(policy.as_ref().and_then(Policy::default_image));
        let consent = match choices.allow_weaker_limits {
            _ if policy.is_some_and(|policy| !policy.allows_weaker_limits()) => Consent::Forbidden,
            Some(true) => Consent::Given,
            _ => Consent::Withheld,
        };
        let base = BASE_ENVIRONMENT.into_iter().chain(may_add.then_some(LOCALE));
        let mut environment = base.map(|(name, value)| (name.to_owned(), value.into())).collect();
        add_variables(&mut environment, &choices.env);
        remembered.add_variables(&mut environment);
        prepared.add_variables(&mut environment);
        let services = Services::chosen(&choices.services, backend)?;
        let Choices { runtime, wrapper, toolchain, .. } = choices;
        let image = image.unwrap_or_else(|| DEFAULT_IMAGE.to_owned());
        Ok(Self {
            target,
            copy: None,
            backend,
            image,
            runtime,
            wrapper,
            environment,
            toolchain,
            prepared,
            services,
            limits,
            writable: choices.writable == Some(true),
            may_use_overlayfs: choices.overlayfs != Some(false),
            consent,
            under_policy,
        })
    }

    /// Mounts `copy` in the target's place. Configuration and policy stay those of the target itself.
    pub fn mounting_copy(self, copy: &Path) -> Result<Self, Error> {
        let Some(target) = &self.target else {
            return Err(Error::Settings("a copy needs a target".into()));
        };
        let mut engines = ["bwrap", "docker", "podman"]
            .into_iter()
            .flat_map(|name| process::candidates(name, self.under_policy));
        if let Some(found) = engines.find(|it| it.canonicalize().is_ok_and(|it| it.starts_with(target))) {
            let found = text::path(&found);
            return Err(Error::MountRefused(format!(
                "{found} lies in the target; take its directory off PATH"
            )));
        }
        Ok(Self { copy: Some(mount_check::check_mount(copy)?), ..self })
    }
}

/// Whether another auditdeck has called this one as its outside wrapper.
pub fn serves_as_wrapper() -> bool {
    std::env::var_os(NESTING_VARIABLE).is_some()
}

/// A name that is not set here stays unset inside.
pub fn add_variables(environment: &mut Environment, variables: &[Variable]) {
    for Variable { name, value } in variables {
        let value = value.as_ref().map(OsString::from).or_else(|| env::var_os(name));
        environment.extend(value.map(|value| (name.clone(), value)));
    }
}

fn forbidden_dependencies() -> Error {
    policy::forbids("prepared dependencies, for which it needs `dependencies = true`")
}

fn image_variable() -> Option<String> {
    let image = env::var_os(IMAGE_VARIABLE).filter(|image| !image.is_empty())?;
    Some(image.to_string_lossy().into_owned())
}

fn installed_engine(under_policy: bool) -> BackendKind {
    let has = |program| process::find(program, under_policy, None).is_some();
    if !has("docker") && has("podman") { BackendKind::Podman } else { BackendKind::Docker }
}

/// Symlinks in the path are kept, because a program may act on the name that it is called by.
fn find_wrapper(choices: &Choices, target: Option<&Path>) -> Result<PathBuf, Error> {
    let Some(given) = &choices.wrapper else {
        return Err(Error::Settings(
            "the wrapper backend needs --wrapper PATH, or `wrapper` in sandbox.toml".into(),
        ));
    };
    let refusal =
        |cause: &str| Error::Settings(format!("cannot use the wrapper {}: {cause}", text::path(given)));
    if !choices.env.is_empty() || !choices.toolchain.is_empty() {
        return Err(refusal("an outside wrapper cannot offer extra variables or toolchain directories"));
    }
    let on_path = given.to_str().filter(|name| !name.contains('/') && !given.exists());
    let path = on_path.and_then(|name| process::find(name, false, target)).unwrap_or_else(|| given.clone());
    let resolved = path.canonicalize().map_err(|error| refusal(&error.to_string()))?;
    if target.is_some_and(|target| resolved.starts_with(target)) {
        return Err(refusal("it lies in the target, and would run outside any sandbox"));
    }
    if !process::is_program(&resolved) {
        return Err(refusal("it is not an executable file"));
    }
    std::path::absolute(path).map_err(|error| refusal(&error.to_string()))
}
