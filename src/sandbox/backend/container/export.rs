//! Reads one file out of a container, in the format that `export.sh` writes.

use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::process::{Child, Command, Stdio};

use crate::sandbox::scratch::promote::{FileStat, Refusal, Source};

pub struct Export {
    client: Child,
    stream: BufReader<PipeReader>,
    is_begun: bool,
}

impl Export {
    pub fn start(command: &mut Command) -> Result<Self, Refusal> {
        let (reader, writer) = io::pipe()?;
        let client = command.stdout(writer).spawn();
        // Otherwise we would hold the pipe open ourselves.
        command.stdout(Stdio::null());
        Ok(Self { client: client?, stream: BufReader::new(reader), is_begun: false })
    }
}

impl Read for Export {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer)
    }
}

impl Source for Export {
    fn stat(&mut self) -> Result<FileStat, Refusal> {
        let mut line = Vec::new();
        self.stream.by_ref().take(256).read_until(b'\n', &mut line)?;
        let is_begun = std::mem::replace(&mut self.is_begun, true);
        match String::from_utf8_lossy(&line).trim_end() {
            line if is_begun => parse(line).ok_or(Refusal::Changed),
            "link" => Err(Refusal::Link),
            "missing" => Err(Refusal::Missing),
            line => parse(line).ok_or_else(|| Refusal::Failed("the engine could not read it".into())),
        }
    }
}

fn parse(line: &str) -> Option<FileStat> {
    let [mode, links, size, inode, changed_at] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
    Some(FileStat {
        mode: u32::from_str_radix(mode, 16).ok()?,
        links: links.parse().ok()?,
        size: size.parse().ok()?,
        inode: inode.parse().ok()?,
        changed_at: (changed_at.parse().ok()?, 0),
    })
}

impl Drop for Export {
    fn drop(&mut self) {
        let _ = self.client.kill();
        let _ = self.client.wait();
    }
}
