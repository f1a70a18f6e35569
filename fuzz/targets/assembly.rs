//! Assembly source, its YAML metadata and its notes. What assembles must survive the round trip.
#![no_main]

use wavesmith_fuzz::{bounded_assembler, comes_back};

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    if let Ok(assembled) = bounded_assembler().assemble(source) {
        comes_back(&assembled.bytes);
    }
});
