//! `wavesmith dis`.

use std::io::Write;
use std::path::PathBuf;

use wavesmith_dis::{Listing, Options, Part};
use wavesmith_object::ElfFile;
use wavesmith_program::{Location, Program};

use crate::cli::parallel::Pool;
use crate::cli::{About, Input, Jobs, Message, Output, Progress, Result, SelectArgs, Status};

/// Less code than this is done before threads would have started.
const WORTH_THREADS: u64 = 1 << 20;
/// A thread scans about this much code at a time.
const BATCH: u64 = 256 << 10;
/// Handing a part to a thread costs more than printing a tiny one, and a file can have very many.
const MOST_BATCHES: usize = 8192;
/// Room for the text of most parts of a listing.
const PART_TEXT: usize = 512 << 10;
const LARGEST_SOURCE: u64 = 256 << 20;

/// Print a code object as source that assembles to the same file
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wavesmith dis kernel.co -o kernel.s
  wavesmith dis libgpu.so --cpu gfx942 --kernel 'gemm*' --addresses
  wavesmith dis --raw --cpu gfx1100 code.bin")]
pub struct Args {
    /// A code object, or a library or bundle that holds some; `-` is standard input
    input: PathBuf,

    /// Where to write the text [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    select: SelectArgs,

    /// Read bare machine code; needs --cpu
    #[arg(long, requires = "cpu", conflicts_with_all = ["kernel", "object", "source"])]
    raw: bool,

    /// Write only what llvm-mc 22 encodes exactly, and `.long` with a comment for the rest
    #[arg(long)]
    portable: bool,

    /// Assemble the text again, and fail unless that gives the same bytes
    #[arg(long, conflicts_with = "kernel")]
    verify: bool,

    /// Show each instruction's address and encoding
    #[arg(long)]
    addresses: bool,

    /// Show the source lines that the debug information names
    #[arg(long)]
    source: bool,

    /// Show the live and free registers before each instruction
    #[arg(long)]
    live: bool,

    #[command(flatten)]
    jobs: Jobs,
}

pub fn run(args: Args) -> Result {
    let input = Input::open(&args.input)?;
    let asked = args.select.target.target()?;
    if let Some(target) = asked.filter(|_| args.raw) {
        let image = wavesmith_dis::raw_image(&input);
        return write(
            &args,
            Program::of_image(&image, target),
            Vec::new(),
            &input,
            input.name(),
            true,
        );
    }
    let found = args.select.one(&input, args.jobs)?;
    let lifted = wavesmith_object::lift(&found.bytes).about(&found.label)?;
    let stated =
        wavesmith_dis::target_of(&lifted.image, asked.filter(|_| found.container.is_none()))
            .about(&found.label)?;
    let wave_size = args
        .select
        .target
        .apply_features(stated)?
        .requested_wave_size;
    let target = wavesmith_target::Target {
        requested_wave_size: wave_size,
        ..stated
    };
    if let Some(reason) = lifted.image.notes.frozen_because() {
        Message::warning(format!(
            "{}: only edits that move nothing are possible, because {reason}",
            found.label
        ))
        .print();
    }
    let mut comments = Vec::new();
    if args.source {
        let lines = ElfFile::parse(&found.bytes)
            .and_then(|file| file.lines())
            .about(&found.label)?;
        if lines.is_empty() {
            Message::warning(format!(
                "{} has no line table; compile or assemble it with -g",
                found.label
            ))
            .print();
        }
        comments = wavesmith_dis::source_lines(&lifted, &lines, &mut read_source);
    }
    write(
        &args,
        Program::of_file(&lifted, target),
        comments,
        &found.bytes,
        &found.label,
        found.container.is_none(),
    )
}

/// The path comes from the input, so it may name a device or a pipe that would never end.
pub(super) fn read_source(path: &str) -> Option<Vec<u8>> {
    std::fs::metadata(path)
        .ok()
        .filter(|file| file.is_file() && (1..=LARGEST_SOURCE).contains(&file.len()))?;
    std::fs::read(path).ok()
}

fn write(
    args: &Args,
    mut program: Program,
    insertions: Vec<(Location, String)>,
    original: &[u8],
    label: &str,
    is_whole_file: bool,
) -> Result {
    let jobs = resolve(&mut program, args.jobs)?;
    let options = Options {
        portable: args.portable,
        raw: args.raw,
        addresses: args.addresses,
        live: args.live,
        functions: chosen_functions(&args.select, &program, label)?,
        insertions,
    };
    let listing = Listing::new(&program, options);
    let mut output = Output::create(args.output.as_deref())?;
    // The text of a whole file gives that file back.
    if is_whole_file && args.select.kernel.is_none() {
        output.may_replace(&args.input);
    }
    output.highlight_assembly();
    if args.verify {
        let mut text = Vec::new();
        print(&listing, jobs, &mut text)?;
        wavesmith_dis::verify(&text, original, program.target(), args.raw).about(label)?;
        output.write_all(&text)?;
    } else {
        print(&listing, jobs, &mut output)?;
    }
    output.finish()?;
    Ok(Status::Success)
}

/// Finds what the code refers to, and gives the threads that it is worth.
fn resolve(program: &mut Program, jobs: Jobs) -> Result<Jobs> {
    let functions = program.functions();
    let code: u64 = functions
        .iter()
        .map(|function| function.end - function.start)
        .sum();
    if code < WORTH_THREADS {
        program.resolve();
        return Ok(Jobs::ONE);
    }
    let per_batch = (functions.len() as u64 * BATCH).div_ceil(code) as usize;
    let batches: Vec<_> = functions.chunks(per_batch).collect();
    let scans: Vec<Vec<_>> = jobs.map(&batches, |batch| {
        Ok(batch
            .iter()
            .map(|function| program.scan(function))
            .collect())
    })?;
    program.adopt(scans.into_iter().flatten().collect());
    Ok(jobs)
}

fn print(listing: &Listing, jobs: Jobs, output: &mut dyn Write) -> Result<()> {
    let batches: Vec<_> = listing
        .parts()
        .chunks(listing.parts().len().div_ceil(MOST_BATCHES))
        .collect();
    let progress = Progress::new("disassembling", batches.len());
    // A buffer that is used again is in the cache, and costs its page faults once.
    let (memos, buffers) = (Pool::default(), Pool::default());
    let work = |batch: &&[Part]| {
        let mut memo = memos.take().unwrap_or_else(|| listing.memo());
        let mut text = buffers
            .take()
            .unwrap_or_else(|| Vec::with_capacity(PART_TEXT));
        batch
            .iter()
            .for_each(|part| listing.print(part, &mut memo, &mut text));
        memos.put_back(memo);
        text
    };
    jobs.for_each(&batches, work, |mut text| {
        output.write_all(&text)?;
        text.clear();
        buffers.put_back(text);
        progress.advance(1);
        Ok(())
    })
}

fn chosen_functions(
    select: &SelectArgs,
    program: &Program,
    label: &str,
) -> Result<Option<Vec<usize>>> {
    let Some(pattern) = &select.kernel else {
        return Ok(None);
    };
    let chosen = wavesmith_dis::choose_functions(program, &|symbol| select.wants_kernel(symbol));
    chosen
        .map(Some)
        .about(format!("{label}: --kernel {pattern}"))
}
