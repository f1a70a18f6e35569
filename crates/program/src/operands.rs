//! The scalar registers of one instruction, sorted by what they are for.

use wavesmith_isa::{File, Inst, Role};

/// Each register is the first of its operand.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Operands {
    pub destination: Option<u16>,
    /// The pair that holds a memory address.
    pub base: Option<u16>,
    reads: u128,
    writes: u128,
    pub writes_scc: bool,
}

impl Operands {
    pub fn of(inst: &Inst) -> Operands {
        let mut operands = Operands::default();
        inst.accesses(|access| {
            let registers = access.registers;
            operands.writes_scc |= registers.file == File::Scc && access.writes;
            if registers.file != File::Scalar {
                return;
            }
            let mask = ((1u128 << registers.count.min(64)) - 1)
                .checked_shl(registers.first.into())
                .unwrap_or(0);
            operands.reads |= if access.reads { mask } else { 0 };
            operands.writes |= if access.writes { mask } else { 0 };
            match access.role {
                Role::Destination => operands.destination = Some(registers.first),
                Role::ScalarAddress if registers.count == 2 => {
                    operands.base = Some(registers.first)
                }
                _ => {}
            }
        });
        operands
    }

    /// The first two of [`Inst::sources`], if they are scalar registers.
    pub fn sources(inst: &Inst) -> [Option<u16>; 2] {
        let [a, b, _] = inst.sources();
        [a, b].map(|source| {
            let registers = source?.registers()?;
            (registers.file == File::Scalar).then_some(registers.first)
        })
    }

    pub fn reads(&self, register: u16) -> bool {
        self.reads >> (register & 127) & 1 == 1
    }

    pub fn writes(&self, register: u16) -> bool {
        self.writes >> (register & 127) & 1 == 1
    }

    /// A bit for each register that it reads or writes.
    pub fn touched(&self) -> u128 {
        self.reads | self.writes
    }

    /// How many registers it reads.
    pub fn read(&self) -> u32 {
        self.reads.count_ones()
    }

    /// How many registers it writes.
    pub fn written(&self) -> u32 {
        self.writes.count_ones()
    }
}
