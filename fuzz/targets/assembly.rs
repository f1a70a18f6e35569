//! Assembly source, its YAML metadata and its notes. What assembles must survive the round trip.
#![no_main]

use libfuzzer_sys::Corpus;
use wavesmith::{Assembler, Error, Output};
use wavesmith_asm::{Dialect, Listing, NoFiles, Options};
use wavesmith_fuzz::{LIMITS, bounded_assembler, choose, comes_back};
use wavesmith_target::{Processor, Target};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    wavesmith_fuzz::mutate::text(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_crossover!(|text: &[u8], other: &[u8], out: &mut [u8], seed: u32| {
    wavesmith_fuzz::mutate::mix_text(text, other, out, seed)
});

libfuzzer_sys::fuzz_target!(|source: &[u8]| -> Corpus {
    let assembler = bounded_assembler();
    let errors = match choose(source, 8) {
        0 => list(source),
        1 => assembler.check(source).err().map_or(0, count),
        2 => assemble(assembler.line_table(true), source),
        3 | 4 => assemble(assembler.output(Output::Relocatable), source),
        _ => assemble(assembler, source),
    };
    // A source with many mistakes is slow, and no mutation of it gets past the parser.
    if errors > 2 {
        Corpus::Reject
    } else {
        Corpus::Keep
    }
});

fn count(error: Error) -> usize {
    error.diagnostics().len()
}

fn assemble(assembler: Assembler, source: &[u8]) -> usize {
    match assembler.assemble(source) {
        // Alignment may add up to 1 GiB of zeros, which only take time.
        Ok(assembled) if assembled.bytes.len() > 1 << 20 => {}
        Ok(assembled) => comes_back(&assembled.bytes),
        Err(error) => return count(error),
    }
    0
}

/// As `llvm-mc -show-encoding` does.
fn list(source: &[u8]) -> usize {
    // This dialect takes its GPU from the options alone.
    let start = String::from_utf8_lossy(&source[..source.len().min(100)]);
    let named = |gpu: &&Processor| start.contains(gpu.name);
    let options = Options {
        target: Processor::all().iter().find(named).map(Target::new),
        limits: LIMITS,
        dialect: Dialect::Llvm,
        listing: Some(Listing { encodings: true }),
        ..Options::default()
    };
    wavesmith_asm::assemble("in.s", source, &options, &mut NoFiles)
        .diagnostics
        .len()
}
