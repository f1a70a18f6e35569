//! The usual operands, which are printed from a table: whole VGPRs, AGPRs and SGPRs, and inline integers.

use super::Line;
use super::line::digits;
use crate::Inst;
use wavesmith_isa_tables::{Operand, plain};

/// Every GPU has this many.
const SGPRS: usize = 102;

/// From its lowest byte: up to six of text from `, ` on, one with its bit of [`plain`], and one with the text's length.
#[derive(Clone, Copy)]
struct Name(u64);

impl Name {
    const fn new(class: u8, letter: Option<u8>, number: usize) -> Name {
        let (start, length) = match letter {
            Some(letter) => (u32::from_le_bytes([b',', b' ', letter, 0]), 3),
            None => (u32::from_le_bytes([b',', b' ', 0, 0]), 2),
        };
        let (digits, count) = digits(number as u32);
        let text = start as u64 | digits << (8 * length);
        Name(text | (class as u64) << 48 | ((length + count) as u64) << 56)
    }

    fn class(self) -> u8 {
        (self.0 >> 48) as u8
    }

    fn length(self) -> usize {
        (self.0 >> 56) as usize
    }

    /// The digits of a register's name.
    fn number(self) -> u64 {
        self.0 >> 24 & 0xff_ffff
    }
}

/// By source number, and from 512 on the same where the operand's bit asks for AGPRs.
static NAMES: [Name; 1024] = {
    let mut names = [Name(0); 1024];
    let mut index = 0;
    while index < names.len() {
        let vector = if index < 512 { b'v' } else { b'a' };
        names[index] = match index % 512 {
            source @ ..SGPRS => Name::new(plain::SCALAR, Some(b's'), source),
            source @ 128..=192 => Name::new(plain::INTEGER, None, source - 128),
            source @ 193..=208 => Name::new(plain::INTEGER, Some(b'-'), source - 192),
            source @ 256.. => Name::new(plain::VECTOR, Some(vector), source - 256),
            _ => Name(0),
        };
        index += 1;
    }
    names
};

/// Prints an operand that has no `neg`, `abs` or `sext` after its separator, if it is a usual one and breaks no rule.
#[inline(always)]
pub fn print(inst: &Inst, operand: &Operand, comma: bool, line: &mut Line) -> bool {
    let (words, field) = (inst.words.first_pair(), operand.field.0[0]);
    let bits =
        words.wrapping_shr(field.position.into()) & !u64::MAX.wrapping_shl(field.width.into());
    let source = bits as usize + usize::from(operand.bias);
    // Bit 0 stands for no bit.
    let index = source + 512 * ((words & !1).wrapping_shr(operand.acc.0.into()) & 1) as usize;
    let name = NAMES[index % NAMES.len()];
    if name.class() & operand.plain == 0 || source as u8 & operand.even != 0 {
        return false;
    }
    let count = usize::from(operand.count[usize::from(inst.isa.wave32)]);
    let (skip, scalar) = (usize::from(!comma), name.class() == plain::SCALAR);
    if count == 1 || name.class() == plain::INTEGER {
        line.fixed(&(name.0 >> (8 * skip)).to_le_bytes(), name.length() - skip);
    } else {
        let last = NAMES[(index + count - 1) % NAMES.len()];
        let misaligned = source & if count == 2 { 1 } else { 3 } != 0;
        if last.class() != name.class() || scalar & misaligned {
            return false;
        }
        let opening = name.0 & 0xff_ffff | u64::from(b'[') << 24 | name.number() << 32;
        line.fixed(
            &(opening >> (8 * skip)).to_le_bytes(),
            name.length() + 1 - skip,
        );
        let closing = last.number() | u64::from(b']') << (8 * (last.length() - 3));
        line.fixed(
            &(u64::from(b':') | closing << 8).to_le_bytes(),
            last.length() - 1,
        );
    }
    line.scalars += u8::from(scalar);
    true
}
