//! One kernel of a code object: its resources, its arguments and its instructions.

use std::fmt;

use wavesmith_abi::KernelDescriptor;
use wavesmith_inspect::info;
use wavesmith_isa::{Inst, Style};
use wavesmith_program::{Item, Program};

use crate::selection::names_kernel;
use crate::{Error, Result};

/// A kernel, from [`CodeObject::kernels`](crate::CodeObject::kernels).
///
/// ```
/// # let bytes = wavesmith::assemble(std::fs::read("../../examples/saxpy.s").unwrap())?;
/// # let object = wavesmith::Library::from_bytes(bytes)?.code_objects().next().unwrap()?;
/// let kernel = &object.kernels()?[0];
/// assert_eq!((kernel.name(), kernel.wave_size(), kernel.arguments().len()), ("saxpy", 64, 4));
/// assert!(kernel.descriptor().contains(&("kernarg_size", 24)));
/// let loads = kernel.instructions().filter(|one| one.mnemonic() == Some("global_load_dword"));
/// assert_eq!(loads.count(), 2);
/// # Ok::<(), wavesmith::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel {
    name: String,
    descriptor: KernelDescriptor,
    occupancy: u32,
    arguments: Vec<Argument>,
    isa: wavesmith_isa::Isa,
    address: u64,
    code: Vec<u8>,
    /// The offset and size of each stretch of `code` that is no instruction.
    gaps: Vec<(usize, usize)>,
}

/// An argument of a kernel, as the metadata states it. Hidden arguments are included.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    /// Its name in the source, if that was kept.
    pub name: Option<String>,
    /// The `.value_kind`, such as `by_value`, `global_buffer` or `hidden_block_count_x`.
    pub kind: String,
    /// In bytes, from the start of the arguments.
    pub offset: u64,
    /// In bytes.
    pub size: u64,
}

/// An instruction, or bytes among the code that are none.
///
/// It displays as text that assembles to the same bytes. A branch shows its distance, not a label.
#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    address: u64,
    bytes: &'a [u8],
    decoded: Option<Inst>,
}

impl Kernel {
    pub(crate) fn all_in(object: &[u8]) -> Result<Vec<Self>> {
        let lifted = wavesmith_object::lift_for_reading(object).map_err(Error::new)?;
        let target = wavesmith_dis::target_of(&lifted.image, None).map_err(Error::new)?;
        let mut program = Program::of_file(&lifted, target);
        let summary = info::summarise(&mut program, &info::Options::default());
        if let Some(problem) = summary.problems.first() {
            return Err(Error::new(problem));
        }
        Ok(summary
            .kernels
            .into_iter()
            .filter_map(|facts| Self::new(&program, facts))
            .collect())
    }

    /// `None` for a device function, and for a kernel that only the metadata has.
    fn new(program: &Program, facts: info::Kernel) -> Option<Self> {
        let function = &program.functions()[facts.function?];
        let gaps = program
            .items(function)
            .filter(|(_, item)| !matches!(item, Item::Inst(_)));
        let argument = |one: info::Argument| Argument {
            name: one.name,
            kind: one.kind.into_owned(),
            offset: one.offset,
            size: one.size,
        };
        Some(Self {
            descriptor: program.descriptor(function)?,
            name: facts.name,
            occupancy: facts.occupancy?.waves,
            arguments: facts.arguments.into_iter().map(argument).collect(),
            isa: program.isa(function),
            address: facts.address?,
            code: program.image().section(function.section).data
                [function.entry as usize..function.end as usize]
                .to_vec(),
            gaps: gaps
                .map(|(offset, item)| ((offset - function.entry) as usize, item.size()))
                .collect(),
        })
    }

    /// Its symbol.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its C++ name, or the symbol if that is not mangled.
    pub fn demangled_name(&self) -> String {
        wavesmith_inspect::demangle(&self.name).into_owned()
    }

    /// Whether `pattern` is its symbol, or its demangled name with or without parameters and template
    /// arguments. A `*` stands for any text.
    pub fn matches(&self, pattern: &str) -> bool {
        names_kernel(pattern, &self.name)
    }

    /// The VGPRs that a lane is given. They include AGPRs where both share one file.
    pub fn vgprs(&self) -> u32 {
        self.descriptor.vgprs()
    }

    /// The SGPRs that a wave is given.
    pub fn sgprs(&self) -> u32 {
        self.descriptor.sgprs()
    }

    /// The fixed bytes of LDS for a work-group.
    pub fn lds_size(&self) -> u32 {
        self.descriptor.lds_size()
    }

    /// The fixed bytes of scratch memory for a lane.
    pub fn scratch_size(&self) -> u32 {
        self.descriptor.scratch_size()
    }

    /// 32 or 64.
    pub fn wave_size(&self) -> u32 {
        self.descriptor.wave_size() as u32
    }

    /// How many of its waves fit on a SIMD.
    pub fn occupancy(&self) -> u32 {
        self.occupancy
    }

    /// The fields of its descriptor, named as their directives are without `.amdhsa_`.
    pub fn descriptor(&self) -> Vec<(&'static str, u32)> {
        self.descriptor.fields()
    }

    /// Its arguments; none if it has no metadata.
    pub fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    /// Its code from the entry to the end, decoded as it is asked for.
    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        let mut gaps = self.gaps.iter().peekable();
        let mut offset = 0;
        std::iter::from_fn(move || {
            let rest = self.code.get(offset..).filter(|rest| !rest.is_empty())?;
            let (decoded, size) = match gaps.next_if(|gap| gap.0 == offset) {
                Some(&(_, size)) => (None, size),
                None => self
                    .isa
                    .decode(rest)
                    .map(|inst| (Some(inst), inst.size()))
                    .ok()?,
            };
            let address = self.address.wrapping_add(offset as u64);
            offset += size;
            Some(Instruction {
                address,
                bytes: rest.get(..size)?,
                decoded,
            })
        })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name)
            .field("address", &self.address)
            .finish_non_exhaustive()
    }
}

impl<'a> Instruction<'a> {
    /// Its address; in a relocatable object, its offset in its section.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Its encoding.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Its name, such as `v_add_f32`; `None` for bytes that are no instruction.
    pub fn mnemonic(&self) -> Option<&'static str> {
        self.decoded.map(|inst| inst.mnemonic())
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(inst) = self.decoded else {
            let bytes: Vec<_> = self
                .bytes
                .iter()
                .map(|byte| format!("{byte:#04x}"))
                .collect();
            return f.pad(&format!(".byte {}", bytes.join(", ")));
        };
        let mut text = Vec::new();
        inst.print(Style::Exact, &mut text);
        f.pad(&String::from_utf8_lossy(&text))
    }
}

impl fmt::Debug for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}: {self}", self.address)
    }
}
