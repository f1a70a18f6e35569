//! One function: its header, its instructions with symbolic operands, and the padding after it.

use std::ops::Range;

use crate::annotate::Annotations;
use crate::data::Look;
use crate::memo::{Lines, Memo};
use crate::names::Naming;
use crate::padding::{KERNEL_ALIGNMENT, preload_gap};
use crate::printer::Printer;
use crate::text::Text;
use wavesmith_abi::KernelCode;
use wavesmith_isa::{Inst, Isa, Literal, Style};
use wavesmith_object::{RelocationKind, SymbolSection};
use wavesmith_program::{Field, Form, Function, Item, Reference, Referent};

/// What assemblers leave in a branch that the linker is to fill in.
const UNRESOLVED_BRANCH: i32 = -4;

/// How the instructions of one function are printed.
#[derive(Clone, Copy)]
struct Context<'c> {
    isa: Isa,
    style: Style,
    annotations: Option<&'c Annotations>,
}

impl Printer<'_> {
    /// A function with the padding after it, up to `next` or else to the end of the section.
    pub fn padded_function(
        &mut self,
        function: &Function,
        next: Option<&Function>,
        memo: &mut Memo,
    ) {
        match self.shows(function.start) {
            true => self.function(function, memo),
            false => self.skip_fields(function.end),
        }
        if !self.listing.options.raw {
            self.padding(
                function.end..function.limit,
                next.and_then(|next| next.kernel).map(|_| KERNEL_ALIGNMENT),
            );
        }
        if next.is_none() {
            self.finish(function.limit);
        }
    }

    /// A function from its start to its end; in bare code, which has no padding, to its limit.
    pub fn function(&mut self, function: &Function, memo: &mut Memo) {
        let listing = self.listing;
        let wave_size = if listing.options.portable {
            listing.wave_size
        } else {
            function.wave_size
        };
        let isa = listing
            .program
            .isa(function)
            .with_wave_size(wave_size)
            .with_defaults(listing.defaults);
        let annotations = Annotations::new(listing, function);
        if listing.options.raw {
            return self.code(0..function.limit, isa, &annotations, memo);
        }
        self.out.put("\n");
        if wave_size != listing.wave_size {
            self.out.put(";@ wave ").decimal(wave_size as u64).put("\n");
        }
        self.header(function);
        let mut start = function.entry;
        if let Some(gap) = preload_gap(listing.program, function) {
            self.code(start..gap.start, isa, &annotations, memo);
            self.padding(gap.clone(), Some(KERNEL_ALIGNMENT));
            start = gap.end;
        }
        self.code(start..function.end, isa, &annotations, memo);
        self.close(function.end);
        if wave_size != listing.wave_size {
            self.out
                .put(";@ wave ")
                .decimal(listing.wave_size as u64)
                .put("\n");
        }
    }

    /// The `amd_kernel_code_t` of a kernel of code object v2.
    fn header(&mut self, function: &Function) {
        let range = function.start..function.entry;
        let Ok(bytes) = self.bytes[range.start as usize..range.end as usize].try_into() else {
            return self.labelled_bytes(range, Look::Bytes);
        };
        self.open(range.start);
        let mut fields = Vec::new();
        let version = self.listing.identity.version.unwrap_or(2);
        match KernelCode::from_bytes(bytes, self.listing.program.target())
            .print(version, &mut fields)
        {
            Ok(()) => {
                _ = self
                    .out
                    .put("\t.amd_kernel_code_t\n")
                    .put(fields)
                    .put("\t.end_amd_kernel_code_t\n")
            }
            Err(error) => {
                self.out
                    .put("\t; this amd_kernel_code_t is shown as bytes: ")
                    .remark(&error.message)
                    .put("\n");
                self.labelled_bytes(range, Look::Bytes);
            }
        }
    }

    fn code(
        &mut self,
        range: Range<u64>,
        isa: Isa,
        annotations: &Option<Annotations>,
        memo: &mut Memo,
    ) {
        let style = if self.listing.options.portable {
            Style::Portable
        } else {
            Style::Exact
        };
        let mut items = self.listing.program.items_in(self.section, range, isa);
        let context = &Context {
            isa,
            style,
            annotations: annotations.as_ref(),
        };
        let lines = memo.for_wave_size(isa.wave_size());
        loop {
            // Up to here, an instruction's line depends on its bytes alone.
            let bare_until = |printer: &Self| {
                if annotations.is_some() {
                    0
                } else {
                    printer.next_stop()
                }
            };
            let mut stop = bare_until(self);
            let other = items.visit_code(
                #[inline(always)]
                |offset, code| {
                    if stop <= offset {
                        // What is no instruction prints its own labels.
                        isa.decode(code).ok()?;
                        self.open(offset);
                        let reference = self
                            .fields
                            .first()
                            .filter(|field| field.site.offset == offset);
                        if reference.is_some() || annotations.is_some() {
                            let size = self.special_instruction(offset, code, reference, context);
                            stop = bare_until(self);
                            return size;
                        }
                        stop = bare_until(self);
                    }
                    lines
                        .copy(code, self.out)
                        .or_else(|| self.bare_instruction(offset, code, context, lines))
                },
            );
            match other {
                Some((offset, Item::Data(size))) => self.data(offset..offset + size as u64),
                Some((offset, item)) => {
                    self.labelled_bytes(offset..offset + item.size() as u64, Look::Words)
                }
                None => return,
            }
        }
    }

    /// Prints and remembers the instruction at the start of `code`, if there is one, and gives its size.
    #[inline(never)]
    fn bare_instruction(
        &mut self,
        offset: u64,
        code: &[u8],
        context: &Context,
        lines: &mut Lines,
    ) -> Option<usize> {
        let Ok(inst) = &context.isa.decode(code) else {
            return None;
        };
        let line = self.out.len();
        self.out.push(b'\t');
        match inst.branch_offset() {
            Some(distance) => self.branch(offset, inst, distance, context.style),
            None => inst.print(context.style, self.out),
        }
        self.out.push(b'\n');
        lines.keep(inst, &self.out[line..]);
        Some(inst.size())
    }

    /// The same for one that has a reference or annotations, and is not remembered.
    #[inline(never)]
    fn special_instruction(
        &mut self,
        offset: u64,
        code: &[u8],
        reference: Option<&Reference>,
        context: &Context,
    ) -> Option<usize> {
        let Context {
            isa,
            style,
            annotations,
        } = *context;
        let inst = &isa.decode(code).ok()?;
        let indexed = annotations.and_then(|it| Some((it, it.index_at(offset)?)));
        if let Some((annotations, index)) = indexed {
            annotations.put_headings(index, self.out);
        }
        self.out.push(b'\t');
        let line = self.out.len();
        let mut leftover = None;
        match (reference, inst.branch_offset()) {
            (Some(reference), _) => leftover = self.with_reference(inst, reference, style),
            (None, Some(distance)) => self.branch(offset, inst, distance, style),
            (None, None) => {
                let msb =
                    indexed.map_or(0, |(annotations, index)| annotations.vgpr_msb(index, inst));
                if msb == 0 || !inst.print_redirected(style, msb, self.out) {
                    inst.print(style, self.out);
                }
            }
        }
        if let Some(annotations) = annotations {
            annotations.add(offset, indexed.map(|it| it.1), inst, line, self.out);
        }
        self.out.push(b'\n');
        if let Some((reference, field)) = leftover {
            self.relocation(&reference, field, offset + inst.size() as u64);
        }
        Some(inst.size())
    }

    fn branch(&mut self, offset: u64, inst: &Inst, distance: i32, style: Style) {
        let target = (offset + inst.size() as u64)
            .checked_add_signed(distance.into())
            .filter(|&target| target <= self.bytes.len() as u64);
        let Some(target) = target else {
            return inst.print(style, self.out);
        };
        self.operand.clear();
        self.listing
            .names
            .put_place(self.at(target), Naming::Local, &mut self.operand);
        let pads = Some(distance) == self.faulty_branch_offset();
        if !self.symbolic(inst, style, pads) {
            self.out
                .put(".short (")
                .put(&self.operand)
                .put("-.-4)/4, 0x")
                .hex(
                    u16::from_le_bytes([inst.bytes()[2], inst.bytes()[3]]).into(),
                    4,
                );
            inst.print(Style::Llvm, self.out.put(" ; "));
        }
    }

    fn faulty_branch_offset(&self) -> Option<i32> {
        self.listing
            .program
            .target()
            .processor
            .faulty_branch_offset()
    }

    /// Prints an instruction with `self.operand` in it, if it can take that. `pads` is for a branch that an assembler
    /// for gfx10.1 would put a no-op after, which the file either has already or must not get.
    fn symbolic(&mut self, inst: &Inst, style: Style, pads: bool) -> bool {
        let start = self.out.len();
        if pads {
            if style == Style::Portable {
                return false;
            }
            self.out.put(";@ unpadded\n\t");
        }
        let printed = inst.print_symbolic(style, &self.operand, self.out);
        if !printed {
            self.out.truncate(start);
        }
        printed
    }

    /// An instruction whose text cannot take an expression, as data in which the literal still follows its target.
    fn words_with_distance(&mut self, inst: &Inst, reference: &Reference, literal: Literal) {
        for &word in inst.bytes()[..literal.offset.into()].as_chunks().0 {
            self.out
                .put(".long 0x")
                .hex(u32::from_le_bytes(word).into(), 8)
                .put("\n\t");
        }
        self.out.put(if literal.size == 4 {
            ".long "
        } else {
            ".quad "
        });
        self.listing
            .put_expression(reference, 0, literal.size.into(), self.out);
        inst.print(Style::Llvm, self.out.put(" ; "));
    }

    /// Prints an instruction whose field is the next reference. If that takes a `.reloc`, returns it with its offset.
    fn with_reference(
        &mut self,
        inst: &Inst,
        reference: &Reference,
        style: Style,
    ) -> Option<(Reference, u64)> {
        self.fields = &self.fields[1..];
        self.operand.clear();
        let inside = inst
            .literal()
            .filter(|_| reference.field == Field::Literal)
            .map_or(0, |literal| literal.offset.into());
        let expressed = match (reference.field, reference.form) {
            // llvm-mc takes only a number there.
            (Field::Offset, _) if style == Style::Portable => false,
            (Field::Offset, _) if matches!(reference.target, Referent::Place(at) if !self.shows(at.offset)) => {
                false
            }
            // A name without a specifier asks for one of these, if the assembler cannot work it out itself.
            (
                Field::Literal,
                Form::Relocated {
                    kind: RelocationKind::REL32,
                    anchor: None,
                },
            ) => self.put_outward_target(reference),
            (Field::Literal | Field::Offset, _) => self.listing.put_expression(
                reference,
                inside,
                inst.size() as u64,
                &mut self.operand,
            ),
            (
                _,
                Form::Relocated {
                    kind: RelocationKind::REL16,
                    ..
                },
            ) => {
                inst.branch_offset() == Some(UNRESOLVED_BRANCH)
                    && self.listing.place_of(reference.target) != Some(SymbolSection::Undefined)
                    && self.put_outward_target(reference)
            }
            (Field::Bytes(_), _) => false,
        };
        let pads = inst.branch_offset().is_some() && self.faulty_branch_offset().is_some();
        if expressed && self.symbolic(inst, style, pads) {
            return None;
        }
        if let (Field::Literal, Form::Distance { .. }, Some(literal)) =
            (reference.field, reference.form, inst.literal())
        {
            self.words_with_distance(inst, reference, literal);
            return None;
        }
        inst.print(style, self.out);
        Some((*reference, reference.site.offset + inside))
    }

    /// Makes the target the operand, if it is in another section or another file.
    fn put_outward_target(&mut self, reference: &Reference) -> bool {
        // A literal counts from its own place only if its name is under no subtraction.
        let is_bracketed = reference.addend < 0 && reference.field == Field::Literal;
        let addend = if is_bracketed { 0 } else { reference.addend };
        self.listing
            .put_target(reference, "", addend, &mut self.operand);
        if is_bracketed {
            self.operand.put("+(").addend(reference.addend).put(")");
        }
        self.listing
            .place_of(reference.target)
            .is_some_and(|place| place != SymbolSection::Section(self.section))
    }
}
