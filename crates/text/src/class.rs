//! Sets of bytes, whose runs are measured sixteen bytes at a time.
//!
//! A loop over single bytes ends at a place that the processor cannot predict, which costs more than a short word does.

use wide::{bytemuck, u8x16};

/// The bytes of some inclusive ranges. As a constant, it compiles to a comparison or two for each range.
#[derive(Clone, Copy, Debug)]
pub struct ByteClass<const N: usize>(pub [(u8, u8); N]);

impl<const N: usize> ByteClass<N> {
    pub const fn contains(self, byte: u8) -> bool {
        let (mut index, mut found) = (0, false);
        while index < N {
            found |= self.0[index].0 <= byte && byte <= self.0[index].1;
            index += 1;
        }
        found
    }

    /// How many bytes at the start of `text` are in the class.
    #[inline(always)]
    pub fn span(self, text: &[u8]) -> usize {
        self.first(text, false)
    }

    /// The offset of the first byte that is in the class, or else the length of `text`.
    #[inline(always)]
    pub fn find(self, text: &[u8]) -> usize {
        self.first(text, true)
    }

    #[inline(always)]
    fn first(self, text: &[u8], member: bool) -> usize {
        let mut at = 0;
        while let Some(&block) = text[at..].first_chunk() {
            if let wanted @ 1.. = self.wanted(block, member) {
                return at + wanted.trailing_zeros() as usize;
            }
            at += block.len();
        }
        // The rest overlaps bytes that were passed already.
        let offset = |block| self.wanted(block, member).trailing_zeros() as usize;
        match (
            text.last_chunk::<16>(),
            text.first_chunk::<8>().zip(text.last_chunk::<8>()),
        ) {
            (Some(&block), _) => text.len() + offset(block) - 16,
            (None, Some((&front, &back))) => match offset(bytemuck::cast([front, back])) {
                in_front @ ..8 => in_front,
                in_back => text.len() + in_back - 16,
            },
            _ => (text.iter().take_while(|&&it| self.contains(it) != member)).count(),
        }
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
        }
    }
}
