//! Sets of bytes, whose runs are measured sixteen bytes at a time.
//!
//! A loop over single bytes ends at a place that the processor cannot predict, which costs more than a short word does.

use wide::{bytemuck, u8x16};

/// The bytes of some inclusive ranges. As a constant, it compiles to a comparison or two for each range.
#[derive(Clone, Copy, Debug)]
pub struct ByteClass<const N: usize>(pub [(u8, u8); N]);

pub const SPACE: ByteClass<1> = ByteClass([(b' ', b' ')]);
/// What stands for itself between double quotes: all of ASCII but control characters, `"` and `\`.
pub const QUOTABLE: ByteClass<3> = ByteClass([(b' ', b'!'), (b'#', b'['), (b']', b'~')]);

impl<const N: usize> ByteClass<N> {
    pub const fn contains(self, byte: u8) -> bool {
        let (mut index, mut found) = (0, false);
        while index < N {
            found |= self.0[index].0 <= byte && byte <= self.0[index].1;
            index += 1;
        }
        found
    }

    /// How many bytes at the start of `text` are in the class. This is for the rest of a source, which is long.
    #[inline(always)]
    pub fn span(self, text: &[u8]) -> usize {
        self.first(text, false)
    }

    /// The offset of the first byte that is in the class, or else the length of `text`; also for long texts.
    #[inline(always)]
    pub fn find(self, text: &[u8]) -> usize {
        self.first(text, true)
    }

    /// Whether all bytes are in the class. This is for names, which may be short.
    #[inline(always)]
    pub fn has_all(self, text: &[u8]) -> bool {
        let is_inside = |block| self.wanted(block, false) == 0;
        // The last bytes overlap others.
        if let Some(&last) = text.last_chunk() {
            text.as_chunks().0.iter().all(|&block| is_inside(block)) && is_inside(last)
        } else if let Some((&front, &back)) = text.first_chunk::<8>().zip(text.last_chunk()) {
            is_inside(bytemuck::cast([front, back]))
        } else {
            text.iter().all(|&byte| self.contains(byte))
        }
    }

    #[inline(always)]
    fn first(self, text: &[u8], member: bool) -> usize {
        let mut rest = text;
        while let Some((&block, after)) = rest.split_first_chunk() {
            if let offset @ ..16 = self.first_in(block, member) {
                return text.len() - rest.len() + offset;
            }
            rest = after;
        }
        text.len() - rest.len() + rest.len().min(self.first_in(padded(rest), member))
    }

    #[inline(always)]
    fn first_in(self, block: [u8; 16], member: bool) -> usize {
        self.wanted(block, member).trailing_zeros() as usize
    }

    /// A bit for each byte that is a member, or for each that is none.
    #[inline(always)]
    fn wanted(self, block: [u8; 16], member: bool) -> u16 {
        let (block, mut members) = (u8x16::from_array(block), u8x16::splat(0));
        for (low, high) in self.0 {
            let above = block - u8x16::splat(low);
            members |= match high - low {
                0 => block.simd_eq(u8x16::splat(low)),
                width => above.min(u8x16::splat(width)).simd_eq(above),
            };
        }
        let members = members.to_bitmask() as u16;
        if member { members } else { !members }
    }
}

/// The last bytes of a text, as a block. It is kept out of the loops, which seldom come so far.
#[cold]
#[inline(never)]
fn padded(tail: &[u8]) -> [u8; 16] {
    let mut block = [0; 16];
    block[..tail.len()].copy_from_slice(tail);
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_where_a_loop_over_its_bytes_does() {
        let class = ByteClass([(b'a', b'z'), (0, 0), (0xf0, 0xff)]);
        let (members, others): (Vec<u8>, Vec<u8>) = (0..=255).partition(|&it| class.contains(it));
        assert_eq!(members.len(), 26 + 1 + 16);
        let mut random = fastrand::Rng::with_seed(1);
        for (length, after) in (0..50).flat_map(|length| (0..20).map(move |it| (length, it))) {
            let mut text = |run: &[u8], rest: &[u8]| -> Vec<u8> {
                let sets = [run].repeat(length).into_iter().chain([rest].repeat(after));
                sets.map(|set| set[random.usize(..set.len())]).collect()
            };
            assert_eq!(class.span(&text(&members, &others)), length);
            assert_eq!(class.find(&text(&others, &members)), length);
            assert_eq!(class.has_all(&text(&members, &others)), after == 0);
            assert_eq!(class.has_all(&text(&others, &members)), length == 0);
        }
    }
}
