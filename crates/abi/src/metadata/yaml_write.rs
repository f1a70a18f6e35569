//! A document from MessagePack as YAML that gives the same bytes.

use super::document::{Document, Id, Tag, Value};
use super::msgpack::{self, FIXSTR, FLOAT32, FORMS};
use super::scalar::{guess, may_mislead_llvm};
use crate::text::{push_decimal, push_hex, push_hex_bytes, push_signed, push_str};
use crate::{Error, Result};
use std::io::Write;

/// A list of at most this many numbers goes on one line.
const MAX_FLOW_ITEMS: u32 = 8;

#[derive(Clone, Copy)]
pub(crate) struct Style {
    /// Leave out the tags of forms, which llvm-mc would misread, and refuse what needs a tag of ours.
    pub portable: bool,
    /// Registers and hashes read best in hexadecimal.
    pub hexadecimal: bool,
}

/// What the text needs said about it to give the same bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Findings {
    /// A map does not have its keys in LLVM's order.
    pub unsorted: bool,
    /// There is a `!raw` value, which neither sorts nor validates as what it stands for.
    pub raw: bool,
}

impl std::ops::BitOrAssign for Findings {
    fn bitor_assign(&mut self, other: Findings) {
        self.unsorted |= other.unsorted;
        self.raw |= other.raw;
    }
}

/// Writes the document between `---` and `...`.
pub(crate) fn write(document: &Document, style: Style, out: &mut Vec<u8>) -> Result<Findings> {
    let mut writer = Writer::new(document, style, out);
    push_str(writer.out, "---");
    writer.value(document.root, 0, false)?;
    push_str(writer.out, "...\n");
    Ok(writer.findings)
}

/// Writes the document as an item of a list whose dashes have this `indent`. The text of a value that was
/// [passed over](msgpack::read_prefix_past) is `known`.
pub(crate) fn write_item(
    document: &Document,
    style: Style,
    indent: usize,
    known: &[u8],
    out: &mut Vec<u8>,
) -> Result<Findings> {
    let mut writer = Writer {
        known,
        ..Writer::new(document, style, out)
    };
    writer.indent(indent);
    writer.out.push(b'-');
    writer.value(document.root, indent + 2, true)?;
    Ok(writer.findings)
}

/// Writes what follows the key of one value of such an item.
pub(crate) fn write_value(
    document: &Document,
    id: Id,
    style: Style,
    indent: usize,
    out: &mut Vec<u8>,
) -> Result<Findings> {
    let mut writer = Writer::new(document, style, out);
    writer.value(id, indent + 4, false)?;
    Ok(writer.findings)
}

struct Writer<'a> {
    document: &'a Document<'a>,
    style: Style,
    out: &'a mut Vec<u8>,
    findings: Findings,
    known: &'a [u8],
}

/// The bytes that may stand in a string without quotes, in YAML and for LLVM's lexer alike.
const PLAIN: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric()
            || matches!(byte, b'_' | b'.' | b'$' | b'@' | b'*' | b'+' | b'-' | b' ');
        byte += 1;
    }
    table
};

fn needs_no_quotes(text: &[u8]) -> bool {
    let starts_well = match text {
        // At the start of a line these could be taken for the end of the block or of the document.
        [b'.', b'e' | b'E', b'n' | b'N', b'd' | b'D', ..] | [b'.', b'.', ..] => false,
        [first, ..] => first.is_ascii_alphanumeric() || matches!(first, b'_' | b'.'),
        [] => false,
    };
    starts_well
        && !text.ends_with(b" ")
        && text
            .iter()
            .fold(true, |plain, &byte| plain & PLAIN[usize::from(byte)])
}

impl<'a> Writer<'a> {
    fn new(document: &'a Document<'a>, style: Style, out: &'a mut Vec<u8>) -> Writer<'a> {
        Writer {
            document,
            style,
            out,
            findings: Findings::default(),
            known: &[],
        }
    }

    #[inline]
    fn indent(&mut self, indent: usize) {
        // A copy of fixed size takes no call.
        let end = self.out.len() + indent;
        self.out.extend_from_slice(&[b' '; 16]);
        self.out.resize(end, b' ');
    }

    fn form(&self, id: Id) -> Option<u8> {
        match self.document[id].tag {
            Tag::Marker(marker) if !self.style.portable => Some(marker),
            _ => None,
        }
    }

    fn push_form(&mut self, marker: u8) {
        self.out.push(b'!');
        push_str(
            self.out,
            FORMS
                .iter()
                .find(|form| form.1 == marker)
                .map_or("", |form| form.0),
        );
    }

    /// Writes what follows `key:`, `-` or `---`, to the end of its last line. Its own lines get `indent`.
    #[inline(always)]
    fn value(&mut self, id: Id, indent: usize, after_dash: bool) -> Result<()> {
        let document = self.document;
        let is_number = |item| matches!(document[item].value, Value::Unsigned(_));
        let block = match document[id].value {
            Value::Empty if !self.known.is_empty() => {
                self.out.extend_from_slice(self.known);
                return Ok(());
            }
            Value::Map(children) => children.count > 0,
            Value::List(children) => {
                children.count > MAX_FLOW_ITEMS || !document.items(id).all(is_number)
            }
            _ => false,
        };
        if block {
            return self.block(id, indent, after_dash);
        }
        self.out.push(b' ');
        self.inline(id, false)?;
        self.out.push(b'\n');
        Ok(())
    }

    fn block(&mut self, id: Id, indent: usize, after_dash: bool) -> Result<()> {
        let document = self.document;
        if let Some(marker) = self.form(id) {
            self.out.push(b' ');
            self.push_form(marker);
        }
        let mut same_line = after_dash && self.form(id).is_none();
        self.out.push(if same_line { b' ' } else { b'\n' });
        for item in document.items(id) {
            self.indent(if std::mem::take(&mut same_line) {
                0
            } else {
                indent
            });
            self.out.push(b'-');
            self.value(item, indent + 2, true)?;
        }
        let mut previous = None;
        for (key, value) in document.entries(id) {
            if let Some(previous) = previous.replace(key) {
                self.findings.unsorted |= msgpack::compare_keys(document, previous, key).is_ge();
            }
            self.indent(if std::mem::take(&mut same_line) {
                0
            } else {
                indent
            });
            self.inline(key, true)?;
            self.out.push(b':');
            self.value(value, indent + 2, false)?;
        }
        Ok(())
    }

    /// Nearly all of any metadata is numbers and plain words.
    #[inline(always)]
    fn inline(&mut self, id: Id, is_key: bool) -> Result<()> {
        match (self.document[id].tag, self.document[id].value) {
            (Tag::None, Value::Unsigned(number)) if !self.style.hexadecimal => {
                push_decimal(self.out, number)
            }
            (_, Value::Text(span)) => return self.string(id, self.document.bytes(span), is_key),
            _ => return self.other_inline(id, is_key),
        }
        Ok(())
    }

    fn other_inline(&mut self, id: Id, is_key: bool) -> Result<()> {
        let document = self.document;
        let value = document[id].value;
        if is_key && matches!(value, Value::Nil | Value::List(_) | Value::Map(_)) {
            return Err(Error::new(
                "a key of the metadata is neither a string nor a number",
            ));
        }
        if let Some(marker) = self.form(id) {
            self.push_form(marker);
            self.out.push(b' ');
        }
        match value {
            Value::Empty | Value::Nil => push_str(self.out, "!nil \"\""),
            Value::Boolean(flag) => push_str(self.out, if flag { "true" } else { "false" }),
            Value::Unsigned(number @ 10..) if self.style.hexadecimal => push_hex(self.out, number),
            Value::Unsigned(number) => push_decimal(self.out, number),
            Value::Negative(number) => push_signed(self.out, number),
            Value::Float(number) => {
                let is_narrowed = msgpack::shortest_marker(document, value) == FLOAT32;
                if is_narrowed && f64::from(number as f32) != number {
                    self.ours_only()?;
                }
                write!(self.out, "{number:?}").expect("a vector takes any write")
            }
            Value::Text(span) => return self.string(id, document.bytes(span), is_key),
            Value::Raw(span) => self.raw(document.bytes(span))?,
            Value::Map(_) => push_str(self.out, "{}"),
            Value::List(_) => {
                self.out.push(b'[');
                for (index, item) in document.items(id).enumerate() {
                    push_str(self.out, if index > 0 { ", " } else { "" });
                    self.inline(item, false)?;
                }
                self.out.push(b']');
            }
        }
        Ok(())
    }

    fn ours_only(&self) -> Result<()> {
        match self.style.portable {
            true => Err(Error::new(
                "the metadata has a value that llvm-mc cannot write",
            )),
            false => Ok(()),
        }
    }

    fn raw(&mut self, bytes: &[u8]) -> Result<()> {
        self.ours_only()?;
        self.findings.raw = true;
        push_str(self.out, "!raw ");
        push_hex_bytes(self.out, bytes);
        Ok(())
    }

    #[inline]
    fn string(&mut self, id: Id, text: &[u8], is_key: bool) -> Result<()> {
        let plain = needs_no_quotes(text);
        if plain && self.form(id).is_none() && guess(text).is_none() {
            self.out.extend_from_slice(text);
            return Ok(());
        }
        self.marked_string(id, text, is_key, plain)
    }

    /// A string that needs a tag or quotes.
    #[cold]
    fn marked_string(&mut self, id: Id, text: &[u8], is_key: bool, plain: bool) -> Result<()> {
        let document = self.document;
        let quoted = match plain {
            true => None,
            false => match std::str::from_utf8(text) {
                Ok(text) => Some(text),
                Err(_) => {
                    // The text is the tail of the value's own bytes in the source.
                    let end = text.as_ptr_range().end.addr() - document.source.as_ptr().addr();
                    return self.raw(&document.source[document[id].at as usize..end]);
                }
            },
        };
        let mut form = self.form(id);
        if form.is_none()
            && (guess(text).is_some() || self.style.portable && may_mislead_llvm(text))
        {
            if is_key {
                self.ours_only()?;
                form = Some(msgpack::shortest_marker(document, document[id].value))
                    .filter(|_| text.len() >= 32)
                    .or(Some(FIXSTR));
            } else {
                push_str(self.out, "!str ");
            }
        }
        if let Some(marker) = form {
            self.push_form(marker);
            self.out.push(b' ');
        }
        match quoted {
            None => self.out.extend_from_slice(text),
            Some(text) => push_quoted(self.out, text),
        }
        Ok(())
    }
}

/// Writes a string in double quotes with nothing but printable ASCII.
fn push_quoted(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend([b'\\', character as u8]),
            ' '..='~' => out.push(character as u8),
            '\n' => push_str(out, "\\n"),
            _ => {
                let code = u32::from(character).to_be_bytes();
                let (letter, digits) = match code {
                    [0, 0, 0, _] => (b'x', &code[3..]),
                    [0, 0, ..] => (b'u', &code[2..]),
                    _ => (b'U', &code[..]),
                };
                out.extend([b'\\', letter]);
                push_hex_bytes(out, digits);
            }
        }
    }
    out.push(b'"');
}
