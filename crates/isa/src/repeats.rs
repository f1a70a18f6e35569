//! Finds what was made of an instruction by its bytes alone.
//!
//! Three in four instructions of a compiled library repeat an earlier one, and copying its text costs a fraction of
//! decoding and printing it.

use crate::Inst;

/// For each of the two sizes. More would not stay in the processor's caches.
const MAX_SLOTS: u64 = 2048;
/// A slot for every so many bytes of code, so that a small file does not pay for a large table.
const CODE_PER_SLOT: u64 = 128;

/// A value for each of some recent instructions of one GPU.
pub struct Repeats<T> {
    /// Apart from the slots, since the next instruction's place waits for them, and so they must be near at hand.
    keys: Vec<u64>,
    /// Even places are for instructions of one word, odd ones for those of two.
    slots: Vec<T>,
}

impl<T: Copy> Repeats<T> {
    /// The caller has to tell `empty` from the values that it keeps.
    pub fn new(code_size: u64, empty: T) -> Repeats<T> {
        let slots = (code_size / CODE_PER_SLOT).clamp(1, MAX_SLOTS);
        let count = 2 * slots.next_power_of_two() as usize;
        Repeats {
            keys: vec![0; count],
            slots: vec![empty; count],
        }
    }

    #[inline]
    fn place(&self, key: u64, size: usize) -> usize {
        let hash = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize;
        hash & (self.keys.len() - 2) | (size / 8)
    }

    /// The value and the size of the instruction at the start of `code`. The value may be the empty one.
    #[inline]
    pub fn find(&self, code: &[u8]) -> Option<(&T, usize)> {
        let two_words = u64::from_le_bytes(*code.first_chunk()?);
        let one_word = u64::from(two_words as u32);
        let (short, long) = (self.place(one_word, 4), self.place(two_words, 8));
        // Sizes alternate at random, so choose without a branch.
        let is_short = self.keys[short] == one_word;
        let (place, key, size) =
            std::hint::select_unpredictable(is_short, (short, one_word, 4), (long, two_words, 8));
        (self.keys[place] == key).then(|| (&self.slots[place], size))
    }

    /// Where to put an instruction's value. `None` if it is long, or is a branch, whose text depends on its place.
    #[inline]
    pub fn slot_for(&mut self, inst: &Inst) -> Option<&mut T> {
        let is_the_same_anywhere =
            inst.is_simple() || inst.branch_offset().is_none() && !inst.may_start_another();
        let key = (inst.size() <= 8 && is_the_same_anywhere).then(|| inst.words.first_pair())?;
        let place = self.place(key, inst.size());
        self.keys[place] = key;
        Some(&mut self.slots[place])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Isa;
    use wavesmith_target::Target;

    #[test]
    fn an_instruction_that_can_start_a_longer_one_is_not_kept() {
        let isa = Isa::new(&Target::parse("gfx950").unwrap());
        let scaled =
            "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[12:19], v[0:3], v20, v21";
        let long = isa.assemble(scaled).unwrap();
        let start = isa.decode(&long.bytes()[..8]).unwrap();
        let other = isa.assemble("v_fma_f32 v0, v1, v2, v3").unwrap();
        let mut repeats = Repeats::new(1 << 20, 0);
        assert_eq!(repeats.slot_for(&start), None);
        *repeats.slot_for(&other).unwrap() = 2;
        assert_eq!(repeats.find(long.bytes()), None);
        assert_eq!(repeats.find(other.bytes()), Some((&2, 8)));
    }
}
