//! One reading of a function: the registers that it uses, and where it passes control.

use wavesmith_flow::{Exit, RegisterSet};
use wavesmith_isa::{Class, File, Flow, Inst, Op, Tag};

use crate::operands::Operands;
use crate::pointers::returns::USUAL_LINK;
use crate::{Function, Item, Location, Program};

/// How far into a register file some code goes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    /// One more than the highest register.
    pub end: u32,
    /// The first instruction that uses that register.
    pub user: Option<Location>,
}

/// The registers that some code uses, and the reasons why it may use more.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub vgprs: Extent,
    pub agprs: Extent,
    /// The numbered ones.
    pub sgprs: Extent,
    /// Vector registers are chosen at run time.
    pub indexes_vgprs: bool,
    pub indexes_sgprs: bool,
    /// A call or a jump whose destination is not known.
    pub unknown_callee: Option<Location>,
    /// Bytes that are no instruction of the GPU.
    pub undecodable: Option<Location>,
    /// Execution can pass the end of a function.
    pub runs_off: bool,
}

impl Extent {
    #[inline]
    fn raise(&mut self, end: u16, user: Location) {
        if u32::from(end) > self.end {
            (self.end, self.user) = (end.into(), Some(user));
        }
    }
}

impl Usage {
    /// Whether the code may use registers beyond the extents.
    pub fn is_open(&self) -> bool {
        self.indexes_vgprs
            || self.indexes_sgprs
            || self.runs_off
            || self.unknown_callee.is_some()
            || self.undecodable.is_some()
    }

    /// Adds what a callee uses, and says whether that was more.
    pub(crate) fn absorb(&mut self, callee: &Usage) -> bool {
        let summary = |it: &Usage| {
            let places = [it.unknown_callee, it.undecodable];
            let flags = [it.indexes_vgprs, it.indexes_sgprs, it.runs_off];
            ([it.vgprs.end, it.agprs.end, it.sgprs.end], places, flags)
        };
        let before = summary(self);
        let higher = |own: Extent, theirs: Extent| if theirs.end > own.end { theirs } else { own };
        *self = Usage {
            vgprs: higher(self.vgprs, callee.vgprs),
            agprs: higher(self.agprs, callee.agprs),
            sgprs: higher(self.sgprs, callee.sgprs),
            indexes_vgprs: self.indexes_vgprs || callee.indexes_vgprs,
            indexes_sgprs: self.indexes_sgprs || callee.indexes_sgprs,
            unknown_callee: self.unknown_callee.or(callee.unknown_callee),
            undecodable: self.undecodable.or(callee.undecodable),
            runs_off: self.runs_off || callee.runs_off,
        };
        summary(self) != before
    }
}

/// What one function does by itself.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub usage: Usage,
    pub callees: Vec<usize>,
    pub instructions: u64,
    pub undecodable_bytes: u64,
    pub jumps_indirectly: bool,
    /// It sets a mode in which register numbers mean other registers, so only its control flow tells which it uses.
    redirects: bool,
}

impl Reading {
    pub fn of(program: &Program, index: usize) -> Reading {
        let function = &program.functions[index];
        let mut reading = Reading::default();
        let mut items = program.items(function);
        let mut falls_through = false;
        while let Some((offset, item)) = items.visit_instructions(|offset, inst| {
            falls_through = !matches!(inst.flow(), Flow::End | Flow::Branch | Flow::IndirectJump);
            reading.add(program, function, function.at(offset), inst);
        }) {
            if let Item::Undecodable(size) = item {
                reading.undecodable_bytes += size as u64;
                reading.usage.undecodable.get_or_insert(function.at(offset));
            }
        }
        if reading.redirects || falls_through {
            reading.add_flow(program, function);
        }
        reading.callees.retain(|&callee| callee != index);
        reading.callees.sort_unstable();
        reading.callees.dedup();
        reading
    }

    #[inline]
    fn add(&mut self, program: &Program, function: &Function, at: Location, inst: &Inst) {
        let (usage, ends) = (&mut self.usage, inst.register_ends());
        self.instructions += 1;
        usage.vgprs.raise(ends.vgpr, at);
        usage.agprs.raise(ends.agpr, at);
        usage.sgprs.raise(ends.sgpr, at);
        if inst.has(Tag::Relative) {
            usage.indexes_sgprs |= inst.class() == Class::ScalarAlu;
            usage.indexes_vgprs |= inst.class() != Class::ScalarAlu;
        }
        match inst.flow() {
            Flow::Next => self.redirects |= wavesmith_flow::redirects_registers(inst),
            Flow::End => {}
            Flow::Branch | Flow::ConditionalBranch | Flow::Call => {
                let destination = program.branch_destination(at, inst);
                let own = function.location()..function.at(function.limit);
                // A branch to the very end of a section stays in its function.
                let is_own =
                    |to| own.contains(&to) || to == own.end && program.function_at(to).is_none();
                if !destination.is_some_and(is_own) {
                    self.go_to(program, at, destination);
                }
            }
            Flow::IndirectCall | Flow::IndirectJump => {
                self.jumps_indirectly = true;
                let jumps = program.references.jumps_from(at);
                for jump in jumps {
                    self.go_to(program, at, Some(jump.to));
                }
                if jumps.is_empty() && !is_return(program, function, inst) {
                    self.go_to(program, at, None);
                }
            }
        }
    }

    fn go_to(&mut self, program: &Program, from: Location, to: Option<Location>) {
        match to.and_then(|to| program.function_at(to)) {
            Some(callee) => self.callees.push(callee),
            None => _ = self.usage.unknown_callee.get_or_insert(from),
        }
    }

    /// Adds what only the control flow tells.
    fn add_flow(&mut self, program: &Program, function: &Function) {
        let flow = program.flow(function);
        for (index, placed) in flow.insts().iter().enumerate() {
            let vgprs = flow.accesses(index).iter().map(|access| access.registers);
            for vgprs in vgprs.filter(|registers| registers.file == File::Vgpr) {
                let user = function.at(placed.address);
                self.usage.vgprs.raise(vgprs.first + vgprs.count, user);
                self.usage.indexes_vgprs |= flow.is_indexed(index);
            }
        }
        let mut blocks = flow.blocks().iter();
        if blocks.any(|block| block.reachable && block.exit == Some(Exit::RunsOff)) {
            self.usage.runs_off = true;
            self.callees
                .extend(program.function_at(function.at(function.limit)));
        }
    }

    pub fn named_registers(&self, program: &Program, index: usize) -> RegisterSet {
        let function = &program.functions[index];
        if self.redirects {
            return program.flow(function).named_registers();
        }
        let mut named = RegisterSet::EMPTY;
        for (_, inst) in program.instructions(function) {
            inst.accesses(|access| named.insert(access.registers, None));
        }
        named
    }
}

/// Whether an indirect instruction whose destination is not known goes back to a caller.
fn is_return(program: &Program, function: &Function, inst: &Inst) -> bool {
    let through = Operands::sources(inst)[0];
    let entries = program.references.entries_in(function);
    // Hand-written code calls its own labels, and returns from them through any register.
    let fits = |&(at, link): &(Location, u16)| at.offset != function.entry || Some(link) == through;
    inst.op() == Op::ReturnFromTrap
        || inst.op() == Op::SetPc
            && (function.kernel.is_none() && through == Some(USUAL_LINK)
                || entries.iter().any(fits))
}
