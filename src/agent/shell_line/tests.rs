use proptest::prelude::*;

use super::{Class, Line};

/// Each file has a line per case, with `⏎` for a line feed.
fn check(cases: &str, expected: Class) {
    let lines = cases.lines().filter(|line| !line.is_empty()).map(|line| line.replace('⏎', "\n"));
    let wrong: Vec<_> = lines.filter(|line| Line::parse(line).class() != expected).collect();
    assert!(wrong.is_empty(), "not {expected:?}:\n{}", wrong.join("\n"));
}

#[test]
fn target_code_on_the_host_is_unwrapped() {
    check(include_str!("cases/unwrapped.txt"), Class::Unwrapped);
}

#[test]
fn the_wrapper_covers_its_own_command() {
    check(include_str!("cases/wrapped.txt"), Class::Wrapped);
}

#[test]
fn naming_a_tool_does_not_run_it() {
    check(include_str!("cases/plain.txt"), Class::Plain);
}

#[test]
fn a_vector_is_not_parsed_again() {
    assert_eq!(Line::of_words(&["/bin/bash", "-lc", "cd a && cargo build"]).class(), Class::Unwrapped);
    assert_eq!(Line::of_words(&["echo", "a; cargo build"]).class(), Class::Plain);
    assert_eq!(Line::of_words(&["bash", "-lc", "mkdir ~/a"]).writes(), ["~/a"]);
    assert_eq!(Line::of_words(&[""; 0]).class(), Class::Plain);
}

#[test]
fn writes_follow_quotes_directories_and_variables() {
    for (line, expected) in [
        ("echo [] > \"$HOME/s/run-1/f.json\" 2>&1 2>/dev/null", &["~/s/run-1/f.json"][..]),
        ("mkdir -p -m 700 ~/a 'b c' d\\ e", &["~/a", "b c", "d e"]),
        ("cd /s/shop && mkdir run-2 && cd run-2 && : >> ../run-3/x", &["/s/shop/run-2", "/s/shop/run-3/x"]),
        ("R=${HOME}/s; export D=\"$R/run-1\"; touch -r /ref \"${D}\"/x", &["~/s/run-1/x"]),
        ("(cd /a; touch x); cd /b | cat; touch y", &["/a/x", "y"]),
        ("cd /a; cd /b; cd -; touch x", &["/a/x"]),
        ("D=/a true; touch $D/x", &["\u{fffd}/x"]),
        ("cp -r /a/run-1/x /b; mv -t /c d e; cp f g --force; cp only", &["/b", "/c", "g"]),
        ("cat /a | sudo tee -a /b /c >/dev/null", &["/b", "/c"]),
        ("cat > /a <<'EOF'\nmkdir /b\n> /c\nEOF\ntouch /d", &["/a", "/d"]),
        ("for id in a b; do mkdir /r/$id; done", &["/r/a", "/r/b"]),
        ("{ ls; } &> /a; ls >| /b < /c; ls >&/d", &["/a", "/b", "/d"]),
        ("bash -c 'cd /a && touch \"$1\"' _ b", &["/a/b"]),
        ("mkdir \"${OUT:-/a}/b\" \"$(pwd)/c\"", &["/a/b", "c"]),
        ("echo 'a > b' \"mkdir c\" # > d", &[]),
        ("audit-sandbox . mkdir /scratch/a > /log", &["/log"]),
    ] {
        assert_eq!(Line::parse(line).writes(), expected, "{line}");
    }
}

#[test]
fn a_long_document_is_data_unless_something_runs_it() {
    let body = "make; time $(make) > /b {\n".repeat(2000);
    let line =
        Line::parse(&format!("cat > /a <<'EOF'\n{body} EOF\nEOF\ncat <<-END >/c\nmake\n\tEND\ntouch /d"));
    assert_eq!((line.class(), line.writes()), (Class::Plain, &["/a", "/c", "/d"].map(String::from)[..]));
    let json = r#"{"time": "(a); make"},"#.repeat(2000);
    for text in [format!("echo '{json}' > /a"), format!("echo \"{}\" > /a", json.replace('"', "\\\""))] {
        let line = Line::parse(&text);
        assert_eq!((line.class(), line.writes()), (Class::Plain, &["/a".to_owned()][..]));
    }
    let body = "ls\n".repeat(200);
    for (opening, last) in [("cat <<EOF", "$(make)"), ("sudo bash <<'EOF'", "make")] {
        assert_eq!(Line::parse(&format!("{opening}\n{body}{last}\nEOF")).class(), Class::Unwrapped);
    }
}

#[test]
fn the_first_command_outside_is_reported() {
    let line = Line::parse("ls; cd api && timeout 5 npm test -- 'a b' | tail; make");
    let host_command = line.host_command().expect("a host command");
    assert_eq!(
        (host_command.words.join(","), host_command.directory.as_str()),
        ("npm,test,--,a b".into(), "api")
    );
}

#[test]
fn hostile_lines_end_and_hide_nothing_before_them() {
    let nests = [
        ("$(", ")"),
        ("(", ")"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("\"$(", ")\""),
        ("${a:-", "}"),
        ("$((", "))"),
        ("<(", ")"),
        ("if ", "; then :; fi"),
        ("eval ", ""),
        ("env ", ""),
        ("a && ", ""),
        ("a | ", ""),
        ("! ", ""),
        ("time ", ""),
        ("`", "`"),
        ("a=$a$a.;", ""),
        ("for a in 1 2 3; do ", "; done"),
        ("f() { f; f; }; f;", ""),
        ("cd a;", ""),
        ("{a,", "}"),
        ("[[ ( ", " ) ]]"),
        ("a[", "]"),
        ("cat <<a ", ""),
        ("$(echo ", ")"),
        ("@(", ")"),
        ("coproc ", ""),
        ("${a#<(", ""),
        ("$(<(${a:", "}))"),
        ("{", ""),
        ("\"${a:-", "}\""),
        ("xargs ", ""),
        ("watch ", ""),
        ("case a in a) ", ";; esac"),
    ];
    for (open, close) in nests {
        for count in [14, 99, 3000] {
            let line = format!("make\n{}ls{}", open.repeat(count), close.repeat(count));
            assert_eq!(Line::parse(&line).class(), Class::Unwrapped, "{count} of {open}");
        }
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(2000))]

    #[test]
    fn nothing_after_a_command_hides_it(rest in r#"([ -/;<>`{}\[\]|\\\né=a0]|\$\(|<<|\$\{|bash -c |eval |for a in ){0,24}"#) {
        prop_assert_eq!(Line::parse(&format!("make\n{rest}")).class(), Class::Unwrapped);
    }
}
