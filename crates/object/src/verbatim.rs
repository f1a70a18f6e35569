//! The last resort for a file that the layout cannot reproduce: its bytes in order, cut into sections.
//!
//! Code and data still read as code and data, and can be changed in place. The file's headers and tables are
//! sections of plain bytes, so nothing may move.

use std::borrow::Cow;
use std::ops::Range;

use crate::elf::*;
use crate::layout::Job;
use crate::layout::roles::section_keys;
use crate::lift::normalize;
use crate::load::content_of;
use crate::notes::Frozen;
use crate::{
    ElfFile, Error, ErrorKind, FileKind, Header, Image, LayoutNotes, Lifted, Result, Section,
    SectionId, Symbol, SymbolSection, guards,
};

/// A stretch of the file, with its address and its index in the section table.
struct Piece<'a> {
    range: Range<usize>,
    section: Section<'a>,
    address: u64,
    index: Option<u32>,
}

/// The sections with contents, or for a file without a section table its loaded segments.
fn pieces<'a>(file: &ElfFile<'a>) -> Vec<Piece<'a>> {
    let sections = file.sections.iter().filter(|section| {
        !section.data.is_empty() && matches!(section.kind, SHT_PROGBITS | SHT_NOTE)
    });
    let sections = sections.map(|section| Piece {
        range: section.offset as usize..section.offset as usize + section.data.len(),
        section: Section {
            flags: section.flags & !(SHF_GROUP | SHF_LINK_ORDER),
            ..content_of(section)
        },
        address: if file.is_relocatable() {
            0
        } else {
            section.address
        },
        index: Some(section.index),
    });
    let code = file.segments.iter().filter(|segment| {
        file.sections.is_empty()
            && segment.kind == PT_LOAD
            && segment.flags & PF_X != 0
            && segment.file_size != 0
    });
    let code = code.map(|segment| {
        let range = segment.offset as usize..(segment.offset + segment.file_size) as usize;
        let section = Section {
            data: Cow::Borrowed(&file.bytes[range.clone()]),
            ..Section::new(".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR)
        };
        Piece {
            range,
            section,
            address: segment.address,
            index: None,
        }
    });
    let mut pieces: Vec<Piece> = sections.chain(code).collect();
    // Labels are made from addresses, so a section that claims those of another cannot count as loaded.
    pieces.sort_by_key(|piece| piece.address);
    let mut free = 0;
    for piece in pieces
        .iter_mut()
        .filter(|piece| piece.section.is_loaded() && !file.is_relocatable())
    {
        match piece.address.checked_add(piece.range.len() as u64) {
            Some(end) if piece.address >= free => free = end,
            _ => piece.section.flags &= !SHF_ALLOC,
        }
    }
    pieces.sort_by_key(|piece| (piece.range.start, piece.index));
    pieces
}

/// `reason` says what stood in the way of the real layout.
pub(crate) fn lift<'a>(file: &ElfFile<'a>, reason: &str) -> Lifted<'a> {
    let kind = file.file_kind();
    let mut image = Image::new(file.header);
    let mut addresses = Vec::new();
    let mut ids: Vec<Option<SectionId>> = vec![None; file.sections.len()];
    let mut end = 0;
    let last = Piece {
        range: file.bytes.len()..file.bytes.len(),
        section: Section::default(),
        address: 0,
        index: None,
    };
    for Piece {
        range,
        section,
        address,
        index,
    } in pieces(file).into_iter().chain([last])
    {
        if range.start > end {
            image.add_section(Section {
                data: Cow::Borrowed(&file.bytes[end..range.start]),
                ..Section::new(format!(".file_{end:x}"), SHT_PROGBITS, 0)
            });
            addresses.push(0);
        }
        if range.start >= end && !range.is_empty() {
            let id = image.add_section(section);
            addresses.push(address);
            index
                .into_iter()
                .for_each(|index| ids[index as usize] = Some(id));
            end = range.end;
        }
    }
    for symbol in file
        .symbols()
        .unwrap_or_default()
        .into_iter()
        .filter(|symbol| symbol.kind != STT_SECTION)
    {
        let Some(id) = symbol.section.and_then(|index| ids[index as usize]) else {
            continue;
        };
        let value = symbol.value.wrapping_sub(addresses[id.index()]);
        if value <= image.section(id).size() {
            let (size, kind, binding, visibility) = (
                symbol.size,
                symbol.kind,
                symbol.binding,
                symbol.visibility(),
            );
            image.add_symbol(Symbol {
                name: symbol.name,
                place: SymbolSection::Section(id),
                value,
                size,
                kind,
                binding,
                visibility,
                temporary: false,
            });
        }
    }
    let real_names: Vec<_> = image.symbols.iter().map(|it| it.name.clone()).collect();
    normalize(&mut image);

    let mut notes = LayoutNotes {
        kind: Some(kind),
        ..LayoutNotes::default()
    };
    notes.style.verbatim = Some(true);
    for (symbol, real) in image.symbols.iter().zip(real_names) {
        if symbol.name != real {
            notes.symbol_mut(&symbol.name).name = Some(real.as_bytes().to_vec());
        }
    }
    notes.section_order = section_keys(&image)
        .into_iter()
        .map(Cow::into_owned)
        .collect();
    for (key, &address) in notes
        .section_order
        .clone()
        .iter()
        .zip(&addresses)
        .filter(|(_, address)| **address != 0)
    {
        notes.section_mut(key).shift = Some(address as i64);
    }
    let reason = format!("its headers and tables are kept as plain bytes, because {reason}");
    notes.frozen = Some(Frozen {
        fingerprint: guards::fingerprint(&image),
        tables: None,
        reason,
    });
    *image.notes = notes;
    let mut indices = vec![0; image.sections.len()];
    (0..)
        .zip(ids)
        .for_each(|(index, id)| id.into_iter().for_each(|id| indices[id.index()] = index));
    Lifted {
        image,
        kind,
        addresses,
        indices,
        got: Vec::new(),
    }
}

pub(crate) fn write(image: &Image) -> Result<Vec<u8>> {
    let notes = &image.notes;
    let keys = section_keys(image);
    let addresses: Vec<u64> = keys
        .iter()
        .map(|key| {
            notes
                .sections
                .get(&**key)
                .and_then(|note| note.shift)
                .unwrap_or(0) as u64
        })
        .collect();
    guards::check_pins(&Job::new(image, FileKind::Loadable, notes), &addresses)?;
    let by_key: foldhash::HashMap<&str, _> = keys
        .iter()
        .map(|key| &**key)
        .zip(image.sections_by_id())
        .collect();
    let mut file = Vec::new();
    let mut written = vec![false; keys.len()];
    for &(id, section) in notes
        .section_order
        .iter()
        .filter_map(|key| by_key.get(key.as_str()))
    {
        if std::mem::replace(&mut written[id.index()], true) {
            continue;
        }
        let start = file.len();
        file.extend_from_slice(&section.data);
        for relocation in &section.relocations {
            let target = relocation
                .target
                .position(image)
                .map(|(home, offset)| addresses[home.index()].wrapping_add(offset));
            let target = target.filter(|_| {
                notes.kind == Some(FileKind::Loadable)
                    && relocation.kind.is_pc_relative()
                    && !relocation.kind.uses_got()
            });
            let place = addresses[id.index()].wrapping_add(relocation.offset);
            let Some(value) = target.and_then(|target| {
                relocation
                    .kind
                    .value(target.wrapping_add_signed(relocation.addend), place)
            }) else {
                let message = format!(
                    "{} at {}+{:#x} cannot be added to a file whose tables are kept as bytes",
                    relocation.kind, section.name, relocation.offset
                );
                return Err(Error::new(ErrorKind::Relocation, message).at(id, relocation.offset));
            };
            relocation.store(value, &mut file[start..]);
        }
    }
    let gpu = |header: Header| header.target().map(|target| target.processor.name);
    match (
        ElfFile::parse(&file).ok().and_then(|file| gpu(file.header)),
        gpu(image.header),
    ) {
        (Some(kept), Some(stated)) if kept != stated => Err(Error::new(
            ErrorKind::Pinned,
            format!(
                "the text is for {stated}, but the file's header is kept as bytes, and says {kept}"
            ),
        )),
        _ => Ok(file),
    }
}
