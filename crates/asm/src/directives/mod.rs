//! Hands each directive to its reader, and holds those that only steer the reading.

mod conditional;
mod data;
mod function_info;
mod kernel;
mod metadata;
mod section;
mod symbol;
mod table;

pub use conditional::Conditionals;
pub use function_info::FunctionInfo;
pub use kernel::{Kernels, abi_error};
pub use table::Directive;
use table::Plain;
use wavesmith_abi::NoteDirective;

use crate::assembler::Assembler;
use crate::diagnostic::{Error, Help, Result, suggestion};
use crate::scan::{Cursor, Word, has_capitals};
use crate::source::input::Switch;
use crate::unit::Unit;

impl Assembler<'_, '_> {
    /// A statement whose first word starts with a dot and is no macro.
    #[inline(always)]
    pub fn directive(
        &mut self,
        cursor: &mut Cursor,
        name: Word,
        row: Option<&Directive>,
    ) -> Result {
        let Some(&directive) = row else {
            let is_declared = self.declarations.is_in_kernel() && !self.kernels.is_in_block();
            if is_declared && name.text.starts_with(b".amdhsa_") {
                return self.declarations.field(&mut self.unit, cursor, name);
            }
            return self.echoed(cursor, name, |this, cursor| {
                this.other_directive(cursor, name)
            });
        };
        match directive {
            Directive::If(test) => self.conditionals.open(&mut self.unit, cursor, name, test),
            Directive::ElseIf | Directive::Else => {
                self.conditionals
                    .end_branch(&mut self.unit, cursor, name, directive)
            }
            Directive::EndIf => self.conditionals.close(name),
            Directive::Set { is_final } => self.unit.set(cursor, is_final),
            Directive::Rept => self.skipping(|this| this.macros.rept(&mut this.unit, cursor, name)),
            Directive::Integers(size) if !self.kernels.is_in_block() => {
                self.unit.integers(cursor, size)
            }
            _ => self.rarer_directive(cursor, name, directive),
        }?;
        cursor.expect_end()
    }

    #[inline(never)]
    fn rarer_directive(&mut self, cursor: &mut Cursor, name: Word, directive: Directive) -> Result {
        match directive {
            Directive::Macro => self.macros.define(&mut self.unit, cursor, name),
            Directive::EndMacro if !self.unit.input.top().is_file() => self.unit.input.exit(name),
            Directive::EndMacro => Err(name.error(format!("this `{name}` has no `.macro`"))),
            Directive::EndRepeat => {
                Err(name.error("this `.endr` has no `.rept`, `.irp` or `.irpc`"))
            }
            Directive::ExitMacro => self.unit.input.exit(name),
            Directive::PurgeMacro => self.macros.purge(cursor),
            Directive::Irp { characters } => {
                self.skipping(|this| this.macros.irp(&mut this.unit, cursor, name, characters))
            }
            Directive::Include => self.include(cursor, name),
            Directive::AltMacro(on) => {
                self.macros.alternate = on;
                Ok(())
            }
            Directive::End => {
                self.unit.input.switch = Some(Switch::Stop);
                Ok(())
            }
            Directive::Error => Err(stated_message(cursor, name)?),
            Directive::Warning => {
                stated_message(cursor, name).map(|warning| self.unit.input.warn(warning))
            }
            Directive::Abort => {
                self.unit.input.stop();
                Err(name.error(format!("stopped by `.abort` {}", cursor.rest()).trim_end()))
            }
            Directive::Print => {
                self.unit.scope.printer.message(cursor.quoted()?.text);
                Ok(())
            }
            Directive::Target => self.unit.target_directive(cursor),
            Directive::Declares(what) => {
                self.kernels.leave_block_at(&mut self.unit, name)?;
                (self.declarations).directive(&mut self.unit, cursor, name, what)
            }
            Directive::Plain(plain) => {
                self.kernels.leave_block_at(&mut self.unit, name)?;
                self.echoed(cursor, name, |this, cursor| {
                    this.plain_directive(cursor, name, plain)
                })
            }
            _ => self.kernels.leave_block_at(&mut self.unit, name),
        }
    }

    fn plain_directive(&mut self, cursor: &mut Cursor, name: Word, directive: Plain) -> Result {
        let (unit, kernels) = (&mut self.unit, &mut self.kernels);
        match directive {
            Plain::Octa => unit.list(cursor, Unit::octa),
            Plain::Reals(size) => unit.list(cursor, |unit, cursor| unit.real(cursor, size)),
            Plain::Strings { terminated } => {
                unit.list(cursor, |unit, cursor| unit.string(cursor, terminated))
            }
            Plain::Base64 => unit.list(cursor, Unit::base64),
            Plain::Leb128 { signed } => {
                unit.list(cursor, |unit, cursor| unit.leb128(cursor, signed))
            }
            Plain::Space => unit.space(cursor),
            Plain::Fill => unit.fill_directive(cursor),
            Plain::Reserve(size) => unit.repeated_value(cursor, size, false),
            Plain::Repeated(size) => unit.repeated_value(cursor, size, true),
            Plain::Align { power, unit: size } => unit.align_directive(cursor, power, size),
            Plain::Org => unit.org(cursor),
            Plain::Incbin => unit.incbin(cursor),
            Plain::Reloc => unit.reloc(cursor),
            Plain::NamedSection => unit.named_section(cursor, name),
            Plain::Section { push } => unit.section_directive(cursor, push),
            Plain::PopSection => unit.pop_section(name),
            Plain::Previous => unit.previous_section(name),
            Plain::Subsection => unit.subsection(cursor),
            Plain::Ident => unit.ident(cursor),
            Plain::Binding(binding) => {
                unit.list(cursor, |unit, cursor| unit.binding(cursor, binding))
            }
            Plain::Visibility(visibility) => {
                unit.list(cursor, |unit, cursor| unit.visibility(cursor, visibility))
            }
            Plain::Type => unit.symbol_type(cursor),
            Plain::Size => unit.symbol_size(cursor),
            Plain::Common { local } => unit.common(cursor, local),
            Plain::Lds => unit.lds(cursor),
            Plain::AddressSignificant { with_symbol } => {
                unit.address_significant(cursor, with_symbol)
            }
            Plain::Ignored => {
                cursor.rest();
                Ok(())
            }
            Plain::File => unit.file_directive(cursor),
            Plain::Loc => unit.loc(cursor),
            Plain::CodeObjectVersion => unit.code_object_version(cursor),
            Plain::Descriptor => kernels.open_descriptor(unit, cursor, name),
            Plain::KernelCode => kernels.open_kernel_code(unit, name),
            Plain::FunctionInfo => self.function_info.open(unit, cursor, name),
            Plain::HsaKernel => unit.hsa_kernel(cursor),
            Plain::ToolNops => kernels.tool_request(unit, cursor, None),
            Plain::ToolRegisters { vector } => kernels.tool_request(unit, cursor, Some(vector)),
        }
    }

    /// The directives that are not in the table: those of blocks, call frames and metadata.
    #[inline(never)]
    fn other_directive(&mut self, cursor: &mut Cursor, name: Word) -> Result {
        let mut lower = std::borrow::Cow::from(std::str::from_utf8(name.text).unwrap_or_default());
        if has_capitals(name.text) {
            lower.to_mut().make_ascii_lowercase();
        }
        if !lower.starts_with(".amdhsa_")
            && let Some(directive) = NoteDirective::named(&lower)
        {
            // The block's lines are read whatever came before, or each would give an error.
            if let Err(error) = self.kernels.leave_block_at(&mut self.unit, name) {
                self.unit.input.report(error, b"");
            }
            self.unit.metadata(&mut self.notes, cursor, name, directive)
        } else if self.kernels.is_in_block() {
            self.kernels
                .block_directive(&mut self.unit, cursor, name, &lower)
        } else if self.function_info.is_open() {
            self.function_info.directive(&mut self.unit, cursor, name)
        } else if let Some(operation) = lower.strip_prefix(".cfi_") {
            self.frames
                .directive(&mut self.unit, cursor, name, operation)
        } else {
            Err(self.unknown_directive(name, &lower))
        }
    }

    #[cold]
    pub fn unknown_directive(&mut self, name: Word, lower: &str) -> Error {
        let notes = NoteDirective::all().map(NoteDirective::name);
        let names: Vec<&str> = table::NAMES
            .iter()
            .flat_map(|name| str::from_utf8(name))
            .chain(notes)
            .collect();
        let longer = (names.iter()).find(|known| lower.len() > 8 && known.starts_with(lower));
        let known = names.iter().map(|name| name.as_bytes());
        let nearest = suggestion(name.text, known.chain(self.macros.names()))
            .or(longer.map(|known| format!("did you mean `{known}`?")));
        // The lines of a block whose first line is mistyped or missing would each give an error.
        if lower.starts_with(".amd") && self.unit.options.dialect == crate::Dialect::Native {
            self.unit.input.stop();
        }
        self.unit.input.reports.skipped_lines = true;
        let error = name.error(format!("unknown directive or macro `{name}`"));
        match lower {
            ".word" | ".dword" | ".half" | ".hword" => {
                error.help("the sizes are `.byte`, `.short`, `.long` and `.quad`")
            }
            ".elif" | ".elsif" => error.help("did you mean `.elseif`?"),
            _ if name.text.starts_with(b".L") && name.text.iter().any(u8::is_ascii_lowercase) => {
                error.help(format!("a label needs a colon: `{name}:`"))
            }
            _ if nearest.is_some() && !lower.starts_with(".end_") => error.maybe_help(nearest),
            _ if lower.starts_with(".end_") => name.error(format!("this `{name}` closes no block")),
            _ if lower.starts_with(".amdhsa_") => error.help(
                "the fields of a descriptor go between `.amdhsa_kernel NAME` \
                 and `.end_amdhsa_kernel`",
            ),
            _ => error,
        }
    }

    /// Has `read` read the rest of the directive `name`, and shows it in the listing if there is one.
    #[inline]
    pub fn echoed<'t>(
        &mut self,
        cursor: &mut Cursor<'t>,
        name: Word,
        read: impl FnOnce(&mut Self, &mut Cursor<'t>) -> Result,
    ) -> Result {
        self.unit.scope.printer.start_echo();
        let outcome = read(self, cursor).and_then(|()| cursor.expect_end());
        if self.unit.scope.printer.is_echoing() {
            self.unit
                .scope
                .printer
                .end_echo(name, cursor, outcome.is_ok());
        }
        outcome
    }

    /// Runs a directive whose error keeps its body from being read.
    #[inline]
    fn skipping(&mut self, read: impl FnOnce(&mut Self) -> Result) -> Result {
        read(self).inspect_err(|_| self.unit.input.reports.skipped_lines = true)
    }

    fn include(&mut self, cursor: &mut Cursor, directive: Word) -> Result {
        let (written, name) = file_name(cursor)?;
        cursor.expect_end()?;
        let frame = self.unit.input.include(name, written)?;
        self.unit.input.enter(frame, directive)
    }
}

/// A file name in quotes: as it is written, and with its escapes resolved.
fn file_name<'t>(cursor: &mut Cursor<'t>) -> Result<(Word<'t>, String)> {
    let written = { *cursor }.quoted()?;
    Ok((
        written,
        String::from_utf8_lossy(&cursor.string()?).into_owned(),
    ))
}

/// The message of `.error`, `.err` or `.warning`.
fn stated_message(cursor: &mut Cursor, directive: Word) -> Result<Error> {
    let text = match cursor.at_end() {
        true => &[],
        false => cursor.quoted()?.text,
    };
    Ok(match text {
        [] => directive.error(format!("`{directive}` was reached")),
        _ => directive.error(String::from_utf8_lossy(text)),
    })
}
