//! The instructions that stand for one branch that does not reach.

use std::fmt::Write;

use wavesmith_isa::{Flow, Inst};

pub(super) const OPPOSITES: [[&str; 2]; 3] = [
    ["s_cbranch_scc0", "s_cbranch_scc1"],
    ["s_cbranch_vccz", "s_cbranch_vccnz"],
    ["s_cbranch_execz", "s_cbranch_execnz"],
];

pub(super) struct LongJump {
    pub ordinal: u32,
    pub generation: u8,
    pub pair: u16,
    /// A dead register may yet be the destination of a scalar load, or be read late by a vector instruction.
    pub guarded: bool,
    pub keeps_scc: bool,
}

impl LongJump {
    pub fn text(&self, branch: &Inst) -> String {
        let (number, low, high, name) = (self.ordinal, self.pair, self.pair + 1, branch.mnemonic());
        let pair = format!("s[{low}:{high}]");
        let distance = format!("((\\target)-.Lpc_far{number})");
        let mut lines = Vec::new();
        match OPPOSITES
            .iter()
            .find_map(|names| Some(names[1 - names.iter().position(|&known| known == name)?]))
        {
            Some(opposite) => lines.push(format!("{opposite} .Lpast_far{number}")),
            None if branch.flow() == Flow::ConditionalBranch => lines.push(format!(
                "{name} .Lfar{number}\ns_branch .Lpast_far{number}\n.Lfar{number}:"
            )),
            None => {}
        }
        let (before, between) = match self.generation {
            _ if !self.guarded => ("", ""),
            ..10 => ("s_waitcnt lgkmcnt(0)\n", ""),
            10 => (
                "s_waitcnt lgkmcnt(0)\ns_waitcnt_depctr depctr_vm_vsrc(0)\n",
                "",
            ),
            11 => (
                "s_waitcnt lgkmcnt(0)\n",
                "\ns_waitcnt_depctr depctr_sa_sdst(0)",
            ),
            _ => ("s_wait_kmcnt 0\n", "\ns_wait_alu depctr_sa_sdst(0)"),
        };
        // Addresses are multiples of four, so bit 0 can carry SCC through the additions that overwrite it.
        let add = if self.keeps_scc {
            "s_addc_u32"
        } else {
            "s_add_u32"
        };
        lines.push(format!(
            "{before}s_getpc_b64 {pair}\n.Lpc_far{number}:{between}"
        ));
        lines.push(format!("{add} s{low}, s{low}, {distance}&0xffffffff\ns_addc_u32 s{high}, s{high}, {distance}>>32{between}"));
        if self.keeps_scc {
            lines.push(format!(
                "s_bitcmp1_b32 s{low}, 0\ns_bitset0_b32 s{low}, 0{between}"
            ));
        }
        let mut text = lines.join("\n");
        let _ = match branch.flow() {
            Flow::Call => writeln!(text, "\ns_swappc_b64 {pair}, {pair}"),
            _ => writeln!(text, "\ns_setpc_b64 {pair}\n.Lpast_far{number}:"),
        };
        text
    }
}
