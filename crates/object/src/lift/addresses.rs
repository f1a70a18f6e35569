//! Finds the section of a linked file that holds an address.

use crate::elf::*;
use crate::{ElfFile, ElfSection};

/// The loaded sections that are not empty, by address.
pub(super) struct Addresses<'f, 'a>(Vec<&'f ElfSection<'a>>);

impl<'f, 'a> Addresses<'f, 'a> {
    pub fn of(file: &'f ElfFile<'a>) -> Self {
        let mut sections: Vec<_> = (file.sections.iter())
            .filter(|section| section.flags & SHF_ALLOC != 0 && section.size != 0)
            .collect();
        // Of two at one address, such as `.relro_padding` and its neighbour, the one with contents is found.
        sections.sort_by_key(|section| (section.address, section.kind != SHT_NOBITS));
        Self(sections)
    }

    pub fn section_at(&self, address: u64) -> Option<&'f ElfSection<'a>> {
        let before = &self.0[..self.0.partition_point(|section| section.address <= address)];
        let last = before.last().copied();
        last.filter(|section| address - section.address < section.size)
    }
}
