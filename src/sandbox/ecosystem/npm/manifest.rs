//! Reads a `package.json`, and makes the copy of it that a fetch may see.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};

use super::settings::{self, Settings};
use crate::base::files::OpenDirectory;
use crate::sandbox::ecosystem::recipe::{fault, read};

pub const MANIFEST: &str = "package.json";

const DEPENDENCIES: [&str; 4] =
    ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];

/// The other fields that decide what is installed, and where. None of them names a program to run or to download.
const KEPT: &[&str] = &[
    "bin",
    "bundleDependencies",
    "bundledDependencies",
    "dependenciesMeta",
    "installConfig",
    "name",
    "overrides",
    "peerDependenciesMeta",
    "private",
    "resolutions",
    "version",
    "workspaces",
];

/// Fields of the wrong type are ordinary in these files, so each counts as absent.
pub struct Manifest {
    pub dir: PathBuf,
    fields: Value,
}

impl Manifest {
    pub fn read(target: &OpenDirectory, dir: &Path) -> Result<Self> {
        let path = dir.join(MANIFEST);
        let content = read(target, &path)?.ok_or_else(|| fault(&path, "it does not exist"))?;
        let fields: Map<_, _> = serde_json::from_str(&content).map_err(|error| fault(&path, error))?;
        Ok(Self { dir: dir.to_owned(), fields: fields.into() })
    }

    pub fn path(&self) -> PathBuf {
        self.dir.join(MANIFEST)
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.fields["scripts"][name].as_str()
    }

    pub fn has_dependencies(&self) -> bool {
        DEPENDENCIES.iter().any(|kind| self.fields[kind].as_object().is_some_and(|it| !it.is_empty()))
    }

    /// False for a file that only says such things as `"type": "module"`.
    pub fn is_project(&self) -> bool {
        self.has_dependencies() || !self.workspaces().is_empty() || super::suites::has_tests(self)
    }

    pub fn workspaces(&self) -> Vec<&str> {
        let field = &self.fields["workspaces"];
        settings::strings(field.get("packages").unwrap_or(field))
    }

    /// The name and version range of the package manager that it asks for.
    pub fn package_manager(&self) -> Option<(&str, &str)> {
        let exact =
            self.fields["packageManager"].as_str().and_then(|it| it.split('+').next()?.split_once('@'));
        exact.or_else(|| {
            let field = &self.fields["devEngines"]["packageManager"];
            let first = field.get(0).unwrap_or(field);
            Some((first["name"].as_str()?, first["version"].as_str().unwrap_or("*")))
        })
    }

    pub fn engine(&self, name: &str) -> Option<&str> {
        self.fields["engines"][name].as_str()
    }

    pub fn pnpm_settings(&self) -> Settings {
        Settings::of(&self.fields["pnpm"])
    }

    /// The packages whose install scripts Yarn is told to run, or not to run.
    pub fn builds(&self) -> BTreeMap<String, bool> {
        let all = self.fields["dependenciesMeta"].as_object().into_iter().flatten();
        all.filter_map(|(name, about)| Some((name.clone(), about["built"].as_bool()?))).collect()
    }

    /// Every range, URL and path that it gives for a package.
    pub fn specifiers(&self) -> Vec<&str> {
        let fields = DEPENDENCIES.iter().chain(&["overrides", "resolutions"]);
        fields.flat_map(|name| settings::strings(&self.fields[name])).collect()
    }

    /// Puts Bun's `workspace:` and `catalog:` ranges in the form that npm reads.
    pub fn translate_for_npm(&mut self, catalogs: &Catalogs) {
        for kind in DEPENDENCIES {
            for (name, range) in
                self.fields.get_mut(kind).and_then(Value::as_object_mut).into_iter().flatten()
            {
                let translated = match range.as_str().and_then(|it| it.split_once(':')) {
                    Some(("workspace", _)) => Some("*"),
                    Some(("catalog", "" | "default")) => catalogs.0["catalog"][name].as_str(),
                    Some(("catalog", catalog)) => catalogs.0["catalogs"][catalog][name].as_str(),
                    _ => None,
                };
                if let Some(translated) = translated {
                    *range = translated.into();
                }
            }
        }
    }

    pub fn catalogs(&self) -> Catalogs {
        let has_some = |it: &&Value| it.get("catalog").or(it.get("catalogs")).is_some();
        Catalogs(self.fields.get("workspaces").filter(has_some).unwrap_or(&self.fields).clone())
    }

    pub fn sanitised(&self) -> String {
        let kept =
            DEPENDENCIES.iter().chain(KEPT).filter_map(|name| Some((*name, self.fields.get(name)?.clone())));
        let mut copy: BTreeMap<_, _> = kept.collect();
        // pnpm links the bins of, and to, the directory that a workspace is published from.
        if let Some(published) = self.fields.get("publishConfig") {
            copy.insert(
                "publishConfig",
                Settings::of(published).only(&["directory", "linkDirectory"]).into(),
            );
        }
        if self.fields.get("pnpm").is_some() {
            copy.insert("pnpm", self.pnpm_settings().only(settings::PNPM).into());
        }
        // pnpm's lock file lists a runtime that it is to download.
        if let Some(engines) =
            self.fields.get("devEngines").filter(|it| it["runtime"]["onFail"] == "download")
        {
            copy.insert("devEngines", Settings::of(engines).only(&["runtime"]).into());
        }
        Value::from_iter(copy).to_string()
    }
}

/// Bun's named sets of ranges.
pub struct Catalogs(Value);
