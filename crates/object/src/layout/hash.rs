//! The two hash tables through which a loader finds dynamic symbols.

use crate::notes::Style;

pub(crate) fn gnu_hash(name: &[u8]) -> u32 {
    name.iter().fold(5381u32, |hash, &byte| {
        hash.wrapping_mul(33).wrapping_add(u32::from(byte))
    })
}

fn sysv_hash(name: &[u8]) -> u32 {
    let step = |hash: u32, &byte: &u8| {
        let hash = (hash << 4).wrapping_add(u32::from(byte));
        hash ^ (hash >> 24 & 0xf0)
    };
    name.iter().fold(0, step) & 0x0fff_ffff
}

fn put_words(out: &mut [u8], words: impl IntoIterator<Item = u32>) {
    super::put_all(out, words.into_iter().map(u32::to_le_bytes));
}

/// The dimensions of `.gnu.hash`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct GnuShape {
    pub buckets: u32,
    pub bloom_words: u32,
    pub bloom_shift: u32,
}

impl GnuShape {
    /// lld's choice: four symbols to a bucket, and twelve bits of the filter to a symbol.
    pub fn new(defined: usize, style: &Style) -> Self {
        Self {
            buckets: style.gnu_buckets.unwrap_or(defined as u32 / 4).max(1),
            bloom_words: style
                .bloom_words
                .unwrap_or((defined * 12 / 64 + 1).next_power_of_two() as u32)
                .max(1),
            bloom_shift: style.bloom_shift.unwrap_or(26),
        }
    }

    pub fn size(self, defined: usize) -> u64 {
        16 + 8 * u64::from(self.bloom_words) + 4 * (u64::from(self.buckets) + defined as u64)
    }

    /// `hashes` are those of the symbols from index `first` on, which lie in the order of their buckets.
    pub fn write(self, first: u32, hashes: &[u32], out: &mut [u8]) {
        let (header, rest) = out.split_at_mut(16);
        put_words(
            header,
            [self.buckets, first, self.bloom_words, self.bloom_shift],
        );
        let (bloom, rest) = rest.split_at_mut(8 * self.bloom_words as usize);
        let (buckets, chains) = rest
            .as_chunks_mut::<4>()
            .0
            .split_at_mut(self.buckets as usize);
        for (index, &hash) in hashes.iter().enumerate() {
            for bit in [hash % 64, hash.wrapping_shr(self.bloom_shift) % 64] {
                bloom[8 * (hash / 64 % self.bloom_words) as usize + bit as usize / 8] |=
                    1 << (bit % 8);
            }
            let bucket = hash % self.buckets;
            if buckets[bucket as usize] == [0; 4] {
                buckets[bucket as usize] = (first + index as u32).to_le_bytes();
            }
            let ends_chain = hashes
                .get(index + 1)
                .is_none_or(|next| next % self.buckets != bucket);
            chains[index] = (hash & !1 | u32::from(ends_chain)).to_le_bytes();
        }
    }
}

/// The number of buckets of `.hash` for a table of `symbols` entries, the null symbol included.
pub(crate) fn sysv_buckets(symbols: usize, style: &Style) -> u32 {
    style.hash_buckets.unwrap_or(symbols as u32).max(1)
}

/// `names` are those of the symbols from index 1 on.
pub(crate) fn write_sysv<'a>(
    bucket_count: u32,
    names: impl ExactSizeIterator<Item = &'a [u8]>,
    out: &mut [u8],
) {
    put_words(out, [bucket_count, names.len() as u32 + 1]);
    let (buckets, chains) = out[8..]
        .as_chunks_mut::<4>()
        .0
        .split_at_mut(bucket_count as usize);
    for (index, name) in (1u32..).zip(names) {
        chains[index as usize] = std::mem::replace(
            &mut buckets[(sysv_hash(name) % bucket_count) as usize],
            index.to_le_bytes(),
        );
    }
}
