//! Changing the kernels of a metadata note, or their counts, and nothing else in it.

use super::document::{Children, Document, Id, Tag, Value};
use super::msgpack::{self, KeyOrder};
use super::schema::{DEBUGGER_VERSION, EARLY_V2, V2};
use super::v2_text::{self, Style};
use super::validate::{Mode, validate};
use super::view::{Format, Reader, kernel_maps, parse};
use crate::{Error, Note, Result};
use std::collections::{BTreeMap, HashMap};
use wavesmith_object::Image;
use wavesmith_object::elf::SHT_NOTE;

/// A number that metadata keeps for each kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Sgprs,
    Vgprs,
    Agprs,
    Lds,
    Scratch,
    /// The VGPRs set aside for a tool. Only code object v2 records them.
    ReservedVgprs,
    ReservedFirstVgpr,
}

/// New counts for kernels, each named by the symbol of its code or by its name. A linked file can have a note for
/// each of its kernels, so a note looks up its own.
#[derive(Clone, Debug, Default)]
pub struct NewCounts<'a>(HashMap<&'a str, Vec<(Count, u64)>>);

impl<'a> NewCounts<'a> {
    pub fn add(&mut self, kernel: &'a str, count: Count, value: u32) {
        let counts = self.0.entry(kernel).or_default();
        counts.push((count, value.into()));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

const CODE: &str = "CodeProps";
const DEBUG: &str = "DebugProps";

/// The keys that lead from a kernel's map to a count. None do where the generation does not have it.
fn path(format: Format, early: bool, count: Count) -> &'static [&'static str] {
    match (format, count) {
        (Format::Hsa | Format::Pal, Count::Sgprs) => &[".sgpr_count"],
        (Format::Hsa | Format::Pal, Count::Vgprs) => &[".vgpr_count"],
        (Format::Hsa | Format::Pal, Count::Agprs) => &[".agpr_count"],
        (Format::Hsa, Count::Lds) => &[".group_segment_fixed_size"],
        (Format::Hsa, Count::Scratch) => &[".private_segment_fixed_size"],
        (Format::Pal, Count::Lds) => &[".lds_size"],
        (Format::Pal, Count::Scratch) => &[".scratch_memory_size"],
        (Format::V2, Count::Sgprs) if early => &[CODE, "WavefrontNumSGPRs"],
        (Format::V2, Count::Vgprs) if early => &[CODE, "WorkitemNumVGPRs"],
        (Format::V2, Count::Lds) if early => &[CODE, "WorkgroupGroupSegmentSize"],
        (Format::V2, Count::Scratch) if early => &[CODE, "WorkitemPrivateSegmentSize"],
        (Format::V2, Count::Sgprs) => &[CODE, "NumSGPRs"],
        (Format::V2, Count::Vgprs) => &[CODE, "NumVGPRs"],
        (Format::V2, Count::Lds) => &[CODE, "GroupSegmentFixedSize"],
        (Format::V2, Count::Scratch) => &[CODE, "PrivateSegmentFixedSize"],
        (Format::V2, Count::ReservedVgprs) => &[DEBUG, "ReservedNumVGPRs"],
        (Format::V2, Count::ReservedFirstVgpr) => &[DEBUG, "ReservedFirstVGPR"],
        _ => &[],
    }
}

impl<'a> Note<'a> {
    /// This note with new counts.
    ///
    /// Changes for kernels or counts that the note does not have are passed over, so every note of a file can be given all of them.
    pub fn with_counts(&self, changes: &NewCounts) -> Result<Note<'a>> {
        self.edited(|format, early, document| {
            let mut kernels: BTreeMap<String, Id> = BTreeMap::new();
            for map in kernel_maps(format, document) {
                let kernel = Reader(document).kernel(map);
                kernels.insert(kernel.entry_symbol().to_string(), map);
                kernels.entry(kernel.name).or_insert(map);
            }
            let mut changed = false;
            let own = |(name, &map): (&String, &Id)| Some((map, changes.0.get(&**name)?));
            let own = kernels.iter().filter_map(own);
            for (map, &(count, value)) in own.flat_map(|(map, all)| std::iter::repeat(map).zip(all))
            {
                let keys @ [_, ..] = path(format, early, count) else {
                    continue;
                };
                let id = keys.iter().fold(map, |map, key| document.entry(map, key));
                set_number(document, id, value);
                if keys[0] == DEBUG {
                    add_debugger_version(document, map);
                }
                changed = true;
            }
            changed
        })
    }

    /// This note with other kernels. Given the symbol of a kernel's code, `fate` gives its new one, or `None` to drop it.
    pub fn with_kernels(&self, fate: &dyn Fn(&str) -> Option<String>) -> Result<Note<'a>> {
        self.edited(|format, _, document| {
            let [list, name_key, symbol_key] = match format {
                Format::Hsa => ["amdhsa.kernels", ".name", ".symbol"],
                Format::V2 => ["Kernels", "Name", "SymbolName"],
                Format::Pal | Format::Runtime => return false,
            };
            let (mut kept, mut changed) = (Children::default(), false);
            for map in kernel_maps(format, document) {
                let kernel = Reader(document).kernel(map);
                let (old, new) = (kernel.entry_symbol(), fate(kernel.entry_symbol()));
                changed |= new.as_deref() != Some(old);
                let Some(new) = new else { continue };
                document.link(&mut kept, map);
                let symbol = new.clone() + &kernel.symbol[old.len()..];
                for (key, text) in [(name_key, &new), (symbol_key, &symbol)] {
                    if let Some(id) = document.get(map, key).filter(|_| new != old) {
                        let text = Value::Text(document.keep(text.as_bytes()));
                        (document[id].value, document[id].tag) = (text, Tag::None);
                    }
                }
            }
            if changed {
                let list = document.entry(document.root, list);
                (document[list].value, document[list].tag) = (Value::List(kept), Tag::None);
            }
            changed
        })
    }

    /// `edit` is told the generation and whether it is LLVM 5's form of version 2, and says whether it changed anything.
    fn edited(&self, edit: impl FnOnce(Format, bool, &mut Document) -> bool) -> Result<Note<'a>> {
        let Some((format @ (Format::V2 | Format::Hsa | Format::Pal), mut document)) = parse(self)?
        else {
            return Ok(self.clone());
        };
        let early = format == Format::V2 && validate(&mut document, &V2, Mode::Convert).is_err();
        if early {
            let invalid = |error: Error| {
                Error::new(format!(
                    "the metadata cannot be changed, as it breaks its schema: {}",
                    error.message
                ))
            };
            validate(&mut document, &EARLY_V2, Mode::Convert).map_err(invalid)?;
        }
        let desc = match format {
            _ if !edit(format, early, &mut document) => return Ok(self.clone()),
            Format::V2 => {
                let style = Style {
                    trailing_blanks: memchr::memmem::find(&self.desc, b" \n").is_some(),
                    obsolete_keys: true,
                };
                v2_text::write(&document, if early { &EARLY_V2 } else { &V2 }, style)
            }
            _ => [
                &msgpack::write(&document, KeyOrder::AsWritten)?,
                document.rest,
            ]
            .concat(),
        };
        Ok(Note {
            name: self.name,
            kind: self.kind,
            desc: desc.into(),
        })
    }
}

/// Passes each note of an image through `edit`.
pub fn edit_notes(
    image: &mut Image,
    edit: &mut dyn for<'n> FnMut(&Note<'n>) -> Result<Note<'n>>,
) -> Result<()> {
    for section in image.sections.iter_mut().filter(|it| it.kind == SHT_NOTE) {
        let mut data = Vec::with_capacity(section.data.len());
        for note in Note::parse_all(&section.data)? {
            edit(&note)?.write(&mut data);
        }
        section.data = data.into();
    }
    Ok(())
}

fn set_number(document: &mut Document, id: Id, number: u64) {
    let value = Value::Unsigned(number);
    document[id].value = value;
    if !matches!(document[id].tag, Tag::Marker(marker) if msgpack::fits(document, value, marker)) {
        document[id].tag = Tag::None;
    }
}

fn add_debugger_version(document: &mut Document, kernel: Id) {
    let properties = document.entry(kernel, DEBUG);
    let version = document.entry(properties, DEBUGGER_VERSION);
    if document.first_item(version).is_none() {
        let mut items = Children::default();
        for part in [1, 0] {
            let item = document.add(Value::Unsigned(part), 0);
            document.link(&mut items, item);
        }
        document[version].value = Value::List(items);
    }
}
