//! A folder for each finding, with its issue, the cited source, and a reproduction that can be rerun.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::audit_files::AuditFiles;
use super::{Issue, missing_files, rerun};
use crate::audit::run::locate::subdirectories;
use crate::base::outline::Outline;
use crate::base::text::{self, count};
use crate::review::export::markdown::{Markdown, inline};
use crate::review::export::reproduction::Reproduction;
use crate::review::export::steps::Sources;
use crate::review::export::{Export, Format, facts};
use crate::review::outline;
use crate::review::poc::{File, FileSet, folder_name};
use crate::review::repro::Temporary;
use crate::review::standing::Standing;
use crate::sandbox::Toolchain;

const ISSUE: &str = "issue.md";
/// GitHub's limits, in characters.
const MAX_TITLE: usize = 256;
const MAX_BODY: usize = 65_536;

/// What becomes of a finding's folder from an earlier export.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    Replace,
}

pub struct Written {
    /// The most urgent first.
    pub folders: Vec<PathBuf>,
    pub remarks: Vec<String>,
}

/// A folder's files, and for the issue a line on each that it does not describe otherwise.
#[derive(Default)]
struct Contents {
    files: Vec<File>,
    listed: Vec<(String, &'static str)>,
}

impl Export<'_> {
    /// Of the real findings, unless the options choose others. No folder appears until all have been drafted.
    pub fn write_issue_folders(&self, directory: &Path, existing: Existing) -> Result<Written> {
        let mut remarks = self.first_remarks(Format::Issue)?;
        let earlier = self.earlier();
        let mut findings = self.findings(&earlier);
        if !self.options.all && self.options.chooses_every_record() {
            ensure!(
                self.decisions.unavailable.is_none(),
                "which findings are real is unknown: {}",
                remarks.join("; ")
            );
            let offered = findings.len();
            findings.retain(|finding| finding.is(Standing::Real));
            let left_out = Some(offered - findings.len()).filter(|it| *it > 0);
            remarks.extend(
                left_out.map(|it| format!("{} left out as not real (--all adds them)", count(it, "record"))),
            );
        }
        let names = Vec::from_iter(findings.iter().map(|it| folder_name(&it.record.fingerprint)));
        let folders = Vec::from_iter(names.iter().map(|name| directory.join(name)));
        for folder in folders.iter().filter(|it| it.symlink_metadata().is_ok()) {
            let name = text::path(folder);
            ensure!(
                folder.join(ISSUE).is_file(),
                "{name} exists and holds no issue; choose another directory"
            );
            ensure!(
                existing == Existing::Replace,
                "{name} exists; choose another directory, or replace it with --force"
            );
        }
        let cannot_write = || format!("cannot write in {}", text::path(directory));
        fs::create_dir_all(directory).with_context(cannot_write)?;
        let (drafts, mut sources) =
            (Temporary::new(directory).with_context(cannot_write)?, Sources::new(self));
        let mut without_rerun = 0;
        for (finding, name) in findings.iter().zip(&names) {
            let files = Issue::of(self, finding, &earlier, &mut sources, &mut remarks).files(&mut remarks);
            without_rerun += usize::from(files.get(rerun::SCRIPT).is_none());
            files.write(&drafts.path().join(name)).with_context(cannot_write)?;
        }
        for (name, folder) in names.iter().zip(&folders) {
            if folder.exists() {
                fs::rename(folder, drafts.path().join(format!("{name}.old"))).with_context(cannot_write)?;
            }
            fs::rename(drafts.path().join(name), folder).with_context(cannot_write)?;
        }
        drafts.remove().with_context(cannot_write)?;

        remarks.extend(missing_files(&sources));
        remarks.extend(self.target(self.run).err().map(|why| format!("there are no source excerpts: {why}")));
        if without_rerun > 0 {
            let count = count(without_rerun, "folder");
            remarks.push(format!(
                "{count} without {}: no PoC reproduced, and no decision cites a harness",
                rerun::SCRIPT
            ));
        }
        let present = subdirectories(directory).into_iter().filter(|it| it.join(ISSUE).exists()).count();
        if present > folders.len() {
            remarks.push(format!(
                "{} from an earlier export left in place",
                count(present - folders.len(), "folder")
            ));
        }
        Ok(Written { folders, remarks })
    }
}

impl Contents {
    fn add(&mut self, path: impl Into<PathBuf>, content: impl Into<Vec<u8>>, is_executable: bool) {
        self.files.push(File { path: path.into(), content: content.into(), is_executable });
    }

    fn list(&mut self, name: &str, what: &'static str) {
        self.listed.push((name.into(), what));
    }

    fn add_reproduction(&mut self, reproduction: &Reproduction) {
        match reproduction {
            Reproduction::Poc(_, poc) => {
                for File { path, content, is_executable } in &poc.files.0 {
                    self.add(Path::new(rerun::POC).join(path), &content[..], *is_executable);
                }
                self.list("poc/", "the proof of concept, whose `poc.toml` has its commands");
            }
            Reproduction::Harness(evidence) => {
                let parts = [
                    (
                        rerun::SCRATCH,
                        evidence.scratch_files(),
                        "the harness, which the sandbox has at `/scratch`",
                    ),
                    (rerun::OVERLAY, evidence.overlay_files(), "files that are laid over the checkout"),
                ];
                for (top, files, what) in parts.into_iter().filter(|(_, files, _)| !files.is_empty()) {
                    for (name, content, is_executable) in files {
                        self.add(Path::new(top).join(name), content, is_executable);
                    }
                    self.list(&format!("{top}/"), what);
                }
            }
        }
        self.add("output.txt", reproduction.output(), false);
        self.list("output.txt", "what it printed");
    }
}

impl Issue<'_> {
    fn files(&self, remarks: &mut Vec<String>) -> FileSet {
        let (record, mut contents) = (self.finding.record, Contents::default());
        let git = self.export.decisions.repository.identity.git.as_ref();
        let subdirectory = git.map_or("", |git| git.subdirectory.raw());
        let script = self.reproduction.as_ref().and_then(|it| rerun::script(it, subdirectory));
        self.reproduction.iter().for_each(|it| contents.add_reproduction(it));
        script.iter().for_each(|script| contents.add(rerun::SCRIPT, script.as_str(), true));
        if let Some(source) = self.source() {
            contents.add("source.md", source, false);
            contents.list("source.md", "the lines around every step");
        }
        let audit_files = AuditFiles::of(record, self.run);
        let execution = audit_files.name_only_these(outline::execution(record), self.export, self.run);
        if execution != Outline::default() {
            let mut markdown = Markdown::default();
            markdown.outline(1, &execution);
            contents.add("audit-steps.md", markdown.text, false);
            contents.list("audit-steps.md", "how the audit confirmed it, with its payloads");
        }
        for file in &audit_files.0 {
            contents.list(&file.path.to_string_lossy(), "what the audit kept of that");
        }
        let issue = self.markdown(&audit_files, |markdown| {
            if !contents.listed.is_empty() {
                markdown.heading(2, "Files");
                markdown.block(format!(
                    "The folder `{}` comes with this issue.",
                    folder_name(&record.fingerprint)
                ));
            }
            contents.listed.iter().for_each(|(name, what)| {
                markdown.bullet(format!("{}: {what}", inline(&format!("`{name}`"))))
            });
            self.reproduction.iter().filter(|_| script.is_some()).for_each(|it| how_to_rerun(it, markdown));
        });
        if issue.chars().count() > MAX_BODY {
            remarks.push(format!("the issue for {} is longer than GitHub allows", record.fingerprint));
        }
        contents.add(ISSUE, issue, false);
        let title = Vec::from_iter(facts::headline(self.finding).split_whitespace()).join(" ");
        contents.add("title.txt", format!("{}\n", text::shorten(&text::one_line(&title), MAX_TITLE)), false);
        contents.files.extend(audit_files.0);
        FileSet(contents.files)
    }
}

fn how_to_rerun(reproduction: &Reproduction, markdown: &mut Markdown) {
    markdown.block("With auditdeck installed, this reruns it on your working tree, in a sandbox:");
    markdown.block(format!("```sh\nsh {} PATH/TO/YOUR/CHECKOUT\n```", rerun::SCRIPT));
    let sandbox = reproduction.sandbox();
    let mut sentences = vec![match reproduction {
        Reproduction::Poc(..) => {
            "It exits 1 while the fault is there, 0 once it is gone, and 125 if it cannot tell.".into()
        }
        Reproduction::Harness(_) => "Compare what it prints with `output.txt`.".to_owned(),
    }];
    if !sandbox.dependencies.is_empty() {
        sentences.push("It first fetches the project's locked dependencies.".into());
    }
    if let Some(Toolchain::Image { name, .. }) = &sandbox.toolchain {
        let flags = inline(&format!("`--backend {} --image {name}`", sandbox.backend));
        sentences.push(format!("The first run was in a container; add {flags} for the same."));
    }
    markdown.block(sentences.join(" "));
}
