//! The bytes that LLVM lists beside a disassembled instruction: those of its text, not those that it read.

use super::{Line, Style};
use crate::Inst;
use crate::operand::constant;
use crate::parse::{self, Note};
use crate::rules::Rules;
use crate::tables::ShapeParts;
use wavesmith_isa_tables::Kind;

impl Inst {
    /// Appends its text in [`Style::Llvm`], if it has any. Returns what `llvm-mc -disassemble -show-encoding` shows
    /// beside that text: the instruction without the bits that the text loses.
    #[inline]
    pub fn print_listed(&self, out: &mut Vec<u8>) -> Option<Inst> {
        let start = out.len();
        if !self.print_instruction(Style::Llvm, out) {
            return None;
        }
        // Nothing is lost if the exact text is the same, and printing that is much quicker than reading this.
        let end = out.len();
        let mut exact = Line::new(out, Style::Exact, None);
        self.write(&mut exact);
        let loses_nothing = exact.printable
            && self.is_plain(self.form(), self.shape(), &exact)
            && out[start..end] == out[end..];
        out.truncate(end);
        Some(if loses_nothing {
            *self
        } else {
            self.read_back(&out[start..])
        })
    }

    #[inline(never)]
    fn read_back(&self, text: &[u8]) -> Inst {
        let note = Note {
            waived: Rules::ALL,
            ..Note::default()
        };
        if let Some(again) = parse::encode_as(self, text, &note) {
            let mut inst = again.inst;
            // It keeps a pattern's bits whole, even those that it does not print.
            for pattern in self
                .shape()
                .modifiers()
                .iter()
                .filter(|it| it.kind() == Kind::Swizzle)
            {
                pattern
                    .field
                    .set(&mut inst.words, pattern.field.get(&self.words));
            }
            return inst;
        }
        let (mut inst, shape) = (*self, self.shape());
        if self.second == 0 && self.literal_words == 0 && shape.extra_words.width == 0 {
            let expressed = inst
                .words
                .zip(shape.expressed, |word, expressed| word & expressed);
            inst.words = expressed.zip(
                self.form()
                    .base
                    .zip(shape.expressed, |base, expressed| base & !expressed),
                |a, b| a | b,
            );
        }
        for operand in shape
            .positional()
            .iter()
            .filter(|operand| constant::llvm_makes_literal(self, operand))
        {
            operand.field.set(&mut inst.words, constant::LITERAL);
        }
        inst
    }
}
