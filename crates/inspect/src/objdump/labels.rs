//! The symbols that divide a listing and name its branch targets.

use std::borrow::Cow;

use wavesmith_isa::{Inst, Isa};
use wavesmith_object::elf::{STT_FUNC, STT_NOTYPE, STT_OBJECT, STT_SECTION};
use wavesmith_object::{ElfFile, ElfSection, ElfSymbol};

use super::Options;

#[derive(Clone, Debug)]
pub(super) struct Label<'a> {
    pub address: u64,
    pub name: Cow<'a, str>,
    /// An `STT_*` number.
    pub kind: u8,
    /// The name, demangled if that was asked for.
    pub shown: Cow<'a, str>,
}

/// Each section's labels by address, then by name. Those of no section count as the null section's.
pub(super) struct Labels<'a> {
    of_sections: Vec<Vec<Label<'a>>>,
    /// The addresses and indices of the sections of a linked file, in order.
    placed: Vec<(u64, u32)>,
}

fn sort(labels: &mut [Label]) {
    labels.sort_by(|a, b| (a.address, &a.name, a.kind).cmp(&(b.address, &b.name, b.kind)));
}

impl<'a> Labels<'a> {
    pub fn new(file: &'a ElfFile, symbols: &'a [ElfSymbol], options: &Options) -> Labels<'a> {
        let mut of_sections = vec![Vec::new(); file.sections.len().max(1)];
        for symbol in symbols
            .iter()
            .filter(|symbol| !symbol.name.is_empty() && symbol.kind != STT_SECTION)
        {
            let label = Label {
                address: super::tables::address_of(file, symbol),
                name: Cow::Borrowed(&symbol.name),
                kind: symbol.kind,
                shown: options.shown(&symbol.name),
            };
            of_sections[symbol.section.unwrap_or(0) as usize].push(label);
        }
        of_sections.iter_mut().for_each(|labels| sort(labels));
        let linked = file.sections.iter().filter(|_| !file.is_relocatable());
        let mut placed: Vec<_> = linked
            .map(|section| (section.address, section.index))
            .collect();
        placed.sort_unstable();
        Labels {
            of_sections,
            placed,
        }
    }

    pub fn of(&self, section: &ElfSection) -> &[Label<'a>] {
        &self.of_sections[section.index as usize]
    }

    /// Names the start of a section after it, unless a symbol stands there.
    pub fn add_start(&mut self, section: &'a ElfSection) {
        let labels = &mut self.of_sections[section.index as usize];
        let place = labels.partition_point(|label| label.address < section.address);
        if labels
            .get(place)
            .is_none_or(|label| label.address != section.address)
        {
            let (name, kind) = (
                Cow::Borrowed(&*section.name),
                if section.is_code() {
                    STT_FUNC
                } else {
                    STT_OBJECT
                },
            );
            labels.insert(
                place,
                Label {
                    address: section.address,
                    shown: name.clone(),
                    name,
                    kind,
                },
            );
        }
    }

    /// Adds `L0`, `L1` and so on for the branch targets that have no label.
    pub fn add_branch_targets(&mut self, section: &ElfSection, isa: Isa) {
        let mut targets = Vec::new();
        let mut offset = 0;
        while offset < section.data.len() {
            let inst = isa
                .decode(&section.data[offset..])
                .ok()
                .filter(Inst::llvm_decodes);
            offset += inst.map_or(4, |inst| inst.size());
            let end = section.address.wrapping_add(offset as u64);
            targets.extend(
                inst.and_then(|inst| inst.branch_offset())
                    .map(|distance| end.wrapping_add_signed(distance.into())),
            );
        }
        targets.retain(|&target| self.operand(section, target).is_none());
        targets.sort_unstable();
        targets.dedup();
        let labels = &mut self.of_sections[section.index as usize];
        labels.extend(targets.into_iter().enumerate().map(|(number, address)| {
            let name = Cow::<str>::Owned(format!("L{number}"));
            Label {
                address,
                shown: name.clone(),
                name,
                kind: STT_NOTYPE,
            }
        }));
        sort(labels);
    }

    /// The label that stands in a branch for this target. Only one without a type does.
    pub fn operand(&self, section: &ElfSection, target: u64) -> Option<&Label<'a>> {
        let labels = self.of(section);
        let here = labels[labels.partition_point(|label| label.address < target)..].iter();
        here.take_while(|label| label.address == target)
            .find(|label| label.kind == STT_NOTYPE)
    }

    /// The last label at or before the target of a branch in `section`.
    pub fn before(&self, section: &ElfSection, target: u64) -> Option<&Label<'a>> {
        let last_in = |index: u32| {
            let labels = &self.of_sections[index as usize];
            labels[..labels.partition_point(|label| label.address <= target)].last()
        };
        let placed = &self.placed[..self
            .placed
            .partition_point(|&(address, _)| address <= target)];
        let found = match placed.last() {
            None => last_in(section.index),
            Some(&(start, _)) => placed
                .iter()
                .rev()
                .take_while(|&&(address, _)| address == start)
                .find_map(|&(_, index)| last_in(index)),
        };
        found.or_else(|| last_in(0))
    }
}
