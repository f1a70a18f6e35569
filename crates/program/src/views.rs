//! A program's parts as the other crates' types: control flow, descriptors and metadata.

use crate::{Function, Program};
use wavesmith_abi::{KernelCode, KernelDescriptor, Metadata, Note};
use wavesmith_flow::{Entry, Jump, Placed};
use wavesmith_object::elf::SHT_NOTE;

impl Program<'_> {
    /// A function's control flow, with offsets in its section for addresses. Long branches and jump tables are known
    /// once the program is [resolved](Program::resolve).
    pub fn flow(&self, function: &Function) -> wavesmith_flow::Function {
        self.flow_through(function, |_| true)
    }

    /// The [flow](Program::flow) through the instructions that `is_known` accepts. The others count as unknown code.
    pub fn flow_through(
        &self,
        function: &Function,
        is_known: impl FnMut(&Placed) -> bool,
    ) -> wavesmith_flow::Function {
        let mut insts = Vec::with_capacity((function.end - function.entry) as usize / 5);
        insts.extend(
            self.instructions(function)
                .map(|(address, inst)| Placed { address, inst })
                .filter(is_known),
        );
        let known = self
            .references
            .jumps_in(function.location()..function.at(function.end));
        let jump = |jump: &crate::Jump| Jump {
            from: jump.from.offset,
            to: if jump.to.section == function.section {
                jump.to.offset
            } else {
                u64::MAX
            },
        };
        let entry = if function.kernel.is_some() {
            Entry::Kernel
        } else {
            Entry::Called
        };
        wavesmith_flow::Function::new(insts, entry, &known.iter().map(jump).collect::<Vec<_>>())
    }

    /// A kernel's descriptor, or the same view of its `amd_kernel_code_t`.
    pub fn descriptor(&self, function: &Function) -> Option<KernelDescriptor> {
        let kernel = function.kernel?;
        Some(match kernel.descriptor_symbol {
            Some(_) => KernelDescriptor::from_bytes(self.bytes_at(kernel.descriptor)?, self.target),
            None => {
                KernelCode::from_bytes(self.bytes_at(kernel.descriptor)?, self.target).descriptor()
            }
        })
    }

    /// The records of all the image's note sections.
    pub fn notes(&self) -> impl Iterator<Item = Note<'_>> {
        let sections = self.image.sections.iter();
        sections
            .filter(|section| section.kind == SHT_NOTE)
            .flat_map(|section| Note::all(&section.data))
    }

    /// The runtime metadata in the image's notes, if it has any.
    pub fn metadata(&self) -> Result<Option<Metadata>, wavesmith_abi::Error> {
        Metadata::from_notes(&self.notes().collect::<Vec<_>>())
    }
}
