//! The registers that each kernel uses, with all that it calls.

use crate::flow_of;
use wavesmith_isa::{File, Flow, Inst, Registers, Tag, scalar};
use wavesmith_program::{Function, Location, Program};

/// The number of gfx7's flat scratch registers; gfx8 and gfx9 have theirs just below.
const FLAT_SCRATCH_GFX7: u16 = 104;

/// One more than the highest register of a file, and the first instruction that uses that register.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    pub end: u32,
    pub user: Option<(Location, Inst)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    pub vgprs: Extent,
    pub agprs: Extent,
    pub sgprs: Extent,
    /// Unknown code or indexing may use more.
    pub is_open: bool,
}

impl Extent {
    #[inline]
    fn raise(&mut self, end: u16, at: Location, inst: &Inst) {
        if u32::from(end) > self.end {
            *self = Extent {
                end: end.into(),
                user: Some((at, *inst)),
            };
        }
    }
}

impl Usage {
    fn absorb(&mut self, callee: &Usage) -> bool {
        let mut changed = callee.is_open && !self.is_open;
        self.is_open |= callee.is_open;
        for (own, theirs) in [
            (&mut self.vgprs, callee.vgprs),
            (&mut self.agprs, callee.agprs),
            (&mut self.sgprs, callee.sgprs),
        ] {
            if theirs.end > own.end {
                (*own, changed) = (theirs, true);
            }
        }
        changed
    }
}

/// The usage of each function, in the program's order. Without a kernel nothing is read.
pub(super) fn of_kernels(program: &Program) -> Vec<Usage> {
    let functions = program.functions();
    if functions.iter().all(|function| function.kernel.is_none()) {
        return Vec::new();
    }
    let mut callers = vec![Vec::new(); functions.len()];
    let mut usages = Vec::with_capacity(functions.len());
    for (index, function) in functions.iter().enumerate() {
        usages.push(own(program, function, |target| {
            let callee = program
                .function_at(target)
                .filter(|&callee| callee != index);
            callee
                .into_iter()
                .for_each(|callee| callers[callee].push(index));
        }));
    }
    let mut changed: Vec<usize> = (0..functions.len()).collect();
    while let Some(callee) = changed.pop() {
        let usage = usages[callee];
        changed.extend(
            callers[callee]
                .iter()
                .filter(|&&caller| usages[caller].absorb(&usage)),
        );
    }
    usages
}

/// Reads one function, and tells `reaches` of each place that it may pass control to.
fn own(program: &Program, function: &Function, mut reaches: impl FnMut(Location)) -> Usage {
    let mut usage = Usage::default();
    let redirects = program.target().processor.is_gfx125_family();
    let (mut next, mut falls_through, mut redirected) = (function.entry, false, false);
    for (offset, inst) in program.instructions(function) {
        let (at, ends) = (function.at(offset), inst.register_ends());
        usage.vgprs.raise(ends.vgpr, at, &inst);
        usage.agprs.raise(ends.agpr, at, &inst);
        usage.sgprs.raise(ends.sgpr, at, &inst);
        usage.is_open |= offset != next || inst.has(Tag::Relative);
        next = offset + inst.size() as u64;
        let flow = inst.flow();
        falls_through = !matches!(flow, Flow::End | Flow::Branch | Flow::IndirectJump);
        match flow {
            Flow::Next if ends.vgpr == 0 => {
                let name = inst.mnemonic();
                usage.is_open |= name == "s_set_gpr_idx_on";
                redirected |=
                    redirects && (name == "s_set_vgpr_msb" || name.starts_with("s_setreg"));
            }
            Flow::Next | Flow::End => {}
            Flow::Branch | Flow::ConditionalBranch | Flow::Call => {
                let own = function.at(function.entry)..function.at(function.end);
                match program.branch_destination(at, &inst) {
                    Some(target) if own.contains(&target) => {}
                    Some(target) => reaches(target),
                    None => usage.is_open = true,
                }
            }
            Flow::IndirectCall | Flow::IndirectJump => {
                let jumps = program.references().jumps_in(at..function.at(next));
                jumps.iter().for_each(|jump| reaches(jump.to));
                usage.is_open |=
                    jumps.is_empty() && (flow == Flow::IndirectCall || function.kernel.is_some());
            }
        }
    }
    usage.is_open |= falls_through || next < function.end;
    if redirected {
        let code = flow_of(program, function);
        for (index, placed) in code.insts().iter().enumerate() {
            usage.is_open |= code.is_indexed(index);
            for access in code
                .accesses(index)
                .iter()
                .filter(|access| access.registers.file == File::Vgpr)
            {
                usage.vgprs.raise(
                    access.registers.first + access.registers.count,
                    function.at(placed.address),
                    &placed.inst,
                );
            }
        }
    }
    usage
}

/// Whether a function uses VCC, and the flat scratch address. Before gfx10 they come out of its SGPRs.
pub(super) fn special_sgprs(program: &Program, function: &Function) -> (bool, bool) {
    let pair = |first| Registers {
        file: File::Scalar,
        first,
        count: 2,
    };
    let flat_scratch = pair(
        FLAT_SCRATCH_GFX7
            - if program.target().processor.major() >= 8 {
                2
            } else {
                0
            },
    );
    let (mut uses_vcc, mut uses_flat_scratch) = (false, false);
    for (_, inst) in program.instructions(function) {
        inst.accesses(|access| {
            uses_vcc |= access.registers.overlaps(pair(scalar::VCC_LO));
            uses_flat_scratch |= access.writes && access.registers.overlaps(flat_scratch);
        });
    }
    (uses_vcc, uses_flat_scratch)
}
