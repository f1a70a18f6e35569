//! What several targets assert.

use wavesmith::{Assembler, Library};

/// An assembler that reads no files, with limits so low that a run is slow or large only through a fault.
pub fn bounded_assembler() -> Assembler {
    Assembler::new()
        .allow_files(false)
        .max_statements(20_000)
        .max_section_size(1 << 18)
}

/// Asserts that `object`, if it disassembles, assembles back to itself.
pub fn comes_back(object: &[u8]) {
    let Ok(text) = wavesmith::disassemble(object) else {
        return;
    };
    match Assembler::new().allow_files(false).assemble(&text) {
        Ok(again) => assert!(again.bytes == object, "the text gives other bytes"),
        Err(error) => panic!("the text does not assemble: {error}"),
    }
}

/// Reads all that the library can tell about `object`. Errors are fine; panics are not.
pub fn inspect(object: &[u8]) {
    let _ = wavesmith::check(object);
    let Ok(library) = Library::from_bytes(object.to_vec()) else {
        return;
    };
    for object in library.code_objects().flatten() {
        let _ = object.metadata_json();
        for kernel in object.kernels().unwrap_or_default() {
            kernel
                .instructions()
                .for_each(|instruction| drop(instruction.to_string()));
        }
    }
}
