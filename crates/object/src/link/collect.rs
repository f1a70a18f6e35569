//! `--gc-sections`: drops the loaded sections that nothing exported leads to.

use foldhash::HashMap;

use super::LinkInput;
use super::per_input::PerInput;
use super::pieces::is_frames;
use super::symbols::{narrower, strength};
use crate::elf::*;
use crate::image::is_named_after;
use crate::{GroupId, RelocationTarget, Section, SectionId, SymbolSection};

/// An input's number and one of its sections.
type Key = (usize, SectionId);

/// The definition that a global name stands for.
struct Global {
    strength: u8,
    section: Option<Key>,
    visibility: u8,
}

/// The runtime or the program finds it without a symbol.
fn is_root(section: &Section) -> bool {
    let has_name = |known| is_named_after(&section.name, known);
    section.flags & SHF_GNU_RETAIN != 0
        || matches!(
            section.kind,
            SHT_INIT_ARRAY | SHT_FINI_ARRAY | SHT_PREINIT_ARRAY
        )
        || section.kind == SHT_NOTE && section.group.is_none()
        || [".init", ".fini", ".ctors", ".dtors"]
            .into_iter()
            .any(has_name)
}

fn globals<'a>(inputs: &[LinkInput<'a>], kept: &PerInput<bool>) -> HashMap<&'a str, Global> {
    let mut globals: HashMap<&str, Global> = HashMap::default();
    for (number, input) in inputs.iter().enumerate() {
        for symbol in input.image.symbols.iter().filter(|it| !it.is_local()) {
            let global = globals.entry(&symbol.name).or_insert(Global {
                strength: 0,
                section: None,
                visibility: STV_DEFAULT,
            });
            global.visibility = narrower(global.visibility, symbol.visibility);
            let is_dropped = symbol.section().is_some_and(|id| !kept[number][id.index()]);
            if !is_dropped && strength(symbol) > global.strength {
                global.strength = strength(symbol);
                global.section = symbol.section().map(|id| (number, id));
            }
        }
    }
    globals
}

/// Takes the unreachable sections out of those that are `kept`.
pub(super) fn collect(inputs: &[LinkInput], kept: &mut PerInput<bool>) {
    let globals = globals(inputs, kept);
    let is_exported = |it: &&Global| matches!(it.visibility, STV_DEFAULT | STV_PROTECTED);
    let mut pending: Vec<Key> = (globals
        .values()
        .filter(is_exported)
        .filter_map(|it| it.section))
    .collect();
    let mut by_name: HashMap<&str, Vec<Key>> = HashMap::default();
    let mut groups: HashMap<(usize, GroupId), Vec<Key>> = HashMap::default();
    let mut dependents: HashMap<Key, Vec<Key>> = HashMap::default();
    // The sections that go unless they are reached.
    let mut doomed = PerInput::for_sections(inputs, false);
    for (number, input) in inputs.iter().enumerate() {
        for (id, section) in input.image.sections_by_id() {
            let key = (number, id);
            by_name.entry(&section.name).or_default().push(key);
            if let Some(group) = section.group {
                groups.entry((number, group)).or_default().push(key);
            }
            if let Some(other) = section.linked_to {
                dependents.entry((number, other)).or_default().push(key);
            }
            pending.extend(is_root(section).then_some(key));
            // Debug information and call frames stay, and keep nothing else.
            doomed[number][id.index()] =
                section.is_loaded() && !is_frames(section) || section.linked_to.is_some();
        }
    }
    while let Some(key @ (number, id)) = pending.pop() {
        if !kept[number][id.index()] || !std::mem::take(&mut doomed[number][id.index()]) {
            continue;
        }
        let (image, section) = (inputs[number].image, inputs[number].image.section(id));
        let group = section
            .group
            .and_then(|group| groups.remove(&(number, group)));
        pending.extend(group.into_iter().chain(dependents.remove(&key)).flatten());
        for relocation in &section.relocations {
            match relocation.target {
                RelocationTarget::Symbol(symbol)
                    if let symbol = image.symbol(symbol)
                        && !symbol.is_local() =>
                {
                    pending.extend(globals[&*symbol.name].section);
                    let bounded =
                        ["__start_", "__stop_"].map(|edge| symbol.name.strip_prefix(edge));
                    let names = bounded
                        .into_iter()
                        .flatten()
                        .filter(|_| symbol.place == SymbolSection::Undefined);
                    pending.extend(names.filter_map(|name| by_name.remove(name)).flatten());
                }
                target => pending.extend(target.position(image).map(|(id, _)| (number, id))),
            }
        }
    }
    for (kept, doomed) in kept.all().iter_mut().zip(doomed.all()) {
        *kept &= !*doomed;
    }
}
