//! The text of one instruction as it is written, and what was noticed on the way.

use super::Style;
use crate::tables;
use wavesmith_isa_tables::Text;

pub struct Line<'a> {
    pub out: &'a mut Vec<u8>,
    pub style: Style,
    /// Stands in for the branch offset or the literal.
    pub symbol: Option<&'a [u8]>,
    pub symbol_written: bool,
    /// The text so far is sure to parse back to the same bits.
    pub faithful: bool,
    /// Every operand has a syntax.
    pub printable: bool,
    /// Scalar registers and literals so far.
    pub scalars: u8,
    /// The low byte of the `s_set_vgpr_msb` in force.
    pub msb: u8,
}

/// The digits of a number below 1000, the first in the lowest byte, and how many there are.
pub const fn digits(number: u32) -> (u64, usize) {
    let all = 0x30_3030 + number / 100 + ((number / 10 % 10) << 8) + ((number % 10) << 16);
    let count = 1 + (number >= 10) as usize + (number >= 100) as usize;
    ((all >> (8 * (3 - count))) as u64, count)
}

/// The digits of each number below 512, and in the last byte how many there are.
static SMALL_NUMBERS: [[u8; 4]; 512] = {
    let mut table = [[0; 4]; 512];
    let mut number = 0;
    while number < table.len() {
        let (digits, count) = digits(number as u32);
        table[number] = (digits as u32 | (count as u32) << 24).to_le_bytes();
        number += 1;
    }
    table
};

impl<'a> Line<'a> {
    #[inline(always)]
    pub fn new(out: &'a mut Vec<u8>, style: Style, symbol: Option<&'a [u8]>) -> Line<'a> {
        Line {
            out,
            style,
            symbol,
            symbol_written: false,
            faithful: true,
            printable: true,
            scalars: 0,
            msb: 0,
        }
    }

    /// Whether to print what LLVM prints, even where that loses bits.
    #[inline(always)]
    pub fn like_llvm(&self) -> bool {
        self.style == Style::Llvm
    }

    /// Copies a fixed number of bytes, which is faster than copying the right number, and keeps `length` of them.
    #[inline(always)]
    pub fn fixed<const N: usize>(&mut self, bytes: &[u8; N], length: usize) {
        let end = self.out.len() + length;
        self.out.extend_from_slice(bytes);
        self.out.truncate(end);
    }

    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.out.push(byte);
    }

    #[inline(always)]
    pub fn str(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    #[inline(always)]
    pub fn text(&mut self, text: Text) {
        self.fixed(tables::padded::<{ Text::PADDED }>(text), text.length());
    }

    /// `v7`, or `v[7:8]`.
    #[inline]
    pub fn registers(&mut self, letter: u8, first: u32, count: u32) {
        self.byte(letter);
        if count == 1 {
            return self.decimal(first);
        }
        self.byte(b'[');
        self.decimal(first);
        self.byte(b':');
        self.decimal(first + count - 1);
        self.byte(b']');
    }

    #[inline(always)]
    pub fn decimal(&mut self, value: u32) {
        match SMALL_NUMBERS.get(value as usize) {
            Some(digits) => self.fixed(digits, digits[3].into()),
            None => wavesmith_text::decimal::push(self.out, value.into()),
        }
    }

    #[inline]
    pub fn hex(&mut self, value: u64) {
        self.str("0x");
        wavesmith_text::hex::push_lower(self.out, value, 0);
    }

    /// `name(value)`
    pub fn call(&mut self, name: &str, value: u32) {
        self.str(name);
        self.byte(b'(');
        self.decimal(value);
        self.byte(b')');
    }

    /// `[a,b,c]`, each entry `bits` bits of `value` from its lowest.
    pub fn list(&mut self, value: u32, entries: u32, bits: u32) {
        for index in 0..entries {
            let digit = b'0' + (value >> (index * bits) & ((1 << bits) - 1)) as u8;
            self.out
                .extend_from_slice(&[if index == 0 { b'[' } else { b',' }, digit]);
        }
        self.byte(b']');
    }

    /// Writes the symbol, if there is one. Two operands can share a literal, but not an expression.
    #[inline]
    pub fn symbolic(&mut self) -> bool {
        let Some(symbol) = self.symbol else {
            return false;
        };
        self.out.extend_from_slice(symbol);
        self.printable &= !std::mem::replace(&mut self.symbol_written, true);
        true
    }

    /// Writes the name. Without one, the line cannot be printed.
    pub fn name(&mut self, name: Option<&str>) {
        self.printable &= name.is_some();
        self.str(name.unwrap_or("invalid"));
    }
}
