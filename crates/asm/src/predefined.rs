//! Looks symbols up by name, and makes the predefined ones when they are first named.

use wavesmith_isa::RegisterEnds;
use wavesmith_object::elf::ELFOSABI_AMDGPU_HSA;

use crate::Dialect;
use crate::assembler::Assembler;
use crate::expr::Problem;
use crate::symbols::{Counter, Definition, SymbolId};

impl Assembler<'_, '_> {
    /// The symbol of this name, which is added if it is new.
    pub fn symbol(&mut self, name: &[u8]) -> SymbolId {
        self.symbols.find(name).unwrap_or_else(|| {
            let definition = self.predefined(name).unwrap_or(Definition::Undefined);
            if let Definition::Counter(_) = definition {
                self.machine.counts_registers = true;
                self.machine.lacked_counts |= self.machine.missed_registers;
            }
            self.symbols.insert(name, definition)
        })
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
        if self.machine.target.is_none() {
            self.look_ahead_for_target();
        }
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
