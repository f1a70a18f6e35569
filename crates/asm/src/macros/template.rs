//! A body split once into plain text and the places where something is filled in.

use std::ops::Range;

use super::arguments::Arguments;
use crate::scan::{in_name, push_decimal};
use crate::source::input::{Buffer, Origin};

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

#[derive(Default)]
pub struct Template {
    pieces: Vec<Piece>,
    /// Some parameter is named without a backslash.
    pub has_bare_parameter: bool,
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
        while at < text.len() {
            let start = at;
            let escaped = text[at] == b'\\';
            if !(escaped || syntax.alternate && in_parameter(text[at])) {
                at += 1;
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
                        template.has_bare_parameter |= !escaped;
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
                let origin = Origin {
                    substituted: true,
                    ..body.origins[body.origin_index(start)].from(start)
                };
                template.pieces.push(Piece { content, origin });
            }
        }
        template.push_text(body, copied..text.len());
        template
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

    /// Writes an expansion, but stops soon after `most` bytes.
    pub fn fill(&self, body: &Buffer, filling: &Filling, most: usize, out: &mut Buffer) {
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
                    push_decimal(&mut out.bytes, filling.expansions as i64);
                    continue;
                }
                Content::Round => {
                    push_decimal(&mut out.bytes, filling.round as i64);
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
