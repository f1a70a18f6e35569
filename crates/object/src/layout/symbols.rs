//! The entries of the symbol tables, and their order in each.

use std::borrow::Cow;

use foldhash::HashMap;

use super::hash::{GnuShape, gnu_hash};
use super::order::{rearrange_named, sort_by_number};
use super::output_sections::OutputSections;
use super::roles::Table;
use super::{Job, References};
use crate::elf::*;
use crate::notes::SymbolNote;
use crate::{LayoutNotes, RelocationTarget, Symbol, SymbolId, SymbolSection};

/// The symbol that lld defines at the start of `.dynamic`.
pub(crate) const DYNAMIC_SYMBOL: &str = "_DYNAMIC";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    OutputSection(usize),
    /// An `SHN_*` number.
    Special(u16),
}

#[derive(Clone)]
pub(crate) struct Entry<'a> {
    /// What notes call it: its name in the text, or its section's key in brackets.
    pub key: Cow<'a, str>,
    pub name: &'a [u8],
    pub kind: u8,
    pub binding: u8,
    pub other: u8,
    pub home: Home,
    /// Counts from the start of `home`, if that is a part.
    pub value: u64,
    pub size: u64,
    pub in_symtab: bool,
    pub in_dynsym: bool,
    /// The input that it came from, by which lld groups local symbols.
    file: u32,
}

pub(crate) struct Symbols<'a> {
    pub entries: Vec<Entry<'a>>,
    of_symbol: Vec<Option<u32>>,
    of_part: Vec<Option<u32>>,
}

/// Indices into [`Symbols::entries`]. No table's null symbol is among them.
#[derive(Default)]
pub(crate) struct Orders {
    /// The order in which the linker met the symbols.
    pub met: Vec<usize>,
    pub symtab: Vec<usize>,
    pub dynsym: Vec<usize>,
}

pub(crate) fn section_symbol_key(section_key: &str) -> String {
    format!("[{section_key}]")
}

impl<'a> Entry<'a> {
    fn local(key: Cow<'a, str>, name: &'a str, kind: u8, other: u8, part: usize) -> Self {
        let (name, home) = (name.as_bytes(), Home::OutputSection(part));
        Self {
            key,
            name,
            kind,
            binding: STB_LOCAL,
            other,
            home,
            value: 0,
            size: 0,
            in_symtab: true,
            in_dynsym: false,
            file: u32::MAX,
        }
    }

    fn new(job: &Job, parts: &OutputSections, symbol: &'a Symbol, file: u32) -> Self {
        let hidden = matches!(symbol.visibility, STV_HIDDEN | STV_INTERNAL);
        let binding = match symbol.place {
            _ if job.is_loadable() && hidden => STB_LOCAL,
            SymbolSection::Undefined | SymbolSection::Common | SymbolSection::Lds
                if symbol.binding == STB_LOCAL =>
            {
                STB_GLOBAL
            }
            _ => symbol.binding,
        };
        let home = match symbol.place {
            SymbolSection::Undefined => Home::Special(SHN_UNDEF),
            SymbolSection::Absolute => Home::Special(SHN_ABS),
            SymbolSection::Common => Home::Special(SHN_COMMON),
            SymbolSection::Lds => Home::Special(SHN_AMDGPU_LDS),
            SymbolSection::Section(id) => Home::OutputSection(parts.of_section(id)),
        };
        let entry = Self::local(
            Cow::Borrowed(&symbol.name),
            &symbol.name,
            match binding {
                STB_LOCAL => symbol.kind,
                _ => job.exported_kind(symbol),
            },
            symbol.visibility,
            0,
        );
        Self {
            binding,
            home,
            value: symbol.value,
            size: symbol.size,
            in_dynsym: binding != STB_LOCAL,
            file,
            ..entry
        }
    }

    fn follow(&mut self, note: &'a SymbolNote, parts: &OutputSections) {
        self.name = note.name.as_deref().unwrap_or(self.name);
        self.kind = note.kind.unwrap_or(self.kind);
        self.binding = note.binding.unwrap_or(self.binding);
        self.other = note.other.unwrap_or(self.other);
        self.home = note
            .section
            .as_ref()
            .and_then(|key| parts.named(key))
            .map(Home::OutputSection)
            .or(note.section_index.map(Home::Special))
            .unwrap_or(self.home);
        self.value = note.value.unwrap_or(self.value);
        self.size = note.size.unwrap_or(self.size);
        self.in_symtab = note.in_symtab.unwrap_or(self.in_symtab);
        self.in_dynsym = note.in_dynsym.unwrap_or(self.in_dynsym);
    }

    pub fn is_undefined(&self) -> bool {
        self.home == Home::Special(SHN_UNDEF)
    }

    /// Local in its input already, as opposed to hidden by the linker.
    fn is_plain_local(&self) -> bool {
        self.binding == STB_LOCAL && self.other & 3 == STV_DEFAULT
    }
}

impl<'a> Symbols<'a> {
    pub fn new(job: &Job<'a>, parts: &OutputSections, references: &References) -> Self {
        let image = job.image;
        let mut symbols = Self {
            entries: Vec::with_capacity(image.symbols.len() + 1),
            of_symbol: vec![None; image.symbols.len()],
            of_part: vec![None; parts.count],
        };
        for (index, symbol) in image.symbols.iter().enumerate() {
            if !symbol.temporary || references.symbols[index] {
                symbols.of_symbol[index] = Some(symbols.entries.len() as u32);
                symbols.entries.push(Entry::new(
                    job,
                    parts,
                    symbol,
                    job.files.get(index).copied().unwrap_or(0),
                ));
            }
        }
        let any_noted = job.notes.symbols.keys().any(|key| key.starts_with('['));
        for (index, part) in parts.all[..parts.count].iter().enumerate() {
            let referenced =
                matches!(part.role, super::Role::Content(id) if references.sections[id.index()]);
            if referenced
                || (any_noted
                    && job
                        .notes
                        .symbols
                        .contains_key(&section_symbol_key(&part.key)))
            {
                symbols.of_part[index] = Some(symbols.entries.len() as u32);
                symbols.entries.push(Entry::local(
                    section_symbol_key(&part.key).into(),
                    "",
                    STT_SECTION,
                    STV_DEFAULT,
                    index,
                ));
            }
        }
        if let Some(dynamic) = parts
            .table(Table::Dynamic)
            .filter(|_| job.notes.style.dynamic_symbol != Some(false))
            && !symbols
                .entries
                .iter()
                .any(|entry| entry.key == DYNAMIC_SYMBOL)
        {
            symbols.entries.push(Entry::local(
                DYNAMIC_SYMBOL.into(),
                DYNAMIC_SYMBOL,
                STT_NOTYPE,
                STV_HIDDEN,
                dynamic,
            ));
        }
        symbols.house_signatures(job, parts);
        let (has_symtab, has_dynsym) = (
            parts.table(Table::Symtab).is_some(),
            parts.table(Table::Dynsym).is_some(),
        );
        for entry in &mut symbols.entries {
            if let Some(note) = job.notes.symbols.get(&*entry.key) {
                entry.follow(note, parts);
            }
            entry.in_symtab &= has_symtab;
            entry.in_dynsym &= has_dynsym;
        }
        symbols
    }

    /// A group's signature that is nothing else becomes a local symbol of the group's own section.
    fn house_signatures(&mut self, job: &Job, parts: &OutputSections) {
        if job.image.groups.is_empty() {
            return;
        }
        let mut unclaimed: Vec<bool> = job
            .image
            .symbols
            .iter()
            .map(|symbol| symbol.place == SymbolSection::Undefined && symbol.binding == STB_LOCAL)
            .collect();
        let relocations = job
            .image
            .sections
            .iter()
            .flat_map(|section| &section.relocations);
        relocations
            .filter_map(|relocation| relocation.target.symbol())
            .for_each(|id| unclaimed[id.index()] = false);
        for (index, part) in parts.all.iter().enumerate() {
            let super::Role::Group(group) = part.role else {
                continue;
            };
            let signature = job.image.groups[group.index()].signature;
            if let Some(entry) = self
                .of_symbol(signature)
                .filter(|_| std::mem::take(&mut unclaimed[signature.index()]))
            {
                (self.entries[entry].home, self.entries[entry].binding) =
                    (Home::OutputSection(index), STB_LOCAL);
            }
        }
    }

    pub fn of_symbol(&self, id: SymbolId) -> Option<usize> {
        self.of_symbol[id.index()].map(|entry| entry as usize)
    }

    pub fn of_target(&self, parts: &OutputSections, target: RelocationTarget) -> Option<usize> {
        match target {
            RelocationTarget::None => None,
            RelocationTarget::Symbol(id) => self.of_symbol(id),
            RelocationTarget::Section(id) => self
                .of_part
                .get(parts.of_section(id))
                .copied()
                .flatten()
                .map(|entry| entry as usize),
        }
    }

    fn listed(&self) -> Vec<usize> {
        (0..self.entries.len())
            .filter(|&index| self.entries[index].in_symtab || self.entries[index].in_dynsym)
            .collect()
    }

    /// The order of assemblers up to LLVM 12.
    pub fn by_name(&self) -> Vec<usize> {
        let mut order = self.listed();
        order.sort_by_key(|&index| self.name_rank(index));
        order
    }

    /// What [`Self::by_name`] sorts by.
    pub fn name_rank(&self, index: usize) -> impl Ord {
        let entry = &self.entries[index];
        (
            entry.key == DYNAMIC_SYMBOL,
            entry.kind != STT_FILE,
            !entry.is_plain_local(),
            entry.is_undefined(),
            entry.kind == STT_SECTION,
            entry.name,
            &entry.key,
        )
    }

    /// For each entry named `NAME.SUFFIX`, such as a kernel's descriptor, the entry `NAME` and the suffix.
    pub fn companions<'s>(&'s self) -> Vec<Option<(usize, &'s str)>> {
        let is_suffix =
            |(_, suffix): &(&str, &str)| !suffix.starts_with(|c: char| c.is_ascii_digit());
        let split = |key: &'s str| {
            let dot = memchr::memrchr(b'.', key.as_bytes())?;
            Some((&key[..dot], &key[dot + 1..])).filter(is_suffix)
        };
        let splits = self.entries.iter().map(|entry| split(&entry.key));
        // A name stands for its last entry that is in a section.
        let mut leaders: HashMap<&str, usize> = HashMap::default();
        let mut found: Vec<Option<usize>> = Vec::new();
        // The companions of one name mostly stand together.
        let mut last = None;
        let mut wanted = |name| match last {
            Some((known, number)) if known == name => number,
            _ => {
                let number = *leaders.entry(name).or_insert_with(|| {
                    found.push(None);
                    found.len() - 1
                });
                last.insert((name, number)).1
            }
        };
        let splits: Vec<_> = splits
            .map(|split| split.map(|(name, suffix)| (wanted(name), suffix)))
            .collect();
        for (index, entry) in self.entries.iter().enumerate() {
            if let Home::OutputSection(_) = entry.home
                && let Some(&number) = leaders.get(&*entry.key)
            {
                found[number] = Some(index);
            }
        }
        let with_leader = |split: Option<(usize, _)>| Some((found[split?.0]?, split?.1));
        splits.into_iter().map(with_leader).collect()
    }

    /// Roughly the order in which a compiler mentions symbols: code first, each function with its [`companions`].
    ///
    /// [`companions`]: Symbols::companions
    pub fn by_address(
        &self,
        parts: &OutputSections,
        companions: &[Option<(usize, &str)>],
        suffixes: &[String],
    ) -> Vec<usize> {
        let ranks: HashMap<&str, usize> = suffixes.iter().map(String::as_str).zip(1..).collect();
        let leader = |index: usize| companions[index].map_or(index, |(leader, _)| leader);
        let rank = |index: usize| {
            companions[index].map_or(0, |(_, suffix)| {
                ranks.get(suffix).copied().unwrap_or(usize::MAX)
            })
        };
        let place = |index: usize| {
            let (entry, leader) = (&self.entries[index], &self.entries[leader(index)]);
            let (class, part, later, value) = match leader.home {
                Home::OutputSection(part) => {
                    let is_data = parts.all[part].header.flags & SHF_EXECINSTR == 0;
                    (
                        u64::from(is_data),
                        part as u64,
                        leader.kind != STT_SECTION,
                        leader.value,
                    )
                }
                Home::Special(_) => (2, 0, leader.is_undefined(), 0),
            };
            let group = [
                entry.key == DYNAMIC_SYMBOL,
                entry.kind != STT_FILE,
                !entry.is_plain_local(),
            ];
            let group = group.iter().fold(0, |all, &bit| all << 1 | u64::from(bit));
            (
                group << 60 | class << 58 | part << 1 | u64::from(later),
                value,
            )
        };
        let mut placed: Vec<_> = self
            .listed()
            .into_iter()
            .map(|index| (place(index), index))
            .collect();
        placed.sort_unstable();
        let mut order: Vec<usize> = placed.iter().map(|&(_, index)| index).collect();
        let mut rest = &mut order[..];
        let leader_key = |index: usize| self.entries[leader(index)].key.as_bytes();
        for length in placed.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len) {
            let together;
            (together, rest) = rest.split_at_mut(length);
            if length == 1 {
                continue;
            }
            if together
                .iter()
                .any(|&index| leader(index) != leader(together[0]))
            {
                together.sort_by_cached_key(|&index| leader_key(index));
            }
            let same =
                |&a: &usize, &b: &usize| leader(a) == leader(b) || leader_key(a) == leader_key(b);
            for family in together.chunk_by_mut(same) {
                family.sort_by_cached_key(|&index| (rank(index), &self.entries[index].key, index));
            }
        }
        order
    }

    /// Local symbols come first.
    pub fn standard_symtab(&self, met: &[usize]) -> Vec<usize> {
        let mut order: Vec<usize> = met
            .iter()
            .copied()
            .filter(|&index| self.entries[index].in_symtab)
            .collect();
        let is_global = |index: &mut usize| self.entries[*index].binding != STB_LOCAL;
        let globals: Vec<usize> = order.extract_if(.., is_global).collect();
        sort_by_number(&mut order, |index| match &self.entries[index] {
            entry if entry.file == u32::MAX && entry.key != DYNAMIC_SYMBOL => 0,
            entry => entry.file,
        });
        order.extend(globals);
        order
    }

    /// `.gnu.hash` wants the undefined symbols first and the others by bucket.
    pub fn standard_dynsym(&self, job: &Job, parts: &OutputSections, met: &[usize]) -> Vec<usize> {
        let mut order: Vec<usize> = met
            .iter()
            .copied()
            .filter(|&index| self.entries[index].in_dynsym)
            .collect();
        if parts.table(Table::GnuHash).is_some() {
            let buckets = GnuShape::new(self.hashed_count(), &job.notes.style).buckets;
            sort_by_number(&mut order, |index| match self.is_hashed(index) {
                true => gnu_hash(self.entries[index].name) % buckets + 1,
                false => 0,
            });
        }
        order
    }

    pub fn is_hashed(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        entry.in_dynsym && !entry.is_undefined() && entry.binding != STB_LOCAL
    }

    pub fn hashed_count(&self) -> usize {
        (0..self.entries.len())
            .filter(|&index| self.is_hashed(index))
            .count()
    }

    /// The order in which the linker is taken to have met the symbols, before the cuts of the notes.
    pub fn predicted_order(&self, notes: &LayoutNotes, parts: &OutputSections) -> Vec<usize> {
        match notes.kind {
            None => self.listed(),
            Some(_) if notes.style.symbols_by_name == Some(true) => self.by_name(),
            Some(_) => self.by_address(parts, &self.companions(), &notes.suffixes),
        }
    }

    pub fn orders(&self, job: &Job, parts: &OutputSections, predicted: Vec<usize>) -> Orders {
        let notes = job.notes;
        let key = |index: usize| &*self.entries[index].key;
        let met = rearrange_named(predicted, &notes.symbol_order, key);
        let mut symtab = rearrange_named(self.standard_symtab(&met), &notes.symtab_order, key);
        // An edit may have changed a symbol's binding or bucket since the cuts were noted.
        if !notes.symtab_order.is_empty()
            && parts
                .table(Table::Symtab)
                .is_some_and(|table| parts.all[table].note.is_none_or(|note| note.info.is_none()))
        {
            symtab.sort_by_key(|&index| self.entries[index].binding != STB_LOCAL);
        }
        let mut dynsym = self.standard_dynsym(job, parts, &met);
        if !notes.dynsym_order.is_empty() {
            dynsym = self.standard_dynsym(
                job,
                parts,
                &rearrange_named(dynsym, &notes.dynsym_order, key),
            );
        }
        Orders {
            met,
            symtab,
            dynsym,
        }
    }
}
