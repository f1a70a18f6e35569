//! `wavesmith as`.

use std::path::{Path, PathBuf};

use wavesmith_asm::{Assembly, Diagnostic, Options};
use wavesmith_object::{FileKind, LinkOptions};

use crate::cli::files::{Failures, Folder};
use crate::cli::source::{self, SourceArgs};
use crate::cli::{
    Failure, Input, Jobs, Level, Message, Output, Result, TargetArgs, findings, output,
};

/// Assemble source into a code object
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wavesmith as kernel.s -o kernel.co
  wavesmith as -c --cpu gfx942 -I include -D TILE=64 kernel.s -o kernel.o
  wavesmith as variants/*.s -o build/")]
pub struct Args {
    /// Source files, each assembled by itself; - is standard input
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,

    /// The file to write (- is standard output), or a folder to write NAME.co, NAME.o or NAME.bin in
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// Stop at a relocatable object, for `wavesmith link`
    #[arg(short = 'c', conflicts_with = "raw")]
    relocatable: bool,

    /// Write the bare bytes of the code
    #[arg(long)]
    raw: bool,

    #[command(flatten)]
    target: TargetArgs,

    /// The code object version, unless the source states one [default: 6]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(2..=6))]
    code_object_version: Option<u8>,

    /// Add a line table and labels for the source, so that debuggers and profilers can show it
    #[arg(short = 'g')]
    debug: bool,

    /// Run every rule of `wavesmith check`, and write nothing if one finds an error
    #[arg(long)]
    check: bool,

    /// Replace each branch that does not reach with a longer sequence, using registers that are proved free
    #[arg(long)]
    long_branches: bool,

    /// Leave undefined symbols for the loader to resolve
    #[arg(long)]
    allow_undefined: bool,

    /// Also write OUTPUT.d, a rule for make or ninja that lists the included files (-MD works too)
    #[arg(long = "MD")]
    dependencies: bool,

    /// Write that rule to this file instead (-MF works too)
    #[arg(long = "MF", value_name = "FILE")]
    dependency_file: Option<PathBuf>,

    /// Name the output this way in that rule (-MT works too)
    #[arg(long = "MT", value_name = "NAME")]
    dependency_target: Option<String>,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    jobs: Jobs,
}

/// What became of one source.
#[derive(Default)]
struct Outcome {
    messages: Vec<Message>,
    printed: Vec<u8>,
}

pub fn run(args: Args) -> Result {
    let mut options = args.source.options(&args.target)?;
    options.code_object_version = args.code_object_version;
    options.source_map = args.check;
    if args.debug {
        options.debug.describe_source = true;
        options.debug.directory = source::working_folder();
    }
    let folder = args.folder()?;
    let mut failures = Failures::default();
    let work = |path: &PathBuf| {
        let mut outcome = Outcome::default();
        let done = args.assemble(path, folder.as_ref(), &options, &mut outcome);
        (outcome, done)
    };
    args.jobs.for_each(&args.sources, work, |(outcome, done)| {
        source::show_printed(&outcome.printed, args.output == Path::new("-"))?;
        failures.report(source::print_messages(outcome.messages.into_iter()))?;
        failures.report(done)
    })?;
    failures.status()
}

impl Args {
    /// Checks that every output has a name, and makes their folder if they go to one.
    fn folder(&self) -> Result<Option<Folder<'_>>> {
        if self.dependencies && self.dependency_file.is_none() && self.output == Path::new("-") {
            return Err(Failure::usage(
                "-MD names its file after the output, which is standard output; name one with -MF",
            ));
        }
        if !Folder::is_meant(&self.output, &self.sources) {
            return Ok(None);
        }
        let misuse =
            "with several sources, -o names a folder; `wavesmith link` joins objects into one file";
        let folder = Folder::plan(&self.output, &self.sources, misuse)?;
        if self.dependency_file.is_some() && self.sources.len() > 1 {
            return Err(Failure::usage(
                "-MF names one file, but there are several sources; use -MD",
            ));
        }
        folder.make()?;
        Ok(Some(folder))
    }

    fn extension(&self, kind: FileKind) -> &'static str {
        match kind {
            _ if self.raw => ".bin",
            FileKind::Relocatable => ".o",
            FileKind::Loadable => ".co",
        }
    }

    fn assemble(
        &self,
        path: &Path,
        folder: Option<&Folder>,
        options: &Options,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let input = Input::open(path)?;
        let mut assemble = |options: &Options| self.source.run(input.name(), &input, options);
        let mut assembly = match self.long_branches {
            true => wavesmith_dis::assemble_with_long_branches(options, &mut assemble),
            false => assemble(options),
        };
        outcome.printed = std::mem::take(&mut assembly.printed);
        outcome
            .messages
            .extend(assembly.diagnostics.iter().map(source::message));
        if assembly.has_errors() {
            return Ok(());
        }
        outcome.messages.extend(
            assembly
                .ignored_tool_requests()
                .as_ref()
                .map(source::message),
        );
        outcome
            .messages
            .extend(findings::after_assembling(&assembly, self.check));
        if outcome
            .messages
            .iter()
            .any(|message| message.level == Level::Error)
        {
            return Ok(());
        }
        let kind = if self.relocatable {
            FileKind::Relocatable
        } else {
            assembly.file_kind()
        };
        let bytes = match self.file_bytes(&assembly, kind) {
            Ok(bytes) => bytes,
            Err(errors) => {
                outcome.messages.extend(errors.iter().map(source::message));
                return Ok(());
            }
        };
        let destination = match folder {
            Some(folder) => folder.place(path, self.extension(kind)),
            None => self.output.clone(),
        };
        let mut outputs = vec![(Output::create(Some(&destination))?, &bytes[..])];
        let rule;
        if self.dependencies || self.dependency_file.is_some() {
            let sources = Some(input.name()).filter(|_| path != Path::new("-"));
            let inputs = sources
                .into_iter()
                .chain(assembly.dependencies.iter().map(String::as_str));
            rule = source::dependency_rule(
                self.dependency_target
                    .as_deref()
                    .unwrap_or(&destination.to_string_lossy()),
                inputs,
            );
            let usual = || destination.with_added_extension("d");
            let path = self.dependency_file.clone().unwrap_or_else(usual);
            outputs.push((Output::create(Some(&path))?, rule.as_bytes()));
        }
        output::write_together(outputs)
    }

    fn file_bytes(
        &self,
        assembly: &Assembly,
        kind: FileKind,
    ) -> std::result::Result<Vec<u8>, Vec<Diagnostic>> {
        match self.raw {
            true => assembly
                .raw_code()
                .map(<[u8]>::to_vec)
                .map_err(|error| vec![error]),
            false => assembly.write(
                kind,
                &LinkOptions {
                    allow_undefined: self.allow_undefined,
                },
            ),
        }
    }
}
