//! Builds the file again with the sites in it, by way of its text.

use std::fmt::Write;

use wavesmith_asm::{Diagnostic, NoFiles};
use wavesmith_dis::Listing;
use wavesmith_object::{Image, Lifted, LinkOptions};
use wavesmith_program::Program;

use crate::code::Code;
use crate::sites::groups::DelayHint;
use crate::sites::{Content, NOP, Site};
use crate::{Error, Result};

/// gfx1010 to gfx1013 go astray on a branch of exactly this many bytes (0x3f words).
const FAULTY_DISTANCE: u64 = 0x3f * 4;

/// `patched` is the program's file with its new descriptors.
pub(crate) fn rebuild(code: &Code, mut patched: Lifted, sites: &mut Vec<Site>) -> Result<Vec<u8>> {
    if matches!(code.program.target().processor.version, [10, 1, _]) {
        while add_spacers(code, sites) {}
    }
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

    let options = wavesmith_asm::Options {
        target: patched
            .image
            .header
            .target()
            .is_none()
            .then(|| code.program.target()),
        ..Default::default()
    };
    let assembly = wavesmith_asm::assemble("the instrumented code", &text, &options, &mut NoFiles);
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

/// The sites of one function that come before the instructions at these offsets.
fn between(sites: &[Site], offsets: std::ops::Range<u64>) -> &[Site] {
    let rest = &sites[sites.partition_point(|site| site.offset < offsets.start)..];
    &rest[..rest.partition_point(|site| site.offset < offsets.end)]
}

/// Lengthens each branch that the sites would bring to the faulty distance, and says whether there was one.
fn add_spacers(code: &Code, sites: &mut Vec<Site>) -> bool {
    let mut spacers = Vec::new();
    for sites in sites.chunk_by(|a, b| a.function == b.function) {
        let function = sites[0].function;
        for placed in code.graph(function).insts() {
            let Some(target) = placed
                .branch_target()
                .filter(|target| (placed.end()..placed.end() + FAULTY_DISTANCE).contains(target))
            else {
                continue;
            };
            let inserted: usize = between(sites, placed.end()..target)
                .iter()
                .map(|site| site.bytes.len())
                .sum();
            if target - placed.end() + inserted as u64 == FAULTY_DISTANCE {
                spacers.push(Site {
                    function,
                    offset: placed.end(),
                    content: Content::Spacer,
                    row: None,
                    bytes: NOP.to_vec(),
                });
            }
        }
    }
    let found = !spacers.is_empty();
    sites.extend(spacers);
    sites.sort_by_key(|site| (site.function, site.offset, site.content));
    found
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
