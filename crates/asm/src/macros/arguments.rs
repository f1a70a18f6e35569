//! Splits the arguments of a macro use, where blanks separate as commas do unless an operator stands between.

use std::ops::Range;

use super::Macro;
use crate::assembler::Assembler;
use crate::diagnostic::{Help, Result, error, shown, suggestion};
use crate::scan::{Cursor, in_name, is_blank, push_decimal, starts_name};

/// The text of each argument, in one buffer.
#[derive(Default)]
pub struct Arguments {
    bytes: Vec<u8>,
    /// Nothing where no argument was given; `""` is an argument.
    spans: Vec<Option<Range<usize>>>,
}

impl Arguments {
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.spans[index].clone().unwrap_or(0..0)]
    }

    pub fn count(&self) -> usize {
        self.spans.len()
    }

    pub fn longest(&self) -> usize {
        self.spans
            .iter()
            .flatten()
            .map(|span| span.len())
            .max()
            .unwrap_or(0)
    }

    /// One argument for each byte.
    pub fn of_characters(text: &[u8]) -> Arguments {
        Arguments {
            bytes: text.to_vec(),
            spans: (0..text.len()).map(|at| Some(at..at + 1)).collect(),
        }
    }
}

/// Appends one argument to `out`, without the quotes of its strings; false if there was none.
pub fn plain_argument(cursor: &mut Cursor, out: &mut Vec<u8>) -> Result<bool> {
    let start = cursor.start();
    let mut depth = 0usize;
    loop {
        let byte = cursor.peek();
        if in_name(byte) {
            out.extend_from_slice(cursor.word().text);
            continue;
        }
        if depth == 0 {
            let mut ahead = *cursor;
            if ahead.at_end() || ahead.peek() == b',' {
                return Ok(cursor.at > start);
            }
            if is_operator(&ahead) {
                out.push(ahead.peek());
                cursor.at = ahead.at + 1;
                cursor.next_byte();
                continue;
            }
            if is_blank(byte) {
                return Ok(true);
            }
        } else if !is_blank(byte) && cursor.at_end() {
            return Err(error(
                start..cursor.at,
                "this argument has a `(` without its `)`",
            ));
        }
        let from = cursor.at;
        match byte {
            b'"' => {
                out.extend_from_slice(cursor.quoted()?.text);
                continue;
            }
            b'(' => depth += 1,
            b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        cursor.skip_token();
        out.extend_from_slice(&cursor.text[from..cursor.at]);
    }
}

fn is_operator(cursor: &Cursor) -> bool {
    match cursor.peek() {
        b'+' | b'-' | b'~' | b'*' | b'/' | b'=' | b'|' | b'^' | b'&' | b'!' | b'<' | b'>' => true,
        _ => cursor.peek() == b'.' && !in_name(cursor.ahead(1)),
    }
}

/// Appends the inside of `<text>`, where `!` takes the next character as it is; false if there is no `>`.
fn bracketed_argument(cursor: &mut Cursor, out: &mut Vec<u8>) -> bool {
    let (mut ahead, length) = (*cursor, out.len());
    loop {
        ahead.at += 1;
        match ahead.peek() {
            b'>' => {
                cursor.at = ahead.at + 1;
                return true;
            }
            b'\n' => {
                out.truncate(length);
                return false;
            }
            b'!' if ahead.ahead(1) != b'\n' => ahead.at += 1,
            _ => {}
        }
        out.push(ahead.peek());
    }
}

impl Assembler<'_, '_> {
    fn argument(&mut self, cursor: &mut Cursor, out: &mut Vec<u8>) -> Result<Option<Range<usize>>> {
        let start = out.len();
        let given = match cursor.next_byte() {
            b'%' if self.macros.alternate => {
                cursor.at += 1;
                push_decimal(out, self.constant(cursor)?);
                true
            }
            b'<' if self.macros.alternate && bracketed_argument(cursor, out) => true,
            _ => plain_argument(cursor, out)?,
        };
        Ok(given.then_some(start..out.len()))
    }

    /// The values of `.irp`.
    pub(super) fn value_list(&mut self, cursor: &mut Cursor) -> Result<Arguments> {
        let mut list = Arguments::default();
        while !cursor.at_end() {
            let span = self.argument(cursor, &mut list.bytes)?;
            list.spans.push(span);
            cursor.eat(b',');
        }
        while list.spans.last() == Some(&None) {
            list.spans.pop();
        }
        Ok(list)
    }

    /// Fills `list` with one argument for each parameter of a macro.
    pub(super) fn macro_arguments(
        &mut self,
        cursor: &mut Cursor,
        definition: &Macro,
        used_at: Range<usize>,
        list: &mut Arguments,
    ) -> Result {
        let parameters = &definition.parameters;
        list.bytes.clear();
        list.spans.clear();
        list.spans.resize(parameters.len(), None);
        let (mut position, mut by_name) = (0, false);
        while !cursor.at_end() {
            let start = cursor.at;
            let index = match keyword(cursor, definition)? {
                Some(index) => {
                    by_name = true;
                    index
                }
                None if by_name => {
                    let message = "an argument without a name cannot follow one with a name";
                    return Err(error(start..cursor.rest().span().end, message));
                }
                None => position,
            };
            let Some(parameter) = parameters.get(index) else {
                if parameters.is_empty() && cursor.eat(b',') {
                    continue;
                }
                let (name, count) = (&definition.name, parameters.len());
                let message = format!("too many arguments: macro `{name}` takes {count}");
                return Err(error(cursor.rest().span(), message).help(definition.usage()));
            };
            let is_special = self.macros.alternate && matches!(cursor.next_byte(), b'%' | b'<');
            let span = if parameter.takes_rest && !is_special {
                let from = list.bytes.len();
                // As in LLVM, with the blanks before a comment.
                let rest = cursor.rest();
                list.bytes
                    .extend_from_slice(&cursor.text[rest.start..cursor.at]);
                Some(from..list.bytes.len()).filter(|span| !span.is_empty())
            } else {
                self.argument(cursor, &mut list.bytes)?
            };
            if span.is_some() {
                list.spans[index] = span;
            }
            position += 1;
            cursor.eat(b',');
        }
        for (parameter, span) in parameters.iter().zip(&mut list.spans) {
            if span.is_none() && parameter.required {
                let (name, missing) = (&definition.name, shown(&parameter.name));
                let message = format!("macro `{name}` needs a value for `{missing}`");
                return Err(error(used_at, message).help(definition.usage()));
            }
            span.get_or_insert_with(|| {
                list.bytes.extend_from_slice(&parameter.default);
                list.bytes.len() - parameter.default.len()..list.bytes.len()
            });
        }
        Ok(())
    }
}

/// Reads `name=` and gives the index of that parameter.
#[inline]
fn keyword(cursor: &mut Cursor, definition: &Macro) -> Result<Option<usize>> {
    if !starts_name(cursor.peek()) {
        return Ok(None);
    }
    let mut ahead = *cursor;
    let name = ahead.word();
    if !ahead.eat(b'=') || ahead.peek() == b'=' {
        return Ok(None);
    }
    *cursor = ahead;
    definition.parameter(name.text).map(Some).ok_or_else(|| {
        let names = definition.parameters.iter().map(|p| &p.name[..]);
        name.error(format!(
            "macro `{}` has no parameter `{name}`",
            definition.name
        ))
        .help(definition.usage())
        .maybe_help(suggestion(name.text, names))
    })
}
