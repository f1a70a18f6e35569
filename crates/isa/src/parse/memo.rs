//! Remembers the instructions of recent lines. Unrolled kernels repeat a few thousand lines over and over.

use super::Parsed;
use crate::{Inst, Isa};
use std::hash::BuildHasher;

const SLOTS: usize = 1 << 14;
/// When this many lines are remembered, all are forgotten.
const CAPACITY: usize = SLOTS / 2;
/// A source this short is parsed sooner than the slots are cleared.
const WARM_UP: u32 = 256;
/// After this many lines in a row were new, only one in [`PROBE`] is looked up.
const PATIENCE: u32 = 1024;
const PROBE: u32 = 8;
const LONGEST: usize = 255;

/// Call [`Memo::recall`] before [`Isa::parse`], and [`Memo::remember`] with what that gave.
#[derive(Default)]
pub struct Memo {
    /// By the hash of a line, one more than its place in `lines`.
    slots: Vec<u16>,
    lines: Vec<Line>,
    text: Vec<u8>,
    /// The slot and the length of the line that was last looked for in vain.
    wanted: Option<(usize, usize)>,
    misses: u32,
}

struct Line {
    start: u32,
    length: u8,
    end: u8,
    inst: Inst,
}

impl Memo {
    /// The instruction at the start of `text` and the end of its statement, if the same text was parsed lately.
    #[inline]
    pub fn recall(&mut self, isa: Isa, text: &[u8]) -> Option<(Inst, usize)> {
        self.wanted = None;
        self.misses = self.misses.wrapping_add(1);
        if self.slots.is_empty() && self.misses < WARM_UP
            || self.misses > PATIENCE && !self.misses.is_multiple_of(PROBE)
        {
            return None;
        }
        self.slots.resize(SLOTS, 0);
        let length = memchr::memchr2(b'\n', b';', &text[..text.len().min(LONGEST)])?;
        if text[length..].starts_with(b";@") {
            return None;
        }
        let key = &text[..length];
        let slot = foldhash::fast::FixedState::default().hash_one(key) as usize % SLOTS;
        let same = |line: &&Line| {
            line.inst.isa == isa && self.text[line.start as usize..][..line.length.into()] == *key
        };
        match self
            .lines
            .get(usize::from(self.slots[slot]).wrapping_sub(1))
            .filter(same)
        {
            Some(line) => {
                self.misses = 0;
                Some((line.inst, line.end.into()))
            }
            None => {
                self.wanted = Some((slot, length));
                None
            }
        }
    }

    /// Keeps what was parsed from the `text` of the last `recall`, unless it depends on symbols or gives a warning.
    #[inline]
    pub fn remember(&mut self, text: &[u8], parsed: &Parsed) {
        let wanted = self
            .wanted
            .take()
            .filter(|&(_, length)| parsed.end <= length);
        let Some((slot, length)) =
            wanted.filter(|_| !parsed.used_symbols && parsed.warning.is_none())
        else {
            return;
        };
        if self.lines.len() == CAPACITY {
            self.slots.fill(0);
            self.lines.clear();
            self.text.clear();
        }
        self.lines.push(Line {
            start: self.text.len() as u32,
            length: length as u8,
            end: parsed.end as u8,
            inst: parsed.inst,
        });
        self.text.extend_from_slice(&text[..length]);
        self.slots[slot] = self.lines.len() as u16;
    }
}
