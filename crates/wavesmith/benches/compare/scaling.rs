//! What ten times the input costs, for each way in which an input can be large.

use std::fs;

use crate::measure::{Cost, Job, Time, megabytes};
use crate::{Options, Result, heading, inputs};

struct Case {
    what: &'static str,
    /// The size of the smaller input.
    size: usize,
    source: fn(usize) -> String,
    commands: &'static [Tool],
}

#[derive(Clone, Copy)]
enum Tool {
    As,
    Dis,
    Check,
}

const CASES: &[Case] = &[
    Case {
        what: "plain lines",
        size: 100_000,
        source: inputs::plain,
        commands: &[Tool::As, Tool::Dis],
    },
    Case {
        what: "labels and branches",
        size: 35_000,
        source: inputs::labels,
        commands: &[Tool::As, Tool::Dis],
    },
    Case {
        what: "instructions from macros",
        size: 100_000,
        source: inputs::macros,
        commands: &[Tool::As],
    },
    Case {
        what: "kernels with metadata",
        size: 1000,
        source: |count| inputs::kernels(count, 1),
        commands: &[Tool::As, Tool::Dis],
    },
    Case {
        what: "symbols",
        size: 30_000,
        source: inputs::symbols,
        commands: &[Tool::As, Tool::Dis],
    },
    Case {
        what: "sections",
        size: 6000,
        source: inputs::sections,
        commands: &[Tool::As, Tool::Dis],
    },
    Case {
        what: "blocks in one kernel",
        size: 5000,
        source: |blocks| inputs::correct_kernels(1, blocks),
        commands: &[Tool::Check],
    },
    Case {
        what: "nested loops",
        size: 500,
        source: |depth| inputs::nested_loops(10, depth),
        commands: &[Tool::Check],
    },
];

/// The best cost of each. In every round the small job is run ten times and averaged: the best of short runs would
/// fall into a quiet moment of the machine more often than that of long ones.
fn in_turns(small: &Job, large: &Job, rounds: usize) -> Result<(Cost, Cost)> {
    let round = || -> Result<_> {
        let mut mean = (1..10).try_fold(small.run()?, |sum, _| {
            small.run().map(|cost| sum.then(cost))
        })?;
        mean.processor /= 10.0;
        Ok((mean, large.run()?))
    };
    (1..rounds).try_fold(round()?, |best, _| {
        round().map(|(small, large)| (best.0.best(small), best.1.best(large)))
    })
}

pub fn run(options: &Options) -> Result {
    let columns = [
        "Input",
        "Time",
        "At ten times",
        "Ratio",
        "Memory",
        "At ten times",
        "Ratio",
    ];
    heading("Ten times the input, on one thread", &columns);
    for case in CASES {
        let size = options.sized(case.size);
        for (name, size) in [("small", size), ("large", 10 * size)] {
            fs::write(format!("{name}.s"), (case.source)(size))?;
            Job::new(&format!("wavesmith as -c {name}.s -o {name}.o")).run()?;
        }
        for &tool in case.commands {
            let (name, flags) = match tool {
                Tool::As => ("as", "-c -o out FILE.s"),
                Tool::Dis => ("dis", "-j 1 FILE.o"),
                Tool::Check => ("check", "-j 1 FILE.o"),
            };
            let job = |file| Job::new(&format!("wavesmith {name} {}", flags.replace("FILE", file)));
            let (small, large) = in_turns(&job("small"), &job("large"), options.rounds())?;
            println!(
                "| `{name}`, {size} {} | {} | {} | {:.1} | {} | {} | {:.1} |",
                case.what,
                Time(small.processor),
                Time(large.processor),
                large.processor / small.processor,
                megabytes(small.peak_bytes),
                megabytes(large.peak_bytes),
                large.peak_bytes / small.peak_bytes
            );
        }
    }
    Ok(())
}
