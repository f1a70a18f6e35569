//! The input of `info`, `diff` and `report`: a code object, one of a library, or assembly source, as a program.

use wavesmith_asm::Assembly;
use wavesmith_container::ObjectId;
use wavesmith_object::{ElfFile, Lifted};
use wavesmith_program::Program;

use crate::cli::source::SourceArgs;
use crate::cli::{About, Failure, Found, Input, Jobs, Result, SelectArgs};

pub(super) struct Subject<'a> {
    pub label: &'a str,
    /// `None` unless it is part of a library.
    pub id: Option<ObjectId>,
    pub program: Program<'a>,
    pub origin: Origin<'a>,
}

/// What a program was made from.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    File(&'a [u8], &'a Lifted<'a>),
    Source(&'a Assembly<'a>),
}

/// The flags that say how to read an input.
pub(super) struct Reader<'a> {
    pub select: &'a SelectArgs,
    pub source: &'a SourceArgs,
    pub jobs: Jobs,
}

impl Reader<'_> {
    /// Runs `work` on each chosen code object, on all threads, and `consume` on the results in order.
    pub fn for_each<R: Send>(
        &self,
        input: &Input,
        work: impl Fn(Subject) -> Result<R> + Sync,
        mut consume: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        match is_binary(input) {
            true => self.select.for_each(
                input,
                self.jobs,
                |found| self.with_object(found, &work),
                consume,
            ),
            false => consume(self.with_source(input, work)?),
        }
    }

    /// Runs `work` on the one chosen code object.
    pub fn one<R>(&self, input: &Input, work: impl FnOnce(Subject) -> Result<R>) -> Result<R> {
        match is_binary(input) {
            true => self.with_object(&self.select.one(input, self.jobs)?, work),
            false => self.with_source(input, work),
        }
    }

    fn with_object<R>(&self, found: &Found, work: impl FnOnce(Subject) -> Result<R>) -> Result<R> {
        let flags = &self.select.target;
        let lifted = wavesmith_object::lift_for_reading(&found.bytes).about(&found.label)?;
        // In a library `--cpu` has done its work by choosing this object.
        let asked = flags.target()?.filter(|_| found.container.is_none());
        let target = flags
            .apply_features(wavesmith_dis::target_of(&lifted.image, asked).about(&found.label)?)?;
        let (program, id) = (
            Program::of_file(&lifted, target),
            found.container.map(|_| found.id),
        );
        work(Subject {
            label: &found.label,
            id,
            program,
            origin: Origin::File(&found.bytes, &lifted),
        })
    }

    fn with_source<R>(&self, input: &Input, work: impl FnOnce(Subject) -> Result<R>) -> Result<R> {
        let label = input.name();
        if self.select.object.is_some() {
            return Err(Failure::new(format!(
                "{label} is source; leave out --object"
            )));
        }
        let assembly = self.source.assemble(input, &self.select.target, true)?;
        let target = assembly.target.ok_or_else(|| {
            Failure::new(format!(
                "{label} is no code object, nor source that names its GPU"
            ))
        })?;
        work(Subject {
            label,
            id: None,
            program: Program::of_image(&assembly.image, target),
            origin: Origin::Source(&assembly),
        })
    }
}

/// A file of any kind may have code objects in its data, so only text is taken for source.
pub(super) fn is_binary(input: &[u8]) -> bool {
    let is_utf16 = matches!(
        input,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, 1..=127, 0, ..]
    );
    wavesmith_container::is_container(input) || (!is_utf16 && memchr::memchr(0, input).is_some())
}

/// Whether the input holds code objects, rather than being one or source.
pub(super) fn is_library(input: &[u8]) -> bool {
    wavesmith_container::scan(input)
        .is_ok_and(|parts| parts.len() > 1 || !ElfFile::is_code_object(input))
}
