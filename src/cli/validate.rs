//! `auditdeck validate`: one file in place of the skill's validator, or a whole run.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;

use anyhow::bail;
use serde::Serialize;

use super::{FAILED, output};
use crate::audit::run::{Run, layout};
use crate::audit::validate::{self, Checker, FileKind, Item, Level, MAX_ERRORS, Outcome, Report, Standing};
use crate::base::text::{self, count};
use crate::deck::config::Settings;
use crate::review::session::Session;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON, on one line
    #[arg(long)]
    json: bool,
    /// Exit 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// Check one FILE of this kind, exactly as the skill's own validator does
    #[arg(long, requires = "subject", ignore_case = true)]
    kind: Option<FileKind>,
    /// A run, as for other commands, or a findings or ledger file [default: the newest run]
    #[arg(value_name = "RUN|FILE", value_hint = clap::ValueHint::AnyPath)]
    subject: Option<OsString>,
}

pub fn run(session: &Session, arguments: Arguments, _: &Settings) -> anyhow::Result<ExitCode> {
    let subject = arguments.subject.as_deref().map(Path::new);
    let file = match (arguments.kind, subject) {
        (Some(kind), Some(path)) => Some((kind, path)),
        (None, Some(path)) => guess_kind(path)?.map(|kind| (kind, path)),
        (_, None) => None,
    };
    let (report, printed) = if let Some((kind, path)) = file {
        let (report, outcome) = validate::check_file(kind, path);
        let printed = if arguments.json {
            print_json(&report, None, &arguments)
        } else {
            print_file(kind, &outcome, &report)
        };
        (report, printed)
    } else {
        let run = session.open(subject)?;
        require_something(&run)?;
        let report = Checker::default().check(&run, &session.target(&run));
        let printed = if arguments.json {
            print_json(&report, Some(&run), &arguments)
        } else {
            print_run(&run, &report, &arguments)
        };
        (report, printed)
    };
    // A closed pipe must not turn a failure into a pass.
    if fails(&report, &arguments) { Ok(FAILED.into()) } else { Ok(printed.map(|()| ExitCode::SUCCESS)?) }
}

fn fails(report: &Report, arguments: &Arguments) -> bool {
    report.at(Level::Error).next().is_some()
        || (arguments.strict && report.at(Level::Warning).next().is_some())
}

/// `None` for what may be a run.
fn guess_kind(path: &Path) -> anyhow::Result<Option<FileKind>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    if path.is_dir() || !(path.exists() || name.ends_with(".json")) {
        return Ok(None);
    }
    match (name.contains("finding"), name.contains("ledger")) {
        (true, false) => Ok(Some(FileKind::Findings)),
        (false, true) => Ok(Some(FileKind::Ledger)),
        _ if layout::FILES.iter().any(|known| path.ends_with(known)) => Ok(None),
        _ => bail!(
            "{}: the name does not say what it is; add --kind findings or --kind ledger",
            text::path(path)
        ),
    }
}

fn require_something(run: &Run) -> anyhow::Result<()> {
    let contents = &run.contents;
    if contents.metadata.is_missing() && contents.ledger.is_missing() && contents.findings.is_missing() {
        let why =
            contents.lost.as_ref().map_or("it has none of the three JSON files".into(), ToString::to_string);
        bail!("nothing to validate in {}: {why}", text::path(&run.location.path));
    }
    Ok(())
}

fn print_json(report: &Report, run: Option<&Run>, arguments: &Arguments) -> io::Result<()> {
    #[derive(Serialize)]
    struct File {
        kind: FileKind,
        #[serde(flatten)]
        standing: Standing,
    }
    #[derive(Serialize)]
    struct ItemJson<'a> {
        #[serde(flatten)]
        item: &'a Item,
        /// The name that `fix` had in the first release.
        mend: &'a text::UntrustedText,
    }
    #[derive(Serialize)]
    struct Json<'a> {
        run: Option<String>,
        passed: bool,
        valid: Option<bool>,
        in_progress: bool,
        files: Vec<File>,
        errors: Vec<ItemJson<'a>>,
        warnings: Vec<ItemJson<'a>>,
        unevaluated: Vec<ItemJson<'a>>,
    }
    let items = |level| report.at(level).map(|item| ItemJson { item, mend: &item.fix }).collect();
    output::json(&Json {
        run: run.map(|run| run.location.path.to_string_lossy().into()),
        passed: !fails(report, arguments),
        valid: report.is_valid(),
        in_progress: report.is_provisional,
        files: report.files.iter().map(|&(kind, standing)| File { kind, standing }).collect(),
        errors: items(Level::Error),
        warnings: items(Level::Warning),
        unevaluated: items(Level::Unevaluated),
    })
}

/// As with the skill's validators, a failure goes to standard error alone.
fn print_file(kind: FileKind, outcome: &Outcome, report: &Report) -> io::Result<()> {
    let mut page = Page::on(io::stderr().lock());
    match outcome {
        Outcome::Valid { records } => output::line(kind.pass_line(*records)),
        Outcome::Unusable(item) => page.line(
            &format!("Failed to read {}: {} ({}). {}", place(item), item.message, item.rule, item.fix),
            0,
        ),
        Outcome::Invalid(errors) => {
            report.items.iter().try_for_each(|item| page.item(item))?;
            let capped = if errors.len() == MAX_ERRORS {
                format!("; output capped at {MAX_ERRORS}")
            } else {
                String::new()
            };
            page.line(&format!("FAIL: {} validation error(s){capped}", errors.len()), 0)
        }
    }
}

fn print_run(run: &Run, report: &Report, arguments: &Arguments) -> io::Result<()> {
    let mut page = Page::on(io::stdout().lock());
    let [errors, warnings, unevaluated] =
        [Level::Error, Level::Warning, Level::Unevaluated].map(|it| report.at(it).count());
    for (level, total) in
        [(Level::Error, errors), (Level::Warning, warnings), (Level::Unevaluated, unevaluated)]
    {
        for item in report.at(level).take(MAX_ERRORS) {
            page.item(item)?;
            page.line("", 0)?;
        }
        if total > MAX_ERRORS {
            page.line(&format!("... and {} more, which --json lists.", total - MAX_ERRORS), 0)?;
            page.line("", 0)?;
        }
    }
    report.standings(run).try_for_each(|line| page.line(&line, 0))?;
    let (errors, warnings) = (count(errors, "error"), count(warnings, "warning"));
    page.line(&format!("{}: {errors}, {warnings}, {unevaluated} unevaluated", run.name()), 0)?;
    if report.is_provisional {
        page.line(Report::PROVISO, 0)?;
    }
    if report.at(Level::Error).next().is_none() && fails(report, arguments) {
        page.line("FAIL: --strict allows no warning", 0)?;
    }
    Ok(())
}

/// "findings.json, line 4, column 9".
fn place(item: &Item) -> String {
    let parts =
        [item.place.file.as_ref().map(ToString::to_string), item.place.position.map(|it| it.to_string())];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// A stream whose lines break between words on a terminal, and stay whole for a pipe.
struct Page<W> {
    stream: W,
    width: usize,
}

impl<W: Write + AsFd> Page<W> {
    fn on(stream: W) -> Self {
        let columns =
            rustix::termios::tcgetwinsize(&stream).ok().map(|size| size.ws_col).filter(|it| *it > 0);
        Self { stream, width: columns.map_or(usize::MAX, usize::from) }
    }

    fn item(&mut self, item: &Item) -> io::Result<()> {
        let path = item.place.path.as_ref().map(|path| format!("{path}: ")).unwrap_or_default();
        self.line(&format!("{}: {path}{}", item.level.to_string().to_uppercase(), item.message), 0)?;
        self.line(format!("{} [{}]", place(item), item.rule).trim_start(), 2)?;
        self.line(&item.fix.to_string(), 2)
    }

    fn line(&mut self, text: &str, indent: usize) -> io::Result<()> {
        let line = format!("{:indent$}{}", "", text::one_line(text));
        let shown = text::wrap(&line, self.width, "    ").join("\n");
        writeln!(self.stream, "{shown}")
    }
}
