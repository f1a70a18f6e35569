//! Takes a file apart into an image whose notes make the writer give the same bytes.
//!
//! The writer's own phases run on the image one after the other, and each wrong prediction becomes a note. At the end
//! the file is written and compared; if it differs, it is kept verbatim instead.

mod dynamic;
mod fit_places;
mod fit_sections;
mod fit_symbols;
mod sayable;

use std::borrow::Cow;

use crate::elf::*;
use crate::layout::roles::Keys;
use crate::layout::{Job, Plan};
use crate::load::Loaded;
use crate::notes::Frozen;
use crate::{
    ElfFile, ElfSection, Error, FileKind, Header, Image, LayoutNotes, Result, Section, Symbol,
    SymbolId, debug, guards, verbatim,
};
pub(crate) use sayable::make_sayable;

/// A slot of the global offset table of a lifted file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GotSlot {
    pub address: u64,
    pub symbol: SymbolId,
}

/// A file taken apart, with the addresses that it had.
#[derive(Clone, Debug)]
pub struct Lifted<'a> {
    /// Symbol names are unique and printable, and values are offsets in their sections.
    pub image: Image<'a>,
    pub kind: FileKind,
    /// The address of each of the image's sections; zero in a relocatable object.
    pub addresses: Vec<u64>,
    /// The index in the file of each of the image's sections; zero for bytes that were in no section.
    pub indices: Vec<u32>,
    /// By ascending address.
    pub got: Vec<GotSlot>,
}

/// Why the layout cannot reproduce a file.
struct Failure(String);

impl From<&str> for Failure {
    fn from(reason: &str) -> Self {
        Self(reason.to_owned())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

/// Takes any code object apart, borrowing its contents. Only a file that [`ElfFile::parse`] refuses is an error.
pub fn lift(bytes: &[u8]) -> Result<Lifted<'_>> {
    let file = ElfFile::parse(bytes)?;
    Ok(lift_with_layout(&file).unwrap_or_else(|Failure(reason)| verbatim::lift(&file, &reason)))
}

/// A quicker [`lift`] for an image that will not be written: it has no notes, and names are as in the file.
pub fn lift_for_reading(bytes: &[u8]) -> Result<Lifted<'_>> {
    let file = ElfFile::parse(bytes)?;
    let read = || {
        let mut loaded = Loaded::new(&file)?;
        let got = dynamic::recover(&file, &mut loaded, &mut LayoutNotes::default())?;
        let Image {
            sections, symbols, ..
        } = &mut loaded.image;
        sections.iter_mut().for_each(|section| {
            section
                .relocations
                .sort_by_key(|relocation| relocation.offset)
        });
        for symbol in symbols.iter_mut().filter(|symbol| {
            symbol
                .section()
                .is_some_and(|id| symbol.value > sections[id.index()].size())
        }) {
            symbol.place = crate::Place::Absolute;
        }
        Ok::<_, Failure>(Lifted {
            kind: file.file_kind(),
            addresses: loaded.addresses(&file),
            indices: loaded.origins,
            image: loaded.image,
            got,
        })
    };
    Ok(read()
        .ok()
        .filter(|_| !file.sections.is_empty())
        .unwrap_or_else(|| verbatim::lift(&file, "its tables cannot be read")))
}

/// A file, and the image that is being fitted to it.
struct Fitting<'f, 'a> {
    file: &'f ElfFile<'a>,
    loaded: &'f Loaded<'a>,
    kind: FileKind,
    /// The offset in the file of each section that stands for bytes outside the file's sections.
    strays: &'f [(crate::SectionId, u64)],
}

type Step<F> = fn(&F, &Plan, &mut LayoutNotes) -> Result<(), Failure>;

impl Fitting<'_, '_> {
    fn job<'j>(&'j self, notes: &'j LayoutNotes) -> Job<'j> {
        Job::new(&self.loaded.image, self.kind, notes)
    }

    /// Runs two steps, each of which reads a plan made with the notes so far and adds to them.
    fn steps(
        &self,
        notes: &mut LayoutNotes,
        make: fn(Job) -> Result<Plan>,
        steps: [Step<Self>; 2],
    ) -> Result<(), Failure> {
        let before = notes.clone();
        let plan = make(self.job(&before))?;
        steps[0](self, &plan, notes)?;
        if *notes == before {
            return steps[1](self, &plan, notes);
        }
        drop(plan);
        steps[1](self, &make(self.job(&notes.clone()))?, notes)
    }

    fn fit_fields(&self, plan: &Plan, notes: &mut LayoutNotes) -> Result<(), Failure> {
        self.fit_section_headers(plan, notes)?;
        self.fit_symbol_fields(plan, notes)?;
        self.fit_tags(plan, notes)
    }

    /// Fails unless the plan gives the file.
    fn compare(&self, plan: &Plan, _: &mut LayoutNotes) -> Result<(), Failure> {
        let (file, placement) = (self.file, plan.place()?);
        if placement.size != file.bytes.len() as u64 {
            return Err("its size is not the one that its sections add up to".into());
        }
        let Some(at) = plan.first_difference(&placement, file.bytes)? else {
            return Ok(());
        };
        let holds_it =
            |section: &&ElfSection| at.wrapping_sub(section.offset) < section.data.len() as u64;
        Err(Failure(match file.sections.iter().find(holds_it) {
            Some(section) => format!(
                "section {} is not as the writer would make it",
                section.name
            ),
            None => format!("the header at offset {at:#x} is not as the writer would make it"),
        }))
    }
}

fn lift_with_layout<'a>(file: &ElfFile<'a>) -> Result<Lifted<'a>, Failure> {
    if file.sections.is_empty() {
        return Err("it has no section table".into());
    }
    let kind = file.file_kind();
    let mut notes = LayoutNotes {
        kind: Some(kind),
        ..LayoutNotes::default()
    };
    let mut loaded = Loaded::new(file)?;
    let mut addresses = loaded.addresses(file);
    let mut frozen = obstacle(file, &loaded);
    let strays = add_strays(file, &mut loaded.image, &mut notes)?;
    addresses.resize(loaded.image.sections.len(), 0);
    make_sayable(&mut loaded.image);
    loaded.image.sections.iter_mut().for_each(|section| {
        section
            .relocations
            .sort_by_key(|relocation| relocation.offset)
    });
    note_kernel_visibility(&loaded.image, &mut notes);
    let got = dynamic::recover(file, &mut loaded, &mut notes)?;
    sayable::check_references(&loaded.image, &got)?;
    note_header(file, &mut loaded, &mut notes);
    if let Some(relocations) = file
        .sections
        .iter()
        .find(|section| matches!(section.kind, SHT_RELA | SHT_REL))
        .filter(|_| file.is_relocatable())
    {
        notes.style.rela = Some(relocations.kind == SHT_RELA)
            .filter(|&rela| rela != Job::new(&loaded.image, kind, &notes).rela());
    }
    let keys = Keys::new(&loaded.image, Job::new(&loaded.image, kind, &notes).rela());
    notes.section_order = loaded.roles[1..]
        .iter()
        .map(|&role| keys.of(role).into_owned())
        .collect();

    let fitting = Fitting {
        file,
        loaded: &loaded,
        kind,
        strays: &strays,
    };
    fitting.note_made_symbols(&keys, &mut notes);
    fitting.steps(
        &mut notes,
        |job| Plan::outline(job),
        [Fitting::fit_fields, Fitting::fit_orders_and_strings],
    )?;
    fitting.steps(
        &mut notes,
        |job| Plan::new(job),
        [Fitting::fit_places, Fitting::compare],
    )?;

    let mut image = loaded.image;
    if frozen.is_none() {
        frozen = debug::mark(&mut image, kind, &addresses, &mut notes).err();
    }
    notes.frozen = frozen.map(|reason| Frozen {
        fingerprint: guards::fingerprint(&image),
        reason,
    });
    image.notes = notes;
    let mut indices = loaded.origins;
    indices.resize(image.sections.len(), 0);
    Ok(Lifted {
        image,
        kind,
        addresses,
        indices,
        got,
    })
}

/// Something in the file that holds addresses or symbol numbers in a form that the writer does not keep right.
fn obstacle(file: &ElfFile, loaded: &Loaded) -> Option<String> {
    const SHT_RELR: u32 = 19;
    const PACKED_RELOCATIONS: [u32; 4] = [0x4000_0014, 0x6000_0001, 0x6000_0002, 0x6fff_ff00];
    const VERSION_TABLES: std::ops::RangeInclusive<u32> = 0x6fff_fffd..=0x6fff_ffff;
    let is_table = |kind| {
        matches!(
            kind,
            SHT_RELA | SHT_REL | SHT_RELR | SHT_SYMTAB | SHT_DYNSYM | SHT_GROUP
        ) || PACKED_RELOCATIONS.contains(&kind)
            || VERSION_TABLES.contains(&kind)
    };
    for section in loaded
        .origins
        .iter()
        .map(|&index| &file.sections[index as usize])
        .filter(|section| !section.data.is_empty())
    {
        let holds_addresses = matches!(
            &*section.name,
            ".eh_frame_hdr" | ".gdb_index" | ".stack_sizes"
        ) && !file.is_relocatable();
        if section.flags & SHF_COMPRESSED != 0 || section.name.starts_with(".zdebug") {
            return Some(format!(
                "its section {} is compressed, and so cannot follow the code",
                section.name
            ));
        } else if is_table(section.kind) || holds_addresses || section.name == ".llvm_bb_addr_map" {
            return Some(format!(
                "its section {} refers to places or symbols, and is kept as bytes",
                section.name
            ));
        }
    }
    let runs_unrelocated = file.kind == ET_EXEC
        && loaded.image.sections.iter().any(|section| {
            section.is_loaded() && section.flags & SHF_WRITE != 0 && !section.data.is_empty()
        });
    runs_unrelocated.then(|| {
        "it is linked for a fixed address, so pointers in its data cannot be told from numbers"
            .to_owned()
    })
}

/// Makes a section of each stretch that lies outside all sections and tables and is not mere padding.
fn add_strays<'a>(
    file: &ElfFile<'a>,
    image: &mut Image<'a>,
    notes: &mut LayoutNotes,
) -> Result<Vec<(crate::SectionId, u64)>, Failure> {
    let sections = file
        .sections
        .iter()
        .filter(|section| !section.data.is_empty())
        .map(|section| (section.offset as usize, section.data.len()));
    let mut used: Vec<(usize, usize)> = sections
        .chain([(file.record.section_table as usize, 64 * file.sections.len())])
        .collect();
    used.sort_unstable();
    let mut strays = Vec::new();
    let mut end = 64 + 56 * file.segments.len();
    for (start, size) in used.into_iter().chain([(file.bytes.len(), 0)]) {
        let bytes = file.bytes.get(end..start).ok_or("its sections overlap")?;
        let is_trailer = size == 0 && !bytes.is_empty();
        if is_trailer || bytes.iter().any(|&byte| byte != 0) {
            let name = if is_trailer {
                ".trailing_bytes".to_owned()
            } else {
                format!(".stray_bytes_{:04}", strays.len())
            };
            if image.find_section(&name).is_some() {
                return Err("it has bytes outside its sections".into());
            }
            notes.section_mut(&name).header = Some(false);
            strays.push((
                image.add_section(Section {
                    data: Cow::Borrowed(bytes),
                    ..Section::new(name, SHT_PROGBITS, 0)
                }),
                end as u64,
            ));
        }
        end = start + size;
    }
    Ok(strays)
}

/// `.amdhsa_kernel` makes a kernel of default visibility protected, and no directive undoes that.
fn note_kernel_visibility(image: &Image, notes: &mut LayoutNotes) {
    let kernels: foldhash::HashSet<&str> = image
        .symbols
        .iter()
        .filter_map(|symbol| symbol.name.strip_suffix(".kd"))
        .collect();
    for symbol in image
        .symbols
        .iter()
        .filter(|symbol| symbol.visibility == STV_DEFAULT && kernels.contains(&*symbol.name))
    {
        notes.symbol_mut(&symbol.name).other = Some(STV_DEFAULT);
    }
}

/// Notes the fields of the file header that a target id and a code object version do not determine.
fn note_header(file: &ElfFile, loaded: &mut Loaded, notes: &mut LayoutNotes) {
    let (header, record, note) = (file.header, &file.record, &mut notes.header);
    let known_os = matches!(
        header.os_abi,
        ELFOSABI_NONE | ELFOSABI_AMDGPU_HSA | ELFOSABI_AMDGPU_PAL | ELFOSABI_AMDGPU_MESA3D
    );
    let version = header
        .code_object_version()
        .unwrap_or(0)
        .min(Header::LATEST_VERSION);
    let said = header
        .target()
        .map(|target| Header::new(&target, header.os_abi, version));
    note.os_abi = Some(header.os_abi).filter(|_| !known_os);
    note.abi_version =
        Some(record.abi_version).filter(|&actual| actual != u64::from(version.saturating_sub(2)));
    note.flags = Some(header.flags).filter(|&actual| said.is_none_or(|said| said.flags != actual));
    note.kind = Some(record.kind).filter(|kind| !matches!(*kind, ET_REL | ET_DYN));
    note.version = Some(record.version).filter(|&version| version != 1);
    if file.segments.is_empty() {
        note.segment_table = Some(record.segment_table).filter(|&offset| offset != 0);
        note.segment_size = Some(record.segment_size).filter(|&size| size != 0);
    }
    let entry = file
        .section_at(record.entry)
        .filter(|_| record.entry != 0 && !file.is_relocatable());
    match entry.and_then(|section| {
        Some((
            loaded.content(section.index)?,
            record.entry - section.address,
        ))
    }) {
        Some((section, offset)) => {
            loaded
                .image
                .add_symbol(Symbol::label(".Lentry", section, offset));
            note.entry = Some(".Lentry".to_owned());
        }
        None => note.entry_address = Some(record.entry).filter(|&entry| entry != 0),
    }
}

/// `actual`, if the prediction is wrong.
fn differing<T: PartialEq>(predicted: T, actual: T) -> Option<T> {
    (predicted != actual).then_some(actual)
}
