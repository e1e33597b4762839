//! The working directory and the variables, as far as the line itself sets them.

use super::UNKNOWN;

/// Separates the words of an array, of `$@`, or of an expansion that the shell splits.
pub const WORD_SEPARATOR: char = '\u{1f}';

/// Only the latest assignments are looked at, so that a line of nothing else stays linear.
const MAX_ASSIGNMENTS: usize = 256;
const MAX_PATH: usize = 4096;

/// A log of assignments, so that leaving a subshell is a truncation. The directory is the variable `PWD`.
#[derive(Default)]
pub struct Scope(Vec<(String, String)>);

#[derive(Clone, Copy)]
pub struct Mark(usize);

impl Scope {
    pub fn mark(&self) -> Mark {
        Mark(self.0.len())
    }

    pub fn restore(&mut self, mark: Mark) {
        self.0.truncate(mark.0);
    }

    pub fn set(&mut self, name: &str, value: String) {
        self.0.push((name.to_owned(), value));
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        if let Ok(position @ 1..) = name.parse::<usize>() {
            return Some(self.get("@")?.split(WORD_SEPARATOR).nth(position - 1).unwrap_or_default());
        }
        let name = if name == "*" { "@" } else { name };
        let latest = self.0.iter().rev().take(MAX_ASSIGNMENTS).find(|(known, _)| known == name);
        latest.map(|(_, value)| value.as_str()).or(match name {
            "HOME" => Some("~"),
            "PWD" => Some("."),
            _ => None,
        })
    }

    pub fn set_arguments(&mut self, words: &[String]) {
        self.set("@", words.join(WORD_SEPARATOR.encode_utf8(&mut [0; 4])));
    }

    pub fn directory(&self) -> &str {
        self.get("PWD").filter(|directory| *directory != ".").unwrap_or_default()
    }

    pub fn enter(&mut self, directory: &str) {
        let next = match directory {
            "-" => self.get("OLDPWD").map_or_else(|| UNKNOWN.to_string(), str::to_owned),
            _ => self.resolve(directory),
        };
        self.set("OLDPWD", self.get("PWD").unwrap_or(".").to_owned());
        self.set("PWD", next);
    }

    pub fn resolve(&self, path: &str) -> String {
        let base = if path.starts_with(['/', '~', UNKNOWN]) { "" } else { self.directory() };
        if base.len() + path.len() > MAX_PATH {
            return UNKNOWN.to_string();
        }
        let mut segments: Vec<&str> = Vec::new();
        for segment in base.split('/').chain(path.split('/')) {
            match segment {
                "" | "." => {}
                ".." if segments.last().is_some_and(|last| !matches!(*last, ".." | "~")) => {
                    segments.pop();
                }
                _ => segments.push(segment),
            }
        }
        let root = if base.starts_with('/') || path.starts_with('/') { "/" } else { "" };
        if root.is_empty() && segments.is_empty() { ".".into() } else { [root, &segments.join("/")].concat() }
    }
}
