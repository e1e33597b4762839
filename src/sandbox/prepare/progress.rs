//! What `sandbox prepare` reports while it works.

use std::io::{BufRead, BufReader, Read};

const MAX_LINE_BYTES: u64 = 4096;

pub enum Progress<'a> {
    /// A line from a program in the sandbox, and so untrusted.
    Output(&'a str),
    /// Such as the start of a stage, or a request that did not go through.
    Notice(&'a str),
}

/// Skips empty lines, and cuts long ones into several.
pub(super) fn for_each_line(stream: impl Read, mut take: impl FnMut(&str)) {
    let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
    while stream.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        let output = String::from_utf8_lossy(&line);
        if !output.trim().is_empty() {
            take(output.trim_end());
        }
        line.clear();
    }
}
