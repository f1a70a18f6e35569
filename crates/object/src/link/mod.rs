//! The linker: joins images into one whose sections are output sections, and hands that to the writer.

mod archive;
mod boundaries;
mod collect;
mod exports;
mod per_input;
mod pieces;
mod sections;
mod symbols;

use crate::elf::*;
use crate::layout::Job;
use crate::layout::tags::with_soname;
use crate::write::lay_out;
use crate::{
    BuildId, Error, ErrorKind, FileKind, Header, Image, LayoutNotes, Relocation, RelocationTarget,
    Result, Section, SectionId, SymbolSection, build_id,
};
pub use archive::{ArchiveMember, archive_members, needed_members};
pub(crate) use boundaries::{define_boundaries, is_undefined_boundary};
pub use exports::VersionScript;
use sections::Homes;
use symbols::Resolved;

#[derive(Clone, Debug, Default)]
pub struct LinkOptions {
    /// Leave undefined symbols for the loader to resolve, as `ld.lld -shared` does, instead of refusing them.
    pub allow_undefined: bool,
    /// Write a file that the runtime refuses for its code object version, as lld does.
    pub allow_any_version: bool,
    /// Drop the loaded sections that no exported symbol leads to.
    pub gc_sections: bool,
    pub strip: Strip,
    /// Leave the symbols that are local in their inputs out of the symbol table.
    pub discard_locals: bool,
    pub build_id: Option<BuildId>,
    /// The name in the dynamic tag `SONAME`.
    pub soname: Option<String>,
}

/// What to leave out of a linked file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Strip {
    /// Nothing.
    #[default]
    Nothing,
    /// The debug information.
    Debug,
    /// That and the symbol table. The table of exported symbols stays.
    All,
}

/// One object to link, with the name that messages call it by.
#[derive(Clone, Copy, Debug)]
pub struct LinkInput<'a> {
    pub name: &'a str,
    pub image: &'a Image<'a>,
}

impl LinkInput<'_> {
    /// A place in this input, for a message.
    fn describe(&self, section: SectionId, offset: u64) -> String {
        let place = format!("{}+{offset:#x}", self.image.section(section).name);
        if self.name.is_empty() {
            place
        } else {
            format!("{} ({place})", self.name)
        }
    }
}

/// Links relocatable objects into a loadable code object.
pub fn link(inputs: &[LinkInput], options: &LinkOptions) -> Result<Vec<u8>> {
    let notes = LayoutNotes {
        tags: options
            .soname
            .as_deref()
            .map(with_soname)
            .unwrap_or_default(),
        ..LayoutNotes::default()
    };
    link_with(inputs, options, &notes)
}

/// Links an image alone. Without the notes of a whole file, it may still have pins.
pub(crate) fn link_image(image: &Image, options: &LinkOptions) -> Result<Vec<u8>> {
    link_with(&[LinkInput { name: "", image }], options, &image.notes)
}

fn link_with(inputs: &[LinkInput], options: &LinkOptions, notes: &LayoutNotes) -> Result<Vec<u8>> {
    let mut output = Image::new(joined_header(inputs)?);
    let homes = Homes::new(inputs, options, &mut output)?;
    let keep_labels = !(notes.pins.is_empty() && notes.orders.is_empty());
    let resolved = Resolved::new(inputs, &homes, keep_labels, &mut output)?;
    define_boundaries(&mut output, |_| true);
    move_relocations(inputs, &homes, &resolved, options, &mut output)?;
    allocate_commons(&mut output);
    trim_symbols(&mut output, options);
    (output.sections).extend(options.build_id.as_ref().map(BuildId::section));
    let job = Job {
        omits_symtab: options.strip == Strip::All,
        allow_undefined: options.allow_undefined,
        files: &resolved.files,
        ..Job::new(&output, FileKind::Loadable, notes)
    };
    let mut file = lay_out(job).map_err(|error| {
        let origin = homes.origins(inputs);
        error.relocate(|section, offset| {
            let (input, section, offset) = origin(section, offset)?;
            Some((inputs[input].name, section, offset))
        })
    })?;
    job.check_version(&file, options)?;
    if let Some(BuildId::Hash(_)) = options.build_id {
        build_id::renew(&mut file, None)?;
    }
    Ok(file)
}

/// Leaves out the symbols that the options drop, and the undefined ones that only dropped sections named.
fn trim_symbols(output: &mut Image, options: &LinkOptions) {
    let mut is_used = vec![!options.gc_sections; output.symbols.len()];
    for section in output
        .sections
        .iter()
        .filter(|it| options.gc_sections && it.is_loaded())
    {
        let symbols = section
            .relocations
            .iter()
            .filter_map(|it| it.target.symbol());
        symbols.for_each(|id| is_used[id.index()] = true);
    }
    for (symbol, is_used) in output.symbols.iter_mut().zip(is_used) {
        if symbol.place == SymbolSection::Undefined && !is_used {
            // Debug information may still name it, and then gets the address 0.
            (symbol.place, symbol.temporary) = (SymbolSection::Absolute, true);
        }
        symbol.temporary |= options.discard_locals && symbol.is_local();
    }
}

fn joined_header(inputs: &[LinkInput]) -> Result<Header> {
    let (first, rest) = inputs
        .split_first()
        .ok_or_else(|| Error::new(ErrorKind::Foreign, "there is nothing to link"))?;
    let mut header = first.image.header;
    for input in rest {
        header = header.joined(input.image.header).ok_or_else(|| {
            let other = inputs
                .iter()
                .find(|other| other.image.header.joined(input.image.header).is_none())
                .unwrap_or(first);
            let message = format!(
                "{} is for {}, but {} is for {}",
                input.name, input.image.header, other.name, other.image.header
            );
            Error::new(
                ErrorKind::MixedTargets,
                format!("{message}; a code object has one target"),
            )
        })?;
    }
    Ok(header)
}

fn move_relocations(
    inputs: &[LinkInput],
    homes: &Homes,
    resolved: &Resolved,
    options: &LinkOptions,
    output: &mut Image,
) -> Result<()> {
    let mut errors = Vec::new();
    let mut reported = vec![false; output.symbols.len()];
    for (number, input) in inputs.iter().enumerate() {
        for (id, section) in input.image.sections_by_id() {
            for relocation in &section.relocations {
                let Some((home, offset)) = homes.locate(number, id, relocation.offset) else {
                    continue;
                };
                let place = || input.describe(id, relocation.offset);
                let (target, addend) = match resolved.target(input.image, number, homes, relocation)
                {
                    Some(target) => target,
                    // Debug information about dropped code points nowhere. Two zeros would end a list.
                    None if !section.is_loaded() => (
                        RelocationTarget::None,
                        i64::from(matches!(&*section.name, ".debug_loc" | ".debug_ranges")),
                    ),
                    None => {
                        let name = relocation
                            .target
                            .symbol()
                            .map_or("a section", |symbol| &input.image.symbol(symbol).name);
                        let message = format!(
                            "{} refers to `{name}`, which is not part of the output",
                            place()
                        );
                        errors.push(
                            Error::new(ErrorKind::Relocation, message).at(id, relocation.offset),
                        );
                        continue;
                    }
                };
                if let Some((symbol, index)) =
                    target.symbol().map(|id| (output.symbol(id), id.index()))
                    && symbol.place == SymbolSection::Undefined
                    && symbol.binding != STB_WEAK
                    && section.is_loaded()
                    && (!options.allow_undefined
                        || symbol.visibility != STV_DEFAULT
                        || symbol.temporary)
                    && !std::mem::replace(&mut reported[index], true)
                {
                    errors.push(Error::undefined(&symbol.name, &place()).at(id, relocation.offset));
                }
                output.section_mut(home).relocations.push(Relocation {
                    offset,
                    target,
                    addend,
                    ..*relocation
                });
            }
        }
    }
    Error::all(errors)
}

/// Gives each common symbol its room in `.bss`.
pub(crate) fn allocate_commons(image: &mut Image) {
    let mut found = None;
    for index in 0..image.symbols.len() {
        if image.symbols[index].place != SymbolSection::Common {
            continue;
        }
        let id = *found.get_or_insert_with(|| {
            let existing = image
                .sections_by_id()
                .find(|(_, section)| section.name == ".bss" && section.kind == SHT_NOBITS)
                .map(|(id, _)| id);
            existing.unwrap_or_else(|| {
                image.add_section(Section::new(".bss", SHT_NOBITS, SHF_ALLOC | SHF_WRITE))
            })
        });
        let (section, symbol) = (&mut image.sections[id.index()], &mut image.symbols[index]);
        let align = symbol.value.max(1);
        symbol.place = SymbolSection::Section(id);
        symbol.value = section
            .nobits_size
            .checked_next_multiple_of(align)
            .unwrap_or(u64::MAX);
        section.nobits_size = symbol.value.saturating_add(symbol.size);
        section.align = section.align.max(align);
    }
}
