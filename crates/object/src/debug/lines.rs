//! Reads a file's line table.

use wavesmith_dwarf::{Edge, LineTable, SectionKind};

use super::{Relocated, extent_at, extents_of, made_up_addresses};
use crate::elf::*;
use crate::{ElfFile, Error, ErrorKind, Result};

impl ElfFile<'_> {
    /// The DWARF line table, which is empty if the file has none. Rows name sections by their index in the file.
    pub fn lines(&self) -> Result<LineTable> {
        let Some(section) = self.section_named(SectionKind::Line.name()) else {
            return Ok(LineTable::default());
        };
        if section.flags & SHF_COMPRESSED != 0 {
            return Err(Error::new(
                ErrorKind::Debug,
                "the debug sections are compressed; `llvm-objcopy --decompress-debug-sections` undoes that",
            ));
        }
        let loaded = crate::load::Loaded::new(self)?;
        let addresses = if self.is_relocatable() {
            made_up_addresses(&loaded.image)
        } else {
            loaded.addresses(self)
        };
        let extents = extents_of(&loaded.image, &addresses);
        let locate = |address| {
            let extent = extent_at(&extents, address, Edge::Start)?;
            let id = extent
                .section
                .filter(|&id| loaded.image.section(id).is_code())?;
            Some((
                loaded.origins[id.index()],
                if self.is_relocatable() {
                    address - extent.start
                } else {
                    address
                },
            ))
        };
        LineTable::read(
            &Relocated::at(&loaded.image, &addresses).sections(),
            &locate,
        )
        .map_err(|error| Error::new(ErrorKind::Debug, error.to_string()))
    }
}
