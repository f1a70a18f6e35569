//! The name of every directive, and the look-up from a name in any case.

use wavesmith_object::elf::{
    STB_GLOBAL, STB_LOCAL, STB_WEAK, STV_HIDDEN, STV_INTERNAL, STV_PROTECTED,
};

use super::conditional::Test;
use crate::declaration::{Declares, File};
use crate::macros::Nesting;
use crate::scan::has_capitals;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive {
    If(Test),
    ElseIf,
    Else,
    EndIf,
    Macro,
    EndMacro,
    ExitMacro,
    PurgeMacro,
    AltMacro(bool),
    Rept,
    Irp {
        characters: bool,
    },
    EndRepeat,
    Include,
    End,
    Error,
    Warning,
    Print,
    Abort,
    Set {
        is_final: bool,
    },
    /// Values of this many bytes.
    Integers(u8),
    /// A directive that a listing shows as it was written.
    Plain(Plain),
    Target,
    Declares(Declares),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plain {
    Octa,
    Reals(u8),
    Strings {
        terminated: bool,
    },
    Base64,
    Leb128 {
        signed: bool,
    },
    Space,
    Fill,
    /// `.ds`: zeros, counted in units of this size.
    Reserve(u8),
    /// `.dcb`: a value of this size, repeated.
    Repeated(u8),
    Align {
        power: bool,
        unit: u8,
    },
    Org,
    Incbin,
    Reloc,
    /// `.text` and the others that name their section.
    NamedSection,
    Section {
        push: bool,
    },
    PopSection,
    Previous,
    Subsection,
    Ident,
    Binding(u8),
    Visibility(u8),
    Type,
    Size,
    Common {
        local: bool,
    },
    Lds,
    AddressSignificant {
        with_symbol: bool,
    },
    /// Accepted for other assemblers' sake, and without effect in LLVM too.
    Ignored,
    File,
    Loc,
    CodeObjectVersion,
    Descriptor,
    KernelCode,
    FunctionInfo,
    HsaKernel,
    ToolNops,
    ToolRegisters {
        vector: bool,
    },
}

const fn plain(directive: Plain) -> Directive {
    Directive::Plain(directive)
}

const fn align(power: bool, unit: u8) -> Directive {
    plain(Plain::Align { power, unit })
}

macro_rules! directives {
    ($($($name:literal)|+ => $directive:expr,)*) => {
        pub const NAMES: &[&[u8]] = &[$($($name),+),*];

        #[inline]
        fn named_exactly(name: &[u8]) -> Option<&'static Directive> {
            match name {
                $($($name)|+ => Some(&const { $directive }),)*
                _ => None,
            }
        }
    };
}

// The `.cfi_*` and the metadata directives have tables of their own.
directives! {
    b".set" | b".equ" => Directive::Set { is_final: false },
    b".if" | b".ifne" => Directive::If(Test::NotZero),
    b".else" => Directive::Else,
    b".endif" => Directive::EndIf,
    b".elseif" => Directive::ElseIf,
    b".rept" | b".rep" => Directive::Rept,
    b".endr" => Directive::EndRepeat,
    b".long" | b".int" | b".4byte" | b".dc.l" => Directive::Integers(4),
    b".equiv" => Directive::Set { is_final: true },
    b".ifeq" => Directive::If(Test::Zero),
    b".ifge" => Directive::If(Test::NotNegative),
    b".ifgt" => Directive::If(Test::Positive),
    b".ifle" => Directive::If(Test::NotPositive),
    b".iflt" => Directive::If(Test::Negative),
    b".ifb" => Directive::If(Test::Blank(true)),
    b".ifnb" => Directive::If(Test::Blank(false)),
    b".ifc" => Directive::If(Test::SameText(true)),
    b".ifnc" => Directive::If(Test::SameText(false)),
    b".ifeqs" => Directive::If(Test::SameString(true)),
    b".ifnes" => Directive::If(Test::SameString(false)),
    b".ifdef" => Directive::If(Test::Defined(true)),
    b".ifndef" | b".ifnotdef" => Directive::If(Test::Defined(false)),
    b".macro" => Directive::Macro,
    b".endm" | b".endmacro" => Directive::EndMacro,
    b".exitm" => Directive::ExitMacro,
    b".purgem" => Directive::PurgeMacro,
    b".altmacro" => Directive::AltMacro(true),
    b".noaltmacro" => Directive::AltMacro(false),
    b".irp" => Directive::Irp { characters: false },
    b".irpc" => Directive::Irp { characters: true },
    b".include" => Directive::Include,
    b".end" => Directive::End,
    b".err" | b".error" => Directive::Error,
    b".warning" => Directive::Warning,
    b".print" => Directive::Print,
    b".abort" => Directive::Abort,
    b".byte" | b".dc.b" => Directive::Integers(1),
    b".short" | b".value" | b".2byte" | b".dc" | b".dc.w" => Directive::Integers(2),
    b".quad" | b".8byte" | b".dc.a" => Directive::Integers(8),
    b".octa" => plain(Plain::Octa),
    b".float" | b".single" | b".dc.s" => plain(Plain::Reals(4)),
    b".double" | b".dc.d" => plain(Plain::Reals(8)),
    b".ascii" => plain(Plain::Strings { terminated: false }),
    b".asciz" | b".string" => plain(Plain::Strings { terminated: true }),
    b".base64" => plain(Plain::Base64),
    b".uleb128" => plain(Plain::Leb128 { signed: false }),
    b".sleb128" => plain(Plain::Leb128 { signed: true }),
    b".zero" | b".space" | b".skip" => plain(Plain::Space),
    b".fill" => plain(Plain::Fill),
    b".ds.b" => plain(Plain::Reserve(1)),
    b".ds" | b".ds.w" => plain(Plain::Reserve(2)),
    b".ds.l" | b".ds.s" => plain(Plain::Reserve(4)),
    b".ds.d" => plain(Plain::Reserve(8)),
    b".dcb.b" => plain(Plain::Repeated(1)),
    b".dcb" | b".dcb.w" => plain(Plain::Repeated(2)),
    b".dcb.l" => plain(Plain::Repeated(4)),
    b".align" | b".balign" => align(false, 1),
    b".align32" | b".balignl" => align(false, 4),
    b".balignw" => align(false, 2),
    b".p2align" => align(true, 1),
    b".p2alignw" => align(true, 2),
    b".p2alignl" => align(true, 4),
    b".org" => plain(Plain::Org),
    b".incbin" => plain(Plain::Incbin),
    b".reloc" => plain(Plain::Reloc),
    b".text" | b".hsatext" | b".data" | b".rodata" | b".bss" | b".tdata" | b".tbss" => plain(Plain::NamedSection),
    b".section" => plain(Plain::Section { push: false }),
    b".pushsection" => plain(Plain::Section { push: true }),
    b".popsection" => plain(Plain::PopSection),
    b".previous" => plain(Plain::Previous),
    b".subsection" => plain(Plain::Subsection),
    b".ident" => plain(Plain::Ident),
    b".globl" | b".global" => plain(Plain::Binding(STB_GLOBAL)),
    b".weak" => plain(Plain::Binding(STB_WEAK)),
    b".local" => plain(Plain::Binding(STB_LOCAL)),
    b".hidden" => plain(Plain::Visibility(STV_HIDDEN)),
    b".internal" => plain(Plain::Visibility(STV_INTERNAL)),
    b".protected" => plain(Plain::Visibility(STV_PROTECTED)),
    b".type" => plain(Plain::Type),
    b".size" => plain(Plain::Size),
    b".comm" | b".common" => plain(Plain::Common { local: false }),
    b".lcomm" => plain(Plain::Common { local: true }),
    b".amdgpu_lds" => plain(Plain::Lds),
    b".addrsig" => plain(Plain::AddressSignificant { with_symbol: false }),
    b".addrsig_sym" => plain(Plain::AddressSignificant { with_symbol: true }),
    b".extern" | b".line" | b".no_dead_strip" => plain(Plain::Ignored),
    b".file" => plain(Plain::File),
    b".loc" => plain(Plain::Loc),
    b".amdgcn_target" => Directive::Target,
    b".amdhsa_code_object_version" => plain(Plain::CodeObjectVersion),
    b".amdhsa_kernel" => plain(Plain::Descriptor),
    b".kernel" => Directive::Declares(Declares::Kernel),
    b".end_kernel" => Directive::Declares(Declares::EndKernel),
    b".arg" => Directive::Declares(Declares::Argument),
    b".lds" => Directive::Declares(Declares::Lds),
    b".workgroup_size" => Directive::Declares(Declares::WorkgroupSize { is_exact: true }),
    b".max_workgroup_size" => Directive::Declares(Declares::WorkgroupSize { is_exact: false }),
    b".reg" => Directive::Declares(Declares::Alias),
    b".vgpr" => Directive::Declares(Declares::Registers(File::Vgpr)),
    b".sgpr" => Directive::Declares(Declares::Registers(File::Sgpr)),
    b".agpr" => Directive::Declares(Declares::Registers(File::Agpr)),
    b".amd_kernel_code_t" => plain(Plain::KernelCode),
    b".amdgpu_info" => plain(Plain::FunctionInfo),
    b".amdgpu_hsa_kernel" => plain(Plain::HsaKernel),
    b".amdgpu_tools_insert_nops" => plain(Plain::ToolNops),
    b".amdgpu_tools_num_reserved_vgpr" => plain(Plain::ToolRegisters { vector: true }),
    b".amdgpu_tools_num_reserved_sgpr" => plain(Plain::ToolRegisters { vector: false }),
}

impl Directive {
    pub fn nesting(self) -> Option<Nesting> {
        use Directive::*;
        match self {
            If(_) | ElseIf | Else | EndIf => Some(Nesting::Conditional),
            Macro | EndMacro | Rept | Irp { .. } | EndRepeat => Some(Nesting::Body),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn named(name: &[u8]) -> Option<&'static Directive> {
        match named_exactly(name) {
            None if has_capitals(name) => named_exactly(&name.to_ascii_lowercase()),
            found => found,
        }
    }
}
