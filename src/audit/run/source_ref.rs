//! The audited commit, out of whatever the metadata says about it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::json::{Kind, Node};
use super::reading::{Fields, as_text, is_made_of, key_words};
use super::schema::Key;
use crate::base::text::UntrustedText;

#[derive(Clone, Debug, Default)]
pub struct SourceRef {
    pub commit: Option<Commit>,
    pub dirty: Option<bool>,
    pub stated: UntrustedText,
}

/// Lower-case hex digits and nothing else, so it can never be an option or a revision expression.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Commit(String);

impl TryFrom<String> for Commit {
    type Error = &'static str;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        let is_commit = (7..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_commit.then(|| Self(word.to_ascii_lowercase())).ok_or("a commit is 7 to 64 hex digits")
    }
}

impl Commit {
    pub fn short(&self) -> &str {
        &self.0[..7]
    }

    /// Either may be abbreviated.
    pub fn is(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0) || other.0.starts_with(&self.0)
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl SourceRef {
    pub fn read(node: Node) -> Self {
        let stated = as_text(node);
        if node.kind() != Kind::Object {
            return Self { commit: commit_in(stated.raw()), dirty: dirtiness_in(stated.raw()), stated };
        }
        let mut fields = Fields::of(node);
        let commit = fields.text(&[Key::Commit, Key::Sha, Key::Hash, Key::Head, Key::Revision, Key::Ref]);
        let dirty = Self::dirtiness_among(node);
        Self { commit: commit.and_then(|commit| commit_in(commit.raw())), dirty, stated }
    }

    /// What the members of `object` say, under names such as `dirty`, `worktree_clean` or `git_status`. If they
    /// disagree, the tree was dirty.
    pub fn dirtiness_among(object: Node) -> Option<bool> {
        const TREE: &str = "worktree tree git source repo checkout workdir";
        const FILLERS: &str = "working work directory copy ref is was has had state status changes files paths tracked at start";
        let stated = |(key, value): (std::borrow::Cow<str>, Node)| {
            let words = key_words(&key);
            let has = |wanted: &str| words.iter().any(|word| word == wanted);
            if !is_made_of(&words, &[TREE, FILLERS, "dirty clean uncommitted"]) {
                None
            } else if has("dirty") || has("uncommitted") {
                answer(value).or_else(|| Self::dirtiness(value))
            } else if has("clean") {
                answer(value).map(|is_clean| !is_clean).or_else(|| Self::dirtiness(value))
            } else if has("worktree") || has("tree") || has("git") {
                dirtiness_in(as_text(value).raw())
            } else {
                None
            }
        };
        object.members().filter_map(stated).max()
    }

    pub fn dirtiness(node: Node) -> Option<bool> {
        answer(node).or_else(|| dirtiness_in(as_text(node).raw()))
    }
}

/// Yes or no, also as a count or a list of files.
fn answer(node: Node) -> Option<bool> {
    if node.kind() == Kind::Array {
        return Some(node.items().next().is_some());
    }
    match as_text(node).raw().to_ascii_lowercase().trim() {
        "true" | "yes" => Some(true),
        "false" | "no" | "none" => Some(false),
        other => other.parse::<u32>().ok().map(|count| count > 0),
    }
}

fn commit_in(sentence: &str) -> Option<Commit> {
    if sentence.to_ascii_lowercase().contains("no-vcs") {
        return None;
    }
    let words =
        sentence.split(|character: char| character.is_whitespace() || "@(),;=*<>[]".contains(character));
    let words = words.filter(|word| !word.starts_with("sha256:")).map(|word| {
        let word = word.rsplit(':').find(|part| !part.is_empty()).unwrap_or(word);
        word.trim_end_matches('.').trim_end_matches("-dirty").trim_matches(['`', '\'', '"'])
    });
    // A date or a word such as "defaced" is hex too, so a mix of letters and digits goes first.
    let is_uniform = |commit: &Commit| {
        let digits = commit.0.bytes().filter(u8::is_ascii_digit).count();
        digits == 0 || digits == commit.0.len()
    };
    words.filter_map(|word| Commit::try_from(word.to_owned()).ok()).min_by_key(is_uniform)
}

fn dirtiness_in(sentence: &str) -> Option<bool> {
    let sentence = sentence.to_ascii_lowercase();
    let words: Vec<&str> = sentence.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let at = words.iter().position(|word| matches!(*word, "dirty" | "clean" | "uncommitted"))?;
    let says = |index: Option<usize>, any: &[&str]| {
        index.and_then(|i| words.get(i)).is_some_and(|w| any.contains(w))
    };
    let answered_no = says(Some(at + 1), &["false"])
        || (says(Some(at + 1), &["no"]) && sentence.contains(&format!("{}:", words[at])));
    let negated = answered_no || says(at.checked_sub(1), &["not", "no", "without", "nothing"]);
    Some((words[at] != "clean") != negated)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::run::json::Document;

    #[test]
    fn every_published_shape_gives_its_commit_and_dirtiness() {
        let no_vcs = format!("\"no-vcs:sha256:{}\"", "ab12".repeat(16));
        for (json, commit, dirty) in [
            (r#""7d03a9f""#, Some("7d03a9f"), None),
            (r#""7D03A9F (dirty)""#, Some("7d03a9f"), Some(true)),
            (r#""main @ 9c1d7e2 (worktree dirty: no)""#, Some("9c1d7e2"), Some(false)),
            (r#""20261103, at 9c1d7e2. Clean, no local changes""#, Some("9c1d7e2"), Some(false)),
            (r#""**9c1d7e2**""#, Some("9c1d7e2"), None),
            (r#""9c1d7e2-dirty""#, Some("9c1d7e2"), Some(true)),
            (r#"{"commit": "4f2a91c", "branch": "main", "worktree": "clean"}"#, Some("4f2a91c"), Some(false)),
            (r#"{"sha": "e3b7c19", "dirty": true}"#, Some("e3b7c19"), Some(true)),
            (r#"{"sha": "e3b7c19", "worktreeClean": false}"#, Some("e3b7c19"), Some(true)),
            (r#"{"sha": "e3b7c19", "git_status": "clean"}"#, Some("e3b7c19"), Some(false)),
            (r#"{"sha": "e3b7c19", "dirty_files": ["a.py"]}"#, Some("e3b7c19"), Some(true)),
            (r#"{"sha": "e3b7c19", "final_clean_critic": true}"#, Some("e3b7c19"), None),
            (r#""e3b7c19 with uncommitted changes""#, Some("e3b7c19"), Some(true)),
            (r#"{"commit": null, "note": "copied from abcdef1"}"#, None, None),
            (r#""--output=/tmp/x HEAD^{tree}""#, None, None),
            (&no_vcs, None, None),
        ] {
            let source = SourceRef::read(Document::parse(json).unwrap().root());
            assert_eq!((source.commit.as_ref().map(Commit::short), source.dirty), (commit, dirty), "{json}");
        }
    }
}
