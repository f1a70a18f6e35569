//! What a part of a file can be, and what notes call it.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};

use crate::elf::*;
use crate::{GroupId, Image, SectionId};

/// A section that the writer makes, of which a file has at most one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Table {
    Dynsym,
    GnuHash,
    Hash,
    Dynstr,
    RelaDyn,
    Dynamic,
    Got,
    RelroPadding,
    Addrsig,
    Symtab,
    SymtabShndx,
    Shstrtab,
    Strtab,
}

pub(super) struct TableShape {
    pub table: Table,
    pub name: &'static str,
    pub kind: u32,
    pub flags: u64,
    pub align: u64,
    pub entry_size: u64,
    pub link: Option<Table>,
}

const fn shape(
    table: Table,
    name: &'static str,
    kind: u32,
    flags: u64,
    align: u64,
    entry_size: u64,
    link: Option<Table>,
) -> TableShape {
    TableShape {
        table,
        name,
        kind,
        flags,
        align,
        entry_size,
        link,
    }
}

pub(super) const WRITABLE: u64 = SHF_ALLOC | SHF_WRITE;

/// In the order of [`Table`].
#[rustfmt::skip]
pub(super) const TABLES: [TableShape; 13] = [
    shape(Table::Dynsym,       ".dynsym",        SHT_DYNSYM,       SHF_ALLOC,   8, 24, Some(Table::Dynstr)),
    shape(Table::GnuHash,      ".gnu.hash",      SHT_GNU_HASH,     SHF_ALLOC,   8,  0, Some(Table::Dynsym)),
    shape(Table::Hash,         ".hash",          SHT_HASH,         SHF_ALLOC,   4,  4, Some(Table::Dynsym)),
    shape(Table::Dynstr,       ".dynstr",        SHT_STRTAB,       SHF_ALLOC,   1,  0, None),
    shape(Table::RelaDyn,      ".rela.dyn",      SHT_RELA,         SHF_ALLOC,   8, 24, Some(Table::Dynsym)),
    shape(Table::Dynamic,      ".dynamic",       SHT_DYNAMIC,      WRITABLE,    8, 16, Some(Table::Dynstr)),
    shape(Table::Got,          ".got",           SHT_PROGBITS,     WRITABLE,    8,  0, None),
    shape(Table::RelroPadding, ".relro_padding", SHT_NOBITS,       WRITABLE,    1,  0, None),
    shape(Table::Addrsig,      ".llvm_addrsig",  SHT_LLVM_ADDRSIG, SHF_EXCLUDE, 1,  0, Some(Table::Symtab)),
    shape(Table::Symtab,       ".symtab",        SHT_SYMTAB,       0,           8, 24, Some(Table::Strtab)),
    shape(Table::SymtabShndx,  ".symtab_shndx",  SHT_SYMTAB_SHNDX, 0,           4,  4, Some(Table::Symtab)),
    shape(Table::Shstrtab,     ".shstrtab",      SHT_STRTAB,       0,           1,  0, None),
    shape(Table::Strtab,       ".strtab",        SHT_STRTAB,       0,           1,  0, None),
];

impl Table {
    pub fn name(self) -> &'static str {
        TABLES[self as usize].name
    }

    pub fn named(name: &str) -> Option<Self> {
        TABLES
            .iter()
            .find(|shape| shape.name == name)
            .map(|shape| shape.table)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Null,
    Content(SectionId),
    Relocations(SectionId),
    Group(GroupId),
    Table(Table),
    /// The table of section headers.
    Headers,
}

/// What notes call each section: its name, with `#N` on the repeats of a name.
pub(crate) fn section_keys<'a>(image: &'a Image) -> Vec<Cow<'a, str>> {
    let mut seen: HashMap<&str, u32> = HashMap::with_capacity(image.sections.len());
    let key = |section: &'a crate::Section| match *seen
        .entry(&section.name)
        .and_modify(|count| *count += 1)
        .or_default()
    {
        0 => Cow::Borrowed(&*section.name),
        repeat => Cow::Owned(format!("{}#{repeat}", section.name)),
    };
    image.sections.iter().map(key).collect()
}

/// What notes call the parts of a file. Relocation and group sections are named after their (first) section.
pub(crate) struct Keys<'a> {
    sections: Vec<Cow<'a, str>>,
    pub(super) first_members: Vec<Option<SectionId>>,
    pub(super) relocation_prefix: &'static str,
}

impl<'a> Keys<'a> {
    pub fn new(image: &'a Image, rela: bool) -> Self {
        let mut first_members = vec![None; image.groups.len()];
        for (id, section) in image.sections_by_id() {
            if let Some(group) = section.group {
                first_members[group.index()].get_or_insert(id);
            }
        }
        Self {
            sections: section_keys(image),
            first_members,
            relocation_prefix: if rela { ".rela" } else { ".rel" },
        }
    }

    pub fn of(&self, role: Role) -> Cow<'a, str> {
        match role {
            Role::Null => Cow::Borrowed("[null]"),
            Role::Headers => Cow::Borrowed("[section-table]"),
            Role::Table(table) => Cow::Borrowed(table.name()),
            Role::Content(id) => self.sections[id.index()].clone(),
            Role::Relocations(id) => {
                Cow::Owned([self.relocation_prefix, &self.sections[id.index()]].concat())
            }
            Role::Group(id) => Cow::Owned(
                [
                    ".group",
                    self.first_members[id.index()]
                        .map_or("", |first| &self.sections[first.index()]),
                ]
                .concat(),
            ),
        }
    }
}
