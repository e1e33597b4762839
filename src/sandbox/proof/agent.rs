//! The proof of a coding agent's container. It uses the sandbox's probes, and tries the container's ways out.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use strum::IntoEnumIterator;

use super::Judgement::{self, Fail, Pass, Unevaluated, Weaker};
use super::isolation::some;
use super::probe::{self, Deadline, ProbeResult};
use super::{require_readable, require_sockets};
use crate::base::text;
use crate::sandbox::backend::Backend;
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::mountinfo;
use crate::sandbox::launch::Sandbox;
use crate::sandbox::mounts::Warning;
use crate::sandbox::mounts::agent::{Layout, give_to_agent};
use crate::sandbox::settings::{Consent, Settings, policy};
use crate::sandbox::types::{
    Attachment, BackendKind, Control, Environment, Layering, Limits, Observation, TARGET, Verdict,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ContainerControl {
    Files,
    Network,
    Credential,
    TargetCode,
    TargetSettings,
    Privileges,
    Limits,
}

/// A container that is not proven yet.
pub struct Container {
    pub target: PathBuf,
    pub layout: Layout,
    pub environment: Environment,
    pub limits: Limits,
    pub attachment: Attachment,
    /// The directories that are of no use unless the agent can read them, besides the target.
    pub needed: Vec<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct ContainerProof {
    pub controls: Vec<Observation<ContainerControl>>,
    pub warnings: Vec<Warning>,
    /// Why the container cannot start and what to do. Every control is then unevaluated.
    pub obstacle: Option<String>,
    #[serde(skip)]
    sandbox: Result<Sandbox, Error>,
}

impl Container {
    /// Blocks for seconds. `settings` are those of the target's sandbox. The servers behind the sockets must be running.
    pub fn prove(self, settings: &Settings) -> Result<ContainerProof, Error> {
        let Self { target, layout, environment, limits, attachment, needed } = self;
        limits.require_usable()?;
        needed.iter().chain([&target]).try_for_each(|it| require_readable(it, BackendKind::Bubblewrap))?;
        for dir in &layout.writable {
            give_to_agent(&dir.source).during(&format!("hand over {}", text::path(&dir.source)))?;
        }
        let (settings, layout) = (settings.for_agent(environment, limits), Arc::new(layout));
        let probed = require_sockets().and_then(|()| Backend::find(&settings)).and_then(|backend| {
            let sandbox = Sandbox {
                settings,
                target,
                backend,
                attachment,
                layering: Layering::Copy,
                first_additions: Arc::default(),
                weaker: Control::iter().filter(|control| control.is_limit()).collect(),
                agent: Some(layout.clone()),
            };
            Ok((probe::run_both(&sandbox, &script(&sandbox.target, &layout))?, sandbox))
        });
        let proof = match probed {
            Ok(((result, deadline), mut sandbox)) => {
                // The container promises no limit on CPU.
                sandbox.weaker.retain(|limit| match limit {
                    Control::Memory | Control::Processes => matches!(result.cgroup_limit(*limit), Weaker(_)),
                    other => *other == Control::Cpu,
                });
                let probe = AgentProbe { result: &result, layout: &layout, sandbox: &sandbox, deadline };
                let controls = ContainerControl::iter().map(|name| probe.judge(name).of(name)).collect();
                let warnings = result.plan.view.warnings;
                ContainerProof { controls, warnings, obstacle: None, sandbox: Ok(sandbox) }
            }
            Err(error @ (Error::Unavailable(_) | Error::Broken(_))) => {
                // No other backend can hold an agent.
                let cause = error.to_string().replace(", or use --backend docker or podman", "");
                let cause = cause.replace("; use --backend docker or podman", "");
                let unevaluated = |name| Unevaluated("the container did not start".into()).of(name);
                ContainerProof {
                    controls: ContainerControl::iter().map(unevaluated).collect(),
                    warnings: Vec::new(),
                    obstacle: Some(cause.clone()),
                    sandbox: Err(Error::Unavailable(cause)),
                }
            }
            Err(error) => return Err(error),
        };
        let not_passed: Vec<_> = proof.shortfalls().map(|control| control.name.to_string()).collect();
        tracing::info!(?not_passed, obstacle = proof.obstacle, "proof of the agent's container");
        Ok(proof)
    }
}

impl ContainerProof {
    pub fn shortfalls(&self) -> impl Iterator<Item = &Observation<ContainerControl>> {
        self.controls.iter().filter(|control| control.result != Verdict::Pass)
    }

    /// What launches the agent. A credential inside was the caller's own choice, and weaker limits need consent.
    pub fn accept(&self) -> Result<Sandbox, Error> {
        let sandbox = self.sandbox.clone()?;
        let line = |it: &Observation<_>| format!("\n  {}: {}", it.name, it.evidence);
        let failed: String = self.shortfalls().filter(|it| !it.weaker).map(line).collect();
        let weaker: String =
            self.shortfalls().filter(|it| it.name == ContainerControl::Limits).map(line).collect();
        match sandbox.settings.consent {
            _ if !failed.is_empty() => Err(Error::Unproven(format!(
                "the agent's container did not pass its check, so the agent was not started:{failed}"
            ))),
            Consent::Withheld if !weaker.is_empty() => Err(Error::NeedsConsent(format!(
                "the container's limits are weaker here; to start all the same, pass --allow-weaker-limits or set \
                 `allow_weaker_limits = true` in sandbox.toml:{weaker}"
            ))),
            Consent::Forbidden if !weaker.is_empty() => {
                Err(Error::Unproven(format!("{}:{weaker}", policy::forbids("weaker limits"))))
            }
            _ => Ok(sandbox),
        }
    }
}

fn script(target: &Path, layout: &Layout) -> String {
    let files: Vec<_> = layout.files.iter().map(|(path, _)| path.to_string_lossy()).collect();
    let variables = [
        ("target", target.to_string_lossy()),
        ("wrapper", layout.wrapper.0.to_string_lossy()),
        ("auditdeck", layout.wrapper.1.to_string_lossy()),
        ("proxy", layout.proxy.port.to_string().into()),
        ("gateway", layout.gateway.as_ref().map(|it| it.port.to_string()).unwrap_or_default().into()),
        ("files", files.join(" ").into()),
    ];
    let lines = variables.map(|(name, value)| format!("{name}={}\n", shell_words::quote(&value)));
    lines.concat() + include_str!("agent.sh")
}

struct AgentProbe<'a> {
    result: &'a ProbeResult,
    layout: &'a Layout,
    sandbox: &'a Sandbox,
    deadline: Deadline,
}

/// The worst of several judgements, with the evidence of all that are as bad.
fn worst(judgements: impl IntoIterator<Item = Judgement>) -> Judgement {
    let mut evidence: [Vec<String>; 4] = Default::default();
    for judgement in judgements {
        match judgement {
            Fail(text) => evidence[0].push(text),
            Unevaluated(text) => evidence[1].push(text),
            Weaker(text) => evidence[2].push(text),
            Pass(text) => evidence[3].push(text),
        }
    }
    let kinds: [fn(String) -> Judgement; 4] = [Fail, Unevaluated, Weaker, Pass];
    let first = kinds.into_iter().zip(evidence).find(|(_, texts)| !texts.is_empty());
    first.map_or(Unevaluated("nothing was probed".into()), |(kind, texts)| kind(texts.join("; ")))
}

impl AgentProbe<'_> {
    fn judge(&self, control: ContainerControl) -> Judgement {
        let result = self.result;
        match control {
            ContainerControl::Files => worst([self.mounts(), result.host_hidden()]),
            ContainerControl::Network => worst([result.network(), self.proxy()]),
            ContainerControl::Credential => self.credential(),
            ContainerControl::TargetCode => self.broker(),
            ContainerControl::TargetSettings => self.settings(),
            ContainerControl::Privileges => result.privileges(),
            ContainerControl::Limits => worst([
                result.cgroup_limit(Control::Memory),
                result.cgroup_limit(Control::Processes),
                result.wall_clock(&self.deadline, self.sandbox.settings.limits.wall_clock),
            ]),
        }
    }

    fn mounts(&self) -> Judgement {
        let (mounts, view) = (self.result.mounts(), &self.result.plan.view);
        let on_top = || mounts.iter().filter(|it| mountinfo::holding(&mounts, &it.point) == Some(it));
        let is_private = |mount: &mountinfo::MountEntry| {
            (mount.point == Path::new("/tmp") && mount.kind == "tmpfs" && mount.root == Path::new("/"))
                || (mount.point == Path::new("/proc") && mount.kind == "proc")
                || mount.point.starts_with("/.sandbox/dev")
        };
        let too_writable: Vec<_> = on_top()
            .filter(|it| !it.read_only && !is_private(it) && !view.is_bound_writable(&it.point))
            .map(|it| text::path(&it.point))
            .collect();
        let is_written = |dir: &Path| {
            self.result.inside.all("writable").any(|line| line.rsplit('\t').next() == dir.to_str())
        };
        let unwritable: Vec<_> = (self.layout.writable.iter())
            .filter(|dir| !is_written(&dir.inside))
            .map(|dir| text::path(&dir.inside))
            .collect();
        let is_planned = |point: &Path| {
            let system = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/proc"];
            let mut planned = view.mounts.iter().map(|it| &*it.inside).chain(system.map(Path::new));
            point == Path::new("/") || planned.any(|dir| point.starts_with(dir))
        };
        let unplanned: Vec<_> = on_top()
            .filter(|it| !is_private(it) && !is_planned(&it.point))
            .map(|it| text::path(&it.point))
            .collect();
        match self.result.inside.one("folder") {
            _ if mounts.is_empty() => Unevaluated("its mounts could not be read".into()),
            _ if !too_writable.is_empty() => Fail(format!("mounted writable: {}", some(&too_writable))),
            _ if !unplanned.is_empty() => Fail(format!("it also has {}", some(&unplanned))),
            _ if !unwritable.is_empty() => Fail(format!("cannot be written: {}", some(&unwritable))),
            folder if folder != self.sandbox.target.to_str() => {
                Fail(format!("the working directory is {}, not the target", folder.unwrap_or("unknown")))
            }
            _ => Pass("only its output, its private home and its own /tmp are writable".into()),
        }
    }

    /// The status of the answer that the probe got on a port.
    fn answer(&self, fact: &'static str) -> Option<u16> {
        self.result.inside.one(fact)?.strip_prefix("HTTP/1.1 ")?.get(..3)?.parse().ok()
    }

    fn proxy(&self) -> Judgement {
        match self.answer("proxy") {
            Some(403) => Pass("the proxy refused it too".into()),
            Some(status) => Fail(format!("the proxy answered {status} for an address that is not listed")),
            None => Unevaluated("the proxy did not answer".into()),
        }
    }

    fn credential(&self) -> Judgement {
        match (self.result.environment(), &self.layout.gateway, self.answer("gateway")) {
            (Pass(_), None, _) => Weaker(
                "weaker: a subscription's login is inside, where the agent and what it runs can read it".into(),
            ),
            (Pass(_), _, Some(400..500)) => Pass(
                "no variable of the launcher is inside, and so no key; the gateway refused a path that is not the model's"
                    .into(),
            ),
            (Pass(_), _, Some(status)) => {
                Fail(format!("the gateway answered {status} for a path that is not the model's"))
            }
            (Pass(_), _, None) => Unevaluated("the gateway did not answer".into()),
            (other, ..) => other,
        }
    }

    fn broker(&self) -> Judgement {
        let outcome = |fact| self.result.inside.one(fact)?.split_once(' ');
        match (outcome("wrapped"), outcome("widened")) {
            (Some(("0", TARGET)), Some(("0", _))) => Fail("the broker accepted --toolchain".into()),
            (Some(("0", TARGET)), Some((_, refusal))) if refusal.contains("--toolchain") => {
                Pass("audit-sandbox ran a command in the sandbox, and the broker refused --toolchain".into())
            }
            (Some(("0", TARGET)), other) => Unevaluated(format!(
                "a launch with --toolchain failed for another reason: {}",
                other.unwrap_or_default().1
            )),
            (Some((status, output)), _) => {
                Fail(format!("audit-sandbox did not reach the sandbox (status {status}): {output}"))
            }
            (None, _) => Unevaluated("audit-sandbox could not be tried".into()),
        }
    }

    fn settings(&self) -> Judgement {
        let mounts = self.result.mounts();
        let is_intact = |(path, content): &&(PathBuf, String)| {
            let line = format!("{}  {}", text::sha256(content), path.display());
            self.result.inside.all("file").any(|found| found == line)
                && mountinfo::holding(&mounts, path).is_some_and(|mount| mount.read_only)
        };
        let changed: Vec<_> =
            self.layout.files.iter().filter(|it| !is_intact(it)).map(|(path, _)| text::path(path)).collect();
        match changed.is_empty() {
            true => {
                Pass("auditdeck's settings, which exclude the target's, are in place and read-only".into())
            }
            false => Fail(format!("missing, changed or writable: {}", some(&changed))),
        }
    }
}
