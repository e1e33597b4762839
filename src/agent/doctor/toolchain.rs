//! The programs that the target's manifests call for, each tried in the sandbox.

use std::io::Read;
use std::path::Path;

use super::{Outcome, Target, config_name};
use crate::base::log::LogError;
use crate::base::{files, text};
use crate::sandbox::{Launch, Proven, Streams, Toolchain, find_program};

const MAX_MANIFEST_BYTES: u64 = 1 << 20;
const MAX_OUTPUT_BYTES: u64 = 64 << 10;

/// A manifest below one of these is seldom the product's own.
const SECONDARY_DIRECTORIES: &[&str] = &["doc", "docs", "samples", "test", "tests"];

struct Tool {
    manifests: &'static [&'static str],
    command: &'static str,
    /// Debian's and Ubuntu's name for it.
    package: &'static str,
    /// The key in a manifest that gives the minimum version.
    minimum: Option<&'static str>,
}

const fn tool(manifests: &'static [&'static str], command: &'static str, package: &'static str) -> Tool {
    Tool { manifests, command, package, minimum: None }
}

const PYTHON: &[&str] = &["pyproject.toml", "requirements.txt", "setup.py", "Pipfile"];

const TOOLS: &[Tool] = &[
    tool(&["Cargo.toml"], "cargo --version", "cargo"),
    Tool { minimum: Some("rust-version"), ..tool(&["Cargo.toml"], "rustc --version", "rustc") },
    tool(&["Cargo.toml", "CMakeLists.txt", "configure.ac"], "cc --version", "build-essential"),
    Tool { minimum: Some("node"), ..tool(&["package.json"], "node --version", "nodejs") },
    tool(&["package-lock.json", "npm-shrinkwrap.json"], "npm --version", "npm"),
    Tool { minimum: Some("requires-python"), ..tool(PYTHON, "python3 --version", "python3") },
    tool(&["requirements.txt"], "python3 -m pip --version", "python3-pip"),
    Tool { minimum: Some("go"), ..tool(&["go.mod"], "go version", "golang-go") },
    tool(&["Gemfile"], "ruby --version", "ruby"),
    tool(&["composer.json"], "php --version", "php-cli"),
    tool(&["pom.xml", "build.gradle", "build.gradle.kts"], "javac -version", "default-jdk"),
    tool(&["pom.xml"], "mvn --version", "maven"),
    tool(&["mix.exs"], "elixir --version", "elixir"),
    tool(&["CMakeLists.txt"], "cmake --version", "cmake"),
];

impl Tool {
    fn name(&self) -> &'static str {
        self.command.rsplit(' ').nth(1).unwrap_or(self.command)
    }
}

pub fn check(target: &Target, proven: Option<&Proven>) -> Outcome {
    let is_own =
        |path: &&Path| !path.iter().any(|part| SECONDARY_DIRECTORIES.iter().any(|name| part == *name));
    let manifest = |tool: &Tool| {
        tool.manifests
            .iter()
            .find_map(|name| target.inventory.paths().filter(is_own).find(|it| it.ends_with(name)))
    };
    let needed: Vec<_> = TOOLS.iter().filter_map(|tool| Some((tool, manifest(tool)?))).collect();
    if needed.is_empty() {
        return Outcome::unevaluated("it has no manifest that auditdeck knows", "Try its tests yourself:")
            .run("auditdeck sandbox run TARGET -- CMD");
    }
    let Some(answers) = proven.and_then(|proven| ask(proven, &needed)) else {
        return Outcome::unevaluated("the sandbox cannot launch", "Fix the sandbox first.");
    };
    let (mut found, mut problems, mut packages, mut elsewhere) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for ((tool, manifest), (status, output)) in needed.iter().zip(answers) {
        let (name, file, version) =
            (tool.name(), text::path(manifest), version_in(&output).unwrap_or_default());
        let content = target.directory.read(manifest, MAX_MANIFEST_BYTES).map(files::decode);
        let content = content.map(|it| it.text).unwrap_or_default();
        match tool.minimum.and_then(|key| minimum_in(&content, key)) {
            _ if status != 0 => {
                let problem = if status == 127 {
                    "is missing".to_owned()
                } else {
                    format!("does not start ({output})")
                };
                problems.push(format!("{name}, for {file}, {}", problem.trim_end_matches(" ()")));
                packages.push(tool.package);
                let on_host =
                    find_program(name, false, Some(&target.root)).filter(|it| !it.starts_with("/usr/bin"));
                elsewhere.extend(on_host.map(|path| text::path(&path)));
            }
            Some(least) if !version.is_empty() && numbers(version) < numbers(least) => {
                problems.push(format!("{name} is {version}, and {file} asks for {least}"));
            }
            _ => found.push(format!("{name} {version}")),
        }
    }
    if problems.is_empty() {
        return Outcome::pass(format!("in the sandbox: {}", found.join(", ")));
    }
    let detail = format!("in the sandbox, {}", problems.join("; "));
    if !matches!(proven.and_then(|it| it.proof().toolchain.as_ref()), Some(Toolchain::Host { .. })) {
        return Outcome::fail(detail, "Choose an image that has what is missing, with AUDIT_IMAGE.");
    }
    let unseen =
        elsewhere.first().map(|path| format!("The sandbox does not see {path}. ")).unwrap_or_default();
    let fix = format!(
        "{unseen}Give a toolchain's directory as `toolchain`, and its bin in `env = [\"PATH=...\"]`, in {}; or \
         install it under /usr.",
        config_name()
    );
    let install = (!packages.is_empty()).then(|| format!("sudo apt-get install {}", packages.join(" ")));
    install.iter().fold(Outcome::fail(detail, fix), Outcome::run)
}

/// Each command's exit status and version line. Only our script and the toolchain run, so weaker limits are enough.
fn ask(proven: &Proven, needed: &[(&Tool, &Path)]) -> Option<Vec<(u8, String)>> {
    let words = ["sh", "-c", include_str!("versions.sh"), "versions"].into_iter();
    let command = words.chain(needed.iter().map(|(tool, _)| tool.command)).map(Into::into).collect();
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

fn version_in(text: &str) -> Option<&str> {
    let mut runs = text.split(|it: char| !it.is_ascii_digit() && it != '.').map(|run| run.trim_matches('.'));
    runs.find(|run| run.contains('.'))
}

/// Reads `go 1.22`, `rust-version = "1.80"`, `requires-python = ">=3.11"` and `"node": ">=20"`. A range with
/// alternatives, or with no lower end, gives none.
fn minimum_in<'a>(manifest: &'a str, key: &str) -> Option<&'a str> {
    manifest.split(['\n', '{', ',']).find_map(|piece| {
        let value = piece.trim().trim_start_matches('"').strip_prefix(key)?;
        let bare = value.trim_start_matches([' ', '\t', '"', '\'', ':', '=', '>', '^', '~']);
        let end = bare.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(bare.len());
        let is_minimum = end > 0 && bare.len() < value.len() && !bare.contains("||");
        is_minimum.then(|| bare[..end].trim_end_matches('.'))
    })
}

/// Without trailing zeros, so that 1.22 and 1.22.0 are the same.
fn numbers(version: &str) -> Vec<u64> {
    let mut numbers: Vec<_> = version.split('.').map_while(|number| number.parse().ok()).collect();
    while numbers.pop_if(|last| *last == 0).is_some() {}
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_programs_and_manifests() {
        for (output, version) in [("go version go1.19.8 linux/amd64", "1.19.8"), ("v20.20.2", "20.20.2")] {
            assert_eq!(version_in(output), Some(version));
        }
        for (manifest, key, least) in [
            ("module a\r\nrequire (\r\n\tgo4.org v1.0.0\r\n)\r\ngo 1.22.0\r\n", "go", Some("1.22.0")),
            ("[package]\nrust-version = '1.80'", "rust-version", Some("1.80")),
            ("rust-version.workspace = true", "rust-version", None),
            ("requires-python = \">=3.11,<4\"", "requires-python", Some("3.11")),
            (r#"{"dependencies":{"node-x":"99"},"engines":{"node":"20.x"}}"#, "node", Some("20")),
            (r#"{"engines": {"node": "^22 || ^18"}}"#, "node", None),
            (r#"{"engines": {"node": "<23"}}"#, "node", None),
        ] {
            assert_eq!(minimum_in(manifest, key), least, "{manifest}");
        }
        assert!(numbers("1.9") < numbers("1.22") && numbers("1.22") == numbers("1.22.0"));
    }
}
