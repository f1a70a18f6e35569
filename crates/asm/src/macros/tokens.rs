//! What the lines of macros and repeats were found to hold, so that each distinct line is tokenised once.
//!
//! A line is known by its text after its arguments are filled in. Kept for it are its first word with the kind of
//! statement that this opens, and a formula for each of its constant expressions.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::template::Line;
use crate::expr::{Formula, Formulas};
use crate::scan::{Cursor, starts_name};
use crate::statement::Opens;
use crate::symbols::Symbols;

/// When this many bytes of lines, or steps of formulas, are kept, all is forgotten.
const MOST_TEXT: usize = 1 << 20;
const MOST_STEPS: usize = 1 << 18;
/// A longer line is read anew each time.
const LONGEST: usize = 4096;
/// After a line of a body has had so many new texts in a row, only one in [`PROBE`] is looked up.
const PATIENCE: u32 = 1024;
const PROBE: u32 = 7;

/// Never used twice in a run, even after its line is forgotten. Zero is no line.
#[derive(Clone, Copy, Default)]
pub struct LineId(pub u64);

/// The first word of a line that has no label. Places are offsets in the line.
#[derive(Clone, Copy)]
pub struct Head {
    pub start: u16,
    pub end: u16,
    /// Where the operands start.
    pub rest: u16,
    pub opens: Opens,
}

impl Head {
    fn of(line: &[u8]) -> Option<Head> {
        let mut cursor = Cursor::new(line, 0);
        let word = starts_name(cursor.next_byte()).then(|| cursor.word())?;
        let opens = Opens::after(word, false, &mut cursor)?;
        Some(Head {
            start: word.start as u16,
            end: word.span().end as u16,
            rest: cursor.at as u16,
            opens,
        })
    }
}

struct Known {
    text: Range<u32>,
    head: Option<Head>,
    expressions: Range<u32>,
    /// A formula failed, so the line has to be learnt again.
    outdated: bool,
}

struct Expression {
    start: u16,
    end: u16,
    formula: Formula,
}

/// The line being read.
#[derive(Default)]
struct Current {
    /// The addresses of its bytes: an instruction's cursor counts from another start than a directive's.
    addresses: Range<usize>,
    index: usize,
    unread: Range<usize>,
    is_new: bool,
}

/// What is known of the expression at a cursor.
pub enum Recalled {
    /// Its value, and how many bytes it takes.
    Value(i64, usize),
    /// Its line is read for the first time, so its formula is wanted.
    Wanted,
    Nothing,
}

#[derive(Default)]
pub struct Tokens {
    lines: Vec<Known>,
    /// The id before that of the first of `lines`.
    forgotten: u64,
    by_text: HashTable<u32>,
    hasher: RandomState,
    text: Vec<u8>,
    expressions: Vec<Expression>,
    pub formulas: Formulas,
    current: Current,
}

impl Tokens {
    /// Makes `text`, which is what `line` came to in this expansion, the line being read.
    #[inline(always)]
    pub fn enter(&mut self, line: &Line, text: &[u8]) -> Option<Head> {
        let last_time = line.id.get().0.wrapping_sub(self.forgotten + 1) as usize;
        let same = |known: &Known| !line.is_filled || self.text_of(known) == text;
        let (index, is_new) = match self.lines.get(last_time) {
            Some(known) if !known.outdated && same(known) => (last_time, false),
            _ => self.find_or_add(line, text)?,
        };
        let known = &self.lines[index];
        let address = text.as_ptr().addr();
        self.current = Current {
            addresses: address..address + text.len(),
            index,
            unread: known.expressions.start as usize..known.expressions.end as usize,
            is_new,
        };
        known.head
    }

    /// No line of an expansion is being read any more.
    pub fn leave(&mut self) {
        self.current.addresses = 0..0;
    }

    fn text_of(&self, known: &Known) -> &[u8] {
        &self.text[known.text.start as usize..known.text.end as usize]
    }

    fn find_or_add(&mut self, line: &Line, text: &[u8]) -> Option<(usize, bool)> {
        let misses = line.misses.replace(line.misses.get().wrapping_add(1));
        if text.len() > LONGEST || misses > PATIENCE && !misses.is_multiple_of(PROBE) {
            self.leave();
            return None;
        }
        let hash = self.hasher.hash_one(text);
        let same = |&index: &u32| self.text_of(&self.lines[index as usize]) == text;
        let found = match self.by_text.find(hash, same).copied() {
            Some(index) if !self.lines[index as usize].outdated => {
                line.misses.set(0);
                (index as usize, false)
            }
            Some(outdated) => {
                let entry = self.by_text.find_entry(hash, |&index| index == outdated);
                entry.ok()?.remove();
                (self.add(hash, text), true)
            }
            None => (self.add(hash, text), true),
        };
        line.id.set(LineId(self.forgotten + 1 + found.0 as u64));
        Some(found)
    }

    fn add(&mut self, hash: u64, text: &[u8]) -> usize {
        if self.text.len() > MOST_TEXT || self.formulas.size() > MOST_STEPS {
            self.forget();
        }
        let (start, expressions) = (self.text.len() as u32, self.expressions.len() as u32);
        self.text.extend_from_slice(text);
        self.lines.push(Known {
            text: start..self.text.len() as u32,
            head: Head::of(text),
            expressions: expressions..expressions,
            outdated: false,
        });
        let index = self.lines.len() - 1;
        self.by_text.insert_unique(hash, index as u32, |&index| {
            let Range { start, end } = self.lines[index as usize].text;
            self.hasher
                .hash_one(&self.text[start as usize..end as usize])
        });
        index
    }

    #[cold]
    fn forget(&mut self) {
        self.forgotten += self.lines.len() as u64;
        self.lines.clear();
        self.by_text.clear();
        self.text.clear();
        self.expressions.clear();
        self.formulas.clear();
    }

    #[inline(always)]
    pub fn is_reading(&self) -> bool {
        !self.current.addresses.is_empty()
    }

    /// Where a cursor stands in the line being read, if it is in that line.
    #[inline(always)]
    pub fn offset_of(&self, cursor: &Cursor) -> Option<usize> {
        let (address, line) = (
            cursor.text.as_ptr().addr() + cursor.at,
            &self.current.addresses,
        );
        line.contains(&address).then(|| address - line.start)
    }

    /// Expressions are read in the order in which they were kept.
    #[inline(always)]
    pub fn recall(&mut self, offset: usize, symbols: &Symbols) -> Recalled {
        if self.current.is_new {
            return Recalled::Wanted;
        }
        let next = self.expressions[self.current.unread.clone()].first();
        let Some(next) = next.filter(|next| usize::from(next.start) == offset) else {
            return Recalled::Nothing;
        };
        self.current.unread.start += 1;
        match self.formulas.value(&next.formula, symbols) {
            Some(value) => Recalled::Value(value, usize::from(next.end - next.start)),
            None => {
                self.lines[self.current.index].outdated = true;
                Recalled::Nothing
            }
        }
    }

    /// Keeps a formula that was [wanted](Recalled::Wanted).
    pub fn keep(&mut self, span: Range<usize>, formula: Formula) {
        self.expressions.push(Expression {
            start: span.start as u16,
            end: span.end as u16,
            formula,
        });
        self.lines[self.current.index].expressions.end = self.expressions.len() as u32;
    }

    /// Gives the id of the line being read and then the value of each of its formulas, if they all have one.
    #[inline(always)]
    pub fn identify(&self, symbols: &Symbols, mut each: impl FnMut(u64)) -> Option<()> {
        (!self.current.is_new).then(|| each(self.forgotten + 1 + self.current.index as u64))?;
        for expression in &self.expressions[self.current.unread.clone()] {
            each(self.formulas.value(&expression.formula, symbols)? as u64);
        }
        Some(())
    }
}
