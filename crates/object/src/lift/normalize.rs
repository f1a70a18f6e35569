//! Changes an image into one that assembly text can express. The comparison that follows notes each change.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet, HashSetExt};

use wavesmith_text::QUOTABLE;

use super::{Failure, GotSlot};
use crate::elf::*;
use crate::image::is_named_after;
use crate::layout::roles::Table;
use crate::layout::symbols::DYNAMIC_SYMBOL;
use crate::{
    Image, RelocationKind, RelocationTarget, Section, SectionId, Symbol, SymbolId, SymbolSection,
};

/// The assembler's own symbols, and its labels that no symbol table gets.
const RESERVED_PREFIXES: [&str; 5] = [".L", ".amdgcn.", ".kernel.", ".option.", "["];
/// The writer's own sections.
const RESERVED_SECTION_PREFIXES: [&str; 4] = [".rela", ".rel.", ".group", "["];

/// Sections whose type and flags follow from their name, whatever else `.section` says.
const STANDARD_SECTIONS: [(&str, u32, u64); 13] = [
    (".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR),
    (".init", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR),
    (".fini", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR),
    (".data", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE),
    (".data1", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE),
    (".rodata", SHT_PROGBITS, SHF_ALLOC),
    (".rodata1", SHT_PROGBITS, SHF_ALLOC),
    (".bss", SHT_NOBITS, SHF_ALLOC | SHF_WRITE),
    (".tdata", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE | SHF_TLS),
    (".tbss", SHT_NOBITS, SHF_ALLOC | SHF_WRITE | SHF_TLS),
    (".init_array", SHT_INIT_ARRAY, SHF_ALLOC | SHF_WRITE),
    (".fini_array", SHT_FINI_ARRAY, SHF_ALLOC | SHF_WRITE),
    (".preinit_array", SHT_PREINIT_ARRAY, SHF_ALLOC | SHF_WRITE),
];

/// More than this in `.p2align` would make a mistake in the file cost gigabytes.
const LARGEST_ALIGNMENT: u64 = 1 << 30;

fn is_printable_name(name: &str) -> bool {
    let is_ascii = QUOTABLE.has_all(name.as_bytes());
    !name.is_empty() && (is_ascii || name.chars().all(is_printable_letter))
}

/// Other characters could be taken for a pasted quote or a blank.
fn is_printable_letter(letter: char) -> bool {
    letter.is_alphanumeric() || u8::try_from(letter).is_ok_and(|byte| QUOTABLE.contains(byte))
}

/// Whether a name, be it a symbol's or a section's, would be taken for one of the assembler's.
fn is_reserved(name: &str) -> bool {
    name == "."
        || RESERVED_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

fn substitute(name: &str) -> String {
    let printable = name.chars().map(|letter| {
        if is_printable_letter(letter) && letter != '#' {
            letter
        } else {
            '_'
        }
    });
    std::iter::once('_').chain(printable).collect()
}

pub(crate) fn normalize(image: &mut Image) {
    // The assembler opens a plain `.text` by itself, which is then the first of that name.
    let mut has_text = false;
    for section in &mut image.sections {
        if section.name == ".text" && !has_text && section.group.is_some() {
            section.name = Cow::Owned(substitute(&section.name));
        }
        bend_section(section);
        has_text |= section.name == ".text";
    }
    drop_unwritable_links(image);
    let most_lds = image.header.target().map_or(1 << 15, |target| {
        target.processor.facts.max_lds.min(u16::MAX.into()).into()
    });
    let mut is_signature = vec![false; image.symbols.len()];
    image
        .groups
        .iter()
        .for_each(|group| is_signature[group.signature.index()] = true);
    for (symbol, is_signature) in image.symbols.iter_mut().zip(is_signature) {
        let is_outside = |section: SectionId| symbol.value > image.sections[section.index()].size();
        if !symbol.temporary && symbol.section().is_some_and(is_outside) {
            symbol.place = SymbolSection::Absolute;
        }
        bend_symbol(symbol, is_signature, most_lds);
    }
    if may_need_renaming(image) {
        rename_symbols(image);
    }
}

/// A section can name only one that the text has opened before it. That holds for data that goes with code, unless
/// the code waits for other data of its name or of its group.
fn drop_unwritable_links(image: &mut Image) {
    if image.sections.iter().all(|it| it.linked_to.is_none()) {
        return;
    }
    let (mut data_names, mut data_groups) = (HashSet::new(), HashSet::new());
    let mut comes_early = Vec::with_capacity(image.sections.len());
    for section in &image.sections {
        let early = section.is_code()
            && !data_names.contains(&section.name)
            && !data_groups.contains(&section.group);
        if !early {
            data_names.insert(section.name.clone());
            data_groups.extend(section.group.map(Some));
        }
        comes_early.push(early && section.size() != 0);
    }
    for section in &mut image.sections {
        let is_data = !section.is_code() && section.name != ".note";
        section.linked_to = (section.linked_to).filter(|to| is_data && comes_early[to.index()]);
        if section.linked_to.is_some() {
            section.flags |= SHF_LINK_ORDER;
        }
    }
}

fn is_usable(name: &str) -> bool {
    is_printable_name(name) && !is_reserved(name)
}

/// Sorted hashes tell that all names differ far sooner than a set of a million names does.
fn may_need_renaming(image: &Image) -> bool {
    let hasher = foldhash::quality::RandomState::default();
    let others = image.sections.iter().map(|section| &*section.name);
    let mut hashes: Vec<u64> = others
        .chain([".text", DYNAMIC_SYMBOL])
        .map(|name| hasher.hash_one(name))
        .collect();
    hashes.sort_unstable();
    hashes.dedup();
    for symbol in image.symbols.iter().filter(|symbol| !symbol.temporary) {
        if !is_usable(&symbol.name) {
            return true;
        }
        hashes.push(hasher.hash_one(&*symbol.name));
    }
    hashes.sort_unstable();
    hashes.array_windows().any(|[a, b]| a == b)
}

fn bend_section(section: &mut Section) {
    let name = &*section.name;
    let standard = STANDARD_SECTIONS
        .iter()
        .find(|(known, ..)| is_named_after(name, known));
    let reserved = Table::named(name).is_some()
        || is_reserved(name)
        || RESERVED_SECTION_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix));
    // Each standard section is loaded, and one that is not has no address of its own to make labels from.
    let miscast = standard.is_some_and(|&(_, kind, _)| {
        (kind == SHT_NOBITS) != (section.kind == SHT_NOBITS) || !section.is_loaded()
    });
    section.flags &= SHF_ALLOC
        | SHF_WRITE
        | SHF_EXECINSTR
        | SHF_MERGE
        | SHF_STRINGS
        | SHF_TLS
        | SHF_EXCLUDE
        | SHF_GNU_RETAIN;
    if !is_printable_name(name) || name.contains('#') || reserved || miscast {
        section.name = Cow::Owned(substitute(name));
    } else if let Some(&(known, kind, flags)) = standard {
        (section.kind, section.flags) = (
            kind,
            if name == known {
                flags
            } else {
                flags | section.flags
            },
        );
    }
    if !matches!(
        section.kind,
        SHT_PROGBITS | SHT_NOBITS | SHT_NOTE | SHT_INIT_ARRAY | SHT_FINI_ARRAY | SHT_PREINIT_ARRAY
    ) {
        section.kind = SHT_PROGBITS;
    }
    if section.flags & SHF_MERGE == 0 || !(1..=u64::from(u16::MAX)).contains(&section.entry_size) {
        section.flags &= !SHF_MERGE;
        section.entry_size = 0;
    }
    if section.group.is_some() {
        section.flags |= SHF_GROUP;
    }
    if !section.align.is_power_of_two() || section.align > LARGEST_ALIGNMENT {
        section.align = 1;
    }
}

fn bend_symbol(symbol: &mut Symbol, is_signature: bool, most_lds: u64) {
    let most = match symbol.place {
        SymbolSection::Common => Some(i64::MAX as u64),
        SymbolSection::Lds => Some(most_lds),
        _ => None,
    };
    if most.is_some_and(|most| {
        !symbol.value.is_power_of_two() || symbol.value > LARGEST_ALIGNMENT || symbol.size > most
    }) {
        symbol.place = SymbolSection::Absolute;
    }
    let is_file = (symbol.place, symbol.binding, symbol.value, symbol.size)
        == (SymbolSection::Absolute, STB_LOCAL, 0, 0);
    match symbol.kind {
        _ if matches!(symbol.place, SymbolSection::Common | SymbolSection::Lds) => {
            symbol.kind = STT_OBJECT
        }
        STT_NOTYPE | STT_OBJECT | STT_FUNC | STT_AMDGPU_HSA_KERNEL => {}
        STT_FILE if is_file && !is_signature => symbol.visibility = STV_DEFAULT,
        _ => symbol.kind = STT_NOTYPE,
    }
    let unplaced = matches!(
        symbol.place,
        SymbolSection::Undefined | SymbolSection::Common | SymbolSection::Lds
    );
    if is_signature && (symbol.place, symbol.binding) == (SymbolSection::Undefined, STB_LOCAL) {
        // The text has it only as the name of its group.
        (symbol.kind, symbol.size, symbol.visibility) = (STT_NOTYPE, 0, STV_DEFAULT);
    } else if !matches!(symbol.binding, STB_LOCAL | STB_GLOBAL | STB_WEAK)
        || (symbol.binding == STB_LOCAL && unplaced)
    {
        symbol.binding = STB_GLOBAL;
    }
    if symbol.place == SymbolSection::Undefined {
        symbol.value = 0;
    }
}

/// Of several symbols with one name, a global one keeps it.
fn rename_symbols(image: &mut Image) {
    let mut taken: HashSet<Cow<str>> =
        HashSet::with_capacity(image.symbols.len() + image.sections.len());
    taken.extend(
        image
            .sections
            .iter()
            .map(|section| section.name.clone())
            .chain([".text", DYNAMIC_SYMBOL].map(Cow::Borrowed)),
    );
    let mut renamed = Vec::new();
    for locals in [false, true] {
        for (index, symbol) in image
            .symbols
            .iter()
            .enumerate()
            .filter(|(_, symbol)| !symbol.temporary && symbol.is_local() == locals)
        {
            if !is_usable(&symbol.name) || !taken.insert(symbol.name.clone()) {
                renamed.push(index);
            }
        }
    }
    let mut numbers: HashMap<String, u32> = HashMap::default();
    for index in renamed {
        let name = &mut image.symbols[index].name;
        let stem = if is_usable(name) {
            name.to_string()
        } else {
            substitute(name)
        };
        *name = Cow::Owned(stem.clone());
        // A kernel's descriptor is known by its suffix.
        let (head, suffix) = stem.split_at(stem.strip_suffix(".kd").unwrap_or(&stem).len());
        let number = numbers.entry(stem.clone()).or_default();
        while !taken.insert(name.clone()) {
            *number += 1;
            *name = Cow::Owned(format!("{head}.{number}{suffix}"));
        }
    }
}

/// Refuses what cannot be bent, because the assembler would work out a reference to it in another way.
pub(super) fn check_references(image: &Image, got: &[GotSlot]) -> Result<(), Failure> {
    let is_number = |id: SymbolId| image.symbol(id).place == SymbolSection::Absolute;
    let is_nameless = |&id: &SymbolId| {
        is_number(id) && (image.symbol(id).temporary || image.symbol(id).kind == STT_FILE)
    };
    if image.address_significant.iter().flatten().any(is_nameless) {
        return Err("its table of significant addresses lists what has no address".into());
    }
    if got.iter().any(|slot| is_number(slot.symbol)) {
        return Err("its global offset table names an absolute symbol".into());
    }
    let mut signatures = HashSet::with_capacity(image.groups.len());
    for group in &image.groups {
        if image.symbol(group.signature).temporary || !signatures.insert(group.signature) {
            return Err("one of its groups has no signature of its own".into());
        }
    }
    for section in &image.sections {
        if section.size() > Section::MOST_ZEROS {
            return Err(Failure(format!(
                "its section {} is larger than any memory",
                section.name
            )));
        }
        for relocation in &section.relocations {
            let kind = relocation.kind;
            let (name, differs) = match relocation.target {
                RelocationTarget::None => continue,
                RelocationTarget::Symbol(id) => {
                    let name = &image.symbol(id).name;
                    let is_scratch =
                        matches!(&**name, "SCRATCH_RSRC_DWORD0" | "SCRATCH_RSRC_DWORD1");
                    (
                        name,
                        is_number(id) || (is_scratch && kind != RelocationKind::ABS32_LO),
                    )
                }
                // Among mergeable constants, a label that has an addend goes into the symbol table.
                RelocationTarget::Section(id) => {
                    let home = image.section(id);
                    let has_addend = relocation.addend as u64 > home.size()
                        || (kind.is_pc_relative() && section.is_code());
                    (&home.name, home.flags & SHF_MERGE != 0 && has_addend)
                }
            };
            if differs {
                return Err(Failure(format!(
                    "no directive gives its {kind} to `{name}`"
                )));
            }
        }
    }
    Ok(())
}
