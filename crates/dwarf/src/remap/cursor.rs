//! Reads a debug section while keeping the position of each field, which a rewrite needs.

use std::ops::Range;

use crate::{Error, Result, SectionKind, Sections};

/// Positions are offsets in the whole section, also in a cursor over a part of it.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub section: SectionKind,
    data: &'a [u8],
    pub at: usize,
}

/// A number and where it is stored.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub section: SectionKind,
    pub at: usize,
    pub size: usize,
    pub value: u64,
    pub is_leb128: bool,
}

impl Field {
    pub fn range(&self) -> Range<usize> {
        self.at..self.at + self.size
    }
}

impl<'a> Cursor<'a> {
    pub fn new(sections: &Sections<'a>, section: SectionKind, at: usize) -> Self {
        Self {
            section,
            data: sections.get(section),
            at,
        }
    }

    pub fn end(&self) -> usize {
        self.data.len()
    }

    pub fn is_done(&self) -> bool {
        self.at >= self.data.len()
    }

    #[cold]
    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::new(self.section, format!("{problem} at offset {:#x}", self.at))
    }

    #[inline]
    pub fn bytes(&mut self, count: u64) -> Result<&'a [u8]> {
        let bytes = self
            .data
            .get(self.at..)
            .and_then(|rest| rest.get(..usize::try_from(count).ok()?));
        let bytes = bytes.ok_or_else(|| self.error("a record is cut short"))?;
        self.at += bytes.len();
        Ok(bytes)
    }

    /// A cursor over the next `count` bytes, which this one skips.
    pub fn part(&mut self, count: u64) -> Result<Self> {
        let at = self.at;
        self.bytes(count)?;
        Ok(Self {
            section: self.section,
            data: &self.data[..self.at],
            at,
        })
    }

    /// What was read since position `from`.
    pub fn since(&self, from: usize) -> &'a [u8] {
        &self.data[from..self.at]
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.bytes(1)?[0])
    }

    #[inline]
    pub fn fixed(&mut self, size: usize) -> Result<Field> {
        if !(1..=8).contains(&size) {
            return Err(self.error(format_args!("a number is said to have {size} bytes")));
        }
        let at = self.at;
        let bytes = self.bytes(size as u64)?.iter().rev();
        Ok(Field {
            section: self.section,
            at,
            size,
            value: bytes.fold(0, |value, &byte| value << 8 | u64::from(byte)),
            is_leb128: false,
        })
    }

    #[inline]
    pub fn uleb(&mut self) -> Result<Field> {
        let at = self.at;
        let mut value = 0;
        for shift in (0u32..).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f).checked_shl(shift).unwrap_or(0);
            if byte & 0x80 == 0 {
                break;
            }
            if shift > 128 {
                return Err(self.error("a number does not end"));
            }
        }
        Ok(Field {
            section: self.section,
            at,
            size: self.at - at,
            value,
            is_leb128: true,
        })
    }

    pub fn sleb(&mut self) -> Result<i64> {
        let field = self.uleb()?;
        let unused = 64usize.saturating_sub(7 * field.size);
        Ok((field.value as i64) << unused >> unused)
    }

    /// A unit's length, whose size is also that of the unit's offsets, and a cursor over the rest of the unit.
    pub fn unit(&mut self) -> Result<(Field, Self)> {
        let mut length = self.fixed(4)?;
        if length.value == 0xffff_ffff {
            length = self.fixed(8)?;
        }
        Ok((length, self.part(length.value)?))
    }
}

pub(super) fn push_uleb(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(super) fn push_sleb(out: &mut Vec<u8>, mut value: i64) {
    while !(-0x40..0x40).contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}
