//! Waits: follows every load, on every path, from its issue to the wait that covers it.

mod flight;
mod model;
mod transfers;

use crate::dependency::Dependency;
use crate::finding::{Note, Notes, common, register_name};
use crate::hazards::is_vmem;
use crate::{Distance, Unit, rules};
use flight::{Flight, Pending, UNKNOWN};
use model::{Model, Stream, Tally};
use wavesmith_flow::{Entry, Function, RegisterSet, RegisterWrite};
use wavesmith_isa::{Access, Class, Counter, File, Flow, Inst, Role, scalar};
use wavesmith_target::Target;

/// gfx12's SCHED_MODE register; its two low bits turn dependency checks off.
const SCHED_MODE: u8 = 26;
const EXPERT_BITS: u32 = 3;
/// The bit of gfx1250's MODE register that lets several groups of memory instructions await replay.
const REPLAY_MODE: u32 = 1 << 25;
const XCNT: Tally = Tally::Memory(Counter::Translation);

/// What one visit of a block found.
#[derive(Clone)]
enum Event {
    /// An instruction uses registers too early. The first entry is the one to name.
    Early {
        index: usize,
        conflicts: Vec<(Pending, Access)>,
    },
    Needless {
        index: usize,
    },
}

/// What the file around a function tells of it.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub flat_may_reach_lds: bool,
    /// It is a kernel or a bare piece of code, not something that is called.
    pub is_first: bool,
}

pub(crate) fn check(target: &Target, function: &Function, context: Context, notes: &mut Notes) {
    let model = Model::new(
        target,
        context.flat_may_reach_lds && notes.wants(&rules::WAIT_FLAT_LDS),
    );
    let mut events: Vec<Vec<Event>> = vec![Vec::new(); function.blocks().len()];
    function.solve_forward(
        |block| {
            Flight::new(if block == 0 && function.entry() == Entry::Kernel {
                0
            } else {
                UNKNOWN
            })
        },
        |block, flight| {
            events[block].clear();
            let mut visit = Visit {
                model: &model,
                function,
                flight,
                guarded: RegisterSet::EMPTY,
                events: &mut events[block],
            };
            visit.refresh();
            function.blocks()[block]
                .insts
                .clone()
                .for_each(|index| visit.step(index));
        },
        Flight::join,
    );
    transfers::check(&model, function, context.is_first, notes);
    for event in events.into_iter().flatten() {
        notes.push(match event {
            Event::Early { index, conflicts } => describe(&model, function, index, &conflicts),
            Event::Needless { index } => {
                let message =
                    "this wait never stalls: no more than it allows can be in flight".to_owned();
                Note::new(rules::NEEDLESS_WAIT, index, message).helped("remove it")
            }
        });
    }
}

struct Visit<'a> {
    model: &'a Model,
    function: &'a Function,
    flight: &'a mut Flight,
    /// At least the registers of all that is pending, so that most instructions need no search.
    guarded: RegisterSet,
    events: &'a mut Vec<Event>,
}

impl Visit<'_> {
    fn refresh(&mut self) {
        self.guarded = RegisterSet::EMPTY;
        for entry in &self.flight.pending {
            self.guarded.insert(entry.registers, None);
        }
    }

    fn step(&mut self, index: usize) {
        let inst = &self.function.insts()[index].inst;
        let class = inst.class();
        if matches!(class, Class::Control | Class::ScalarAlu) {
            self.wait_instruction(index, inst);
        }
        if !self.flight.pending.is_empty() {
            self.built_in_waits(inst);
            self.check_uses(index, inst);
        }
        match class {
            Class::VectorAlu | Class::Matrix | Class::Interpolation if self.flight.expert_mode => {
                self.track(index, Tally::VaVdst, Stream::Alu, |a| {
                    a.writes && a.registers.file == File::Vgpr
                });
            }
            Class::VectorAlu | Class::Matrix | Class::Interpolation => {}
            Class::ScalarAlu => self.scalar(index, inst),
            _ => self.issue(index, inst),
        }
    }

    fn wait_instruction(&mut self, index: usize, inst: &Inst) {
        let (mut waits, mut stalls) = (false, false);
        inst.waits(|counter, count| {
            if count < self.model.limit(Tally::Memory(counter)) {
                let most = &mut self.flight.most[counter as usize];
                waits = true;
                stalls |= *most > count || counter == Counter::Translation;
                *most = count.min(*most);
                self.flight.wait(Tally::Memory(counter), count);
                if count == 0 {
                    self.release_sources(counter);
                }
            }
        });
        if waits {
            self.refresh();
            if !stalls {
                self.events.push(Event::Needless { index });
            }
        }
    }

    /// Once a counter is empty, the stores that it counted have read their registers too.
    fn release_sources(&mut self, counter: Counter) {
        let insts = self.function.insts();
        let counted = |entry: &Pending| {
            insts[entry.producer as usize]
                .inst
                .counters()
                .contains(counter)
        };
        self.flight
            .pending
            .retain(|entry| !(matches!(entry.tally, Tally::VmVsrc | XCNT) && counted(entry)));
    }

    /// The waits that are not wait instructions of the memory counters.
    fn built_in_waits(&mut self, inst: &Inst) {
        if self.flight.expert_mode {
            for (tally, dependency) in [
                (Tally::VmVsrc, Dependency::VmVsrc),
                (Tally::VaVdst, Dependency::VaVdst),
            ] {
                if let Some(count) = dependency.wait(inst) {
                    self.flight.wait(tally, count);
                }
            }
        }
        if self.flight.replay_mode {
            // The hardware lets translations finish before it changes the kind of memory, branches or touches the wave's state.
            let drained = match inst.class() {
                Class::ScalarMemory => Some(Stream::Memory),
                _ if is_vmem(inst) => Some(Stream::Unordered),
                _ => None,
            };
            let name = inst.mnemonic();
            let all = inst.flow() != Flow::Next
                || [
                    "s_setreg",
                    "s_getreg",
                    "s_sendmsg",
                    "s_barrier",
                    "s_set_vgpr_msb",
                ]
                .iter()
                .any(|start| name.starts_with(start));
            self.flight
                .pending
                .retain(|entry| entry.tally != XCNT || !(all || Some(entry.stream) == drained));
        }
        const VINTERP: u32 = 0xcd;
        if inst.word(0) >> 24 == VINTERP
            && let Some(count) = inst.field("wait_exp").filter(|&count| count < 7)
        {
            self.flight
                .wait(Tally::Memory(Counter::Export), count as u8);
        }
    }

    fn check_uses(&mut self, index: usize, inst: &Inst) {
        let mut conflicts = Vec::new();
        for access in self.function.accesses(index) {
            if self.guarded.overlaps(access.registers, None) {
                let found = self
                    .flight
                    .pending
                    .iter()
                    .filter(|entry| self.conflicts(entry, inst, access));
                conflicts.extend(found.map(|entry| (*entry, *access)));
            }
        }
        if conflicts.is_empty() {
            return;
        }
        let doubtful = |entry: &Pending| self.model.is_doubtful(self.producer(entry), entry.tally);
        conflicts.sort_by_key(|(entry, access)| {
            (
                doubtful(entry),
                !entry.fills,
                !access.reads,
                entry.tally,
                entry.younger,
            )
        });
        // Going on as if the wait were there makes one mistake one finding.
        for (entry, _) in &conflicts {
            self.flight.complete(entry.tally, entry.younger);
        }
        // The hardware itself holds back a memory instruction that overwrites the source of an earlier one.
        conflicts.retain(|(entry, _)| !(entry.tally == XCNT && is_vmem(inst)));
        if !conflicts.is_empty() {
            self.events.push(Event::Early { index, conflicts });
        }
    }

    fn producer(&self, entry: &Pending) -> &Inst {
        &self.function.insts()[entry.producer as usize].inst
    }

    fn conflicts(&self, entry: &Pending, inst: &Inst, access: &Access) -> bool {
        if !entry.registers.overlaps(access.registers)
            || matches!((entry.half, access.half), (Some(a), Some(b)) if a != b)
        {
            return false;
        }
        let is_memory =
            is_vmem(inst) || matches!(inst.class(), Class::Lds | Class::Export | Class::LdsDirect);
        match entry.tally {
            Tally::VaVdst => is_memory,
            // A memory instruction reads its sources before a later one of its kind can write them.
            Tally::VmVsrc => {
                access.writes && !(is_memory && is_vmem(inst) == is_vmem(self.producer(entry)))
            }

            _ if !entry.fills => access.writes,
            // A load that keeps part of its destination does so when it lands.
            _ if access.writes && access.role == Role::Destination => {
                !self.model.lands_in_order(self.producer(entry), inst)
            }
            _ => true,
        }
    }

    fn scalar(&mut self, index: usize, inst: &Inst) {
        if matches!(inst.flow(), Flow::Call | Flow::IndirectCall) {
            // By the calling convention a function waits for everything on entry, and for its own loads before it returns.
            self.flight.pending.clear();
            self.flight.most = [UNKNOWN; Counter::ALL.len()];
        } else if !inst.counters().is_empty() {
            self.issue(index, inst);
        } else if self.model.has_modes()
            && let Some(RegisterWrite {
                register,
                mask,
                value: Some(value),
            }) = RegisterWrite::of(inst)
        {
            if register == SCHED_MODE && mask & EXPERT_BITS != 0 {
                self.flight.expert_mode = value & EXPERT_BITS != 0;
                self.flight.pending.retain(|entry| {
                    value & EXPERT_BITS != 0 || matches!(entry.tally, Tally::Memory(_))
                });
            } else if register == RegisterWrite::MODE
                && mask & REPLAY_MODE != 0
                && self.model.is_gfx125
            {
                self.flight.replay_mode = value & REPLAY_MODE != 0;
            }
        }
    }

    fn issue(&mut self, index: usize, inst: &Inst) {
        let model = self.model;
        for counter in inst
            .counters()
            .iter()
            .filter(|&counter| counter != Counter::Translation)
        {
            let (tally, stream) = (Tally::Memory(counter), model.stream(inst, counter));
            let most = &mut self.flight.most[counter as usize];
            // A scalar load counts once for each dword that it returns.
            *most = if inst.class() == Class::ScalarMemory {
                UNKNOWN
            } else {
                most.saturating_add(1)
            };
            let is_result = counter != Counter::Export || inst.class() == Class::LdsDirect;
            if is_result {
                let is_believed = model.flat_may_reach_lds || !model.is_doubtful(inst, tally);
                self.track(index, tally, stream, |a| {
                    is_believed && a.writes && a.role != Role::Implicit
                });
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
            self.flight.most[Counter::Export as usize] = UNKNOWN;
            self.track(
                index,
                Tally::Memory(Counter::Export),
                model.stream(inst, Counter::Export),
                held,
            );
        }
        let source = |a: &Access| a.reads && !a.writes;
        if self.flight.expert_mode && (is_vmem(inst) || inst.class() == Class::Lds) {
            self.track(index, Tally::VmVsrc, Stream::Memory, |a| {
                source(a) && a.registers.file == File::Vgpr
            });
        }
        // A vector prefetch is never replayed.
        let may_replay = || match inst.class() {
            Class::ScalarMemory => true,
            _ => is_vmem(inst) && !inst.mnemonic().contains("_prefetch"),
        };
        if self.flight.replay_mode && may_replay() {
            self.track(
                index,
                XCNT,
                if is_vmem(inst) {
                    Stream::Memory
                } else {
                    Stream::Unordered
                },
                source,
            );
        }
    }

    /// Counts an operation, and guards the chosen operands until a wait covers it.
    fn track(
        &mut self,
        index: usize,
        tally: Tally,
        stream: Stream,
        chosen: impl Fn(&Access) -> bool,
    ) {
        self.flight.issue(tally, stream, self.model.limit(tally));
        for access in self
            .function
            .accesses(index)
            .iter()
            .filter(|access| chosen(access))
        {
            self.guarded.insert(access.registers, None);
            self.flight.add(Pending {
                registers: access.registers,
                half: access.half,
                // An atomic writes its data operand too, but `expcnt` only tells that it has been read.
                fills: access.writes
                    && (tally != Tally::Memory(Counter::Export) || stream == Stream::LdsDirect),
                tally,
                stream,
                younger: 0,
                waited: None,
                producer: index as u32,
            });
        }
    }
}

fn describe(
    model: &Model,
    function: &Function,
    index: usize,
    conflicts: &[(Pending, Access)],
) -> Note {
    let (entry, access) = conflicts[0];
    let producer = &function.insts()[entry.producer as usize].inst;
    let (rule, verb, state) = match (entry.fills, access.reads) {
        (false, _) => (rules::WAIT_SOURCE, "overwrites", "may not have read it"),
        (true, true) => (rules::WAIT_READ, "reads", "may not have written it"),
        (true, false) => (rules::WAIT_OVERWRITE, "overwrites", "may still write it"),
    };
    let rule = match entry.tally {
        Tally::VaVdst => rules::WAIT_ALU,
        tally if model.is_doubtful(producer, tally) => rules::WAIT_FLAT_LDS,
        _ => rule,
    };
    let mut counts: Vec<(Tally, u8)> = conflicts
        .iter()
        .map(|(entry, _)| (entry.tally, entry.younger))
        .collect();
    counts.sort_unstable();
    counts.dedup_by_key(|(tally, _)| *tally);
    let counter = model.name(entry.tally);
    let found = entry
        .waited
        .map_or("no wait".to_owned(), |count| format!("{counter}({count})"));
    let message = format!(
        "`{}` {verb} {} while `{}` {state}: {counter}({}) needed, {found} found",
        function.insts()[index].inst.mnemonic(),
        register_name(function, common(entry.registers, access.registers)),
        producer.mnemonic(),
        entry.younger,
    );
    Note {
        producer: Some(entry.producer as usize),
        distance: Some(Distance {
            unit: Unit::Counter(counter),
            needed: entry.younger.into(),
            found: entry.waited.map(u32::from),
        }),
        ..Note::new(rule, index, message).inserting(model.waits_for(&counts))
    }
}
