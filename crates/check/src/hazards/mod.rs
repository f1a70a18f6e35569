//! Hazards: dependencies that the hardware leaves to software. The rules are in `hazards.rules`.

mod description;
mod latch;
mod pair;
mod passes;
mod pattern;
mod report;
mod table;
mod traits;
mod walk;

#[cfg(test)]
mod tests;

pub(crate) use table::Table;
pub(crate) use traits::is_vmem;

use crate::Rule;
use crate::finding::Notes;
use description::Case;
use wavesmith_flow::Function;
use wavesmith_isa::Registers;
use wavesmith_target::Processor;

/// GPUs that share their hazards, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Family {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx101,
    Gfx103,
    Gfx110,
    Gfx115,
    Gfx120,
    Gfx125,
}

impl Family {
    const ALL: [(Family, &str); 14] = [
        (Family::Gfx6, "gfx6"),
        (Family::Gfx7, "gfx7"),
        (Family::Gfx8, "gfx8"),
        (Family::Gfx9, "gfx9"),
        (Family::Gfx908, "gfx908"),
        (Family::Gfx90a, "gfx90a"),
        (Family::Gfx942, "gfx942"),
        (Family::Gfx950, "gfx950"),
        (Family::Gfx101, "gfx101"),
        (Family::Gfx103, "gfx103"),
        (Family::Gfx110, "gfx110"),
        (Family::Gfx115, "gfx115"),
        (Family::Gfx120, "gfx120"),
        (Family::Gfx125, "gfx125"),
    ];

    fn named(name: &str) -> Option<Family> {
        Family::ALL
            .iter()
            .find(|entry| entry.1 == name)
            .map(|entry| entry.0)
    }

    fn of(processor: &Processor) -> Family {
        match processor.version {
            [..=6, ..] => Family::Gfx6,
            [7, ..] => Family::Gfx7,
            [8, ..] => Family::Gfx8,
            [9, 0, 8] => Family::Gfx908,
            [9, 0, 10] => Family::Gfx90a,
            [9, 4, _] => Family::Gfx942,
            [9, 5, _] => Family::Gfx950,
            [9, ..] => Family::Gfx9,
            [10, ..3, _] => Family::Gfx101,
            [10, ..] => Family::Gfx103,
            [11, ..5, _] => Family::Gfx110,
            [11, ..] => Family::Gfx115,
            [12, ..5, _] => Family::Gfx120,
            _ => Family::Gfx125,
        }
    }
}

/// A consumer that comes too soon.
#[derive(Clone, Copy, Debug)]
struct Violation {
    case: &'static Case,
    /// Unknown only if it lies very far back.
    producer: Option<usize>,
    consumer: usize,
    registers: Option<Registers>,
    /// In the case's unit; both zero if it has none.
    needed: u8,
    found: u8,
}

/// The hazard rules, in the order of their file.
pub(crate) fn rules() -> Vec<Rule> {
    let mut rules: Vec<Rule> = description::cases().iter().map(|case| case.rule).collect();
    rules.dedup_by_key(|rule| rule.name);
    rules
}

/// The GPUs that a hazard rule applies to, for the manual.
pub(crate) fn extent(rule: &str) -> Option<String> {
    let cases = || {
        description::cases()
            .iter()
            .filter(|case| case.rule.name == rule)
    };
    let applies =
        |family| cases().any(|case| (case.families.0..=case.families.1).contains(&family));
    let runs = Family::ALL
        .chunk_by(|a, b| applies(a.0) == applies(b.0))
        .filter(|run| applies(run[0].0));
    let name = |run: &[(Family, &str)]| match run {
        [first, .., last] => format!("{} to {}", first.1, last.1),
        _ => run[0].1.to_owned(),
    };
    cases()
        .next()
        .map(|_| runs.map(name).collect::<Vec<_>>().join(", "))
}

pub(crate) fn check(table: &mut Table, function: &Function, notes: &mut Notes) {
    let (violations, spare) = find(table, function);
    report::violations(table, function, violations, notes);
    report::needless_nops(table, function, &spare, notes);
}

/// The violations, and for each `s_nop` how many of its wait states nothing needs.
fn find(table: &mut Table, function: &Function) -> (Vec<Violation>, Vec<u8>) {
    let marked = table.mark(function);
    let (mut violations, spare) = walk::run(&marked);
    latch::run(&marked, &mut violations);
    (violations, spare)
}
