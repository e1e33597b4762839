//! What git says about a checkout: its remote, its first commit, and which commits it holds.
//!
//! Answers are remembered for the life of the process, since the deck asks again at every change.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use super::git;
use crate::audit::run::source_ref::Commit;
use crate::base::text::UntrustedText;

const MAX_OUTPUT_BYTES: u64 = 1 << 16;
/// How many local clones of local clones are followed to the one that has a remote.
const MAX_LOCAL_HOPS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// As [`normalize_remote`] gives it.
    pub remote: Option<UntrustedText>,
    /// Unknown in a shallow clone, and before the first commit.
    pub first_commit: Option<Commit>,
    pub is_shallow: bool,
}

type Cache<K, V> = LazyLock<Mutex<HashMap<K, V>>>;

fn cached<K: Eq + Hash, V: Clone>(cache: &Cache<K, V>, key: K, compute: impl FnOnce() -> V) -> V {
    let lock = || cache.lock().unwrap_or_else(PoisonError::into_inner);
    let known = lock().get(&key).cloned();
    known.unwrap_or_else(|| {
        let value = compute();
        lock().entry(key).or_insert(value).clone()
    })
}

pub fn origin(checkout: &Path) -> Origin {
    static ORIGINS: Cache<PathBuf, Origin> = LazyLock::new(Mutex::default);
    cached(&ORIGINS, checkout.to_owned(), || read_origin(checkout, MAX_LOCAL_HOPS))
}

pub fn holds(checkout: &Path, commit: &Commit) -> bool {
    has_commit(checkout, commit) == Some(true)
}

/// Whether the checkout has a complete history, and the commit is not in it.
pub fn lacks(checkout: &Path, commit: &Commit) -> bool {
    let origin = origin(checkout);
    origin.first_commit.is_some() && !origin.is_shallow && has_commit(checkout, commit) == Some(false)
}

/// `None` if git gives no answer.
fn has_commit(checkout: &Path, commit: &Commit) -> Option<bool> {
    static HELD: Cache<(PathBuf, String), Option<bool>> = LazyLock::new(Mutex::default);
    cached(&HELD, (checkout.to_owned(), commit.to_string()), || {
        if !git::is_repository(checkout) {
            return None;
        }
        match git::output(git::command(checkout).args(["cat-file", "-e", &commit.to_string()]), 0).ok()? {
            Some(_) => Some(true),
            // git fails in the same way for an absent commit and for a repository that it cannot open.
            None => git_output(checkout, &["rev-parse", "--git-dir"]).map(|_| false),
        }
    })
}

fn read_origin(checkout: &Path, hops: usize) -> Origin {
    let is_shallow =
        git_output(checkout, &["rev-parse", "--is-shallow-repository"]).is_some_and(|it| it.trim() == "true");
    // Following only first parents leaves out the histories of projects that were merged in.
    let first_commit = (!is_shallow)
        .then(|| git_output(checkout, &["rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"]))
        .flatten()
        .and_then(|output| Commit::try_from(output.trim().to_owned()).ok());
    let Some(url) = remote_url(checkout) else { return Origin { remote: None, first_commit, is_shallow } };
    let remote = normalize_remote(&url).map(UntrustedText::from);
    // A clone of a local repository is whatever that one is.
    let parent = checkout.join(url.strip_prefix("file://").unwrap_or(&url));
    let parent = (remote.is_none() && hops > 0 && parent.is_dir()).then(|| read_origin(&parent, hops - 1));
    let parent = parent.unwrap_or_default();
    Origin {
        remote: remote.or(parent.remote),
        first_commit: first_commit.or(parent.first_commit),
        is_shallow,
    }
}

/// That of `origin`, else of the first remote.
fn remote_url(checkout: &Path) -> Option<String> {
    let output = git_output(checkout, &["config", "--local", "--get-regexp", r"^remote\..*\.url$"])?;
    let remotes = output.lines().filter_map(|line| line.split_once(' '));
    remotes.min_by_key(|(key, _)| *key != "remote.origin.url").map(|(_, url)| url.trim().to_owned())
}

fn git_output(checkout: &Path, arguments: &[&str]) -> Option<String> {
    let log =
        |error: &git::GitError| tracing::debug!("cannot read the checkout {}: {error}", checkout.display());
    let output =
        git::output(git::command(checkout).args(arguments), MAX_OUTPUT_BYTES).inspect_err(log).ok()??;
    Some(String::from_utf8_lossy(&output).into_owned())
}

/// `host/owner/name` in lower case, without the scheme, credentials, port or `.git`. `None` for a local path.
fn normalize_remote(url: &str) -> Option<String> {
    let (authority, path) = match url.split_once("://") {
        Some(("file", _)) => return None,
        // A password may hold an unescaped slash, so the credentials go first.
        Some((_, rest)) => rest.rsplit('@').next()?.split_once('/')?,
        None => url.split_once(':').filter(|(host, _)| !host.contains('/'))?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    let path = path.split(['?', '#']).next()?.trim_matches('/');
    Some(format!("{host}/{}", path.strip_suffix(".git").unwrap_or(path)).to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_is_not_taken_for_absent_when_git_cannot_answer() {
        let directory = tempfile::tempdir().unwrap();
        let checkout = directory.path();
        git_output(checkout, &["init", "-q"]).unwrap();
        git_output(
            checkout,
            &["-c", "user.name=a", "-c", "user.email=a@example.test", "commit", "--allow-empty", "-m", "a"],
        )
        .unwrap();
        assert!(lacks(checkout, &Commit::try_from("0123abc".to_owned()).unwrap()));
        let present = origin(checkout).first_commit.unwrap();
        std::fs::write(checkout.join(".git/config"), "[broken").unwrap();
        assert!(!lacks(checkout, &present));
    }

    #[test]
    fn every_spelling_of_a_remote_gives_one_address_without_credentials() {
        for url in [
            "https://git.example.test/acme/shop",
            "https://git.example.test/Acme/Shop.git/",
            "https://ci-token:se/cret@git.example.test/acme/shop.git",
            "https://git.example.test/acme/shop.git?token=secret",
            "ssh://git@git.example.test:2222/acme/shop.git",
            "git@git.example.test:acme/shop.git",
        ] {
            assert_eq!(normalize_remote(url).as_deref(), Some("git.example.test/acme/shop"), "{url}");
        }
        for path in ["/srv/git/shop.git", "file:///srv/git/shop.git", "../shop", "./a:b"] {
            assert_eq!(normalize_remote(path), None, "{path}");
        }
    }
}
