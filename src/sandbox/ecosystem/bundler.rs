//! Bundler, through `bundler.rb`. The fetch downloads the gems that a lock file names, and the build installs them.

use std::path::PathBuf;

use anyhow::Result;

use super::Definition;
use super::job::{Part, WORK};
use super::paths::{dir_of, outermost_projects, own};
use super::recipe::{Input, Recipe, Suite};
use super::scripted::{Project, Script};

const LOCK: &str = "Gemfile.lock";

const SCRIPT: Script = Script {
    interpreter: "ruby",
    name: "prepare.rb",
    text: include_str!("bundler.rb"),
    manager: "bundle",
    manifest: "Gemfile",
};

pub const DEFINITION: Definition = Definition {
    title: "Bundler",
    hosts: &["rubygems.org", "index.rubygems.org"],
    lock_names: &[LOCK],
    is_other_lock: |_| false,
    lock_extensions: &[],
    manifests: &[SCRIPT.manifest],
    default_locks: |paths| outermost_projects(own(paths), LOCK),
    vendor_dir: None,
    write_recipe,
    mount_point: "/deps/bundler",
    // The target's own `.bundle/config` would send Bundler to gems that were installed on the host.
    variables: &[("GEM_HOME", "/deps/bundler"), ("BUNDLE_APP_CONFIG", "/scratch/.bundle")],
    programs: Some("/deps/bundler/bin"),
    cache: None,
    test_command: "bundle exec rake test",
    tests_run_beside_lock: true,
};

fn write_recipe(recipe: &mut Recipe, input: Input) -> Result<()> {
    for Project { dir, lock, .. } in SCRIPT.add_to(recipe, input)? {
        let is_gemspec =
            |path: &&PathBuf| dir_of(path) == dir && path.extension() == Some("gemspec".as_ref());
        for gemspec in input.paths.iter().filter(is_gemspec).filter(|_| lock.is_none()) {
            recipe.lock(input.target, gemspec)?;
        }
        recipe.has_packages |= lock.is_none_or(|lock| lock.contains("  specs:\n    "));
        let has = |name: &str| input.target.file(dir.join(name)).is_ok();
        let has_dir = |name: &str| input.target.subdirectory(dir.join(name)).is_ok();
        let commands = [
            (has(".rspec") || has_dir("spec"), "bundle exec rspec"),
            (has("bin/rails") && has_dir("test"), "bundle exec rails test"),
            (has("Rakefile"), DEFINITION.test_command),
            (has("Rakefile"), "bundle exec rake"),
        ];
        recipe.suites.push(Suite::in_dir(dir, commands.iter().filter(|it| it.0).map(|it| it.1)));
    }
    recipe.build.set("GEM_HOME", format!("{WORK}/gems"));
    recipe.build.bring_out(Part::Files, "gems");
    Ok(())
}
