//! Reads requirements, and keeps only names, versions and hashes, and the target's own projects.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::base::files::OpenDirectory;
use crate::base::text;
use crate::sandbox::ecosystem::paths::{dir_of, within};
use crate::sandbox::ecosystem::recipe::{Recipe, fault};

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
    /// A directory, perhaps with extras.
    Local(&'a str),
    /// An option, an archive or a URL.
    Other,
}

/// Lines that are safe to give to pip.
#[derive(Default, Serialize)]
pub struct Requirements {
    pub packages: Vec<String>,
    pub constraints: Vec<String>,
    /// The directories of the target that are to be installed, with the extras that were asked of each.
    #[serde(skip)]
    pub locals: Vec<(PathBuf, Vec<String>)>,
    #[serde(skip)]
    pub unpinned: usize,
}

impl Requirements {
    /// Adds `files` and what they include. A directory that they name is relative to `project`, as pip would have it.
    pub fn read(
        &mut self,
        recipe: &mut Recipe,
        target: &OpenDirectory,
        project: &Path,
        files: &[PathBuf],
    ) -> Result<()> {
        let mut files: Vec<_> = files.iter().map(|path| (Role::Requirements, path.clone())).collect();
        let mut next = 0;
        while let Some((role, path)) = files.get(next).cloned() {
            next += 1;
            ensure!(files.len() <= MAX_FILES, "the requirements include more than {MAX_FILES} files");
            for (number, line) in logical_lines(&recipe.lock(target, &path)?) {
                match classify(&line) {
                    Line::Package { .. } if role == Role::Constraints => self.constraints.push(line),
                    Line::Include(role, name) => {
                        let included = within(dir_of(&path), name).filter(|_| !name.contains("://"));
                        let outside =
                            || fault(&path, format_args!("line {number} includes a file outside the target"));
                        let included = (role, included.ok_or_else(outside)?);
                        if !files.contains(&included) {
                            files.push(included);
                        }
                    }
                    _ => self.add(recipe, project, &line, &format!("{}:{number}", text::path(&path))),
                }
            }
        }
        Ok(())
    }

    /// Adds one requirement, or says that it is left out. `place` is where it stands.
    pub fn add(&mut self, recipe: &mut Recipe, project: &Path, line: &str, place: &str) {
        let local = |spelling: &str| {
            let (dir, extras) = split_extras(spelling);
            Some((within(project, dir)?, extras))
        };
        match classify(line.trim()) {
            Line::Package { is_pinned } => {
                self.unpinned += usize::from(!is_pinned);
                self.packages.push(line.trim().to_owned());
            }
            Line::Local(spelling) if let Some(local) = local(spelling) => self.locals.push(local),
            // Its first word alone, since a URL may hold a password.
            _ => {
                let word = line.split([' ', '\t', '=', ':', '@']).next().unwrap_or_default();
                let word = text::one_line(&text::shorten(word, 60)).into_owned();
                recipe.left_out.push(format!("{place}: {word}, which is no package from an index"));
            }
        }
    }
}

pub fn is_package(line: &str) -> bool {
    matches!(classify(line), Line::Package { .. })
}

/// `a[b, c]>=1` as `a` and its extras.
pub fn split_extras(requirement: &str) -> (&str, Vec<String>) {
    let (name, rest) = requirement.split_once('[').unwrap_or((requirement, ""));
    let extras = rest.split(']').next().unwrap_or_default().split(',').map(normal_name);
    (name.trim(), extras.filter(|it| !it.is_empty()).collect())
}

/// The name that a requirement starts with, in the form in which names are compared.
pub fn normal_name(requirement: &str) -> String {
    let is_name = |it: &char| it.is_ascii_alphanumeric() || "-_.".contains(*it);
    requirement
        .trim()
        .chars()
        .take_while(is_name)
        .collect::<String>()
        .to_ascii_lowercase()
        .replace(['_', '.'], "-")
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
    let editable = ["--editable", "-e"].iter().find_map(|flag| line.strip_prefix(flag));
    let place = editable.unwrap_or(line).trim_start_matches(['=', ' ', '\t']).trim_matches(['"', '\'']);
    let place = place.strip_prefix("file:").unwrap_or(place);
    let dir = split_extras(place).0;
    if (editable.is_some() || dir.starts_with('.') || dir.contains('/'))
        && !dir.starts_with('-')
        && !dir.contains([':', '@', '$', '#', ' '])
        && !ARCHIVES.iter().any(|suffix| dir.to_ascii_lowercase().ends_with(suffix))
    {
        return Line::Local(place);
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
            "-e git+https://a.example/a",
            "./libs/a-1.whl",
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
        for (line, place) in
            [("-e .", "."), (".[test]", ".[test]"), ("libs/own", "libs/own"), ("-e file:a", "a")]
        {
            assert_eq!(classify(line), Line::Local(place));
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
