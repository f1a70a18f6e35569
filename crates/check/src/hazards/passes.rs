//! How long a matrix instruction runs.

use super::Family;
use wavesmith_isa::{Inst, Tag};

/// The formats from this number on are 6 or 4 bits wide.
const FP6: u32 = 2;

/// An MFMA's passes of four cycles; on gfx1250, the vector instructions that can run beside a WMMA.
pub(super) fn passes(inst: &Inst, family: Family) -> u8 {
    let name = inst.mnemonic();
    let Some(rows) = rows(name) else {
        return 0;
    };
    if family == Family::Gfx125 {
        return slots(inst, name);
    }
    let longest = match rows {
        4 => 2,
        16 => 8,
        _ => 16,
    };
    let several_blocks = name.contains("_2b_") || name.contains("_4b_") || name.contains("_16b_");
    let single_precision = name.ends_with("_f32");
    match family {
        _ if name.ends_with("f64") && rows == 4 => 4,
        Family::Gfx950 if name.ends_with("f64") => 16,
        Family::Gfx950 if name.ends_with("f8f6f4") => {
            let narrow = |field| inst.field(field).is_some_and(|format| format >= FP6);
            longest
                / if narrow("cbsz") && narrow("blgp") {
                    2
                } else {
                    1
                }
        }
        Family::Gfx942 | Family::Gfx950
            if !(several_blocks || single_precision || name.ends_with("f64")) =>
        {
            longest / 2
        }
        _ => longest,
    }
}

fn slots(inst: &Inst, name: &str) -> u8 {
    let integer = name.ends_with("iu8") || name.ends_with("iu4");
    // Matrix A's format is in the bits of `op_sel`, matrix B's in those of `op_sel_hi`.
    let first = if inst.size() >= 16 { 2 } else { 0 };
    let (low, high) = (inst.word(first), inst.word(first + 1));
    let (a, b) = (low >> 11 & 7, high >> 27 & 3 | (low >> 14 & 1) << 2);
    match inst.has(Tag::Sparse) {
        _ if name.ends_with("_f32") || name.ends_with("_f64") => 0,
        true if integer => 4,
        true => 2,
        false if integer => 8,
        false if name.ends_with("f8f6f4") && (a < FP6 || b < FP6) => 8,
        false => 4,
    }
}

/// The M of the `MxNxK` in a mnemonic.
fn rows(name: &str) -> Option<u32> {
    name.split('_')
        .find_map(|part| part.split_once('x')?.0.parse().ok())
}
