//! An audit's status as text, and as a progress line.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crate::agent::contained::{Credential, State, Status};
use crate::agent::wrapper;
use crate::base::text::{self, UntrustedText};
use crate::cli::output;
use crate::terminal::tty;

const MAX_LINES_OF_WORDS: usize = 12;
/// In a log, a line that differs only in what was spent comes no more often.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub fn print(status: &Status) -> io::Result<()> {
    let row = |label: &str, value: &str| output::line(format_args!("{label:<11} {value}"));
    let list = |items: &[UntrustedText], separator| {
        Vec::from_iter(items.iter().map(ToString::to_string)).join(separator)
    };
    row("Run", &text::path(&status.run))?;
    row("State", &state(status))?;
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

fn state(status: &Status) -> String {
    let is_finishing = status.is_finishing && status.state == State::Running;
    let finishing = if is_finishing { ", told to finish" } else { "" };
    let reason = status.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let resumes = status.resumes_at.map(|time| format!("; goes on at {}", time.strftime("%H:%M UTC")));
    format!("{}{finishing}{reason}{}", status.state, resumes.unwrap_or_default())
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
        let state = state(status);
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
