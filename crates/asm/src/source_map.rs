//! From an offset in the image back to the source.

use wavesmith_object::SectionId;

use crate::Location;
use crate::source::{Site, Sources};

/// Where one instruction came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionSite {
    pub section: SectionId,
    pub offset: u64,
    /// The place of its mnemonic.
    pub site: Site,
}

/// One row of the line table: a `.loc` directive, or with `-g` an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRow {
    pub section: SectionId,
    pub offset: u64,
    /// An index into [`SourceMap::line_files`].
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub is_statement: bool,
    pub prologue_end: bool,
}

/// The source files of an assembly, and what came from where.
#[derive(Debug, Default)]
pub struct SourceMap<'a> {
    pub(crate) sources: Sources<'a>,
    /// By section and offset. Empty unless [`Options::source_map`](crate::Options::source_map) was set.
    pub instructions: Vec<InstructionSite>,
    /// By section and offset. Empty unless [`Options::source_map`](crate::Options::source_map) was set.
    pub lines: Vec<LineRow>,
    /// The paths that `.file` directives gave, by their number.
    pub line_files: Vec<String>,
}

impl SourceMap<'_> {
    /// The place of the instruction that starts at an offset.
    pub fn instruction(&self, section: SectionId, offset: u64) -> Option<Site> {
        let found = self
            .instructions
            .binary_search_by_key(&(section, offset), |i| (i.section, i.offset));
        Some(self.instructions[found.ok()?].site)
    }

    /// The file, line and text of a place; inside a macro, its line in the body.
    pub fn location(&self, site: Site) -> Location {
        self.sources.location(site.offset, None)
    }

    /// The macro uses, repeats and includes that led to a place, innermost first, each with a few words on it.
    pub fn chain(&self, site: Site) -> Vec<(String, Location)> {
        self.sources.chain(site)
    }

    /// Whether the line is read once, so that editing it changes nothing else.
    pub fn is_read_once(&self, site: Site) -> bool {
        self.sources.is_read_once(site)
    }
}
