//! Range lists and location lists, in their forms before and since DWARF 5.

use std::mem::replace;

use super::cursor::{Cursor, Field};
use super::units::Unit;
use super::{Edge, Moved, Remapper, reordered};
use crate::{Result, SectionKind};

/// The kinds of entry of a DWARF 5 list.
#[derive(Clone, Copy, PartialEq)]
enum Entry {
    End,
    IndexedBase,
    IndexedStartAndEnd,
    IndexedStartAndLength,
    Offsets,
    Default,
    Base,
    StartAndEnd,
    StartAndLength,
}

impl Entry {
    /// The two sections number them alike, but for the default entry that only location lists have.
    fn numbered(section: SectionKind, number: u8) -> Option<Self> {
        let lacks_default =
            section == SectionKind::Rnglists && number >= gimli::DW_LLE_default_location.0;
        Some(
            match gimli::DwLle(number.checked_add(lacks_default.into())?) {
                gimli::DW_LLE_end_of_list => Self::End,
                gimli::DW_LLE_base_addressx => Self::IndexedBase,
                gimli::DW_LLE_startx_endx => Self::IndexedStartAndEnd,
                gimli::DW_LLE_startx_length => Self::IndexedStartAndLength,
                gimli::DW_LLE_offset_pair => Self::Offsets,
                gimli::DW_LLE_default_location => Self::Default,
                gimli::DW_LLE_base_address => Self::Base,
                gimli::DW_LLE_start_end => Self::StartAndEnd,
                gimli::DW_LLE_start_length => Self::StartAndLength,
                _ => return None,
            },
        )
    }
}

impl<'a> Remapper<'a, '_> {
    /// The headers of a DWARF 5 list section, whose lengths and offsets move when an entry grows.
    pub(super) fn list_tables(&mut self, section: SectionKind) -> Result<()> {
        let mut tables = self.cursor(section, 0);
        while !tables.is_done() {
            let (length, mut table) = tables.unit()?;
            self.edits.keep_length(length);
            table.bytes(4)?;
            let count = table.fixed(4)?.value;
            let base = table.at;
            for _ in 0..count {
                self.edits
                    .keep_distance(table.fixed(length.size)?, section, base);
            }
        }
        Ok(())
    }

    pub(super) fn list(&mut self, section: SectionKind, offset: usize, unit: &Unit) -> Result<()> {
        let mut list = self.cursor(section, offset);
        let mut base = unit.base;
        self.visited[section as usize].resize(list.end() + 1, false);
        while !replace(
            &mut self.visited[section as usize][list.at.min(list.end())],
            true,
        ) {
            let more = match section {
                SectionKind::Loc | SectionKind::Ranges => {
                    self.pair_entry(&mut list, &mut base, unit)?
                }
                _ => self.tagged_entry(&mut list, &mut base, unit)?,
            };
            if !more {
                break;
            }
        }
        Ok(())
    }

    fn pair_entry(
        &mut self,
        list: &mut Cursor<'a>,
        base: &mut Option<Moved>,
        unit: &Unit,
    ) -> Result<bool> {
        let size = usize::from(unit.encoding.address_size);
        let (start, end) = (list.fixed(size)?, list.fixed(size)?);
        if start.value == 0 && end.value == 0 {
            return Ok(false);
        }
        if start.value == u64::MAX >> (64 - 8 * size) {
            *base = self
                .address(end, Edge::Start)?
                .or((end.value == 0).then(Moved::default));
            return Ok(true);
        }
        let (new_start, new_end) = match self.offsets(*base, start, end)? {
            // Two zeros would end the list, so a range that lost its code moves to where it is as empty.
            (0, 0) => (1, 1),
            pair => pair,
        };
        self.edits.set(start, new_start)?;
        self.edits.set(end, new_end)?;
        if list.section == SectionKind::Loc {
            let length = list.fixed(2)?.value;
            self.expression(list.part(length)?, unit.encoding)?;
        }
        Ok(true)
    }

    fn tagged_entry(
        &mut self,
        list: &mut Cursor<'a>,
        base: &mut Option<Moved>,
        unit: &Unit,
    ) -> Result<bool> {
        let size = usize::from(unit.encoding.address_size);
        let entry = Entry::numbered(list.section, list.byte()?)
            .ok_or_else(|| list.error("a list entry is of an unknown kind"))?;
        match entry {
            Entry::End => return Ok(false),
            Entry::IndexedBase => {
                *base = self.moved(self.indexed_address(unit, list.uleb()?.value)?, Edge::Start)
            }
            Entry::Base => *base = self.address(list.fixed(size)?, Edge::Start)?,
            Entry::Default => {}
            Entry::IndexedStartAndEnd => {
                list.uleb()?;
                list.uleb()?;
            }
            Entry::IndexedStartAndLength => {
                let start =
                    self.moved(self.indexed_address(unit, list.uleb()?.value)?, Edge::Start);
                self.length(start, list.uleb()?)?;
            }
            Entry::StartAndLength => {
                let start = self.address(list.fixed(size)?, Edge::Start)?;
                self.length(start, list.uleb()?)?;
            }
            Entry::Offsets | Entry::StartAndEnd => {
                let (base, start, end) = match entry {
                    Entry::Offsets => (*base, list.uleb()?, list.uleb()?),
                    _ => (Some(Moved::default()), list.fixed(size)?, list.fixed(size)?),
                };
                let (new_start, new_end) = self.offsets(base, start, end)?;
                self.edits.set(start, new_start)?;
                self.edits.set(end, new_end)?;
            }
        }
        if list.section == SectionKind::Loclists
            && !matches!(entry, Entry::Base | Entry::IndexedBase)
        {
            let length = list.uleb()?.value;
            self.expression(list.part(length)?, unit.encoding)?;
        }
        Ok(true)
    }

    /// The new values of a range that is given as two distances from `base`.
    fn offsets(&mut self, base: Option<Moved>, start: Field, end: Field) -> Result<(u64, u64)> {
        let Some(base) = base else {
            return Ok((start.value, end.value));
        };
        let Some(first) = self.moved(base.old.wrapping_add(start.value), Edge::Start) else {
            return Ok((start.value, end.value));
        };
        let new_start = first
            .new
            .checked_sub(base.new)
            .ok_or_else(|| reordered(start.section, base.old, first.old))?;
        match end.value.checked_sub(start.value) {
            Some(length) => Ok((
                new_start,
                new_start.wrapping_add(self.distance(start.section, first, length, Edge::End)?),
            )),
            None => Ok((start.value, end.value)),
        }
    }
}
