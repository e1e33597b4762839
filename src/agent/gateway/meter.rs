//! The total, the caps, and the writing of the meter's file. No request is forwarded until the file has its line.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use tokio::sync::Notify;

use super::caps::{Caps, Level};
use super::check::Checked;
use super::event::{Event, name};
use super::response::{BYTES_PER_TOKEN, Reading};
use crate::agent::usage::Prices;
use crate::agent::usage::meter::{Entry, MAX_BYTES, State, Totals};
use crate::agent::usage::spend::{Spend, Tokens};
use crate::base::log::LogError;
use crate::base::text::UntrustedText;

/// More requests than this wait their turn.
pub const MAX_OPEN: usize = 64;
/// Disk space that is kept allocated, so that the responses under way can be recorded on a full disk.
const RESERVE_BYTES: u64 = 128 << 10;
/// An estimate is written again when its output has grown by this much.
const TOKENS_PER_UPDATE: u64 = 4000;
/// No model takes a longer prompt. A larger body is mostly images.
const MAX_PROMPT_TOKENS: u64 = 1_000_000;

pub struct Meter {
    prices: Prices,
    file: File,
    account: Mutex<Account>,
    /// Wakes the requests that wait.
    changed: Notify,
    /// Wakes the task that flushes the file.
    pub written: Notify,
    pub report: Box<dyn Fn(Event) + Send + Sync>,
}

struct Account {
    caps: Caps,
    spent: Spend,
    traffic: Traffic,
    is_holding: bool,
    last_id: u64,
    /// The last exact counts, whose share of cached tokens goes into estimates.
    last_exact: Tokens,
    /// Where the next line goes.
    end: u64,
    /// Last lines that the file has not taken yet.
    unwritten: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Responses under way.
    pub open: usize,
    /// Requests that wait.
    pub held: usize,
}

/// Why nothing more may be spent.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error("the cap on spending has been reached")]
    Cap,
    #[error("{0} has no price, so its cost cannot be capped; add one to prices.toml")]
    Unpriced(UntrustedText),
    #[error("spending cannot be recorded: {0}")]
    Unrecorded(io::Error),
}

impl Meter {
    pub fn open(
        path: &Path,
        caps: Caps,
        prices: Prices,
        report: Box<dyn Fn(Event) + Send + Sync>,
    ) -> anyhow::Result<Self> {
        let file =
            OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
        file.try_lock().map_err(|error| anyhow::anyhow!("another gateway may be using it: {error}"))?;
        let mut totals = Totals::default();
        totals.read(&file)?;
        let account = Account {
            caps,
            spent: totals.metered(&prices).total,
            traffic: Traffic::default(),
            is_holding: false,
            last_id: totals.last_id,
            last_exact: Tokens::default(),
            end: totals.bytes,
            unwritten: Vec::new(),
        };
        Ok(Self {
            prices,
            file,
            account: Mutex::new(account),
            changed: Notify::new(),
            written: Notify::new(),
            report,
        })
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn spent(&self) -> Spend {
        self.account().spent
    }

    pub fn traffic(&self) -> Traffic {
        self.account().traffic
    }

    pub fn set_caps(&self, caps: Caps) {
        self.account().caps = caps;
        self.changed.notify_waiters();
    }

    pub fn set_holding(&self, is_holding: bool) {
        self.account().is_holding = is_holding;
        self.changed.notify_waiters();
    }

    /// Waits while requests are held or too many are open. Dropping the future withdraws the request.
    pub async fn admit(self: &Arc<Self>, request: &Checked, bytes: usize) -> Result<Ticket, Stop> {
        let mut waiting = None;
        loop {
            let changed = self.changed.notified();
            if let Some(ticket) = self.try_admit(request, bytes)? {
                return Ok(ticket);
            }
            waiting.get_or_insert_with(|| Waiting::new(self));
            changed.await;
            // Lets the server notice a client that went away meanwhile.
            tokio::task::yield_now().await;
        }
    }

    fn try_admit(self: &Arc<Self>, request: &Checked, bytes: usize) -> Result<Option<Ticket>, Stop> {
        let mut account = self.account();
        let model = match &request.tier {
            Some(tier) => format!("{}:{tier}", request.model),
            None => request.model.clone(),
        };
        if account.caps.level(&account.spent) == Level::Reached {
            return Err(Stop::Cap);
        } else if account.caps.max_cost.is_some() && !self.prices.has(&model) {
            return Err(Stop::Unpriced(name(&model)));
        } else if account.is_holding || account.traffic.open >= MAX_OPEN {
            return Ok(None);
        }
        let (id, tokens) = (account.last_id.saturating_add(1), estimate_prompt(bytes, account.last_exact));
        let entry = Entry { id, at: Timestamp::now(), state: State::Open, model, tokens, cache_write_1h: 0 };
        self.write_backlog(&mut account)
            .and_then(|()| self.reserve(account.end))
            .and_then(|()| self.write(&mut account, &entry))
            .map_err(Stop::Unrecorded)?;
        account.last_id = id;
        account.traffic.open += 1;
        let keeps_model = request.tier.is_some();
        Ok(Some(Ticket { meter: self.clone(), recorded: entry.tokens, entry, keeps_model }))
    }

    /// A line that is written in part is overwritten by the next.
    fn write(&self, account: &mut Account, entry: &Entry) -> io::Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        self.file.write_all_at(&line, account.end)?;
        account.end += line.len() as u64;
        self.written.notify_one();
        Ok(())
    }

    fn write_backlog(&self, account: &mut Account) -> io::Result<()> {
        while let Some(entry) = account.unwritten.last().cloned() {
            self.write(account, &entry)?;
            account.unwritten.pop();
        }
        Ok(())
    }

    fn reserve(&self, end: u64) -> io::Result<()> {
        if end + RESERVE_BYTES > MAX_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        #[cfg(target_os = "linux")]
        match rustix::fs::fallocate(&self.file, rustix::fs::FallocateFlags::KEEP_SIZE, end, RESERVE_BYTES) {
            Ok(()) | Err(rustix::io::Errno::OPNOTSUPP) => {}
            Err(errno) => return Err(errno.into()),
        }
        Ok(())
    }

    fn end(&self, entry: Entry) {
        let mut account = self.account();
        let (before, state) = (account.caps.level(&account.spent), entry.state);
        account.spent += entry.spend(&self.prices);
        if state == State::Exact {
            account.last_exact = entry.tokens;
        }
        account.unwritten.push(entry);
        self.write_backlog(&mut account).or_log("record a response");
        let spent = account.spent;
        let has_crossed = (before, account.caps.level(&spent)) == (Level::Below, Level::ThreeQuarters);
        account.is_holding |= has_crossed;
        account.traffic.open -= 1;
        drop(account);
        self.changed.notify_waiters();
        if state != State::Failed {
            (self.report)(Event::Metered(spent));
        }
        if has_crossed {
            (self.report)(Event::ThreeQuarters);
        }
    }

    /// Blocks until the disk has the lines.
    pub fn flush(&self) {
        self.file.sync_data().or_log("flush the meter");
    }

    /// Frees the file for the next gateway, even while a flush still runs.
    pub fn close(&self) {
        self.write_backlog(&mut self.account()).or_log("record a response");
        self.flush();
        self.file.unlock().or_log("unlock the meter");
    }
}

fn estimate_prompt(bytes: usize, last: Tokens) -> Tokens {
    let prompt = (bytes as u64).div_ceil(BYTES_PER_TOKEN).min(MAX_PROMPT_TOKENS);
    let cache_read =
        (u128::from(prompt) * u128::from(last.cache_read) / u128::from(last.prompt().max(1))) as u64;
    Tokens { input: prompt - cache_read, cache_read, ..Tokens::default() }
}

struct Waiting<'a>(&'a Meter);

impl<'a> Waiting<'a> {
    fn new(meter: &'a Meter) -> Self {
        meter.account().traffic.held += 1;
        Self(meter)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.account().traffic.held -= 1;
    }
}

/// An admitted request. Dropping it ends the request, with an estimate unless the response gave its final counts.
pub struct Ticket {
    meter: Arc<Meter>,
    entry: Entry,
    /// What the file says so far.
    recorded: Tokens,
    /// A response does not name the tier that the price depends on.
    keeps_model: bool,
}

impl Ticket {
    pub fn update(&mut self, reading: &Reading) {
        let entry = &mut self.entry;
        // Another model may have answered. A name with no price would make the response free.
        if let Some(model) = reading.model.as_ref().filter(|it| **it != entry.model && !self.keeps_model)
            && self.meter.prices.has(model)
        {
            entry.model.clone_from(model);
        }
        if let Some(counts) = reading.counts {
            (entry.tokens, entry.cache_write_1h) = (counts.tokens, counts.cache_write_1h);
        }
        if reading.is_final {
            entry.state = State::Exact;
        } else if reading.has_failed && reading.counts.is_none() && reading.output_bytes == 0 {
            entry.state = State::Failed;
        } else {
            entry.state = State::Open;
            entry.tokens.output = entry.tokens.output.max(reading.output_bytes / BYTES_PER_TOKEN);
            let has_grown = entry.tokens.output.saturating_sub(self.recorded.output) >= TOKENS_PER_UPDATE;
            if has_grown || entry.tokens.prompt() != self.recorded.prompt() {
                self.recorded = entry.tokens;
                self.meter.write(&mut self.meter.account(), entry).or_log("record an estimate");
            }
        }
    }

    /// Ends a request that cost nothing.
    pub fn fail(mut self) {
        self.entry.state = State::Failed;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let entry = Entry { at: Timestamp::now(), ..self.entry.clone() };
        self.meter.end(match entry.state {
            State::Open => Entry { state: State::Estimated, ..entry },
            State::Failed => Entry { tokens: Tokens::default(), ..entry },
            State::Exact | State::Estimated => entry,
        });
    }
}
