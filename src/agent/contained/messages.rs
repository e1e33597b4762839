//! What the agent is told each time that it is started.

use super::job::{Job, Task};
use super::layout::{GATE, REQUEST_FILE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message {
    CarryOn,
    Finish,
    /// It was told to finish, and now has more to spend.
    CapRaised,
}

const FINISH_AUDIT: &str = "Three quarters of this audit's budget are spent, and at the cap you are stopped without \
    warning. Stop hunting now, and launch no more hunters. Record the units that you did not reach as deferred, verify \
    what you have, and write your reports and the run's final status.";

const FINISH_SETTLING: &str = "Three quarters of the budget are spent, and at the cap you are stopped without \
    warning. Start on no more leads. Finish the drafts that you have begun, and then end your turn.";

const CAP_RAISED: &str = "The operator has raised the budget. Disregard the earlier message to finish early. If you \
    have given a run a final status, set it back to in_progress. Then carry on with the work that is left.";

/// `resumes` says whether the agent has a conversation to go on with.
pub fn prompt(job: &Job, message: Message, resumes: bool) -> String {
    let order = match (message, &job.task) {
        (Message::Finish, Task::Audit) => FINISH_AUDIT,
        (Message::Finish, Task::Settle(_)) => FINISH_SETTLING,
        _ if !resumes => return job.request.clone(),
        (Message::CapRaised, _) => CAP_RAISED,
        (Message::CarryOn, _) => "Carry on with the work.",
    };
    if !resumes {
        return format!("{}\n{order}\n", job.request);
    }
    format!(
        "You were interrupted, and any subagent or command that was running has ended. Look at the files to see what \
         was done. The request is in `{GATE}/{REQUEST_FILE}`.\n\n{order}\n"
    )
}
