//! The times in records.

use jiff::Timestamp;

use super::log::UnixMillis;

const UP_TO_THE_MINUTE: usize = "2026-10-06T08:15:".len();

/// Remembers the latest minute, which the next record nearly always shares.
#[derive(Default)]
pub struct TimeReader {
    minute: Option<([u8; UP_TO_THE_MINUTE], UnixMillis)>,
}

impl TimeReader {
    pub fn read(&mut self, text: &str) -> Option<UnixMillis> {
        let usual = text
            .as_bytes()
            .split_first_chunk()
            .and_then(|(minute, rest)| Some((*minute, milliseconds(rest)?)));
        match (usual, self.minute) {
            (Some((minute, past)), Some((known, start))) if minute == known => Some(start + past),
            _ => {
                let time = text.parse::<Timestamp>().ok()?.as_millisecond();
                self.minute = usual.map(|(minute, past)| (minute, time - past));
                Some(time)
            }
        }
    }
}

/// Of "07.052Z".
fn milliseconds(text: &[u8]) -> Option<UnixMillis> {
    let [a @ b'0'..=b'5', b, b'.', c, d, e, b'Z'] = *text else { return None };
    let digit = |byte: u8| byte.is_ascii_digit().then(|| UnixMillis::from(byte - b'0'));
    Some(digit(a)? * 10_000 + digit(b)? * 1000 + digit(c)? * 100 + digit(d)? * 10 + digit(e)?)
}

/// `None` for a time that no clock can show.
pub fn from_epoch(seconds: f64) -> Option<UnixMillis> {
    Some(Timestamp::from_millisecond((seconds * 1000.0) as i64).ok()?.as_millisecond()).filter(|it| *it > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remembered_minute_changes_no_time() {
        let mut reader = TimeReader::default();
        for time in [
            "08:15:07.052Z",
            "08:15:59.999Z",
            "08:15:61.000Z",
            "08:15:0x.000Z",
            "08:15:08Z",
            "08:15:09.5+02:00",
            "08:16:00.000Z",
        ] {
            let text = format!("2026-10-06T{time}");
            assert_eq!(reader.read(&text), text.parse().ok().map(Timestamp::as_millisecond), "{text}");
        }
    }
}
