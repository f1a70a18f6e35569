//! The wait rules on the path that a wave takes. A load gives its value at once, so a missing wait changes no result.

use super::checks;
use crate::Rule;
use crate::dispatch::Dispatch;
use crate::execute::{Machine, Region};
use crate::step::{Instruction, Scalar};
use crate::wave::slot;
use smallvec::SmallVec;
use wavesmith_isa::waits::{Pending, Queue, Scoreboard, WaitCounter, WaitModel, WriteOrder};
use wavesmith_isa::{Access, Class, Counter, File, Half, Inst, Registers, Role, Tag};

/// No more operations than this are followed. Only those that complete in any order can pile up so.
const MOST_IN_FLIGHT: usize = 256;

/// Registers that an instruction reads or writes, by their real numbers.
#[derive(Clone, Copy, PartialEq)]
pub struct Use {
    /// A slot, or a vector register counted from [`Use::VECTORS`].
    first: u16,
    count: u16,
    half: Option<Half>,
    reads: bool,
    pub writes: bool,
    /// It is where a load puts its result.
    is_result: bool,
}

/// A bit for each register. Vector registers that are 256 apart share theirs.
pub type Summary = [u64; 8];

impl Use {
    const VECTORS: u16 = 256;

    /// `first` is the real number of the first register, with AGPRs after the VGPRs.
    pub fn new(access: Access, first: u16) -> Use {
        Use {
            first: match access.registers.file {
                File::Scalar => first.min(slot::SCC.into()),
                File::Scc => slot::SCC.into(),
                File::Vgpr | File::Agpr => Use::VECTORS + first,
            },
            count: access.registers.count,
            half: access.half,
            reads: access.reads,
            writes: access.writes,
            is_result: access.writes && (access.role != Role::Data || !access.reads),
        }
    }

    pub fn registers(&self, dispatch: &Dispatch) -> Registers {
        match self.first.checked_sub(Use::VECTORS) {
            Some(first) => dispatch.vector_register(first.into(), self.count),
            None if self.first == u16::from(slot::SCC) => Registers {
                file: File::Scc,
                first: 0,
                count: 1,
            },
            None => Registers {
                file: File::Scalar,
                first: self.first,
                count: self.count,
            },
        }
    }

    #[inline]
    fn add_to(&self, summary: &mut Summary) {
        let bit = if self.first < Use::VECTORS {
            self.first
        } else {
            Use::VECTORS + self.first % 256
        };
        let (word, bits) = (
            usize::from(bit / 64),
            ((1u128 << self.count.min(64)) - 1) << (bit % 64),
        );
        summary[word] |= bits as u64;
        summary[word & 4 | (word + 1) & 3] |= (bits >> 64) as u64;
    }

    /// The registers that both have.
    fn common(&self, other: &Use) -> Option<Use> {
        let (first, end) = (
            self.first.max(other.first),
            (self.first + self.count).min(other.first + other.count),
        );
        let halves_differ = self.half.is_some() && other.half.is_some() && self.half != other.half;
        (first < end && !halves_differ).then(|| Use {
            first,
            count: end - first,
            ..*self
        })
    }
}

/// A counter that an instruction raises: its queue there, the counter's limit, and the order that its result keeps.
type Raised = (Counter, Queue, u8, Option<WriteOrder>);

/// What the wait rules need to know of one instruction.
pub struct WaitFacts {
    pub uses: Vec<Use>,
    pub(super) summary: Summary,
    raises: SmallVec<[Raised; 2]>,
    waits: SmallVec<[(Counter, u8); 3]>,
    order: Option<WriteOrder>,
    /// It uses only its own lane of a register, and only if that is active.
    follows_exec: bool,
    /// It has a counter for LDS and one for other memory, of which only those that it reaches count.
    is_flat: bool,
    is_transfer: bool,
}

impl WaitFacts {
    #[inline(always)]
    pub fn raises_any(&self) -> bool {
        !self.raises.is_empty()
    }

    #[inline(always)]
    pub fn is_wait(&self) -> bool {
        !self.waits.is_empty()
    }

    pub fn new(dispatch: &Dispatch, inst: &Inst, uses: Vec<Use>) -> WaitFacts {
        let (model, mut summary, mut waits) = (dispatch.wait_model, [0; 8], SmallVec::new());
        uses.iter().for_each(|it| it.add_to(&mut summary));
        model.waits(inst, |counter, count| waits.push((counter, count)));
        let raised = |(counter, queue)| {
            let pending = WaitCounter::Memory(counter);
            let order = model.pending_order(inst, pending);
            (counter, queue, model.limit(pending), order)
        };
        WaitFacts {
            follows_exec: uses.iter().any(|it| it.first == u16::from(slot::EXEC))
                && !inst.has(Tag::Dpp)
                && inst.class() != Class::Matrix,
            uses,
            summary,
            raises: model.raises(inst).map(raised).collect(),
            waits,
            order: model.write_order(inst),
            is_flat: inst.class() == Class::Flat,
            is_transfer: inst.has(Tag::LdsTransfer),
        }
    }
}

/// What an operation in flight has yet to write.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Registers {
        which: Use,
        lanes: u64,
        order: Option<WriteOrder>,
    },
    /// Its write of LDS has this time in the race check.
    Lds { time: u64, is_transfer: bool },
}

#[derive(Default)]
pub struct Waits {
    scoreboard: Scoreboard<Subject>,
    /// The registers of all that is in flight, and perhaps more.
    summary: Summary,
    /// The times of the loads into LDS that are in flight.
    pub transfers: Vec<u64>,
    /// Whether the current instruction has reached LDS, has written it, and has reached other memory.
    reached: [bool; 3],
}

impl Waits {
    pub fn clear(&mut self) {
        self.scoreboard.retain(|_| false);
        self.summarize();
    }

    #[inline(always)]
    pub fn reached(&mut self, region: Region, writes: bool) {
        self.reached[if region == Region::Lds { 0 } else { 2 }] = true;
        self.reached[1] |= writes && region == Region::Lds;
    }

    /// False if none of these registers is in flight.
    #[inline(always)]
    pub fn may_hold(&self, registers: &Summary) -> bool {
        !self.scoreboard.is_empty()
            && (0..8).fold(0, |any, word| any | self.summary[word] & registers[word]) != 0
    }

    /// The times of the writes of LDS that are in flight.
    pub fn lds_writes(&self) -> impl Iterator<Item = u64> {
        self.scoreboard
            .entries()
            .iter()
            .filter_map(|entry| match entry.subject {
                Subject::Lds { time, .. } => Some(time),
                Subject::Registers { .. } => None,
            })
    }

    fn summarize(&mut self) {
        self.summary = [0; 8];
        self.transfers.clear();
        for entry in self.scoreboard.entries() {
            match entry.subject {
                Subject::Registers { which, .. } => which.add_to(&mut self.summary),
                Subject::Lds { time, is_transfer } => {
                    self.transfers.extend(is_transfer.then_some(time))
                }
            }
        }
    }
}

impl Machine<'_> {
    #[inline(always)]
    pub fn before_instruction(&mut self, instruction: &Instruction) {
        let Some(facts) = &instruction.waits else {
            return;
        };
        if self.checks().waits.may_hold(&facts.summary) {
            self.check_uses(instruction.site, facts);
        }
        if !facts.raises.is_empty() {
            self.thread.checks.time += 1;
            checks!(self).waits.reached = [false; 3];
        }
    }

    #[inline(always)]
    pub fn after_instruction(&mut self, instruction: &Instruction) {
        self.check_exec(instruction.site);
        match &instruction.waits {
            Some(facts) if !facts.raises.is_empty() => self.issue(instruction.site, facts),
            Some(facts) if !facts.waits.is_empty() => self.wait(facts),
            _ => {}
        }
    }

    #[inline(never)]
    pub(super) fn wait(&mut self, facts: &WaitFacts) {
        let (waits, mut retired) = (&mut checks!(self).waits, false);
        for &(counter, count) in &facts.waits {
            waits
                .scoreboard
                .wait(WaitCounter::Memory(counter), count, |_| retired = true);
        }
        if retired {
            waits.summarize();
        }
    }

    #[inline(never)]
    fn issue(&mut self, site: u64, facts: &WaitFacts) {
        let (exec, model) = (
            self.mask(Scalar::at(slot::EXEC, 2)),
            &self.dispatch.wait_model,
        );
        let waits = &mut checks!(self).waits;
        let [reached_lds, wrote_lds, reached_memory] = waits.reached;
        for &(counter, queue, limit, order) in &facts.raises {
            let (of_lds, counter, mut retired) = (
                matches!(counter, Counter::Lgkm | Counter::Ds),
                WaitCounter::Memory(counter),
                false,
            );
            waits
                .scoreboard
                .issue((counter, queue), limit, |_| retired = true);
            if retired {
                waits.summarize();
            }
            let is_idle = facts.is_flat && !if of_lds { reached_lds } else { reached_memory };
            if is_idle
                || counter == WaitCounter::Memory(Counter::Export)
                || waits.scoreboard.entries().len() >= MOST_IN_FLIGHT
            {
                continue;
            }
            let mut add = |subject| {
                waits
                    .scoreboard
                    .add(Pending::new(subject, counter, queue, site as usize))
            };
            for written in facts.uses.iter().filter(|it| it.writes) {
                let which = Use {
                    half: written
                        .half
                        .filter(|_| !model.d16_loads_write_whole_register()),
                    ..*written
                };
                add(Subject::Registers {
                    which,
                    lanes: exec,
                    order,
                });
                which.add_to(&mut waits.summary);
            }
            if wrote_lds && (of_lds || facts.is_transfer) {
                let (time, is_transfer) = (self.thread.checks.time, facts.is_transfer);
                add(Subject::Lds { time, is_transfer });
                waits.transfers.extend(is_transfer.then_some(time));
            }
        }
    }

    #[inline(never)]
    fn check_uses(&mut self, site: u64, facts: &WaitFacts) {
        let exec = if facts.follows_exec {
            self.mask(Scalar::at(slot::EXEC, 2))
        } else {
            u64::MAX
        };
        let conflict = |entry: &Pending<Subject>| {
            let Subject::Registers {
                which,
                lanes,
                order,
            } = entry.subject
            else {
                return None;
            };
            facts
                .uses
                .iter()
                .filter(|it| it.first < Use::VECTORS || lanes & exec != 0)
                .filter_map(|own| {
                    // A load into half of a register does not read the other half.
                    let reads = own.reads && (facts.raises.is_empty() || !own.is_result);
                    let lands_after = order.is_some() && order == facts.order;
                    own.common(&which)
                        .filter(|_| reads || !lands_after)
                        .map(|common| (common, reads, *entry))
                })
                .max_by_key(|found| found.1)
        };
        let Some((common, reads, entry)) = self
            .checks()
            .waits
            .scoreboard
            .entries()
            .iter()
            .find_map(conflict)
        else {
            return;
        };
        let (rule, producer) = (
            if reads {
                Rule::WaitRead
            } else {
                Rule::WaitOverwrite
            },
            entry.producer.into(),
        );
        self.report((rule, site, 0), site, None, |this| {
            let (registers, load) = (
                this.dispatch
                    .isa
                    .register_name(common.registers(this.dispatch)),
                this.mnemonic(producer),
            );
            let wait =
                WaitModel::waits_for(&this.dispatch.wait_model, [(entry.counter, entry.younger)])
                    .join("; ");
            let problem = if reads {
                format!("reads {registers} while `{load}` may not have written it")
            } else {
                format!("writes {registers} while `{load}` may still write it")
            };
            (
                format!("{problem}: it needs `{wait}` before it"),
                Some(("the earlier instruction".into(), producer)),
            )
        });
        // The wait that is missing here would also have covered the later uses.
        let waits = &mut checks!(self).waits;
        waits.scoreboard.wait(entry.counter, entry.younger, |_| {});
        waits.summarize();
    }
}
