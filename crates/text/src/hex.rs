//! Hexadecimal for the inner loops of listings, sixteen digits at a time.

/// The distance from the character after `9` to the letter for ten.
const UPPER: u8 = b'A' - b':';
const LOWER: u8 = b'a' - b':';

/// Every x86-64 processor has SSE2, so there is nothing to choose at run time.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn digits(value: u64, letters: u8) -> [u8; 16] {
    use std::arch::x86_64::*;
    // SAFETY: these need only SSE2 and touch no memory, and any sixteen bytes are an array.
    unsafe {
        let bytes = _mm_cvtsi64_si128(value.swap_bytes() as i64);
        let pairs = _mm_unpacklo_epi8(_mm_srli_epi16(bytes, 4), bytes);
        let nibbles = _mm_and_si128(pairs, _mm_set1_epi8(15));
        let above_nine = _mm_cmpgt_epi8(nibbles, _mm_set1_epi8(9));
        let gaps = _mm_and_si128(above_nine, _mm_set1_epi8(letters as i8));
        std::mem::transmute(_mm_add_epi8(
            _mm_add_epi8(nibbles, _mm_set1_epi8(b'0' as i8)),
            gaps,
        ))
    }
}

#[cfg(not(target_arch = "x86_64"))]
use portable_digits as digits;

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn portable_digits(value: u64, letters: u8) -> [u8; 16] {
    const ONES: u64 = u64::MAX / 255;
    let eight = |word: u32| {
        // Spread the eight nibbles over eight bytes.
        let mut spread = u64::from(word);
        spread = (spread | spread << 16) & 0x0000_ffff_0000_ffff;
        spread = (spread | spread << 8) & 0x00ff_00ff_00ff_00ff;
        spread = (spread | spread << 4) & (15 * ONES);
        let above_nine = (spread + 6 * ONES) >> 4 & ONES;
        u128::from(spread + u64::from(b'0') * ONES + above_nine * u64::from(letters))
    };
    (eight((value >> 32) as u32) << 64 | eight(value as u32)).to_be_bytes()
}

/// Two little-endian words, each after a blank.
#[inline(always)]
pub fn two_words(bytes: [u8; 8]) -> [u8; 18] {
    let digits = digits(u64::from_le_bytes(bytes).rotate_left(32), UPPER);
    let mut text = [b' '; 18];
    text[1..9].copy_from_slice(&digits[..8]);
    text[10..].copy_from_slice(&digits[8..]);
    text
}

/// Appends at least `width` digits, and at most 16.
#[inline(always)]
fn push(out: &mut Vec<u8>, value: u64, width: usize, letters: u8) {
    let count = width
        .max((64 - value.leading_zeros() as usize).div_ceil(4))
        .max(1);
    // A copy of fixed size is a single store; the surplus is cut off again.
    let end = out.len() + count;
    out.extend_from_slice(&digits(value << (64 - 4 * count), letters));
    out.truncate(end);
}

#[inline(always)]
pub fn push_upper(out: &mut Vec<u8>, value: u64, width: usize) {
    push(out, value, width, UPPER);
}

#[inline]
pub fn push_lower(out: &mut Vec<u8>, value: u64, width: usize) {
    push(out, value, width, LOWER);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_agree_with_the_standard_library() {
        let turned = (0..16).map(|turn| 0x0123_4567_89ab_cdef_u64.rotate_left(4 * turn));
        for value in turned.chain([0, 9, 10, 0xabc_def0, u64::MAX]) {
            let mut out = Vec::new();
            push_upper(&mut out, value, 12);
            push_lower(&mut out, value, 0);
            out.extend(two_words(value.to_le_bytes()));
            out.extend(portable_digits(value, UPPER));
            out.extend(portable_digits(value, LOWER));
            let (low, high) = (value as u32, value >> 32);
            let expected =
                format!("{value:012X}{value:x} {low:08X} {high:08X}{value:016X}{value:016x}");
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }
}
