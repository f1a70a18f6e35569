//! Bit fields of little-endian structures.

/// A run of at most 64 bits that does not cross an 8-byte boundary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bits {
    pub first: u16,
    pub width: u8,
}

/// The field that starts `shift` bits into the byte at `byte`.
pub(crate) const fn bits(byte: u16, shift: u16, width: u8) -> Bits {
    let first = byte * 8 + shift;
    assert!(first % 64 + width as u16 <= 64);
    Bits { first, width }
}

impl Bits {
    pub fn max(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }

    pub fn get(self, words: &[u64]) -> u64 {
        (words[usize::from(self.first / 64)] >> (self.first % 64)) & self.max()
    }

    /// The caller has checked that `value` fits.
    pub fn put(self, words: &mut [u64], value: u64) {
        let word = &mut words[usize::from(self.first / 64)];
        let shift = self.first % 64;
        *word = *word & !(self.max() << shift) | (value & self.max()) << shift;
    }
}

pub(crate) fn words_of<const WORDS: usize>(bytes: &[u8]) -> [u64; WORDS] {
    let (chunks, _) = bytes.as_chunks();
    std::array::from_fn(|index| u64::from_le_bytes(chunks[index]))
}

pub(crate) fn bytes_of<const BYTES: usize>(words: &[u64]) -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    for (chunk, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
        *chunk = word.to_le_bytes();
    }
    bytes
}
