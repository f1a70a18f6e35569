//! Lets parts grow in a stretch of bytes whose other contents may shift.

use std::ops::Range;

/// What follows a grown part shifts by whole pages, which keeps any alignment that a bundle can ask for.
pub(crate) const PAGE: usize = 4096;

/// A part that is not written back where it was.
#[derive(Debug)]
pub(crate) struct Change {
    pub old: Range<usize>,
    pub bytes: Vec<u8>,
}

/// The stretch again, and where its contents went.
pub(crate) struct Spliced {
    pub bytes: Vec<u8>,
    /// From each old offset on, how far things have shifted.
    shifts: Vec<(usize, isize)>,
}

impl Spliced {
    /// Applies `changes`, which are in order, to `file[stretch]`. With `padded`, zeros may fill up to a page.
    pub fn new(file: &[u8], stretch: Range<usize>, changes: &[Change], padded: bool) -> Self {
        let mut bytes = Vec::new();
        let mut shifts = Vec::new();
        let mut position = stretch.start;
        for change in changes {
            bytes.extend_from_slice(&file[position..change.old.start]);
            bytes.extend_from_slice(&change.bytes);
            position = change.old.end;
            let old_end = position - stretch.start;
            if padded && position < stretch.end {
                let growth = bytes.len().saturating_sub(old_end);
                bytes.resize(old_end + growth.next_multiple_of(PAGE), 0);
            }
            shifts.push((old_end, bytes.len().wrapping_sub(old_end).cast_signed()));
        }
        bytes.extend_from_slice(&file[position..stretch.end]);
        Self { bytes, shifts }
    }

    /// Where what was at `offset` in the stretch is now.
    pub fn new_offset(&self, offset: u64) -> u64 {
        let passed = self
            .shifts
            .partition_point(|&(from, _)| from as u64 <= offset);
        let shift = self.shifts[..passed].last().map_or(0, |&(_, shift)| shift);
        offset.saturating_add_signed(shift as i64)
    }
}
