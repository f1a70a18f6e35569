//! The lines of instructions that were printed before.

use wavesmith_isa::{Inst, Repeats};
use wavesmith_target::WaveSize;

/// Room for the lines that come most often, `s_delay_alu` and matrix instructions among them.
const SLOT_SIZE: usize = 80;

/// What the printing of one [`Listing`](crate::Listing) carries from part to part. Each thread needs its own.
pub struct Memo {
    code_size: u64,
    /// For each wave size, since an instruction's text depends on it.
    lines: [Option<Lines>; 2],
}

impl Memo {
    pub(crate) fn new(code_size: u64) -> Memo {
        Memo {
            code_size,
            lines: [None, None],
        }
    }

    pub(crate) fn for_wave_size(&mut self, size: WaveSize) -> &mut Lines {
        self.lines[usize::from(size == WaveSize::Wave64)]
            .get_or_insert_with(|| Lines(Repeats::new(self.code_size, [0; SLOT_SIZE])))
    }
}

/// A slot is a line, and in its last byte the line's length, which is zero while it is empty.
pub(crate) struct Lines(Repeats<[u8; SLOT_SIZE]>);

impl Lines {
    /// Appends the line of the instruction at the start of `code` if it is known, and gives the instruction's size.
    #[inline(always)]
    pub fn copy(&self, code: &[u8], out: &mut Vec<u8>) -> Option<usize> {
        let (slot @ [.., length @ 1..=u8::MAX], size) = self.0.find(code)? else {
            return None;
        };
        // A copy of fixed size takes no call.
        let end = out.len() + usize::from(*length);
        out.extend_from_slice(slot);
        out.truncate(end);
        Some(size)
    }

    /// Keeps the line, unless it is long.
    #[inline(always)]
    pub fn keep(&mut self, inst: &Inst, line: &[u8]) {
        if let Some(slot) = (line.len() < SLOT_SIZE)
            .then(|| self.0.slot_for(inst))
            .flatten()
        {
            slot[..line.len()].copy_from_slice(line);
            slot[SLOT_SIZE - 1] = line.len() as u8;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use wavesmith_isa::Isa;
    use wavesmith_target::Target;

    #[test]
    fn a_line_is_copied_only_if_it_was_kept_in_the_same_wave_size() {
        let isa = Isa::new(&Target::parse("gfx1030").unwrap());
        let (mut memo, mut out) = (Memo::new(1 << 20), Vec::new());
        let (code, other) = (
            [0, 0, 0x0c, 0x7d, 0, 0, 0, 0],
            [0, 0, 0x80, 0xbf, 0, 0, 0, 0],
        );
        let lines = memo.for_wave_size(WaveSize::Wave32);
        lines.keep(&isa.decode(&code).unwrap(), b"short");
        lines.keep(&isa.decode(&other).unwrap(), &[b'x'; SLOT_SIZE]);
        assert_eq!(lines.copy(&[0; 8], &mut out), None);
        assert_eq!(lines.copy(&other, &mut out), None);
        assert_eq!(lines.copy(&code, &mut out), Some(4));
        assert_eq!(
            memo.for_wave_size(WaveSize::Wave64).copy(&code, &mut out),
            None
        );
        assert_eq!(out, b"short");
    }
}
