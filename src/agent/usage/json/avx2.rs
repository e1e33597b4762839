//! The scan's questions, answered 32 bytes to an instruction.

use std::arch::x86_64::*;

use super::lanes::{BLOCK, Lanes, Masks};

/// Exists only on a processor that has AVX2, BMI1, POPCNT and PCLMULQDQ.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    #[inline]
    pub fn detect() -> Option<Self> {
        let is_able = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("pclmulqdq");
        is_able.then_some(Self(()))
    }
}

impl Lanes for Avx2 {
    #[inline(always)]
    fn masks(self, block: &[u8; BLOCK]) -> Masks {
        // SAFETY: `self` proves the feature.
        unsafe { masks(block) }
    }

    #[inline(always)]
    fn parity(self, bits: u64) -> u64 {
        // SAFETY: `self` proves the feature.
        unsafe {
            _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1), 0))
                as u64
        }
    }

    #[inline(always)]
    fn only_quotes(self, block: &[u8; BLOCK]) -> Option<u64> {
        // SAFETY: `self` proves the feature.
        unsafe { only_quotes(block) }
    }

    #[inline(always)]
    fn skip(self, text: &[u8]) -> (usize, bool) {
        // SAFETY: `self` proves the feature.
        unsafe { skip(text) }
    }
}

/// The first 32 bytes, which must be there.
#[target_feature(enable = "avx2")]
#[inline]
fn load(bytes: &[u8]) -> __m256i {
    // SAFETY: the slice has just been checked to hold the 32 bytes, and the load needs no alignment.
    unsafe { _mm256_loadu_si256(bytes[..32].as_ptr().cast()) }
}

#[target_feature(enable = "avx2")]
#[inline]
fn all(byte: u8) -> __m256i {
    _mm256_set1_epi8(byte as i8)
}

#[target_feature(enable = "avx2")]
#[inline]
fn equal(half: __m256i, byte: u8) -> __m256i {
    _mm256_cmpeq_epi8(half, all(byte))
}

#[target_feature(enable = "avx2")]
#[inline]
fn bits(low: __m256i, high: __m256i) -> u64 {
    u64::from(_mm256_movemask_epi8(low) as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32
}

#[target_feature(enable = "avx2")]
#[inline]
fn masks(block: &[u8; BLOCK]) -> Masks {
    let (low, high) = (load(block), load(&block[32..]));
    let letters = |half| _mm256_or_si256(equal(half, b'n'), equal(half, b't'));
    let controls = |half| equal(_mm256_max_epu8(half, all(0x1F)), 0x1F);
    Masks {
        quotes: bits(equal(low, b'"'), equal(high, b'"')),
        backslashes: bits(equal(low, b'\\'), equal(high, b'\\')),
        letters: bits(letters(low), letters(high)),
        controls: bits(controls(low), controls(high)),
        is_ascii: _mm256_movemask_epi8(_mm256_or_si256(low, high)) == 0,
    }
}

#[target_feature(enable = "avx2")]
#[inline]
fn only_quotes(block: &[u8; BLOCK]) -> Option<u64> {
    let (low, high) = (load(block), load(&block[32..]));
    // The comparison is signed, so what is not ASCII lies below the space too.
    let is_odd = _mm256_cmpgt_epi8(all(b' '), _mm256_min_epi8(low, high));
    let is_backslash = _mm256_or_si256(equal(low, b'\\'), equal(high, b'\\'));
    (_mm256_movemask_epi8(_mm256_or_si256(is_odd, is_backslash)) == 0)
        .then(|| bits(equal(low, b'"'), equal(high, b'"')))
}

#[target_feature(enable = "avx2")]
#[inline]
fn skip(text: &[u8]) -> (usize, bool) {
    // Each of the three at the place of its low four bits. No byte that is looked up can equal the rest.
    const ESCAPES: &[u8; 32] = b"\xff\xff\"\xfft\xff\xff\xff\xff\xff\xff\xff\xff\xffn\xff\
                                 \xff\xff\"\xfft\xff\xff\xff\xff\xff\xff\xff\xff\xffn\xff";
    // Flipping bit 1 puts the quotation mark next to the controls, and bit 7 makes the order signed.
    const FLIP: u8 = 0x82;
    // Hidden from the compiler, which would otherwise build them again for every block, and invert every test.
    let [escapes, flip, last_event, backslash] =
        *std::hint::black_box(&[load(ESCAPES), all(FLIP), all(b'"' ^ FLIP), all(b'\\')]);
    let every_byte = std::hint::black_box(-1);
    let calm = |bytes, before| {
        let is_usual_escape = _mm256_cmpeq_epi8(_mm256_shuffle_epi8(escapes, bytes), bytes);
        let is_text = _mm256_cmpgt_epi8(_mm256_xor_si256(bytes, flip), last_event);
        _mm256_blendv_epi8(is_text, is_usual_escape, _mm256_cmpeq_epi8(before, backslash))
    };
    let (mut skipped, mut seen) = (0, _mm256_setzero_si256());
    while let Some(window) = text[skipped..].first_chunk::<{ BLOCK + 1 }>() {
        let (low, high) = (load(&window[1..]), load(&window[33..]));
        if _mm256_movemask_epi8(_mm256_and_si256(calm(low, load(window)), calm(high, load(&window[32..]))))
            != every_byte
        {
            break;
        }
        (skipped, seen) = (skipped + BLOCK, _mm256_or_si256(seen, _mm256_or_si256(low, high)));
    }
    (skipped, _mm256_movemask_epi8(seen) == 0)
}
