//! Comments beside instructions: addresses, live registers, and the registers that `s_set_vgpr_msb` redirects.

use std::fmt::Write;

use crate::Listing;
use crate::text::Text;
use wavesmith_flow::{Liveness, RegisterSet};
use wavesmith_isa::{File, Inst, Isa, Registers};
use wavesmith_program::{Function, Program};

/// Where comments start, if the instruction leaves room.
const COMMENT_COLUMN: usize = 56;
/// The upper half of `s_set_vgpr_msb`'s word.
const SET_VGPR_MSB: [u8; 2] = [0x86, 0xbf];

pub(crate) struct Annotations {
    /// The address of the section, if addresses are shown.
    base: Option<u64>,
    flow: Option<wavesmith_flow::Function>,
    redirects: bool,
    /// A comment for each instruction of `flow`, or none at all.
    live: Vec<String>,
}

impl Annotations {
    /// Nothing when the function's instructions need no comments.
    pub fn new(listing: &Listing, function: &Function) -> Option<Annotations> {
        let (program, options) = (listing.program, &listing.options);
        let code = &program.image().section(function.section).data[function.entry as usize..function.end as usize];
        let redirects = program.target().processor.is_gfx125_family() && code.as_chunks::<4>().0.iter().any(|word| word[2..] == SET_VGPR_MSB);
        let flow = (redirects || options.live).then(|| program.flow(function));
        let live = flow.as_ref().filter(|_| options.live).map_or_else(Vec::new, |flow| live_comments(program, function, flow));
        let base = options.addresses.then(|| program.address(function.at(0)));
        (base.is_some() || flow.is_some()).then_some(Annotations { base, flow, redirects, live })
    }

    /// Adds to the instruction that was just printed from `out[line]` on.
    pub fn add(&self, offset: u64, inst: &Inst, line: usize, out: &mut Vec<u8>) {
        let index = self.flow.as_ref().and_then(|flow| Some((flow, flow.index_at(offset)?)));
        if let Some((flow, index)) = index.filter(|&(flow, index)| self.redirects && !flow.is_indexed(index)) {
            show_real_registers(inst, flow.accesses(index), line, out);
        }
        let live = index.and_then(|(_, index)| self.live.get(index));
        if self.base.is_none() && live.is_none() {
            return;
        }
        // A note runs to the end of its line, so the comment goes before it.
        let note = out[line..].iter().position(|&byte| byte == b';').map(|at| out.split_off(line + at));
        out.resize(out.len().max(line + COMMENT_COLUMN), b' ');
        out.put(if note.is_some() { " /*" } else { " //" });
        if let Some(base) = self.base {
            out.put(" ").hex(base.wrapping_add(offset), 6).put(":");
            for word in 0..inst.size() / 4 {
                out.put(" ").hex(inst.word(word).into(), 8);
            }
        }
        if let Some(live) = live {
            out.put(" ").put(live);
        }
        if let Some(note) = note {
            out.put(" */ ").put(note);
        }
    }
}

/// Puts `/*v672*/` after a `v160` that means it. `real` lists the same uses as the instruction, in the same order.
fn show_real_registers(inst: &Inst, real: &[wavesmith_isa::Access], line: usize, out: &mut Vec<u8>) {
    let mut pairs = Vec::new();
    let mut real = real.iter();
    inst.accesses(|named| pairs.extend(real.next().filter(|_| named.registers.file == File::Vgpr).map(|real| (named.registers, real.registers))));
    if pairs.iter().all(|(named, real)| named == real) {
        return;
    }
    let text = out.split_off(line);
    let mut rest = &text[..];
    while let Some((end, first)) = next_vgpr(rest) {
        out.put(&rest[..end]);
        rest = &rest[end..];
        let used = pairs.iter().position(|(named, _)| named.first == first).map(|index| pairs.remove(index));
        if let Some((_, real)) = used.filter(|(named, real)| named != real) {
            match real.count {
                1 => out.put(" /*v").decimal(real.first.into()).put("*/"),
                count => out.put(" /*v[").decimal(real.first.into()).put(":").decimal(u64::from(real.first + count - 1)).put("]*/"),
            };
        }
    }
    out.put(rest);
}

/// The end and the first number of the next `v7`, `v7.h` or `v[4:7]` before any comment.
fn next_vgpr(text: &[u8]) -> Option<(usize, u16)> {
    let text = &text[..text.iter().position(|&byte| byte == b';').unwrap_or(text.len())];
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.';
    let start = 1 + text.windows(3).position(|near| !in_word(near[0]) && near[1] == b'v' && (near[2].is_ascii_digit() || near[2] == b'['))?;
    let ranged = text[start + 1] == b'[';
    let digits = text[start + 1 + usize::from(ranged)..].iter().take_while(|byte| byte.is_ascii_digit());
    let first = digits.fold(0u16, |number, digit| number.wrapping_mul(10).wrapping_add(u16::from(digit - b'0')));
    let length = match ranged {
        true => text[start..].iter().position(|&byte| byte == b']')? + 1,
        false => text[start..].iter().take_while(|&&byte| in_word(byte)).count(),
    };
    Some((start + length, first))
}

/// Free registers are counted up to what a kernel's descriptor allots, or what a function names.
fn live_comments(program: &Program, function: &Function, flow: &wavesmith_flow::Function) -> Vec<String> {
    let liveness = Liveness::new(flow);
    let named = |file, limit| liveness.named().runs(file, limit).last().map_or(0, |run: Registers| run.first + run.count);
    let sgprs = wavesmith_abi::Hardware::of(&program.target()).addressable_sgprs as u16;
    let limits = match program.descriptor(function) {
        Some(descriptor) => [descriptor.usable_sgprs(true, true), descriptor.arch_vgprs(), descriptor.agprs()].map(|count| count as u16),
        None => [0; 3],
    };
    let files = [(File::Scalar, sgprs), (File::Vgpr, 1024), (File::Agpr, 256)];
    let files: Vec<_> = files.into_iter().zip(limits).map(|((file, most), allotted)| (file, named(file, most).max(allotted).min(most))).collect();
    let isa = program.isa(function);
    let mut comments = Vec::with_capacity(flow.insts().len());
    liveness.for_each(|_, live| comments.push(live_comment(isa, live, &files)));
    comments
}

fn live_comment(isa: Isa, live: &RegisterSet, files: &[(File, u16)]) -> String {
    let mut text = String::from("live");
    let vcc = Registers { file: File::Scalar, first: wavesmith_isa::scalar::VCC_LO, count: isa.wave_size() as u16 / 32 };
    let special = [vcc, Registers { file: File::Scc, first: 0, count: 1 }].into_iter().filter(|&registers| live.overlaps(registers, None));
    for run in files.iter().flat_map(|&(file, limit)| live.runs(file, limit)).chain(special) {
        let _ = write!(text, " {}", isa.register_name(run));
    }
    text += " | free";
    for run in files.iter().flat_map(|&(file, limit)| live.gaps(file, limit)) {
        let _ = write!(text, " {}", isa.register_name(run));
    }
    text
}
