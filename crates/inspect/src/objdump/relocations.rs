//! Relocations, as tables and between the lines of a listing.

use std::io::Write;

use wavesmith_object::elf::{SHF_ALLOC, SHT_REL, SHT_RELA, STT_SECTION};
use wavesmith_object::{ElfSection, RelocationRecord};

use super::{Dump, Result};

/// A relocation in words.
pub(super) struct Described {
    pub offset: u64,
    pub kind: &'static str,
    pub value: String,
}

impl<'a> Dump<'a> {
    /// The relocation sections that are not the loader's, in the order of the file.
    fn static_relocation_sections(&self) -> impl Iterator<Item = &'a ElfSection<'a>> + use<'a> {
        let file = self.file;
        file.sections.iter().filter(|table| {
            matches!(table.kind, SHT_RELA | SHT_REL) && table.flags & SHF_ALLOC == 0
        })
    }

    /// For each section, the tables that relocate it.
    pub(super) fn relocation_sections(&self) -> Vec<Vec<&'a ElfSection<'a>>> {
        let mut tables = vec![Vec::new(); self.file.sections.len()];
        for table in self.static_relocation_sections() {
            tables
                .get_mut(table.info as usize)
                .into_iter()
                .for_each(|tables| tables.push(table));
        }
        tables
    }

    pub(super) fn describe_all(&self, tables: &[&ElfSection]) -> Vec<Described> {
        tables
            .iter()
            .flat_map(|table| table.relocations())
            .map(|record| self.describe(record))
            .collect()
    }

    fn describe(&self, record: RelocationRecord) -> Described {
        let mut value = match self
            .symbols
            .get(record.symbol as usize)
            .filter(|_| record.symbol != 0)
        {
            None => "*ABS*".to_owned(),
            Some(symbol) => match symbol.section.filter(|_| symbol.kind == STT_SECTION) {
                Some(section) => self.file.sections[section as usize].name.to_string(),
                None => self.options.shown(&symbol.name).into_owned(),
            },
        };
        if record.addend != 0 {
            value += &format!(
                "{}{:#x}",
                if record.addend < 0 { '-' } else { '+' },
                record.addend.unsigned_abs()
            );
        }
        Described {
            offset: record.offset,
            kind: record.kind().name().unwrap_or("Unknown"),
            value,
        }
    }

    pub(super) fn relocation_tables(&mut self) -> Result {
        let mut tables = self.relocation_sections();
        for first in self
            .static_relocation_sections()
            .filter(|table| table.size > 0)
        {
            let (Some(section), options) =
                (self.file.sections.get(first.info as usize), self.options)
            else {
                continue;
            };
            let mut own = std::mem::take(&mut tables[section.index as usize]);
            own.retain(|table| options.selects(table) || options.selects(section));
            if own.is_empty() {
                continue;
            }
            writeln!(
                self.text,
                "\nRELOCATION RECORDS FOR [{}]:\n{:16} {:24} VALUE",
                section.name, "OFFSET", "TYPE"
            )?;
            for Described {
                offset,
                kind,
                value,
            } in self.describe_all(&own)
            {
                writeln!(self.text, "{offset:016x} {kind:24} {value}")?;
                self.flush_if_full()?;
            }
        }
        Ok(())
    }

    pub(super) fn inline_relocation(&mut self, relocation: &Described, address: u64) -> Result {
        self.text.extend_from_slice(b"\t\t");
        if !self.options.hide_addresses {
            write!(self.text, "{address:016x}:  ")?;
        }
        Ok(writeln!(
            self.text,
            "{}\t{}",
            relocation.kind, relocation.value
        )?)
    }
}
