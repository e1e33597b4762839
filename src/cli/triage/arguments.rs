//! The subcommands and flags of `triage`.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::Subcommand;
use strum::VariantNames;

use crate::audit::run::blocker::BlockerKind;
use crate::audit::run::findings::Severity;
use crate::base::text;
use crate::cli::RunArgument;
use crate::review::repro::ReceiptId;
use crate::review::triage::entry::State;

#[derive(Subcommand)]
pub enum Command {
    /// Record a decision
    Set {
        fingerprint: String,
        /// open, investigating, ask-owner, reproduced, refuted, accepted or fixed
        #[arg(value_parser = State::from_word)]
        state: State,
        /// Why
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
        /// The reproduction that it rests on
        #[arg(long, value_name = "ID")]
        receipt: Option<ReceiptId>,
        /// A priority of your own, to go with it
        #[arg(long, ignore_case = true)]
        priority: Option<Severity>,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Write a note without changing the decision
    Note {
        fingerprint: String,
        /// An empty one removes the note
        #[arg(allow_hyphen_values = true)]
        text: String,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Give a record a priority of your own
    Priority {
        fingerprint: String,
        /// informational, low, medium, high, critical or none
        #[arg(value_parser = priority)]
        priority: Priority,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Say who has a record
    Assign {
        fingerprint: String,
        /// An empty one takes the assignment away
        name: String,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Wait for the owner without changing the decision, as for a finding that is reproduced
    Ask {
        fingerprint: String,
        /// Stop waiting
        #[arg(long)]
        withdraw: bool,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Suggest which new records are an earlier run's under another fingerprint
    Matches {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Confirm such a match, so that the decision and the PoC follow
    Match {
        fingerprint: String,
        /// The earlier fingerprint [default: the suggested one]
        #[arg(long, value_name = "FINGERPRINT")]
        earlier: Option<String>,
        /// Say that they are two findings instead
        #[arg(long)]
        no: bool,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Tick a blocker off, reopen it, record its answer, or correct its kind
    #[command(group(clap::ArgGroup::new("change").required(true).multiple(true)))]
    Blocker {
        fingerprint: String,
        /// The blocker's number, from 1, as `leads` prints it
        number: usize,
        /// Tick it off
        #[arg(long, group = "change")]
        clear: bool,
        /// Take the tick away
        #[arg(long, group = "change", conflicts_with = "clear")]
        reopen: bool,
        /// What the owner said
        #[arg(long, group = "change", value_name = "TEXT", allow_hyphen_values = true)]
        answer: Option<String>,
        /// sandbox, toolchain, promotion, budget, deployment or other; or guess, to take a correction back
        #[arg(long, group = "change", value_parser = kind)]
        kind: Option<Kind>,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Record the owner's answers from the filled-in questionnaire
    Answers(super::answers::Arguments),
    /// Undo the last change to a record, by another entry in its history
    Undo {
        fingerprint: String,
        #[command(flatten)]
        run: RunArgument,
    },
    /// List the decisions of the run's repository
    List {
        /// Print JSON, with each history
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Print the repository's whole history, as a file to keep in git
    Export {
        /// Add it to this file instead, which keeps the lines that it has
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Merge such a file into the run's repository
    Import {
        /// A file from `triage export`, or - for standard input
        file: PathBuf,
        /// Take the lines with this name as this repository's, too; may be repeated
        #[arg(long, value_name = "NAME")]
        from_repo: Vec<String>,
        #[command(flatten)]
        run: RunArgument,
    },
    /// List the places whose decisions and receipts are this run's, and those that may be
    Repo {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Say that another place is this run's repository, so that they share decisions and receipts
    Join {
        /// An id from `triage repo`, or a run
        other: String,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Say that another place is not this run's repository
    Part {
        /// An id from `triage repo`, or a run
        other: String,
        #[command(flatten)]
        run: RunArgument,
    },
}

#[derive(Clone)]
pub struct Priority(pub Option<Severity>);

fn priority(word: &str) -> anyhow::Result<Priority> {
    let choices = ["informational", "low", "medium", "high", "critical", "none"];
    Ok(Priority(match text::keyword(word).as_str() {
        "none" => None,
        level => Some(level.parse().map_err(|_| anyhow!(text::unknown("priority", word, choices)))?),
    }))
}

#[derive(Clone)]
pub struct Kind(pub Option<BlockerKind>);

fn kind(word: &str) -> anyhow::Result<Kind> {
    let choices = BlockerKind::VARIANTS.iter().copied().chain(["guess"]);
    Ok(Kind(match text::keyword(word).as_str() {
        "guess" => None,
        kind => Some(kind.parse().map_err(|_| anyhow!(text::unknown("kind", word, choices)))?),
    }))
}
