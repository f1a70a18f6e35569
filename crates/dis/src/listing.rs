//! The plan of a listing: its labels, and its chunks, which can be printed independently.

use std::ops::Range;
use std::sync::OnceLock;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use crate::descriptors::Descriptors;
use crate::labels::{self, Label, Meaning};
use crate::memo::Memo;
use crate::names::{LabelKind, Names};
use crate::pins::Pins;
use crate::printer::Printer;
use crate::scope::{Scope, Subset};
use crate::text::Text;
use crate::{Options, sections, symbols};
use wavesmith_abi::Argument;
use wavesmith_isa::FieldDefaults;
use wavesmith_object::elf::SHT_NOTE;
use wavesmith_object::{Header, Image, SectionId};
use wavesmith_program::{Function, Identity, Location, Program};
use wavesmith_target::{Target, WaveSize};

/// Functions are gathered into chunks of about this much code, whose text stays in the processor's cache.
const CHUNK_SIZE: u64 = 32 << 10;
/// How many instructions are looked at to learn how the compiler fills unused fields, and from how many functions at most.
const SAMPLED_INSTRUCTIONS: usize = 2048;
const SAMPLED_FUNCTIONS: usize = 8;

/// A program's text, ready to be printed.
pub struct Listing<'a> {
    pub(crate) program: &'a Program<'a>,
    pub(crate) options: Options,
    pub(crate) identity: Identity,
    pub(crate) names: Names<'a>,
    pub(crate) descriptors: Descriptors,
    /// In order.
    pub(crate) labels: Vec<Label>,
    /// The wave size that holds outside `;@ wave` lines.
    pub(crate) wave_size: WaveSize,
    pub(crate) defaults: FieldDefaults,
    pub(crate) scope: Scope,
    /// The arguments of each kernel, by its name.
    arguments: OnceLock<HashMap<String, Vec<Argument>>>,
    pins: Pins,
    /// For each section, its place in the text.
    ranks: Vec<usize>,
    chunks: Vec<Chunk>,
}

/// A piece of a listing. The text is that of all chunks, in order.
#[derive(Clone, Debug)]
pub struct Chunk(Contents);

#[derive(Clone, Debug)]
enum Contents {
    Head,
    /// The directive that opens a section, and the contents unless they are functions.
    Section {
        id: SectionId,
        repeated: bool,
    },
    Functions(Range<usize>),
    /// One function of a subset.
    LoneFunction(usize),
    Tail,
}

impl<'a> Listing<'a> {
    /// Plans the text of a program that has been [resolved](Program::resolve).
    pub fn new(program: &'a Program<'a>, options: Options) -> Listing<'a> {
        let scope = match &options.functions {
            Some(roots) => Scope::Excerpt(Subset::new(program, roots, &mut |_| false)),
            None => Scope::Whole {
                omitted: Vec::new(),
            },
        };
        Listing::of(program, options, scope, &[])
    }

    /// The text of `scope`, in which each of `targets` has a label.
    pub(crate) fn of(
        program: &'a Program<'a>,
        options: Options,
        scope: Scope,
        targets: &[Location],
    ) -> Listing<'a> {
        let mut identity = Identity::of(program.image());
        // A later version is read as the last known one, and the `header` note restores its number.
        identity.version = identity
            .version
            .map(|version| version.min(Header::LATEST_VERSION));
        let names = Names::new(program, matches!(scope, Scope::Addition { .. }));
        let descriptors = Descriptors::new(program, &names, identity.version);
        let whole_file = !options.raw && scope.subset().is_none();
        let pins = Pins::new(program, &scope);

        let mut labels = Vec::new();
        labels::of_symbols(program, &descriptors, &mut labels);
        labels::of_references(program, &names, &descriptors, &mut labels);
        descriptors.labels(program, &mut labels);
        pins.labels(&mut labels);
        labels.extend(targets.iter().map(|&at| Label::made(LabelKind::Target, at)));
        let linked_to = program
            .image()
            .sections
            .iter()
            .filter_map(|section| section.linked_to);
        labels.extend(
            linked_to.map(|section| Label::made(LabelKind::Target, Location::new(section, 0))),
        );
        labels.extend(
            options
                .insertions
                .iter()
                .enumerate()
                .map(|(index, &(at, _))| Label {
                    at,
                    kind: Meaning::Insertion(index),
                }),
        );
        let postscripts = options.postscripts.iter().zip(0..);
        labels.extend(postscripts.map(|(&(at, _), index)| Label {
            at,
            kind: Meaning::Postscript(index),
        }));
        if !whole_file {
            labels.retain(|label| !matches!(label.kind, Meaning::Temporary(_)));
        }
        if let Scope::Whole { omitted } = &scope
            && !omitted.is_empty()
        {
            labels.retain(|label| scope.has(program, label.owner()));
        }
        labels.sort();
        labels.dedup();

        let functions = program.functions();
        let wide = functions
            .iter()
            .filter(|function| function.wave_size == WaveSize::Wave64)
            .count();
        let wave_size = match functions.len() {
            0 => program.target().wave_size(),
            count if 2 * wide > count => WaveSize::Wave64,
            _ => WaveSize::Wave32,
        };
        let defaults = if options.portable {
            FieldDefaults::default()
        } else {
            defaults_of(program)
        };
        let order = section_order(program.image());
        let mut ranks = vec![0; order.len()];
        for (rank, id) in order.iter().enumerate() {
            ranks[id.index()] = rank;
        }
        let chunks = plan(program, &options, &scope, &order)
            .into_iter()
            .map(Chunk)
            .collect();
        Listing {
            program,
            options,
            identity,
            names,
            descriptors,
            labels,
            wave_size,
            defaults,
            scope,
            arguments: OnceLock::new(),
            pins,
            ranks,
            chunks,
        }
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    /// What the metadata says of a kernel's arguments.
    pub(crate) fn arguments(&self, kernel: &Function) -> &[Argument] {
        let all = self.arguments.get_or_init(|| {
            let metadata = self.program.metadata().ok().flatten();
            let kernels = metadata.into_iter().flat_map(|it| it.kernels);
            kernels
                .map(|it| (it.entry_symbol().to_owned(), it.args))
                .collect()
        });
        all.get(self.program.kernel_name(kernel))
            .map_or(&[], Vec::as_slice)
    }

    /// Whether a symbol's place is printed, if it has one.
    pub(crate) fn has_symbol(&self, id: wavesmith_object::SymbolId) -> bool {
        let symbol = self.program.image().symbol(id);
        (symbol.section()).is_none_or(|it| {
            self.scope
                .has(self.program, Location::new(it, symbol.value))
        })
    }

    /// Whether one place is printed before another.
    pub(crate) fn comes_before(&self, first: Location, second: Location) -> bool {
        let key = |at: Location| (self.ranks[at.section.index()], at.offset);
        key(first) <= key(second)
    }

    /// The whole text.
    pub fn to_vec(&self) -> Vec<u8> {
        // Room that stays unused costs nothing, and growing would copy the text again and again.
        let sections = &self.program.image().sections;
        let size: usize = sections.iter().map(|it| it.data.len()).sum();
        let expected = self.scope.subset().map_or(4 * size, |_| 0);
        let (mut memo, mut text) = (self.memo(), Vec::with_capacity(expected));
        for chunk in &self.chunks {
            self.print(chunk, &mut memo, &mut text);
        }
        text
    }

    /// What [`Listing::print`] needs. It serves this listing only.
    pub fn memo(&self) -> Memo {
        let sizes = self
            .program
            .functions()
            .iter()
            .map(|function| function.end - function.start);
        Memo::new(sizes.sum())
    }

    /// Appends one chunk's lines.
    pub fn print(&self, chunk: &Chunk, memo: &mut Memo, out: &mut Vec<u8>) {
        let functions = self.program.functions();
        match chunk.0.clone() {
            Contents::Head => self.put_head(out),
            Contents::Section { id, repeated } => {
                sections::put_opening(self, id, repeated, out);
                if self.program.function_at(Location::new(id, 0)).is_none() {
                    Printer::new(self, Location::new(id, 0), out).data_section(!repeated);
                }
            }
            Contents::Functions(range) => {
                let mut printer = Printer::new(self, functions[range.start].location(), out);
                for index in range {
                    printer.padded_function(
                        &functions[index],
                        functions
                            .get(index + 1)
                            .filter(|next| next.section == printer.section),
                        memo,
                    );
                }
            }
            Contents::LoneFunction(index) => self.put_lone_function(index, memo, out),
            Contents::Tail => self.put_tail(out),
        }
    }

    fn put_tail(&self, out: &mut Vec<u8>) {
        if let Some(subset) = self.scope.subset() {
            self.put_code_end(subset, out);
            self.put_lone_data(subset, out);
            self.put_lone_symbols(subset, out);
        }
        match &self.scope {
            Scope::Whole { .. } => symbols::put_unplaced(self, |_| true, out),
            Scope::Excerpt(subset) => self.put_lone_notes(subset, out),
            Scope::Addition { subset, twins } => {
                for (range, twin) in subset.shared.iter().zip(twins) {
                    self.put_shared(range, twin, out);
                }
            }
        }
        self.pins.print(self.program, &self.names, out.put("\n"));
        if self.scope.subset().is_none() {
            self.program.image().notes.print(out);
        }
        self.put_checksums(out);
    }

    /// By these `as` tells which parts an edit has changed.
    fn put_checksums(&self, out: &mut Vec<u8>) {
        const PER_LINE: usize = 6;
        let checksums = match &self.scope {
            Scope::Whole { .. } if !self.options.raw => self.program.checksums(|_| true),
            Scope::Excerpt(subset) => self.program.checksums(|it| subset.functions.contains(&it)),
            _ => return,
        };
        for line in checksums.chunks(PER_LINE) {
            let words: Vec<String> = line.iter().map(|sum| format!("{sum:016x}")).collect();
            out.put(";@ checksums ").put(words.join(" ")).put("\n");
        }
    }

    fn put_head(&self, out: &mut Vec<u8>) {
        let target = self.program.target();
        match self.scope {
            Scope::Whole { .. } if !self.options.raw => {
                self.program.image().notes.print_version(out)
            }
            Scope::Addition { .. } => {
                out.put(";@ wave ").decimal(self.wave_size as u64).put("\n");
                return;
            }
            _ => {}
        }
        let unusual_wave = self.wave_size != Target::new(target.processor).wave_size();
        if self.options.portable {
            let features = [
                (target.processor.facts.true16, "+real-true16"),
                (unusual_wave, "+wavefrontsize64"),
            ];
            let features: Vec<_> = features
                .iter()
                .filter(|(needed, _)| *needed)
                .map(|&(_, name)| name)
                .collect();
            if !features.is_empty() {
                out.put(";@ llvm-mc -mattr=")
                    .put(features.join(","))
                    .put("\n");
            }
        }
        if unusual_wave {
            out.put(";@ wave ").decimal(self.wave_size as u64).put("\n");
        }
        if self.defaults != FieldDefaults::default() {
            out.put(format!(";@ habits {}\n", self.defaults));
        }
        let os = if self.options.raw {
            "amdhsa"
        } else {
            self.identity.os
        };
        out.put(format!("\t.amdgcn_target \"amdgcn-amd-{os}--{target}\"\n"));
        if let Some(version) = self.identity.version {
            out.put("\t.amdhsa_code_object_version ")
                .decimal(version.into())
                .put("\n");
        }
    }
}

fn defaults_of(program: &Program) -> FieldDefaults {
    let functions = program.functions();
    let spread = functions
        .iter()
        .step_by(functions.len().div_ceil(SAMPLED_FUNCTIONS).max(1));
    let each = SAMPLED_INSTRUCTIONS / functions.len().clamp(1, SAMPLED_FUNCTIONS);
    FieldDefaults::of(&mut spread.flat_map(|function| {
        program
            .instructions(function)
            .take(each)
            .map(|(_, inst)| inst)
    }))
}

fn plan(program: &Program, options: &Options, scope: &Scope, order: &[SectionId]) -> Vec<Contents> {
    let (image, functions) = (program.image(), program.functions());
    let mut chunks = vec![Contents::Head];
    if options.raw {
        chunks.extend((0..functions.len()).map(|index| Contents::Functions(index..index + 1)));
        chunks.push(Contents::Tail);
        return chunks;
    }
    if let Some(subset) = scope.subset() {
        chunks.extend(
            subset
                .functions
                .iter()
                .map(|&index| Contents::LoneFunction(index)),
        );
        chunks.push(Contents::Tail);
        return chunks;
    }
    let mut names = HashSet::new();
    for &id in order {
        let repeated = !names.insert(&image.section(id).name);
        chunks.push(Contents::Section { id, repeated });
        let mut first = functions.partition_point(|function| function.section < id);
        let own = &functions[..functions.partition_point(|function| function.section <= id)];
        while let Some(function) = own.get(first) {
            let end = own.partition_point(|later| {
                later.location() < function.at(function.start + CHUNK_SIZE)
            });
            chunks.push(Contents::Functions(first..end));
            first = end;
        }
    }
    chunks.push(Contents::Tail);
    chunks
}

/// Code comes first, since that is what is read and edited; then data, metadata, and what is never loaded.
fn section_order(image: &Image) -> Vec<SectionId> {
    // llvm-mc wants the section that another is linked to defined first.
    let linked_to: HashSet<_> = image
        .sections
        .iter()
        .filter_map(|section| Some(&image.section(section.linked_to?).name))
        .collect();
    // Notes count the sections of one name, and call a group after its first member, so those keep their order.
    let (mut of_name, mut of_group) = (HashMap::new(), HashMap::new());
    let mut order = Vec::with_capacity(image.sections.len());
    for (id, section) in image.sections_by_id() {
        let own = (
            !linked_to.contains(&section.name),
            !section.is_code(),
            !section.is_loaded() && section.kind != SHT_NOTE,
            section.kind == SHT_NOTE,
        );
        let namesake = of_name.entry(&section.name).or_insert(own);
        *namesake = own.max(*namesake);
        if let Some(group) = section.group {
            *namesake = (*namesake).max(*of_group.entry(group).or_insert(*namesake));
        }
        order.push((*namesake, id));
    }
    order.sort_unstable();
    order.into_iter().map(|(_, id)| id).collect()
}
