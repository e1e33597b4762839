//! Reads whole lines from a growing or compressed file, in bounded memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

use super::abridge::Abridger;
use crate::agent::transcript::json::BYTE_ORDER_MARK;
use crate::agent::transcript::key::Key;

/// A longer line has its long strings shortened.
pub const MAX_LINE: usize = 4 << 20;
/// The first read is small, since some callers want only one line.
const FIRST_READ: usize = 32 << 10;
const MAX_READ: usize = 128 << 10;
/// This many bytes at the start and at the previous end are compared, to tell an appended file from a rewritten one.
const SAMPLE: u64 = 256;
/// Transcripts compress about tenfold. Without a limit, a small file could take hours to decompress.
const MAX_RATIO: u64 = 1000;
const MIN_DECOMPRESSED_LIMIT: u64 = 64 << 20;
/// Replaces an oversized line that cannot be shortened. No reader understands it.
const DAMAGED: &[u8] = b"!\n";

/// Takes one or more whole lines, each with its line feed.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> ControlFlow<()>;

/// How far a file has been read.
#[derive(Default)]
pub struct Tail {
    /// The start of the first line that is not complete.
    consumed: u64,
    /// No line ends between `consumed` and here.
    seen: u64,
    sample: Option<Key>,
}

impl Tail {
    /// Whether `file` is the one read so far with more at its end.
    pub fn is_continued_by(&self, file: &File, length: u64) -> bool {
        self.seen == 0 || (length > self.seen && sample(file, self.seen).ok() == self.sample)
    }

    /// Gives the lines that have been completed since the last time.
    pub fn read(&mut self, mut file: &File, length: u64, buffer: &mut Vec<u8>, sink: Sink) -> io::Result<()> {
        // A line that arrives in many pieces is not read again for each.
        let seen = std::mem::replace(&mut self.seen, length);
        self.sample = None;
        if seen == self.consumed || has_line_feed(file, seen, length)? {
            file.seek(SeekFrom::Start(self.consumed))?;
            let mut source = file.take(length.saturating_sub(self.consumed));
            split(&mut source, buffer, &mut self.consumed, sink)?;
        }
        self.pass(file, length)
    }

    /// Skips to the end of the file, and samples it so that a rewrite can be detected.
    pub fn pass(&mut self, file: &File, length: u64) -> io::Result<()> {
        (self.seen, self.sample) = (length, Some(sample(file, length)?));
        Ok(())
    }
}

fn sample(file: &File, length: u64) -> io::Result<Key> {
    let size = length.min(SAMPLE);
    let (mut start, mut end) = (vec![0; size as usize], vec![0; size as usize]);
    file.read_exact_at(&mut start, 0)?;
    file.read_exact_at(&mut end, length - size)?;
    Ok(Key::of((start, end)))
}

fn has_line_feed(mut file: &File, from: u64, to: u64) -> io::Result<bool> {
    file.seek(SeekFrom::Start(from))?;
    let mut added = BufReader::new(file.take(to.saturating_sub(from)));
    loop {
        match added.fill_buf()? {
            [] => return Ok(false),
            bytes if memchr::memchr(b'\n', bytes).is_some() => return Ok(true),
            bytes => {
                let count = bytes.len();
                added.consume(count);
            }
        }
    }
}

/// Gives the lines of a zstd file, from its start.
pub fn decompress(
    mut compressed: impl Read + Seek,
    length: u64,
    buffer: &mut Vec<u8>,
    sink: Sink,
) -> io::Result<()> {
    compressed.rewind()?;
    let frames = Frames { compressed: BufReader::new(compressed), frame: None };
    let mut decompressed = frames.take(length.saturating_mul(MAX_RATIO).max(MIN_DECOMPRESSED_LIMIT));
    split(&mut decompressed, buffer, &mut 0, sink)?;
    match decompressed.limit() {
        0 => Err(io::Error::other(format!("it decompresses to over {MAX_RATIO} times its size"))),
        _ => Ok(()),
    }
}

/// A zstd file is any number of frames.
struct Frames<R> {
    compressed: BufReader<R>,
    frame: Option<FrameDecoder>,
}

impl<R: Read> Read for Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged =
            |error: FrameDecoderError| io::Error::other(format!("it is not whole zstd data: {error}"));
        loop {
            match &mut self.frame {
                Some(frame) if frame.can_collect() > 0 => return frame.read(buffer),
                Some(frame) if !frame.is_finished() => {
                    let strategy = ruzstd::decoding::BlockDecodingStrategy::UptoBlocks(1);
                    frame.decode_blocks(&mut self.compressed, strategy).map_err(damaged)?;
                }
                _ if self.compressed.fill_buf()?.is_empty() => return Ok(0),
                _ => {
                    match StreamingDecoder::new(&mut self.compressed)
                        .map(StreamingDecoder::into_frame_decoder)
                    {
                        Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                            length,
                            ..
                        })) => {
                            io::copy(&mut (&mut self.compressed).take(length.into()), &mut io::sink())?;
                        }
                        frame => self.frame = Some(frame.map_err(damaged)?),
                    }
                }
            }
        }
    }
}

/// Gives complete lines to `sink`, and adds their length to `consumed`. A last line without a line feed is left for
/// later.
pub fn split(source: &mut dyn Read, buffer: &mut Vec<u8>, consumed: &mut u64, sink: Sink) -> io::Result<()> {
    let (mut held, mut step) = (0, FIRST_READ);
    let mut oversized: Option<(Abridger, u64)> = None;
    loop {
        if held == MAX_LINE || oversized.is_some() {
            let (abridger, length) = oversized.get_or_insert_with(|| (Abridger::new(MAX_LINE), 0));
            abridger.feed(&buffer[..held]);
            *length += std::mem::take(&mut held) as u64;
        }
        let room = (held + step).min(MAX_LINE);
        if buffer.len() < room {
            buffer.resize(room, 0);
        }
        let end = match source.read(&mut buffer[held..room]) {
            Ok(0) => return Ok(()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            added => held + added?,
        };
        step = MAX_READ;
        let Some(last) = memchr::memrchr(b'\n', &buffer[held..end]).map(|last| held + last) else {
            held = end;
            continue;
        };
        let (mut lines, mut flow) = (&buffer[..=last], ControlFlow::Continue(()));
        if let Some((mut abridger, length)) = oversized.take() {
            let (rest, others) = lines.split_at(memchr::memchr(b'\n', lines).unwrap_or(last) + 1);
            abridger.feed(rest);
            flow = sink(abridger.finish().as_deref().unwrap_or(DAMAGED));
            (lines, *consumed) = (others, *consumed + length);
        }
        *consumed += last as u64 + 1;
        if flow.is_break() || sink(lines).is_break() {
            return Ok(());
        }
        buffer.copy_within(last + 1..end, 0);
        held = end - last - 1;
    }
}

/// The lines that are not blank.
pub fn each_line(lines: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let all =
        memchr::memchr_iter(b'\n', lines).map(move |end| &lines[std::mem::replace(&mut start, end + 1)..end]);
    all.filter(|line| !is_blank(line))
}

fn is_blank(line: &[u8]) -> bool {
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii().is_empty()
}
