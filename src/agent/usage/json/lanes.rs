//! What the scan asks of a block of bytes, and the answers that any processor can give.

pub const BLOCK: usize = 64;

/// A bit for each byte of a block.
pub struct Masks {
    pub quotes: u64,
    pub backslashes: u64,
    /// `n` and `t`, which with the other two make up nearly all escapes.
    pub letters: u64,
    pub controls: u64,
    pub is_ascii: bool,
}

pub trait Lanes: Copy {
    fn masks(self, block: &[u8; BLOCK]) -> Masks;

    /// Sets each bit that has an odd number of bits at or below it.
    fn parity(self, bits: u64) -> u64;

    /// A shortcut: the quotation marks of a block of ASCII that has no backslash and no control character.
    fn only_quotes(self, _block: &[u8; BLOCK]) -> Option<u64> {
        None
    }

    /// A shortcut: how many bytes after the first, in whole blocks, hold no control character, no end of a string
    /// and no escape but `\n`, `\t` and `\"`; and whether they are ASCII. A backslash in first place must be one
    /// that escapes.
    fn skip(self, _text: &[u8]) -> (usize, bool) {
        (0, true)
    }
}

/// Written so that the compiler can use whatever vectors the processor has.
#[derive(Clone, Copy)]
pub struct Portable;

impl Lanes for Portable {
    fn masks(self, block: &[u8; BLOCK]) -> Masks {
        Masks {
            quotes: mask(block, |byte| byte == b'"'),
            backslashes: mask(block, |byte| byte == b'\\'),
            letters: mask(block, |byte| (byte == b'n') | (byte == b't')),
            controls: mask(block, |byte| byte < b' '),
            is_ascii: block.is_ascii(),
        }
    }

    fn parity(self, bits: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
    }
}

fn mask(block: &[u8; BLOCK], holds: impl Fn(u8) -> bool) -> u64 {
    let flags: [u8; BLOCK] = std::array::from_fn(|index| u8::from(holds(block[index])));
    // The product gathers the low bits of eight bytes in its top byte.
    let gather = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, flags| mask << 8 | gather(flags))
}
