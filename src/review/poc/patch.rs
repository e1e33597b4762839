//! Applies a patch in memory. The target is only read, and no path or symlink leads out of it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchSet};

use super::folder::{File, FileSet};
use crate::base::files::{self, OpenDirectory};
use crate::base::text;

const MAX_PATCH_BYTES: u64 = 8 << 20;
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_RESULT_BYTES: usize = 64 << 20;
const MAX_FILES: usize = 1000;

/// git's `a/` and `b/` come first. More is dropped where the target is a folder of the patch's repository.
const PREFIX_DEPTHS: [usize; 5] = [1, 0, 2, 3, 4];

#[derive(Debug)]
pub struct Patch {
    /// As it was given.
    pub content: Vec<u8>,
    pub changed: FileSet,
    pub removed: Vec<PathBuf>,
}

/// Each file that the patch has touched so far. `None` if it is deleted.
type Touched = BTreeMap<PathBuf, Option<File>>;

impl Patch {
    pub fn apply(file: &Path, source: &Path) -> Result<Self> {
        Self::read_and_apply(file, source).with_context(|| format!("cannot apply {}", text::path(file)))
    }

    fn read_and_apply(file: &Path, source: &Path) -> Result<Self> {
        // A pipe is welcome here, as in `--patch <(git diff)`.
        let content = files::read_capped(&std::fs::File::open(file)?, MAX_PATCH_BYTES)?;
        let source = OpenDirectory::open(source)?;
        // An editor or PowerShell may have saved it without its last line end, with other ones, or in UTF-16.
        let ended = [content.strip_suffix(b"\n").unwrap_or(&content), b"\n"].concat();
        let resaved =
            || String::from_iter(files::decode(content.clone()).text.lines().flat_map(|it| [it, "\n"]));
        let touched = apply_all(&ended, &source)
            .or_else(|error| apply_all(resaved().as_bytes(), &source).map_err(|_| error))?;
        let removed =
            touched.iter().filter(|(_, file)| file.is_none()).map(|(path, _)| path.clone()).collect();
        Ok(Self { content, changed: FileSet(touched.into_values().flatten().collect()), removed })
    }
}

pub(super) fn apply_all(patch: &[u8], source: &OpenDirectory) -> Result<Touched> {
    let is_of_git = patch.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"diff --git "));
    let options = if is_of_git { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
    let parsed = PatchSet::parse_bytes(patch, options).take(MAX_FILES + 1).collect::<Result<Vec<_>, _>>();
    let parts =
        parsed.map_err(|error| anyhow!("it is no unified diff: {}", text::one_line(&error.to_string())))?;
    ensure!(!parts.is_empty(), "it changes no file");
    ensure!(parts.len() <= MAX_FILES, "it changes more than {MAX_FILES} files");
    let finds_its_files = |depth: &usize| {
        let mut old =
            parts.iter().filter_map(|part| paths(part, *depth).ok().map(|it| it.0)).flatten().peekable();
        old.peek().is_none() || old.any(|path| source.file(path).is_ok())
    };
    let depth = PREFIX_DEPTHS.into_iter().find(finds_its_files).unwrap_or(PREFIX_DEPTHS[0]);
    let mut touched = Touched::new();
    for part in &parts {
        let (old, new) = paths(part, depth)?;
        let name = text::path(new.as_ref().or(old.as_ref()).context("a part names no file")?);
        apply_one(part, old, new, source, &mut touched).context(name)?;
        let size: usize = touched.values().flatten().map(|file| file.content.len()).sum();
        ensure!(
            size <= MAX_RESULT_BYTES,
            "the files that it changes are larger than {} MiB",
            MAX_RESULT_BYTES >> 20
        );
    }
    Ok(touched)
}

/// The file that a part reads, and the one that it writes.
fn paths(part: &FilePatch<[u8]>, depth: usize) -> Result<(Option<PathBuf>, Option<PathBuf>)> {
    let inside = |name: &[u8], depth: usize| {
        let path = Path::new(OsStr::from_bytes(name));
        let is_plain = path.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
        ensure!(is_plain, "{} leads outside the target", text::path(path));
        let kept = depth.min(path.components().count().saturating_sub(1));
        Ok(Some(path.components().skip(kept).filter(|it| *it != Component::CurDir).collect::<PathBuf>()))
    };
    Ok(match part.operation() {
        FileOperation::Create(name) => (None, inside(name, depth)?),
        FileOperation::Delete(name) => (inside(name, depth)?, None),
        // `diff -u f.orig f` changes f.
        FileOperation::Modify { original, modified } => {
            inside(original, depth)?;
            (inside(modified, depth)?, inside(modified, depth)?)
        }
        // git writes these two without `a/` and `b/`.
        FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
            (inside(from, depth.saturating_sub(1))?, inside(to, depth.saturating_sub(1))?)
        }
    })
}

fn apply_one(
    part: &FilePatch<[u8]>,
    old: Option<PathBuf>,
    new: Option<PathBuf>,
    source: &OpenDirectory,
    touched: &mut Touched,
) -> Result<()> {
    let modes = [part.old_mode(), part.new_mode()];
    if modes.iter().flatten().any(|mode| matches!(mode, FileMode::Symlink | FileMode::Gitlink)) {
        bail!("a patch may change no symlink or submodule; commit the fix, and use --fix");
    }
    let hunks =
        part.patch().as_text().context("a patch may change no binary file; commit the fix, and use --fix")?;
    let (before, was_executable) = match old.as_ref().map(|path| (path, touched.get(path))) {
        None => (Vec::new(), false),
        Some((_, Some(earlier))) => {
            earlier.clone().map(|it| (it.content, it.is_executable)).context("the patch has deleted it")?
        }
        Some((path, None)) => {
            let file = source.file(path)?;
            (files::read_capped(&file, MAX_FILE_BYTES)?, file.metadata()?.mode() & 0o100 != 0)
        }
    };
    let content = diffy::apply_bytes(&before, hunks)
        .map_err(|error| anyhow!("{error}: its lines are not at this revision"))?;
    if let Some(old) = old.filter(|_| !part.operation().is_copy()) {
        touched.insert(old, None);
    }
    if let Some(path) = new {
        let is_executable = part.new_mode().map_or(was_executable, |mode| *mode == FileMode::Executable);
        touched.insert(path.clone(), Some(File { path, content, is_executable }));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Workspace;

    const CHANGE: &str = "--- a/src/f\n+++ b/src/f\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n";

    /// The changed files with their text, and then the removed ones.
    fn applied(patch: impl AsRef<[u8]>) -> Result<String> {
        let workspace = Workspace::new();
        workspace.write("target/src/f", "zero\none\ntwo\n");
        workspace.write("target/gone", "x\n");
        workspace.write("outside/f", "one\ntwo\n");
        std::os::unix::fs::symlink("../outside", workspace.at("target/link")).unwrap();
        std::fs::write(workspace.at("fix"), patch).unwrap();
        let Patch { changed, removed, .. } = Patch::apply(&workspace.at("fix"), &workspace.at("target"))?;
        let changed =
            changed.0.iter().map(|it| format!("{}={}", it.path.display(), it.content.escape_ascii()));
        Ok(Vec::from_iter(changed.chain(removed.iter().map(|it| format!("-{}", it.display())))).join(" "))
    }

    #[test]
    fn the_usual_forms_of_a_patch_give_the_same_files() {
        let utf_16: Vec<u8> = format!("\u{feff}{CHANGE}")
            .replace('\n', "\r\n")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for patch in [
            CHANGE.as_bytes(),
            format!("diff --git a/src/f b/src/f\nindex 1..2 100644\n{CHANGE}").as_bytes(),
            CHANGE.replace("a/", "").replace("b/", "").as_bytes(),
            CHANGE.replace("/src", "/services/api/src").as_bytes(),
            CHANGE.replace('\n', "\r\n").as_bytes(),
            CHANGE.trim_end().as_bytes(),
            &utf_16,
        ] {
            assert_eq!(applied(patch).unwrap(), r"src/f=zero\none\n2\n");
        }
        let several = "diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n\
                       diff --git a/new b/new\nnew file mode 100755\n--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+y\n\
                       diff --git a/src/f b/src/g\nsimilarity index 100%\nrename from src/f\nrename to src/g\n";
        assert_eq!(applied(several).unwrap(), r"new=y\n src/g=zero\none\ntwo\n -gone -src/f");
    }

    #[test]
    fn a_patch_that_leads_outside_or_does_not_fit_is_refused() {
        let link = "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+/etc\n";
        for (patch, cause) in [
            (CHANGE.replace("/src", "/../outside"), "leads outside the target"),
            (CHANGE.replace("b/src", "/tmp"), "leads outside the target"),
            (CHANGE.replace("/src", "/link"), "symlinks are not followed"),
            (link.into(), "no symlink"),
            (CHANGE.replace("one", "uno"), "src/f: error applying hunk #1"),
            ("Dear maintainer\n".into(), "cannot apply"),
        ] {
            let error = format!("{:#}", applied(&patch).unwrap_err());
            assert!(error.contains(cause), "{patch}: {error}");
        }
    }
}
