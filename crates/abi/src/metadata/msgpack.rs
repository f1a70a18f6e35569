//! MessagePack to a document and back. A value that is not in its shortest form keeps that form as a tag.

use super::MAX_NESTING;
use super::document::{Children, Document, Id, Tag, Value, too_deep};
use crate::{Error, Result};
use std::cmp::Ordering;

const FIXMAP: u8 = 0x80;
const FIXARRAY: u8 = 0x90;
pub(super) const FIXSTR: u8 = 0xa0;
pub(crate) const LIST_OF_ONE: u8 = FIXARRAY | 1;
const NIL: u8 = 0xc0;
const FALSE: u8 = 0xc2;
const TRUE: u8 = 0xc3;
const BIN8: u8 = 0xc4;
const BIN32: u8 = 0xc6;
const EXT8: u8 = 0xc7;
const EXT32: u8 = 0xc9;
pub(super) const FLOAT32: u8 = 0xca;
pub(super) const FLOAT64: u8 = 0xcb;
const UINT8: u8 = 0xcc;
const UINT64: u8 = 0xcf;
const INT8: u8 = 0xd0;
const INT64: u8 = 0xd3;
const FIXEXT1: u8 = 0xd4;
const FIXEXT16: u8 = 0xd8;
const STR8: u8 = 0xd9;
const STR32: u8 = 0xdb;
const ARRAY16: u8 = 0xdc;
const ARRAY32: u8 = 0xdd;
const MAP16: u8 = 0xde;
const MAP32: u8 = 0xdf;

/// The YAML tags that choose a form, by their names in the MessagePack specification.
pub(super) const FORMS: [(&str, u8); 18] = [
    ("float32", FLOAT32),
    ("float64", FLOAT64),
    ("uint8", UINT8),
    ("uint16", UINT8 + 1),
    ("uint32", UINT8 + 2),
    ("uint64", UINT64),
    ("int8", INT8),
    ("int16", INT8 + 1),
    ("int32", INT8 + 2),
    ("int64", INT64),
    ("fixstr", FIXSTR),
    ("str8", STR8),
    ("str16", STR8 + 1),
    ("str32", STR32),
    ("array16", ARRAY16),
    ("array32", ARRAY32),
    ("map16", MAP16),
    ("map32", MAP32),
];

pub(super) fn is_string(marker: u8) -> bool {
    matches!(marker, FIXSTR..NIL | STR8..=STR32)
}

/// The size of the number that follows a marker: the value itself or a length.
fn argument_size(marker: u8) -> usize {
    match marker {
        BIN8..=BIN32 => 1 << (marker - BIN8),
        EXT8..=EXT32 => 1 << (marker - EXT8),
        FLOAT32..=FLOAT64 => 4 << (marker - FLOAT32),
        UINT8..=UINT64 => 1 << (marker - UINT8),
        INT8..=INT64 => 1 << (marker - INT8),
        STR8..=STR32 => 1 << (marker - STR8),
        ARRAY16..=ARRAY32 => 2 << (marker - ARRAY16),
        MAP16..=MAP32 => 2 << (marker - MAP16),
        _ => 0,
    }
}

/// The marker that LLVM writes for a value.
pub(super) fn shortest_marker(document: &Document, value: Value) -> u8 {
    let step = |number: u64| {
        u8::from(number > 0xff) + u8::from(number > 0xffff) + u8::from(number > 0xffff_ffff)
    };
    let collection = |fixed: u8, wide: u8, count: u32| {
        if count < 16 {
            fixed | count as u8
        } else {
            wide + u8::from(count > 0xffff)
        }
    };
    match value {
        Value::Empty | Value::Nil | Value::Raw(_) => NIL,
        Value::Boolean(flag) => FALSE + u8::from(flag),
        Value::Unsigned(number @ ..128) => number as u8,
        Value::Unsigned(number) => UINT8 + step(number),
        Value::Negative(number @ -32..) => number as u8,
        Value::Negative(number) => INT8 + step((!number as u64) << 1),
        Value::Float(number)
            if (f64::from(f32::MIN_POSITIVE)..=f64::from(f32::MAX)).contains(&number.abs()) =>
        {
            FLOAT32
        }
        Value::Float(_) => FLOAT64,
        Value::Text(span) => match document.bytes(span).len() {
            length @ ..32 => FIXSTR | length as u8,
            length => STR8 + step(length as u64),
        },
        Value::List(children) => collection(FIXARRAY, ARRAY16, children.count),
        Value::Map(children) => collection(FIXMAP, MAP16, children.count / 2),
    }
}

/// Whether a value can be written with this marker.
pub(super) fn fits(document: &Document, value: Value, marker: u8) -> bool {
    let bits = 8 * argument_size(marker) as u32;
    let below = |number: u64, bits: u32| number.checked_shr(bits).unwrap_or(0) == 0;
    match (value, marker) {
        (Value::Unsigned(number), UINT8..=UINT64) => below(number, bits),
        (Value::Unsigned(number), INT8..=INT64) => below(number, bits - 1),
        (Value::Negative(number), INT8..=INT64) => below(!number as u64, bits - 1),
        (Value::Float(number), FLOAT32) => {
            let narrow = number as f32;
            narrow.is_finite() == number.is_finite() && (narrow == 0.0) == (number == 0.0)
        }
        (Value::Float(_), FLOAT64) => true,
        (Value::Text(span), FIXSTR) => document.bytes(span).len() < 32,
        (Value::Text(span), STR8..=STR32) => below(document.bytes(span).len() as u64, bits),
        (Value::List(children), ARRAY16 | ARRAY32) => below(children.count.into(), bits),
        (Value::Map(children), MAP16 | MAP32) => below((children.count / 2).into(), bits),
        _ => false,
    }
}

/// Reads a note that is exactly one value.
pub(crate) fn read(bytes: &[u8]) -> Result<Document<'_>> {
    match read_prefix(bytes, MAX_NESTING)? {
        document if document.rest.is_empty() => Ok(document),
        _ => Err(Error::new("there are bytes after the MessagePack value")),
    }
}

/// Reads one value, which other bytes may follow.
pub(crate) fn read_prefix(bytes: &[u8], limit: usize) -> Result<Document<'_>> {
    read_prefix_past(bytes, limit, None)
}

/// The same, but if the value is a map that has the `known` entry, that entry's value is passed over and left empty.
pub(crate) fn read_prefix_past<'a>(
    bytes: &'a [u8],
    limit: usize,
    known: Option<Entry>,
) -> Result<Document<'a>> {
    let mut reader = Reader {
        document: Document::new(bytes)?,
        at: 0,
        limit,
        known,
    };
    reader.document.root = reader.value(1)?;
    reader.document.rest = &bytes[reader.at..];
    Ok(reader.document)
}

/// A key of a map, and the bytes of its value.
pub(crate) type Entry<'k> = (&'k str, &'k [u8]);

/// For a small map whose first value is a list under `key`, all in their shortest forms: the bytes before the list,
/// the number of its items, and the bytes from the first one on.
pub(crate) fn leading_list<'a>(bytes: &'a [u8], key: &str) -> Option<(&'a [u8], u32, &'a [u8])> {
    let (head, list) = bytes.split_at_checked(2 + key.len())?;
    let is_small_map = (FIXMAP + 1..FIXARRAY).contains(&head[0]);
    (is_small_map && head[1] == FIXSTR | key.len() as u8 && head.ends_with(key.as_bytes()))
        .then_some(())?;
    match *list {
        [marker @ FIXARRAY..FIXSTR, ref items @ ..] => {
            Some((head, (marker - FIXARRAY).into(), items))
        }
        [ARRAY16, a, b, ref items @ ..] if a > 0 || b >= 16 => {
            Some((head, u32::from_be_bytes([0, 0, a, b]), items))
        }
        [ARRAY32, a, b, c, d, ref items @ ..] if a | b > 0 => {
            Some((head, u32::from_be_bytes([a, b, c, d]), items))
        }
        _ => None,
    }
}

struct Reader<'a, 'k> {
    document: Document<'a>,
    at: usize,
    limit: usize,
    known: Option<Entry<'k>>,
}

impl<'a> Reader<'a, '_> {
    fn take(&mut self, count: u64) -> Result<&'a [u8]> {
        let rest = &self.document.source[self.at..];
        let bytes = usize::try_from(count)
            .ok()
            .and_then(|count| rest.get(..count));
        let bytes = bytes.ok_or_else(|| Error::new("the MessagePack metadata is cut short"))?;
        self.at += bytes.len();
        Ok(bytes)
    }

    /// Most values are small numbers and short strings, which have one form only.
    #[inline(always)]
    fn value(&mut self, depth: usize) -> Result<Id> {
        let start = self.at;
        let (value, size) = match self.document.source[start..] {
            [number @ ..FIXMAP, ..] => (Value::Unsigned(number.into()), 1),
            [marker @ FIXSTR..NIL, ref rest @ ..]
                if let length = usize::from(marker - FIXSTR)
                    && length <= rest.len() =>
            {
                (
                    Value::Text(self.document.span(start + 1, start + 1 + length)),
                    1 + length,
                )
            }
            _ => return self.any_value(depth),
        };
        self.at += size;
        Ok(self.document.add(value, start))
    }

    fn any_value(&mut self, depth: usize) -> Result<Id> {
        let start = self.at;
        let marker = self.take(1)?[0];
        let size = argument_size(marker);
        let argument = self
            .take(size as u64)?
            .iter()
            .fold(0, |number, &byte| number << 8 | u64::from(byte));
        let count = |mask: u8| {
            if size == 0 {
                u64::from(marker & mask)
            } else {
                argument
            }
        };
        let value = match marker {
            ..FIXMAP => Value::Unsigned(marker.into()),
            FIXMAP..FIXARRAY | MAP16 | MAP32 => {
                Value::Map(self.children(2 * count(15), depth, depth == 1)?)
            }
            FIXARRAY..FIXSTR | ARRAY16 | ARRAY32 => {
                Value::List(self.children(count(15), depth, false)?)
            }
            FIXSTR..NIL | STR8..=STR32 => {
                let length = self.take(count(31))?.len();
                Value::Text(self.document.span(self.at - length, self.at))
            }
            NIL => Value::Nil,
            FALSE | TRUE => Value::Boolean(marker == TRUE),
            FLOAT32 | FLOAT64 => match if marker == FLOAT32 {
                f32::from_bits(argument as u32).into()
            } else {
                f64::from_bits(argument)
            } {
                number if number.is_nan() => self.raw(start, 0)?,
                number => Value::Float(number),
            },
            UINT8..=UINT64 => Value::Unsigned(argument),
            INT8..=INT64 => match (argument << (64 - 8 * size)) as i64 >> (64 - 8 * size) {
                number @ ..0 => Value::Negative(number),
                number => Value::Unsigned(number as u64),
            },
            BIN8..=BIN32 => self.raw(start, argument)?,
            EXT8..=EXT32 => self.raw(start, argument + 1)?,
            FIXEXT1..=FIXEXT16 => self.raw(start, (1 << (marker - FIXEXT1)) + 1)?,
            0xe0.. => Value::Negative((marker as i8).into()),
            0xc1 => {
                return Err(Error::new(format!(
                    "byte {start} of the metadata is not MessagePack"
                )));
            }
        };
        let id = self.document.add(value, start);
        if size > 0
            && !matches!(value, Value::Raw(_))
            && shortest_marker(&self.document, value) != marker
        {
            self.document[id].tag = Tag::Marker(marker);
        }
        Ok(id)
    }

    fn raw(&mut self, start: usize, length: u64) -> Result<Value> {
        self.take(length)?;
        Ok(Value::Raw(self.document.span(start, self.at)))
    }

    /// After a key: passes over its value, if the two are the known entry.
    fn pass_known_value(&mut self) -> bool {
        let document = &self.document;
        let is_here = |(key, value): &Entry| {
            document.text(document.last_id()) == Some(key.as_bytes())
                && document.source[self.at..].starts_with(value)
        };
        let found = self.known.filter(is_here);
        self.at += found.map_or(0, |(_, value)| value.len());
        found.is_some()
    }

    fn children(&mut self, count: u64, depth: usize, is_outer_map: bool) -> Result<Children> {
        if depth > self.limit {
            return Err(too_deep(self.limit));
        }
        let mut children = Children::default();
        for index in 0..count {
            let child = match is_outer_map && index % 2 == 1 && self.pass_known_value() {
                true => self.document.add(Value::Empty, self.at),
                false => self.value(depth + 1)?,
            };
            self.document.link(&mut children, child);
        }
        Ok(children)
    }
}

/// The order of keys in LLVM's notes: by type, then by value.
pub(crate) fn compare_keys(document: &Document, left: Id, right: Id) -> Ordering {
    let rank = |value| match value {
        Value::Negative(_) => 0,
        Value::Unsigned(_) => 1,
        Value::Nil | Value::Empty => 2,
        Value::Boolean(_) => 3,
        Value::Float(_) => 4,
        Value::Text(_) => 5,
        Value::Raw(_) => 6,
        Value::List(_) | Value::Map(_) => 7,
    };
    match (document[left].value, document[right].value) {
        (Value::Text(a), Value::Text(b)) | (Value::Raw(a), Value::Raw(b)) => {
            document.bytes(a).cmp(document.bytes(b))
        }
        (Value::Unsigned(a), Value::Unsigned(b)) => a.cmp(&b),
        (Value::Negative(a), Value::Negative(b)) => a.cmp(&b),
        (Value::Boolean(a), Value::Boolean(b)) => a.cmp(&b),
        (Value::Float(a), Value::Float(b)) => a.total_cmp(&b),
        (a, b) => rank(a).cmp(&rank(b)),
    }
}

/// How the keys of a map are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum KeyOrder {
    /// As LLVM does. A key that is there twice is an error.
    #[default]
    Sorted,
    AsWritten,
}

pub(crate) fn write(document: &Document, order: KeyOrder) -> Result<Vec<u8>> {
    let mut writer = Writer {
        document,
        order,
        out: Vec::with_capacity(document.source.len()),
        entries: Vec::with_capacity(32),
    };
    writer.value(document.root)?;
    Ok(writer.out)
}

struct Writer<'a> {
    document: &'a Document<'a>,
    order: KeyOrder,
    out: Vec<u8>,
    /// The entries of all open maps, the innermost last.
    entries: Vec<(Id, Id)>,
}

impl Writer<'_> {
    /// Most values are small numbers and short strings.
    #[inline(always)]
    fn value(&mut self, id: Id) -> Result<()> {
        match (self.document[id].value, self.document[id].tag) {
            (Value::Unsigned(number @ ..128), Tag::None) => self.out.push(number as u8),
            (Value::Text(span), Tag::None)
                if let text = self.document.bytes(span)
                    && text.len() < 32 =>
            {
                self.out.push(FIXSTR | text.len() as u8);
                self.out.extend_from_slice(text);
            }
            _ => return self.any_value(id),
        }
        Ok(())
    }

    fn any_value(&mut self, id: Id) -> Result<()> {
        let document = self.document;
        let value = document[id].value;
        let marker = match document[id].tag {
            Tag::Marker(marker) if !fits(document, value, marker) => {
                return Err(document
                    .error(
                        id,
                        format!("{} does not fit its tag", document.describe(id)),
                    )
                    .help("remove the tag"));
            }
            Tag::Marker(marker) if marker != FIXSTR => marker,
            _ => shortest_marker(document, value),
        };
        let argument = match value {
            Value::Raw(span) => {
                self.out.extend_from_slice(document.bytes(span));
                return Ok(());
            }
            Value::Empty | Value::Nil | Value::Boolean(_) => 0,
            Value::Unsigned(number) => number,
            Value::Negative(number) => number as u64,
            Value::Float(number) if marker == FLOAT32 => (number as f32).to_bits().into(),
            Value::Float(number) => number.to_bits(),
            Value::Text(span) => document.bytes(span).len() as u64,
            Value::List(children) => children.count.into(),
            Value::Map(children) => (children.count / 2).into(),
        };
        self.out.push(marker);
        if let size @ 1.. = argument_size(marker) {
            self.out
                .extend_from_slice(&argument.to_be_bytes()[8 - size..]);
        }
        match value {
            Value::Text(span) => self.out.extend_from_slice(document.bytes(span)),
            Value::List(_) => document.items(id).try_for_each(|item| self.value(item))?,
            Value::Map(_) => self.map(id)?,
            _ => {}
        }
        Ok(())
    }

    fn map(&mut self, id: Id) -> Result<()> {
        let document = self.document;
        let base = self.entries.len();
        self.entries.extend(document.entries(id));
        let entries = &mut self.entries[base..];
        let compare = |left: &(Id, Id), right: &(Id, Id)| compare_keys(document, left.0, right.0);
        if self.order == KeyOrder::Sorted
            && !entries.is_sorted_by(|left, right| compare(left, right).is_lt())
        {
            entries.sort_by(compare);
            if let Some(pair) = entries
                .windows(2)
                .find(|pair| compare(&pair[0], &pair[1]).is_eq())
            {
                return Err(repeated_key(document, pair[1].0));
            }
        }
        for index in base..self.entries.len() {
            let (key, value) = self.entries[index];
            self.value(key)?;
            self.value(value)?;
        }
        self.entries.truncate(base);
        Ok(())
    }
}

#[cold]
pub(super) fn repeated_key(document: &Document, key: Id) -> Error {
    document.error(
        key,
        format!(
            "{} is given twice as a key of this map",
            document.describe(key)
        ),
    )
}
