//! The instructions, with their blocks, live registers, source lines, counts and findings.

use std::fmt::{self, Write};

use wavesmith_flow::{Kind, Pressure, RegisterSet};
use wavesmith_isa::{File, Isa, Registers, Style};
use wavesmith_program::Location;

use super::html::Text;
use super::panels::finding_text;
use super::{SourceLine, Subject};

/// Rows are grouped by this many, and the page unpacks and lays out only the groups that are in view.
const GROUP: usize = 128;

struct Rows<'a> {
    subject: &'a Subject<'a>,
    out: &'a mut String,
    source: &'a mut dyn FnMut(Location) -> Option<SourceLine>,
    has_agprs: bool,
    /// The most executions of any instruction, if there is a profile.
    hottest: Option<u64>,
    last_source: Option<SourceLine>,
    /// The line to name at the end of the open row.
    citation: Option<SourceLine>,
    /// The registers that are live before the open row.
    live: RegisterSet,
    pressure: Vec<Pressure>,
    /// The number of the next finding to show.
    finding: usize,
    scratch: Vec<u8>,
}

/// Gives the pressure before each instruction.
pub(super) fn write<'a>(
    out: &'a mut String,
    subject: &'a Subject,
    source: &'a mut dyn FnMut(Location) -> Option<SourceLine>,
) -> Result<Vec<Pressure>, fmt::Error> {
    let has_agprs = subject.has_agprs();
    let hottest = subject.executed.values().map(|it| it.executions).max();
    let length = subject.flow.insts().len();
    write!(
        out,
        "<section class=\"listing\" data-rows=\"{length}\">\
         <search><input type=\"search\" aria-label=\"Search\" placeholder=\"Register or mnemonic ( / )\"><output></output></search>\
         <div class=\"head\"><i> address   v{}   s{}</i><code>instruction</code><small>+live -dead</small></div>\
         <div class=\"scroll\" tabindex=\"0\" aria-label=\"Instructions\">",
        if has_agprs { "   a" } else { "" },
        if hottest.is_some() { "      runs" } else { "" },
    )?;
    let mut rows = Rows {
        subject,
        out,
        source,
        has_agprs,
        hottest,
        last_source: None,
        citation: None,
        live: RegisterSet::EMPTY,
        pressure: Vec::with_capacity(length),
        finding: 0,
        scratch: Vec::new(),
    };
    let mut written = Ok(());
    subject
        .liveness
        .for_each(|index, live| written = written.and_then(|()| rows.row(index, live)));
    written?;
    if let Some(last) = length.checked_sub(1) {
        rows.close_row(last, None)?;
        rows.out.push_str("</noscript></div>");
    }
    rows.out
        .push_str("</div><div class=\"live\" aria-live=\"polite\"></div></section>\n");
    Ok(rows.pressure)
}

impl Rows<'_> {
    fn row(&mut self, index: usize, live: &RegisterSet) -> fmt::Result {
        let (subject, flow) = (self.subject, self.subject.flow);
        let (placed, block) = (&flow.insts()[index], flow.block_of(index));
        let starts_block = flow.blocks()[block].insts.start == index;
        // After a call or a return all registers count as live, also those that the kernel never names.
        let mut live = live.clone();
        live.intersect_with(subject.liveness.named());
        if let Some(previous) = index.checked_sub(1) {
            let only_leads_here = || flow.successors(block - 1) == [block];
            self.close_row(
                previous,
                (!starts_block || only_leads_here()).then_some(&live),
            )?;
        }
        self.live = live;
        if index.is_multiple_of(GROUP) {
            self.open_group(index)?;
        }
        if starts_block {
            self.block_heading(block)?;
        }
        self.source_line(subject.function.at(placed.address))?;

        let executed = subject.executed.get(&placed.address);
        self.out
            .extend(["<p class=", Kind::of(&placed.inst).name()]);
        if let Some((executed, hottest)) = executed.zip(self.hottest) {
            let heat = executed.executions as f64 / hottest.max(1) as f64;
            write!(
                self.out,
                " style=--heat:{heat:.2} title=\"{}\"",
                Text(&executed.details)
            )?;
        }
        self.out.push_str("><i>");
        let pressure = subject.liveness.pressure_of(&self.live);
        self.pressure.push(pressure);
        put_number(self.out, subject.address(index), 16, 8);
        let agprs = self.has_agprs.then_some(pressure.agprs);
        for count in [Some(pressure.vgprs), agprs, Some(pressure.sgprs)]
            .into_iter()
            .flatten()
        {
            put_number(self.out, count.into(), 10, 4);
        }
        if self.hottest.is_some() {
            put_number(self.out, executed.map_or(0, |it| it.executions), 10, 10);
        }
        self.out.push_str("</i><code>");
        self.instruction(index)?;
        self.out.push_str("</code>");
        Ok(())
    }

    /// Ends a row with the registers that it makes live and dead, and with its findings.
    fn close_row(&mut self, index: usize, after: Option<&RegisterSet>) -> fmt::Result {
        if let Some(after) = after.filter(|&after| *after != self.live) {
            let isa = self.isa();
            self.out.push_str("<small>");
            put_registers(self.out, isa, &after.without(&self.live), "+");
            put_registers(self.out, isa, &self.live.without(after), "-");
            self.out.push_str("</small>");
        }
        if let Some(source) = self.citation.take() {
            write!(self.out, "{}", Place(&source))?;
        }
        self.out.push_str("</p>\n");
        self.findings(Some(index))
    }

    fn isa(&self) -> Isa {
        self.subject.flow.insts()[0].inst.isa()
    }

    fn live_attribute(&mut self) {
        let isa = self.isa();
        self.out.push_str(" data-live=\"");
        put_registers(self.out, isa, &self.live, "");
        self.out.push_str("\">");
    }

    fn open_group(&mut self, index: usize) -> fmt::Result {
        if index > 0 {
            self.out.push_str("</noscript></div>");
        }
        self.out.push_str("<div class=\"group\"");
        self.live_attribute();
        self.out.push_str("<noscript>\n");
        if index == 0 {
            self.findings(None)
        } else {
            Ok(())
        }
    }

    fn block_heading(&mut self, block: usize) -> fmt::Result {
        let subject = self.subject;
        self.out.push_str("<h3");
        self.live_attribute();
        write!(self.out, "B{block}:")?;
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

    /// A line whose text is known stands above its instructions. Any other is named beside the first of them.
    fn source_line(&mut self, at: Location) -> fmt::Result {
        let Some(source) = (self.source)(at).filter(|it| self.last_source.as_ref() != Some(it))
        else {
            return Ok(());
        };
        match &source.text {
            Some(text) => writeln!(
                self.out,
                "<div class=\"source\"><code>{}</code>{}</div>",
                Text(text.trim()),
                Place(&source)
            )?,
            None => self.citation = Some(source.clone()),
        }
        self.last_source = Some(source);
        Ok(())
    }

    /// A branch names its block, as a link, or the function that it goes to.
    fn instruction(&mut self, index: usize) -> fmt::Result {
        /// Marks the operand's place in the text. No instruction prints this.
        const OPERAND: &str = "\u{1}";
        let (subject, program) = (self.subject, self.subject.program);
        let placed = &subject.flow.insts()[index];
        let target = program.branch_destination(subject.function.at(placed.address), &placed.inst);
        let link = target.and_then(|target| match subject.index_of(target) {
            Some(row) => {
                let block = subject.flow.block_of(row);
                Some(format!(
                    "<a {} tabindex=\"-1\">B{block}</a>",
                    subject.link(row)
                ))
            }
            None => {
                let callee = &program.functions()[program.function_at(target)?];
                (callee.location() == target).then(|| Text(program.name(callee)).to_string())
            }
        });
        self.scratch.clear();
        if link.is_none()
            || !placed
                .inst
                .print_symbolic(Style::Exact, OPERAND.as_bytes(), &mut self.scratch)
        {
            placed.inst.print(Style::Exact, &mut self.scratch);
        }
        let text = std::str::from_utf8(&self.scratch).map_err(|_| fmt::Error)?;
        let (mnemonic, operands) = text.split_at(text.find(' ').unwrap_or(text.len()));
        self.out.extend(["<b>", mnemonic, "</b>"]);
        match link.and_then(|link| Some((link, operands.split_once(OPERAND)?))) {
            Some((link, (before, after))) => {
                write!(self.out, "{}{link}{}", Text(before), Text(after))
            }
            None => Text(operands).write_to(self.out),
        }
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
                "<div class=\"finding {}\">",
                finding.severity.name()
            )?;
            finding_text(self.out, subject, finding)?;
            self.out.push_str("</div>\n");
            self.finding += 1;
        }
        Ok(())
    }
}

/// Right-aligned. `write!` would take a third of the listing's time.
#[inline(always)]
fn put_number(out: &mut String, mut number: u64, radix: u64, width: usize) {
    let (mut digits, mut start) = ([b' '; 20], 20);
    while number > 0 || start == digits.len() {
        start -= 1;
        digits[start] = b"0123456789abcdef"[(number % radix) as usize];
        number /= radix;
    }
    // The mask tells the compiler that each takes one byte.
    for digit in &digits[start.min(digits.len() - width)..] {
        out.push(char::from(digit & 0x7f));
    }
}

/// Each run of registers after `sign`. Those beyond the numbered SGPRs go by their own names, in pairs.
fn put_registers(out: &mut String, isa: Isa, set: &RegisterSet, sign: &str) {
    if *set == RegisterSet::EMPTY {
        return;
    }
    let sgprs = isa.processor().facts.sgprs as u16;
    for (file, letter, limit) in [
        (File::Vgpr, 'v', u16::MAX),
        (File::Agpr, 'a', u16::MAX),
        (File::Scalar, 's', sgprs),
    ] {
        for run in set.runs(file, limit) {
            out.extend(
                sign.chars()
                    .chain([letter])
                    .chain((run.count > 1).then_some('[')),
            );
            put_number(out, run.first.into(), 10, 0);
            if run.count > 1 {
                out.push(':');
                put_number(out, (run.first + run.count - 1).into(), 10, 0);
                out.push(']');
            }
            out.push(' ');
        }
    }
    for run in set
        .runs(File::Scalar, u16::MAX)
        .chain(set.runs(File::Scc, 1))
    {
        let end = run.first + run.count;
        let mut first = if run.file == File::Scc {
            0
        } else {
            run.first.max(sgprs)
        };
        while first < end {
            let count = (2 - first % 2).min(end - first);
            out.extend([
                sign,
                &isa.register_name(Registers {
                    first,
                    count,
                    ..run
                }),
                " ",
            ]);
            first += count;
        }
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
