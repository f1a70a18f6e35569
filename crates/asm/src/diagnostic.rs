//! Errors and warnings as data, and the error that a statement returns before it has a place in a file.

use std::fmt;
use std::ops::Range;

use wavesmith_isa::ParseError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    /// From 1.
    pub line: usize,
    /// That line, without its end.
    pub text: String,
    /// The bytes of `text` that are meant; the column is `span.start + 1`.
    pub span: Range<usize>,
}

/// One mistake.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// For a statement that came from a macro, its line in the macro's body.
    pub location: Option<Location>,
    /// Other places, each with its part in the mistake: the macro and include chain, innermost first.
    pub related: Vec<(String, Location)>,
    pub notes: Vec<String>,
    /// How to put it right.
    pub help: Option<String>,
}

impl Diagnostic {
    /// An error that has no place in the source.
    pub fn error(message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: Severity::Error,
            message: message.into(),
            location: None,
            related: Vec::new(),
            notes: Vec::new(),
            help: None,
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.span.start + 1)
    }
}

impl fmt::Display for Diagnostic {
    /// `FILE:LINE:COLUMN: error: MESSAGE`, then a line for each note, the help and each related place.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        let severity = if self.is_error() { "error" } else { "warning" };
        write!(f, "{severity}: {}", self.message)?;
        for note in &self.notes {
            write!(f, "\n  note: {note}")?;
        }
        if let Some(help) = &self.help {
            write!(f, "\n  help: {help}")?;
        }
        for (role, location) in &self.related {
            write!(f, "\n{location}: note: {role}")?;
        }
        Ok(())
    }
}

/// A mistake in the statement being read; its span is in that statement's text.
pub(crate) type Error = Box<ParseError>;
pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

#[cold]
pub(crate) fn error(span: Range<usize>, message: impl Into<String>) -> Error {
    ParseError::new(span, message)
}

/// Ends a statement without a message, because it only suffers from a mistake that was reported.
#[cold]
pub(crate) fn already_reported() -> Error {
    error(0..0, "")
}

pub(crate) trait Help {
    fn help(self, text: impl Into<String>) -> Self;
    fn maybe_help(self, text: Option<String>) -> Self;
}

impl Help for Error {
    fn help(self, text: impl Into<String>) -> Self {
        self.maybe_help(Some(text.into()))
    }

    fn maybe_help(mut self, text: Option<String>) -> Self {
        self.help = text.or(self.help.take());
        self
    }
}

/// Source bytes for a message, cut short if they are long.
pub(crate) fn shown(bytes: &[u8]) -> String {
    const MOST: usize = 200;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MOST)]);
    match bytes.len() > MOST {
        true => format!("{text}..."),
        false => text.into_owned(),
    }
}

/// "did you mean" with the candidate that is closest to a mistyped name, if one is close.
pub(crate) fn suggestion<'n>(
    name: &[u8],
    candidates: impl Iterator<Item = &'n [u8]>,
) -> Option<String> {
    let wanted = shown(name);
    let reach = (wanted.len() / 3)
        .clamp(1, 3)
        .min(wanted.len().saturating_sub(1));
    let others =
        candidates.filter(|other| *other != name && other.len().abs_diff(name.len()) <= reach);
    wavesmith_text::nearest(&wanted, others.map(shown), reach)
        .map(|nearest| format!("did you mean `{nearest}`?"))
}
