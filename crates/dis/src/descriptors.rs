//! Kernel descriptors as `.amdhsa_kernel` blocks, where a block gives back the same bytes and symbols.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::labels::Label;
use crate::names::{LabelKind, Names};
use crate::text::Text;
use crate::{Listing, symbols};
use wavesmith_abi::KernelDescriptor;
use wavesmith_object::elf::{STB_WEAK, STT_OBJECT, STV_DEFAULT};
use wavesmith_object::{FileKind, RelocationKind, RelocationTarget, Symbol, SymbolId};
use wavesmith_program::{Descriptor, Function, Location, Program};

pub(crate) const SIZE: u64 = 64;
const PREFETCH_DIRECTIVE: &[u8] = b".amdhsa_inst_pref_size ";
/// The unit of the prefetch size.
const CACHE_LINE: u64 = 128;

pub(crate) struct Block {
    kernel: SymbolId,
    /// The lines between the opening and the closing directive.
    fields: Arc<[u8]>,
}

/// The lines of the descriptors so far, by their bytes without the entry offset. Many kernels have the same.
type Printed = HashMap<[u8; SIZE as usize], Arc<[u8]>>;

pub(crate) struct Entry {
    pub descriptor: Descriptor,
    /// The block, or why there is none.
    pub block: Result<Block, String>,
}

#[derive(Default)]
pub(crate) struct Descriptors {
    /// In order.
    entries: Vec<Entry>,
    defined: HashSet<SymbolId>,
    made_protected: HashSet<SymbolId>,
}

impl Descriptors {
    pub fn new(program: &Program, names: &Names, version: Option<u8>) -> Descriptors {
        let (mut all, mut printed) = (Descriptors::default(), Printed::default());
        for &descriptor in program.descriptors() {
            if all.entries.last().is_some_and(|last| {
                last.descriptor
                    .at
                    .with_offset(last.descriptor.at.offset + SIZE)
                    > descriptor.at
            }) {
                continue;
            }
            let block = block(program, names, &descriptor, version, &mut printed);
            if let Ok(block) = &block {
                all.defined.insert(descriptor.symbol);
                // The block gives the descriptor the kernel's visibility, and only then makes a default kernel protected.
                if program.image().symbol(descriptor.symbol).visibility == STV_DEFAULT {
                    all.made_protected.insert(block.kernel);
                }
            }
            all.entries.push(Entry { descriptor, block });
        }
        all
    }

    /// Whether a block defines this symbol.
    pub fn defines(&self, symbol: SymbolId) -> bool {
        self.defined.contains(&symbol)
    }

    pub fn sets_visibility_of(&self, kernel: SymbolId) -> bool {
        self.made_protected.contains(&kernel)
    }

    /// The descriptors that start at a location or later.
    pub fn from(&self, at: Location) -> &[Entry] {
        &self.entries[self
            .entries
            .partition_point(|entry| entry.descriptor.at < at)..]
    }

    /// Whether a block stands for the byte at a location.
    pub fn covers(&self, at: Location) -> bool {
        let first = self
            .from(at.with_offset(at.offset.saturating_sub(SIZE - 1)))
            .first();
        first.is_some_and(|entry| entry.descriptor.at <= at && entry.block.is_ok())
    }

    /// The ends of the kernels whose prefetch sizes follow their lengths.
    pub fn labels(&self, program: &Program, labels: &mut Vec<Label>) {
        for entry in self.entries.iter().filter(|entry| entry.block.is_ok()) {
            labels.extend(
                prefetched(program, &entry.descriptor)
                    .map(|(function, _)| Label::made(LabelKind::End, function.at(function.end))),
            );
        }
    }
}

fn decode(program: &Program, descriptor: &Descriptor) -> Option<KernelDescriptor> {
    Some(KernelDescriptor::from_bytes(
        program.bytes_at(descriptor.at)?,
        program.target(),
    ))
}

fn block(
    program: &Program,
    names: &Names,
    descriptor: &Descriptor,
    version: Option<u8>,
    printed: &mut Printed,
) -> Result<Block, String> {
    let version = version
        .filter(|&version| version >= 3)
        .ok_or("only code object v3 and later for HSA have the directive")?;
    let settings = decode(program, descriptor).ok_or("it is cut short")?;
    let mut key = settings.to_bytes();
    key[KernelDescriptor::ENTRY_OFFSET..][..8].fill(0);
    let fields = match printed.get(&key) {
        Some(fields) => fields.clone(),
        None => {
            let mut lines = Vec::with_capacity(2048);
            (settings.print(version, &mut lines)).map_err(|error| error.message)?;
            printed.entry(key).or_insert(lines.into()).clone()
        }
    };
    let symbol = program.image().symbol(descriptor.symbol);
    if symbol.size != SIZE
        || symbol.kind != STT_OBJECT
        || !descriptor.at.offset.is_multiple_of(SIZE)
    {
        return Err("its symbol is not an object of 64 bytes at a multiple of 64".into());
    }
    let kernel = kernel_symbol(program, names, descriptor)
        .ok_or("its entry offset does not lead to the symbol of its name")?;
    // The block binds the descriptor as the kernel is bound, and only `.weak` may change that.
    if symbol.binding != STB_WEAK && symbol.binding != program.image().symbol(kernel).binding {
        return Err("its symbol is not bound as its kernel's is".into());
    }
    Ok(Block { kernel, fields })
}

/// The symbol that `.amdhsa_kernel NAME` would take the entry from, if that gives what the file has.
fn kernel_symbol(program: &Program, names: &Names, descriptor: &Descriptor) -> Option<SymbolId> {
    let (image, at, field) = (program.image(), descriptor.at, descriptor.entry_field());
    let name = image.symbol(descriptor.symbol).name.strip_suffix(".kd")?;
    let at_entry = || {
        names
            .symbols_at(descriptor.entry?)
            .find(|&id| image.symbol(id).name == name)
    };
    match program.relocations_in(at.section, at.offset..at.offset + SIZE) {
        [] if program.is_linked() => at_entry(),
        [only]
            if only.offset == field.offset
                && only.kind == RelocationKind::REL64
                && program.bytes_at(field) == Some(&[0; 8]) =>
        {
            // With the notes of a relocatable object, the block reaches a local kernel through its section.
            let by_section = |kernel: &Symbol| {
                kernel.is_local()
                    && kernel.section().is_some()
                    && image.notes.file_kind() == Some(FileKind::Relocatable)
            };
            match only.target {
                RelocationTarget::Symbol(id) if by_section(image.symbol(id)) => None,
                RelocationTarget::Symbol(id) => (image.symbol(id).name == name
                    && only.addend == (field.offset - at.offset) as i64)
                    .then_some(id),
                _ => at_entry().filter(|&id| image.symbol(id).is_local()),
            }
        }
        _ => None,
    }
}

/// The kernel of a descriptor that asks for a prefetch, and the size of that.
fn prefetched<'a>(program: &'a Program, descriptor: &Descriptor) -> Option<(&'a Function, u64)> {
    let size = decode(program, descriptor)?
        .prefetch_size()
        .filter(|&size| size > 0)?;
    Some((
        &program.functions()[program.function_at(descriptor.entry?)?],
        size.into(),
    ))
}

impl Listing<'_> {
    pub(crate) fn put_block(&self, descriptor: &Descriptor, block: &Block, out: &mut Vec<u8>) {
        let image = self.program.image();
        let (kernel, own) = (image.symbol(block.kernel), image.symbol(descriptor.symbol));
        // The block copies what has been said of the kernel so far.
        match kernel.section() {
            None => symbols::put_attributes(self, block.kernel, out),
            Some(section)
                if self.comes_before(Location::new(section, kernel.value), descriptor.at) => {}
            Some(_) => {
                symbols::put_binding(kernel, out);
                if !self.descriptors.sets_visibility_of(block.kernel) {
                    symbols::put_visibility(kernel, out);
                }
            }
        }
        out.put("\t.amdhsa_kernel ").name(&kernel.name).put("\n");
        let directive = prefetched(self.program, descriptor)
            .filter(|_| !self.options.portable)
            .and_then(|prefetch| {
                let start = block
                    .fields
                    .windows(PREFETCH_DIRECTIVE.len())
                    .position(|text| text == PREFETCH_DIRECTIVE)?;
                Some((start + PREFETCH_DIRECTIVE.len(), prefetch))
            });
        match directive {
            Some((value, (function, size))) => {
                let digits = block.fields[value..]
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphanumeric())
                    .count();
                self.put_prefetch_size(
                    function,
                    &kernel.name,
                    size,
                    out.put(&block.fields[..value]),
                );
                out.put(&block.fields[value + digits..])
            }
            None => out.put(&block.fields),
        };
        out.put("\t.end_amdhsa_kernel\n");
        if own.binding != kernel.binding {
            symbols::put_binding(own, out);
        }
        if own.visibility != kernel.visibility {
            symbols::put_visibility(own, out);
        }
        if self.descriptors.sets_visibility_of(block.kernel)
            && kernel.visibility != wavesmith_object::elf::STV_PROTECTED
        {
            symbols::put_visibility(kernel, out);
        }
    }

    /// The size as the kernel's length in cache lines, plus whatever its producer reckoned differently.
    fn put_prefetch_size(&self, function: &Function, kernel: &str, size: u64, out: &mut Vec<u8>) {
        let largest = (1 << self.program.target().processor.facts.prefetch_bits) - 1;
        let lines = (function.end - function.start).div_ceil(CACHE_LINE);
        let difference = if size == largest && lines > largest {
            0
        } else {
            size as i64 - lines as i64
        };
        out.put("min(")
            .decimal(largest)
            .put(if difference < 0 { ", max(1, (" } else { ", (" });
        self.names
            .put_label(LabelKind::End, function.at(function.end), out);
        out.put("-")
            .name(kernel)
            .put("+127)/128")
            .addend(difference)
            .put(if difference < 0 { "))" } else { ")" });
    }
}
