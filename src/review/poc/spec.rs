//! Reads `poc.toml`.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, anyhow};
use regex::RegexBuilder;
use serde::Deserialize;
use toml::Spanned;

use super::oracle::{Oracle, OracleKind};
use crate::base::text::{self, UntrustedText};
use crate::sandbox::Size;
use crate::sandbox::trial::Serve;

pub const FILE: &str = "poc.toml";
const FORMAT: u32 = 1;
const USUAL_ATTEMPTS: usize = 3;
const MAX_ATTEMPTS: usize = 50;
const MAX_SECONDS: f64 = 3600.0;
const MAX_COMMAND_BYTES: usize = 64 << 10;
const MAX_CLAIM_CHARACTERS: usize = 1000;
const MAX_PATTERN_BYTES: usize = 1 << 20;

/// Every command is a line for `sh -c`, and untrusted.
#[derive(Clone, Debug)]
pub struct Spec {
    pub fingerprint: Option<UntrustedText>,
    pub claim: UntrustedText,
    pub attempts: usize,
    pub build: Option<String>,
    pub services: Vec<String>,
    pub setup: Option<String>,
    pub serve: Option<Serve>,
    pub observe: Option<String>,
    pub attack: String,
    pub control: String,
    pub witness: Option<String>,
    pub oracle: Oracle,
}

#[derive(Deserialize)]
struct Header {
    format: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "format")]
    _format: Option<u32>,
    fingerprint: Option<String>,
    #[serde(default)]
    claim: String,
    attempts: Option<Spanned<i64>>,
    #[serde(default)]
    target: TargetTable,
    attack: StepTable,
    control: StepTable,
    witness: Option<StepTable>,
    oracle: OracleTable,
}

type Line = Spanned<String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TargetTable {
    build: Option<Line>,
    services: Vec<String>,
    setup: Option<Line>,
    serve: Option<Line>,
    port: Option<Spanned<i64>>,
    observe: Option<Line>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepTable {
    run: Line,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OracleTable {
    kind: Spanned<OracleKind>,
    seconds: Option<Spanned<f64>>,
    megabytes: Option<Spanned<u32>>,
    pattern: Option<Spanned<String>>,
}

/// Where in the file, and what is wrong there.
struct Mistake(Range<usize>, String);

impl Mistake {
    fn at<T>(value: &Spanned<T>, cause: impl Into<String>) -> Self {
        Self(value.span(), cause.into())
    }
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        Self(error.span().unwrap_or_default(), error.message().to_owned())
    }
}

impl Spec {
    /// `name` is the file's, for errors.
    pub fn parse(name: &str, content: &str) -> Result<Self> {
        Self::read(content).map_err(|Mistake(span, cause)| {
            let line = content.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
            anyhow!("{name}: line {line}: {}", text::one_line(&text::shorten(cause.trim(), 400)))
        })
    }

    fn read(content: &str) -> Result<Self, Mistake> {
        // A later format may have keys that this one refuses.
        if let Some(format) = toml::from_str::<Header>(content)?.format.filter(|it| *it.get_ref() != FORMAT) {
            let cause = format!("the format is {}, and this auditdeck reads {FORMAT}", format.get_ref());
            return Err(Mistake::at(&format, cause));
        }
        let Document { fingerprint, claim, attempts, target, attack, control, witness, oracle, .. } =
            toml::from_str(content)?;
        let attempts = attempts.map_or(Ok(USUAL_ATTEMPTS), |it| {
            let count =
                usize::try_from(*it.get_ref()).ok().filter(|count| (1..=MAX_ATTEMPTS).contains(count));
            count.ok_or_else(|| Mistake::at(&it, format!("`attempts` must be from 1 to {MAX_ATTEMPTS}")))
        })?;
        let oracle = read_oracle(oracle, &target)?;
        let serve = match (target.serve, target.port) {
            (None, None) => None,
            (Some(serve), None) => {
                return Err(Mistake::at(&serve, "`serve` needs the `port` that it listens on"));
            }
            (None, Some(port)) => return Err(Mistake::at(&port, "`port` needs a `serve`")),
            (Some(serve), Some(port)) => {
                let number = u16::try_from(*port.get_ref()).ok().filter(|it| *it != 0);
                let port = number.ok_or_else(|| Mistake::at(&port, "`port` must be from 1 to 65535"))?;
                Some(Serve { command: command(serve)?, port })
            }
        };
        Ok(Self {
            fingerprint: fingerprint.filter(|it| !it.is_empty()).map(Into::into),
            claim: text::shorten(&claim, MAX_CLAIM_CHARACTERS).into(),
            attempts,
            build: target.build.map(command).transpose()?,
            services: target.services,
            setup: target.setup.map(command).transpose()?,
            serve,
            observe: target.observe.map(command).transpose()?,
            attack: command(attack.run)?,
            control: command(control.run)?,
            witness: witness.map(|it| command(it.run)).transpose()?,
            oracle,
        })
    }

    /// Each command with its name, in the order in which they run.
    pub fn commands(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [
            ("build", self.build.as_ref()),
            ("setup", self.setup.as_ref()),
            ("serve", self.serve.as_ref().map(|it| &it.command)),
            ("attack", Some(&self.attack)),
            ("control", Some(&self.control)),
            ("witness", self.witness.as_ref()),
            ("observe", self.observe.as_ref()),
        ];
        all.into_iter().filter_map(|(name, command)| Some((name, command?.as_str())))
    }
}

fn command(line: Line) -> Result<String, Mistake> {
    let cause = match line.get_ref() {
        it if it.trim().is_empty() => "the command is empty".to_owned(),
        it if it.contains('\0') => "the command holds a NUL".to_owned(),
        it if it.len() > MAX_COMMAND_BYTES => format!("a command may have {} KiB", MAX_COMMAND_BYTES >> 10),
        _ => return Ok(line.into_inner()),
    };
    Err(Mistake::at(&line, cause))
}

fn read_oracle(table: OracleTable, target: &TargetTable) -> Result<Oracle, Mistake> {
    let OracleTable { kind, seconds, megabytes, pattern } = table;
    let settings = [
        (seconds.as_ref().map(Spanned::span), "seconds", OracleKind::Hang),
        (megabytes.as_ref().map(Spanned::span), "megabytes", OracleKind::Memory),
        (pattern.as_ref().map(Spanned::span), "pattern", OracleKind::Match),
    ];
    for (span, key, owner) in settings {
        if let Some(span) = span.filter(|_| owner != *kind.get_ref()) {
            return Err(Mistake(span, format!("`{key}` is for the {owner} oracle")));
        }
    }
    let needs = |what: &str| Mistake::at(&kind, format!("the {} oracle needs {what}", kind.get_ref()));
    match kind.get_ref() {
        OracleKind::Leak if target.setup.is_none() && target.serve.is_none() => {
            Err(needs("a `setup` or a `serve` to plant POC_SECRET"))
        }
        OracleKind::Write if target.observe.is_none() => Err(needs("an `observe` to look for POC_TOKEN")),
        OracleKind::Leak => Ok(Oracle::Leak),
        OracleKind::Write => Ok(Oracle::Write),
        OracleKind::Crash => Ok(Oracle::Crash),
        OracleKind::Hang => match seconds.ok_or_else(|| needs("`seconds`"))? {
            it if *it.get_ref() > 0.0 && *it.get_ref() <= MAX_SECONDS => {
                Ok(Oracle::Hang(Duration::from_secs_f64(it.into_inner())))
            }
            it => Err(Mistake::at(&it, format!("`seconds` must be above 0, and at most {MAX_SECONDS}"))),
        },
        OracleKind::Memory => match megabytes.ok_or_else(|| needs("`megabytes`"))? {
            it if *it.get_ref() == 0 => Err(Mistake::at(&it, "`megabytes` must be above 0")),
            it => Ok(Oracle::Memory(Size(u64::from(it.into_inner()) << 20))),
        },
        OracleKind::Match => {
            let pattern = pattern.ok_or_else(|| needs("a `pattern`"))?;
            let built = RegexBuilder::new(pattern.get_ref()).size_limit(MAX_PATTERN_BYTES).build();
            built.map(Oracle::Match).map_err(|error| {
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Mistake::at(&pattern, format!("`pattern` is no regular expression: {cause}"))
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "format = 1\nattempts = 2\n[target]\nserve = 's'\nport = 80\n[attack]\nrun = 'a'\n\
                        [control]\nrun = 'c'\n[oracle]\nkind = 'leak'\n";

    #[test]
    fn each_mistake_names_its_line() {
        assert_eq!(Spec::parse("p", GOOD).unwrap().commands().count(), 3);
        for (good, bad, expected) in [
            ("format = 1", "format = 2\nnew = 1", "line 1: the format is 2"),
            ("attempts = 2", "attempts = 51", "line 2: `attempts` must be from 1 to 50"),
            ("attempts = 2", "attempts = 0", "line 2: `attempts`"),
            ("attempts = 2", "atempts = 2", "line 2: unknown field `atempts`"),
            ("port = 80", "", "line 4: `serve` needs the `port`"),
            ("port = 80", "port = 65536", "line 5: `port` must"),
            ("serve = 's'", "setup = 's'", "line 5: `port` needs"),
            ("serve = 's'\nport = 80", "\n", "line 11: the leak oracle needs a `setup`"),
            ("run = 'a'", "run = ' '", "line 7: the command is empty"),
            ("run = 'a'", "run = 'a", "line 7: "),
            ("[control]\nrun = 'c'", "", "missing field `control`"),
            ("'leak'", "'leek'", "line 11: unknown variant `leek`"),
            ("'leak'", "'write'", "line 11: the write oracle needs an `observe`"),
            ("'leak'", "'hang'", "line 11: the hang oracle needs `seconds`"),
            ("'leak'", "'hang'\nseconds = nan", "line 12: `seconds` must"),
            ("'leak'", "'memory'\nmegabytes = 0", "line 12: `megabytes` must"),
            ("'leak'", "'leak'\nseconds = 1", "line 12: `seconds` is for the hang oracle"),
            (
                "'leak'",
                "'match'\npattern = '('",
                "line 12: `pattern` is no regular expression: unclosed group",
            ),
        ] {
            let error = Spec::parse("p", &GOOD.replace(good, bad)).unwrap_err().to_string();
            assert!(error.contains(expected), "{bad}: {error}");
        }
    }
}
