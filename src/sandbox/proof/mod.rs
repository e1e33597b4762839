//! The proof: a control counts only if it was observed on a probe that was launched like a real command.

pub mod agent;
mod cache;
mod isolation;
mod probe;
mod resources;
mod tree;

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketType};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use self::cache::Record;
use crate::base::log::LogError;
use crate::base::text;
use crate::sandbox::backend::Backend;
use crate::sandbox::dependencies::Dependencies;
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::cache_file::CacheFile;
use crate::sandbox::launch::Sandbox;
use crate::sandbox::mounts::{self, HostView, Warning};
use crate::sandbox::settings::{Consent, Settings, mount_check, policy};
use crate::sandbox::types::{
    Attachment, BackendKind, Control, Layering, Limits, NOBODY, Observation, Toolchain, Tree, Verdict,
};

/// Without it, Codex's `workspace-write` sandbox refuses the socket calls that a launch makes.
pub const CODEX_NETWORK_SETTING: &str = "sandbox_workspace_write.network_access=true";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub backend: BackendKind,
    /// All thirteen, in a fixed order.
    pub controls: Vec<Observation>,
    pub limits: Limits,
    /// `None` if the backend was not found.
    pub toolchain: Option<Toolchain>,
    /// The prepared dependencies that are mounted.
    #[serde(default)]
    pub dependencies: Vec<Dependencies>,
    /// Whether `/src` is a writable view or copy of the target.
    #[serde(default)]
    pub writable: bool,
    #[serde(default)]
    pub tree: Tree,
    pub attachment: Attachment,
    /// What the scan of the mounts found.
    pub warnings: Vec<Warning>,
    /// Why the backend cannot start and what to do. Every control is then unevaluated.
    pub obstacle: Option<String>,
    pub checked_at: jiff::Timestamp,
    pub cached: bool,
}

impl Proof {
    pub fn passes(&self) -> bool {
        self.shortfalls().next().is_none()
    }

    pub fn shortfalls(&self) -> impl Iterator<Item = &Observation> {
        self.controls.iter().filter(|control| control.result != Verdict::Pass)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    Fresh,
    /// The controls may come from the cache. The warnings are always current.
    Cached,
    /// For a launch that follows at once, and scans the mounts for its own warnings.
    CachedWithoutWarnings,
}

/// A proof, together with the sandbox that it is about.
#[derive(Clone, Debug)]
pub struct Proven {
    proof: Proof,
    sandbox: Result<Sandbox, Error>,
}

impl Proven {
    pub fn proof(&self) -> &Proof {
        &self.proof
    }

    /// The sandbox, if every control passed or the settings already consent to weaker limits.
    pub fn accept(&self) -> Result<Sandbox, Error> {
        let consent = self.sandbox.as_ref().map_or(Consent::Withheld, |sandbox| sandbox.settings.consent);
        self.admit(consent)
    }

    /// Like [`Self::accept`], after the user has answered its [`Error::NeedsConsent`] with yes.
    pub fn accept_weaker_limits(&self) -> Result<Sandbox, Error> {
        let is_forbidden = self.sandbox.as_ref().is_ok_and(|it| it.settings.consent == Consent::Forbidden);
        self.admit(if is_forbidden { Consent::Forbidden } else { Consent::Given })
    }

    fn admit(&self, consent: Consent) -> Result<Sandbox, Error> {
        let sandbox = self.sandbox.clone()?;
        let list = |controls: &[&Observation]| -> String {
            controls.iter().map(|control| format!("\n  {}: {}", control.name, control.evidence)).collect()
        };
        let (weaker, failed): (Vec<_>, Vec<_>) =
            self.proof.shortfalls().partition(|it| may_be_consented_to(it));
        match consent {
            _ if !failed.is_empty() => Err(Error::Unproven(format!(
                "the {} sandbox did not pass its check, so nothing was run:{}",
                self.proof.backend,
                list(&failed)
            ))),
            Consent::Withheld if !weaker.is_empty() => Err(Error::NeedsConsent(format!(
                "some limits are weaker or unevaluated here; to run all the same, pass --allow-weaker-limits \
                 or set `allow_weaker_limits = true` in sandbox.toml:{}",
                list(&weaker)
            ))),
            Consent::Forbidden if !weaker.is_empty() => {
                Err(Error::Unproven(format!("{}:{}", policy::forbids("weaker limits"), list(&weaker))))
            }
            _ => Ok(Sandbox { weaker: weaker.iter().map(|control| control.name).collect(), ..sandbox }),
        }
    }
}

fn may_be_consented_to(control: &Observation) -> bool {
    control.name.is_limit() && control.result == Verdict::Unevaluated
}

/// Blocks for seconds unless the proof is cached. A backend that cannot start still gives a proof, with its
/// `obstacle`.
pub fn prove(settings: &Settings, attachment: Attachment, freshness: Freshness) -> Result<Proven, Error> {
    let mut empty_dir = None;
    let target = match settings.copy.as_ref().or(settings.target.as_ref()) {
        Some(target) => target.clone(),
        None => {
            mount_check::check_mount(empty_dir.insert(empty_target().during("make an empty target")?).path())?
        }
    };
    if settings.writable && settings.backend == BackendKind::Wrapper {
        return Err(Error::Settings(
            "an outside wrapper cannot offer a writable /src; use --backend bubblewrap, docker or podman"
                .into(),
        ));
    }
    // The command gets the owner's rights to a writable tree.
    let read_as_they_are = [&target].into_iter().filter(|_| !settings.writable).chain(&settings.toolchain);
    read_as_they_are.into_iter().try_for_each(|it| require_readable(it, settings.backend))?;
    let mut proof = Proof {
        backend: settings.backend,
        controls: Vec::new(),
        limits: settings.limits,
        toolchain: None,
        dependencies: settings.prepared.dependencies().cloned().collect(),
        writable: settings.writable,
        tree: Tree::Bound,
        attachment,
        warnings: Vec::new(),
        obstacle: None,
        checked_at: jiff::Timestamp::now(),
        cached: false,
    };
    let sandbox = require_sockets().and_then(|()| Backend::find(settings)).and_then(|backend| {
        proof.toolchain = Some(backend.toolchain.clone());
        // A probe may run with weaker limits, which its result then shows.
        let weaker = Control::iter().filter(|control| control.is_limit()).collect();
        let has_layers = settings.writable || settings.prepared.dependencies().next().is_some();
        let layering = if has_layers && mounts::may_overlay(&target, settings) {
            Layering::Overlay
        } else {
            Layering::Copy
        };
        let additions = settings.prepared.additions(&target, false);
        let (settings, first_additions) = (settings.clone(), Arc::default());
        let mut sandbox =
            Sandbox { settings, target, backend, attachment, layering, first_additions, weaker, agent: None };
        let entry = empty_dir.is_none().then(|| cache::file_of(&sandbox, &additions)).flatten();
        fill_controls(&mut proof, &mut sandbox, entry.as_ref(), freshness)?;
        if proof.cached && freshness == Freshness::CachedWithoutWarnings {
            sandbox.first_additions = Arc::new(Mutex::new(Some(additions)));
        }
        Ok(sandbox)
    });
    let sandbox = match sandbox {
        Ok(_) if empty_dir.is_some() => Err(Error::Settings("a launch needs a target".into())),
        Err(error @ (Error::Unavailable(_) | Error::Broken(_))) => {
            let unevaluated = |name| Judgement::Unevaluated("the backend did not start".into()).of(name);
            (proof.controls, proof.obstacle) =
                (Control::iter().map(unevaluated).collect(), Some(error.to_string()));
            Err(error)
        }
        other => Ok(other?),
    };
    let not_passed: Vec<_> = proof.shortfalls().map(|control| control.name.to_string()).collect();
    let (backend, target) = (proof.backend, settings.target().map(text::path));
    tracing::info!(%backend, target, cached = proof.cached, ?not_passed, obstacle = proof.obstacle, "proof");
    Ok(Proven { proof, sandbox })
}

/// An outer sandbox that forbids sockets would otherwise fail some later step, without naming the cause.
fn require_sockets() -> Result<(), Error> {
    match rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None) {
        Err(Errno::PERM) => Err(Error::Unavailable(format!(
            "auditdeck is itself inside a sandbox that forbids sockets, so it cannot build its own. If that is \
             Codex's workspace-write sandbox, start Codex with `-c {CODEX_NETWORK_SETTING}`. The target's code \
             still gets no network"
        ))),
        _ => Ok(()),
    }
}

fn empty_target() -> std::io::Result<tempfile::TempDir> {
    let dir = tempfile::TempDir::with_prefix("auditdeck-check-")?;
    std::fs::set_permissions(&dir, Permissions::from_mode(0o755)).map(|()| dir)
}

fn require_readable(dir: &Path, backend: BackendKind) -> Result<(), Error> {
    let is_closed =
        |it: std::fs::Metadata| it.mode() & 0o005 != 0o005 && it.uid() != NOBODY && it.gid() != NOBODY;
    if mounts::is_read_by_another_user(backend) && dir.metadata().is_ok_and(is_closed) {
        let dir = text::path(dir);
        return Err(Error::MountRefused(format!(
            "the sandbox's user ({NOBODY}) may not read {dir}; allow it with `chmod -R o+rX {}`",
            shell_words::quote(&dir)
        )));
    }
    Ok(())
}

/// Fills in the controls, from the cache or by probing, and settles whether the sandbox uses overlays.
fn fill_controls(
    proof: &mut Proof,
    sandbox: &mut Sandbox,
    entry: Option<&CacheFile>,
    freshness: Freshness,
) -> Result<(), Error> {
    let is_whole = |record: &Record| record.controls.iter().map(|control| control.name).eq(Control::iter());
    let from_cache = || entry.filter(|_| freshness != Freshness::Fresh)?.read().filter(is_whole);
    let mut _lock = None;
    if let Some(record) = from_cache().or_else(|| {
        _lock = entry?.lock();
        from_cache()
    }) {
        (proof.controls, proof.checked_at, proof.cached) = (record.controls, record.checked_at, true);
        (proof.tree, sandbox.layering) = (record.tree, record.layering);
        if freshness == Freshness::Cached {
            proof.warnings = sandbox.scan(false)?.warnings;
        }
        return Ok(());
    }
    entry.inspect(|entry| entry.forget());
    let (controls, view) = match run_probes(sandbox) {
        // The kernel, a file system or AppArmor may refuse an overlay. If the cause was another, it comes again.
        Err(error @ (Error::Unavailable(_) | Error::Broken(_))) if sandbox.layering == Layering::Overlay => {
            tracing::info!("copying, since the probe did not start with an overlay: {error}");
            sandbox.layering = Layering::Copy;
            run_probes(sandbox)?
        }
        other => other?,
    };
    (proof.controls, proof.tree, proof.warnings) = (controls, view.tree(), view.warnings);
    // A failure is not cached, since a busy machine may have caused it.
    if let Some(entry) = entry.filter(|_| proof.shortfalls().all(|control| control.weaker)) {
        let (checked_at, controls) = (proof.checked_at, proof.controls.clone());
        entry
            .write(&Record { checked_at, controls, layering: sandbox.layering, tree: proof.tree })
            .or_log("cache the proof");
    }
    Ok(())
}

fn run_probes(sandbox: &Sandbox) -> Result<(Vec<Observation>, HostView), Error> {
    let (result, deadline) = probe::run_both(sandbox, "")?;
    let judge = |control| match control {
        Control::Network => result.network(),
        Control::Environment => result.environment(),
        Control::TargetReadonly => result.target_readonly(),
        Control::ToolchainReadonly => result.toolchain_readonly(),
        Control::ScratchOnly => result.scratch_only(),
        Control::HostHidden => result.host_hidden(),
        Control::Privileges => result.privileges(),
        Control::Cpu | Control::Memory | Control::Processes => result.cgroup_limit(control),
        Control::FileSize => result.file_size(),
        Control::Disk => result.disk(),
        Control::WallClock => result.wall_clock(&deadline, sandbox.settings.limits.wall_clock),
    };
    Ok((Control::iter().map(|control| judge(control).of(control)).collect(), result.plan.view))
}

/// A verdict with its evidence.
enum Judgement {
    Pass(String),
    Fail(String),
    Unevaluated(String),
    Weaker(String),
}

impl Judgement {
    fn of<Name>(self, name: Name) -> Observation<Name> {
        let weaker = matches!(self, Self::Weaker(_));
        let (result, evidence) = match self {
            Self::Pass(evidence) => (Verdict::Pass, evidence),
            Self::Fail(evidence) => (Verdict::Fail, evidence),
            Self::Unevaluated(evidence) | Self::Weaker(evidence) => (Verdict::Unevaluated, evidence),
        };
        Observation {
            name,
            result,
            weaker,
            evidence: text::one_line(&text::shorten(&evidence, 500)).into_owned(),
        }
    }
}
