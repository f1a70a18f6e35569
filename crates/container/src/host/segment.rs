//! Adds a read-only segment to the end of a linked ELF file.
//!
//! The program header table needs one more row. It grows where it is, because kernels before Linux 5.18 and
//! `strip` expect it there, and the small sections behind it move into the new segment. Only the loader
//! reads those, through segments and dynamic tags, so no code refers to them.

use std::ops::Range;

use wavesmith_object::elf::*;
use wavesmith_object::records::{DynamicRecord, SectionHeader, Segment};

use super::elf::{HostElf, append, put};
use crate::splice::PAGE;
use crate::{Error, Result};

const PT_INTERP: u32 = 3;

/// The kinds of section that only a dynamic tag leads to, each with that tag.
const TAGGED: [(u32, u64); 7] = [
    (SHT_HASH, DT_HASH),
    (SHT_GNU_HASH, DT_GNU_HASH),
    (SHT_DYNSYM, DT_SYMTAB),
    (SHT_STRTAB, DT_STRTAB),
    (0x6fff_fffd, 0x6fff_fffc), // version definitions
    (0x6fff_fffe, 0x6fff_fffe), // version needs
    (0x6fff_ffff, 0x6fff_fff0), // the symbols' versions
];

pub(super) struct NewSegment<'a> {
    elf: &'a HostElf<'a>,
    pub file: Vec<u8>,
    pub sections: Vec<SectionHeader>,
    /// Its size is set at the end.
    segment: Segment,
}

impl<'a> NewSegment<'a> {
    pub fn start(elf: &'a HostElf<'a>, mut file: Vec<u8>) -> Result<Self> {
        let loads = || {
            elf.segments
                .iter()
                .filter(|segment| segment.kind == PT_LOAD)
        };
        let end = loads().map(|load| load.address + load.memory_size).max();
        let end = end.ok_or_else(|| Error::new("the host has no loaded segment"))?;
        let align = loads().map(|load| load.align).fold(PAGE as u64, u64::max);
        let offset = append(&mut file, PAGE, &[]);
        let address = end.next_multiple_of(align) + offset % align;
        let segment = Segment {
            kind: PT_LOAD,
            flags: PF_R,
            offset,
            address,
            physical_address: address,
            align,
            ..Segment::default()
        };
        Ok(Self {
            elf,
            file,
            sections: elf.sections.clone(),
            segment,
        })
    }

    /// Adds `bytes` on a new page, and returns their offset and address.
    pub fn add(&mut self, bytes: &[u8]) -> (u64, u64) {
        let offset = append(&mut self.file, PAGE, bytes);
        (offset, self.address_of(offset))
    }

    fn address_of(&self, offset: u64) -> u64 {
        self.segment.address + (offset - self.segment.offset)
    }

    /// Writes both tables and the file header.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let mut header = self.elf.header;
        let mut segments = self.elf.segments.clone();
        let old_end = header.segment_table as usize + segments.len() * Segment::SIZE;
        let table_size = (segments.len() + 1) * Segment::SIZE;
        let is_library = header.kind == ET_DYN && segments.iter().all(|one| one.kind != PT_INTERP);
        let mut table_address = None;
        match in_the_way(self.elf, old_end..old_end + Segment::SIZE) {
            Ok(sections) => self.take_in(&sections, &mut segments),
            // The loader of a library follows `e_phoff` wherever it leads.
            Err(_) if is_library => {
                header.segment_table = append(&mut self.file, 8, &vec![0; table_size]);
                table_address = Some(self.address_of(header.segment_table));
            }
            Err(reason) => return Err(reason.about("the host's program header table cannot grow")),
        }
        for table in segments
            .iter_mut()
            .filter(|segment| segment.kind == PT_PHDR)
        {
            table.offset = header.segment_table;
            table.address = table_address.unwrap_or(table.address);
            table.physical_address = table.address;
            (table.file_size, table.memory_size) = (table_size as u64, table_size as u64);
        }

        let size = self.file.len() as u64 - self.segment.offset;
        let last_load = segments
            .iter()
            .rposition(|segment| segment.kind == PT_LOAD)
            .unwrap_or(0);
        segments.insert(
            last_load + 1,
            Segment {
                file_size: size,
                memory_size: size,
                ..self.segment
            },
        );
        let table: Vec<u8> = segments
            .iter()
            .flat_map(|segment| segment.to_bytes())
            .collect();
        put(&mut self.file, header.segment_table as usize, &table);
        let table: Vec<u8> = self
            .sections
            .iter()
            .flat_map(|section| section.to_bytes())
            .collect();
        header.section_table = append(&mut self.file, 8, &table);

        let count = |rows: usize| match u16::try_from(rows) {
            Ok(rows) if rows < SHN_LORESERVE => Ok(rows),
            _ => Err(Error::new(
                "the host has too many sections or segments to take another",
            )),
        };
        header.segment_count = count(segments.len())?;
        header.section_count = count(self.sections.len())?;
        put(&mut self.file, 0, &header.to_bytes());
        Ok(self.file)
    }

    /// Moves `sections` into the new segment as one block, with all that leads to them.
    fn take_in(&mut self, sections: &[usize], segments: &mut [Segment]) {
        let elf = self.elf;
        let Some(block) = sections
            .iter()
            .map(|&section| elf.range(section))
            .reduce(union)
        else {
            return;
        };
        // The same place in a page keeps every alignment.
        let offset = (self.file.len().next_multiple_of(PAGE) + block.start % PAGE) as u64;
        let address = self.address_of(offset);
        let place = |old_offset: u64| {
            let distance = old_offset - block.start as u64;
            (offset + distance, address + distance)
        };
        for &section in sections {
            let old = elf.sections[section];
            let new = &mut self.sections[section];
            (new.offset, new.address) = place(old.offset);
            for (at, mut symbol) in elf
                .symbols()
                .filter(|(_, symbol)| usize::from(symbol.section) == section)
            {
                symbol.value = symbol
                    .value
                    .wrapping_sub(old.address)
                    .wrapping_add(new.address);
                put(&mut self.file, at, &symbol.to_bytes());
            }
            for (at, bytes) in elf
                .sections_of_kind(&[SHT_DYNAMIC])
                .flat_map(|table| elf.records(table))
            {
                let DynamicRecord { tag, value } = DynamicRecord::from_bytes(bytes);
                if TAGGED.contains(&(old.kind, tag)) && value == old.address {
                    put(
                        &mut self.file,
                        at,
                        &DynamicRecord {
                            tag,
                            value: new.address,
                        }
                        .to_bytes(),
                    );
                }
            }
        }
        for view in segments.iter_mut().filter(|segment| is_view(segment)) {
            if block.contains(&(view.offset as usize)) {
                (view.offset, view.address) = place(view.offset);
                view.physical_address = view.address;
            }
        }
        self.file.resize(offset as usize, 0);
        self.file.extend_from_within(block.clone());
        self.file[block].fill(0);
    }
}

/// The sections that have to move to free the bytes `wanted`.
fn in_the_way(elf: &HostElf, wanted: Range<usize>) -> Result<Vec<usize>> {
    let holds_table = |load: &Segment| {
        load.kind == PT_LOAD
            && load.offset <= elf.header.segment_table
            && wanted.end <= bytes_of(load).end
    };
    if !elf.segments.iter().any(holds_table) || wanted.end > elf.file.len() {
        return Err(Error::new("it ends where its segment does"));
    }
    // A segment such as PT_NOTE spans several sections, which must stay together.
    let views = elf
        .segments
        .iter()
        .filter(|segment| is_view(segment))
        .map(bytes_of);
    let mut pieces: Vec<_> = (0..elf.sections.len())
        .map(|section| elf.range(section))
        .chain(views)
        .collect();
    pieces.sort_by_key(|piece| piece.start);
    let mut block = wanted.clone();
    for piece in pieces {
        if overlap(&piece, &block) {
            block = union(block, piece);
        }
    }
    if block.start < wanted.start {
        return Err(Error::new("it overlaps a section or segment"));
    }
    let sections: Vec<usize> = (0..elf.sections.len())
        .filter(|&section| overlap(&elf.range(section), &block))
        .collect();
    let movable = |section: usize| {
        let SectionHeader { kind, flags, .. } = elf.sections[section];
        let for_loader = kind == SHT_NOTE
            || elf.name(section) == b".interp"
            || TAGGED.iter().any(|row| row.0 == kind);
        for_loader && flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR) == SHF_ALLOC
    };
    match sections.iter().find(|&&section| !movable(section)) {
        Some(&fixed) => Err(Error::new(format!(
            "section {} lies behind it",
            elf.name(fixed).escape_ascii()
        ))),
        None => Ok(sections),
    }
}

/// Whether a segment only points the loader at some sections.
fn is_view(segment: &Segment) -> bool {
    !matches!(segment.kind, PT_LOAD | PT_PHDR) && segment.file_size != 0
}

fn bytes_of(segment: &Segment) -> Range<usize> {
    segment.offset as usize..(segment.offset + segment.file_size) as usize
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

fn union(a: Range<usize>, b: Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}
