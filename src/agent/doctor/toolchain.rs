//! The programs that the target's manifests call for, each tried in the sandbox.

use std::io::Read;
use std::path::Path;

use super::{Outcome, Target, config_name, quoted};
use crate::base::log::LogError;
use crate::base::text;
use crate::sandbox::toolchains::{self, Language, Version, Wanted};
use crate::sandbox::{Launch, Proven, Settings, Streams, Toolchain, find_program};

const MAX_OUTPUT_BYTES: u64 = 64 << 10;

/// The programs that a manifest needs besides its language's own: the manifests, the command, and Debian's package.
const COMPANIONS: &[(&[&str], &str, &str)] = &[
    (&["Cargo.toml"], "cargo --version", "cargo"),
    (&["Cargo.toml", "CMakeLists.txt", "configure.ac"], "cc --version", "build-essential"),
    (&["package-lock.json", "npm-shrinkwrap.json"], "npm --version", "npm"),
    (&["requirements.txt"], "python3 -m pip --version", "python3-pip"),
    (&["Gemfile"], "bundle --version", "bundler"),
    (&["composer.json"], "composer --version", "composer"),
    (&["pom.xml"], "mvn --version", "maven"),
    (&["mix.exs"], "elixir --version", "elixir"),
    (&["CMakeLists.txt"], "cmake --version", "cmake"),
];

struct Tool<'a> {
    command: String,
    manifest: &'a Path,
    packages: &'static str,
    need: Option<&'a toolchains::Need>,
}

impl Tool<'_> {
    fn name(&self) -> &str {
        self.command.rsplit(' ').nth(1).unwrap_or(&self.command)
    }
}

fn needed<'a>(target: &'a Target, wanted: &'a Wanted) -> Vec<Tool<'a>> {
    let languages = wanted.needs.iter().map(|need| {
        let facts = need.language.facts();
        let command = <[&str; 2]>::from(facts.program).join(" ");
        Tool { command, manifest: &need.manifest, packages: facts.packages, need: Some(need) }
    });
    let companions = COMPANIONS.iter().filter_map(|(names, command, packages)| {
        let mut own = target.inventory.paths().filter(|path| toolchains::is_own(path));
        let manifest = own.find(|path| names.iter().any(|name| path.ends_with(name)))?;
        Some(Tool { command: (*command).into(), manifest, packages, need: None })
    });
    languages.chain(companions).collect()
}

/// What the programs said, held against what the target asks for.
#[derive(Default)]
struct Findings<'a> {
    good: Vec<String>,
    bad: Vec<String>,
    unknown: Vec<String>,
    missing: Vec<&'a Tool<'a>>,
}

impl<'a> Findings<'a> {
    fn add(&mut self, tool: &'a Tool<'a>, status: u8, output: &str) {
        let (name, file) = (tool.name(), text::path(tool.manifest));
        if status != 0 {
            let problem =
                if status == 127 { "is missing".into() } else { format!("does not start ({output})") };
            self.bad.push(format!("{name}, for {file}, {}", problem.trim_end_matches(" ()")));
            return self.missing.push(tool);
        }
        let version = tool.need.map_or_else(|| Version::in_output(output), |it| it.language.version(output));
        match (version, tool.need) {
            (None, Some(_)) => self.unknown.push(format!("{name} does not say its version")),
            (None, None) => self.good.push(name.to_owned()),
            (Some(version), need) => match need.and_then(|need| need.objection(version)) {
                Some(objection) => self.bad.push(format!("{name} is {version}, and {objection}")),
                None => self.good.push(format!("{name} {version}")),
            },
        }
    }
}

pub fn check(target: &Target, proven: Option<&Proven>) -> Outcome {
    let wanted = Wanted::of(&target.directory, target.inventory.paths());
    let needed = needed(target, &wanted);
    if needed.is_empty() {
        return Outcome::unevaluated("it has no manifest that auditdeck knows", "Try its tests yourself:")
            .run("auditdeck sandbox run TARGET -- CMD");
    }
    let Some((proven, answers)) = proven.and_then(|proven| Some((proven, ask(proven, &needed)?))) else {
        return Outcome::unevaluated("the sandbox cannot launch", "Fix the sandbox first.");
    };
    let mut findings = Findings { unknown: wanted.unreadable.clone(), ..Findings::default() };
    for (tool, (status, output)) in needed.iter().zip(answers) {
        findings.add(tool, status, &output);
    }
    let Findings { good, bad, unknown, missing } = findings;
    if bad.is_empty() && unknown.is_empty() {
        return Outcome::pass(format!("in the sandbox: {}", good.join(", ")));
    }
    if bad.is_empty() {
        return Outcome::unevaluated(unknown.join("; "), "Compare the versions yourself.");
    }
    let detail = format!("in the sandbox, {}", bad.join("; "));
    match proven.proof().toolchain {
        Some(Toolchain::Host { .. }) => failure_on_host(detail, target, &missing),
        _ => Outcome::fail(detail, "Choose an image that has what is missing, with AUDIT_IMAGE."),
    }
}

fn failure_on_host(detail: String, target: &Target, missing: &[&Tool<'_>]) -> Outcome {
    let survey = toolchains::survey(&target.root, &Settings::drop_in_flags());
    let survey = survey.or_log("look for toolchains").unwrap_or_default();
    let prepare = format!("auditdeck sandbox prepare {}", quoted(&target.root));
    let mut fix: Vec<_> = survey.offers.iter().map(|offer| format!("`prepare` offers {offer}.")).collect();
    fix.extend(survey.refusals.iter().map(|refusal| format!("{refusal}.")));
    let mut commands = survey.cures.clone();

    // The survey speaks for each language, and Cargo and npm come with theirs.
    let lacks = |language| missing.iter().any(|tool| tool.need.is_some_and(|need| need.language == language));
    let is_separate = |tool: &&&Tool<'_>| match tool.name() {
        "cargo" => !lacks(Language::Rust),
        "npm" => !lacks(Language::Node),
        _ => tool.need.is_none(),
    };
    let separate: Vec<_> = missing.iter().filter(is_separate).collect();
    let on_host = separate.iter().filter_map(|tool| find_program(tool.name(), false, Some(&target.root)));
    let unseen = on_host.filter(|program| !program.starts_with("/usr/bin"));
    fix.extend(unseen.map(|program| format!("The sandbox does not see {}.", text::path(&program))));
    if !separate.is_empty() {
        let packages: Vec<_> = separate.iter().map(|tool| tool.packages).collect();
        commands.push(format!("sudo apt-get install {}", packages.join(" ")));
    }
    if survey.offers.is_empty() && survey.refusals.is_empty() {
        fix.push(format!(
            "Install what is lacking, or give its directory as `toolchain`, and its bin in `env = [\"PATH=...\"]`, in {}.",
            config_name()
        ));
    }
    if !(survey.offers.is_empty() && survey.refusals.is_empty() && survey.cures.is_empty()) {
        commands.push(prepare);
    }
    commands.iter().fold(Outcome::fail(detail, fix.join(" ")), Outcome::run)
}

/// Each command's exit status and version line. Only our script and the toolchain run, so weaker limits are enough.
fn ask(proven: &Proven, needed: &[Tool<'_>]) -> Option<Vec<(u8, String)>> {
    let words = ["sh", "-c", include_str!("versions.sh"), "versions"].into_iter();
    let command = words.chain(needed.iter().map(|tool| tool.command.as_str())).map(Into::into).collect();
    let (streams, pipes) = Streams::merged_pipes().or_log("make pipes")?;
    let running = proven
        .accept_weaker_limits()
        .ok()?
        .launch(Launch { command, ..Launch::default() }, streams)
        .or_log("start the toolchain check")?;
    let mut output = Vec::new();
    pipes.stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).or_log("read the toolchain check")?;
    running.wait().or_log("wait for the toolchain check")?;
    let output = String::from_utf8_lossy(&output);
    let answer = |number| {
        let (status, line) =
            output.lines().find_map(|it| it.strip_prefix(&format!("{number} ")))?.split_once(' ')?;
        Some((status.parse().ok()?, text::shorten(line, 120).into_owned()))
    };
    (0..needed.len()).map(answer).collect()
}
