//! Chooses code objects out of any input with `--cpu`, `--kernel` and `--object`.

use std::borrow::Cow;
use std::fmt::Write;

use wavesmith_container::{CodeObject, Format, ObjectId, Part, Unpacked};
use wavesmith_target::Target;

use super::{About, Failure, Input, Jobs, Progress, Result, TargetArgs};
use crate::selection::{Selection, names_kernel};

/// How many candidates a message lists.
const LISTED: usize = 40;

/// With this many parts for each thread, whole parts are shared out. With fewer, the objects of each part are.
const PARTS_PER_THREAD: usize = 4;

// (A doc comment here would become the description of each command that includes these.)
#[derive(clap::Args, Clone, Debug, Default)]
pub struct SelectArgs {
    #[command(flatten)]
    pub target: TargetArgs,

    /// Only this kernel or function, by its symbol or demangled name; `*` stands for any text
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,

    /// Only this code object of a library, by its id, such as 3.1
    #[arg(long, value_name = "ID")]
    pub object: Option<ObjectId>,

    /// The flags choose among several inputs, so one in which they choose nothing is passed over.
    #[arg(skip)]
    pub among_inputs: bool,
}

/// A chosen code object.
#[derive(Debug)]
pub struct Found<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// For messages: the file's name, or `FILE[ID TARGET]` for an object of a library.
    pub label: String,
    pub id: ObjectId,
    /// The target that the object states, without `--features`.
    pub target: Option<Target>,
    /// What holds it in the file; `None` when it is the whole file.
    pub container: Option<Format>,
}

impl SelectArgs {
    /// Whether `--kernel`, if given, names the function with this symbol.
    pub fn wants_kernel(&self, symbol: &str) -> bool {
        self.kernel
            .as_deref()
            .is_none_or(|pattern| names_kernel(pattern, symbol))
    }

    /// Runs `work` on every chosen code object, on all threads, and `consume` on each result in the order
    /// of the file. A compressed bundle is unpacked only while it is worked on. Choosing nothing is an
    /// error that lists what there is.
    ///
    /// A lone input that is one code object is always chosen: the command checks the flags against it.
    pub fn for_each<R: Send>(
        &self,
        input: &Input,
        jobs: Jobs,
        work: impl Fn(&Found) -> Result<R> + Sync,
        mut consume: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let library = Library::scan(input)?;
        let selection = self.selection()?;
        if self.among_inputs && library.is_one_object_outside(selection)? {
            return Ok(());
        }
        if let Some(whole) = library.whole_file(self)? {
            return consume(work(&whole)?);
        }
        let mut any = false;
        library.visit(selection, jobs, &work, &mut |result| {
            any = true;
            consume(result)
        })?;
        if any || self.among_inputs {
            Ok(())
        } else {
            Err(library.nothing_chosen(selection, jobs)?)
        }
    }

    /// The one chosen code object. Several are an error that lists them.
    pub fn one<'a>(&self, input: &'a Input, jobs: Jobs) -> Result<Found<'a>> {
        let library = Library::scan(input)?;
        if let Some(whole) = library.whole_file(self)? {
            return Ok(whole);
        }
        let selection = self.selection()?;
        let candidates = library.candidates(selection, jobs)?;
        match &candidates[..] {
            [] => Err(library.nothing_chosen(selection, jobs)?),
            [only] => library.fetch(only.id),
            several => Err(Failure::new(format!(
                "{} has {} code objects{}; choose one with --cpu, --kernel or --object\n{}",
                input.name(),
                several.len(),
                describe(selection),
                list(several)
            ))),
        }
    }

    /// The error for several inputs in which the flags choose nothing.
    pub fn nothing_in_any_input(&self) -> Result<Failure> {
        let wanted = describe(self.selection()?);
        Ok(Failure::new(format!("no input has a code object{wanted}")))
    }

    fn selection(&self) -> Result<Selection<'_>> {
        Ok(Selection {
            target: self.target.target()?,
            kernel: self.kernel.as_deref(),
            id: self.object,
        })
    }
}

struct Library<'a> {
    input: &'a Input,
    parts: Vec<Part<'a>>,
}

/// A line of the list that helps to choose.
struct Candidate {
    id: ObjectId,
    target: Option<Target>,
    size: usize,
    first_function: String,
}

impl<'a> Library<'a> {
    fn scan(input: &'a Input) -> Result<Self> {
        let parts = wavesmith_container::scan(input).about(input.name())?;
        Ok(Self { input, parts })
    }

    /// The code object that is the whole input, if it is one.
    fn only_object(&self) -> Option<CodeObject<'a>> {
        let part = &self.parts[0];
        (part.format == Format::Bare && part.bytes.len() == self.input.len()).then_some(
            CodeObject {
                id: ObjectId { part: 0, entry: 0 },
                bytes: part.bytes,
            },
        )
    }

    /// For an object that states no target, `--cpu` supplies one and does not choose.
    fn is_one_object_outside(&self, selection: Selection) -> Result<bool> {
        let Some(object) = self.only_object() else {
            return Ok(false);
        };
        let selection = Selection {
            target: object.target().and(selection.target),
            ..selection
        };
        Ok(!selection.wants(&object).about(self.input.name())?)
    }

    fn whole_file(&self, flags: &SelectArgs) -> Result<Option<Found<'a>>> {
        let Some(object) = self.only_object() else {
            return Ok(None);
        };
        if flags.object.is_some_and(|id| id != object.id) {
            let name = self.input.name();
            return Err(Failure::new(format!(
                "{name} is a single code object; leave out --object"
            )));
        }
        Ok(Some(Found {
            label: self.input.name().to_owned(),
            container: None,
            ..self.found(object)
        }))
    }

    fn found<'o>(&self, object: CodeObject<'o>) -> Found<'o> {
        let target = object.target();
        Found {
            bytes: Cow::Borrowed(object.bytes),
            label: format!(
                "{}[{} {}]",
                self.input.name(),
                object.id,
                target_name(target)
            ),
            id: object.id,
            target,
            container: Some(self.parts[object.id.part].format),
        }
    }

    fn unpack(&self, part: &Part<'a>) -> Result<Unpacked<'a>> {
        part.unpack().about(self.input.name())
    }

    fn visit<R: Send>(
        &self,
        selection: Selection,
        jobs: Jobs,
        work: &(dyn Fn(&Found) -> Result<R> + Sync),
        consume: &mut dyn FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let wanted = |part: &&Part| selection.id.is_none_or(|id| id.part == part.index);
        let parts: Vec<&Part> = self.parts.iter().filter(wanted).collect();
        let progress = Progress::new("reading", parts.iter().map(|part| part.bytes.len()).sum());
        let visit_part = |part: &Part<'a>, jobs: Jobs, consume: &mut dyn FnMut(R) -> Result<()>| {
            let unpacked = self.unpack(part)?;
            let objects: Vec<CodeObject> = unpacked.code_objects().collect();
            let visit_object = |object: &CodeObject| {
                let found = self.found(*object);
                let result = selection
                    .wants(object)
                    .about(&found.label)?
                    .then(|| work(&found));
                progress.advance(part.bytes.len() / objects.len());
                result.transpose()
            };
            jobs.for_each(&objects, visit_object, |result| {
                result?.map_or(Ok(()), &mut *consume)
            })
        };
        if parts.len() < PARTS_PER_THREAD * jobs.count() {
            return parts
                .iter()
                .try_for_each(|part| visit_part(part, jobs, consume));
        }
        let collect = |part: &&Part<'a>| {
            let mut results = Vec::new();
            let outcome = visit_part(part, Jobs::ONE, &mut |result| {
                results.push(result);
                Ok(())
            });
            (results, outcome)
        };
        jobs.for_each(&parts, collect, |(results, outcome)| {
            results.into_iter().try_for_each(&mut *consume).and(outcome)
        })
    }

    fn candidates(&self, selection: Selection, jobs: Jobs) -> Result<Vec<Candidate>> {
        let describe = |found: &Found| {
            let object = CodeObject {
                id: found.id,
                bytes: &found.bytes,
            };
            let names = object.function_names().unwrap_or_default();
            let named = |name: &&Cow<str>| {
                selection
                    .kernel
                    .is_none_or(|pattern| names_kernel(pattern, name))
            };
            let first_function = names
                .iter()
                .find(named)
                .map_or_else(String::new, ToString::to_string);
            Ok(Candidate {
                id: found.id,
                target: found.target,
                size: found.bytes.len(),
                first_function,
            })
        };
        let mut candidates = Vec::new();
        self.visit(selection, jobs, &describe, &mut |candidate| {
            candidates.push(candidate);
            Ok(())
        })?;
        Ok(candidates)
    }

    fn fetch(&self, id: ObjectId) -> Result<Found<'a>> {
        let unpacked = self.unpack(&self.parts[id.part])?;
        let object = unpacked.code_object(id);
        let found =
            self.found(object.ok_or_else(|| Failure::new("the input changed while it was read"))?);
        Ok(Found {
            bytes: Cow::Owned(found.bytes.into_owned()),
            ..found
        })
    }

    fn nothing_chosen(&self, selection: Selection, jobs: Jobs) -> Result<Failure> {
        let all = self.candidates(Selection::default(), jobs)?;
        let detail = if !all.is_empty() {
            let mut targets: Vec<String> = all
                .iter()
                .map(|object| target_name(object.target))
                .collect();
            targets.sort();
            targets.dedup();
            let mut detail = format!(
                "{}\nIts targets are {}.",
                describe(selection),
                targets.join(", ")
            );
            if selection.kernel.is_some() || selection.id.is_some() {
                detail += " `wavesmith info` lists its code objects and kernels.";
            }
            detail
        } else if self
            .parts
            .iter()
            .any(|part| part.unpack().is_ok_and(|part| part.has_uncompiled_code()))
        {
            ", only LLVM bitcode or SPIR-V that has yet to be compiled".to_owned()
        } else {
            String::new()
        };
        Ok(Failure::new(format!(
            "{} has no AMD GPU code object{detail}",
            self.input.name()
        )))
    }
}

/// A target id, or `unknown`.
pub fn target_name(target: Option<Target>) -> String {
    target.map_or_else(|| "unknown".to_owned(), |target| target.to_string())
}

fn describe(selection: Selection) -> String {
    let id = selection.id.map(|id| format!(" {id}"));
    let target = selection.target.map(|target| format!(" for {target}"));
    let kernel = selection
        .kernel
        .map(|kernel| format!(" with a kernel `{kernel}`"));
    [id, target, kernel].into_iter().flatten().collect()
}

fn list(candidates: &[Candidate]) -> String {
    let shown = &candidates[..candidates.len().min(LISTED)];
    let width = shown
        .iter()
        .map(|one| target_name(one.target).len())
        .max()
        .unwrap_or(0);
    let mut text = String::new();
    for Candidate {
        id,
        target,
        size,
        first_function,
    } in shown
    {
        let target = target_name(*target);
        let _ = writeln!(
            text,
            "  --object {id:<7} {target:<width$} {size:>10} bytes  {first_function:.70}"
        );
    }
    if candidates.len() > LISTED {
        let _ = writeln!(text, "  and {} more", candidates.len() - LISTED);
    }
    text
}
