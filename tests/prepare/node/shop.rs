//! A Node project, with a registry to publish in and the real tools to make its lock file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use crate::Site;
use crate::common::Outcome;
use crate::registry::{self, tarball};
use crate::rig::{Rig, need};

/// Leaves a mark in the output.
pub const TRAP: &str = "echo trap $((6 * 7)) >&2";
pub const JS_TRAP: &str = "console.error('trap', 6 * 7);";
pub const MARK: &str = "trap 42";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Npm,
    Pnpm,
    Yarn1,
    Yarn4,
}

impl Tool {
    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn1 | Self::Yarn4 => "yarn",
        }
    }

    pub fn lock(self) -> &'static str {
        match self {
            Self::Npm => "package-lock.json",
            Self::Pnpm => "pnpm-lock.yaml",
            Self::Yarn1 | Self::Yarn4 => "yarn.lock",
        }
    }

    /// The installation that has it, with a Node of its own.
    pub fn prefix(self) -> PathBuf {
        let top = env::var_os("AUDITDECK_TEST_TOOLS").unwrap_or("/opt/auditdeck-test-tools".into());
        Path::new(&top).join(if self == Self::Yarn4 { "yarn4" } else { "node" })
    }
}

/// Makes a test of a function for each tool.
macro_rules! for_each_tool {
    ($name:ident) => {
        for_each_tool!($name: npm Npm, pnpm Pnpm, yarn_1 Yarn1, yarn_4 Yarn4);
    };
    ($name:ident: $($test:ident $tool:ident),*) => {
        mod $name {
            $(#[test]
            fn $test() {
                if let Some(shop) = super::Shop::new(super::Tool::$tool) {
                    super::$name(shop);
                }
            })*
        }
    };
}
pub(super) use for_each_tool;

pub struct Shop {
    pub site: Site,
    pub tool: Tool,
    /// What gives the sandbox its Node.
    pub flags: Vec<String>,
    published: BTreeMap<String, BTreeMap<String, Value>>,
}

impl Shop {
    pub fn new(tool: Tool) -> Option<Self> {
        let site = Site::under(Rig::bubblewrap()?, "bin/npm")?;
        let prefix = tool.prefix();
        need(prefix.join("bin").join(tool.program()).exists(), "pnpm and Yarn; see .ci/tools-setup")?;
        let prefix = prefix.display();
        let flags = vec![format!("--toolchain={prefix}"), format!("--env=PATH={prefix}/bin:/usr/bin:/bin")];
        let mut shop = Self { site, tool, flags, published: BTreeMap::new() };
        for major in [1, 2] {
            let code = format!("module.exports = 'greeting {major}'\n");
            let manifest =
                json!({"name": "greeting", "version": format!("{major}.0.0"), "bin": {"greet": "cli.js"}});
            shop.publish(
                manifest,
                &[("index.js", &code), ("cli.js", "#!/usr/bin/env node\nconsole.log(require('.'))\n")],
            );
        }
        Some(shop)
    }

    pub fn publish(&mut self, manifest: Value, files: &[(&str, &str)]) {
        let archive = pack(&manifest, files);
        self.publish_archive(manifest, archive);
    }

    pub fn publish_archive(&mut self, mut manifest: Value, archive: Vec<u8>) {
        let [name, version] = ["name", "version"].map(|it| manifest[it].as_str().unwrap().to_owned());
        let path = format!("/{name}/-/{}-{version}.tgz", name.rsplit('/').next().unwrap());
        let registry = &self.site.registry;
        let integrity = format!("sha512-{}", STANDARD.encode(Sha512::digest(&archive)));
        manifest["dist"] = json!({"tarball": registry.url(&path), "integrity": integrity});
        registry.serve(&path, archive);
        let versions = self.published.entry(name.clone()).or_default();
        versions.insert(version.clone(), manifest);
        let page = json!({"name": name, "dist-tags": {"latest": version}, "versions": versions});
        for slash in ["%2f", "%2F"] {
            registry.serve(&format!("/{}", name.replace('/', slash)), page.to_string());
        }
    }

    pub fn at(&self, path: &str) -> PathBuf {
        self.site.rig.target.join(path)
    }

    pub fn write(&self, files: &[(&str, &str)]) {
        self.site.write(files);
    }

    pub fn manifest(&self, dir: &str, manifest: Value) {
        registry::write(&self.at(dir), &[("package.json", &format!("{manifest:#}\n"))]);
    }

    /// Writes the top manifest, with `packages/*` as its workspaces.
    pub fn with_workspaces(&self, mut manifest: Value) {
        manifest["private"] = true.into();
        match self.tool {
            Tool::Pnpm => self.write(&[("pnpm-workspace.yaml", "packages:\n  - 'packages/*'\n")]),
            _ => manifest["workspaces"] = json!(["packages/*"]),
        }
        self.manifest("", manifest);
    }

    /// How one workspace depends on another.
    pub fn workspace_range(&self) -> &'static str {
        if matches!(self.tool, Tool::Npm | Tool::Yarn1) { "1.0.0" } else { "workspace:*" }
    }

    pub fn lock(&self) {
        self.lock_with(self.tool, "");
    }

    /// Has the tool write a lock file, and leaves the project as a fresh checkout that names the public registry.
    pub fn lock_with(&self, tool: Tool, dir: &str) {
        let (home, dir, url) = (tempfile::tempdir().unwrap(), self.at(dir), self.site.registry.url(""));
        let mut command = Command::new(tool.prefix().join("bin").join(tool.program()));
        command.arg("install").current_dir(&dir).env_clear().env("HOME", home.path());
        command.env("PATH", format!("{}/bin:/usr/bin:/bin", tool.prefix().display()));
        command.env("npm_config_registry", &url).env("npm_config_audit", "false");
        // For root, Yarn 1 keeps its cache outside the home.
        command.env("npm_config_update_notifier", "false").env("YARN_CACHE_FOLDER", home.path().join("yarn"));
        match tool {
            Tool::Npm | Tool::Pnpm => command.args(["--ignore-scripts"]),
            Tool::Yarn1 => command
                .arg("--ignore-scripts")
                .envs([("YARN_REGISTRY", &*url), ("YARN_DISABLE_SELF_UPDATE_CHECK", "true")]),
            Tool::Yarn4 => {
                fs::write(dir.join("yarn.lock"), "").unwrap();
                command.arg("--mode=update-lockfile").envs([
                    ("YARN_NPM_REGISTRY_SERVER", &*url),
                    ("YARN_UNSAFE_HTTP_WHITELIST", "127.0.0.1"),
                    ("YARN_ENABLE_TELEMETRY", "0"),
                ])
            }
        };
        let outcome = Outcome::of(&mut command);
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        let public =
            if tool == Tool::Yarn1 { "https://registry.yarnpkg.com" } else { "https://registry.npmjs.org" };
        let lock = dir.join(tool.lock());
        fs::write(&lock, fs::read_to_string(&lock).unwrap().replace(&url, public)).unwrap();
        let clean = "find . -name node_modules -prune -exec rm -r {} + && rm -f .yarn/install-state.gz";
        assert!(Command::new("sh").args(["-c", clean]).current_dir(&dir).status().unwrap().success());
    }

    fn with_flags<'a>(&'a self, flags: &[&'a str]) -> Vec<&'a str> {
        self.flags.iter().map(String::as_str).chain(flags.iter().copied()).collect()
    }

    pub fn attempt(&self, flags: &[&str]) -> Outcome {
        self.site.attempt(&self.with_flags(flags))
    }

    #[track_caller]
    pub fn prepare(&self, flags: &[&str]) -> Outcome {
        let outcome = self.attempt(flags);
        assert!(outcome.code == Some(0), "{}\n{}", outcome.stdout, outcome.stderr);
        outcome
    }

    pub fn launch(&self, flags: &[&str], script: &str) -> Outcome {
        self.site.rig.shell(&self.with_flags(flags), script)
    }

    /// What a script prints, which must succeed.
    #[track_caller]
    pub fn says(&self, flags: &[&str], script: &str) -> String {
        self.site.rig.says(&self.with_flags(flags), script)
    }
}

pub fn pack(manifest: &Value, files: &[(&str, &str)]) -> Vec<u8> {
    let manifest = manifest.to_string();
    let all = files.iter().copied().chain([("package.json", &*manifest)]);
    let files: Vec<_> = all.map(|(path, text)| (format!("package/{path}"), text)).collect();
    tarball(&files.iter().map(|(path, text)| (&**path, *text)).collect::<Vec<_>>())
}

#[track_caller]
pub fn assert_has(outcome: &Outcome, part: &str) {
    let all = format!("{}\n{}", outcome.stdout, outcome.stderr);
    assert!(all.contains(part), "no {part:?} in:\n{all}");
}
