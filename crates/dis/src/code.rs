//! One function: its header, its instructions with symbolic operands, and the padding after it.

use std::ops::Range;

use crate::annotate::Annotations;
use crate::data::Look;
use crate::names::Naming;
use crate::padding::{KERNEL_ALIGNMENT, preload_gap};
use crate::printer::Printer;
use crate::text::Text;
use wavesmith_abi::KernelCode;
use wavesmith_isa::{Inst, Isa, Style};
use wavesmith_object::RelocationKind;
use wavesmith_program::{Field, Form, Function, Item, Reference, Referent};

impl Printer<'_> {
    /// Everything from the function's start up to that of `next`, which is in the same section.
    pub fn function(&mut self, function: &Function, next: Option<&Function>) {
        let listing = self.listing;
        let wave_size = if listing.options.portable { listing.wave_size } else { function.wave_size };
        let isa = listing.program.isa(function).with_wave_size(wave_size).with_habits(listing.habits);
        let mut annotations = Annotations::new(listing, function);
        if listing.options.raw {
            self.code(0..function.limit, isa, &mut annotations);
            return self.finish(function.limit);
        }
        self.out.put("\n");
        if wave_size != listing.wave_size {
            self.out.put(";@ wave ").decimal(wave_size as u64).put("\n");
        }
        self.header(function);
        let mut start = function.entry;
        if let Some(gap) = preload_gap(listing.program, function) {
            self.code(start..gap.start, isa, &mut annotations);
            self.padding(gap.clone(), Some(KERNEL_ALIGNMENT));
            start = gap.end;
        }
        self.code(start..function.end, isa, &mut annotations);
        self.padding(function.end..function.limit, next.and_then(|next| next.kernel).map(|_| KERNEL_ALIGNMENT));
        if next.is_none() {
            self.finish(function.limit);
        }
        if wave_size != listing.wave_size {
            self.out.put(";@ wave ").decimal(listing.wave_size as u64).put("\n");
        }
    }

    /// The `amd_kernel_code_t` of a kernel of code object v2.
    fn header(&mut self, function: &Function) {
        let range = function.start..function.entry;
        let Ok(bytes) = self.bytes[range.start as usize..range.end as usize].try_into() else {
            return self.marked_bytes(range, Look::Bytes);
        };
        self.open(range.start);
        let mut fields = Vec::new();
        let version = self.listing.identity.version.unwrap_or(2);
        match KernelCode::from_bytes(bytes, self.listing.program.target()).print(version, &mut fields) {
            Ok(()) => _ = self.out.put("\t.amd_kernel_code_t\n").put(fields).put("\t.end_amd_kernel_code_t\n"),
            Err(error) => {
                self.out.put("\t; this amd_kernel_code_t is shown as bytes: ").remark(&error.message).put("\n");
                self.marked_bytes(range, Look::Bytes);
            }
        }
    }

    fn code(&mut self, range: Range<u64>, isa: Isa, annotations: &mut Option<Annotations>) {
        let style = if self.listing.options.portable { Style::Portable } else { Style::Exact };
        let mut stop = self.next_stop();
        for (offset, item) in self.listing.program.items_in(self.section, range, isa) {
            let Item::Inst(inst) = &item else {
                let range = offset..offset + item.size() as u64;
                match item {
                    Item::Data(_) => self.data(range),
                    _ => self.marked_bytes(range, Look::Words),
                }
                stop = self.next_stop();
                continue;
            };
            let mut reference = None;
            if stop <= offset {
                self.open(offset);
                reference = self.fields.first().filter(|field| field.site.offset == offset);
                stop = self.next_stop();
            }
            self.out.push(b'\t');
            let line = self.out.len();
            let mut leftover = None;
            match (reference, inst.branch_offset()) {
                (Some(reference), _) => leftover = self.with_reference(inst, reference, style),
                (None, Some(distance)) => self.branch(offset, inst, distance, style),
                (None, None) => {
                    let msb = annotations.as_ref().map_or(0, |annotations| annotations.vgpr_msb(offset, inst));
                    if msb == 0 || !inst.print_redirected(style, msb, self.out) {
                        inst.print(style, self.out);
                    }
                }
            }
            if let Some(annotations) = annotations {
                annotations.add(offset, inst, line, self.out);
            }
            self.out.push(b'\n');
            if let Some((reference, field)) = leftover {
                self.relocation(&reference, field, offset + inst.size() as u64);
            }
        }
    }

    fn branch(&mut self, offset: u64, inst: &Inst, distance: i32, style: Style) {
        let target = (offset + inst.size() as u64).checked_add_signed(distance.into()).filter(|&target| target <= self.bytes.len() as u64);
        let Some(target) = target else {
            return inst.print(style, self.out);
        };
        self.operand.clear();
        self.listing.names.put_place(self.at(target), Naming::Local, &mut self.operand);
        if !inst.print_symbolic(style, &self.operand, self.out) {
            inst.print(style, self.out);
        }
    }

    /// Prints an instruction whose field is the next reference. If that takes a `.reloc`, returns it with its offset.
    fn with_reference(&mut self, inst: &Inst, reference: &Reference, style: Style) -> Option<(Reference, u64)> {
        self.fields = &self.fields[1..];
        self.operand.clear();
        let inside = inst.literal().filter(|_| reference.field == Field::Literal).map_or(0, |literal| literal.offset.into());
        let expressed = match (reference.field, reference.form) {
            // llvm-mc takes only a number there.
            (Field::Offset, _) if style == Style::Portable => false,
            (Field::Literal | Field::Offset, _) => self.listing.put_expression(reference, inside, inst.size() as u64, &mut self.operand),
            (_, Form::Relocated { kind: RelocationKind::REL16, .. }) if self.is_outward_branch(inst, reference) => {
                self.listing.put_target(reference, "", reference.addend, &mut self.operand);
                true
            }
            (Field::Bytes(_), _) => false,
        };
        if expressed && inst.print_symbolic(style, &self.operand, self.out) {
            return None;
        }
        inst.print(style, self.out);
        Some((*reference, reference.site.offset + inside))
    }

    /// Whether naming the target makes the assembler write this relocated branch.
    fn is_outward_branch(&self, inst: &Inst, reference: &Reference) -> bool {
        let section = match reference.target {
            Referent::Nothing => return false,
            Referent::Place(at) => Some(at.section),
            Referent::Symbol(id) => self.listing.program.image().symbol(id).section(),
        };
        section != Some(self.section) && inst.branch_offset() == Some(0)
    }
}
