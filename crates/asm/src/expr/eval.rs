//! Works out an expression that was kept for later. Nothing here recurses, however long a chain of aliases is.

use super::{AliasId, Binary, ExprId, Expressions, Node, Specifier, Unary};
use crate::scope::Scope;
use crate::sections::Position;
use crate::symbols::{Definition, SymbolId};

/// `plus - minus + constant`: all that a relocation can say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Linear {
    pub plus: Option<SymbolId>,
    pub minus: Option<SymbolId>,
    pub constant: i64,
    pub specifier: Option<Specifier>,
    /// Labels or a specifier went into it. An instruction then takes a literal for it, whatever its value.
    pub from_addresses: bool,
}

impl Linear {
    fn number(constant: i64) -> Linear {
        Linear {
            constant,
            ..Linear::default()
        }
    }

    pub fn as_constant(&self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.constant)
    }

    fn constant(&self) -> Result<i64, Problem> {
        self.as_constant()
            .ok_or(Problem::Address(self.plus.or(self.minus)))
    }

    fn negated(self) -> Linear {
        Linear {
            plus: self.minus,
            minus: self.plus,
            constant: self.constant.wrapping_neg(),
            ..self
        }
    }
}

/// Why an expression has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    Undefined(SymbolId),
    /// An address is used in a way that no relocation can say.
    Address(Option<SymbolId>),
    Cycle(SymbolId),
    DivisionByZero,
    Broken,
}

pub(super) struct Alias {
    expression: ExprId,
    /// The result, and the epoch in which it holds.
    known: Option<(u32, Result<Linear, Problem>)>,
}

impl Expressions {
    pub fn add_alias(&mut self, expression: ExprId) -> AliasId {
        self.aliases.push(Alias {
            expression,
            known: None,
        });
        AliasId(self.aliases.len() as u32 - 1)
    }

    /// Drops what is known about aliases, because labels have moved or definitions have changed.
    pub fn forget(&mut self) {
        self.epoch += 1;
    }
}

impl Scope<'_> {
    /// Before the layout an undefined symbol is a problem, since it may yet be defined; after it, an address like any other.
    pub fn evaluate(&mut self, expression: ExprId) -> Result<Linear, Problem> {
        let mut node = expression.0 as usize;
        while let Some((symbol, alias)) = self.next_unknown_alias(&mut node) {
            self.work_out(symbol, alias);
        }
        self.run_nodes(expression)
    }

    pub fn evaluate_alias(&mut self, symbol: SymbolId, alias: AliasId) -> Result<Linear, Problem> {
        if self.known(alias).is_none() {
            self.work_out(symbol, alias);
        }
        self.known(alias).unwrap_or(Err(Problem::Broken))
    }

    /// The place that a value stands for, if it is a label plus a constant.
    pub fn position_of(&self, symbol: Option<SymbolId>) -> Option<Position> {
        match self.symbols[symbol?].definition {
            Definition::Label(position) => Some(position),
            _ => None,
        }
    }

    fn known(&self, alias: AliasId) -> Option<Result<Linear, Problem>> {
        let (epoch, result) = self.expressions.aliases[alias.0 as usize].known?;
        let outdated = matches!(result, Err(Problem::Undefined(s)) if self.symbols[s].is_defined());
        (epoch == self.expressions.epoch && !outdated).then_some(result)
    }

    fn next_unknown_alias(&self, node: &mut usize) -> Option<(SymbolId, AliasId)> {
        loop {
            *node += 1;
            match self.expressions.nodes[*node - 1] {
                Node::End => return None,
                Node::Symbol(symbol, _) => match self.symbols[symbol].definition {
                    Definition::Alias(alias) if self.known(alias).is_none() => {
                        return Some((symbol, alias));
                    }
                    _ => {}
                },
                _ => {}
            }
        }
    }

    /// The symbol that kept an alias from having a value, if it has become an alias since.
    fn obstacle(&self, alias: AliasId) -> Option<(SymbolId, AliasId)> {
        match self.expressions.aliases[alias.0 as usize].known? {
            (epoch, Err(Problem::Undefined(symbol))) if epoch == self.expressions.epoch => {
                match self.symbols[symbol].definition {
                    Definition::Alias(obstacle) => Some((symbol, obstacle)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Works out an alias after those that it names. One that is met again on the way still has its first result, a cycle.
    ///
    /// While the obstacle of an alias lacks a symbol, the alias lacks the same one. That spares a chain of symbols, which
    /// grows between its uses, a walk for each use.
    fn work_out(&mut self, symbol: SymbolId, alias: AliasId) {
        let epoch = self.expressions.epoch;
        let mut path = Vec::new();
        let mut entering = Some((symbol, alias));
        loop {
            if let Some((symbol, alias)) = entering.take() {
                let obstacle = self.obstacle(alias);
                let entry = &mut self.expressions.aliases[alias.0 as usize];
                entry.known = Some((epoch, Err(Problem::Cycle(symbol))));
                path.push((alias, entry.expression.0 as usize, obstacle));
            }
            let Some((alias, node, obstacle)) = path.last_mut() else {
                return;
            };
            let index = alias.0 as usize;
            let result = match obstacle.map(|(_, other)| self.known(other)) {
                Some(None) => {
                    entering = *obstacle;
                    continue;
                }
                Some(Some(lack @ Err(Problem::Undefined(_)))) => lack,
                _ => {
                    (*obstacle, entering) = (None, self.next_unknown_alias(node));
                    if entering.is_some() {
                        continue;
                    }
                    self.run_nodes(self.expressions.aliases[index].expression)
                }
            };
            self.expressions.aliases[index].known = Some((epoch, result));
            path.pop();
        }
    }

    fn run_nodes(&mut self, expression: ExprId) -> Result<Linear, Problem> {
        let mut stack = std::mem::take(&mut self.expressions.stack);
        stack.clear();
        let done = self
            .expressions
            .nodes(expression)
            .try_for_each(|node| self.step(node, &mut stack));
        let result = stack.pop().unwrap_or_default();
        self.expressions.stack = stack;
        done.map(|()| result)
    }

    fn step(&self, node: Node, stack: &mut Vec<Linear>) -> Result<(), Problem> {
        let mut pop = || stack.pop().unwrap_or_default();
        let result = match node {
            Node::End => return Ok(()),
            Node::Constant(value) => Linear::number(value),
            Node::Symbol(symbol, specifier) => self.leaf(symbol, specifier)?,
            Node::Unary(Unary::Negate) => pop().negated(),
            Node::Unary(op) => {
                let operand = pop();
                Linear {
                    constant: op.apply(self.settled(operand)?),
                    ..operand
                }
            }
            Node::Binary(op) => {
                let right = pop();
                self.combine(op, pop(), right)?
            }
            Node::Reversed(op) => self.combine(op, pop(), pop())?,
            Node::Call(function, count) => {
                let arguments = stack.split_off(stack.len() - count as usize);
                let values = arguments.iter().map(|&argument| self.settled(argument));
                let values = values.collect::<Result<Vec<i64>, _>>()?;
                let value = function.apply(&values, self.machine.processor());
                Linear {
                    from_addresses: arguments.iter().any(|argument| argument.from_addresses),
                    ..Linear::number(value.ok_or(Problem::DivisionByZero)?)
                }
            }
        };
        stack.push(result);
        Ok(())
    }

    /// An operand that has to be a number. If it is not, an undefined symbol in it is the better reason.
    fn settled(&self, operand: Linear) -> Result<i64, Problem> {
        operand.constant().map_err(|problem| {
            let mut symbols = operand.plus.into_iter().chain(operand.minus);
            let undefined = symbols.find(|&symbol| !self.symbols[symbol].is_defined());
            undefined.map_or(problem, Problem::Undefined)
        })
    }

    /// The number that an expression comes to once the text has ended.
    pub fn final_constant(&mut self, value: super::Value) -> Result<i64, Problem> {
        match value {
            super::Value::Constant(constant) => Ok(constant),
            super::Value::Late(expression) => {
                let linear = self.evaluate(expression)?;
                self.settled(linear)
            }
        }
    }

    fn leaf(&self, symbol: SymbolId, specifier: Option<Specifier>) -> Result<Linear, Problem> {
        let value = match self.symbols[symbol].definition {
            Definition::Undefined if !self.sections.laid_out => Err(Problem::Undefined(symbol)),
            Definition::Broken => Err(Problem::Broken),
            Definition::Constant(value) => Ok(Linear::number(value)),
            Definition::Counter(counter) => Ok(Linear::number(self.count(counter))),
            Definition::Alias(alias) => self.known(alias).unwrap_or(Err(Problem::Cycle(symbol))),
            _ => Ok(Linear {
                plus: Some(symbol),
                from_addresses: true,
                ..Linear::default()
            }),
        }?;
        let Some(specifier) = specifier else {
            return Ok(value);
        };
        let kind = specifier.relocation();
        let result = match value.as_constant() {
            Some(_) if kind.is_pc_relative() => return Err(Problem::Address(None)),
            Some(number) => Linear::number(kind.value(number as u64, 0).unwrap_or(0) as i64),
            None => Linear {
                specifier: Some(specifier),
                ..value
            },
        };
        Ok(Linear {
            from_addresses: true,
            ..result
        })
    }

    fn combine(&self, op: Binary, left: Linear, right: Linear) -> Result<Linear, Problem> {
        let sum = match op {
            Binary::Add => self.add(left, right)?,
            Binary::Subtract => self.add(left, right.negated())?,
            Binary::Equal | Binary::NotEqual => {
                let difference = self.settled(self.add(left, right.negated())?)?;
                Linear::number(op.apply(difference, 0).unwrap_or(0))
            }
            _ => {
                let value = op.apply(self.settled(left)?, self.settled(right)?);
                Linear::number(value.ok_or(Problem::DivisionByZero)?)
            }
        };
        Ok(Linear {
            from_addresses: left.from_addresses || right.from_addresses,
            ..sum
        })
    }

    /// Cancels each label against one of the same section that is subtracted. One with a specifier stays.
    fn add(&self, left: Linear, right: Linear) -> Result<Linear, Problem> {
        let mut constant = left.constant.wrapping_add(right.constant);
        let (mut plus, mut minus) = ([left.plus, right.plus], [left.minus, right.minus]);
        for (added, side) in plus.iter_mut().zip([left, right]) {
            if side.specifier.is_some() && added.is_none() {
                return Err(Problem::Address(side.minus));
            }
            for subtracted in minus.iter_mut().filter(|_| side.specifier.is_none()) {
                if let Some(distance) = self.distance(*subtracted, *added) {
                    constant = constant.wrapping_add(distance);
                    (*added, *subtracted) = (None, None);
                }
            }
        }
        let only = |pair: [Option<SymbolId>; 2]| match pair {
            [Some(first), Some(second)] => {
                // A label that is missing keeps another from cancelling.
                let undefined = (minus.into_iter().flatten().chain([first, second]))
                    .find(|&s| !self.symbols[s].is_defined());
                Err(undefined.map_or(Problem::Address(Some(second)), Problem::Undefined))
            }
            [first, second] => Ok(first.or(second)),
        };
        Ok(Linear {
            plus: only(plus)?,
            minus: only(minus)?,
            constant,
            specifier: left.specifier.or(right.specifier),
            from_addresses: true,
        })
    }

    fn distance(&self, from: Option<SymbolId>, to: Option<SymbolId>) -> Option<i64> {
        if from? == to? {
            return Some(0);
        }
        self.sections
            .distance(self.position_of(from)?, self.position_of(to)?)
    }
}
