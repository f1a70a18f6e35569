//! Chooses what to call a place: a symbol of the file where that means the same, else a label made from its address.

use foldhash::HashMap;

use crate::text::{Text, is_plain};
use wavesmith_isa::Op;
use wavesmith_object::SymbolId;
use wavesmith_object::elf::{STT_NOTYPE, STV_DEFAULT};
use wavesmith_program::{Location, Program};

/// The families of made-up labels. One address can have one of each, since an edit can part them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LabelKind {
    /// Directly after `s_getpc_b64`.
    Anchor,
    /// After a function's last instruction, or a section's last byte.
    End,
    Target,
}

/// Which symbols may stand for a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Naming {
    /// None: a relocation against a section must stay one.
    Unnamed,
    Local,
    /// Any that the loader cannot replace.
    Bound,
}

pub(crate) struct Names<'a> {
    program: &'a Program<'a>,
    /// Every symbol of the file that is in a section, by place and then with the most telling first.
    symbols: Vec<(Location, SymbolId)>,
    /// The first of `symbols` at each place.
    firsts: HashMap<Location, usize>,
    /// The text is to follow that of another file, so its labels must differ from those.
    is_addition: bool,
}

impl<'a> Names<'a> {
    pub fn new(program: &'a Program<'a>, is_addition: bool) -> Names<'a> {
        let image = program.image();
        let named = image
            .symbols
            .iter()
            .zip(0..)
            .filter(|(symbol, _)| !symbol.temporary);
        let mut symbols: Vec<_> = named
            .filter_map(|(symbol, id)| {
                Some((Location::new(symbol.section()?, symbol.value), SymbolId(id)))
            })
            .collect();
        symbols.sort_unstable_by_key(|&(at, id)| (at, image.symbol(id).kind == STT_NOTYPE, id));
        let places = symbols.iter().enumerate().rev();
        Names {
            program,
            firsts: places.map(|(index, &(at, _))| (at, index)).collect(),
            symbols,
            is_addition,
        }
    }

    pub fn symbols_at(&self, at: Location) -> impl Iterator<Item = SymbolId> {
        let rest = self
            .firsts
            .get(&at)
            .map_or(&[][..], |&first| &self.symbols[first..]);
        rest.iter()
            .take_while(move |&&(place, _)| place == at)
            .map(|&(_, id)| id)
    }

    pub fn symbol_for(&self, at: Location, naming: Naming) -> Option<&'a str> {
        if naming == Naming::Unnamed {
            return None;
        }
        let mut symbols = self
            .symbols_at(at)
            .map(|id| self.program.image().symbol(id));
        let found = symbols.find(|symbol| {
            let is_bound = naming == Naming::Bound && symbol.visibility != STV_DEFAULT;
            (symbol.is_local() || is_bound) && is_plain(&symbol.name)
        });
        found.map(|symbol| &*symbol.name)
    }

    pub fn put_place(&self, at: Location, naming: Naming, out: &mut Vec<u8>) {
        match self.symbol_for(at, naming) {
            Some(name) => out.extend_from_slice(name.as_bytes()),
            None => self.put_label(LabelKind::Target, at, out),
        }
    }

    pub fn put_label(&self, label: LabelKind, at: Location, out: &mut Vec<u8>) {
        out.put(match label {
            LabelKind::Anchor => ".Lpc_",
            LabelKind::End => ".Lend_",
            LabelKind::Target => ".L_",
        });
        out.put(if self.is_addition { "new" } else { "" });
        let section = self.program.image().section(at.section);
        // An address is its own only inside a loaded section of a linked file.
        let unique = match self.program.is_linked() {
            true => {
                section.is_loaded()
                    && at
                        .offset
                        .saturating_sub(u64::from(label != LabelKind::Target))
                        < section.size()
            }
            false => at.section.0 == 0,
        };
        match unique && (label == LabelKind::Target || at.offset > 0) {
            true => out.hex(self.program.address(at), 0),
            false => out.decimal(at.section.0.into()).put("_").hex(at.offset, 0),
        };
    }
}

/// The label to measure a distance from. The program counter is the end of the instruction that read it, whatever
/// is put after that.
pub(crate) fn origin_label(program: &Program, from: Location) -> LabelKind {
    let before = from
        .offset
        .checked_sub(4)
        .map(|offset| from.with_offset(offset));
    match before.and_then(|at| program.instruction_at(at)) {
        Some(inst) if inst.op() == Op::GetPc => LabelKind::Anchor,
        _ => LabelKind::Target,
    }
}
