//! The text of one instruction as it is written, and what was noticed on the way.

use super::Style;
use crate::tables;
use wavesmith_isa_tables::Text;

pub struct Line<'a> {
    pub out: &'a mut Vec<u8>,
    pub style: Style,
    /// Stands in for the branch offset or the literal.
    pub symbol: Option<&'a [u8]>,
    /// Nothing was seen that might not parse back to the same bits.
    pub faithful: bool,
    /// Every operand has a syntax.
    pub printable: bool,
    /// Scalar registers and literals so far.
    pub scalars: u8,
    /// The low byte of the `s_set_vgpr_msb` in force.
    pub msb: u8,
}

/// The digits of each number below 512, and in the last byte how many there are.
static SMALL_NUMBERS: [[u8; 4]; 512] = {
    let mut table = [[0; 4]; 512];
    let mut n = 0;
    while n < table.len() {
        let [hundreds, tens, ones] = [
            b'0' + (n / 100) as u8,
            b'0' + (n / 10 % 10) as u8,
            b'0' + (n % 10) as u8,
        ];
        table[n] = match n {
            0..10 => [ones, 0, 0, 1],
            10..100 => [tens, ones, 0, 2],
            _ => [hundreds, tens, ones, 3],
        };
        n += 1;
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
    fn fixed<const N: usize>(&mut self, bytes: &[u8; N], length: usize) {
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

    /// `v7`, or `v[7:8]`. The numbers are below 512.
    #[inline(always)]
    pub fn registers(&mut self, letter: u8, first: u32, count: u32) {
        self.prefixed_registers(letter.into(), 1, first, count);
    }

    /// The same after a blank, or after a comma and a blank.
    #[inline(always)]
    pub fn operand_registers(&mut self, comma: bool, letter: u8, first: u32, count: u32) {
        let prefix = u32::from_le_bytes([b',', b' ', letter, 0]) >> (8 * u32::from(!comma));
        self.prefixed_registers(prefix.into(), 2 + usize::from(comma), first, count);
    }

    /// Puts the text together in integers, so that it takes few writes.
    #[inline(always)]
    fn prefixed_registers(&mut self, prefix: u64, prefix_length: usize, first: u32, count: u32) {
        let digits = |number: u32| {
            let entry = u32::from_le_bytes(SMALL_NUMBERS[number as usize % 512]);
            (u64::from(entry & 0xff_ffff), (entry >> 24) as usize)
        };
        let (low, low_length) = digits(first);
        if count == 1 {
            return self.fixed(
                &(prefix | low << (8 * prefix_length)).to_le_bytes(),
                prefix_length + low_length,
            );
        }
        let opening = prefix | (u64::from(b'[') | low << 8) << (8 * prefix_length);
        self.fixed(&opening.to_le_bytes(), prefix_length + 1 + low_length);
        let (high, high_length) = digits(first + count - 1);
        let closing = u64::from(b':') | (high | u64::from(b']') << (8 * high_length)) << 8;
        self.fixed(&closing.to_le_bytes(), high_length + 2);
    }

    #[inline]
    pub fn decimal(&mut self, value: u32) {
        if let Some(digits) = SMALL_NUMBERS.get(value as usize) {
            return self.fixed(digits, digits[3].into());
        }
        self.decimal(value / 100);
        self.out
            .extend_from_slice(&[b'0' + (value / 10 % 10) as u8, b'0' + (value % 10) as u8]);
    }

    #[inline]
    pub fn hex(&mut self, value: u64) {
        let length = (value | 1).ilog2() as usize / 4 + 1;
        let mut digits = *b"0x0000000000000000";
        for (index, digit) in digits[2..2 + length].iter_mut().rev().enumerate() {
            *digit = b"0123456789abcdef"[(value >> (4 * index) & 15) as usize];
        }
        self.fixed(&digits, 2 + length);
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

    /// Writes the symbol, if there is one.
    #[inline]
    pub fn symbolic(&mut self) -> bool {
        self.symbol
            .inspect(|symbol| self.out.extend_from_slice(symbol))
            .is_some()
    }

    /// A name, or else what marks the line as one that cannot be printed.
    pub fn name(&mut self, name: Option<&str>) {
        self.printable &= name.is_some();
        self.str(name.unwrap_or("invalid"));
    }
}
