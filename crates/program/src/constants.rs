//! Finds the constant that is added to an address, and the literal that it came from.
//!
//! Compilers put the literal in the addition. Kernel generators often build it in a register first:
//! `s_add_i32 s2, LITERAL, 4`, perhaps `s_abs_i32 s2, s2`, then `s_add_u32 s0, s0, s2` or `s_sub_u32`.

use crate::operands::{Operands, SOURCES};
use crate::scan::Shape;
use wavesmith_isa::{Flow, Inst};

/// How many instructions back a register's definition is looked for.
const REACH: usize = 48;

/// A constant: `bias`, plus or minus a literal if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Term {
    pub value: i64,
    pub literal: Option<Source>,
}

/// The instruction whose literal is in a [`Term`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Source {
    pub offset: u64,
    pub value: i64,
    pub size: u8,
    pub negated: bool,
}

impl Term {
    pub fn negated(self) -> Term {
        let literal = self.literal.map(|source| Source {
            negated: !source.negated,
            ..source
        });
        Term {
            value: self.value.wrapping_neg(),
            literal,
        }
    }

    fn plus(self, other: Term) -> Option<Term> {
        let shared = self.literal.is_some() && other.literal.is_some();
        (!shared).then(|| Term {
            value: self.value.wrapping_add(other.value),
            literal: self.literal.or(other.literal),
        })
    }
}

pub(crate) struct Constants<'a> {
    pub shape: &'a Shape<'a>,
    /// Where other paths join, in order. The search stops there.
    pub joins: &'a [u64],
}

impl Constants<'_> {
    /// The value of source operand `index` of the instruction at `offset`.
    pub fn source(&self, offset: u64, inst: &Inst, index: usize) -> Option<Term> {
        self.source_within(offset, inst, index, REACH)
    }

    fn source_within(&self, offset: u64, inst: &Inst, index: usize, reach: usize) -> Option<Term> {
        if let Some(register) = Operands::of(inst).sources[index] {
            return self.register(register, offset, reach);
        }
        let value = inst.constant(SOURCES[index])?;
        // A scalar instruction has its sources in its first two bytes, where these numbers stand for the literal.
        let literal = inst
            .literal()
            .filter(|_| matches!(inst.bytes()[index], 254 | 255));
        Some(Term {
            value,
            literal: literal.map(|literal| Source {
                offset,
                value,
                size: literal.size,
                negated: false,
            }),
        })
    }

    fn register(&self, register: u16, mut offset: u64, reach: usize) -> Option<Term> {
        for left in (0..reach).rev() {
            let inst;
            (offset, inst) = self
                .shape
                .instruction_before(offset)
                .filter(|_| self.joins.binary_search(&offset).is_err())?;
            let operands = Operands::of(&inst);
            if !matches!(inst.flow(), Flow::Next | Flow::ConditionalBranch) {
                return None;
            } else if operands.writes(register) {
                return self
                    .result(offset, &inst, left / 2)
                    .filter(|_| operands.destination == Some(register));
            }
        }
        None
    }

    fn result(&self, offset: u64, inst: &Inst, reach: usize) -> Option<Term> {
        let function = self.shape.function;
        if !self
            .shape
            .program
            .relocations_in(function.section, offset..offset + inst.size() as u64)
            .is_empty()
        {
            return None;
        }
        let source = |index| self.source_within(offset, inst, index, reach);
        match inst.original_name() {
            "s_mov_b32" | "s_mov_b64" => source(0),
            "s_movk_i32" => Some(Term {
                value: (inst.word(0) as i16).into(),
                literal: None,
            }),
            "s_add_i32" | "s_add_u32" => source(0)?.plus(source(1)?),
            "s_sub_i32" | "s_sub_u32" => source(0)?.plus(source(1)?.negated()),
            "s_abs_i32" => source(0).map(|term| if term.value < 0 { term.negated() } else { term }),
            _ => None,
        }
    }
}
