//! MessagePack, as the metadata note of an object. Whatever it is, the object must come back.
#![no_main]

use std::fmt::Write;

use wavesmith_fuzz::{bounded_assembler, comes_back, inspect};

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    let mut source = format!(
        ".section .note,\"a\",@note\n.p2align 2\n.long 7, {}, 32\n.asciz \"AMDGPU\"\n.p2align 2\n",
        payload.len()
    );
    for byte in payload {
        writeln!(source, ".byte {byte}").unwrap();
    }
    let object = bounded_assembler()
        .cpu("gfx942")
        .assemble(source + ".p2align 2\n")
        .unwrap()
        .bytes;
    comes_back(&object);
    inspect(&object);
});
