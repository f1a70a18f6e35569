//! The words that rules use for kinds of instruction.

use wavesmith_flow::RegisterWrite;
use wavesmith_isa::{Access, Class, Counter, File, Flow, Inst, Registers, Role, Tag, scalar};

use crate::dependency::Dependency;

/// A kind of instruction.
#[derive(Debug)]
pub(super) struct Trait {
    pub name: &'static str,
    /// Whether instructions of this form can have it.
    pub form: fn(&Inst) -> bool,
    /// Whether this one does, where that depends on its operands.
    pub operands: Option<fn(&Inst, &[Access]) -> bool>,
}

const fn by_form(name: &'static str, form: fn(&Inst) -> bool) -> Trait {
    Trait {
        name,
        form,
        operands: None,
    }
}

const fn by_operands(
    name: &'static str,
    form: fn(&Inst) -> bool,
    operands: fn(&Inst, &[Access]) -> bool,
) -> Trait {
    Trait {
        name,
        form,
        operands: Some(operands),
    }
}

/// Numbers of hardware registers. STATE_PRIV and the exception flags are gfx12's.
const STATUS: u32 = 2;
const TRAPSTS: u32 = 3;
const STATE_PRIV: u32 = 4;
const EXCEPTION_FLAGS: [u32; 2] = [17, 18];
const VSKIP: u32 = 1 << 28;
/// Source operand codes.
const VCCZ: u32 = 251;
const EXECZ: u32 = 252;

/// One half of gfx1250's scratch base: its source code, its hardware register, and the SGPR that is mistaken for it.
struct ScratchBase {
    source: u32,
    hwreg: u32,
    sgpr: u16,
}

impl ScratchBase {
    const LOW: Self = Self {
        source: 230,
        hwreg: 20,
        sgpr: 102,
    };
    const HIGH: Self = Self {
        source: 231,
        hwreg: 21,
        sgpr: 103,
    };

    fn is_read(&self, inst: &Inst) -> bool {
        has_source(inst, self.source)
            || inst.mnemonic().starts_with("s_getreg") && hwreg(inst) == self.hwreg
    }

    fn has_sgpr_written(&self, accesses: &[Access]) -> bool {
        let sgpr = Registers {
            file: File::Scalar,
            first: self.sgpr,
            count: 1,
        };
        accesses
            .iter()
            .any(|a| a.writes && a.registers.overlaps(sgpr))
    }
}

pub(super) static TRAITS: &[Trait] = &[
    by_form("salu", |i| i.class() == Class::ScalarAlu),
    by_form("smem", |i| i.class() == Class::ScalarMemory),
    by_form("valu", is_valu),
    by_form("matrix", is_matrix),
    by_form("vmem", is_vmem),
    by_form("flat", |i| i.class() == Class::Flat),
    by_form("lds", |i| i.class() == Class::Lds),
    by_form("lds-direct", |i| i.class() == Class::LdsDirect),
    by_form("interpolation", |i| i.class() == Class::Interpolation),
    by_form("export", |i| i.class() == Class::Export),
    by_form("branch", |i| {
        matches!(i.flow(), Flow::Branch | Flow::ConditionalBranch)
    }),
    by_form("load", |i| i.has(Tag::Load)),
    by_form("trans", |i| i.has(Tag::Transcendental)),
    by_form("double", |i| i.has(Tag::Double)),
    by_form("dot", |i| i.has(Tag::Dot)),
    by_form("dpp", |i| i.has(Tag::Dpp)),
    by_form("packed", |i| i.has(Tag::Packed)),
    by_form("carry-in", takes_carry),
    by_form("dgemm", |i| is_matrix(i) && i.mnemonic().ends_with("f64")),
    by_form("sgemm", is_sgemm),
    by_form("xdl", |i| {
        is_matrix(i) && !is_sgemm(i) && !i.mnemonic().ends_with("f64")
    }),
    by_form("float-atomic", is_float_atomic),
    by_operands(
        "gds",
        |i| i.class() == Class::Lds,
        |i, _| i.field("gds") == Some(1),
    ),
    by_operands("lds-transfer", is_vmem, |i, _| i.has(Tag::LdsTransfer)),
    by_operands("literal", is_valu, |i, _| i.literal().is_some()),
    by_operands("shifted", may_shift, |i, _| shifts_result(i)),
    by_operands(
        "wide-store",
        |i| is_vmem(i) && !i.has(Tag::Load),
        holds_wide_data,
    ),
    by_operands(
        "long-image",
        |i| i.class() == Class::Image,
        |i, _| i.size() >= 16,
    ),
    by_operands(
        "odd-offset",
        |i| i.class() == Class::Buffer,
        |i, _| i.word(0) & 6 != 0,
    ),
    by_operands("reads-vccz", is_valu, |i, _| has_source(i, VCCZ)),
    by_operands("reads-execz", is_valu, |i, _| has_source(i, EXECZ)),
    by_operands("reads-scratch-lo", is_alu, |i, _| {
        ScratchBase::LOW.is_read(i)
    }),
    by_operands("reads-scratch-hi", is_alu, |i, _| {
        ScratchBase::HIGH.is_read(i)
    }),
    by_operands("writes-s102", is_alu, |_, all| {
        ScratchBase::LOW.has_sgpr_written(all)
    }),
    by_operands("writes-s103", is_alu, |_, all| {
        ScratchBase::HIGH.has_sgpr_written(all)
    }),
    by_operands("keeps-lanes", |i| i.has(Tag::Dpp), |i, _| keeps_lanes(i)),
    by_operands(
        "reads-sgpr",
        |_| true,
        |_, all| all.iter().any(|a| a.reads && is_sgpr(a)),
    ),
    by_operands("writes-sgpr", is_valu, |_, all| {
        all.iter().any(|a| a.writes && is_sgpr(a))
    }),
    by_operands("hwreg-mode", names_hwreg, |i, _| {
        hwreg(i) == u32::from(RegisterWrite::MODE)
    }),
    by_operands("hwreg-trapsts", names_hwreg, |i, _| hwreg(i) == TRAPSTS),
    by_operands("hwreg-status", names_hwreg, |i, _| {
        [STATUS, STATE_PRIV].contains(&hwreg(i))
    }),
    by_operands("hwreg-exceptions", names_hwreg, |i, _| {
        EXCEPTION_FLAGS.contains(&hwreg(i))
    }),
    by_operands("hwreg-vskip", names_hwreg, |i, _| sets_vskip(i)),
    by_operands("va_vdst(0)", Dependency::may_wait, |i, _| {
        Dependency::VaVdst.wait(i) == Some(0)
    }),
    by_operands("va_sdst(0)", Dependency::may_wait, |i, _| {
        Dependency::VaSdst.wait(i) == Some(0)
    }),
    by_operands("va_vcc(0)", Dependency::may_wait, |i, _| {
        Dependency::VaVcc.wait(i) == Some(0)
    }),
    by_operands("sa_sdst(0)", Dependency::may_wait, |i, _| {
        Dependency::SaSdst.wait(i) == Some(0)
    }),
    by_operands("vm_vsrc(0)", Dependency::may_wait, |i, _| {
        Dependency::VmVsrc.wait(i) == Some(0)
    }),
    by_operands("lgkmcnt(0)", is_wait, |i, _| drains(i, Counter::Lgkm)),
    by_operands("vscnt(0)", is_wait, |i, _| drains(i, Counter::Store)),
    by_operands("waits-for-all", is_wait, |i, _| {
        drains(i, Counter::Load) && drains(i, Counter::Lgkm)
    }),
];

fn is_valu(inst: &Inst) -> bool {
    matches!(inst.class(), Class::VectorAlu | Class::Interpolation)
}

fn is_alu(inst: &Inst) -> bool {
    matches!(inst.class(), Class::VectorAlu | Class::ScalarAlu)
}

fn is_matrix(inst: &Inst) -> bool {
    inst.class() == Class::Matrix
}

pub(crate) fn is_vmem(inst: &Inst) -> bool {
    use Class::{Buffer, Flat, Global, Image, Scratch};
    matches!(inst.class(), Buffer | Image | Flat | Global | Scratch)
}

fn is_wait(inst: &Inst) -> bool {
    inst.mnemonic().starts_with("s_wait")
}

fn is_sgpr(access: &Access) -> bool {
    access.registers.file == File::Scalar && access.registers.first < scalar::EXEC_LO
}

/// 32-bit inputs run on the ordinary multipliers; every narrower type, and xf32, on the matrix cores.
fn is_sgemm(inst: &Inst) -> bool {
    is_matrix(inst) && inst.mnemonic().ends_with("f32") && !inst.mnemonic().ends_with("xf32")
}

fn takes_carry(inst: &Inst) -> bool {
    let name = inst.mnemonic();
    name.starts_with("v_addc") || name.starts_with("v_subb") || name.contains("_co_ci_")
}

fn is_float_atomic(inst: &Inst) -> bool {
    is_vmem(inst) && inst.mnemonic().contains("atomic_f")
}

fn may_shift(inst: &Inst) -> bool {
    let narrow = ["16", "fp8", "bf8", "fp4"]
        .iter()
        .any(|width| inst.mnemonic().contains(width));
    inst.has(Tag::Sdwa) || is_valu(inst) && inst.encoding() == "vop3" && narrow
}

/// Whether the result lands in part of its register. These are gfx9's bits.
fn shifts_result(inst: &Inst) -> bool {
    const WHOLE_REGISTER: u32 = 6;
    const DESTINATION_OP_SEL: u32 = 1 << 14;
    match inst.has(Tag::Sdwa) {
        true => inst
            .field("dst_sel")
            .is_some_and(|part| part != WHOLE_REGISTER),
        false => inst.word(0) & DESTINATION_OP_SEL != 0,
    }
}

/// A buffer access with an SGPR offset, and an image access with a 256-bit resource, take long enough by themselves.
fn holds_wide_data(inst: &Inst, accesses: &[Access]) -> bool {
    let wide = |a: &Access| a.role == Role::Data && a.reads && a.registers.count > 2;
    let slow = |a: &Access| match inst.class() {
        Class::Buffer => a.role == Role::ScalarAddress && a.registers.count == 1,
        Class::Image => a.role == Role::ScalarAddress && a.registers.count == 8,
        _ => false,
    };
    accesses.iter().any(wide) && !accesses.iter().any(slow)
}

/// Whether a DPP instruction can leave lanes unwritten: by its masks, or by a shift or broadcast that has no source
/// for them and no `bound_ctrl`. These are gfx9's bits.
fn keeps_lanes(inst: &Inst) -> bool {
    const MASKS: u32 = 0xff << 24;
    const BOUND_CTRL: u32 = 1 << 19;
    let word = inst.word(1);
    let lacks_sources = matches!(
        word >> 8 & 0x1ff,
        0x101..=0x11f | 0x130 | 0x138 | 0x142 | 0x143
    );
    word & MASKS != MASKS || lacks_sources && word & BOUND_CTRL == 0
}

fn has_source(inst: &Inst, code: u32) -> bool {
    if inst.class() == Class::ScalarAlu {
        ["ssrc0", "ssrc1"]
            .iter()
            .any(|name| inst.field(name) == Some(code))
    } else if inst.encoding().starts_with("vop3") {
        [0, 9, 18]
            .iter()
            .any(|shift| inst.word(1) >> shift & 0x1ff == code)
    } else {
        inst.word(0) >> 31 == 0 && inst.word(0) & 0x1ff == code
    }
}

fn names_hwreg(inst: &Inst) -> bool {
    inst.mnemonic().starts_with("s_setreg") || inst.mnemonic().starts_with("s_getreg")
}

/// The hardware register of an `s_setreg` or `s_getreg`.
pub(super) fn hwreg(inst: &Inst) -> u32 {
    inst.word(0) & 63
}

fn sets_vskip(inst: &Inst) -> bool {
    RegisterWrite::of(inst)
        .is_some_and(|w| w.register == RegisterWrite::MODE && w.mask & VSKIP != 0)
}

fn drains(inst: &Inst, wanted: Counter) -> bool {
    let mut drained = false;
    inst.waits(|counter, count| drained |= counter == wanted && count == 0);
    drained
}
