//! Assembles a listing again and compares the result with the file that it came from.

use crate::Error;
use wavesmith_asm::{Diagnostic, NoFiles};
use wavesmith_object::{ElfFile, LinkOptions};
use wavesmith_target::Target;

/// Fails, saying where, unless `text` assembles to `original`. With `raw`, that is bare code.
pub fn verify(text: &[u8], original: &[u8], target: Target, raw: bool) -> Result<(), Error> {
    let options = wavesmith_asm::Options {
        target: raw.then_some(target),
        ..Default::default()
    };
    let assembly = wavesmith_asm::assemble("<disassembly>", text, &options, &mut NoFiles);
    let refused =
        |diagnostic: &Diagnostic| Error(format!("the disassembly does not assemble: {diagnostic}"));
    if let Some(error) = assembly
        .diagnostics
        .iter()
        .find(|diagnostic| diagnostic.is_error())
    {
        return Err(refused(error));
    }
    let again = match raw {
        true => assembly
            .raw_code()
            .map_err(|error| refused(&error))?
            .to_vec(),
        false => assembly
            .write(assembly.file_kind(), &LinkOptions::default())
            .map_err(|errors| refused(&errors[0]))?,
    };
    if again == original {
        return Ok(());
    }
    let at = again
        .iter()
        .zip(original)
        .take_while(|(ours, theirs)| ours == theirs)
        .count() as u64;
    let sections = ElfFile::parse(original)
        .ok()
        .filter(|_| !raw)
        .map(|file| file.sections)
        .unwrap_or_default();
    let section = sections.iter().find(|section| {
        at.checked_sub(section.offset)
            .is_some_and(|inside| inside < section.data.len() as u64)
    });
    let place = section.map_or(String::new(), |section| {
        format!(" ({}+{:#x})", section.name, at - section.offset)
    });
    Err(Error(format!(
        "the disassembly assembles to {} bytes, which differ from these {} at offset {at:#x}{place}",
        again.len(),
        original.len()
    )))
}
