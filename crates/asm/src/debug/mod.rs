//! DWARF that the assembler writes itself: line tables, call frames, and with `-g` a unit that describes the source.
//!
//! Directives only record positions. The sections are written after the layout, when every offset is a number.

mod files;
mod frame;
mod line;
mod spills;
mod unit;

use wavesmith_object::{Relocation, RelocationKind, RelocationTarget, Section, SectionId};

use crate::numbers::push_leb128;
use crate::sections::{Attributes, Position, SectionKey};
use crate::unit::Unit;
use crate::{DebugOptions, SourceMap};
pub use frame::Frames;

/// Addresses in line tables and call frames are counted in instruction words.
const CODE_UNIT: u64 = 4;

/// The line table, and with `-g` the labels of the source.
pub struct Lines {
    version: u8,
    /// `-g` is in force: every instruction gets a row for its own line.
    pub describes_source: bool,
    files: files::Files,
    /// The latest `.loc`, and whether it still waits for its instruction.
    loc: line::Loc,
    pending: bool,
    rows: Vec<(Position, line::Loc)>,
    labels: Vec<unit::Label>,
}

impl Lines {
    pub fn new(options: &DebugOptions) -> Lines {
        Lines {
            version: options.dwarf_version,
            describes_source: options.describe_source,
            files: files::Files::default(),
            loc: line::Loc::default(),
            pending: false,
            rows: Vec::new(),
            labels: Vec::new(),
        }
    }

    /// A `.loc` does not carry over to another section.
    pub fn drop_pending_row(&mut self) {
        self.pending = false;
    }
}

/// Appends to a section of the image.
struct Writer<'s> {
    data: &'s mut Vec<u8>,
    relocations: &'s mut Vec<Relocation>,
}

impl Writer<'_> {
    fn bytes(&mut self, bytes: &[u8]) {
        self.data.extend_from_slice(bytes);
    }

    fn unsigned(&mut self, value: u64) {
        push_leb128(self.data, value as i64, false, 0);
    }

    fn signed(&mut self, value: i64) {
        push_leb128(self.data, value, true, 0);
    }

    fn string(&mut self, text: &[u8]) {
        self.data.extend(text.iter().chain(&[0]));
    }

    /// A field that the linker fills with the place `offset` in `section`.
    fn reference(&mut self, kind: RelocationKind, (section, offset): (SectionId, u64)) {
        self.relocations.push(Relocation {
            offset: self.data.len() as u64,
            kind,
            target: RelocationTarget::Section(section),
            addend: offset as i64,
        });
        self.data.resize(self.data.len() + kind.width(), 0);
    }

    /// Writes what `body` writes, after its length in 32 bits.
    fn sized(&mut self, body: impl FnOnce(&mut Self)) {
        self.bytes(&[0; 4]);
        let start = self.data.len();
        body(self);
        let length = (self.data.len() - start) as u32;
        self.data[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    fn align(&mut self, to: usize) {
        self.data.resize(self.data.len().next_multiple_of(to), 0);
    }
}

impl Unit<'_, '_> {
    pub fn write_debug_sections(&mut self, mut frames: Frames, map: &mut SourceMap) {
        frames.write(self);
        if self.lines.describes_source {
            self.write_source_unit();
        }
        self.write_line_table(map);
    }

    /// The section of this name, which is added to the image unless the source opened it, and its size so far.
    fn debug_section(&mut self, name: &'static str) -> (SectionId, u64) {
        let key = SectionKey {
            name: name.into(),
            ..SectionKey::default()
        };
        let opened = self
            .scope
            .sections
            .find(&key)
            .map(|index| SectionId(index as u32));
        let image = &mut self.image;
        let added = (self.scope.sections.all.len()..image.sections.len())
            .find(|&index| image.sections[index].name == name);
        let id = opened
            .or(added.map(|index| SectionId(index as u32)))
            .unwrap_or_else(|| {
                let Attributes {
                    kind,
                    flags,
                    entry_size,
                } = Attributes::usual_for(name);
                image.add_section(Section {
                    entry_size,
                    ..Section::new(name, kind, flags)
                })
            });
        (id, image.section(id).size())
    }

    fn writer(&mut self, section: SectionId) -> Writer<'_> {
        self.image.notes.note_new_debug_information();
        let section = self.image.section_mut(section);
        Writer {
            data: section.data.to_mut(),
            relocations: &mut section.relocations,
        }
    }
}
