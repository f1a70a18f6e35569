//! Labels, assignments, and the directives that give a symbol its attributes.

use wavesmith_abi::Hardware;
use wavesmith_object::elf::*;

use crate::assembler::Assembler;
use crate::diagnostic::{Error, Help, Result, error};
use crate::expr::Value;
use crate::scan::{Cursor, Word};
use crate::sections::{Attributes, Filler};
use crate::symbols::{Definition, Presence, SymbolId};

/// From the weakest to the strongest: a later `.type` does not weaken an earlier one.
const TYPES: [(&str, &str, u8); 5] = [
    ("notype", "STT_NOTYPE", STT_NOTYPE),
    ("object", "STT_OBJECT", STT_OBJECT),
    ("common", "STT_COMMON", STT_OBJECT),
    ("function", "STT_FUNC", STT_FUNC),
    ("tls_object", "STT_TLS", STT_TLS),
];

impl Assembler<'_, '_> {
    /// The symbol for a definition that may be made only once.
    pub(super) fn fresh_symbol(&mut self, name: Word) -> Result<SymbolId> {
        let mut symbol = self.symbol(name.text);
        if self.symbols[symbol].presence == Presence::Section {
            symbol = self.symbols.supersede(symbol);
        } else if self.symbols[symbol].is_defined() {
            return Err(self.already_defined(name, symbol));
        }
        self.symbols[symbol].site = Some(self.site(name.start));
        self.symbols[symbol].list();
        Ok(symbol)
    }

    #[cold]
    fn already_defined(&mut self, name: Word, symbol: SymbolId) -> Error {
        let error = name.error(format!("`{name}` is already defined"));
        let here = self.site(name.start);
        match self.symbols[symbol].site {
            Some(first) if first.offset == here.offset => error.help(
                "each use of a macro or round of a repeat defines it again; \
                 put `\\@` or `\\+` in the name, or use a numeric label",
            ),
            Some(first) => error.help(format!(
                "the first definition is at {}",
                self.sources.location(first.offset, None)
            )),
            None => error.help("it has a value from `.set` or from the command line"),
        }
    }

    pub fn label(&mut self, name: Word) -> Result {
        if name.text == b"." {
            return Err(name.error("`.` is the current position, and cannot be a label"));
        }
        let symbol = self.fresh_symbol(name)?;
        self.place_label(symbol);
        self.describe_label(symbol, name.start);
        if !self.attempt.wave_sizes.is_empty()
            && let Some(&size) = self.attempt.wave_sizes.get(name.text)
        {
            self.machine.set_wave_size(size);
        }
        self.watch_label(name, symbol)
    }

    fn place_label(&mut self, symbol: SymbolId) {
        self.symbols[symbol].definition = Definition::Label(self.sections.here());
        self.list_label(symbol);
    }

    /// A label without a name, for `.`.
    pub fn label_here(&mut self) -> SymbolId {
        let symbol = self.symbols.anonymous(Definition::Undefined);
        self.place_label(symbol);
        symbol
    }

    /// `1:`, which `1b` and `1f` refer to.
    pub fn numeric_label_definition(&mut self, cursor: &mut Cursor) -> Result {
        let mut ahead = *cursor;
        let number = std::str::from_utf8(ahead.word().text)
            .ok()
            .and_then(|digits| digits.parse().ok());
        let Some(number) = number.filter(|_| ahead.eat(b':')) else {
            return Err(self.not_a_statement(cursor));
        };
        *cursor = ahead;
        let awaited = self.symbols.numeric.entry(number).or_default().next.take();
        let symbol = awaited.unwrap_or_else(|| self.symbols.anonymous(Definition::Undefined));
        self.symbols.numeric.entry(number).or_default().last = Some(symbol);
        self.place_label(symbol);
        Ok(())
    }

    pub fn define_from_options(&mut self, name: &str, value: i64) {
        let symbol = self.symbol(name.as_bytes());
        self.symbols[symbol].definition = Definition::Constant(value);
        self.symbols[symbol].list();
        if self.is_listing() {
            self.list_assignment(
                Word {
                    text: name.as_bytes(),
                    start: 0,
                },
                Value::Constant(value),
            );
        }
    }

    #[inline]
    pub(super) fn set(&mut self, cursor: &mut Cursor, is_final: bool) -> Result {
        let name = cursor.name("the name of a symbol")?;
        let value = cursor
            .expect(b',')
            .and_then(|()| self.parse_expression(cursor, false));
        self.assign(name, value, is_final)
    }

    /// `NAME = VALUE`, after the `=`.
    #[inline]
    pub fn assignment(&mut self, cursor: &mut Cursor, name: Word) -> Result {
        if self.is_in_kernel_code() {
            return self.kernel_code_field(cursor, name);
        }
        if self.block.is_some() && name.text.starts_with(b".amdhsa_") {
            return Err(self.assigned_field(name));
        }
        let value = self.parse_expression(cursor, false);
        self.assign(name, value, false)?;
        cursor.expect_end()
    }

    /// A counter in a loop takes the first branch, which only stores the value.
    #[inline(always)]
    fn assign(&mut self, name: Word, value: Result<Value>, is_final: bool) -> Result {
        if let (Ok(Value::Constant(number)), false) = (&value, is_final || self.is_listing())
            && let Some(symbol) = self.symbols.find(name.text)
            && let entry = &mut self.symbols[symbol]
            && matches!(entry.definition, Definition::Constant(_))
            && !entry.captured
            && !entry.is_final
        {
            entry.definition = Definition::Constant(*number);
            entry.list();
            self.symbols.changes += 1;
            return Ok(());
        }
        match value {
            Ok(value) => self.assign_anew(name, value, is_final),
            Err(error) => {
                let symbol = self.symbol(name.text);
                if !self.symbols[symbol].is_defined() {
                    self.symbols[symbol].definition = Definition::Broken;
                }
                Err(error)
            }
        }
    }

    fn assign_anew(&mut self, name: Word, value: Value, is_final: bool) -> Result {
        if self.is_listing() {
            self.list_assignment(name, value);
        }
        if name.text == b"." {
            self.move_to(value, Filler::ZEROS, name.start);
            return Ok(());
        }
        let mut symbol = self.symbol(name.text);
        self.symbols.changes += u64::from(self.symbols[symbol].is_defined());
        let entry = &self.symbols[symbol];
        let may_change = !is_final && !entry.is_final;
        match entry.definition {
            Definition::Undefined | Definition::Broken => {}
            Definition::Counter(counter) => {
                let count = match self.fold(value) {
                    Value::Constant(count) => u16::try_from(count).ok(),
                    Value::Late(_) => None,
                };
                let count = count.ok_or_else(|| {
                    name.error(format!(
                        "`{name}` counts registers, and needs a constant from 0 to 65535"
                    ))
                })?;
                self.set_count(counter, count);
                self.symbols[symbol].list();
                return Ok(());
            }
            Definition::Constant(_) | Definition::Alias(_) if may_change && !entry.captured => {}
            Definition::Constant(_) | Definition::Alias(_) if may_change => {
                symbol = self.symbols.supersede(symbol)
            }
            _ if entry.presence == Presence::Section => symbol = self.symbols.supersede(symbol),
            _ => return Err(self.already_defined(name, symbol)),
        }
        self.list_symbols(value);
        let (definition, site) = match value {
            Value::Constant(number) => (Definition::Constant(number), None),
            Value::Late(expression) => (
                Definition::Alias(self.expressions.add_alias(expression)),
                Some(self.site(name.start)),
            ),
        };
        let entry = &mut self.symbols[symbol];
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
        let mut symbol = self.symbol(name.text);
        if self.symbols[symbol].presence == Presence::Section {
            symbol = self.symbols.supersede(symbol);
            self.symbols[symbol].definition = Definition::Undefined;
        }
        self.symbols[symbol].list();
        Ok((name, symbol))
    }

    pub(super) fn binding(&mut self, cursor: &mut Cursor, binding: u8) -> Result {
        let (name, symbol) = self.listed_symbol(cursor)?;
        let word = |binding| match binding {
            STB_LOCAL => "local",
            STB_GLOBAL => "global",
            _ => "weak",
        };
        let Some(before) = self.symbols[symbol]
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
        self.warn(change);
        Ok(())
    }

    pub(super) fn visibility(&mut self, cursor: &mut Cursor, visibility: u8) -> Result {
        let (_, symbol) = self.listed_symbol(cursor)?;
        self.symbols[symbol].visibility = visibility;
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
        let kind = &mut self.symbols[symbol].kind;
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
        let symbol = self.symbol(cursor.name("the name of a symbol")?.text);
        cursor.expect(b',')?;
        let start = cursor.start();
        self.symbols[symbol].size = Some(Box::new((self.expression(cursor)?, self.site(start))));
        Ok(())
    }

    /// `NAME, SIZE`, for a symbol whose space the linker finds.
    fn sized_symbol<'t>(&mut self, cursor: &mut Cursor<'t>, most: i64) -> Result<(Word<'t>, u64)> {
        let name = cursor.name("the name of a symbol")?;
        cursor.expect(b',')?;
        Ok((name, self.constant_in(cursor, 0..=most, "the size")?))
    }

    /// Such a symbol may be declared again in the same way.
    fn declare(&mut self, name: Word, size: u64, definition: Definition) -> Result<SymbolId> {
        let (known, size) = (self.symbol(name.text), Value::Constant(size as i64));
        if self.symbols[known].definition == definition
            && self.symbols[known]
                .size
                .as_ref()
                .is_some_and(|known| known.0 == size)
        {
            return Ok(known);
        }
        let (symbol, site) = (self.fresh_symbol(name)?, self.site(name.start));
        let entry = &mut self.symbols[symbol];
        (entry.definition, entry.kind, entry.size) =
            (definition, STT_OBJECT, Some(Box::new((size, site))));
        Ok(symbol)
    }

    pub(super) fn common(&mut self, cursor: &mut Cursor, local: bool) -> Result {
        let (name, size) = self.sized_symbol(cursor, i64::MAX)?;
        let align = if cursor.eat(b',') {
            1 << self.constant_in(cursor, 0..=31, "the alignment's power of two")?
        } else {
            1
        };
        let symbol = self.declare(name, size, Definition::Common { align })?;
        if !local && self.symbols[symbol].binding != Some(STB_LOCAL) {
            return Ok(());
        }
        self.symbols[symbol].binding = Some(STB_LOCAL);
        let part = self.plain_section(".bss", Attributes::usual_for(".bss"), name.start);
        self.within(part, |this| {
            this.align(align, u64::MAX, Filler::ZEROS, name.span())?;
            this.symbols[symbol].definition = Definition::Label(this.sections.here());
            this.pad(size, Filler::ZEROS, name.span())
        })
    }

    pub(super) fn lds(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let most = Hardware::of(&self.require_target(start..start + 1)?).max_lds;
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
        let symbol = self.symbol(name.text);
        let presence = self.symbols[symbol].presence;
        self.declare(name, size, Definition::Lds { align })?;
        self.symbols[symbol].presence = presence;
        Ok(())
    }

    pub(super) fn address_significant(&mut self, cursor: &mut Cursor, with_symbol: bool) -> Result {
        let name = with_symbol
            .then(|| cursor.name("the name of a symbol"))
            .transpose()?;
        let symbol = name.map(|name| self.symbol(name.text));
        self.significant_symbols
            .get_or_insert_default()
            .extend(symbol);
        Ok(())
    }
}
