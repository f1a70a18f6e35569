//! Comments that show which source line each run of instructions came from.

use std::collections::HashMap;

use crate::text::Text;
use wavesmith_dwarf::LineTable;
use wavesmith_object::{Lifted, SectionId};
use wavesmith_program::Location;

/// [`Options::insertions`](crate::Options) that name the file and line wherever they change, and quote the line if
/// `read` can give the file. Each file is asked for once.
pub fn source_lines(
    lifted: &Lifted,
    lines: &LineTable,
    read: &mut dyn FnMut(&str) -> Option<Vec<u8>>,
) -> Vec<(Location, String)> {
    let mut files: HashMap<u32, Vec<String>> = HashMap::new();
    let mut comments = Vec::new();
    for (index, section) in lifted
        .image
        .sections
        .iter()
        .enumerate()
        .filter(|(_, section)| section.is_code())
    {
        let mut shown = None;
        for row in lines
            .rows(lifted.indices[index])
            .iter()
            .filter(|row| row.line != 0 || row.end_sequence)
        {
            let current = (!row.end_sequence).then_some((row.file, row.line));
            let offset = row.address.wrapping_sub(lifted.addresses[index]);
            if std::mem::replace(&mut shown, current) == current
                || current.is_none()
                || offset >= section.size()
            {
                continue;
            }
            let path = lines.file(row);
            let split = |bytes: Vec<u8>| {
                String::from_utf8_lossy(&bytes)
                    .lines()
                    .map(|line| line.trim().to_owned())
                    .collect()
            };
            let text = files
                .entry(row.file)
                .or_insert_with(|| read(path).map(split).unwrap_or_default());
            let mut comment = Vec::new();
            comment
                .put("; ")
                .remark(path)
                .put(":")
                .decimal(row.line.into());
            if let Some(line) = text.get(row.line as usize - 1) {
                comment.put(": ").remark(line);
            }
            comments.push((
                Location::new(SectionId(index as u32), offset),
                String::from_utf8_lossy(&comment).into_owned(),
            ));
        }
    }
    comments
}
