//! `wavesmith extract`: a library to a folder of code objects.

use std::fs;
use std::path::{Path, PathBuf};

use wavesmith_container::{Manifest, ManifestEntry};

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
  wavesmith extract librocrand.so --cpu gfx942 --kernel '*philox*' -o parts")]
pub struct Args {
    /// A shared library, program, object file, static archive, Windows DLL or bundle
    #[arg(value_name = "HOST")]
    input: PathBuf,

    /// The folder to make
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
    let input = Input::open(&args.input)?;
    check_destination(&args.output, &args.input, args.force)?;
    let folder = PendingFolder::create(&args.output)?;

    let write_object = |found: &Found| {
        let entry = ManifestEntry::new(found.id, found.target);
        folder
            .write(&entry.file, &found.bytes, None)
            .map(|()| entry)
    };
    let copy_original = || {
        let permissions = fs::metadata(&args.input)
            .ok()
            .filter(|file| file.is_file())
            .map(|file| file.permissions());
        folder.write(Manifest::ORIGINAL, &input, permissions)?;
        let source = Path::new(input.name()).file_name().unwrap_or_default();
        Ok::<_, Failure>(Manifest::new(&source.to_string_lossy(), &input))
    };
    let mut objects = Vec::new();
    let write_objects = || {
        args.select
            .for_each(&input, args.jobs, write_object, |entry| {
                objects.push(entry);
                Ok(())
            })
    };
    let (written, manifest) = args.jobs.join(write_objects, copy_original);
    let mut manifest = written.and(manifest)?;
    manifest.objects = objects;
    folder.write(Manifest::FILE, manifest.to_json().as_bytes(), None)?;
    folder.finish()?;
    Ok(Status::Success)
}

/// Only an empty folder, or on request an extracted one, may be replaced.
fn check_destination(folder: &Path, input: &Path, force: bool) -> Result<()> {
    let name = folder.display();
    if folder == Path::new("-") {
        return Err(Failure::usage("a folder cannot go to standard output"));
    }
    let is_inside = |path: &Path| {
        Some(
            path.canonicalize()
                .ok()?
                .starts_with(folder.canonicalize().ok()?),
        )
    };
    let problem = match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
        Err(_) if folder.exists() => "exists and is not a folder that can be read",
        Err(_) => return Ok(()),
        Ok(_) if is_inside(Path::new(".")) == Some(true) => {
            "holds the current folder; name a new one"
        }
        Ok(true) => return Ok(()),
        Ok(false) if is_inside(input) == Some(true) => "holds the input; name a new folder",
        Ok(false) if !folder.join(Manifest::ORIGINAL).exists() => "is not empty; name a new folder",
        Ok(false) if force => return Ok(()),
        Ok(false) => {
            "holds an earlier extraction, perhaps with edits; name a new folder or add --force"
        }
    };
    Err(Failure::new(format!("{name} {problem}")))
}
