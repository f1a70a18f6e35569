//! The one table of a kernel descriptor's fields. Assembling and both ways of printing read it.

use crate::bits::{Bits, bits};
use wavesmith_target::{Agprs, Facts, Preload, Processor, Scratch, Target, WaveSize};

const RSRC3: u16 = 44;
const RSRC1: u16 = 48;
const RSRC2: u16 = 52;
const PROPERTIES: u16 = 56;

pub(super) const LDS_SIZE: Bits = bits(0, 0, 32);
pub(super) const SCRATCH_SIZE: Bits = bits(4, 0, 32);
pub(super) const KERNARG_SIZE: Bits = bits(8, 0, 32);
pub(super) const ENTRY: Bits = bits(16, 0, 64);
pub(super) const ACCUM_BLOCKS: Bits = bits(RSRC3, 0, 6);
pub(super) const SHARED_VGPRS: Bits = bits(RSRC3, 0, 4);
pub(super) const PREFETCH_6_BITS: Bits = bits(RSRC3, 4, 6);
pub(super) const PREFETCH_8_BITS: Bits = bits(RSRC3, 4, 8);
pub(super) const TG_SPLIT: Bits = bits(RSRC3, 16, 1);
pub(super) const VGPR_BLOCKS: Bits = bits(RSRC1, 0, 6);
pub(super) const SGPR_BLOCKS: Bits = bits(RSRC1, 6, 4);
pub(super) const WGP_MODE: Bits = bits(RSRC1, 29, 1);
pub(super) const PRIVATE_SEGMENT: Bits = bits(RSRC2, 0, 1);
const USER_SGPRS: Bits = bits(RSRC2, 1, 5);
const USER_SGPRS_6_BITS: Bits = bits(RSRC2, 1, 6);
pub(super) const GROUP_ID: [Bits; 3] = [bits(RSRC2, 7, 1), bits(RSRC2, 8, 1), bits(RSRC2, 9, 1)];
pub(super) const GROUP_INFO: Bits = bits(RSRC2, 10, 1);
pub(super) const ITEM_IDS: Bits = bits(RSRC2, 11, 2);
pub(super) const SEGMENT_BUFFER: Bits = enable(0);
pub(super) const FLAT_SCRATCH_INIT: Bits = enable(5);
pub(super) const WAVE32: Bits = bits(PROPERTIES, 10, 1);
pub(super) const DYNAMIC_STACK: Bits = bits(PROPERTIES, 11, 1);
pub(super) const PRELOAD_LENGTH: Bits = bits(58, 0, 7);
pub(super) const PRELOAD_OFFSET: Bits = bits(58, 7, 9);

/// The user SGPRs in the order in which they are handed out, with their sizes. Entry `n` is asked for by `enable(n)`.
/// The last three exist in `amd_kernel_code_t` only.
pub(super) const USER_SGPR_KINDS: [(&str, u32); 10] = [
    ("private_segment_buffer", 4),
    ("dispatch_ptr", 2),
    ("queue_ptr", 2),
    ("kernarg_segment_ptr", 2),
    ("dispatch_id", 2),
    ("flat_scratch_init", 2),
    ("private_segment_size", 1),
    ("grid_workgroup_count_x", 1),
    ("grid_workgroup_count_y", 1),
    ("grid_workgroup_count_z", 1),
];

pub(super) const fn enable(index: u16) -> Bits {
    bits(PROPERTIES, index, 1)
}

pub(super) fn user_sgpr_bits(processor: &Processor) -> Bits {
    if MANY_USER_SGPRS(processor.facts) {
        USER_SGPRS_6_BITS
    } else {
        USER_SGPRS
    }
}

/// The GPUs that a row holds for.
pub(super) type Gpus = fn(&Facts) -> bool;

const ALL: Gpus = |_| true;
const UNIFIED: Gpus = |gpu| gpu.agprs == Agprs::Unified;
const ARCHITECTED: Gpus = |gpu| gpu.scratch == Scratch::Architected;
const NOT_ARCHITECTED: Gpus = |gpu| gpu.scratch != Scratch::Architected;
const PRELOADS: Gpus = |gpu| gpu.kernarg_preload != Preload::None;
const NO_PRELOAD: Gpus = |gpu| gpu.kernarg_preload == Preload::None;
/// These have the third register word, with the fields that came with waves of 32.
const WITH_WAVE32: Gpus = |gpu| gpu.wave32;
const NO_PREFETCH: Gpus = |gpu| gpu.wave32 && gpu.prefetch_bits == 0;
const SHORT_PREFETCH: Gpus = |gpu| gpu.prefetch_bits == 6;
const SCHEDULING: Gpus = |gpu| gpu.scheduling_bits;
/// These have the other fields that came with named barriers, too.
const NAMED_BARRIERS: Gpus = |gpu| gpu.named_barriers;
const IEEE_MODE: Gpus = |gpu| gpu.ieee_mode;
/// The count of user SGPRs has a sixth bit, in the place of another field.
const MANY_USER_SGPRS: Gpus = |gpu| gpu.max_user_sgprs > 16;
const FEW_USER_SGPRS: Gpus = |gpu| gpu.max_user_sgprs <= 16;

/// What a field holds when its directive is left out.
#[derive(Clone, Copy)]
pub(super) enum Preset {
    Fixed(u8),
    Wave32,
    WgpMode,
    TgSplit,
    /// Off for code object v3 and older, as in the last LLVM that wrote those.
    ForwardProgress,
}

impl Preset {
    pub fn value(self, target: &Target, version: u8) -> u64 {
        match self {
            Preset::Fixed(value) => value.into(),
            Preset::Wave32 => (target.wave_size() == WaveSize::Wave32).into(),
            Preset::WgpMode => (!target.cu_mode).into(),
            Preset::TgSplit => target.tg_split.into(),
            Preset::ForwardProgress => (version > 3).into(),
        }
    }
}

/// A directive that is no field itself: fields are worked out from it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Input {
    NextFreeVgpr,
    NextFreeSgpr,
    AccumOffset,
    ReserveVcc,
    ReserveFlatScratch,
    ReserveXnackMask,
    UserSgprCount,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// The directive `.amdhsa_NAME` sets these bits.
    Directive(Bits, Preset),
    /// The directive `.amdhsa_NAME` goes into other fields.
    Derived(Input),
    /// Only the note `;@ NAME=VALUE` sets these bits outright. LLVM's listing leaves them out.
    Note(Bits),
    /// Like `Note`, but LLVM's listing shows them in a comment.
    Comment(Bits),
    /// Must be zero. The row's name and this remark go into LLVM's message.
    Reserved(Bits, &'static str),
}

pub(super) struct Row {
    pub name: &'static str,
    pub gpus: Gpus,
    pub role: Role,
}

impl Row {
    pub const fn is_directive(&self) -> bool {
        matches!(self.role, Role::Directive(..) | Role::Derived(_))
    }

    /// The bits that a `;@` note of this name sets.
    pub fn noted_bits(&self) -> Option<Bits> {
        match self.role {
            Role::Directive(bits, _) | Role::Note(bits) | Role::Comment(bits) => Some(bits),
            Role::Derived(_) | Role::Reserved(..) => None,
        }
    }
}

const fn preset(name: &'static str, gpus: Gpus, bits: Bits, preset: Preset) -> Row {
    Row {
        name,
        gpus,
        role: Role::Directive(bits, preset),
    }
}

const fn field(name: &'static str, gpus: Gpus, bits: Bits) -> Row {
    preset(name, gpus, bits, Preset::Fixed(0))
}

const fn derived(name: &'static str, gpus: Gpus, input: Input) -> Row {
    Row {
        name,
        gpus,
        role: Role::Derived(input),
    }
}

const fn note(name: &'static str, gpus: Gpus, bits: Bits) -> Row {
    Row {
        name,
        gpus,
        role: Role::Note(bits),
    }
}

const fn comment(name: &'static str, gpus: Gpus, bits: Bits) -> Row {
    Row {
        name,
        gpus,
        role: Role::Comment(bits),
    }
}

const fn reserved(name: &'static str, gpus: Gpus, bits: Bits, remark: &'static str) -> Row {
    Row {
        name,
        gpus,
        role: Role::Reserved(bits, remark),
    }
}

pub(super) const ROW_COUNT: usize = ROWS.len();

/// In the order of LLVM's listing. On each GPU the rows that apply cover every bit but the entry offset once.
#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    field("group_segment_fixed_size",   ALL, LDS_SIZE),
    field("private_segment_fixed_size", ALL, SCRATCH_SIZE),
    field("kernarg_size",               ALL, KERNARG_SIZE),
    reserved("",                        ALL, bits(12, 0, 32), ""),
    reserved("",                        ALL, bits(24, 0, 64), ""),
    reserved("",                        ALL, bits(32, 0, 64), ""),
    reserved("",                        ALL, bits(40, 0, 32), ""),

    reserved("COMPUTE_PGM_RSRC3",       |gpu| !gpu.wave32 && !UNIFIED(gpu), bits(RSRC3, 0, 32), ""),
    derived("accum_offset",             UNIFIED, Input::AccumOffset),
    note("granulated_accum_offset",     UNIFIED, ACCUM_BLOCKS),
    preset("tg_split",                  UNIFIED, TG_SPLIT, Preset::TgSplit),
    reserved("COMPUTE_PGM_RSRC3",       UNIFIED, bits(RSRC3, 6, 10), "on gfx90a"),
    reserved("COMPUTE_PGM_RSRC3",       UNIFIED, bits(RSRC3, 17, 15), "on gfx90a"),
    field("shared_vgpr_count",          |gpu| gpu.shared_vgprs, SHARED_VGPRS),
    reserved("COMPUTE_PGM_RSRC3",       |gpu| gpu.wave32 && !gpu.shared_vgprs, bits(RSRC3, 0, 4), "on gfx12+"),
    field("inst_pref_size",             SHORT_PREFETCH, PREFETCH_6_BITS),
    field("inst_pref_size",             |gpu| gpu.prefetch_bits == 8, PREFETCH_8_BITS),
    comment("trap_on_start",            SHORT_PREFETCH, bits(RSRC3, 10, 1)),
    comment("trap_on_end",              SHORT_PREFETCH, bits(RSRC3, 11, 1)),
    reserved("COMPUTE_PGM_RSRC3",       NO_PREFETCH, bits(RSRC3, 4, 8), "on gfx10"),
    reserved("COMPUTE_PGM_RSRC3",       WITH_WAVE32, bits(RSRC3, 12, 1), "on gfx10+"),
    comment("glg_en",                   SCHEDULING, bits(RSRC3, 13, 1)),
    reserved("COMPUTE_PGM_RSRC3",       |gpu| gpu.wave32 && !gpu.scheduling_bits, bits(RSRC3, 13, 1), "on gfx10 or gfx11"),
    field("named_barrier_count",        NAMED_BARRIERS, bits(RSRC3, 14, 3)),
    comment("enable_dynamic_vgpr",      NAMED_BARRIERS, bits(RSRC3, 17, 1)),
    comment("tcp_split",                NAMED_BARRIERS, bits(RSRC3, 18, 3)),
    comment("enable_didt_throttle",     NAMED_BARRIERS, bits(RSRC3, 21, 1)),
    reserved("COMPUTE_PGM_RSRC3",       |gpu| gpu.wave32 && !gpu.named_barriers, bits(RSRC3, 14, 8), "on gfx10+"),
    reserved("COMPUTE_PGM_RSRC3",       WITH_WAVE32, bits(RSRC3, 22, 9), "on gfx10+"),
    comment("image_op",                 |gpu| gpu.prefetch_bits != 0, bits(RSRC3, 31, 1)),
    reserved("COMPUTE_PGM_RSRC3",       NO_PREFETCH, bits(RSRC3, 31, 1), "on gfx10"),

    derived("next_free_vgpr",           ALL, Input::NextFreeVgpr),
    note("granulated_workitem_vgpr_count", ALL, VGPR_BLOCKS),
    derived("reserve_vcc",              ALL, Input::ReserveVcc),
    derived("reserve_flat_scratch",     |gpu| gpu.scratch == Scratch::FlatRegister, Input::ReserveFlatScratch),
    derived("reserve_xnack_mask",       |gpu| gpu.sgpr_file.is_none_or(|file| file.holds_xnack_mask), Input::ReserveXnackMask),
    derived("next_free_sgpr",           ALL, Input::NextFreeSgpr),
    note("granulated_wavefront_sgpr_count", ALL, SGPR_BLOCKS),
    reserved("COMPUTE_PGM_RSRC1_PRIORITY", ALL, bits(RSRC1, 10, 2), ""),
    field("float_round_mode_32",        ALL, bits(RSRC1, 12, 2)),
    field("float_round_mode_16_64",     ALL, bits(RSRC1, 14, 2)),
    field("float_denorm_mode_32",       ALL, bits(RSRC1, 16, 2)),
    preset("float_denorm_mode_16_64",   ALL, bits(RSRC1, 18, 2), Preset::Fixed(3)),
    reserved("COMPUTE_PGM_RSRC1_PRIV",  ALL, bits(RSRC1, 20, 1), ""),
    preset("dx10_clamp",                IEEE_MODE, bits(RSRC1, 21, 1), Preset::Fixed(1)),
    reserved("COMPUTE_PGM_RSRC1_DEBUG_MODE", ALL, bits(RSRC1, 22, 1), ""),
    preset("ieee_mode",                 IEEE_MODE, bits(RSRC1, 23, 1), Preset::Fixed(1)),
    note("disable_perf",                |gpu| !gpu.ieee_mode, bits(RSRC1, 23, 1)),
    reserved("COMPUTE_PGM_RSRC1_BULKY", ALL, bits(RSRC1, 24, 1), ""),
    reserved("COMPUTE_PGM_RSRC1_CDBG_USER", ALL, bits(RSRC1, 25, 1), ""),
    field("fp16_overflow",              |gpu| gpu.fp16_overflow, bits(RSRC1, 26, 1)),
    reserved("COMPUTE_PGM_RSRC1",       |gpu| !gpu.fp16_overflow, bits(RSRC1, 26, 1), "pre-gfx9"),
    comment("flat_scratch_is_nv",       NAMED_BARRIERS, bits(RSRC1, 27, 1)),
    reserved("COMPUTE_PGM_RSRC1",       |gpu| !gpu.named_barriers, bits(RSRC1, 27, 1), ""),
    reserved("COMPUTE_PGM_RSRC1",       ALL, bits(RSRC1, 28, 1), ""),
    preset("workgroup_processor_mode",  |gpu| gpu.wgp_mode, WGP_MODE, Preset::WgpMode),
    note("workgroup_processor_mode",    |gpu| gpu.wave32 && !gpu.wgp_mode, WGP_MODE),
    preset("memory_ordered",            WITH_WAVE32, bits(RSRC1, 30, 1), Preset::Fixed(1)),
    preset("forward_progress",          WITH_WAVE32, bits(RSRC1, 31, 1), Preset::ForwardProgress),
    reserved("COMPUTE_PGM_RSRC1",       |gpu| !gpu.wave32, bits(RSRC1, 29, 3), ""),
    field("round_robin_scheduling",     SCHEDULING, bits(RSRC1, 21, 1)),
    reserved("COMPUTE_PGM_RSRC1",       |gpu| !gpu.ieee_mode && !gpu.scheduling_bits, bits(RSRC1, 21, 1), ""),

    field("enable_private_segment",     ARCHITECTED, PRIVATE_SEGMENT),
    field("system_sgpr_private_segment_wavefront_offset", NOT_ARCHITECTED, PRIVATE_SEGMENT),
    derived("user_sgpr_count",          ALL, Input::UserSgprCount),
    note("user_sgpr_count",             FEW_USER_SGPRS, USER_SGPRS),
    note("user_sgpr_count",             MANY_USER_SGPRS, USER_SGPRS_6_BITS),
    note("enable_trap_handler",         |gpu| !gpu.scheduling_bits, bits(RSRC2, 6, 1)),
    note("enable_dynamic_vgpr",         |gpu| gpu.scheduling_bits && FEW_USER_SGPRS(gpu), bits(RSRC2, 6, 1)),
    preset("system_sgpr_workgroup_id_x", ALL, GROUP_ID[0], Preset::Fixed(1)),
    field("system_sgpr_workgroup_id_y", ALL, GROUP_ID[1]),
    field("system_sgpr_workgroup_id_z", ALL, GROUP_ID[2]),
    field("system_sgpr_workgroup_info", ALL, GROUP_INFO),
    field("system_vgpr_workitem_id",    ALL, ITEM_IDS),
    reserved("COMPUTE_PGM_RSRC2_ENABLE_EXCEPTION_ADDRESS_WATCH", ALL, bits(RSRC2, 13, 1), ""),
    reserved("COMPUTE_PGM_RSRC2_ENABLE_EXCEPTION_MEMORY", ALL, bits(RSRC2, 14, 1), ""),
    reserved("COMPUTE_PGM_RSRC2_GRANULATED_LDS_SIZE", ALL, bits(RSRC2, 15, 9), ""),
    field("exception_fp_ieee_invalid_op", ALL, bits(RSRC2, 24, 1)),
    field("exception_fp_denorm_src",    ALL, bits(RSRC2, 25, 1)),
    field("exception_fp_ieee_div_zero", ALL, bits(RSRC2, 26, 1)),
    field("exception_fp_ieee_overflow", ALL, bits(RSRC2, 27, 1)),
    field("exception_fp_ieee_underflow", ALL, bits(RSRC2, 28, 1)),
    field("exception_fp_ieee_inexact",  ALL, bits(RSRC2, 29, 1)),
    field("exception_int_div_zero",     ALL, bits(RSRC2, 30, 1)),
    reserved("COMPUTE_PGM_RSRC2",       ALL, bits(RSRC2, 31, 1), ""),

    field("user_sgpr_private_segment_buffer", NOT_ARCHITECTED, SEGMENT_BUFFER),
    note("user_sgpr_private_segment_buffer", ARCHITECTED, SEGMENT_BUFFER),
    field("user_sgpr_dispatch_ptr",     ALL, enable(1)),
    field("user_sgpr_queue_ptr",        ALL, enable(2)),
    field("user_sgpr_kernarg_segment_ptr", ALL, enable(3)),
    field("user_sgpr_dispatch_id",      ALL, enable(4)),
    field("user_sgpr_flat_scratch_init", NOT_ARCHITECTED, FLAT_SCRATCH_INIT),
    note("user_sgpr_flat_scratch_init", ARCHITECTED, FLAT_SCRATCH_INIT),
    field("user_sgpr_private_segment_size", ALL, enable(6)),
    reserved("",                        ALL, bits(PROPERTIES, 7, 3), ""),
    // LLVM checks this bit only on the generation before waves of 32.
    note("wavefront_size32",            |gpu| !gpu.fp16_overflow, WAVE32),
    reserved("",                        |gpu| gpu.fp16_overflow && !gpu.wave32, WAVE32, "on gfx9"),
    preset("wavefront_size32",          WITH_WAVE32, WAVE32, Preset::Wave32),
    field("uses_dynamic_stack",         ALL, DYNAMIC_STACK),
    reserved("",                        ALL, bits(PROPERTIES, 12, 4), ""),
    field("user_sgpr_kernarg_preload_length", PRELOADS, PRELOAD_LENGTH),
    note("user_sgpr_kernarg_preload_length", NO_PRELOAD, PRELOAD_LENGTH),
    field("user_sgpr_kernarg_preload_offset", PRELOADS, PRELOAD_OFFSET),
    note("user_sgpr_kernarg_preload_offset", NO_PRELOAD, PRELOAD_OFFSET),
    reserved("",                        ALL, bits(60, 0, 32), ""),
];

/// The rows that hold for a GPU, with their places in the table.
pub(super) fn rows(processor: &Processor) -> impl Iterator<Item = (usize, &'static Row)> {
    ROWS.iter()
        .enumerate()
        .filter(|(_, row)| (row.gpus)(processor.facts))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bit_has_one_row_on_every_gpu() {
        for processor in Processor::all() {
            let mut words = [0; 8];
            ENTRY.put(&mut words, u64::MAX);
            for (_, row) in rows(processor) {
                let bits = match row.role {
                    Role::Reserved(bits, _) => Some(bits),
                    _ => row.noted_bits(),
                };
                if let Some(bits) = bits {
                    assert_eq!(bits.get(&words), 0, "{} on {}", row.name, processor.name);
                    bits.put(&mut words, bits.max());
                }
            }
            assert_eq!(words, [u64::MAX; 8], "{}", processor.name);
        }
    }
}
