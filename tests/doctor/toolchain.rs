//! The check of the target's toolchain.

use std::os::unix::fs::symlink;
use std::path::Path;

use crate::registry::write;
use crate::rig::{Rig, need, set_mode};
use crate::{examine, provide};

fn requires_python(range: &str) -> String {
    format!("[project]\nrequires-python = '{range}'\n")
}

#[test]
fn the_toolchain_is_tried_in_the_sandbox_and_not_on_the_host() {
    let Some(rig) = Rig::bubblewrap() else { return };
    examine(&rig).has("toolchain", "unevaluated", "no manifest");
    write(&rig.target, &[("pyproject.toml", &requires_python(">=3.6")), ("docs/mix.exs", "")]);
    examine(&rig).has("toolchain", "unevaluated", "cannot launch");
    provide(&rig, "bwrap");

    let Some(()) = need(!Path::new("/usr/bin/elixir").exists(), "a machine without Elixir") else { return };
    let on_host = rig.script("elixir", "echo Elixir 1.2.3");
    write(&rig.target, &[("api/mix.exs", ""), ("elixir", "#!/bin/sh\necho 9.9.9")]);
    set_mode(&rig.target.join("elixir"), 0o755);
    rig.configure("allow_weaker_limits = true\nenv = ['PATH=/src:/usr/bin']");
    examine(&rig)
        .has("toolchain", "fail", "elixir, for api/mix.exs, is missing")
        .has("toolchain", "fail", "sudo apt-get install elixir")
        .has("toolchain", "fail", &format!("does not see {}", on_host.display()));
    let folder = rig.programs.path.display();
    rig.configure(format!(
        "allow_weaker_limits = true\ntoolchain = ['{folder}']\nenv = ['PATH={folder}:/usr/bin']"
    ));
    examine(&rig).has("toolchain", "pass", "elixir 1.2.3").has("toolchain", "pass", "python3 3.");
}

#[test]
fn a_version_outside_the_targets_range_fails_with_its_cure() {
    let Some(rig) = Rig::bubblewrap() else { return };
    provide(&rig, "bwrap");
    write(
        &rig.target,
        &[
            ("package.json", r#"{"engines": {"node": "^92 || ^94 || >=96"}}"#),
            ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['backend']\n"),
            ("backend/pyproject.toml", &requires_python(">=3.90,<4.0")),
        ],
    );
    let report = examine(&rig);
    for part in [
        "package.json asks for ^92 || ^94 || >=96",
        "backend/pyproject.toml asks for >=3.90,<4.0",
        "\"nvm install 92\"",
        "\"uv python install 3.90\"",
        "auditdeck sandbox prepare",
    ] {
        report.has("toolchain", "fail", part);
    }

    write(&rig.target, &[("package.json", "{}"), ("backend/pyproject.toml", &requires_python("<3.7"))]);
    rig.home.write(".pyenv/versions/.keep", "");
    examine(&rig).has("toolchain", "fail", "\"pyenv install 3.6\"");

    // A later series than the pinned one passes, and an earlier one does not.
    write(&rig.target, &[("backend/pyproject.toml", ""), (".nvmrc", "lts/argon\n")]);
    examine(&rig).has("toolchain", "pass", "node ");
    write(&rig.target, &[(".nvmrc", "v92.1.0\n")]);
    examine(&rig).has("toolchain", "fail", "nvm install 92.1.0");
}

#[test]
fn a_range_that_cannot_be_read_is_not_a_pass() {
    let Some(rig) = Rig::bubblewrap() else { return };
    provide(&rig, "bwrap");
    write(&rig.target, &[("pyproject.toml", &requires_python("recent"))]);
    examine(&rig).has(
        "toolchain",
        "unevaluated",
        "pyproject.toml: \\\"recent\\\" names no version of Python",
    );
    write(&rig.target, &[("pyproject.toml", "[project]\n\nrequires-python = >=3")]);
    examine(&rig).has("toolchain", "unevaluated", "pyproject.toml: line 3");
    write(&rig.target, &[("pyproject.toml", "")]);
    symlink(rig.home.write("private", "3.90"), rig.target.join(".python-version")).unwrap();
    examine(&rig).has("toolchain", "unevaluated", "symlinks are not followed");
}
