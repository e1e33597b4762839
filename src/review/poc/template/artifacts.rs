//! The scripts that the audit's agents kept as evidence for a record.

use std::path::Path;

use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::run::inventory::RunFile;
use crate::base::files::OpenDirectory;
use crate::review::poc::folder::File;
use crate::review::repro::quotation;

const MAX_HARNESSES: usize = 5;
const MAX_BYTES: u64 = 1 << 20;
const MAX_SCRIPTS_READ: usize = 500;
const EXTENSIONS: &[&str] =
    &["py", "js", "mjs", "cjs", "ts", "go", "rs", "sh", "rb", "php", "c", "cc", "java", "pl"];

/// With their paths in the run. They are untrusted. Those that name the record, or that it or its checks name, leave
/// out the other scripts of the agents that made those checks.
pub fn agent_harnesses(run: &Run, record: &Finding) -> Vec<File> {
    let Ok(dir) = OpenDirectory::open(&run.location.path) else { return Vec::new() };
    let checks = run.producers(&record.fingerprint).into_iter().flat_map(|unit| &unit.work.checks);
    let cited: Vec<_> = checks.filter_map(|check| Some(Path::new(check.artifact.as_ref()?.raw()))).collect();
    let is_script = |file: &&RunFile| {
        file.agent().is_some()
            && file.path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known))
    };
    let read = |file: &RunFile| {
        Some(File {
            path: file.path.clone(),
            content: dir.read(&file.path, MAX_BYTES).ok()?,
            is_executable: false,
        })
    };
    let said = quotation(record) + record.description.as_ref().map_or("", |it| it.raw());
    let is_named = |file: &File| {
        cited.iter().any(|it| it.with_extension("") == file.path.with_extension(""))
            || said.contains(&*file.path.to_string_lossy())
            || String::from_utf8_lossy(&file.content).contains(record.fingerprint.raw())
    };
    let is_beside = |file: &RunFile| cited.iter().any(|it| it.parent() == file.path.parent());
    let scripts = || run.inventory().files.iter().filter(is_script).take(MAX_SCRIPTS_READ);
    let named: Vec<_> = scripts().filter_map(read).filter(is_named).take(MAX_HARNESSES).collect();
    if named.is_empty() {
        scripts().filter(|it| is_beside(it)).filter_map(read).take(MAX_HARNESSES).collect()
    } else {
        named
    }
}
