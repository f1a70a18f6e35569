//! Remembers the instructions of recent lines. Unrolled kernels repeat a few thousand lines over and over.

use std::hash::BuildHasher;

use wavesmith_isa::{Inst, Isa, RegisterEnds};
use wavesmith_text::ByteClass;

use crate::macros::Tokens;
use crate::symbols::Symbols;

const SLOTS: usize = 1 << 14;
/// When this many lines are remembered, all are forgotten.
const CAPACITY: usize = SLOTS / 2;
/// A source this short is parsed sooner than the slots are cleared.
const WARM_UP: u32 = 256;
/// After this many lines in a row were new, only one in [`PROBE`] is looked up.
const PATIENCE: u32 = 1024;
const PROBE: u32 = 8;
const LONGEST: usize = 255;

/// An instruction as the assembler needs it.
#[derive(Clone, Copy)]
pub struct Encoded {
    pub inst: Inst,
    pub registers: RegisterEnds,
    /// Where its statement ends, from the start of its mnemonic.
    pub end: u16,
}

struct Entry {
    key_start: u32,
    key_length: u16,
    /// It holds while [`Symbols::changes`] is no more than this.
    holds_until: u64,
    encoded: Encoded,
}

/// A line of a file is known by its text. A line of an expansion is known by its id and the values of its
/// expressions, after a line feed that no text has.
#[derive(Default)]
pub struct Memo {
    /// By the hash of a key, one more than its place in `entries`.
    slots: Vec<u16>,
    entries: Vec<Entry>,
    keys: Vec<u8>,
    /// The key of the last line of an expansion.
    values: Vec<u8>,
    wanted: Option<Wanted>,
    misses: u32,
}

/// What was last looked for in vain.
#[derive(Clone, Copy)]
struct Wanted {
    slot: usize,
    /// The length of its text, if that is its key.
    length: Option<usize>,
}

impl Memo {
    /// The instruction at the start of `text`, if the same one was parsed lately.
    #[inline(always)]
    pub fn recall(
        &mut self,
        isa: Isa,
        text: &[u8],
        tokens: &Tokens,
        symbols: &Symbols,
    ) -> Option<&Encoded> {
        self.wanted = None;
        self.misses = self.misses.wrapping_add(1);
        if self.misses > PATIENCE && !self.misses.is_multiple_of(PROBE) {
            return None;
        }
        if self.slots.is_empty() {
            (self.misses >= WARM_UP).then(|| self.slots.resize(SLOTS, 0))?;
        }
        let (key, length) = if tokens.is_reading() {
            self.values.clear();
            self.values.push(b'\n');
            tokens.identify(symbols, |value| self.values.extend(value.to_le_bytes()))?;
            (&self.values[..], None)
        } else {
            let statement = without_comment(text)?;
            (statement, Some(statement.len()))
        };
        let slot = foldhash::fast::FixedState::default().hash_one(key) as usize % SLOTS;
        if let Some(entry) = self
            .entries
            .get(usize::from(self.slots[slot]).wrapping_sub(1))
            && entry.encoded.inst.isa() == isa
            && entry.holds_until >= symbols.changes
            && self.keys[entry.key_start as usize..][..entry.key_length.into()] == *key
        {
            self.misses = 0;
            return Some(&entry.encoded);
        }
        self.wanted = Some(Wanted { slot, length });
        None
    }

    /// Keeps what was parsed from the `text` of the last `recall`. With `symbols`, it names some of them, all constants.
    #[inline]
    pub fn remember(&mut self, text: &[u8], encoded: Encoded, symbols: Option<&Symbols>) {
        let Some(Wanted { slot, length }) = self.wanted.take() else {
            return;
        };
        let (key, holds_until) = match (length, symbols) {
            (None, _) => (&self.values[..], u64::MAX),
            (Some(length), _) if length < encoded.end.into() => return,
            (Some(length), None) => (&text[..length], u64::MAX),
            (Some(length), Some(symbols)) => (&text[..length], symbols.changes),
        };
        if key.len() > LONGEST {
            return;
        }
        if self.entries.len() == CAPACITY {
            self.slots.fill(0);
            self.entries.clear();
            self.keys.clear();
        }
        self.entries.push(Entry {
            key_start: self.keys.len() as u32,
            key_length: key.len() as u16,
            holds_until,
            encoded,
        });
        self.keys.extend_from_slice(key);
        self.slots[slot] = self.entries.len() as u16;
    }
}

/// The text up to the end of the line or a comment; `None` if it is long, or has a note or a division.
#[inline(always)]
fn without_comment(text: &[u8]) -> Option<&[u8]> {
    const ENDS: ByteClass<3> = ByteClass([(b'\n', b'\n'), (b';', b';'), (b'/', b'/')]);
    let length = Some(ENDS.find(text)).filter(|&length| length < LONGEST)?;
    match text[length..] {
        [b';', b'@', ..] => None,
        [b'\n' | b';', ..] | [b'/', b'/', ..] => Some(&text[..length]),
        _ => None,
    }
}
