//! The one ELF writer. It works in phases, each of which reads only those before it:
//!
//! 1. `references`: which relocations need a symbol, a slot or the loader.
//! 2. `parts` and `symbols`: which sections and symbols the file has.
//! 3. `Plan`: their orders, the string tables and every size.
//! 4. `segments`: addresses and offsets.
//! 5. `emit`: the bytes.
//!
//! Each phase predicts what lld or llvm-mc would do and then follows the notes. `lift` runs the same phases and
//! notes where they are wrong.

mod emit;
pub(crate) mod hash;
pub(crate) mod order;
pub(crate) mod output_sections;
pub(crate) mod references;
pub(crate) mod roles;
mod runtime;
pub(crate) mod segments;
pub(crate) mod strings;
pub(crate) mod symbols;
pub(crate) mod tags;

use foldhash::HashMap;

use crate::elf::*;
use crate::notes::Strings;
use crate::{
    Error, ErrorKind, FileKind, Image, LayoutNotes, RelocationKind, RelocationTarget, Result,
    SymbolId,
};
use hash::{GnuShape, sysv_buckets};
use output_sections::OutputSections;
use references::References;
use roles::{Role, Table};
use segments::{Axis, Frame, Placement, Span};
use strings::StringTable;
use symbols::{Home, Orders, Symbols};
use tags::{Tag, TagValue};

/// The most that alignment, gaps and hash tables may add to what a file holds.
pub(crate) const MOST_PADDING: u64 = 1 << 30;

/// Fills `out` with as many of the records as fit.
fn put_all<const N: usize>(out: &mut [u8], records: impl IntoIterator<Item = [u8; N]>) {
    out.as_chunks_mut()
        .0
        .iter_mut()
        .zip(records)
        .for_each(|(place, record)| *place = record);
}

/// What is to be written. In a loadable file each of the image's sections is an output section.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub image: &'a Image<'a>,
    pub kind: FileKind,
    /// Used in place of the image's own.
    pub notes: &'a LayoutNotes,
    pub allow_undefined: bool,
    pub omits_symtab: bool,
    /// The input that each symbol came from; empty if there was only one.
    pub files: &'a [u32],
}

impl<'a> Job<'a> {
    pub fn new(image: &'a Image<'a>, kind: FileKind, notes: &'a LayoutNotes) -> Self {
        Self {
            image,
            kind,
            notes,
            allow_undefined: false,
            omits_symtab: false,
            files: &[],
        }
    }

    pub fn is_loadable(&self) -> bool {
        self.kind == FileKind::Loadable
    }

    /// Outside HSA, llvm-mc keeps addends in the relocated fields.
    pub fn rela(&self) -> bool {
        self.notes
            .style
            .rela
            .unwrap_or(self.image.header.os_abi == ELFOSABI_AMDGPU_HSA)
    }

    /// Looks up some names in one pass over the symbols.
    pub fn symbols_named<'n>(
        &self,
        names: impl Iterator<Item = &'n str> + Clone,
    ) -> Vec<Option<SymbolId>> {
        let mut found: HashMap<&str, Option<SymbolId>> =
            names.clone().map(|name| (name, None)).collect();
        if !found.is_empty() {
            for (id, symbol) in self.image.symbols_by_id() {
                if let Some(slot) = found.get_mut(&*symbol.name) {
                    *slot = Some(id);
                }
            }
        }
        names.map(|name| found[name]).collect()
    }

    pub fn standard_strings(&self, table: Table) -> Strings {
        match table {
            _ if !self.is_loadable() => Strings::Merged,
            Table::Strtab => Strings::Appended,
            _ => Strings::Unique,
        }
    }
}

/// Whose name a string is.
#[derive(Clone, Copy)]
pub(crate) enum Named {
    OutputSection(usize),
    Symbol(usize),
    Tag(usize),
}

pub(crate) const STRING_TABLES: [Table; 3] = [Table::Dynstr, Table::Shstrtab, Table::Strtab];

/// Everything about a file but its addresses.
pub(crate) struct Plan<'a> {
    pub job: Job<'a>,
    pub references: References,
    pub parts: OutputSections<'a>,
    pub symbols: Symbols<'a>,
    pub tags: Vec<Tag<'a>>,
    pub orders: Orders,
    /// In the order of `STRING_TABLES`.
    strings: [Vec<u8>; 3],
    /// For each symbol entry, its place in `.symtab` and in `.dynsym`.
    slots: Vec<[Slot; 2]>,
    tag_texts: Vec<u32>,
    /// The contents of `.llvm_addrsig` and of each group.
    addrsig: Vec<u8>,
    groups: Vec<Vec<u32>>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    index: u32,
    name: u32,
}

const SYMTAB: usize = 0;
const DYNSYM: usize = 1;

impl<'a> Plan<'a> {
    /// Only the first two phases.
    pub fn outline(job: Job<'a>) -> Result<Self> {
        let references = References::new(&job)?;
        let parts = OutputSections::new(&job, &references)?;
        let symbols = Symbols::new(&job, &parts, &references);
        let tags = if parts.table(Table::Dynamic).is_some() {
            tags::tags(&job, &parts, &references)
        } else {
            Vec::new()
        };
        Ok(Self {
            job,
            references,
            parts,
            slots: vec![Default::default(); symbols.entries.len()],
            symbols,
            tag_texts: vec![0; tags.len()],
            tags,
            orders: Orders::default(),
            strings: Default::default(),
            addrsig: Vec::new(),
            groups: Vec::new(),
        })
    }

    pub fn new(job: Job<'a>) -> Result<Self> {
        let outline = Self::outline(job)?;
        let predicted = outline.symbols.predicted_order(job.notes, &outline.parts);
        outline.complete(job, predicted)
    }

    /// The third phase, given the [predicted order](Symbols::predicted_order) of the symbols. Since the outline was made,
    /// `job` may have gained notes on orders and strings, which the first two phases do not read.
    pub fn complete(self, job: Job<'a>, predicted: Vec<usize>) -> Result<Self> {
        let mut plan = Self { job, ..self };
        plan.check_names_for_loader()?;
        plan.orders = plan.symbols.orders(&job, &plan.parts, predicted);
        for (table, order) in [(SYMTAB, &plan.orders.symtab), (DYNSYM, &plan.orders.dynsym)] {
            (1..)
                .zip(order)
                .for_each(|(index, &entry)| plan.slots[entry][table].index = index);
        }
        plan.build_strings();
        plan.build_lists();
        for index in 1..plan.parts.count {
            let (size, info) = plan.size_and_info(index);
            let part = &mut plan.parts.all[index];
            (part.header.size, part.header.info) =
                (size, part.note.and_then(|note| note.info).unwrap_or(info));
        }
        Ok(plan)
    }

    /// Refuses a note that has the loader look up a symbol which `.dynsym` does not list.
    fn check_names_for_loader(&self) -> Result<()> {
        let relocations = self.references.dynamic.iter().map(|it| it.relocation);
        let unlisted = relocations
            .filter(|relocation| relocation.kind != RelocationKind::RELATIVE64)
            .filter_map(|relocation| self.symbols.of_target(&self.parts, relocation.target))
            .map(|entry| &self.symbols.entries[entry])
            .find(|entry| !entry.in_dynsym);
        unlisted.map_or(Ok(()), |entry| {
            let message = format!(
                "the loader would have to look up `{0}`, which is not exported; delete the note `;@ symbol {0}`",
                entry.key
            );
            Err(Error::new(ErrorKind::Note, message).about(&entry.key))
        })
    }

    /// The names that a string table holds, in the order in which a linker adds them.
    pub fn names(&self, table: Table, met: &[usize]) -> (Vec<Named>, Vec<&[u8]>) {
        let listed = |&&index: &&usize| match table {
            Table::Dynstr => self.symbols.entries[index].in_dynsym,
            _ => table == Table::Strtab && self.symbols.entries[index].in_symtab,
        };
        let symbols = met
            .iter()
            .filter(listed)
            .map(|&index| (Named::Symbol(index), self.symbols.entries[index].name));
        let parts = (1..self.parts.count)
            .filter(|_| table == self.parts.names_table())
            .map(|index| (Named::OutputSection(index), &*self.parts.all[index].name));
        let tags = self
            .tags
            .iter()
            .enumerate()
            .filter_map(|(index, tag)| match tag.1 {
                TagValue::Text(text) if table == Table::Dynstr => Some((Named::Tag(index), text)),
                _ => None,
            });
        symbols.chain(parts).chain(tags).unzip()
    }

    fn build_strings(&mut self) {
        for (number, table) in STRING_TABLES.into_iter().enumerate() {
            if self.parts.table(table).is_none() {
                continue;
            }
            let (owners, names) = self.names(table, &self.orders.met);
            let standard = self.job.standard_strings(table);
            let StringTable { data, offsets } = StringTable::new(
                self.job
                    .notes
                    .strings
                    .get(table.name())
                    .unwrap_or(&standard),
                &names,
            );
            for (owner, offset) in owners.into_iter().zip(offsets) {
                match owner {
                    Named::OutputSection(index) => self.parts.all[index].header.name = offset,
                    Named::Symbol(index) => {
                        self.slots[index][if table == Table::Dynstr {
                            DYNSYM
                        } else {
                            SYMTAB
                        }]
                        .name = offset
                    }
                    Named::Tag(index) => self.tag_texts[index] = offset,
                }
            }
            self.strings[number] = data;
        }
    }

    fn build_lists(&mut self) {
        let image = self.job.image;
        for &id in image.address_significant.iter().flatten() {
            let mut index = self.index_of(SYMTAB, self.job.significant_target(id));
            while index >= 0x80 {
                self.addrsig.push(index as u8 | 0x80);
                index >>= 7;
            }
            self.addrsig.push(index as u8);
        }
        self.groups = image
            .groups
            .iter()
            .map(|group| vec![if group.comdat { GRP_COMDAT } else { 0 }])
            .collect();
        for (index, part) in (0..).zip(&self.parts.all) {
            if let Role::Content(id) | Role::Relocations(id) = part.role
                && let Some(group) = image.section(id).group
            {
                self.groups[group.index()].push(index);
            }
        }
    }

    fn index_of(&self, table: usize, target: RelocationTarget) -> u32 {
        self.symbols
            .of_target(&self.parts, target)
            .map_or(0, |entry| self.slots[entry][table].index)
    }

    fn string_table(&self, table: Table) -> &[u8] {
        STRING_TABLES
            .iter()
            .position(|&known| known == table)
            .map_or(&[], |number| &self.strings[number])
    }

    fn size_and_info(&self, index: usize) -> (u64, u32) {
        let (style, part) = (&self.job.notes.style, &self.parts.all[index]);
        let entries = |order: &[usize]| order.len() as u64 + 1;
        let first_global = |order: &[usize]| {
            1 + order
                .iter()
                .take_while(|&&entry| self.symbols.entries[entry].binding == STB_LOCAL)
                .count() as u32
        };
        let size = match part.role {
            Role::Group(id) => {
                let signature =
                    RelocationTarget::Symbol(self.job.image.groups[id.index()].signature);
                return (
                    4 * self.groups[id.index()].len() as u64,
                    self.index_of(SYMTAB, signature),
                );
            }
            Role::Table(Table::Symtab) => {
                return (
                    24 * entries(&self.orders.symtab),
                    first_global(&self.orders.symtab),
                );
            }
            Role::Table(Table::Dynsym) => {
                return (
                    24 * entries(&self.orders.dynsym),
                    first_global(&self.orders.dynsym),
                );
            }
            Role::Table(Table::SymtabShndx) => 4 * entries(&self.orders.symtab),
            Role::Table(Table::GnuHash) => {
                GnuShape::new(self.symbols.hashed_count(), style).size(self.symbols.hashed_count())
            }
            Role::Table(Table::Hash) => {
                4 * (2
                    + u64::from(sysv_buckets(self.orders.dynsym.len() + 1, style))
                    + entries(&self.orders.dynsym))
            }
            Role::Table(Table::RelaDyn) => 24 * self.references.dynamic.len() as u64,
            Role::Table(Table::Dynamic) => 16 * (self.tags.len() as u64 + 1),
            Role::Table(Table::Got) => 8 * self.references.got.len() as u64,
            Role::Table(Table::Addrsig) => self.addrsig.len() as u64,
            Role::Table(table) => self.string_table(table).len() as u64,
            _ => part.header.size,
        };
        (size, part.header.info)
    }

    pub fn place(&self) -> Result<Placement> {
        let notes = self.job.notes;
        let spans = match notes.segments.is_empty() {
            true if self.job.is_loadable() => Span::standard(&self.parts),
            _ => notes
                .segments
                .iter()
                .map(|note| Span::noted(note, &self.parts))
                .collect::<Result<_>>()?,
        };
        let file_order = self.parts.file_order(&self.job);
        let frame = Frame {
            parts: &self.parts,
            spans: &spans,
            file_order: &file_order,
            style: &notes.style,
            loadable: self.job.is_loadable(),
        };
        let mut adjust = |part: usize, axis, _| {
            self.parts.all[part]
                .note
                .and_then(|note| {
                    if axis == Axis::Address {
                        note.shift
                    } else {
                        note.gap
                    }
                })
                .unwrap_or(0)
        };
        let placement = Placement::new(&frame, &mut adjust);
        placement.check(&frame, self.job.is_strict())?;
        Ok(placement)
    }

    /// The address of each of the image's sections; zero in a relocatable object.
    pub fn addresses(&self, placement: &Placement) -> Vec<u64> {
        self.job
            .image
            .sections_by_id()
            .map(|(id, _)| {
                self.home_address(placement, Home::OutputSection(self.parts.of_section(id)))
            })
            .collect()
    }

    pub fn home_address(&self, placement: &Placement, home: Home) -> u64 {
        match home {
            Home::OutputSection(part) if self.job.is_loadable() => placement.headers[part].address,
            _ => 0,
        }
    }

    /// Zero for an undefined symbol.
    pub fn address_of(&self, placement: &Placement, target: RelocationTarget) -> u64 {
        let (home, value) = match (
            self.symbols.of_target(&self.parts, target),
            target.position(self.job.image),
        ) {
            (Some(entry), _) if self.symbols.entries[entry].is_undefined() => return 0,
            (Some(entry), _) => (
                self.symbols.entries[entry].home,
                self.symbols.entries[entry].value,
            ),
            (None, Some((section, offset))) => {
                (Home::OutputSection(self.parts.of_section(section)), offset)
            }
            (None, None) => {
                return target
                    .symbol()
                    .map_or(0, |id| self.job.image.symbol(id).value);
            }
        };
        self.home_address(placement, home).wrapping_add(value)
    }
}
