//! What one instruction does with the addresses in its registers.

use super::{Slot, State, Value};
use crate::constants::Constants;
use crate::folded::Use;
use crate::operands::Operands;
use crate::reference::{Base, Bits, Field, Form, Jump, Pin, Reference, Referent};
use crate::scan::Scan;
use crate::tables::Table;
use crate::{Location, Program};
use wavesmith_isa::{Class, Flow, Inst, Op, Role, Type};

pub(crate) const COMPUTED_JUMP: &str = "jumps to a computed address";

#[derive(Default)]
pub(super) struct Findings {
    pub scan: Scan,
    pub tables: Vec<Table>,
}

pub(super) struct Step<'a> {
    pub constants: &'a Constants<'a>,
    pub folded: &'a [u64],
    pub state: State,
    pub findings: &'a mut Findings,
}

impl<'a> Step<'a> {
    pub fn program(&self) -> &'a Program<'a> {
        self.constants.shape.program
    }

    fn at(&self, offset: u64) -> Location {
        self.constants.shape.function.at(offset)
    }

    pub fn pin(&mut self, site: Location, reason: &'static str) {
        self.findings
            .scan
            .pins
            .push(Pin::Everything { site, reason });
    }

    pub fn note_use(&mut self, value: Value, how: Use) {
        if let Value::Address(at) | Value::Indexed(at) | Value::Case { base: at, .. } = value
            && self.program().is_code(at)
        {
            self.findings.scan.uses.push((at, how));
        }
    }

    /// Whether the value is wrong after an edit unless this analysis sees what becomes of it.
    pub fn is_unsettled(&self, value: Value) -> bool {
        match value {
            Value::Pc(_) | Value::Indexed(_) | Value::Mixed => true,
            Value::Case { base, .. } => self.program().is_code(base),
            Value::Address(_) | Value::Entry { .. } => false,
        }
    }

    pub fn place(&self, value: Value) -> Option<Location> {
        match value {
            Value::Pc(anchor) => Some(self.at(anchor)),
            Value::Address(at) => Some(at),
            _ => None,
        }
    }

    /// Bytes that are no instruction may do anything.
    pub fn unknown(&mut self, offset: u64) {
        if self
            .state
            .registers
            .iter()
            .any(|&(_, value)| self.is_unsettled(value))
        {
            self.pin(
                self.at(offset),
                "cannot be decoded, and a register holds the program counter there",
            );
        }
        self.state = State::default();
    }

    pub fn apply(&mut self, offset: u64, inst: &Inst) {
        let (site, operands) = (self.at(offset), Operands::of(inst));
        let end = offset + inst.size() as u64;
        let carry = self.state.carry.take_if(|_| operands.writes_scc);
        if let Some(carry) = carry.filter(|_| matches!(inst.op(), Op::AddCarry | Op::SubBorrow)) {
            self.add_high(site, inst, carry);
        }
        let mut result = None;
        if inst.op() == Op::GetPc || (inst.flow() == Flow::Call && inst.branch_offset() == Some(0))
        {
            result = Some(Value::Pc(end));
        } else if inst.op() == Op::AddPc {
            self.add_to_pc(site, inst);
        } else if let Some(restored) = self.spill(site, inst) {
            result = restored;
        } else if self.state.read_by(&operands).next().is_some() {
            result = self.consume(site, inst, &operands);
            self.findings.scan.followed.extend(result.map(|_| offset));
        }
        self.state.registers.retain(|(slot, _)| {
            !slot
                .scalar()
                .is_some_and(|register| operands.writes(register))
        });
        // An address of data matters only if it may lead to a jump table.
        let matters = |value: &Value| {
            self.constants.shape.jumps_indirectly
                || !matches!(value, Value::Address(at) if !self.program().is_code(*at))
        };
        if let (Some(register), Some(value)) = (operands.destination, result.filter(matters)) {
            self.state.registers.push((Slot::Scalar(register), value));
        }
    }

    /// Handles an instruction that reads an address, and returns what it leaves in its destination.
    fn consume(&mut self, site: Location, inst: &Inst, operands: &Operands) -> Option<Value> {
        let registers = Operands::sources(inst);
        let sources = registers.map(|register| self.state.get(register));
        if let Some(base) = self.state.get(operands.base) {
            return self.access_memory(site, inst, operands, base);
        }
        let is_scalar = inst.class() == Class::ScalarAlu;
        match (if is_scalar { inst.op() } else { Op::Opaque }, sources) {
            (_, [Some(value), _])
                if matches!(inst.flow(), Flow::IndirectJump | Flow::IndirectCall) =>
            {
                self.jump(site, value);
                // The registers of a long branch are scratch from here on.
                let spent = registers[0].filter(|_| inst.flow() == Flow::IndirectJump);
                self.state
                    .registers
                    .retain(|&(slot, _)| Some(slot) != spent.map(Slot::Scalar));
                None
            }
            (Op::Move(_), [Some(value), _]) => Some(value),
            // A long branch that keeps SCC carries it in bit 0 of the address, and clears that before it jumps.
            (Op::AddCarry, [Some(value @ Value::Pc(_)), None]) => {
                self.add(site, inst, value, 1, false)
            }
            (Op::ClearBit(Type::U32), [None, value]) if inst.constant(Role::Source0) == Some(0) => {
                value
            }
            (Op::Add(Type::U32 | Type::I32 | Type::U64), [Some(a), Some(b)]) => {
                self.add_entry(site, a, b)
            }
            (Op::Add(Type::U32 | Type::I32 | Type::U64), [Some(value), None]) => {
                self.add(site, inst, value, 1, false)
            }
            (Op::Add(Type::U32 | Type::I32 | Type::U64), [None, Some(value)]) => {
                self.add(site, inst, value, 0, false)
            }
            (Op::Sub(Type::U32 | Type::I32 | Type::U64), [Some(value), None]) => {
                self.add(site, inst, value, 1, true)
            }
            _ => {
                if !super::returns::is_copy(inst) {
                    let read: Vec<_> = self.state.read_by(operands).collect();
                    read.into_iter()
                        .for_each(|it| self.note_use(it, Use::Indexed));
                }
                if self
                    .state
                    .read_by(operands)
                    .any(|value| self.is_unsettled(value))
                {
                    self.pin(
                        site,
                        "uses the program counter in a way that cannot be followed",
                    );
                }
                None
            }
        }
    }

    fn jump(&mut self, site: Location, value: Value) {
        self.note_use(value, Use::Executed);
        if let Value::Case { table, .. } = value {
            self.note_use(Value::Address(table), Use::Executed);
        }
        match (value, self.place(value)) {
            (_, Some(to)) => self.findings.scan.jumps.push(Jump { from: site, to }),
            (Value::Case { table, size, base }, _) => self.findings.tables.push(Table {
                site,
                start: table,
                size,
                base,
            }),
            (Value::Entry { .. }, _) => {}
            _ => self.pin(site, COMPUTED_JUMP),
        }
    }

    fn add_to_pc(&mut self, site: Location, inst: &Inst) {
        let next = site.with_offset(site.offset + inst.size() as u64);
        let value = match (
            self.state.get(Operands::sources(inst)[0]),
            self.constants.source(site.offset, inst, 0),
        ) {
            (Some(Value::Entry { table, size }), _) => Some(Value::Case {
                table,
                size,
                base: next,
            }),
            _ if self.program().literal_relocation(site, inst).is_some() => return,
            (None, Some(term)) => {
                let own = term
                    .literal
                    .is_some_and(|literal| literal.offset == site.offset);
                self.add_constant(
                    site,
                    next,
                    if own { Base::Next } else { Base::Place(next) },
                    term,
                )
            }
            _ => Some(Value::Mixed),
        };
        self.state.carry = None;
        if let Some(value) = value {
            self.jump(site, value);
        }
    }

    fn add_entry(&mut self, site: Location, a: Value, b: Value) -> Option<Value> {
        for (entry, address) in [(a, b), (b, a)] {
            if let (Value::Entry { table, size }, Some(base)) = (entry, self.place(address)) {
                return Some(Value::Case { table, size, base });
            }
        }
        if self.is_unsettled(a) || self.is_unsettled(b) {
            self.pin(site, "adds the program counter to another address");
        }
        None
    }

    fn access_memory(
        &mut self,
        site: Location,
        inst: &Inst,
        operands: &Operands,
        base: Value,
    ) -> Option<Value> {
        let program = self.program();
        let scalar = inst.class() == Class::ScalarMemory;
        let distance = if scalar { inst.memory_offset() } else { 0 };
        let offset_to = |to: Location| {
            let base = match base {
                Value::Pc(anchor) => Base::Anchor(anchor),
                _ => Base::Place(to.with_offset(to.offset.wrapping_sub(distance as u64))),
            };
            let form = Form::Distance {
                base,
                negated: false,
                bits: Bits::Whole,
            };
            Reference {
                site,
                field: Field::Offset,
                target: Referent::Place(to),
                addend: 0,
                form,
            }
        };
        if scalar && inst.op() == Op::Prefetch {
            self.note_use(base, Use::Executed);
            // A prefetch cannot make a program wrong, so one that is not understood is left as it is.
            let from = self
                .place(base)
                .filter(|&from| distance != 0 && program.is_code(from))?;
            self.findings.scan.fields.push(offset_to(
                from.with_offset(from.offset.checked_add_signed(distance)?),
            ));
            return None;
        }
        self.note_use(base, Use::Indexed);
        let table = match base {
            Value::Address(from) | Value::Indexed(from) => program.shifted(from, distance)?,
            Value::Pc(anchor)
                if scalar
                    && distance != 0
                    && program.shifted(self.at(anchor), distance).is_some() =>
            {
                let (from, to) = (self.at(anchor), program.shifted(self.at(anchor), distance)?);
                self.findings
                    .scan
                    .pins
                    .push(Pin::Distance { site, from, to });
                to
            }
            _ if self.is_unsettled(base) => {
                self.pin(
                    site,
                    "reads memory at a computed distance from the program counter",
                );
                return None;
            }
            _ => return None,
        };
        if program.is_code(table) {
            let start = if let Value::Address(from) | Value::Indexed(from) = base {
                from.min(table)
            } else {
                table
            };
            self.findings.scan.loaded.push(start);
        }
        (scalar && matches!(operands.written(), 1 | 2)).then(|| Value::Entry {
            table,
            size: 4 * operands.written() as u8,
        })
    }
}
