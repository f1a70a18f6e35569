//! The keys and types of each generation of metadata.

use Type::*;

pub(crate) enum Type {
    Any,
    Text,
    /// An integer of either sign.
    Integer,
    UpTo(u64),
    Boolean,
    /// An integer. LLVM 15 and 16 wrote a boolean, which LLVM 22 refuses.
    IntegerOrBoolean,
    OneOf(&'static [&'static str]),
    List(&'static Type),
    /// A list of exactly this many integers.
    Tuple(u32),
    Map(&'static [Key]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Required,
    Optional,
    /// Optional, and left out of code object v2 text when it has this value.
    Unless(u64),
    /// An optional map that code object v2 text always has, with zeros if need be.
    Always,
    /// Accepted, but left out of code object v2 text.
    Obsolete,
}

pub(crate) struct Key {
    pub name: &'static str,
    pub kind: Type,
    pub need: Need,
}

pub(crate) struct Schema {
    pub root: Type,
    /// Whether keys that it does not list are allowed.
    pub open: bool,
}

const fn key(name: &'static str, kind: Type, need: Need) -> Key {
    Key { name, kind, need }
}

const fn required(name: &'static str, kind: Type) -> Key {
    key(name, kind, Need::Required)
}

const fn optional(name: &'static str, kind: Type) -> Key {
    key(name, kind, Need::Optional)
}

const fn nonzero(name: &'static str, kind: Type) -> Key {
    key(name, kind, Need::Unless(0))
}

const U8: Type = UpTo(u8::MAX as u64);
const U16: Type = UpTo(u16::MAX as u64);
const U32: Type = UpTo(u32::MAX as u64);
const U64: Type = UpTo(u64::MAX);

// The lists of one vocabulary are in one order in every generation, which is the runtime metadata's numbering.

#[rustfmt::skip]
pub(super) const KINDS: &[&str] = &[
    "by_value", "global_buffer", "dynamic_shared_pointer", "sampler", "image", "pipe", "queue",
    "hidden_global_offset_x", "hidden_global_offset_y", "hidden_global_offset_z", "hidden_none", "hidden_printf_buffer",
    "hidden_default_queue", "hidden_completion_action", "hidden_hostcall_buffer", "hidden_multigrid_sync_arg",
    "hidden_block_count_x", "hidden_block_count_y", "hidden_block_count_z",
    "hidden_group_size_x", "hidden_group_size_y", "hidden_group_size_z",
    "hidden_remainder_x", "hidden_remainder_y", "hidden_remainder_z",
    "hidden_grid_dims", "hidden_heap_v1", "hidden_dynamic_lds_size", "hidden_private_base", "hidden_shared_base", "hidden_queue_ptr",
];
#[rustfmt::skip]
pub(super) const V2_KINDS: &[&str] = &[
    "ByValue", "GlobalBuffer", "DynamicSharedPointer", "Sampler", "Image", "Pipe", "Queue",
    "HiddenGlobalOffsetX", "HiddenGlobalOffsetY", "HiddenGlobalOffsetZ", "HiddenNone", "HiddenPrintfBuffer",
    "HiddenDefaultQueue", "HiddenCompletionAction", "HiddenHostcallBuffer", "HiddenMultiGridSyncArg",
];
pub(super) const SPACES: &[&str] = &[
    "private", "global", "constant", "local", "generic", "region",
];
pub(super) const V2_SPACES: &[&str] = &[
    "Private", "Global", "Constant", "Local", "Generic", "Region",
];
pub(super) const ACCESSES: &[&str] = &["default", "read_only", "write_only", "read_write"];
pub(super) const V2_ACCESSES: &[&str] = &["Default", "ReadOnly", "WriteOnly", "ReadWrite"];
const V2_VALUE_TYPES: &[&str] = &[
    "Struct", "I8", "U8", "I16", "U16", "F16", "I32", "U32", "F32", "I64", "U64", "F64",
];

/// `.amdgpu_metadata`: code object v3 and later.
pub(crate) const HSA: Schema = Schema {
    open: true,
    root: Map(&[
        required("amdhsa.kernels", List(&Map(HSA_KERNEL))),
        optional("amdhsa.printf", List(&Text)),
        optional("amdhsa.target", Any),
        required("amdhsa.version", Tuple(2)),
    ]),
};

pub(crate) const KERNEL_OF_HSA: Schema = Schema {
    open: true,
    root: Map(HSA_KERNEL),
};

const HSA_KERNEL: &[Key] = &[
    required(".name", Text),
    required(".symbol", Text),
    optional(".args", List(&Map(HSA_ARGUMENT))),
    required(".kernarg_segment_size", Integer),
    required(".kernarg_segment_align", Integer),
    required(".group_segment_fixed_size", Integer),
    required(".private_segment_fixed_size", Integer),
    required(".wavefront_size", Integer),
    required(".sgpr_count", Integer),
    required(".vgpr_count", Integer),
    optional(".agpr_count", Any),
    required(".max_flat_workgroup_size", Integer),
    optional(".sgpr_spill_count", Integer),
    optional(".vgpr_spill_count", Integer),
    optional(
        ".language",
        OneOf(&[
            "OpenCL C",
            "OpenCL C++",
            "HCC",
            "HIP",
            "OpenMP",
            "Assembler",
        ]),
    ),
    optional(".language_version", Tuple(2)),
    optional(".uses_dynamic_stack", Boolean),
    optional(".uniform_work_group_size", Integer),
    optional(".workgroup_processor_mode", IntegerOrBoolean),
    optional(".reqd_workgroup_size", Tuple(3)),
    optional(".workgroup_size_hint", Tuple(3)),
    optional(".cluster_dims", Tuple(3)),
    optional(".vec_type_hint", Text),
    optional(".device_enqueue_symbol", Text),
    optional(".kind", Any),
];

const HSA_ARGUMENT: &[Key] = &[
    required(".offset", Integer),
    required(".size", Integer),
    required(".value_kind", OneOf(KINDS)),
    optional(".address_space", OneOf(SPACES)),
    optional(".name", Text),
    optional(".type_name", Text),
    optional(".value_type", Any),
    optional(".pointee_align", Integer),
    optional(".access", OneOf(ACCESSES.split_at(1).1)),
    optional(".actual_access", OneOf(ACCESSES.split_at(1).1)),
    optional(".is_const", Boolean),
    optional(".is_restrict", Boolean),
    optional(".is_volatile", Boolean),
    optional(".is_pipe", Boolean),
];

/// `.amdgpu_pal_metadata`. Drivers add keys with every release, so only the frame is fixed.
pub(crate) const PAL: Schema = Schema {
    open: true,
    root: Map(&[
        optional(
            "amdpal.pipelines",
            List(&Map(&[optional(".registers", Map(&[]))])),
        ),
        optional("amdpal.version", Any),
    ]),
};

/// `.amd_amdgpu_hsa_metadata`: code object v2. Its text has the keys in this order.
pub(crate) const V2: Schema = Schema {
    open: false,
    root: Map(&[
        required("Version", List(&U32)),
        optional("Printf", List(&Text)),
        optional("Kernels", List(&Map(V2_KERNEL))),
    ]),
};

const V2_KERNEL: &[Key] = &[
    required("Name", Text),
    required("SymbolName", Text),
    optional("Language", Text),
    optional("LanguageVersion", List(&U32)),
    optional("Attrs", Map(V2_ATTRIBUTES)),
    optional("Args", List(&Map(V2_ARGUMENT))),
    key("CodeProps", Map(V2_CODE_PROPERTIES), Need::Always),
    optional("DebugProps", Map(V2_DEBUG_PROPERTIES)),
];

const V2_ATTRIBUTES: &[Key] = &[
    optional("ReqdWorkGroupSize", List(&U32)),
    optional("WorkGroupSizeHint", List(&U32)),
    optional("VecTypeHint", Text),
    optional("RuntimeHandle", Text),
];

const V2_ARGUMENT: &[Key] = &[
    optional("Name", Text),
    optional("TypeName", Text),
    required("Size", U32),
    required("Align", U32),
    required("ValueKind", OneOf(V2_KINDS)),
    key("ValueType", OneOf(V2_VALUE_TYPES), Need::Obsolete),
    nonzero("PointeeAlign", U32),
    optional("AddrSpaceQual", OneOf(V2_SPACES)),
    optional("AccQual", OneOf(V2_ACCESSES)),
    optional("ActualAccQual", OneOf(V2_ACCESSES)),
    nonzero("IsConst", Boolean),
    nonzero("IsRestrict", Boolean),
    nonzero("IsVolatile", Boolean),
    nonzero("IsPipe", Boolean),
];

const V2_CODE_PROPERTIES: &[Key] = &[
    required("KernargSegmentSize", U64),
    required("GroupSegmentFixedSize", U32),
    required("PrivateSegmentFixedSize", U32),
    required("KernargSegmentAlign", U32),
    required("WavefrontSize", U32),
    nonzero("NumSGPRs", U16),
    nonzero("NumVGPRs", U16),
    nonzero("MaxFlatWorkGroupSize", U32),
    nonzero("IsDynamicCallStack", Boolean),
    nonzero("IsXNACKEnabled", Boolean),
    nonzero("NumSpilledSGPRs", U16),
    nonzero("NumSpilledVGPRs", U16),
];

const NO_REGISTER: Need = Need::Unless(u16::MAX as u64);
/// Without this key, code object v2 text leaves out all of `DebugProps`.
pub(super) const DEBUGGER_VERSION: &str = "DebuggerABIVersion";

const V2_DEBUG_PROPERTIES: &[Key] = &[
    optional(DEBUGGER_VERSION, List(&U32)),
    nonzero("ReservedNumVGPRs", U16),
    key("ReservedFirstVGPR", U16, NO_REGISTER),
    key("PrivateSegmentBufferSGPR", U16, NO_REGISTER),
    key("WavefrontPrivateSegmentOffsetSGPR", U16, NO_REGISTER),
];

/// `.amdgpu_code_object_metadata`: code object v2 as LLVM 5 wrote it.
pub(crate) const EARLY_V2: Schema = Schema {
    open: false,
    root: Map(&[
        required("Version", List(&U32)),
        optional("Printf", List(&Text)),
        optional("Kernels", List(&Map(EARLY_KERNEL))),
    ]),
};

const EARLY_KERNEL: &[Key] = &[
    required("Name", Text),
    optional("Language", Text),
    optional("LanguageVersion", List(&U32)),
    optional("Attrs", Map(V2_ATTRIBUTES)),
    optional("Args", List(&Map(EARLY_ARGUMENT))),
    optional("CodeProps", Map(EARLY_CODE_PROPERTIES)),
    optional("DebugProps", Map(V2_DEBUG_PROPERTIES)),
];

const EARLY_ARGUMENT: &[Key] = &[
    required("Size", U32),
    required("Align", U32),
    required("ValueKind", OneOf(V2_KINDS)),
    required("ValueType", OneOf(V2_VALUE_TYPES)),
    nonzero("PointeeAlign", U32),
    optional("AccQual", OneOf(V2_ACCESSES)),
    optional("AddrSpaceQual", OneOf(V2_SPACES)),
    nonzero("IsConst", Boolean),
    nonzero("IsPipe", Boolean),
    nonzero("IsRestrict", Boolean),
    nonzero("IsVolatile", Boolean),
    optional("Name", Text),
    optional("TypeName", Text),
];

const EARLY_CODE_PROPERTIES: &[Key] = &[
    nonzero("KernargSegmentSize", U64),
    nonzero("WorkgroupGroupSegmentSize", U32),
    nonzero("WorkitemPrivateSegmentSize", U32),
    nonzero("WavefrontNumSGPRs", U16),
    nonzero("WorkitemNumVGPRs", U16),
    nonzero("KernargSegmentAlign", U8),
    nonzero("GroupSegmentAlign", U8),
    nonzero("PrivateSegmentAlign", U8),
    nonzero("WavefrontSize", U8),
];

/// `.amdgpu_runtime_metadata`.
pub(crate) const RUNTIME: Schema = Schema {
    open: false,
    root: Map(&[
        required("amd.MDVersion", Tuple(2)),
        optional("amd.IsaInfo", Map(RUNTIME_ISA)),
        optional("amd.PrintfInfo", List(&Text)),
        optional("amd.Kernels", List(&Map(RUNTIME_KERNEL))),
    ]),
};

const RUNTIME_ISA: &[Key] = &[
    optional("amd.IsaInfoWavefrontSize", U32),
    optional("amd.IsaInfoLocalMemorySize", U32),
    optional("amd.IsaInfoEUsPerCU", U32),
    optional("amd.IsaInfoMaxWavesPerEU", U32),
    optional("amd.IsaInfoMaxFlatWorkGroupSize", U32),
    optional("amd.IsaInfoSGPRAllocGranule", U32),
    optional("amd.IsaInfoTotalNumSGPRs", U32),
    optional("amd.IsaInfoAddressableNumSGPRs", U32),
    optional("amd.IsaInfoVGPRAllocGranule", U32),
    optional("amd.IsaInfoTotalNumVGPRs", U32),
    optional("amd.IsaInfoAddressableNumVGPRs", U32),
];

const RUNTIME_KERNEL: &[Key] = &[
    required("amd.KernelName", Text),
    optional("amd.Language", Text),
    optional("amd.LanguageVersion", Tuple(2)),
    optional("amd.ReqdWorkGroupSize", Tuple(3)),
    optional("amd.WorkGroupSizeHint", Tuple(3)),
    optional("amd.VecTypeHint", Text),
    optional("amd.KernelIndex", U32),
    optional("amd.NoPartialWorkGroups", U8),
    required("amd.Args", List(&Map(RUNTIME_ARGUMENT))),
];

const RUNTIME_ARGUMENT: &[Key] = &[
    required("amd.ArgSize", U32),
    required("amd.ArgAlign", U32),
    optional("amd.ArgPointeeAlign", U32),
    required("amd.ArgKind", UpTo(13)),
    required("amd.ArgValueType", UpTo(11)),
    optional("amd.ArgTypeName", Text),
    optional("amd.ArgName", Text),
    optional("amd.ArgAddrQual", UpTo(5)),
    optional("amd.ArgAccQual", UpTo(3)),
    optional("amd.ArgActualAcc", UpTo(3)),
    optional("amd.ArgIsVolatile", UpTo(1)),
    optional("amd.ArgIsConst", UpTo(1)),
    optional("amd.ArgIsRestrict", UpTo(1)),
    optional("amd.ArgIsPipe", UpTo(1)),
];
