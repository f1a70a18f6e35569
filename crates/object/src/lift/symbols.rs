//! Notes where a file's symbols, their orders and its string tables are not the predicted ones.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::{Comparison, Failure, differing};
use crate::LayoutNotes;
use crate::elf::*;
use crate::layout::hash::GnuShape;
use crate::layout::order::{cuts, sort_by_number};
use crate::layout::roles::{Keys, Table};
use crate::layout::strings::StringTable;
use crate::layout::symbols::{DYNAMIC_SYMBOL, Home, section_symbol_key};
use crate::layout::{Named, Plan, STRING_TABLES};
use crate::load::LoadedSymbol;
use crate::notes::{ListedString, Strings, Style};
use crate::read::string_at;
use crate::records::DynamicRecord;

impl<'a> Comparison<'_, 'a> {
    fn tables(&self) -> [(&[LoadedSymbol<'a>], Table); 2] {
        [
            (
                self.loaded.symtab.get(1..).unwrap_or_default(),
                Table::Strtab,
            ),
            (
                self.loaded.dynsym.get(1..).unwrap_or_default(),
                Table::Dynstr,
            ),
        ]
    }

    fn strings(&self, table: Table) -> &'a [u8] {
        self.loaded
            .table(self.file, table)
            .map_or(&[], |table| table.data)
    }

    /// Asks for the section symbols that nothing refers to, and says if `_DYNAMIC` is missing.
    pub(super) fn note_made_symbols(&self, keys: &Keys, notes: &mut LayoutNotes) {
        let image = &self.loaded.image;
        let relocations = image
            .sections
            .iter()
            .flat_map(|section| &section.relocations)
            .filter(|_| self.file.is_relocatable());
        let mut referenced = vec![false; image.sections.len()];
        for relocation in relocations {
            if let crate::RelocationTarget::Section(id) = relocation.target {
                referenced[id.index()] = true;
            }
        }
        let mut has_dynamic = false;
        for LoadedSymbol { symbol, .. } in self
            .tables()
            .into_iter()
            .flat_map(|(symbols, _)| symbols)
            .filter(|loaded| loaded.id.is_none())
        {
            has_dynamic |= symbol.kind != STT_SECTION;
            if let Some(index) = symbol.section.filter(|_| symbol.kind == STT_SECTION)
                && !self
                    .loaded
                    .content(index)
                    .is_some_and(|id| referenced[id.index()])
            {
                notes
                    .symbol_mut(&section_symbol_key(
                        &keys.of(self.loaded.roles[index as usize]),
                    ))
                    .in_symtab = Some(true);
            }
        }
        if !has_dynamic
            && !self.loaded.symtab.is_empty()
            && self.loaded.table(self.file, Table::Dynamic).is_some()
        {
            notes.style.dynamic_symbol = Some(false);
        }
    }

    /// The plan's entry for each symbol of `.symtab` and of `.dynsym`.
    fn entries(&self, plan: &Plan) -> Result<[Vec<usize>; 2], Failure> {
        let made = plan
            .symbols
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.key.starts_with('[') || entry.key == DYNAMIC_SYMBOL);
        let made: HashMap<&str, usize> = made.map(|(index, entry)| (&*entry.key, index)).collect();
        let entry = |loaded: &LoadedSymbol| match loaded.id {
            Some(id) => plan.symbols.of_symbol(id),
            None if loaded.symbol.kind != STT_SECTION => made.get(DYNAMIC_SYMBOL).copied(),
            None => made
                .get(
                    section_symbol_key(&plan.parts.all[loaded.symbol.section? as usize].key)
                        .as_str(),
                )
                .copied(),
        };
        let [symtab, dynsym] = self
            .tables()
            .map(|(symbols, _)| symbols.iter().map(entry).collect::<Option<Vec<usize>>>());
        symtab
            .zip(dynsym)
            .map(<[_; 2]>::from)
            .ok_or_else(|| "one of its symbols cannot be expressed".into())
    }

    pub(super) fn note_symbol_fields(
        &self,
        plan: &Plan,
        notes: &mut LayoutNotes,
    ) -> Result<(), Failure> {
        let mut listed = vec![[false; 2]; plan.symbols.entries.len()];
        for (table, ((symbols, strings), entries)) in self
            .tables()
            .into_iter()
            .zip(self.entries(plan)?)
            .enumerate()
        {
            let strings = self.strings(strings);
            for (LoadedSymbol { symbol, .. }, index) in symbols.iter().zip(entries) {
                let seen = listed[index][0];
                listed[index][table] = true;
                let entry = &plan.symbols.entries[index];
                let home = symbol
                    .section
                    .map_or(Home::Special(symbol.section_field), |index| {
                        Home::OutputSection(index as usize)
                    });
                let start = symbol
                    .section
                    .filter(|_| !self.file.is_relocatable())
                    .map_or(0, |index| self.file.sections[index as usize].address);
                let value = symbol.value.wrapping_sub(start);
                let name = match &symbol.name {
                    // Reading a name again would be a trip to memory for each symbol of a large table.
                    Cow::Borrowed(name) if std::ptr::eq(name.as_bytes(), entry.name) => entry.name,
                    _ => string_at(strings, symbol.name_offset).unwrap_or_default(),
                };
                let unallocated = home == Home::Special(SHN_COMMON) && !self.file.is_relocatable();
                let actual = (
                    name,
                    symbol.kind,
                    symbol.binding,
                    symbol.other,
                    home,
                    value,
                    symbol.size,
                );
                if seen
                    || (actual
                        == (
                            entry.name,
                            entry.kind,
                            entry.binding,
                            entry.other,
                            entry.home,
                            entry.value,
                            entry.size,
                        )
                        && !unallocated)
                {
                    continue;
                }
                let note = notes.symbol_mut(&entry.key);
                note.name = differing(entry.name, name).map(<[u8]>::to_vec);
                note.kind = differing(entry.kind, symbol.kind);
                note.binding = differing(entry.binding, symbol.binding);
                note.other = differing(entry.other, symbol.other).or(note.other);
                note.value = differing(entry.value, value);
                note.size = differing(entry.size, symbol.size);
                match home {
                    _ if home == entry.home && !unallocated => {}
                    Home::OutputSection(part) => {
                        note.section = Some(plan.parts.all[part].key.to_string())
                    }
                    Home::Special(number) => note.section_index = Some(number),
                }
            }
        }
        for (entry, [in_symtab, in_dynsym]) in plan.symbols.entries.iter().zip(listed) {
            if (entry.in_symtab, entry.in_dynsym) != (in_symtab, in_dynsym) {
                let note = notes.symbol_mut(&entry.key);
                note.in_symtab = differing(entry.in_symtab, in_symtab).or(note.in_symtab);
                note.in_dynsym = differing(entry.in_dynsym, in_dynsym);
            }
        }
        notes.style.null_name = self
            .loaded
            .symtab
            .first()
            .and_then(|null| differing(0, null.symbol.name_offset));
        self.note_hash_tables(notes);
        Ok(())
    }

    fn note_hash_tables(&self, notes: &mut LayoutNotes) {
        let word = |table, index: usize| {
            self.loaded
                .table(self.file, table)
                .and_then(|table| table.data.as_chunks().0.get(index))
                .map(|&word| u32::from_le_bytes(word))
        };
        let hashed = self.loaded.dynsym.iter().filter(|loaded| {
            loaded.symbol.binding != STB_LOCAL && loaded.symbol.section_field != SHN_UNDEF
        });
        let standard = GnuShape::new(hashed.count(), &Style::default());
        let style = &mut notes.style;
        style.gnu_buckets =
            word(Table::GnuHash, 0).and_then(|actual| differing(standard.buckets, actual));
        style.bloom_words =
            word(Table::GnuHash, 2).and_then(|actual| differing(standard.bloom_words, actual));
        style.bloom_shift =
            word(Table::GnuHash, 3).and_then(|actual| differing(standard.bloom_shift, actual));
        style.hash_buckets = word(Table::Hash, 0)
            .and_then(|actual| differing(self.loaded.dynsym.len() as u32, actual));
    }

    /// Gives the order of the symbols that the notes then [predict](crate::layout::symbols::Symbols::predicted_order).
    pub(super) fn note_orders_and_strings(
        &self,
        plan: &Plan,
        notes: &mut LayoutNotes,
    ) -> Result<Vec<usize>, Failure> {
        let symbols = &plan.symbols;
        let entries = self.entries(plan)?;
        let mut name_offsets = vec![[None; 2]; symbols.entries.len()];
        for (table, ((loaded, _), entries)) in self.tables().into_iter().zip(&entries).enumerate() {
            loaded.iter().zip(entries).for_each(|(loaded, &entry)| {
                name_offsets[entry][table] = Some(loaded.symbol.name_offset)
            });
        }
        let [symtab, dynsym] = entries;
        // A linker appends each name as it meets the symbol. Where names are sorted instead, the table's order serves.
        let in_table: Vec<usize> = symtab
            .iter()
            .chain(
                dynsym
                    .iter()
                    .filter(|&&entry| name_offsets[entry][0].is_none()),
            )
            .copied()
            .collect();
        let (mut met, mut exported): (Vec<_>, Vec<_>) =
            (in_table.iter()).partition(|&&entry| name_offsets[entry][0].is_some());
        for (table, order) in [&mut met, &mut exported].into_iter().enumerate() {
            sort_by_number(order, |entry| name_offsets[entry][table].unwrap_or(0));
        }
        met.extend(exported);
        let leading = if symtab.is_empty() {
            Table::Dynstr
        } else {
            Table::Strtab
        };
        let mut leading_style = self.string_style(plan, leading, &met, &name_offsets);
        if !matches!(leading_style, Strings::Appended | Strings::Unique) {
            met = in_table;
            // Merging gives one table in any order.
            if leading_style != Strings::Merged {
                leading_style = self.string_style(plan, leading, &met, &name_offsets);
            }
        }
        for table in STRING_TABLES
            .into_iter()
            .filter(|&table| plan.parts.table(table).is_some())
        {
            let style = if table == leading {
                leading_style.clone()
            } else {
                self.string_style(plan, table, &met, &name_offsets)
            };
            if style != plan.job.standard_strings(table) {
                notes.strings.insert(table.name().to_owned(), style);
            }
        }

        let companions = symbols.companions();
        let mut seen = HashSet::default();
        notes.suffixes = met
            .iter()
            .filter_map(|&entry| Some(companions[entry]?.1))
            .filter(|suffix| seen.insert(*suffix))
            .map(str::to_owned)
            .collect();
        if notes.suffixes.len() == 1 {
            notes.suffixes.clear();
        }
        let mut predicted = symbols.by_address(&plan.parts, &companions, &notes.suffixes);
        let mut order = cuts(&predicted, &met);
        // Each name that comes before its predecessor takes a cut, and counting those is cheaper than sorting.
        let falls = |pair: &&[usize]| symbols.name_rank(pair[0]) > symbols.name_rank(pair[1]);
        if order.len() > met.len() / 8
            && met.windows(2).filter(falls).nth(order.len() - 1).is_none()
            && let by_name = symbols.by_name()
            && let fewer = cuts(&by_name, &met)
            && fewer.len() < order.len()
        {
            (predicted, order) = (by_name, fewer);
            (notes.suffixes, notes.style.symbols_by_name) = (Vec::new(), Some(true));
        }
        let keys = |cuts: Vec<usize>| {
            cuts.into_iter()
                .map(|entry| symbols.entries[entry].key.to_string())
                .collect()
        };
        notes.symbol_order = keys(order);
        notes.symtab_order = keys(cuts(&symbols.standard_symtab(&met), &symtab));
        notes.dynsym_order = keys(cuts(
            &symbols.standard_dynsym(&plan.job, &plan.parts, &met),
            &dynsym,
        ));
        Ok(predicted)
    }

    fn string_style(
        &self,
        plan: &Plan,
        table: Table,
        met: &[usize],
        name_offsets: &[[Option<u32>; 2]],
    ) -> Strings {
        let data = self.strings(table);
        let (owners, names) = plan.names(table, met);
        let tags = self
            .loaded
            .table(self.file, Table::Dynamic)
            .map_or(&[][..], |table| table.data.as_chunks().0);
        let offset = |owner: &Named| match *owner {
            Named::OutputSection(index) => self.file.sections[index].name_offset,
            Named::Symbol(entry) => {
                name_offsets[entry][usize::from(table == Table::Dynstr)].unwrap_or(0)
            }
            Named::Tag(index) => tags
                .get(index)
                .map_or(0, |record| DynamicRecord::from_bytes(record).value as u32),
        };
        let mut offsets: Vec<u32> = owners.iter().map(offset).collect();
        // No style stores more than the table does, and trying one must not cost more than the file's size.
        let is_plausible = |style: &Strings| {
            *style != Strings::Appended
                || names.iter().map(|name| name.len()).sum::<usize>() < data.len()
        };
        let mut styles = [Strings::Appended, Strings::Unique, Strings::Merged];
        styles.sort_by_key(|style| *style != plan.job.standard_strings(table));
        let mut styles = styles.into_iter().filter(is_plausible);
        let fits = |style: &Strings| {
            let built = StringTable::new(style, &names);
            built.offsets == offsets && built.data == data
        };
        if let Some(style) = styles.find(fits) {
            return style;
        }
        offsets.sort_unstable();
        let mut end = 1;
        let listed = data
            .get(1..)
            .unwrap_or_default()
            .split_inclusive(|&byte| byte == 0)
            .map(|string| {
                let start = std::mem::replace(&mut end, 0);
                end = start + string.len() as u32;
                let used = offsets
                    .get(offsets.partition_point(|&offset| offset < start))
                    .is_some_and(|&offset| offset < end);
                ListedString {
                    text: string.strip_suffix(&[0]).unwrap_or(string).to_vec(),
                    used,
                }
            });
        Strings::Listed(listed.collect())
    }
}
