//! Labels, assignments, and the directives that give a symbol its attributes.

use wavesmith_abi::Hardware;
use wavesmith_object::elf::*;

use crate::diagnostic::{Error, Help, Result, error};
use crate::expr::Value;
use crate::scan::{Cursor, Word};
use crate::sections::{Attributes, Filler};
use crate::symbols::{Definition, Presence, SymbolId};
use crate::unit::Unit;

/// From the weakest to the strongest: a later `.type` does not weaken an earlier one.
const TYPES: [(&str, &str, u8); 5] = [
    ("notype", "STT_NOTYPE", STT_NOTYPE),
    ("object", "STT_OBJECT", STT_OBJECT),
    ("common", "STT_COMMON", STT_OBJECT),
    ("function", "STT_FUNC", STT_FUNC),
    ("tls_object", "STT_TLS", STT_TLS),
];

impl Unit<'_, '_> {
    /// The symbol for a definition that may be made only once.
    pub(super) fn fresh_symbol(&mut self, name: Word) -> Result<SymbolId> {
        let mut symbol = self.scope.symbol(name.text);
        if self.scope.symbols[symbol].presence == Presence::Section {
            symbol = self.scope.symbols.supersede(symbol);
        } else if self.scope.symbols[symbol].is_defined() {
            return Err(self.already_defined(name, symbol));
        }
        self.scope.symbols[symbol].site = Some(self.input.site(name.start));
        self.scope.symbols[symbol].list();
        Ok(symbol)
    }

    #[cold]
    fn already_defined(&mut self, name: Word, symbol: SymbolId) -> Error {
        let error = name.error(format!("`{name}` is already defined"));
        let here = self.input.site(name.start);
        match self.scope.symbols[symbol].site {
            Some(first) if first.offset == here.offset => error.help(
                "each use of a macro or round of a repeat defines it again; \
                 put `\\@` or `\\+` in the name, or use a numeric label",
            ),
            Some(first) => error.help(format!(
                "the first definition is at {}",
                self.input.sources.location(first.offset, None)
            )),
            None => error.help("it has a value from `.set` or from the command line"),
        }
    }

    pub fn label(&mut self, name: Word) -> Result<SymbolId> {
        if name.text == b"." {
            return Err(name.error("`.` is the current position, and cannot be a label"));
        }
        let symbol = self.fresh_symbol(name)?;
        self.scope.place_label(symbol);
        self.describe_label(symbol, name.start);
        if !self.scope.hindsight.wave_sizes.is_empty()
            && let Some(&size) = self.scope.hindsight.wave_sizes.get(name.text)
        {
            self.scope.machine.set_wave_size(size);
        }
        Ok(symbol)
    }

    /// `1:`, which `1b` and `1f` refer to.
    pub fn numeric_label_definition(&mut self, cursor: &mut Cursor) -> Result {
        let mut ahead = *cursor;
        let number = std::str::from_utf8(ahead.word().text)
            .ok()
            .and_then(|digits| digits.parse().ok());
        let Some(number) = number.filter(|_| ahead.eat(b':')) else {
            return Err(self.input.not_a_statement(cursor));
        };
        *cursor = ahead;
        let awaited = self
            .scope
            .symbols
            .numeric
            .entry(number)
            .or_default()
            .next
            .take();
        let symbol = awaited.unwrap_or_else(|| self.scope.symbols.anonymous(Definition::Undefined));
        self.scope.symbols.numeric.entry(number).or_default().last = Some(symbol);
        self.scope.place_label(symbol);
        Ok(())
    }

    pub fn define_from_options(&mut self, name: &str, value: i64) {
        let symbol = self.scope.symbol(name.as_bytes());
        self.scope.symbols[symbol].definition = Definition::Constant(value);
        self.scope.symbols[symbol].list();
        if self.scope.printer.is_listing() {
            self.scope
                .printer
                .assignment(name.as_bytes(), value.to_string().as_bytes());
        }
    }

    #[inline]
    pub(super) fn set(&mut self, cursor: &mut Cursor, is_final: bool) -> Result {
        let name = cursor.name("the name of a symbol")?;
        let value = cursor
            .expect(b',')
            .and_then(|()| self.scope.parse_expression(cursor, false));
        self.assign(name, value, is_final)
    }

    /// `NAME = VALUE`, after the `=`.
    #[inline]
    pub fn assignment(&mut self, cursor: &mut Cursor, name: Word) -> Result {
        let value = self.scope.parse_expression(cursor, false);
        self.assign(name, value, false)?;
        cursor.expect_end()
    }

    /// A counter in a loop takes the first branch, which only stores the value.
    #[inline(always)]
    fn assign(&mut self, name: Word, value: Result<Value>, is_final: bool) -> Result {
        if name.text == b"." {
            return self.assign_position(name, value?);
        }
        let symbol = self.scope.symbol(name.text);
        if let (Ok(Value::Constant(number)), false) =
            (&value, is_final || self.scope.printer.is_listing())
            && let entry = &mut self.scope.symbols[symbol]
            && matches!(entry.definition, Definition::Constant(_))
            && !entry.captured
            && !entry.is_final
        {
            entry.definition = Definition::Constant(*number);
            entry.list();
            self.scope.symbols.changes += 1;
            return Ok(());
        }
        match value {
            Ok(value) => self.assign_anew(name, symbol, value, is_final),
            Err(error) => {
                if !self.scope.symbols[symbol].is_defined() {
                    self.scope.symbols[symbol].definition = Definition::Broken;
                }
                Err(error)
            }
        }
    }

    fn list_assignment(&mut self, name: Word, value: Value) {
        if self.scope.printer.is_listing() {
            let text = self.scope.text_of(value);
            self.scope.printer.assignment(name.text, &text);
        }
    }

    #[cold]
    fn assign_position(&mut self, dot: Word, value: Value) -> Result {
        self.list_assignment(dot, value);
        self.move_to(value, Filler::ZEROS, dot.start);
        Ok(())
    }

    fn assign_anew(
        &mut self,
        name: Word,
        mut symbol: SymbolId,
        value: Value,
        is_final: bool,
    ) -> Result {
        self.list_assignment(name, value);
        self.scope.symbols.changes += u64::from(self.scope.symbols[symbol].is_defined());
        let entry = &self.scope.symbols[symbol];
        let may_change = !is_final && !entry.is_final;
        match entry.definition {
            Definition::Undefined | Definition::Broken => {}
            Definition::Counter(counter) => {
                let count = match self.scope.fold(value) {
                    Value::Constant(count) => u16::try_from(count).ok(),
                    Value::Late(_) => None,
                };
                let count = count.ok_or_else(|| {
                    name.error(format!(
                        "`{name}` counts registers, and needs a constant from 0 to 65535"
                    ))
                })?;
                self.scope.set_count(counter, count);
                self.scope.symbols[symbol].list();
                return Ok(());
            }
            Definition::Constant(_) | Definition::Alias(_) if may_change && !entry.captured => {}
            Definition::Constant(_) | Definition::Alias(_) if may_change => {
                symbol = self.scope.symbols.supersede(symbol)
            }
            _ if entry.presence == Presence::Section => {
                symbol = self.scope.symbols.supersede(symbol)
            }
            _ => return Err(self.already_defined(name, symbol)),
        }
        self.scope.list_symbols(value);
        let (definition, site) = match value {
            Value::Constant(number) => (Definition::Constant(number), None),
            Value::Late(expression) => (
                Definition::Alias(self.scope.expressions.add_alias(expression)),
                Some(self.input.site(name.start)),
            ),
        };
        let entry = &mut self.scope.symbols[symbol];
        (entry.definition, entry.site, entry.is_final) = (definition, site, is_final);
        entry.list();
        Ok(())
    }

    /// Reads a name, and puts its symbol in the symbol table.
    pub(super) fn listed_symbol<'t>(
        &mut self,
        cursor: &mut Cursor<'t>,
    ) -> Result<(Word<'t>, SymbolId)> {
        let name = cursor.name("the name of a symbol")?;
        let mut symbol = self.scope.symbol(name.text);
        if self.scope.symbols[symbol].presence == Presence::Section {
            symbol = self.scope.symbols.supersede(symbol);
            self.scope.symbols[symbol].definition = Definition::Undefined;
        }
        self.scope.symbols[symbol].list();
        Ok((name, symbol))
    }

    pub(super) fn binding(&mut self, cursor: &mut Cursor, binding: u8) -> Result {
        let (name, symbol) = self.listed_symbol(cursor)?;
        let word = |binding| match binding {
            STB_LOCAL => "local",
            STB_GLOBAL => "global",
            _ => "weak",
        };
        let Some(before) = self.scope.symbols[symbol]
            .binding
            .replace(binding)
            .filter(|&before| before != binding)
        else {
            return Ok(());
        };
        let change = name.error(format!(
            "`{name}` is already {}, and this makes it {}",
            word(before),
            word(binding)
        ));
        if binding != STB_WEAK {
            return Err(change);
        }
        self.input.warn(change);
        Ok(())
    }

    pub(super) fn visibility(&mut self, cursor: &mut Cursor, visibility: u8) -> Result {
        let (_, symbol) = self.listed_symbol(cursor)?;
        self.scope.symbols[symbol].visibility = visibility;
        Ok(())
    }

    pub(super) fn symbol_type(&mut self, cursor: &mut Cursor) -> Result {
        let (_, symbol) = self.listed_symbol(cursor)?;
        cursor.eat(b',');
        cursor.at += usize::from(matches!(cursor.next_byte(), b'@' | b'%' | b'#'));
        let name = cursor.name("a type such as `@function`")?;
        let Some(rank) = TYPES
            .iter()
            .position(|(short, long, _)| name.is(short) || name.is(long))
        else {
            return Err(name
                .error(format!("unknown symbol type `{name}`"))
                .help(format!(
                    "the types are @{}",
                    TYPES.map(|row| row.0).join(", @")
                )));
        };
        let kind = &mut self.scope.symbols[symbol].kind;
        if TYPES
            .iter()
            .position(|row| row.2 == *kind)
            .is_some_and(|before| before < rank)
        {
            *kind = TYPES[rank].2;
        }
        Ok(())
    }

    pub(super) fn symbol_size(&mut self, cursor: &mut Cursor) -> Result {
        let symbol = self.scope.symbol(cursor.name("the name of a symbol")?.text);
        cursor.expect(b',')?;
        let start = cursor.start();
        self.scope.symbols[symbol].size = Some(Box::new((
            self.scope.expression(cursor)?,
            self.input.site(start),
        )));
        Ok(())
    }

    /// `NAME, SIZE`, for a symbol whose space the linker finds.
    fn sized_symbol<'t>(&mut self, cursor: &mut Cursor<'t>, most: i64) -> Result<(Word<'t>, u64)> {
        let name = cursor.name("the name of a symbol")?;
        cursor.expect(b',')?;
        Ok((name, self.scope.constant_in(cursor, 0..=most, "the size")?))
    }

    /// Such a symbol may be declared again in the same way.
    fn declare(&mut self, name: Word, size: u64, definition: Definition) -> Result<SymbolId> {
        let (known, size) = (self.scope.symbol(name.text), Value::Constant(size as i64));
        if self.scope.symbols[known].definition == definition
            && self.scope.symbols[known]
                .size
                .as_ref()
                .is_some_and(|known| known.0 == size)
        {
            return Ok(known);
        }
        let (symbol, site) = (self.fresh_symbol(name)?, self.input.site(name.start));
        let entry = &mut self.scope.symbols[symbol];
        (entry.definition, entry.kind, entry.size) =
            (definition, STT_OBJECT, Some(Box::new((size, site))));
        Ok(symbol)
    }

    pub(super) fn common(&mut self, cursor: &mut Cursor, local: bool) -> Result {
        let (name, size) = self.sized_symbol(cursor, i64::MAX)?;
        let align = if cursor.eat(b',') {
            1 << self
                .scope
                .constant_in(cursor, 0..=31, "the alignment's power of two")?
        } else {
            1
        };
        let symbol = self.declare(name, size, Definition::Common { align })?;
        if !local && self.scope.symbols[symbol].binding != Some(STB_LOCAL) {
            return Ok(());
        }
        self.scope.symbols[symbol].binding = Some(STB_LOCAL);
        let part = self.plain_section(".bss", Attributes::usual_for(".bss"), name.start);
        self.within(part, |this| {
            this.align(align, u64::MAX, Filler::ZEROS, name.span())?;
            this.scope.symbols[symbol].definition = Definition::Label(this.scope.sections.here());
            this.pad(size, Filler::ZEROS, name.span())
        })
    }

    pub(super) fn hsa_kernel(&mut self, cursor: &mut Cursor) -> Result {
        let (_, symbol) = self.listed_symbol(cursor)?;
        self.scope.symbols[symbol].kind = STT_AMDGPU_HSA_KERNEL;
        self.scope.machine.assume_version_2();
        self.scope.machine.registers = Default::default();
        Ok(())
    }

    pub(super) fn lds(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let most = Hardware::of(&self.scope.machine.require_target(start..start + 1)?).max_lds;
        let (name, size) = self.sized_symbol(cursor, most.into())?;
        let align = if cursor.eat(b',') {
            self.alignment(cursor, 1)?
        } else {
            4
        };
        if align == 1 << 31 {
            return Err(error(
                start..cursor.at,
                "the alignment has to be less than 2 GiB",
            ));
        }
        // The declaration alone does not put it in the symbol table.
        let symbol = self.scope.symbol(name.text);
        let presence = self.scope.symbols[symbol].presence;
        self.declare(name, size, Definition::Lds { align })?;
        self.scope.symbols[symbol].presence = presence;
        Ok(())
    }

    pub(super) fn address_significant(&mut self, cursor: &mut Cursor, with_symbol: bool) -> Result {
        let name = with_symbol
            .then(|| cursor.name("the name of a symbol"))
            .transpose()?;
        let symbol = name.map(|name| self.scope.symbol(name.text));
        self.significant_symbols
            .get_or_insert_default()
            .extend(symbol);
        Ok(())
    }
}
