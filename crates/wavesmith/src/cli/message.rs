//! Prints errors, warnings and notes: with underlined source for people, or in LLVM's shape.

use std::fmt::{Display, Write as _};
use std::io::{self, Write as _};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};

use super::progress;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Error,
    Warning,
    Note,
}

/// A place in a source file.
#[derive(Clone, Debug)]
pub struct Excerpt {
    pub file: String,
    /// From 1.
    pub line: usize,
    /// The text of that line, without its end.
    pub text: String,
    /// The bytes of `text` to underline; they are clamped to it. The start gives the column.
    pub span: Range<usize>,
    /// Words beside the underline, or nothing.
    pub label: String,
}

/// One mistake, with all that is known about it.
#[derive(Clone, Debug)]
pub struct Message {
    pub level: Level,
    /// A stable name, shown as `error[rule]:`.
    pub rule: Option<String>,
    pub text: String,
    pub place: Option<Excerpt>,
    /// Further places, each with what it has to do with the mistake ("in this use of macro `m`").
    pub related: Vec<(String, Excerpt)>,
    pub notes: Vec<String>,
    /// How to put it right.
    pub help: Vec<String>,
}

impl Message {
    pub fn new(level: Level, text: impl Display) -> Self {
        Self {
            level,
            rule: None,
            text: text.to_string(),
            place: None,
            related: Vec::new(),
            notes: Vec::new(),
            help: Vec::new(),
        }
    }

    pub fn error(text: impl Display) -> Self {
        Self::new(Level::Error, text)
    }

    pub fn warning(text: impl Display) -> Self {
        Self::new(Level::Warning, text)
    }

    pub fn note(text: impl Display) -> Self {
        Self::new(Level::Note, text)
    }

    /// Prints to standard error, in colour on a terminal.
    pub fn print(&self) {
        let colour = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        print_to_stderr(&self.render(colour));
    }

    /// Prints to standard error as `FILE:LINE:COLUMN: error: ...`, or `TOOL: error: ...` with no place.
    pub fn print_like_llvm(&self, tool: &str) {
        let mut out = String::new();
        let level = match self.level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note => "note",
        };
        push_like_llvm(&mut out, tool, self.place.as_ref(), level, &self.text);
        for text in self.notes.iter().chain(&self.help) {
            let _ = writeln!(out, "  note: {}", printable(text));
        }
        for (text, place) in &self.related {
            push_like_llvm(&mut out, tool, Some(place), "note", text);
        }
        print_to_stderr(&out);
    }

    /// The text that [`Message::print`] prints, with its final line feed.
    pub fn render(&self, colour: bool) -> String {
        use annotate_snippets::Level as Shown;
        let level = match self.level {
            Level::Error => Shown::ERROR,
            Level::Warning => Shown::WARNING,
            Level::Note => Shown::NOTE,
        };
        let (headline, details) = self.text.split_once('\n').unwrap_or((&self.text, ""));
        let mut title = level.primary_title(headline);
        if let Some(rule) = &self.rule {
            title = title.id(rule.as_str());
        }
        let mut first = Group::with_title(title);
        if let Some(place) = &self.place {
            first = place.add_to(first);
        }
        let notes = self
            .notes
            .iter()
            .map(|text| Shown::NOTE.message(printable(text)));
        let help = self
            .help
            .iter()
            .map(|text| Shown::HELP.message(printable(text)));
        let mut groups = vec![first.elements(notes.chain(help))];
        for (text, place) in &self.related {
            let title = Shown::NOTE.secondary_title(printable(text));
            groups.push(place.add_to(Group::with_title(title)));
        }
        let renderer = if colour {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        let mut out = renderer.render(&groups) + "\n";
        if !details.is_empty() {
            out += &printable(details.trim_end());
            out.push('\n');
        }
        out
    }
}

impl Excerpt {
    fn clamped_span(&self) -> Range<usize> {
        let start = self.text.floor_char_boundary(self.span.start);
        start..self.text.ceil_char_boundary(self.span.end).max(start)
    }

    fn add_to<'a>(&'a self, group: Group<'a>) -> Group<'a> {
        if self.text.is_empty() {
            let origin = Origin::path(self.file.as_str()).line(self.line);
            return group.element(origin.char_column(self.span.start + 1));
        }
        let label = Some(self.label.as_str()).filter(|label| !label.is_empty());
        let underline = AnnotationKind::Primary
            .span(self.clamped_span())
            .label(label);
        let snippet = Snippet::source(self.text.as_str()).path(self.file.as_str());
        group.element(snippet.line_start(self.line).annotation(underline))
    }
}

fn push_like_llvm(out: &mut String, tool: &str, place: Option<&Excerpt>, level: &str, text: &str) {
    let text = printable(text);
    let Some(place) = place else {
        let _ = writeln!(out, "{tool}: {level}: {text}");
        return;
    };
    let before = &place.text[..place.clamped_span().start];
    let indent: String = before
        .chars()
        .map(|c| if c == '\t' { c } else { ' ' })
        .collect();
    let (file, line, column) = (&place.file, place.line, place.span.start + 1);
    let _ = writeln!(out, "{file}:{line}:{column}: {level}: {text}");
    let _ = writeln!(out, "{}\n{indent}^", printable(&place.text));
}

/// Keeps names from an input file from sending control codes to the terminal.
pub fn printable(text: &str) -> String {
    let harmless = |c: char| !c.is_control() || c == '\n' || c == '\t';
    text.replace(|c| !harmless(c), "\u{fffd}")
}

fn print_to_stderr(text: &str) {
    // There is nowhere left to report a failure to print.
    progress::hidden(|| drop(io::stderr().write_all(text.as_bytes())));
}
