//! An instruction statement: the instruction set parses it, and this places its bytes and its fixup.

mod anchors;
mod memo;

use wavesmith_isa::{FixupKind, Isa, Parsed};
use wavesmith_object::elf::SHF_EXECINSTR;
use wavesmith_target::WaveSize;

use crate::Dialect;
use crate::diagnostic::{Error, Help, Result};
use crate::directives::Directive;
use crate::expr::{Dependence, ExprId, Value};
use crate::finish::Field;
use crate::scan::{Cursor, Word};
use crate::sections::{GapKind, Position};
use crate::source::Site;
use crate::source::input::{Frame, Kind};
use crate::unit::Unit;
use anchors::Anchors;
use memo::{Encoded, Memo};

/// What is kept from one instruction to the next.
#[derive(Default)]
pub struct Instructions {
    memo: Memo,
    pub anchors: Anchors,
    /// How many branches to labels have been read.
    branches: u32,
    pub next_branch_is_unpadded: bool,
    /// See [`Assembly::wave_sizes`](crate::Assembly::wave_sizes).
    pub wave_sizes: Vec<(Position, WaveSize)>,
    /// Where each instruction is written, if a source map is wanted.
    pub sites: Vec<(Position, Site)>,
}

impl Instructions {
    #[inline(always)]
    pub fn read(
        &mut self,
        unit: &mut Unit,
        isa: Isa,
        cursor: &mut Cursor,
        mnemonic: Word,
    ) -> Result {
        let size = isa.wave_size();
        if unit.scope.sections.out().wave_size.replace(size) != Some(size) {
            self.wave_sizes.push((unit.scope.sections.here(), size));
        }
        if !unit.scope.sections.out().data.len().is_multiple_of(4) {
            unit.warn_if_misaligned(mnemonic);
        }
        let text = &cursor.text[mnemonic.start..];
        if !unit.watches_instructions()
            && let Some(known) =
                self.memo
                    .recall(isa, text, &unit.scope.tokens, &unit.scope.symbols)
        {
            cursor.at = mnemonic.start + usize::from(known.end);
            unit.scope.machine.note_registers(known.registers);
            unit.row_for_data();
            unit.scope.sections.out().push_instruction(&known.inst);
            return Ok(());
        }
        self.parse_instruction(unit, isa, cursor, mnemonic)
    }

    fn parse_instruction(
        &mut self,
        unit: &mut Unit,
        isa: Isa,
        cursor: &mut Cursor,
        mnemonic: Word,
    ) -> Result {
        let text = &cursor.text[mnemonic.start..];
        unit.scope.expressions.depend_on.set(Dependence::Nothing);
        let parsed = match isa.parse(text, &mut unit.scope) {
            Ok(parsed) => parsed,
            Err(error) => return Err(unit.instruction_error(error, cursor.text, mnemonic)),
        };
        cursor.at = mnemonic.start + parsed.end;
        let registers = parsed.inst.register_ends();
        unit.scope.machine.note_registers(registers);
        if parsed.fixup.is_some() || parsed.warning.is_some() || unit.watches_instructions() {
            return self.unusual_instruction(unit, &parsed, cursor, mnemonic);
        }
        let (inst, dependence) = (parsed.inst, unit.scope.expressions.depend_on.get());
        if let (Ok(end), false) = (parsed.end.try_into(), dependence == Dependence::More) {
            let symbols = (dependence == Dependence::Constants).then_some(&unit.scope.symbols);
            self.memo.remember(
                text,
                Encoded {
                    inst,
                    registers,
                    end,
                },
                symbols,
            );
        }
        unit.row_for_data();
        unit.scope.sections.out().push_instruction(&inst);
        Ok(())
    }

    fn unusual_instruction(
        &mut self,
        unit: &mut Unit,
        parsed: &Parsed,
        cursor: &Cursor,
        mnemonic: Word,
    ) -> Result {
        if let Some(fixup) = parsed.fixup {
            let operand = mnemonic.start + fixup.position as usize;
            let field = match fixup.kind {
                FixupKind::Literal32 => Field::Literal(4),
                FixupKind::Literal64 => Field::Literal(8),
                FixupKind::Offset24 => Field::Offset24,
                FixupKind::Branch if matches!(unit.input.top().kind, Kind::Replacement) => {
                    Field::Branch(None)
                }
                FixupKind::Branch => {
                    let ordinal = self.branches;
                    self.branches += 1;
                    if let Some(text) = unit
                        .options
                        .far_branches
                        .as_ref()
                        .and_then(|all| all.get(&ordinal))
                    {
                        return unit.replace_branch(
                            text,
                            Cursor::new(cursor.text, operand).rest(),
                            mnemonic,
                        );
                    }
                    Field::Branch(Some(ordinal))
                }
            };
            let mut position = unit.scope.sections.here();
            position.offset += u64::from(fixup.offset);
            let site = unit.input.site(operand);
            self.anchors
                .check_use(&unit.scope, &parsed.inst, ExprId(fixup.expression), site);
            unit.add_fixup(position, field, ExprId(fixup.expression), site);
        }
        if let Some(warning) = parsed.warning {
            unit.input.warn(mnemonic.error(warning));
        }
        if unit.options.source_map {
            let site = unit.input.site(mnemonic.start);
            self.sites.push((unit.scope.sections.here(), site));
        }
        if unit.scope.printer.is_listing() {
            let expression = parsed.fixup.map(|fixup| ExprId(fixup.expression));
            let operand = expression.map(|it| unit.scope.text_of(Value::Late(it)));
            let is_relative =
                expression.is_some_and(|it| unit.scope.expressions.is_pc_relative(it));
            unit.scope
                .printer
                .instruction(parsed, &operand.unwrap_or_default(), is_relative);
        }
        unit.row_for_instruction(mnemonic.start);
        unit.scope.sections.out().push_instruction(&parsed.inst);
        if let Some(fixup) = parsed.fixup.filter(|fixup| fixup.kind == FixupKind::Branch) {
            self.pad_branch(unit, ExprId(fixup.expression), mnemonic);
        }
        Ok(())
    }

    /// gfx10.1 takes a branch wrongly when its offset is 0x3f, so the layout may have to put a no-op after it.
    fn pad_branch(&mut self, unit: &mut Unit, target: ExprId, mnemonic: Word) {
        let exempt = std::mem::take(&mut self.next_branch_is_unpadded);
        if !exempt && unit.scope.machine.faulty_branch_offset().is_some() {
            let site = unit.input.site(mnemonic.start);
            unit.scope
                .sections
                .add_gap(GapKind::AfterBranch { target }, site);
        }
    }
}

impl Unit<'_, '_> {
    #[inline(always)]
    fn watches_instructions(&self) -> bool {
        self.options.source_map | self.scope.printer.is_listing() | self.lines.describes_source
    }

    /// Warns once for each section. After a gap, the offset is not known yet.
    #[cold]
    fn warn_if_misaligned(&mut self, mnemonic: Word) {
        if let Some(offset) = self.scope.sections.known_offset()
            && self.options.dialect == Dialect::Native
            && self.scope.sections.current_section().attributes.flags & SHF_EXECINSTR != 0
            && !std::mem::replace(&mut self.scope.sections.out().is_misaligned, true)
        {
            let message = format!(
                "this instruction is at offset {offset:#x}, and a GPU runs only those at multiples of 4"
            );
            let help = "put `.p2align 2` after the data above it";
            self.input.warn(mnemonic.error(message).help(help));
        }
    }

    fn replace_branch(&mut self, replacement: &str, operand: Word, mnemonic: Word) -> Result {
        let source = self.input.top().text.clone();
        let filled = replacement.replace("\\target", &String::from_utf8_lossy(operand.text));
        let text =
            (self.input).expansion(|buffer| buffer.substitute(&source, mnemonic.start, &filled));
        self.input
            .enter(Frame::new(text, Kind::Replacement), mnemonic)
    }

    /// Adds what only the assembler knows: why an expression has no value, and the names of directives.
    #[cold]
    fn instruction_error(&mut self, mut error: Error, text: &[u8], mnemonic: Word) -> Error {
        error.span = mnemonic.start + error.span.start..mnemonic.start + error.span.end;
        if let Some(expression) = error.deferred
            && let Value::Late(expression) = self.scope.fold(Value::Late(ExprId(expression)))
            && let Err(mut reason) = self.scope.demand(expression, text, error.span.clone())
        {
            // `vO` for `v0` is an undefined symbol too, and then the parser's own help is the better one.
            reason.help = error.help.take().or(reason.help.take());
            return reason;
        }
        if !error.unknown_mnemonic {
            return error;
        }
        let dotted = [b".", mnemonic.text].concat();
        let help = if Directive::named(&dotted).is_some() {
            Some(format!("did you mean `.{mnemonic}`?"))
        } else if Cursor::new(text, mnemonic.span().end).at_end() && error.help.is_none() {
            Some(format!("a label needs a colon: `{mnemonic}:`"))
        } else {
            None
        };
        error.maybe_help(help)
    }
}
