//! The command lines of `docker` and `podman`.

use std::ffi::OsString;
use std::path::Path;

use crate::sandbox::backend::Plan;
use crate::sandbox::host::unique_token;
use crate::sandbox::mounts::merged;
use crate::sandbox::types::{Attachment, BackendKind, NOBODY, TARGET, Toolchain};

const LABEL: &str = "--label=auditdeck.sandbox";
pub const LABEL_FILTER: &str = "label=auditdeck.sandbox";

/// The user of the first process.
const FIRST_PROCESS_USER: u32 = NOBODY - 1;

const SCRATCH_PLACES: [&str; 5] = ["/scratch", "/tmp", "/dev/shm", "/var/tmp", "/var/run/postgresql"];

/// The name of the volume that holds a writable `/src`. That of scratch has the container's own name.
pub fn source_volume(name: &str) -> String {
    format!("{name}-src")
}

/// Scratch is a volume, since a plain `--tmpfs` cannot appear in several places under one quota.
pub fn volume(plan: &Plan, name: &str, bytes: u64) -> Vec<String> {
    let size = match plan.backend.kind {
        // Podman 4.3 takes `size` for a disk quota.
        BackendKind::Podman => format!("nr_blocks={}", bytes.div_ceil(merged::page_size())),
        _ => format!("size={bytes}"),
    };
    let options = format!("--opt=o={size},uid={NOBODY},gid={NOBODY},mode=755,nosuid,nodev");
    ["volume", "create", LABEL, "--opt=type=tmpfs", "--opt=device=tmpfs", &options, name]
        .map(String::from)
        .into()
}

/// Everything up to the arguments of the first process's shell.
pub fn run(plan: &Plan, name: &str) -> Vec<String> {
    let Plan { limits, backend, view, .. } = plan;
    let mut arguments: Vec<String> = [
        "run",
        "--rm",
        "--interactive",
        "--pull=never",
        &format!("--name={name}"),
        LABEL,
        "--hostname=sandbox",
        "--log-driver=none",
        "--no-healthcheck",
        "--init=false",
        "--network=none",
        "--read-only",
        "--cap-drop=ALL",
        "--security-opt=no-new-privileges",
        &format!("--user={FIRST_PROCESS_USER}:{FIRST_PROCESS_USER}"),
        &format!("--cpus={}", limits.cpu.0),
        &format!("--memory={}", limits.memory.0),
        &format!("--memory-swap={}", limits.memory.0),
        &format!("--pids-limit={}", limits.processes),
        &format!("--ulimit=fsize={0}:{0}", limits.file_size.0),
        "--ulimit=core=0:0",
        "--workdir=/",
        "--entrypoint=sh",
    ]
    .map(String::from)
    .into();
    let is_podman = backend.kind == BackendKind::Podman;
    if is_podman {
        arguments.extend(["--read-only-tmpfs=false", "--image-volume=ignore"].map(String::from));
    }
    arguments.extend(backend.runtime.iter().map(|runtime| format!("--runtime={runtime}")));
    arguments.extend(SCRATCH_PLACES.map(|place| format!("--volume={name}:{place}:nocopy")));
    arguments.extend(view.space.source.map(|_| format!("--volume={}:{TARGET}:nocopy", source_volume(name))));

    let bind = |source: &Path, inside: &Path| {
        format!("--mount=type=bind,{},{},ro", field("source", source), field("destination", inside))
    };
    for mount in view.bound() {
        arguments.push(bind(&mount.source, &mount.inside));
        // Engines before Docker 25 leave a mount below a read-only one writable.
        arguments.extend(mount.nested.iter().map(|it| bind(&mount.source.join(it), &mount.inside.join(it))));
    }
    arguments.extend(view.mounted_masks(&view.masked_files).map(|file| bind(Path::new("/dev/null"), file)));
    let is_taken = |dir: &Path| {
        SCRATCH_PLACES.iter().any(|place| dir.starts_with(place))
            || view.mounts.iter().any(|mount| dir.starts_with(&mount.inside))
    };
    let volumes = backend.volumes.iter().filter(|dir| !is_taken(dir));
    for dir in view
        .mounted_masks(&view.masked_dirs)
        .chain(volumes)
        .map(AsRef::as_ref)
        .chain([Path::new("/dev/mqueue")])
    {
        // Podman would copy what the mask covers into it.
        let empty = if is_podman { ",notmpcopyup" } else { "" };
        arguments.push(format!("--mount=type=tmpfs,{},ro,tmpfs-mode=0555{empty}", field("destination", dir)));
    }
    // The id is what was proven, wherever the name points by now.
    arguments
        .push(if let Toolchain::Image { id, .. } = &backend.toolchain { id } else { &backend.image }.clone());
    arguments
}

/// `--mount` is one record of CSV.
fn field(key: &str, path: &Path) -> String {
    format!("\"{key}={}\"", path.to_string_lossy().replace('"', "\"\""))
}

pub fn exec(plan: &Plan, name: &str) -> Vec<OsString> {
    let mut words = vec![
        "exec".to_owned(),
        "--interactive".to_owned(),
        format!("--user={NOBODY}:{NOBODY}"),
        format!("--workdir={TARGET}"),
        format!("--detach-keys={}", detach_keys(plan.backend.kind)),
    ];
    if plan.attachment == Attachment::Terminal {
        // The engine sizes its PTY only after the command has started.
        let size =
            rustix::termios::tcgetwinsize(std::io::stdin()).map_or((0, 0), |it| (it.ws_row, it.ws_col));
        let resize = format!("stty rows {} cols {} 2>/dev/null; exec \"$@\"", size.0, size.1);
        words.extend(["--tty", name, "sh", "-c", &resize, "sh"].map(String::from));
    } else {
        words.push(name.to_owned());
    }
    let mut arguments: Vec<OsString> = words.into_iter().map(OsString::from).collect();
    arguments.extend(["env".into(), "-i".into()]);
    arguments
        .extend(plan.environment.iter().map(|(name, value)| [name.as_ref(), &**value].join("=".as_ref())));
    // `env` would take such a program for one more variable.
    if plan.command.first().is_some_and(|program| program.as_encoded_bytes().contains(&b'=')) {
        arguments.extend(["nice", "-n", "0"].map(OsString::from));
    }
    arguments.extend(plan.command.iter().cloned());
    arguments
}

/// Docker's detach keys cannot be turned off, so they are made unguessable. Only Ctrl-^ is then delayed.
fn detach_keys(engine: BackendKind) -> String {
    match engine {
        BackendKind::Podman => String::new(),
        _ => unique_token().chars().fold("ctrl-^".to_owned(), |keys, key| format!("{keys},{key}")),
    }
}
