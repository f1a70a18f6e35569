//! The input of `info`, `diff` and `report`: a code object, one of a library, or assembly source, as a program.

use wavesmith_container::ObjectId;
use wavesmith_object::Lifted;
use wavesmith_program::Program;

use crate::cli::{About, Found, Input, Jobs, Result, SelectArgs};

pub(super) struct Subject<'a> {
    pub label: &'a str,
    /// `None` unless it is part of a library.
    pub id: Option<ObjectId>,
    pub program: Program<'a>,
    /// The code object that it was read from, and what was made of that.
    pub file: Option<(&'a [u8], &'a Lifted<'a>)>,
}

/// Runs `work` on each chosen code object, on all threads, and `consume` on the results in order.
pub(super) fn for_each<R: Send>(
    input: &Input,
    select: &SelectArgs,
    jobs: Jobs,
    work: impl Fn(Subject) -> Result<R> + Sync,
    consume: impl FnMut(R) -> Result<()>,
) -> Result<()> {
    select.for_each(
        input,
        jobs,
        |found| with_object(found, select, &work),
        consume,
    )
}

/// Runs `work` on the one chosen code object.
pub(super) fn one<R>(
    input: &Input,
    select: &SelectArgs,
    jobs: Jobs,
    work: impl FnOnce(Subject) -> Result<R>,
) -> Result<R> {
    with_object(&select.one(input, jobs)?, select, work)
}

fn with_object<R>(
    found: &Found,
    select: &SelectArgs,
    work: impl FnOnce(Subject) -> Result<R>,
) -> Result<R> {
    let lifted = wavesmith_object::lift_for_reading(&found.bytes).about(&found.label)?;
    let asked = select
        .target
        .target()?
        .filter(|_| found.container.is_none());
    let target = select
        .target
        .apply_features(wavesmith_dis::target_of(&lifted.image, asked).about(&found.label)?)?;
    let (program, id) = (
        Program::of_file(&lifted, target),
        found.container.map(|_| found.id),
    );
    work(Subject {
        label: &found.label,
        id,
        program,
        file: Some((&found.bytes, &lifted)),
    })
}
