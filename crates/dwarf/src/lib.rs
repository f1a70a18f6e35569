//! DWARF 2 to 5: reads line tables, and makes debug information follow code that has moved.
//!
//! The sections stay bytes. [`remap`] rewrites only the fields that hold an address or a distance in the code, so
//! whatever it does not understand survives, and an identity map changes nothing.

mod lines;
mod remap;

use std::fmt;

pub use lines::{LineRow, LineTable};
pub use remap::{Edge, Moved, Rewritten, remap};

/// The sections that this crate reads or rewrites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionKind {
    Abbrev,
    Addr,
    Aranges,
    EhFrame,
    Frame,
    Info,
    Line,
    LineStr,
    Loc,
    Loclists,
    Macro,
    Ranges,
    Rnglists,
    Str,
    StrOffsets,
    Types,
}

const SECTIONS: [(SectionKind, &str); 16] = [
    (SectionKind::Abbrev, ".debug_abbrev"),
    (SectionKind::Addr, ".debug_addr"),
    (SectionKind::Aranges, ".debug_aranges"),
    (SectionKind::EhFrame, ".eh_frame"),
    (SectionKind::Frame, ".debug_frame"),
    (SectionKind::Info, ".debug_info"),
    (SectionKind::Line, ".debug_line"),
    (SectionKind::LineStr, ".debug_line_str"),
    (SectionKind::Loc, ".debug_loc"),
    (SectionKind::Loclists, ".debug_loclists"),
    (SectionKind::Macro, ".debug_macro"),
    (SectionKind::Ranges, ".debug_ranges"),
    (SectionKind::Rnglists, ".debug_rnglists"),
    (SectionKind::Str, ".debug_str"),
    (SectionKind::StrOffsets, ".debug_str_offsets"),
    (SectionKind::Types, ".debug_types"),
];

impl SectionKind {
    pub fn named(name: &str) -> Option<Self> {
        SECTIONS
            .iter()
            .find(|(_, known)| *known == name)
            .map(|&(kind, _)| kind)
    }

    pub fn name(self) -> &'static str {
        SECTIONS[self as usize].1
    }
}

/// The contents of one file's debug sections, with their relocations applied. An absent section is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sections<'a>([&'a [u8]; SECTIONS.len()]);

impl<'a> Sections<'a> {
    pub fn get(&self, kind: SectionKind) -> &'a [u8] {
        self.0[kind as usize]
    }

    pub fn set(&mut self, kind: SectionKind, data: &'a [u8]) {
        self.0[kind as usize] = data;
    }

    fn for_gimli(&self) -> gimli::Dwarf<Slice<'a>> {
        let load = |id: gimli::SectionId| {
            let data = SectionKind::named(id.name()).map_or(&[][..], |kind| self.get(kind));
            Ok::<_, std::convert::Infallible>(Slice::new(data, gimli::LittleEndian))
        };
        let Ok(dwarf) = gimli::Dwarf::load(load);
        dwarf
    }
}

type Slice<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

/// Debug information that is damaged, or that cannot say what the new addresses ask of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    section: SectionKind,
    problem: String,
}

type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn new(section: SectionKind, problem: impl fmt::Display) -> Self {
        Self {
            section,
            problem: problem.to_string(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.section.name(), self.problem)
    }
}

impl std::error::Error for Error {}
