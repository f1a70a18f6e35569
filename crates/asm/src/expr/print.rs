//! Prints an expression as LLVM's listings do.

use super::{Binary, Node, Unary, Value};
use crate::scan::{in_name, starts_name};
use crate::scope::Scope;
use wavesmith_text::decimal;

/// The text of an operand, and what it is at the top.
struct Printed {
    text: Vec<u8>,
    top: Node,
}

impl Printed {
    fn operator(&self) -> Option<Binary> {
        match self.top {
            Node::Binary(op) | Node::Reversed(op) => Some(op),
            _ => None,
        }
    }

    fn enclosed(mut self) -> Vec<u8> {
        if self.operator().is_some() {
            self.text.insert(0, b'(');
            self.text.push(b')');
        }
        self.text
    }
}

impl Scope<'_> {
    pub fn text_of(&self, value: Value) -> Vec<u8> {
        let expression = match value {
            Value::Constant(constant) => return constant.to_string().into(),
            Value::Late(expression) => expression,
        };
        let mut stack: Vec<Printed> = Vec::new();
        for node in self.expressions.nodes(expression) {
            let mut text = Vec::new();
            match node {
                Node::Constant(constant) => decimal::push_signed(&mut text, constant),
                Node::Symbol(symbol, specifier) => {
                    push_name(&mut text, self.symbols.name(symbol));
                    if let Some(specifier) = specifier {
                        text.push(b'@');
                        text.extend(specifier.name().bytes());
                    }
                }
                Node::Unary(op) => {
                    text.push(match op {
                        Unary::Negate => b'-',
                        Unary::Complement => b'~',
                        Unary::Not => b'!',
                    });
                    text.extend(stack.pop().into_iter().flat_map(Printed::enclosed));
                }
                Node::Binary(op) | Node::Reversed(op) => {
                    if let (Some(last), Some(first)) = (stack.pop(), stack.pop()) {
                        text = match node {
                            Node::Binary(_) => binary(op, first, last),
                            _ => binary(op, last, first),
                        };
                    }
                }
                Node::Call(function, count) => {
                    let arguments = stack.drain(stack.len() - count as usize..);
                    let arguments: Vec<Vec<u8>> = arguments.map(|a| a.text).collect();
                    text.extend(function.name().bytes().chain([b'(']));
                    text.extend(arguments.join(&b", "[..]).into_iter().chain([b')']));
                }
                Node::End => {}
            }
            stack.push(Printed { text, top: node });
        }
        stack.pop().map(|printed| printed.text).unwrap_or_default()
    }
}

fn binary(op: Binary, left: Printed, right: Printed) -> Vec<u8> {
    let is_sum = |op| matches!(op, Binary::Add | Binary::Subtract);
    let mut text = match is_sum(op) && left.operator().is_some_and(is_sum) {
        true => left.text,
        false => left.enclosed(),
    };
    if !matches!((op, right.top), (Binary::Add, Node::Constant(..0))) {
        text.extend(spelling(op).bytes());
    }
    text.extend(right.enclosed());
    text
}

fn spelling(op: Binary) -> &'static str {
    match op {
        Binary::LogicalOr => "||",
        Binary::LogicalAnd => "&&",
        Binary::Equal => "==",
        Binary::NotEqual => "!=",
        Binary::Less => "<",
        Binary::LessOrEqual => "<=",
        Binary::Greater => ">",
        Binary::GreaterOrEqual => ">=",
        Binary::Add => "+",
        Binary::Subtract => "-",
        Binary::Or => "|",
        Binary::OrNot => "!",
        Binary::Xor => "^",
        Binary::And => "&",
        Binary::Multiply => "*",
        Binary::Divide => "/",
        Binary::Remainder => "%",
        Binary::ShiftLeft => "<<",
        Binary::ShiftRight => ">>",
    }
}

/// Appends a symbol's name, in quotes if it needs them.
pub fn push_name(out: &mut Vec<u8>, name: &[u8]) {
    let plain = name.first().is_some_and(|&b| starts_name(b)) && name.iter().all(|&b| in_name(b));
    let quote: &[u8] = if plain { b"" } else { b"\"" };
    for part in [quote, name, quote] {
        out.extend_from_slice(part);
    }
}
