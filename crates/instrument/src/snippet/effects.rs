//! What a snippet leaves changed. A scalar register or SCC that it saves and then restores does not count.

use std::collections::BTreeMap;

use wavesmith_flow::Placed;
use wavesmith_isa::{Counter, File, Flow, Inst, Registers, Role};

use crate::sites::groups::gives_up_vgprs;

/// One 32-bit register.
pub(super) type Register = (File, u16);

const SCC: Register = (File::Scc, 0);

/// Instructions that change a mode of the wave, make it meet the others in a different order, or write a register
/// that is chosen at run time.
const FORBIDDEN: [&str; 11] = [
    "s_setreg",
    "s_set_vgpr_msb",
    "s_set_gpr_idx",
    "s_round_mode",
    "s_denorm_mode",
    "s_setvskip",
    "s_barrier",
    "s_alloc_vgpr",
    "s_movreld",
    "s_movrelsd",
    "v_movreld",
];

/// What a register holds, in terms of the state before the snippet.
#[derive(Clone, Copy, PartialEq)]
enum Value {
    Original(Register),
    /// This constant if SCC was set, else zero.
    SavedScc(i64),
    Other,
}

pub(super) struct Effects {
    /// Every register that an instruction writes.
    pub written: Vec<Register>,
    /// Those that may end with another value than they had, each with the offset of the last write.
    pub changed: Vec<(Register, u64)>,
    /// A memory operation that is not waited for.
    pub in_flight: Option<Refusal>,
}

/// The offset of an instruction that a snippet may not have, and why.
pub(super) type Refusal = (u64, String);

fn each(registers: Registers) -> impl Iterator<Item = Register> {
    (registers.first..registers.first + registers.count).map(move |number| (registers.file, number))
}

fn operand(inst: &Inst, role: Role) -> Option<Registers> {
    let mut found = None;
    inst.accesses(|access| found = found.or((access.role == role).then_some(access.registers)));
    found
}

#[derive(Default)]
struct State(BTreeMap<Register, (Value, u64)>);

impl State {
    fn get(&self, register: Register) -> Value {
        self.0
            .get(&register)
            .map_or(Value::Original(register), |&(value, _)| value)
    }

    /// The values that an instruction of the kinds that save and restore gives to registers.
    fn copies(&self, inst: &Inst) -> Vec<(Register, Value)> {
        let (name, source) = (inst.original_name(), operand(inst, Role::Source0));
        let destination = operand(inst, Role::Destination).into_iter().flat_map(each);
        let saved = source.map(|source| self.get((source.file, source.first)));
        match (
            name,
            inst.constant(Role::Source0),
            inst.constant(Role::Source1),
        ) {
            ("s_mov_b32" | "s_mov_b64", ..) => destination
                .zip(
                    source
                        .into_iter()
                        .flat_map(each)
                        .map(|register| self.get(register)),
                )
                .collect(),
            _ if name.contains("_saveexec_") => destination
                .zip((wavesmith_isa::scalar::EXEC_LO..).map(|half| self.get((File::Scalar, half))))
                .collect(),
            ("s_cselect_b32", Some(set), Some(0))
                if set != 0 && self.get(SCC) == Value::Original(SCC) =>
            {
                destination.zip([Value::SavedScc(set)]).collect()
            }
            ("s_cmp_lg_u32" | "s_cmp_lg_i32", _, Some(0))
                if matches!(saved, Some(Value::SavedScc(_))) =>
            {
                vec![(SCC, Value::Original(SCC))]
            }
            ("s_cmp_eq_u32" | "s_cmp_eq_i32", _, Some(set))
                if saved == Some(Value::SavedScc(set)) =>
            {
                vec![(SCC, Value::Original(SCC))]
            }
            _ => Vec::new(),
        }
    }
}

/// `insts` are the whole snippet, from address 0.
pub(super) fn effects(insts: &[Placed]) -> Result<Effects, Refusal> {
    let end = insts.last().map_or(0, Placed::end);
    // Between its first branch or label and its last, an instruction may run any number of times.
    let mut uncertain = end..0;
    for (index, placed) in insts.iter().enumerate() {
        let mnemonic = placed.inst.mnemonic();
        match (placed.inst.flow(), placed.branch_target()) {
            _ if FORBIDDEN.iter().any(|prefix| mnemonic.starts_with(prefix))
                || gives_up_vgprs(&placed.inst) =>
            {
                return Err((
                    placed.address,
                    format!("`{mnemonic}` changes how the kernel's own instructions run"),
                ));
            }
            _ if index + placed.inst.clause_length() >= insts.len() => {
                let message = "this clause would take in the kernel's own instructions";
                return Err((placed.address, message.to_owned()));
            }
            (Flow::Next, _) => {}
            (Flow::Branch | Flow::ConditionalBranch, Some(target))
                if target == end || insts.iter().any(|other| other.address == target) =>
            {
                uncertain = uncertain.start.min(target).min(placed.end())
                    ..uncertain.end.max(target).max(placed.end());
            }
            _ => {
                return Err((
                    placed.address,
                    format!(
                        "`{mnemonic}` leaves the snippet, which must run on into the kernel's next instruction"
                    ),
                ));
            }
        }
    }
    let mut state = State::default();
    let mut in_flight: BTreeMap<Counter, u64> = BTreeMap::new();
    for Placed { address, inst } in insts {
        let certain = !uncertain.contains(address);
        let copies = if certain {
            state.copies(inst)
        } else {
            Vec::new()
        };
        inst.accesses(|access| {
            state.0.extend(
                each(access.registers)
                    .filter(|_| access.writes)
                    .map(|register| (register, (Value::Other, *address))),
            )
        });
        state.0.extend(
            copies
                .into_iter()
                .map(|(register, value)| (register, (value, *address))),
        );
        inst.waits(|counter, remaining| {
            in_flight.retain(|&raised, _| raised != counter || remaining != 0 || !certain)
        });
        // An operation that is done has also read its data and translated its address.
        in_flight.extend(
            inst.counters()
                .iter()
                .filter(|&counter| is_waited_for(inst, counter))
                .map(|counter| (counter, *address)),
        );
    }
    let in_flight = in_flight.into_iter().next().map(|(counter, address)| {
        let message = format!(
            "this is still in flight when the snippet ends, which would make the kernel's counts for {} wrong; \
             wait for it, with a count of 0, on every path through the snippet",
            counter_name(counter)
        );
        (address, message)
    });
    let changed = state
        .0
        .iter()
        .filter(|(register, (value, _))| *value != Value::Original(**register));
    Ok(Effects {
        written: state.0.keys().copied().collect(),
        changed: changed
            .map(|(&register, &(_, address))| (register, address))
            .collect(),
        in_flight,
    })
}

fn is_waited_for(inst: &Inst, counter: Counter) -> bool {
    let is_early = |counter: Counter| matches!(counter, Counter::Export | Counter::Translation);
    !is_early(counter) || inst.counters().iter().all(is_early)
}

fn counter_name(counter: Counter) -> &'static str {
    match counter {
        Counter::Load => "vmcnt (loadcnt)",
        Counter::Store => "vscnt (storecnt)",
        Counter::Sample => "samplecnt",
        Counter::Bvh => "bvhcnt",
        Counter::Lgkm => "lgkmcnt",
        Counter::Ds => "dscnt",
        Counter::Km => "kmcnt",
        Counter::Export => "expcnt",
        Counter::Async => "asynccnt",
        Counter::Tensor => "tensorcnt",
        Counter::Translation => "xcnt",
    }
}
