//! Holding a document against its schema.

use super::document::{Document, Id, Value};
use super::msgpack::repeated_key;
use super::scalar;
use super::schema::{Key, Need, Schema, Type};
use crate::{Error, Result};
use wavesmith_text::nearest;

/// How many edits from a key of the schema an unknown key is taken for a slip.
const SLIP: usize = 2;
/// A generator repeats its slip in every kernel, and the first few say it all.
const MAX_WARNINGS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// For source: a string that spells a value of the wanted type becomes that value, and slips get a warning.
    Convert,
    /// For a note: every value must have its type already.
    Strict,
    /// As `Strict`, and nothing that llvm-mc 22 refuses.
    Portable,
}

/// Returns the warnings, or the first error.
pub(crate) fn validate(document: &mut Document, schema: &Schema, mode: Mode) -> Result<Vec<Error>> {
    let root = document.root;
    let mut validator = Validator {
        document,
        open: schema.open,
        mode,
        warnings: Vec::new(),
    };
    validator.value(root, &schema.root, "")?;
    Ok(validator.warnings)
}

struct Validator<'d, 'a> {
    document: &'d mut Document<'a>,
    open: bool,
    mode: Mode,
    warnings: Vec<Error>,
}

fn subject(name: &str) -> String {
    if name.is_empty() {
        "the metadata".into()
    } else {
        format!("`{name}`")
    }
}

impl Validator<'_, '_> {
    fn convert(&mut self, id: Id, parse: fn(&[u8]) -> Option<Value>) -> Value {
        if let Some(value) = self
            .document
            .text(id)
            .filter(|_| self.mode == Mode::Convert)
            .and_then(parse)
        {
            self.document[id].value = value;
        }
        self.document[id].value
    }

    /// `name` is the key that the value, or the list that it is in, belongs to.
    fn value(&mut self, id: Id, kind: &Type, name: &str) -> Result<()> {
        let value = self.document[id].value;
        let right = match *kind {
            Type::Any => true,
            Type::Text => matches!(value, Value::Text(_)),
            Type::IntegerOrBoolean if matches!(value, Value::Boolean(_)) => {
                self.mode != Mode::Portable
            }
            Type::Integer | Type::IntegerOrBoolean => matches!(
                self.convert(id, scalar::integer),
                Value::Unsigned(_) | Value::Negative(_)
            ),
            Type::UpTo(max) => {
                matches!(self.convert(id, scalar::integer), Value::Unsigned(number) if number <= max)
            }
            Type::Boolean => matches!(self.convert(id, scalar::boolean), Value::Boolean(_)),
            Type::OneOf(words) => self
                .document
                .text(id)
                .is_some_and(|text| words.iter().any(|word| word.as_bytes() == text)),
            Type::Tuple(count) if matches!(value, Value::List(items) if items.count == count) => {
                return self.items(id, &Type::Integer, name);
            }
            Type::List(item) if matches!(value, Value::List(_) | Value::Empty) => {
                return self.items(id, item, name);
            }
            Type::Map(keys) if matches!(value, Value::Map(_) | Value::Empty) => {
                return self.map(id, keys, name);
            }
            // A key without a value has become an empty list, which a map of free keys can be.
            Type::Map([]) => matches!(value, Value::List(items) if items.count == 0),
            Type::Tuple(_) | Type::List(_) | Type::Map(_) => false,
        };
        if right {
            Ok(())
        } else {
            Err(self.mismatch(id, kind, name))
        }
    }

    fn items(&mut self, list: Id, kind: &Type, name: &str) -> Result<()> {
        let mut item = self.document.first_item(list);
        while let Some(id) = item {
            self.value(id, kind, name)?;
            item = self.document.next(id);
        }
        Ok(())
    }

    fn map(&mut self, map: Id, keys: &[Key], name: &str) -> Result<()> {
        let mut seen = 0u64;
        let mut unknown = Vec::new();
        let mut entry = self.document.first_entry(map);
        while let Some((key, value)) = entry {
            let text = self.document.text(key).unwrap_or_default();
            // The last byte tells most keys of one length apart, without a call.
            let is_it = |known: &Key| {
                let name = known.name.as_bytes();
                name.len() == text.len() && name.last() == text.last() && name == text
            };
            match keys.iter().position(is_it) {
                Some(index) if seen >> index & 1 != 0 => {
                    return Err(repeated_key(self.document, key));
                }
                Some(index) => {
                    seen |= 1 << index;
                    self.value(value, &keys[index].kind, keys[index].name)?;
                }
                None if self.mode == Mode::Convert || !self.open => unknown.push(key),
                None => {}
            }
            entry = self.document.next_entry((key, value));
        }
        let absent = || {
            keys.iter()
                .enumerate()
                .filter(move |(index, _)| seen >> index & 1 == 0)
                .map(|(_, key)| key)
        };
        for key in unknown {
            let written = String::from_utf8_lossy(self.document.text(key).unwrap_or_default());
            let meant = nearest(&written, absent().map(|key| key.name), SLIP);
            let is_fatal = !self.open
                || absent().any(|key| Some(key.name) == meant && key.need == Need::Required);
            if !is_fatal && (meant.is_none() || self.warnings.len() == MAX_WARNINGS) {
                continue;
            }
            let error = self.document.error(
                key,
                format!(
                    "{} is not a key of {}",
                    self.document.describe(key),
                    subject(name)
                ),
            );
            let error = error.suggest(&written, absent().map(|key| key.name));
            if is_fatal {
                return Err(error);
            }
            self.warnings.push(error);
        }
        let missing: Vec<String> = absent()
            .filter(|key| key.need == Need::Required)
            .map(|key| format!("`{}`", key.name))
            .collect();
        match missing.len() {
            0 => Ok(()),
            count => {
                let entry = if name.is_empty() || name.ends_with("Props") {
                    ""
                } else {
                    "this entry of "
                };
                let plural = if count > 1 { "s" } else { "" };
                Err(self.document.error(
                    map,
                    format!(
                        "{entry}{} lacks the key{plural} {}",
                        subject(name),
                        missing.join(", ")
                    ),
                ))
            }
        }
    }

    #[cold]
    fn mismatch(&self, id: Id, kind: &Type, name: &str) -> Error {
        let (found, subject) = (self.document.describe(id), subject(name));
        let wanted = match *kind {
            Type::OneOf(words) => {
                let error = self
                    .document
                    .error(id, format!("{found} is not a value of {subject}"));
                let written = String::from_utf8_lossy(self.document.text(id).unwrap_or_default());
                return error
                    .help(format!("the values are {}", words.join(", ")))
                    .suggest(&written, words.iter().copied());
            }
            Type::Any | Type::Text => "a string".into(),
            Type::Integer | Type::IntegerOrBoolean => "an integer".into(),
            Type::UpTo(max) => format!("an integer from 0 to {max}"),
            Type::Boolean => "`true` or `false`".into(),
            Type::Tuple(count) => format!("a list of {count} integers"),
            Type::List(_) => "a list".into(),
            Type::Map(_) => "a map of keys and values".into(),
        };
        let error = self
            .document
            .error(id, format!("{subject} takes {wanted}, not {found}"));
        match (kind, self.document[id].value) {
            (
                Type::Text,
                Value::Boolean(_) | Value::Unsigned(_) | Value::Negative(_) | Value::Float(_),
            ) => error.help("write `!str` before it; quotes alone do not make a string here"),
            (Type::Integer, Value::Text(_)) => {
                error.help("metadata is YAML, and does not evaluate symbols or expressions")
            }
            _ => error,
        }
    }
}
