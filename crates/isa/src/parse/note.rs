//! The `;@` note after an instruction: bits that its syntax cannot say, and rules that it breaks.

use super::cursor::{Cursor, Result};
use crate::print::Line;
use crate::rules::Rules;
use crate::tables::{self, ShapeParts};
use crate::{Inst, operand};
use wavesmith_isa_tables::{Field, Trait};

#[derive(Default)]
pub struct Note {
    /// Where it starts in the text.
    pub start: usize,
    /// `FIELD=VALUE`: the bits of a field that the text does not say.
    pub fields: Vec<(&'static str, u32)>,
    /// `breaks=RULE`
    pub waived: Rules,
    /// `encoding=NAME`: not the encoding that the text alone would get.
    pub encoding: Option<&'static str>,
    /// `literal_high=VALUE`: the unused upper half of a 16-bit literal.
    pub literal_high: Option<u16>,
    /// `literal_size=4` or `8`: not the size that the operand and the value would give the literal.
    pub literal_size: Option<u32>,
}

/// The fields that a note can name on this instruction.
pub fn noted_fields(inst: &Inst) -> impl Iterator<Item = (&'static str, Field)> + use<> {
    let encoding = inst.shape().encoding();
    let own = &encoding.fields.of(tables::fields())[..encoding.own_fields as usize];
    let further = if inst.is(Trait::Image) { 12 } else { 0 };
    let own = own
        .iter()
        .map(|field| (tables::text(field.name), field.field));
    own.chain(operand::image::further_address_fields(inst).take(further))
}

impl Note {
    /// Reads the words after `;@`, up to the end of the line or a plain comment.
    #[cold]
    pub fn read(&mut self, cursor: &mut Cursor) -> Result<()> {
        self.start = cursor.at;
        cursor.at += 2;
        while !cursor.at_end() {
            let (start, key) = (cursor.at, cursor.word());
            if !cursor.eat(b'=') {
                return Err(cursor.error_at(start, "a note is made of `key=value` words"));
            }
            let at = cursor.here();
            let word = &cursor.text[cursor.span_at(at)];
            match key {
                b"breaks" => {
                    let known = || Rules::ALL.names().collect::<Vec<_>>().join(", ");
                    let unknown =
                        || cursor.error_at(at, format!("unknown rule; the rules are {}", known()));
                    self.waived.add(Rules::named(word).ok_or_else(unknown)?);
                    cursor.at += word.len();
                }
                b"encoding" => {
                    let mut names = tables::encodings()
                        .iter()
                        .map(|encoding| tables::text(encoding.name));
                    let name = names.find(|name| name.as_bytes() == word);
                    self.encoding =
                        Some(name.ok_or_else(|| cursor.error_at(at, "unknown encoding"))?);
                    cursor.at += word.len();
                }
                b"literal_high" => {
                    self.literal_high = Some(cursor.integer_in(0, 0xffff, "half a literal")? as u16)
                }
                b"literal_size" => {
                    let size = u32::try_from(cursor.integer()?)
                        .ok()
                        .filter(|size| matches!(size, 4 | 8));
                    self.literal_size = Some(
                        size.ok_or_else(|| cursor.error_at(at, "a literal has 4 or 8 bytes"))?,
                    );
                }
                _ => {
                    let fields = tables::fields()
                        .iter()
                        .map(|field| tables::text(field.name));
                    let name = fields
                        .chain(operand::image::ADDRESS_FIELDS)
                        .find(|name| name.as_bytes() == key);
                    let key = String::from_utf8_lossy(key);
                    let name = name.ok_or_else(|| {
                        cursor.error_at(start, format!("unknown key `{key}` in a note"))
                    })?;
                    self.fields
                        .push((name, cursor.integer_in(0, u32::MAX, "a field")?));
                }
            }
        }
        Ok(())
    }

    /// Appends ` ;@` and the words, if there are any.
    pub fn print(&self, line: &mut Line) {
        let mut started = false;
        let mut key = |line: &mut Line, key: &str| {
            line.str(if std::mem::replace(&mut started, true) {
                " "
            } else {
                " ;@ "
            });
            line.str(key);
            line.byte(b'=');
        };
        let literal = self.literal_high.map(|high| ("literal_high", high.into()));
        let size = self.literal_size.map(|size| ("literal_size", size));
        for (name, value) in self.fields.iter().copied().chain(literal).chain(size) {
            key(line, name);
            if value < 10 {
                line.decimal(value)
            } else {
                line.hex(value.into())
            }
        }
        let rules = self.waived.names().map(|rule| ("breaks", rule));
        for (name, word) in self
            .encoding
            .map(|name| ("encoding", name))
            .into_iter()
            .chain(rules)
        {
            key(line, name);
            line.str(word);
        }
    }
}
