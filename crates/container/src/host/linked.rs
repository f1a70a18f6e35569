//! Growth in a linked program or library: the bundle moves to a new segment, and its registration follows.
//!
//! A HIP module's constructor hands the runtime a record in `.hipFatBinSegment`: a magic number, a version
//! and a pointer to the bundle. The bundle states its own size, so that pointer is all there is to change.

use std::ops::Range;

use wavesmith_object::elf::{SHF_ALLOC, SHN_LORESERVE, STT_SECTION};
use wavesmith_object::records::{RelocationRecord, SectionHeader, SymbolRecord};

use super::elf::{At, BUNDLE_SECTION, HostElf, put};
use super::is_zero;
use super::segment::NewSegment;
use crate::bundle::BUNDLE_MAGIC;
use crate::fields::u64_at;
use crate::splice::Change;
use crate::{Error, Part, Result};

const REGISTRATION_SECTION: &[u8] = b".hipFatBinSegment";
/// `HIPF` as a little-endian number, and version 1.
const REGISTRATION_START: &[u8; 8] = b"FPIH\x01\0\0\0";

/// Everything that leads to one bundle.
struct References {
    section: usize,
    address: u64,
    /// Pointers that are stored as they are: with no relocation, or with one that has no addend of its own.
    stored: Vec<usize>,
    relocations: Vec<(At<RelocationRecord>, SymbolRecord)>,
}

pub(super) fn can_move(elf: &HostElf, part: &Part) -> Result<()> {
    References::find(elf, &part.range()).map(drop)
}

pub(super) fn move_bundles(elf: &HostElf, file: Vec<u8>, changes: &[Change]) -> Result<Vec<u8>> {
    let mut segment = NewSegment::start(elf, file)?;
    for change in changes {
        let references = References::find(elf, &change.old)?;
        let (offset, address) = segment.add(&change.bytes);
        let size = change.bytes.len() as u64;
        let header = SectionHeader {
            offset,
            address,
            size,
            ..elf.sections[references.section]
        };

        // Tools find bundles by the section's name, and `strip` keeps only what is in a section.
        let whole = elf.range(references.section);
        let alone =
            whole.start == change.old.start && is_zero(&elf.file[change.old.end..whole.end]);
        segment.file[change.old.clone()].fill(0);
        let section = if alone {
            segment.sections[references.section] = header;
            references.section
        } else {
            // An empty bundle stays behind, so that such tools still see the rest of the section as bundles.
            if change.old.len() >= BUNDLE_MAGIC.len() + 8 {
                put(&mut segment.file, change.old.start, BUNDLE_MAGIC);
            }
            segment.sections.push(header);
            segment.sections.len() - 1
        };
        let number = u16::try_from(section)
            .ok()
            .filter(|&number| number < SHN_LORESERVE);
        let number =
            number.ok_or_else(|| Error::new("the host has too many sections to take another"))?;

        let follows = |symbol: &SymbolRecord| {
            let at_bundle = usize::from(symbol.section) == references.section
                && symbol.value == references.address;
            at_bundle && (alone || symbol.info & 0xf != STT_SECTION)
        };
        for (at, symbol) in elf.symbols().filter(|(_, symbol)| follows(symbol)) {
            let size = if symbol.size == 0 { 0 } else { size };
            put(
                &mut segment.file,
                at,
                &SymbolRecord {
                    section: number,
                    value: address,
                    size,
                    ..symbol
                }
                .to_bytes(),
            );
        }
        for &at in &references.stored {
            put(&mut segment.file, at, &address.to_le_bytes());
        }
        for &((at, mut relocation), symbol) in &references.relocations {
            let base = if follows(&symbol) {
                address
            } else {
                symbol.value
            };
            relocation.addend = address.wrapping_sub(base).cast_signed();
            put(&mut segment.file, at, &relocation.to_bytes());
        }
    }
    segment.finish()
}

impl References {
    fn find(elf: &HostElf, bundle: &Range<usize>) -> Result<Self> {
        let section = elf
            .section_holding(bundle)
            .filter(|&section| elf.name(section) == BUNDLE_SECTION);
        let section = section.ok_or_else(|| {
            Error::new("it is not in .hip_fatbin, so the host's code may know its address and size")
        })?;
        let address =
            elf.sections[section].address + (bundle.start - elf.range(section).start) as u64;
        let pointers = registered_pointers(elf);

        let holds_address = |&(at, _): &At<u64>| u64_at(elf.file, at) == Some(address);
        let stored = pointers
            .iter()
            .copied()
            .filter(holds_address)
            .map(|(at, _)| at)
            .collect();
        let mut found = Self {
            section,
            address,
            stored,
            relocations: Vec::new(),
        };
        for (relocation, symbol) in elf.relocations(SHF_ALLOC) {
            let (place, target) = (
                relocation.1.offset,
                symbol.value.wrapping_add_signed(relocation.1.addend),
            );
            if !(address..address + bundle.len() as u64).contains(&target) {
                continue;
            }
            if target != address || pointers.iter().all(|&(_, pointer)| pointer != place) {
                return Err(Error::new(format!(
                    "the host also points into it from {place:#x}, which is not a registration"
                )));
            }
            found.relocations.push((relocation, symbol));
        }
        if found.stored.is_empty() && found.relocations.is_empty() {
            return Err(Error::new(
                "no registration in .hipFatBinSegment points at it",
            ));
        }
        Ok(found)
    }
}

/// The address of each registration's pointer.
fn registered_pointers(elf: &HostElf) -> Vec<At<u64>> {
    let mut pointers = Vec::new();
    for section in
        (0..elf.sections.len()).filter(|&section| elf.name(section) == REGISTRATION_SECTION)
    {
        let addresses = (elf.sections[section].address..).step_by(8);
        for ((at, word), address) in elf.records(section).zip(addresses) {
            if word == REGISTRATION_START {
                pointers.push((at + 8, address + 8));
            }
        }
    }
    pointers
}
