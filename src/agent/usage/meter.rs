//! The file in which the gateway records what each response used, and its totals.
//!
//! It has one JSON line for each [`Entry`], and only grows. A request gets its first line before it is forwarded, and
//! its last line replaces the earlier ones. So after a crash, a response that was under way still has an estimate.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Prices;
use super::spend::{Spend, Tokens};
use crate::agent::transcript::tally::{Counts, Sum};
use crate::base::text::UntrustedText;

pub const FILE: &str = "meter.jsonl";
/// About 400,000 requests.
pub const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The request's number.
    pub id: u64,
    pub at: Timestamp,
    pub state: State,
    pub model: String,
    pub tokens: Tokens,
    /// The part of `tokens.cache_write` that is kept for an hour.
    #[serde(default)]
    pub cache_write_1h: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The response is under way, and the tokens are an estimate.
    Open,
    /// The upstream gave these counts.
    Exact,
    /// The response ended without its final counts.
    Estimated,
    /// The upstream was not reached, or answered with an error.
    Failed,
}

/// What went through the gateway. Each estimate is one of a [`Spend`]'s unfinished responses.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metered {
    pub total: Spend,
    pub by_model: BTreeMap<UntrustedText, Spend>,
    pub damaged_lines: u64,
}

/// `None` if there is no such file.
pub fn read(file: &Path, prices: &Prices) -> io::Result<Option<Metered>> {
    let mut follower = Follower::new(file.into());
    follower.poll()?;
    Ok(follower.metered(prices))
}

/// Reads the file as it grows.
pub struct Follower {
    path: PathBuf,
    totals: Option<Totals>,
}

impl Follower {
    pub fn new(path: PathBuf) -> Self {
        Self { path, totals: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns whether there was anything new.
    pub fn poll(&mut self) -> io::Result<bool> {
        let mut file = match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(self.totals.take().is_some()),
            opened => opened?,
        };
        let (before, size) = (self.totals.as_ref().map(|it| it.bytes), file.metadata()?.len());
        self.totals.take_if(|it| it.bytes > size);
        let totals = self.totals.get_or_insert_default();
        file.seek(SeekFrom::Start(totals.bytes))?;
        totals.read(file)?;
        Ok(before != Some(totals.bytes))
    }

    pub fn metered(&self, prices: &Prices) -> Option<Metered> {
        self.totals.as_ref().map(|totals| totals.metered(prices))
    }
}

/// The lines so far. Tokens are priced only when asked, so a corrected price applies to all of them.
#[derive(Default)]
pub struct Totals {
    /// Where the last complete line ends.
    pub bytes: u64,
    pub last_id: u64,
    /// By model and size of prompt.
    ended: BTreeMap<(String, u64), Sum>,
    open: BTreeMap<u64, Entry>,
    damaged_lines: u64,
}

impl Totals {
    /// A last line with no end is still being written, or its write failed. It is left for the next call.
    pub fn read(&mut self, source: impl Read) -> io::Result<()> {
        let (mut source, mut line) = (BufReader::new(source.take(MAX_BYTES)), Vec::new());
        while source.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.bytes += line.len() as u64;
            match serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)) {
                Ok(entry) => self.add(entry),
                Err(_) => self.damaged_lines += u64::from(!line.trim_ascii().is_empty()),
            }
            line.clear();
        }
        Ok(())
    }

    fn add(&mut self, entry: Entry) {
        self.last_id = self.last_id.max(entry.id);
        self.open.remove(&entry.id);
        match entry.state {
            State::Open => drop(self.open.insert(entry.id, entry)),
            State::Failed => {}
            State::Exact | State::Estimated => {
                let sum = entry.sum();
                let empty = Sum { prompts_above: sum.prompts_above, ..Sum::default() };
                self.ended.entry((entry.model, sum.prompts_above)).or_insert(empty).add(sum);
            }
        }
    }

    pub fn metered(&self, prices: &Prices) -> Metered {
        let mut metered = Metered { damaged_lines: self.damaged_lines, ..Metered::default() };
        let ended = self.ended.iter().map(|((model, _), sum)| (model, *sum));
        for (model, sum) in ended.chain(self.open.values().map(|entry| (&entry.model, entry.sum()))) {
            let spend = prices.spend(Some(model), sum);
            metered.total += spend;
            *metered.by_model.entry(model.as_str().into()).or_default() += spend;
        }
        metered.total.has_unrecorded = self.damaged_lines > 0;
        metered
    }
}

impl Entry {
    pub fn spend(&self, prices: &Prices) -> Spend {
        if self.state == State::Failed {
            Spend::default()
        } else {
            prices.spend(Some(&self.model), self.sum())
        }
    }

    fn sum(&self) -> Sum {
        Sum::of_response(
            Counts { tokens: self.tokens, cache_write_1h: self.cache_write_1h },
            self.state == State::Exact,
        )
    }
}
