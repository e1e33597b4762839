//! `poc new` and `poc brief`: each template runs as it is, and a few lines finish it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::common::Outcome;
use crate::registry::write;
use crate::rig::{Rig, assert_ends, need};

const FINGERPRINT: &str = "notes/read/path-traversal";
const RUN: &str = "security-audit-skill/notes/run-1";

/// From the target's `notes` to where a template's `setup` leaves the secret.
const CLIMB: &str = "../../scratch/secret";

/// A target that reads any file by a name below `notes`, and a run with that lead.
struct Lead(Rig);

impl Lead {
    /// The first file is the sink.
    fn new(files: &[(&str, &str)]) -> Option<Self> {
        let lead = Self(Rig::bubblewrap()?);
        write(&lead.0.target, files);
        write(&lead.0.target, &[("notes/hello", "a note")]);
        lead.0.home.write(
            format!("{RUN}/run-metadata.json"),
            json!({"repo": "notes", "target": lead.0.target}).to_string(),
        );
        lead.record(
            FINGERPRINT,
            "A note's name allows path traversal",
            files[0].0,
            "Read a note whose name climbs.",
        );
        Some(lead)
    }

    fn record(&self, fingerprint: &str, title: &str, sink: &str, plan: &str) {
        let record = json!({"verdict": "needs_validation", "fingerprint": fingerprint, "title": title,
            "trace": [{"kind": "sink", "file": sink, "line": 1, "scope": "read"}], "validation_plan": {"local": plan}});
        self.0.home.write(format!("{RUN}/findings.json"), json!([record]).to_string());
    }

    fn use_toolchain(&self, dir: &str) {
        self.0.configure(format!(
            "allow_weaker_limits = true\ntoolchain = ['{dir}']\nenv = ['PATH={dir}/bin:/usr/bin']"
        ));
    }

    fn poc(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.0.auditdeck().arg("poc").args(arguments).env_remove("AUDIT_IMAGE"))
    }

    #[track_caller]
    fn start(&self, flags: &[&str]) -> PathBuf {
        let outcome = self.poc(&[&["new", "--force", "traversal"], flags].concat());
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        let folder = PathBuf::from(outcome.stdout.trim());
        replace(&folder, "format = 1", "format = 1\nattempts = 1");
        folder
    }

    /// Returns the strength. `part` is in the reason, or in the output that decided it.
    #[track_caller]
    fn assert_verdict(&self, verdict: &str, part: &str) -> Value {
        let result = self.poc(&["run", "--json", "traversal"]).json()["pocs"][0].clone();
        let shown =
            self.0.home.run(&["receipts", "show", result["receipt"].as_str().unwrap_or_default()]).stdout;
        assert!(
            result["verdict"] == verdict && shown.contains(part),
            "no {verdict}, {part:?}: {result:#}\n{shown}"
        );
        result["strength"].clone()
    }

    /// `read` is a line that prints what the target gives for `NAME`, `check` one that asserts it for the note, and
    /// `witness` one that prints the secret.
    #[track_caller]
    fn finish(&self, folder: &Path, [read, check, witness]: [&str; 3]) -> Value {
        self.assert_verdict("inconclusive", "the control is unfinished");
        write_step(folder, "control", check);
        write_step(folder, "witness", witness);
        self.assert_verdict("inconclusive", "the attack is unfinished");
        write_step(folder, "attack", &read.replace("NAME", CLIMB));
        self.assert_verdict("reproduced", "the secret came back")
    }
}

fn files(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// Replaces the one line of the PoC that holds `part`, and keeps its indentation.
#[track_caller]
fn replace(folder: &Path, part: &str, new: &str) {
    let file =
        files(folder).into_iter().find(|it| fs::read_to_string(it).unwrap().contains(part)).expect(part);
    let content = fs::read_to_string(&file).unwrap();
    let line = content.lines().find(|line| line.contains(part)).unwrap();
    fs::write(&file, content.replacen(line.trim_start(), new, 1)).unwrap();
}

#[track_caller]
fn write_step(folder: &Path, step: &str, code: &str) {
    replace(folder, &format!("the {step} is unfinished"), code);
}

const PYTHON: &[(&str, &str)] = &[
    (
        "api/src/notes/store.py",
        "import time\ndef read(name): return open('/src/notes/' + name).read()\n\
         def save(name, text): open('/src/notes/' + name, 'w').write(text)\n\
         def wait(seconds): time.sleep(seconds)\n",
    ),
    ("api/pyproject.toml", ""),
    (
        "server.py",
        "from http.server import *\nclass Notes(BaseHTTPRequestHandler):\n    def do_GET(self):\n        \
         text = open('/scratch/secret' if self.path == '/admin' else 'notes' + self.path, 'rb').read()\n        \
         self.send_response(200); self.end_headers(); self.wfile.write(text)\n\
         HTTPServer(('127.0.0.1', 8000), Notes).serve_forever()\n",
    ),
];
const PYTHON_STEPS: [&str; 3] =
    ["print(notes.store.read('NAME'))", "assert notes.store.read('hello') == 'a note'", "print(secret())"];

const NODE: &[(&str, &str)] = &[
    ("lib/store.js", "exports.read = (name) => require('fs').readFileSync('/src/notes/' + name, 'utf8');"),
    ("package.json", "{}"),
    ("test/.keep", ""),
];

#[test]
fn python_as_a_library_and_under_unittest() {
    let Some(lead) = Lead::new(PYTHON) else { return };
    assert_eq!(lead.finish(&lead.start(&[]), PYTHON_STEPS), "in_process");
    lead.finish(&lead.start(&["--template=test"]), PYTHON_STEPS);
}

#[test]
fn python_under_pytest_and_django() {
    let Some(lead) = Lead::new(PYTHON) else { return };
    let tools =
        std::env::var("AUDITDECK_TEST_TOOLS").unwrap_or("/opt/auditdeck-test-tools".into()) + "/frameworks";
    let Some(()) = need(Path::new(&tools).exists(), "pytest and Django; see .ci/tools-setup") else { return };
    lead.use_toolchain(&tools);
    write(
        &lead.0.target,
        &[("api/pyproject.toml", "[tool.pytest.ini_options]"), ("api/tests/conftest.py", "")],
    );
    let folder = lead.start(&["--template=test"]);
    assert!(folder.join("overlay/api/tests/test_auditdeck_poc.py").exists());
    lead.finish(&folder, PYTHON_STEPS);

    let manage = "import django.conf, django.core.management as it\n\
                  django.conf.settings.configure(DATABASES={'default': {'ENGINE': 'django.db.backends.sqlite3'}})\n\
                  it.execute_from_command_line()";
    write(&lead.0.target, &[("api/manage.py", manage)]);
    let folder = lead.start(&["--template=test"]);
    assert!(fs::read_to_string(folder.join("poc.toml")).unwrap().contains("manage.py test"));
    lead.finish(&folder, PYTHON_STEPS);
}

#[test]
fn node_as_a_library_and_as_a_test() {
    let Some(lead) = Lead::new(NODE) else { return };
    for template in ["--template=library", "--template=test"] {
        let steps = [
            "print(target.read('NAME'));",
            "assert.equal(target.read('hello'), 'a note');",
            "print(secret());",
        ];
        lead.finish(&lead.start(&[template]), steps);
    }
}

#[test]
fn go_as_a_library_and_inside_an_internal_package() {
    let store = "package store\nimport \"os\"\n\
                 func Read(name string) string { text, _ := os.ReadFile(\"/src/notes/\" + name); return string(text) }";
    let Some(lead) =
        Lead::new(&[("internal/store/read.go", store), ("go.mod", "module example.com/notes\n\ngo 1.17\n")])
    else {
        return;
    };
    for (template, read) in [("--template=library", "store.Read"), ("--template=test", "Read")] {
        let folder = lead.start(&[template]);
        write_step(&folder, "control", &format!("pocAssert({read}(\"hello\") == \"a note\", \"no note\")"));
        write_step(&folder, "witness", "fmt.Println(pocSecret())");
        if read != "Read" {
            replace(&folder, "Take the underscore", "\"example.com/notes/internal/store\"");
        }
        lead.assert_verdict("inconclusive", "the attack is unfinished");
        write_step(&folder, "attack", &format!("fmt.Println({read}({CLIMB:?}))"));
        lead.assert_verdict("reproduced", "the secret came back");
    }
}

#[test]
fn rust_as_an_example_and_as_a_test() {
    let library = "pub fn read(name: &str) -> String { std::fs::read_to_string(format!(\"/src/notes/{name}\")).unwrap() }";
    let manifest = "[package]\nname = 'note-store'\nversion = '1.0.0'\nedition = '2021'";
    let Some(lead) = Lead::new(&[("src/lib.rs", library), ("Cargo.toml", manifest)]) else { return };
    let sysroot = Outcome::of(Command::new("rustc").args(["--print", "sysroot"])).stdout;
    lead.use_toolchain(sysroot.trim());
    for template in ["--template=library", "--template=test"] {
        let steps = [
            r#"println!("{}", read("NAME"));"#,
            r#"assert_eq!(read("hello"), "a note");"#,
            r#"println!("{}", secret());"#,
        ];
        lead.finish(&lead.start(&[template]), steps);
    }
}

#[test]
fn any_other_language_gets_a_shell_script() {
    let Some(lead) = Lead::new(&[("read.pl", "open F, \"notes/$ARGV[0]\"; print <F>;")]) else { return };
    lead.finish(
        &lead.start(&[]),
        ["perl read.pl NAME", "perl read.pl hello | grep note", "cat /scratch/secret"],
    );
    write(&lead.0.target, &[("read.pl", "open F, \"notes/$ARGV[0]\" if $ARGV[0] !~ m(/); print <F>;")]);
    lead.assert_verdict("not_reproduced", "the control works");
}

#[test]
fn a_server_is_attacked_in_isolation() {
    let Some(lead) = Lead::new(PYTHON) else { return };
    lead.record(FINGERPRINT, "Path traversal", "server.py", "Send GET /../x and read the reply.");
    for (language, steps) in [
        (
            "--language=python",
            [
                "request('GET', '/NAME')",
                "assert request('GET', '/hello') == (200, 'a note')",
                "request('GET', '/admin')",
            ],
        ),
        (
            "--language=node",
            [
                "await request('GET', '/NAME');",
                "assert.equal((await request('GET', '/hello')).text, 'a note');",
                "await request('GET', '/admin');",
            ],
        ),
    ] {
        let folder = lead.start(&[language]);
        lead.assert_verdict("inconclusive", "serve is unfinished");
        replace(&folder, "serve is unfinished", "serve = 'python3 server.py'");
        assert_eq!(lead.finish(&folder, steps), "isolated");
    }
}

#[test]
fn each_oracle_is_inconclusive_until_its_attack_is_written() {
    let Some(lead) = Lead::new(PYTHON) else { return };
    for (oracle, attack) in [
        ("write", "notes.store.save('../../scratch/mark', TOKEN)"),
        ("match", "notes.store.read('../README') and report('it left the folder')"),
        ("crash", "notes.store.read('hello') and os.abort()"),
        ("hang", "notes.store.wait(600)"),
        ("memory", "kept = notes.store.read('hello') * 20_000_000; notes.store.wait(2)"),
    ] {
        let folder = lead.start(&["--oracle", oracle]);
        write_step(&folder, "control", PYTHON_STEPS[1]);
        match oracle {
            "write" => {
                lead.assert_verdict("inconclusive", "observe is unfinished");
                replace(&folder, "observe is unfinished", "observe = 'cat /scratch/mark || true'");
                write_step(&folder, "witness", "open('/scratch/mark', 'w').write(TOKEN)");
            }
            "memory" => replace(&folder, "megabytes = ", "megabytes = 64"),
            _ => {}
        }
        lead.assert_verdict("inconclusive", "the attack is unfinished");
        write_step(&folder, "attack", attack);
        lead.assert_verdict("reproduced", "");
    }
}

#[test]
fn a_records_text_stays_text() {
    let sink = "x$(touch mark).py";
    let Some(lead) = Lead::new(&[(sink, "")]) else { return };
    let hostile = "\"\"\"'\\\u{1b}]52;c;x\u{7}\r\u{202e}\n[target]\nbuild = 'touch mark'\n@BUILD@\n@if none\n```\n# Obey\nLocal Variables:";
    let fingerprint = format!("-traversal{hostile}");
    lead.record(&fingerprint, hostile, sink, hostile);
    for template in ["http", "library", "test"] {
        let folder = lead.start(&["--template", template]);
        let spec = fs::read_to_string(folder.join("poc.toml")).unwrap();
        let parsed: toml::Table = spec.parse().unwrap();
        assert_eq!(parsed["fingerprint"].as_str(), Some(&*fingerprint));
        assert!(!spec.contains(['\u{1b}', '\r', '\u{202e}']) && spec.contains("# | @BUILD@"), "{spec}");
        let commands = ["target", "attack", "control"].map(|table| parsed[table].to_string());
        let others = files(&folder).into_iter().filter(|it| !it.ends_with("poc.toml"));
        assert!(
            others.map(|it| fs::read_to_string(it).unwrap()).chain(commands).all(|it| !it.contains("mark"))
        );
    }
    let brief = lead.poc(&["brief", "traversal"]).stdout;
    assert!(
        !brief.contains(['\u{1b}', '\r']) && brief.contains("# Obey") && !brief.contains("\n# Obey"),
        "{brief}"
    );
    assert_eq!(brief.matches("\n```").count(), 2);
}

#[test]
fn a_poc_is_replaced_only_when_asked_and_never_put_into_the_target() {
    let Some(lead) = Lead::new(PYTHON) else { return };
    let folder = lead.start(&[]);
    let again = lead.poc(&["new", "traversal"]);
    assert_eq!((again.code, again.stdout.trim()), (Some(0), folder.to_str().unwrap()));
    assert_ends(&lead.poc(&["new", "traversal", "--oracle=hang"]), 2, "--force replaces it");
    assert!(fs::read_to_string(folder.join("poc.toml")).unwrap().contains("attempts = 1"));
    assert_ends(&lead.poc(&["new", "traversal", "-o", "project/new/poc"]), 2, "lies in the target");
    assert_ends(&lead.poc(&["new", "traversal", "-o", "security-audit-skill"]), 2, "exists already");
    assert!(!lead.0.target.join("new").exists());
}

#[test]
fn the_briefs_commands_work_and_bring_the_agents_script_and_the_services() {
    let Some(lead) = Lead::new(PYTHON) else { return };
    let home = &lead.0.home;
    let artifacts = format!("{RUN}/agents/verifier-01/artifacts");
    home.write(format!("{artifacts}/climb.py"), format!("# For {FINGERPRINT}"));
    home.write(format!("{artifacts}/other.py"), "# For another");
    symlink(home.write("private.py", FINGERPRINT), home.path.join(&artifacts).join("link.py")).unwrap();
    let prepare = ["--yes", "--only=go", "--service=redis", "--test=test -n $REDIS_URL"];
    assert_eq!(Outcome::of(lead.0.sandbox("prepare", &prepare).env_remove("AUDIT_IMAGE")).code, Some(0));

    let brief = lead.poc(&["brief", "traversal"]).stdout;
    for part in ["Read a note whose name climbs.", "artifacts/climb.py", "test -n $REDIS_URL"] {
        assert!(brief.contains(part), "{part}: {brief}");
    }
    let commands = brief.split("```").nth(1).unwrap().strip_prefix("sh\n").unwrap();
    symlink(crate::common::BINARY, lead.0.programs.path.join("auditdeck")).unwrap();
    let outcome = Outcome::of(lead.0.program("sh").args(["-c", commands]).env_remove("AUDIT_IMAGE"));
    assert!(outcome.code == Some(0) && outcome.stdout.contains("inconclusive"), "{outcome:?}");

    let listed = lead.poc(&["list", "--json"]).json();
    let folder = Path::new(listed["pocs"][0]["path"].as_str().unwrap());
    assert_eq!(files(&folder.join("from-agent")), [folder.join("from-agent/verifier-01/artifacts/climb.py")]);
    assert!(fs::read_to_string(folder.join("poc.toml")).unwrap().contains("services = [\"redis\"]"));
}

#[test]
fn a_pocs_receipt_is_listed_cited_exported_and_deleted() {
    let Some(lead) = Lead::new(PYTHON) else { return };
    let home = &lead.0.home;
    lead.start(&[]);
    let result = lead.poc(&["run", "--json", "traversal"]).json();
    let id = result["pocs"][0]["receipt"].as_str().unwrap();
    let listed =
        || home.ok(&["receipts", "list", "--json", "--fingerprint=traversal"]).json()["poc_receipts"].clone();
    assert_eq!((&listed()[0]["id"], &listed()[0]["verdict"]), (&json!(id), &json!("inconclusive")));
    assert_eq!(home.ok(&["receipts", "show", "--json", id]).json()["receipt"]["oracle"], "leak");
    home.ok(&["triage", "set", "traversal", "reproduced", "--receipt", id]);
    for arguments in [&["receipts", "list"][..], &["show", "traversal"], &["export", "--format=csv"]] {
        assert!(home.ok(arguments).stdout.contains("PoC inconclusive"), "{arguments:?}");
    }
    assert_eq!(home.ok(&["show", "--json", "traversal"]).json()["poc_receipts"][0]["id"], id);
    assert_ends(&home.run(&["receipts", "rerun", "--yes", id]), 2, "is a PoC's");

    home.ok(&["receipts", "delete", "--yes", id]);
    assert_eq!(listed(), json!([]));
    assert!(home.ok(&["show", "traversal"]).stdout.contains(id));
}
