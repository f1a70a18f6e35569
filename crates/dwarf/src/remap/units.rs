//! `.debug_info`: the extents of functions and blocks, and the offsets of their lists and line programs.

use gimli::{AttributeValue, UnitHeader};

use super::cursor::Field;
use super::{Edge, Moved, Remapper};
use crate::{Error, Result, SectionKind, Slice};

/// AMD's location list of each lane's program counter.
const DW_AT_LLVM_LANE_PC: gimli::DwAt = gimli::DwAt(0x3e0b);

/// What a unit's root entry says about the rest.
pub(super) struct Unit {
    pub encoding: gimli::Encoding,
    /// What list entries count from; `None` if the linker dropped that code.
    pub base: Option<Moved>,
    addresses: usize,
    location_lists: usize,
    range_lists: usize,
}

struct Attribute<'a> {
    name: gimli::DwAt,
    form: gimli::DwForm,
    value: AttributeValue<Slice<'a>>,
    at: usize,
    end: usize,
}

/// Most attributes are names, flags, small numbers and references to other entries, which no edit changes.
fn may_matter(attribute: gimli::AttributeSpecification) -> bool {
    use gimli::constants::*;
    #[expect(non_upper_case_globals, reason = "DWARF's own names")]
    let is_inert = matches!(
        attribute.form(),
        DW_FORM_data1
            | DW_FORM_data2
            | DW_FORM_flag
            | DW_FORM_flag_present
            | DW_FORM_ref4
            | DW_FORM_strp
            | DW_FORM_strx1
            | DW_FORM_strx2
            | DW_FORM_strx3
    );
    !is_inert || [DW_AT_high_pc, DW_AT_entry_pc, DW_AT_ranges].contains(&attribute.name())
}

impl<'a> Remapper<'a, '_> {
    pub(super) fn units(&mut self) -> Result<()> {
        let dwarf = self.sections.for_gimli();
        let mut units = dwarf.units();
        while let Some(header) = units
            .next()
            .map_err(|error| Error::new(SectionKind::Info, error))?
        {
            self.unit(SectionKind::Info, &header, &dwarf)?;
        }
        let mut units = dwarf.type_units();
        while let Some(header) = units
            .next()
            .map_err(|error| Error::new(SectionKind::Types, error))?
        {
            self.unit(SectionKind::Types, &header, &dwarf)?;
        }
        Ok(())
    }

    fn unit(
        &mut self,
        section: SectionKind,
        header: &UnitHeader<Slice<'a>>,
        dwarf: &gimli::Dwarf<Slice<'a>>,
    ) -> Result<()> {
        let damaged = |error: gimli::Error| Error::new(section, error);
        if matches!(header.type_(), gimli::UnitType::Skeleton(_)) {
            return Err(Error::new(
                section,
                "part of the debug information is in a separate .dwo file",
            ));
        }
        let abbreviations = header.abbreviations(&dwarf.debug_abbrev).map_err(damaged)?;
        let mut entries = header.entries_raw(&abbreviations, None).map_err(damaged)?;
        let start = header.offset().0;
        let mut unit = None;
        let mut attributes = Vec::new();
        while !entries.is_empty() {
            let Some(abbreviation) = entries.read_abbreviation().map_err(damaged)? else {
                continue;
            };
            attributes.clear();
            for &specification in abbreviation.attributes() {
                if !may_matter(specification) {
                    entries.skip_attributes(&[specification]).map_err(damaged)?;
                    continue;
                }
                let at = start + entries.next_offset().0;
                let value = entries
                    .read_attribute(specification)
                    .map_err(damaged)?
                    .value();
                attributes.push(Attribute {
                    name: specification.name(),
                    form: specification.form(),
                    value,
                    at,
                    end: start + entries.next_offset().0,
                });
            }
            let unit = match &unit {
                Some(unit) => unit,
                None => unit.insert(self.root(header.encoding(), &attributes)?),
            };
            for attribute in &attributes {
                self.attribute(section, unit, attribute, &attributes)?;
            }
        }
        Ok(())
    }

    fn root(&mut self, encoding: gimli::Encoding, attributes: &[Attribute]) -> Result<Unit> {
        let mut unit = Unit {
            encoding,
            base: Some(Moved::default()),
            addresses: 0,
            location_lists: 0,
            range_lists: 0,
        };
        for attribute in attributes {
            match attribute.value {
                AttributeValue::DebugAddrBase(base) => unit.addresses = base.0,
                AttributeValue::DebugLocListsBase(base) => unit.location_lists = base.0,
                AttributeValue::DebugRngListsBase(base) => unit.range_lists = base.0,
                _ => {}
            }
        }
        // A unit of scattered code starts at zero, so that its lists hold plain addresses.
        let scattered = attributes
            .iter()
            .any(|attribute| attribute.name == gimli::DW_AT_ranges);
        if let Some(low) = self
            .low_pc(&unit, attributes)?
            .filter(|&low| low != 0 || !scattered)
        {
            unit.base = self.moved(low, Edge::Start);
        }
        Ok(unit)
    }

    fn low_pc(&self, unit: &Unit, attributes: &[Attribute]) -> Result<Option<u64>> {
        match attributes
            .iter()
            .find(|attribute| attribute.name == gimli::DW_AT_low_pc)
            .map(|attribute| &attribute.value)
        {
            Some(&AttributeValue::Addr(address)) => Ok(Some(address)),
            Some(AttributeValue::DebugAddrIndex(index)) => {
                self.indexed_address(unit, index.0 as u64).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The old value of an entry of `.debug_addr`.
    pub(super) fn indexed_address(&self, unit: &Unit, index: u64) -> Result<u64> {
        self.table_entry(
            SectionKind::Addr,
            unit.addresses,
            index,
            unit.encoding.address_size,
        )
    }

    fn table_entry(&self, section: SectionKind, base: usize, index: u64, size: u8) -> Result<u64> {
        let mut table = self.cursor(section, base);
        table.bytes(index.saturating_mul(u64::from(size)))?;
        Ok(table.fixed(usize::from(size))?.value)
    }

    fn field(&self, section: SectionKind, attribute: &Attribute) -> Result<Field> {
        let mut cursor = self.cursor(section, attribute.at);
        match attribute.form {
            gimli::DW_FORM_udata => cursor.uleb(),
            gimli::DW_FORM_indirect | gimli::DW_FORM_sdata | gimli::DW_FORM_implicit_const => {
                Err(cursor.error(format_args!(
                    "{} cannot be rewritten in the form {}",
                    attribute.name, attribute.form
                )))
            }
            _ => cursor.fixed(attribute.end - attribute.at),
        }
    }

    /// Keeps an attribute that holds an offset in `target`, and returns that offset.
    fn offset(
        &mut self,
        section: SectionKind,
        attribute: &Attribute,
        target: SectionKind,
    ) -> Result<usize> {
        let field = self.field(section, attribute)?;
        self.edits.keep_distance(field, target, 0);
        Ok(field.value as usize)
    }

    fn indexed_list(
        &mut self,
        section: SectionKind,
        unit: &Unit,
        base: usize,
        index: usize,
    ) -> Result<()> {
        let offset = self.table_entry(
            section,
            base,
            index as u64,
            unit.encoding.format.word_size(),
        )?;
        self.list(section, base.saturating_add(offset as usize), unit)
    }

    fn attribute(
        &mut self,
        section: SectionKind,
        unit: &Unit,
        attribute: &Attribute,
        entry: &[Attribute],
    ) -> Result<()> {
        let (locations, ranges) = match unit.encoding.version {
            5.. => (SectionKind::Loclists, SectionKind::Rnglists),
            _ => (SectionKind::Loc, SectionKind::Ranges),
        };
        let edge = if attribute.name == gimli::DW_AT_high_pc {
            Edge::End
        } else {
            Edge::Start
        };
        match &attribute.value {
            AttributeValue::Addr(_) => self
                .address(self.field(section, attribute)?, edge)
                .map(drop),
            AttributeValue::DebugAddrIndex(_) => Ok(()),
            _ if matches!(attribute.name, gimli::DW_AT_high_pc | gimli::DW_AT_entry_pc) => {
                let Some(low) = self
                    .low_pc(unit, entry)?
                    .and_then(|low| self.moved(low, Edge::Start))
                else {
                    return Ok(());
                };
                let field = self.field(section, attribute)?;
                let distance = self.distance(section, low, field.value, edge)?;
                self.edits.set_in_place(field, distance)
            }
            AttributeValue::Exprloc(expression) => {
                let size = expression.0.len();
                self.expression(
                    self.cursor(section, attribute.end - size)
                        .part(size as u64)?,
                    unit.encoding,
                )
            }
            AttributeValue::DebugLineRef(_) => {
                self.offset(section, attribute, SectionKind::Line).map(drop)
            }
            AttributeValue::DebugLocListsBase(_) => self
                .offset(section, attribute, SectionKind::Loclists)
                .map(drop),
            AttributeValue::DebugRngListsBase(_) => self
                .offset(section, attribute, SectionKind::Rnglists)
                .map(drop),
            AttributeValue::DebugLocListsIndex(index) => {
                self.indexed_list(SectionKind::Loclists, unit, unit.location_lists, index.0)
            }
            AttributeValue::DebugRngListsIndex(index) => {
                self.indexed_list(SectionKind::Rnglists, unit, unit.range_lists, index.0)
            }
            AttributeValue::DebugMacroRef(offset) => self.macro_header(offset.0),
            AttributeValue::RangeListsRef(_) => {
                let offset = self.offset(section, attribute, ranges)?;
                self.list(ranges, offset, unit)
            }
            AttributeValue::SecOffset(_) if attribute.name != DW_AT_LLVM_LANE_PC => {
                Err(self.cursor(section, attribute.at).error(format_args!(
                    "{} points into a section that is not known",
                    attribute.name
                )))
            }
            AttributeValue::LocationListsRef(_) | AttributeValue::SecOffset(_) => {
                let offset = self.offset(section, attribute, locations)?;
                self.list(locations, offset, unit)
            }
            _ => Ok(()),
        }
    }

    /// A table of `.debug_macro` may name its line program.
    fn macro_header(&mut self, offset: usize) -> Result<()> {
        const WIDE_OFFSETS: u8 = 1;
        const HAS_LINE_PROGRAM: u8 = 2;
        let mut header = self.cursor(SectionKind::Macro, offset);
        header.bytes(2)?;
        let flags = header.byte()?;
        if flags & HAS_LINE_PROGRAM != 0 {
            self.edits.keep_distance(
                header.fixed(if flags & WIDE_OFFSETS != 0 { 8 } else { 4 })?,
                SectionKind::Line,
                0,
            );
        }
        Ok(())
    }
}
