//! ELF files. What disassembles must come back byte for byte.
#![no_main]

use wavesmith_fuzz::{comes_back, inspect};

libfuzzer_sys::fuzz_target!(|object: &[u8]| {
    comes_back(object);
    inspect(object);
    let _ = wavesmith::link(&[object]);
});
