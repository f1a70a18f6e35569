//! AMDGPU ELF files: reading, layout, writing and linking. This crate knows no instructions.
//!
//! - [`ElfFile`] is a borrowed view of a file.
//! - [`Image`] is a code object before layout, and all that [`write()`] and [`link()`] accept.
//! - [`lift()`] turns a file back into an image whose [`LayoutNotes`] make `write` give the same bytes.

mod build_id;
mod debug;
mod distances;
pub mod elf;
mod elf_note;
mod error;
mod guards;
mod header;
mod image;
mod layout;
mod lift;
mod link;
mod load;
mod notes;
mod read;
pub mod records;
mod relocation;
mod verbatim;
mod write;

pub use build_id::BuildId;
pub use elf_note::ElfNote;
pub use error::{Error, ErrorKind, Result};
pub use guards::check_bare_code;
pub use header::Header;
pub use image::{
    BoxedNotes, Group, GroupId, Image, Section, SectionId, Symbol, SymbolId, SymbolSection,
};
pub use lift::{GotSlot, Lifted, lift, lift_for_reading};
pub use link::{
    ArchiveMember, LinkInput, LinkOptions, Strip, VersionScript, archive_members, link,
    needed_members,
};
pub use notes::LayoutNotes;
pub use read::{ElfFile, ElfSection, ElfSymbol, name_text};
pub use records::{RelocationRecord, Segment};
pub use relocation::{Relocation, RelocationKind, RelocationTarget};
pub use wavesmith_dwarf::{LineRow, LineTable};
pub use write::write;

/// The two kinds of file that an image can become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Relocatable,
    Loadable,
}
