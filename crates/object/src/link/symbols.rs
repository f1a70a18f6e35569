//! Resolves the symbols of all inputs to one each.

use foldhash::{HashMap, HashMapExt};

use super::LinkInput;
use super::per_input::PerInput;
use super::sections::Homes;
use crate::elf::*;
use crate::{
    Error, ErrorKind, Image, Relocation, RelocationTarget, Result, Symbol, SymbolId, SymbolSection,
};

pub(super) struct Resolved {
    /// For each symbol of each input, the output's; `None` for a local one that the output does not have.
    ids: PerInput<Option<SymbolId>>,
    /// For each of the output's symbols, the input that it is from.
    pub files: Vec<u32>,
}

/// Which of two symbols of one name gives way.
pub(super) fn strength(symbol: &Symbol) -> u8 {
    match symbol.place {
        SymbolSection::Undefined => 0,
        _ if symbol.binding == STB_WEAK || symbol.binding == STB_GNU_UNIQUE => 1,
        SymbolSection::Common | SymbolSection::Lds => 2,
        _ => 3,
    }
}

/// The most restrictive of two visibilities.
pub(super) fn narrower(a: u8, b: u8) -> u8 {
    if a == STV_DEFAULT || b == STV_DEFAULT {
        a.max(b)
    } else {
        a.min(b)
    }
}

/// Which symbols the relocations of each input name, and which of them through the global offset table.
fn uses(inputs: &[LinkInput]) -> PerInput<(bool, bool)> {
    let mut uses = PerInput::for_symbols(inputs, (false, false));
    for (number, input) in inputs.iter().enumerate() {
        let sections = input.image.sections.iter();
        for relocation in sections.flat_map(|section| &section.relocations) {
            if let Some(id) = relocation.target.symbol() {
                let (used, has_slot) = &mut uses[number][id.index()];
                (*used, *has_slot) = (true, *has_slot || relocation.kind.uses_got());
            }
        }
    }
    uses
}

/// The symbol as the output has it; `None` if its section was dropped.
fn moved<'a>(symbol: &'a Symbol, input: usize, homes: &Homes) -> Option<Symbol<'a>> {
    let mut moved = symbol.borrowed();
    if let SymbolSection::Section(section) = symbol.place {
        let (section, offset) = homes.locate(input, section, symbol.value)?;
        (moved.place, moved.value) = (SymbolSection::Section(section), offset);
    }
    Some(moved)
}

impl Resolved {
    /// Local symbols come first, input by input, then the others as they are met.
    pub fn new<'a>(
        inputs: &[LinkInput<'a>],
        homes: &Homes,
        keep_labels: bool,
        output: &mut Image<'a>,
    ) -> Result<Self> {
        let mut resolved = Self {
            ids: PerInput::for_symbols(inputs, None),
            files: Vec::new(),
        };
        let uses = uses(inputs);
        let mut globals = 0;
        let is_private = |symbol: &Symbol| {
            symbol.temporary
                || (symbol.is_local()
                    && !matches!(symbol.place, SymbolSection::Common | SymbolSection::Lds))
        };
        for (number, input) in inputs.iter().enumerate() {
            for (id, symbol) in input.image.symbols_by_id() {
                if !is_private(symbol) {
                    globals += 1;
                    continue;
                }
                let (used, has_slot) = uses[number][id.index()];
                // An assembler keeps a `.L` label only so that the linker can find a mergeable constant.
                let temporary = symbol.temporary
                    || symbol.name.starts_with(".L")
                        && symbol
                            .section()
                            .is_some_and(|id| homes.is_in_pieces(number, id));
                if (!temporary || keep_labels || has_slot || (used && symbol.section().is_none()))
                    && let Some(symbol) = moved(symbol, number, homes)
                {
                    resolved.ids[number][id.index()] = Some(resolved.add(
                        output,
                        Symbol {
                            temporary,
                            ..symbol
                        },
                        number,
                    ));
                }
            }
        }
        let mut by_name: HashMap<&str, SymbolId> = HashMap::with_capacity(globals);
        output.symbols.reserve(globals);
        let mut errors = Vec::new();
        for (number, input) in inputs.iter().enumerate() {
            for (id, symbol) in input
                .image
                .symbols_by_id()
                .filter(|(_, symbol)| !is_private(symbol))
            {
                // A group's signature or an LDS variable that nothing uses has no part in a linked file.
                let is_idle = symbol.place == SymbolSection::Lds
                    || (symbol.place == SymbolSection::Undefined && symbol.binding == STB_LOCAL);
                if is_idle && !uses[number][id.index()].0 {
                    continue;
                }
                let dropped = || Symbol {
                    place: SymbolSection::Undefined,
                    value: 0,
                    size: 0,
                    ..symbol.borrowed()
                };
                let mut new = moved(symbol, number, homes).unwrap_or_else(dropped);
                new.binding = if new.binding == STB_LOCAL {
                    STB_GLOBAL
                } else {
                    new.binding
                };
                let known = *by_name
                    .entry(&symbol.name)
                    .or_insert(SymbolId(output.symbols.len() as u32));
                resolved.ids[number][id.index()] = Some(known);
                if known.index() == output.symbols.len() {
                    resolved.add(output, new, number);
                } else if let Err(error) =
                    resolved.join(inputs, output.symbol_mut(known), known, new, number)
                {
                    errors.push(error);
                }
            }
        }
        Error::all(errors)?;
        Ok(resolved)
    }

    fn add<'a>(&mut self, output: &mut Image<'a>, symbol: Symbol<'a>, input: usize) -> SymbolId {
        self.files.push(input as u32);
        output.add_symbol(symbol)
    }

    fn join<'a>(
        &mut self,
        inputs: &[LinkInput],
        old: &mut Symbol<'a>,
        id: SymbolId,
        new: Symbol<'a>,
        input: usize,
    ) -> Result<()> {
        let visibility = narrower(old.visibility, new.visibility);
        match (strength(old), strength(&new)) {
            (0, 0) if new.binding != STB_WEAK => old.binding = new.binding,
            (2, 2) => (old.value, old.size) = (old.value.max(new.value), old.size.max(new.size)),
            (3, 3)
                if old.place != SymbolSection::Absolute
                    || (new.place, new.value) != (old.place, old.value) =>
            {
                let (first, second) = (
                    inputs[self.files[id.index()] as usize].name,
                    inputs[input].name,
                );
                let message = format!(
                    "the symbol `{}` is defined twice: in {first} and in {second}; make one local or weak, or rename it",
                    new.name
                );
                return Err(Error::new(ErrorKind::DuplicateSymbol, message).about(&new.name));
            }
            (weaker, stronger) if weaker < stronger => {
                (*old, self.files[id.index()]) = (new, input as u32)
            }
            _ => {}
        }
        old.visibility = visibility;
        Ok(())
    }

    /// The target and the addend of a relocation in the output; `None` if the target was dropped.
    pub fn target(
        &self,
        image: &Image,
        input: usize,
        homes: &Homes,
        relocation: &Relocation,
    ) -> Option<(RelocationTarget, i64)> {
        if let Some(id) = relocation
            .target
            .symbol()
            .and_then(|id| self.ids[input][id.index()])
        {
            return Some((RelocationTarget::Symbol(id), relocation.addend));
        }
        let (section, offset, addend) = match relocation.target {
            RelocationTarget::None => return Some((RelocationTarget::None, relocation.addend)),
            // In a section that was taken apart, the addend says which piece is meant.
            RelocationTarget::Section(section) if homes.is_in_pieces(input, section) => {
                (section, relocation.addend as u64, 0)
            }
            target => target
                .position(image)
                .map(|(section, offset)| (section, offset, relocation.addend))?,
        };
        let (section, offset) = homes.locate(input, section, offset)?;
        Some((
            RelocationTarget::Section(section),
            addend.wrapping_add_unsigned(offset),
        ))
    }
}
