//! Docker and Podman.
//!
//! The container's first process is ours (`first.sh`), and the command joins it through `exec`. So scratch
//! outlives the command, and the container ends as soon as the supervisor does.

mod arguments;
mod export;
mod list;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Backend, Event, Findings, Plan, Session, report_end};
use crate::base::log::LogError;
use crate::base::text;
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::process::{self, TIMEOUT};
use crate::sandbox::host::{cgroup, unique_token};
use crate::sandbox::scratch::archive::Inputs;
use crate::sandbox::scratch::listing::Listing;
use crate::sandbox::scratch::promote::Promotion;
use crate::sandbox::types::{Control, NOBODY, TARGET};

/// Containers and volumes are named `auditdeck-<when it expires>-<token>`.
const NAME_PREFIX: &str = "auditdeck-";

/// How long after the command's deadline the first process waits for the supervisor before it exits.
const SUPERVISOR_TIMEOUT: Duration = Duration::from_secs(60);

/// The id of the image, and the directories that it declares as volumes. Nothing is pulled.
pub fn inspect_image(backend: &Backend) -> Result<(String, Vec<PathBuf>), Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Image {
        id: String,
        config: Option<Config>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Config {
        volumes: Option<BTreeMap<PathBuf, IgnoredAny>>,
    }

    let output = process::output(backend.command().args(["image", "inspect", "--", &backend.image]));
    let output = output.map_err(|error| explain(backend, &error.to_string()))?;
    let [image]: [Image; 1] =
        serde_json::from_str(&output).during("read the engine's description of the image")?;
    let volumes = image.config.and_then(|config| config.volumes).unwrap_or_default();
    Ok((image.id, volumes.into_keys().collect()))
}

fn explain(backend: &Backend, errors: &str) -> Error {
    let (engine, image) = (backend.kind, text::one_line(&backend.image));
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| errors.to_lowercase().contains(phrase));
    Error::Unavailable(if mentions(&["no such image", "image not known", "failed to find image"]) {
        format!(
            "the image {image} is not on this machine, and auditdeck never pulls one; \
             run `{engine} pull {image}`, or name another in AUDIT_IMAGE"
        )
    } else if mentions(&["permission denied while trying to connect"]) {
        format!(
            "this user may not reach the {engine} daemon; use --backend bubblewrap, or join the docker group, \
             which amounts to root ({errors})"
        )
    } else if mentions(&["cannot connect to", "failed to connect to", "unable to connect to"]) {
        format!(
            "the {engine} daemon is not running; start it (`sudo systemctl start {engine}`), \
             or use --backend bubblewrap ({errors})"
        )
    } else if mentions(&["executable file"]) {
        format!("the image {image} needs `sh` and the basic tools that busybox or coreutils gives ({errors})")
    } else {
        format!("{engine} could not start the sandbox: {errors}")
    })
}

pub struct Container {
    backend: Backend,
    name: String,
    volumes: Vec<String>,
    /// What a writable `/src` held before the command ran.
    at_start: Option<Listing>,
    /// The engine's client that is attached to the first process, and the lines which that writes.
    first: Option<(Child, Receiver<String>)>,
    clients: Vec<Child>,
    is_gone: bool,
}

impl Container {
    pub fn open(plan: &Plan, inputs: &Inputs) -> Result<Self, Error> {
        let copying = if inputs.needs_archive(&plan.view) { TIMEOUT } else { Duration::ZERO };
        let lifetime =
            (copying + plan.limits.wall_clock.duration() + plan.grace + SUPERVISOR_TIMEOUT).as_secs();
        let expiry = jiff::Timestamp::now().as_second().saturating_add_unsigned(lifetime + TIMEOUT.as_secs());
        let name = format!("{NAME_PREFIX}{expiry}-{}", &unique_token()[..12]);
        let backend = &plan.backend;
        let mut container = Self {
            backend: backend.clone(),
            name,
            volumes: Vec::new(),
            at_start: None,
            first: None,
            clients: Vec::new(),
            is_gone: false,
        };
        if plan.canary.is_some() {
            container.remove_stale_volumes();
        }
        let source = plan.view.space.source.map(|size| (arguments::source_volume(&container.name), size));
        for (name, size) in [(container.name.clone(), plan.view.space.scratch)].into_iter().chain(source) {
            container.volumes.push(name.clone());
            process::output(backend.command().args(arguments::volume(plan, &name, size)))
                .map_err(|error| explain(backend, &error.to_string()))?;
        }

        let mut command = backend.command();
        command.args(arguments::run(plan, &container.name)).args(["-c", include_str!("first.sh"), "first"]);
        command.arg(lifetime.to_string()).args(plan.view.is_writable().then_some(TARGET));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut client = command.spawn().map_err(|error| explain(backend, &error.to_string()))?;
        let (errors, (sender, lines)) = (process::read_in_background(client.stderr.take()), mpsc::channel());
        let output = client.stdout.take().into_iter().flat_map(|output| BufReader::new(output).lines());
        std::thread::spawn(move || output.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let greeting = lines.recv_timeout(TIMEOUT);
        if greeting.is_err() {
            process::finish(&mut client, Duration::from_secs(5));
            return Err(explain(backend, &process::summary(errors)));
        }
        container.first = Some((client, lines));
        // Signalling "every process" is safe only in a process namespace of our own.
        if greeting.as_deref() != Ok("ready 1") {
            return Err(explain(
                backend,
                "it is set up to share processes with the host, or to add its own init",
            ));
        }
        if inputs.needs_archive(&plan.view) {
            container.unpack(plan, inputs)?;
        }
        if plan.lists_changes {
            container.at_start = container.list();
        }
        Ok(container)
    }

    /// Removes the empty volumes of supervisors that were themselves killed. Only a probe does this.
    fn remove_stale_volumes(&self) {
        let list = ["volume", "ls", "--quiet", "--filter", arguments::LABEL_FILTER];
        let names =
            process::output(self.backend.command().args(list)).or_log("list volumes").unwrap_or_default();
        let expiry = |name: &str| name.strip_prefix(NAME_PREFIX)?.split_once('-')?.0.parse::<i64>().ok();
        let now = jiff::Timestamp::now().as_second();
        for name in names.lines().filter(|name| expiry(name).is_some_and(|expiry| expiry < now)) {
            process::output(self.backend.command().args(["volume", "rm", name]))
                .or_log("remove an expired volume");
        }
    }

    /// A script of ours as the command's user, untouched by the image's environment.
    fn helper(&self, script: &str) -> Command {
        let mut command = self.backend.command();
        command.args(["exec", "--interactive", "--user", &format!("{NOBODY}:{NOBODY}"), &self.name]);
        command.args(["env", "-i", "PATH=/usr/local/bin:/usr/bin:/bin", "sh", "-c", script, "helper"]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn unpack(&self, plan: &Plan, inputs: &Inputs) -> Result<(), Error> {
        const STEP: &str = "copy files into the sandbox";
        // The engine has made the directories above a mount point, and they are root's.
        let parents = plan.view.bound().flat_map(|mount| mount.inside.ancestors().skip(1));
        let in_copy =
            |dir: &&Path| plan.view.is_writable() && dir.parent().is_some_and(|it| it.starts_with(TARGET));
        let existing: Vec<_> = parents.filter(in_copy).collect();
        if !existing.is_empty() {
            let chmod = ["exec", "--user", "0:0", &self.name, "/bin/chmod", "777"];
            process::output(self.backend.command().args(chmod).args(&existing)).during(STEP)?;
        }
        let mut command = self.helper("umask 0; exec tar -x -f - -C /");
        let mut tar = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().during(STEP)?;
        let errors = process::read_in_background(tar.stderr.take());
        let written = tar.stdin.take().map_or(Ok(()), |sink| inputs.write(&plan.view, &existing, sink));
        match (process::finish(&mut tar, TIMEOUT), written) {
            (true, Ok(())) => Ok(()),
            (_, Err(error)) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error).during(STEP),
            _ => Err(process::summary(errors)).during(STEP),
        }
    }

    fn list(&self) -> Option<Listing> {
        let mut client = self.helper(list::SCRIPT).stdout(Stdio::piped()).spawn().or_log("list /src")?;
        let listing = client.stdout.take().and_then(|output| list::read(output).or_log("list /src"));
        process::finish(&mut client, Duration::from_secs(5));
        listing
    }

    fn remove_volume(&self, name: &str) {
        // The engine may still be removing the container, which holds the volume.
        for attempt in 0..6 {
            if process::output(self.backend.command().args(["volume", "rm", "--force", name])).is_ok() {
                return;
            }
            std::thread::sleep(Duration::from_millis(100 * attempt));
        }
        tracing::warn!("cannot remove the volume {name}");
    }

    /// Ends the container, and returns the lines that the first process wrote at its end.
    fn close(&mut self) -> Vec<String> {
        let Some((mut client, lines)) = self.first.take() else { return Vec::new() };
        drop(client.stdin.take());
        let output = std::iter::from_fn(|| lines.recv_timeout(SUPERVISOR_TIMEOUT / 4).ok()).collect();
        self.is_gone = process::finish(&mut client, SUPERVISOR_TIMEOUT / 4);
        output
    }
}

impl Session for Container {
    fn run(&mut self, plan: &Plan, events: Sender<Event>) -> Result<(), Error> {
        let mut command = self.backend.command();
        command.args(arguments::exec(plan, &self.name)).env("DOCKER_CLI_HINTS", "false");
        // The client learns of a resize only on its controlling terminal.
        process::in_new_session(&mut command, plan.attachment);
        let client = command.spawn().during("start the command")?;
        report_end(&client, events);
        self.clients.push(client);
        Ok(())
    }

    fn terminate(&mut self) {
        self.clients.extend(self.helper("kill -TERM -1").spawn().or_log("send SIGTERM in the container"));
    }

    fn finish(&mut self, promotion: Option<&mut Promotion>) -> Option<Findings> {
        let has_ended_all = (promotion.is_some() || self.at_start.is_some())
            && process::output(&mut self.helper(include_str!("end-all.sh")))
                .or_log("end the container's processes")
                .is_some();
        if let Some(promotion) = promotion.filter(|_| has_ended_all) {
            promotion
                .take_from(|name| export::Export::start(self.helper(include_str!("export.sh")).arg(name)));
        }
        let at_start = self.at_start.take().filter(|_| has_ended_all);
        let changes = at_start.and_then(|at_start| Some(self.list()?.changes_since(&at_start)));
        let output = self.close();
        let reached = output.iter().filter_map(|line| match line.split_once(' ')? {
            ("free", blocks) => (blocks == "0").then_some(Control::Disk),
            (file, event) => cgroup::limit_reached(file, event),
        });
        let mut limits_reached: Vec<_> = reached.collect();
        limits_reached.dedup();
        output.iter().any(|line| line.starts_with("free ")).then_some(Findings { limits_reached, changes })
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.close();
        if !self.is_gone {
            let _ = process::output(self.backend.command().args(["kill", &self.name]));
            let _ = process::output(self.backend.command().args(["rm", "--force", &self.name]));
        }
        for client in &mut self.clients {
            process::finish(client, Duration::from_secs(1));
        }
        self.volumes.iter().for_each(|name| self.remove_volume(name));
    }
}
