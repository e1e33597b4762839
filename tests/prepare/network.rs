//! What a fetch can reach, and what it is given. Every name and port here is that of a test's own server.

use std::fs;

use crate::common::Outcome;
use crate::rig::{Rig, assert_ends, set_mode};
use crate::{Registry, Site};

#[test]
fn a_second_host_is_reached_only_when_it_is_listed_as_private() {
    let Some(site) = Rig::bubblewrap().and_then(Site::python) else { return };
    let other = Registry::start();
    other.wheel("greeting", "1.0", "");
    site.write(&[("requirements.txt", "greeting==1.0")]);
    let link_to = |host: &str| {
        let file = "greeting-1.0-py3-none-any.whl";
        site.registry
            .serve("/simple/greeting/", format!("<a href=\"http://{host}/files/{file}\">{file}</a>"));
    };
    let (name, address) = (format!("localhost:{}", other.port), format!("127.0.0.1:{}", other.port));
    for (host, flags, cause) in [
        (&address, &[][..], "it is an address, not a name"),
        (&name, &[], "it is not listed"),
        (&name, &["--allow", &name], "it resolves to the loopback address"),
    ] {
        link_to(host);
        let refusal = format!("refused {host}: {cause}");
        assert_ends(&site.attempt(flags), 1, &refusal);
        let log = fs::read_to_string(site.cache().join("refusals.log")).unwrap();
        assert!(log.lines().last().unwrap().contains(&format!("Z pip {refusal}")), "{log}");
    }
    assert_eq!(other.requests(), [""; 0]);
    site.rig.configure(format!("allow_weaker_limits = true\n[prepare]\nallow_private = ['{name}']"));
    site.prepare(&[]);
    site.greets(&[], "greeting");
}

#[test]
fn a_toolchains_own_configuration_is_not_read() {
    let Some(site) = Site::with("bin/npm") else { return };
    site.registry.npm_project(&site.rig.target);
    // npm looks for its global file below PREFIX.
    let (tools, token) =
        (&site.rig.programs, format!("//127.0.0.1:{}/:_authToken=hunter2", site.registry.port));
    tools.write("etc/npmrc", token);
    let folder = tools.path.display();
    site.rig.script("npm", &format!("PREFIX={folder} PATH=/usr/local/bin:/usr/bin exec npm \"$@\""));
    site.prepare(&[&format!("--toolchain={folder}"), &format!("--env=PATH={folder}:/usr/bin")]);
    assert!(!site.registry.requests().concat().contains("hunter2"));
    site.greets(&[], "npm test");
}

#[test]
fn a_fetch_has_no_secret_and_no_other_way_out() {
    let Some(site) = Rig::bubblewrap().and_then(Site::python) else { return };
    let other = Registry::start();
    let tools = site.rig.programs.path.display();
    // On the host, a toolchain of the user's is asked for its version.
    let script = format!(
        "[ $1 = fetch.py ] || exit 0; env; ls -A ~; (: >/dev/tcp/127.0.0.1/{}) 2>&1; printf '\\e]52;c;eA==\\a'; exit 3",
        other.port
    );
    set_mode(&site.rig.script("python3", &script), 0o755);
    site.rig.home.write(".netrc", "default login me password hunter2");
    site.rig.configure(format!(
        "allow_weaker_limits = true\ntoolchain = ['{tools}']\nenv = ['TOKEN=hunter2', 'PATH={tools}:/usr/bin']"
    ));
    let outcome = Outcome::of(site.command(&["--yes"]).env("PIP_INDEX_URL", "hunter2"));
    assert_ends(&outcome, 1, "python3 failed");
    assert!(
        outcome.stderr.contains("https_proxy=") && outcome.stderr.contains("Connection refused"),
        "{outcome:?}"
    );
    assert!(!["hunter2", ".netrc", "\x1b"].iter().any(|it| outcome.stderr.contains(it)), "{outcome:?}");
    assert_eq!(other.requests(), [""; 0]);
    assert_ends(&site.attempt(&["--env", "TOKEN=1"]), 2, "a fetch gets no TOKEN");
}
