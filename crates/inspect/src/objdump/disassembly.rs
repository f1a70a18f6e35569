//! The listing: sections, divided at their symbols, as instructions, data or kernel descriptors.

use std::io::Write;
use std::ops::Range;

use wavesmith_abi::{KernelCode, KernelDescriptor};
use wavesmith_isa::op::SetMode;
use wavesmith_isa::{Class, Flow, Inst, Isa, Op, Style};
use wavesmith_object::ElfSection;
use wavesmith_object::elf::{STT_AMDGPU_HSA_KERNEL, STT_COMMON, STT_OBJECT};
use wavesmith_target::Target;

use super::labels::{Label, Labels};
use super::lines::SourceLines;
use super::memo::Memo;
use super::relocations::Described;
use super::tables::printable;
use super::{Dump, Result};
use wavesmith_text::hex;

/// Where the comment with the address and the words starts, counting the tab as one.
pub(super) const COMMENT_COLUMN: usize = 60;
/// A run of at least this many zeros is shown as `...`.
const SKIPPED_ZEROS: usize = 8;

/// One section while it is listed.
struct Walk<'w, 'a> {
    section: &'a ElfSection<'a>,
    labels: &'w Labels<'a>,
    target: Target,
    isa: Isa,
    memo: &'w mut Memo,
    /// Those not shown yet, the next one last. Their offsets count from the start of the section.
    relocations: Vec<Described>,
}

impl<'a> Dump<'a> {
    pub(super) fn disassemble(&mut self, target: Target) -> Result {
        let (file, options) = (self.file, self.options);
        let isa = Isa::new(&target);
        let mut labels = Labels::new(file, self.symbols, options);
        let table = options.shows_lines().then(|| file.lines()).transpose()?;
        let mut lines = table
            .as_ref()
            .map(|table| SourceLines::new(table, self.symbols));
        let mut memo = Memo::new(
            file.sections
                .iter()
                .filter(|section| section.is_code())
                .map(|section| section.size)
                .sum(),
        );
        let relocation_sections = self.relocation_sections();
        for section in file
            .sections
            .iter()
            .filter(|section| section.size > 0 && options.selects(section))
        {
            if options.only_sections.is_empty() && !options.disassemble_all && !section.is_code() {
                continue;
            }
            if options.label_branch_targets {
                labels.add_branch_targets(section, isa);
            }
            labels.add_start(section);
            let mut relocations = self.describe_all(if options.relocations {
                &relocation_sections[section.index as usize]
            } else {
                &[]
            });
            if !file.is_relocatable() {
                relocations.iter_mut().for_each(|relocation| {
                    relocation.offset = relocation.offset.wrapping_sub(section.address)
                });
            }
            relocations.sort_by_key(|relocation| relocation.offset);
            relocations.reverse();
            self.section(
                &mut Walk {
                    section,
                    labels: &labels,
                    target,
                    isa,
                    memo: &mut memo,
                    relocations,
                },
                lines.as_mut(),
            )?;
        }
        Ok(())
    }

    fn section(&mut self, walk: &mut Walk, mut lines: Option<&mut SourceLines>) -> Result {
        let (section, options) = (walk.section, self.options);
        let offset_of = |label: &Label| {
            label
                .address
                .checked_sub(section.address)
                .filter(|&offset| offset < section.size)
        };
        let mut places = walk
            .labels
            .of(section)
            .chunk_by(|a, b| a.address == b.address)
            .peekable();
        let mut announced = false;
        while let Some(here) = places.next() {
            let Some(start) = offset_of(&here[0]) else {
                continue;
            };
            let end = places
                .peek()
                .and_then(|next| offset_of(&next[0]))
                .unwrap_or(section.size);
            let shown: Vec<&Label> = match options.only_symbols.is_empty() {
                true => here.last().into_iter().collect(),
                false => here
                    .iter()
                    .filter(|label| options.only_symbols.contains(&*label.shown))
                    .collect(),
            };
            if shown.is_empty() {
                continue;
            }
            if !std::mem::replace(&mut announced, true) {
                writeln!(self.text, "\nDisassembly of section {}:", section.name)?;
            }
            self.text.push(b'\n');
            shown.iter().for_each(|label| self.heading(label));
            if section.data.is_empty() {
                self.text.extend_from_slice(b"...\n");
                continue;
            }
            let mut range = start as usize..end as usize;
            range.start += self.kernel_header(walk, here, range.clone())?;
            let is_data = shown
                .iter()
                .all(|label| matches!(label.kind, STT_OBJECT | STT_COMMON));
            match is_data && section.is_code() && !options.disassemble_all {
                true => self.data(section, range)?,
                false => self.instructions(walk, range, lines.as_deref_mut())?,
            }
            self.flush_if_full()?;
        }
        Ok(())
    }

    fn heading(&mut self, label: &Label) {
        if !self.options.only_symbols.is_empty() {
            self.seen.symbols.insert(label.shown.to_string());
        }
        if !self.options.hide_addresses {
            hex::push_lower(&mut self.text, label.address, 16);
            self.text.push(b' ');
        }
        for part in ["<", &label.shown, ">:\n"] {
            self.text.extend_from_slice(part.as_bytes());
        }
    }

    /// Shows a kernel descriptor or passes over an `amd_kernel_code_t`, and returns its size.
    fn kernel_header(
        &mut self,
        walk: &Walk,
        labels: &[Label],
        range: Range<usize>,
    ) -> Result<usize> {
        let bytes = &walk.section.data[range];
        for label in labels {
            match (label.kind, label.name.strip_suffix(".kd")) {
                (STT_AMDGPU_HSA_KERNEL, _) => return Ok(KernelCode::SIZE.min(bytes.len())),
                (STT_OBJECT, Some(kernel)) => {
                    let bytes = &bytes[..KernelDescriptor::SIZE.min(bytes.len())];
                    self.descriptor(walk.target, label, kernel, bytes)?;
                    return Ok(bytes.len());
                }
                _ => {}
            }
        }
        Ok(0)
    }

    fn descriptor(&mut self, target: Target, label: &Label, kernel: &str, bytes: &[u8]) -> Result {
        let version = self.file.header.code_object_version().unwrap_or(6);
        let mut fields = Vec::new();
        let listed = match bytes
            .first_chunk()
            .filter(|_| label.address.is_multiple_of(KernelDescriptor::SIZE as u64))
        {
            Some(bytes) => KernelDescriptor::from_bytes(bytes, target)
                .print_listing(version, &mut fields)
                .map_err(|error| error.message),
            None => Err("kernel descriptor must be 64-byte aligned".to_owned()),
        };
        match listed {
            Ok(()) => writeln!(
                self.text,
                ".amdhsa_kernel {kernel}\n{}.end_amdhsa_kernel",
                String::from_utf8_lossy(&fields)
            )?,
            Err(reason) => {
                writeln!(
                    self.text,
                    "; error decoding {}: {reason}\n; decoding failed region as bytes",
                    label.shown
                )?;
                bytes
                    .iter()
                    .try_for_each(|byte| writeln!(self.text, "\t.byte\t {byte:#x}"))?;
            }
        }
        Ok(())
    }

    fn data(&mut self, section: &ElfSection, range: Range<usize>) -> Result {
        for (offset, row) in (range.start as u64..)
            .step_by(8)
            .zip(section.data[range].chunks(8))
        {
            write!(self.text, "{:8x}:", section.address.wrapping_add(offset))?;
            for &byte in row {
                self.text.push(b' ');
                hex::push_lower(&mut self.text, byte.into(), 2);
            }
            self.text
                .resize(self.text.len() + 3 * (8 - row.len()) + 9, b' ');
            self.text.extend(row.iter().copied().map(printable));
            self.text.push(b'\n');
            self.flush_if_full()?;
        }
        Ok(())
    }

    fn instructions(
        &mut self,
        walk: &mut Walk,
        range: Range<usize>,
        mut lines: Option<&mut SourceLines>,
    ) -> Result {
        let section = walk.section;
        // What `s_set_vgpr_msb` last set, as far as straight-line code shows it.
        let mut high_bits = 0;
        let mut offset = range.start;
        while walk
            .relocations
            .pop_if(|relocation| relocation.offset < offset as u64)
            .is_some()
        {}
        while offset < range.end {
            let code = &section.data[offset..];
            if code.starts_with(&[0; SKIPPED_ZEROS]) && !self.options.disassemble_zeroes {
                let end = walk.relocations.last().map_or(range.end, |relocation| {
                    range.end.min(relocation.offset as usize)
                });
                if let zeros @ SKIPPED_ZEROS.. = code[..end - offset]
                    .iter()
                    .take_while(|&&byte| byte == 0)
                    .count()
                {
                    self.text.extend_from_slice(b"\t\t...\n");
                    offset += zeros & !3;
                    continue;
                }
            }
            if let Some(lines) = &mut lines {
                lines.comment(
                    self.file,
                    section.index,
                    offset as u64,
                    self.options,
                    &mut self.text,
                )?;
            }
            let address = section.address.wrapping_add(offset as u64);
            let (size, after) = match walk.memo.find(code, high_bits) {
                Some((slot, size)) => {
                    self.text.extend_from_slice(&slot.text);
                    comment(&mut self.text, address, code, size);
                    (size, slot.high_bits_after)
                }
                None => self.new_line(walk, code, address, high_bits)?,
            };
            (offset, high_bits) = (offset + size, after);
            self.text.push(b'\n');
            while let Some(relocation) = walk
                .relocations
                .pop_if(|relocation| relocation.offset < offset as u64)
            {
                self.inline_relocation(
                    &relocation,
                    section.address.wrapping_add(relocation.offset),
                )?;
            }
            self.flush_if_full()?;
        }
        Ok(())
    }

    /// Decodes and prints what `code` starts with. Returns its size, and the state of `s_set_vgpr_msb` after it.
    #[inline(never)]
    fn new_line(
        &mut self,
        walk: &mut Walk,
        code: &[u8],
        address: u64,
        high_bits: u8,
    ) -> Result<(usize, u8)> {
        let line = self.text.len();
        match &walk.isa.decode(code) {
            Ok(inst) if self.instruction(walk, inst, address, high_bits) => {
                let redirects = walk.target.processor.facts.vgpr_msbs;
                let after = if redirects {
                    high_bits_after(inst, high_bits)
                } else {
                    0
                };
                walk.memo.keep(inst, &self.text[line..], high_bits, after);
                Ok((inst.size(), after))
            }
            _ => {
                self.undecodable(&code[..code.len().min(4)], address)?;
                Ok((4, 0))
            }
        }
    }

    /// Returns false, having written nothing, if LLVM does not take these bytes for an instruction.
    #[inline]
    fn instruction(&mut self, walk: &Walk, inst: &Inst, address: u64, high_bits: u8) -> bool {
        let line = self.text.len();
        self.text.push(b'\t');
        let end = address.wrapping_add(inst.size() as u64);
        let target = inst
            .branch_offset()
            .map(|distance| end.wrapping_add_signed(distance.into()));
        let operand = target.and_then(|target| walk.labels.operand(walk.section, target));
        let printed = match operand {
            Some(label) => {
                inst.print_symbolic(Style::Llvm, quoted(&label.name).as_bytes(), &mut self.text)
            }
            None => inst.print_redirected(Style::Llvm, high_bits, &mut self.text),
        };
        if !printed {
            self.text.truncate(line);
            return false;
        }
        self.encoding(line, address, inst.bytes());
        // LLVM works the target out only where it is the first operand.
        if let Some(target) = target.filter(|_| operand.is_none() && inst.class() == Class::Control)
        {
            self.branch_target(walk, target);
        }
        true
    }

    fn branch_target(&mut self, walk: &Walk, target: u64) {
        if let Some(label) = walk.labels.before(walk.section, target) {
            self.text.extend_from_slice(b" <");
            self.text.extend_from_slice(label.shown.as_bytes());
            if target != label.address {
                self.text.extend_from_slice(b"+0x");
                hex::push_lower(&mut self.text, target - label.address, 0);
            }
            self.text.push(b'>');
        }
    }

    #[cold]
    fn undecodable(&mut self, bytes: &[u8], address: u64) -> Result {
        let line = self.text.len();
        match bytes.first_chunk() {
            Some(&word) => write!(self.text, "\t.long {:#010x}", u32::from_le_bytes(word))?,
            None => write!(
                self.text,
                "\t.byte {}",
                bytes
                    .iter()
                    .map(|byte| format!("{byte:#04x}"))
                    .collect::<Vec<_>>()
                    .join(", ")
            )?,
        }
        self.encoding(line, address, bytes);
        bytes
            .as_chunks::<4>()
            .1
            .iter()
            .try_for_each(|byte| write!(self.text, " {byte:02X}"))?;
        Ok(())
    }

    /// Pads the line that starts at `line` and adds its comment.
    #[inline]
    fn encoding(&mut self, line: usize, address: u64, bytes: &[u8]) {
        let column = self.text.len().max(line + COMMENT_COLUMN);
        self.text.extend_from_slice(&[b' '; COMMENT_COLUMN]);
        self.text.truncate(column);
        comment(&mut self.text, address, bytes, bytes.len());
    }
}

/// Appends the address and the whole words among the first `size` bytes of `code`.
#[inline(always)]
fn comment(text: &mut Vec<u8>, address: u64, code: &[u8], size: usize) {
    const WORD_WIDTH: usize = 9;
    text.extend_from_slice(b"// ");
    hex::push_upper(text, address, 12);
    text.push(b':');
    let end = text.len() + size / 4 * WORD_WIDTH;
    // Writing a second word and cutting it off again is faster than guessing wrong whether there is one.
    match code.first_chunk() {
        Some(&bytes) if size <= 8 => text.extend_from_slice(&hex::two_words(bytes)),
        _ => {
            for &word in code.as_chunks().0.iter().take(size / 4) {
                text.push(b' ');
                hex::push_upper(text, u32::from_le_bytes(word).into(), 8);
            }
        }
    }
    text.truncate(end);
}

fn high_bits_after(inst: &Inst, before: u8) -> u8 {
    match inst.flow() {
        Flow::Next if inst.op() == Op::SetMode(SetMode::VgprMsb) => inst.immediate() as u8,
        Flow::Next | Flow::Call | Flow::IndirectCall => before,
        _ => 0,
    }
}

/// A symbol as an operand.
fn quoted(name: &str) -> std::borrow::Cow<'_, str> {
    match name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_$.".contains(&byte))
    {
        true => name.into(),
        false => format!(
            "\"{}\"",
            name.replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('\n', "\\n")
        )
        .into(),
    }
}
