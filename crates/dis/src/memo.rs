//! Copies the text of an instruction that was printed a little earlier, as over half of compiled code was.

use wavesmith_isa::{Inst, Style};

const SLOTS: usize = 4096;

#[derive(Clone, Copy, Default)]
struct Slot {
    words: u64,
    /// Where the text is in the output.
    start: u32,
    length: u16,
    /// The instruction's size and its wave size, on which the text also depends. Zero in an empty slot.
    shape: u16,
}

/// Serves one GPU, one style and one output, whose printed instructions must stay as they are.
#[derive(Default)]
pub(crate) struct Repeats(Vec<Slot>);

impl Repeats {
    #[inline]
    pub fn print(&mut self, inst: &Inst, style: Style, out: &mut Vec<u8>) {
        if inst.size() > 8 {
            return inst.print(style, out);
        }
        if self.0.is_empty() {
            self.0.resize(SLOTS, Slot::default());
        }
        let words = u64::from(inst.word(0)) | u64::from(inst.word(1)) << 32;
        let shape = inst.size() as u16 | inst.isa().wave_size() as u16;
        let slot = &mut self.0[(words.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize % SLOTS];
        if (slot.words, slot.shape) == (words, shape) {
            let start = slot.start as usize;
            return out.extend_from_within(start..start + usize::from(slot.length));
        }
        let start = out.len();
        inst.print(style, out);
        if let (Ok(length), Ok(start)) = ((out.len() - start).try_into(), start.try_into()) {
            *slot = Slot {
                words,
                start,
                length,
                shape,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use wavesmith_isa::Isa;
    use wavesmith_target::{Target, WaveSize};

    #[test]
    fn a_repeat_is_copied_only_within_its_wave_size() {
        let isa = Isa::new(&Target::parse("gfx1030").unwrap());
        let (mut repeats, mut out) = (Repeats::default(), Vec::new());
        for size in [WaveSize::Wave32, WaveSize::Wave32, WaveSize::Wave64] {
            let inst = isa.with_wave_size(size).decode(&[0, 0, 0x0c, 0x7d]);
            repeats.print(&inst.unwrap(), Style::Exact, &mut out);
            out.push(b'\n');
        }
        let text = String::from_utf8(out).unwrap();
        let results: Vec<_> = text.lines().map(|line| line.split(' ').nth(1)).collect();
        assert_eq!(results, [Some("vcc_lo,"), Some("vcc_lo,"), Some("vcc,")]);
    }
}
