//! Registers that are used while a memory operation may still write or read them.

use super::calls::Callees;
use super::state::{Held, State, UNKNOWN, VA_VDST, VM_VSRC, XCNT};
use super::{Pending, Queue, Scoreboard, WaitCounter, WaitModel, is_vmem};
use crate::finding::{Draft, Drafts, common, register_name};
use crate::rules;
use wavesmith_flow::{self as flow, Entry, Exit, RegisterSet, RegisterWrite};
use wavesmith_isa::op::SetMode;
use wavesmith_isa::{
    Access, Class, Counter, Dependency, File, Flow, HardwareField, Inst, Op, Role, Tag, scalar,
};
use wavesmith_program::Function;

/// gfx12's SCHED_MODE register; its two low bits turn dependency checks off.
const SCHED_MODE: u8 = 26;
const EXPERT_BITS: u32 = 3;
/// The bit of gfx1250's MODE register that lets several groups of memory instructions await replay.
const REPLAY_MODE: u32 = 1 << 25;

/// An entry, and the access that comes too early for it.
pub(super) type Conflict = (Pending<Held>, Access);

/// What one visit of a block found at an instruction.
#[derive(Clone)]
enum Event {
    /// It uses registers too early. The first conflict is the one to name.
    Early(Vec<Conflict>),
    /// It is an atomic, and this memory instruction may still be replayed.
    ReplayedAtomic(u32),
    NeedlessWait,
}

#[derive(Clone, Copy, Default)]
struct Rules {
    flat_may_reach_lds: bool,
    is_exhaustive: bool,
}

/// Checks a function. Returns the indices of the waits that never stall.
///
/// Without `global_*` instructions a flat one is taken to reach LDS only if `flat_may_reach_lds`.
pub(crate) fn check(
    model: &WaitModel,
    (function, code): (&Function, &flow::Function),
    callees: &mut Callees,
    flat_may_reach_lds: bool,
    drafts: &mut Drafts,
) -> Vec<usize> {
    let start = |block| match (block, code.entry()) {
        (0, Entry::Kernel) => State::new(0),
        _ => State::new(UNKNOWN),
    };
    let mut call =
        |index, in_flight: &mut _| callees.call(model, (function, code), index, in_flight);
    let rules = Rules {
        flat_may_reach_lds: flat_may_reach_lds && drafts.wants(&rules::WAIT_FLAT_LDS),
        is_exhaustive: drafts.options.is_exhaustive,
    };
    let mut needless = Vec::new();
    for (index, event) in solve(model, code, rules, start, &mut call).0 {
        match event {
            Event::Early(conflicts) => drafts.push(describe(model, code, index, &conflicts)),
            Event::ReplayedAtomic(producer) => {
                let producer = producer as usize;
                let (atomic, earlier) = (&code.insts()[index].inst, &code.insts()[producer].inst);
                let message = format!(
                    "`{}` can be replayed along with `{}`, and so take effect twice",
                    atomic.mnemonic(),
                    earlier.mnemonic()
                );
                let draft = Draft::new(rules::WAIT_ATOMIC, index, message).after(producer);
                drafts.push(draft.inserting(model.waits_for([(XCNT, 0)])));
            }
            Event::NeedlessWait => needless.push(index),
        }
    }
    needless
}

/// Follows a callee from `entry`. Returns its conflicts, and what is in flight when it returns.
pub(super) fn follow(
    model: &WaitModel,
    code: &flow::Function,
    entry: State,
) -> (Vec<Conflict>, Scoreboard<Held>) {
    let start = |block| match block {
        0 => entry.clone(),
        _ => State::new(UNKNOWN),
    };
    let mut by_convention = |_, in_flight: &mut Scoreboard<Held>| {
        *in_flight = Scoreboard::default();
        Vec::new()
    };
    let (events, at_return) = solve(model, code, Rules::default(), start, &mut by_convention);
    let conflicts = events.into_iter().flat_map(|(_, event)| match event {
        Event::Early(conflicts) => conflicts,
        _ => Vec::new(),
    });
    (conflicts.collect(), at_return)
}

/// Carries a scoreboard through the call at an index, and gives the conflicts in the callee.
type Call<'a> = &'a mut dyn FnMut(usize, &mut Scoreboard<Held>) -> Vec<Conflict>;

fn solve(
    model: &WaitModel,
    code: &flow::Function,
    rules: Rules,
    start: impl Fn(usize) -> State,
    call: Call,
) -> (Vec<(usize, Event)>, Scoreboard<Held>) {
    let mut events = vec![Vec::new(); code.blocks().len()];
    let mut at_return = Scoreboard::default();
    let transfer = |number: usize, state: &mut State| {
        let block = &code.blocks()[number];
        events[number].clear();
        let mut visit = Visit {
            model,
            code,
            rules,
            state,
            guarded: RegisterSet::EMPTY,
            events: &mut events[number],
        };
        visit.refresh();
        for index in block.insts.clone() {
            visit.step(index, call);
        }
        if block.reachable && block.exit == Some(Exit::Indirect) {
            at_return.join(&state.scoreboard);
        }
    };
    code.solve_forward(start, transfer, State::join);
    (events.into_iter().flatten().collect(), at_return)
}

struct Visit<'a> {
    model: &'a WaitModel,
    code: &'a flow::Function,
    rules: Rules,
    state: &'a mut State,
    /// At least the registers of all that is in flight, so that most instructions need no search.
    guarded: RegisterSet,
    events: &'a mut Vec<(usize, Event)>,
}

impl Visit<'_> {
    fn refresh(&mut self) {
        self.guarded = RegisterSet::EMPTY;
        for entry in self.state.scoreboard.entries() {
            self.guarded.insert(entry.subject.registers, None);
        }
    }

    fn step(&mut self, index: usize, call: Call) {
        let inst = &self.code.insts()[index].inst;
        self.memory_waits(index, inst);
        if !self.state.scoreboard.is_empty() {
            self.other_waits(inst);
            self.check_uses(index, inst);
        }
        match inst.class() {
            Class::VectorAlu | Class::Matrix | Class::Interpolation if self.state.expert_mode => {
                let result = |a: &Access| a.writes && a.registers.file == File::Vgpr;
                self.track(index, VA_VDST, Queue::Alu, result);
            }
            Class::VectorAlu | Class::Matrix | Class::Interpolation => {}
            Class::ScalarMemory => self.issue(index, inst),
            _ if matches!(inst.flow(), Flow::Call | Flow::IndirectCall) => {
                let conflicts = call(index, &mut self.state.scoreboard);
                if !conflicts.is_empty() {
                    self.events.push((index, Event::Early(conflicts)));
                }
                self.state.most = [UNKNOWN; Counter::ALL.len()];
                self.refresh();
            }
            _ if !inst.counters().is_empty() => self.issue(index, inst),
            _ if self.model.facts().expert_scheduling => self.set_modes(inst),
            _ => {}
        }
    }

    fn memory_waits(&mut self, index: usize, inst: &Inst) {
        let (mut waits, mut stalls) = (false, false);
        self.model.waits(inst, |counter, count| {
            waits = true;
            stalls |= self.state.wait(counter, count);
        });
        if waits {
            self.refresh();
        }
        if waits && !stalls && inst.op() == Op::Wait(wavesmith_isa::op::Wait::Counters) {
            self.events.push((index, Event::NeedlessWait));
        }
    }

    /// The waits that matter only in expert mode and in replay mode.
    fn other_waits(&mut self, inst: &Inst) {
        let scoreboard = &mut self.state.scoreboard;
        if self.state.expert_mode {
            for counter in [Dependency::VmVsrc, Dependency::VaVdst] {
                if let Some(count) = inst.dependency_wait(counter) {
                    scoreboard.wait(WaitCounter::Alu(counter), count, |_| {});
                }
            }
        }
        if self.state.replay_mode {
            // The hardware lets translations finish before it changes the kind of memory, branches or touches the
            // wave's state.
            let drained = match inst.class() {
                Class::ScalarMemory => Some(Queue::Memory),
                _ => is_vmem(inst).then_some(Queue::Unordered),
            };
            let drains_all = inst.flow() != Flow::Next
                || matches!(
                    inst.op(),
                    Op::GetHardwareRegister
                        | Op::SetHardwareRegister
                        | Op::Message
                        | Op::MessageAndHalt
                        | Op::MessageReturn
                        | Op::Barrier(_)
                        | Op::SetMode(SetMode::VgprMsb)
                );
            scoreboard.retain(|it| it.counter != XCNT || !drains_all && Some(it.queue) != drained);
        }
    }

    fn check_uses(&mut self, index: usize, inst: &Inst) {
        let mut conflicts = Vec::new();
        for access in self.code.accesses(index) {
            if self.guarded.overlaps(access.registers, None) {
                let entries = self.state.scoreboard.entries().iter();
                let found = entries.filter(|entry| self.conflicts(entry, inst, access));
                conflicts.extend(found.map(|entry| (*entry, *access)));
            }
        }
        conflicts.sort_by_key(|(entry, access)| {
            let (held, order) = (entry.subject, (entry.counter, entry.younger));
            (held.is_doubtful, !held.fills, !access.reads, order)
        });
        // Going on as if the wait were there makes one mistake one finding.
        for (entry, _) in conflicts.iter().filter(|_| !self.rules.is_exhaustive) {
            self.state.retire(entry.counter, entry.younger);
        }
        // The hardware itself holds back a memory instruction that overwrites the source of an earlier one.
        conflicts.retain(|(entry, _)| !(entry.counter == XCNT && is_vmem(inst)));
        if !conflicts.is_empty() {
            self.events.push((index, Event::Early(conflicts)));
        }
    }

    fn conflicts(&self, entry: &Pending<Held>, inst: &Inst, access: &Access) -> bool {
        let held = &entry.subject;
        if !held.registers.overlaps(access.registers) {
            return false;
        }
        let lands_after = || held.order.is_some() && held.order == self.model.write_order(inst);
        if matches!((held.half, access.half), (Some(a), Some(b)) if a != b) {
            let is_load = held.fills && entry.counter != VA_VDST;
            return is_load
                && access.writes
                && self.model.d16_loads_write_whole_register()
                && inst.counters() != held.counters
                && !lands_after();
        }
        let is_memory =
            is_vmem(inst) || matches!(inst.class(), Class::Lds | Class::Export | Class::LdsDirect);
        match entry.counter {
            VA_VDST => is_memory,
            // A memory instruction reads its sources before a later one of its kind can write them.
            VM_VSRC => access.writes && !(is_memory && is_vmem(inst) == held.is_vmem),
            _ if !held.fills => access.writes,
            // A load that keeps part of its destination does so when it lands.
            _ if access.writes && access.role == Role::Destination => !lands_after(),
            _ => true,
        }
    }

    fn set_modes(&mut self, inst: &Inst) {
        let Some(RegisterWrite {
            register,
            mask,
            value: Some(value),
        }) = RegisterWrite::of(inst)
        else {
            return;
        };
        let has_replay = self.model.limit(XCNT) < u8::MAX;
        if register == SCHED_MODE && mask & EXPERT_BITS != 0 {
            let expert = value & EXPERT_BITS != 0;
            self.state.expert_mode = expert;
            let scoreboard = &mut self.state.scoreboard;
            scoreboard.retain(|entry| expert || matches!(entry.counter, WaitCounter::Memory(_)));
        } else if register == HardwareField::MODE && mask & REPLAY_MODE != 0 && has_replay {
            self.state.replay_mode = value & REPLAY_MODE != 0;
        }
    }

    fn issue(&mut self, index: usize, inst: &Inst) {
        let model = self.model;
        for (counter, queue) in model.raises(inst) {
            let most = &mut self.state.most[counter as usize];
            // Scalar loads and messages count more than once.
            *most = match inst.class() {
                Class::ScalarMemory | Class::ScalarAlu => UNKNOWN,
                _ => most.saturating_add(1),
            };
            if counter != Counter::Export || inst.class() == Class::LdsDirect {
                let counter = WaitCounter::Memory(counter);
                let is_believed = self.rules.flat_may_reach_lds || !self.is_doubtful(inst, counter);
                self.track(index, counter, queue, |a| is_believed && a.writes);
            }
        }
        if model.holds_data(inst) {
            let is_exec = |a: &Access| {
                a.registers.file == File::Scalar && a.registers.first >= scalar::EXEC_LO
            };
            let is_data = |a: &Access| {
                a.registers.file == File::Vgpr
                    && (a.role != Role::Address || inst.class() == Class::Lds)
            };
            let held = |a: &Access| a.reads && (is_data(a) || is_exec(a) && !is_vmem(inst));
            self.state.most[Counter::Export as usize] = UNKNOWN;
            let queue = model.queue(inst, Counter::Export);
            self.track(index, WaitCounter::Memory(Counter::Export), queue, held);
        }
        if self.state.expert_mode && (is_vmem(inst) || inst.class() == Class::Lds) {
            let source = |a: &Access| a.reads && !a.writes && a.registers.file == File::Vgpr;
            self.track(index, VM_VSRC, Queue::Memory, source);
        }
        if self.state.replay_mode {
            self.await_replay(index, inst);
        }
    }

    /// A memory instruction may need its sources again until its addresses are translated.
    fn await_replay(&mut self, index: usize, inst: &Inst) {
        let queue = match inst.class() {
            Class::ScalarMemory => Queue::Unordered,
            _ if is_vmem(inst) && inst.op() != Op::Prefetch => Queue::Memory,
            _ => return,
        };
        let mut entries = self.state.scoreboard.entries().iter();
        if inst.has(Tag::Atomic)
            && let Some(earlier) = entries.rfind(|entry| entry.counter == XCNT)
        {
            let event = Event::ReplayedAtomic(earlier.producer);
            self.events.push((index, event));
        }
        // Neither the manual nor any compiler asks for a wait before the sources of an asynchronous copy change.
        let is_held = !inst.has(Tag::LdsTransfer);
        self.track(index, XCNT, queue, |a| is_held && a.reads && !a.writes);
    }

    fn is_doubtful(&self, inst: &Inst, counter: WaitCounter) -> bool {
        !self.model.facts().global_instructions
            && inst.class() == Class::Flat
            && counter == WaitCounter::Memory(Counter::Lgkm)
    }

    /// Counts an operation, and guards the chosen operands until a wait retires it.
    fn track(
        &mut self,
        index: usize,
        counter: WaitCounter,
        queue: Queue,
        chosen: impl Fn(&Access) -> bool,
    ) {
        let (model, inst) = (self.model, &self.code.insts()[index].inst);
        let limit = model.limit(counter);
        if !self.code.may_be_skipped(index) {
            self.state.scoreboard.issue((counter, queue), limit, |_| {});
        }
        // An atomic writes its data operand too, but `expcnt` only tells that it has been read.
        let tells_of_writes =
            counter != WaitCounter::Memory(Counter::Export) || queue == Queue::LdsDirect;
        for access in self.code.accesses(index).iter().filter(|a| chosen(a)) {
            let held = Held {
                registers: access.registers,
                half: access.half,
                fills: access.writes && tells_of_writes,
                order: model.pending_order(inst, counter),
                counters: inst.counters(),
                is_vmem: is_vmem(inst),
                is_doubtful: self.is_doubtful(inst, counter),
                is_callers: false,
            };
            self.guarded.insert(access.registers, None);
            let entry = Pending::new(held, counter, queue, index);
            self.state.scoreboard.add(entry);
        }
    }
}

fn describe(
    model: &WaitModel,
    code: &flow::Function,
    index: usize,
    conflicts: &[Conflict],
) -> Draft {
    let (entry, access) = conflicts[0];
    let (held, producer) = (entry.subject, entry.producer as usize);
    let (rule, verb, state) = match (held.fills, access.reads) {
        (false, _) => (rules::WAIT_SOURCE, "overwrites", "may not have read it"),
        (true, true) => (rules::WAIT_READ, "reads", "may not have written it"),
        (true, false) => (rules::WAIT_OVERWRITE, "overwrites", "may still write it"),
    };
    let rule = match entry.counter {
        VA_VDST => rules::WAIT_ALU,
        _ if held.is_doubtful => rules::WAIT_FLAT_LDS,
        _ => rule,
    };
    let name = |index: usize, is_callee| match (code.insts()[index].inst.mnemonic(), is_callee) {
        (mnemonic, true) => format!("the code that `{mnemonic}` calls"),
        (mnemonic, false) => format!("`{mnemonic}`"),
    };
    let (shortfall, distance) = super::shortfall(model, &entry);
    let message = format!(
        "{} {verb} {} while {} {state}: {shortfall}",
        name(index, held.is_callers),
        register_name(code, common(held.registers, access.registers)),
        name(producer, code.insts()[producer].inst.flow() != Flow::Next),
    );
    let counts = conflicts.iter().map(|(it, _)| (it.counter, it.younger));
    let draft = Draft::new(rule, index, message).after(producer);
    draft
        .at_distance(distance)
        .inserting(model.waits_for(counts))
}
