//! Pins code that depends on what stands at a distance from a return address, or from any address that is not followed.
//!
//! A call leaves the address of the next instruction in a register. Copying it, spilling it and jumping to it are right
//! wherever the code moves. Jumping to a value worked out from it is not, and neither is reading memory there.
//!
//! Compilers use the same registers for other things on other paths, and read them where any value will do. So
//! arithmetic alone pins nothing: its result must be used as an address.

use foldhash::HashSet;

use super::Slot;
use crate::operands::Operands;
use crate::scan::Scan;
use crate::{Function, Location, Pin, Program, References};
use wavesmith_flow::RegisterSet;
use wavesmith_isa::{Access, Class, File, Flow, Inst, Op, Registers, Repeats, Role, scalar};
use wavesmith_target::WaveSize;

/// Where the calling convention puts the return address.
pub(crate) const USUAL_LINK: u16 = 30;

/// An instruction that leaves a return address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub site: Location,
    /// The first register of the pair that gets the return address.
    pub link: u16,
    /// Where `s_call_b64` goes.
    pub target: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Held {
    /// The low half of a return address or of a function's address, on every path.
    Return,
    /// A value worked out from one, on some path.
    Altered,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct State {
    slots: Vec<(Slot, Held)>,
    /// The registers that on every path hold a sum or difference which no reference accounts for.
    /// This catches an address that came by way of memory.
    sums: RegisterSet,
}

impl State {
    fn get(&self, slot: Slot) -> Option<Held> {
        let found = self.slots.iter().find(|&&(known, _)| known == slot);
        found.map(|&(_, held)| held)
    }

    fn set(&mut self, slot: Slot, held: Option<Held>) {
        self.slots.retain(|&(known, _)| known != slot);
        self.slots.extend(held.map(|held| (slot, held)));
    }

    fn is_sum(&self, slot: Slot) -> bool {
        match slot {
            Slot::Scalar(register) => self.sums.contains(File::Scalar, register),
            Slot::Vector(vgpr) => self.sums.contains(File::Vgpr, vgpr),
            Slot::Lane { .. } => false,
        }
    }

    fn overwrite(&mut self, access: &Access) {
        let (file, first) = (access.registers.file, access.registers.first);
        let range = first..first + access.registers.count;
        self.slots.retain(|(slot, _)| match slot {
            Slot::Scalar(register) => file != File::Scalar || !range.contains(register),
            Slot::Vector(vgpr) | Slot::Lane { vgpr, .. } => {
                file != File::Vgpr || !range.contains(vgpr)
            }
        });
        self.sums.remove(access.registers, None);
    }

    /// Joins another path, and says whether that changed anything.
    fn meet(&mut self, other: &State) -> bool {
        let before = self.clone();
        self.sums.intersect_with(&other.sums);
        self.slots
            .retain(|&(slot, held)| held == Held::Altered || other.get(slot).is_some());
        for &(slot, held) in &other.slots {
            if held == Held::Altered && self.get(slot) != Some(held) {
                self.set(slot, Some(held));
            }
        }
        *self != before
    }
}

/// The first register of an operand, which for an address is its low half.
fn slot_of(access: &Access) -> Option<Slot> {
    match access.registers.file {
        File::Scalar => Some(Slot::Scalar(access.registers.first)),
        File::Vgpr => Some(Slot::Vector(access.registers.first)),
        File::Agpr | File::Scc => None,
    }
}

fn sources(accesses: &[Access]) -> impl Iterator<Item = Slot> {
    accesses
        .iter()
        .filter(|access| matches!(access.role, Role::Source0 | Role::Source1))
        .filter_map(slot_of)
}

/// Fills in the entries that are called, and gives the link registers of the calls that may go anywhere.
pub(crate) fn find_entries(references: &mut References, scans: &[Scan]) -> Vec<u16> {
    let (mut entries, mut unknown_links) = (Vec::new(), vec![USUAL_LINK]);
    for call in scans.iter().flat_map(|scan| &scan.calls) {
        let known = entries.len();
        let jumps = references.jumps_from(call.site).iter();
        let targets = jumps.map(|jump| jump.to).chain(call.target);
        entries.extend(targets.map(|to| (to, call.link)));
        if entries.len() == known && !unknown_links.contains(&call.link) {
            unknown_links.push(call.link);
        }
    }
    entries.sort_unstable();
    entries.dedup();
    references.entries = entries;
    unknown_links
}

/// The pins for a program whose other references are known. `scans` has one entry for each function.
pub(crate) fn pins(program: &Program, scans: &[Scan], unknown_links: &[u16]) -> Vec<Pin> {
    let (mut pins, mut touched) = (Vec::new(), [None, None]);
    let code_size = program.functions.iter().map(|it| it.end - it.start).sum();
    for (function, scan) in program.functions.iter().zip(scans) {
        let entries = program.references.entries_in(function);
        let deals_in_addresses =
            scan.jumps_indirectly || !scan.calls.is_empty() || !entries.is_empty();
        if !deals_in_addresses {
            continue;
        }
        let touched = touched[usize::from(function.wave_size == WaveSize::Wave64)]
            .get_or_insert_with(|| Repeats::new(code_size, None));
        if !is_plain(program, function, scan, unknown_links, touched) {
            let tracker = Tracker {
                program,
                function,
                scan,
                flow: program.flow(function),
                entries,
            };
            tracker.run(unknown_links, &mut pins);
        }
    }
    // One reason for an instruction is enough.
    let known = program.references.pins.iter().map(Pin::site);
    let known: HashSet<Location> = known.collect();
    pins.retain(|pin| !known.contains(&pin.site()));
    pins
}

/// Whether a function only calls known places and returns, and does nothing else with a return address or a function's.
/// Most compiled code is like that, and is spared the analysis. `touched` has the scalar registers of recent instructions.
fn is_plain(
    program: &Program,
    function: &Function,
    scan: &Scan,
    unknown_links: &[u16],
    touched: &mut Repeats<Option<u128>>,
) -> bool {
    let references = &program.references;
    let jumps = references.jumps_in(function.range()).iter();
    let called: HashSet<Location> = jumps.map(|it| it.to).collect();
    let targets = references
        .fields_in(function.range())
        .iter()
        .filter_map(|it| program.target_of(it));
    if targets
        .filter(|&at| program.is_code(at))
        .any(|at| !called.contains(&at))
    {
        return false;
    }
    let mask = |link: u16| 1u128 << (link & 127);
    let incoming = references
        .entries_in(function)
        .iter()
        .map(|it| it.1)
        .chain(unknown_links.iter().copied());
    let links = (incoming.chain(scan.calls.iter().map(|call| call.link)))
        .fold(0, |all, link| all | mask(link));
    // Instructions use the registers past the numbered SGPRs without naming them.
    if links >> 100 != 0 {
        return false;
    }
    let (isa, mut items, mut is_plain) = (program.isa(function), program.items(function), true);
    let mut visit = |offset, code: &[u8]| {
        if let Some((&Some(registers), size)) = touched.find(code) {
            is_plain &= registers & links == 0;
            return Some(size);
        }
        let inst = &isa.decode(code).ok()?;
        match inst.flow() {
            Flow::IndirectJump | Flow::IndirectCall
                if references.jumps_from(function.at(offset)).is_empty() =>
            {
                is_plain &= Operands::sources(inst)[0].is_some_and(|it| links & mask(it) != 0);
            }
            Flow::Next => {
                let registers = Operands::of(inst).touched();
                is_plain &= registers & links == 0;
                if let Some(slot) = touched.slot_for(inst) {
                    *slot = Some(registers);
                }
            }
            _ => {}
        }
        Some(inst.size())
    };
    while items.visit_code(&mut visit).is_some() {}
    is_plain
}

struct Tracker<'a> {
    program: &'a Program<'a>,
    function: &'a Function,
    scan: &'a Scan,
    flow: wavesmith_flow::Function,
    /// The places in the function that are called, in order, each with the register that then has the return address.
    entries: &'a [(Location, u16)],
}

impl Tracker<'_> {
    /// `unknown_links` has the link registers of the calls that may go anywhere.
    fn run(&self, unknown_links: &[u16], pins: &mut Vec<Pin>) {
        let start = |block: usize| {
            let launched = block == 0 && self.function.kernel.is_some();
            let links = unknown_links.iter().filter(|_| !launched);
            State {
                slots: links
                    .map(|&link| (Slot::Scalar(link), Held::Return))
                    .collect(),
                sums: RegisterSet::EMPTY,
            }
        };
        let mut found = vec![Vec::new(); self.flow.blocks().len()];
        let transfer = |block: usize, state: &mut State| {
            found[block].clear();
            for index in self.flow.blocks()[block].insts.clone() {
                let site = self.function.at(self.flow.insts()[index].address);
                let first = self.entries.partition_point(|&(at, _)| at < site);
                for &(_, link) in self.entries[first..].iter().take_while(|it| it.0 == site) {
                    let link = Slot::Scalar(link);
                    state.set(link, state.get(link).max(Some(Held::Return)));
                }
                let reason = self.fault(index, site, state);
                found[block].extend(reason.map(|reason| Pin::Everything { site, reason }));
                self.apply(index, site, state);
            }
        };
        self.flow.solve_forward(start, transfer, State::meet);
        pins.extend(found.into_iter().flatten());
    }

    /// Why an instruction would go wrong if code moved.
    fn fault(&self, index: usize, site: Location, state: &State) -> Option<&'static str> {
        let (inst, accesses) = (&self.flow.insts()[index].inst, self.flow.accesses(index));
        if matches!(inst.flow(), Flow::IndirectJump | Flow::IndirectCall) {
            // A trap handler returns into other code, and `s_add_pc_i64` takes a distance.
            let exempt = matches!(inst.op(), Op::ReturnFromTrap | Op::AddPc);
            let target = sources(accesses).next().filter(|_| !exempt)?;
            return match state.get(target) {
                _ if !self.program.references.jumps_from(site).is_empty() => None,
                Some(Held::Altered) => Some("jumps to an address computed from a return address"),
                _ => state
                    .is_sum(target)
                    .then_some("jumps to a computed address"),
            };
        }
        let is_address = |access: &&Access| {
            matches!(access.role, Role::Address | Role::ScalarAddress)
                && access.registers.count == 2
        };
        let mut addresses = accesses.iter().filter(is_address).filter_map(slot_of);
        let reads_there = matches!(
            inst.class(),
            Class::ScalarMemory | Class::Flat | Class::Global
        ) && addresses.any(|slot| state.get(slot).is_some());
        // A prefetch cannot make a program wrong.
        (reads_there && inst.op() != Op::Prefetch).then_some("uses the memory at a return address")
    }

    fn apply(&self, index: usize, site: Location, state: &mut State) {
        let (inst, accesses) = (&self.flow.insts()[index].inst, self.flow.accesses(index));
        let lane = |access: &Access| Slot::lane(inst, access.registers.first);
        let is_vgpr = |access: &&Access| access.registers.file == File::Vgpr;
        let mut results = [None; 2];
        let mut sum = false;
        match inst.class() {
            _ if matches!(inst.flow(), Flow::Call | Flow::IndirectCall) => {
                // The callee's results come back in these.
                state
                    .slots
                    .retain(|(slot, _)| !matches!(slot, Slot::Vector(_)));
                state.sums.remove(
                    Registers {
                        file: File::Vgpr,
                        first: 0,
                        count: 1024,
                    },
                    None,
                );
                let link = Operands::of(inst).destination;
                let link = link.filter(|_| inst.branch_offset() != Some(0));
                results[0] = link.map(|link| (Slot::Scalar(link), Held::Return));
            }
            Class::VectorAlu if inst.op() == Op::WriteLane => {
                if let Some(slot) = accesses.iter().find(is_vgpr).and_then(lane) {
                    let source = Operands::sources(inst)[0];
                    state.set(slot, source.and_then(|it| state.get(Slot::Scalar(it))));
                }
                for access in accesses.iter().filter(is_vgpr) {
                    state.sums.remove(access.registers, None);
                }
                return;
            }
            Class::VectorAlu if inst.op() == Op::ReadLane => {
                let source = accesses.iter().find(is_vgpr);
                let slots = [source.and_then(lane), source.and_then(slot_of)];
                let held = slots.into_iter().flatten().find_map(|it| state.get(it));
                results[0] = Operands::of(inst).destination.map(Slot::Scalar).zip(held);
            }
            Class::VectorAlu | Class::ScalarAlu => {
                // A dual instruction has two destinations, each followed by its sources.
                let halves = accesses.chunk_by(|_, next| next.role != Role::Destination);
                for (half, result) in halves.zip(&mut results) {
                    *result = result_of(inst, half, state);
                }
                sum = self.gives_sum(index, site, state);
                if self.takes_function_address(site) {
                    let low = Operands::of(inst).destination;
                    results[0] = low.map(|low| (Slot::Scalar(low), Held::Return));
                }
            }
            _ => {}
        }
        for access in accesses.iter().filter(|access| access.writes) {
            state.overwrite(access);
            if sum && access.role == Role::Destination {
                state.sums.insert(
                    Registers {
                        count: 1,
                        ..access.registers
                    },
                    None,
                );
            }
        }
        state.slots.extend(results.into_iter().flatten());
    }

    /// Whether an instruction completes the low half of a function's address.
    fn takes_function_address(&self, site: Location) -> bool {
        let program = self.program;
        let is_entry = |at| {
            program
                .function_at(at)
                .is_some_and(|it| program.functions[it].location() == at)
        };
        self.scan.followed.binary_search(&site.offset).is_ok()
            && (program
                .references
                .fields_in(site..site.with_offset(site.offset + 1))
                .iter())
            .any(|field| field.addend == 0 && program.target_of(field).is_some_and(is_entry))
    }

    /// Whether an instruction's result belongs in [`State::sums`].
    fn gives_sum(&self, index: usize, site: Location, state: &State) -> bool {
        let inst = &self.flow.insts()[index].inst;
        let adds = match inst.op() {
            _ if inst.halves().is_some() => false,
            Op::Move(_) | Op::ReadFirstLane => {
                return sources(self.flow.accesses(index)).any(|slot| state.is_sum(slot));
            }
            Op::Add(t) | Op::Sub(t) | Op::MadWide(t) => !t.is_float(),
            Op::AddCarry | Op::SubBorrow | Op::Add3 | Op::ShiftAdd(_) | Op::ShiftByAdd(_) => true,
            _ => false,
        };
        adds && self.scan.followed.binary_search(&site.offset).is_err()
            && self.program.literal_relocation(site, inst).is_none()
    }
}

/// What an arithmetic instruction leaves in its destination, which is the first of `accesses`.
fn result_of(inst: &Inst, accesses: &[Access], state: &State) -> Option<(Slot, Held)> {
    let destination = accesses.first().filter(|it| it.role == Role::Destination)?;
    let own = slot_of(destination).filter(|_| destination.reads);
    let inputs = sources(accesses).chain(own);
    let held = inputs.filter_map(|slot| state.get(slot)).max()?;
    // What is combined with EXEC is a mask of lanes.
    if sources(accesses).any(|slot| slot == Slot::Scalar(scalar::EXEC_LO)) {
        return None;
    }
    let unchanged = is_copy(inst);
    Some((
        slot_of(destination)?,
        if unchanged { held } else { Held::Altered },
    ))
}

/// Whether an instruction's result is one of its sources, unchanged.
pub(super) fn is_copy(inst: &Inst) -> bool {
    let copies = |inst: &Inst| {
        matches!(
            inst.op(),
            Op::Move(_) | Op::Select(_) | Op::ReadFirstLane | Op::WriteLane
        )
    };
    inst.halves()
        .map_or_else(|| copies(inst), |halves| halves.iter().all(copies))
}
