//! The toolchains on this machine. Each is found by listing a version manager's directory, and asked for its version.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use strum::IntoEnumIterator;

use super::language::Language;
use super::version::{Pin, Version};
use crate::base::log::LogError;
use crate::base::{child, paths};
use crate::sandbox::ecosystem::paths::name;
use crate::sandbox::host::process;
use crate::sandbox::settings::remembered;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Manager {
    Rustup,
    Uv,
    Pyenv,
    Nvm,
    Rbenv,
    Sdkman,
    Mise,
    Asdf,
    /// Further versions below `/usr`, which are not on `PATH`.
    #[strum(to_string = "the system")]
    System,
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn home_of(name: &str, under_home: &str) -> Option<PathBuf> {
    variable(name).or_else(|| Some(paths::home()?.join(under_home)))
}

fn data_home_of(name: &str, under_data: &str) -> Option<PathBuf> {
    variable(name).or_else(|| Some(home_of("XDG_DATA_HOME", ".local/share")?.join(under_data)))
}

impl Manager {
    /// The directory that has one directory for each version.
    fn versions_dir(self, language: Language) -> Option<PathBuf> {
        let [in_mise, in_asdf] = language.facts().tool_names;
        Some(match (self, language) {
            (Self::Rustup, Language::Rust) => home_of("RUSTUP_HOME", ".rustup")?.join("toolchains"),
            (Self::Uv, Language::Python) => data_home_of("UV_PYTHON_INSTALL_DIR", "uv/python")?,
            (Self::Pyenv, Language::Python) => home_of("PYENV_ROOT", ".pyenv")?.join("versions"),
            (Self::Nvm, Language::Node) => {
                let configured =
                    variable("XDG_CONFIG_HOME").map(|it| it.join("nvm")).filter(|it| it.is_dir());
                variable("NVM_DIR")
                    .or(configured)
                    .or_else(|| Some(paths::home()?.join(".nvm")))?
                    .join("versions/node")
            }
            (Self::Rbenv, Language::Ruby) => home_of("RBENV_ROOT", ".rbenv")?.join("versions"),
            (Self::Sdkman, Language::Java) => home_of("SDKMAN_DIR", ".sdkman")?.join("candidates/java"),
            (Self::Mise, _) => {
                let usual = || Some(data_home_of("MISE_DATA_DIR", "mise")?.join("installs"));
                variable("MISE_INSTALLS_DIR").or_else(usual)?.join(in_mise)
            }
            (Self::Asdf, _) => home_of("ASDF_DATA_DIR", ".asdf")?.join("installs").join(in_asdf),
            (Self::System, Language::Java) => "/usr/lib/jvm".into(),
            _ => return None,
        })
    }

    /// The directories of its versions, by each of their names.
    fn entries(self, language: Language) -> Vec<PathBuf> {
        let list = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut entries: Vec<_> = match (self, language) {
            (Self::System, Language::Go) => {
                let packaged = list("/usr/lib".as_ref()).filter(|dir| name(dir).starts_with("go-"));
                packaged.chain(["/usr/local/go".into()]).collect()
            }
            _ => self.versions_dir(language).iter().flat_map(|dir| list(dir)).collect(),
        };
        entries.retain(|dir| {
            !["pypy", "graalpy", "pyodide", "jruby", "truffleruby", "."]
                .iter()
                .any(|it| name(dir).starts_with(it))
        });
        entries.sort_by_key(|dir| (dir.is_symlink(), dir.clone()));
        entries
    }

    /// How the name of the version that it uses outside any project starts.
    fn default_name(self, language: Language) -> Option<String> {
        let versions = self.versions_dir(language)?;
        let read = |name: &str| fs::read_to_string(versions.parent()?.join(name)).ok();
        match self {
            Self::Rustup => {
                let settings: toml::Table = toml::from_str(&read("settings.toml")?).ok()?;
                settings.get("default_toolchain")?.as_str().map(str::to_owned)
            }
            Self::Pyenv | Self::Rbenv => read("version")?.split_whitespace().next().map(str::to_owned),
            Self::Nvm => Some(format!("v{}", read("../alias/default")?.trim().trim_start_matches('v'))),
            Self::Sdkman => Some("current".into()),
            Self::Uv | Self::Mise | Self::Asdf | Self::System => None,
        }
    }

    fn install_command(self, language: Language, version: &str) -> Option<String> {
        Some(match self {
            Self::Rustup => format!("rustup toolchain install {version}"),
            Self::Uv => format!("uv python install {version}"),
            Self::Pyenv | Self::Nvm => format!("{self} install {version}"),
            Self::Mise => format!("mise install {}@{version}", language.facts().tool_names[0]),
            // These want the full name of a release.
            Self::Rbenv | Self::Sdkman | Self::Asdf | Self::System => return None,
        })
    }
}

/// The command that installs `version`, with a manager that this user has, or else the language's usual one.
pub fn install_command(language: Language, version: &str) -> String {
    let is_used = |manager: &Manager| manager.versions_dir(language).is_some_and(|dir| dir.is_dir());
    let able = || Manager::iter().filter(|manager| manager.versions_dir(language).is_some());
    let mut managers = able().filter(is_used).chain(able());
    managers.find_map(|manager| manager.install_command(language, version)).unwrap_or_default()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    pub version: Version,
    /// `None` for the programs that the sandbox has on its `PATH` anyway.
    pub directory: Option<Directory>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directory {
    /// As its manager names it.
    pub path: PathBuf,
    pub resolved: PathBuf,
    /// `None` for a remembered one that no manager lists.
    pub manager: Option<Manager>,
    /// Its own name, and those of the symlinks to it.
    pub names: Vec<String>,
    pub is_default: bool,
}

impl Installed {
    pub fn is_named(&self, start: &str) -> bool {
        self.directory.iter().flat_map(|it| &it.names).any(|name| name.starts_with(start))
    }

    pub fn matches(&self, pin: &Pin) -> bool {
        match pin {
            Pin::Numbers(numbers) => self.version.0.starts_with(numbers),
            // What follows a channel in the name is the machine's type. A date there makes it another toolchain.
            Pin::Channel(channel) => {
                self.is_named(&format!("{channel}-")) && !self.is_named(&format!("{channel}-20"))
            }
        }
    }

    pub fn is_preview(&self) -> bool {
        self.is_named("nightly") || self.is_named("beta")
    }
}

/// What the managers have, and what is `remembered`. Nothing in `target` is listed or run.
pub fn all(language: Language, target: &Path, remembered: &[PathBuf]) -> Vec<Installed> {
    let listed =
        Manager::iter().flat_map(|it| it.entries(language).into_iter().map(move |dir| (Some(it), dir)));
    let mut directories: Vec<Directory> = Vec::new();
    for (manager, path) in listed.chain(remembered.iter().map(|dir| (None, dir.clone()))) {
        let Ok(resolved) = remembered::check(&path, target) else { continue };
        let name = name(&path).to_owned();
        let default = manager.and_then(|manager| manager.default_name(language));
        let is_default = default.is_some_and(|it| {
            name.strip_prefix(&it).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-']))
        });
        if let Some(known) = directories.iter_mut().find(|known| known.resolved == resolved) {
            known.names.push(name);
            known.is_default |= is_default;
        } else {
            let path = if path.is_symlink() { resolved.clone() } else { path };
            directories.push(Directory { path, resolved, manager, names: vec![name], is_default });
        }
    }
    let installed = |directory: Directory| {
        let program = remembered::programs_dir(&directory.resolved).join(language.facts().program.0);
        // The interpreter of a virtual environment is a symlink to one that would not be mounted.
        let is_whole = program.canonicalize().is_ok_and(|it| it.starts_with(&directory.resolved))
            && !directory.resolved.join("pyvenv.cfg").exists();
        let version = is_whole.then(|| version_of(language, &program))??;
        Some(Installed { version, directory: Some(directory) })
    };
    directories.into_iter().filter_map(installed).collect()
}

/// The program that a sandbox with this `PATH` and these toolchain directories would run.
pub fn on_path(language: Language, path: &OsStr, mounted: &[PathBuf], target: &Path) -> Option<PathBuf> {
    let is_visible = |program: &PathBuf| {
        program.canonicalize().is_ok_and(|it| {
            let is_system = ["/usr", "/bin"].iter().any(|dir| it.starts_with(dir));
            !it.starts_with(target) && (is_system || mounted.iter().any(|dir| it.starts_with(dir)))
        })
    };
    let programs = env::split_paths(path).map(|dir| dir.join(language.facts().program.0));
    programs.filter(|it| it.is_absolute() && process::is_program(it)).find(is_visible)
}

/// With no home and no working directory to read, a version manager's stand-in fails here as it does in the sandbox.
pub fn version_of(language: Language, program: &Path) -> Option<Version> {
    let mut command = Command::new(program);
    command.arg(language.facts().program.1).current_dir("/").env_clear();
    command.envs([("PATH", "/usr/bin:/bin"), ("HOME", "/dev/null"), ("RUSTUP_AUTO_INSTALL", "0")]);
    let output =
        child::run(&mut command, b"", TIMEOUT, MAX_OUTPUT_BYTES).or_log("ask a toolchain for its version")?;
    let said = [output.stdout, output.stderr].concat();
    language.version(&String::from_utf8_lossy(&said)).filter(|_| output.status.success())
}
