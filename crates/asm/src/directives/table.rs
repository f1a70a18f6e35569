//! The name of every directive, and the look-up from a name in any case.

use wavesmith_object::elf::{
    STB_GLOBAL, STB_LOCAL, STB_WEAK, STV_HIDDEN, STV_INTERNAL, STV_PROTECTED,
};

use super::conditional::Test;
use crate::macros::Nesting;
use crate::name::Ends;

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

/// The `.cfi_*` and the metadata directives have tables of their own.
pub const DIRECTIVES: &[(&str, Directive)] = &[
    (".set", Directive::Set { is_final: false }),
    (".if", Directive::If(Test::NotZero)),
    (".else", Directive::Else),
    (".endif", Directive::EndIf),
    (".elseif", Directive::ElseIf),
    (".rept", Directive::Rept),
    (".endr", Directive::EndRepeat),
    (".long", Directive::Integers(4)),
    (".equ", Directive::Set { is_final: false }),
    (".equiv", Directive::Set { is_final: true }),
    (".ifne", Directive::If(Test::NotZero)),
    (".ifeq", Directive::If(Test::Zero)),
    (".ifge", Directive::If(Test::NotNegative)),
    (".ifgt", Directive::If(Test::Positive)),
    (".ifle", Directive::If(Test::NotPositive)),
    (".iflt", Directive::If(Test::Negative)),
    (".ifb", Directive::If(Test::Blank(true))),
    (".ifnb", Directive::If(Test::Blank(false))),
    (".ifc", Directive::If(Test::SameText(true))),
    (".ifnc", Directive::If(Test::SameText(false))),
    (".ifeqs", Directive::If(Test::SameString(true))),
    (".ifnes", Directive::If(Test::SameString(false))),
    (".ifdef", Directive::If(Test::Defined(true))),
    (".ifndef", Directive::If(Test::Defined(false))),
    (".ifnotdef", Directive::If(Test::Defined(false))),
    (".macro", Directive::Macro),
    (".endm", Directive::EndMacro),
    (".endmacro", Directive::EndMacro),
    (".exitm", Directive::ExitMacro),
    (".purgem", Directive::PurgeMacro),
    (".altmacro", Directive::AltMacro(true)),
    (".noaltmacro", Directive::AltMacro(false)),
    (".rep", Directive::Rept),
    (".irp", Directive::Irp { characters: false }),
    (".irpc", Directive::Irp { characters: true }),
    (".include", Directive::Include),
    (".end", Directive::End),
    (".err", Directive::Error),
    (".error", Directive::Error),
    (".warning", Directive::Warning),
    (".print", Directive::Print),
    (".abort", Directive::Abort),
    (".byte", Directive::Integers(1)),
    (".dc.b", Directive::Integers(1)),
    (".short", Directive::Integers(2)),
    (".value", Directive::Integers(2)),
    (".2byte", Directive::Integers(2)),
    (".dc", Directive::Integers(2)),
    (".dc.w", Directive::Integers(2)),
    (".int", Directive::Integers(4)),
    (".4byte", Directive::Integers(4)),
    (".dc.l", Directive::Integers(4)),
    (".quad", Directive::Integers(8)),
    (".8byte", Directive::Integers(8)),
    (".dc.a", Directive::Integers(8)),
    (".octa", plain(Plain::Octa)),
    (".float", plain(Plain::Reals(4))),
    (".single", plain(Plain::Reals(4))),
    (".dc.s", plain(Plain::Reals(4))),
    (".double", plain(Plain::Reals(8))),
    (".dc.d", plain(Plain::Reals(8))),
    (".ascii", plain(Plain::Strings { terminated: false })),
    (".asciz", plain(Plain::Strings { terminated: true })),
    (".string", plain(Plain::Strings { terminated: true })),
    (".base64", plain(Plain::Base64)),
    (".uleb128", plain(Plain::Leb128 { signed: false })),
    (".sleb128", plain(Plain::Leb128 { signed: true })),
    (".zero", plain(Plain::Space)),
    (".space", plain(Plain::Space)),
    (".skip", plain(Plain::Space)),
    (".fill", plain(Plain::Fill)),
    (".ds.b", plain(Plain::Reserve(1))),
    (".ds", plain(Plain::Reserve(2))),
    (".ds.w", plain(Plain::Reserve(2))),
    (".ds.l", plain(Plain::Reserve(4))),
    (".ds.s", plain(Plain::Reserve(4))),
    (".ds.d", plain(Plain::Reserve(8))),
    (".dcb.b", plain(Plain::Repeated(1))),
    (".dcb", plain(Plain::Repeated(2))),
    (".dcb.w", plain(Plain::Repeated(2))),
    (".dcb.l", plain(Plain::Repeated(4))),
    (".align", align(false, 1)),
    (".align32", align(false, 4)),
    (".balign", align(false, 1)),
    (".balignw", align(false, 2)),
    (".balignl", align(false, 4)),
    (".p2align", align(true, 1)),
    (".p2alignw", align(true, 2)),
    (".p2alignl", align(true, 4)),
    (".org", plain(Plain::Org)),
    (".incbin", plain(Plain::Incbin)),
    (".reloc", plain(Plain::Reloc)),
    (".text", plain(Plain::NamedSection)),
    (".hsatext", plain(Plain::NamedSection)),
    (".data", plain(Plain::NamedSection)),
    (".rodata", plain(Plain::NamedSection)),
    (".bss", plain(Plain::NamedSection)),
    (".tdata", plain(Plain::NamedSection)),
    (".tbss", plain(Plain::NamedSection)),
    (".section", plain(Plain::Section { push: false })),
    (".pushsection", plain(Plain::Section { push: true })),
    (".popsection", plain(Plain::PopSection)),
    (".previous", plain(Plain::Previous)),
    (".subsection", plain(Plain::Subsection)),
    (".ident", plain(Plain::Ident)),
    (".globl", plain(Plain::Binding(STB_GLOBAL))),
    (".global", plain(Plain::Binding(STB_GLOBAL))),
    (".weak", plain(Plain::Binding(STB_WEAK))),
    (".local", plain(Plain::Binding(STB_LOCAL))),
    (".hidden", plain(Plain::Visibility(STV_HIDDEN))),
    (".internal", plain(Plain::Visibility(STV_INTERNAL))),
    (".protected", plain(Plain::Visibility(STV_PROTECTED))),
    (".type", plain(Plain::Type)),
    (".size", plain(Plain::Size)),
    (".comm", plain(Plain::Common { local: false })),
    (".common", plain(Plain::Common { local: false })),
    (".lcomm", plain(Plain::Common { local: true })),
    (".amdgpu_lds", plain(Plain::Lds)),
    (
        ".addrsig",
        plain(Plain::AddressSignificant { with_symbol: false }),
    ),
    (
        ".addrsig_sym",
        plain(Plain::AddressSignificant { with_symbol: true }),
    ),
    (".extern", plain(Plain::Ignored)),
    (".line", plain(Plain::Ignored)),
    (".no_dead_strip", plain(Plain::Ignored)),
    (".file", plain(Plain::File)),
    (".loc", plain(Plain::Loc)),
    (".amdgcn_target", Directive::Target),
    (
        ".amdhsa_code_object_version",
        plain(Plain::CodeObjectVersion),
    ),
    (".amdhsa_kernel", plain(Plain::Descriptor)),
    (".amd_kernel_code_t", plain(Plain::KernelCode)),
    (".amdgpu_hsa_kernel", plain(Plain::HsaKernel)),
    (".amdgpu_tools_insert_nops", plain(Plain::ToolNops)),
    (
        ".amdgpu_tools_num_reserved_vgpr",
        plain(Plain::ToolRegisters { vector: true }),
    ),
    (
        ".amdgpu_tools_num_reserved_sgpr",
        plain(Plain::ToolRegisters { vector: false }),
    ),
];

const SLOTS: usize = 512;
const EMPTY: u8 = u8::MAX;

#[inline(always)]
const fn key(name: &[u8]) -> (Ends, usize) {
    let ends = Ends::of(name).without_case();
    (ends, ends.hash(0) as usize % SLOTS)
}

/// The key of each row, and the rows by open addressing. The first rows are the most used, and get their own slots.
static INDEX: ([Ends; DIRECTIVES.len()], [u8; SLOTS]) = {
    let (mut keys, mut slots) = ([Ends::of(b""); DIRECTIVES.len()], [EMPTY; SLOTS]);
    let mut row = 0;
    assert!(DIRECTIVES.len() < EMPTY as usize);
    while row < DIRECTIVES.len() {
        let (ends, mut at) = key(DIRECTIVES[row].0.as_bytes());
        while slots[at] != EMPTY {
            at = (at + 1) % SLOTS;
        }
        (keys[row], slots[at]) = (ends, row as u8);
        row += 1;
    }
    (keys, slots)
};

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
    pub fn named(name: &[u8]) -> Option<Directive> {
        let ((keys, slots), (ends, mut at)) = (&INDEX, key(name));
        loop {
            let row = usize::from(slots[at]);
            if *keys.get(row)? == ends {
                let (known, directive) = DIRECTIVES[row];
                return (name.len() <= Ends::WHOLE || name.eq_ignore_ascii_case(known.as_bytes()))
                    .then_some(directive);
            }
            at = (at + 1) % SLOTS;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_directive_is_found_in_either_case() {
        for &(name, directive) in DIRECTIVES {
            assert_eq!(Directive::named(name.as_bytes()), Some(directive));
            assert_eq!(
                Directive::named(name.to_ascii_uppercase().as_bytes()),
                Some(directive)
            );
            assert_eq!(Directive::named(format!("{name}_").as_bytes()), None);
        }
    }
}
