//! The parts of the page that are tables and figures in words: resources, findings, loops and the list of kernels.

use std::fmt::{self, Display, Write};

use wavesmith_abi::Hardware;
use wavesmith_check::Finding;
use wavesmith_flow::Mix;

use super::Subject;
use super::html::{Prose, Text};
use crate::info::text::{self, counted};
use crate::info::{Kernel, Registers};

/// The side panel lists this many findings. The listing has them all.
const MAX_FINDINGS: usize = 500;

/// Errors and warnings.
pub(super) fn finding_counts(subject: &Subject) -> (usize, usize) {
    let errors = subject
        .findings
        .iter()
        .filter(|(_, finding)| finding.is_error())
        .count();
    (errors, subject.findings.len() - errors)
}

struct Card<'a> {
    label: &'a str,
    value: String,
    remark: String,
    /// How full its bar is.
    share: Option<(u64, u64)>,
    class: &'a str,
}

impl Display for Card<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Card {
            label,
            value,
            remark,
            share,
            class,
        } = self;
        write!(
            f,
            "<div class=\"card {class}\"><h2>{label}</h2><b>{value}</b><span>{remark}</span>"
        )?;
        if let Some((part, whole)) = *share {
            write!(
                f,
                "<div class=\"meter\"><i style=\"width:{:.1}%\"></i></div>",
                100.0 * part.min(whole) as f64 / whole.max(1) as f64
            )?;
        }
        writeln!(f, "</div>")
    }
}

fn register_card<'a>(label: &'a str, class: &'a str, registers: Registers) -> Card<'a> {
    let used = registers.used.unwrap_or(0);
    Card {
        label,
        value: used.to_string(),
        remark: registers.declared.map_or_else(
            || "used".to_owned(),
            |declared| format!("of {declared} declared"),
        ),
        share: registers
            .declared
            .map(|declared| (used.into(), declared.into())),
        class: if registers.declared.is_some_and(|declared| used > declared) {
            "error"
        } else {
            class
        },
    }
}

pub(super) fn cards(out: &mut String, subject: &Subject) -> fmt::Result {
    let kernel = subject.kernel;
    let plain = |label, value, remark| Card {
        label,
        value,
        remark,
        share: None,
        class: "",
    };
    let max_lds = u64::from(Hardware::of(&subject.program.target()).max_lds);
    let (errors, warnings) = finding_counts(subject);
    let cards = [
        kernel.occupancy.map(|occupancy| Card {
            share: Some((occupancy.waves.into(), occupancy.max_waves.into())),
            ..plain(
                "Waves per SIMD",
                format!("{} of {}", occupancy.waves, occupancy.max_waves),
                occupancy
                    .limited_by
                    .map_or_else(String::new, |limit| format!("limited by {limit}")),
            )
        }),
        Some(register_card("VGPRs", "vgprs", kernel.vgprs)),
        kernel
            .agprs
            .filter(|agprs| agprs.used > Some(0))
            .map(|agprs| register_card("AGPRs", "agprs", agprs)),
        Some(register_card("SGPRs", "sgprs", kernel.sgprs)),
        kernel.lds.map(|lds| Card {
            share: Some((lds, max_lds)),
            ..plain(
                "LDS",
                text::size(lds),
                format!("of {}", text::size(max_lds)),
            )
        }),
        kernel.scratch.map(|scratch| {
            plain(
                "Scratch",
                text::size(scratch),
                kernel
                    .spills()
                    .map_or_else(String::new, |count| counted(count, "spill")),
            )
        }),
        Some(plain(
            "Instructions",
            subject.flow.insts().len().to_string(),
            format!("in {}", counted(subject.flow.blocks().len(), "block")),
        )),
        Some(Card {
            class: if errors > 0 { "error" } else { "" },
            ..plain(
                "Findings",
                counted(errors, "error"),
                counted(warnings, "warning"),
            )
        }),
    ];
    out.push_str("<div class=\"cards\">\n");
    cards
        .iter()
        .flatten()
        .try_for_each(|card| write!(out, "{card}"))?;
    out.push_str("</div>\n");
    Ok(())
}

/// A finding's rule, message and fix, with a link to its producer.
pub(super) fn finding_text(out: &mut String, subject: &Subject, finding: &Finding) -> fmt::Result {
    write!(
        out,
        "<b>{} [{}]</b> {}",
        finding.severity.name(),
        finding.rule,
        Prose(&finding.message)
    )?;
    if let Some(producer) = finding
        .producer
        .as_ref()
        .and_then(|place| subject.index_of(place.location?))
    {
        let (kernel, block) = (subject.number, subject.flow.block_of(producer));
        write!(
            out,
            " · <a href=\"#k{kernel}b{block}\" data-row=\"{producer}\">producer at {:#x}</a>",
            subject.address(producer)
        )?;
    }
    finding
        .help
        .iter()
        .try_for_each(|help| write!(out, "<em>{}</em>", Prose(help)))
}

pub(super) fn findings(out: &mut String, subject: &Subject) -> fmt::Result {
    out.push_str("<section><h2>Findings</h2>\n");
    if subject.findings.is_empty() {
        out.push_str("<p class=\"none\">The checks found nothing.</p>\n");
    }
    let mut listed: Vec<_> = subject.findings.iter().enumerate().collect();
    listed.sort_by_key(|(_, (_, finding))| !finding.is_error());
    out.push_str("<div class=\"list\">\n");
    for &(number, (index, finding)) in listed.iter().take(MAX_FINDINGS) {
        let place = index.map_or_else(
            || "kernel".to_owned(),
            |index| format!("{:#x}", subject.address(index)),
        );
        let row = index.map_or_else(String::new, |index| format!(" data-row=\"{index}\""));
        let (class, kernel, rule) = (finding.severity.name(), subject.number, finding.rule);
        let message = Prose(&finding.message);
        writeln!(
            out,
            "<a class=\"finding {class}\" href=\"#k{kernel}f{number}\"{row}><b>{rule}</b> <code>{place}</code><span>{message}</span></a>"
        )?;
    }
    if let more @ 1.. = listed.len().saturating_sub(MAX_FINDINGS) {
        writeln!(out, "<p class=\"none\">The listing has {more} more.</p>")?;
    }
    out.push_str("</div></section>\n");
    Ok(())
}

/// A bar divided by kind of instruction, and the counts below it.
fn mix(out: &mut String, mix: &Mix) -> fmt::Result {
    out.push_str("<span class=\"mix\">");
    mix.iter().try_for_each(|(kind, count)| {
        write!(
            out,
            "<i class=\"{}\" style=\"flex:{count}\"></i>",
            kind.name()
        )
    })?;
    out.push_str("</span><span class=\"counts\">");
    mix.iter().try_for_each(|(kind, count)| {
        write!(out, "<span class=\"{0}\">{count} {0}</span> ", kind.name())
    })?;
    out.push_str("</span>");
    Ok(())
}

pub(super) fn loops(out: &mut String, subject: &Subject) -> fmt::Result {
    /// Deeper loops are not indented further.
    const MAX_INDENT: u32 = 6;
    let whole = Mix::of(subject.flow.insts());
    out.push_str("<section><h2>Loops and instruction mix</h2>\n<div class=\"list\">\n");
    write!(
        out,
        "<div class=\"loop\"><b>Whole kernel</b> {}",
        counted(whole.total(), "instruction")
    )?;
    mix(out, &whole)?;
    out.push_str("</div>\n");
    for found in subject.loops.all() {
        let (kernel, header, indent) = (
            subject.number,
            found.header,
            found.depth.min(MAX_INDENT) - 1,
        );
        let row = subject.flow.blocks()[header].insts.start;
        write!(
            out,
            "<a class=\"loop\" style=\"margin-left:{indent}em\" href=\"#k{kernel}b{header}\" data-row=\"{row}\">"
        )?;
        write!(
            out,
            "<b>Loop at B{header}</b> {} in {}",
            counted(found.mix.total(), "instruction"),
            counted(found.blocks, "block")
        )?;
        mix(out, &found.mix)?;
        out.push_str("</a>\n");
    }
    out.push_str("</div></section>\n");
    Ok(())
}

pub(super) fn details(out: &mut String, kernel: &Kernel) -> fmt::Result {
    out.push_str("<section><h2>Resources</h2>\n<dl>\n");
    text::facts(kernel)
        .iter()
        .try_for_each(|(label, fact)| writeln!(out, "<dt>{label}</dt><dd>{}</dd>", Text(fact)))?;
    out.push_str("</dl></section>\n");
    if kernel.arguments.is_empty() {
        return Ok(());
    }
    out.push_str(
        "<section><h2>Arguments</h2>\n<table><tr><th>offset<th>size<th class=\"name\">argument\n",
    );
    for row in &text::argument_rows(&kernel.arguments)[1..] {
        let (name, rest) = (Text(&row[3]), [&row[2..3], &row[4..]].concat().join(" "));
        writeln!(
            out,
            "<tr><td>{}<td>{}<td class=\"name\"><b>{name}</b> {}",
            row[0],
            row[1],
            Text(rest.trim_end())
        )?;
    }
    out.push_str("</table></section>\n");
    Ok(())
}

/// The table of all kernels. `counts` has the errors and warnings of those that are shown in full.
pub(super) fn overview(
    out: &mut String,
    about: &str,
    kernels: &[(&Kernel, bool)],
    counts: &[Option<(usize, usize)>],
) -> fmt::Result {
    writeln!(
        out,
        "<main class=\"overview\" id=\"all\"><header><h1>Kernels</h1><p>{}</p></header>",
        Text(about.trim_end())
    )?;
    if kernels
        .iter()
        .any(|(kernel, shown)| !shown && kernel.function.is_some())
    {
        out.push_str("<p class=\"none\">The page has no room for the kernels without a link. Choose one with <code>--kernel</code>.</p>\n");
    }
    out.push_str("<table><tr><th class=\"name\">name<th>instructions<th>VGPRs<th>SGPRs<th>LDS<th>scratch<th>waves<th>errors<th>warnings\n");
    for (number, (&(kernel, shown), counts)) in kernels.iter().zip(counts).enumerate() {
        let name = Text(&kernel.demangled);
        match shown {
            true => write!(
                out,
                "<tr><td class=\"name\"><a href=\"#k{number}\">{name}</a>"
            )?,
            false => write!(out, "<tr><td class=\"name\">{name}")?,
        }
        let numbers = [
            kernel.instructions,
            kernel.vgprs.used.map(u64::from),
            kernel.sgprs.used.map(u64::from),
            kernel.lds,
            kernel.scratch,
            kernel.occupancy.map(|occupancy| occupancy.waves.into()),
            counts.map(|counts| counts.0 as u64),
            counts.map(|counts| counts.1 as u64),
        ];
        numbers
            .iter()
            .try_for_each(|number| write!(out, "<td>{}", text::or_dash(*number)))?;
        out.push('\n');
    }
    out.push_str("</table></main>\n");
    Ok(())
}
