//! Docker and Podman.
//!
//! The container's first process is ours (`first.sh`), and the command joins it through `exec`. So scratch
//! outlives the command, and the container ends as soon as the supervisor does.

mod arguments;
mod export;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Backend, Event, Plan, Session, report_end};
use crate::base::log::LogError;
use crate::base::text;
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::process::{self, TIMEOUT};
use crate::sandbox::host::{cgroup, unique_token};
use crate::sandbox::scratch::input::ScratchInput;
use crate::sandbox::scratch::promote::Promotion;
use crate::sandbox::types::{Control, NOBODY};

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
    /// The engine's client that is attached to the first process, and the lines which that writes.
    first: Option<(Child, Receiver<String>)>,
    clients: Vec<Child>,
    is_gone: bool,
}

impl Container {
    pub fn open(plan: &Plan, scratch_input: Option<&ScratchInput>) -> Result<Self, Error> {
        let lifetime = (plan.limits.wall_clock.duration() + plan.grace + SUPERVISOR_TIMEOUT).as_secs();
        let expiry = jiff::Timestamp::now().as_second().saturating_add_unsigned(lifetime + TIMEOUT.as_secs());
        let name = format!("{NAME_PREFIX}{expiry}-{}", &unique_token()[..12]);
        let backend = &plan.backend;
        let mut container =
            Self { backend: backend.clone(), name, first: None, clients: Vec::new(), is_gone: false };
        if plan.canary.is_some() {
            container.remove_stale_volumes();
        }
        process::output(backend.command().args(arguments::volume(plan, &container.name)))
            .map_err(|error| explain(backend, &error.to_string()))?;

        let mut command = backend.command();
        command.args(arguments::run(plan, &container.name)).args(["-c", include_str!("first.sh"), "first"]);
        command.arg(lifetime.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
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
        scratch_input.map_or(Ok(()), |scratch_input| container.unpack(scratch_input))?;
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

    fn unpack(&self, scratch_input: &ScratchInput) -> Result<(), Error> {
        const STEP: &str = "copy the directory into scratch";
        let mut command = self.helper("exec tar -x -f - -C /scratch");
        let mut tar = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().during(STEP)?;
        let errors = process::read_in_background(tar.stderr.take());
        let written = tar.stdin.take().map(BufWriter::new).map_or(Ok(()), |mut sink| {
            scratch_input.write_tar(&mut sink)?;
            sink.flush()
        });
        match (process::finish(&mut tar, TIMEOUT), written) {
            (true, Ok(())) => Ok(()),
            (_, Err(error)) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error).during(STEP),
            _ => Err(process::summary(errors)).during(STEP),
        }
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

    fn finish(&mut self, promotion: Option<&mut Promotion>) -> Option<Vec<Control>> {
        if let Some(promotion) = promotion
            && process::output(&mut self.helper(include_str!("end-all.sh")))
                .or_log("end the container's processes")
                .is_some()
        {
            promotion
                .take_from(|name| export::Export::start(self.helper(include_str!("export.sh")).arg(name)));
        }
        let output = self.close();
        let reached = output.iter().filter_map(|line| match line.split_once(' ')? {
            ("free", blocks) => (blocks == "0").then_some(Control::Disk),
            (file, event) => cgroup::limit_reached(file, event),
        });
        output.iter().any(|line| line.starts_with("free ")).then(|| reached.collect())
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
        // The engine may still be removing the container, which holds the volume.
        for attempt in 0..6 {
            if process::output(self.backend.command().args(["volume", "rm", "--force", &self.name])).is_ok() {
                return;
            }
            std::thread::sleep(Duration::from_millis(100 * attempt));
        }
        tracing::warn!("cannot remove the volume {}", self.name);
    }
}
