//! Decimal numbers as text, without the formatting machinery.

const ONES: u64 = u64::MAX / 255;

#[inline]
pub fn push(out: &mut Vec<u8>, mut value: u64) {
    if value < 10 {
        return out.push(b'0' + value as u8);
    }
    let mut digits = [0; 20];
    let count = value.ilog10() as usize + 1;
    for digit in digits[..count].iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
    // A copy of fixed size takes no call.
    let end = out.len() + count;
    out.extend_from_slice(&digits);
    out.truncate(end);
}

pub fn push_signed(out: &mut Vec<u8>, value: i64) {
    out.extend((value < 0).then_some(b'-'));
    push(out, value.unsigned_abs());
}

/// The value and the count of the digits at the start of `bytes`, found without a branch.
#[inline(always)]
pub fn read(bytes: &[u8; 8]) -> (u64, usize) {
    let digits = u64::from_le_bytes(*bytes) ^ (u64::from(b'0') * ONES);
    // Adding 0x76 takes all but a digit to the top bit. Only a byte that has that bit already can carry into the next.
    let others = (digits.wrapping_add(0x76 * ONES) | digits) & (0x80 * ONES);
    let count = others.trailing_zeros() / 8;
    // Join neighbours: digits into pairs, those into fours, and those into the number.
    let mut value = digits.unbounded_shl(64 - 8 * count);
    value = (value * 10 + (value >> 8)) & 0x00ff_00ff_00ff_00ff;
    value = (value * 100 + (value >> 16)) & 0x0000_ffff_0000_ffff;
    value = (value * 10_000 + (value >> 32)) & 0xffff_ffff;
    (value, count as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_the_standard_library_does() {
        for value in [0, 9, 10, -1, 1234567890123, i64::MIN, i64::MAX] {
            let mut out = Vec::new();
            push_signed(&mut out, value);
            push(&mut out, value as u64);
            assert_eq!(out, format!("{value}{}", value as u64).as_bytes());
        }
    }

    #[test]
    fn digits_are_read_up_to_any_other_byte() {
        for (count, other) in (0..=8).flat_map(|count| (0..=255u8).map(move |it| (count, it))) {
            for number in ["99999999", "01234567"].map(|digits| &digits[..count]) {
                let mut bytes = [b'9'; 9];
                bytes[..count].copy_from_slice(number.as_bytes());
                bytes[count] = if other.is_ascii_digit() { b',' } else { other };
                let expected = (number.parse().unwrap_or(0), count);
                assert_eq!(read(bytes.first_chunk().unwrap()), expected);
            }
        }
    }
}
