//! What each memory instruction leaves in flight, on which counter, and in what order it comes back.

use crate::dependency::Dependency;
use crate::hazards::is_vmem;
use wavesmith_isa::{Class, Counter, Inst, Isa, Tag};
use wavesmith_target::Target;

/// Something that a wait can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tally {
    Memory(Counter),
    /// In expert scheduling mode: memory instructions that have yet to read their VGPRs.
    VmVsrc,
    /// In expert scheduling mode: vector ALU instructions that have yet to write theirs.
    VaVdst,
}

/// Operations of one stream complete in the order of their issue, as far as their counter shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stream {
    /// Only a count of zero proves that it is done, and it proves nothing of others.
    Unordered,
    Memory,
    Lds,
    Gds,
    LdsDirect,
    /// Colour, position and parameter exports, each kind among itself.
    Export(u8),
    Alu,
}

/// The facts of one GPU.
pub(super) struct Model {
    major: u8,
    pub is_gfx125: bool,
    limits: [u8; Counter::ALL.len()],
    /// Before gfx9 flat instructions are the way to global memory too, and compilers then wait for `vmcnt` alone.
    pub flat_may_reach_lds: bool,
}

impl Model {
    pub(super) fn new(target: &Target, flat_may_reach_lds: bool) -> Model {
        let isa = Isa::new(target);
        Model {
            major: target.processor.major(),
            is_gfx125: target.processor.is_gfx125_family(),
            limits: Counter::ALL.map(|counter| isa.counter_limit(counter).unwrap_or(u8::MAX)),
            flat_may_reach_lds,
        }
    }

    /// Whether `s_setreg` can leave more dependencies to software.
    pub(super) fn has_modes(&self) -> bool {
        self.major >= 12
    }

    /// The most operations that a counter can hold. Issue stalls beyond it.
    pub(super) fn limit(&self, tally: Tally) -> u8 {
        match tally {
            Tally::Memory(counter) => self.limits[counter as usize],
            Tally::VmVsrc => Dependency::VmVsrc.limit(),
            Tally::VaVdst => Dependency::VaVdst.limit(),
        }
    }

    pub(super) fn stream(&self, inst: &Inst, counter: Counter) -> Stream {
        match inst.class() {
            Class::Flat if self.major == 9 => Stream::Unordered,
            Class::Flat if matches!(counter, Counter::Lgkm | Counter::Ds) => Stream::Lds,
            Class::Lds if self.is_gds(inst) => Stream::Gds,
            Class::Lds => Stream::Lds,
            Class::LdsDirect => Stream::LdsDirect,
            Class::Export => Stream::Export(match inst.field("target") {
                Some(12..=20) => 1,
                Some(32..) => 2,
                _ => 0,
            }),
            _ if is_vmem(inst) => Stream::Memory,
            _ => Stream::Unordered,
        }
    }

    fn is_gds(&self, inst: &Inst) -> bool {
        self.major < 12 && inst.field("gds") == Some(1)
    }

    /// Whether it reads its data late, and holds `expcnt` until then.
    pub(super) fn holds_data(&self, inst: &Inst) -> bool {
        match inst.class() {
            Class::Export => true,
            Class::Lds => self.is_gds(inst),
            Class::Buffer | Class::Image => self.major == 6 && !inst.has(Tag::Load),
            _ => false,
        }
    }

    /// Whether this is a flat instruction's LDS half on a GPU where that is only a suspicion.
    pub(super) fn is_doubtful(&self, inst: &Inst, tally: Tally) -> bool {
        self.major < 9 && inst.class() == Class::Flat && tally == Tally::Memory(Counter::Lgkm)
    }

    /// Whether a later load's result is sure to land after an earlier one's.
    pub(super) fn lands_in_order(&self, earlier: &Inst, later: &Inst) -> bool {
        let kind = |inst: &Inst| (inst.has(Tag::Sampler), inst.has(Tag::Bvh));
        match (earlier.class(), later.class()) {
            (Class::Lds, Class::Lds) => self.is_gds(earlier) == self.is_gds(later),
            (Class::LdsDirect, Class::LdsDirect) => true,
            (Class::Flat, _) | (_, Class::Flat) if self.major >= 9 => false,
            _ => {
                is_vmem(earlier)
                    && is_vmem(later)
                    && self.major < 12
                    && (self.major < 10 || kind(earlier) == kind(later))
            }
        }
    }

    pub(super) fn name(&self, tally: Tally) -> &'static str {
        let split = self.major >= 12;
        match tally {
            Tally::Memory(Counter::Load) if split => "loadcnt",
            Tally::Memory(Counter::Load) => "vmcnt",
            Tally::Memory(Counter::Store) if split => "storecnt",
            Tally::Memory(Counter::Store) => "vscnt",
            Tally::Memory(Counter::Sample) => "samplecnt",
            Tally::Memory(Counter::Bvh) => "bvhcnt",
            Tally::Memory(Counter::Lgkm) => "lgkmcnt",
            Tally::Memory(Counter::Ds) => "dscnt",
            Tally::Memory(Counter::Km) => "kmcnt",
            Tally::Memory(Counter::Export) => "expcnt",
            Tally::Memory(Counter::Async) => "asynccnt",
            Tally::Memory(Counter::Tensor) => "tensorcnt",
            Tally::Memory(Counter::Translation) => "xcnt",
            Tally::VmVsrc => "vm_vsrc",
            Tally::VaVdst => "va_vdst",
        }
    }

    /// The instructions that wait for these counts.
    pub(super) fn waits_for(&self, counts: &[(Tally, u8)]) -> Vec<String> {
        let operand = |&(tally, count): &(Tally, u8)| format!("{}({count})", self.name(tally));
        if self.major < 12 {
            return vec![format!(
                "s_waitcnt {}",
                counts.iter().map(operand).collect::<Vec<_>>().join(" ")
            )];
        }
        let wait = |entry: &(Tally, u8)| match entry.0 {
            Tally::Memory(_) => format!("s_wait_{} {}", self.name(entry.0), entry.1),
            Tally::VmVsrc | Tally::VaVdst => format!("s_wait_alu depctr_{}", operand(entry)),
        };
        counts.iter().map(wait).collect()
    }
}
