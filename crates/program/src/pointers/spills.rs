//! Follows the program counter into a lane of a vector register, and back.

use super::step::Step;
use super::{Slot, Value};
use crate::Location;
use crate::operands::Operands;
use wavesmith_isa::{File, Inst, Op};

impl Step<'_> {
    /// Applies an instruction to the spilled values. If it is a spill or a reload, and so needs no other handling, this
    /// returns what it leaves in its scalar destination.
    pub fn spill(&mut self, site: Location, inst: &Inst) -> Option<Option<Value>> {
        let written = (inst.op() == Op::WriteLane)
            .then(|| self.state.get(Operands::sources(inst)[0]))
            .flatten()
            .filter(|&value| self.is_unsettled(value));
        let any_spilled = self
            .state
            .registers
            .iter()
            .any(|(slot, _)| slot.scalar().is_none());
        if !any_spilled && written.is_none() {
            return None;
        }
        // Only the control flow tells which registers are meant after `s_set_vgpr_msb`.
        let shape = self.constants.shape;
        let flow = shape
            .flow
            .get_or_init(|| shape.program.flow(shape.function));
        let vgprs = || {
            flow.index_at(site.offset)
                .map_or(&[][..], |index| flow.accesses(index))
                .iter()
                .filter(|access| access.registers.file == File::Vgpr)
        };
        let slot = vgprs()
            .next()
            .and_then(|access| Slot::lane(inst, access.registers.first));
        match (inst.op(), slot) {
            (Op::ReadLane, Some(slot)) => return Some(self.state.in_slot(slot)),
            (Op::WriteLane, Some(slot)) => {
                self.state.registers.retain(|&(held, _)| held != slot);
                self.state
                    .registers
                    .extend(written.map(|value| (slot, value)));
                return Some(None);
            }
            _ => {}
        }
        for access in vgprs() {
            let range = access.registers.first..access.registers.first + access.registers.count;
            let count = self.state.registers.len();
            self.state.registers.retain(
                |(slot, _)| !matches!(slot, Slot::Lane { vgpr, .. } if range.contains(vgpr)),
            );
            if access.reads && self.state.registers.len() < count {
                self.pin(
                    site,
                    "reads a vector register that holds the program counter",
                );
            }
        }
        None
    }
}
