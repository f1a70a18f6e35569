//! Builds the file again with the sites in it, by way of its text.

use std::fmt::Write;

use wavesmith_asm::{Diagnostic, NoFiles};
use wavesmith_dis::Listing;
use wavesmith_object::{Image, Lifted, LinkOptions};
use wavesmith_program::Program;

use crate::code::Code;
use crate::sites::groups::DelayHint;
use crate::sites::{Site, between};
use crate::{Error, Result, branches};

/// `patched` is the program's file with its new descriptors.
pub(crate) fn rebuild(code: &Code, mut patched: Lifted, sites: &mut Vec<Site>) -> Result<Vec<u8>> {
    let detours = branches::mend(code, sites);
    for sites in sites.chunk_by(|a, b| a.function == b.function) {
        mend_delay_hints(code, sites, &mut patched.image);
    }
    let mut program = Program::of_file(&patched, code.program.target());
    program.resolve();
    let insertions = sites
        .iter()
        .map(|site| {
            (
                code.functions()[site.function].at(site.offset),
                words(&site.bytes),
            )
        })
        .collect();
    let text = Listing::new(
        &program,
        wavesmith_dis::Options {
            insertions,
            ..Default::default()
        },
    )
    .to_vec();

    let states_target = patched.image.header.target().is_some();
    let assemble = |far_branches| {
        let options = wavesmith_asm::Options {
            target: (!states_target).then(|| code.program.target()),
            far_branches,
            ..Default::default()
        };
        wavesmith_asm::assemble("the instrumented code", &text, &options, &mut NoFiles)
    };
    let mut assembly = assemble(Some(Default::default()));
    if !assembly.has_errors() && !detours.apply(code, &mut assembly) {
        // This time the assembler says which branch does not reach.
        assembly = assemble(None);
    }
    let errors: Vec<Diagnostic> = assembly
        .diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.is_error())
        .cloned()
        .collect();
    let written = if errors.is_empty() {
        assembly.write(patched.kind, &LinkOptions::default())
    } else {
        Err(errors)
    };
    // The text is nobody's source, so its lines mean nothing to the reader.
    written.map_err(|errors| {
        let line = errors[0]
            .location
            .as_ref()
            .map_or(String::new(), |location| {
                format!(" (`{}`)", location.text.trim())
            });
        Error::new(format!(
            "the code cannot take the insertions: {}{line}",
            errors[0].message
        ))
        .help("insert less, or choose fewer kernels with --kernel")
    })
}

fn words(bytes: &[u8]) -> String {
    let mut text = String::new();
    for &word in bytes.as_chunks().0 {
        let _ = writeln!(text, "\t.long {:#x}", u32::from_le_bytes(word));
    }
    text
}

/// Sites stay out of the reach of an `s_delay_alu`, but for one at a label within it. The hint then skips further.
fn mend_delay_hints(code: &Code, sites: &[Site], image: &mut Image) {
    let function = &code.functions()[sites[0].function];
    let insts = code.graph(sites[0].function).insts();
    for (index, placed) in insts.iter().enumerate() {
        let Some(mut hint) = DelayHint::of(&placed.inst).filter(|hint| hint.second != 0) else {
            continue;
        };
        let Some(second) = insts.get(index + 1 + hint.skip as usize) else {
            continue;
        };
        let inside = between(sites, placed.end()..second.end());
        if inside.is_empty() {
            continue;
        }
        hint.skip += inside
            .iter()
            .map(|site| {
                wavesmith_flow::decode(code.program.isa(function), 0, &site.bytes).len() as u32
            })
            .sum::<u32>();
        if hint.skip > DelayHint::LONGEST_SKIP {
            (hint.skip, hint.second) = (0, 0);
        }
        let word = placed.inst.word(0) & !DelayHint::FIELDS | hint.bits();
        image.section_mut(function.section).data.to_mut()[placed.address as usize..][..4]
            .copy_from_slice(&word.to_le_bytes());
    }
}
