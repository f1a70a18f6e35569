//! Errors, with what the assembler needs to point at the mistake.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// One mistake.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    /// The fix, when one is known.
    pub help: Option<String>,
    /// In a descriptor block, the directive to blame. Without one it is the block as a whole.
    pub field: Option<Field>,
    /// In a metadata block, the place in its text.
    pub at: Option<Position>,
}

/// A directive of an `.amdhsa_kernel` block or a field of an `.amd_kernel_code_t` block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub(crate) row: u8,
    pub(crate) immediate: bool,
}

impl Field {
    /// Whether LLVM refuses a value here that depends on a symbol defined later.
    pub fn needs_value_now(self) -> bool {
        self.immediate
    }
}

/// A place in the text of a block. Everything counts from 0, and in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub offset: usize,
    pub line: usize,
    pub column: usize,
}

impl Error {
    #[cold]
    pub(crate) fn new(message: impl Into<String>) -> Error {
        Error {
            message: message.into(),
            help: None,
            field: None,
            at: None,
        }
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Error {
        self.help = Some(help.into());
        self
    }

    pub(crate) fn blame(mut self, field: Field) -> Error {
        self.field = Some(field);
        self
    }

    pub(crate) fn located(mut self, text: &[u8], offset: usize) -> Error {
        let before = &text[..offset.min(text.len())];
        let line_start = before
            .iter()
            .rposition(|&b| b == b'\n')
            .map_or(0, |at| at + 1);
        self.at = Some(Position {
            offset: before.len(),
            line: before.iter().filter(|&&b| b == b'\n').count(),
            column: before.len() - line_start,
        });
        self
    }

    /// Adds the nearest of `names` as the fix, if one is near enough to be what was meant.
    pub(crate) fn suggest<'a>(
        self,
        written: &str,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Error {
        match nearest(written, names, (written.len() / 3).max(2)) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }
}

/// The name that the fewest edits, and at most `limit`, make of `written`.
pub(crate) fn nearest<'a>(
    written: &str,
    names: impl IntoIterator<Item = &'a str>,
    limit: usize,
) -> Option<&'a str> {
    names
        .into_iter()
        .filter(|name| name.len().abs_diff(written.len()) <= limit)
        .map(|name| (strsim::osa_distance(name, written), name))
        .filter(|&(distance, _)| distance <= limit)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, name)| name)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.help {
            Some(help) => write!(f, "; {help}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
