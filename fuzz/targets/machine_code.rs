//! Any bytes as code for any GPU, which the first two choose. They must come back from their text.
#![no_main]

use wavesmith::{Assembler, Disassembler, Output};
use wavesmith_target::Processor;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [gpu, wave, code @ ..] = input else {
        return;
    };
    let gpu = &Processor::all()[usize::from(*gpu) % Processor::all().len()];
    let features = if wave % 2 == 0 {
        ""
    } else {
        "+wavefrontsize64"
    };
    let text = Disassembler::new()
        .cpu(gpu.name)
        .features(features)
        .raw(true)
        .disassemble(code)
        .unwrap();
    let again = Assembler::new()
        .cpu(gpu.name)
        .features(features)
        .output(Output::Raw)
        .assemble(&text);
    assert!(
        again.as_ref().is_ok_and(|again| again.bytes == code),
        "{text}\n{again:?}"
    );
});
