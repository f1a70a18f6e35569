//! The text that `llvm-mc -filetype=asm` prints: each statement after macro expansion, with expressions worked out.

use std::ops::Range;

use wavesmith_isa::{FixupKind, Inst, Parsed, Style};
use wavesmith_object::elf::ELFOSABI_AMDGPU_HSA;

use crate::Listing;
use crate::assembler::Assembler;
use crate::diagnostic::Result;
use crate::expr::{ExprId, Value, push_name};
use crate::scan::{Cursor, Word};
use crate::symbols::SymbolId;

/// Comments start this far into a line, not counting its leading tab.
const COMMENT_COLUMN: usize = 40;

/// Appends one line for a decoded instruction, as llvm-mc prints it. Returns false, and appends nothing, if LLVM has no text for it.
pub fn list_instruction(inst: &Inst, listing: Listing, out: &mut Vec<u8>) -> bool {
    out.push(b'\t');
    let start = out.len();
    if !inst.print_instruction(Style::Llvm, out) {
        out.pop();
        return false;
    }
    // LLVM shows the bytes of its text, which are not always those that it read.
    let bytes = if listing.encodings {
        inst.llvm_encoding()
    } else {
        Vec::new()
    };
    end_line(&bytes, 0..0, listing, start, out);
    true
}

/// Adds the encoding to the text from `start`, with `A` for the bytes that a fixup will fill.
fn end_line(bytes: &[u8], late: Range<usize>, listing: Listing, start: usize, out: &mut Vec<u8>) {
    if listing.encodings {
        out.resize((start + COMMENT_COLUMN).max(out.len() + 1), b' ');
        out.extend_from_slice(b"; encoding: [");
        for (index, byte) in bytes.iter().enumerate() {
            let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
            match late.contains(&index) {
                true => out.extend_from_slice(b"A,"),
                false => {
                    out.extend_from_slice(&[b'0', b'x', digit(byte >> 4), digit(byte & 15), b','])
                }
            }
        }
        out.pop();
        out.push(b']');
    }
    out.push(b'\n');
}

impl Assembler<'_, '_> {
    #[inline(always)]
    pub fn is_listing(&self) -> bool {
        self.options.listing.is_some()
    }

    pub fn list_target(&mut self) {
        if let Some(target) = self.machine.target.filter(|_| self.is_listing())
            && self.machine.os_abi() == ELFOSABI_AMDGPU_HSA
        {
            let line = format!("\t.amdgcn_target \"{}\"\n", self.machine.full_name(target));
            self.out.printed.extend(line.bytes());
        }
    }

    pub fn list_label(&mut self, symbol: SymbolId) {
        if self.is_listing() {
            push_name(&mut self.out.printed, self.symbols.name(symbol));
            self.out.printed.extend_from_slice(b":\n");
        }
    }

    #[cold]
    pub fn list_assignment(&mut self, name: Word, value: Value) {
        self.out.printed.extend_from_slice(b".set ");
        push_name(&mut self.out.printed, name.text);
        self.out.printed.extend_from_slice(b", ");
        self.expressions
            .print(value, &self.symbols, &mut self.out.printed);
        self.out.printed.push(b'\n');
    }

    #[cold]
    pub fn list_integer(&mut self, size: u8, value: Value) {
        let name = ["\t.byte\t", "\t.short\t", "\t.long\t", "\t.quad\t"][size.ilog2() as usize];
        self.out.printed.extend(name.bytes());
        self.expressions
            .print(value, &self.symbols, &mut self.out.printed);
        self.out.printed.push(b'\n');
    }

    pub fn list_parsed(&mut self, parsed: &Parsed) {
        let (listing, out) = (
            self.options.listing.unwrap_or_default(),
            &mut self.out.printed,
        );
        out.push(b'\t');
        let start = out.len();
        let Some(fixup) = parsed.fixup else {
            if !parsed.inst.print_instruction(Style::Llvm, out) {
                parsed.inst.print(Style::Exact, out);
            }
            return end_line(parsed.inst.bytes(), 0..0, listing, start, out);
        };
        let (expression, mut operand) = (ExprId(fixup.expression), Vec::new());
        self.expressions
            .print(Value::Late(expression), &self.symbols, &mut operand);
        let (size, kind) = match (fixup.kind, self.expressions.is_pc_relative(expression)) {
            (FixupKind::Branch, _) => (2, "fixup_si_sopp_br"),
            (FixupKind::Offset24, _) => (3, "offset_24"),
            (FixupKind::Literal32, true) => (4, "FK_PCRel_4"),
            (FixupKind::Literal32, false) => (4, "FK_Data_4"),
            (FixupKind::Literal64, true) => (8, "FK_PCRel_8"),
            (FixupKind::Literal64, false) => (8, "FK_Data_8"),
        };
        let offset = usize::from(fixup.offset);
        parsed.inst.print_symbolic(Style::Llvm, &operand, out);
        end_line(
            parsed.inst.bytes(),
            offset..offset + size,
            listing,
            start,
            out,
        );
        if listing.encodings {
            let value = String::from_utf8_lossy(&operand);
            let line = format!(
                "{:COMMENT_COLUMN$};   fixup A - offset: {offset}, value: {value}, kind: {kind}\n",
                ""
            );
            out.extend(line.bytes());
        }
    }

    /// Has the directive being read show `value` for the expression at `span`.
    #[cold]
    pub fn echo_as(&mut self, span: Range<usize>, value: Value) {
        let mut text = Vec::new();
        self.expressions.print(value, &self.symbols, &mut text);
        self.echoes.get_or_insert_default().push((span, text));
    }

    /// Has `read` read the rest of the directive `name`, and shows it in the listing if there is one.
    #[inline]
    pub fn echoed<'t>(
        &mut self,
        cursor: &mut Cursor<'t>,
        name: Word,
        read: impl FnOnce(&mut Self, &mut Cursor<'t>) -> Result,
    ) -> Result {
        self.echoes = self.is_listing().then(Vec::new);
        let outcome = read(self, cursor).and_then(|()| cursor.expect_end());
        if let (Some(echoes), Ok(())) = (self.echoes.take(), &outcome) {
            self.echo(name, cursor, echoes);
        }
        outcome
    }

    /// Prints the statement from `name` to the cursor as it was written, but for its expressions.
    #[cold]
    fn echo(&mut self, name: Word, cursor: &Cursor, echoes: Vec<(Range<usize>, Vec<u8>)>) {
        let out = &mut self.out.printed;
        out.push(b'\t');
        out.extend_from_slice(name.text);
        let mut copied = Cursor::new(cursor.text, name.span().end).start();
        let end = cursor.at.min(cursor.text.len());
        if copied < end && cursor.text[copied] != b'\n' {
            out.push(if name.text.starts_with(b".amd") || name.text[0] != b'.' {
                b' '
            } else {
                b'\t'
            });
        } else {
            copied = name.span().end;
        }
        for (span, text) in echoes {
            out.extend_from_slice(cursor.text.get(copied..span.start).unwrap_or_default());
            out.extend(text);
            copied = span.end;
        }
        out.extend_from_slice(
            cursor
                .text
                .get(copied..end)
                .unwrap_or_default()
                .trim_ascii_end(),
        );
        out.push(b'\n');
    }
}
