//! The flags that choose a sandbox.

use std::path::PathBuf;

use clap::Args;

use super::setup::Writing;
use crate::sandbox::{
    Attachment, BackendKind, Choices, Cpus, LimitChoices, Processes, Seconds, Size, Variable,
};

#[derive(Args)]
pub struct Options {
    /// Give the command a PTY of its own, with TERM and LANG
    #[arg(long, short)]
    tty: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    resources: Resources,
    /// An outside wrapper, called as WRAPPER TARGET CMD...
    #[arg(long, value_name = "PATH", help_heading = "Backend")]
    wrapper: Option<PathBuf>,
    /// The largest file that may be kept [default: 16MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    keep_file: Option<Size>,
    /// The most that may be kept in all [default: 64MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    keep_total: Option<Size>,
}

/// What a command gets, however it is started.
#[derive(Args)]
pub struct Resources {
    /// Do not mount what `sandbox prepare` has fetched
    #[arg(long)]
    no_dependencies: bool,
    #[command(flatten)]
    tools: Tools,
    /// How many CPUs' worth of time [default: 1]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    cpu: Option<Cpus>,
    /// Memory, with no swap [default: 2GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    memory: Option<Size>,
    /// Processes and threads [default: 256]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    processes: Option<Processes>,
    /// The largest file [default: 512MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    file_size: Option<Size>,
    /// The size of /scratch [default: 512MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    disk: Option<Size>,
    /// Time until SIGTERM; SIGKILL follows 10 s later [default: 600s]
    #[arg(long, visible_alias = "timeout", value_name = "TIME", help_heading = "Limits")]
    wall_clock: Option<Seconds>,
}

/// Where the programs come from.
#[derive(Args)]
pub struct Tools {
    /// What enforces the policy [default: bubblewrap on Linux]
    #[arg(long, ignore_case = true, help_heading = "Backend")]
    backend: Option<BackendKind>,
    /// The container image, which is never pulled [default: $AUDIT_IMAGE, else debian:12-slim]
    #[arg(long, help_heading = "Backend")]
    image: Option<String>,
    /// Another container runtime, such as gVisor's runsc
    #[arg(long, help_heading = "Backend")]
    runtime: Option<String>,
    /// Let a variable in, with its present value or this one; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<Variable>,
    /// Mount this directory too, read-only and at the same path; may be repeated
    #[arg(long, value_name = "DIR")]
    toolchain: Vec<PathBuf>,
}

impl Options {
    pub fn attachment(&self) -> Attachment {
        if self.tty { Attachment::Terminal } else { Attachment::Pipes }
    }

    pub fn choices(self) -> Choices {
        let Self { wrapper, keep_file, keep_total, .. } = self;
        let choices = self.resources.choices();
        let limits = LimitChoices { keep_file, keep_total, ..choices.limits };
        Choices { wrapper, limits, writable: self.writing.choice(), ..choices }
    }
}

impl Resources {
    pub fn choices(self) -> Choices {
        let Self { cpu, memory, processes, file_size, disk, wall_clock, .. } = self;
        let limits =
            LimitChoices { cpu, memory, processes, file_size, disk, wall_clock, ..LimitChoices::default() };
        Choices { limits, dependencies: self.no_dependencies.then_some(false), ..self.tools.choices() }
    }
}

impl Tools {
    pub fn choices(self) -> Choices {
        let Self { backend, image, runtime, env, toolchain } = self;
        Choices { backend, image, runtime, env, toolchain, ..Choices::default() }
    }
}
