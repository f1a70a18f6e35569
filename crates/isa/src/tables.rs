//! The compiled description, read in place.

use wavesmith_isa_tables::{
    Encoding, Entry, Form, Gpu, Link, NamedField, NamedValue, Names, Operand, Run, Shape, Text,
    hash,
};

#[repr(C, align(64))]
struct Aligned<const N: usize>([u8; N]);

macro_rules! tables {
    ($($name:ident: $record:ty,)*) => {$(
        #[inline(always)]
        pub fn $name() -> &'static [$record] {
            const SIZE: usize = include_bytes!(concat!(env!("OUT_DIR"), "/", stringify!($name))).len();
            static BYTES: Aligned<SIZE> = Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", stringify!($name))));
            bytemuck::cast_slice(&BYTES.0)
        }
    )*};
}

tables! {
    gpus: Gpu,
    forms: Form,
    shapes: Shape,
    operands: Operand,
    encodings: Encoding,
    fields: NamedField,
    values: NamedValue,
    links: Link,
    slots: u32,
    entries: Entry,
}

static TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/text"));

#[inline]
pub fn text(text: Text) -> &'static str {
    &TEXT[text.start()..text.start() + text.length()]
}

/// The first `N` bytes from the start of a string, whatever its length.
#[inline(always)]
pub fn padded<const N: usize>(text: Text) -> &'static [u8; N] {
    const { assert!(N <= Text::PADDED) };
    TEXT.as_bytes()[text.start()..]
        .first_chunk()
        .unwrap_or(&[b' '; N])
}

/// Compares in a few overlapping loads, since calling `memcmp` costs more than these short names do.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    match a.len() {
        2..4 => ends::<2>(a, b),
        4..8 => ends::<4>(a, b),
        8..16 => ends::<8>(a, b),
        16..=32 => ends::<16>(a, b),
        _ => a == b,
    }
}

#[inline(always)]
pub fn look_up(table: Run, name: &[u8]) -> Option<&'static Entry> {
    let mut slot = hash(name);
    loop {
        let entry = &entries()[table.start as usize + (slot & (table.count as usize - 1))];
        match entry.name.length() {
            0 => return None,
            length
                if length == name.len()
                    && same(name, &TEXT.as_bytes()[entry.name.start()..][..length]) =>
            {
                return Some(entry);
            }
            _ => slot = slot.wrapping_add(1),
        }
    }
}

/// The names in a hash table, in no order.
pub fn names_in(table: Run) -> impl Iterator<Item = (&'static str, &'static Entry)> {
    let used = table
        .of(entries())
        .iter()
        .filter(|entry| entry.name.length() != 0);
    used.map(|entry| (text(entry.name), entry))
}

pub fn named_values(gpu: &Gpu, names: Names) -> &'static [NamedValue] {
    gpu.names[names as usize].of(values())
}

pub fn name_of(gpu: &Gpu, names: Names, value: u32) -> Option<&'static str> {
    let found = named_values(gpu, names)
        .iter()
        .find(|named| named.value == value);
    found.map(|named| text(named.name))
}

pub fn value_of(gpu: &Gpu, names: Names, name: &[u8]) -> Option<u32> {
    let found = named_values(gpu, names)
        .iter()
        .find(|named| text(named.name).as_bytes() == name);
    found.map(|named| named.value)
}

/// The parts of a shape that stand in other tables.
pub trait ShapeParts {
    fn positional(&self) -> &'static [Operand];
    fn modifiers(&self) -> &'static [Operand];
    fn implicit(&self) -> &'static [Operand];
    fn encoding(&self) -> &'static Encoding;
}

impl ShapeParts for Shape {
    #[inline(always)]
    fn positional(&self) -> &'static [Operand] {
        &operands()[self.operands as usize..][..self.positional_count.into()]
    }

    #[inline(always)]
    fn modifiers(&self) -> &'static [Operand] {
        &operands()[self.operands as usize + usize::from(self.positional_count)..]
            [..self.modifier_count.into()]
    }

    #[inline(always)]
    fn implicit(&self) -> &'static [Operand] {
        let before = usize::from(self.positional_count + self.modifier_count);
        &operands()[self.operands as usize + before..][..self.implicit_count.into()]
    }

    #[inline(always)]
    fn encoding(&self) -> &'static Encoding {
        &encodings()[usize::from(self.encoding)]
    }
}
