//! Single instructions that one GPU, or one wave size, executes wrongly. LLVM 22 avoids each of them.

use crate::finding::{Note, Notes};
use crate::rules;
use wavesmith_abi::KernelDescriptor;
use wavesmith_flow::Function;
use wavesmith_isa::{File, Role, Tag};
use wavesmith_target::{Processor, WaveSize};

const SHIFTS: [&str; 3] = ["v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64"];

pub(crate) fn check(
    processor: &Processor,
    descriptor: Option<&KernelDescriptor>,
    code: &Function,
    notes: &mut Notes,
) {
    if let Some(offset) = processor.faulty_branch_offset() {
        branches(offset, code, notes);
    }
    if let ([9, 0, 10], Some(descriptor)) = (processor.version, descriptor) {
        shifts(descriptor.vgprs() - 1, code, notes);
    }
    if processor.major() >= 11 && descriptor.is_some_and(|it| it.wave_size() == WaveSize::Wave64) {
        duals(code, notes);
    }
}

fn branches(faulty_offset: i32, code: &Function, notes: &mut Notes) {
    for last in code.blocks().iter().map(|block| block.insts.end - 1) {
        let inst = &code.insts()[last].inst;
        if inst.branch_offset() == Some(faulty_offset) {
            let message = format!(
                "`{}` has the offset 0x3f, which this GPU can take wrongly",
                inst.mnemonic()
            );
            notes.push(
                Note::new(rules::BRANCH_OFFSET, last, message)
                    .helped("put `s_nop 0` after it, and branch to a label"),
            );
        }
    }
}

/// The first is enough, since the mistake is most likely in the descriptor.
fn duals(code: &Function, notes: &mut Notes) {
    if let Some(index) = code.insts().iter().position(|it| it.inst.has(Tag::Dual)) {
        let message =
            "a dual instruction exists only in wave32, and this kernel is declared wave64";
        notes.push(
            Note::new(rules::WAVE_SIZE, index, message.to_owned())
                .helped("write `.amdhsa_wavefront_size32 1`, or two single instructions"),
        );
    }
}

fn shifts(last_vgpr: u32, code: &Function, notes: &mut Notes) {
    for (index, placed) in code.insts().iter().enumerate() {
        let mut amounts = code
            .accesses(index)
            .iter()
            .filter(|a| a.role == Role::Source0 && a.registers.file == File::Vgpr);
        if amounts.any(|a| u32::from(a.registers.first) == last_vgpr)
            && SHIFTS.contains(&placed.inst.mnemonic())
        {
            let message = format!(
                "`{}` takes its amount from v{last_vgpr}, the last VGPR of the allocation",
                placed.inst.mnemonic()
            );
            notes.push(
                Note::new(rules::SHIFT_LAST_VGPR, index, message)
                    .helped("keep the amount in another register"),
            );
        }
    }
}
