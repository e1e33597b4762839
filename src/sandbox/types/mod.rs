//! The plain values and fixed paths that every other part of the sandbox shares.

mod additions;
mod backend;
mod changes;
mod control;
mod limits;
mod status;
mod streams;
mod tree;

use std::collections::BTreeMap;
use std::ffi::OsString;

pub use self::additions::{Additions, Cache, Placed, Rebuild};
pub use self::backend::{BackendKind, DEFAULT_IMAGE, Toolchain};
pub use self::changes::{Change, ChangedPath, Changes};
pub use self::control::{Control, Observation, Verdict};
pub use self::limits::{Cpus, GRACE, LimitChoices, Limits, Processes, Seconds, Size};
pub use self::status::Status;
pub use self::streams::{Attachment, Pipes, Streams};
pub use self::tree::{Layering, Tree};

/// The user and group that a command runs as.
pub const NOBODY: u32 = 65534;

/// Where the target is mounted.
pub const TARGET: &str = "/src";

/// Where a fetch finds its program and the proxy's socket.
pub const PROXY_DIR: &str = "/.sandbox/gate";

/// Holds the administrator's policy, on the host.
pub const POLICY_DIR: &str = "/etc/auditdeck";

pub type Environment = BTreeMap<String, OsString>;
