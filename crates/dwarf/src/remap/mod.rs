//! Walks every place where DWARF names an address, and rewrites it through a map from old addresses to new.

mod cursor;
mod edits;
mod frames;
mod line_program;
mod lists;
mod units;

pub use edits::Rewritten;

use crate::{Error, Result, SectionKind, Sections};
use cursor::{Cursor, Field};
use edits::Edits;

/// Which side of an address is meant. Padding may come between the end of one function and the start of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Start,
    End,
}

/// An address before and after an edit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moved {
    pub old: u64,
    pub new: u64,
}

/// Gives the sections that change when each address goes through `map`.
///
/// `map` is asked about every address that the sections name, so a map that records its questions lists them. It
/// returns `None` for a number that is no address in the file, such as the zero that a linker leaves for dropped
/// code; that number stays, and so does everything that counts from it. `.eh_frame` counts from its own address.
pub fn remap(
    sections: &Sections,
    eh_frame: Moved,
    map: &mut dyn FnMut(u64, Edge) -> Option<u64>,
) -> std::result::Result<Vec<Rewritten>, Error> {
    let mut remapper = Remapper {
        sections,
        map,
        edits: Edits::default(),
        visited: Default::default(),
    };
    remapper.units()?;
    remapper.address_tables()?;
    remapper.address_ranges()?;
    remapper.list_tables(SectionKind::Loclists)?;
    remapper.list_tables(SectionKind::Rnglists)?;
    remapper.line_programs()?;
    remapper.frames(SectionKind::Frame, Moved::default())?;
    remapper.frames(SectionKind::EhFrame, eh_frame)?;
    remapper.edits.apply(sections)
}

struct Remapper<'a, 'm> {
    sections: &'a Sections<'a>,
    map: &'m mut dyn FnMut(u64, Edge) -> Option<u64>,
    edits: Edits,
    /// For each section, whether a list entry that is done starts at an offset. Lists may share entries.
    visited: [Vec<bool>; crate::SECTIONS.len()],
}

impl<'a> Remapper<'a, '_> {
    fn cursor(&self, section: SectionKind, at: usize) -> Cursor<'a> {
        Cursor::new(self.sections, section, at)
    }

    fn moved(&mut self, old: u64, edge: Edge) -> Option<Moved> {
        (self.map)(old, edge).map(|new| Moved { old, new })
    }

    /// Rewrites a field that holds an address.
    fn address(&mut self, field: Field, edge: Edge) -> Result<Option<Moved>> {
        let moved = self.moved(field.value, edge);
        self.edits
            .set(field, moved.map_or(field.value, |moved| moved.new))?;
        Ok(moved)
    }

    /// The new distance from `base` to the place that was `distance` bytes after it.
    fn distance(
        &mut self,
        section: SectionKind,
        base: Moved,
        distance: u64,
        edge: Edge,
    ) -> Result<u64> {
        if distance == 0 {
            return Ok(0);
        }
        match self.moved(base.old.wrapping_add(distance), edge) {
            Some(place) => place
                .new
                .checked_sub(base.new)
                .ok_or_else(|| reordered(section, base.old, place.old)),
            None => Ok(distance),
        }
    }

    /// Rewrites the length of the range that begins at `start`.
    fn length(&mut self, start: Option<Moved>, length: Field) -> Result<()> {
        let Some(start) = start else { return Ok(()) };
        let new = self.distance(length.section, start, length.value, Edge::End)?;
        self.edits.set(length, new)
    }

    /// `.debug_addr`: the addresses that other sections name by their index.
    fn address_tables(&mut self) -> Result<()> {
        let mut section = self.cursor(SectionKind::Addr, 0);
        while !section.is_done() {
            let (_, mut table) = section.unit()?;
            if table.fixed(2)?.value != 5 {
                return Err(table.error("the table is not of DWARF 5"));
            }
            let size = usize::from(table.byte()?);
            table.byte()?;
            while !table.is_done() {
                self.address(table.fixed(size)?, Edge::Start)?;
            }
        }
        Ok(())
    }

    /// `.debug_aranges`: the code of each unit.
    fn address_ranges(&mut self) -> Result<()> {
        let mut section = self.cursor(SectionKind::Aranges, 0);
        while !section.is_done() {
            let start = section.at;
            let (length, mut table) = section.unit()?;
            table.bytes(2 + length.size as u64)?;
            let size = usize::from(table.byte()?).max(1);
            table.byte()?;
            table.at = start + (table.at - start).next_multiple_of(2 * size);
            while !table.is_done() {
                let start = self.address(table.fixed(size)?, Edge::Start)?;
                self.length(start, table.fixed(size)?)?;
            }
        }
        Ok(())
    }

    /// Rewrites the `DW_OP_addr` operands of an expression, up to its first vendor operation.
    fn expression(&mut self, mut expression: Cursor<'a>, encoding: gimli::Encoding) -> Result<()> {
        let end = expression.end();
        let bytes = &self.sections.get(expression.section)[expression.at..end];
        if !bytes.contains(&gimli::DW_OP_addr.0) {
            return Ok(());
        }
        let mut rest = crate::Slice::new(bytes, gimli::LittleEndian);
        while let Ok(operation) = gimli::Operation::parse(&mut rest, encoding) {
            if let gimli::Operation::Address { .. } = operation {
                let size = usize::from(encoding.address_size);
                expression.at = end - rest.len() - size;
                self.address(expression.fixed(size)?, Edge::Start)?;
            }
        }
        Ok(())
    }
}

fn reordered(section: SectionKind, first: u64, second: u64) -> Error {
    Error::new(
        section,
        format!(
            "the code that was at {second:#x} now comes before the code that was at {first:#x}"
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LineTable;

    /// A DWARF 2 program for `a.c`: line 1 at 0x1000, line 2 at 0x1008, and the end at 0x100c.
    fn line_program() -> Vec<u8> {
        let header = [
            &[4, 1, -5i8 as u8, 14, 10][..],
            &[0, 1, 1, 1, 1, 0, 0, 0, 1],
            b"\0a.c\0\0\0\0\0",
        ]
        .concat();
        let program = [
            &[0, 9, 2][..],
            &0x1000u64.to_le_bytes(),
            &[1, 10 + 2 * 14 + 6, 2, 1, 0, 1, 1],
        ]
        .concat();
        let unit = [
            &[2, 0][..],
            &(header.len() as u32).to_le_bytes(),
            &header,
            &program,
        ]
        .concat();
        [&(unit.len() as u32).to_le_bytes()[..], &unit].concat()
    }

    fn only_lines(data: &[u8]) -> Sections<'_> {
        let mut sections = Sections::default();
        sections.set(SectionKind::Line, data);
        sections
    }

    #[test]
    fn an_identity_map_lists_the_addresses_and_changes_nothing() {
        let mut asked = Vec::new();
        let mut record = |address, edge| {
            asked.push((address, edge));
            Some(address)
        };
        assert!(
            remap(&only_lines(&line_program()), Moved::default(), &mut record)
                .unwrap()
                .is_empty()
        );
        asked.dedup();
        assert_eq!(
            asked,
            [
                (0x1000, Edge::Start),
                (0x1008, Edge::Start),
                (0x100c, Edge::End)
            ]
        );
    }

    #[test]
    fn rows_follow_any_growth() {
        for growth in (0..600).chain([1 << 20]) {
            let mut map =
                |address: u64, _| Some(address + 0x100 + if address > 0x1000 { growth } else { 0 });
            let rewritten =
                remap(&only_lines(&line_program()), Moved::default(), &mut map).unwrap();
            let table = LineTable::read(&only_lines(&rewritten[0].data), &|address| {
                Some((1, address))
            })
            .unwrap();
            let rows: Vec<_> = table
                .rows(1)
                .iter()
                .map(|row| (row.address, row.line, table.file(row)))
                .collect();
            assert_eq!(
                rows,
                [
                    (0x1100, 1, "a.c"),
                    (0x1108 + growth, 2, "a.c"),
                    (0x110c + growth, 2, "a.c")
                ]
            );
        }
    }
}
