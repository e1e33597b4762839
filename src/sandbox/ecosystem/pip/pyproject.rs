//! What a `pyproject.toml` declares, as far as that can be read without running its build backend.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::requirements::normal_name;

/// A group is taken by default if its name has one of these words.
const TEST_WORDS: &[&str] = &["dev", "develop", "development", "test", "tests", "testing"];

/// An extra is taken by default unless its name has one of these.
const UNNEEDED_WORDS: &[&str] =
    &["doc", "docs", "documentation", "lint", "linting", "release", "benchmark", "benchmarks", "cuda", "gpu"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Pyproject {
    pub build_system: Option<BuildSystem>,
    project: Option<Project>,
    dependency_groups: BTreeMap<String, Vec<GroupEntry>>,
    tool: Tools,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct BuildSystem {
    pub requires: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Project {
    name: String,
    dependencies: Vec<String>,
    optional_dependencies: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "kebab-case")]
enum GroupEntry {
    Requirement(String),
    Include { include_group: String },
    Other(IgnoredAny),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tools {
    poetry: Option<Poetry>,
    uv: Option<Uv>,
    pdm: Pdm,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Uv {
    dev_dependencies: Vec<String>,
    package: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Pdm {
    dev_dependencies: BTreeMap<String, Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Poetry {
    name: String,
    package_mode: Option<bool>,
    dependencies: Table,
    dev_dependencies: Table,
    group: BTreeMap<String, PoetryGroup>,
    extras: BTreeMap<String, Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoetryGroup {
    dependencies: Table,
}

/// Dependencies as Poetry and Pipenv write them.
#[derive(Default, Deserialize)]
pub struct Table(BTreeMap<String, Dependency>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Dependency {
    Range(String),
    Local {
        path: String,
    },
    Detailed {
        version: String,
        #[serde(default)]
        extras: Vec<String>,
        markers: Option<String>,
        #[serde(default)]
        optional: bool,
    },
    Remote {
        #[serde(rename = "git", alias = "url", alias = "file")]
        _place: IgnoredAny,
    },
    /// Such as a range for each version of Python.
    Other(IgnoredAny),
}

/// The names of optional sets of dependencies.
#[derive(Default)]
pub struct Sets {
    pub groups: BTreeSet<String>,
    pub extras: BTreeSet<String>,
}

pub fn is_for_tests(name: &str) -> bool {
    name.split('-').any(|word| TEST_WORDS.contains(&word))
}

impl Pyproject {
    /// False if it only configures tools.
    pub fn is_project(&self) -> bool {
        let Tools { poetry, uv, .. } = &self.tool;
        self.project.is_some() || poetry.is_some() || uv.is_some() || !self.dependency_groups.is_empty()
    }

    /// Whether there is something to install, besides dependencies.
    pub fn is_package(&self) -> bool {
        let Tools { poetry, uv, .. } = &self.tool;
        let choice = poetry.as_ref().and_then(|it| it.package_mode).or(uv.as_ref().and_then(|it| it.package));
        choice.unwrap_or(self.project.is_some() || poetry.is_some() || self.build_system.is_some())
    }

    pub fn name(&self) -> String {
        let names = self.project.iter().map(|it| &it.name).chain(self.tool.poetry.iter().map(|it| &it.name));
        names.map(|it| normal_name(it)).next().unwrap_or_default()
    }

    /// The sets that `with` names, or the usual ones if it is empty.
    pub fn sets(&self, with: &[String]) -> Sets {
        let is_usual_extra = |name: &str| !name.split('-').any(|word| UNNEEDED_WORDS.contains(&word));
        let choose = |all: BTreeMap<String, Vec<String>>, is_usual: &dyn Fn(&str) -> bool| {
            let is_named = |name: &str| with.iter().any(|it| normal_name(it) == name);
            all.into_keys().filter(|it| if with.is_empty() { is_usual(it) } else { is_named(it) }).collect()
        };
        Sets { groups: choose(self.groups(), &is_for_tests), extras: choose(self.extras(), &is_usual_extra) }
    }

    /// Its dependencies and those of `sets`. A requirement of its own extras is replaced by theirs.
    pub fn requirements(&self, sets: &Sets) -> Vec<String> {
        let (groups, mut extras, name) = (self.groups(), self.extras(), self.name());
        let mut pending: Vec<_> = self.project.iter().flat_map(|it| it.dependencies.clone()).collect();
        if pending.is_empty() {
            pending.extend(self.tool.poetry.iter().flat_map(|it| it.dependencies.requirements()));
        }
        pending.extend(sets.groups.iter().filter_map(|it| groups.get(it)).flatten().cloned());
        pending.extend(sets.extras.iter().filter_map(|it| extras.remove(it)).flatten());
        let mut next = 0;
        let is_own = |requirement: &str| !name.is_empty() && normal_name(requirement) == name;
        while let Some(requirement) = pending.get(next).cloned() {
            let asked = super::requirements::split_extras(&requirement).1;
            pending.extend(
                asked.iter().filter(|_| is_own(&requirement)).filter_map(|it| extras.remove(it)).flatten(),
            );
            next += 1;
        }
        pending.retain(|it| !is_own(it));
        pending
    }

    fn groups(&self) -> BTreeMap<String, Vec<String>> {
        let Tools { poetry, uv, pdm } = &self.tool;
        let standard = self.dependency_groups.keys().map(|name| (name.as_str(), self.group(name)));
        let of_poetry = poetry.iter().flat_map(|poetry| {
            let named = poetry.group.iter().map(|(name, group)| (name.as_str(), &group.dependencies));
            named.chain([("dev", &poetry.dev_dependencies)]).map(|(name, it)| (name, it.requirements()))
        });
        let of_uv = uv.iter().map(|it| ("dev", it.dev_dependencies.clone()));
        let of_pdm = pdm.dev_dependencies.iter().map(|(name, it)| (name.as_str(), it.clone()));
        by_name(standard.chain(of_poetry).chain(of_uv).chain(of_pdm))
    }

    /// With the groups that it includes.
    fn group(&self, name: &str) -> Vec<String> {
        let (mut names, mut requirements, mut next) = (vec![normal_name(name)], Vec::new(), 0);
        while let Some(name) = names.get(next).cloned() {
            let groups = self.dependency_groups.iter().filter(|(it, _)| normal_name(it) == name);
            for entry in groups.flat_map(|(_, entries)| entries) {
                match entry {
                    GroupEntry::Requirement(it) => requirements.push(it.clone()),
                    GroupEntry::Include { include_group } if !names.contains(&normal_name(include_group)) => {
                        names.push(normal_name(include_group));
                    }
                    GroupEntry::Include { .. } | GroupEntry::Other(_) => {}
                }
            }
            next += 1;
        }
        requirements
    }

    fn extras(&self) -> BTreeMap<String, Vec<String>> {
        let standard = self.project.iter().flat_map(|it| &it.optional_dependencies);
        let of_poetry = self.tool.poetry.iter().flat_map(|poetry| {
            poetry.extras.iter().map(|(extra, members)| {
                let is_member = |name: &str| members.iter().any(|it| normal_name(it) == normal_name(name));
                let entries = poetry.dependencies.0.iter().filter(|(name, _)| is_member(name));
                (extra.as_str(), entries.map(|(name, it)| it.requirement(name)).collect())
            })
        });
        by_name(standard.map(|(name, it)| (name.as_str(), it.clone())).chain(of_poetry))
    }
}

fn by_name<'a>(sets: impl Iterator<Item = (&'a str, Vec<String>)>) -> BTreeMap<String, Vec<String>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for (name, requirements) in sets.filter(|(_, it)| !it.is_empty()) {
        all.entry(normal_name(name)).or_default().extend(requirements);
    }
    all
}

impl Table {
    /// Those that are not optional, as pip would write them.
    pub fn requirements(&self) -> Vec<String> {
        let is_optional = |it: &Dependency| matches!(it, Dependency::Detailed { optional: true, .. });
        let needed = self.0.iter().filter(|(name, it)| *name != "python" && !is_optional(it));
        needed.map(|(name, it)| it.requirement(name)).collect()
    }
}

impl Dependency {
    fn requirement(&self, name: &str) -> String {
        match self {
            Self::Range(range) => format!("{name}{}", specifier(range)),
            Self::Local { path } => format!("./{path}"),
            Self::Detailed { version, extras, markers, .. } => {
                let extras =
                    if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
                let markers = markers.as_ref().map(|it| format!(" ; {it}")).unwrap_or_default();
                format!("{name}{extras}{}{markers}", specifier(version))
            }
            Self::Remote { .. } => format!("{name} @ a URL"),
            Self::Other(_) => name.to_owned(),
        }
    }
}

/// Poetry's range as pip's. pip has no alternatives, so the last one stands for all.
fn specifier(range: &str) -> String {
    let one = |part: &str| {
        let version = part.trim_start_matches(['^', '~']).trim();
        let numbers: Vec<u32> = version.split('.').map_while(|it| it.parse().ok()).collect();
        let last = numbers.len().saturating_sub(1);
        let raised = match part.chars().next()? {
            '*' => return None,
            '^' => numbers.iter().position(|it| *it != 0).unwrap_or(last),
            '~' if !part.starts_with("~=") => last.min(1),
            '0'..='9' => return Some(format!("=={part}")),
            _ => return Some(part.to_owned()),
        };
        let kept: String = numbers[..raised].iter().map(|it| format!("{it}.")).collect();
        Some(format!(">={version},<{kept}{}", u64::from(*numbers.get(raised)?) + 1))
    };
    let alternative = range.rsplit('|').next().unwrap_or(range);
    alternative.split(',').filter_map(|part| one(part.trim())).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn requirements(toml: &str, with: &[&str]) -> Vec<String> {
        let project: Pyproject = toml::from_str(toml).unwrap();
        project.requirements(&project.sets(&Vec::from_iter(with.iter().map(|it| it.to_string()))))
    }

    #[test]
    fn the_usual_sets_are_the_groups_for_tests_and_most_extras() {
        let toml = "[project]\nname = 'My_Shop'\ndependencies = ['a']\n\
                    optional-dependencies = { fast = ['b'], docs = ['c'], all = ['my-shop[docs,all]'] }\n\
                    [dependency-groups]\nunit_tests = ['d', { include-group = 'Base' }]\n\
                    base = ['e', { include-group = 'unit-tests' }]\nlint = ['f']";
        assert_eq!(requirements(toml, &[]), ["a", "d", "e", "b", "c"]);
        assert_eq!(requirements(toml, &["LINT", "docs"]), ["a", "f", "c"]);
    }

    #[test]
    fn poetrys_tables_become_requirements() {
        let toml = "[tool.poetry]\nextras = { x = ['c'] }\n[tool.poetry.dependencies]\npython = '^3.9'\na = '^0.2.3'\n\
                    b = { version = '~1.2', extras = ['y'] }\nc = { version = '*', optional = true }\n\
                    d = { path = 'libs/d' }\ne = { git = 'https://a.example/e' }\n\
                    [tool.poetry.group.test.dependencies]\nf = '^1 || ^2.1'\ng = '1.0'\nh = '~=1.4, !=1.5'";
        let expected = "a>=0.2.3,<0.3 b[y]>=1.2,<1.3 ./libs/d e @ a URL f>=2.1,<3 g==1.0 h~=1.4,!=1.5 c";
        assert_eq!(requirements(toml, &[]).join(" "), expected);
    }
}
