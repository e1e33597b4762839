//! The user's optional configuration. It is only ever read from their own configuration directory, and a
//! faulty entry is skipped while the rest of the file still applies.

pub mod key;

#[cfg(test)]
mod tests;
pub mod theme;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use serde::Deserialize;
use strum::{IntoEnumIterator, VariantNames};

use crate::audit::follow::Method;
use crate::base::text;
use crate::base::toml_file::{Mistakes, TomlFile};
use crate::terminal::tty::Link;

#[derive(Clone, Debug)]
pub struct Settings {
    pub theme: Option<String>,
    pub keymap: String,
    pub mouse: bool,
    /// `None` leaves it to the locale.
    pub ascii: Option<bool>,
    pub bell: Vec<BellEvent>,
    pub notify: Vec<BellEvent>,
    pub stall_after: Duration,
    pub poll: bool,
    pub root: Option<PathBuf>,
    pub clipboard: Option<String>,
    /// `None` leaves it to the kind of connection.
    pub link_kbits: Option<u32>,
}

/// What the bell can ring for, and a notification be sent for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum BellEvent {
    Confirmed,
    Stall,
    Limit,
    End,
}

impl BellEvent {
    /// Choosing the stall chooses the limit too.
    pub fn is_among(self, chosen: &[Self]) -> bool {
        chosen.contains(&self) || (self == Self::Limit && chosen.contains(&Self::Stall))
    }

    pub fn notification(self) -> &'static str {
        match self {
            Self::Confirmed => "a finding has been confirmed",
            Self::Stall => "the run may have stalled",
            Self::Limit => "the run has stopped at a limit",
            Self::End => "the run has ended",
        }
    }
}

/// The keys of `config.toml`.
#[derive(Clone, Copy, strum::Display, strum::EnumIter, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Setting {
    Theme,
    Keymap,
    Mouse,
    Ascii,
    Bell,
    Notify,
    StallMinutes,
    Poll,
    Root,
    Clipboard,
    LinkKbits,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            theme: None,
            keymap: "default".into(),
            mouse: true,
            ascii: None,
            bell: Vec::new(),
            notify: Vec::new(),
            stall_after: Duration::from_mins(15),
            poll: false,
            root: None,
            clipboard: None,
            link_kbits: None,
        }
    }
}

impl Settings {
    pub fn load(directory: Option<&Path>, mistakes: &mut Mistakes) -> Self {
        let mut settings = Self::default();
        if let Some(file) =
            directory.and_then(|directory| TomlFile::open(&directory.join("config.toml"), mistakes))
        {
            for entry in file.entries(mistakes) {
                if let Err(cause) = settings.set(&entry) {
                    mistakes.push(entry.mistake(format!("{cause:#}")));
                }
            }
        }
        settings
    }

    pub fn link(&self) -> Link {
        Link::of(self.link_kbits)
    }

    pub fn method(&self) -> Method {
        if self.poll { Method::Polling } else { Method::Events }
    }

    fn set(&mut self, entry: &crate::base::toml_file::Entry) -> anyhow::Result<()> {
        let unknown = |_| anyhow!(text::unknown("setting", &entry.key, Setting::VARIANTS.iter().copied()));
        match text::keyword(&entry.key).parse().map_err(unknown)? {
            Setting::Theme => self.theme = Some(entry.value()?),
            Setting::Keymap => self.keymap = entry.value()?,
            Setting::Mouse => self.mouse = entry.value()?,
            Setting::Ascii => self.ascii = Some(entry.value()?),
            Setting::Bell => self.bell = entry.value::<Bell>()?.alarms()?,
            Setting::Notify => self.notify = entry.value::<Bell>()?.alarms()?,
            Setting::StallMinutes => {
                let span =
                    Duration::try_from_secs_f64(entry.value::<f64>()? * 60.0).ok().filter(|it| !it.is_zero());
                self.stall_after = span.context("stall_minutes must be above zero")?;
            }
            Setting::Poll => self.poll = entry.value()?,
            Setting::Root => self.root = Some(crate::base::paths::expand_home(&entry.value::<PathBuf>()?)),
            Setting::Clipboard => self.clipboard = Some(entry.value()?),
            Setting::LinkKbits => self.link_kbits = Some(entry.value()?),
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected true, false, or a list of \"confirmed\", \"stall\", \"limit\" and \"end\""
)]
enum Bell {
    All(bool),
    Only(Vec<String>),
}

impl Bell {
    fn alarms(self) -> anyhow::Result<Vec<BellEvent>> {
        let parse = |name: &String| {
            name.parse()
                .map_err(|_| anyhow!(text::unknown("event", name, BellEvent::VARIANTS.iter().copied())))
        };
        match self {
            Self::All(rings) => Ok(BellEvent::iter().filter(|_| rings).collect()),
            Self::Only(names) => names.iter().map(parse).collect(),
        }
    }
}
