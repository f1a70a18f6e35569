//! Code objects with DWARF, which has to be read and rewritten when code moves.
#![no_main]

use wavesmith::Instrumenter;
use wavesmith_fuzz::comes_back;

libfuzzer_sys::fuzz_target!(|object: &[u8]| {
    if let Ok(moved) = Instrumenter::new().insert_nops(1).instrument(object) {
        comes_back(&moved.bytes);
    }
});
