//! The lines of instructions that were printed before.

use wavesmith_isa::{Inst, Repeats};
use wavesmith_target::WaveSize;

/// Few lines are longer.
const USUAL: usize = 64;
/// When the lines take this many bytes, all are forgotten.
const MOST_TEXT: usize = 2 << 20;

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
            .get_or_insert_with(|| Lines::new(self.code_size))
    }
}

pub(crate) struct Lines {
    code_size: u64,
    /// Where a line starts in `text`, and its length, which is zero in an empty slot.
    places: Repeats<(u32, u8)>,
    text: Vec<u8>,
}

impl Lines {
    fn new(code_size: u64) -> Lines {
        Lines {
            code_size,
            places: Repeats::new(code_size, (0, 0)),
            text: Vec::with_capacity(MOST_TEXT.min(2 * code_size as usize)),
        }
    }

    /// Appends the line of the instruction at the start of `code` if it is known, and gives the instruction's size.
    #[inline(always)]
    pub fn copy(&self, code: &[u8], out: &mut Vec<u8>) -> Option<usize> {
        let (&(start, length @ 1..), size) = self.places.find(code)? else {
            return None;
        };
        let (line, end) = (
            &self.text[start as usize..],
            out.len() + usize::from(length),
        );
        // A copy of fixed size takes no call.
        match line.first_chunk::<USUAL>() {
            Some(padded) if usize::from(length) <= USUAL => out.extend_from_slice(padded),
            _ => out.extend_from_slice(&line[..length.into()]),
        }
        out.truncate(end);
        Some(size)
    }

    /// Keeps the line, unless it is long.
    #[inline(always)]
    pub fn keep(&mut self, inst: &Inst, line: &[u8]) {
        if self.text.len() + line.len() > MOST_TEXT {
            *self = Lines::new(self.code_size);
        }
        if let Ok(length) = line.len().try_into()
            && let Some(slot) = self.places.slot_for(inst)
        {
            *slot = (self.text.len() as u32, length);
            self.text.extend_from_slice(line);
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
        lines.keep(&isa.decode(&other).unwrap(), &[b'x'; 256]);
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
