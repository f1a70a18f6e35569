//! What names mean at one point of the source: symbols, the sections that labels lie in, and the GPU.

use std::cell::RefCell;
use std::ops::Range;

use foldhash::HashSet;
use wavesmith_isa::RegisterEnds;
use wavesmith_object::elf::ELFOSABI_AMDGPU_HSA;

use crate::assembler::Hindsight;
use crate::assembly::mistyped_register;
use crate::diagnostic::{Error, Help, error, suggestion};
use crate::expr::{Expressions, Problem, Value};
use crate::listing::Printer;
use crate::machine::Machine;
use crate::macros::Tokens;
use crate::sections::{Sections, SubsectionId};
use crate::source::input::MOST_SUGGESTIONS;
use crate::symbols::{Counter, Definition, SymbolId, Symbols};
use crate::{Dialect, Options};

/// All that an expression can depend on. It returns its errors, and knows nothing of where the text comes from.
pub struct Scope<'o> {
    pub options: &'o Options,
    pub hindsight: &'o Hindsight,
    pub machine: Machine<'o>,
    pub symbols: Symbols,
    pub sections: Sections,
    pub expressions: Expressions,
    pub tokens: Tokens,
    pub printer: Printer,
    /// The words in capitals that were no symbols where an instruction had them.
    capitals: RefCell<HashSet<Vec<u8>>>,
    /// The undefined symbols that have had their error.
    reported: HashSet<SymbolId>,
}

impl<'o> Scope<'o> {
    pub fn new(options: &'o Options, hindsight: &'o Hindsight, main_text: &'o [u8]) -> Self {
        let machine = Machine::new(options, hindsight, main_text);
        Scope {
            options,
            hindsight,
            printer: Printer::new(options, &machine),
            machine,
            symbols: Symbols::default(),
            sections: Sections::default(),
            expressions: Expressions::default(),
            tokens: Tokens::default(),
            capitals: RefCell::default(),
            reported: HashSet::default(),
        }
    }

    /// What a second reading has to know, if this one is void.
    pub fn lessons(&mut self) -> Option<Hindsight> {
        let mut later_symbols = self.capitals.take();
        later_symbols.retain(|name| self.symbols.is_declared(name));
        let wave_sizes = self.machine.unforeseen_wave_sizes();
        (!later_symbols.is_empty() || !wave_sizes.is_empty()).then_some(Hindsight {
            wave_sizes,
            later_symbols,
        })
    }

    /// Whether a word that could be a register in capitals is a symbol instead.
    pub fn shadows_register(&self, name: &[u8]) -> bool {
        let is_symbol =
            self.symbols.is_declared(name) || self.hindsight.later_symbols.contains(name);
        if !is_symbol && !self.capitals.borrow().contains(name) {
            self.capitals.borrow_mut().insert(name.to_vec());
        }
        is_symbol
    }

    pub fn place_label(&mut self, symbol: SymbolId) {
        self.symbols[symbol].definition = Definition::Label(self.sections.here());
        self.printer.label(self.symbols.name(symbol));
    }

    /// A label without a name, for `.`.
    pub fn label_here(&mut self) -> SymbolId {
        let symbol = self.symbols.anonymous(Definition::Undefined);
        self.place_label(symbol);
        symbol
    }

    /// A symbol that the output depends on is in the symbol table, defined or not.
    pub fn list_symbols(&mut self, value: Value) {
        if let Value::Late(expression) = value {
            for symbol in self.expressions.symbols(expression) {
                self.symbols[symbol].list();
            }
        }
    }

    /// A number, or a label of the same section as `part` plus a number.
    pub fn offset_in_section(&mut self, part: SubsectionId, value: Value) -> Result<i64, Problem> {
        if let Value::Late(expression) = value
            && let Ok(linear) = self.evaluate(expression)
            && let Some(label) = self
                .position_of(linear.plus)
                .filter(|_| linear.minus.is_none())
            && self.sections[label.part].section == self.sections[part].section
        {
            return Ok(linear
                .constant
                .wrapping_add(self.sections.settle(label).1 as i64));
        }
        self.final_constant(value)
    }

    /// The error for a symbol that has no value where one is needed. Only the first use of each is reported.
    #[cold]
    pub fn undefined(&mut self, symbol: SymbolId, span: Range<usize>) -> Error {
        let first = self.reported.insert(symbol);
        if !first && self.options.dialect == Dialect::Native {
            return crate::diagnostic::already_reported();
        }
        let name = self.symbols.shown(symbol);
        let nearest = (self.reported.len() <= MOST_SUGGESTIONS)
            .then(|| suggestion(self.symbols.name(symbol), self.symbols.defined_names()));
        let error = match self.sections.laid_out {
            true => error(span, format!("`{name}` is not defined")),
            false => error(
                span,
                format!("`{name}` is not defined at this point, where its value is needed"),
            )
            .help(format!(
                "set it above this line, or on the command line with {}",
                self.define_flag(&name)
            )),
        };
        error
            .maybe_help(nearest.flatten())
            .maybe_help(mistyped_register(&name))
    }

    fn define_flag(&self, name: &str) -> String {
        match self.options.dialect {
            Dialect::Native => format!("-D {name}=VALUE"),
            Dialect::Llvm => format!("--defsym {name}=VALUE"),
        }
    }

    /// The symbol of this name, which is added if it is new.
    #[inline(always)]
    pub fn symbol(&mut self, name: &[u8]) -> SymbolId {
        let (symbol, is_new) = self.symbols.find_or_add(name);
        if is_new
            && !name.starts_with(b".L")
            && let Some(definition) = self.predefined(name)
        {
            self.symbols[symbol].definition = definition;
        }
        symbol
    }

    /// Whether a name has a value or a place by now.
    pub fn is_defined(&mut self, name: &[u8]) -> bool {
        match self.symbols.find(name) {
            Some(symbol) => match self.symbols[symbol].definition {
                Definition::Undefined | Definition::Common { .. } | Definition::Lds { .. } => false,
                Definition::Alias(alias) => match self.evaluate_alias(symbol, alias) {
                    Ok(value) => value
                        .plus
                        .is_none_or(|base| self.symbols[base].is_defined()),
                    Err(problem) => !matches!(problem, Problem::Undefined(_)),
                },
                _ => true,
            },
            None => self.predefined(name).is_some(),
        }
    }

    /// Predefined symbols are made when they are first named, which costs a run that names none nothing.
    fn predefined(&mut self, name: &[u8]) -> Option<Definition> {
        if let Some(version) = name.strip_prefix(b"UC_VERSION_") {
            return microcode_version(version).map(Definition::Constant);
        }
        let is_hsa = self.machine.os_abi() == ELFOSABI_AMDGPU_HSA;
        let modern = is_hsa && self.machine.version() > 2;
        // A source for code object v2 may use its symbols before the directive that shows its version.
        let old =
            !modern || self.options.dialect == Dialect::Native && self.machine.version.is_none();
        let part = match name {
            b".amdgcn.next_free_vgpr" if modern => {
                return Some(Definition::Counter(Counter::Vgprs));
            }
            b".amdgcn.next_free_sgpr" if modern => {
                return Some(Definition::Counter(Counter::Sgprs));
            }
            b".kernel.vgpr_count" if !modern => {
                return Some(Definition::Counter(Counter::AllVgprs));
            }
            b".kernel.agpr_count" if !modern => return Some(Definition::Counter(Counter::Agprs)),
            b".kernel.sgpr_count" if !modern => return Some(Definition::Counter(Counter::Sgprs)),
            b".amdgcn.gfx_generation_number" if modern => 0,
            b".amdgcn.gfx_generation_minor" if modern => 1,
            b".amdgcn.gfx_generation_stepping" if modern => 2,
            b".option.machine_version_major" if old => 0,
            b".option.machine_version_minor" if old => 1,
            b".option.machine_version_stepping" if old => 2,
            _ => return None,
        };
        self.machine.look_ahead_for_target();
        Some(Definition::Constant(
            self.machine.processor()?.version[part].into(),
        ))
    }

    pub fn count(&self, counter: Counter) -> i64 {
        let RegisterEnds { vgpr, agpr, sgpr } = self.machine.registers;
        match (counter, self.machine.processor()) {
            (Counter::Sgprs, _) => sgpr.into(),
            (Counter::Agprs, _) => agpr.into(),
            (Counter::AllVgprs, Some(gpu)) => {
                crate::expr::total_vgprs(gpu, agpr.into(), vgpr.into())
            }
            (Counter::Vgprs | Counter::AllVgprs, _) => vgpr.into(),
        }
    }

    pub fn set_count(&mut self, counter: Counter, count: u16) {
        let registers = &mut self.machine.registers;
        match counter {
            Counter::Vgprs | Counter::AllVgprs => registers.vgpr = count,
            Counter::Agprs => registers.agpr = count,
            Counter::Sgprs => registers.sgpr = count,
        }
    }
}

/// The constants that `s_version` takes.
fn microcode_version(name: &[u8]) -> Option<i64> {
    Some(match name {
        b"GFX7" => 0,
        b"GFX10" => 4,
        b"GFX11" => 6,
        b"GFX12" => 9,
        b"W64_BIT" => 0x2000,
        b"W32_BIT" => 0x4000,
        b"MDP_BIT" => 0x8000,
        _ => return None,
    })
}
