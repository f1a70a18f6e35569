//! Bends an image into what assembly text can say. The fitting that follows notes every difference from the file.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::{HashSet, HashSetExt};

use crate::elf::*;
use crate::layout::roles::Table;
use crate::layout::symbols::DYNAMIC_SYMBOL;
use crate::{Image, Place, Section, Symbol};

/// The assembler's own symbols, and its labels that no symbol table gets.
const RESERVED_PREFIXES: [&str; 5] = [".L", ".amdgcn.", ".kernel.", ".option.", "["];
/// The writer's own sections.
const RESERVED_SECTION_PREFIXES: [&str; 4] = [".rela", ".rel.", ".group", "["];

/// Sections whose type and flags follow from their name, whatever else `.section` says.
const STANDARD_SECTIONS: [(&str, u32, u64); 4] = [
    (".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR),
    (".data", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE),
    (".rodata", SHT_PROGBITS, SHF_ALLOC),
    (".bss", SHT_NOBITS, SHF_ALLOC | SHF_WRITE),
];

/// More than this in `.p2align` would make a mistake in the file cost gigabytes.
const LARGEST_ALIGNMENT: u64 = 1 << 30;

fn is_printable(byte: u8) -> bool {
    matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')
}

fn is_sayable(name: &str) -> bool {
    // Without an early exit the compiler checks many letters at once.
    !name.is_empty()
        && name
            .bytes()
            .fold(true, |all, byte| all & is_printable(byte))
}

fn substitute(name: &str) -> String {
    let printable = name.chars().map(|letter| {
        if letter.is_ascii() && is_printable(letter as u8) && letter != '#' {
            letter
        } else {
            '_'
        }
    });
    std::iter::once('_').chain(printable).collect()
}

pub(crate) fn make_sayable(image: &mut Image) {
    image.sections.iter_mut().for_each(bend_section);
    let mut is_signature = vec![false; image.symbols.len()];
    image
        .groups
        .iter()
        .for_each(|group| is_signature[group.signature.index()] = true);
    for (symbol, is_signature) in image.symbols.iter_mut().zip(is_signature) {
        if let Some(section) = symbol
            .section()
            .filter(|section| symbol.value > image.sections[section.index()].size())
        {
            symbol.place = if symbol.temporary {
                Place::Section(section)
            } else {
                Place::Absolute
            };
        }
        bend_symbol(symbol, is_signature);
    }
    if may_need_renaming(image) {
        rename_symbols(image);
    }
}

fn is_usable(name: &str) -> bool {
    is_sayable(name)
        && !RESERVED_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

/// Sorted hashes tell that all names differ far sooner than a set of a million names does.
fn may_need_renaming(image: &Image) -> bool {
    let hasher = foldhash::quality::RandomState::default();
    let others = image.sections.iter().map(|section| &*section.name);
    let mut hashes: Vec<u64> = others
        .chain([".", DYNAMIC_SYMBOL])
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
    let standard = STANDARD_SECTIONS.iter().find(|(known, ..)| {
        name.strip_prefix(known)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    });
    let reserved = Table::named(name).is_some()
        || RESERVED_SECTION_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix));
    let miscast =
        standard.is_some_and(|&(_, kind, _)| (kind == SHT_NOBITS) != (section.kind == SHT_NOBITS));
    section.flags &= SHF_ALLOC
        | SHF_WRITE
        | SHF_EXECINSTR
        | SHF_MERGE
        | SHF_STRINGS
        | SHF_TLS
        | SHF_EXCLUDE
        | SHF_GNU_RETAIN;
    if !is_sayable(name) || name.contains('#') || reserved || miscast {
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
    section.linked_to = None;
}

fn bend_symbol(symbol: &mut Symbol, is_signature: bool) {
    let allocated = matches!(symbol.place, Place::Common | Place::Lds);
    if allocated
        && (!symbol.value.is_power_of_two()
            || symbol.value > LARGEST_ALIGNMENT
            || symbol.size > u64::from(u16::MAX) && symbol.place == Place::Lds)
    {
        symbol.place = Place::Absolute;
    }
    let is_file = (symbol.place, symbol.binding, symbol.value, symbol.size)
        == (Place::Absolute, STB_LOCAL, 0, 0);
    match symbol.kind {
        _ if matches!(symbol.place, Place::Common | Place::Lds) => symbol.kind = STT_OBJECT,
        STT_NOTYPE | STT_OBJECT | STT_FUNC | STT_AMDGPU_HSA_KERNEL => {}
        STT_FILE if is_file => symbol.visibility = STV_DEFAULT,
        _ => symbol.kind = STT_NOTYPE,
    }
    let unplaced = matches!(symbol.place, Place::Undefined | Place::Common | Place::Lds);
    if !matches!(symbol.binding, STB_LOCAL | STB_GLOBAL | STB_WEAK)
        || (symbol.binding == STB_LOCAL && unplaced && !is_signature)
    {
        symbol.binding = STB_GLOBAL;
    }
    if symbol.place == Place::Undefined {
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
            .chain([".", DYNAMIC_SYMBOL].map(Cow::Borrowed)),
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
    let mut number = 0;
    for index in renamed {
        let name = &mut image.symbols[index].name;
        let stem = if is_usable(name) && name != "." {
            name.to_string()
        } else {
            substitute(name)
        };
        *name = Cow::Owned(stem.clone());
        while !taken.insert(name.clone()) {
            number += 1;
            *name = Cow::Owned(format!("{stem}.{number}"));
        }
    }
}
