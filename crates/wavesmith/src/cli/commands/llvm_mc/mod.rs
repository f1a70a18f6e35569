//! `wavesmith llvm-mc`: that tool's flags and output.

mod disassemble;
mod flags;

use std::ffi::OsString;
use std::path::Path;

use wavesmith_asm::{Listing, Options, Severity};
use wavesmith_object::{FileKind, LinkOptions};

use crate::cli::{Input, Result, Status, output, source};
pub(super) use flags::HELP;
use flags::{FileType, Flags, Request};

const TOOL: &str = "llvm-mc";

/// `arguments` are those after the command's name.
pub fn run(arguments: Vec<OsString>) -> Result {
    let flags = match Flags::parse(arguments)? {
        Request::Run(flags) => flags,
        Request::Show(text) => {
            return output::write("-", text.as_bytes()).map(|()| Status::Success);
        }
    };
    let mut options = flags.options()?;
    let listing = Listing {
        encodings: flags.show_encoding,
    };
    let input = Input::open(&flags.input)?;
    if let Some(target) = options.target.filter(|_| flags.disassemble) {
        return disassemble::run(&input, &target, listing, &flags);
    }
    options.listing = (flags.file_type == FileType::Text).then_some(listing);
    assemble(&input, &options, &flags)
}

fn assemble(input: &Input, options: &Options, flags: &Flags) -> Result {
    let mut assembly = flags.source.run(input.name(), input, options);
    assembly
        .diagnostics
        .extend(assembly.ignored_tool_requests());
    if flags.no_warnings {
        assembly
            .diagnostics
            .retain(|diagnostic| diagnostic.is_error());
    } else if flags.fatal_warnings {
        assembly
            .diagnostics
            .iter_mut()
            .for_each(|diagnostic| diagnostic.severity = Severity::Error);
    }
    let reported = source::print_like_llvm(TOOL, &assembly.diagnostics);
    let to_stdout = flags.output == Path::new("-");
    match flags.file_type {
        // A listing on standard output shows the statements that had no error, as LLVM's does.
        FileType::Text if to_stdout || reported.is_ok() => {
            output::write(&flags.output, &assembly.printed)?
        }
        FileType::Text => {}
        other => source::show_printed(&assembly.printed, to_stdout && other == FileType::Object)?,
    }
    reported?;
    if flags.file_type == FileType::Object {
        match assembly.write(FileKind::Relocatable, &LinkOptions::default()) {
            Ok(bytes) => output::write(&flags.output, &bytes)?,
            Err(errors) => source::print_like_llvm(TOOL, &errors)?,
        }
    }
    Ok(Status::Success)
}
