//! The sandboxes in which `sandbox prepare` fetches and builds.

use std::env;
use std::path::{Path, PathBuf};

use super::config::{self, Choices, Variable};
use super::policy::Policy;
use super::{Settings, forbidden_dependencies, mount_check};
use crate::sandbox::dependencies::PreparedSet;
use crate::sandbox::error::Error;
use crate::sandbox::network::routes::Routes;
use crate::sandbox::types::{BackendKind, Limits, TARGET};

/// The configured variables that a fetch keeps. They find a toolchain or its certificates, and hold no secret.
const FETCH_VARIABLES: &[&str] = &[
    "PATH",
    "LD_LIBRARY_PATH",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "GOROOT",
    "SSL_CERT_FILE",
    "CARGO_HTTP_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
];

impl Settings {
    /// For fetching a target's dependencies: its backend and toolchain, but limits of its own and no secrets.
    pub fn load_for_fetch(target: &Path, mut flags: Choices) -> Result<(Self, Routes), Error> {
        if Policy::load()?.is_some_and(|policy| !policy.allows_dependencies()) {
            return Err(forbidden_dependencies());
        }
        let is_kept = |variable: &Variable| FETCH_VARIABLES.contains(&variable.name.as_str());
        if let Some(Variable { name, .. }) = flags.env.iter().find(|variable| !is_kept(variable)) {
            let kept = FETCH_VARIABLES.join(", ");
            return Err(Error::Settings(format!("a fetch gets no {name}; it can have only {kept}")));
        }
        let target = mount_check::check_mount(target)?;
        let mut configured = config::load(Some(&target))?;
        configured.env.retain(is_kept);
        (configured.limits, configured.services) = Default::default();
        (flags.dependencies, flags.writable) = (Some(false), Some(false));
        let routes = std::mem::take(&mut flags.routes).over(std::mem::take(&mut configured.routes));
        let mut settings = Self::merge(Some(target), flags, configured, Limits::for_fetch())?;
        if settings.backend == BackendKind::Wrapper {
            return Err(Error::Settings(
                "an outside wrapper can neither fetch nor mount dependencies; \
                 use --backend bubblewrap, docker or podman"
                    .into(),
            ));
        }
        // A search path that leads into the target would have its programs do the fetching.
        let is_outside = |dir: &PathBuf| dir.is_absolute() && !dir.starts_with(TARGET);
        for (_, value) in settings
            .environment
            .iter_mut()
            .filter(|(name, _)| !["RUSTUP_TOOLCHAIN", "LANG"].contains(&name.as_str()))
        {
            *value = env::join_paths(env::split_paths(value).filter(is_outside)).unwrap_or_default();
        }
        settings.environment.retain(|_, value| !value.is_empty());
        Ok((settings, routes))
    }

    /// A fetch's settings, with a writable `/src` and these dependencies.
    pub(in crate::sandbox) fn writable_with(&self, prepared: PreparedSet) -> Self {
        let mut environment = self.environment.clone();
        prepared.add_variables(&mut environment);
        Self { writable: true, environment, prepared, ..self.clone() }
    }
}
