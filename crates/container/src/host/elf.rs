//! The tables of a host's ELF file, for any processor, each record with the place to write it back to.

use std::ops::Range;

use wavesmith_object::elf::{
    ET_REL, SHN_XINDEX, SHT_DYNSYM, SHT_NOBITS, SHT_NULL, SHT_RELA, SHT_SYMTAB,
};
use wavesmith_object::records::{
    FileHeader, RelocationRecord, SectionHeader, Segment, SymbolRecord,
};

use crate::fields::{array_at, range_in};

/// Where clang puts the bundles of HIP programs.
pub(super) const BUNDLE_SECTION: &[u8] = b".hip_fatbin";

pub(super) struct HostElf<'a> {
    pub file: &'a [u8],
    pub header: FileHeader,
    pub sections: Vec<SectionHeader>,
    pub segments: Vec<Segment>,
    names: &'a [u8],
}

/// A record and its offset in the file.
pub(super) type At<T> = (usize, T);

impl<'a> HostElf<'a> {
    /// `None` unless `file` is a 64-bit little-endian ELF file with sections that all lie inside it.
    pub fn parse(file: &'a [u8]) -> Option<Self> {
        let header = FileHeader::from_bytes(array_at(file, 0)?);
        let usual_segments =
            header.segment_count == 0 || usize::from(header.segment_size) == Segment::SIZE;
        if !file.starts_with(b"\x7fELF\x02\x01") || header.section_table == 0 || !usual_segments {
            return None;
        }
        let table = |offset, count: u64, size: usize| {
            Some(&file[range_in(file, offset, count.checked_mul(size as u64)?)?])
        };
        // Numbers too large for the file header are kept in section 0.
        let first = SectionHeader::from_bytes(
            table(header.section_table, 1, SectionHeader::SIZE)?.first_chunk()?,
        );
        let count = if header.section_count == 0 {
            first.size
        } else {
            header.section_count.into()
        };
        let names = if header.section_names == SHN_XINDEX {
            first.link
        } else {
            header.section_names.into()
        };
        let sections = table(header.section_table, count, SectionHeader::SIZE)?
            .as_chunks()
            .0;
        let segments = table(
            header.segment_table,
            header.segment_count.into(),
            Segment::SIZE,
        )?
        .as_chunks()
        .0;
        let mut elf = Self {
            file,
            header,
            sections: sections.iter().map(SectionHeader::from_bytes).collect(),
            segments: segments.iter().map(Segment::from_bytes).collect(),
            names: &[],
        };
        // Far beyond any address space, and low enough that sums of these cannot overflow.
        let sane = |values: &[u64]| values.iter().all(|&value| value < 1 << 56);
        let sections_fit = elf.sections.iter().all(|section| {
            sane(&[section.address, section.size])
                && (!has_bytes(section) || range_in(file, section.offset, section.size).is_some())
        });
        let segments_fit = elf.segments.iter().all(|one| {
            sane(&[
                one.offset,
                one.file_size,
                one.address,
                one.memory_size,
                one.align,
            ])
        });
        if !sections_fit || !segments_fit || names as usize >= elf.sections.len() {
            return None;
        }
        elf.names = elf.data(names as usize);
        Some(elf)
    }

    pub fn is_relocatable(&self) -> bool {
        self.header.kind == ET_REL
    }

    /// Where a section's bytes are in the file; empty if it has none or does not exist.
    pub fn range(&self, section: usize) -> Range<usize> {
        match self.sections.get(section) {
            Some(found) if has_bytes(found) => {
                found.offset as usize..(found.offset + found.size) as usize
            }
            _ => 0..0,
        }
    }

    pub fn data(&self, section: usize) -> &'a [u8] {
        &self.file[self.range(section)]
    }

    pub fn name(&self, section: usize) -> &'a [u8] {
        let rest = self
            .names
            .get(self.sections[section].name as usize..)
            .unwrap_or_default();
        rest.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    pub fn section_holding(&self, bytes: &Range<usize>) -> Option<usize> {
        (0..self.sections.len()).find(|&section| {
            let range = self.range(section);
            range.start <= bytes.start && bytes.end <= range.end
        })
    }

    pub fn sections_of_kind(&self, kinds: &[u32]) -> impl Iterator<Item = usize> {
        (0..self.sections.len()).filter(|&section| kinds.contains(&self.sections[section].kind))
    }

    /// The records of a section that is a table of them.
    pub fn records<const N: usize>(
        &self,
        section: usize,
    ) -> impl Iterator<Item = At<&'a [u8; N]>> + use<'a, N> {
        (self.range(section).start..)
            .step_by(N)
            .zip(self.data(section).as_chunks().0)
    }

    /// The symbols of both tables.
    pub fn symbols(&self) -> impl Iterator<Item = At<SymbolRecord>> {
        let records = self
            .sections_of_kind(&[SHT_SYMTAB, SHT_DYNSYM])
            .flat_map(|table| self.records(table));
        records.map(|(at, bytes)| (at, SymbolRecord::from_bytes(bytes)))
    }

    /// The relocations in tables whose flags include `flags`, each with the symbol that it names.
    pub fn relocations(
        &self,
        flags: u64,
    ) -> impl Iterator<Item = (At<RelocationRecord>, SymbolRecord)> {
        let tables = self
            .sections_of_kind(&[SHT_RELA])
            .filter(move |&table| self.sections[table].flags & flags == flags);
        tables.flat_map(|table| {
            let symbols = self.data(self.sections[table].link as usize).as_chunks().0;
            self.records(table).map(move |(at, bytes)| {
                let record = RelocationRecord::from_bytes(bytes);
                let symbol = symbols
                    .get(record.symbol as usize)
                    .map(SymbolRecord::from_bytes);
                ((at, record), symbol.unwrap_or_default())
            })
        })
    }
}

fn has_bytes(section: &SectionHeader) -> bool {
    !matches!(section.kind, SHT_NULL | SHT_NOBITS)
}

pub(super) fn put(file: &mut [u8], at: usize, bytes: &[u8]) {
    file[at..at + bytes.len()].copy_from_slice(bytes);
}

/// Adds `bytes` to the end of `file` at a multiple of `align`, and returns their offset.
pub(super) fn append(file: &mut Vec<u8>, align: usize, bytes: &[u8]) -> u64 {
    let offset = file.len().next_multiple_of(align);
    file.resize(offset, 0);
    file.extend_from_slice(bytes);
    offset as u64
}
