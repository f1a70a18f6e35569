//! The facts that `info` gives. Their field names are its JSON keys.

use std::borrow::Cow;

use serde::{Serialize, Serializer};

#[derive(Clone, Debug)]
pub struct Summary {
    pub object: Object,
    /// In the order of their code; then those that only the metadata has.
    pub kernels: Vec<Kernel>,
    /// Why part of the file could not be read.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Object {
    pub target: String,
    pub os: &'static str,
    pub code_object_version: Option<u8>,
    /// Loadable, not relocatable.
    pub linked: bool,
    pub code_size: u64,
    pub has_debug_info: bool,
    pub printf_formats: Vec<String>,
    pub kernel_count: usize,
    pub function_count: usize,
}

/// A kernel or a device function. What the file does not say is `None`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Kernel {
    pub name: String,
    pub demangled: String,
    pub is_kernel: bool,
    /// Its index among the program's functions, unless only the metadata has it.
    #[serde(skip)]
    pub function: Option<usize>,
    /// Of the first instruction; in a relocatable object, its offset in its section.
    pub address: Option<u64>,
    pub code_size: Option<u64>,
    pub instructions: Option<u64>,
    /// Bytes of its code that are no instruction of this GPU. The registers that they name are not counted.
    pub undecodable: u64,
    pub wave_size: Option<u64>,
    pub vgprs: Registers,
    /// `None` on a GPU without them.
    pub agprs: Option<Registers>,
    pub sgprs: Registers,
    /// It calls code that was not found, so it may use more registers than were counted.
    pub calls_unknown_code: bool,
    pub lds: Option<u64>,
    pub scratch: Option<u64>,
    pub dynamic_stack: bool,
    pub vgpr_spills: Option<u64>,
    pub sgpr_spills: Option<u64>,
    pub kernarg_size: Option<u64>,
    pub max_workgroup_size: Option<u64>,
    pub required_workgroup_size: Option<[u64; 3]>,
    pub occupancy: Option<Waves>,
    pub runtime_handle: Option<RuntimeHandle>,
    pub arguments: Vec<Argument>,
    pub initial_registers: Vec<InitialRegister>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loops: Option<Vec<Loop>>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Registers {
    /// One more than the highest number in the code and in all that it calls.
    pub used: Option<u32>,
    /// What the descriptor allocates.
    pub declared: Option<u32>,
    pub metadata: Option<u64>,
}

/// Occupancy in waves per SIMD, and what each resource would allow on its own.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Waves {
    pub waves: u32,
    pub max_waves: u32,
    pub limited_by: Option<&'static str>,
    pub by_vgprs: u32,
    pub by_sgprs: u32,
    pub by_lds: u32,
    pub by_workgroup_size: u32,
}

/// The variable through which other kernels enqueue this one.
#[derive(Clone, Debug, Serialize)]
pub struct RuntimeHandle {
    pub symbol: String,
    pub defined: bool,
    pub section: Option<String>,
    pub address: Option<u64>,
    pub size: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Argument {
    pub name: Option<String>,
    pub type_name: Option<String>,
    pub offset: u64,
    pub size: u64,
    pub kind: Cow<'static, str>,
    pub address_space: Option<Cow<'static, str>>,
    pub access: Option<Cow<'static, str>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct InitialRegister {
    /// Such as `s[0:1]`.
    pub registers: String,
    pub value: &'static str,
}

/// A loop, with those inside it counted in. It is listed directly before them.
#[derive(Clone, Debug, Serialize)]
pub struct Loop {
    /// The address that its back edges go to.
    pub header: u64,
    pub start: u64,
    pub end: u64,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The index of the enclosing loop.
    pub parent: Option<usize>,
    pub blocks: usize,
    pub instructions: u32,
    pub mix: Mix,
}

/// In JSON, a count for each kind of instruction that occurs.
#[derive(Clone, Copy, Debug)]
pub struct Mix(pub wavesmith_flow::Mix);

impl Serialize for Mix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(kind, count)| (kind.name(), count)))
    }
}
