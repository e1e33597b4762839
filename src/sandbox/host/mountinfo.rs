//! The kernel's table of mounts, ours or a probe's.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MountEntry {
    pub device: String,
    /// The directory of its file system that shows at `point`.
    pub root: PathBuf,
    pub point: PathBuf,
    pub read_only: bool,
    pub kind: String,
    pub options: String,
}

/// Empty where there is no `/proc`.
pub fn own() -> Vec<MountEntry> {
    let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    table.split(|byte| *byte == b'\n').filter_map(parse).collect()
}

pub fn parse(line: &[u8]) -> Option<MountEntry> {
    let fields: Vec<_> = line.split(|byte| *byte == b' ').collect();
    let separator = fields.iter().skip(6).position(|field| *field == b"-")? + 6;
    let word = |index: usize| fields.get(index).map(|field| String::from_utf8_lossy(field).into_owned());
    let options = word(separator + 3)?;
    Some(MountEntry {
        device: word(2)?,
        root: unescape(fields[3]),
        point: unescape(fields[4]),
        read_only: word(5)?.split(',').chain(options.split(',')).any(|option| option == "ro"),
        kind: word(separator + 1)?,
        options,
    })
}

/// The mount that `path` lies on. Of several at one place, the last covers the others.
pub fn holding<'a>(mounts: &'a [MountEntry], path: &Path) -> Option<&'a MountEntry> {
    mounts
        .iter()
        .filter(|mount| path.starts_with(&mount.point))
        .max_by_key(|mount| mount.point.as_os_str().len())
}

/// Spaces, tabs, line feeds and backslashes are written as three octal digits.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    while let Some((&first, rest)) = field.split_first() {
        let digits = rest.get(..3).filter(|_| first == b'\\').and_then(|digits| str::from_utf8(digits).ok());
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.push(escaped.unwrap_or(first));
        field = &rest[if escaped.is_some() { 3 } else { 0 }..];
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_and_deepest_mount_holds_a_path() {
        let table = [
            "1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw",
            r"2 1 8:1 /a\040b /src rw - ext4 /dev/sda1 rw",
            r"3 2 8:1 /a\134b /src ro,nosuid - ext4 /dev/sda1 rw",
            "half a line",
        ];
        let mounts: Vec<_> = table.iter().filter_map(|line| parse(line.as_bytes())).collect();
        assert_eq!(mounts[1].root, Path::new("/a b"));
        let source = holding(&mounts, Path::new("/src/lib")).unwrap();
        assert_eq!((source.read_only, source.root.as_path()), (true, Path::new(r"/a\b")));
        assert!(!holding(&mounts, Path::new("/srcs")).unwrap().read_only);
    }
}
