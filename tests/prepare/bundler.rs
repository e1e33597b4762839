//! Bundler, with gems that RubyGems builds.

use std::fs;

use crate::Site;
use crate::common::Outcome;
use crate::published::{assert_nothing_called_home, on_host, serve_dir};
use crate::registry::{GREETING, write};
use crate::rig::assert_ends;

const TESTS: &str = "bundle exec ruby test.rb";

/// Ruby that reaches the registry if it runs where there is a network.
fn call_home(site: &Site) -> String {
    format!("require 'net/http'\nNet::HTTP.get(URI('{}')) rescue nil\n", site.registry.url("/called-home"))
}

fn gemspec(name: &str, version: &str, more: &str) -> String {
    format!(
        "Gem::Specification.new('{name}', '{version}') {{ |it| it.summary = 'a'; it.authors = ['a']; \
         it.files = Dir['{{lib,ext,bin}}/**/*']; {more} }}"
    )
}

/// `greeting` 1.0 and 2.0 have a program and need `native`, which is in C. `broken` cannot be built.
fn site() -> Option<Site> {
    let site = Site::with("bin/bundle")?;
    let at = |path: &str| site.rig.home.path.join("gems").join(path);
    let publish = |name: &str, version: &str, more: &str, files: &[(&str, &str)]| {
        write(&at(name), files);
        write(&at(name), &[("gemspec", &gemspec(name, version, more))]);
        fs::create_dir_all(at("served/gems")).unwrap();
        on_host(&site, &at(name), &format!("gem build gemspec -o ../served/gems/{name}-{version}.gem"));
    };
    let code = format!(
        "#include <ruby.h>\nvoid Init_native(void) {{ rb_define_global_const(\"TEXT\", rb_str_new_cstr({GREETING:?})); }}"
    );
    let configure = call_home(&site) + "require 'mkmf'\ncreate_makefile 'native'\n";
    let extension = "it.extensions = ['ext/extconf.rb']";
    publish("native", "1.0", extension, &[("ext/extconf.rb", &configure), ("ext/native.c", &code)]);
    publish("broken", "1.0", extension, &[("ext/extconf.rb", "abort 'no library'")]);
    for version in ["1.0", "2.0"] {
        let library = format!("require 'native'\nputs \"#{{TEXT}} {version}\"\n");
        let files = [("lib/greeting.rb", library.as_str()), ("bin/greet", "require 'greeting'")];
        publish("greeting", version, "it.executables = ['greet']; it.add_dependency 'native'", &files);
    }
    publish("rake", "99.0", "it.executables = ['rake']", &[("bin/rake", "load 'Rakefile'")]);
    on_host(&site, &at("served"), "gem generate_index");
    serve_dir(&site, &at("served"), "/ruby");
    site.write(&[("test.rb", "require 'greeting'"), ("Rakefile", "load 'test.rb'")]);
    Some(site)
}

/// Writes a Gemfile for the public registry, and has Bundler lock it if `is_locked`.
fn project(site: &Site, gems: &str, is_locked: bool) {
    let (ours, public) = (site.registry.url("/ruby"), "https://rubygems.org");
    if is_locked {
        site.write(&[("Gemfile", &format!("source '{ours}'\ngem 'rake'\n{gems}\n"))]);
        on_host(site, &site.rig.target, "bundle lock");
        let lock = fs::read_to_string(site.rig.target.join("Gemfile.lock")).unwrap();
        site.write(&[("Gemfile.lock", &lock.replace(&ours, public))]);
    }
    site.write(&[("Gemfile", &format!("{}source '{public}'\ngem 'rake'\n{gems}\n", call_home(site)))]);
}

fn prepare(site: &Site, flags: &[&str]) -> Outcome {
    let mirror = format!("--mirror=bundler={}", site.registry.url("/ruby"));
    let outcome = site.attempt(&[&[mirror.as_str()], flags].concat());
    assert_nothing_called_home(site);
    outcome
}

#[test]
fn locked_gems_are_fetched_and_built_with_no_code_running_online() {
    let Some(site) = site() else { return };
    project(&site, "gem 'greeting', '< 2'", true);
    site.write(&[(".bundle/config", "BUNDLE_PATH: vendor/bundle\n")]);
    let outcome = prepare(&site, &[]);
    assert!(outcome.code == Some(0) && outcome.stdout.contains("bundle exec rake test"), "{outcome:?}");
    for script in [TESTS, "bundle exec greet", "greet"] {
        assert!(site.greets(&[], script).stdout.contains("registry 1.0"));
    }
}

#[test]
fn a_lock_file_from_another_machine_is_followed() {
    let Some(site) = site() else { return };
    project(&site, "gem 'greeting'\ngem 'broken', platforms: :mingw", false);
    let lock = "GEM\n  remote: https://rubygems.org/\n  specs:\n    broken (1.0)\n    greeting (1.0)\n      native\n    \
                native (1.0-arm64-darwin)\n    rake (99.0)\n\nPLATFORMS\n  arm64-darwin-22\n\nDEPENDENCIES\n  broken\n  \
                greeting\n  rake\n\nBUNDLED WITH\n   2.3.1\n";
    site.write(&[("Gemfile.lock", &lock.replace('\n', "\r\n"))]);
    let outcome = prepare(&site, &[]);
    assert!(outcome.code == Some(0) && outcome.stdout.contains("Bundler 2.3.1 could not"), "{outcome:?}");
    assert!(site.greets(&["--writable"], TESTS).stdout.contains("registry 1.0"));
}

#[test]
fn a_gem_with_no_lock_file_gets_one_in_the_cache() {
    let Some(site) = site() else { return };
    project(&site, "gemspec\ngem 'absent', platforms: :jruby", false);
    site.write(&[("shop.gemspec", &gemspec("shop", "1.0", "it.add_dependency 'greeting', '>= 0.5', '< 2'"))]);
    let outcome = prepare(&site, &[]);
    assert!(outcome.code == Some(0) && outcome.stdout.contains("Gemfile has no lock file"), "{outcome:?}");
    assert!(site.greets(&[], TESTS).stdout.contains("registry 1.0"));
    assert!(site.rig.says(&["--writable"], "cat Gemfile.lock").contains("greeting (1.0)"));
    assert!(!site.rig.target.join("Gemfile.lock").exists());
    site.write(&[("shop.gemspec", &gemspec("shop", "1.0", "it.add_dependency 'greeting', '2.0'"))]);
    assert!(site.rig.shell(&[], "true").stderr.contains("/src/shop.gemspec"));
}

#[test]
fn a_gem_that_cannot_be_built_or_fails_its_checksum_costs_only_itself() {
    let Some(site) = site() else { return };
    project(&site, "gem 'broken'\ngem 'greeting'", true);
    let lock = fs::read_to_string(site.rig.target.join("Gemfile.lock")).unwrap();
    site.write(&[("Gemfile.lock", &format!("{lock}\nCHECKSUMS\n  rake (99.0) sha256={}\n", "0".repeat(64)))]);
    let outcome = prepare(&site, &[]);
    assert_ends(&outcome, 1, "");
    for part in ["broken 1.0 could not be installed", "rake 99.0 could not be fetched"] {
        assert!(format!("{outcome:?}").contains(part), "{part}: {outcome:?}");
    }
    assert!(site.greets(&[], "ruby test.rb").stdout.contains("registry 2.0"));
}

#[test]
fn a_gem_from_git_is_at_its_locked_revision() {
    let Some(site) = Site::with("bin/bundle") else { return };
    let repository = site.rig.home.path.join("greeting");
    let commit = "git add . && git -c user.name=t -c user.email=t@example.invalid commit -qm Next";
    let spec = call_home(&site) + &gemspec("greeting", "1.0", "");
    write(
        &repository,
        &[
            ("greeting.gemspec", &gemspec("greeting", "1.0", "")),
            ("lib/greeting.rb", &format!("puts {GREETING:?}")),
        ],
    );
    on_host(&site, &repository, &format!("git init -q && {commit}"));
    let gemfile = |url: &str| format!("gem 'greeting', git: '{url}'\n");
    site.write(&[("Gemfile", &gemfile(repository.to_str().unwrap())), ("test.rb", "require 'greeting'")]);
    on_host(&site, &site.rig.target, "BUNDLE_PATH=$HOME/bundle bundle lock");

    write(&repository, &[("greeting.gemspec", &spec), ("lib/greeting.rb", "abort 'too new'")]);
    on_host(&site, &repository, &format!("{commit} && git update-server-info"));
    serve_dir(&site, &repository.join(".git"), "/greeting.git");
    site.registry.serve(
        "/greeting.git/info/refs?service=git-upload-pack",
        fs::read(repository.join(".git/info/refs")).unwrap(),
    );
    let (url, lock) = (site.registry.url("/greeting.git"), site.rig.target.join("Gemfile.lock"));
    let lock = fs::read_to_string(lock).unwrap().replace(repository.to_str().unwrap(), &url);
    site.write(&[("Gemfile", &gemfile(&url)), ("Gemfile.lock", &lock)]);
    assert_ends(&prepare(&site, &[]), 0, "");
    site.greets(&[], TESTS);
}
