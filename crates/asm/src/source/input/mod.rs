//! The stack of texts being read: files, macro expansions and repeats, with the limits on them.

mod report;
mod text;

pub use report::MOST_SUGGESTIONS;
pub use text::{Buffer, Origin, Text};

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::{CallId, File, Reason, Site, Sources};
use crate::diagnostic::{Error, Help, Result, error};
use crate::directives::Directive;
use crate::macros::{Macro, Nesting, Repeat};
use crate::scan::{Cursor, Word};
use crate::{Diagnostic, LoadedFile, Loader, Options};
use report::Reports;

/// Time and memory go by the text, so a statement counts once more for so many bytes.
const BYTES_PER_STATEMENT: usize = 128;

pub enum Kind {
    /// A file; `again` if it was read before, so that its statements count as expanded.
    File {
        again: bool,
    },
    Macro(Rc<Macro>),
    /// A body that is read where it stands in an expansion, `left` more times.
    Loop {
        first_line: usize,
        left: u64,
    },
    /// A body that is filled in anew for each round.
    Repeat(Box<Repeat>),
    /// The caller's text for a far branch.
    Replacement,
    /// The assembler's own text for a statement: a part of a declared kernel, or an instruction without its names.
    Generated,
}

pub struct Frame<'a> {
    pub text: Text<'a>,
    /// Where reading goes on, and where it stops.
    pub unread: Range<usize>,
    /// In an expansion, the index of the line at which reading goes on.
    pub line: usize,
    pub kind: Kind,
    /// Where the statement that started it stands in the frame below.
    called_at: usize,
    /// How many conditionals were open when it started.
    pub conditionals: usize,
    /// Made when the first place inside it is needed.
    call: Option<CallId>,
}

impl<'a> Frame<'a> {
    pub fn new(text: Text<'a>, kind: Kind) -> Self {
        Frame {
            unread: 0..text.bytes().len(),
            line: 0,
            text,
            kind,
            called_at: 0,
            conditionals: 0,
            call: None,
        }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File { .. })
    }
}

/// Where reading goes on after this statement, if not with the next one.
pub enum Switch<'a> {
    Enter(Frame<'a>),
    Exit,
    Stop,
}

/// The texts being read, and the messages about them. It knows nothing of what statements mean.
pub struct Input<'a, 'o> {
    options: &'o Options,
    loader: &'o mut dyn Loader,
    pub sources: Sources<'a>,
    /// Included files by their includer and the name that it wrote.
    included: HashMap<(String, String), Arc<File<'a>>>,
    dependencies: Vec<String>,

    frames: Vec<Frame<'a>>,
    pub switch: Option<Switch<'a>>,
    /// In an expansion, the index of the line of the statement being read, or of a later one that it has reached.
    pub line: usize,
    /// Buffers of finished expansions, kept for the next ones.
    spare: Vec<Rc<Buffer>>,

    /// The bytes of all expansions that are being read.
    expanded_bytes: usize,
    statements_left: u64,
    /// 1 while statements count against the limit, else 0.
    statement_cost: u64,
    pub reports: Reports,
}

impl<'a, 'o> Input<'a, 'o> {
    /// Starts on the main file of `sources`.
    pub fn new(sources: Sources<'a>, options: &'o Options, loader: &'o mut dyn Loader) -> Self {
        let main = Text::File(sources.main_file().clone());
        Input {
            options,
            loader,
            sources,
            included: HashMap::default(),
            dependencies: Vec::new(),
            frames: vec![Frame::new(main, Kind::File { again: false })],
            switch: None,
            line: 0,
            spare: Vec::new(),
            expanded_bytes: 0,
            statements_left: options.limits.statements,
            statement_cost: 0,
            reports: Reports::default(),
        }
    }

    /// The files, the names of those that the loader gave, and the messages.
    pub fn finish(self) -> (Sources<'a>, Vec<String>, Vec<Diagnostic>) {
        (self.sources, self.dependencies, self.reports.diagnostics)
    }

    /// How many texts are being read.
    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    /// The top frame's text, and the part of it to read next.
    pub fn resume(&mut self) -> (Text<'a>, Range<usize>) {
        self.statement_cost = u64::from(!matches!(self.top().kind, Kind::File { again: false }));
        (self.top().text.clone(), self.top().unread.clone())
    }

    /// Has the main loop read `frame` after this statement.
    pub fn enter(&mut self, mut frame: Frame<'a>, statement: Word) -> Result {
        if self.frames.len() > self.options.limits.nesting {
            self.stop();
            let what = match frame.kind {
                Kind::File { .. } => "this include",
                Kind::Macro(_) => "this macro",
                _ => "this repeat",
            };
            return Err(self.options.limits.too_deep(statement.span(), what));
        }
        self.check_expansion_size(statement.span())?;
        frame.called_at = statement.start;
        self.switch = Some(Switch::Enter(frame));
        Ok(())
    }

    pub fn push(&mut self, frame: Frame<'a>) {
        self.frames.push(frame);
    }

    /// `.exitm`, which leaves the innermost macro or repeat.
    pub fn exit(&mut self, directive: Word) -> Result {
        if self.top().is_file() {
            return Err(directive.error(format!("`{directive}` is not inside a macro")));
        }
        self.switch = Some(Switch::Exit);
        Ok(())
    }

    /// Ends the run after this statement, because what follows could only add noise.
    pub fn stop(&mut self) {
        self.reports.stopped = true;
        self.switch = Some(Switch::Stop);
    }

    /// Leaves a text that has been read to its end, or starts its next round.
    pub fn leave_or_repeat(&mut self) {
        let Some(mut frame) = self.frames.pop() else {
            return;
        };
        self.release(frame.text);
        if let Kind::Repeat(repeat) = &mut frame.kind
            && let Some(text) = repeat.next_round(self)
        {
            frame.unread = 0..text.bytes().len();
            frame.line = 0;
            frame.text = text;
            if let Err(error) = self.check_expansion_size(frame.called_at..frame.called_at + 1) {
                self.report(error, b"");
            }
            self.frames.push(frame);
        }
    }

    /// The name of the file that a byte of the top frame is written in.
    fn file_name_at(&self, at: usize) -> &str {
        &self.sources.file_at(self.top().text.origin(at).source).name
    }

    /// Asks the loader for a file, on behalf of the file that `written` stands in.
    pub fn load(&mut self, name: &str, written: Word) -> Result<LoadedFile> {
        let from = self.file_name_at(written.start).to_owned();
        let loaded = self.loader.load(name, &from);
        let file =
            loaded.map_err(|reason| written.error(format!("cannot read `{name}`: {reason}")))?;
        if !self.dependencies.contains(&file.name) {
            self.dependencies.push(file.name.clone());
        }
        Ok(file)
    }

    /// The frame for an included file, which is loaded only once.
    pub fn include(&mut self, name: String, written: Word) -> Result<Frame<'a>> {
        let key = (self.file_name_at(written.start).to_owned(), name);
        if let Some(file) = self.included.get(&key) {
            return Ok(Frame::new(
                Text::File(file.clone()),
                Kind::File { again: true },
            ));
        }
        // Without the file, every use of what it defines would be an error.
        let loaded = self.load(&key.1, written).inspect_err(|_| self.stop())?;
        let added = self.sources.add(loaded.name, loaded.contents.into());
        let file =
            added.ok_or_else(|| written.error("the sources are larger than 4 GiB together"))?;
        self.included.insert(key, file.clone());
        Ok(Frame::new(Text::File(file), Kind::File { again: false }))
    }

    /// How much text the expansions being read may hold together. Places within one are 32-bit numbers.
    fn expansion_limit(&self) -> usize {
        (self.options.limits.section_size / 4).clamp(1 << 28, 1 << 30) as usize
    }

    /// How much more text may be expanded.
    pub fn expansion_room(&self) -> usize {
        self.expansion_limit().saturating_sub(self.expanded_bytes)
    }

    #[inline]
    fn check_expansion_size(&mut self, span: Range<usize>) -> Result {
        let limit = self.expansion_limit();
        if self.expanded_bytes <= limit {
            return Ok(());
        }
        self.stop();
        let message = format!("this expands to more than {limit} bytes of text");
        Err(error(span, message)
            .help("the limit is a quarter of --max-section-size, and at most 1 GiB"))
    }

    /// Refuses to start on so many statements if the limit does not leave room for them.
    #[inline(always)]
    pub fn expect_statements(&mut self, count: u64, span: impl FnOnce() -> Range<usize>) -> Result {
        match count <= self.statements_left {
            true => Ok(()),
            false => Err(self.too_many_statements(span())),
        }
    }

    /// Whether the statements being read count against the limit.
    pub fn counts_statements(&self) -> bool {
        self.statement_cost != 0
    }

    #[inline(always)]
    pub fn count_statement(&mut self, cursor: &Cursor) -> Result {
        self.expect_statements(self.statement_cost, || cursor.at..cursor.line_end())?;
        self.statements_left -= self.statement_cost;
        Ok(())
    }

    /// Counts work that takes as long as so many statements.
    #[inline(always)]
    pub fn charge(&mut self, statements: u64) {
        self.statements_left = self.statements_left.saturating_sub(statements);
    }

    #[inline(always)]
    pub fn count_length(&mut self, bytes: usize) {
        if bytes >= BYTES_PER_STATEMENT {
            self.charge((bytes / BYTES_PER_STATEMENT) as u64 * self.statement_cost);
        }
    }

    #[cold]
    fn too_many_statements(&mut self, span: Range<usize>) -> Error {
        self.stop();
        let limit = self.options.limits.statements;
        let message =
            format!("macros and repeats expand to more than the limit of {limit} statements");
        error(span, message).help("if that is intended, raise the limit with --max-statements")
    }

    /// Passes over lines to the next directive that may be part of this `nesting`, and stops after its name.
    /// Gives the start of that line too.
    #[inline]
    pub fn next_directive<'t>(
        &mut self,
        cursor: &mut Cursor<'t>,
        nesting: Nesting,
    ) -> Result<Option<(Directive, Word<'t>, usize)>> {
        loop {
            let passed = self.pass_other_lines(cursor, nesting);
            self.charge(passed);
            if cursor.is_done() {
                return Ok(None);
            }
            self.count_statement(cursor)?;
            let line = cursor.at;
            if cursor.next_byte() == b'.' {
                let word = cursor.word();
                if let Some(&directive) = Directive::named(word.text) {
                    return Ok(Some((directive, word, line)));
                }
            }
            cursor.next_line();
        }
    }

    pub fn top(&self) -> &Frame<'a> {
        &self.frames[self.frames.len() - 1]
    }

    pub fn top_mut(&mut self) -> &mut Frame<'a> {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    /// From the start of a line of an expansion, passes over those that are no part of this `nesting`, and counts them.
    #[inline(always)]
    fn pass_other_lines(&mut self, cursor: &mut Cursor, nesting: Nesting) -> u64 {
        let Some((buffer, lines)) = self.top().text.lines().filter(|_| !cursor.is_done()) else {
            return 0;
        };
        let mut first = self.line + 1;
        while buffer.line_start(lines, first) < cursor.at {
            first += 1;
        }
        let others = lines.iter().skip(first);
        let count = others.take_while(|line| !line.may_nest(nesting)).count();
        cursor.at = buffer
            .line_start(lines, first + count)
            .min(cursor.text.len());
        self.line = first + count;
        count as u64
    }

    /// An expansion that `fill` writes, in a buffer that is used again if there is one.
    pub fn expansion(&mut self, fill: impl FnOnce(&mut Buffer)) -> Text<'a> {
        let mut shared = self.spare.pop().unwrap_or_default();
        let buffer = Rc::get_mut(&mut shared).expect("spare buffers are not shared");
        buffer.bytes.clear();
        buffer.origins.clear();
        buffer.lines = None;
        fill(buffer);
        self.expanded_bytes += buffer.bytes.len();
        Text::Expansion(shared)
    }

    fn release(&mut self, text: Text<'a>) {
        if let Text::Expansion(buffer) = text
            && !buffer.is_cached
            && Rc::strong_count(&buffer) == 1
        {
            self.expanded_bytes -= buffer.bytes.len();
            self.spare.push(buffer);
        }
    }

    pub fn pop(&mut self) {
        if let Some(frame) = self.frames.pop() {
            self.release(frame.text);
        }
    }

    /// The place of a byte of the top frame.
    #[inline]
    pub fn site(&mut self, at: usize) -> Site {
        match &self.frames[..] {
            [main] => site_in(main, at),
            _ => self.nested_site(at),
        }
    }

    fn nested_site(&mut self, at: usize) -> Site {
        let known = self.frames.iter().rposition(|frame| frame.call.is_some());
        for index in known.unwrap_or(0) + 1..self.frames.len() {
            let (below, frame) = (&self.frames[index - 1], &self.frames[index]);
            let reason = match &frame.kind {
                Kind::File { .. } => Reason::Include,
                Kind::Macro(definition) => Reason::Macro(definition.name.clone()),
                Kind::Loop { .. } | Kind::Repeat(_) => Reason::Repeat,
                Kind::Replacement => Reason::LongBranch,
                Kind::Generated => {
                    self.frames[index].call = Some(below.call.unwrap_or_default());
                    continue;
                }
            };
            let call = self
                .sources
                .add_call(site_in(below, frame.called_at), reason);
            self.frames[index].call = Some(call);
        }
        site_in(self.top(), at)
    }

    /// The offset of the line that a debugger shows for a byte of the top frame: the outermost macro use.
    pub fn outermost_offset(&self, at: usize) -> u32 {
        match self.frames.iter().position(|frame| !frame.is_file()) {
            Some(first) => site_in(&self.frames[first - 1], self.frames[first].called_at).offset,
            None => site_in(self.top(), at).offset,
        }
    }
}

#[inline]
fn site_in(frame: &Frame, at: usize) -> Site {
    Site {
        offset: frame.text.origin(at).source,
        call: frame.call.unwrap_or_default(),
    }
}
