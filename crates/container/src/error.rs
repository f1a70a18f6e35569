//! Why a container could not be read or rebuilt.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    pub(crate) fn new(text: impl fmt::Display) -> Self {
        Self(text.to_string())
    }

    /// Puts what the error is about in front of it.
    pub(crate) fn about(self, subject: impl fmt::Display) -> Self {
        Self(format!("{subject}: {self}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<wavesmith_object::Error> for Error {
    fn from(error: wavesmith_object::Error) -> Self {
        Self::new(error)
    }
}
