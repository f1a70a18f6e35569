//! Notes as `llvm-readelf --notes` lists them.

use std::io::Write;

use super::*;
use crate::metadata::document::{Document, Id, Value};
use crate::metadata::scalar::guess;
use crate::metadata::v2_text::{VALUE_COLUMN, push_string};
use crate::metadata::{MAX_NESTING, msgpack};
use crate::text::{push_hex_bytes, push_str};

impl Note<'_> {
    /// Appends the note's row of the table, and its contents below that.
    pub fn list(&self, out: &mut Vec<u8>) {
        let (owner, size) = (String::from_utf8_lossy(self.name), self.desc.len());
        push_str(out, &format!("  {owner:<20} {size:#010x}\t"));
        match self.description() {
            Some((name, meaning)) => push_str(out, &format!("{name} ({meaning})\n")),
            None => push_str(out, &format!("Unknown note type: ({:#010x})\n", self.kind)),
        }
        if (self.name, self.kind) == BUILD_ID {
            push_str(out, "    Build ID: ");
            push_hex_bytes(out, &self.desc);
        } else if let (Some((_, meaning)), Some(text)) = (self.description(), self.contents()) {
            push_str(out, &format!("    {meaning}:\n        "));
            out.extend(text);
        } else if size > 0 {
            push_str(out, "   description data:");
            for byte in self.desc.iter() {
                out.push(b' ');
                push_hex_bytes(out, &[*byte]);
            }
        } else {
            return;
        }
        out.push(b'\n');
    }

    fn description(&self) -> Option<(&str, &str)> {
        Some(match (self.name, self.kind) {
            (AMD, VERSION) => (
                "NT_AMD_HSA_CODE_OBJECT_VERSION",
                "AMD HSA Code Object Version",
            ),
            (AMD, HSAIL) => ("NT_AMD_HSA_HSAIL", "AMD HSA HSAIL Properties"),
            (AMD, ISA_VERSION) => ("NT_AMD_HSA_ISA_VERSION", "AMD HSA ISA Version"),
            (AMD, V2_METADATA) => ("NT_AMD_HSA_METADATA", "AMD HSA Metadata"),
            (AMD, ISA_NAME) => ("NT_AMD_HSA_ISA_NAME", "AMD HSA ISA Name"),
            (AMD, PAL_REGISTERS) => ("NT_AMD_PAL_METADATA", "AMD PAL Metadata"),
            (AMDGPU, METADATA) => ("NT_AMDGPU_METADATA", "AMDGPU Metadata"),
            BUILD_ID => ("NT_GNU_BUILD_ID", "unique build ID bitstring"),
            _ => return None,
        })
    }

    fn contents(&self) -> Option<Vec<u8>> {
        let desc = &self.desc[..];
        let text = match self.payload() {
            None if (self.name, self.kind) == (AMD, HSAIL) => {
                let (major, minor, [profile, model, rounding]) =
                    (word(desc, 0)?, word(desc, 4)?, desc[8..].first_chunk()?);
                format!(
                    "[HSAIL Major: {major}, HSAIL Minor: {minor}, Profile: {profile}, Machine Model: {model}, \
                     Default Float Round: {rounding}]"
                )
            }
            Some(Payload::Version) => {
                format!("[Major: {}, Minor: {}]", word(desc, 0)?, word(desc, 4)?)
            }
            Some(Payload::IsaVersion) => {
                let [major, minor, stepping] = [word(desc, 4)?, word(desc, 8)?, word(desc, 12)?];
                let mut names = desc[16..]
                    .split(|&byte| byte == 0)
                    .map(String::from_utf8_lossy);
                let (vendor, architecture) = (names.next()?, names.next()?);
                format!(
                    "[Vendor: {vendor}, Architecture: {architecture}, Major: {major}, Minor: {minor}, Stepping: {stepping}]"
                )
            }
            Some(Payload::PalRegisters) => {
                let pair = |at| Some(format!("[{}: {}]", word(desc, at)?, word(desc, at + 4)?));
                (0..desc.len())
                    .step_by(8)
                    .map(pair)
                    .collect::<Option<_>>()?
            }
            // LLVM takes the last byte for a NUL.
            Some(Payload::V2Metadata) => return Some(desc.split_last()?.1.to_vec()),
            Some(Payload::IsaName) => return Some(desc.to_vec()),
            Some(Payload::MessagePack) => {
                let document = msgpack::read_prefix(desc, MAX_NESTING).ok()?;
                let mut out = b"---".to_vec();
                push_value(&document, document.root, 0, None, &mut out);
                push_str(&mut out, "...\n");
                return Some(out);
            }
            _ => return None,
        };
        Some(text.into())
    }
}

const HSAIL: u32 = 2;
const BUILD_ID: (&[u8], u32) = (b"GNU", 3);

/// Writes what follows a dash or, with the `padding` that a scalar gets after it, a key.
fn push_value(
    document: &Document,
    id: Id,
    indent: usize,
    padding: Option<usize>,
    out: &mut Vec<u8>,
) {
    let mut entries: Vec<(Id, Id)> = document.entries(id).collect();
    entries.sort_by(|a, b| msgpack::compare_keys(document, a.0, b.0));
    let items = document.items(id).map(|item| (None, item));
    let mut children = items
        .chain(entries.into_iter().map(|(key, value)| (Some(key), value)))
        .peekable();
    if children.peek().is_none() {
        out.resize(out.len() + padding.unwrap_or(1), b' ');
        push_scalar(document, id, out);
        return out.push(b'\n');
    }
    let mut follows_dash = padding.is_none() && indent > 0;
    out.push(if follows_dash { b' ' } else { b'\n' });
    for (key, value) in children {
        if !std::mem::take(&mut follows_dash) {
            out.resize(out.len() + indent, b' ');
        }
        let start = out.len();
        match key {
            Some(key) => {
                push_scalar(document, key, out);
                out.push(b':');
            }
            None => out.push(b'-'),
        }
        let padding = key.map(|_| VALUE_COLUMN.saturating_sub(out.len() - start).max(1));
        push_value(document, value, indent + 2, padding, out);
    }
}

fn push_scalar(document: &Document, id: Id, out: &mut Vec<u8>) {
    let written = match document[id].value {
        Value::Empty | Value::Nil => write!(out, "!nil ''"),
        Value::Boolean(flag) => write!(out, "{flag}"),
        Value::Unsigned(number) => write!(out, "{number}"),
        Value::Negative(number) => write!(out, "{number}"),
        Value::Float(number) => {
            let text = format!("{number:.6e}");
            match text
                .split_once('e')
                .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
            {
                Some((digits, power)) => write!(out, "{digits}e{power:+03}"),
                None => write!(out, "{text}"),
            }
        }
        Value::Text(span) | Value::Raw(span) => {
            let text = document.bytes(span);
            if text.is_empty() || guess(text).is_some() {
                push_str(out, "!str ");
            }
            return push_string(out, text);
        }
        Value::List(_) => write!(out, "[]"),
        Value::Map(_) => write!(out, "{{}}"),
    };
    written.expect("a vector takes any write");
}
