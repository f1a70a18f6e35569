//! Steps through part of a code section, decoding as it goes.

use std::ops::Range;

use crate::{Location, Program};
use wavesmith_isa::{Inst, Isa};
use wavesmith_object::SectionId;

/// What stands at one offset of a function.
#[derive(Clone, Copy, Debug)]
pub enum Item {
    Inst(Inst),
    /// So many bytes that should be an instruction, but are none of this GPU.
    Undecodable(usize),
    /// So many bytes that a symbol or a load shows to be data.
    Data(usize),
}

impl Item {
    /// In bytes.
    pub fn size(&self) -> usize {
        match self {
            Item::Inst(inst) => inst.size(),
            Item::Undecodable(size) | Item::Data(size) => *size,
        }
    }
}

/// Yields each [`Item`] with its offset in the section.
#[derive(Clone, Debug)]
pub struct Items<'a> {
    isa: Isa,
    /// The section up to the end of the walk.
    code: &'a [u8],
    offset: usize,
    /// Where the next data starts, or the walk ends.
    stop: usize,
    data: &'a [Range<Location>],
}

impl Program<'_> {
    /// The items in a range of a code section, which must start where an item does.
    pub fn items_in(&self, section: SectionId, range: Range<u64>, isa: Isa) -> Items<'_> {
        let data = self.data_from(Location::new(section, range.start));
        let data =
            &data[..data.partition_point(|data| data.start < Location::new(section, range.end))];
        let code = &self.image.section(section).data[..range.end as usize];
        let stop = data
            .first()
            .map_or(code.len(), |data| data.start.offset as usize);
        Items {
            isa,
            code,
            offset: range.start as usize,
            stop,
            data,
        }
    }

    /// The data in code sections that ends after a location.
    pub(crate) fn data_from(&self, at: Location) -> &[Range<Location>] {
        &self.data[self.data.partition_point(|data| data.end <= at)..]
    }
}

impl Items<'_> {
    /// Lends each instruction up to the next item that is none, and returns that item. This is for the loops that
    /// read all the code: `next` has to copy each instruction just after writing it, which stalls the processor.
    #[inline(always)]
    pub fn visit_instructions(&mut self, mut each: impl FnMut(u64, &Inst)) -> Option<(u64, Item)> {
        let isa = self.isa;
        self.visit_code(
            #[inline(always)]
            |offset, code| {
                let Ok(inst) = &isa.decode(code) else {
                    return None;
                };
                each(offset, inst);
                Some(inst.size())
            },
        )
    }

    /// The same for a caller that decodes. Given the code from an offset on, `each` tells the size of its first instruction.
    #[inline(always)]
    pub fn visit_code(
        &mut self,
        mut each: impl FnMut(u64, &[u8]) -> Option<usize>,
    ) -> Option<(u64, Item)> {
        let (code, mut offset) = (&self.code[..self.stop.min(self.code.len())], self.offset);
        while offset < code.len()
            && let Some(size) = each(offset as u64, &code[offset..])
        {
            offset += size;
        }
        self.offset = offset;
        self.next()
    }

    #[cold]
    fn next_data(&mut self) -> Option<Item> {
        let (data, rest) = self.data.split_first()?;
        self.data = rest;
        self.stop = rest
            .first()
            .map_or(self.code.len(), |data| data.start.offset as usize);
        let end = data.end.offset.min(self.code.len() as u64) as usize;
        (end > self.offset).then(|| Item::Data(end - self.offset))
    }
}

impl Iterator for Items<'_> {
    type Item = (u64, Item);

    #[inline]
    fn next(&mut self) -> Option<(u64, Item)> {
        let offset = self.offset;
        let item = match offset < self.stop {
            true => match self.isa.decode(&self.code[offset..self.stop]) {
                Ok(inst) => Item::Inst(inst),
                Err(bad) => Item::Undecodable(bad.length.max(1)),
            },
            false => self.next_data()?,
        };
        self.offset += item.size();
        Some((offset as u64, item))
    }
}
