//! Connects an image's debug sections to the `dwarf` crate.
//!
//! Debug sections stay bytes that hold the old addresses. [`mark`] puts a label `.Lat_ADDRESS` at each address that
//! they name; after an edit, [`follow`] reads from those labels where each address went. The sections of a
//! relocatable object are given made-up addresses for both.

use std::borrow::Cow;

use wavesmith_dwarf::{Edge, LineTable, Moved, Rewritten, SectionKind, Sections, remap};

use crate::elf::*;
use crate::layout::Job;
use crate::layout::roles::section_keys;
use crate::notes::DebugNote;
use crate::{
    ElfFile, Error, ErrorKind, FileKind, Image, LayoutNotes, RelocationTarget, Result, SectionId,
    Symbol, SymbolId,
};

const LABEL: &str = ".Lat_";

fn label(address: u64) -> String {
    let digits = (address.max(1).ilog2() / 4 + 1) as usize;
    let mut name = String::with_capacity(LABEL.len() + digits);
    name.push_str(LABEL);
    name.extend(
        (0..digits)
            .rev()
            .map(|digit| char::from(b"0123456789abcdef"[(address >> (4 * digit)) as usize & 15])),
    );
    name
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
    /// Nothing if an edit has removed it.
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
    let mut named = Vec::new();
    let mut record = |address, edge| {
        named.push((address, extent_at(&extents, address, edge)?.section?));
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
    named.sort_unstable();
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

/// Where the addresses that the debug information names have gone.
struct Moves<'a> {
    image: &'a Image<'a>,
    addresses: &'a [u64],
    extents: Vec<Extent>,
    old_extents: Vec<Option<Extent>>,
    /// The old address, the section and the new offset of each label that is left, by old address.
    labels: Vec<(u64, SectionId, u64)>,
    /// The same by new place.
    places: Vec<(SectionId, u64, u64)>,
    /// The section, start and end of each function.
    functions: Vec<(SectionId, u64, u64)>,
}

impl<'a> Moves<'a> {
    fn new(image: &'a Image<'a>, notes: &LayoutNotes, addresses: &'a [u64]) -> Self {
        let keys = section_keys(image);
        let ids: foldhash::HashMap<&str, SectionId> = keys
            .iter()
            .map(|key| &**key)
            .zip((0..).map(SectionId))
            .collect();
        let extent = |(key, note): (&String, &DebugNote)| {
            let start = note.address.unwrap_or(0);
            Extent {
                section: ids.get(key.as_str()).copied(),
                start,
                end: start.saturating_add(note.size.unwrap_or(0)),
            }
        };
        let mut extents: Vec<Extent> = notes.debug.iter().map(extent).collect();
        extents.sort_by_key(|extent| extent.start);
        let mut labels: Vec<_> = image
            .symbols
            .iter()
            .filter_map(|symbol| Some((labelled_address(symbol)?, symbol.section()?, symbol.value)))
            .collect();
        labels.sort_unstable();
        let mut old_extents = vec![None; image.sections.len()];
        for extent in &mut extents {
            // A section that was renamed is known by its labels.
            let first = labels
                .get(labels.partition_point(|label| label.0 < extent.start))
                .filter(|label| label.0 < extent.end);
            extent.section = extent.section.or(first.map(|label| label.1));
            extent
                .section
                .into_iter()
                .for_each(|id| old_extents[id.index()] = Some(*extent));
        }
        let mut places: Vec<_> = labels
            .iter()
            .map(|&(old, section, offset)| (section, offset, old))
            .collect();
        places.sort_unstable();
        let functions = image.symbols.iter().filter(|symbol| {
            matches!(symbol.kind, STT_FUNC | STT_AMDGPU_HSA_KERNEL) && symbol.size != 0
        });
        let mut functions: Vec<_> = functions
            .filter_map(|symbol| {
                Some((
                    symbol.section()?,
                    symbol.value,
                    symbol.value.saturating_add(symbol.size),
                ))
            })
            .collect();
        functions.sort_unstable();
        Self {
            image,
            addresses,
            extents,
            old_extents,
            labels,
            places,
            functions,
        }
    }

    /// In a relocatable object only offsets within sections matter.
    fn is_identity(&self, loadable: bool) -> bool {
        let start = |id: SectionId| self.old_extents[id.index()].map(|extent| extent.start);
        let stays = |extent: &Extent| {
            extent.section.is_some_and(|id| {
                self.image.section(id).size() == extent.end - extent.start
                    && (!loadable || self.addresses[id.index()] == extent.start)
            })
        };
        self.extents.iter().all(stays)
            && self
                .labels
                .iter()
                .all(|&(old, id, offset)| start(id) == Some(old.wrapping_sub(offset)))
    }

    /// An address whose label was deleted with its code goes to the next label that is left.
    fn new_address(&self, old: u64, edge: Edge) -> Option<u64> {
        let extent = extent_at(&self.extents, old, edge)?;
        let next = self.labels.partition_point(|label| label.0 < old);
        let (section, mut offset) = match (
            self.labels.get(next).filter(|label| label.0 < extent.end),
            extent.section,
        ) {
            (Some(&(_, section, offset)), _) => (section, offset),
            (None, Some(section)) => (section, self.image.section(section).size()),
            (None, None) => return Some(0),
        };
        // Where one function ended and the next began, an edit may have brought padding between them.
        let following = self
            .functions
            .partition_point(|function| (function.0, function.1) < (section, offset));
        if edge == Edge::End
            && let (Some(&(_, home, previous)), Some(before), Some(after)) = (
                self.labels[..next].last(),
                self.functions[..following].last(),
                self.functions.get(following),
            )
            && (after.0, after.1) == (section, offset)
            && (home, before.0) == (section, section)
            && previous < before.2
        {
            offset = offset.min(before.2);
        }
        Some(self.addresses[section.index()].wrapping_add(offset))
    }

    /// For a relocation, whose target has followed the edit by itself while the bytes around it have not.
    fn old_address(&self, target: RelocationTarget, section: SectionId, offset: u64) -> u64 {
        let Some(extent) = self.old_extents[section.index()] else {
            return 0;
        };
        let label = self.places[..self
            .places
            .partition_point(|place| (place.0, place.1) <= (section, offset))]
            .last();
        match target
            .symbol()
            .and_then(|id| labelled_address(self.image.symbol(id)))
        {
            Some(old) => old,
            None if target == RelocationTarget::None => extent.start,
            None if offset >= self.image.section(section).size() => extent.end,
            None => label
                .filter(|label| label.0 == section)
                .map_or(extent.start, |label| label.2),
        }
    }
}

/// The image with its debug sections rewritten for sections at `addresses`; nothing if they are right as they are.
pub(crate) fn follow<'a>(job: &Job<'a>, addresses: &[u64]) -> Result<Option<Image<'a>>> {
    if job.notes.debug.is_empty() {
        return Ok(None);
    }
    let addresses = if job.is_loadable() {
        addresses.to_vec()
    } else {
        made_up_addresses(job.image)
    };
    let moves = Moves::new(job.image, job.notes, &addresses);
    if moves.is_identity(job.is_loadable()) {
        return Ok(None);
    }
    let relocated = Relocated::new(job.image, &|target, section, offset| {
        moves.old_address(target, section, offset)
    });
    let frames = relocated.id(SectionKind::EhFrame).map(|id| Moved {
        old: moves.old_address(RelocationTarget::None, id, 0),
        new: addresses[id.index()],
    });
    let rewritten = remap(
        &relocated.sections(),
        frames.unwrap_or_default(),
        &mut |old, edge| moves.new_address(old, edge),
    )
    .map_err(|error| {
        let help = "delete the `.Lat_` labels in code that you move, or delete the debug sections";
        Error::new(
            ErrorKind::Debug,
            format!("the debug information cannot follow this edit ({error}); {help}"),
        )
    })?;
    let mut image = job.image.borrowed();
    for rewritten in rewritten {
        if let Some(id) = relocated.id(rewritten.section) {
            replace_contents(&mut image, id, rewritten);
        }
    }
    Ok(Some(image))
}

/// Also moves the symbols and relocations that lie in the section or point into it.
fn replace_contents(image: &mut Image, id: SectionId, mut rewritten: Rewritten) {
    let Image {
        sections, symbols, ..
    } = image;
    for relocation in sections
        .iter_mut()
        .flat_map(|section| &mut section.relocations)
    {
        let start = match relocation.target {
            RelocationTarget::Section(section) if section == id => 0,
            RelocationTarget::Symbol(symbol) if symbols[symbol.index()].section() == Some(id) => {
                symbols[symbol.index()].value
            }
            _ => continue,
        };
        relocation.addend = rewritten
            .offset(start.wrapping_add_signed(relocation.addend))
            .wrapping_sub(rewritten.offset(start)) as i64;
    }
    symbols
        .iter_mut()
        .filter(|symbol| symbol.section() == Some(id))
        .for_each(|symbol| symbol.value = rewritten.offset(symbol.value));
    let section = &mut sections[id.index()];
    for relocation in &mut section.relocations {
        let unrelocated = relocation.load(&section.data);
        relocation.offset = rewritten.offset(relocation.offset);
        relocation.store(unrelocated, &mut rewritten.data);
    }
    section.data = Cow::Owned(rewritten.data);
}

impl ElfFile<'_> {
    /// The DWARF line table, which is empty if the file has none. Rows name sections by their index in the file.
    pub fn lines(&self) -> Result<LineTable> {
        let Some(section) = self.section_named(SectionKind::Line.name()) else {
            return Ok(LineTable::default());
        };
        if section.flags & SHF_COMPRESSED != 0 {
            return Err(Error::new(
                ErrorKind::Debug,
                "the debug sections are compressed; `llvm-objcopy --decompress-debug-sections` undoes that",
            ));
        }
        let loaded = crate::load::Loaded::new(self)?;
        let addresses = if self.is_relocatable() {
            made_up_addresses(&loaded.image)
        } else {
            loaded.addresses(self)
        };
        let extents = extents_of(&loaded.image, &addresses);
        let locate = |address| {
            let extent = extent_at(&extents, address, Edge::Start)?;
            let id = extent
                .section
                .filter(|&id| loaded.image.section(id).is_code())?;
            Some((
                loaded.origins[id.index()],
                if self.is_relocatable() {
                    address - extent.start
                } else {
                    address
                },
            ))
        };
        LineTable::read(
            &Relocated::at(&loaded.image, &addresses).sections(),
            &locate,
        )
        .map_err(|error| Error::new(ErrorKind::Debug, error.to_string()))
    }
}
