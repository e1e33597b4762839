//! Reads the listing of `/src` that `list.sh` writes.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::sandbox::scratch::listing::{Listing, Stamp};

pub const SCRIPT: &str = include_str!("list.sh");

pub fn read(output: impl Read) -> io::Result<Listing> {
    let (mut listing, mut record) = (Listing::default(), Vec::new());
    for line in BufReader::new(output).split(b'\n') {
        let line = line?;
        let Some(start) = line.strip_prefix(b"//") else {
            // The name has a line feed.
            record.extend([b"\n", &*line].concat());
            continue;
        };
        if !record.is_empty() {
            let (path, stamp) =
                parse(&record).ok_or_else(|| io::Error::other("`stat` wrote something else"))?;
            listing.insert(path, stamp)?;
        }
        if start == b"end" {
            return Ok(listing);
        }
        record = start.to_vec();
    }
    Err(io::Error::other("`find` or `stat` failed"))
}

/// Each time is given as seconds, and then as a date, a time of day with a fraction, and a zone.
fn parse(record: &[u8]) -> Option<(PathBuf, Stamp)> {
    let name_at = memchr::memmem::find(record, b" ./")?;
    let words: Vec<_> = str::from_utf8(&record[..name_at]).ok()?.split(' ').collect();
    let [size, modified, _, modified_at, _, changed, _, changed_at, _] = words[..] else { return None };
    let time =
        |seconds: &str, of_day: &str| Some((seconds.parse().ok()?, of_day.split_once('.')?.1.parse().ok()?));
    let stamp = Stamp {
        size: size.parse().ok()?,
        modified: time(modified, modified_at)?,
        changed: time(changed, changed_at)?,
    };
    Some((OsStr::from_bytes(&record[name_at + 3..]).into(), stamp))
}
