//! Composer, through `composer.php`. The fetch fills Composer's cache of archives, and the build installs from it.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Definition;
use super::job::{DOWNLOADS, Message, Part, Step, WORK};
use super::paths::{in_source, outermost_projects, own, within};
use super::recipe::{Input, Recipe, Suite, fault};
use super::scripted::{Project, Script};
use crate::base::text;

const LOCK: &str = "composer.lock";

const SCRIPT: Script = Script {
    interpreter: "php",
    name: "prepare.php",
    text: include_str!("composer.php"),
    manager: "composer",
    manifest: "composer.json",
};

/// The project's scripts that `composer install` runs last.
const EVENTS: [&str; 2] = ["post-autoload-dump", "post-install-cmd"];

pub const DEFINITION: Definition = Definition {
    title: "Composer",
    // Packagist has no archives of its own, and nearly all of its packages are on GitHub.
    hosts: &["repo.packagist.org", "api.github.com", "codeload.github.com"],
    lock_names: &[LOCK],
    is_other_lock: |_| false,
    lock_extensions: &[],
    manifests: &[SCRIPT.manifest],
    default_locks: |paths| outermost_projects(own(paths), LOCK),
    vendor_dir: Some("vendor"),
    write_recipe,
    mount_point: "/deps/composer",
    variables: &[("COMPOSER_DISABLE_NETWORK", "1")],
    programs: None,
    cache: None,
    test_command: "vendor/bin/phpunit",
    tests_run_beside_lock: true,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Manifest {
    require: Table<IgnoredAny>,
    require_dev: Table<IgnoredAny>,
    scripts: Table<IgnoredAny>,
    config: Table<Setting>,
}

/// PHP writes an empty object as a list.
#[derive(Deserialize)]
#[serde(untagged, expecting = "an object")]
enum Table<T> {
    Object(BTreeMap<String, T>),
    Empty([(); 0]),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Setting {
    Text(String),
    Other(IgnoredAny),
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self::Empty([])
    }
}

impl<T> Table<T> {
    fn entries(&self) -> impl Iterator<Item = (&String, &T)> {
        let map = if let Self::Object(map) = self { Some(map) } else { None };
        map.into_iter().flatten()
    }

    fn get(&self, key: &str) -> Option<&T> {
        self.entries().find_map(|(name, value)| (name == key).then_some(value))
    }
}

impl Manifest {
    fn setting(&self, key: &str) -> Option<&str> {
        if let Setting::Text(text) = self.config.get(key)? { Some(text) } else { None }
    }

    /// PHP itself and its extensions have no slash in their names.
    fn packages(&self) -> impl Iterator<Item = &String> {
        self.require
            .entries()
            .chain(self.require_dev.entries())
            .map(|it| it.0)
            .filter(|name| name.contains('/'))
    }
}

fn write_recipe(recipe: &mut Recipe, input: Input) -> Result<()> {
    let mut rebuilds = Vec::new();
    for Project { dir, manifest, lock } in SCRIPT.add_to(recipe, input)? {
        let path = dir.join(SCRIPT.manifest);
        let manifest: Manifest = serde_json::from_str(&manifest).map_err(|error| fault(&path, error))?;
        if let Some(Err(error)) = lock.as_deref().map(serde_json::from_str::<BTreeMap<String, IgnoredAny>>) {
            return Err(fault(&dir.join(LOCK), error));
        }
        recipe.has_packages |= manifest.packages().next().is_some();
        let vendor = manifest.setting("vendor-dir").unwrap_or("vendor");
        let place = within(dir, vendor).filter(|place| !dir.starts_with(place));
        let place = place
            .ok_or_else(|| fault(&path, "its vendor-dir is not a directory of its own in the target"))?;
        recipe.build.bring_out(Part::Packages(place.clone()), in_source(&place));
        // Composer would keep whatever the host has installed there.
        let clear = ["sh", "-c", r#"[ ! -d "$0" ] || find "$0" -mindepth 1 -delete"#];
        let place = in_source(&place).display().to_string();
        recipe.build.steps.insert(0, Step::new("", clear.into_iter().chain([place.as_str()])));

        for event in EVENTS.into_iter().filter(|event| manifest.scripts.get(event).is_some()) {
            let command =
                format!("({})", Suite::in_dir(dir, [format!("composer run-script {event}")]).0.concat());
            let failure = Message::Note(format!("the {event} script of {} failed", text::path(&path)));
            recipe.build.project_steps.push(Step::shell(in_source("".as_ref()), &command).or_report(failure));
            rebuilds.push(command);
        }
        let programs = manifest.setting("bin-dir").map_or(format!("{vendor}/bin"), str::to_owned);
        let runner = if manifest.packages().any(|name| name == "pestphp/pest") { "pest" } else { "phpunit" };
        let script = manifest.scripts.get("test").map(|_| "composer test".to_owned());
        let usual = shell_words::quote(&format!("{programs}/{runner}")).into_owned();
        recipe.suites.push(Suite::in_dir(dir, script.into_iter().chain([usual])));
    }
    recipe.rebuild = (!rebuilds.is_empty()).then(|| rebuilds.join(" && "));
    let Recipe { fetch, build, .. } = recipe;
    fetch.set("COMPOSER_CACHE_DIR", format!("{WORK}/downloads"));
    build.set("COMPOSER_CACHE_DIR", DOWNLOADS);
    build.set("COMPOSER_CACHE_READ_ONLY", "1");
    build.bring_out(Part::Project, "project");
    for job in [fetch, build] {
        job.set("COMPOSER_NO_INTERACTION", "1");
    }
    Ok(())
}
