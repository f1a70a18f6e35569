//! Kernel descriptors and `amd_kernel_code_t` headers: their blocks, their symbols, and values that come late.

use wavesmith_abi::{DescriptorBlock, Field, KernelCodeBlock, KernelDescriptor};
use wavesmith_object::elf::*;

use crate::diagnostic::{Error, Help, Result, error};
use crate::expr::Value;
use crate::finish;
use crate::scan::{Cursor, Word};
use crate::sections::Position;
use crate::source::Site;
use crate::symbols::{Definition, SymbolId};
use crate::unit::Unit;
use crate::{ToolRequest, ToolRequestKind};

enum Builder {
    /// With the kernel's symbol, unless its name had an error.
    Descriptor(DescriptorBlock, Option<SymbolId>),
    KernelCode(KernelCodeBlock),
}

/// Calls the method of the same name on either kind of builder.
macro_rules! either {
    ($builder:expr, $block:ident => $call:expr) => {
        match $builder {
            Builder::Descriptor($block, _) => $call,
            Builder::KernelCode($block) => $call,
        }
    };
}

impl Builder {
    fn end(&self) -> &'static str {
        match self {
            Builder::Descriptor(..) => ".end_amdhsa_kernel",
            Builder::KernelCode(_) => ".end_amd_kernel_code_t",
        }
    }

    fn size(&self) -> usize {
        match self {
            Builder::Descriptor(..) => 64,
            Builder::KernelCode(_) => 256,
        }
    }
}

/// A block whose fields are being read.
struct Block {
    builder: Builder,
    opened: Site,
    /// Where each field was given, and its value if that has to wait.
    fields: Vec<(Field, Site, Option<Value>)>,
}

/// A block that has ended, and the place of its bytes.
struct LateBlock {
    block: Box<Block>,
    position: Position,
    closed: Site,
}

/// The descriptors and headers of a source, and what it asks of `instrument` for their kernels.
#[derive(Default)]
pub struct Kernels {
    block: Option<Box<Block>>,
    late_blocks: Vec<LateBlock>,
    /// See [`Assembly::kernels`](crate::Assembly::kernels).
    pub described: Vec<(String, Site)>,
    pub tool_requests: Vec<ToolRequest>,
}

pub fn abi_error(span: std::ops::Range<usize>, from: wavesmith_abi::Error) -> Error {
    error(span, from.message).maybe_help(from.help)
}

impl Kernels {
    fn open_block(&mut self, unit: &mut Unit, builder: Builder, directive: Word) {
        self.block = Some(Box::new(Block {
            builder,
            opened: unit.input.site(directive.start),
            fields: Vec::with_capacity(64),
        }));
    }

    pub(super) fn open_descriptor(
        &mut self,
        unit: &mut Unit,
        cursor: &mut Cursor,
        directive: Word,
    ) -> Result {
        let target = unit.scope.machine.require_target(directive.span())?;
        let name = cursor.name("the name of the kernel");
        let kernel = name.as_ref().ok().map(|name| unit.scope.symbol(name.text));
        let version = unit.scope.machine.version().max(3);
        self.open_block(
            unit,
            Builder::Descriptor(DescriptorBlock::new(target, version), kernel),
            directive,
        );
        name.and(
            unit.scope
                .machine
                .require_os(directive, ELFOSABI_AMDGPU_HSA),
        )
    }

    pub(super) fn open_kernel_code(&mut self, unit: &mut Unit, directive: Word) -> Result {
        let target = unit.scope.machine.require_target(directive.span())?;
        unit.scope.machine.assume_version_2();
        self.open_block(
            unit,
            Builder::KernelCode(KernelCodeBlock::new(target, unit.scope.machine.version())),
            directive,
        );
        Ok(())
    }

    /// `vector` says which registers are asked for; without it, no-ops are.
    pub(super) fn tool_request(
        &mut self,
        unit: &mut Unit,
        cursor: &mut Cursor,
        vector: Option<bool>,
    ) -> Result {
        let name = cursor.name("the name of a kernel")?;
        let mut kind = ToolRequestKind::InsertNops;
        if let Some(vector) = vector {
            cursor.expect(b',')?;
            let count = unit
                .scope
                .constant_in(cursor, 0..=1024, "the count of registers")?
                as u32;
            kind = if vector {
                ToolRequestKind::ReserveVgprs(count)
            } else {
                ToolRequestKind::ReserveSgprs(count)
            };
        }
        let (kernel, site) = (
            String::from_utf8_lossy(name.text).into_owned(),
            unit.input.site(name.start),
        );
        self.tool_requests.push(ToolRequest { kernel, kind, site });
        Ok(())
    }

    #[inline(always)]
    pub fn is_in_block(&self) -> bool {
        self.block.is_some()
    }

    #[inline]
    pub fn is_in_kernel_code(&self) -> bool {
        self.block
            .as_ref()
            .is_some_and(|block| matches!(block.builder, Builder::KernelCode(_)))
    }

    /// A statement that has no place in a block shows that the open one was never closed.
    #[inline(always)]
    pub fn leave_block_at(&mut self, unit: &mut Unit, statement: Word) -> Result {
        match self.is_in_block() {
            true => self.misplaced(unit, statement),
            false => Ok(()),
        }
    }

    #[cold]
    fn misplaced(&mut self, unit: &mut Unit, statement: Word) -> Result {
        let Some(block) = &mut self.block else {
            return Ok(());
        };
        let (end, name) = (block.builder.end(), statement.to_string());
        match &mut block.builder {
            Builder::KernelCode(builder)
                if !name.starts_with('.')
                    && !unit.scope.machine.isa.is_some_and(|isa| isa.knows(&name)) =>
            {
                builder
                    .field(&name)
                    .map_err(|reason| abi_error(statement.span(), reason))?;
                Err(statement.error(format!("expected `=` and a value after `{name}`")))
            }
            Builder::Descriptor(builder, _) if name.starts_with("amdhsa_") => {
                builder.abandon();
                Err(statement
                    .error(format!("unknown directive `{name}`"))
                    .help(format!("did you mean `.{name}`?")))
            }
            _ => {
                self.block = None;
                Err(statement.error(format!("expected `{end}` before `{name}`")))
            }
        }
    }

    #[cold]
    pub fn assigned_field(&mut self, name: Word) -> Error {
        if let Some(block) = &mut self.block {
            either!(&mut block.builder, builder => builder.abandon());
        }
        name.error(format!("`{name}` takes its value without `=`"))
    }

    pub fn report_open_block(&mut self, unit: &mut Unit) {
        if let Some(block) = self.block.take() {
            unit.input.report_message(
                block.opened,
                format!("this block has no `{}`", block.builder.end()),
            );
        }
    }

    pub fn block_note(&mut self, text: &str) -> std::result::Result<(), String> {
        match &mut self.block {
            Some(block) => either!(&mut block.builder, builder => builder.note(text))
                .map_err(|reason| reason.message),
            None => Ok(()),
        }
    }

    /// A field of the open block, or its end; `lower` is `name` in lower case.
    pub fn block_directive(
        &mut self,
        unit: &mut Unit,
        cursor: &mut Cursor,
        name: Word,
        lower: &str,
    ) -> Result {
        let Some(mut block) = self.block.take() else {
            return Ok(());
        };
        if lower.starts_with(".end") {
            let end = block.builder.end();
            return match lower == end {
                true => self.close_block(unit, block, name),
                false => Err(name.error(format!("expected `{end}`, found `{name}`"))),
            };
        }
        let outcome = self.block_field(unit, cursor, name, lower, &mut block);
        if outcome.is_err() {
            either!(&mut block.builder, builder => builder.abandon());
        }
        self.block = Some(block);
        outcome
    }

    fn block_field(
        &mut self,
        unit: &mut Unit,
        cursor: &mut Cursor,
        name: Word,
        lower: &str,
        block: &mut Block,
    ) -> Result {
        let field = either!(&mut block.builder, builder => builder.field(lower))
            .map_err(|reason| abi_error(name.span(), reason))?;
        let start = cursor.start();
        let value = unit.scope.expression(cursor)?;
        let span = start..cursor.at;
        let number = match unit.scope.fold(value) {
            Value::Constant(number) => Some(number),
            Value::Late(expression) if field.needs_value_now() => {
                Some(unit.scope.demand(expression, cursor.text, span.clone())?)
            }
            Value::Late(_) => None,
        };
        if let Builder::KernelCode(_) = block.builder {
            // A field may be given again, and an earlier value that is still waiting must not come after this one.
            block.fields.retain(|&(earlier, ..)| earlier != field);
        }
        block.fields.push((
            field,
            unit.input.site(name.start),
            number.is_none().then_some(value),
        ));
        let note = cursor.trailing_note();
        either!(&mut block.builder, builder => {
            let set = number.map_or(Ok(()), |number| builder.set(field, number));
            set.and_then(|()| if note.is_empty() { Ok(()) } else { builder.note(&note) })
        })
        .map_err(|reason| abi_error(span, reason))
    }

    fn close_block(&mut self, unit: &mut Unit, block: Box<Block>, end: Word) -> Result {
        let (position, closed) = (unit.scope.sections.here(), unit.input.site(end.start));
        if let Builder::Descriptor(builder, Some(kernel)) = &block.builder {
            unit.scope.machine.declared_wave_sizes.insert(
                unit.scope.symbols.name(*kernel).to_vec(),
                builder.wave_size(),
            );
            self.descriptor_symbol(unit, *kernel, block.opened, end)?;
        }
        let mut bytes = vec![0; block.builder.size()];
        let mut late = LateBlock {
            block,
            position,
            closed,
        };
        if late
            .block
            .fields
            .iter()
            .any(|(.., waiting)| waiting.is_some())
        {
            self.late_blocks.push(late);
        } else if let Some(finished) = self.block_bytes(unit, &mut late) {
            bytes = finished;
        }
        unit.emit(&bytes);
        Ok(())
    }

    /// `NAME.kd` is bound and seen as its kernel is at this point. The kernel becomes protected, so that the linker can
    /// work out the offset from the one to the other.
    fn descriptor_symbol(
        &mut self,
        unit: &mut Unit,
        kernel: SymbolId,
        opened: Site,
        end: Word,
    ) -> Result {
        let name = String::from_utf8_lossy(unit.scope.symbols.name(kernel)).into_owned();
        let symbol = unit
            .scope
            .symbol(&[unit.scope.symbols.name(kernel), b".kd"].concat());
        if unit.scope.symbols[symbol].is_defined() {
            return Err(end.error(format!(
                "kernel `{name}` already has a descriptor, `{name}.kd`"
            )));
        }
        let mut position = unit.scope.sections.here();
        let code = unit.scope.symbols[kernel].clone();
        let entry = &mut unit.scope.symbols[symbol];
        entry.definition = Definition::Label(position);
        entry.binding = code.binding.or(Some(if code.is_defined() {
            STB_LOCAL
        } else {
            STB_GLOBAL
        }));
        (entry.kind, entry.visibility) = (STT_OBJECT, code.visibility);
        (entry.size, entry.site) = (Some(Box::new((Value::Constant(64), opened))), Some(opened));
        if code.visibility == STV_DEFAULT {
            unit.scope.symbols[kernel].visibility = STV_PROTECTED;
        }
        unit.scope.symbols[kernel].captured = true;
        position.offset += KernelDescriptor::ENTRY_OFFSET as u64;
        let expression = unit.scope.expressions.entry_offset(kernel, symbol);
        unit.add_fixup(position, finish::Field::Entry, expression, opened);
        self.described.push((name, opened));
        Ok(())
    }

    /// Gives the waiting fields their values and builds the bytes; nothing after an error.
    fn block_bytes(&mut self, unit: &mut Unit, late: &mut LateBlock) -> Option<Vec<u8>> {
        let Block {
            builder, fields, ..
        } = &mut *late.block;
        for &(field, site, waiting) in fields.iter() {
            let Some(value) = waiting else { continue };
            let outcome = unit
                .scope
                .final_constant(value)
                .map_err(|problem| unit.scope.explain(problem, 0..0))
                .and_then(|number| {
                    either!(&mut *builder, builder => builder.set(field, number))
                        .map_err(|reason| abi_error(0..0, reason))
                });
            if let Err(error) = outcome {
                unit.input.report_at(site, error);
                either!(&mut *builder, builder => builder.abandon());
            }
        }
        let finished =
            either!(builder, builder => builder.finish().map(|done| done.to_bytes().to_vec()));
        finished
            .map_err(|reason| {
                let blamed = fields
                    .iter()
                    .find(|(field, ..)| Some(*field) == reason.field);
                unit.input.report_at(
                    blamed.map_or(late.closed, |&(_, site, _)| site),
                    abi_error(0..0, reason),
                );
            })
            .ok()
    }

    /// Builds the blocks that waited for values: each one's place, its bytes, and the place of its end.
    pub fn finish_late_blocks(&mut self, unit: &mut Unit) -> Vec<(Position, Vec<u8>, Site)> {
        let blocks = std::mem::take(&mut self.late_blocks).into_iter();
        let finish = |mut late: LateBlock| {
            Some((
                late.position,
                self.block_bytes(unit, &mut late)?,
                late.closed,
            ))
        };
        blocks.filter_map(finish).collect()
    }
}
