//! Toolchains outside `/usr`: which version a target asks for, where it is installed, and what the user chose.
//!
//! A target chooses only among what the user has installed. None of its files is run, and none names a path.

mod choice;
mod installed;
mod language;
#[cfg(test)]
mod tests;
mod version;
mod wanted;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::choice::{Choice, choose};
use self::installed::Installed;
pub use self::language::Language;
pub use self::version::Version;
use self::version::{Pin, Range, dotted};
use self::wanted::Asked;
pub use self::wanted::{Need, Wanted};
use crate::base::files::OpenDirectory;
use crate::base::{paths, text};
use crate::sandbox::ecosystem::Inventory;
pub use crate::sandbox::ecosystem::paths::is_own;
use crate::sandbox::settings::config::Choices;
use crate::sandbox::settings::policy::Policy;
use crate::sandbox::settings::{Settings, mount_check, remembered};
use crate::sandbox::types::BackendKind;

/// What a target asks for, held against what is installed.
#[derive(Debug, Default)]
pub struct Survey {
    /// What would change for the target's launches.
    pub offers: Vec<Offer>,
    /// What it asks for and does not get, each with its cure. None of them stops a launch.
    pub problems: Vec<String>,
    /// Those of the problems that are the system policy's.
    pub refusals: Vec<String>,
    /// The commands that would install what is lacking.
    pub cures: Vec<String>,
    /// All that launches would use. `None` where the programs are not the host's.
    directories: Option<Vec<PathBuf>>,
}

/// Completes "use ...".
#[derive(Debug)]
pub struct Offer(String);

impl fmt::Display for Offer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn describe(language: Language, Installed { version, directory }: &Installed) -> String {
    let Some(directory) = directory else { return format!("{language} {version} from /usr") };
    let in_home =
        paths::home().and_then(|home| Some(Path::new("~").join(directory.path.strip_prefix(home).ok()?)));
    let path = text::path(in_home.as_ref().unwrap_or(&directory.path));
    match directory.manager {
        Some(manager) => format!("{language} {version} from {manager} ({path})"),
        None => format!("{language} {version} from {path}"),
    }
}

pub fn survey(target: &Path, flags: &Choices) -> Result<Survey> {
    let target = mount_check::check_mount(target)?;
    let bare = Choices { offered_toolchains: Some(Vec::new()), dependencies: Some(false), ..flags.clone() };
    let settings = Settings::load(Some(&target), bare)?;
    if settings.backend != BackendKind::Bubblewrap {
        return Ok(Survey::default());
    }
    let directory = OpenDirectory::open(&target).with_context(|| text::path(&target))?;
    let inventory = Inventory::of(&directory).with_context(|| text::path(&target))?;
    let Wanted { needs, unreadable } = Wanted::of(&directory, inventory.paths());
    let mut survey = Survey { problems: unreadable, directories: Some(Vec::new()), ..Survey::default() };
    let recorded = remembered::load(&target).inspect_err(|error| {
        survey.problems.push(format!("{}; it will be replaced", text::one_line(&format!("{error:#}"))));
    });
    let remembered = recorded.as_deref().unwrap_or_default().to_vec();
    for gone in remembered.iter().filter(|dir| !dir.exists()) {
        survey.problems.push(format!("{} is gone, and will be forgotten", text::path(gone)));
    }
    let machine = Machine { settings, policy: Policy::load()?, target, remembered };
    for need in &needs {
        survey.add(need, &machine);
    }
    if survey.offers.is_empty() && survey.directories != recorded.ok() {
        survey.offers.push(Offer("no toolchain that is gone, or that is no longer needed or allowed".into()));
    }
    Ok(survey)
}

/// The directories that the target's launches mount.
pub fn remembered(target: &Path) -> Result<Vec<PathBuf>> {
    remembered::load(&resolve(target))
}

/// Later launches use `/usr` and what is configured.
pub fn forget(target: &Path) -> Result<()> {
    remembered::store(&resolve(target), &[])
}

/// A target that was deleted is known by the path that it had.
fn resolve(target: &Path) -> PathBuf {
    target.canonicalize().or_else(|_| std::path::absolute(target)).unwrap_or_else(|_| target.to_owned())
}

struct Machine {
    /// Without what is remembered.
    settings: Settings,
    policy: Option<Policy>,
    target: PathBuf,
    remembered: Vec<PathBuf>,
}

impl Machine {
    fn refusal(&self, installed: &Installed) -> Option<String> {
        let admitted = self.policy.as_ref()?.admit_toolchain(&installed.directory.as_ref()?.resolved);
        admitted.err().map(|error| error.to_string())
    }

    fn remembers(&self, installed: &Installed) -> bool {
        installed.directory.as_ref().is_some_and(|it| self.remembered.contains(&it.path))
    }
}

impl Survey {
    /// Makes `flags` use the offers, before they are remembered.
    pub fn add_to(&self, flags: &mut Choices) {
        flags.offered_toolchains.clone_from(&self.directories);
    }

    /// Makes every later launch use the offers.
    pub fn remember(&self, target: &Path) -> Result<()> {
        self.directories
            .as_ref()
            .map_or(Ok(()), |directories| remembered::store(&resolve(target), directories))
    }

    fn add(&mut self, need: &Need, machine: &Machine) {
        let (language, Settings { environment, toolchain, .. }) = (need.language, &machine.settings);
        let program = environment
            .get("PATH")
            .and_then(|path| installed::on_path(language, path, toolchain, &machine.target));
        let version = program.as_ref().and_then(|program| installed::version_of(language, program));
        if let Some(program) = program.filter(|program| toolchain.iter().any(|dir| program.starts_with(dir)))
        {
            // The user chose this one, and it stays.
            if let Some((version, objection)) = version.and_then(|it| Some((it, need.objection(it)?))) {
                let program = text::path(&program);
                self.problems.push(format!(
                    "{language}: {objection}, and the configured {program} is {version}; take it off PATH in sandbox.toml"
                ));
            }
            return;
        }
        let mut candidates = installed::all(language, &machine.target, &machine.remembered);
        candidates.extend(version.map(|version| Installed { version, directory: None }));

        let ideal = choose(need, candidates.iter(), &machine.remembered);
        let allowed = candidates.iter().filter(|it| machine.refusal(it).is_none());
        let choice = choose(need, allowed, &machine.remembered);
        match ideal.best.and_then(|best| Some((best, machine.refusal(best)?))) {
            Some((best, refusal)) => {
                let (file, best) = (text::path(reason(need, version)), describe(language, best));
                let problem = format!("{file} calls for {best}, but {refusal}");
                self.problems.push(problem.clone());
                self.refusals.push(problem);
            }
            None => self.add_problems(need, &choice),
        }
        let Some(best) = choice.best else { return };
        self.directories.get_or_insert_default().extend(best.directory.as_ref().map(|it| it.path.clone()));
        let is_in_use = match best.directory {
            Some(_) => machine.remembers(best),
            None => !candidates.iter().any(|it| machine.remembers(it)),
        };
        if !is_in_use {
            let (best, file) = (describe(language, best), text::path(reason(need, version)));
            self.offers.push(Offer(format!("{best}, for {file}")));
        }
    }

    fn add_problems(&mut self, need: &Need, Choice { best, unmet }: &Choice<'_>) {
        let language = need.language;
        let instead =
            best.map(|it| format!("; {} is used instead", describe(language, it))).unwrap_or_default();
        let unmet_pin = need.pin.as_ref().filter(|pin| best.is_none_or(|it| !it.matches(&pin.versions)));
        let install = |version: String| installed::install_command(language, &version);
        let (problem, cure) = match (unmet_pin, unmet.first()) {
            (Some(pin), _) if !contradicts_ranges(need, &pin.versions) => {
                let version = match &pin.versions {
                    Pin::Numbers(numbers) => dotted(numbers),
                    Pin::Channel(channel) => channel.clone(),
                };
                (format!("{pin}, which is not installed"), Some(install(version)))
            }
            (_, Some(range)) => match version_to_install(need, range) {
                Some(version) => (format!("{range}, which is not installed"), Some(install(version))),
                None => {
                    (format!("{range}, and no version suits both that and the target's other files"), None)
                }
            },
            (Some(pin), None) => (format!("{pin}, which the target's own manifests rule out"), None),
            (None, None) if best.is_none() => {
                let cure = format!("sudo apt-get install {}", language.facts().packages);
                (format!("{} needs it, and it is not installed", text::path(&need.manifest)), Some(cure))
            }
            (None, None) => return,
        };
        let advice = cure.as_ref().map(|cure| format!(". To get it, run `{cure}` and prepare again"));
        self.problems.push(format!("{language}: {problem}{instead}{}", advice.unwrap_or_default()));
        self.cures.extend(cure);
    }
}

/// The file that makes `/usr`'s version, if there is one, the wrong one.
fn reason(need: &Need, system: Option<Version>) -> &Path {
    let range = need.ranges.iter().find(|range| system.is_some_and(|it| !range.versions.allows(it)));
    need.pin.as_ref().map(|pin| &pin.file).or(range.map(|range| &range.file)).unwrap_or(&need.manifest)
}

/// A late release of whatever `numbers` leave open.
fn latest(numbers: &[u64]) -> Version {
    Version(std::array::from_fn(|index| numbers.get(index).copied().unwrap_or(99)))
}

fn contradicts_ranges(need: &Need, pin: &Pin) -> bool {
    matches!(pin, Pin::Numbers(numbers) if need.ranges.iter().any(|range| !range.versions.allows(latest(numbers))))
}

/// The first series or release that `range` names, or that lies next to one, and that all of the ranges allow.
fn version_to_install(need: &Need, range: &Asked<Range>) -> Option<String> {
    let series = need.language.facts().series;
    let ranges = std::iter::once(range).chain(&need.ranges);
    let named = ranges
        .flat_map(|it| it.written.split([',', ' ', '|']))
        .filter_map(|word| need.language.numbers(word));
    let mut tried = named.flat_map(|numbers| {
        let start = Version::padded(&numbers).0[..series].to_vec();
        let beside = |step| {
            let (last, rest) = start.split_last()?;
            Some([rest, &[last.checked_add_signed(step)?]].concat())
        };
        [beside(0), Some(numbers), beside(1), beside(-1)].into_iter().flatten()
    });
    tried
        .find(|numbers| !contradicts_ranges(need, &Pin::Numbers(numbers.clone())))
        .map(|numbers| dotted(&numbers))
}
