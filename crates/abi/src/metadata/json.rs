//! A whole metadata note as JSON, unknown keys included.

use super::document::{Document, Id, Value};
use super::schema::{EARLY_V2, RUNTIME, V2};
use super::validate::{Mode, validate};
use super::view::{Format, parse};
use crate::text::{push_decimal, push_hex_bytes, push_signed, push_str};
use crate::{Note, Result};

impl Note<'_> {
    /// The metadata as JSON text, or `None` if this is another kind of note.
    ///
    /// Keys become strings, binary values hexadecimal strings, and infinities `null`.
    pub fn metadata_json(&self) -> Result<Option<String>> {
        let Some((format, mut document)) = parse(self)? else {
            return Ok(None);
        };
        // YAML scalars get their types from the first schema that fits. Where none does, some stay strings.
        let schemas = match format {
            Format::V2 => &[V2, EARLY_V2][..],
            Format::Runtime => &[RUNTIME],
            Format::Hsa | Format::Pal => &[],
        };
        schemas
            .iter()
            .any(|schema| validate(&mut document, schema, Mode::Convert).is_ok());
        let mut out = Vec::with_capacity(2 * self.desc.len());
        push_value(&document, document.root, &mut out);
        Ok(Some(String::from_utf8_lossy(&out).into_owned()))
    }
}

fn push_value(document: &Document, id: Id, out: &mut Vec<u8>) {
    match document[id].value {
        Value::Boolean(flag) => push_str(out, if flag { "true" } else { "false" }),
        Value::Unsigned(number) => push_decimal(out, number),
        Value::Negative(number) => push_signed(out, number),
        Value::Float(number) if number.is_finite() => push_str(out, &format!("{number:?}")),
        Value::Empty | Value::Nil | Value::Float(_) => push_str(out, "null"),
        Value::Text(span) => push_string(document.bytes(span), out),
        Value::Raw(span) => {
            out.push(b'"');
            push_hex_bytes(out, document.bytes(span));
            out.push(b'"');
        }
        Value::List(_) => {
            out.push(b'[');
            for (index, item) in document.items(id).enumerate() {
                out.extend((index > 0).then_some(b','));
                push_value(document, item, out);
            }
            out.push(b']');
        }
        Value::Map(_) => {
            out.push(b'{');
            for (index, (key, value)) in document.entries(id).enumerate() {
                out.extend((index > 0).then_some(b','));
                push_key(document, key, out);
                out.push(b':');
                push_value(document, value, out);
            }
            out.push(b'}');
        }
    }
}

fn push_key(document: &Document, key: Id, out: &mut Vec<u8>) {
    match document[key].value {
        Value::Text(_) | Value::Raw(_) => push_value(document, key, out),
        Value::List(_) | Value::Map(_) => push_string(document.describe(key).as_bytes(), out),
        _ => {
            out.push(b'"');
            push_value(document, key, out);
            out.push(b'"');
        }
    }
}

fn push_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            ..b' ' => {
                push_str(out, "\\u00");
                push_hex_bytes(out, &[byte]);
            }
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}
