//! Counts the registers that a function's code names, with everything that it calls.

use foldhash::{HashMap, HashMapExt, HashSet};
use wavesmith_isa::{Class, File, Flow};
use wavesmith_program::{Function, Item, Location, Program};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Used {
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
    /// These two are the function's own.
    pub instructions: u64,
    pub undecodable: u64,
    pub unknown_callee: bool,
}

#[derive(Default)]
struct Own {
    used: Used,
    /// Where its calls, and its branches out of itself, go. `None` is somewhere unknown.
    destinations: Vec<Option<Location>>,
    /// Its indirect jumps and calls, and whether each is a call.
    indirect: Vec<(Location, bool)>,
}

/// Remembers each function that has been read.
pub(super) struct Usages(HashMap<usize, Own>);

impl Usages {
    /// Reads these functions, and resolves the program if they can leave themselves.
    pub fn new(program: &mut Program, indices: impl Iterator<Item = usize>) -> Usages {
        let mut read = HashMap::new();
        read.extend(indices.map(|index| (index, own(program, &program.functions()[index]))));
        if read
            .values()
            .any(|own| !own.indirect.is_empty() || !own.destinations.is_empty())
        {
            program.resolve();
        }
        Usages(read)
    }

    pub fn with_callees(&mut self, program: &Program, root: usize) -> Used {
        let mut total = Used::default();
        let mut reached = HashSet::from_iter([root]);
        let mut pending = vec![root];
        while let Some(index) = pending.pop() {
            let own = self
                .0
                .entry(index)
                .or_insert_with(|| own(program, &program.functions()[index]));
            total.vgprs = total.vgprs.max(own.used.vgprs);
            total.agprs = total.agprs.max(own.used.agprs);
            total.sgprs = total.sgprs.max(own.used.sgprs);
            let mut destinations = own.destinations.clone();
            for &(site, is_call) in &own.indirect {
                let jumps = program
                    .references()
                    .jumps_in(site..site.with_offset(site.offset + 1));
                destinations.extend(jumps.iter().map(|jump| Some(jump.to)));
                // A jump that leads nowhere known is a return.
                total.unknown_callee |= is_call && jumps.is_empty();
            }
            for destination in destinations {
                match destination.and_then(|at| program.function_at(at)) {
                    Some(callee) => pending.extend(reached.insert(callee).then_some(callee)),
                    None => total.unknown_callee = true,
                }
            }
        }
        Used {
            instructions: self.0[&root].used.instructions,
            undecodable: self.0[&root].used.undecodable,
            ..total
        }
    }
}

fn own(program: &Program, function: &Function) -> Own {
    let mut own = Own::default();
    let has_high_vgprs = program.target().processor.is_gfx125_family();
    let mut redirected = false;
    for (offset, item) in program.items(function) {
        let inst = match &item {
            Item::Inst(inst) => inst,
            Item::Undecodable(size) => {
                own.used.undecodable += *size as u64;
                continue;
            }
            Item::Data(_) => continue,
        };
        let ends = inst.register_ends();
        own.used.vgprs = own.used.vgprs.max(ends.vgpr.into());
        own.used.agprs = own.used.agprs.max(ends.agpr.into());
        own.used.sgprs = own.used.sgprs.max(ends.sgpr.into());
        own.used.instructions += 1;
        match inst.flow() {
            Flow::Next => {
                redirected |= has_high_vgprs
                    && inst.class() == Class::Control
                    && inst.mnemonic() == "s_set_vgpr_msb"
            }
            Flow::End => {}
            flow @ (Flow::IndirectCall | Flow::IndirectJump) => own
                .indirect
                .push((function.at(offset), flow == Flow::IndirectCall)),
            Flow::Branch | Flow::ConditionalBranch | Flow::Call => {
                let destination = program.branch_destination(function.at(offset), inst);
                if !destination.is_some_and(|at| {
                    (function.location()..function.at(function.limit)).contains(&at)
                }) {
                    own.destinations.push(destination);
                }
            }
        }
    }
    if redirected {
        let flow = program.flow(function);
        let accesses = (0..flow.insts().len())
            .flat_map(|index| flow.accesses(index))
            .map(|access| access.registers);
        let ends = accesses
            .filter(|registers| registers.file == File::Vgpr)
            .map(|registers| u32::from(registers.first + registers.count));
        own.used.vgprs = ends.max().unwrap_or(0);
    }
    own
}
