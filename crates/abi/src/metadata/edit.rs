//! Changing a kernel's counts in a metadata note, and nothing else in it.

use super::MAX_NESTING;
use super::document::{Children, Document, Id, Tag, Value};
use super::msgpack::{self, KeyOrder};
use super::schema::{DEBUGGER_VERSION, EARLY_V2, V2};
use super::v2_text::{self, Style};
use super::validate::{Mode, validate};
use super::view::{Format, Reader, kernel_maps, parse};
use crate::{Error, Note, Result};
use std::collections::HashMap;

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
    /// This note with new counts. Each change names its kernel by the symbol of its code, or by its name.
    ///
    /// Changes for kernels or counts that the note does not have are passed over, so every note of a file can be given all of them.
    pub fn with_counts(&self, changes: &[(&str, Count, u64)]) -> Result<Note<'a>> {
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
        let mut kernels: HashMap<String, Id> = HashMap::new();
        for map in kernel_maps(format, &document) {
            let kernel = Reader(&document).kernel(map);
            kernels.insert(kernel.entry_symbol().to_string(), map);
            kernels.entry(kernel.name).or_insert(map);
        }
        let mut changed = false;
        for &(name, count, value) in changes {
            let (Some(&map), keys @ [_, ..]) = (kernels.get(name), path(format, early, count))
            else {
                continue;
            };
            let id = keys.iter().fold(map, |map, key| document.entry(map, key));
            set_number(&mut document, id, value);
            if keys[0] == DEBUG {
                add_debugger_version(&mut document, map);
            }
            changed = true;
        }
        let desc = match format {
            _ if !changed => return Ok(self.clone()),
            Format::V2 => {
                let style = Style {
                    trailing_blanks: memchr::memmem::find(&self.desc, b" \n").is_some(),
                    obsolete_keys: true,
                };
                v2_text::write(&document, if early { &EARLY_V2 } else { &V2 }, style)
            }
            _ => [
                &msgpack::write(&document, KeyOrder::AsWritten)?,
                msgpack::read_prefix(&self.desc, MAX_NESTING)?.1,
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
