//! The checker on small sources.

mod compiler;
mod editing;
mod random;
mod resources;
mod waits;

use wavesmith_asm::{NoFiles, assemble};
use wavesmith_check::{Finding, Options, check_assembly};
use wavesmith_target::Target;

fn assembling(gpu: &str) -> wavesmith_asm::Options {
    wavesmith_asm::Options {
        target: Some(Target::parse(gpu).unwrap()),
        source_map: true,
        ..Default::default()
    }
}

fn check_with(gpu: &str, text: &str, options: &Options) -> Vec<Finding> {
    let assembly = assemble("k.s", text.as_bytes(), &assembling(gpu), &mut NoFiles);
    assert!(!assembly.has_errors(), "{gpu}: {}", assembly.diagnostics[0]);
    check_assembly(&assembly, options)
}

fn check(gpu: &str, text: &str) -> Vec<Finding> {
    check_with(gpu, text, &Options::default())
}

fn line(finding: &Finding) -> usize {
    finding
        .place
        .source
        .as_ref()
        .map_or(0, |source| source.line)
}
