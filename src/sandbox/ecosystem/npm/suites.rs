//! The commands that run a Node project's tests.

use super::manifest::Manifest;
use super::tool::Tool;
use crate::sandbox::ecosystem::recipe::Suite;

/// `test` often also lints, or needs a browser, so the narrower scripts are tried after it.
const SCRIPTS: [&str; 4] = ["test", "test:unit", "unit", "test-unit"];

/// What `npm init` writes.
const PLACEHOLDER: &str = "no test specified";

/// Runners that wait for changes unless `CI` is set.
const WATCHERS: [&str; 3] = ["react-scripts test", "craco test", "react-app-rewired test"];

fn scripts(manifest: &Manifest) -> impl Iterator<Item = (&str, &str)> {
    let all = SCRIPTS.into_iter().filter_map(|name| Some((name, manifest.script(name)?)));
    all.filter(|(_, script)| !script.trim().is_empty() && !script.contains(PLACEHOLDER))
}

pub fn has_tests(manifest: &Manifest) -> bool {
    scripts(manifest).next().is_some()
}

/// The top manifest's tests if it has any, and otherwise those of each workspace.
pub fn of(tool: Tool, top: &Manifest, workspaces: &[Manifest]) -> Vec<Suite> {
    let suite = |manifest: &Manifest| {
        let commands = scripts(manifest).map(|(name, script)| {
            let setting = if WATCHERS.iter().any(|it| script.contains(it)) { "CI=true " } else { "" };
            format!("{setting}{} {}{name}", tool.program(), if name == "test" { "" } else { "run " })
        });
        Suite::in_dir(&manifest.dir, commands)
    };
    if has_tests(top) {
        vec![suite(top)]
    } else {
        workspaces.iter().filter(|it| has_tests(it)).map(suite).collect()
    }
}
