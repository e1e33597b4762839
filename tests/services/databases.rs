//! The built-in services.

use crate::common::Outcome;
use crate::common::pty::Pty;
use crate::rig::{BUSYBOX_IMAGE, Rig, assert_refused};
use crate::with_programs;

#[test]
fn postgres_is_empty_each_time_and_in_utf8() {
    let Some(rig) = with_programs(&["psql"]) else { return };
    let script = r#"psql "$DATABASE_URL" -Atq -c 'create table t (a text)' -c 'show server_encoding' \
        -c "select upper('é'), current_user, current_database()" &&
        env -i psql -U postgres -Atc "select 'the usual socket'""#;
    for flags in [&["--service", "postgres"][..], &["--service", "postgres", "--writable", "--env", "LANG=C"]]
    {
        assert_eq!(rig.says(flags, script), "UTF8\nÉ|postgres|app\nthe usual socket\n");
    }
}

#[test]
fn postgres_follows_the_variables_that_the_user_sets() {
    let Some(rig) = with_programs(&["psql"]) else { return };
    let script =
        r#"psql -Atc 'select current_user, current_database(), inet_server_port()'; echo "$DATABASE_URL""#;
    let with = |variables: &[&str]| {
        let flags: Vec<_> = variables.iter().flat_map(|variable| ["--env", variable]).collect();
        rig.says(&[&["--service", "postgres"], &flags[..]].concat(), script)
    };
    assert_eq!(
        with(&["POSTGRES_USER=-o'neil", "POSTGRES_PASSWORD=p@ss", "POSTGRES_DB=my shop"]),
        "-o'neil|my shop|5432\npostgresql://-o%27neil:p%40ss@127.0.0.1:5432/my%20shop\n"
    );
    let url = "postgresql+psycopg://sh%C3%B6p:x@localhost:5544/orders?sslmode=disable";
    assert_eq!(with(&[&format!("DATABASE_URL={url}")]), format!("shöp|orders|5544\n{url}\n"));
    assert_eq!(with(&["DATABASE_URL=sqlite:///db"]), "postgres|app|5432\nsqlite:///db\n");
}

#[test]
fn redis_saves_outside_a_read_only_source_and_follows_its_url() {
    let Some(rig) = with_programs(&["redis-server", "redis-cli"]) else { return };
    let script = r#"for command in dbsize save 'set a b'; do redis-cli -u "$REDIS_URL" $command; done"#;
    assert_eq!(rig.says(&["--service", "redis"], script), "0\nOK\nOK\n");
    for url in ["redis://default:secret@localhost:7000/2", "redis://shop:secret@localhost:7001"] {
        assert_eq!(
            rig.says(&["--service", "redis", "--env", &format!("REDIS_URL={url}")], script),
            "0\nOK\nOK\n"
        );
    }
}

#[test]
fn an_agent_gets_both_and_so_does_a_user_without_cgroups() {
    let Some(rig) = with_programs(&["psql", "redis-server", "redis-cli"]) else { return };
    let script = "psql -Atc 'select 1'; redis-cli ping";
    let mut command = rig.program(rig.drop_in());
    command.env_remove("AUDIT_IMAGE").args(["--service", "postgres", "--service", "redis"]).arg(&rig.target);
    let outcome = Outcome::of(command.args(["sh", "-c", script]));
    assert_eq!(outcome.stdout, "1\nPONG\n", "{outcome:?}");

    let Some(rig) = Rig::ordinary_user() else { return };
    assert_eq!(rig.says(&["--service", "postgres,redis", "--allow-weaker-limits"], script), "1\nPONG\n");
}

#[test]
fn ctrl_c_reaches_the_command_and_not_the_server() {
    let Some(rig) = with_programs(&["redis-server", "redis-cli"]) else { return };
    let script = "trap 'stop=1' INT; test -t 0 && echo waiting; until [ $stop ]; do sleep 0.1; done; \
                  sleep 0.5; redis-cli ping; exit 3";
    let mut terminal =
        Pty::start(&rig.command(&["--tty", "--service", "redis"], &["sh", "-c", script]), 80, 24);
    terminal.wait_for("waiting");
    terminal.send("\x03");
    terminal.wait_for("PONG");
    assert_eq!(terminal.exit_code(), 3);
}

#[test]
fn an_image_without_the_server_says_what_to_install() {
    let Some(mut rig) = Rig::docker() else { return };
    rig.image = BUSYBOX_IMAGE;
    assert_refused(&rig.shell(&["--service", "postgres"], "echo ran"), "Install the package postgresql");
    assert_refused(&rig.shell(&["--service", "redis"], "echo ran"), "Install the package redis-server");
}
