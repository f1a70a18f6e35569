//! `.debug_frame` and `.eh_frame`: the extent of each function, and the steps at which its unwinding rules change.

use std::collections::HashMap;

use super::cursor::{Cursor, Field};
use super::{Edge, Moved, Remapper};
use crate::{Result, SectionKind};

/// What a common information entry says about the entries that use it.
#[derive(Clone, Copy)]
struct Common {
    code_alignment: u64,
    address_size: usize,
    pc_relative: bool,
    has_augmentation_data: bool,
}

const ADVANCE: u8 = gimli::DW_CFA_advance_loc.0;
/// The longer advances, by the size of their operand.
const LONG_ADVANCES: [(u8, usize); 3] = [
    (gimli::DW_CFA_advance_loc1.0, 1),
    (gimli::DW_CFA_advance_loc2.0, 2),
    (gimli::DW_CFA_advance_loc4.0, 4),
];

impl Common {
    fn read(mut entry: Cursor) -> Result<Self> {
        let version = entry.byte()?;
        let start = entry.at;
        while entry.byte()? != 0 {}
        let augmentation = entry.since(start);
        let mut address_size = 8;
        if version >= 4 {
            address_size = usize::from(entry.byte()?);
            entry.byte()?;
        }
        let code_alignment = entry.uleb()?.value.max(1);
        let mut common = Self {
            code_alignment,
            address_size,
            pc_relative: false,
            has_augmentation_data: augmentation[0] == b'z',
        };
        if !common.has_augmentation_data {
            return Ok(common);
        }
        if augmentation != b"zR\0" {
            return Err(entry.error("a frame names exception handlers"));
        }
        entry.sleb()?;
        if version == 1 {
            entry.fixed(1)?
        } else {
            entry.uleb()?
        };
        entry.uleb()?;
        let encoding = gimli::DwEhPe(entry.byte()?);
        common.pc_relative = encoding.application() == gimli::DW_EH_PE_pcrel;
        common.address_size = match encoding.format() {
            _ if !common.pc_relative && encoding.application() != gimli::DW_EH_PE_absptr => 0,
            gimli::DW_EH_PE_udata4 | gimli::DW_EH_PE_sdata4 => 4,
            gimli::DW_EH_PE_absptr | gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => 8,
            _ => 0,
        };
        if common.address_size == 0 {
            Err(entry.error("the encoding of addresses is not known"))
        } else {
            Ok(common)
        }
    }
}

/// Skips the operands of an instruction that does not advance.
fn skip_operands(entry: &mut Cursor, opcode: u8) -> Result<()> {
    let (numbers, has_block) = match opcode {
        0xc0.. | 0x00 | 0x0a | 0x0b | 0x2d => (0, false),
        0x80.. | 0x06..=0x08 | 0x0d | 0x0e | 0x13 | 0x2e => (1, false),
        0x05 | 0x09 | 0x0c | 0x11 | 0x12 | 0x14 | 0x15 | 0x2f => (2, false),
        // DW_CFA_LLVM_def_aspace_cfa and its signed form.
        0x30 | 0x31 => (3, false),
        0x0f => (0, true),
        0x10 | 0x16 => (1, true),
        _ => {
            return Err(entry.error(format_args!(
                "the instruction {} cannot be rewritten",
                gimli::DwCfa(opcode)
            )));
        }
    };
    for _ in 0..numbers {
        entry.uleb()?;
    }
    if has_block {
        let length = entry.uleb()?.value;
        entry.bytes(length)?;
    }
    Ok(())
}

impl<'a> Remapper<'a, '_> {
    pub(super) fn frames(&mut self, section: SectionKind, address: Moved) -> Result<()> {
        let mut commons = HashMap::new();
        let mut entries = self.cursor(section, 0);
        while !entries.is_done() {
            let start = entries.at;
            let (length, mut entry) = entries.unit()?;
            if length.value == 0 {
                continue;
            }
            let pointer = entry.fixed(length.size)?;
            let common = match section {
                SectionKind::EhFrame => Some(pointer.at.wrapping_sub(pointer.value as usize))
                    .filter(|_| pointer.value != 0),
                _ => Some(pointer.value as usize)
                    .filter(|_| pointer.value != u64::MAX >> (64 - 8 * pointer.size)),
            };
            let Some(common) = common else {
                commons.insert(start, Common::read(entry)?);
                continue;
            };
            self.edits.keep_length(length);
            self.edits.keep_distance(
                pointer,
                section,
                if section == SectionKind::EhFrame {
                    common
                } else {
                    0
                },
            );
            let common = *commons
                .get(&common)
                .ok_or_else(|| entry.error("a frame's common entry is missing"))?;
            let function =
                self.function_start(entry.fixed(common.address_size)?, common, address)?;
            self.length(function, entry.fixed(common.address_size)?)?;
            if common.has_augmentation_data {
                let length = entry.uleb()?.value;
                entry.bytes(length)?;
            }
            if let Some(function) = function {
                self.frame_instructions(entry, start, function, common)?;
            }
        }
        Ok(())
    }

    fn function_start(
        &mut self,
        field: Field,
        common: Common,
        section: Moved,
    ) -> Result<Option<Moved>> {
        if !common.pc_relative {
            return self.address(field, Edge::Start);
        }
        let unused = 64 - 8 * field.size;
        let old = section
            .old
            .wrapping_add(field.at as u64)
            .wrapping_add_signed((field.value as i64) << unused >> unused);
        let moved = self.moved(old, Edge::Start);
        self.edits.point_at(
            field,
            moved
                .map_or(old, |moved| moved.new)
                .wrapping_sub(section.new),
        );
        Ok(moved)
    }

    fn frame_instructions(
        &mut self,
        mut entry: Cursor<'a>,
        entry_start: usize,
        mut location: Moved,
        common: Common,
    ) -> Result<()> {
        let first = entry.at;
        let mut out = Vec::new();
        let mut changed = false;
        while !entry.is_done() {
            let start = entry.at;
            let opcode = entry.byte()?;
            let steps = match LONG_ADVANCES.iter().find(|(long, _)| *long == opcode) {
                Some(&(_, size)) => entry.fixed(size)?.value,
                None if opcode & 0xc0 == ADVANCE => u64::from(opcode & 0x3f),
                None => {
                    skip_operands(&mut entry, opcode)?;
                    if opcode != gimli::DW_CFA_nop.0 {
                        out.extend(entry.since(start));
                    }
                    continue;
                }
            };
            let old = steps.wrapping_mul(common.code_alignment);
            let new = self.distance(entry.section, location, old, Edge::Start)?;
            location = Moved {
                old: location.old.wrapping_add(old),
                new: location.new.wrapping_add(new),
            };
            if new == old {
                out.extend(entry.since(start));
                continue;
            }
            changed = true;
            let steps = new / common.code_alignment;
            match LONG_ADVANCES
                .iter()
                .find(|(_, size)| steps >> (8 * size) == 0)
                .filter(|_| new % common.code_alignment == 0)
            {
                None => {
                    return Err(entry.error(format_args!("a frame cannot advance by {new} bytes")));
                }
                Some(_) if steps < 0x40 => out.push(ADVANCE | steps as u8),
                Some(&(opcode, size)) => {
                    out.extend([opcode].iter().chain(&steps.to_le_bytes()[..size]))
                }
            }
        }
        if changed {
            let alignment = if entry.section == SectionKind::Frame
                && (entry.at - entry_start).is_multiple_of(8)
            {
                8
            } else {
                4
            };
            let header = first - entry_start;
            out.resize(
                (header + out.len()).next_multiple_of(alignment) - header,
                gimli::DW_CFA_nop.0,
            );
            self.edits.replace(entry.section, first..entry.at, out);
        }
        Ok(())
    }
}
