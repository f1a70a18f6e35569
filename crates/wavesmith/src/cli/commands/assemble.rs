//! `wavesmith as`.

use std::path::{Path, PathBuf};

use crate::cli::files::{Failures, Folder};
use crate::cli::source::{self, SourceArgs};
use crate::cli::{Failure, Jobs, Output, Print, Result, TargetArgs, With, input, output};
use crate::{Assembled, Assembler, Output as Kind};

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

    /// Write plain source for llvm-mc, without macros, kernel declarations or names for registers
    #[arg(long, conflicts_with_all = ["raw", "relocatable", "debug", "long_branches"])]
    expand: bool,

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

pub fn run(args: Args) -> Result {
    let assembler = args.assembler();
    let folder = args.folder()?;
    let work = |path: &PathBuf| {
        let input = input::open(path)?;
        let outcome = assembler.clone().file_name(input.name()).assemble(&*input);
        let saved = match &outcome {
            Ok(assembled) => args.save(path, folder.as_ref(), assembled),
            Err(error) => Err(error.clone().into()),
        };
        Ok((outcome, saved))
    };
    let mut failures = Failures::default();
    args.jobs
        .threads()
        .for_each(&args.sources, work, |read| match read {
            Ok((outcome, saved)) => {
                source::show_printed(source::printed(&outcome), args.output == Path::new("-"))?;
                outcome.iter().for_each(|done| done.warnings.print());
                failures.report(saved)
            }
            Err(failure) => failures.report(Err(failure)),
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

    fn assembler(&self) -> Assembler {
        let kind = match (self.raw, self.relocatable) {
            (true, _) => Kind::Raw,
            (_, true) => Kind::Relocatable,
            _ if self.expand => Kind::Expanded,
            _ => Kind::Auto,
        };
        self.source
            .assembler(&self.target)
            .output(kind)
            .with(self.code_object_version, Assembler::code_object_version)
            .line_table(self.debug)
            .with(
                self.debug.then(source::working_folder),
                Assembler::debug_dir,
            )
            .run_checks(self.check)
            .long_branches(self.long_branches)
            .allow_undefined(self.allow_undefined)
    }

    fn save(&self, source: &Path, folder: Option<&Folder>, assembled: &Assembled) -> Result<()> {
        let destination = match (folder, assembled.kind) {
            (None, _) => self.output.clone(),
            (Some(folder), Kind::Raw) => folder.place(source, ".bin"),
            (Some(folder), Kind::Expanded) => folder.place(source, ".expanded.s"),
            (Some(folder), Kind::Relocatable) => folder.place(source, ".o"),
            (Some(folder), _) => folder.place(source, ".co"),
        };
        if !self.dependencies && self.dependency_file.is_none() {
            return output::write(destination, &assembled.bytes);
        }
        let target = self.dependency_target.as_ref().map(Path::new);
        let rule = source::dependency_rule(
            target.unwrap_or(&destination),
            &source::files_read(source, assembled),
        );
        let usual = || destination.with_added_extension("d");
        let path = self.dependency_file.clone().unwrap_or_else(usual);
        output::write_together(vec![
            (Output::create(Some(&destination))?, &assembled.bytes),
            (Output::create(Some(&path))?, rule.as_bytes()),
        ])
    }
}
