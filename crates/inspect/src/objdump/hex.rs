//! Hexadecimal for the listing's inner loop, eight digits at a time in one register.

const ONES: u64 = 0x0101_0101_0101_0101;

/// `letters` is the distance from the character after `9` to the letter for ten.
#[inline]
fn digits(value: u32, letters: u8) -> [u8; 8] {
    // Spread the eight nibbles over eight bytes.
    let mut spread = u64::from(value);
    spread = (spread | spread << 16) & 0x0000_ffff_0000_ffff;
    spread = (spread | spread << 8) & 0x00ff_00ff_00ff_00ff;
    spread = (spread | spread << 4) & (15 * ONES);
    let above_nine = (spread + 6 * ONES) >> 4 & ONES;
    (spread + u64::from(b'0') * ONES + above_nine * u64::from(letters)).to_be_bytes()
}

#[inline]
pub(super) fn upper(value: u32) -> [u8; 8] {
    digits(value, b'A' - b':')
}

/// Appends at least `width` digits, and at most 16.
#[inline]
fn push(out: &mut Vec<u8>, value: u64, width: usize, letters: u8) {
    let count = width
        .max((64 - value.leading_zeros() as usize).div_ceil(4))
        .max(1);
    let first = value << (64 - 4 * count);
    // A copy of fixed size is a single store; the surplus is cut off again.
    let end = out.len() + count;
    out.extend_from_slice(
        [
            digits((first >> 32) as u32, letters),
            digits(first as u32, letters),
        ]
        .as_flattened(),
    );
    out.truncate(end);
}

#[inline]
pub(super) fn push_upper(out: &mut Vec<u8>, value: u64, width: usize) {
    push(out, value, width, b'A' - b':');
}

#[inline]
pub(super) fn push_lower(out: &mut Vec<u8>, value: u64, width: usize) {
    push(out, value, width, b'a' - b':');
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_standard_library() {
        for value in [0, 9, 10, 0xabc_def0, 0x0123_4567_89ab_cdef, u64::MAX] {
            let mut out = Vec::new();
            super::push_upper(&mut out, value, 12);
            super::push_lower(&mut out, value, 0);
            assert_eq!(out, format!("{value:012X}{value:x}").as_bytes());
        }
    }
}
