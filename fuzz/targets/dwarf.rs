//! Code objects with DWARF, which has to be read and rewritten when code moves.
#![no_main]

use wavesmith::Instrumenter;
use wavesmith_fuzz::{choose, comes_back};
use wavesmith_object::{ElfFile, Image, LinkOptions, SectionId};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    wavesmith_fuzz::mutate::in_place(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|object: &[u8]| {
    match choose(object, 16) {
        // The way that users take goes through text, which takes many times as long as the DWARF.
        0 => {
            if let Ok(moved) = Instrumenter::new().insert_nops(1).instrument(object) {
                comes_back(&moved.bytes);
            }
        }
        1 => drop(ElfFile::parse(object).and_then(|file| file.lines())),
        step => {
            if let Ok(mut lifted) = wavesmith_object::lift(object) {
                lengthen_code(&mut lifted.image, 1 << step);
                let _ =
                    wavesmith_object::write(&lifted.image, lifted.kind, &LinkOptions::default());
            }
        }
    }
});

/// Puts `count` bytes in the middle of each section of code.
fn lengthen_code(image: &mut Image, count: usize) {
    let sections = (0..).map(SectionId).zip(&mut image.sections);
    for (id, section) in sections.filter(|(_, section)| section.is_code()) {
        let middle = section.data.len() / 8 * 4;
        section.data.to_mut().splice(middle..middle, vec![0; count]);
        let symbols = image
            .symbols
            .iter_mut()
            .filter(|symbol| symbol.section() == Some(id));
        let places = section
            .relocations
            .iter_mut()
            .map(|relocation| &mut relocation.offset);
        for offset in places.chain(symbols.map(|symbol| &mut symbol.value)) {
            if *offset >= middle as u64 {
                *offset = offset.saturating_add(count as u64);
            }
        }
    }
}
