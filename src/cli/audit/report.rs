//! An audit's status as text, and as a progress line.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crate::agent::contained::{Credential, Directory, Report, State, Status, Task, TaskKind};
use crate::agent::wrapper;
use crate::base::text::{self, UntrustedText};
use crate::cli::output;
use crate::deck::settle;
use crate::review::settle::Outcome;
use crate::terminal::tty;

const MAX_LINES_OF_WORDS: usize = 12;
/// In a log, a line that differs only in what was spent comes no more often.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// `None` unless the job is to settle leads.
fn outcomes(directory: &Directory) -> anyhow::Result<Option<Vec<Outcome>>> {
    let job = directory.job()?;
    let Task::Settle(settling) = &job.task else { return Ok(None) };
    settle::outcomes(&job, settling).map(Some)
}

pub fn json(directory: &Directory) -> anyhow::Result<()> {
    #[derive(serde::Serialize)]
    struct WithLeads<'a> {
        #[serde(flatten)]
        report: Report<'a>,
        leads: Option<Vec<Outcome>>,
    }
    Ok(output::json(&WithLeads { report: Report::of(&directory.status()?), leads: outcomes(directory)? })?)
}

pub fn print(directory: &Directory, status: &Status) -> anyhow::Result<()> {
    print_status(status)?;
    let outcomes = outcomes(directory)?.filter(|_| status.supervisor.is_none());
    for outcome in outcomes.into_iter().flatten() {
        let verdict = outcome.verdict.zip(outcome.strength).map(|(verdict, it)| format!("{verdict} ({it})"));
        output::line(format_args!("\n{}  {}", verdict.unwrap_or("no verdict".into()), outcome.fingerprint))?;
        let labelled = [
            ("", outcome.reason),
            ("The agent says: ", outcome.agent_reason),
            ("Its draft: ", outcome.problem),
        ];
        for (label, words) in labelled.into_iter().filter_map(|(label, words)| Some((label, words?))) {
            output::line(format_args!("  {label}{words}"))?;
        }
    }
    Ok(())
}

fn print_status(status: &Status) -> io::Result<()> {
    let row = |label: &str, value: &str| output::line(format_args!("{label:<11} {value}"));
    let list = |items: &[UntrustedText], separator| {
        Vec::from_iter(items.iter().map(ToString::to_string)).join(separator)
    };
    row("Run", &text::path(&status.run))?;
    if status.task == TaskKind::Settle {
        row("Task", "settling leads")?;
    }
    row("State", &status.summary())?;
    row("Spent", &status.spending())?;
    if status.credential == Credential::Inside {
        row("Credential", "a subscription's login, inside the container; spending goes by its transcripts")?;
    }
    if !status.refused_hosts.is_empty() {
        row("Refused", &list(&status.refused_hosts, ", "))?;
    }
    if !status.refused_requests.is_empty() {
        row("Not sent", &list(&status.refused_requests, "; "))?;
    }
    let words = status.last_words.as_ref().map(UntrustedText::paragraphs).unwrap_or_default();
    for (index, line) in words.lines().filter(|it| !it.trim().is_empty()).take(MAX_LINES_OF_WORDS).enumerate()
    {
        row(if index == 0 { "Last words" } else { "" }, &format!("> {line}"))?;
    }
    let run = wrapper::quoted(&status.run);
    match status.state {
        State::Complete => Ok(()),
        _ if status.supervisor.is_some() => row("To stop", &format!("auditdeck audit stop {run}")),
        State::Capped if status.caps.max_cost.is_none() => {
            row("To go on", &format!("auditdeck audit resume --max-tokens N {run}"))
        }
        State::Capped => row("To go on", &format!("auditdeck audit resume --max-cost USD {run}")),
        _ => row("To go on", &format!("auditdeck audit resume {run}")),
    }
}

/// One line on standard error. On a terminal it is redrawn in place, and wiped when this is dropped.
#[derive(Default)]
pub struct Progress {
    /// The state that was last logged, and when.
    logged: Option<(String, Instant)>,
    refused: usize,
}

impl Progress {
    pub fn show(&mut self, status: &Status) {
        for host in status.refused_hosts.iter().skip(self.refused) {
            redraw("");
            output::notice(format_args!("refused {host}"));
        }
        self.refused = status.refused_hosts.len();
        let state = status.summary();
        let words = status.last_words.as_ref().map(|words| format!(" | {words}")).unwrap_or_default();
        let line = format!("{} | {state}{words}", status.spending());
        if io::stderr().is_terminal() {
            redraw(&line);
        } else if self.logged.as_ref().is_none_or(|(last, at)| *last != state || at.elapsed() > LOG_INTERVAL)
        {
            output::notice(text::shorten(&line, 200));
            self.logged = Some((state, Instant::now()));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        redraw("");
    }
}

/// Spaces wipe the earlier line, so no escape sequence is needed.
fn redraw(line: &str) {
    if io::stderr().is_terminal() {
        let width = usize::from(tty::size().map_or(80, |size| size.width)).saturating_sub(1);
        let (line, mut used) = (text::one_line(line), 0);
        let fits = |character: &char| {
            used += unicode_width::UnicodeWidthChar::width(*character).unwrap_or(0);
            used <= width
        };
        let _ = write!(io::stderr(), "\r{:width$}\r{}", "", String::from_iter(line.chars().take_while(fits)));
    }
}
