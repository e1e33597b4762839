//! Claude Code's usage limits, and when they reset.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::record::Quota;
use crate::agent::transcript::counts::LimitKind;
use crate::agent::transcript::log::UnixMillis;
use crate::agent::transcript::log::from_epoch;

const OLD_FORM: &str = "Claude AI usage limit reached";
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// `None` for any other error, such as the server's own throttling.
pub fn read(
    text: &str,
    quota: &Quota,
    at: Option<UnixMillis>,
    local: &TimeZone,
) -> Option<(LimitKind, Option<UnixMillis>)> {
    let starts = ["You've hit your", "You\u{2019}ve hit your", OLD_FORM];
    let rest = starts.iter().find_map(|start| text.strip_prefix(start))?;
    let kind = match (&*quota.kind.text(), rest.split_whitespace().next().unwrap_or_default()) {
        ("five_hour", _) | (_, "session" | "5-hour") => LimitKind::FiveHour,
        (_, "Opus" | "Sonnet") => LimitKind::Model,
        (kind, word) if kind.starts_with("seven_day") || word == "weekly" => LimitKind::Weekly,
        _ => LimitKind::Unknown,
    };
    let in_text = || from_epoch(rest.strip_prefix('|')?.trim().parse().ok()?);
    let resets = quota.resets_at.get().and_then(from_epoch).or_else(in_text);
    Some((kind, resets.or_else(|| next_such_time(rest.split_once("resets")?.1, at?, local))))
}

/// "3:45pm (Asia/Seoul)", "Mon 12:00am", "Oct 9 at 10am". A zone that this machine does not know gives `None`.
fn next_such_time(words: &str, after: UnixMillis, local: &TimeZone) -> Option<UnixMillis> {
    let words = words.split(['\n', '·']).next()?;
    let (words, zone) = match words.split_once('(') {
        Some((words, zone)) => (words, TimeZone::get(zone.split_once(')')?.0.trim()).ok()?),
        None => (words, local.clone()),
    };
    let words = words.to_lowercase().replace('\u{202f}', " ").replace(" am", "am").replace(" pm", "pm");
    let words: Vec<&str> = words.split([' ', ',', '.']).filter(|word| !word.is_empty()).collect();
    let (position, time) = words.iter().enumerate().find_map(|(at, word)| Some((at, time_of_day(word)?)))?;
    let day = &words[..position];
    let named =
        |names: &[&str]| day.iter().find_map(|word| names.iter().position(|name| word.starts_with(name)));
    let (weekday, month) = (named(&WEEKDAYS), named(&MONTHS));
    let number = day.iter().find_map(|word| word.parse::<i8>().ok());
    let fits = |date: &Date| {
        weekday.is_none_or(|it| it as i8 == date.weekday().to_monday_zero_offset())
            && month.is_none_or(|it| it as i8 + 1 == date.month() && number == Some(date.day()))
    };
    let today = zone.to_datetime(Timestamp::from_millisecond(after).ok()?).date();
    let times =
        today.series(1.day()).take(367).filter(fits).map(|date| zone.to_timestamp(date.to_datetime(time)));
    times.filter_map(Result::ok).map(Timestamp::as_millisecond).find(|time| *time > after)
}

fn time_of_day(word: &str) -> Option<Time> {
    let (token_counts, half) = [("am", 0), ("pm", 12)]
        .into_iter()
        .find_map(|(suffix, half)| Some((word.strip_suffix(suffix)?, Some(half))))
        .or_else(|| word.contains(':').then_some((word, None)))?;
    let (hour, minute) = token_counts.split_once(':').unwrap_or((token_counts, "0"));
    let hour: i8 = hour.parse().ok()?;
    Time::new(half.map_or(hour, |half| hour % 12 + half), minute.parse().ok()?, 0, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_is_the_next_such_time_in_its_zone() {
        let moment = |text: &str| text.parse::<Timestamp>().unwrap().as_millisecond();
        let local = TimeZone::fixed(jiff::tz::offset(-3));
        // A Saturday, on the eve of the end of summer time in New York.
        let at = Some(moment("2026-10-31T08:00:00Z"));
        for (rest, kind, resets) in [
            ("session limit · resets 3:45pm (Asia/Seoul)", LimitKind::FiveHour, Some("2026-11-01T06:45:00Z")),
            ("limit · resets 6pm (Asia/Seoul)", LimitKind::Unknown, Some("2026-10-31T09:00:00Z")),
            ("limit · resets 12pm", LimitKind::Unknown, Some("2026-10-31T15:00:00Z")),
            ("limit · resets 8:00 AM (UTC)", LimitKind::Unknown, Some("2026-11-01T08:00:00Z")),
            ("weekly limit · resets Mon 12:00am", LimitKind::Weekly, Some("2026-11-02T03:00:00Z")),
            ("weekly limit · resets Sat 1am (UTC)", LimitKind::Weekly, Some("2026-11-07T01:00:00Z")),
            (
                "Opus limit · resets Mon 9am (America/New_York)",
                LimitKind::Model,
                Some("2026-11-02T14:00:00Z"),
            ),
            ("weekly limit · resets Nov 4, 10am (UTC)", LimitKind::Weekly, Some("2026-11-04T10:00:00Z")),
            ("limit · resets 3pm (Mars/Olympus)", LimitKind::Unknown, None),
            ("limit", LimitKind::Unknown, None),
        ] {
            let hit = read(&format!("You've hit your {rest}"), &Quota::default(), at, &local);
            assert_eq!(hit, Some((kind, resets.map(moment))), "{rest}");
        }
    }
}
