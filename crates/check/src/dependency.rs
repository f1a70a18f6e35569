//! The counters of `s_waitcnt_depctr`, which gfx12 calls `s_wait_alu`.

use wavesmith_isa::{Class, Inst};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dependency {
    /// Vector ALU instructions that have yet to write their VGPRs.
    VaVdst,
    /// Those that have yet to write an SGPR.
    VaSdst,
    /// Those that have yet to write VCC.
    VaVcc,
    /// Scalar ALU instructions that have yet to write.
    SaSdst,
    /// Memory instructions that have yet to read their registers.
    VmVsrc,
}

impl Dependency {
    /// Whether instructions of this form can wait for any of these counters.
    pub(crate) fn may_wait(inst: &Inst) -> bool {
        match inst.class() {
            Class::Control => matches!(
                inst.mnemonic(),
                "s_waitcnt_depctr" | "s_wait_alu" | "s_wait_idle"
            ),
            class => class == Class::LdsDirect,
        }
    }

    /// The position of its field, and the largest count, which means no wait.
    fn field(self) -> (u32, u8) {
        match self {
            Dependency::VaVdst => (12, 15),
            Dependency::VaSdst => (9, 7),
            Dependency::VmVsrc => (2, 7),
            Dependency::VaVcc => (1, 1),
            Dependency::SaSdst => (0, 1),
        }
    }

    pub(crate) fn limit(self) -> u8 {
        self.field().1
    }

    /// The count that an instruction lets remain, if it waits for this counter.
    pub(crate) fn wait(self, inst: &Inst) -> Option<u8> {
        if !Dependency::may_wait(inst) {
            return None;
        }
        let (shift, limit) = self.field();
        let count = match (inst.class(), self) {
            (Class::LdsDirect, Dependency::VaVdst) => inst.field("wait_vdst")? as u8,
            (Class::LdsDirect, Dependency::VmVsrc) => {
                inst.field("wait_vm_vsrc").filter(|&bit| bit == 0)? as u8
            }
            (Class::LdsDirect, _) => return None,
            _ if inst.mnemonic() == "s_wait_idle" => 0,
            _ => (inst.word(0) >> shift) as u8 & limit,
        };
        (count < limit).then_some(count)
    }
}
