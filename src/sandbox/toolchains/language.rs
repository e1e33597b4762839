//! The languages whose toolchains are looked for.

use super::version::{Version, first_numbers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
pub enum Language {
    Rust,
    Python,
    #[strum(to_string = "Node.js")]
    Node,
    Go,
    Ruby,
    Java,
    #[strum(to_string = "PHP")]
    Php,
}

pub struct Facts {
    /// The program that stands for the toolchain, and the argument that makes it say its version.
    pub program: (&'static str, &'static str),
    /// A target that has one of these files needs the language.
    pub manifests: &'static [&'static str],
    /// What mise calls it, and then what asdf does.
    pub tool_names: [&'static str; 2],
    /// How many leading numbers a series has, within which any release will do: 2 for Python's 3.12.
    pub series: usize,
    /// Debian's and Ubuntu's packages.
    pub packages: &'static str,
}

impl Language {
    pub fn facts(self) -> Facts {
        let facts = |program, manifests, tool_names, series, packages| Facts {
            program,
            manifests,
            tool_names,
            series,
            packages,
        };
        match self {
            Self::Rust => facts(("rustc", "--version"), &["Cargo.toml"], ["rust"; 2], 2, "cargo"),
            Self::Python => {
                let manifests = &["pyproject.toml", "requirements.txt", "setup.py", "Pipfile"];
                facts(("python3", "--version"), manifests, ["python"; 2], 2, "python3-pip python3-venv")
            }
            Self::Node => {
                facts(("node", "--version"), &["package.json"], ["node", "nodejs"], 1, "nodejs npm")
            }
            Self::Go => facts(("go", "version"), &["go.mod"], ["go", "golang"], 2, "golang-go"),
            Self::Ruby => facts(("ruby", "--version"), &["Gemfile"], ["ruby"; 2], 2, "ruby-dev bundler"),
            Self::Java => {
                let manifests = &["pom.xml", "build.gradle", "build.gradle.kts"];
                facts(("javac", "-version"), manifests, ["java"; 2], 1, "default-jdk-headless")
            }
            Self::Php => facts(("php", "--version"), &["composer.json"], ["php"; 2], 2, "php-cli composer"),
        }
    }

    /// The numbers of a version as people write it. Java 8 is also called 1.8.
    pub fn numbers(self, text: &str) -> Option<Vec<u64>> {
        match first_numbers(text)?.as_slice() {
            [1, major, ..] if self == Self::Java => Some(vec![*major]),
            numbers => Some(numbers.to_vec()),
        }
    }

    pub fn version(self, output: &str) -> Option<Version> {
        self.numbers(output).map(|numbers| Version::padded(&numbers))
    }

    /// Whether a later series runs what was written for an earlier one, and is the better choice.
    pub fn prefers_newest(self) -> bool {
        matches!(self, Self::Rust | Self::Go)
    }
}
