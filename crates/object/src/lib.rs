//! AMDGPU ELF files: reading, layout, writing and linking. This crate knows no instructions.
//!
//! - [`ElfFile`] is a borrowed view of a file.
//! - [`Image`] is a code object before layout, and all that [`write`] and [`link`] accept.
//! - [`lift`] turns a file back into an image whose [`LayoutNotes`] make `write` give the same bytes.
#![allow(dead_code)]

pub mod elf;
mod error;
mod header;
mod image;
mod read;
pub mod records;
mod relocation;

pub use error::{Error, ErrorKind, Result};
pub use header::Header;
pub use image::{Group, GroupId, Image, Place, Section, SectionId, Symbol, SymbolId};
pub use read::{ElfFile, ElfNote, ElfSection, ElfSymbol};
pub use records::{RelocationRecord, Segment};
pub use relocation::{Relocation, RelocationKind, RelocationTarget};

/// The two kinds of file that an image can become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Relocatable,
    Loadable,
}

/// How a file differs from the standard layout, as `;@` lines.
#[derive(Clone, Debug, Default)]
pub struct LayoutNotes {}

impl LayoutNotes {
    /// Reads one whole-line note; `line` is the text after `;@`. An unknown key is an error.
    pub fn parse_line(&mut self, _line: &str) -> Result<()> {
        Err(unfinished())
    }

    /// Appends the line that states the format version and the kind of file. It must come before the other notes.
    pub fn print_version(&self, _out: &mut Vec<u8>) {}

    /// Appends the other notes as whole `;@` lines.
    pub fn print(&self, _out: &mut Vec<u8>) {}

    /// The kind of file that the notes were made from; nothing if there are none.
    pub fn file_kind(&self) -> Option<FileKind> {
        None
    }
}

#[derive(Clone, Debug, Default)]
pub struct LinkOptions {
    /// Leave undefined symbols for the loader to resolve, as `ld.lld -shared` does, instead of refusing them.
    pub allow_undefined: bool,
}

/// One object to link, with the name that messages call it by.
#[derive(Clone, Copy, Debug)]
pub struct LinkInput<'a> {
    pub name: &'a str,
    pub image: &'a Image<'a>,
}

/// A slot of the global offset table of a lifted file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GotSlot {
    pub address: u64,
    pub symbol: SymbolId,
}

/// A file taken apart, with the addresses that it had.
#[derive(Clone, Debug)]
pub struct Lifted<'a> {
    /// Symbol names are unique and printable, and values are offsets in their sections.
    pub image: Image<'a>,
    pub kind: FileKind,
    /// The address of each of the image's sections; zero in a relocatable object.
    pub addresses: Vec<u64>,
    /// By ascending address.
    pub got: Vec<GotSlot>,
}

fn unfinished() -> Error {
    Error::malformed("not written yet")
}

/// Writes one image as a relocatable object, or links it alone; either way its notes are followed.
pub fn write(_image: &Image, _kind: FileKind, _options: &LinkOptions) -> Result<Vec<u8>> {
    Err(unfinished())
}

/// Links images into a loadable code object.
pub fn link(_inputs: &[LinkInput], _options: &LinkOptions) -> Result<Vec<u8>> {
    Err(unfinished())
}

/// Takes any code object apart, borrowing its contents.
pub fn lift(_bytes: &[u8]) -> Result<Lifted<'_>> {
    Err(unfinished())
}
