//! Keeps the bytes of a file that belong to no section.

use std::borrow::Cow;

use super::Failure;
use crate::elf::*;
use crate::records::{FileHeader, SectionHeader, Segment};
use crate::{ElfFile, Image, LayoutNotes, Section, SectionId};

/// Makes a section of each stretch that lies outside all sections and tables and is not mere padding.
pub(super) fn add_strays<'a>(
    file: &ElfFile<'a>,
    image: &mut Image<'a>,
    notes: &mut LayoutNotes,
) -> Result<Vec<(SectionId, u64)>, Failure> {
    let sections = file
        .sections
        .iter()
        .filter(|section| !section.data.is_empty())
        .map(|section| (section.offset as usize, section.data.len()));
    let mut used: Vec<(usize, usize)> = sections
        .chain([(
            file.record.section_table as usize,
            SectionHeader::SIZE * file.sections.len(),
        )])
        .collect();
    used.sort_unstable();
    let taken: foldhash::HashSet<&str> = file.sections.iter().map(|it| &*it.name).collect();
    let mut strays = Vec::new();
    let mut end = FileHeader::SIZE + Segment::SIZE * file.segments.len();
    for (start, size) in used.into_iter().chain([(file.bytes.len(), 0)]) {
        let bytes = file.bytes.get(end..start).ok_or("its sections overlap")?;
        let is_trailer = size == 0 && !bytes.is_empty();
        if is_trailer || bytes.iter().any(|&byte| byte != 0) {
            let name = if is_trailer {
                ".trailing_bytes".to_owned()
            } else {
                format!(".stray_bytes_{:04}", strays.len())
            };
            if taken.contains(name.as_str()) {
                return Err("it has bytes outside its sections".into());
            }
            notes.section_mut(&name).header = Some(false);
            strays.push((
                image.add_section(Section {
                    data: Cow::Borrowed(bytes),
                    ..Section::new(name, SHT_PROGBITS, 0)
                }),
                end as u64,
            ));
        }
        end = start + size;
    }
    Ok(strays)
}
