//! A text that is read: a file, or an expansion that knows where each of its bytes came from.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use crate::macros::Line;
use crate::source::File;

/// Where the bytes of a [`Buffer`] from `at` on came from.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub at: u32,
    pub source: u32,
    /// They replaced a parameter, so they all have that parameter's place.
    pub substituted: bool,
}

impl Origin {
    /// The same run of bytes, from `at` on.
    pub fn from(self, at: usize) -> Origin {
        let step = if self.substituted {
            0
        } else {
            at as u32 - self.at
        };
        Origin {
            at: at as u32,
            source: self.source + step,
            substituted: self.substituted,
        }
    }
}

/// Text that is not in a file as it stands, with the places of its parts. There is always an origin at 0.
#[derive(Default)]
pub struct Buffer {
    pub bytes: Vec<u8>,
    pub origins: Vec<Origin>,
    /// The lines of the template that it was filled from, which gave it an origin for each piece.
    pub lines: Option<Rc<[Line]>>,
    /// It is shared by many uses, and does not count in the limit on expansions.
    pub(super) is_cached: bool,
}

impl Buffer {
    /// A copy of expansions, one after the other, for many uses to share.
    pub fn cached(expansions: &[Buffer]) -> Buffer {
        let (mut all, mut lines) = (Buffer::default(), Vec::new());
        for expansion in expansions {
            let (pieces, start) = (all.origins.len() as u32, all.bytes.len() as u32);
            let own = expansion.lines.as_deref().unwrap_or_default();
            lines.extend(own.iter().map(|line| line.settled_after(pieces)));
            all.origins
                .extend(expansion.origins.iter().map(|&origin| Origin {
                    at: origin.at + start,
                    ..origin
                }));
            all.bytes.extend_from_slice(&expansion.bytes);
        }
        (all.lines, all.is_cached) = (Some(lines.into()), true);
        all
    }

    /// Appends a part of `text`.
    pub fn copy(&mut self, text: &Text, range: Range<usize>) {
        let later = match text {
            Text::File(_) => &[],
            Text::Expansion(buffer) => &buffer.origins[buffer.origin_index(range.start) + 1..],
        };
        let later = later.iter().take_while(|it| (it.at as usize) < range.end);
        for mut origin in std::iter::once(text.origin(range.start)).chain(later.copied()) {
            origin.at = origin.at - range.start as u32 + self.bytes.len() as u32;
            self.origins.push(origin);
        }
        self.bytes.extend_from_slice(&text.bytes()[range]);
    }

    /// Appends what stands in place of the word at an offset of `text`.
    pub fn substitute(&mut self, text: &Text, at: usize, replacement: &str) {
        self.origins.push(Origin {
            at: self.bytes.len() as u32,
            substituted: true,
            ..text.origin(at)
        });
        self.bytes.extend(replacement.bytes());
    }

    /// The bytes of memory that it takes.
    pub fn footprint(&self) -> usize {
        let lines = self.lines.as_deref().map_or(0, size_of_val);
        size_of::<Buffer>() + self.bytes.len() + size_of_val(&self.origins[..]) + lines
    }

    /// Where one of its `lines` starts; past the last one, its end.
    #[inline(always)]
    pub fn line_start(&self, lines: &[Line], index: usize) -> usize {
        let start = |line: &Line| Some(self.origins.get(line.piece as usize)?.at + line.offset);
        let start = lines.get(index).and_then(start);
        start.map_or(self.bytes.len(), |start| start as usize)
    }

    /// The index of the origin that covers a byte.
    pub fn origin_index(&self, at: usize) -> usize {
        self.origins.partition_point(|o| o.at as usize <= at) - 1
    }
}

#[derive(Clone)]
pub enum Text<'a> {
    File(Arc<File<'a>>),
    Expansion(Rc<Buffer>),
}

impl Text<'_> {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Text::File(file) => file.text(),
            Text::Expansion(buffer) => &buffer.bytes,
        }
    }

    #[inline(always)]
    pub fn lines(&self) -> Option<(&Buffer, &[Line])> {
        match self {
            Text::File(_) => None,
            Text::Expansion(buffer) => Some((buffer, buffer.lines.as_deref()?)),
        }
    }

    #[inline]
    pub fn origin(&self, at: usize) -> Origin {
        let at = at.min(self.bytes().len());
        let run = match self {
            Text::File(file) => Origin {
                at: 0,
                source: file.base,
                substituted: false,
            },
            Text::Expansion(buffer) => buffer.origins[buffer.origin_index(at)],
        };
        run.from(at)
    }

    /// A copy of a part, such as a macro's body.
    pub fn extract(&self, range: Range<usize>) -> Buffer {
        let mut buffer = Buffer::default();
        buffer.copy(self, range);
        buffer
    }
}
