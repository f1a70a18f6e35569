//! The stack of texts being read: files, macro expansions and repeats.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::{CallId, File, Reason, Site, Sources};
use crate::macros::{Macro, Repeat};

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
#[derive(Debug, Default)]
pub struct Buffer {
    pub bytes: Vec<u8>,
    pub origins: Vec<Origin>,
}

impl Buffer {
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
        }
    }
}

pub enum Kind {
    /// A file; `again` if it was read before, so that its statements count as expanded.
    File {
        again: bool,
    },
    Macro(Rc<Macro>),
    /// A body that is read where it stands, from `start`, `left` more times.
    Loop {
        start: usize,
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

    /// An expansion that `fill` writes, in a buffer that is used again if there is one.
    pub fn expansion(&mut self, fill: impl FnOnce(&mut Buffer)) -> Text<'a> {
        let mut shared = self.spare.pop().unwrap_or_default();
        let buffer = Rc::get_mut(&mut shared).expect("spare buffers are not shared");
        buffer.bytes.clear();
        buffer.origins.clear();
        fill(buffer);
        self.expanded_bytes += buffer.bytes.len();
        Text::Expansion(shared)
    }

    pub fn release(&mut self, text: Text<'a>) {
        if let Text::Expansion(buffer) = text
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
