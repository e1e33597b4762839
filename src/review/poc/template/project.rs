//! What a template needs to know of the target. Only plain names are taken, since they end up in code and commands.

use std::path::{Path, PathBuf};

use regex::Regex;

use super::Language;
use crate::audit::run::findings::Finding;
use crate::audit::source::Target;
use crate::base::files::{self, OpenDirectory};
use crate::sandbox::dependencies::Tested;

const MAX_BYTES: u64 = 4 << 20;
const MAX_CITATIONS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestRunner {
    /// The one that comes with the language.
    BuiltIn,
    Pytest,
    Django,
    Jest,
    Mocha,
    Vitest,
}

pub struct Project {
    pub language: Language,
    /// The file of the sink, or of the nearest step before it that is in this language.
    pub sink: Option<PathBuf>,
    /// The directory of the manifest that is nearest above the sink.
    pub dir: PathBuf,
    /// In `dir`.
    pub tests_dir: Option<&'static str>,
    pub runner: TestRunner,
    /// The Go module, or the Rust library.
    pub name: Option<String>,
    /// The sink's Go package.
    pub package: Option<String>,
}

impl Language {
    /// `None` for a file that is no code.
    fn of_file(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()? {
            "py" => Self::Python,
            "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => Self::Node,
            "go" => Self::Go,
            "rs" => Self::Rust,
            "c" | "cc" | "cpp" | "h" | "java" | "kt" | "cs" | "rb" | "php" | "pl" | "ex" | "sh" => {
                Self::Shell
            }
            _ => return None,
        })
    }

    fn manifests(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["manage.py", "pyproject.toml", "setup.py"],
            Self::Node => &["package.json"],
            Self::Go => &["go.mod"],
            Self::Rust => &["Cargo.toml"],
            Self::Shell => &[],
        }
    }
}

impl Project {
    pub fn of(record: &Finding, target: &Target, tested: &Tested, language: Option<Language>) -> Self {
        let root = OpenDirectory::open(&target.root).ok();
        let read = |path: &Path| Some(files::decode(root.as_ref()?.read(path, MAX_BYTES).ok()?).text);
        let has = |path: &Path| root.as_ref().is_some_and(|root| root.file(path).is_ok());
        let has_manifest =
            |language: Language, dir: &Path| language.manifests().iter().any(|it| has(&dir.join(it)));
        let is_plain = |path: &PathBuf| {
            path.to_str()
                .is_some_and(|it| it.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-./".contains(&it)))
        };
        let cited = record.trace.iter().rev().chain(&record.evidence).take(MAX_CITATIONS);
        let cited = cited.filter_map(|it| target.resolve(it.file.as_ref()?).ok());
        let cited: Vec<_> = cited
            .map(|it| it.strip_prefix(&target.root).unwrap_or(&it).to_owned())
            .filter(is_plain)
            .collect();

        let with_manifest = [Language::Python, Language::Go, Language::Rust, Language::Node].into_iter();
        let language = language
            .or_else(|| cited.iter().find_map(|it| Language::of_file(it)))
            .or_else(|| with_manifest.into_iter().find(|it| has_manifest(*it, "".as_ref())))
            .unwrap_or(Language::Shell);
        let sink = cited.into_iter().find(|it| Language::of_file(it) == Some(language) && has(it));
        let above = sink.iter().flat_map(|it| it.ancestors().skip(1));
        let dir =
            above.into_iter().find(|dir| has_manifest(language, dir)).map(Path::to_owned).unwrap_or_default();

        let manifest: String = language.manifests().iter().filter_map(|it| read(&dir.join(it))).collect();
        let passed: String = tested.passing().collect();
        let runner = match language {
            Language::Python if passed.contains("pytest") => TestRunner::Pytest,
            Language::Python if has(&dir.join("manage.py")) => TestRunner::Django,
            Language::Python if passed.is_empty() && manifest.contains("pytest") => TestRunner::Pytest,
            Language::Node if manifest.contains("\"vitest\"") => TestRunner::Vitest,
            Language::Node if manifest.contains("\"jest\"") => TestRunner::Jest,
            Language::Node if manifest.contains("\"mocha\"") => TestRunner::Mocha,
            _ => TestRunner::BuiltIn,
        };
        let name = match language {
            Language::Go => captured(r"(?m)^module\s+([A-Za-z0-9][A-Za-z0-9._~/-]*)\s*$", &manifest),
            Language::Rust if has(&dir.join("src/lib.rs")) => library_name(&manifest),
            _ => None,
        };
        let sink_text = sink.as_deref().filter(|_| language == Language::Go).and_then(read);
        let package = sink_text.and_then(|it| captured(r"(?m)^package\s+([A-Za-z_][A-Za-z0-9_]*)", &it));
        let has_dir =
            |name: &&str| root.as_ref().is_some_and(|root| root.subdirectory(dir.join(name)).is_ok());
        let tests_dir = ["tests", "test", "__tests__"].into_iter().find(has_dir);
        Self { language, sink, dir, tests_dir, runner, name, package }
    }

    pub fn sink_in_project(&self) -> Option<&Path> {
        self.sink.as_deref()?.strip_prefix(&self.dir).ok()
    }

    /// Nothing can import a Go program.
    pub fn is_importable(&self) -> bool {
        self.package.as_deref() != Some("main")
    }
}

fn captured(pattern: &str, text: &str) -> Option<String> {
    Some(Regex::new(pattern).ok()?.captures(text)?.get(1)?.as_str().to_owned())
}

fn library_name(manifest: &str) -> Option<String> {
    let manifest: toml::Table = toml::from_str(manifest).ok()?;
    let name = ["lib", "package"].iter().find_map(|table| manifest.get(*table)?.get("name")?.as_str())?;
    captured("^([A-Za-z_][A-Za-z0-9_-]*)$", name)
}
