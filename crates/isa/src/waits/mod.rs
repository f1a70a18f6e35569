//! Which counters an instruction raises, in what order its operations complete, and what it waits for.

mod scoreboard;

pub use scoreboard::{Pending, Scoreboard};

use crate::{Class, Counter, Dependency, Inst, Isa, Op, Tag};
use wavesmith_target::{Facts, LoadOrder, Target};

/// Something that a wait can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WaitCounter {
    Memory(Counter),
    /// Software has to wait for these only in expert scheduling mode.
    Alu(Dependency),
}

/// The operations of one queue complete in the order of their issue, as far as their counter shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Queue {
    /// Only a count of zero proves that it is done, and it proves nothing of others.
    Unordered,
    Memory,
    /// Asynchronous stores from LDS, which share their counter with the loads.
    AsyncStore,
    Lds,
    Gds,
    LdsDirect,
    ColourExport,
    PositionExport,
    ParameterExport,
    Alu,
}

/// Loads of one kind write their registers in the order of their issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WriteOrder {
    Memory,
    Sample,
    Ray,
    Lds,
    Gds,
    LdsDirect,
}

/// The counters of one GPU. The checker applies them to every path, and the emulator to the path taken.
#[derive(Clone, Copy, Debug)]
pub struct WaitModel {
    facts: &'static Facts,
    limits: [u8; Counter::ALL.len()],
    d16_loads_write_whole_register: bool,
}

/// Whether the vector memory unit executes it.
pub fn is_vmem(inst: &Inst) -> bool {
    use Class::{Buffer, Flat, Global, Image, Scratch};
    matches!(inst.class(), Buffer | Image | Flat | Global | Scratch)
}

/// Whether it is a `ds_*` instruction on GDS.
pub fn is_gds(inst: &Inst) -> bool {
    inst.class() == Class::Lds && inst.counters().contains(Counter::Export)
}

impl WaitModel {
    pub fn new(target: &Target) -> WaitModel {
        let isa = Isa::new(target);
        WaitModel {
            facts: target.processor.facts,
            limits: Counter::ALL.map(|counter| isa.counter_limit(counter).unwrap_or(u8::MAX)),
            d16_loads_write_whole_register: target.d16_loads_write_whole_register(),
        }
    }

    /// The facts of its GPU.
    pub fn facts(&self) -> &'static Facts {
        self.facts
    }

    /// The most operations that a counter can hold. Issue stalls beyond it.
    pub fn limit(&self, counter: WaitCounter) -> u8 {
        match counter {
            WaitCounter::Memory(counter) => self.limits[counter as usize],
            WaitCounter::Alu(counter) => counter.limit(),
        }
    }

    /// The counters that an instruction raises until it is done, each with its queue. `xcnt` is left out, because it
    /// only tells that the sources have been read.
    pub fn raises(&self, inst: &Inst) -> impl Iterator<Item = (Counter, Queue)> {
        let counters = inst.counters().iter();
        counters
            .filter(|&counter| counter != Counter::Translation)
            .map(|counter| (counter, self.queue(inst, counter)))
    }

    /// Calls `each` with every memory counter that an instruction waits for, and the count that may remain.
    pub fn waits(&self, inst: &Inst, mut each: impl FnMut(Counter, u8)) {
        let mut wait = |counter: Counter, count: u8| {
            if count < self.limits[counter as usize] {
                each(counter, count);
            }
        };
        match inst.class() {
            Class::Control | Class::ScalarAlu => inst.waits(wait),
            Class::VectorAlu if inst.op() == Op::Opaque => {
                if let Some(count) = inst.field("wait_exp") {
                    wait(Counter::Export, count as u8);
                }
            }
            _ => {}
        }
    }

    /// The queue of an instruction on one of its counters.
    pub fn queue(&self, inst: &Inst, counter: Counter) -> Queue {
        match inst.class() {
            _ if counter == Counter::Async && inst.has(Tag::Store) => Queue::AsyncStore,
            _ if matches!(counter, Counter::Async | Counter::Tensor) => Queue::Memory,
            Class::Flat if !self.facts.flat_in_order => Queue::Unordered,
            Class::Flat if matches!(counter, Counter::Lgkm | Counter::Ds) => Queue::Lds,
            Class::Lds if is_gds(inst) => Queue::Gds,
            Class::Lds => Queue::Lds,
            Class::LdsDirect => Queue::LdsDirect,
            Class::Export => match inst.field("target") {
                Some(12..=20) => Queue::PositionExport,
                Some(32..) => Queue::ParameterExport,
                _ => Queue::ColourExport,
            },
            _ if is_vmem(inst) => Queue::Memory,
            _ => Queue::Unordered,
        }
    }

    /// Whether it reads its data late, and holds `expcnt` until then.
    pub fn holds_data(&self, inst: &Inst) -> bool {
        match inst.class() {
            Class::Export => true,
            Class::Lds => is_gds(inst),
            Class::Buffer | Class::Image => self.facts.stores_hold_data && !inst.has(Tag::Load),
            _ => false,
        }
    }

    /// Whether a 16-bit load can undo a write of the other half of its register.
    pub fn d16_loads_write_whole_register(&self) -> bool {
        self.d16_loads_write_whole_register
    }

    /// A load may overwrite the destination of an earlier one without a wait if this is the
    /// [order that the earlier one keeps](Self::pending_order).
    pub fn write_order(&self, inst: &Inst) -> Option<WriteOrder> {
        match (inst.class(), self.facts.load_order) {
            (Class::Lds, _) if is_gds(inst) => Some(WriteOrder::Gds),
            (Class::Lds, _) => Some(WriteOrder::Lds),
            (Class::LdsDirect, _) => Some(WriteOrder::LdsDirect),
            (Class::Flat, _) if self.facts.global_instructions => None,
            _ if !is_vmem(inst) => None,
            (_, LoadOrder::None) => None,
            (_, LoadOrder::WithinKind) if inst.has(Tag::Bvh) => Some(WriteOrder::Ray),
            (_, LoadOrder::WithinKind) if inst.has(Tag::Sampler) => {
                (!self.facts.point_samples_overtake).then_some(WriteOrder::Sample)
            }
            _ => Some(WriteOrder::Memory),
        }
    }

    /// The order that a load keeps while it is pending on `counter`. What a flat load brings from global memory
    /// lands in turn with global loads; only what it brings from LDS does not.
    pub fn pending_order(&self, inst: &Inst, counter: WaitCounter) -> Option<WriteOrder> {
        match (inst.class(), counter) {
            (Class::Flat, WaitCounter::Memory(Counter::Load)) => {
                (self.facts.load_order != LoadOrder::None).then_some(WriteOrder::Memory)
            }
            _ => self.write_order(inst),
        }
    }

    /// A counter's name on this GPU.
    pub fn name(&self, counter: WaitCounter) -> &'static str {
        let split = self.facts.split_counters;
        match counter {
            WaitCounter::Memory(Counter::Load) if split => "loadcnt",
            WaitCounter::Memory(Counter::Load) => "vmcnt",
            WaitCounter::Memory(Counter::Store) if split => "storecnt",
            WaitCounter::Memory(Counter::Store) => "vscnt",
            WaitCounter::Memory(Counter::Sample) => "samplecnt",
            WaitCounter::Memory(Counter::Bvh) => "bvhcnt",
            WaitCounter::Memory(Counter::Lgkm) => "lgkmcnt",
            WaitCounter::Memory(Counter::Ds) => "dscnt",
            WaitCounter::Memory(Counter::Km) => "kmcnt",
            WaitCounter::Memory(Counter::Export) => "expcnt",
            WaitCounter::Memory(Counter::Async) => "asynccnt",
            WaitCounter::Memory(Counter::Tensor) => "tensorcnt",
            WaitCounter::Memory(Counter::Translation) => "xcnt",
            WaitCounter::Alu(Dependency::VmVsrc) => "vm_vsrc",
            WaitCounter::Alu(Dependency::VaVdst) => "va_vdst",
            WaitCounter::Alu(Dependency::VaSdst) => "va_sdst",
            WaitCounter::Alu(Dependency::VaVcc) => "va_vcc",
            WaitCounter::Alu(Dependency::SaSdst) => "sa_sdst",
        }
    }

    /// The instructions that wait for these counts. Of several counts for one counter, the lowest is taken.
    pub fn waits_for(&self, counts: impl IntoIterator<Item = (WaitCounter, u8)>) -> Vec<String> {
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_unstable();
        counts.dedup_by_key(|(counter, _)| *counter);
        let operand = |&(counter, count): &_| format!("{}({count})", self.name(counter));
        if !self.facts.split_counters {
            let operands: Vec<String> = counts.iter().map(operand).collect();
            return vec![format!("s_waitcnt {}", operands.join(" "))];
        }
        let wait = |entry: &(WaitCounter, u8)| match entry.0 {
            WaitCounter::Memory(_) => format!("s_wait_{} {}", self.name(entry.0), entry.1),
            WaitCounter::Alu(_) => format!("s_wait_alu depctr_{}", operand(entry)),
        };
        counts.iter().map(wait).collect()
    }
}
