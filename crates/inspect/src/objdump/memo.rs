//! The text of instructions that were printed before.

use wavesmith_isa::{Inst, Repeats};

use super::disassembly::COMMENT_COLUMN;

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

pub(super) struct Memo(Repeats<Slot>);

impl Memo {
    pub fn new(code_size: u64) -> Memo {
        let empty = Slot {
            text: [0; COMMENT_COLUMN],
            high_bits: None,
            high_bits_after: 0,
        };
        Memo(Repeats::new(code_size, empty))
    }

    /// The text and the size of the instruction at the start of `code`.
    #[inline]
    pub fn find(&self, code: &[u8], high_bits: u8) -> Option<(&Slot, usize)> {
        let found = self.0.find(code);
        found.filter(|(slot, _)| slot.high_bits == Some(high_bits))
    }

    /// Remembers the start of a line, if that is all of the instruction's text.
    #[inline]
    pub fn keep(&mut self, inst: &Inst, line: &[u8], high_bits: u8, high_bits_after: u8) {
        if let Some((&text, [b'/', b'/', ..])) = line.split_first_chunk()
            && let Some(slot) = self.0.slot_for(inst)
        {
            *slot = Slot {
                text,
                high_bits: Some(high_bits),
                high_bits_after,
            };
        }
    }
}
