//! The files and lines that records cite, against the audited source.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{CrossCheck, about_record, named, record_name};
use crate::audit::run::excerpt::Step;
use crate::audit::run::findings::{Citation, Finding, VerdictKind};
use crate::audit::run::schema::Key;
use crate::audit::source::extent::Extent;
use crate::audit::source::git::{self, GitError};
use crate::audit::source::{NoTarget, Target};
use crate::audit::validate::{Item, Rule};
use crate::base::text::{self, UntrustedText};

/// What one commit of one checkout holds, which never changes.
#[derive(Default)]
pub struct Cache {
    target: Option<Target>,
    extents: HashMap<UntrustedText, Extent>,
}

struct Cited<'a> {
    record: &'a Finding,
    step: Step,
    file: &'a UntrustedText,
    line: Option<u32>,
}

impl CrossCheck<'_> {
    pub(super) fn citations(&mut self, target: &Result<Target, NoTarget>, cache: &mut Cache) {
        let cited: Vec<Cited> =
            self.findings.into_iter().flat_map(|it| &it.records).flat_map(cited_by).collect();
        let files = || cited.iter().map(|cited| cited.file);
        let target = match target {
            _ if cited.is_empty() => return,
            Ok(target) => target,
            Err(why) => return self.unchecked(why, "Check again where the audited source is at hand."),
        };
        let mut extents_today = HashMap::default();
        let mut today = |file| *extents_today.entry(file).or_insert_with(|| target.extent_today(file));
        if !git::is_repository(&target.root) {
            if let Some(commit) = &target.commit {
                let message = format!(
                    "citations were checked in the working tree, and not at {}: {}",
                    commit.short(),
                    GitError::NoRepository
                );
                self.skip(
                    Rule::Citation,
                    None,
                    message,
                    "Give a clone that holds the commit with --target DIR.",
                );
            }
            return cited
                .iter()
                .for_each(|cited| self.citation(cited, today(cited.file), "in the working tree"));
        }
        let Some(commit) = &target.commit else {
            return self.unchecked(
                "the run records no commit",
                "Add the commit to source_ref in run-metadata.json.",
            );
        };
        if cache.target.as_ref() != Some(target) {
            *cache = Cache { target: Some(target.clone()), ..Cache::default() };
        }
        let new = Vec::from_iter(
            files().filter(|file| !cache.extents.contains_key(*file)).collect::<BTreeSet<_>>(),
        );
        match (!new.is_empty()).then(|| target.extents_at(commit, &new)).transpose() {
            Ok(extents) => cache.extents.extend(new.into_iter().cloned().zip(extents.into_iter().flatten())),
            Err(why) => {
                let fix = "Fetch the commit, or give a clone that holds it with --target DIR.";
                return self.unchecked(format_args!("{why} ({})", commit.short()), fix);
            }
        }
        let at_commit = format!("at {}", commit.short());
        for cited in &cited {
            let extent = cache.extents.get(cited.file).copied().unwrap_or(Extent::Missing);
            if !target.was_dirty || cited.fits(extent) {
                self.citation(cited, extent, &at_commit);
            } else if cited.fits(today(cited.file)) {
                self.citation(cited, Extent::Unknown("was audited with changes that no commit holds"), "");
            } else {
                self.citation(
                    cited,
                    extent,
                    &format!("{at_commit} (the audited tree was dirty, but today's does not fit either)"),
                );
            }
        }
    }

    fn unchecked(&mut self, why: impl std::fmt::Display, fix: &str) {
        self.skip(Rule::Citation, None, format_args!("cited files and lines were not checked: {why}"), fix);
    }

    fn citation(&mut self, cited: &Cited, extent: Extent, location: &str) {
        if !cited.fits(extent) {
            self.note(Rule::Citation, |rule| cited.mismatch(rule, extent, location));
        }
    }
}

fn cited_by(record: &Finding) -> impl Iterator<Item = Cited<'_>> {
    let list = move |key, citations| {
        <[Citation]>::iter(citations).enumerate().filter_map(move |(index, citation)| {
            Some(Cited {
                record,
                step: Step::Entry(key, index),
                file: citation.file.as_ref()?,
                line: citation.line,
            })
        })
    };
    // The `components` of a record that ignores the format need not be files.
    let is_path = |name: &str| name.contains(['/', '.']) && !name.contains([' ', ':', '*']);
    let is_file = move |it: &Cited| {
        it.line.is_some() || it.record.kind() != VerdictKind::Unknown || is_path(it.file.raw())
    };
    list(Key::Trace, &record.trace).chain(list(Key::Evidence, &record.evidence)).filter(is_file)
}

impl Cited<'_> {
    fn fits(&self, extent: Extent) -> bool {
        match (extent, self.line) {
            // Line 1 may just mean "this file", even an empty one.
            (Extent::Lines(lines), Some(line)) => u64::from(line) <= lines.max(1),
            (Extent::Lines(_) | Extent::Directory, None) => true,
            _ => false,
        }
    }

    fn mismatch(&self, rule: Rule, extent: Extent, location: &str) -> Item {
        let (record, file) = (record_name(self.record), named(self.file));
        let item = |key, fault: String, fix| {
            about_record(
                rule,
                self.record,
                &[self.step, Step::Field(key)],
                format_args!("{record} cites {fault}"),
                fix,
            )
        };
        let fix = "Have the record verified again, and its citation corrected.";
        match extent {
            Extent::Lines(lines) => {
                let (line, lines) = (self.line.unwrap_or_default(), text::count(lines as usize, "line"));
                item(Key::Line, format!("line {line} of {file}, which has {lines} {location}"), fix)
            }
            Extent::Directory => item(Key::File, format!("{file}, which is a directory {location}"), fix),
            Extent::Missing => item(Key::File, format!("{file}, which does not exist {location}"), fix),
            Extent::Unknown(why) => {
                item(Key::File, format!("{file}, which {why}"), "Look the line up yourself.").unevaluated()
            }
        }
    }
}
