//! `Image`: a code object before layout. The assembler builds one, `lift` recovers one, and the writer takes nothing else.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use crate::elf::*;
use crate::{Header, LayoutNotes, Relocation};

/// Sections, symbols and relocations, without addresses and without the tables that the writer makes.
#[derive(Clone, Debug, Default)]
pub struct Image<'a> {
    pub header: Header,
    /// In the order of their first mention in the source.
    pub sections: Vec<Section<'a>>,
    /// In the order of their first mention in the source. There is no null symbol and there are no section symbols.
    pub symbols: Vec<Symbol<'a>>,
    pub groups: Vec<Group>,
    /// The symbols of `.addrsig_sym`; `Some` once `.addrsig` was seen.
    pub address_significant: Option<Vec<SymbolId>>,
    /// How the file that this image came from differs from the standard layout.
    pub notes: BoxedNotes,
}

/// [`LayoutNotes`] that take room only once they are written to. None of a link's thousands of inputs has any.
#[derive(Clone, Debug, Default)]
pub struct BoxedNotes(Option<Box<LayoutNotes>>);

impl Deref for BoxedNotes {
    type Target = LayoutNotes;

    fn deref(&self) -> &LayoutNotes {
        static NONE: LazyLock<LayoutNotes> = LazyLock::new(LayoutNotes::default);
        self.0.as_deref().unwrap_or_else(|| &NONE)
    }
}

impl DerefMut for BoxedNotes {
    fn deref_mut(&mut self) -> &mut LayoutNotes {
        self.0.get_or_insert_default()
    }
}

/// An index into [`Image::sections`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SectionId(pub u32);

/// An index into [`Image::symbols`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SymbolId(pub u32);

/// An index into [`Image::groups`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupId(pub u32);

impl SectionId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl SymbolId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl GroupId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Code or data. Several sections may have one name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Section<'a> {
    pub name: Cow<'a, str>,
    /// An `SHT_*` number.
    pub kind: u32,
    /// `SHF_*` bits.
    pub flags: u64,
    /// In bytes: a power of two.
    pub align: u64,
    pub entry_size: u64,
    /// Empty for `SHT_NOBITS`.
    pub data: Cow<'a, [u8]>,
    /// The size of an `SHT_NOBITS` section; ignored for any other.
    pub nobits_size: u64,
    pub relocations: Vec<Relocation>,
    pub group: Option<GroupId>,
    /// The section that an `SHF_LINK_ORDER` section belongs with.
    pub linked_to: Option<SectionId>,
}

impl<'a> Section<'a> {
    /// The largest `SHT_NOBITS` section that source can ask for: a 48-bit address space.
    pub const MOST_ZEROS: u64 = 1 << 48;

    /// An empty section, aligned to one byte.
    pub fn new(name: impl Into<Cow<'a, str>>, kind: u32, flags: u64) -> Self {
        Self {
            name: name.into(),
            kind,
            flags,
            align: 1,
            ..Self::default()
        }
    }

    /// The size in memory.
    pub fn size(&self) -> u64 {
        if self.kind == SHT_NOBITS {
            self.nobits_size
        } else {
            self.data.len() as u64
        }
    }

    pub fn is_code(&self) -> bool {
        self.flags & SHF_EXECINSTR != 0 && self.kind != SHT_NOBITS
    }

    /// Whether the loader puts the section in memory.
    pub fn is_loaded(&self) -> bool {
        self.flags & SHF_ALLOC != 0
    }
}

/// Whether a section's name is `known`, alone or with a dot and more after it.
pub(crate) fn is_named_after(name: &str, known: &str) -> bool {
    name.strip_prefix(known)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Where a symbol is defined, which also says what its value means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SymbolSection {
    #[default]
    Undefined,
    /// The value is a number.
    Absolute,
    /// The value is an offset in this section.
    Section(SectionId),
    /// `.comm`: the value is the alignment.
    Common,
    /// `.amdgpu_lds`: the value is the alignment.
    Lds,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbol<'a> {
    pub name: Cow<'a, str>,
    pub place: SymbolSection,
    pub value: u64,
    pub size: u64,
    /// An `STT_*` number. `.file "NAME"` is an absolute local symbol of kind `STT_FILE`.
    pub kind: u8,
    /// An `STB_*` number. An undefined symbol that is left local is written as global.
    pub binding: u8,
    /// An `STV_*` number.
    pub visibility: u8,
    /// A `.L` label: relocations and layout notes may name it, but it stays out of the file's symbol table.
    pub temporary: bool,
}

impl<'a> Symbol<'a> {
    /// A local symbol without type or size; temporary if its name starts with `.L`.
    pub fn label(name: impl Into<Cow<'a, str>>, section: SectionId, offset: u64) -> Self {
        let name = name.into();
        Self {
            temporary: name.starts_with(".L"),
            name,
            place: SymbolSection::Section(section),
            value: offset,
            ..Self::default()
        }
    }

    pub fn section(&self) -> Option<SectionId> {
        match self.place {
            SymbolSection::Section(section) => Some(section),
            _ => None,
        }
    }

    pub(crate) fn borrowed(&self) -> Symbol<'_> {
        Symbol {
            name: Cow::Borrowed(&self.name),
            ..*self
        }
    }

    pub fn is_local(&self) -> bool {
        self.binding == STB_LOCAL && self.place != SymbolSection::Undefined
    }
}

/// Sections that a linker keeps or drops together. The members are the sections whose `group` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    /// If this symbol is undefined and nothing else refers to it, it is written as a local of the group's section.
    pub signature: SymbolId,
    pub comdat: bool,
}

impl<'a> Image<'a> {
    pub fn new(header: Header) -> Self {
        Self {
            header,
            ..Self::default()
        }
    }

    pub fn add_section(&mut self, section: Section<'a>) -> SectionId {
        self.sections.push(section);
        SectionId(self.sections.len() as u32 - 1)
    }

    pub fn add_symbol(&mut self, symbol: Symbol<'a>) -> SymbolId {
        self.symbols.push(symbol);
        SymbolId(self.symbols.len() as u32 - 1)
    }

    pub fn section(&self, id: SectionId) -> &Section<'a> {
        &self.sections[id.index()]
    }

    pub fn section_mut(&mut self, id: SectionId) -> &mut Section<'a> {
        &mut self.sections[id.index()]
    }

    pub fn symbol(&self, id: SymbolId) -> &Symbol<'a> {
        &self.symbols[id.index()]
    }

    pub fn symbol_mut(&mut self, id: SymbolId) -> &mut Symbol<'a> {
        &mut self.symbols[id.index()]
    }

    pub fn sections_by_id(&self) -> impl Iterator<Item = (SectionId, &Section<'a>)> {
        (0..).map(SectionId).zip(&self.sections)
    }

    pub(crate) fn symbols_by_id(&self) -> impl Iterator<Item = (SymbolId, &Symbol<'a>)> {
        (0..).map(SymbolId).zip(&self.symbols)
    }

    /// A copy, without the notes, that shares names and contents with this image.
    pub(crate) fn borrowed<'s>(&'s self) -> Image<'s> {
        let section = |section: &'s Section| Section {
            name: Cow::Borrowed(&section.name),
            data: Cow::Borrowed(&section.data),
            relocations: section.relocations.clone(),
            ..*section
        };
        Image {
            sections: self.sections.iter().map(section).collect(),
            symbols: self.symbols.iter().map(Symbol::borrowed).collect(),
            groups: self.groups.clone(),
            address_significant: self.address_significant.clone(),
            ..Image::new(self.header)
        }
    }

    /// The first section of this name, by a linear search.
    pub fn find_section(&self, name: &str) -> Option<SectionId> {
        self.sections
            .iter()
            .position(|section| section.name == name)
            .map(|index| SectionId(index as u32))
    }

    /// The first symbol of this name, by a linear search.
    pub fn find_symbol(&self, name: &str) -> Option<SymbolId> {
        self.symbols
            .iter()
            .position(|symbol| symbol.name == name)
            .map(|index| SymbolId(index as u32))
    }
}
