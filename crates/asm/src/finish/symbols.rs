//! The symbol table of the image, and the groups and links between sections, which name symbols.

use std::borrow::Cow;

use foldhash::HashMap;
use wavesmith_object::elf::{SHF_MERGE, STB_GLOBAL, STB_LOCAL};
use wavesmith_object::{Group, GroupId, LayoutNotes, SymbolSection, name_text};

use super::Builder;
use crate::expr::Problem;
use crate::symbols::{Definition, Presence, SymbolId};

impl Builder<'_, '_, '_> {
    /// A symbol set to a label plus a constant becomes a label, of the same type and size unless it has its own.
    fn resolve_aliases(&mut self) {
        let mut resolved = Vec::new();
        for symbol in self.scope.symbols.ids() {
            let Definition::Alias(alias) = self.scope.symbols[symbol].definition else {
                continue;
            };
            let matters = self.scope.symbols[symbol].presence == Presence::Listed
                && !self.scope.symbols.is_temporary(symbol);
            let problem = match self.scope.evaluate_alias(symbol, alias) {
                Ok(value) if value.minus.is_none() && value.specifier.is_none() => {
                    resolved.push((symbol, value));
                    continue;
                }
                Ok(value) if value.minus.is_none() => continue,
                Ok(value) => Problem::Address(value.minus),
                Err(problem) => problem,
            };
            if let Some(site) = self.scope.symbols[symbol].site.filter(|_| matters) {
                self.report_problem(site, problem);
            }
        }
        for (symbol, value) in resolved {
            match (value.plus, self.scope.position_of(value.plus)) {
                (None, _) => {
                    self.scope.symbols[symbol].definition = Definition::Constant(value.constant)
                }
                (Some(base), Some(mut position)) => {
                    let (kind, size) = (
                        self.scope.symbols[base].kind,
                        self.scope.symbols[base].size.clone(),
                    );
                    position = self.scope.sections.displaced(position, value.constant);
                    let entry = &mut self.scope.symbols[symbol];
                    entry.definition = Definition::Label(position);
                    entry.kind = if entry.kind == 0 { kind } else { entry.kind };
                    entry.size = entry.size.take().or(size);
                }
                _ => {}
            }
        }
        self.scope.expressions.forget();
    }

    pub(super) fn write_symbols(&mut self, significant: Option<Vec<SymbolId>>) {
        self.resolve_aliases();
        self.numbers = vec![None; self.scope.symbols.count()];
        // Most of a compiler's symbols are `.L` ones, and a relocation adds those that it needs. The others serve only
        // layout notes, the source map, and suggestions for a name that the linker will miss.
        let symbols = &self.scope.symbols;
        let is_missing = |id| {
            let entry = &symbols[id];
            entry.presence == Presence::Listed && !entry.is_defined() && entry.binding.is_none()
        };
        let keeps_all = self.options.source_map
            || significant
                .iter()
                .flatten()
                .any(|&id| symbols.is_temporary(id))
            || *self.image.notes != LayoutNotes::default()
            || symbols.ids().any(is_missing);
        for symbol in self.scope.symbols.ids() {
            let entry = &self.scope.symbols[symbol];
            let has_no_entry = match entry.definition {
                // Another name for an undefined symbol: relocations name that one.
                Definition::Alias(_) | Definition::Broken => true,
                Definition::Undefined => self.scope.symbols.is_temporary(symbol),
                _ if keeps_all || !entry.is_local() || entry.size.is_some() => false,
                // A relocation may have to name a mergeable constant's label, which then keeps its place in the table.
                Definition::Label(position) => {
                    let sections = &self.scope.sections;
                    let flags = sections.all[sections[position.part].section]
                        .attributes
                        .flags;
                    flags & SHF_MERGE == 0 && self.scope.symbols.is_temporary(symbol)
                }
                Definition::Constant(_) => self.scope.symbols.is_temporary(symbol),
                _ => false,
            };
            if entry.presence == Presence::Listed && !has_no_entry {
                self.image_symbol(symbol);
            }
        }
        let numbered = |all: Vec<SymbolId>| {
            all.iter()
                .filter_map(|symbol| self.numbers[symbol.index()])
                .collect()
        };
        self.image.address_significant = significant.map(numbered);
        self.link_sections();
    }

    /// The image's symbol for one of ours, which is added if it is not there.
    pub(super) fn image_symbol(&mut self, symbol: SymbolId) -> wavesmith_object::SymbolId {
        if let Some(number) = self.numbers[symbol.index()] {
            return number;
        }
        let size = self.scope.symbols[symbol].size.as_deref().copied();
        let size = size.map_or(0, |(value, site)| {
            self.scope.final_constant(value).unwrap_or_else(|problem| {
                self.report_problem(site, problem);
                0
            })
        });
        let entry = &self.scope.symbols[symbol];
        let (place, value) = match entry.definition {
            Definition::Constant(value) => (SymbolSection::Absolute, value as u64),
            Definition::Counter(counter) => {
                (SymbolSection::Absolute, self.scope.count(counter) as u64)
            }
            Definition::Label(position) => {
                let (section, offset) = self.scope.sections.settle(position);
                (SymbolSection::Section(section), offset)
            }
            Definition::Common { align } => (SymbolSection::Common, align),
            Definition::Lds { align } => (SymbolSection::Lds, align),
            Definition::Undefined | Definition::Alias(_) | Definition::Broken => {
                (SymbolSection::Undefined, 0)
            }
        };
        let binding = match place {
            SymbolSection::Common | SymbolSection::Lds => entry.binding.unwrap_or(STB_GLOBAL),
            _ => entry.binding.unwrap_or(STB_LOCAL),
        };
        let number = self.image.add_symbol(wavesmith_object::Symbol {
            name: Cow::Owned(name_text(self.scope.symbols.name(symbol)).into_owned()),
            place,
            value,
            size: size as u64,
            kind: entry.kind,
            binding,
            visibility: entry.visibility,
            temporary: self.scope.symbols.is_temporary(symbol) && binding == STB_LOCAL,
        });
        self.numbers[symbol.index()] = Some(number);
        number
    }

    /// Groups, and the sections that `SHF_LINK_ORDER` ones belong with.
    fn link_sections(&mut self) {
        let mut groups: HashMap<SymbolId, GroupId> = HashMap::default();
        for index in 0..self.scope.sections.all.len() {
            let section = &self.scope.sections.all[index];
            let (group, linked_to, comdat) =
                (section.key.group, section.key.linked_to, section.comdat);
            let linked = self
                .scope
                .position_of(linked_to)
                .map(|label| self.scope.sections.section_of(label));
            if let (Some(symbol), None) = (linked_to, linked) {
                let message = format!(
                    "this section is ordered with `{}`, which is not a label",
                    self.scope.symbols.shown(symbol)
                );
                self.input
                    .report_message(self.scope.sections.all[index].site, message);
            }
            self.image.sections[index].linked_to = linked;
            self.image.sections[index].group = group.map(|symbol| {
                *groups.entry(symbol).or_insert_with(|| {
                    let signature = self.image_symbol(symbol);
                    self.image.groups.push(Group { signature, comdat });
                    GroupId(self.image.groups.len() as u32 - 1)
                })
            });
        }
    }
}
