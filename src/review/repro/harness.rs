//! One script per finding, which the operator writes and the sandbox gets a copy of.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::archive::{Archive, key, write_new};
use super::launch::{MAX_INPUT_BYTES, payload_name, read_input};
use crate::audit::run::findings::Finding;
use crate::base::text::{self, UntrustedText};

const HARNESSES: &str = "harnesses";
/// The directory's name is a hash, so this file says whose it is.
const OWNER: &str = "fingerprint";
const MAIN_SCRIPTS: [&str; 4] = ["harness", "run", "main", "poc"];
const MAX_COMMENT_CHARACTERS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Harness {
    pub fingerprint: UntrustedText,
    /// The file to open in the editor.
    pub path: PathBuf,
    language: &'static Language,
}

#[derive(Debug, PartialEq, Eq)]
struct Language {
    /// The first is the harness's own.
    extensions: &'static [&'static str],
    opening: &'static str,
    comment: &'static str,
    body: &'static str,
    command: &'static str,
}

const SHELL: Language = Language {
    extensions: &["sh", "bash"],
    opening: "",
    comment: "#",
    body: "echo 'This harness checks nothing yet.'",
    command: "sh /scratch/harness.sh",
};

const LANGUAGES: &[Language] = &[
    Language {
        extensions: &["py"],
        body: "print(\"This harness checks nothing yet.\")",
        command: "PYTHONPATH=/src python3 -B /scratch/harness.py",
        ..SHELL
    },
    Language {
        extensions: &["js", "cjs", "mjs", "jsx"],
        comment: "//",
        body: "console.log(\"This harness checks nothing yet.\");",
        command: "NODE_PATH=/src:/src/node_modules node /scratch/harness.js",
        ..SHELL
    },
    Language {
        extensions: &["ts", "cts", "mts", "tsx"],
        comment: "//",
        body: "console.log(\"This harness checks nothing yet.\");",
        command: "NODE_PATH=/src:/src/node_modules node --experimental-strip-types /scratch/harness.ts",
        ..SHELL
    },
    Language {
        extensions: &["rb", "erb", "rake"],
        body: "puts \"This harness checks nothing yet.\"",
        command: "ruby -I /src -I /src/lib /scratch/harness.rb",
        ..SHELL
    },
    Language {
        extensions: &["php"],
        opening: "<?php\n",
        comment: "//",
        body: "echo \"This harness checks nothing yet.\\n\";",
        command: "php -d include_path=/src /scratch/harness.php",
    },
    Language {
        extensions: &["go"],
        opening: "package main\n\n",
        comment: "//",
        body: "func main() {\n\tprintln(\"This harness checks nothing yet.\")\n}",
        command: "GOTOOLCHAIN=local go run /scratch/harness.go",
    },
    Language {
        extensions: &["pl", "pm"],
        body: "print \"This harness checks nothing yet.\\n\";",
        command: "perl -I /src -I /src/lib /scratch/harness.pl",
        ..SHELL
    },
    SHELL,
];

impl Harness {
    /// A line that runs it with the target importable.
    pub fn command(&self) -> &'static str {
        self.language.command
    }

    fn in_directory(directory: &Path, fingerprint: UntrustedText) -> Option<Self> {
        let language = LANGUAGES.iter().find(|language| directory.join(language.file_name()).is_file())?;
        Some(Self { fingerprint, path: directory.join(language.file_name()), language })
    }
}

/// A line that runs the file of this name in `/scratch`, if its language is known.
pub(super) fn command_for(name: &str) -> Option<String> {
    let language = Language::of_file(name)?;
    let path = shell_words::quote(&format!("/scratch/{name}")).into_owned();
    Some(language.command.replace(&format!("/scratch/{}", language.file_name()), &path))
}

/// Which of a folder's files is the one to run: that with a usual name, or else its only script.
pub(super) fn main_script<'a>(names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scripts: Vec<_> =
        names.filter(|name| !name.contains('/') && Language::of_file(name).is_some()).collect();
    let named = |stem| scripts.iter().find(|name| name.rsplit_once('.').is_some_and(|it| it.0 == stem));
    MAIN_SCRIPTS.into_iter().find_map(named).or(scripts.first().filter(|_| scripts.len() == 1)).copied()
}

impl Archive {
    pub fn harness(&self, fingerprint: &UntrustedText) -> Option<Harness> {
        self.directories().find_map(|(_, directory)| {
            Harness::in_directory(&harness_directory(&directory, fingerprint), fingerprint.clone())
        })
    }

    /// Every harness of the repository, by fingerprint.
    pub fn harnesses(&self) -> Vec<Harness> {
        let directories = self
            .directories()
            .flat_map(|(_, directory)| fs::read_dir(directory.join(HARNESSES)))
            .flatten()
            .flatten();
        let owners: BTreeSet<_> = directories
            .filter_map(|directory| fs::read_to_string(directory.path().join(OWNER)).ok())
            .collect();
        owners.into_iter().filter_map(|owner| self.harness(&owner.into())).collect()
    }

    /// The record's harness, started from its plan and trace if there is none yet.
    pub fn start_harness(&self, record: &Finding) -> Result<Harness> {
        let language = Language::of(record);
        let create = || self.create(&record.fingerprint, language, language.template(record).as_bytes());
        self.harness(&record.fingerprint).map_or_else(create, Ok)
    }

    /// Starts a harness as a copy of another's. It never replaces one.
    pub fn copy_harness(&self, from: &Harness, fingerprint: &UntrustedText) -> Result<Harness> {
        ensure!(self.harness(fingerprint).is_none(), "{fingerprint} already has a harness");
        self.create(fingerprint, from.language, &read_input(&from.path, MAX_INPUT_BYTES)?)
    }

    fn create(
        &self,
        fingerprint: &UntrustedText,
        language: &'static Language,
        content: &[u8],
    ) -> Result<Harness> {
        let directory = harness_directory(&self.directory, fingerprint);
        let path = directory.join(language.file_name());
        let _ = fs::remove_file(directory.join(OWNER));
        self.register()
            .and_then(|()| write_new(&directory.join(OWNER), fingerprint.raw().as_bytes()))
            .and_then(|()| write_new(&path, content))
            .with_context(|| format!("cannot write {}", text::path(&path)))?;
        Ok(Harness { fingerprint: fingerprint.clone(), path, language })
    }
}

fn harness_directory(archive: &Path, fingerprint: &UntrustedText) -> PathBuf {
    archive.join(HARNESSES).join(key(fingerprint))
}

impl Language {
    /// That of the sink, or of the nearest step before it that has a known one.
    fn of(record: &Finding) -> &'static Self {
        let mut files = record.trace.iter().rev().chain(&record.evidence).filter_map(|it| it.file.as_ref());
        files.find_map(|file| Self::of_file(file.raw())).unwrap_or(&SHELL)
    }

    fn of_file(name: &str) -> Option<&'static Self> {
        let extension = name.rsplit_once('.')?.1.to_ascii_lowercase();
        LANGUAGES.iter().find(|language| language.extensions.contains(&extension.as_str()))
    }

    fn file_name(&self) -> String {
        format!("harness.{}", self.extensions[0])
    }

    /// Interpreters and editors obey comments in the first and last five lines, so those are all ours.
    fn template(&self, record: &Finding) -> String {
        let Self { opening, comment, body, command, .. } = self;
        let payloads = record.confirmation().map_or(0, |it| it.execution.payloads.len());
        let payloads = match payloads {
            0 => "The record has no payloads.".to_owned(),
            _ => format!("The record's payloads are /scratch/{} and so on.", payload_name(1)),
        };
        let quoted = quoted_in_comments(&quotation(record), comment);
        format!(
            "{opening}{comment} This file is copied into /scratch and run in the sandbox, from /src, with:\n\
             {comment}   {command}\n{comment} {payloads}\n{comment}\n\
             {comment} What follows is quoted from the record. An agent wrote it, so check it.\n{quoted}\n\
             {comment} The target is read-only at /src, and only /scratch can be written.\n\
             {comment} Print what would confirm or refute the claim: the receipt keeps the output.\n\
             {comment} The exit status decides nothing.\n\n{body}\n"
        )
    }
}

/// Lines that no interpreter acts on, nor an editor, if they are not among a file's first or last five.
pub fn quoted_in_comments(text: &str, comment: &str) -> String {
    // The first would end a PHP comment, and Emacs looks for the second well above the last lines.
    let mut quoted = text::shorten(&text::visible(text), MAX_COMMENT_CHARACTERS).replace("?>", "? >");
    for (start, marker) in quoted.to_ascii_lowercase().rmatch_indices("local variables:") {
        quoted.insert(start + marker.len() - 1, ' ');
    }
    quoted.lines().map(|line| format!("{comment} | {line}").trim_end().to_owned() + "\n").collect()
}

/// The record's title, plan and trace. It is untrusted.
pub fn quotation(record: &Finding) -> String {
    let mut lines = vec![record.title.to_string(), record.fingerprint.to_string(), String::new()];
    lines.extend(record.plan().and_then(|it| it.local.as_ref()).map(|it| format!("Plan: {}", it.raw())));
    let steps = record.confirmation().into_iter().flat_map(|it| &it.execution.instructions);
    lines.extend(steps.zip(1..).map(|(step, number)| format!("Step {number}: {}", step.raw())));
    for step in &record.trace {
        let scope = step.scope.as_ref().map(|scope| format!(" in {scope}")).unwrap_or_default();
        lines.push(format!("Trace: {}{scope}", step.location()));
        lines.extend(step.description.as_ref().map(|description| format!("  {}", description.raw())));
    }
    lines.join("\n")
}
