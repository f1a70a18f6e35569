//! Holds the hazard rules against llc 22: for each pair in `compiler.txt`, both must ask for the same padding.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::check_with;
use wavesmith_check::{Options, Rule, Unit};

/// Spells out `v[0:1]` and the implicit operands.
fn machine_ir(line: &str) -> String {
    let mut pieces = line.split('[');
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (range, rest) = piece.split_once(']').unwrap();
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        let file = text.pop().unwrap();
        let numbers = first.parse::<u32>().unwrap()..=last.parse().unwrap();
        let names: Vec<String> = numbers.map(|number| format!("{file}gpr{number}")).collect();
        text += &format!("${}{rest}", names.join("_"));
    }
    text.replace("+e", "implicit $exec")
        .replace("+m", "implicit $mode")
}

/// The instructions of each pair after llc's hazard pass, or nothing if there is no llc.
fn compile(gpu: &str, pairs: &[(String, String)]) -> Option<Vec<Vec<String>>> {
    let function = |(index, (first, then)): (usize, &(String, String))| {
        format!(
            "---\nname: f{index}\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n  bb.0:\n    {first}\n    {then}\n...\n"
        )
    };
    let flags = [
        "-mtriple=amdgcn",
        "-mattr=-xnack",
        "-start-before=post-RA-hazard-rec",
        "-x",
        "mir",
        "-o",
        "-",
    ];
    let mut llc = Command::new("llc-22");
    llc.args(flags).arg(format!("-mcpu={gpu}"));
    let mut llc = llc
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .ok()?;
    let text: String = pairs.iter().enumerate().map(function).collect();
    llc.stdin.take()?.write_all(text.as_bytes()).unwrap();
    let output = llc.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{gpu}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let is_instruction =
        |line: &&str| line.starts_with('\t') && line[1..].starts_with(char::is_alphabetic);
    let instructions = |body: &str| {
        body.lines()
            .filter(is_instruction)
            .map(|line| line.trim().to_owned())
            .collect()
    };
    Some(
        String::from_utf8_lossy(&output.stdout)
            .split("; %bb.0:")
            .skip(1)
            .map(instructions)
            .collect(),
    )
}

/// What a no-op adds; nothing for another instruction.
fn padding(line: &str) -> Option<u32> {
    match line.strip_prefix("s_nop ") {
        Some(count) => Some(count.parse::<u32>().unwrap() + 1),
        None => (line == "v_nop").then_some(1),
    }
}

#[test]
fn llc_asks_for_the_same_padding() {
    let mut options = Options::default();
    Rule::all()
        .iter()
        .for_each(|rule| options.enable(rule.name).unwrap());
    // The manuals have this one, and llc does not.
    options.allow("vskip").unwrap();
    let mut failures = Vec::new();
    for paragraph in include_str!("compiler.txt").split("\n\n").skip(1) {
        let marked = |mark| {
            paragraph
                .lines()
                .filter_map(move |line| line.strip_prefix(mark))
                .map(machine_ir)
        };
        let pairs: Vec<_> = marked("< ")
            .flat_map(|first| marked("> ").map(move |then| (first.clone(), then)))
            .collect();
        for gpu in paragraph.lines().next().unwrap().split(' ').skip(1) {
            let Some(functions) = compile(gpu, &pairs) else {
                assert!(
                    std::env::var_os("WAVESMITH_REQUIRE_LLVM").is_none(),
                    "llc-22 is missing"
                );
                return eprintln!("skipped: llc-22 is missing");
            };
            assert_eq!(functions.len(), pairs.len());
            for mut lines in functions {
                let theirs: u32 = lines.iter().filter_map(|line| padding(line)).sum();
                lines.retain(|line| {
                    padding(line).is_none()
                        && !line.starts_with("s_delay_alu")
                        && !line.starts_with("s_code_end")
                });
                let findings = check_with(gpu, &lines.join("\n"), &options);
                let distances = findings.iter().filter_map(|finding| finding.distance);
                let ours = distances
                    .filter(|d| !matches!(d.unit, Unit::Counter(_)))
                    .map(|d| d.needed)
                    .max()
                    .unwrap_or(0);
                if ours != theirs {
                    failures.push(format!(
                        "{gpu}: {ours} against llc's {theirs}: {}",
                        lines.join("; ")
                    ));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
