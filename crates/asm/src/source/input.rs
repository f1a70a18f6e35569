//! The stack of texts being read: files, macro expansions and repeats.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::{CallId, File, Reason, Site, Sources};
use crate::macros::{Line, Macro, Nesting, Repeat};
use crate::scan::Cursor;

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
    /// It is shared by many uses, and does not count in [`Input::expanded_bytes`].
    is_lasting: bool,
}

impl Buffer {
    /// A copy of expansions, one after the other, for many uses to share.
    pub fn lasting(expansions: &[Buffer]) -> Buffer {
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
        (all.lines, all.is_lasting) = (Some(lines.into()), true);
        all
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
        let mut origins = vec![self.origin(range.start)];
        if let Text::Expansion(buffer) = self {
            let later = &buffer.origins[buffer.origin_index(range.start) + 1..];
            origins.extend(later.iter().take_while(|o| (o.at as usize) < range.end));
        }
        for origin in &mut origins {
            origin.at -= range.start as u32;
        }
        Buffer {
            bytes: self.bytes()[range].to_vec(),
            origins,
            ..Buffer::default()
        }
    }
}

pub enum Kind {
    /// A file; `again` if it was read before, so that its statements count as expanded.
    File {
        again: bool,
    },
    Macro(Rc<Macro>),
    /// A body that is read where it stands in an expansion, `left` more times.
    Loop {
        first_line: usize,
        left: u64,
    },
    /// A body that is filled in anew for each round.
    Repeat(Box<Repeat>),
    /// The caller's text for a far branch.
    Replacement,
}

pub struct Frame<'a> {
    pub text: Text<'a>,
    /// Where reading goes on, and where it stops.
    pub unread: Range<usize>,
    /// In an expansion, the index of the line at which reading goes on.
    pub line: usize,
    pub kind: Kind,
    /// Where the statement that started it stands in the frame below.
    pub called_at: usize,
    /// How many conditionals were open when it started.
    pub conditionals: usize,
    /// Made when the first place inside it is needed.
    call: Option<CallId>,
}

impl<'a> Frame<'a> {
    pub fn new(text: Text<'a>, kind: Kind, called_at: usize, conditionals: usize) -> Self {
        Frame {
            unread: 0..text.bytes().len(),
            line: 0,
            text,
            kind,
            called_at,
            conditionals,
            call: None,
        }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File { .. })
    }
}

#[derive(Default)]
pub struct Input<'a> {
    pub frames: Vec<Frame<'a>>,
    /// In an expansion, the index of the line of the statement being read, or of a later one that it has reached.
    pub line: usize,
    /// Buffers of finished expansions, kept for the next ones.
    spare: Vec<Rc<Buffer>>,
    /// The bytes of all expansions that are being read.
    pub expanded_bytes: usize,
}

impl<'a> Input<'a> {
    pub fn top(&self) -> &Frame<'a> {
        &self.frames[self.frames.len() - 1]
    }

    pub fn top_mut(&mut self) -> &mut Frame<'a> {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    /// From the start of a line of an expansion, passes over those that are no part of this `nesting`, and counts them.
    #[inline(always)]
    pub fn pass_other_lines(&mut self, cursor: &mut Cursor, nesting: Nesting) -> u64 {
        let Some((buffer, lines)) = self.top().text.lines().filter(|_| !cursor.is_done()) else {
            return 0;
        };
        let mut first = self.line + 1;
        while buffer.line_start(lines, first) < cursor.at {
            first += 1;
        }
        let others = lines.iter().skip(first);
        let count = others.take_while(|line| !line.may_nest(nesting)).count();
        cursor.at = buffer
            .line_start(lines, first + count)
            .min(cursor.text.len());
        self.line = first + count;
        count as u64
    }

    /// An expansion that `fill` writes, in a buffer that is used again if there is one.
    pub fn expansion(&mut self, fill: impl FnOnce(&mut Buffer)) -> Text<'a> {
        let mut shared = self.spare.pop().unwrap_or_default();
        let buffer = Rc::get_mut(&mut shared).expect("spare buffers are not shared");
        buffer.bytes.clear();
        buffer.origins.clear();
        buffer.lines = None;
        fill(buffer);
        self.expanded_bytes += buffer.bytes.len();
        Text::Expansion(shared)
    }

    pub fn release(&mut self, text: Text<'a>) {
        if let Text::Expansion(buffer) = text
            && !buffer.is_lasting
            && Rc::strong_count(&buffer) == 1
        {
            self.expanded_bytes -= buffer.bytes.len();
            self.spare.push(buffer);
        }
    }

    pub fn pop(&mut self) {
        if let Some(frame) = self.frames.pop() {
            self.release(frame.text);
        }
    }

    /// The place of a byte of the top frame.
    pub fn site(&mut self, at: usize, sources: &mut Sources) -> Site {
        let known = self.frames.iter().rposition(|frame| frame.call.is_some());
        for index in known.unwrap_or(0) + 1..self.frames.len() {
            let (below, frame) = (&self.frames[index - 1], &self.frames[index]);
            let reason = match &frame.kind {
                Kind::File { .. } => Reason::Include,
                Kind::Macro(definition) => Reason::Macro(definition.name.clone()),
                Kind::Loop { .. } | Kind::Repeat(_) => Reason::Repeat,
                Kind::Replacement => Reason::LongBranch,
            };
            let call = sources.add_call(site_in(below, frame.called_at), reason);
            self.frames[index].call = Some(call);
        }
        site_in(self.top(), at)
    }

    /// The offset of the line that a debugger shows for a byte of the top frame: the outermost macro use.
    pub fn outermost_offset(&self, at: usize) -> u32 {
        match self.frames.iter().position(|frame| !frame.is_file()) {
            Some(first) => site_in(&self.frames[first - 1], self.frames[first].called_at).offset,
            None => site_in(self.top(), at).offset,
        }
    }
}

fn site_in(frame: &Frame, at: usize) -> Site {
    Site {
        offset: frame.text.origin(at).source,
        call: frame.call.unwrap_or_default(),
    }
}
