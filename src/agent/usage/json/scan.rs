//! The first pass over a line: where it ends, and its strings, 64 bytes at a time.
//!
//! Most of a transcript is the inside of strings that nobody asks for. This pass is all that reads them.

use super::lanes::{BLOCK, Lanes, Portable};

const ODD_BITS: u64 = 0xAAAA_AAAA_AAAA_AAAA;

#[derive(Default)]
pub struct Scan {
    /// Only the first `count` mean anything; the rest is room to write without checking.
    ends: Vec<u32>,
    count: usize,
    /// Of the line, without its line feed.
    pub length: usize,
    /// False when some byte of the line, or just after it, is not.
    pub is_ascii: bool,
    /// Some `\u` escape spells an ordinary character, so a key may not be what it looks like.
    pub has_disguises: bool,
}

impl Scan {
    /// Where each string's closing quotation mark is.
    pub fn string_ends(&self) -> &[u32] {
        &self.ends[..self.count]
    }

    /// False if an escape is malformed or a string holds a control character or never ends.
    pub fn first_line(&mut self, text: &[u8]) -> bool {
        #[cfg(target_arch = "x86_64")]
        if let Some(lanes) = super::avx2::Avx2::detect() {
            // SAFETY: an `Avx2` proves every feature that the function is compiled for.
            return unsafe { self.scan_with_avx2(text, lanes) };
        }
        self.scan(text, Portable)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1,popcnt,pclmulqdq")]
    fn scan_with_avx2(&mut self, text: &[u8], lanes: super::avx2::Avx2) -> bool {
        self.scan(text, lanes)
    }

    #[inline(always)]
    fn scan(&mut self, text: &[u8], lanes: impl Lanes) -> bool {
        let (mut base, mut count, mut carried, mut in_string) = (0, 0, 0, 0);
        let (mut is_valid, mut is_ascii) = (true, true);
        let (mut last, rest) = ([b'\n'; BLOCK], text.as_chunks::<BLOCK>().1);
        last[..rest.len()].copy_from_slice(rest);
        self.has_disguises = false;
        self.length = 'line: loop {
            // Keys and short values, with no escape among them.
            while carried == 0
                && let Some(quotes @ 1..) = text[base..].first_chunk().and_then(|it| lanes.only_quotes(it))
            {
                let inside = lanes.parity(quotes) ^ in_string;
                in_string = ((inside as i64) >> 63) as u64;
                count = self.note(count, base as u32, quotes & !inside);
                base += BLOCK;
            }
            let masks = lanes.masks(text[base..].first_chunk().unwrap_or(&last));
            is_ascii &= masks.is_ascii;
            // The subtraction's borrow runs through each row of backslashes, and tells odd rows from even ones.
            let starts = masks.backslashes & !carried;
            let rows = ((starts << 1) | ODD_BITS).wrapping_sub(starts) ^ ODD_BITS;
            let escaped = rows ^ (masks.backslashes | carried);
            carried = (rows & masks.backslashes) >> 63;

            let quotes = masks.quotes & !escaped;
            // From each opening quotation mark up to the closing one.
            let inside = lanes.parity(quotes) ^ in_string;
            in_string = ((inside as i64) >> 63) as u64;
            let mut unusual =
                (escaped & !(masks.quotes | masks.backslashes | masks.letters)) | masks.controls;
            while unusual != 0 {
                let (at, bit) = (base + unusual.trailing_zeros() as usize, unusual & unusual.wrapping_neg());
                unusual ^= bit;
                is_valid &=
                    masks.controls & inside & bit == 0 && (escaped & bit == 0 || self.is_escape(&text[at..]));
                if text.get(at).is_none_or(|byte| *byte == b'\n') {
                    count = self.note(count, base as u32, quotes & !inside & (bit - 1));
                    break 'line at;
                }
            }
            count = self.note(count, base as u32, quotes & !inside);
            base += BLOCK;
            if quotes == 0 && masks.backslashes >> 63 == carried {
                let (skipped, was_ascii) = lanes.skip(&text[base - 1..]);
                (base, is_ascii) = (base + skipped, is_ascii & was_ascii);
                carried = u64::from(text[base - 1] == b'\\');
            }
        };
        (self.count, self.is_ascii) = (count, is_ascii);
        is_valid
    }

    /// Writes eight at a time, wanted or not: a loop of the right length would be mispredicted every block.
    #[inline(always)]
    fn note(&mut self, count: usize, base: u32, mut ends: u64) -> usize {
        const STRIDE: usize = 8;
        let (mut at, total) = (count, count + ends.count_ones() as usize);
        while at < total {
            if self.ends.len() < at + STRIDE {
                self.make_room();
            }
            for slot in &mut self.ends[at..at + STRIDE] {
                *slot = base + ends.trailing_zeros();
                ends &= ends.wrapping_sub(1);
            }
            at += STRIDE;
        }
        total
    }

    #[cold]
    fn make_room(&mut self) {
        self.ends.resize(self.ends.len() + 1024, 0);
    }

    #[inline(never)]
    fn is_escape(&mut self, after_backslash: &[u8]) -> bool {
        self.has_disguises |= disguised(after_backslash).is_some();
        match after_backslash {
            [b'u', digits @ ..] => {
                digits.get(..4).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
            }
            other => matches!(other, [b'/' | b'b' | b'f' | b'r', ..]),
        }
    }
}

/// The character of an escape that need not have been one.
pub fn disguised(after_backslash: &[u8]) -> Option<u8> {
    let [b'u', b'0', b'0', high @ b'2'..=b'7', low, ..] = *after_backslash else { return None };
    Some((high - b'0') << 4 | char::from(low).to_digit(16)? as u8).filter(|byte| !b"\"\\".contains(byte))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn both(text: &[u8]) -> [(bool, Scan); 2] {
        [Scan::first_line, |scan: &mut Scan, text: &[u8]| scan.scan(text, Portable)].map(|read| {
            let mut scan = Scan::default();
            (read(&mut scan, text), scan)
        })
    }

    #[test]
    fn no_byte_hides_in_the_middle_of_a_long_string() {
        for (before, byte) in [b'x', b'\\'].into_iter().flat_map(|it| (0..=255).map(move |byte| (it, byte))) {
            let text = [&b"\""[..], &[b'x'; 200], &[before, byte], &[b'x'; 200], b"\"\n"].concat();
            let [native, portable] =
                both(&text).map(|(is_valid, it)| (is_valid, it.length, it.is_ascii, it.count));
            assert_eq!(native, portable, "{before} {byte}");
            let is_allowed = match before {
                b'x' => byte >= b' ' && !b"\"\\".contains(&byte),
                _ => b"\"\\/bfnrt".contains(&byte),
            };
            assert_eq!(native.0, is_allowed, "{before} {byte}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn every_processor_finds_what_a_plain_loop_finds(line in r#"([\\"]{1,3}|("n{0,9}){20}|n|té|[nt]{20}|([nt]{9}\\[nt"]){20}|\\u00e9){0,80} "#) {
            let (mut quotes, mut is_valid) = (Vec::new(), true);
            let mut bytes = line.bytes().zip(0..);
            while let Some((byte, at)) = bytes.next() {
                match byte {
                    b'"' => quotes.push(at),
                    b'\\' => is_valid &= bytes.next().is_some_and(|(next, _)| next != b' '),
                    _ => {}
                }
            }
            is_valid &= quotes.len() % 2 == 0;
            let ends: Vec<_> = quotes.into_iter().skip(1).step_by(2).collect();
            for (verdict, scan) in both(format!("{line}\n\"next\" \\x\n").as_bytes()) {
                prop_assert_eq!((verdict, scan.length, scan.is_ascii), (is_valid, line.len(), line.is_ascii()));
                prop_assert_eq!(scan.string_ends(), &ends);
            }
        }
    }
}
