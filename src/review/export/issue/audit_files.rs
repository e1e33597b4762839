//! The files of a run that an issue may name: those that travel with it.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::base::files::OpenDirectory;
use crate::base::log::LogError;
use crate::base::outline::{Outline, Part};
use crate::base::text::UntrustedText;
use crate::review::export::Export;
use crate::review::poc::File;

const MAX_FILES: usize = 20;
const MAX_FILE_BYTES: u64 = 8 << 20;

/// The path of an agent's file, and in the group its part below the run.
#[expect(clippy::unwrap_used, reason = "the pattern is fixed")]
static AGENTS_FILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:[^\s`'"(=]*/)?\b(agents/[^/\s]+/(?:scratch|artifacts)/[^\s`'",;)]*[^\s`'",;).:])"#)
        .unwrap()
});

/// Each has the path that it has in the run.
#[derive(Default)]
pub struct AuditFiles(pub Vec<File>);

impl AuditFiles {
    /// What the audit kept of confirming a finding: the files that its record names, and the artifacts of the checks
    /// that name it. For any other verdict, what an agent tried did not succeed.
    pub fn of(record: &Finding, run: &Run) -> Self {
        let Some(execution) = record.confirmation().map(|it| &it.execution) else { return Self::default() };
        let evidence = record.citations().flat_map(|it| it.file.iter().chain(&it.description));
        let texts = execution.instructions.iter().chain(&execution.observed_result).chain(evidence);
        let named =
            texts.flat_map(|text| AGENTS_FILE.captures_iter(text.raw())).map(|it| it.extract::<1>().1[0]);
        let names_it = |text: &UntrustedText| {
            let mut words = text.raw().split([' ', '`', '"', ',']);
            words.any(|word| word.trim_end_matches(['.', ':']) == record.fingerprint.raw())
        };
        let checks = run.producers(&record.fingerprint).into_iter().flat_map(|unit| &unit.work.checks);
        let own = checks.filter(|check| check.invariant.iter().chain(&check.result).any(names_it));
        let mut paths =
            Vec::from_iter(named.chain(own.filter_map(|check| Some(check.artifact.as_ref()?.raw()))));
        paths.sort_unstable();
        paths.dedup();
        let read = |path: &str| {
            let path = &run.inventory().file(Path::new(path)).filter(|it| it.agent().is_some())?.path;
            let content =
                OpenDirectory::open(&run.location.path).and_then(|it| it.read(path, MAX_FILE_BYTES));
            Some(File {
                path: path.clone(),
                content: content.or_log("read an artifact")?,
                is_executable: false,
            })
        };
        Self(paths.into_iter().filter_map(read).take(MAX_FILES).collect())
    }

    /// Replaces the paths of the run's other files, and takes the auditing machine's directory off those of the source.
    pub fn name_only_these(&self, mut outline: Outline, export: &Export, run: &Run) -> Outline {
        let target =
            run.metadata().and_then(|it| it.target.as_ref()).map(|it| it.raw().trim_end_matches('/'));
        let target = target.filter(|it| it.starts_with('/') && it.len() > 1).map(|it| format!("{it}/"));
        let git =
            export.decisions.repository.identity.git.as_ref().filter(|git| !git.subdirectory.is_blank());
        let top = git.map(|git| format!("{}/", git.subdirectory.raw())).unwrap_or_default();
        let replace = |found: &Captures| match self.0.iter().any(|file| file.path == Path::new(&found[1])) {
            true => found[1].to_owned(),
            false => "(a file of the audit)".into(),
        };
        for part in &mut outline.0 {
            let (Part::Text(text) | Part::Field(_, text) | Part::Item(_, text)) = part else { continue };
            let replaced = AGENTS_FILE.replace_all(text.raw(), replace);
            *text = target.as_ref().map_or(replaced.to_string(), |it| replaced.replace(it, &top)).into();
        }
        outline
    }
}
