//! `wavesmith extract`: a library to a folder of code objects.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use wavesmith_container::{Manifest, ManifestEntry};

use crate::cli::files::{self, Consume, Failures, Folder};
use crate::cli::output::PendingFolder;
use crate::cli::{Failure, Found, Input, Jobs, Result, SelectArgs, Status};

/// Take the code objects out of a library or bundle
///
/// The folder gets one ID-TARGET.co file for each, and what `repack` needs: manifest.json and a copy of the
/// library. Edit the .co files in place.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wavesmith extract librocrand.so -o parts
  wavesmith extract librocrand.so --cpu gfx942 --kernel '*philox*' -o parts
  wavesmith extract librocrand.so librocfft.so -o parts")]
pub struct Args {
    /// Shared libraries, programs, object files, static archives, Windows DLLs or bundles
    #[arg(required = true, value_name = "HOST")]
    inputs: Vec<PathBuf>,

    /// The folder to make; with several inputs, the folder to make one for each in
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// Replace a folder from an earlier `extract`, with any edits in it
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    select: SelectArgs,

    #[command(flatten)]
    jobs: Jobs,
}

pub fn run(args: Args) -> Result {
    let resolved = args.inputs.iter().flat_map(|path| path.canonicalize());
    let resolved: BTreeSet<PathBuf> = resolved.collect();
    if let [path] = &args.inputs[..] {
        let input = Input::open(path)?;
        check_destination(&args.output, &resolved, args.force)?;
        extract(&args.select, path, &input, &args.output, args.jobs)?;
        return Ok(Status::Success);
    }
    let misuse = "with several inputs, -o names a folder";
    let parent = Folder::plan(&args.output, &args.inputs, misuse)?;
    for path in &args.inputs {
        check_destination(&parent.place(path, ""), &resolved, args.force)?;
    }
    parent.make()?;
    let work = |path: &Path, jobs, consume: Consume<Result<()>>| {
        let folder = parent.place(path, "");
        consume(
            Input::open(path).and_then(|input| extract(&args.select, path, &input, &folder, jobs)),
        )
    };
    let mut failures = Failures::default();
    files::for_each(&args.inputs, args.jobs, work, |done| failures.report(done))?;
    failures.status()
}

fn extract(
    select: &SelectArgs,
    path: &Path,
    input: &Input,
    folder: &Path,
    jobs: Jobs,
) -> Result<()> {
    let folder = PendingFolder::create(folder)?;
    let write_object = |found: &Found| {
        let entry = ManifestEntry::new(found.id, found.target);
        folder
            .write(&entry.file, &found.bytes, None)
            .map(|()| entry)
    };
    let copy_original = || {
        let permissions = fs::metadata(path)
            .ok()
            .filter(|file| file.is_file())
            .map(|file| file.permissions());
        folder.write(Manifest::ORIGINAL, input, permissions)?;
        let source = Path::new(input.name()).file_name().unwrap_or_default();
        Ok::<_, Failure>(Manifest::new(&source.to_string_lossy(), input))
    };
    let mut objects = Vec::new();
    let write_objects = || {
        select.for_each(input, jobs, write_object, |entry| {
            objects.push(entry);
            Ok(())
        })
    };
    let (written, manifest) = jobs.join(write_objects, copy_original);
    let mut manifest = written.and(manifest)?;
    manifest.objects = objects;
    folder.write(Manifest::FILE, manifest.to_json().as_bytes(), None)?;
    folder.finish()
}

/// Only an empty folder, or on request an extracted one, may be replaced.
fn check_destination(folder: &Path, inputs: &BTreeSet<PathBuf>, force: bool) -> Result<()> {
    let name = folder.display();
    if folder == Path::new("-") {
        return Err(Failure::usage("a folder cannot go to standard output"));
    }
    let resolved = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let is_inside = |path: &PathBuf| path.starts_with(&resolved);
    let holds_current = Path::new(".").canonicalize().as_ref().is_ok_and(is_inside);
    // What a folder holds sorts directly after it.
    let holds_input = inputs
        .range(resolved.clone()..)
        .next()
        .is_some_and(is_inside);
    let problem = match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
        Err(_) if folder.exists() => "exists and is not a folder that can be read",
        Err(_) => return Ok(()),
        Ok(_) if holds_current => "holds the current folder; name a new one",
        Ok(true) => return Ok(()),
        Ok(false) if holds_input => "holds the input; name a new folder",
        Ok(false) if !folder.join(Manifest::ORIGINAL).exists() => "is not empty; name a new folder",
        Ok(false) if force => return Ok(()),
        Ok(false) => {
            "holds an earlier extraction, perhaps with edits; name a new folder or add --force"
        }
    };
    Err(Failure::new(format!("{name} {problem}")))
}
