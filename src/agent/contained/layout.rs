//! What an agent's container holds, and where.
//!
//! Nothing is mounted in a directory that the agent can write, where it could leave a symlink for the next start.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context as _;

use super::job::{Credential, Job, Task, login_token};
use crate::agent::launcher::Context;
use crate::agent::{Agent, broker, gateway, skill, wrapper};
use crate::base::text;
use crate::sandbox::{self, Attachment, Bridge, Container, Layout, Placed};

/// The names in the directory that is mounted at [`GATE`].
pub const GATEWAY_SOCKET: &str = "gateway.sock";
pub const BROKER_SOCKET: &str = "broker.sock";
pub const PROXY_SOCKET: &str = "proxy.sock";
pub const REQUEST_FILE: &str = "request.md";

/// Inside the container of `settle`, the directory for the agent's drafts.
pub const DRAFTS_VARIABLE: &str = "AUDITDECK_DRAFTS";

pub const GATE: &str = "/.sandbox/gate";
pub const AUDITDECK_INSIDE: &str = "/.sandbox/bin/auditdeck";
pub const WRAPPER_INSIDE: &str = "/.sandbox/bin/audit-sandbox";
const PROGRAMS: &str = "/.sandbox/bin";
const PACKAGE: &str = "/.sandbox/agent";
const HOME: &str = "/.sandbox/home";

const GATEWAY_PORT: u16 = 18401;
const PROXY_PORT: u16 = 18402;

pub fn skill_inside(agent: Agent) -> PathBuf {
    Path::new(agent.launcher().skills()).join(skill::NAME)
}

pub fn context(job: &Job) -> Context<'_> {
    let upstream = || {
        let url = job.upstream.as_ref()?.to_string();
        Some(url.trim_end_matches('/').trim_end_matches("/v1").to_owned())
    };
    let has_gateway = job.credential == Credential::Outside;
    Context {
        target: &job.target,
        hook: format!("{AUDITDECK_INSIDE} hook --target {}", wrapper::quoted(&job.target)),
        base_url: if has_gateway { Some(format!("http://127.0.0.1:{GATEWAY_PORT}")) } else { upstream() },
        placeholder: has_gateway.then_some(gateway::PLACEHOLDER_KEY),
    }
}

/// The agent's files, and the path inside of its executable.
pub fn program(agent: Agent, program: &Path) -> anyhow::Result<(Placed, PathBuf)> {
    let program = resolved(program)?;
    // What npm installs needs the packages beside it.
    let npm = program.ancestors().filter(|dir| dir.ends_with("node_modules")).last();
    let source = npm.or(agent.launcher().package(&program)).unwrap_or(&program);
    let inside = Path::new(PACKAGE).join(source.file_name().unwrap_or_default());
    let executable = inside.iter().chain(program.strip_prefix(source)?).collect();
    Ok((Placed { source: source.to_owned(), inside }, executable))
}

/// `home` and `gate` are the host's directories for the private home and the sockets.
pub fn container(job: &Job, home: &Path, gate: &Path, attachment: Attachment) -> anyhow::Result<Container> {
    let placed = |source: &Path, inside: &Path| {
        anyhow::Ok(Placed { source: resolved(source)?, inside: inside.to_owned() })
    };
    let in_place = |dir: &Path| Placed { source: dir.to_owned(), inside: dir.to_owned() };

    let run = matches!(job.task, Task::Settle(_)).then_some(&job.run);
    let runs = job.earlier_runs.iter().filter(|run| run.is_dir()).chain(run);
    // What lies in the target shows with it.
    let mut readable: Vec<_> =
        runs.filter(|run| !run.starts_with(&job.target)).map(|it| in_place(it)).collect();
    let skill = job.skill.as_deref().map(|dir| placed(dir, &skill_inside(job.agent))).transpose()?;
    let needed = skill.iter().map(|it| &it.source).chain(run).cloned().collect();
    readable.extend(skill);

    let mut trusted =
        vec![placed(gate, GATE.as_ref())?, placed(&std::env::current_exe()?, AUDITDECK_INSIDE.as_ref())?];
    trusted.extend(job.program.as_deref().map(|it| program(job.agent, it)).transpose()?.map(|it| it.0));
    // The skill's validators need Node, and so does an agent that npm installed.
    if sandbox::find_program("node", true, None).is_none()
        && let Some(node) = sandbox::find_program("node", false, Some(&job.target))
    {
        trusted.push(placed(&node, &Path::new(PROGRAMS).join("node"))?);
    }

    let context = context(job);
    let mut files = job.agent.launcher().settings(&context);
    files.extend([
        ("/etc/passwd".into(), format!("root:x:0:0::/root:/bin/sh\nagent:x:65534:65534::{HOME}:/bin/bash\n")),
        // Under root, the target belongs to another user than the agent's.
        ("/etc/gitconfig".into(), "[safe]\n\tdirectory = *\n".into()),
    ]);
    let bridge = |port, socket| Bridge { port, socket: Path::new(GATE).join(socket) };
    let layout = Layout {
        readable,
        trusted,
        writable: vec![in_place(job.writable()), placed(home, HOME.as_ref())?],
        files,
        wrapper: (WRAPPER_INSIDE.into(), AUDITDECK_INSIDE.into()),
        gateway: (job.credential == Credential::Outside).then(|| bridge(GATEWAY_PORT, GATEWAY_SOCKET)),
        proxy: bridge(PROXY_PORT, PROXY_SOCKET),
        private: job.rules()?.private,
    };
    let environment = variables(job, &context).map(|(name, value)| (name.to_owned(), value)).collect();
    Ok(Container { target: job.target.clone(), layout, environment, limits: job.limits, attachment, needed })
}

fn variables(job: &Job, context: &Context) -> impl Iterator<Item = (&'static str, OsString)> {
    let own = [
        ("PATH", format!("{PROGRAMS}:/usr/local/bin:/usr/bin:/bin").into()),
        ("HOME", HOME.into()),
        ("SHELL", "/bin/bash".into()),
        ("LANG", "C.UTF-8".into()),
        ("AUDITDECK_RUN", job.run.clone().into()),
        (broker::SOCKET_VARIABLE, Path::new(GATE).join(BROKER_SOCKET).into()),
    ];
    let proxy = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"]
        .map(|name| (name, format!("http://127.0.0.1:{PROXY_PORT}")));
    let direct = ["no_proxy", "NO_PROXY"].map(|name| (name, "127.0.0.1,localhost,::1".to_owned()));
    let login = login_token(job.agent).filter(|_| job.credential == Credential::Inside);
    let others = proxy.into_iter().chain(direct).chain(login).chain(job.agent.launcher().variables(context));
    let drafts = matches!(job.task, Task::Settle(_)).then(|| (DRAFTS_VARIABLE, job.writable().into()));
    own.into_iter().chain(drafts).chain(others.map(|(name, value)| (name, value.into())))
}

fn resolved(path: &Path) -> anyhow::Result<PathBuf> {
    path.canonicalize().with_context(|| text::path(path))
}
