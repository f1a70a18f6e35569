//! Collects changes to the debug sections, then applies them and mends every offset that they shift.

use std::ops::Range;

use super::cursor::{Field, push_uleb};
use crate::{Error, Result, SECTIONS, SectionKind, Sections};

/// The new contents of one section.
#[derive(Clone, Debug)]
pub struct Rewritten {
    pub section: SectionKind,
    pub data: Vec<u8>,
    /// The old and the new end of each replacement that changed the size.
    shifts: Vec<(usize, usize)>,
}

impl Rewritten {
    /// Where the byte at `old` is now.
    pub fn offset(&self, old: u64) -> u64 {
        match self.shifts[..self.shifts.partition_point(|&(end, _)| end as u64 <= old)].last() {
            Some(&(old_end, new_end)) => (old - old_end as u64).wrapping_add(new_end as u64),
            None => old,
        }
    }
}

/// A field that holds `constant` plus the distance between two places of a section.
struct Link {
    field: Field,
    section: SectionKind,
    from: u64,
    to: u64,
    constant: u64,
}

#[derive(Default)]
pub(super) struct Edits {
    replacements: [Vec<(Range<usize>, Vec<u8>)>; SECTIONS.len()],
    links: Vec<Link>,
}

fn too_large(field: Field, value: u64) -> Error {
    Error::new(
        field.section,
        format!(
            "{value:#x} does not fit the {}-byte field at offset {:#x}",
            field.size, field.at
        ),
    )
}

impl Edits {
    pub fn replace(&mut self, section: SectionKind, range: Range<usize>, bytes: Vec<u8>) {
        self.replacements[section as usize].push((range, bytes));
    }

    /// Stores a value in a field, which changes its size if it is a LEB128 number.
    #[inline]
    pub fn set(&mut self, field: Field, value: u64) -> Result<()> {
        match value == field.value {
            true => Ok(()),
            false => self.change(field, value),
        }
    }

    fn change(&mut self, field: Field, value: u64) -> Result<()> {
        let mut bytes = Vec::new();
        if field.is_leb128 {
            push_uleb(&mut bytes, value);
        } else if field.size < 8 && value >> (8 * field.size) != 0 {
            return Err(too_large(field, value));
        } else {
            bytes.extend(&value.to_le_bytes()[..field.size]);
        }
        self.replace(field.section, field.range(), bytes);
        Ok(())
    }

    /// Stores a value without changing the field's size, for `.debug_info`, whose offsets are named all over.
    pub fn set_in_place(&mut self, field: Field, value: u64) -> Result<()> {
        if !field.is_leb128 || value == field.value {
            return self.set(field, value);
        }
        let mut bytes = Vec::new();
        push_uleb(&mut bytes, value);
        if bytes.len() > field.size {
            return Err(too_large(field, value));
        }
        bytes.resize(field.size, 0);
        bytes[..field.size - 1]
            .iter_mut()
            .for_each(|byte| *byte |= 0x80);
        self.replace(field.section, field.range(), bytes);
        Ok(())
    }

    /// Keeps a field that holds the distance from offset `from` of `section` to a later place.
    pub fn keep_distance(&mut self, field: Field, section: SectionKind, from: usize) {
        self.links.push(Link {
            field,
            section,
            from: from as u64,
            to: (from as u64).wrapping_add(field.value),
            constant: 0,
        });
    }

    /// Keeps a field that holds the number of bytes after itself.
    pub fn keep_length(&mut self, length: Field) {
        self.keep_distance(length, length.section, length.at + length.size);
    }

    /// Makes a field hold the distance from itself to `target`, an offset from its section's start that nothing shifts.
    pub fn point_at(&mut self, field: Field, target: u64) {
        self.links.push(Link {
            field,
            section: field.section,
            from: field.at as u64,
            to: 0,
            constant: target,
        });
    }

    /// The sections that changed.
    pub fn apply(self, sections: &Sections) -> Result<Vec<Rewritten>> {
        let mut results: Vec<Option<Rewritten>> = Vec::new();
        for ((section, _), mut replacements) in SECTIONS.into_iter().zip(self.replacements) {
            replacements.sort_by_key(|(range, _)| range.start);
            replacements.dedup();
            results.push(if replacements.is_empty() {
                None
            } else {
                Some(splice(section, sections.get(section), replacements)?)
            });
        }
        for Link {
            field,
            section,
            from,
            to,
            constant,
        } in self.links
        {
            let moved = |offset| {
                results[section as usize]
                    .as_ref()
                    .map_or(offset, |result| result.offset(offset))
            };
            let value = constant.wrapping_add(moved(to)).wrapping_sub(moved(from));
            let bytes = &value.to_le_bytes()[..field.size];
            if bytes == &field.value.to_le_bytes()[..field.size] {
                continue;
            }
            if field.size < 8 && !matches!(value as i64 >> (8 * field.size), 0 | -1) {
                return Err(too_large(field, value));
            }
            let unchanged = || Rewritten {
                section: field.section,
                data: sections.get(field.section).to_vec(),
                shifts: Vec::new(),
            };
            let result = results[field.section as usize].get_or_insert_with(unchanged);
            let at = result.offset(field.at as u64) as usize;
            result
                .data
                .get_mut(at..at + field.size)
                .ok_or_else(|| overlap(field.section, field.at))?
                .copy_from_slice(bytes);
        }
        Ok(results.into_iter().flatten().collect())
    }
}

fn overlap(section: SectionKind, at: usize) -> Error {
    Error::new(section, format!("two records overlap at offset {at:#x}"))
}

fn splice(
    section: SectionKind,
    old: &[u8],
    replacements: Vec<(Range<usize>, Vec<u8>)>,
) -> Result<Rewritten> {
    let mut result = Rewritten {
        section,
        data: Vec::with_capacity(old.len()),
        shifts: Vec::new(),
    };
    let mut copied = 0;
    for (range, bytes) in replacements {
        result.data.extend(
            old.get(copied..range.start)
                .ok_or_else(|| overlap(section, range.start))?,
        );
        result.data.extend(&bytes);
        if bytes.len() != range.len() {
            result.shifts.push((range.end, result.data.len()));
        }
        copied = range.end;
    }
    result.data.extend(&old[copied..]);
    Ok(result)
}
