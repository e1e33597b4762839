//! How to start a coding agent unattended in its container, and how to read what it prints.

use std::path::{Path, PathBuf};

pub trait Launcher {
    /// The directory that `program`, a resolved path, needs besides itself.
    fn package<'a>(&self, _program: &'a Path) -> Option<&'a Path> {
        None
    }

    /// The machine-wide directory that it loads skills from.
    fn skills(&self) -> &'static str;

    /// Its own directory, below the home directory.
    fn directory_name(&self) -> &'static str;

    /// The machine-wide settings, which overrule the home directory's and the target's.
    fn settings(&self, context: &Context) -> Vec<(PathBuf, String)>;

    /// Files that a new home directory needs, by their names.
    fn home_files(&self, _context: &Context) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn variables(&self, _context: &Context) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// With a screen, the prompt follows as one more argument. Without, it comes on standard input.
    fn arguments(&self, start: &Start) -> Vec<String>;

    /// Reads one line that it printed without a screen.
    fn read_line(&self, line: &str) -> serde_json::Result<Option<Said>>;

    fn subscription(&self) -> Subscription;
}

pub struct Context<'a> {
    pub target: &'a Path,
    /// The shell line that runs auditdeck's hook.
    pub hook: String,
    /// Without a final `/v1`. `None` for the maker's own.
    pub base_url: Option<String>,
    /// What stands in for the API key. `None` with a subscription.
    pub placeholder: Option<&'static str>,
}

pub struct Start<'a> {
    pub model: Option<&'a str>,
    pub has_screen: bool,
    /// It goes on with the latest conversation in its home directory.
    pub resumes: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Said {
    /// What the model last told the operator.
    Words(String),
    Error(String),
}

pub struct Subscription {
    /// The hosts that it needs for signing in and for the model.
    pub hosts: &'static [&'static str],
    /// A variable that can hold a login.
    pub token_variable: Option<&'static str>,
    /// The file, in its directory, that signing in writes.
    pub login_file: &'static str,
    pub sign_in: &'static [&'static str],
}
