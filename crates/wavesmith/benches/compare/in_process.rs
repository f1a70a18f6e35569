//! The libraries' own speed, with no process to start and no file to read.

use std::hint::black_box;
use std::time::Instant;

use wavesmith::assemble;
use wavesmith_isa::{Inst, Isa, Style};
use wavesmith_object::ElfFile;
use wavesmith_target::Target;

use crate::measure::Time;
use crate::{Options, Result, heading, inputs};

pub fn run(options: &Options) -> Result {
    heading("In process, on one thread", &["Work", "Speed"]);
    let rate = |count: usize, seconds: f64| {
        format!(
            "{:.1} million instructions a second",
            count as f64 / seconds / 1e6
        )
    };

    let seconds = fastest(options.sized(2000), || Ok(assemble(inputs::SMALL_KERNEL)?))?;
    println!(
        "| One small kernel, from source to a loadable object | {} |",
        Time(seconds)
    );

    let count = options.sized(500_000);
    let object = assemble(inputs::plain(count))?;
    let code = ElfFile::parse(&object)?
        .section_named(".text")
        .ok_or("no code")?
        .data;
    let isa = Isa::new(&Target::parse("gfx942")?);
    let seconds = fastest(3 * options.rounds(), || {
        decode(isa, code, |inst| _ = black_box(inst))
    })?;
    println!("| Decode | {} |", rate(count, seconds));
    let mut line = Vec::new();
    let mut print = |inst: Inst| {
        line.clear();
        inst.print(Style::Exact, &mut line);
        black_box(&line);
    };
    let seconds = fastest(3 * options.rounds(), || decode(isa, code, &mut print))?;
    println!("| Decode and print | {} |", rate(count, seconds));

    let (kernels, blocks) = (options.sized(200), 150);
    let object = assemble(inputs::correct_kernels(kernels, blocks))?;
    let seconds = fastest(options.rounds(), || Ok(wavesmith::check(&object)?))?;
    println!(
        "| Check | {} |",
        rate(kernels * blocks * inputs::BLOCK_SIZE, seconds)
    );
    Ok(())
}

fn decode(isa: Isa, mut code: &[u8], mut each: impl FnMut(Inst)) -> Result {
    while !code.is_empty() {
        let inst = isa
            .decode(code)
            .map_err(|_| "our own code does not decode")?;
        code = &code[inst.size()..];
        each(inst);
    }
    Ok(())
}

/// The seconds that the fastest of `rounds` calls took.
fn fastest<T>(rounds: usize, mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    (0..rounds).try_fold(f64::INFINITY, |best, _| {
        let started = Instant::now();
        black_box(work()?);
        Ok(best.min(started.elapsed().as_secs_f64()))
    })
}
