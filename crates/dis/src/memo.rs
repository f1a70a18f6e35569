//! The lines of instructions that were printed before.

use wavesmith_isa::{Inst, Repeats};
use wavesmith_target::WaveSize;

/// Shorter lines are copied at this size, which takes no call, and cut back.
const USUAL_LINE: usize = 64;
/// When the lines take more than this, all are forgotten.
const MOST_TEXT: usize = 256 << 10;

#[derive(Clone, Copy, Default)]
struct Slot {
    start: u32,
    length: u16,
    /// The text depends on it. Nothing in an empty slot.
    wave_size: Option<WaveSize>,
}

/// What the printing of one [`Listing`](crate::Listing) carries from part to part. Each thread needs its own.
pub struct Memo {
    code_size: u64,
    lines: Repeats<Slot>,
    text: Vec<u8>,
}

impl Memo {
    pub(crate) fn new(code_size: u64) -> Memo {
        Memo {
            code_size,
            lines: Repeats::new(code_size, Slot::default()),
            text: Vec::new(),
        }
    }

    /// Appends the line of the instruction at the start of `code` if it is known, and gives the instruction's size.
    #[inline(always)]
    pub(crate) fn copy(
        &self,
        code: &[u8],
        wave_size: WaveSize,
        out: &mut Vec<u8>,
    ) -> Option<usize> {
        let (slot, size) = self.lines.find(code)?;
        (slot.wave_size == Some(wave_size)).then_some(())?;
        let (text, length) = (&self.text[slot.start as usize..], usize::from(slot.length));
        match text.first_chunk::<USUAL_LINE>() {
            Some(padded) if length <= USUAL_LINE => {
                let end = out.len() + length;
                out.extend_from_slice(padded);
                out.truncate(end);
            }
            _ => out.extend_from_slice(&text[..length]),
        }
        Some(size)
    }

    #[inline(always)]
    pub(crate) fn keep(&mut self, inst: &Inst, line: &[u8]) {
        if self.text.len() > MOST_TEXT {
            self.forget();
        }
        self.lines.keep(inst, || {
            let start = self.text.len() as u32;
            self.text.extend_from_slice(line);
            Slot {
                start,
                length: line.len() as u16,
                wave_size: Some(inst.isa().wave_size()),
            }
        });
    }

    #[cold]
    fn forget(&mut self) {
        self.lines = Repeats::new(self.code_size, Slot::default());
        self.text.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use wavesmith_isa::Isa;
    use wavesmith_target::Target;

    #[test]
    fn a_line_is_copied_only_within_its_wave_size_and_while_it_is_kept() {
        let isa = Isa::new(&Target::parse("gfx1030").unwrap());
        let code = [0, 0, 0x0c, 0x7d, 0, 0, 0, 0];
        let (mut memo, mut out) = (Memo::new(1 << 20), Vec::new());
        memo.keep(&isa.decode(&code).unwrap(), b"first");
        let other = isa.assemble("s_nop 0").unwrap();
        memo.keep(&other, &[b'x'; 100]);
        assert_eq!(memo.copy(&code, WaveSize::Wave64, &mut out), None);
        assert_eq!(memo.copy(&code, WaveSize::Wave32, &mut out), Some(4));
        assert_eq!(out, b"first");
        for _ in 0..MOST_TEXT / 100 + 1 {
            memo.keep(&other, &[b'x'; 100]);
        }
        assert_eq!(memo.copy(&code, WaveSize::Wave32, &mut out), None);
    }
}
