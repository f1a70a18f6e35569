//! A body split once into lines, plain text and the places where something is filled in.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use super::arguments::Arguments;
use super::tokens::LineId;
use crate::diagnostic::shown;
use crate::directives::Directive;
use crate::scan::{Cursor, in_name};
use crate::source::input::{Buffer, Input, Origin, Text};
use wavesmith_text::decimal;

enum Content {
    Text(Range<u32>),
    Parameter(usize),
    /// `\@`: how many macros were expanded before.
    Expansions,
    /// `\+`: how often this body was expanded before.
    Round,
}

struct Piece {
    content: Content,
    origin: Origin,
}

/// The directives that come in pairs, and between which lines are passed over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nesting {
    Conditional = 1,
    /// Of a macro or a repeat.
    Body = 2,
}

/// A line of a body. No argument holds a line feed, so every expansion has the same lines.
#[derive(Clone)]
pub struct Line {
    /// It starts this far into this piece.
    pub piece: u32,
    pub offset: u32,
    /// Something is filled in on it, so its text can differ from one expansion to the next.
    pub is_filled: bool,
    /// The bits of each [`Nesting`] that its first word may be part of.
    nestings: u8,
    /// What its text was when it was last read.
    pub id: Cell<LineId>,
    /// How many times in a row its text was new.
    pub misses: Cell<u32>,
}

impl Line {
    /// `text` is the line and what follows it, up to the end of the piece.
    fn new(piece: usize, offset: usize, text: &[u8]) -> Line {
        let mut cursor = Cursor::new(text, 0);
        let word = (cursor.next_byte() == b'.').then(|| cursor.word());
        let nestings = match word.and_then(|word| Directive::named(word.text)) {
            // An argument may complete the word.
            _ if cursor.is_done() => u8::MAX,
            Some(directive) => directive.nesting().map_or(0, |nesting| nesting as u8),
            None => 0,
        };
        Line {
            piece: piece as u32,
            offset: offset as u32,
            is_filled: false,
            nestings,
            id: Cell::default(),
            misses: Cell::new(0),
        }
    }

    /// The line of one expansion, whose text stays as it is, in a text that has so many other `pieces` first.
    pub fn settled_after(&self, pieces: u32) -> Line {
        let mut line = self.clone();
        line.piece += pieces;
        if std::mem::take(&mut line.is_filled) {
            (line.id, line.misses) = Default::default();
        }
        line
    }

    #[inline(always)]
    pub fn may_nest(&self, nesting: Nesting) -> bool {
        self.nestings & nesting as u8 != 0
    }
}

#[derive(Default)]
pub struct Template {
    pieces: Vec<Piece>,
    lines: Rc<[Line]>,
    /// The parameters that stand both with and without a backslash. Up to LLVM 16, only the former were replaced.
    pub ambiguous: Vec<String>,
    /// It has `\@` or `\+`, so no two expansions are the same.
    pub has_counter: bool,
}

/// What a body may name.
pub struct Syntax<'p> {
    pub parameter: &'p dyn Fn(&[u8]) -> Option<usize>,
    /// Under `.altmacro`, a parameter needs no backslash and `&` joins it to what follows.
    pub alternate: bool,
    /// `.rept` leaves `\@` to the macros defined inside it.
    pub counts_expansions: bool,
}

/// The values of one expansion.
pub struct Filling<'v> {
    pub arguments: &'v Arguments,
    /// The argument that parameter 0 stands for.
    pub first: usize,
    pub expansions: u64,
    pub round: u64,
}

fn in_parameter(byte: u8) -> bool {
    in_name(byte) && byte != b'?'
}

impl Template {
    pub fn new(body: &Buffer, syntax: &Syntax) -> Template {
        let text = &body.bytes[..];
        let mut template = Template::default();
        let (mut at, mut copied) = (0, 0);
        let mut spellings = foldhash::HashSet::default();
        while at < text.len() {
            let start = at;
            let escaped = text[at] == b'\\';
            if !(escaped || syntax.alternate && in_parameter(text[at])) {
                at += match syntax.alternate {
                    true => 1,
                    false => memchr::memchr(b'\\', &text[at..]).unwrap_or(text.len() - at),
                };
                continue;
            }
            let name = start + usize::from(escaped);
            at = name
                + text[name..]
                    .iter()
                    .take_while(|&&b| in_parameter(b))
                    .count();
            let (content, length) = match &text[at..] {
                [b'@', ..] if at == name && syntax.counts_expansions => {
                    (Some(Content::Expansions), 1)
                }
                [b'+', ..] if at == name => (Some(Content::Round), 1),
                [b'(', b')', ..] if at == name => (None, 2),
                rest => match (syntax.parameter)(&text[name..at]) {
                    Some(index) => {
                        if syntax.alternate
                            && spellings.insert((index, escaped))
                            && spellings.contains(&(index, !escaped))
                        {
                            template.ambiguous.push(shown(&text[name..at]));
                        }
                        let joined = syntax.alternate && rest.starts_with(b"&");
                        (Some(Content::Parameter(index)), usize::from(joined))
                    }
                    None => continue,
                },
            };
            at += length;
            template.push_text(body, copied..start);
            copied = at;
            if let Some(content) = content {
                template.has_counter |= !matches!(content, Content::Parameter(_));
                let origin = Origin {
                    substituted: true,
                    ..body.origins[body.origin_index(start)].from(start)
                };
                template.pieces.push(Piece { content, origin });
            }
        }
        template.push_text(body, copied..text.len());
        template.lines = template.find_lines(text).into();
        template
    }

    fn find_lines(&self, body: &[u8]) -> Vec<Line> {
        let text_of = |piece: &Piece| match &piece.content {
            Content::Text(range) => Some(&body[range.start as usize..range.end as usize]),
            _ => None,
        };
        let first = self.pieces.first().and_then(text_of).unwrap_or_default();
        let mut lines = vec![Line::new(0, 0, first)];
        for (index, piece) in self.pieces.iter().enumerate() {
            match (text_of(piece), lines.last_mut()) {
                (Some(text), _) => {
                    let starts = memchr::memchr_iter(b'\n', text).map(|end| end + 1);
                    lines.extend(starts.map(|start| Line::new(index, start, &text[start..])));
                }
                (None, Some(line)) => line.is_filled = true,
                (None, None) => {}
            }
        }
        // A body ends with a line feed, after which there is no line.
        lines.pop();
        lines
    }

    /// One piece for each run of the range that has its own place in the source.
    fn push_text(&mut self, body: &Buffer, mut range: Range<usize>) {
        while !range.is_empty() {
            let index = body.origin_index(range.start);
            let next = body.origins.get(index + 1);
            let end = next.map_or(range.end, |next| range.end.min(next.at as usize));
            self.pieces.push(Piece {
                content: Content::Text(range.start as u32..end as u32),
                origin: body.origins[index].from(range.start),
            });
            range.start = end;
        }
    }

    /// An expansion to read, which is cut short if it passes the limit.
    pub fn expand<'a>(
        &self,
        body: &Buffer,
        filling: &Filling,
        input: &mut Input<'a, '_>,
    ) -> Text<'a> {
        let most = input.expansion_room();
        input.expansion(|out| self.fill(body, filling, most, out))
    }

    /// Writes an expansion, but stops soon after `most` bytes.
    pub fn fill(&self, body: &Buffer, filling: &Filling, most: usize, out: &mut Buffer) {
        out.lines = Some(self.lines.clone());
        for piece in &self.pieces {
            if out.bytes.len() > most {
                break;
            }
            out.origins.push(Origin {
                at: out.bytes.len() as u32,
                ..piece.origin
            });
            let bytes = match &piece.content {
                Content::Text(range) => &body.bytes[range.start as usize..range.end as usize],
                Content::Parameter(index) => filling.arguments.get(filling.first + index),
                Content::Expansions => {
                    decimal::push(&mut out.bytes, filling.expansions);
                    continue;
                }
                Content::Round => {
                    decimal::push(&mut out.bytes, filling.round);
                    continue;
                }
            };
            out.bytes.extend_from_slice(bytes);
        }
        if out.origins.is_empty() {
            out.origins.push(body.origins[0]);
        }
    }
}
