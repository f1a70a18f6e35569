//! Names as machine words: finding where one ends, and comparing two, without a loop over their bytes.

const ONES: u64 = u64::MAX / 255;
const HIGH_BITS: u64 = 0x80 * ONES;

/// The high bit of each byte that lies from `least` to `most`. The bytes have only seven bits, so no sum carries.
#[inline(always)]
const fn within(bytes: u64, least: u8, most: u8) -> u64 {
    (bytes + (0x80 - least as u64) * ONES) & !(bytes + (0x7f - most as u64) * ONES)
}

/// How many of eight bytes, from the first, are letters, digits, `_` or `.`.
#[inline(always)]
pub fn common_prefix(bytes: [u8; 8]) -> usize {
    let all = u64::from_le_bytes(bytes);
    let low = all & !HIGH_BITS;
    let letters = within(low | (0x20 * ONES), b'a', b'z');
    let common =
        letters | within(low, b'0', b'9') | within(low, b'_', b'_') | within(low, b'.', b'.');
    ((!common | all) & HIGH_BITS).trailing_zeros() as usize / 8
}

/// A name's length and its first and last bytes, which are all of a name of up to [`Ends::WHOLE`] bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ends {
    pub first: u64,
    pub last: u64,
    pub length: u32,
}

impl Ends {
    pub const WHOLE: usize = 16;

    #[inline(always)]
    pub const fn of(name: &[u8]) -> Ends {
        let (first, last) =
            if let (Some(first), Some(last)) = (name.first_chunk(), name.last_chunk()) {
                (u64::from_le_bytes(*first), u64::from_le_bytes(*last))
            } else if let (Some(first), Some(last)) = (name.first_chunk(), name.last_chunk()) {
                (
                    u32::from_le_bytes(*first) as u64,
                    u32::from_le_bytes(*last) as u64,
                )
            } else if let (Some(first), Some(last)) = (name.first(), name.last()) {
                (
                    *first as u64 | (name[name.len() / 2] as u64) << 8,
                    *last as u64,
                )
            } else {
                (0, 0)
            };
        Ends {
            first,
            last,
            length: name.len() as u32,
        }
    }

    /// The same for names that differ only in case. No two other characters of a name become one.
    #[inline(always)]
    pub const fn without_case(self) -> Ends {
        Ends {
            first: self.first | (0x20 * ONES),
            last: self.last | (0x20 * ONES),
            length: self.length,
        }
    }

    #[inline(always)]
    pub const fn hash(self, seed: u64) -> u64 {
        let product = (self.first ^ seed) as u128
            * (self.last ^ (self.length as u64) << 32 ^ 0x9e37_79b9_7f4a_7c15) as u128;
        product as u64 ^ (product >> 64) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prefix_ends_at_the_first_other_byte() {
        for byte in 0..=255u8 {
            for at in 0..8 {
                let mut bytes = *b"aZ09_.zA";
                bytes[at] = byte;
                let common = byte.is_ascii_alphanumeric() || b"_.".contains(&byte);
                assert_eq!(common_prefix(bytes), if common { 8 } else { at });
            }
        }
    }

    #[test]
    fn the_ends_hold_every_byte_of_a_short_name() {
        for length in 1..=Ends::WHOLE {
            let name = vec![b'a'; length];
            for at in 0..length {
                let mut other = name.clone();
                other[at] = b'b';
                assert_ne!(Ends::of(&name), Ends::of(&other));
            }
        }
    }
}
