//! Makes a giant line small, by checking and dropping the ends of its long strings.

/// What is kept of a string, and of one that comes when half the room is used.
const KEPT: usize = 128 * 1024;
const KEPT_WHEN_CROWDED: usize = 256;
/// Dropped bytes are checked for UTF-8 in pieces of about this size.
const PIECE: usize = 4096;

pub struct Abridger {
    line: Vec<u8>,
    room: usize,
    place: Place,
    /// How much more of the present string is kept.
    allowance: usize,
    dropped: Option<Vec<u8>>,
    is_damaged: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Outside,
    InString,
    AfterBackslash,
    /// So many digits are still to come.
    InHex(u8),
}

impl Abridger {
    pub fn new(room: usize) -> Self {
        Self { line: Vec::new(), room, place: Place::Outside, allowance: 0, dropped: None, is_damaged: false }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.is_damaged = self.is_damaged || bytes.iter().try_for_each(|byte| self.take(*byte)).is_none();
    }

    /// `None` if the line was not JSON, or is too large even so.
    pub fn finish(self) -> Option<Vec<u8>> {
        (!self.is_damaged && self.place == Place::Outside).then_some(self.line)
    }

    fn take(&mut self, byte: u8) -> Option<()> {
        let starts_character = self.place == Place::InString && byte & 0xC0 != 0x80;
        self.place = match (self.place, byte) {
            (Place::Outside, b'"') => {
                self.allowance = if self.line.len() < self.room / 2 { KEPT } else { KEPT_WHEN_CROWDED };
                Place::InString
            }
            (Place::Outside, _) | (Place::InString, b'"') => Place::Outside,
            (Place::InString, b'\\') => Place::AfterBackslash,
            (Place::InString, b' '..) => Place::InString,
            (Place::AfterBackslash, b'u') => Place::InHex(4),
            (Place::AfterBackslash, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => {
                Place::InString
            }
            (Place::InHex(1), _) if byte.is_ascii_hexdigit() => Place::InString,
            (Place::InHex(left), _) if byte.is_ascii_hexdigit() => Place::InHex(left - 1),
            _ => return None,
        };
        let has_closed = self.place == Place::Outside;
        if starts_character && self.allowance == 0 {
            let dropped = self.dropped.get_or_insert_default();
            if has_closed || dropped.len() >= PIECE {
                simdutf8::basic::from_utf8(dropped).ok()?;
                dropped.clear();
            }
        }
        self.dropped.take_if(|_| has_closed);
        self.allowance = self.allowance.saturating_sub(1);
        let (kept, limit) = self.dropped.as_mut().map_or((&mut self.line, self.room), |it| (it, 2 * PIECE));
        kept.push(byte);
        (kept.len() <= limit).then_some(())
    }
}
