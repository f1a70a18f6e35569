//! Errors, warnings and the checker's findings, as data.

use std::fmt;

/// The result of any call of this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// The input is wrong.
    Error,
    /// The input works, but is wasteful or may not be what was meant.
    Warning,
}

/// A place in a source file. It displays as `FILE:LINE:COLUMN`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The name that the assembler was given, or an included file's path.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, in bytes.
    pub column: usize,
}

/// One mistake in a source, or one finding of the checker.
///
/// The words of `message`, `notes` and `help` are for people and may change; programs should go by `rule`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Error or warning.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// The stable name of the checker's rule, for a finding.
    pub rule: Option<String>,
    /// The place in the source. Inside a macro, this is the line of its body.
    pub location: Option<Location>,
    /// The address of the instruction, for a finding in a code object.
    pub address: Option<u64>,
    /// More about the cause, such as the chain of macros and includes.
    pub notes: Vec<String>,
    /// How to put it right.
    pub help: Option<String>,
}

/// Why a call failed: one [`Diagnostic`] for each mistake.
///
/// ```
/// let error = wavesmith::Assembler::new().cpu("gfx942").assemble("s_nop 0\nv_mul_f23 v0, v1, v2").unwrap_err();
/// let mistake = &error.diagnostics()[0];
/// assert_eq!(mistake.location.as_ref().unwrap().line, 2);
/// assert!(error.to_string().contains("v_mul_f32"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    diagnostics: Vec<Diagnostic>,
}

impl Error {
    /// The errors, of which there is at least one, and the warnings found along with them.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self {
            diagnostics: vec![Diagnostic::new(Severity::Error, cause.to_string())],
        }
    }

    /// For a function that takes one code object and was given these bytes.
    pub(crate) fn of_object(bytes: &[u8], cause: impl fmt::Display) -> Self {
        let mut error = Self::new(cause);
        if wavesmith_container::is_container(bytes)
            && !wavesmith_object::ElfFile::is_code_object(bytes)
        {
            error.diagnostics[0].help =
                Some("a `Library` gives the code objects of a library or a bundle".to_owned());
        }
        error
    }

    pub(crate) fn of_source(
        diagnostics: impl IntoIterator<Item = wavesmith_asm::Diagnostic>,
    ) -> Self {
        Self {
            diagnostics: diagnostics.into_iter().map(Diagnostic::of_source).collect(),
        }
    }

    pub(crate) fn of_linker(error: &wavesmith_object::Error) -> Self {
        let diagnostics = error
            .iter()
            .map(|one| Diagnostic::new(Severity::Error, one.to_string()));
        Self {
            diagnostics: diagnostics.collect(),
        }
    }
}

impl Diagnostic {
    pub(crate) fn new(severity: Severity, message: String) -> Self {
        Self {
            severity,
            message,
            rule: None,
            location: None,
            address: None,
            notes: Vec::new(),
            help: None,
        }
    }

    pub(crate) fn of_source(found: wavesmith_asm::Diagnostic) -> Self {
        let severity = if found.is_error() {
            Severity::Error
        } else {
            Severity::Warning
        };
        let related = found
            .related
            .iter()
            .map(|(role, place)| format!("{place}: {role}"));
        Self {
            location: found.location.map(Location::of_source),
            notes: found.notes.into_iter().chain(related).collect(),
            help: found.help,
            ..Self::new(severity, found.message)
        }
    }
}

impl Location {
    pub(crate) fn of_source(place: wavesmith_asm::Location) -> Self {
        Self {
            column: place.span.start + 1,
            file: place.file,
            line: place.line,
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Error => "error",
            Self::Warning => "warning",
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.location, self.address) {
            (Some(location), _) => write!(f, "{location}: ")?,
            (None, Some(address)) => write!(f, "{address:#x}: ")?,
            (None, None) => {}
        }
        match &self.rule {
            Some(rule) => write!(f, "{}[{rule}]: {}", self.severity, self.message)?,
            None => write!(f, "{}: {}", self.severity, self.message)?,
        }
        self.notes
            .iter()
            .try_for_each(|note| write!(f, "\n  note: {note}"))?;
        self.help
            .iter()
            .try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.diagnostics[..] {
            // The caller's own report will say "error".
            [only] if only.location.is_none() && only.notes.is_empty() && only.help.is_none() => {
                f.write_str(&only.message)
            }
            all => f.write_str(
                &all.iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join("\n"),
            ),
        }
    }
}

impl std::error::Error for Error {}
