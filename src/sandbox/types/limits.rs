//! The resource limits, and how they are parsed and shown.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use crate::sandbox::error::{Error, InvalidValue};

/// How long a command has between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_secs(10);

const MIB: u64 = 1 << 20;

/// The least that Docker accepts.
const MIN_MEMORY: Size = Size(6 * MIB);
/// A tmpfs holds whole pages.
const MIN_DISK: Size = Size(4096);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub cpu: Cpus,
    pub memory: Size,
    pub processes: Processes,
    pub file_size: Size,
    pub disk: Size,
    pub wall_clock: Seconds,
    /// The largest file that may be kept.
    pub keep_file: Size,
    /// The most that may be kept from one launch.
    pub keep_total: Size,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            cpu: Cpus(1.0),
            memory: Size(2048 * MIB),
            processes: Processes(256),
            file_size: Size(512 * MIB),
            disk: Size(512 * MIB),
            wall_clock: Seconds(600),
            keep_file: Size(16 * MIB),
            keep_total: Size(64 * MIB),
        }
    }
}

impl Limits {
    /// Refuses sizes under which no sandbox can start. They are nearly always a forgotten unit.
    pub(in crate::sandbox) fn require_usable(&self) -> Result<(), Error> {
        for (name, size, least) in [("memory", self.memory, MIN_MEMORY), ("disk", self.disk, MIN_DISK)] {
            if size < least {
                return Err(Error::Settings(format!(
                    "the {name} limit of {size} is too small: the sandbox needs at least {least}. A size without \
                     a unit is in bytes; give --{name}, or `{name}` in sandbox.toml, a unit, as in 2048MiB"
                )));
            }
        }
        Ok(())
    }

    /// A fetch unpacks every dependency into scratch, which counts as memory.
    pub(in crate::sandbox) fn for_fetch() -> Self {
        let (memory, disk, file_size) = (Size(6144 * MIB), Size(4096 * MIB), Size(2048 * MIB));
        Self { memory, disk, file_size, wall_clock: Seconds(1800), ..Self::default() }
    }

    /// An agent runs for hours, with up to twenty subagents and their shells. It may use every CPU.
    pub fn for_agent(choices: LimitChoices) -> Self {
        choices.or(Self {
            cpu: Cpus(std::thread::available_parallelism().map_or(1, usize::from) as f64),
            memory: Size(8192 * MIB),
            processes: Processes(2048),
            file_size: Size(2048 * MIB),
            disk: Size(1024 * MIB),
            wall_clock: Seconds(86_400),
            ..Self::default()
        })
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cpu, memory, processes, file_size, disk, wall_clock, .. } = self;
        write!(formatter, "{cpu}, {memory} of memory, {processes} processes, ")?;
        write!(formatter, "{file_size} a file, {disk} of scratch, {wall_clock}")
    }
}

/// Limits as a file or the command line gives them: any may be left out.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LimitChoices {
    pub cpu: Option<Cpus>,
    pub memory: Option<Size>,
    pub processes: Option<Processes>,
    pub file_size: Option<Size>,
    pub disk: Option<Size>,
    pub wall_clock: Option<Seconds>,
    pub keep_file: Option<Size>,
    pub keep_total: Option<Size>,
}

/// Builds a struct by applying one expression to each limit.
macro_rules! each_limit {
    ($struct:ident, $name:pat_param, $left:ident in $lefts:expr, $right:ident in $rights:expr => $value:expr) => {
        each_limit!(@ $struct, $name, $left, $lefts, $right, $rights, $value,
            cpu memory processes file_size disk wall_clock keep_file keep_total)
    };
    (@ $struct:ident, $name:pat_param, $left:ident, $lefts:expr, $right:ident, $rights:expr, $value:expr,
        $($field:ident)*) => {
        $struct { $($field: {
            let ($name, $left, $right) = (stringify!($field), $lefts.$field, $rights.$field);
            $value
        }),* }
    };
}

impl LimitChoices {
    pub(in crate::sandbox) fn over(self, below: Self) -> Self {
        each_limit!(Self, _, upper in self, lower in below => upper.or(lower))
    }

    pub(in crate::sandbox) fn or(self, defaults: Limits) -> Limits {
        each_limit!(Limits, _, chosen in self, default in defaults => chosen.unwrap_or(default))
    }

    /// A default above its cap is lowered. An explicit choice above it is an error.
    pub(in crate::sandbox) fn within(self, defaults: Limits, caps: Limits) -> Result<Limits, InvalidValue> {
        let defaults = each_limit!(Limits, _, default in defaults, cap in caps => if default > cap { cap } else { default });
        Ok(each_limit!(Limits, name, limit in self.or(defaults), cap in caps => {
            if limit > cap {
                return Err(InvalidValue(format!("a {name} limit of {limit} (its cap is {cap})")));
            }
            limit
        }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
pub struct Cpus(pub f64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Size(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Processes(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Seconds(pub u64);

impl Seconds {
    pub fn duration(self) -> Duration {
        Duration::from_secs(self.0)
    }
}

/// A number times its unit, if the unit is known.
fn quantity(text: &str, unit: impl Fn(&str) -> Option<u64>) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, name) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some(number.parse::<f64>().ok()? * unit(name.trim())? as f64)
}

impl FromStr for Cpus {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let cpus =
            quantity(text, |unit| unit.is_empty().then_some(1)).filter(|n| (0.01..=4096.0).contains(n));
        let hundredths = cpus.map(|cpus| Self((cpus * 100.0).round() / 100.0));
        hundredths.ok_or_else(|| InvalidValue(format!("{text:?} is not a number of CPUs from 0.01 to 4096")))
    }
}

impl FromStr for Size {
    type Err = InvalidValue;

    /// Units are binary however they are written, as Docker's are.
    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let unit = |name: &str| {
            let prefix = name.strip_suffix("ib").or(name.strip_suffix('b')).unwrap_or(name);
            ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix).map(|power| 1 << (10 * power))
        };
        let bytes = quantity(text, unit).filter(|bytes| (1.0..=(1u64 << 50) as f64).contains(bytes));
        bytes
            .map(|bytes| Self(bytes as u64))
            .ok_or_else(|| InvalidValue(format!("{text:?} is not a size such as 512MiB or 2g")))
    }
}

impl FromStr for Processes {
    type Err = InvalidValue;

    /// The sandbox's own processes count too, so a lower limit would stop it from starting.
    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let count = text.trim().parse().ok().filter(|count| (16..=4_194_304).contains(count));
        count
            .map(Self)
            .ok_or_else(|| InvalidValue(format!("{text:?} is not a number of processes from 16 to 4194304")))
    }
}

impl FromStr for Seconds {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let unit = |name: &str| match name {
            "" | "s" => Some(1),
            "m" | "min" => Some(60),
            "h" => Some(3600),
            "d" => Some(86_400),
            _ => None,
        };
        let seconds = quantity(text, unit).filter(|seconds| (1.0..=30.0 * 86_400.0).contains(seconds));
        let whole = seconds.map(|seconds| Self(seconds.ceil() as u64));
        whole
            .ok_or_else(|| InvalidValue(format!("{text:?} is not a time from 1s to 30d, such as 90s or 10m")))
    }
}

/// Reads a number, or a string with a unit, through `FromStr`.
macro_rules! deserialize_from_str {
    ($($type:ty),*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = match NumberOrText::deserialize(deserializer)? {
                    NumberOrText::Number(number) => number.to_string(),
                    NumberOrText::Text(text) => text,
                };
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, or a string with a unit")]
enum NumberOrText {
    Number(f64),
    Text(String),
}

deserialize_from_str!(Cpus, Size, Processes, Seconds);

impl fmt::Display for Cpus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} CPU{}", self.0, if self.0 == 1.0 { "" } else { "s" })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")].iter().find(|(bits, _)| self.0 >> bits > 0)
        {
            Some((bits, unit)) => {
                let hundredths = (self.0 as f64 * 100.0 / (1u64 << bits) as f64).round();
                write!(formatter, "{} {unit}", hundredths / 100.0)
            }
            None => formatter.write_str(&crate::base::text::count(self.0 as usize, "byte")),
        }
    }
}

impl fmt::Display for Processes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} s", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_times_read_in_their_usual_spellings() {
        for text in ["2g", "2G", "2 GiB", "2GB", "2048m", "2147483648"] {
            assert_eq!(text.parse(), Ok(Size(2 << 30)), "{text}");
        }
        for text in ["", "0", "-1", "2x", "1,5g", "1e99", "99999999t"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
        assert_eq!("1.5m".parse(), Ok(Seconds(90)));
        assert!("0".parse::<Seconds>().is_err());
        assert_eq!(Size(1536 * MIB).to_string(), "1.5 GiB");
    }

    #[test]
    fn a_cap_lowers_a_default_and_refuses_a_choice() {
        let caps = Limits { wall_clock: Seconds(60), ..Limits::default() };
        assert_eq!(LimitChoices::default().within(Limits::default(), caps), Ok(caps));
        let longer = LimitChoices { wall_clock: Some(Seconds(61)), ..LimitChoices::default() };
        assert_eq!(
            longer.within(Limits::default(), caps),
            Err(InvalidValue("a wall_clock limit of 61 s (its cap is 60 s)".to_owned()))
        );
    }
}
