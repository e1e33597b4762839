//! The flags that choose an agent, its container and its cap.

use std::path::PathBuf;

use crate::agent::Agent;
use crate::agent::contained::Choices;
use crate::agent::gateway::{self, Caps, Upstream};
use crate::sandbox::network::routes::{Endpoint, PublicEndpoint};
use crate::sandbox::{LimitChoices, Processes, Seconds, Size};

#[derive(clap::Args)]
pub struct AgentFlags {
    #[command(flatten)]
    container: ContainerFlags,
    /// The agent's executable [default: claude or codex, on PATH]
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,
    /// The model [default: the agent's own]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// Where the model's API is [default: its maker's]
    #[arg(long, value_name = "URL")]
    upstream: Option<Upstream>,
    /// Let the agent reach this public host through the proxy; may be repeated
    #[arg(long, value_name = "HOST[:PORT]")]
    allow: Vec<PublicEndpoint>,
    /// The same for a host or an address on a private network
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_private: Vec<Endpoint>,
    #[command(flatten)]
    caps: CapFlags,
    /// At a usage limit, wait until it resets and then go on
    #[arg(long)]
    resume_after_limit: bool,
}

/// What the check of the container depends on.
#[derive(clap::Args)]
pub struct ContainerFlags {
    /// Which coding agent [default: the one that is installed and has a key]
    #[arg(long, ignore_case = true)]
    agent: Option<Agent>,
    /// Sign in with a subscription in place of an API key; the login is then inside the container
    #[arg(long)]
    subscription: bool,
    /// Start even if no cgroup enforces the limits
    #[arg(long, help_heading = "The container's limits")]
    allow_weaker_limits: bool,
    /// Memory, with no swap [default: 8GiB]
    #[arg(long, value_name = "SIZE", help_heading = "The container's limits")]
    memory: Option<Size>,
    /// Processes and threads [default: 2048]
    #[arg(long, value_name = "N", help_heading = "The container's limits")]
    processes: Option<Processes>,
    /// Time for each start of the agent [default: 24h]
    #[arg(long, visible_alias = "timeout", value_name = "TIME", help_heading = "The container's limits")]
    wall_clock: Option<Seconds>,
}

#[derive(clap::Args)]
pub struct CapFlags {
    /// The most to spend in all, in US dollars at list prices
    #[arg(long, value_name = "USD", value_parser = gateway::parse_dollars)]
    max_cost: Option<f64>,
    /// The most tokens to use in all, cached ones included
    #[arg(long, value_name = "N", value_parser = gateway::parse_tokens)]
    max_tokens: Option<u64>,
}

impl CapFlags {
    pub fn caps(&self) -> Caps {
        Caps { max_cost: self.max_cost, max_tokens: self.max_tokens }
    }
}

impl ContainerFlags {
    pub fn choices(self) -> Choices {
        let Self { agent, subscription, allow_weaker_limits, memory, processes, wall_clock } = self;
        let limits = LimitChoices { memory, processes, wall_clock, ..LimitChoices::default() };
        Choices { agent, subscription, allow_weaker_limits, limits, ..Choices::default() }
    }
}

impl AgentFlags {
    pub fn choices(self) -> Choices {
        let Self { container, program, model, upstream, allow, allow_private, caps, resume_after_limit } =
            self;
        let caps = caps.caps();
        Choices {
            program,
            model,
            upstream,
            allow,
            allow_private,
            caps,
            resume_after_limit,
            ..container.choices()
        }
    }
}
