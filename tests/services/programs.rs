//! Programs that need files below `/etc` or `/var`.

use crate::rig::{is_root, need};
use crate::with_programs;

#[test]
fn chromium_renders_a_page_of_a_loopback_server() {
    let Some(rig) = with_programs(&["chromium", "busybox", "fc-match"]) else { return };
    let page = "<span id=a>text</span><script>a.textContent = a.offsetWidth > 0 ? 6 * 7 : 'no font'</script>";
    rig.home.write("project/index.html", page);
    let said =
        rig.says(&[], "busybox httpd -p 8000 && chromium --headless --dump-dom http://localhost:8000/");
    assert!(said.contains("<span id=\"a\">42</span>"), "{said}");
}

#[test]
fn postgres_of_the_commands_own_starts_with_its_defaults() {
    let Some(rig) = with_programs(&["psql"]) else { return };
    let script = "cd /usr/lib/postgresql; cd $(ls | tail -n 1)/bin; ./initdb --no-sync -D /var/tmp/pg >/dev/null && \
                  ./pg_ctl -D /scratch/pg -l /scratch/log -sw start && ./psql -Atc 'show server_encoding' postgres";
    assert_eq!(rig.says(&[], script), "UTF8\n");
}

#[test]
fn maven_ruby_and_php_start_and_php_has_its_extensions() {
    let Some(rig) = with_programs(&["mvn", "ruby", "php"]) else { return };
    let said = rig.says(&[], "mvn --version && ruby -ropenssl -e 'puts %(zone #{Time.now.zone})' && php -m");
    for part in ["Apache Maven", "zone UTC\n", "\nPhar\n", "\ntokenizer\n"] {
        assert!(said.contains(part), "{part}: {said}");
    }
}

#[test]
fn no_file_of_theirs_that_can_hold_a_secret_is_shown() {
    let Some(rig) = with_programs(&[]) else { return };
    let Some(()) = need(is_root(), "root, for a mount namespace") else { return };
    for file in [
        "maven/settings.xml",
        "gemrc",
        "chromium.d/apikeys",
        "java-99-openjdk/management/jmxremote.password",
        "php/9.9/cli/php.ini",
    ] {
        rig.home.write(format!("etc/{file}"), "password=planted-secret\n");
    }
    rig.home.write(
        "etc/php/9.9/cli/conf.d/20-a.ini",
        "extension = a.so ; planted-secret\na.key=planted-secret\n",
    );
    let script = "grep -rs planted-secret /etc; grep -h extension /etc/php/9.9/cli/conf.d/*";
    let outcome = rig.under_policy(&rig.command(&[], &["sh", "-c", script]));
    assert_eq!(outcome.stdout, "extension=a.so\n", "{outcome:?}");
}
