use std::path::PathBuf;

use super::choice::choose;
use super::installed::{Directory, Installed};
use super::*;
use crate::testing::Workspace;

fn wanted(files: &[(&str, &[u8])]) -> Wanted {
    let target = Workspace::new();
    files.iter().for_each(|(path, content)| target.write(path, content));
    let directory = OpenDirectory::open(&target.at("")).unwrap();
    Wanted::of(&directory, Inventory::of(&directory).unwrap().paths())
}

/// Each of `installed` is `NAME=VERSION`, or only a version. `usr` is the system's, and `*` marks a default.
fn chosen(files: &[(&str, &str)], installed: &str) -> String {
    let files: Vec<_> = files.iter().map(|(path, content)| (*path, content.as_bytes())).collect();
    let Wanted { needs, unreadable } = wanted(&files);
    assert_eq!((needs.len(), unreadable), (1, Vec::new()));
    let parse = |word: &str| {
        let (name, version) = word.split_once('=').unwrap_or((word, word));
        let (path, is_default) = (PathBuf::from(name.trim_start_matches('*')), name.starts_with('*'));
        let names = vec![text::path(&path)];
        let directory = Directory { resolved: path.clone(), path, manager: None, names, is_default };
        Installed {
            version: Version::in_output(version).unwrap(),
            directory: (name != "usr").then_some(directory),
        }
    };
    let installed: Vec<_> = installed.split(' ').map(parse).collect();
    let best = choose(&needs[0], installed.iter(), &[]).best.unwrap();
    best.directory.as_ref().map_or("usr".into(), |it| text::path(&it.path))
}

#[test]
fn each_python_file_leads_to_its_version() {
    let installed = "usr=3.11.2 3.9.18 3.11.7 3.12.1 3.12.9 3.14.0";
    for (file, content, expected) in [
        ("README", "", "usr"),
        (".python-version", "# ours\n3.12.1\n3.9\n", "3.12.1"),
        (".python-version", "3.11", "usr"),
        (".python-version", "3.11.7", "3.11.7"),
        (".python-version", "3.11.5", "usr"),
        (".python-version", "3.12.4", "3.12.9"),
        (".python-version", "cpython-3.13", "3.14.0"),
        (".python-version", "3.15", "3.14.0"),
        (".python-version", "system", "usr"),
        (".python-version", "pypy3.9", "usr"),
        (".python-version", "../../3.9.18", "usr"),
        ("runtime.txt", "python-3.9.18", "3.9.18"),
        ("Pipfile", "[requires]\npython_version = '3.9'", "3.9.18"),
        (".tool-versions", "nodejs 20.1.0\npython 3.12.1 3.9.18 # both\n", "3.12.1"),
        ("mise.toml", "[tools]\npython = '3.14'", "3.14.0"),
        (".mise.toml", "[tools]\npython = [{ version = '3.9' }, '3.14']", "3.9.18"),
        ("pyproject.toml", "[project]\nrequires-python = '>=3.8'", "usr"),
        ("pyproject.toml", "[project]\nrequires-python = '>=3.12'", "3.12.9"),
        ("pyproject.toml", "[project]\nrequires-python = '==3.12.4'", "3.12.9"),
        ("pyproject.toml", "[tool.poetry.dependencies]\npython = '~3.9'", "3.9.18"),
        ("setup.cfg", "[options]\npython_requires = >=3.13\n", "3.14.0"),
        ("backend/pyproject.toml", "[project]\nrequires-python = '>=3.13,<4.0'", "3.14.0"),
        ("docs/pyproject.toml", "[project]\nrequires-python = '>=3.13'", "usr"),
    ] {
        assert_eq!(
            chosen(&[("requirements.txt", ""), (file, content)], installed),
            expected,
            "{file}: {content}"
        );
    }
    let outranked = [("pyproject.toml", "[project]\nrequires-python = '>=3.12'"), (".python-version", "3.9")];
    assert_eq!(chosen(&outranked, installed), "3.12.9");
}

#[test]
fn rust_goes_by_channels_and_has_a_default() {
    let rustup =
        "1.80.1-x=1.80.1 *stable-x=1.90.0 1.92.0-x=1.92.0 nightly-2025-01-31-x=1.86.0 nightly-x=1.97.0";
    let with_system = format!("usr=1.63.0 {rustup}");
    for (file, content, installed, expected) in [
        ("README", "", rustup, "stable-x"),
        ("README", "", &with_system, "usr"),
        ("Cargo.lock", "# generated\nversion = 4\n", &with_system, "stable-x"),
        ("a/Cargo.toml", "[package]\nedition = '2024'", &with_system, "stable-x"),
        ("Cargo.toml", "[workspace.package]\nrust-version = '1.91'", rustup, "1.92.0-x"),
        ("rust-toolchain", "1.80\n", rustup, "1.80.1-x"),
        ("rust-toolchain", "stable", &with_system, "stable-x"),
        ("rust-toolchain", "[toolchain]\nchannel = 'nightly'", rustup, "nightly-x"),
        ("rust-toolchain.toml", "toolchain.channel = 'nightly-2025-01-31'", rustup, "nightly-2025-01-31-x"),
        ("rust-toolchain.toml", "toolchain.channel = 'nightly-2024-01-01'", rustup, "nightly-x"),
        ("rust-toolchain.toml", "toolchain.channel = '1.85.0'", rustup, "stable-x"),
        ("rust-toolchain.toml", "toolchain.channel = '1.86.0'", rustup, "stable-x"),
        ("rust-toolchain.toml", "toolchain.path = '1.80.1-x'", rustup, "stable-x"),
    ] {
        assert_eq!(chosen(&[("Cargo.toml", ""), (file, content)], installed), expected, "{file}: {content}");
    }
}

#[test]
fn the_other_languages_are_read_too() {
    let node = "usr=20.20.2 18.20.0 22.1.0 23.0.0 24.3.0";
    for (files, installed, expected) in [
        (&[("package.json", r#"{"engines": {"node": "^22 || ^24 || >=26"}}"#)][..], node, "22.1.0"),
        (&[("package.json", r#"{"engines": ["node >= 0.4"]}"#), (".nvmrc", "lts/*")], node, "usr"),
        (&[("package.json", "{}"), (".nvmrc", "lts/Hydrogen")], node, "18.20.0"),
        (&[("web/package.json", "{}"), ("web/.node-version", "v24.3.0")], node, "24.3.0"),
        (
            &[("go.mod", "module a\nrequire (\n\tgo4.org v1.0.0\n)\ngo 1.22.0\n")],
            "usr=1.19.8 1.22.1 1.24.0",
            "1.24.0",
        ),
        (&[("Gemfile", "source 'x'\nruby '>= 3.2', '< 3.4'\n")], "usr=3.1.2 3.3.1 3.4.0", "3.3.1"),
        (
            &[("Gemfile", "ruby file: '.ruby-version'"), (".ruby-version", "ruby-3.4.0")],
            "usr=3.1.2 3.4.0",
            "3.4.0",
        ),
        (&[("pom.xml", "<maven.compiler.source>1.8</maven.compiler.source>")], "usr=17.0.1 21.0.2", "usr"),
        (&[("pom.xml", "<java.version>21</java.version>")], "usr=17.0.1 21.0.2", "21.0.2"),
        (&[("pom.xml", ""), (".tool-versions", "java temurin-21.0.2+13")], "usr=17.0.1 21.0.2", "21.0.2"),
        (&[("composer.json", r#"{"require": {"php": "^8.3"}}"#)], "usr=8.2.7 8.4.1", "8.4.1"),
    ] {
        assert_eq!(chosen(files, installed), expected, "{files:?}");
    }
}

#[test]
fn ordinary_variants_of_a_file_read_like_the_clean_one() {
    for (file, content) in [
        (".nvmrc", "22\n"),
        (".tool-versions", "ruby 3.3.0\nnodejs 22\n"),
        ("mise.toml", "[tools]\nnode = '22'\n"),
        ("package.json", "{\"volta\":\n{\"node\": \"22\"}}\n"),
    ] {
        let utf16 = format!("\u{feff}{content}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts =
            [format!("\u{feff}{content}"), content.replace('\n', " \r\n"), format!("\n {}", content.trim())];
        for variant in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            let Wanted { needs, .. } = wanted(&[("package.json", b"{}"), (file, &variant)]);
            assert_eq!(needs[0].pin.as_ref().unwrap().versions, Pin::Numbers(vec![22]), "{variant:?}");
        }
    }
}
