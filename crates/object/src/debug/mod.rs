//! Connects an image's debug sections to the `dwarf` crate.
//!
//! Debug sections stay bytes that hold the old addresses. [`mark`] puts a label `.Lat_ADDRESS` at each address that
//! they name; after an edit, [`follow`] reads from those labels where each address went. The sections of a
//! relocatable object are given made-up addresses for both.

mod follow;
mod lines;

pub(crate) use follow::follow;

use std::borrow::Cow;

use wavesmith_dwarf::{Edge, Moved, SectionKind, Sections, remap};

use crate::elf::*;
use crate::layout::roles::section_keys;
use crate::notes::DebugNote;
use crate::{FileKind, Image, LayoutNotes, RelocationTarget, SectionId, Symbol, SymbolId};

const LABEL: &str = ".Lat_";

fn label(address: u64) -> String {
    let mut name = Vec::with_capacity(LABEL.len() + 16);
    name.extend_from_slice(LABEL.as_bytes());
    wavesmith_text::hex::push_lower(&mut name, address, 0);
    String::from_utf8(name).unwrap_or_default()
}

fn labelled_address(symbol: &Symbol) -> Option<u64> {
    u64::from_str_radix(symbol.name.strip_prefix(LABEL)?, 16).ok()
}

/// Distinct addresses for the loaded sections of a relocatable object.
fn made_up_addresses(image: &Image) -> Vec<u64> {
    let mut next = 0x10_0000u64;
    let mut take = |size: u64| {
        let after = next.saturating_add(size | 0xff).saturating_add(1);
        std::mem::replace(&mut next, after)
    };
    image
        .sections
        .iter()
        .map(|section| {
            if section.is_loaded() {
                take(section.size())
            } else {
                0
            }
        })
        .collect()
}

/// The debug sections of an image with their relocations applied.
struct Relocated<'a>(Vec<(SectionKind, SectionId, Cow<'a, [u8]>)>);

impl<'a> Relocated<'a> {
    /// `address` gives that of a target, from its section and its offset there.
    fn new(image: &'a Image, address: &dyn Fn(RelocationTarget, SectionId, u64) -> u64) -> Self {
        let mut sections: Vec<(SectionKind, SectionId, Cow<[u8]>)> = Vec::new();
        // Type units, which name no code, are in groups of their own.
        for (id, section) in image
            .sections_by_id()
            .filter(|(_, section)| section.group.is_none())
        {
            let Some(kind) = SectionKind::named(&section.name)
                .filter(|kind| sections.iter().all(|(known, ..)| known != kind))
            else {
                continue;
            };
            let mut data = Cow::Borrowed(&*section.data);
            for relocation in &section.relocations {
                let Some((home, offset)) = relocation.target.position(image) else {
                    continue;
                };
                let offset = offset.wrapping_add_signed(relocation.addend);
                let target = if image.section(home).is_loaded() {
                    address(relocation.target, home, offset)
                } else {
                    offset
                };
                let place = address(RelocationTarget::None, id, 0).wrapping_add(relocation.offset);
                relocation.store(
                    relocation.kind.value(target, place).unwrap_or(0),
                    data.to_mut(),
                );
            }
            sections.push((kind, id, data));
        }
        Self(sections)
    }

    fn at(image: &'a Image, addresses: &[u64]) -> Self {
        Self::new(image, &|_, section, offset| {
            addresses[section.index()].wrapping_add(offset)
        })
    }

    fn sections(&self) -> Sections<'_> {
        let mut sections = Sections::default();
        self.0
            .iter()
            .for_each(|(kind, _, data)| sections.set(*kind, data));
        sections
    }

    fn id(&self, kind: SectionKind) -> Option<SectionId> {
        self.0
            .iter()
            .find(|(known, ..)| *known == kind)
            .map(|&(_, id, _)| id)
    }
}

/// The addresses that a section had.
#[derive(Clone, Copy)]
struct Extent {
    /// `None` if an edit has removed it.
    section: Option<SectionId>,
    start: u64,
    end: u64,
}

/// The extent, among some that are sorted, that an address lies in or ends.
fn extent_at(extents: &[Extent], address: u64, edge: Edge) -> Option<&Extent> {
    let after = extents.partition_point(|extent| {
        extent.start < address || (extent.start == address && edge == Edge::Start)
    });
    extents[..after]
        .last()
        .filter(|extent| address <= extent.end)
}

fn extents_of(image: &Image, addresses: &[u64]) -> Vec<Extent> {
    let named = image.sections_by_id().filter(|(_, section)| {
        section.is_loaded() && section.kind != SHT_NOTE && section.size() != 0
    });
    let extent = |(id, section): (SectionId, &crate::Section)| Extent {
        section: Some(id),
        start: addresses[id.index()],
        end: addresses[id.index()].saturating_add(section.size()),
    };
    let mut extents: Vec<Extent> = named.map(extent).collect();
    extents.sort_by_key(|extent| extent.start);
    extents
}

/// A set of offsets in sections. Debug information names most places of the code, each several times.
struct Places {
    /// For each section, a bit for each offset in its contents.
    bits: Vec<Vec<u64>>,
    /// Those past the contents, as in a section of zeros.
    others: Vec<(SectionId, u64)>,
}

impl Places {
    fn new(image: &Image) -> Self {
        let words = |it: &crate::Section| it.data.len().div_ceil(64) * usize::from(it.is_loaded());
        Self {
            bits: image.sections.iter().map(|it| vec![0; words(it)]).collect(),
            others: Vec::new(),
        }
    }

    fn insert(&mut self, section: SectionId, offset: u64) {
        match self.bits[section.index()].get_mut((offset / 64) as usize) {
            Some(word) => *word |= 1 << (offset % 64),
            None => self.others.push((section, offset)),
        }
    }

    /// Nearly in order, and with few repeats.
    fn into_iter(mut self) -> impl Iterator<Item = (SectionId, u64)> {
        for (words, section) in self.bits.into_iter().zip((0..).map(SectionId)) {
            for (mut word, start) in words.into_iter().zip((0..).step_by(64)) {
                while word != 0 {
                    self.others
                        .push((section, start + u64::from(word.trailing_zeros())));
                    word &= word - 1;
                }
            }
        }
        self.others.into_iter()
    }
}

/// Adds the labels and the notes by which the debug information will follow an edit, or says why it could not.
pub(crate) fn mark(
    image: &mut Image,
    kind: FileKind,
    addresses: &[u64],
    notes: &mut LayoutNotes,
) -> Result<(), String> {
    let addresses = if kind == FileKind::Loadable {
        addresses.to_vec()
    } else {
        made_up_addresses(image)
    };
    let relocated = Relocated::at(image, &addresses);
    if relocated.0.is_empty() {
        return Ok(());
    }
    let extents = extents_of(image, &addresses);
    let frames = relocated.id(SectionKind::EhFrame);
    let frames_address = frames.map_or(0, |id| addresses[id.index()]);
    let (mut named, mut last) = (Places::new(image), &extents[..0]);
    let mut record = |address, edge| {
        // Most addresses lie between the same two starts as the one before.
        if !matches!(last, [own, next] if own.start < address && address < next.start) {
            let after = extents.partition_point(|extent| extent.start < address);
            last = &extents[after.saturating_sub(1)..extents.len().min(after + 1)];
        }
        let is_start = last.last().is_some_and(|next| next.start == address);
        let near = if is_start { &extents[..] } else { last };
        let extent = extent_at(near, address, edge)?;
        named.insert(extent.section?, address - extent.start);
        Some(address)
    };
    remap(
        &relocated.sections(),
        Moved {
            old: frames_address,
            new: frames_address,
        },
        &mut record,
    )
    .map_err(|error| format!("its debug information cannot follow the code ({error})"))?;
    let debug_sections: Vec<SectionId> = relocated.0.iter().map(|&(_, id, _)| id).collect();
    let named = named
        .into_iter()
        .map(|(id, offset)| (addresses[id.index()] + offset, id));
    let mut named: Vec<(u64, SectionId)> = named.collect();
    named.sort();
    named.dedup();

    let keys = section_keys(image);
    let mut noted = vec![false; image.sections.len()];
    for id in named
        .iter()
        .map(|&(_, id)| id)
        .chain(frames)
        .filter(|id| !std::mem::replace(&mut noted[id.index()], true))
    {
        notes.debug.insert(
            keys[id.index()].to_string(),
            DebugNote {
                address: Some(addresses[id.index()]),
                size: Some(image.section(id).size()),
            },
        );
    }
    // The end of a section needs no label.
    named.retain(|&(address, id)| address - addresses[id.index()] < image.section(id).size());
    let first = image.symbols.len();
    image.symbols.extend(
        named.iter().map(|&(address, id)| {
            Symbol::label(label(address), id, address - addresses[id.index()])
        }),
    );
    for relocation in image
        .sections
        .iter_mut()
        .enumerate()
        .filter(|(index, _)| debug_sections.contains(&SectionId(*index as u32)))
        .flat_map(|(_, section)| &mut section.relocations)
    {
        if let RelocationTarget::Section(id) = relocation.target
            && !relocation.kind.uses_got()
            && let Ok(position) = named.binary_search(&(
                addresses[id.index()].wrapping_add_signed(relocation.addend),
                id,
            ))
        {
            (relocation.target, relocation.addend) = (
                RelocationTarget::Symbol(SymbolId((first + position) as u32)),
                0,
            );
        }
    }
    Ok(())
}
