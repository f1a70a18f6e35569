//! `wavesmith diff`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::PathBuf;

use wavesmith_container::ObjectId;
use wavesmith_inspect::diff::{self, Difference};

use super::subject::{Reader, is_library};
use crate::cli::source::SourceArgs;
use crate::cli::{Failure, Found, Input, Jobs, Output, Result, SelectArgs, Status};

/// Show what differs between two code objects, kernel by kernel, without addresses
#[derive(clap::Args)]
#[command(
    after_help = "The exit status is 0 without differences, 1 with some, and 2 for trouble.

Examples:
  wavesmith diff old.co new.co
  wavesmith diff libgpu.so libgpu-patched.so
  wavesmith diff libgpu.so kernel.s --cpu gfx942 --kernel scale --json"
)]
pub struct Args {
    /// A code object, a library or bundle that holds some, or assembly source
    old: PathBuf,

    /// The same, to compare it with
    new: PathBuf,

    #[command(flatten)]
    select: SelectArgs,

    #[command(flatten)]
    source: SourceArgs,

    /// Unchanged lines to show around each change
    #[arg(short = 'U', long, value_name = "N", default_value_t = 2)]
    context: usize,

    /// Compare the kernels that have no namesake with each other, in order
    #[arg(long)]
    renamed: bool,

    /// Only name the kernels that differ
    #[arg(short = 'q', long, conflicts_with = "json")]
    brief: bool,

    /// Write JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    jobs: Jobs,
}

/// The differences of one pair of code objects.
#[derive(serde::Serialize)]
struct Pair {
    old: String,
    new: String,
    #[serde(flatten)]
    difference: Difference,
}

#[derive(serde::Serialize)]
struct Document {
    objects: Vec<Pair>,
}

pub fn run(args: Args) -> Result {
    if args.old == args.new && args.old.as_os_str() == "-" {
        return Err(Failure::usage(
            "standard input can be only one of the two files",
        ));
    }
    let (old, new) = (Input::open(&args.old)?, Input::open(&args.new)?);
    let twins = differing_twins(&args, &old, &new)?;
    let mut objects = match &twins {
        None => vec![compare(&args, &args.select, args.jobs, &old, &new)?],
        Some(ids) => args.jobs.map(ids, |&id| {
            compare(
                &args,
                &SelectArgs {
                    object: Some(id),
                    ..args.select.clone()
                },
                Jobs::ONE,
                &old,
                &new,
            )
        })?,
    };
    if let (
        Some(pattern),
        [
            Pair {
                difference:
                    Difference {
                        unchanged: 0,
                        kernels,
                        ..
                    },
                ..
            },
        ],
    ) = (&args.select.kernel, &objects[..])
        && kernels.is_empty()
    {
        return Err(Failure::new(format!(
            "neither file has a kernel or function `{pattern}`; `wavesmith info` lists them"
        )));
    }
    objects.retain(|pair| !pair.difference.is_empty());
    let status = if objects.is_empty() {
        Status::Success
    } else {
        Status::Found
    };
    let mut output = Output::stdout()?;
    output.outlive_reader();
    if args.json {
        serde_json::to_writer_pretty(&mut output, &Document { objects })
            .map_err(io::Error::from)?;
        output.write_all(b"\n")?;
    } else {
        for pair in objects {
            if twins.is_some() {
                writeln!(output, "in {} and {}:", pair.old, pair.new)?;
            }
            let text = diff::text::render(&pair.difference, args.brief, output.wants_colour());
            output.write_all(text.as_bytes())?;
        }
    }
    output.finish()?;
    Ok(status)
}

/// For two libraries with the same ids and targets, as after `repack`, the ids of the code objects whose bytes differ.
fn differing_twins(args: &Args, old: &Input, new: &Input) -> Result<Option<Vec<ObjectId>>> {
    if !is_library(old) || !is_library(new) {
        return Ok(None);
    }
    let survey = |input| {
        let mut objects = Vec::new();
        let hash = |found: &Found| {
            let mut hasher = DefaultHasher::new();
            found.bytes.hash(&mut hasher);
            Ok(((found.id, found.target), hasher.finish()))
        };
        args.select.for_each(input, args.jobs, hash, |object| {
            objects.push(object);
            Ok(())
        })?;
        Ok::<_, Failure>(objects)
    };
    let (before, after) = (survey(old)?, survey(new)?);
    let alike = before
        .iter()
        .map(|object| object.0)
        .eq(after.iter().map(|object| object.0));
    Ok(alike.then(|| {
        before
            .iter()
            .zip(&after)
            .filter(|(a, b)| a.1 != b.1)
            .map(|(a, _)| a.0.0)
            .collect()
    }))
}

fn compare(args: &Args, select: &SelectArgs, jobs: Jobs, old: &Input, new: &Input) -> Result<Pair> {
    let wanted = |name: &str| select.wants_kernel(name);
    let options = diff::Options {
        wanted: select.kernel.is_some().then_some(&wanted),
        context: args.context,
        renamed: args.renamed,
    };
    // `--object` chooses in a library, and is not meant for the single file that it is compared with.
    let choices = [old, new].map(|input| SelectArgs {
        object: select.object.filter(|_| is_library(input)),
        ..select.clone()
    });
    let [of_old, of_new] = choices.each_ref().map(|select| Reader {
        select,
        source: &args.source,
        jobs,
    });
    of_old.one(old, |mut old| {
        of_new.one(new, |mut new| {
            let difference = diff::compare(&mut old.program, &mut new.program, &options);
            Ok(Pair {
                old: old.label.to_owned(),
                new: new.label.to_owned(),
                difference,
            })
        })
    })
}
