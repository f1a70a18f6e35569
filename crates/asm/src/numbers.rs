//! Numbers as bytes: LEB128, and what fits a field.

/// Appends a LEB128 number of at least `width` bytes.
pub fn push_leb128(out: &mut Vec<u8>, mut value: i64, signed: bool, width: usize) {
    for written in 1.. {
        let byte = value as u8 & 0x7f;
        value = if signed {
            value >> 7
        } else {
            (value as u64 >> 7) as i64
        };
        let sign = if signed && byte & 0x40 != 0 { -1 } else { 0 };
        if value == sign && written >= width {
            return out.push(byte);
        }
        out.push(byte | 0x80);
    }
}

pub fn leb128_size(value: i64, signed: bool) -> u64 {
    let bits = match signed {
        true => 65 - (value ^ (value >> 63)).leading_zeros(),
        false => 64 - value.leading_zeros(),
    };
    bits.max(1).div_ceil(7).into()
}

/// Whether a field of `bits` bits can hold a value, read as signed or as unsigned.
#[inline]
pub fn fits(value: i64, bits: u32) -> bool {
    bits >= 64 || (-(1 << (bits - 1))..1 << bits).contains(&value)
}

/// The message for a value that fails [`fits`].
pub fn does_not_fit(value: i64, bits: u32) -> String {
    let (least, most) = (-(1i64 << (bits - 1)), (1i64 << bits) - 1);
    format!("{value} ({value:#x}) does not fit {bits} bits; the range is {least} to {most}")
}
