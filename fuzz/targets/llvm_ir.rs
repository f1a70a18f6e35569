//! LLVM IR text. Lowering it a second time must change nothing.
#![no_main]

use wavesmith_llvm_ir::{Version, lower, metadata};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    wavesmith_fuzz::mutate::text(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_crossover!(|text: &[u8], other: &[u8], out: &mut [u8], seed: u32| {
    wavesmith_fuzz::mutate::mix_text(text, other, out, seed)
});

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let versions = [
        Version::Llvm6,
        Version::Llvm14,
        Version::Llvm16,
        Version::Llvm19,
        Version::Llvm22,
    ];
    let version = versions[text.len() % versions.len()];
    if let Ok(once) = lower(text, version) {
        assert!(
            lower(&once, version).is_ok_and(|twice| twice == once),
            "the second run differs"
        );
        let _ = metadata(&once, version);
    }
});
