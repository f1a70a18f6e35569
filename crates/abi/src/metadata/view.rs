//! One typed view of kernels and arguments over every generation of metadata.

use super::document::{Document, Id, Value};
use super::schema::{ACCESSES, KINDS, SPACES, V2_ACCESSES, V2_KINDS, V2_SPACES};
use super::yaml_read::{self, Dialect};
use super::{MAX_NESTING, kernel_list, msgpack, pal};
use crate::note::Payload;
use crate::{Error, Note, Result};
use std::borrow::Cow;

/// The generation of a metadata note.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `.amdgpu_runtime_metadata`.
    Runtime,
    /// The YAML of code object v2.
    V2,
    /// The MessagePack of code object v3 and later.
    Hsa,
    /// PAL's MessagePack. Each hardware stage counts as a kernel.
    Pal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    pub format: Format,
    /// The version of the metadata's own schema.
    pub version: Option<[u64; 2]>,
    pub target: Option<String>,
    pub printf: Vec<String>,
    pub kernels: Vec<Kernel>,
}

/// What the metadata says of one kernel. A fact that it does not state is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    pub name: String,
    /// The descriptor's symbol: `NAME.kd`, or `NAME@kd` in code object v2. Without one it is the name.
    pub symbol: String,
    pub args: Vec<Argument>,
    /// The symbol that the loader fills in so that other kernels can enqueue this one.
    pub runtime_handle: Option<String>,
    pub kernarg_size: Option<u64>,
    pub lds_size: Option<u64>,
    pub scratch_size: Option<u64>,
    pub wave_size: Option<u64>,
    /// The special registers are included.
    pub sgprs: Option<u64>,
    /// AGPRs are included where they share the file.
    pub vgprs: Option<u64>,
    pub agprs: Option<u64>,
    pub sgpr_spills: Option<u64>,
    pub vgpr_spills: Option<u64>,
    pub max_workgroup_size: Option<u64>,
    pub required_workgroup_size: Option<[u64; 3]>,
    pub uses_dynamic_stack: Option<bool>,
}

/// One kernel argument. The words are those of code object v3, whatever the generation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    pub name: Option<String>,
    pub type_name: Option<String>,
    /// Before code object v3 it follows from the sizes and alignments.
    pub offset: u64,
    pub size: u64,
    /// Such as `by_value`, `global_buffer` or `hidden_none`.
    pub kind: Cow<'static, str>,
    pub address_space: Option<Cow<'static, str>>,
    /// What the kernel does with the memory if that is stated, else what its type allows.
    pub access: Option<Cow<'static, str>>,
}

/// Reads a metadata note. Any other note gives `None`.
pub(super) fn parse<'a>(note: &'a Note) -> Result<Option<(Format, Document<'a>)>> {
    let format = match note.payload() {
        Some(Payload::MessagePack) => {
            let document = msgpack::read_prefix(&note.desc, MAX_NESTING)?;
            return Ok(Some((
                if pal::is_pal(&document) {
                    Format::Pal
                } else {
                    Format::Hsa
                },
                document,
            )));
        }
        Some(Payload::V2Metadata) => Format::V2,
        Some(Payload::RuntimeMetadata) => Format::Runtime,
        _ => return Ok(None),
    };
    let text = note
        .desc
        .split(|&byte| byte == 0)
        .next()
        .unwrap_or_default();
    match yaml_read::read(text, Dialect::Note, MAX_NESTING) {
        Ok((document, _)) => Ok(Some((format, document))),
        // The assembler lets such a note pass with a warning, so it must not make its file unreadable.
        Err(_) if format == Format::Runtime => Ok(None),
        Err(error) => {
            let line = memchr::memchr_iter(b'\n', &text[..error.at.unwrap_or(0)]).count() + 1;
            Err(Error::new(format!(
                "line {line} of the metadata note: {}",
                error.message
            )))
        }
    }
}

/// The maps that describe a kernel each.
pub(super) fn kernel_maps(format: Format, document: &Document) -> Vec<Id> {
    let list = match format {
        Format::Runtime => "amd.Kernels",
        Format::V2 => "Kernels",
        Format::Hsa => "amdhsa.kernels",
        Format::Pal => "amdpal.pipelines",
    };
    let items = document
        .get(document.root, list)
        .into_iter()
        .flat_map(|list| document.items(list));
    match format {
        Format::Pal => {
            let stages = items.filter_map(|pipeline| document.get(pipeline, ".hardware_stages"));
            stages
                .flat_map(|stages| document.entries(stages))
                .map(|(_, stage)| stage)
                .collect()
        }
        _ => items.collect(),
    }
}

/// All but the last of the kernels in a compiler's note, and the note without them.
fn split_kernels<'a>(note: &Note<'a>) -> Option<(Vec<Kernel>, Note<'a>)> {
    matches!(note.payload(), Some(Payload::MessagePack)).then_some(())?;
    let (mut kernels, mut repeated) = (Vec::new(), Vec::new());
    let rest = kernel_list::visit_earlier(&note.desc, |document, new_arguments| {
        if let Some(id) = new_arguments {
            repeated = Reader(document).arguments(id);
            document[id].value = Value::Empty;
        }
        let mut kernel = Reader(document).kernel(document.root);
        let is_left_out = |(_, value): (Id, Id)| document[value].value == Value::Empty;
        if document.entries(document.root).any(is_left_out) {
            kernel.args.clone_from(&repeated);
        }
        kernels.push(kernel);
        Some(())
    })?;
    let last = Note {
        desc: rest.into(),
        ..*note
    };
    // Any other is read whole, so that an error has its true place.
    matches!(parse(&last), Ok(Some((Format::Hsa, _)))).then_some(())?;
    Some((kernels, last))
}

impl Metadata {
    /// Reads the metadata among a file's notes, if there is any. The kernels of several notes are joined.
    ///
    /// It is not validated: a key of the wrong type counts as missing.
    pub fn from_notes(notes: &[Note]) -> Result<Option<Metadata>> {
        let mut found = None;
        for note in notes {
            let (earlier, last) = split_kernels(note).unzip();
            let Some((format, document)) = parse(last.as_ref().unwrap_or(note))? else {
                continue;
            };
            let metadata = found.get_or_insert(Metadata {
                format,
                version: None,
                target: None,
                printf: Vec::new(),
                kernels: Vec::new(),
            });
            let reader = Reader(&document);
            for (key, value) in reader.entries(document.root) {
                match key {
                    b"amdhsa.version" | b"amdpal.version" | b"Version" | b"amd.MDVersion" => {
                        metadata.version = reader.numbers(value)
                    }
                    b"amdhsa.target" => metadata.target = reader.string(value),
                    b"amdhsa.printf" | b"Printf" | b"amd.PrintfInfo" => {
                        metadata
                            .printf
                            .extend(document.items(value).filter_map(|item| reader.string(item)));
                    }
                    _ => {}
                }
            }
            metadata.kernels.extend(earlier.into_iter().flatten());
            metadata.kernels.extend(
                kernel_maps(format, &document)
                    .into_iter()
                    .map(|map| reader.kernel(map)),
            );
        }
        Ok(found)
    }
}

impl Kernel {
    /// The symbol of the kernel's code: its descriptor's symbol without `.kd` or `@kd`.
    pub fn entry_symbol(&self) -> &str {
        let symbol = &self.symbol;
        symbol
            .strip_suffix(".kd")
            .or_else(|| symbol.strip_suffix("@kd"))
            .unwrap_or(symbol)
    }
}

/// The generations use different keys for each fact, so one reader serves them all.
pub(super) struct Reader<'a>(pub &'a Document<'a>);

impl Reader<'_> {
    fn entries(&self, map: Id) -> impl Iterator<Item = (&[u8], Id)> {
        self.0
            .entries(map)
            .filter_map(|(key, value)| Some((self.0.text(key)?, value)))
    }

    fn string(&self, id: Id) -> Option<String> {
        self.0
            .text(id)
            .map(|text| wavesmith_object::name_text(text).into_owned())
    }

    fn numbers<const COUNT: usize>(&self, id: Id) -> Option<[u64; COUNT]> {
        let mut items = self.0.items(id);
        let mut numbers = [0; COUNT];
        for number in &mut numbers {
            *number = self.0.number(items.next()?)?;
        }
        Some(numbers)
    }

    /// A word in its current spelling, from that, from code object v2's or from its number.
    fn word(
        &self,
        id: Id,
        words: &'static [&'static str],
        old: &[&str],
    ) -> Option<Cow<'static, str>> {
        let find = |list: &[&str]| {
            list.iter()
                .position(|word| Some(word.as_bytes()) == self.0.text(id))
        };
        let index = find(words)
            .or_else(|| find(old))
            .or_else(|| usize::try_from(self.0.number(id)?).ok());
        match index.and_then(|index| words.get(index)) {
            Some(word) => Some(Cow::Borrowed(word)),
            None => self.string(id).map(Cow::Owned),
        }
    }

    pub fn kernel(&self, map: Id) -> Kernel {
        let mut kernel = Kernel::default();
        self.kernel_keys(map, &mut kernel, true);
        if kernel.symbol.is_empty() {
            kernel.symbol.clone_from(&kernel.name);
        }
        kernel
    }

    fn kernel_keys(&self, map: Id, kernel: &mut Kernel, outermost: bool) {
        // LLVM 5 stores the logarithms of the alignment and the wave size.
        let logarithmic = !outermost && self.0.get(map, "GroupSegmentFixedSize").is_none();
        for (key, value) in self.entries(map) {
            let number = || self.0.number(value);
            let power = || {
                number().and_then(|number| {
                    if logarithmic {
                        1u64.checked_shl(u32::try_from(number).ok()?)
                    } else {
                        Some(number)
                    }
                })
            };
            match key {
                b"Attrs" | b"CodeProps" if outermost => self.kernel_keys(value, kernel, false),
                b".name" | b"Name" | b"amd.KernelName" | b".entry_point_symbol" => {
                    kernel.name = self.string(value).unwrap_or_default()
                }
                b".entry_point" if kernel.name.is_empty() => {
                    kernel.name = self.string(value).unwrap_or_default()
                }
                b".symbol" | b"SymbolName" => {
                    kernel.symbol = self.string(value).unwrap_or_default()
                }
                b".args" | b"Args" | b"amd.Args" => kernel.args = self.arguments(value),
                b".device_enqueue_symbol" | b"RuntimeHandle" => {
                    kernel.runtime_handle = self.string(value)
                }
                b".kernarg_segment_size" | b"KernargSegmentSize" => kernel.kernarg_size = number(),
                b".group_segment_fixed_size"
                | b"GroupSegmentFixedSize"
                | b"WorkgroupGroupSegmentSize"
                | b".lds_size" => kernel.lds_size = number(),
                b".private_segment_fixed_size"
                | b"PrivateSegmentFixedSize"
                | b"WorkitemPrivateSegmentSize"
                | b".scratch_memory_size" => {
                    kernel.scratch_size = number();
                }
                b".wavefront_size" | b"WavefrontSize" => kernel.wave_size = power(),
                b".sgpr_count" | b"NumSGPRs" | b"WavefrontNumSGPRs" => kernel.sgprs = number(),
                b".vgpr_count" | b"NumVGPRs" | b"WorkitemNumVGPRs" => kernel.vgprs = number(),
                b".agpr_count" => kernel.agprs = number(),
                b".sgpr_spill_count" | b"NumSpilledSGPRs" => kernel.sgpr_spills = number(),
                b".vgpr_spill_count" | b"NumSpilledVGPRs" => kernel.vgpr_spills = number(),
                b".max_flat_workgroup_size" | b"MaxFlatWorkGroupSize" => {
                    kernel.max_workgroup_size = number()
                }
                b".reqd_workgroup_size" | b"ReqdWorkGroupSize" | b"amd.ReqdWorkGroupSize" => {
                    kernel.required_workgroup_size =
                        self.numbers(value).filter(|size| *size != [0; 3]);
                }
                b".uses_dynamic_stack" | b"IsDynamicCallStack" => {
                    kernel.uses_dynamic_stack = number().map(|flag| flag != 0)
                }
                _ => {}
            }
        }
        // Code object v2's assembler fills in a `CodeProps` of zeros when the source has none.
        if !outermost && kernel.wave_size == Some(0) {
            (
                kernel.kernarg_size,
                kernel.lds_size,
                kernel.scratch_size,
                kernel.wave_size,
            ) = (None, None, None, None);
        }
    }

    fn arguments(&self, list: Id) -> Vec<Argument> {
        let mut end = 0u64;
        let argument = |map| {
            let mut argument = Argument::default();
            for (key, value) in self.entries(map) {
                let number = || self.0.number(value).unwrap_or(0);
                let access = || {
                    self.word(value, ACCESSES, V2_ACCESSES)
                        .filter(|access| access != ACCESSES[0])
                };
                match key {
                    b".offset" => argument.offset = number(),
                    b"Align" | b"amd.ArgAlign" => {
                        argument.offset = end.checked_next_multiple_of(number()).unwrap_or(end)
                    }
                    b".size" | b"Size" | b"amd.ArgSize" => argument.size = number(),
                    b".value_kind" | b"ValueKind" | b"amd.ArgKind" => {
                        argument.kind = self.word(value, KINDS, V2_KINDS).unwrap_or_default()
                    }
                    b".address_space" | b"AddrSpaceQual" | b"amd.ArgAddrQual" => {
                        argument.address_space = self.word(value, SPACES, V2_SPACES)
                    }
                    b".name" | b"Name" | b"amd.ArgName" => argument.name = self.string(value),
                    b".type_name" | b"TypeName" | b"amd.ArgTypeName" => {
                        argument.type_name = self.string(value)
                    }
                    b".actual_access" | b"ActualAccQual" | b"amd.ArgActualAcc" => {
                        argument.access = access().or(argument.access)
                    }
                    b".access" | b"AccQual" | b"amd.ArgAccQual" => {
                        argument.access = argument.access.or_else(access)
                    }
                    _ => {}
                }
            }
            end = argument.offset.saturating_add(argument.size);
            argument
        };
        self.0.items(list).map(argument).collect()
    }
}
