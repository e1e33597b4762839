//! `poc new` and `poc brief`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::base::text;
use crate::cli::{RunArgument, decisions_or_warn, output};
use crate::review::outline::{self, Payloads};
use crate::review::poc::{self, Kind, Language, OracleKind, PocStore, Replace, Template, TemplateChoices};
use crate::review::repro::Subject;
use crate::review::session::{Session, find_record};

#[derive(clap::Args)]
pub struct New {
    /// [default: by the plan and the trace]
    #[arg(long, ignore_case = true)]
    template: Option<Kind>,
    /// What counts as proof [default: by the record's words]
    #[arg(long, ignore_case = true)]
    oracle: Option<OracleKind>,
    /// The language of the steps [default: that of the sink]
    #[arg(long, ignore_case = true)]
    language: Option<Language>,
    /// Make this new folder, and store nothing
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace the PoC that the record has
    #[arg(long, conflicts_with = "output")]
    force: bool,
    /// The record, or a unique part of its fingerprint
    fingerprint: String,
    #[command(flatten)]
    run: RunArgument,
}

#[derive(clap::Args)]
pub struct Brief {
    /// The record, or a unique part of its fingerprint
    fingerprint: String,
    #[command(flatten)]
    run: RunArgument,
}

/// Prints only the folder on standard output, for `cd "$(...)"`.
pub fn new(session: &Session, arguments: &New) -> Result<()> {
    let run = arguments.run.open(session)?;
    let decisions = decisions_or_warn(session, &run);
    let record = find_record(&run, &decisions, &arguments.fingerprint)?;
    let archive = session.archive(&decisions.repository)?;
    let store = PocStore::of(&archive);
    if let Some(folder) =
        store.find(&record.fingerprint).filter(|_| !arguments.force && arguments.output.is_none())
    {
        let has_choice =
            arguments.template.is_some() || arguments.oracle.is_some() || arguments.language.is_some();
        let already = format!("{} has a PoC already; --force replaces it", record.fingerprint);
        ensure!(!has_choice, already);
        output::notice(already);
        return Ok(output::line(text::path(&folder))?);
    }
    let target = Subject::target_of(&run, &archive, session.chosen_target.as_deref())?;
    let choices =
        TemplateChoices { kind: arguments.template, language: arguments.language, oracle: arguments.oracle };
    let Template { poc, kind, language, steps, agent_harnesses } =
        Template::of(&run, record, &target, choices)?;
    let folder = match &arguments.output.clone().or_else(|| super::draft_folder(&record.fingerprint)) {
        None => store.add(&poc, &record.fingerprint, Replace::Always)?,
        Some(dir) => {
            let (dir, name) = (std::path::absolute(dir)?, text::path(dir));
            let nearest = dir.ancestors().find_map(|it| it.canonicalize().ok()).unwrap_or_default();
            ensure!(
                !session.is_audited(&run, &nearest),
                "{name} lies in the target or in a run, where nothing is written"
            );
            // An empty directory, as `mktemp -d` makes, gives way.
            let _ = std::fs::remove_dir(&dir);
            ensure!(dir.symlink_metadata().is_err(), "{name} exists already");
            std::fs::create_dir_all(dir.parent().unwrap_or(Path::new("/"))).context(name)?;
            poc.files.put(&dir, Replace::Never).map(|()| dir)?
        }
    };
    output::notice(format_args!(
        "started from the {kind} template for {language}, with the {} oracle; --template and --oracle choose others",
        poc.spec.oracle.kind()
    ));
    for path in agent_harnesses {
        output::notice(format_args!(
            "the audit's agent kept {path}; it is copied to from-agent/, and not run"
        ));
    }
    let shown = text::path(&folder);
    output::notice(format_args!(
        "replace each \"unfinished\" in poc.toml and {}, then:\n  auditdeck poc run {}",
        text::path(&steps),
        shell_words::quote(&shown)
    ));
    Ok(output::line(shown)?)
}

pub fn brief(session: &Session, arguments: &Brief) -> Result<()> {
    let run = arguments.run.open(session)?;
    let decisions = decisions_or_warn(session, &run);
    let record = find_record(&run, &decisions, &arguments.fingerprint)?;
    let archive = session.archive(&decisions.repository)?;
    let target = Subject::target_of(&run, &archive, session.chosen_target.as_deref())?;
    let described = outline::record(record, &decisions, Payloads::Shown);
    // Unlike the temporary directory, this is the user's alone.
    let workplace = crate::base::paths::home().context("there is no home directory")?.join("auditdeck-pocs");
    output::document(&poc::brief(&run, record, &described, &target, &workplace)?, None)
}
