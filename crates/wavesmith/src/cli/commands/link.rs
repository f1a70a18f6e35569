//! `wavesmith link`: relocatable objects to a loadable code object.

use std::path::PathBuf;

use wavesmith_object::{ErrorKind, Image, LinkInput, LinkOptions};

use crate::cli::{About, Failure, Input, Message, Result, Status, output};

/// Link relocatable objects into a loadable code object
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wavesmith link kernel.o helpers.o -o kernel.co")]
pub struct Args {
    /// Relocatable objects, as from `wavesmith as -c`, llvm-mc or `clang -c`
    #[arg(required = true, value_name = "OBJECT")]
    inputs: Vec<PathBuf>,

    /// The code object to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Leave undefined symbols for the loader to resolve
    #[arg(long)]
    allow_undefined: bool,
}

pub fn run(args: Args) -> Result {
    let files = args
        .inputs
        .iter()
        .map(Input::open)
        .collect::<Result<Vec<_>>>()?;
    let images = files
        .iter()
        .map(|file| Image::read(file).about(file.name()))
        .collect::<Result<Vec<_>>>()?;
    let inputs: Vec<_> = files
        .iter()
        .zip(&images)
        .map(|(file, image)| LinkInput {
            name: file.name(),
            image,
        })
        .collect();
    let linked = wavesmith_object::link(
        &inputs,
        &LinkOptions {
            allow_undefined: args.allow_undefined,
        },
    )
    .map_err(|errors| {
        for error in errors.iter() {
            let mut message = Message::error(error);
            if error.kind() == ErrorKind::UndefinedSymbol && !args.allow_undefined {
                message.help.push(
                    "add the object that defines it, or pass --allow-undefined if the loader will"
                        .to_owned(),
                );
            }
            message.print();
        }
        Failure::Reported
    })?;
    output::write(&args.output, &linked)?;
    Ok(Status::Success)
}
