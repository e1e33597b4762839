//! The clipboard gate: applies, holds or drops a program's clipboard requests. It reads no clock and copies
//! nothing itself. `clipboard_request` parses a request, and has the limit on its size.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Outcome;
use super::clipboard_request::Request;
use super::notice::{Dropped, Notice, Summary};
use crate::base::text;

const GESTURE_WINDOW: Duration = Duration::from_secs(3);
const HOLD: Duration = Duration::from_secs(10);

/// A program must not be able to slip a write under a key press that was meant for something else.
const READING_TIME: Duration = Duration::from_millis(300);

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ClipboardMode {
    /// A write that follows a mouse selection in the program is applied; any other is held.
    #[default]
    Gesture,
    /// Every write is held.
    Confirm,
    /// Every write is discarded.
    Off,
}

impl ClipboardMode {
    pub const VARIABLE: &str = "SANDBOX_CLIPBOARD";

    /// The first setting that is not blank decides. An unknown one means `gesture`, with a warning.
    pub fn choose(
        flag: Option<&str>,
        variable: Option<&str>,
        configured: Option<&str>,
    ) -> (Self, Option<String>) {
        let chosen = [flag, variable, configured].into_iter().flatten().find(|word| !word.trim().is_empty());
        let Some(word) = chosen else { return (Self::default(), None) };
        match text::keyword(word).parse() {
            Ok(mode) => (mode, None),
            Err(_) => {
                let word = text::one_line(word);
                let warning =
                    format!("clipboard mode \"{word}\" is not gesture, confirm or off; using gesture");
                (Self::Gesture, Some(warning))
            }
        }
    }
}

/// A held write is counted as held, and again when it is applied, expires or is dropped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub applied: u64,
    pub held: u64,
    pub expired: u64,
    pub dropped: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeldWrite {
    pub summary: Summary,
    pub time_left: Duration,
    pub edge: Edge,
}

/// Where a held write's box goes. It is settled on arrival, so that the program cannot make the box jump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Top,
    Bottom,
}

pub struct Gate {
    mode: ClipboardMode,
    gesture: Option<Instant>,
    held: Option<Held>,
    counts: Counts,
    /// Notices that a program can cause by itself are merged, so a flood cannot grow this.
    outcomes: Vec<Outcome>,
}

struct Held {
    text: String,
    summary: Summary,
    edge: Edge,
    expires: Instant,
    /// When the pane's owner learned of it. The preview cannot have been on the screen before that.
    announced: Option<Instant>,
}

impl Gate {
    pub fn new(mode: ClipboardMode) -> Self {
        Self { mode, gesture: None, held: None, counts: Counts::default(), outcomes: Vec::new() }
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// The program was just sent the release of a mouse selection.
    pub fn note_gesture(&mut self, now: Instant) {
        self.gesture = Some(now);
    }

    pub fn forget_gesture(&mut self) {
        self.gesture = None;
    }

    pub fn request(&mut self, request: Request, edge: Edge, now: Instant) {
        self.expire(now);
        let text = match request {
            Request::Read => return self.notify(Notice::ReadRefused),
            _ if self.mode == ClipboardMode::Off => return self.drop_write(Dropped::Off),
            Request::Unusable(fault) => return self.drop_write(Dropped::Unusable(fault)),
            Request::Write(text) => text,
        };
        let since_gesture = self.gesture.take().and_then(|release| now.checked_duration_since(release));
        let follows_gesture = since_gesture.is_some_and(|time| time <= GESTURE_WINDOW);
        if self.held.is_some() {
            self.drop_write(Dropped::AnotherIsHeld);
        } else if follows_gesture && self.mode == ClipboardMode::Gesture {
            self.apply(text);
        } else {
            self.counts.held += 1;
            self.held =
                Some(Held { summary: Summary::of(&text), text, edge, expires: now + HOLD, announced: None });
        }
    }

    /// The user pressed the key that applies a held write. Returns false if the key is the program's.
    pub fn confirm(&mut self, now: Instant) -> bool {
        let was_held = self.held.is_some();
        self.expire(now);
        let was_read = |held: &mut Held| held.announced.is_some_and(|shown| now >= shown + READING_TIME);
        if let Some(held) = self.held.take_if(was_read) {
            self.apply(held.text);
        }
        was_held
    }

    pub fn discard(&mut self) {
        if self.held.take().is_some() {
            self.drop_write(Dropped::ByUser);
        }
    }

    pub fn is_holding(&self) -> bool {
        self.held.is_some()
    }

    pub fn held(&self, now: Instant) -> Option<HeldWrite> {
        let held = self.held.as_ref().filter(|held| now < held.expires)?;
        Some(HeldWrite {
            summary: held.summary.clone(),
            time_left: HOLD.min(held.expires - now),
            edge: held.edge,
        })
    }

    /// The next whole second of the countdown, of which the last is the expiry.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let expires = self.held.as_ref()?.expires;
        let left = expires.saturating_duration_since(now).saturating_sub(Duration::from_nanos(1));
        Some(expires - Duration::from_secs(left.as_secs()))
    }

    pub fn take_outcomes(&mut self, now: Instant) -> Vec<Outcome> {
        self.expire(now);
        if let Some(held) = self.held.as_mut().filter(|held| held.announced.is_none()) {
            held.announced = Some(now);
            self.outcomes.push(Outcome::Notice(Notice::Held { bytes: held.summary.bytes }));
        }
        std::mem::take(&mut self.outcomes)
    }

    fn expire(&mut self, now: Instant) {
        if self.held.take_if(|held| now >= held.expires).is_some() {
            self.counts.expired += 1;
            self.notify(Notice::Expired { writes: 1 });
        }
    }

    fn apply(&mut self, text: String) {
        self.counts.applied += 1;
        self.outcomes.push(Outcome::Copy { notice: Notice::Applied(Summary::of(&text)), text });
    }

    fn drop_write(&mut self, why: Dropped) {
        self.counts.dropped += 1;
        self.notify(Notice::Dropped { why, writes: 1 });
    }

    fn notify(&mut self, notice: Notice) {
        let merged =
            |outcomes: &mut Outcome| matches!(outcomes, Outcome::Notice(earlier) if earlier.repeats(&notice));
        match self.outcomes.iter_mut().position(merged).map(|index| &mut self.outcomes[index]) {
            Some(Outcome::Notice(earlier)) => earlier.absorb(&notice),
            _ => self.outcomes.push(Outcome::Notice(notice)),
        }
    }
}
