//! Splits the arguments of a macro use, where blanks separate as commas do unless an operator stands between.

use std::ops::Range;

use super::Macro;
use crate::diagnostic::{Help, Result, error, shown, suggestion};
use crate::scan::{Cursor, in_name, is_blank, starts_name};
use crate::scope::Scope;
use wavesmith_text::decimal;

/// The text of each argument, in one buffer.
#[derive(Default)]
pub struct Arguments {
    bytes: Vec<u8>,
    /// `None` where no argument was given; `""` is an argument.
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

impl Arguments {
    /// Appends one argument's text. `alternate` is whether `.altmacro` is in force.
    fn argument(
        &mut self,
        scope: &mut Scope,
        cursor: &mut Cursor,
        alternate: bool,
    ) -> Result<Option<Range<usize>>> {
        let out = &mut self.bytes;
        let start = out.len();
        let given = match cursor.next_byte() {
            b'%' if alternate => {
                cursor.at += 1;
                decimal::push_signed(out, scope.constant(cursor)?);
                true
            }
            b'<' if alternate && bracketed_argument(cursor, out) => true,
            _ => plain_argument(cursor, out)?,
        };
        Ok(given.then_some(start..out.len()))
    }

    /// The values of `.irp`.
    pub fn of_list(scope: &mut Scope, cursor: &mut Cursor, alternate: bool) -> Result<Arguments> {
        let mut list = Arguments::default();
        while !cursor.at_end() {
            let span = list.argument(scope, cursor, alternate)?;
            list.spans.push(span);
            cursor.eat(b',');
        }
        while list.spans.last() == Some(&None) {
            list.spans.pop();
        }
        Ok(list)
    }

    /// Reads one argument for each parameter of a macro.
    pub fn read(
        &mut self,
        scope: &mut Scope,
        cursor: &mut Cursor,
        definition: &Macro,
        used_at: Range<usize>,
        alternate: bool,
    ) -> Result {
        let parameters = &definition.parameters;
        self.bytes.clear();
        self.spans.clear();
        self.spans.resize(parameters.len(), None);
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
            let is_special = alternate && matches!(cursor.next_byte(), b'%' | b'<');
            let span = if parameter.takes_rest && !is_special {
                let from = self.bytes.len();
                // As in LLVM, with the blanks before a comment.
                let rest = cursor.rest();
                self.bytes
                    .extend_from_slice(&cursor.text[rest.start..cursor.at]);
                Some(from..self.bytes.len()).filter(|span| !span.is_empty())
            } else {
                self.argument(scope, cursor, alternate)?
            };
            if span.is_some() {
                self.spans[index] = span;
            }
            position += 1;
            cursor.eat(b',');
        }
        for (parameter, span) in parameters.iter().zip(&mut self.spans) {
            if span.is_none() && parameter.required {
                let (name, missing) = (&definition.name, shown(&parameter.name));
                let message = format!("macro `{name}` needs a value for `{missing}`");
                return Err(error(used_at, message).help(definition.usage()));
            }
            span.get_or_insert_with(|| {
                self.bytes.extend_from_slice(&parameter.default);
                self.bytes.len() - parameter.default.len()..self.bytes.len()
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
