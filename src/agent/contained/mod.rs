//! A coding agent at work in its container, under a supervisor that holds the key and enforces the cap.
//!
//! Each module uses only those listed after it:
//!
//! | Module | Owns |
//! |---|---|
//! | `plan` | everything that is checked before a start, and making the run directory |
//! | `detach` | starting a supervisor that outlives its caller; stopping and resuming |
//! | `supervisor` | starting, watching, interrupting and resuming the agent |
//! | `ending`, `messages` | what state an agent's end means; what the agent is told |
//! | `output`, `spending` | reading what the agent prints; what it has spent, by the gateway or by transcripts |
//! | `servers` | the gateway, the broker and the proxy, and the proof of the container that they serve |
//! | `directory` | one job's files, and reading its status |
//! | `control` | the supervisor's socket |
//! | `layout` | what the container holds |
//! | `status`, `job` | how the work stands; what is to be done |

mod control;
mod detach;
mod directory;
mod ending;
mod job;
mod layout;
mod messages;
mod output;
mod plan;
mod servers;
mod spending;
mod status;
mod supervisor;

pub use self::detach::run_stage;
pub use self::directory::Directory;
pub use self::job::{Choices, Credential, Job, Settling, Task, TaskKind, caps_label};
pub use self::layout::DRAFTS_VARIABLE;
pub use self::plan::{Leads, Plan, Wishes, warnings};
pub use self::servers::check;
pub use self::status::{Report, State, Status};
pub use self::supervisor::{Screen, supervise};
