//! Decides whether one trial shows what the PoC claims.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::base::text::{self, UntrustedText};
use crate::sandbox::Size;
use crate::sandbox::trial::{Phase, Report, Trial};

const SECRET_BYTES: usize = 12;

/// This many digits in a row fire, so that a fix which only shortens a leak is no fix.
const ENOUGH_DIGITS: usize = 10;

/// How much of a line is kept on each side of the place that fired.
const CONTEXT_BYTES: usize = 100;

const FAULT_SIGNALS: [(i32, &str); 6] = [
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGTRAP, "SIGTRAP"),
];

/// A sanitizer that fails to start prints "ERROR: AddressSanitizer failed", with no colon after its name.
static SANITIZER_REPORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(ERROR|WARNING|SUMMARY): [A-Za-z]+Sanitizer: |:\d+:\d+: runtime error: ")
        .expect("it is a constant")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OracleKind {
    Leak,
    Write,
    Crash,
    Hang,
    Memory,
    Match,
}

#[derive(Clone, Debug)]
pub enum Oracle {
    Leak,
    Write,
    Crash,
    Hang(Duration),
    Memory(Size),
    Match(Regex),
}

/// A new `POC_SECRET` or `POC_TOKEN`.
pub fn random_secret() -> String {
    // Some bits of a UUID are fixed, and none of its hash.
    text::sha256(uuid::Uuid::new_v4().as_bytes())[..2 * SECRET_BYTES].to_owned()
}

impl Oracle {
    pub fn kind(&self) -> OracleKind {
        match self {
            Self::Leak => OracleKind::Leak,
            Self::Write => OracleKind::Write,
            Self::Crash => OracleKind::Crash,
            Self::Hang(_) => OracleKind::Hang,
            Self::Memory(_) => OracleKind::Memory,
            Self::Match(_) => OracleKind::Match,
        }
    }

    /// What has happened when it fires, as the start of a sentence.
    pub fn event(&self) -> String {
        match self {
            Self::Leak => "the secret came back".into(),
            Self::Write => "the token was written".into(),
            Self::Crash => "the program crashed".into(),
            Self::Hang(time) => format!("the step outlasted {} s", time.as_secs_f64()),
            Self::Memory(size) => format!("the program passed {size}"),
            Self::Match(_) => "the pattern matched".into(),
        }
    }

    /// The phase whose output it reads.
    pub(super) fn watched<'a>(&self, trial: &Trial, report: &'a Report) -> Option<&'a Phase> {
        match self {
            Self::Hang(_) | Self::Memory(_) => None,
            Self::Write => report.observe.as_ref(),
            Self::Match(_) if trial.observe.is_some() => report.observe.as_ref(),
            Self::Crash if trial.serve.is_some() => report.serve.as_ref(),
            Self::Leak | Self::Crash | Self::Match(_) => report.step.as_ref(),
        }
    }

    /// What made it fire, such as a line of output. `None` if it did not.
    pub(super) fn sign(&self, trial: &Trial, report: &Report) -> Option<UntrustedText> {
        let phase = self.watched(trial, report);
        let output = String::from_utf8_lossy(phase.map_or(&[][..], |it| &it.output));
        let first = |find: &dyn Fn(&str) -> Option<usize>| {
            output.lines().find_map(|line| Some(around(line, find(line)?)))
        };
        let part_of = |secret: &str| {
            let parts = secret.as_bytes().windows(ENOUGH_DIGITS).map(String::from_utf8_lossy);
            let any = Regex::new(&format!("(?i-u){}", Vec::from_iter(parts).join("|"))).ok()?;
            first(&|line| any.find(line).map(|it| it.start()))
        };
        match self {
            Self::Leak => part_of(&trial.secret),
            Self::Write => part_of(&trial.token),
            Self::Match(pattern) => first(&|line| pattern.find(line).map(|it| it.start())),
            Self::Crash => first(&|line| SANITIZER_REPORT.find(line).map(|it| it.start())).or_else(|| {
                // A shell that outlives the program reports its signal as a status.
                let code = i32::from(phase?.status?.code());
                FAULT_SIGNALS
                    .iter()
                    .find(|it| it.0 + 128 == code)
                    .map(|it| format!("it died of {}", it.1).into())
            }),
            Self::Hang(_) => report.outlasted.then(|| self.event().into()),
            Self::Memory(_) => report.passed_memory.then(|| self.event().into()),
        }
    }
}

fn around(line: &str, at: usize) -> UntrustedText {
    let start = line.floor_char_boundary(at.saturating_sub(CONTEXT_BYTES));
    let end = line.ceil_char_boundary(at + CONTEXT_BYTES);
    let mark = |is_cut| if is_cut { "..." } else { "" };
    format!("{}{}{}", mark(start > 0), &line[start..end], mark(end < line.len())).into()
}
