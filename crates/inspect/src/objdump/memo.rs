//! The text of instructions that were printed before, by their bytes.
//!
//! Three in four instructions of a compiled library repeat an earlier one, and copying its text costs a fraction of
//! decoding and printing it.

use wavesmith_isa::Inst;

use super::disassembly::COMMENT_COLUMN;

/// For each of the two sizes. More would not stay in the processor's caches.
const MAX_SLOTS: usize = 2048;
/// A slot for every so many bytes of code, so that a small file does not pay for a large table.
const CODE_PER_SLOT: u64 = 128;

/// One line of the processor's cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Slot {
    /// Padded up to the comment.
    pub text: [u8; COMMENT_COLUMN],
    /// The state of `s_set_vgpr_msb` that it was printed in; `None` while the slot is empty.
    high_bits: Option<u8>,
    pub high_bits_after: u8,
}

/// Even places are for instructions of one word, odd ones for those of two.
pub(super) struct Memo {
    /// Apart from the slots, since the next instruction's place waits for them, and so they must be near at hand.
    keys: Vec<u64>,
    slots: Vec<Slot>,
}

impl Memo {
    pub fn new(code_size: u64) -> Memo {
        let count = 2
            * (code_size / CODE_PER_SLOT)
                .clamp(1, MAX_SLOTS as u64)
                .next_power_of_two() as usize;
        Memo {
            keys: vec![0; count],
            slots: vec![
                Slot {
                    text: [0; COMMENT_COLUMN],
                    high_bits: None,
                    high_bits_after: 0
                };
                count
            ],
        }
    }

    #[inline]
    fn place(&self, key: u64, size: usize) -> usize {
        ((key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize & (self.keys.len() - 2))
            | (size / 8)
    }

    /// The text and the size of the instruction at the start of `code`.
    #[inline]
    pub fn find(&self, code: &[u8], high_bits: u8) -> Option<(&Slot, usize)> {
        let two_words = u64::from_le_bytes(*code.first_chunk()?);
        let one_word = u64::from(two_words as u32);
        let (short, long) = (self.place(one_word, 4), self.place(two_words, 8));
        // Sizes alternate at random, so choose without a branch.
        let is_short = self.keys[short] == one_word;
        let (place, key, size) =
            std::hint::select_unpredictable(is_short, (short, one_word, 4), (long, two_words, 8));
        let slot = &self.slots[place];
        (self.keys[place] == key && slot.high_bits == Some(high_bits)).then_some((slot, size))
    }

    /// Remembers the start of a line, if that is all of the instruction's text and depends only on its bytes.
    #[inline]
    pub fn keep(&mut self, inst: &Inst, line: &[u8], high_bits: u8, high_bits_after: u8) {
        let Some((text, [b'/', b'/', ..])) = line.split_first_chunk() else {
            return;
        };
        // A scale load is one instruction with the matrix instruction after it, if there is one.
        let depends_on_next =
            text.starts_with(b"\tv_mfma_ld_scale") || text.starts_with(b"\tv_wmma_ld_scale");
        if inst.size() <= 8 && inst.branch_offset().is_none() && !depends_on_next {
            let key = u64::from(inst.word(0)) | u64::from(inst.word(1)) << 32;
            let place = self.place(key, inst.size());
            self.keys[place] = key;
            self.slots[place] = Slot {
                text: *text,
                high_bits: Some(high_bits),
                high_bits_after,
            };
        }
    }
}
