//! Reads an expression by precedence climbing.

use super::formula::Term;
use super::functions::Function;
use super::{Binary, Dependence, ExprId, Node, Problem, SPECIFIERS, Specifier, Unary, Value};
use crate::diagnostic::{Error, Help, Result, already_reported, error, suggestion};
use crate::macros::Recalled;
use crate::scan::{Cursor, Word, in_name, starts_name};
use crate::scope::Scope;
use crate::symbols::{Definition, SymbolId};

/// A constant, or `None` when the operand is the last nodes of the store.
type Operand = Option<i64>;

impl Scope<'_> {
    /// An expression of a directive.
    #[inline]
    pub fn expression(&mut self, cursor: &mut Cursor) -> Result<Value> {
        let start = cursor.start();
        let value = self.parse_expression(cursor, false)?;
        if self.printer.is_echoing() {
            self.printer.echo_as(start..cursor.at, self.text_of(value));
        }
        Ok(value)
    }

    /// An expression of a directive that has to have its value now.
    #[inline]
    pub fn constant(&mut self, cursor: &mut Cursor) -> Result<i64> {
        let start = cursor.start();
        let value = match self.parse_expression(cursor, false)? {
            Value::Constant(value) => value,
            Value::Late(expression) => self.demand(expression, cursor.text, start..cursor.at)?,
        };
        if self.printer.is_echoing() {
            self.printer
                .echo_as(start..cursor.at, value.to_string().into());
        }
        Ok(value)
    }

    /// A constant within bounds; `what` names it in the error.
    pub fn constant_in(
        &mut self,
        cursor: &mut Cursor,
        range: std::ops::RangeInclusive<i64>,
        what: &str,
    ) -> Result<u64> {
        let start = cursor.start();
        let value = self.constant(cursor)?;
        if range.contains(&value) {
            return Ok(value as u64);
        }
        let allowed = match *range.end() {
            i64::MAX => format!("at least {}", range.start()),
            most => format!("from {} to {most}", range.start()),
        };
        Err(error(
            start..cursor.at,
            format!("{what} is {value}, but has to be {allowed}"),
        ))
    }

    /// Reads `END-START` if that is all that is left of a statement, and both labels are placed. Debug information
    /// is full of these. Gives `None` for a listing, which has to show the names.
    #[inline]
    pub fn known_distance(&self, cursor: &mut Cursor) -> Option<i64> {
        let mut ahead = *cursor;
        let end = ahead.word().text;
        if ahead.peek() != b'-' || self.printer.is_listing() {
            return None;
        }
        ahead.at += 1;
        let (start, after) = (ahead.word().text, ahead.at);
        let place = |name: &[u8]| match name.starts_with(b".L") {
            true => self.position_of(self.symbols.find(name)),
            false => None,
        };
        ahead.at_end().then_some(())?;
        let distance = self.sections.distance(place(start)?, place(end)?)?;
        cursor.at = after;
        Some(distance)
    }

    /// The value now, if the labels in it allow that.
    pub fn fold(&mut self, value: Value) -> Value {
        match value {
            Value::Late(expression) => match self.evaluate(expression).map(|l| l.as_constant()) {
                Ok(Some(constant)) => Value::Constant(constant),
                _ => value,
            },
            Value::Constant(_) => value,
        }
    }

    /// The value now, or why there is none; `span` is where the expression stands in `text`.
    pub fn demand(
        &mut self,
        expression: ExprId,
        text: &[u8],
        span: std::ops::Range<usize>,
    ) -> Result<i64> {
        let problem = match self.evaluate(expression) {
            Ok(linear) => match linear.as_constant() {
                Some(value) => return Ok(value),
                None => Problem::Address(linear.plus.or(linear.minus)),
            },
            Err(problem) => problem,
        };
        let mut span = span;
        if let Problem::Undefined(symbol) = problem {
            let name = self.symbols.name(symbol);
            let written = &text[span.start.min(text.len())..span.end.min(text.len())];
            if let Some(at) = memchr::memmem::find(written, name) {
                span = span.start + at..span.start + at + name.len();
            }
        }
        Err(self.explain(problem, span))
    }

    /// With `primary`, only one term and its unary operators.
    #[inline]
    pub fn parse_expression(&mut self, cursor: &mut Cursor, primary: bool) -> Result<Value> {
        let Some(offset) = self.tokens.offset_of(cursor) else {
            return self.read_expression(cursor, primary);
        };
        match self.tokens.recall(offset, &self.symbols) {
            Recalled::Value(value, length) => {
                cursor.at += length;
                Ok(Value::Constant(value))
            }
            Recalled::Wanted => self.learn_expression(cursor, primary, offset),
            Recalled::Nothing => {
                self.expressions.depend(Dependence::More);
                self.read_expression(cursor, primary)
            }
        }
    }

    /// Reads the expression at `offset` in a new line of an expansion, and keeps its formula if it has one.
    fn learn_expression(
        &mut self,
        cursor: &mut Cursor,
        primary: bool,
        offset: usize,
    ) -> Result<Value> {
        let (start, first) = (cursor.at, self.tokens.formulas.begin());
        let value = self
            .read_expression(cursor, primary)
            .inspect_err(|_| self.tokens.formulas.abandon());
        if let Some(formula) = self.tokens.formulas.finish(first) {
            self.tokens
                .keep(offset..offset + cursor.at - start, formula);
        }
        value
    }

    fn read_expression(&mut self, cursor: &mut Cursor, primary: bool) -> Result<Value> {
        let first = self.expressions.nodes.len();
        let depth = self.options.limits.nesting;
        self.expressions.depend(Dependence::Constants);
        let operand = match primary {
            true => self.term(cursor, depth),
            false => self.whole(cursor, depth),
        };
        match operand {
            Ok(Some(constant)) => Ok(Value::Constant(constant)),
            Ok(None) => Ok(self.keep(first)),
            Err(error) => {
                self.expressions.nodes.truncate(first);
                Err(error)
            }
        }
    }

    #[inline(always)]
    fn number_term(&mut self, value: i64) -> Operand {
        self.tokens.formulas.term(Term::Number(value));
        Some(value)
    }

    /// Notes that the expression being read is more than arithmetic on constants.
    fn has_no_formula(&mut self) {
        self.tokens.formulas.abandon();
        self.expressions.depend(Dependence::More);
    }

    /// Ends the expression that starts at node `first`, unless its aliases have become constants since they were set.
    fn keep(&mut self, first: usize) -> Value {
        self.expressions.nodes.push(Node::End);
        let expression = ExprId(first as u32);
        let is_alias = |id| matches!(self.symbols[id].definition, Definition::Alias(_));
        if self.expressions.symbols(expression).all(is_alias)
            && let Ok(linear) = self.evaluate(expression)
            && let Some(constant) = linear.as_constant().filter(|_| !linear.from_addresses)
        {
            self.expressions.nodes.truncate(first);
            return Value::Constant(constant);
        }
        for symbol in self.expressions.symbols(expression) {
            self.symbols[symbol].captured = true;
        }
        Value::Late(expression)
    }

    #[inline]
    fn whole(&mut self, cursor: &mut Cursor, depth: usize) -> Result<Operand> {
        let first = self.expressions.nodes.len();
        let mut operand = self.term(cursor, depth)?;
        if let Some(next) = operator(cursor) {
            operand = self.operations(cursor, operand, next, 0, depth)?;
        }
        if cursor.peek() == b'@' {
            self.specify_all(cursor, first)?;
        }
        Ok(operand)
    }

    /// Applies `next`, the operator at the cursor, and those after it that bind tighter than `floor`.
    fn operations(
        &mut self,
        cursor: &mut Cursor,
        mut left: Operand,
        mut next: (Binary, usize),
        floor: u8,
        depth: usize,
    ) -> Result<Operand> {
        loop {
            let ((op, length), at) = (next, cursor.at);
            cursor.at += length;
            let mut right = self.term(cursor, depth)?;
            let mut after = operator(cursor);
            if let Some(tighter) = after.filter(|(other, _)| other.precedence() > op.precedence()) {
                right = self.operations(cursor, right, tighter, op.precedence(), depth)?;
                after = operator(cursor);
            }
            self.tokens.formulas.binary(op);
            left = match (left, right) {
                (Some(left), Some(right)) => match op.apply(left, right) {
                    None => return Err(self.explain(Problem::DivisionByZero, at..at + length)),
                    value => value,
                },
                _ => self.push_binary(op, left, right),
            };
            match after {
                Some(other) if other.0.precedence() > floor => next = other,
                _ => return Ok(left),
            }
        }
    }

    fn push_binary(&mut self, op: Binary, left: Operand, right: Operand) -> Operand {
        let nodes = &mut self.expressions.nodes;
        nodes.extend(left.or(right).map(Node::Constant));
        nodes.push(match left {
            Some(_) => Node::Reversed(op),
            None => Node::Binary(op),
        });
        None
    }

    /// The common terms, a short number, a known symbol and a local label, take the fewest steps.
    #[inline(always)]
    fn term(&mut self, cursor: &mut Cursor, depth: usize) -> Result<Operand> {
        let first = cursor.next_byte();
        let start = cursor.at;
        if first.is_ascii_digit() {
            let value = cursor.short_integer();
            if !in_name(cursor.peek()) {
                return Ok(self.number_term(value));
            }
        } else if first == b'.' && cursor.ahead(1) == b'L' {
            let symbol = self.symbol(cursor.word().text);
            return self.reference(cursor, symbol);
        } else if starts_name(first)
            && let Some(symbol) = self.symbols.find(cursor.word().text)
            && cursor.peek() != b'('
        {
            match self.symbols[symbol].definition {
                Definition::Constant(value) if cursor.peek() != b'@' => {
                    self.tokens.formulas.term(Term::Symbol(symbol));
                    return Ok(Some(value));
                }
                _ if first != b'.' && !{ *cursor }.eat(b'(') => {
                    return self.reference(cursor, symbol);
                }
                _ => {}
            }
        }
        cursor.at = start;
        self.other_term(cursor, depth)
    }

    fn other_term(&mut self, cursor: &mut Cursor, depth: usize) -> Result<Operand> {
        let first = cursor.peek();
        match first {
            b'(' | b'[' => {
                let depth = self.deeper(cursor, depth)?;
                cursor.at += 1;
                let inner = self.whole(cursor, depth)?;
                cursor.expect(if first == b'(' { b')' } else { b']' })?;
                Ok(inner)
            }
            b'-' | b'~' | b'!' | b'+' => {
                let depth = self.deeper(cursor, depth)?;
                cursor.at += 1;
                let inner = self.term(cursor, depth)?;
                let op = match first {
                    b'-' => Unary::Negate,
                    b'~' => Unary::Complement,
                    b'!' => Unary::Not,
                    _ => return Ok(inner),
                };
                self.tokens.formulas.unary(op);
                if inner.is_none() {
                    self.expressions.nodes.push(Node::Unary(op));
                }
                Ok(inner.map(|value| op.apply(value)))
            }
            b'0'..=b'9' => self.number(cursor),
            b'\'' => Ok(self.number_term(cursor.quoted_character()?)),
            _ => match (first == b'.').then(|| cursor.real()).flatten() {
                Some(real) => Ok(self.number_term(real.double().to_bits() as i64)),
                None => self.named_term(cursor, depth),
            },
        }
    }

    fn deeper(&self, cursor: &Cursor, depth: usize) -> Result<usize> {
        let too_deep = || {
            self.options
                .limits
                .too_deep(cursor.at..cursor.at + 1, "this expression")
        };
        depth.checked_sub(1).ok_or_else(too_deep)
    }

    fn number(&mut self, cursor: &mut Cursor) -> Result<Operand> {
        let start = cursor.at;
        let mut ahead = *cursor;
        let word = ahead.word();
        if let Some((&direction @ (b'b' | b'f'), digits)) = word.text.split_last()
            && let Some(number) = std::str::from_utf8(digits)
                .ok()
                .and_then(|d| d.parse().ok())
        {
            *cursor = ahead;
            let symbol = self.numeric_label(word, number, direction == b'f')?;
            return self.reference(cursor, symbol);
        }
        let may_be_real = |byte: &u8| matches!(byte, b'.' | b'e' | b'E' | b'p' | b'P');
        if let Some(real) = word
            .text
            .iter()
            .any(may_be_real)
            .then(|| cursor.real())
            .flatten()
        {
            return Ok(self.number_term(real.double().to_bits() as i64));
        }
        match u64::try_from(cursor.integer()?) {
            Ok(value) => Ok(self.number_term(value as i64)),
            Err(_) => Err(error(start..cursor.at, "this number does not fit 64 bits")),
        }
    }

    fn numeric_label(&mut self, word: Word, number: u64, forward: bool) -> Result<SymbolId> {
        let known = self
            .symbols
            .numeric
            .get(&number)
            .copied()
            .unwrap_or_default();
        if !forward {
            let missing = || word.error(format!("no label `{number}:` comes before this `{word}`"));
            return known.last.ok_or_else(missing);
        }
        let symbol = match known.next {
            Some(symbol) => symbol,
            None => self.symbols.anonymous(Definition::Undefined),
        };
        self.symbols.numeric.entry(number).or_default().next = Some(symbol);
        Ok(symbol)
    }

    fn named_term(&mut self, cursor: &mut Cursor, depth: usize) -> Result<Operand> {
        let quoted = cursor.peek() == b'"';
        let name = cursor.name("a number or a symbol")?;
        if !quoted && name.text == b"." {
            let symbol = self.label_here();
            return self.reference(cursor, symbol);
        }
        let mut ahead = *cursor;
        if ahead.eat(b'(')
            && let Some(function) = Function::named(name.text)
        {
            *cursor = ahead;
            return self.call(cursor, function, name, depth);
        }
        let symbol = self.symbol(name.text);
        self.reference(cursor, symbol)
    }

    fn reference(&mut self, cursor: &mut Cursor, symbol: SymbolId) -> Result<Operand> {
        let specifier = (cursor.peek() == b'@')
            .then(|| specifier(cursor))
            .transpose()?;
        let definition = self.symbols[symbol].definition;
        if let (Definition::Constant(value), None) = (definition, specifier) {
            self.tokens.formulas.term(Term::Symbol(symbol));
            return Ok(Some(value));
        }
        self.has_no_formula();
        match definition {
            Definition::Counter(counter) => return Ok(Some(self.count(counter))),
            Definition::Broken => return Err(already_reported()),
            _ => self.expressions.nodes.push(Node::Symbol(symbol, specifier)),
        }
        Ok(None)
    }

    /// `(table + 4)@rel32@lo` means `table@rel32@lo + 4`.
    #[cold]
    fn specify_all(&mut self, cursor: &mut Cursor, first: usize) -> Result {
        let start = cursor.at;
        let wanted = specifier(cursor)?;
        let mut any = false;
        for node in &mut self.expressions.nodes[first..] {
            if let Node::Symbol(_, specifier) = node {
                if specifier.replace(wanted).is_some() {
                    return Err(error(
                        start..cursor.at,
                        "the symbol already has an `@` specifier",
                    ));
                }
                any = true;
            }
        }
        match any {
            true => Ok(()),
            false => Err(error(
                start..cursor.at,
                "an `@` specifier needs a symbol to apply to",
            )),
        }
    }

    fn call(
        &mut self,
        cursor: &mut Cursor,
        function: Function,
        name: Word,
        depth: usize,
    ) -> Result<Operand> {
        self.has_no_formula();
        let depth = self.deeper(cursor, depth)?;
        let first = self.expressions.nodes.len();
        let (mut count, mut constants) = (0, Vec::new());
        while count == 0 || cursor.eat(b',') {
            let argument = self.whole(cursor, depth)?;
            self.expressions.nodes.extend(argument.map(Node::Constant));
            constants.extend(argument);
            count += 1;
        }
        cursor.expect(b')')?;
        let arities = function.arities();
        if !(arities.is_empty() || arities.contains(&count)) {
            let wanted: Vec<String> = arities.iter().map(u32::to_string).collect();
            let wanted = wanted.join(" or ");
            return Err(name.error(format!("`{name}` takes {wanted} arguments, not {count}")));
        }
        if function.needs_processor() {
            self.machine.require_target(name.span())?;
        }
        if constants.len() < count as usize {
            self.expressions.nodes.push(Node::Call(function, count));
            return Ok(None);
        }
        self.expressions.nodes.truncate(first);
        match function.apply(&constants, self.machine.processor()) {
            None => Err(self.explain(Problem::DivisionByZero, name.span())),
            value => Ok(value),
        }
    }
}

/// The binary operator after the blanks at the cursor, and its length.
#[inline(always)]
fn operator(cursor: &mut Cursor) -> Option<(Binary, usize)> {
    let mut ahead = *cursor;
    let found = match ahead.next_byte() {
        b'+' => (Binary::Add, 1),
        b'-' => (Binary::Subtract, 1),
        b'*' => (Binary::Multiply, 1),
        b'%' => (Binary::Remainder, 1),
        b'^' => (Binary::Xor, 1),
        first @ (b'/' | b'|' | b'&' | b'=' | b'!' | b'<' | b'>') => match (first, ahead.ahead(1)) {
            (b'/', b'/') => return None,
            (b'/', _) => (Binary::Divide, 1),
            (b'|', b'|') => (Binary::LogicalOr, 2),
            (b'|', _) => (Binary::Or, 1),
            (b'&', b'&') => (Binary::LogicalAnd, 2),
            (b'&', _) => (Binary::And, 1),
            (b'=', b'=') => (Binary::Equal, 2),
            (b'!', b'=') | (b'<', b'>') => (Binary::NotEqual, 2),
            (b'!', _) => (Binary::OrNot, 1),
            (b'<', b'<') => (Binary::ShiftLeft, 2),
            (b'<', b'=') => (Binary::LessOrEqual, 2),
            (b'<', _) => (Binary::Less, 1),
            (b'>', b'>') => (Binary::ShiftRight, 2),
            (b'>', b'=') => (Binary::GreaterOrEqual, 2),
            (b'>', _) => (Binary::Greater, 1),
            _ => return None,
        },
        _ => return None,
    };
    cursor.at = ahead.at;
    Some(found)
}

/// Reads `@rel32@lo` or another specifier.
fn specifier(cursor: &mut Cursor) -> Result<Specifier> {
    let start = cursor.at;
    while cursor.peek() == b'@' {
        cursor.at += 1;
        cursor.word();
    }
    let word = Word {
        text: &cursor.text[start + 1..cursor.at],
        start: start + 1,
    };
    match SPECIFIERS.iter().position(|(name, _)| word.is(name)) {
        Some(index) => Ok(Specifier(index as u8)),
        None => {
            let names = SPECIFIERS.map(|(name, _)| name);
            Err(word
                .error(format!("unknown relocation specifier `@{word}`"))
                .help(format!("the specifiers are @{}", names.join(", @")))
                .maybe_help(suggestion(word.text, names.iter().map(|n| n.as_bytes()))))
        }
    }
}

impl wavesmith_isa::Expressions for Scope<'_> {
    fn evaluate(
        &mut self,
        text: &[u8],
        start: usize,
        primary: bool,
    ) -> Result<(wavesmith_isa::Value, usize)> {
        let mut cursor = Cursor::new(text, start);
        let value = self.parse_expression(&mut cursor, primary)?;
        Ok((value.into(), cursor.at))
    }

    fn absolute(&mut self, text: &[u8], start: usize) -> Result<(wavesmith_isa::Value, usize)> {
        let mut cursor = Cursor::new(text, start);
        let value = self.parse_expression(&mut cursor, false)?;
        Ok((self.fold(value).into(), cursor.at))
    }

    fn is_symbol(&self, name: &[u8]) -> bool {
        let is_symbol = self.shadows_register(name);
        if !is_symbol {
            self.expressions.depend(Dependence::More);
        }
        is_symbol
    }
}

impl Scope<'_> {
    /// The error for an expression that has no value.
    #[cold]
    pub fn explain(&mut self, problem: Problem, span: std::ops::Range<usize>) -> Error {
        match problem {
            Problem::Undefined(symbol) => self.undefined(symbol, span),
            Problem::Address(None) => error(span, "this expression is not a constant"),
            Problem::Address(Some(symbol)) => {
                let name = self.symbols.shown(symbol);
                error(
                    span,
                    format!("the address of `{name}` is not a number that is known here"),
                )
                .help(
                    "only the distance between two labels of one section is; \
                     a linker can add a constant to an address",
                )
            }
            Problem::Cycle(symbol) => {
                let name = self.symbols.shown(symbol);
                self.symbols[symbol].definition = Definition::Broken;
                self.expressions.forget();
                error(span, format!("`{name}` is defined in terms of itself"))
            }
            Problem::DivisionByZero => error(span, "division by zero"),
            Problem::Broken => already_reported(),
        }
    }
}
