//! How a command ends: its status when it ran to the end, or the reason that it did not.

use std::error::Error;
use std::fmt::Display;
use std::io;

/// What commands and their helpers return.
pub type Result<T = Status> = std::result::Result<T, Failure>;

/// The outcome of a command that ran to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Exit status 0.
    Success,
    /// Exit status 1: `check` found errors, or `diff` found differences.
    Found,
}

/// Why a command stopped. Any [`Error`] converts with `?`.
#[derive(Debug)]
pub enum Failure {
    /// Bad input or trouble with a file: exit status 1, or 2 for `check` and `diff`.
    Error(String),
    /// Like `Error`, but the command has printed its messages already.
    Reported,
    /// A mistake on the command line: exit status 2.
    Usage(String),
    /// The reader of our output has gone, as `head` does: a quiet end.
    ClosedPipe,
}

impl Failure {
    /// Bad input. Lines after the first are printed as they are, so they can hold a list or a hint.
    pub fn new(text: impl Display) -> Self {
        Self::Error(text.to_string())
    }

    /// A mistake on the command line.
    pub fn usage(text: impl Display) -> Self {
        Self::Usage(text.to_string())
    }
}

impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let first: &(dyn Error + 'static) = &error;
        let closed = std::iter::successors(Some(first), |&error| error.source())
            .filter_map(|error| error.downcast_ref::<io::Error>())
            .any(|error| error.kind() == io::ErrorKind::BrokenPipe);
        if closed {
            Self::ClosedPipe
        } else {
            Self::new(error)
        }
    }
}

/// Names the thing that an error is about, usually a file.
pub trait About<T> {
    /// Turns the error into `SUBJECT: ERROR`.
    fn about(self, subject: impl Display) -> Result<T>;
}

impl<T, E: Into<Failure>> About<T> for std::result::Result<T, E> {
    fn about(self, subject: impl Display) -> Result<T> {
        self.map_err(|error| match error.into() {
            Failure::Error(text) => Failure::Error(format!("{subject}: {text}")),
            other => other,
        })
    }
}

/// The system's words for an error, without the number that Rust appends.
pub(super) fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    match text.rsplit_once(" (os error ") {
        Some((words, _)) => words.to_owned(),
        None => text,
    }
}
