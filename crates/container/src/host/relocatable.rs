//! Growth in a host's object file. Nothing has an address yet, so the section itself can become longer.

use wavesmith_object::elf::SHN_LORESERVE;
use wavesmith_object::records::SectionHeader;

use super::elf::{BUNDLE_SECTION, HostElf, append, put};
use crate::splice::{Change, PAGE, Spliced};
use crate::{Error, Part, Result};

/// Where clang puts offload binaries, one directly after the other.
const BINARY_SECTION: &[u8] = b".llvm.offloading";

pub(super) fn can_grow(elf: &HostElf, part: &Part) -> Result<()> {
    match elf.section_holding(&part.range()) {
        Some(section) if section >= usize::from(SHN_LORESERVE) => Err(Error::new(
            "its section's number is too high for symbols to state directly",
        )),
        Some(section) if [BUNDLE_SECTION, BINARY_SECTION].contains(&elf.name(section)) => Ok(()),
        _ => Err(Error::new(
            "it is not in .hip_fatbin or .llvm.offloading, so the host's code may know its size",
        )),
    }
}

/// Writes each section with a grown part afresh at the end of `file`.
pub(super) fn grow(elf: &HostElf, mut file: Vec<u8>, changes: &[Change]) -> Result<Vec<u8>> {
    let section_of = |change: &Change| elf.section_holding(&change.old);
    for changes in changes.chunk_by(|a, b| section_of(a) == section_of(b)) {
        let section =
            section_of(&changes[0]).ok_or_else(|| Error::new("a bundle is in no section"))?;
        let padded = elf.name(section) == BUNDLE_SECTION;
        let spliced = Spliced::new(&file, elf.range(section), changes, padded);
        file[elf.range(section)].fill(0);

        for (at, mut symbol) in elf
            .symbols()
            .filter(|(_, symbol)| usize::from(symbol.section) == section)
        {
            let end = spliced.new_offset(symbol.value.saturating_add(symbol.size));
            symbol.value = spliced.new_offset(symbol.value);
            symbol.size = end - symbol.value;
            put(&mut file, at, &symbol.to_bytes());
        }
        for ((at, mut relocation), symbol) in elf.relocations(0) {
            if usize::from(symbol.section) == section
                && let Some(target) = symbol.value.checked_add_signed(relocation.addend)
            {
                let distance = spliced
                    .new_offset(target)
                    .wrapping_sub(spliced.new_offset(symbol.value));
                relocation.addend = distance.cast_signed();
                put(&mut file, at, &relocation.to_bytes());
            }
        }

        let header = SectionHeader {
            offset: append(&mut file, PAGE, &spliced.bytes),
            size: spliced.bytes.len() as u64,
            ..elf.sections[section]
        };
        let at = elf.header.section_table as usize + section * SectionHeader::SIZE;
        put(&mut file, at, &header.to_bytes());
    }
    Ok(file)
}
