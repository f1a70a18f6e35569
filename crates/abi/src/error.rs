//! Errors, with what the assembler needs to point at the mistake.

use std::fmt;

use wavesmith_text::nearest;

pub type Result<T> = std::result::Result<T, Error>;

/// One mistake.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    /// The fix, when one is known.
    pub help: Option<String>,
    /// In a descriptor block, the directive to blame. Without one it is the block as a whole.
    pub field: Option<Field>,
    /// In a metadata block, the offset in its text.
    pub at: Option<usize>,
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
        self.at = Some(offset.min(text.len()));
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
