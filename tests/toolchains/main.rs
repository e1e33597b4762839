//! Toolchains in the home: real interpreters, laid out as each version manager keeps them.

#![cfg(target_os = "linux")]
// A failed unwrap is a failed test, in helpers too.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
#[path = "../prepare/registry.rs"]
mod registry;
// The sandbox's own tests use the rest of it.
#[allow(dead_code, unused_macros)]
#[path = "../sandbox/rig.rs"]
mod rig;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use self::common::Outcome;
use self::registry::{GREETING, Registry, write};
use self::rig::{Rig, assert_refused, need};

/// A real toolchain that is not `/usr`'s.
struct Real {
    dir: PathBuf,
    version: String,
}

impl Real {
    fn of(name: &str, program: &str) -> Option<Self> {
        let tools = std::env::var("AUDITDECK_TEST_TOOLS").unwrap_or("/opt/auditdeck-test-tools".into());
        let dir = Path::new(&tools).join(name);
        need(dir.exists(), "the toolchains that .ci/tools-setup installs")?;
        let said = Outcome::of(Command::new(dir.join("bin").join(program)).arg("--version")).stdout;
        Some(Self { dir, version: said.trim().trim_start_matches(|it: char| !it.is_ascii_digit()).into() })
    }

    fn link_at(&self, rig: &Rig, place: &str) -> PathBuf {
        let link = rig.home.path.join(place.replace("VERSION", &self.version));
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(&self.dir, &link).unwrap();
        link
    }
}

/// All that it printed, on one line.
#[track_caller]
fn prepared(command: &mut Command) -> String {
    let Outcome { code, stdout, stderr } = Outcome::of(command.arg("--yes"));
    assert_eq!(code, Some(0), "{stdout}{stderr}");
    (stdout + &stderr).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn prepare(rig: &Rig) -> String {
    prepared(&mut rig.sandbox("prepare", &[]))
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in: {text}");
}

fn node_project() -> Option<(Rig, Real)> {
    let (rig, node) = (Rig::bubblewrap()?, Real::of("node", "node")?);
    write(&rig.target, &[("package.json", "{}"), (".nvmrc", &node.version)]);
    Some((rig, node))
}

fn node_version(rig: &Rig) -> String {
    rig.says(&[], "node --version").trim().replace('v', "")
}

#[test]
fn an_accepted_toolchain_is_used_until_it_is_removed() {
    let Some((rig, node)) = node_project() else { return };
    let system = node_version(&rig);
    let cure = format!("run `nvm install {}`", node.version);
    assert_has(&prepare(&rig), &cure);

    node.link_at(&rig, ".nvm/versions/node/vVERSION");
    let unanswered = Outcome::of(&mut rig.sandbox("prepare", &[]));
    assert_eq!((unanswered.code, node_version(&rig)), (Some(2), system.clone()), "{unanswered:?}");
    let offer = format!("Node.js {} from nvm", node.version);
    assert_has(&prepare(&rig), &offer);
    assert_eq!(node_version(&rig), node.version);
    assert!(!prepare(&rig).contains(&offer));

    let mut drop_in = rig.program(rig.drop_in());
    let wrapped = Outcome::of(drop_in.env("AUDIT_IMAGE", "").arg(&rig.target).args(["node", "--version"]));
    assert_eq!(
        (wrapped.stdout.trim(), wrapped.stderr.contains("secrets")),
        (&*format!("v{}", node.version), false)
    );
    assert_ne!(rig.shell(&[], &format!("touch {}/mark", node.dir.display())).code, Some(0));
    let report = Outcome::of(rig.auditdeck().args(["doctor", "--json", "project"]).env("AUDIT_IMAGE", ""));
    assert_has(&report.stdout, &format!("in the sandbox: node {}", node.version));

    prepared(&mut rig.sandbox("prepare", &["--remove"]));
    assert_eq!(node_version(&rig), system);
}

#[test]
fn each_managers_directory_is_searched_where_its_variable_says() {
    let Some(python) = Real::of("python", "python3") else { return };
    for (manager, variable, place) in [
        ("pyenv", None, ".pyenv/versions/VERSION"),
        ("pyenv", Some("PYENV_ROOT"), "moved/versions/VERSION"),
        ("uv", None, ".local/share/uv/python/cpython-VERSION-linux-x86_64-gnu"),
        ("uv", Some("UV_PYTHON_INSTALL_DIR"), "moved/cpython-VERSION-linux-x86_64-gnu"),
        ("mise", None, ".local/share/mise/installs/python/VERSION"),
        ("mise", Some("MISE_DATA_DIR"), "moved/installs/python/VERSION"),
        ("asdf", None, ".asdf/installs/python/VERSION"),
    ] {
        let Some(rig) = Rig::bubblewrap() else { return };
        write(&rig.target, &[("pyproject.toml", "[project]\nrequires-python = '>=3.13'")]);
        python.link_at(&rig, place);
        let mut doctor = rig.auditdeck();
        doctor.args(["doctor", "--json", "project"]).env("AUDIT_IMAGE", "");
        let report = Outcome::of(doctor.envs(variable.map(|name| (name, rig.home.path.join("moved")))));
        assert_has(&report.stdout, &format!("`prepare` offers Python {} from {manager}", python.version));
    }
}

#[test]
fn the_nearest_python_stands_in_for_a_pinned_one_and_runs_the_packages() {
    let (Some(rig), Some(python)) = (Rig::bubblewrap(), Real::of("python", "python3")) else { return };
    let registry = Registry::start();
    registry.pip_project(&rig.target);
    write(&rig.target, &[(".python-version", "3.13.999\n")]);
    python.link_at(&rig, ".pyenv/versions/VERSION");
    let said = prepared(rig.sandbox("prepare", &[]).args(registry.mirror_flags()));
    assert_has(&said, &format!("3.13.999, which is not installed; Python {} from pyenv", python.version));
    assert_has(&said, "pyenv install 3.13.999");
    let script =
        "python -c 'import greeting, platform, ssl; print(greeting.TEXT, platform.python_version())'";
    assert_eq!(rig.says(&[], script), format!("{GREETING} {}\n", python.version));
    assert_has(&rig.says(&[], "python -m venv /scratch/own && /scratch/own/bin/python -V"), &python.version);
}

/// pyenv builds Python to load its library from the full path that it was installed at.
#[test]
fn a_python_behind_a_symlinked_directory_finds_its_library() {
    let Some(rig) = Rig::bubblewrap() else { return };
    fs::create_dir(rig.home.path.join("disk")).unwrap();
    symlink("disk", rig.home.path.join(".pyenv")).unwrap();
    let dir = rig.home.path.join(".pyenv/versions/3.90.0");
    let library = "#include <stdio.h>\nint main(void) { puts(\"Python 3.90.0\"); }";
    write(&dir, &[("lib/python.c", library), ("bin/empty.c", "")]);
    let build = "cc -shared -fPIC -o lib/libpython3.so lib/python.c && \
                 cc -o bin/python3 bin/empty.c -Llib -lpython3 -Wl,-rpath,$0/lib";
    assert_eq!(
        Outcome::of(rig.home.program("sh").args(["-c", build]).arg(&dir).current_dir(&dir)).code,
        Some(0)
    );
    write(&rig.target, &[("setup.py", ""), (".python-version", "3.90")]);
    assert_has(&prepared(&mut rig.sandbox("prepare", &["--only=go"])), "(~/.pyenv/versions/3.90.0)");
    assert_eq!(rig.says(&[], "python3"), "Python 3.90.0\n");
}

#[test]
fn a_toolchain_that_is_gone_or_a_damaged_record_stops_launches_until_the_next_prepare() {
    let Some((rig, node)) = node_project() else { return };
    let system = node_version(&rig);
    let own = rig.home.path.join(".nvm/versions/node/v22");
    fs::create_dir_all(own.parent().unwrap()).unwrap();
    rig.home.script(".nvm/versions/node/v22/bin/node", &format!("echo v{}", node.version));
    prepare(&rig);
    assert_eq!(node_version(&rig), node.version);

    let record = rig
        .home
        .path
        .join(".local/share/auditdeck/toolchains")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let private = rig.home.write(".ssh/id_rsa", "").with_file_name("");
    let edited =
        fs::read_to_string(&record).unwrap().replace(own.to_str().unwrap(), private.to_str().unwrap());
    for (content, cause) in [("{", record.to_str().unwrap()), (&edited, "credential directory")] {
        fs::write(&record, content).unwrap();
        assert_refused(&rig.shell(&[], "true"), cause);
        prepare(&rig);
        assert_eq!(node_version(&rig), node.version);
    }

    fs::remove_dir_all(&own).unwrap();
    assert_refused(&rig.shell(&[], "true"), "v22 is gone; to choose again, run `auditdeck sandbox prepare");
    assert_has(&prepare(&rig), "will be forgotten");
    assert_eq!(node_version(&rig), system);
}

#[test]
fn nothing_in_the_target_is_run_or_offered() {
    let Some((rig, _)) = node_project() else { return };
    let mark = rig.home.path.join("mark");
    let trap = rig
        .home
        .script("project/versions/node/v90.0.0/bin/node", &format!(": >{}; echo v90.0.0", mark.display()));
    let own = trap.ancestors().nth(2).unwrap();
    Real { dir: own.into(), version: "90.0.0".into() }
        .link_at(&rig, ".local/share/mise/installs/node/VERSION");
    for pin in ["90", own.to_str().unwrap(), "../../../project/versions/node/v90.0.0"] {
        write(&rig.target, &[(".nvmrc", pin), (".tool-versions", &format!("node path:{pin}"))]);
        let said = prepared(rig.sandbox("prepare", &[]).env("NVM_DIR", &rig.target));
        assert!(!said.contains("Node.js 90") && !mark.exists(), "{said}");
    }
}

#[test]
fn a_configured_toolchain_stays_and_an_image_gets_none() {
    let Some((rig, node)) = node_project() else { return };
    node.link_at(&rig, ".nvm/versions/node/vVERSION");
    rig.script("node", "echo v1.0.0");
    let dir = rig.programs.path.display();
    rig.configure(format!(
        "allow_weaker_limits = true\ntoolchain = ['{dir}']\nenv = ['PATH={dir}:/usr/bin']"
    ));
    let said = prepared(&mut rig.sandbox("prepare", &["--only=go"]));
    assert!(said.contains("is 1.0.0; take it off PATH") && !said.contains("from nvm"), "{said}");

    rig.configure("allow_weaker_limits = true");
    prepare(&rig);
    assert_eq!(node_version(&rig), node.version);
    let Some(_) = Rig::docker() else { return };
    let mut in_image = rig.auditdeck();
    let path = Outcome::of(in_image.args(["sandbox", "run", "--backend=docker", "project", "--", "env"]));
    assert!(path.code == Some(0) && !path.stdout.contains(node.dir.to_str().unwrap()), "{path:?}");
}
