//! Picks the installed toolchain that suits a target best.

use std::cmp::{Ordering, Reverse};
use std::path::PathBuf;

use super::installed::Installed;
use super::version::{Pin, Range, Version};
use super::wanted::{Asked, Need};

pub struct Choice<'a> {
    /// `None` only if nothing is installed.
    pub best: Option<&'a Installed>,
    /// The ranges that `best` lies outside of.
    pub unmet: Vec<&'a Asked<Range>>,
}

/// Ranges count first, and a shallower one before a deeper. Then comes the pin, or what is nearest to it. Among equals,
/// what is `remembered` comes first, then `/usr`'s own, then a manager's default.
pub fn choose<'a>(
    need: &'a Need,
    candidates: impl Iterator<Item = &'a Installed>,
    remembered: &[PathBuf],
) -> Choice<'a> {
    let (mut fitting, mut unmet): (Vec<_>, _) = (candidates.collect(), Vec::new());
    for range in &need.ranges {
        if fitting.iter().any(|it| range.versions.allows(it.version)) {
            fitting.retain(|it| range.versions.allows(it.version));
        } else {
            unmet.push(range);
        }
    }
    let series = need.language.facts().series;
    let nearly_met = |it: &Installed| {
        let named = unmet.iter().filter_map(|range| need.language.version(&range.written));
        named.into_iter().any(|named| named.0[..series] == it.version.0[..series])
    };
    // Locked packages often have no build for a series that came out after them.
    let prefers_oldest = !need.ranges.is_empty() && !need.language.prefers_newest();
    let best = fitting.into_iter().min_by_key(|it| {
        let directory = it.directory.as_ref();
        (
            need.pin.as_ref().map(|pin| distance(need, &pin.versions, it)),
            !nearly_met(it),
            !directory.is_some_and(|it| remembered.contains(&it.path)),
            directory.is_some(),
            !directory.is_some_and(|it| it.is_default),
            it.is_preview(),
            prefers_oldest.then(|| it.version.0[..series].to_vec()),
            Reverse(it.version),
        )
    });
    Choice { best, unmet }
}

/// How far a toolchain is from a pin, the nearest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Distance {
    Same,
    /// Another release of the series, or another day's build of the channel.
    SameSeries,
    Newer(Version),
    Older(Reverse<Version>),
    Unrelated,
}

fn distance(need: &Need, pin: &Pin, installed: &Installed) -> Distance {
    let series = |version: Version| Version::padded(&version.0[..need.language.facts().series]);
    match pin {
        Pin::Numbers(_) if installed.is_preview() => Distance::Unrelated,
        _ if installed.matches(pin) => Distance::Same,
        Pin::Channel(channel) if channel.split('-').next().is_some_and(|it| installed.is_named(it)) => {
            Distance::SameSeries
        }
        Pin::Channel(_) => Distance::Unrelated,
        Pin::Numbers(numbers) => {
            let (own, pinned) = (series(installed.version), series(Version::padded(numbers)));
            match own.cmp(&pinned) {
                Ordering::Equal => Distance::SameSeries,
                Ordering::Greater => Distance::Newer(own),
                Ordering::Less => Distance::Older(Reverse(own)),
            }
        }
    }
}
