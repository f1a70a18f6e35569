//! The same work by wavesmith and by LLVM 22, in turns. A row counts only if both gave the same result.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use wavesmith_object::ElfFile;

use crate::measure::{Cost, Job, STDOUT, Time, megabytes};
use crate::{Options, Result, heading, inputs};

const MC_FLAGS: &str = "-triple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj in.s -o";

/// What shows that both tools did the work.
#[derive(Clone, Copy)]
enum Agreement {
    /// The files `ours` and `theirs` have the same code and notes.
    Code,
    /// Both print the same words.
    Listing,
    /// Our text assembles to the input.
    Rebuilds,
}

struct Row {
    ours: Cost,
    theirs: Cost,
    floor: Cost,
}

pub fn run(options: &Options) -> Result {
    for tool in ["llvm-mc-22", "llvm-objdump-22", "clang-22"] {
        let found = Command::new(tool).arg("--version").output();
        found.map_err(|_| {
            format!(
                "{tool} is not installed; the tables scaling, threads and in-process do not need it"
            )
        })?;
    }
    let columns = [
        "Workload",
        "LLVM 22",
        "wavesmith",
        "Ratio",
        "Floor",
        "LLVM's memory",
        "wavesmith's",
    ];
    heading("Processor time and peak memory, on one thread", &columns);
    let rounds = options.rounds();
    let (source, object) = (Path::new("in.s"), Path::new("in.co"));
    let llvm_mc = Job::new(&format!("llvm-mc-22 {MC_FLAGS} theirs"));

    let lines = options.sized(500_000);
    fs::write(source, inputs::plain(lines))?;
    let ours = Job::new("wavesmith as -c in.s -o ours");
    compare(source, &ours, &llvm_mc, Agreement::Code, rounds)?
        .print(&format!("`as`, {lines} plain lines"));

    let instructions = options.sized(200_000);
    let ours = Job::new(&format!("wavesmith llvm-mc {MC_FLAGS} ours"));
    for (text, kind) in [
        (inputs::macros(instructions), ""),
        (
            inputs::unrepeated_macros(instructions),
            " whose arguments never repeat",
        ),
    ] {
        fs::write(source, text)?;
        compare(source, &ours, &llvm_mc, Agreement::Code, rounds)?.print(&format!(
            "`llvm-mc`, {instructions} instructions from macros{kind}"
        ));
    }

    let kernels = options.sized(200);
    fs::write(source, inputs::kernels(kernels, 40))?;
    Job::new("wavesmith as in.s -o in.co").run()?;
    let what = format!("{kernels} kernels of 2000 instructions");
    let (ours, theirs) = (
        Job::new("wavesmith llvm-objdump -d in.co"),
        Job::new("llvm-objdump-22 -d in.co"),
    );
    compare(object, &ours, &theirs, Agreement::Listing, rounds)?
        .print(&format!("`llvm-objdump -d`, {what}"));
    disassembly(object, rounds)?.print(&format!("`dis`, {what}"));

    fs::write(source, inputs::SMALL_KERNEL)?;
    let ours = Job::new("wavesmith as in.s -o ours");
    let clang = Job::new(
        "clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx942 -mcode-object-version=5 in.s -o theirs",
    );
    compare(source, &ours, &clang, Agreement::Code, 5 * rounds)?
        .print("`as`, one small kernel, linked");

    if let Some(folder) = &options.objects {
        let files = sample(folder, options.sample)?;
        let rows = files
            .iter()
            .map(|file| disassembly(file, 1))
            .collect::<Result<Vec<_>>>()?;
        let total = rows
            .into_iter()
            .reduce(Row::then)
            .ok_or("the folder has no .co or .hsaco file")?;
        let name = folder.file_name().unwrap_or_default().display();
        total.print(&format!(
            "`dis`, {} files of {name}, a process for each",
            files.len()
        ));
    }
    Ok(())
}

fn disassembly(object: &Path, rounds: usize) -> Result<Row> {
    let (ours, theirs) = (
        Job::new("wavesmith dis -j 1"),
        Job::new("llvm-objdump-22 -d"),
    );
    compare(
        object,
        &ours.with(object),
        &theirs.with(object),
        Agreement::Rebuilds,
        rounds,
    )
}

fn sample(folder: &Path, count: usize) -> Result<Vec<PathBuf>> {
    let mut files: Vec<_> = fs::read_dir(folder)?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    files.retain(|file| {
        file.extension()
            .is_some_and(|end| end == "co" || end == "hsaco")
    });
    files.sort();
    let count = count.min(files.len());
    Ok((0..count)
        .map(|index| files[index * files.len() / count].clone())
        .collect())
}

fn compare(
    input: &Path,
    ours: &Job,
    theirs: &Job,
    agreement: Agreement,
    rounds: usize,
) -> Result<Row> {
    let mut their_cost = theirs.run()?;
    let their_text = fs::read_to_string(STDOUT)?;
    let mut our_cost = ours.run()?;
    let output = if matches!(agreement, Agreement::Code) {
        "ours"
    } else {
        STDOUT
    };
    let floor = Job::floor(input, fs::metadata(output)?.len())?;
    let agree = match agreement {
        Agreement::Code => code_and_notes("ours")? == code_and_notes("theirs")?,
        Agreement::Listing => fs::read_to_string(STDOUT)?
            .split_whitespace()
            .eq(their_text.split_whitespace()),
        Agreement::Rebuilds => {
            fs::rename(STDOUT, "ours.s")?;
            Job::new("wavesmith as ours.s -o ours").run()?;
            fs::read("ours")? == fs::read(input)?
        }
    };
    if !agree {
        return Err(format!("the results of {ours:?} and {theirs:?} differ").into());
    }
    for _ in 1..rounds {
        their_cost = their_cost.best(theirs.run()?);
        our_cost = our_cost.best(ours.run()?);
    }
    Ok(Row {
        ours: our_cost,
        theirs: their_cost,
        floor: floor.best_of(rounds)?,
    })
}

fn code_and_notes(path: &str) -> Result<[Option<Vec<u8>>; 2]> {
    let bytes = fs::read(path)?;
    let file = ElfFile::parse(&bytes)?;
    Ok([".text", ".note"].map(|name| {
        file.section_named(name)
            .map(|section| section.data.to_vec())
    }))
}

impl Row {
    fn then(self, next: Self) -> Self {
        Self {
            ours: self.ours.then(next.ours),
            theirs: self.theirs.then(next.theirs),
            floor: self.floor.then(next.floor),
        }
    }

    fn print(&self, workload: &str) {
        let [theirs, ours, floor] =
            [self.theirs, self.ours, self.floor].map(|cost| Time(cost.processor));
        let [their_memory, our_memory] =
            [self.theirs, self.ours].map(|cost| megabytes(cost.peak_bytes));
        let ratio = theirs.0 / ours.0;
        println!(
            "| {workload} | {theirs} | {ours} | {ratio:.1} | {floor} | {their_memory} | {our_memory} |"
        );
    }
}
