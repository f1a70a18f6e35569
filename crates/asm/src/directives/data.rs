//! Directives that put bytes into the current section: numbers, strings, filling, alignment and files.

use std::ops::Range;

use wavesmith_object::RelocationKind;
use wavesmith_object::elf::SHF_EXECINSTR;

use crate::diagnostic::{Help, Result, error, suggestion};
use crate::expr::Value;
use crate::finish::{Field, Fixup};
use crate::numbers::{does_not_fit, fits, push_leb128};
use crate::scan::Cursor;
use crate::sections::{Filler, GapKind};
use crate::unit::Unit;

impl Unit<'_, '_> {
    #[inline]
    pub fn emit(&mut self, bytes: &[u8]) {
        self.row_for_data();
        self.scope.sections.out().data.extend_from_slice(bytes);
    }

    #[inline(always)]
    pub(super) fn integers(&mut self, cursor: &mut Cursor, size: u8) -> Result {
        self.list(
            cursor,
            #[inline(always)]
            |this, cursor| match !this.scope.printer.is_listing()
                && this.plain_integers(cursor, size)
            {
                true => Ok(()),
                false => this.integer(cursor, size),
            },
        )
    }

    fn integer(&mut self, cursor: &mut Cursor, size: u8) -> Result {
        let start = cursor.start();
        let value = match self.scope.known_distance(cursor) {
            Some(distance) => Value::Constant(distance),
            None => self.scope.parse_expression(cursor, false)?,
        };
        let number = match value {
            Value::Constant(number) => fitting(number, size, start..cursor.at)?,
            Value::Late(expression) => {
                let site = self.input.site(start);
                self.add_fixup(
                    self.scope.sections.here(),
                    Field::Data(size),
                    expression,
                    site,
                );
                0
            }
        };
        if self.scope.printer.is_listing() {
            let text = self.scope.text_of(value);
            self.scope.printer.integer(size, &text);
        }
        self.emit(&number.to_le_bytes()[..size.into()]);
        Ok(())
    }

    /// Stores the items at the cursor that are plain numbers which fit, as in a table. Returns whether the list
    /// ends with them; if not, the cursor is at the next item.
    #[inline(always)]
    fn plain_integers(&mut self, cursor: &mut Cursor, size: u8) -> bool {
        self.row_for_data();
        let (data, mut ahead) = (&mut self.scope.sections.out().data, *cursor);
        while ahead.next_byte().is_ascii_digit() {
            let number = ahead.short_integer();
            let is_last = ahead.peek() != b',';
            if is_last && !ahead.at_end() || !fits(number, u32::from(size) * 8) {
                break;
            }
            data.extend_from_slice(&number.to_le_bytes());
            data.truncate(data.len() - 8 + usize::from(size));
            ahead.at += usize::from(!is_last);
            cursor.at = ahead.at;
            if is_last {
                return true;
            }
        }
        false
    }

    pub(super) fn octa(&mut self, cursor: &mut Cursor) -> Result {
        if !cursor.next_byte().is_ascii_digit() {
            return Err(cursor.expected("a plain number"));
        }
        self.emit(&cursor.integer()?.to_le_bytes());
        Ok(())
    }

    pub(super) fn real(&mut self, cursor: &mut Cursor, size: u8) -> Result {
        let start = cursor.start();
        let negative = !cursor.eat(b'+') && cursor.eat(b'-');
        cursor.next_byte();
        let mut ahead = *cursor;
        let word = ahead.word();
        // LLVM's NaN has every payload bit set.
        let (single, double) = if let Some(real) = cursor.real() {
            (real.single(), real.double())
        } else if let Ok(whole) = word.to_string().parse::<u128>() {
            (whole as f32, whole as f64)
        } else if word.is("inf") || word.is("infinity") {
            (f32::INFINITY, f64::INFINITY)
        } else if word.is("nan") {
            (f32::from_bits(u32::MAX >> 1), f64::from_bits(u64::MAX >> 1))
        } else {
            return Err(cursor.expected("a floating-point number"));
        };
        cursor.at = cursor.at.max(ahead.at);
        let infinite = if size == 4 {
            single.is_infinite()
        } else {
            double.is_infinite()
        };
        if infinite && !word.text[0].is_ascii_alphabetic() {
            return Err(error(
                start..cursor.at,
                format!("this number is too large for {} bits", size * 8),
            ));
        }
        let bits = if size == 4 {
            single.to_bits().into()
        } else {
            double.to_bits()
        };
        self.emit(&(bits | u64::from(negative) << (size * 8 - 1)).to_le_bytes()[..size.into()]);
        Ok(())
    }

    pub(super) fn string(&mut self, cursor: &mut Cursor, terminated: bool) -> Result {
        self.row_for_data();
        let data = &mut self.scope.sections.out().data;
        cursor.append_string(data)?;
        while !terminated && cursor.next_byte() == b'"' {
            cursor.append_string(data)?;
        }
        data.extend(terminated.then_some(0));
        Ok(())
    }

    pub(super) fn base64(&mut self, cursor: &mut Cursor) -> Result {
        const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        let text = cursor.quoted()?;
        let digits = text
            .text
            .strip_suffix(b"==")
            .or(text.text.strip_suffix(b"="))
            .unwrap_or(text.text);
        let values: Option<Vec<usize>> = digits
            .iter()
            .map(|&digit| memchr::memchr(digit, DIGITS))
            .collect();
        let values = values
            .filter(|_| text.text.len() % 4 == 0)
            .ok_or_else(|| text.error("this is not base64"))?;
        for group in values.chunks(4) {
            let bits = group
                .iter()
                .fold(0, |bits, &value| bits << 6 | value as u32)
                << (6 * (4 - group.len()));
            self.emit(&bits.to_be_bytes()[1..group.len()]);
        }
        Ok(())
    }

    pub(super) fn leb128(&mut self, cursor: &mut Cursor, signed: bool) -> Result {
        let start = cursor.start();
        let value = match self.scope.known_distance(cursor) {
            Some(distance) => Value::Constant(distance),
            None => self.scope.expression(cursor)?,
        };
        match self.scope.fold(value) {
            Value::Constant(number) => {
                self.row_for_data();
                push_leb128(&mut self.scope.sections.out().data, number, signed, 0);
            }
            value => self.gap(GapKind::Leb128 { value, signed }, start),
        }
        Ok(())
    }

    fn gap(&mut self, kind: GapKind, at: usize) {
        let site = self.input.site(at);
        self.scope.sections.add_gap(kind, site);
    }

    /// The optional `, VALUE` that says what to fill with.
    fn pattern(&mut self, cursor: &mut Cursor, size: u8) -> Result<Option<Filler>> {
        if !cursor.eat(b',') || cursor.next_byte() == b',' {
            return Ok(None);
        }
        let start = cursor.at;
        // LLVM takes the low four bytes of a value, whatever the size.
        let number = self.scope.constant(cursor)?;
        if size > 4 && u32::try_from(number).is_err() {
            return Err(error(
                start..cursor.at,
                format!("{number:#x} does not fit the 32 bits that a filling value has"),
            )
            .help("use `.rept` around `.quad`"));
        }
        let value = fitting(number, size.max(1), start..cursor.at)? as u64;
        Ok(Some(Filler::Pattern { value, size }))
    }

    pub(super) fn space(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let count = self.scope.expression(cursor)?;
        let span = start..cursor.at;
        let filler = self.pattern(cursor, 1)?.unwrap_or(Filler::ZEROS);
        self.repeat_filler(count, filler, span)
    }

    pub(super) fn fill_directive(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let count = self.scope.expression(cursor)?;
        let span = start..cursor.at;
        let size = match cursor.eat(b',') {
            true => self.scope.constant_in(cursor, 0..=8, "the size")? as u8,
            false => 1,
        };
        // Units without bytes have no value.
        let filler = (self.pattern(cursor, size)?)
            .filter(|_| size > 0)
            .unwrap_or(Filler::Pattern { value: 0, size });
        match self.scope.fold(count) {
            Value::Constant(..0) => {
                self.input
                    .warn(error(span, "the count is negative, so nothing is filled"));
                Ok(())
            }
            count => {
                if matches!(count, Value::Constant(1..)) {
                    self.row_for_data();
                }
                self.repeat_filler(count, filler, span)
            }
        }
    }

    pub(super) fn repeated_value(
        &mut self,
        cursor: &mut Cursor,
        size: u8,
        has_value: bool,
    ) -> Result {
        let start = cursor.start();
        let count = self.scope.expression(cursor)?;
        let span = start..cursor.at;
        let filler = if has_value {
            self.pattern(cursor, size)?
        } else {
            None
        };
        self.repeat_filler(
            count,
            filler.unwrap_or(Filler::Pattern { value: 0, size }),
            span,
        )
    }

    fn repeat_filler(&mut self, count: Value, filler: Filler, span: Range<usize>) -> Result {
        match self.scope.fold(count) {
            Value::Constant(count @ ..0) => Err(error(
                span,
                format!("the count is {count}, but has to be at least 0"),
            )),
            Value::Constant(count) => {
                self.pad((count as u64).saturating_mul(filler.unit()), filler, span)
            }
            count => {
                self.gap(GapKind::Fill { count, filler }, span.start);
                Ok(())
            }
        }
    }

    /// Refuses `length` more bytes if they would take the section, or all sections together, past the limit.
    #[inline(always)]
    pub fn make_room(&mut self, length: u64, stored: bool, span: Range<usize>) -> Result {
        match self.has_room(length) {
            true => Ok(()),
            false => self.check_limits(length, stored, span),
        }
    }

    /// Whether so many more bytes are within the limits, whatever section they are for.
    #[inline(always)]
    pub fn has_room(&self, length: u64) -> bool {
        let sections = &self.scope.sections;
        let everything = sections.stored() + sections[sections.current()].zeros;
        everything.saturating_add(length) <= self.options.limits.section_size
    }

    #[inline(never)]
    fn check_limits(&mut self, length: u64, stored: bool, span: Range<usize>) -> Result {
        let (limits, sections) = (&self.options.limits, &self.scope.sections);
        let (part, name) = (&sections[sections.current()], || sections.current_name());
        let total = sections
            .stored()
            .saturating_add(if stored { length } else { 0 });
        (limits.check_section(part.size().saturating_add(length), stored, name, &span))
            .and_then(|()| limits.check_total(total, &span))
            .inspect_err(|_| self.input.stop())
    }

    pub fn pad(&mut self, length: u64, filler: Filler, span: Range<usize>) -> Result {
        let has_contents = self.scope.sections.current_section().has_contents();
        let stored = has_contents || matches!(filler, Filler::Pattern { value: 1.., .. });
        self.make_room(length, stored, span.clone())?;
        let out = self.scope.sections.out();
        match filler {
            _ if !stored => out.zeros += length,
            _ if out.data.try_reserve(length as usize).is_ok() => {
                filler.write(length as usize, &mut out.data)
            }
            _ => {
                return Err(error(
                    span,
                    format!("there is not enough memory for {length} more bytes"),
                ));
            }
        }
        Ok(())
    }

    pub(super) fn align_directive(&mut self, cursor: &mut Cursor, power: bool, unit: u8) -> Result {
        let start = cursor.start();
        let to = match power {
            true if cursor.at_end() => 1,
            true => 1 << self.scope.constant_in(cursor, 0..=31, "the power of two")?,
            false => self.alignment(cursor, 0)?.max(1),
        };
        let span = start..cursor.at;
        let is_code = self.scope.sections.current_section().attributes.flags & SHF_EXECINSTR != 0;
        let default = if is_code { Filler::Nops } else { Filler::ZEROS };
        let filler = self.pattern(cursor, unit)?.unwrap_or(default);
        let most = match cursor.eat(b',') {
            true => self
                .scope
                .constant_in(cursor, 1..=i64::MAX, "the most bytes to fill")?,
            false => u64::MAX,
        };
        self.align(to, most, filler, span)
    }

    /// An alignment in bytes, of at least `least`.
    pub(super) fn alignment(&mut self, cursor: &mut Cursor, least: i64) -> Result<u64> {
        let start = cursor.start();
        let bytes = self
            .scope
            .constant_in(cursor, least..=1 << 31, "the alignment")?;
        match bytes.count_ones() {
            0 | 1 => Ok(bytes),
            _ => Err(error(
                start..cursor.at,
                format!("the alignment {bytes} is not a power of two"),
            )),
        }
    }

    pub fn align(&mut self, to: u64, most: u64, filler: Filler, span: Range<usize>) -> Result {
        let section = self.scope.sections.current_section();
        section.align = section.align.max(to);
        let Some(offset) = self.scope.sections.known_offset() else {
            self.gap(GapKind::Align { to, most, filler }, span.start);
            return Ok(());
        };
        let length = crate::finish::padding(offset, to, most);
        filler.check_padding(length, span.clone())?;
        self.pad(length, filler, span)
    }

    pub(super) fn org(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let target = self.scope.expression(cursor)?;
        let filler = self.pattern(cursor, 1)?.unwrap_or(Filler::ZEROS);
        self.move_to(target, filler, start);
        Ok(())
    }

    pub(super) fn move_to(&mut self, target: Value, filler: Filler, at: usize) {
        self.gap(GapKind::Org { target, filler }, at);
    }

    pub(super) fn incbin(&mut self, cursor: &mut Cursor) -> Result {
        let (written, name) = super::file_name(cursor)?;
        let file = self.input.load(&name, written)?;
        let mut bytes = &file.contents[..];
        if cursor.eat(b',') && cursor.next_byte() != b',' {
            bytes = &bytes[self.scope.constant_in(
                cursor,
                0..=bytes.len() as i64,
                "the count of bytes to skip",
            )? as usize..];
        }
        if cursor.eat(b',') {
            let count = self.scope.constant_in(cursor, 0..=i64::MAX, "the count")?;
            bytes = &bytes[..count.min(bytes.len() as u64) as usize];
        }
        self.make_room(bytes.len() as u64, true, written.span())?;
        self.emit(bytes);
        Ok(())
    }

    pub(super) fn reloc(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let offset = self.scope.expression(cursor)?;
        cursor.expect(b',')?;
        let kind = match cursor.next_byte() {
            // `dis` writes the number of a type that has no name.
            b'0'..=b'9' => RelocationKind(self.scope.constant_in(
                cursor,
                0..=u32::MAX.into(),
                "the type",
            )? as u32),
            _ => named_relocation(cursor)?,
        };
        let target = match cursor.eat(b',') {
            true => self.scope.expression(cursor)?,
            false => Value::Constant(0),
        };
        self.scope.list_symbols(target);
        let (within, site) = (self.scope.sections.current(), self.input.site(start));
        self.fixups.push(Fixup::Relocation {
            within,
            offset,
            kind,
            target,
            site,
        });
        Ok(())
    }
}

fn named_relocation(cursor: &mut Cursor) -> Result<RelocationKind> {
    let name = cursor.name("the name of a relocation")?;
    let kind = match name.text {
        b"BFD_RELOC_NONE" => Some(RelocationKind::NONE),
        b"BFD_RELOC_32" => Some(RelocationKind::ABS32),
        b"BFD_RELOC_64" => Some(RelocationKind::ABS64),
        _ => RelocationKind::from_name(&name.to_string()),
    };
    kind.ok_or_else(|| {
        let names = (0..32).filter_map(|number| RelocationKind(number).name());
        name.error(format!("unknown relocation `{name}`"))
            .maybe_help(suggestion(name.text, names.map(str::as_bytes)))
    })
}

#[inline]
fn fitting(number: i64, size: u8, span: Range<usize>) -> Result<i64> {
    let bits = u32::from(size) * 8;
    match fits(number, bits) {
        true => Ok(number),
        false => Err(error(span, does_not_fit(number, bits))),
    }
}
