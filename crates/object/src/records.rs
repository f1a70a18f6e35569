//! The fixed-size records of a 64-bit little-endian ELF file, each with its reading and writing side by side.

use crate::RelocationKind;

/// Declares a record whose fields lie in the file in the order given, without padding.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident, $size:literal { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl $name {
            /// The size in the file.
            pub const SIZE: usize = $size;

            #[inline]
            pub fn from_bytes(bytes: &[u8; $size]) -> Self {
                let mut rest = &bytes[..];
                Self { $($field: <$type>::from_le_bytes(take(&mut rest)),)* }
            }

            #[inline]
            pub fn to_bytes(self) -> [u8; $size] {
                let mut bytes = [0; $size];
                let mut rest = &mut bytes[..];
                $(put(&mut rest, self.$field.to_le_bytes());)*
                bytes
            }
        }

        const _: () = assert!($size == 0 $(+ size_of::<$type>())*);
    };
}

#[inline]
fn take<const N: usize>(rest: &mut &[u8]) -> [u8; N] {
    let (field, after) = rest
        .split_first_chunk()
        .expect("a record's size is the sum of its fields");
    *rest = after;
    *field
}

#[inline]
fn put<const N: usize>(rest: &mut &mut [u8], value: [u8; N]) {
    let (field, after) = std::mem::take(rest).split_at_mut(N);
    field.copy_from_slice(&value);
    *rest = after;
}

record! {
    /// `Elf64_Ehdr`.
    FileHeader, 64 {
        magic: u32,
        class: u8,
        byte_order: u8,
        ident_version: u8,
        os_abi: u8,
        /// The low byte is `EI_ABIVERSION`; the rest is padding.
        abi_version: u64,
        kind: u16,
        machine: u16,
        version: u32,
        entry: u64,
        segment_table: u64,
        section_table: u64,
        flags: u32,
        header_size: u16,
        segment_size: u16,
        segment_count: u16,
        section_size: u16,
        section_count: u16,
        section_names: u16,
    }
}

record! {
    /// `Elf64_Shdr`.
    SectionHeader, 64 {
        name: u32,
        kind: u32,
        flags: u64,
        address: u64,
        offset: u64,
        size: u64,
        link: u32,
        info: u32,
        align: u64,
        entry_size: u64,
    }
}

record! {
    /// `Elf64_Phdr`.
    Segment, 56 {
        kind: u32,
        flags: u32,
        offset: u64,
        address: u64,
        physical_address: u64,
        file_size: u64,
        memory_size: u64,
        align: u64,
    }
}

record! {
    /// `Elf64_Sym`.
    SymbolRecord, 24 {
        name: u32,
        info: u8,
        other: u8,
        section: u16,
        value: u64,
        size: u64,
    }
}

record! {
    /// `Elf64_Rela`, and `Elf64_Rel` with an addend of zero.
    RelocationRecord, 24 {
        /// An offset in the section in a relocatable object, an address in a linked one.
        offset: u64,
        /// An `R_AMDGPU_*` number; see [`Self::kind`].
        number: u32,
        /// An index into the symbol table that the relocation section links to.
        symbol: u32,
        addend: i64,
    }
}

record! {
    /// `Elf64_Dyn`.
    DynamicRecord, 16 {
        tag: u64,
        value: u64,
    }
}

impl RelocationRecord {
    pub fn kind(&self) -> RelocationKind {
        RelocationKind(self.number)
    }
}

pub(crate) const MAGIC: u32 = u32::from_le_bytes(*b"\x7fELF");
