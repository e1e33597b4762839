//! Starts a PoC from a record. A template runs as it is, and fails in each step that has not been written, so that its
//! verdict is `inconclusive` and never `not_reproduced`.

mod artifacts;
mod files;
mod guess;
mod project;

use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::{Captures, Regex};

pub(super) use self::artifacts::agent_harnesses;
use self::files::{STEP, Steps};
use self::project::Project;
use super::folder::{File, FileSet, OVERLAY};
use super::{OracleKind, Poc, PocStore, Replace, spec};
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::source::Target;
use crate::base::log::LogError;
use crate::base::text::{self, UntrustedText};
use crate::review::repro::{quotation, quoted_in_comments};
use crate::sandbox::dependencies::Tested;

/// Holds the copies of the agent's scripts.
const FROM_AGENT: &str = "from-agent";
const MAX_CLAIM_CHARACTERS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, clap::ValueEnum)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// Requests to the target's server
    Http,
    /// Calls of the target's code
    Library,
    /// A test in the project's framework
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, clap::ValueEnum)]
#[strum(serialize_all = "snake_case")]
pub enum Language {
    Python,
    Node,
    Go,
    Rust,
    Shell,
}

/// What is left out is guessed from the record and the target.
#[derive(Clone, Copy, Debug, Default)]
pub struct TemplateChoices {
    pub kind: Option<Kind>,
    pub language: Option<Language>,
    pub oracle: Option<OracleKind>,
}

/// A new PoC, which is not stored yet.
pub struct Template {
    pub poc: Poc,
    pub kind: Kind,
    pub language: Language,
    /// The steps' file, in the PoC's folder.
    pub steps: PathBuf,
    /// The agent's scripts that were copied in, by their paths in the run.
    pub agent_harnesses: Vec<UntrustedText>,
}

pub struct Started {
    pub folder: PathBuf,
    /// `poc.toml` comes first, and the copies of the agent's scripts last.
    pub files_to_edit: Vec<PathBuf>,
}

impl PocStore {
    /// The record's PoC, started from a template if there is none yet.
    pub fn start(&self, run: &Run, record: &Finding, target: &Target) -> Result<Started> {
        if let Some(folder) = self.find(&record.fingerprint) {
            // One that cannot be read is still opened, to be corrected.
            let files = FileSet::read(&folder).unwrap_or_default().0.into_iter().map(|file| file.path);
            let mut others = Vec::from_iter(files.filter(|it| it != Path::new(spec::FILE)));
            others.sort_by_key(|it| it.starts_with(FROM_AGENT));
            let files_to_edit =
                [spec::FILE.into()].into_iter().chain(others).map(|it| folder.join(it)).collect();
            return Ok(Started { folder, files_to_edit });
        }
        let Template { poc, steps, .. } = Template::of(run, record, target, TemplateChoices::default())?;
        let folder = self.add(&poc, &record.fingerprint, Replace::Never)?;
        let from_agent = poc.files.0.iter().map(|file| &file.path).filter(|it| it.starts_with(FROM_AGENT));
        let files_to_edit =
            [&spec::FILE.into(), &steps].into_iter().chain(from_agent).map(|it| folder.join(it)).collect();
        Ok(Started { folder, files_to_edit })
    }
}

impl Template {
    pub fn of(run: &Run, record: &Finding, target: &Target, choices: TemplateChoices) -> Result<Self> {
        let tested = Tested::load(&target.root).or_log("read the target's tests").unwrap_or_default();
        let project = Project::of(record, target, &tested, choices.language);
        let oracle = choices.oracle.unwrap_or_else(|| guess::oracle(record));
        let kind = choices.kind.unwrap_or_else(|| match guess::kind(&quotation(record)) {
            Kind::Library if !project.is_importable() => Kind::Test,
            Kind::Test if project.language == Language::Shell => Kind::Library,
            kind => kind,
        });
        let Steps { path, source, mut values, mut conditions, build, run: command } =
            files::steps(kind, &project);
        let (advice, oracle_name) = (Advice::of(oracle), oracle.to_string());

        let mut harnesses = agent_harnesses(run, record);
        let agent_harnesses = harnesses.iter().map(|it| it.path.to_string_lossy().into()).collect();
        for file in &mut harnesses {
            // The agent's directory keeps two files of one name apart.
            file.path = Path::new(FROM_AGENT).join(file.path.iter().skip(1).collect::<PathBuf>());
        }
        let listed: Vec<_> = harnesses.iter().map(|it| text::path(&it.path)).collect();
        conditions
            .extend(advice.witness.map(|_| "witness").into_iter().chain(listed.first().map(|_| "harnesses")));
        let conditions: Vec<&str> = conditions.into_iter().chain([oracle_name.as_str()]).collect();

        let claim = text::shorten(record.title.raw(), MAX_CLAIM_CHARACTERS);
        let build = match build {
            Some(build) => format!("build = {}", toml_string(&build)),
            None => format!("# build = {}", toml_string(files::build_example(&project))),
        };
        let services: Vec<_> = tested.services.iter().map(|it| toml_string(it)).collect();
        let run_step = |step| toml_string(&command.replace(STEP, step));
        values.extend([
            ("ATTACK", advice.attack.into()),
            ("CONTROL", "Use the same feature as intended, and assert that it worked.".into()),
            ("WITNESS", advice.witness.unwrap_or_default().into()),
            ("STEPS", text::path(&path)),
            ("FINGERPRINT", toml_string(record.fingerprint.raw())),
            ("CLAIM", toml_string(&text::one_line(&claim))),
            ("QUOTATION", quoted_in_comments(&quotation(record), "#")),
            ("HARNESSES", quoted_in_comments(&listed.join("\n"), "#")),
            ("BUILD", build),
            ("SERVICES", format!("[{}]", services.join(", "))),
            ("SERVE", files::serve_example(&project).into()),
            ("RUN_attack", run_step("attack")),
            ("RUN_control", run_step("control")),
            ("RUN_witness", run_step("witness")),
            ("ORACLE_MEANING", advice.meaning.into()),
            ("ORACLE", oracle_name.clone()),
        ]);
        for (path, source) in
            [(spec::FILE.into(), include_str!("sources/poc.toml.txt")), (path.clone(), source)]
        {
            harnesses.push(File {
                path,
                content: fill(source, &conditions, &values)?.into(),
                is_executable: false,
            });
        }
        harnesses.sort_by(|a, b| a.path.cmp(&b.path));
        let poc = Poc::of_files("the template".as_ref(), FileSet(harnesses))?;
        Ok(Self { poc, kind, language: project.language, steps: path, agent_harnesses })
    }
}

/// What the comments say for one oracle.
struct Advice {
    meaning: &'static str,
    attack: &'static str,
    /// Only a read or a write can be done rightfully.
    witness: Option<&'static str>,
}

impl Advice {
    fn of(oracle: OracleKind) -> Self {
        let (meaning, attack, witness) = match oracle {
            OracleKind::Leak => (
                "Fires when the step prints the secret.",
                "Try to read the secret as the attacker, and print all that comes back. End normally if that is refused.",
                Some("Read the secret as someone who may, and print it."),
            ),
            OracleKind::Write => (
                "Fires when `observe` prints the token.",
                "Try to get the token written as the attacker. End normally if that is refused.",
                Some("Write the token to the same place as someone who may."),
            ),
            OracleKind::Crash => (
                "Fires when the program dies of a fault signal, or prints a sanitizer's report.",
                "Give the target the input that should crash it. End normally if it is refused.",
                None,
            ),
            OracleKind::Hang => (
                "Fires when the step outlasts this time, which the control must stay well below.",
                "Give the target the input that should keep it busy. End normally if it is refused.",
                None,
            ),
            OracleKind::Memory => (
                "Fires when the program passes this much memory, which the control must stay well below.",
                "Give the target a small input that should fill its memory. End normally if it is refused.",
                None,
            ),
            OracleKind::Match => (
                "Fires when the step reports. With an `observe`, its output counts instead, which is stronger proof.",
                "Make the attack, and call the report function above only if it worked. End normally if it did not.",
                None,
            ),
        };
        Self { meaning, attack, witness }
    }
}

/// On one line, and with nothing that a terminal or an editor would act on.
fn toml_string(value: &str) -> String {
    let escaped = value.chars().map(|it| match it {
        '"' | '\\' => format!("\\{it}"),
        _ if it.is_control() || text::is_hidden(it) => format!("\\U{:08X}", u32::from(it)),
        _ => it.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// One pass, so that a value is never read as a part of the template.
pub(super) fn fill(source: &str, conditions: &[&str], values: &[(&str, String)]) -> Result<String> {
    let (mut kept, mut is_kept) = (String::new(), true);
    for line in source.split_inclusive('\n') {
        match line.trim_end().strip_prefix("@if ") {
            Some(condition) => is_kept = conditions.contains(&condition),
            None if line.trim_end() == "@end" => is_kept = true,
            None if is_kept => kept += line,
            None => {}
        }
    }
    let value = |found: &Captures| {
        let value = values.iter().find(|(name, _)| *name == &found[1]);
        value.map_or(&found[0], |(_, value)| value.trim_end()).to_owned()
    };
    Ok(Regex::new("@([A-Za-z_]+)@")?.replace_all(&kept, value).into_owned())
}
