//! The vocabulary for what an instruction does: its class, flow, counters and registers.

/// The unit that executes an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    /// SOP1, SOP2, SOPC and SOPK.
    ScalarAlu,
    /// SOPP: branches, waits, no-ops, messages and barriers.
    Control,
    ScalarMemory,
    /// Every `v_` instruction of no other class.
    VectorAlu,
    /// MFMA, SMFMAC, WMMA and SWMMAC.
    Matrix,
    /// `v_interp_*` that read LDS themselves (before gfx11).
    Interpolation,
    /// `ds_*`, on LDS or GDS.
    Lds,
    /// `lds_param_load`, `lds_direct_load` and their gfx12 names.
    LdsDirect,
    /// MUBUF, MTBUF and gfx12's buffer forms.
    Buffer,
    Image,
    Flat,
    Global,
    Scratch,
    Tensor,
    Export,
}

/// Where execution goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flow {
    Next,
    /// `s_branch`: to [`Inst::branch_offset`](crate::Inst::branch_offset) only.
    Branch,
    /// To the branch target or the next instruction.
    ConditionalBranch,
    /// `s_call_b64`: to the branch target, and back to the next instruction.
    Call,
    /// `s_swappc_b64`.
    IndirectCall,
    /// `s_setpc_b64`, `s_add_pc_i64`, `s_rfe_b64`: a return, a long branch or a jump table.
    IndirectJump,
    /// `s_endpgm` and its variants, `s_code_end`.
    End,
}

/// A property of an instruction, tested with [`Inst::has`](crate::Inst::has).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    Load,
    Store,
    Atomic,
    /// Runs on the transcendental unit.
    Transcendental,
    /// Has a 64-bit floating-point operand.
    Double,
    /// `v_dot*`.
    Dot,
    /// `v_cmp*` and `v_cmpx*`.
    Compare,
    /// An image instruction that takes a sampler.
    Sampler,
    /// Ray intersection.
    Bvh,
    /// Moves data between memory and LDS, not registers: the `lds` modifier or a `*_lds_*` name.
    LdsTransfer,
    /// `v_movrel*` and `s_movrel*`: M0 is added to a register number.
    Relative,
    /// `s_getpc_b64`.
    GetPc,
    /// DPP16 or DPP8.
    Dpp,
    Sdwa,
    /// Packed math (VOP3P), matrix instructions excepted.
    Packed,
    /// Two instructions joined by `::`.
    Dual,
    /// A sparse matrix instruction.
    Sparse,
}

/// A counter of operations in flight, by its gfx12 name where it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Counter {
    /// `vmcnt`, and `loadcnt` from gfx12. Before gfx10 it counts stores too.
    Load,
    /// `vscnt` from gfx10, `storecnt` from gfx12.
    Store,
    Sample,
    Bvh,
    /// `lgkmcnt`, before gfx12.
    Lgkm,
    Ds,
    Km,
    Export,
    Async,
    Tensor,
    /// gfx1250's `xcnt`: address translations.
    Translation,
}

impl Counter {
    pub const ALL: [Counter; 11] = [
        Counter::Load,
        Counter::Store,
        Counter::Sample,
        Counter::Bvh,
        Counter::Lgkm,
        Counter::Ds,
        Counter::Km,
        Counter::Export,
        Counter::Async,
        Counter::Tensor,
        Counter::Translation,
    ];
}

/// A set of counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Counters(pub(crate) u16);

impl Counters {
    pub fn contains(self, counter: Counter) -> bool {
        self.0 >> counter as u16 & 1 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Counter> {
        Counter::ALL.into_iter().filter(move |&c| self.contains(c))
    }
}

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum File {
    /// 0 to 127: the SGPRs, then the special registers at the numbers in [`scalar`].
    Scalar,
    Vgpr,
    Agpr,
    /// The one-bit scalar condition code.
    Scc,
}

/// Numbers of the special registers in [`File::Scalar`], the same on every GPU.
pub mod scalar {
    pub const VCC_LO: u16 = 106;
    pub const VCC_HI: u16 = 107;
    pub const M0: u16 = 124;
    pub const EXEC_LO: u16 = 126;
    pub const EXEC_HI: u16 = 127;
}

/// Consecutive 32-bit registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Registers {
    pub file: File,
    pub first: u16,
    pub count: u16,
}

impl Registers {
    pub fn overlaps(self, other: Registers) -> bool {
        self.file == other.file
            && self.first < other.first + other.count
            && other.first < self.first + self.count
    }
}

/// The part of a register that a 16-bit operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    Low,
    High,
}

/// What an operand is to its instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The result, a load's too. An accumulating instruction also reads it.
    Destination,
    /// A second, scalar result: a carry or `v_div_scale`'s flag.
    CarryOut,
    Source0,
    Source1,
    /// Also a carry-in and `v_cndmask`'s condition when they are spelled out.
    Source2,
    /// A further source: the scales of a scaled matrix instruction, an export's last channel.
    Source3,
    /// Vector registers of an address.
    Address,
    /// Scalar registers of an address: base, offset, resource or sampler.
    ScalarAddress,
    /// What a store or an atomic sends. A returning buffer or image atomic also writes it.
    Data,
    /// A DS instruction's second datum.
    Data1,
    /// Not in any field: EXEC, VCC, SCC, M0.
    Implicit,
}

/// One use of registers by an instruction. `null` and constants are not listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub registers: Registers,
    pub role: Role,
    pub reads: bool,
    pub writes: bool,
    /// Set for a true16 operand and for the destination of a `d16` load.
    pub half: Option<Half>,
}
