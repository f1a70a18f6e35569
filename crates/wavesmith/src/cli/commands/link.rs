//! `wavesmith link`: relocatable objects to a loadable code object.

use std::path::PathBuf;

use crate::cli::{Result, Status, input, output};
use crate::{BuildId, Linker};

/// Link relocatable objects into a loadable code object
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wavesmith link kernel.o helpers.o -o kernel.co")]
pub struct Args {
    /// Relocatable objects, as from `wavesmith as -c`, llvm-mc or `clang -c`, and static archives of them
    #[arg(required = true, value_name = "OBJECT")]
    inputs: Vec<PathBuf>,

    /// The code object to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Leave undefined symbols for the loader to resolve
    #[arg(long)]
    allow_undefined: bool,

    /// Export only the symbols that this version script does not make local
    #[arg(long, value_name = "FILE")]
    version_script: Option<PathBuf>,

    /// Drop the sections that no exported symbol leads to
    #[arg(long)]
    gc_sections: bool,

    /// Add a hash of the file as its build ID
    #[arg(long)]
    build_id: bool,
}

pub fn run(args: Args) -> Result {
    let mut opener = input::Opener::for_objects();
    let files = args.inputs.iter().map(|path| opener.open(path));
    let files = files.collect::<Result<Vec<_>>>()?;
    let objects: Vec<_> = files.iter().map(|file| (file.name(), &**file)).collect();
    let mut linker = Linker::new()
        .allow_undefined(args.allow_undefined)
        .gc_sections(args.gc_sections)
        .build_id(args.build_id.then_some(BuildId::Hash(20)));
    if let Some(script) = args.version_script.map(input::open).transpose()? {
        linker = (linker.version_script(&*script)).map_err(|error| error.about(script.name()))?;
    }
    output::write(&args.output, &linker.link(&objects)?)?;
    // The process is about to end, which frees thousands of files at once.
    std::mem::forget(files);
    Ok(Status::Success)
}
