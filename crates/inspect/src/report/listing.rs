//! The instructions, with their blocks, live registers, source lines and findings.

use std::fmt::{self, Write};

use wavesmith_flow::{Kind, Placed, RegisterSet};
use wavesmith_isa::{File, Style};
use wavesmith_program::Location;

use super::html::Text;
use super::panels::finding_text;
use super::{SourceLine, Subject};

/// Rows are grouped by this many, and the browser lays out only the groups that are in view.
const GROUP: usize = 128;

struct Rows<'a> {
    subject: &'a Subject<'a>,
    out: &'a mut String,
    source: &'a mut dyn FnMut(Location) -> Option<SourceLine>,
    has_agprs: bool,
    last_source: Option<SourceLine>,
    /// The number of the next finding to show.
    finding: usize,
    scratch: Vec<u8>,
}

pub(super) fn write<'a>(
    out: &'a mut String,
    subject: &'a Subject,
    source: &'a mut dyn FnMut(Location) -> Option<SourceLine>,
) -> fmt::Result {
    let has_agprs = subject
        .kernel
        .agprs
        .is_some_and(|agprs| agprs.used > Some(0));
    let agprs = if has_agprs { "   a" } else { "" };
    let width = code_width(subject);
    write!(
        out,
        "<section class=\"listing\" style=\"--code:{width}ch\"><div class=\"head\"><span> address    v{agprs}   s</span>"
    )?;
    out.push_str("<code>instruction</code><small>live before it</small></div><div class=\"scroll\"><div class=\"group\">\n");
    let mut rows = Rows {
        subject,
        out,
        source,
        has_agprs,
        last_source: None,
        finding: 0,
        scratch: Vec::new(),
    };
    let mut written = rows.findings(None);
    subject
        .liveness
        .for_each(|index, live| written = written.and_then(|()| rows.row(index, live)));
    rows.out.push_str("</div></div></section>\n");
    written
}

/// The width of the instruction column in characters. The few instructions that are longer push their own row along.
fn code_width(subject: &Subject) -> usize {
    const SAMPLES: usize = 1000;
    let insts = subject.flow.insts();
    let length = |placed: &Placed| {
        let mut text = Vec::new();
        placed.inst.print(Style::Exact, &mut text);
        text.len()
    };
    let mut lengths: Vec<usize> = insts
        .iter()
        .step_by(insts.len().div_ceil(SAMPLES).max(1))
        .map(length)
        .collect();
    lengths.sort_unstable();
    lengths
        .get(lengths.len() * 19 / 20)
        .map_or(0, |&length| length)
        .clamp(40, 72)
}

impl Rows<'_> {
    fn row(&mut self, index: usize, live: &RegisterSet) -> fmt::Result {
        let subject = self.subject;
        let placed = &subject.flow.insts()[index];
        if index > 0 && index.is_multiple_of(GROUP) {
            self.out.push_str("</div><div class=\"group\">\n");
        }
        let block = subject.flow.block_of(index);
        if subject.flow.blocks()[block].insts.start == index {
            self.block_heading(block)?;
        }
        let source = (self.source)(subject.function.at(placed.address))
            .filter(|source| self.last_source.as_ref() != Some(source));
        if let Some(
            source @ SourceLine {
                text: Some(text), ..
            },
        ) = &source
        {
            writeln!(
                self.out,
                "<div class=\"source\"><code>{}</code>{}</div>",
                Text(text.trim()),
                Place(source)
            )?;
        }

        let pressure = subject.liveness.pressure_of(live);
        write!(
            self.out,
            "<p class=\"{}\"><span>{:8x} {:4}",
            Kind::of(&placed.inst).name(),
            subject.address(index),
            pressure.vgprs
        )?;
        if self.has_agprs {
            write!(self.out, "{:4}", pressure.agprs)?;
        }
        write!(self.out, "{:4}</span><code>", pressure.sgprs)?;
        self.instruction(index)?;
        self.out.push_str("</code><small>");
        self.live(index, live)?;
        self.out.push_str("</small>");
        if let Some(source) = source {
            if source.text.is_none() {
                write!(self.out, "{}", Place(&source))?;
            }
            self.last_source = Some(source);
        }
        self.out.push_str("</p>\n");
        self.findings(Some(index))
    }

    fn block_heading(&mut self, block: usize) -> fmt::Result {
        let subject = self.subject;
        write!(self.out, "<h3 id=\"k{}b{block}\">B{block}:", subject.number)?;
        match subject
            .loops
            .innermost(block)
            .map(|index| &subject.loops.all()[index])
        {
            _ if !subject.flow.blocks()[block].reachable => {
                self.out.push_str("<span>unreachable</span>")
            }
            Some(found) if found.header == block => {
                write!(self.out, "<span>loop, depth {}</span>", found.depth)?
            }
            Some(found) => write!(self.out, "<span>in the loop at B{}</span>", found.header)?,
            None => {}
        }
        self.out.push_str("</h3>\n");
        Ok(())
    }

    /// A branch names its block, as a link, or the function that it goes to.
    fn instruction(&mut self, index: usize) -> fmt::Result {
        /// Marks the operand's place in the text. No instruction prints this.
        const OPERAND: &str = "\u{1}";
        let (subject, program) = (self.subject, self.subject.program);
        let placed = &subject.flow.insts()[index];
        let target = program.branch_destination(subject.function.at(placed.address), &placed.inst);
        let link = match target.and_then(|at| subject.index_of(at)) {
            Some(row) => Some(format!(
                "<a href=\"#k{0}b{1}\" data-row=\"{row}\">B{1}</a>",
                subject.number,
                subject.flow.block_of(row)
            )),
            None => {
                let callee = target
                    .and_then(|at| program.function_at(at))
                    .map(|index| &program.functions()[index]);
                callee
                    .filter(|callee| Some(callee.location()) == target)
                    .map(|callee| Text(program.name(callee)).to_string())
            }
        };
        self.scratch.clear();
        if link.is_none()
            || !placed
                .inst
                .print_symbolic(Style::Exact, OPERAND.as_bytes(), &mut self.scratch)
        {
            placed.inst.print(Style::Exact, &mut self.scratch);
        }
        let text = String::from_utf8_lossy(&self.scratch);
        let (mnemonic, operands) = text.split_at(text.find(' ').unwrap_or(text.len()));
        let (before, after) = operands.split_once(OPERAND).unwrap_or((operands, ""));
        write!(
            self.out,
            "<b>{}</b>{}{}{}",
            Text(mnemonic),
            Text(before),
            link.unwrap_or_default(),
            Text(after)
        )
    }

    /// The live registers among those that the kernel names. After a call or a return all others count as live too.
    fn live(&mut self, index: usize, live: &RegisterSet) -> fmt::Result {
        let isa = self.subject.flow.insts()[index].inst.isa();
        let mut named = live.clone();
        named.intersect_with(self.subject.liveness.named());
        for file in [File::Vgpr, File::Agpr, File::Scalar, File::Scc] {
            named
                .runs(file, u16::MAX)
                .try_for_each(|run| write!(self.out, "{} ", isa.register_name(run)))?;
        }
        Ok(())
    }

    /// The findings of one instruction, or of the kernel as a whole.
    fn findings(&mut self, index: Option<usize>) -> fmt::Result {
        let subject = self.subject;
        while let Some((_, finding)) = subject
            .findings
            .get(self.finding)
            .filter(|finding| finding.0 == index)
        {
            write!(
                self.out,
                "<div class=\"finding {}\" id=\"k{}f{}\">",
                finding.severity.name(),
                subject.number,
                self.finding
            )?;
            finding_text(self.out, subject, finding)?;
            self.out.push_str("</div>\n");
            self.finding += 1;
        }
        Ok(())
    }
}

/// `file:line`, without the folders.
struct Place<'a>(&'a SourceLine);

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.0.file.rsplit(['/', '\\']).next().unwrap_or_default();
        write!(f, "<cite>{}:{}</cite>", Text(name), self.0.line)
    }
}
