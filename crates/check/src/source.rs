//! Checks assembled source: findings get their lines, and comments there can allow them.

use std::collections::HashMap;

use crate::{Finding, Options, Place, Severity, check_program, check_resources, resources};
use wavesmith_asm::{Assembly, Site};
use wavesmith_program::Program;

const ALLOW: &str = "wavesmith: allow(";

/// Runs every check. Instructions have their lines if the source was assembled with a source map.
pub fn check_assembly(assembly: &Assembly, options: &Options) -> Vec<Finding> {
    let Some(target) = assembly.target else {
        return Vec::new();
    };
    let mut program = Program::of_image(&assembly.image, target);
    program.resolve();
    locate(assembly, check_program(&program, options))
}

/// The resource mistakes that can break a kernel, as warnings. This is cheap enough for every run of the assembler:
/// it reads each instruction once, and does not follow calls.
pub fn resource_warnings(assembly: &Assembly, options: &Options) -> Vec<Finding> {
    let has_notes = || {
        assembly
            .image
            .sections
            .iter()
            .any(|section| section.kind == wavesmith_object::elf::SHT_NOTE)
    };
    let Some(target) = assembly
        .target
        .filter(|_| !assembly.kernels.is_empty() || has_notes())
    else {
        return Vec::new();
    };
    let (program, options) = (
        Program::of_image(&assembly.image, target),
        options.errors_only(),
    );
    let mut findings = check_resources(&program, &options);
    findings.append(&mut resources::check_endings(&program, &options));
    findings
        .iter_mut()
        .for_each(|finding| finding.severity = Severity::Warning);
    locate(assembly, findings)
}

/// Gives findings on an assembly's image their places in the source, and drops those that a comment allows.
pub fn locate(assembly: &Assembly, mut findings: Vec<Finding>) -> Vec<Finding> {
    if findings.is_empty() {
        return findings;
    }
    let map = &assembly.source_map;
    let kernels: HashMap<&str, Site> = assembly
        .kernels
        .iter()
        .map(|(name, site)| (&**name, *site))
        .collect();
    let fill = |place: &mut Place, fallback: Option<Site>| {
        let own = place
            .location
            .filter(|_| place.instruction.is_some())
            .and_then(|at| map.instruction(at.section, at.offset));
        place.address = None;
        if let Some(site) = own.or(fallback) {
            place.source = Some(map.location(site));
            place.chain = map.chain(site);
        }
    };
    findings.retain_mut(|finding| {
        fill(
            &mut finding.place,
            finding
                .function
                .as_deref()
                .and_then(|name| kernels.get(name).copied()),
        );
        finding
            .producer
            .iter_mut()
            .for_each(|producer| fill(producer, None));
        let places = std::iter::once(&finding.place).chain(&finding.producer);
        let mut lines = places.flat_map(|place| {
            place
                .source
                .iter()
                .chain(place.chain.iter().map(|(_, line)| line))
        });
        !lines.any(|line| allows(&line.text, finding.rule))
    });
    findings
}

/// Whether a line has the comment `wavesmith: allow(RULE, ...)` with this rule in it.
fn allows(line: &str, rule: &str) -> bool {
    let list = line
        .split_once(ALLOW)
        .and_then(|(_, rest)| rest.split_once(')'));
    list.is_some_and(|(names, _)| names.split(',').any(|name| name.trim() == rule))
}
