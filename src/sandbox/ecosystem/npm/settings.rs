//! The settings of npm, pnpm and Yarn that a fetch may see: those that decide what is installed, and where.
//! Whatever is not listed here is dropped, so a tool's new way to run a program is too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::{Map, Value, json};

use super::manifest::Manifest;
use super::tool::Tool;
use crate::base::files::OpenDirectory;
use crate::sandbox::ecosystem::recipe::{fault, read};

pub const PNPM_WORKSPACE: &str = "pnpm-workspace.yaml";
pub const YARNRC: &str = ".yarnrc.yml";
const NPMRC: &str = ".npmrc";

const NPM: &[&str] = &["force", "installLinks", "installStrategy", "legacyPeerDeps"];

pub const PNPM: &[&str] = &[
    "allowNonAppliedPatches",
    "allowUnusedPatches",
    "autoInstallPeers",
    "catalog",
    "catalogs",
    "dedupeDirectDeps",
    "dedupeInjectedDeps",
    "dedupePeerDependents",
    "dedupePeers",
    "excludeLinksFromLockfile",
    "hoist",
    "hoistPattern",
    "hoistWorkspacePackages",
    "ignoredOptionalDependencies",
    "injectWorkspacePackages",
    "linkWorkspacePackages",
    "neverBuiltDependencies",
    "nodeLinker",
    "onlyBuiltDependencies",
    "overrides",
    "packageExtensions",
    "packages",
    "patchedDependencies",
    "peerDependencyRules",
    "peersSuffixMaxLength",
    "preferWorkspacePackages",
    "publicHoistPattern",
    "resolutionMode",
    "resolvePeersFromWorkspaceRoot",
    "shamefullyHoist",
    "sharedWorkspaceLockfile",
];

const YARN: &[&str] = &[
    "catalog",
    "catalogs",
    "compressionLevel",
    "defaultProtocol",
    "enableTransparentWorkspaces",
    "nmHoistingLimits",
    "nmSelfReferences",
    "packageExtensions",
];

/// A mapping from a file of settings.
#[derive(Clone, Default)]
pub struct Settings(Map<String, Value>);

impl Settings {
    pub fn of(value: &Value) -> Self {
        Self(value.as_object().cloned().unwrap_or_default())
    }

    fn parse(path: &Path, yaml: &str) -> Result<Self> {
        let parsed = serde_saphyr::from_str::<Option<Map<_, _>>>(yaml);
        Ok(Self(parsed.map_err(|error| fault(path, error.without_snippet()))?.unwrap_or_default()))
    }

    pub fn only(&self, names: &[&str]) -> Map<String, Value> {
        let is_kept = |name: &str| names.contains(&name);
        self.0.iter().filter(|(name, _)| is_kept(name)).map(|(name, it)| (name.clone(), it.clone())).collect()
    }

    fn list(&self, name: &str) -> Vec<&str> {
        self.0.get(name).map(strings).unwrap_or_default()
    }
}

/// Every string in a value, however deep.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Which packages the project lets run their install scripts.
#[derive(serde::Serialize)]
pub struct Builds {
    by_name: BTreeMap<String, bool>,
    others: bool,
}

/// All of one project's settings.
pub struct Configuration {
    dir: PathBuf,
    npmrc: Vec<(String, String)>,
    /// `None` if the file does not exist.
    pnpm: Option<Settings>,
    pnpm_in_manifest: Settings,
    yarn: Option<Settings>,
    /// The variables that the files expand, such as a token's. Yarn does not start while one is unset.
    pub variables: BTreeSet<String>,
}

impl Configuration {
    pub fn read(target: &OpenDirectory, manifest: &Manifest) -> Result<Self> {
        #[allow(clippy::unwrap_used)]
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}").unwrap());
        let dir = manifest.dir.clone();
        let mut variables = BTreeSet::new();
        let mut content = |name: &str| {
            let text = read(target, &dir.join(name))?;
            variables
                .extend(text.iter().flat_map(|it| VARIABLE.captures_iter(it)).map(|it| it[1].to_owned()));
            anyhow::Ok(text)
        };
        // It is often a symlink to the user's own.
        let npmrc = content(NPMRC).ok().flatten().unwrap_or_default();
        let pairs = npmrc.lines().filter_map(|line| line.split_once('='));
        let npmrc = pairs.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())).collect();
        let mut yaml =
            |name: &str| content(name)?.map(|it| Settings::parse(&dir.join(name), &it)).transpose();
        let (pnpm, yarn) = (yaml(PNPM_WORKSPACE)?, yaml(YARNRC)?);
        Ok(Self { dir, npmrc, pnpm, pnpm_in_manifest: manifest.pnpm_settings(), yarn, variables })
    }

    /// The tool whose own file of settings is there.
    pub fn tool(&self) -> Option<Tool> {
        self.pnpm.as_ref().map(|_| Tool::Pnpm).or(self.yarn.as_ref().map(|_| Tool::Yarn))
    }

    pub fn has_pnpm_settings_in_manifest(&self) -> bool {
        !self.pnpm_in_manifest.0.is_empty()
    }

    /// The version in the name of the Yarn release that the project has checked in.
    pub fn yarn_release(&self) -> Option<&str> {
        let path = self.yarn.as_ref()?.0.get("yarnPath")?.as_str()?;
        Some(path.rsplit_once("yarn-")?.1.rsplit_once('.')?.0)
    }

    fn pnpm_list(&self, name: &str) -> Vec<&str> {
        self.pnpm.iter().chain([&self.pnpm_in_manifest]).flat_map(|it| it.list(name)).collect()
    }

    pub fn pnpm_workspaces(&self) -> Vec<&str> {
        self.pnpm_list("packages")
    }

    pub fn pnpm_patches(&self) -> Vec<&str> {
        self.pnpm_list("patchedDependencies")
    }

    pub fn has_lock_in_each_workspace(&self) -> bool {
        self.npmrc_has("shared-workspace-lockfile", "false")
            || self.pnpm.as_ref().and_then(|it| it.0.get("sharedWorkspaceLockfile")) == Some(&json!(false))
    }

    fn npmrc_has(&self, name: &str, value: &str) -> bool {
        self.npmrc.iter().any(|it| it.0 == name && it.1 == value)
    }

    /// Every range, URL and path that the settings give for a package.
    pub fn specifiers(&self) -> Vec<&str> {
        let all = self.pnpm.iter().chain(&self.yarn).chain([&self.pnpm_in_manifest]);
        all.flat_map(|it| ["catalog", "catalogs", "overrides", "packageExtensions"].map(|name| it.list(name)))
            .flatten()
            .collect()
    }

    pub fn builds(&self, manifest: &Manifest) -> Builds {
        let mut by_name = manifest.builds();
        for (list, is_built) in [
            ("onlyBuiltDependencies", true),
            ("neverBuiltDependencies", false),
            ("ignoredBuiltDependencies", false),
        ] {
            by_name.extend(self.pnpm_list(list).into_iter().map(|name| (name.to_owned(), is_built)));
        }
        let pnpm = || self.pnpm.iter().chain([&self.pnpm_in_manifest]);
        let allowed = pnpm().filter_map(|it| it.0.get("allowBuilds")?.as_object()).flatten();
        by_name.extend(allowed.map(|(name, is_built)| (name.clone(), is_built == true)));
        let has_list = pnpm().any(|it| !it.only(&["allowBuilds", "onlyBuiltDependencies"]).is_empty());
        let is_off = self.yarn.as_ref().and_then(|it| it.0.get("enableScripts")) == Some(&json!(false));
        Builds { by_name, others: !has_list && !is_off && !self.npmrc_has("ignore-scripts", "true") }
    }

    /// The files of settings that `tool` gets. JSON is also YAML.
    pub fn sanitised(&self, tool: Tool) -> Vec<(PathBuf, String)> {
        let file = |name: &str, settings| (self.dir.join(name), Value::Object(settings).to_string());
        match tool {
            Tool::Npm => vec![self.sanitised_npmrc(NPM)],
            Tool::Pnpm => {
                let workspace = self.pnpm.iter().map(|it| file(PNPM_WORKSPACE, it.only(PNPM)));
                workspace.chain([self.sanitised_npmrc(PNPM)]).collect()
            }
            Tool::YarnClassic => vec![self.sanitised_npmrc(&[])],
            Tool::Yarn => {
                let all = self.yarn.clone().unwrap_or_default();
                let scopes = all.0.get("npmScopes").and_then(Value::as_object).into_iter().flatten();
                let scopes = scopes.filter_map(|(scope, about)| {
                    let url = about["npmRegistryServer"].as_str().filter(|it| is_plain_url(it))?;
                    Some((scope.clone(), json!({"npmRegistryServer": url})))
                });
                let mut kept = all.only(YARN);
                kept.insert("npmScopes".into(), scopes.collect());
                vec![file(YARNRC, kept)]
            }
        }
    }

    /// A scope keeps its registry, so that a public package of the same name is not taken. The proxy judges it.
    fn sanitised_npmrc(&self, names: &[&str]) -> (PathBuf, String) {
        let is_kept = |(name, value): &&(String, String)| {
            let letters = name.trim_end_matches("[]").replace('-', "");
            let is_scope = name.starts_with('@') && name.ends_with(":registry") && is_plain_url(value);
            // npm also ends a line at a carriage return.
            !name.contains(char::is_control)
                && !value.contains(char::is_control)
                && (is_scope && !name.contains([';', '#'])
                    || names.iter().any(|it| it.eq_ignore_ascii_case(&letters)))
        };
        let lines = self.npmrc.iter().filter(is_kept).map(|(name, value)| format!("{name}={value}\n"));
        (self.dir.join(NPMRC), lines.collect())
    }
}

/// It has no password and no variable.
fn is_plain_url(url: &str) -> bool {
    url.starts_with("http") && !url.contains(['@', '$', '?'])
}
