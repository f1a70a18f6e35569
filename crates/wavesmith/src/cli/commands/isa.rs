//! `wavesmith isa`: looks instructions up, and writes a GPU's instruction reference.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use wavesmith_isa::Isa;
use wavesmith_isa::reference::{self, Entry, FormEntry};
use wavesmith_target::Processor;

use crate::cli::{Failure, Output, Result, Status, TargetArgs};

/// Look an instruction up: its syntax, its encoding, the GPUs that have it and its names on others
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wavesmith isa                                  the GPUs, their settings and their other names
  wavesmith isa --cpu gfx942 global_load_dword   one instruction
  wavesmith isa 'v_mfma*16x16x32*'               the names that match, on any GPU
  wavesmith isa --cpu gfx1250 --reference -o gfx1250.md")]
pub struct Args {
    /// An instruction's name, a part of one, or a pattern with `*`
    pattern: Option<String>,

    #[command(flatten)]
    target: TargetArgs,

    /// Describe every instruction that matches in full, as a Markdown page
    #[arg(long, requires = "cpu")]
    reference: bool,

    /// The file to write instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result {
    let chosen = args.target.target()?.map(|target| Isa::new(&target));
    let pattern = args.pattern.as_deref().map(str::to_ascii_lowercase);
    let mut out = Output::create(args.output.as_deref())?;
    match (chosen, pattern.as_deref()) {
        (None, None) => list_gpus(&mut out)?,
        (Some(isa), pattern) if args.reference => {
            write_page(isa, &matching(isa, pattern.unwrap_or("*"))?, &mut out)?
        }
        (Some(isa), Some(name)) if isa.knows(name) => describe_named(isa, name, &mut out)?,
        (Some(isa), pattern) => {
            for entry in matching(isa, pattern.unwrap_or("*"))? {
                writeln!(out, "{}", entry.forms[0].syntax)?;
            }
        }
        (None, Some(pattern)) => match reference::gpus().filter(|isa| isa.knows(pattern)).last() {
            Some(newest) => describe_named(newest, pattern, &mut out)?,
            None => list_everywhere(pattern, &mut out)?,
        },
    }
    out.finish()?;
    Ok(Status::Success)
}

/// A pattern without `*` matches any name that contains it.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return name.contains(pattern);
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name
        .strip_prefix(first)
        .and_then(|name| name.strip_suffix(last));
    between.is_some_and(|name| {
        middle
            .split('*')
            .try_fold(name, |name, part| Some(name.split_once(part)?.1))
            .is_some()
    })
}

fn matching(isa: Isa, pattern: &str) -> Result<Vec<Entry>> {
    let mut entries = reference::entries(isa);
    entries.retain(|entry| {
        entry
            .aliases
            .iter()
            .chain([&entry.mnemonic])
            .any(|name| matches(pattern, name))
    });
    if !entries.is_empty() {
        return Ok(entries);
    }
    let gpu = isa.processor().name;
    Err(Failure::new(
        match (
            reference::name_here(isa, pattern),
            reference::gpus_with(pattern),
        ) {
            (Some(here), _) => {
                format!("{gpu} has no `{pattern}`; it calls that instruction `{here}`")
            }
            (None, Some(others)) => format!("{gpu} has no `{pattern}`; it exists on {others}"),
            (None, None) => {
                format!("no instruction of {gpu} matches `{pattern}`")
                    + &guess(pattern, reference::names(isa))
            }
        },
    ))
}

fn guess(pattern: &str, names: impl IntoIterator<Item = &'static str>) -> String {
    let nearest = wavesmith_text::nearest(pattern, names, pattern.len() / 4);
    nearest.map_or_else(String::new, |name| format!("; did you mean `{name}`?"))
}

fn list_gpus(out: &mut Output) -> Result<()> {
    for processor in Processor::all() {
        let settings = [
            ("xnack", processor.has_xnack()),
            ("sramecc", processor.has_sramecc()),
        ];
        let settings = settings
            .iter()
            .filter(|(_, has)| *has)
            .map(|(name, _)| *name);
        let line = format!(
            "{:<16} {:<14} {}",
            processor.name,
            settings.collect::<Vec<_>>().join(" "),
            processor.aliases.join(" ")
        );
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

fn list_everywhere(pattern: &str, out: &mut Output) -> Result<()> {
    let names: BTreeSet<_> = reference::gpus()
        .flat_map(reference::names)
        .filter(|name| matches(pattern, name))
        .collect();
    let Some(width) = names.iter().map(|name| name.len()).max() else {
        let guess = guess(pattern, reference::gpus().flat_map(reference::names));
        return Err(Failure::new(format!(
            "no instruction of any GPU matches `{pattern}`{guess}"
        )));
    };
    for name in names {
        writeln!(
            out,
            "{name:<width$}  {}",
            reference::gpus_with(name).unwrap_or_default()
        )?;
    }
    Ok(())
}

fn describe_named(isa: Isa, name: &str, out: &mut Output) -> Result<()> {
    let named = |entry: &&Entry| entry.mnemonic == name || entry.aliases.contains(&name);
    for entry in reference::entries(isa).iter().filter(named) {
        writeln!(out, "{} on {}", entry.mnemonic, isa.processor().name)?;
        describe(isa, entry, out)?;
    }
    Ok(())
}

fn write_page(isa: Isa, entries: &[Entry], out: &mut Output) -> Result<()> {
    writeln!(
        out,
        "# The instructions of {}, in wave{}\n",
        isa.processor().name,
        isa.wave_size() as u8
    )?;
    writeln!(
        out,
        "`:2` after an operand counts its registers. Bits are numbered from the lowest of the first word."
    )?;
    for entry in entries {
        writeln!(out, "\n## {}\n\n```text", entry.mnemonic)?;
        describe(isa, entry, out)?;
        writeln!(out, "```")?;
    }
    Ok(())
}

fn describe(isa: Isa, entry: &Entry, out: &mut Output) -> Result<()> {
    let counters: Vec<_> = entry
        .counters
        .iter()
        .map(|counter| counter.word())
        .collect();
    let names = reference::names_elsewhere(isa, entry.mnemonic)
        .into_iter()
        .map(|(name, gpus)| format!("{name}: {gpus}"));
    for (label, text) in [
        ("class", entry.class.word().replace('_', " ")),
        ("counters", counters.join(", ")),
        ("also reads", entry.implicit_reads.join(", ")),
        ("also writes", entry.implicit_writes.join(", ")),
        ("aliases", entry.aliases.join(", ")),
        ("GPUs", names.collect::<Vec<_>>().join("\n              ")),
    ] {
        if !text.is_empty() {
            writeln!(out, "  {label:<11} {text}")?;
        }
    }
    // DPP8 has a second form for `fi:1`, which differs in nothing else.
    for same in entry
        .forms
        .chunk_by(|a, b| a.encoding == b.encoding && a.encoding.ends_with("dpp8"))
    {
        describe_form(&same[0], out)?;
    }
    Ok(())
}

fn describe_form(form: &FormEntry, out: &mut Output) -> Result<()> {
    writeln!(out, "\n  {}", form.syntax)?;
    for (name, choices) in form.operands.iter().filter(|(name, _)| *name != "off") {
        writeln!(out, "    {name:<9} {choices}")?;
    }
    let run = |&(low, width): &(u8, u8)| {
        if width == 1 {
            low.to_string()
        } else {
            format!("{}:{low}", low + width - 1)
        }
    };
    let fields = form
        .fields
        .iter()
        .filter(|(name, _)| !name.starts_with("reserved"));
    let fields = fields.map(|(name, runs)| {
        format!(
            "{name}[{}]",
            runs.iter().map(run).collect::<Vec<_>>().join(",")
        )
    });
    let base = form.base.chunks(4).map(|word| {
        word.iter()
            .rev()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
    });
    let base = base.collect::<Vec<_>>().join(" ");
    writeln!(
        out,
        "    {:<9} {}, opcode {:#x}, {} bytes: {base}",
        "encoding", form.encoding, form.opcode, form.size
    )?;
    writeln!(
        out,
        "    {:<9} {}",
        "bits",
        fields.collect::<Vec<_>>().join(" ")
    )?;
    Ok(())
}
