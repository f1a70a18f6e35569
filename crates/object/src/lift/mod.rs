//! Takes a file apart into an image whose notes make the writer give the same bytes.
//!
//! The writer's own phases run on the image one after the other, and each wrong prediction becomes a note. At the end
//! the file is written and compared; if it differs, it is kept verbatim instead.

mod addresses;
mod dynamic;
mod header;
mod normalize;
mod obstacles;
mod placement;
mod sections;
mod strays;
mod symbols;

use crate::elf::*;
use crate::layout::roles::Keys;
use crate::layout::{Job, Plan};
use crate::link::is_undefined_boundary;
use crate::load::Loaded;
use crate::notes::{Frozen, SymbolNote};
use crate::{
    ElfFile, ElfSection, Error, FileKind, Image, LayoutNotes, Result, SymbolId, build_id, debug,
    guards, verbatim,
};
pub(crate) use normalize::normalize;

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
        sort_relocations(&mut loaded.image);
        let Image {
            sections, symbols, ..
        } = &mut loaded.image;
        for symbol in symbols.iter_mut().filter(|symbol| {
            symbol
                .section()
                .is_some_and(|id| symbol.value > sections[id.index()].size())
        }) {
            symbol.place = crate::SymbolSection::Absolute;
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

/// Compares a file with what the writer would make of its image, and notes the differences.
struct Comparison<'f, 'a> {
    file: &'f ElfFile<'a>,
    loaded: &'f Loaded<'a>,
    kind: FileKind,
    /// The offset in the file of each section that stands for bytes outside the file's sections.
    strays: &'f [(crate::SectionId, u64)],
}

impl Comparison<'_, '_> {
    fn job<'j>(&'j self, notes: &'j LayoutNotes) -> Job<'j> {
        Job::new(&self.loaded.image, self.kind, notes)
    }

    /// Each step reads a plan made with the notes so far, and adds to them. A plan is made anew only if they have grown.
    fn note_layout(&self, notes: &mut LayoutNotes) -> Result<(), Failure> {
        let (first, with_fields);
        first = notes.clone();
        let mut outline = Plan::outline(self.job(&first))?;
        self.note_fields(&outline, notes)?;
        if *notes != first {
            drop(outline);
            with_fields = notes.clone();
            outline = Plan::outline(self.job(&with_fields))?;
        }
        let predicted = self.note_orders_and_strings(&outline, notes)?;
        let with_orders = notes.clone();
        let plan = outline.complete(self.job(&with_orders), predicted)?;
        self.note_placement(&plan, notes)?;
        if *notes == with_orders {
            return self.compare(&plan);
        }
        drop(plan);
        self.compare(&Plan::new(self.job(notes))?)
    }

    fn note_fields(&self, plan: &Plan, notes: &mut LayoutNotes) -> Result<(), Failure> {
        self.note_section_headers(plan, notes)?;
        self.note_symbol_fields(plan, notes)?;
        self.note_tags(plan, notes)
    }

    /// Fails unless the plan gives the file.
    fn compare(&self, plan: &Plan) -> Result<(), Failure> {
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
    obstacles::note_strictness(file, &mut notes);
    let mut loaded = Loaded::new(file)?;
    let mut addresses = loaded.addresses(file);
    let mut frozen = obstacles::obstacle(file, &loaded);
    let strays = strays::add_strays(file, &mut loaded.image, &mut notes)?;
    addresses.resize(loaded.image.sections.len(), 0);
    normalize(&mut loaded.image);
    note_kernel_visibility(&loaded.image, &mut notes);
    let got = dynamic::recover(file, &mut loaded, &mut notes)?;
    sort_relocations(&mut loaded.image);
    normalize::check_references(&loaded.image, &got)?;
    header::note_header(file, &mut loaded, &mut notes);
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

    let comparison = Comparison {
        file,
        loaded: &loaded,
        kind,
        strays: &strays,
    };
    comparison.note_made_symbols(&keys, &mut notes);
    comparison.note_layout(&mut notes)?;

    let mut image = loaded.image;
    // Without a note, such a symbol would be taken for one that an edit brought, and be defined.
    for symbol in image
        .symbols
        .iter()
        .filter(|it| kind == FileKind::Loadable && is_undefined_boundary(it))
    {
        let note = notes.symbol_mut(&symbol.name);
        if *note == SymbolNote::default() {
            note.section_index = Some(SHN_UNDEF);
        }
    }
    if frozen.is_none() {
        frozen = debug::mark(&mut image, kind, &addresses, &mut notes).err();
    }
    notes.frozen = frozen.map(|reason| Frozen {
        fingerprint: guards::fingerprint(&image),
        tables: Some(guards::tables_fingerprint(file)),
        reason,
    });
    notes.style.build_id = build_id::fingerprint(file);
    *image.notes = notes;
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

fn sort_relocations(image: &mut Image) {
    for section in &mut image.sections {
        (section.relocations).sort_by_key(|relocation| relocation.offset);
    }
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

/// `actual`, if the prediction is wrong.
fn differing<T: PartialEq>(predicted: T, actual: T) -> Option<T> {
    (predicted != actual).then_some(actual)
}
