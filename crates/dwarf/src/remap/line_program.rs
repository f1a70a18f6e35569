//! `.debug_line`: each row whose distance from the one before has changed is encoded afresh.

use gimli::constants::*;

use super::cursor::{Cursor, push_sleb, push_uleb};
use super::{Edge, Moved, Remapper, reordered};
use crate::{Result, SectionKind};

/// The part of a program's header that says how rows are packed.
struct Packing<'a> {
    instruction_size: u64,
    line_base: i64,
    line_range: u64,
    first_special: u64,
    operand_counts: &'a [u8],
}

/// The advancing instructions that directly precede a row, and so may be replaced together with it.
#[derive(Default)]
struct Step {
    start: usize,
    bytes: u64,
    lines: i64,
}

const END_SEQUENCE: [u8; 3] = [0, 1, DW_LNE_end_sequence.0];

impl<'a> Packing<'a> {
    /// Reads the header, leaving `unit` at the first instruction.
    fn read(unit: &mut Cursor<'a>, offset_size: usize) -> Result<Self> {
        let version = unit.fixed(2)?.value;
        if !(2..=5).contains(&version) {
            return Err(unit.error(format_args!("version {version} is not known")));
        }
        unit.bytes(if version >= 5 { 2 } else { 0 })?;
        let length = unit.fixed(offset_size)?.value;
        let mut header = unit.part(length)?;
        let instruction_size = u64::from(header.byte()?);
        header.bytes(if version >= 4 { 2 } else { 1 })?;
        let (line_base, line_range, first_special) = (
            i64::from(header.byte()? as i8),
            u64::from(header.byte()?),
            u64::from(header.byte()?),
        );
        if instruction_size == 0
            || line_range == 0
            || first_special <= u64::from(DW_LNS_fixed_advance_pc.0)
        {
            return Err(header.error("the header's parameters are not usable"));
        }
        Ok(Self {
            instruction_size,
            line_base,
            line_range,
            first_special,
            operand_counts: header.bytes(first_special - 1)?,
        })
    }

    /// What `DW_LNS_const_add_pc` adds, in instructions.
    fn constant_step(&self) -> u64 {
        (255 - self.first_special) / self.line_range
    }

    fn special(&self, instructions: u64, lines: i64) -> Option<u8> {
        let line = u64::try_from(lines.checked_sub(self.line_base)?)
            .ok()
            .filter(|&line| line < self.line_range)?;
        u8::try_from(
            instructions
                .checked_mul(self.line_range)?
                .checked_add(line + self.first_special)?,
        )
        .ok()
    }

    /// The shortest instructions that advance so far and add a row, which is also what assemblers choose.
    fn encode(&self, bytes: u64, mut lines: i64, ends_sequence: bool) -> Vec<u8> {
        let mut out = Vec::new();
        let (instructions, rest) = (bytes / self.instruction_size, bytes % self.instruction_size);
        if rest != 0 {
            out.extend([DW_LNS_fixed_advance_pc.0, rest as u8, 0]);
        }
        let far = lines != 0 && (ends_sequence || self.special(0, lines).is_none());
        if far {
            out.push(DW_LNS_advance_line.0);
            push_sleb(&mut out, std::mem::take(&mut lines));
        }
        let advance = |out: &mut Vec<u8>| {
            out.push(DW_LNS_advance_pc.0);
            push_uleb(out, instructions);
        };
        if ends_sequence {
            match instructions {
                0 => {}
                _ if instructions == self.constant_step() => out.push(DW_LNS_const_add_pc.0),
                _ => advance(&mut out),
            }
            out.extend(END_SEQUENCE);
        } else if instructions == 0 && lines == 0 {
            out.push(DW_LNS_copy.0);
        } else if let Some(opcode) = self.special(instructions, lines) {
            out.push(opcode);
        } else if let Some(opcode) = instructions
            .checked_sub(self.constant_step())
            .and_then(|rest| self.special(rest, lines))
        {
            out.extend([DW_LNS_const_add_pc.0, opcode]);
        } else {
            advance(&mut out);
            out.push(
                self.special(0, lines)
                    .filter(|_| !far)
                    .unwrap_or(DW_LNS_copy.0),
            );
        }
        out
    }
}

impl<'a> Remapper<'a, '_> {
    pub(super) fn line_programs(&mut self) -> Result<()> {
        let mut section = self.cursor(SectionKind::Line, 0);
        while !section.is_done() {
            let (length, mut unit) = section.unit()?;
            self.edits.keep_length(length);
            let packing = Packing::read(&mut unit, length.size)?;
            self.line_program(unit, &packing)?;
        }
        Ok(())
    }

    fn line_program(&mut self, mut program: Cursor<'a>, packing: &Packing) -> Result<()> {
        // The address register at the start of `step`; nothing in a sequence for code that was dropped.
        let mut address: Option<Moved> = None;
        let mut step = Step {
            start: program.at,
            ..Step::default()
        };
        while !program.is_done() {
            let opcode = DwLns(program.byte()?);
            let mut row = None;
            let mut advance = |instructions: u64, lines: i64| {
                step.bytes = step
                    .bytes
                    .wrapping_add(instructions.wrapping_mul(packing.instruction_size));
                step.lines = step.lines.wrapping_add(lines);
            };
            match opcode {
                _ if u64::from(opcode.0) >= packing.first_special => {
                    let packed = u64::from(opcode.0) - packing.first_special;
                    advance(
                        packed / packing.line_range,
                        packing.line_base + (packed % packing.line_range) as i64,
                    );
                    row = Some(Edge::Start);
                }
                gimli::DW_LNS_copy => row = Some(Edge::Start),
                gimli::DW_LNS_advance_pc
                | gimli::DW_LNS_advance_line
                | gimli::DW_LNS_const_add_pc
                | gimli::DW_LNS_fixed_advance_pc => {
                    match opcode {
                        gimli::DW_LNS_advance_pc => advance(program.uleb()?.value, 0),
                        gimli::DW_LNS_advance_line => advance(0, program.sleb()?),
                        gimli::DW_LNS_const_add_pc => advance(packing.constant_step(), 0),
                        _ => step.bytes = step.bytes.wrapping_add(program.fixed(2)?.value),
                    }
                    continue;
                }
                DwLns(0) => {
                    let length = program.uleb()?.value;
                    let mut extended = program.part(length)?;
                    match DwLne(extended.byte()?) {
                        gimli::DW_LNE_end_sequence => row = Some(Edge::End),
                        gimli::DW_LNE_set_address => {
                            address =
                                self.address(extended.fixed(length as usize - 1)?, Edge::Start)?;
                            step.bytes = 0;
                        }
                        _ => {}
                    }
                }
                DwLns(other) => {
                    for _ in 0..packing.operand_counts[usize::from(other) - 1] {
                        program.uleb()?;
                    }
                }
            }
            if let Some(from) = address {
                let old = from.old.wrapping_add(step.bytes);
                // An advance that another instruction parts from its row stays, and the row makes up the difference.
                let bytes = match row.and_then(|edge| self.moved(old, edge)) {
                    // The end of a function may be mapped before a row that shares its address.
                    Some(to) if to.new < from.new && step.bytes == 0 && row == Some(Edge::End) => 0,
                    Some(to) => to
                        .new
                        .checked_sub(from.new)
                        .ok_or_else(|| reordered(SectionKind::Line, from.old, old))?,
                    None => step.bytes,
                };
                if bytes != step.bytes {
                    self.edits.replace(
                        SectionKind::Line,
                        step.start..program.at,
                        packing.encode(bytes, step.lines, row == Some(Edge::End)),
                    );
                }
                address = Some(Moved {
                    old,
                    new: from.new.wrapping_add(bytes),
                })
                .filter(|_| row != Some(Edge::End));
            }
            step = Step {
                start: program.at,
                ..Step::default()
            };
        }
        Ok(())
    }
}
