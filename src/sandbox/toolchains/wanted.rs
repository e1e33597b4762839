//! Which languages a target needs, and which versions its files ask for. Nothing read here becomes a path.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use regex::Regex;
use strum::IntoEnumIterator;

use super::language::Language;
use super::version::{Pin, Range, Version};
use crate::base::files::{self, OpenDirectory};
use crate::base::text;
use crate::sandbox::ecosystem::paths::{depth, is_own, name};

const MAX_BYTES: u64 = 4 << 20;
const MAX_FILES: usize = 500;
const MAX_VERSION_LENGTH: usize = 200;

/// The names of Node's long-term releases, which are the even versions from 4 on.
const NODE_RELEASES: &[&str] = &[
    "argon", "boron", "carbon", "dubnium", "erbium", "fermium", "gallium", "hydrogen", "iron", "jod",
    "krypton",
];

/// What one file says.
#[derive(Clone, Debug)]
pub struct Asked<T> {
    pub file: PathBuf,
    pub written: String,
    pub versions: T,
}

impl<T> fmt::Display for Asked<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} asks for {}", text::path(&self.file), text::one_line(&self.written))
    }
}

#[derive(Clone, Debug)]
pub struct Need {
    pub language: Language,
    /// The shallowest file that calls for the language.
    pub manifest: PathBuf,
    /// The shallowest first.
    pub ranges: Vec<Asked<Range>>,
    pub pin: Option<Asked<Pin>>,
}

impl Need {
    /// Why `version` will not do: a range leaves it out, or it is of an older series than the pinned one.
    pub fn objection(&self, version: Version) -> Option<String> {
        let series = self.language.facts().series;
        let is_newer = |pin: &&Asked<Pin>| match &pin.versions {
            Pin::Numbers(numbers) => Version::padded(numbers).0[..series] > version.0[..series],
            Pin::Channel(_) => false,
        };
        let range = self.ranges.iter().find(|range| !range.versions.allows(version));
        range.map(Asked::to_string).or_else(|| self.pin.as_ref().filter(is_newer).map(Asked::to_string))
    }
}

#[derive(Debug, Default)]
pub struct Wanted {
    pub needs: Vec<Need>,
    /// For each file whose versions could not be read, why.
    pub unreadable: Vec<String>,
}

impl Wanted {
    /// `paths` are the target's files, the shallowest first.
    pub fn of<'a>(target: &OpenDirectory, paths: impl Iterator<Item = &'a Path>) -> Self {
        let paths: Vec<_> = paths.filter(|path| is_own(path)).collect();
        let need = |language: Language| {
            let manifest = paths.iter().find(|path| language.facts().manifests.contains(&name(path)))?;
            Some(Need { language, manifest: manifest.into(), ranges: Vec::new(), pin: None })
        };
        let mut wanted = Self { needs: Language::iter().filter_map(need).collect(), unreadable: Vec::new() };
        let readable = paths.iter().filter_map(|path| Some((*path, reader(name(path))?)));
        for (file, read) in readable.take(MAX_FILES) {
            let content = target.read(file, MAX_BYTES).map(|bytes| files::decode(bytes).text);
            let added = content
                .map_err(Into::into)
                .and_then(|content| read(&content))
                .and_then(|found| found.into_iter().try_for_each(|statement| wanted.add(file, statement)));
            if let Err(cause) = added {
                let cause = cause.to_string();
                let (file, cause) = (text::path(file), text::shorten(&cause, 200));
                wanted
                    .unreadable
                    .push(format!("cannot read the versions in {file}: {}", text::one_line(&cause)));
            }
        }
        wanted
    }

    fn add(&mut self, file: &Path, Statement { language, written, kind }: Statement) -> Result<()> {
        let Some(need) = self.needs.iter_mut().find(|need| need.language == language) else { return Ok(()) };
        let (file, written) = (file.to_owned(), written.trim().to_owned());
        anyhow::ensure!(
            written.len() <= MAX_VERSION_LENGTH,
            "a version is longer than {MAX_VERSION_LENGTH} bytes"
        );
        match kind {
            Kind::Range(_) if written.is_empty() => {}
            Kind::Range(parse) => {
                let versions =
                    parse(&written).with_context(|| format!("{written:?} names no version of {language}"))?;
                need.ranges.push(Asked { file, written, versions });
            }
            // A pin that is more than a level below the project belongs to some part of it.
            Kind::Pin if need.pin.is_some() || depth(&file) > depth(&need.manifest) + 1 => {}
            Kind::Pin => need.pin = pin(language, &written).map(|versions| Asked { file, written, versions }),
        }
        Ok(())
    }
}

/// `None` for what pins nothing, such as `system`, `latest`, a path or another implementation.
fn pin(language: Language, written: &str) -> Option<Pin> {
    static NUMBERED: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^([a-z]+-)*v?[0-9][^/]*$").ok());
    static CHANNEL: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new("^(stable|beta|nightly)(-[0-9]{4}-[0-9]{2}-[0-9]{2})?").ok());
    let written = written.to_ascii_lowercase();
    if let Some(channel) = CHANNEL.as_ref()?.find(&written).filter(|_| language == Language::Rust) {
        return Some(Pin::Channel(channel.as_str().to_owned()));
    }
    if let Some(release) = written.strip_prefix("lts/").filter(|_| language == Language::Node) {
        let (major, _) = (4..).step_by(2).zip(NODE_RELEASES).find(|(_, name)| **name == release)?;
        return Some(Pin::Numbers(vec![major]));
    }
    let is_other = ["jruby", "truffleruby", "pypy", "graalpy"].iter().any(|name| written.starts_with(name));
    language
        .numbers(&written)
        .filter(|_| !is_other && NUMBERED.as_ref().is_some_and(|it| it.is_match(&written)))
        .map(Pin::Numbers)
}

struct Statement {
    language: Language,
    written: String,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Range(fn(&str) -> Option<Range>),
    Pin,
}

type Reader = fn(&str) -> Result<Vec<Statement>>;

fn reader(file_name: &str) -> Option<Reader> {
    use Language::{Go, Java, Node, Php, Python, Ruby, Rust};
    Some(match file_name {
        ".python-version" | "runtime.txt" => |content| Ok(says(Python, Kind::Pin, first_word(content))),
        ".nvmrc" | ".node-version" => |content| Ok(says(Node, Kind::Pin, first_word(content))),
        ".ruby-version" => |content| Ok(says(Ruby, Kind::Pin, first_word(content))),
        ".java-version" => |content| Ok(says(Java, Kind::Pin, first_word(content))),
        ".go-version" => |content| Ok(says(Go, Kind::Pin, first_word(content))),
        ".php-version" => |content| Ok(says(Php, Kind::Pin, first_word(content))),
        ".sdkmanrc" => |content| Ok(says(Java, Kind::Pin, captured(r"(?m)^\s*java\s*=\s*(\S+)", content)?)),
        "rust-toolchain" => |content| match content.contains('[') {
            true => rust_toolchain(content),
            false => Ok(says(Rust, Kind::Pin, first_word(content))),
        },
        "rust-toolchain.toml" => rust_toolchain,
        ".tool-versions" => tool_versions,
        "mise.toml" | ".mise.toml" => mise,
        "Cargo.toml" => cargo_manifest,
        "Cargo.lock" => |content| {
            let least = captured(r"(?m)^version = (4)\s*$", content)?.map(|_| "1.78 (lock file version 4)");
            Ok(says(Rust, Kind::Range(Range::at_least), least))
        },
        "pyproject.toml" => pyproject,
        "setup.py" | "setup.cfg" => |content| {
            let range = captured(r#"(?m)^\s*python_requires\s*=\s*["']?([<>=~!][^"'#\r\n]*)"#, content)?;
            Ok(says(Python, Kind::Range(Range::pep440), range))
        },
        "Pipfile" => |content| {
            let table = toml_table(content)?;
            let version =
                ["python_full_version", "python_version"].map(|key| string(&table, &["requires", key]));
            Ok(says(Python, Kind::Pin, version.into_iter().flatten()))
        },
        "package.json" => |content| {
            let json: serde_json::Value = serde_json::from_str(content)?;
            let mut found = says(Node, Kind::Range(Range::npm), json["engines"]["node"].as_str());
            found.extend(says(Node, Kind::Pin, json["volta"]["node"].as_str()));
            Ok(found)
        },
        "composer.json" => |content| {
            let json: serde_json::Value = serde_json::from_str(content)?;
            Ok(says(Php, Kind::Range(Range::composer), json["require"]["php"].as_str()))
        },
        "go.mod" | "go.work" => |content| {
            Ok(says(Go, Kind::Range(Range::at_least), captured(r"(?m)^\s*go\s+([0-9]\S*)", content)?))
        },
        "Gemfile" => |content| {
            let quoted = captured(r#"(?m)^ruby[ (]+((?:["'][<>=~! ]*[0-9][0-9.]*["'][, ]*)+)"#, content)?;
            let range = quoted.map(|it| it.trim_end_matches([',', ' ']).replace(['"', '\''], ""));
            Ok(says(Ruby, Kind::Range(Range::rubygems), range.as_deref()))
        },
        "pom.xml" => |content| {
            let pattern =
                r"<(?:maven\.compiler\.(?:release|source)|java\.version|release)>\s*([0-9][0-9.]*)\s*<";
            let own = content.split("<profiles>").next().unwrap_or_default();
            let at_least = |written: &str| Java.version(written).map(Range::AtLeast);
            Ok(says(Java, Kind::Range(at_least), captured(pattern, own)?))
        },
        _ => return None,
    })
}

fn says<'a>(language: Language, kind: Kind, written: impl IntoIterator<Item = &'a str>) -> Vec<Statement> {
    written.into_iter().map(|written| Statement { language, written: written.to_owned(), kind }).collect()
}

fn without_comments(content: &str) -> impl Iterator<Item = &str> {
    content.split(['\n', '\r']).filter_map(|line| line.split('#').next())
}

fn first_word(content: &str) -> Option<&str> {
    without_comments(content).flat_map(str::split_whitespace).next()
}

fn captured<'a>(pattern: &str, content: &'a str) -> Result<Option<&'a str>> {
    Ok(Regex::new(pattern)?.captures(content).and_then(|found| found.get(1)).map(|it| it.as_str()))
}

fn toml_table(content: &str) -> Result<toml::Value> {
    toml::from_str(content).map_err(|error| {
        let before = content.bytes().take(error.span().map_or(0, |span| span.start));
        anyhow!("line {}: {}", 1 + before.filter(|byte| *byte == b'\n').count(), error.message())
    })
}

fn string<'a>(table: &'a toml::Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().try_fold(table, |table, key| table.get(key))?.as_str()
}

fn rust_toolchain(content: &str) -> Result<Vec<Statement>> {
    Ok(says(Language::Rust, Kind::Pin, string(&toml_table(content)?, &["toolchain", "channel"])))
}

fn cargo_manifest(content: &str) -> Result<Vec<Statement>> {
    let table = toml_table(content)?;
    let value = |key| string(&table, &["package", key]).or(string(&table, &["workspace", "package", key]));
    let of_edition = value("edition").and_then(|edition| match edition {
        "2021" => Some("1.56 (edition 2021)"),
        "2024" => Some("1.85 (edition 2024)"),
        _ => None,
    });
    Ok(says(Language::Rust, Kind::Range(Range::at_least), value("rust-version").or(of_edition)))
}

fn pyproject(content: &str) -> Result<Vec<Statement>> {
    let table = toml_table(content)?;
    let standard = string(&table, &["project", "requires-python"]);
    let poetry = string(&table, &["tool", "poetry", "dependencies", "python"]);
    Ok(says(Language::Python, Kind::Range(Range::poetry), standard.into_iter().chain(poetry)))
}

fn pinned_tool(tool: &str, version: &str) -> Option<Statement> {
    let language = Language::iter().find(|language| language.facts().tool_names.contains(&tool))?;
    Some(Statement { language, written: version.to_owned(), kind: Kind::Pin })
}

fn tool_versions(content: &str) -> Result<Vec<Statement>> {
    let lines = without_comments(content).map(str::split_whitespace);
    Ok(lines.filter_map(|mut words| pinned_tool(words.next()?, words.next()?)).collect())
}

fn mise(content: &str) -> Result<Vec<Statement>> {
    let table = toml_table(content)?;
    let tools = table.get("tools").and_then(toml::Value::as_table).into_iter().flatten();
    let statement = |(tool, value): (&String, &toml::Value)| {
        let first = value.get(0).unwrap_or(value);
        pinned_tool(tool, first.get("version").unwrap_or(first).as_str()?)
    };
    Ok(tools.filter_map(statement).collect())
}
