//! The three ways in which YAML writes a scalar: plain, quoted, and as an indented block.

use wavesmith_text::ByteClass;

use super::document::{Id, Span, Value};
use super::yaml_read::{Parser, is_blank};
use crate::Result;
use crate::text::parse_digits;

/// The bytes at which a plain scalar can end. All others are skipped without a second look.
const MAY_END_PLAIN: ByteClass<9> = ByteClass([
    (0, b'\r'),
    (b'#', b'#'),
    (b',', b','),
    (b'/', b'/'),
    (b':', b';'),
    (b'[', b'['),
    (b']', b']'),
    (b'{', b'{'),
    (b'}', b'}'),
]);

fn is_flow_punctuation(byte: u8) -> bool {
    matches!(byte, b',' | b'[' | b']' | b'{' | b'}')
}

/// One line break becomes a space; of several, the first is dropped.
fn fold(out: &mut Vec<u8>, breaks: usize) {
    match breaks {
        1 => out.push(b' '),
        _ => out.extend(std::iter::repeat_n(b'\n', breaks.saturating_sub(1))),
    }
}

impl Parser<'_> {
    /// The part of a plain scalar that is on this line.
    pub(super) fn plain_line(&mut self, in_flow: bool) -> Span {
        let start = self.at;
        let mut at = start;
        loop {
            at += MAY_END_PLAIN.find(&self.text[at..]);
            let ends = match self.byte(at) {
                0 | b'\n' | b'\r' => true,
                b':' => {
                    is_blank(self.byte(at + 1))
                        || (in_flow && is_flow_punctuation(self.byte(at + 1)))
                }
                b'#' => at == start || is_blank(self.text[at - 1]),
                b';' | b'/' => self.at_source_comment(at),
                byte => in_flow && is_flow_punctuation(byte),
            };
            if ends {
                break;
            }
            at += 1;
        }
        self.at = at;
        self.document
            .span(start, start + self.text[start..at].trim_ascii_end().len())
    }

    /// Joins to a plain scalar the following lines that are indented further than `parent`.
    pub(super) fn continue_plain(&mut self, id: Id, parent: isize, in_flow: bool) -> Result<()> {
        let mut joined = Vec::new();
        loop {
            let end = self.at;
            self.skip_blank();
            let punctuation = in_flow && (is_flow_punctuation(self.peek()) || self.peek() == b':');
            if !self.starts_line()
                || self.column() <= parent
                || self.at_end()
                || punctuation
                || self.at == end
            {
                break;
            }
            if joined.is_empty() {
                joined.extend_from_slice(self.document.text(id).unwrap_or_default());
            }
            fold(
                &mut joined,
                self.text[end..self.at]
                    .iter()
                    .filter(|&&byte| byte == b'\n')
                    .count(),
            );
            let start = self.at;
            let line = self.plain_line(in_flow);
            if self.peek() == b':' {
                return Err(match in_flow {
                    true => self.error(start, "a `,` is missing before this key in metadata"),
                    false => self.error(
                        start,
                        "this key in metadata is indented further than the one before it",
                    ),
                });
            }
            joined.extend_from_slice(self.document.bytes(line));
        }
        if !joined.is_empty() {
            self.document[id].value = Value::Text(self.document.keep(&joined));
        }
        Ok(())
    }

    pub(super) fn quoted(&mut self) -> Result<Id> {
        let (start, quote) = (self.at, self.peek());
        self.at += 1;
        let simple = memchr::memchr3(quote, b'\\', b'\n', &self.text[self.at..])
            .map(|length| self.at + length);
        let span = match simple {
            Some(end) if self.text[end] == quote && self.byte(end + 1) != b'\'' => {
                self.at = end + 1;
                self.document.span(start + 1, end)
            }
            _ => {
                let text = self.unescape(start, quote)?;
                self.document.keep(&text)
            }
        };
        Ok(self.document.add(Value::Text(span), start))
    }

    fn unescape(&mut self, start: usize, quote: u8) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        // Blanks before a line break are dropped, unless an escape made them.
        let mut kept = 0;
        loop {
            let Some(&byte) = self.text.get(self.at) else {
                return Err(self.error(start, "this quote in metadata is never closed"));
            };
            self.at += 1;
            match byte {
                b'\'' if quote == b'\'' && self.peek() == b'\'' => {
                    self.at += 1;
                    out.push(byte);
                }
                _ if byte == quote => return Ok(out),
                b'\\' if quote == b'"' => self.escape(&mut out)?,
                b'\n' => {
                    out.truncate(kept);
                    self.at -= 1;
                    let breaks = self.skip_line_breaks();
                    fold(&mut out, breaks);
                }
                _ => out.push(byte),
            }
            if !matches!(byte, b' ' | b'\t' | b'\r') {
                kept = out.len();
            }
        }
    }

    fn skip_line_breaks(&mut self) -> usize {
        let mut breaks = 0;
        while matches!(self.peek(), b' ' | b'\t' | b'\r' | b'\n') {
            self.at += 1;
            if self.text[self.at - 1] == b'\n' {
                self.line_start = self.at;
                breaks += 1;
            }
        }
        breaks
    }

    /// Reads what follows a backslash.
    fn escape(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let (start, letter) = (self.at - 1, self.peek());
        if matches!(letter, b'\r' | b'\n') {
            self.skip_line_breaks();
            return Ok(());
        }
        let digits = match letter {
            b'x' => 2,
            b'u' => 4,
            b'U' => 8,
            _ => 0,
        };
        let character = match letter {
            b'x' | b'u' | b'U' => {
                let code = self
                    .text
                    .get(self.at + 1..self.at + 1 + digits)
                    .and_then(|digits| parse_digits(digits, 16));
                code.and_then(|code| char::from_u32(code as u32))
            }
            b'\t' | b' ' | b'"' | b'/' | b'\\' => Some(char::from(letter)),
            _ => ESCAPES
                .iter()
                .find(|escape| escape.0 == letter)
                .map(|escape| escape.1),
        };
        let character = character.ok_or_else(|| {
            let help = match letter {
                b'u' => "`\\u` takes four digits and no surrogate; beyond `\\uffff`, write `\\U` and eight",
                _ => "write a backslash as `\\\\`",
            };
            self.error(start, "unknown escape in a metadata string").help(help)
        })?;
        self.at += 1 + digits;
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        Ok(())
    }

    /// `|` keeps the line breaks of the indented lines below it, and `>` folds them.
    pub(super) fn block_scalar(&mut self, parent: isize) -> Result<Id> {
        let (start, folded) = (self.at, self.peek() == b'>');
        let (mut chomping, mut indent) = (b' ', None);
        self.at += 1;
        loop {
            match self.peek() {
                sign @ (b'+' | b'-') => chomping = sign,
                digit @ b'1'..=b'9' => indent = Some(parent.max(0) + isize::from(digit - b'0')),
                _ => break,
            }
            self.at += 1;
        }
        self.skip_spaces();
        if !is_blank(self.peek()) && self.peek() != b'#' && !self.at_source_comment(self.at) {
            return Err(self.error(
                start,
                "text after `|` or `>` in metadata must start on the next line",
            ));
        }
        self.skip_to_line_end();
        let mut out = Vec::new();
        let breaks = loop {
            let breaks = self.skip_line_breaks();
            self.first_token = self.at;
            let wanted = *indent.get_or_insert(self.column().max(parent + 1));
            // What looks like the end of the document is text if it is indented.
            let is_over = self.at >= self.text.len() || self.at_end() && self.column() == 0;
            if is_over || self.column() < wanted {
                break breaks;
            }
            match folded && !out.is_empty() {
                true => fold(&mut out, breaks),
                false => out.extend(std::iter::repeat_n(
                    b'\n',
                    breaks.saturating_sub(usize::from(out.is_empty())),
                )),
            }
            self.skip_to_line_end();
            let line = &self.text[self.line_start + wanted as usize..self.at];
            out.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
        };
        let final_breaks = match chomping {
            b'+' => breaks,
            b'-' => 0,
            _ => usize::from(!out.is_empty()),
        };
        out.extend(std::iter::repeat_n(b'\n', final_breaks));
        let span = self.document.keep(&out);
        Ok(self.document.add(Value::Text(span), start))
    }
}

/// The escapes of one letter in double quotes.
pub(super) const ESCAPES: [(u8, char); 13] = [
    (b'0', '\0'),
    (b'a', '\x07'),
    (b'b', '\x08'),
    (b't', '\t'),
    (b'n', '\n'),
    (b'v', '\x0b'),
    (b'f', '\x0c'),
    (b'r', '\r'),
    (b'e', '\x1b'),
    (b'N', '\u{85}'),
    (b'_', '\u{a0}'),
    (b'L', '\u{2028}'),
    (b'P', '\u{2029}'),
];
