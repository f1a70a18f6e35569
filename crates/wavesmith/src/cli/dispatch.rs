//! Chooses the command from the program's name or the first argument, runs it, and gives the exit status.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;

use clap::{Args, FromArgMatches};

use super::commands::{COMMANDS, Command, Entry};
use super::failure::describe;
use super::{Failure, Print, Result, Status};
use crate::Diagnostic;
use crate::Error;

const USAGE_STATUS: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  wavesmith as kernel.s -o kernel.co        assemble and link
  wavesmith dis kernel.co -o kernel.s       text that assembles to the same file
  wavesmith info librocrand.so              what a library holds
  wavesmith check kernel.s                  missing waits and hazards

`wavesmith COMMAND --help` describes a command.";

/// Runs the command line `arguments`, the program's name first, and returns the exit status.
pub fn main(mut arguments: Vec<OsString>) -> u8 {
    super::heap::keep_freed_memory();
    super::heap::expect_files(arguments.len());
    if let Some(command) = arguments.first().and_then(|name| called_as(name.as_ref())) {
        return run(command, arguments.split_off(1));
    }
    let named = |word: &OsString| COMMANDS.iter().find(|command| word == command.name);
    if let Some(command) = arguments.get(1).and_then(named) {
        return run(command, arguments.split_off(2));
    }
    // Only help, the version and mistakes get here, so only they pay for defining every command.
    match definition().try_get_matches_from(arguments) {
        Err(error) => print_parser_message(&error),
        Ok(_) => {
            Diagnostic::error("the command must be the first argument").print();
            USAGE_STATUS
        }
    }
}

/// The whole command line, for help, completions and the manual page.
pub(super) fn definition() -> clap::Command {
    clap::Command::new("wavesmith")
        .bin_name("wavesmith")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help(EXAMPLES)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(COMMANDS.iter().map(define))
}

fn define(command: &Command) -> clap::Command {
    let bare = clap::Command::new(command.name);
    match command.entry {
        Entry::Own { define, .. } => define(bare),
        Entry::Compatible { help, .. } => {
            let mut paragraphs = help.splitn(3, "\n\n");
            let [about, usage, flags] = [(); 3].map(|()| paragraphs.next().unwrap_or_default());
            bare.about(about)
                .override_usage(usage.trim_start_matches("Usage: "))
                .disable_help_flag(true)
                .after_help(flags)
        }
    }
}

/// The compatible command that a link such as `llvm-mc`, `llvm-mc-22` or `clang.exe` stands for.
fn called_as(program: &Path) -> Option<&'static Command> {
    let name = program.file_name()?.to_str()?;
    let name = name.strip_suffix(".exe").unwrap_or(name);
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let name = match name.strip_suffix('-').unwrap_or(name) {
        "clang++" | "amdclang" | "amdclang++" => "clang",
        name => name,
    };
    COMMANDS
        .iter()
        .find(|command| matches!(command.entry, Entry::Compatible { .. }) && command.name == name)
}

fn run(command: &Command, arguments: Vec<OsString>) -> u8 {
    let outcome = match command.entry {
        Entry::Compatible { run, .. } => super::response_files::expand(arguments).and_then(run),
        Entry::Own { run, .. } => {
            let parser = define(command)
                .bin_name(format!("wavesmith {}", command.name))
                .no_binary_name(true);
            let arguments = with_two_dashes(arguments);
            let has_cpu = parser.get_arguments().any(|flag| flag.get_id() == "cpu");
            match parser.try_get_matches_from(&arguments) {
                Ok(mut matches) => run(&mut matches),
                Err(error)
                    if error.use_stderr()
                        && has_cpu
                        && let Some(cure) = in_our_words(&arguments) =>
                {
                    Err(Failure::usage(cure))
                }
                Err(error) => return print_parser_message(&error),
            }
        }
    };
    let (error, status) = match outcome {
        Ok(Status::Success) | Err(Failure::ClosedPipe) => return 0,
        Ok(Status::Found) => return 1,
        Ok(Status::Other(status)) => return status,
        Err(Failure::Reported) => return command.trouble_status,
        Err(Failure::Error(error)) => (error, command.trouble_status),
        Err(Failure::Usage(text)) => (Error::new(text), USAGE_STATUS),
    };
    match command.entry {
        Entry::Own { .. } => error.diagnostics().print(),
        Entry::Compatible { .. } => error.diagnostics().print_like_llvm(command.name),
    }
    status
}

/// Build systems spell the flags for dependency files as compilers do, with one dash.
fn with_two_dashes(mut arguments: Vec<OsString>) -> Vec<OsString> {
    for word in arguments.iter_mut().take_while(|word| *word != "--") {
        if let Some(flag @ ("-MD" | "-MF" | "-MT")) = word.to_str() {
            *word = format!("-{flag}").into();
        }
    }
    arguments
}

/// What to write for a flag of LLVM's tools, which the parser would take for `-m`.
fn in_our_words(arguments: &[OsString]) -> Option<String> {
    arguments.iter().find_map(|word| {
        let (flag, value) = word.to_str()?.split_once('=')?;
        let ours = match flag {
            "-mcpu" | "--mcpu" => "--cpu",
            "-mattr" | "--mattr" => "--features",
            _ => return None,
        };
        Some(format!("`{flag}` is LLVM's flag; write `{ours}={value}`"))
    })
}

/// Prints help, the version or a usage error.
fn print_parser_message(error: &clap::Error) -> u8 {
    match error.print() {
        _ if error.use_stderr() => USAGE_STATUS,
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Diagnostic::error(format!("cannot write <stdout>: {}", describe(&error))).print();
            1
        }
        _ => 0,
    }
}

/// Hands parsed arguments to a command's `run`.
pub(super) fn call<A: Args + FromArgMatches>(
    run: fn(A) -> Result,
    matches: &mut clap::ArgMatches,
) -> Result {
    run(A::from_arg_matches_mut(matches).map_err(Failure::usage)?)
}
