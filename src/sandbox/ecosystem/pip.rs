//! `pip install` of wheels alone, from copies of the requirements that keep only names, versions and hashes.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Definition;
use super::paths::{depth, dir_of, name, shallowest, within};
use super::recipe::{Recipe, WORK, fault};
use crate::base::files::OpenDirectory;
use crate::base::text;

pub const DEFINITION: Definition = Definition {
    title: "pip",
    hosts: &["pypi.org", "files.pythonhosted.org"],
    lock_names: &["requirements.txt"],
    is_other_lock: is_requirements_file,
    lock_extensions: &["txt", "in"],
    default_locks,
    manifests: Some((
        &["pyproject.toml", "setup.py", "Pipfile"],
        "there is no requirements.txt; export one from uv, Poetry or Pipenv",
    )),
    vendor_dir: None,
    write_recipe,
    mount_point: "/deps/pip",
    variables: &[("PYTHONUSERBASE", "/deps/pip"), ("PIP_NO_INDEX", "1")],
    programs: Some("/deps/pip/bin"),
    test_command: "python3 -m pytest -p no:cacheprovider",
    tests_run_beside_lock: false,
};

/// Requirements files are used by default only if their names are made of these words.
const USUAL_REQUIREMENTS: &[&str] =
    &["requirements", "txt", "base", "common", "main", "dev", "development", "test", "tests", "testing"];

const MAX_FILES: usize = 200;
const ARCHIVES: &[&str] =
    &[".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz", ".xz", ".txz", ".lz", ".tlz", ".lzma"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Requirements,
    Constraints,
}

#[derive(Debug, PartialEq, Eq)]
enum Line<'a> {
    Package {
        is_pinned: bool,
    },
    Include(Role, &'a str),
    /// An option, a directory, an archive or a URL.
    Other,
}

fn is_requirements_file(path: &Path) -> bool {
    name(path).ends_with(".txt") && (name(path).contains("requirements") || is_in_requirements_dir(path))
}

fn is_in_requirements_dir(path: &Path) -> bool {
    name(dir_of(path)) == "requirements"
}

fn default_locks(mut locks: Vec<&Path>) -> Vec<&Path> {
    locks.retain(|lock| name(lock).split(['-', '_', '.']).all(|word| USUAL_REQUIREMENTS.contains(&word)));
    // A `requirements` directory belongs to the project above it.
    shallowest(locks, |lock| depth(lock) - usize::from(is_in_requirements_dir(lock)))
}

fn write_recipe(
    recipe: &mut Recipe,
    target: &OpenDirectory,
    locks: &[PathBuf],
    mirror: Option<&str>,
) -> Result<()> {
    let mut files: Vec<_> = locks.iter().map(|path| (Role::Requirements, path.clone())).collect();
    let (mut requirements, mut constraints, mut unpinned, mut next) = (String::new(), String::new(), 0, 0);
    while let Some((role, path)) = files.get(next).cloned() {
        next += 1;
        ensure!(files.len() <= MAX_FILES, "the requirements include more than {MAX_FILES} files");
        for (number, line) in logical_lines(&recipe.lock(target, &path)?) {
            match classify(&line) {
                Line::Package { is_pinned } => {
                    unpinned += usize::from(!is_pinned && role == Role::Requirements);
                    let kept = if role == Role::Requirements { &mut requirements } else { &mut constraints };
                    kept.extend([&line, "\n"]);
                }
                Line::Include(role, name) => {
                    let included = within(dir_of(&path), name).filter(|_| !name.contains("://"));
                    let outside =
                        || fault(&path, format_args!("line {number} includes a file outside the target"));
                    let included = (role, included.ok_or_else(outside)?);
                    if !files.contains(&included) {
                        files.push(included);
                    }
                }
                // Its first word alone, since a URL may hold a password.
                Line::Other => {
                    let word = line.split([' ', '\t', '=', ':', '@']).next().unwrap_or_default();
                    let (path, word) =
                        (text::path(&path), text::one_line(&text::shorten(word, 60)).into_owned());
                    recipe
                        .left_out
                        .push(format!("{path}:{number}: {word}, which is no package from an index"));
                }
            }
        }
    }
    if unpinned > 0 {
        let count = text::count(unpinned, "requirement");
        recipe.left_out.push(format!("a pin for {count}, so pip takes the newest that fits"));
    }
    recipe.job.result = "user".into();
    recipe.has_packages = !requirements.is_empty();
    if !recipe.has_packages {
        return Ok(());
    }
    recipe.job.files =
        vec![("requirements.txt".into(), requirements), ("constraints.txt".into(), constraints)];
    let options = "install --user --ignore-installed --only-binary=:all: --no-cache-dir --no-input \
                   --disable-pip-version-check --no-warn-script-location --no-warn-conflicts --progress-bar=off \
                   --requirement=requirements.txt --constraint=constraints.txt";
    recipe
        .run(Path::new(""), ["python3", "-c", include_str!("pip.py")].into_iter().chain(options.split(' ')));
    recipe.set("PYTHONUSERBASE", format!("{WORK}/user"));
    // A toolchain's own configuration may hold a password.
    recipe.set("PIP_CONFIG_FILE", "/dev/null");
    recipe.set("PIP_BREAK_SYSTEM_PACKAGES", "1");
    recipe.set("PIP_INDEX_URL", mirror.unwrap_or("https://pypi.org/simple/"));
    // pip would ignore a mirror without TLS, which the user has chosen.
    if let Some(rest) = mirror.and_then(|url| url.strip_prefix("http://")) {
        recipe.set("PIP_TRUSTED_HOST", rest.split('/').next().unwrap_or(rest));
    }
    Ok(())
}

/// Without comments, joined at backslashes, and each with the number of its first line.
fn logical_lines(content: &str) -> Vec<(usize, String)> {
    let (mut lines, mut continues) = (Vec::<(usize, String)>::new(), false);
    for (line, number) in content.split(['\n', '\r']).zip(1..) {
        let is_comment = |at: &usize| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
        let end = line.match_indices('#').map(|(at, _)| at).find(is_comment).unwrap_or(line.len());
        let line = line[..end].trim_end();
        match lines.last_mut().filter(|_| continues) {
            Some((_, start)) => start.push_str(line.trim_end_matches('\\')),
            None => lines.push((number, line.trim_end_matches('\\').to_owned())),
        }
        continues = line.ends_with('\\');
    }
    let trimmed = lines.into_iter().map(|(number, line)| (number, line.trim().to_owned()));
    trimmed.filter(|(_, line)| !line.is_empty()).collect()
}

fn classify(line: &str) -> Line<'_> {
    for (flag, role) in [
        ("--requirement", Role::Requirements),
        ("-r", Role::Requirements),
        ("--constraint", Role::Constraints),
        ("-c", Role::Constraints),
    ] {
        if let Some(rest) = line.strip_prefix(flag) {
            return Line::Include(role, rest.trim_start_matches(['=', ' ', '\t']).trim_matches(['"', '\'']));
        }
    }
    let (words, options) = line.split_at(line.find(" -").or(line.find("\t-")).unwrap_or(line.len()));
    let is_hash = |word: &str| {
        let digest = word.strip_prefix("--hash=").unwrap_or(word);
        word == "--hash" || digest.bytes().all(|it| it.is_ascii_alphanumeric() || it == b':')
    };
    // No slash, colon, `@` or `$` leaves no way to spell a place, and no control character a second line.
    let is_plain = |it: u8| it.is_ascii_alphanumeric() || b" \t-_.,;[]()<>=!~*+'\"".contains(&it);
    let wanted = words.split(';').next().unwrap_or(words).to_ascii_lowercase();
    let name = wanted.split('[').next().unwrap_or_default().trim_end();
    let is_package = words.starts_with(|first: char| first.is_ascii_alphanumeric())
        && words.bytes().all(is_plain)
        && !ARCHIVES.iter().any(|suffix| name.ends_with(suffix))
        && options.split([' ', '\t']).all(is_hash);
    if is_package {
        Line::Package { is_pinned: wanted.contains("==") && !wanted.contains('*') }
    } else {
        Line::Other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_from_the_index_is_a_package() {
        for line in [
            "six==1.16.0",
            "A_b[c,d] == 1 ; python_version < '3.12'",
            "a==1 --hash=sha256:ab  --hash sha256:cd",
        ] {
            assert_eq!(classify(line), Line::Package { is_pinned: true }, "{line}");
        }
        for line in ["six", "a>=1,<2", "a==1.*", "a; os_name == 'posix'"] {
            assert_eq!(classify(line), Line::Package { is_pinned: false }, "{line}");
        }
        for line in [
            "-e .",
            ".",
            "libs/own",
            "a @ https://a.example/a.tar.gz",
            "git+https://a.example/a",
            "a-1.TAR.GZ[x]",
            "--no-binary :all:",
            "-i https://a.example",
            "a==1 --config-settings=x=y",
            "a==1 --hash=sha256:ab --global-option x",
            "${NAME}",
            "a==1\r--no-binary=a",
            "a==1 --hash=sha256:ab\x0c-e.",
        ] {
            assert_eq!(classify(line), Line::Other, "{line}");
        }
        assert_eq!(classify("-rbase.txt"), Line::Include(Role::Requirements, "base.txt"));
        assert_eq!(classify("--constraint=\"../c.txt\""), Line::Include(Role::Constraints, "../c.txt"));
    }

    #[test]
    fn lines_are_joined_and_lose_their_comments() {
        let lines = logical_lines("# top \\\n\na==1 \\\n  --hash=x\n  # via b\nb#c # why\rlast\\");
        assert_eq!(lines, [(3, "a==1   --hash=x".into()), (6, "b#c".into()), (7, "last".into())]);
    }
}
