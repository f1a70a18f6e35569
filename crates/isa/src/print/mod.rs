//! An instruction as text.

mod exact;
mod line;
mod lossy;
mod plain;
mod portable;

pub(crate) use line::Line;

use crate::decode::KEPT;
use crate::tables::ShapeParts;
use crate::{FieldDefaults, Inst, operand, rules};
use wavesmith_isa_tables::{Allow, Form, Shape, Trait};

/// How an instruction is printed. The text has no indentation and no line feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// What LLVM's disassembler prints, lost bits and all.
    Llvm,
    /// Text that parses back to the same bytes, with a trailing `;@` note where syntax cannot say a bit.
    Exact,
    /// Text that llvm-mc 22 (with `+real-true16` from gfx11) encodes exactly, or else `.long` and a comment.
    Portable,
}

impl Inst {
    /// Appends its text, which is `.long` when the style has no way to say it.
    #[inline]
    pub fn print(&self, style: Style, out: &mut Vec<u8>) {
        if !self.try_print(style, None, out) {
            self.print_as_data(out);
        }
    }

    /// Appends its text with `expression` in place of the branch offset, the literal or a prefetch's offset.
    /// Returns false, having appended nothing, when the style would need `.long`.
    pub fn print_symbolic(&self, style: Style, expression: &[u8], out: &mut Vec<u8>) -> bool {
        self.try_print(style, Some(expression), out)
    }

    /// Appends its text and returns true, unless the style would need `.long`.
    pub fn print_instruction(&self, style: Style, out: &mut Vec<u8>) -> bool {
        self.try_print(style, None, out)
    }

    /// The same, with the real register in a `/* */` comment after each that `s_set_vgpr_msb` redirects.
    /// `msb` is the low byte of that instruction's operand.
    pub fn print_redirected(&self, style: Style, msb: u8, out: &mut Vec<u8>) -> bool {
        self.print_line(Line {
            msb,
            ..Line::new(out, style, None)
        })
    }

    /// Whether [`Style::Llvm`] has text for it. [`Inst::print_instruction`] tells the same while it prints.
    pub fn llvm_decodes(&self) -> bool {
        self.try_print(Style::Llvm, None, &mut Vec::new())
    }

    #[inline]
    fn try_print(&self, style: Style, symbol: Option<&[u8]>, out: &mut Vec<u8>) -> bool {
        self.print_line(Line::new(out, style, symbol))
    }

    fn print_line(&self, mut line: Line) -> bool {
        let (start, style) = (line.out.len(), line.style);
        let (form, shape) = (self.form(), self.shape());
        self.write_as(form, shape, &mut line);
        line.printable &= style != Style::Portable || !portable::llvm_differs(self);
        let printed = line.printable
            && (style == Style::Llvm
                || self.is_plain(form, shape, &line)
                || exact::complete(self, &mut line));
        if !printed {
            line.out.truncate(start);
        }
        printed
    }

    /// Whether the text surely says every bit: the usual case, told without parsing it.
    #[inline(always)]
    fn is_plain(&self, form: &Form, shape: &Shape, line: &Line) -> bool {
        // Portable text has no note to change the dialect's defaults.
        let isa = match line.style {
            Style::Exact => self.isa,
            _ => self.isa.with_defaults(FieldDefaults::default()),
        };
        let (mut base, mut expressed) = (isa.base(form, shape), shape.expressed);
        if let Some([_, second]) = self.halves() {
            base = base.zip(second.form().base, |a, b| a | b);
            expressed = expressed.zip(second.shape().expressed, |a, b| a | b);
        }
        let fields = KEPT[usize::from(shape.words)];
        let all_expressed = self.words.agrees(
            base,
            fields.zip(expressed, |field, expressed| field & !expressed),
        );
        let mut legal = true;
        rules::check(self, line.scalars, &mut |_, _| legal = false);
        line.faithful && all_expressed && legal && !shape.has(Trait::Ambiguous)
    }

    fn write(&self, line: &mut Line) {
        self.write_as(self.form(), self.shape(), line);
    }

    /// With its own form and shape, which the usual line looks up only once.
    #[inline(always)]
    fn write_as(&self, form: &Form, shape: &Shape, line: &mut Line) {
        match self.halves() {
            None => self.write_half(form, shape, line),
            Some(halves) => write_dual(halves, line),
        }
    }

    #[inline(always)]
    fn write_half(&self, form: &Form, shape: &Shape, line: &mut Line) {
        line.text(form.printed);
        let has_source_modifiers = !self
            .words
            .zip(shape.source_modifier_bits, |word, flags| word & flags)
            .is_zero();
        let (mut comma, usual) = (false, !has_source_modifiers && line.msb == 0);
        for operand in shape.positional() {
            if usual && plain::print(self, operand, comma, line) {
                comma = true;
                continue;
            }
            if operand.allows(Allow::Optional) && operand::is_left_out(self, operand) {
                continue;
            }
            if comma {
                line.str(", ");
            } else {
                line.byte(b' ');
            }
            operand::print(self, operand, has_source_modifiers, line);
            comma = !operand.allows(Allow::NoComma);
        }
        if shape.always_prints != 0 || !self.words.agrees(form.base, shape.modifier_bits) {
            for modifier in shape.modifiers() {
                operand::modifier::print(self, modifier, line);
            }
        }
    }

    #[cold]
    fn print_as_data(&self, out: &mut Vec<u8>) {
        for index in 0..usize::from(self.length) {
            let separator = if index == 0 { ".long " } else { ", " };
            out.extend_from_slice(format!("{separator}{:#010x}", self.word(index)).as_bytes());
        }
        out.extend_from_slice(b" ; ");
        self.write(&mut Line::new(out, Style::Exact, None));
    }
}

#[inline(never)]
fn write_dual(halves: [Inst; 2], line: &mut Line) {
    for (half, before) in halves.iter().zip(["", " :: "]) {
        line.str(before);
        half.write_half(half.form(), half.shape(), line);
    }
}
