//! Output that appears whole or not at all.

mod folder;
mod highlight;
mod inputs;
mod pending;
mod scratch;
mod signals;

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::failure::describe;
use super::{Failure, Result};
pub use folder::PendingFolder;
use highlight::Highlighter;
pub use inputs::{protect, protect_with_size};
use pending::PendingFile;
pub use pending::permissions_of;

const BUFFER_SIZE: usize = 64 << 10;

/// Writes `bytes` to `path` (`-` is standard output), whole or not at all.
pub fn write(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let mut output = Output::for_bytes_at_hand(Some(path.as_ref()))?;
    output.write_all(bytes)?;
    output.finish()
}

/// Writes several outputs. No file appears until all are written, so one that fails leaves the others as they were.
pub fn write_together(outputs: Vec<(Output, &[u8])>) -> Result<()> {
    let mut places = Vec::new();
    for (output, _) in &outputs {
        output.spare_inputs()?;
        if let Sink::File(file) = output.writer.get_ref() {
            let place = file.place().map_err(|error| named(&output.name, error))?;
            if places.contains(&place) {
                let text = format!("{} is named for two outputs", output.name);
                return Err(Failure::usage(text));
            }
            places.push(place);
        }
    }
    let mut written = Vec::new();
    for (mut output, bytes) in outputs {
        output.outlive_reader();
        output.write_all(bytes)?;
        output.flush()?;
        written.push(output);
    }
    written.into_iter().try_for_each(Output::finish)
}

/// A buffered stream to a file, a device or standard output. A file appears at [`Output::finish`];
/// until then, and if that is never called, an earlier file of that name stays as it was. It does not
/// replace a file that the command has read.
///
/// Errors from writing name the output, so a plain `?` is enough.
pub struct Output {
    name: String,
    writer: BufWriter<Sink>,
    /// The input that it may replace.
    successor_of: Option<PathBuf>,
    outlives_reader: bool,
}

enum Sink {
    Standard(File, Option<Highlighter>),
    /// A device or a pipe, which cannot be replaced.
    Stream(File),
    File(PendingFile),
}

impl Output {
    /// Starts writing `path`, or standard output for `None` and `-`.
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let output = Self::for_bytes_at_hand(path)?;
        if let Sink::File(_) = output.writer.get_ref() {
            scratch::heed_signals_at_once().map_err(|error| named(&output.name, error))?;
        }
        Ok(output)
    }

    /// The same, but a signal waits for the file's end.
    fn for_bytes_at_hand(path: Option<&Path>) -> Result<Self> {
        let path = path.filter(|&path| path != Path::new("-") && path != Path::new("/dev/stdout"));
        let (name, sink) = match path {
            Some(path) => (path.display().to_string(), open(path)),
            None => (
                "<stdout>".to_owned(),
                as_file(io::stdout()).map(|file| Sink::Standard(file, None)),
            ),
        };
        let sink = sink.map_err(|error| named(&name, error))?;
        let writer = BufWriter::with_capacity(BUFFER_SIZE, sink);
        Ok(Self {
            name,
            writer,
            successor_of: None,
            outlives_reader: false,
        })
    }

    /// Starts writing standard output.
    pub fn stdout() -> Result<Self> {
        Self::create(None)
    }

    /// Whether to use colour: on a terminal, unless `NO_COLOR` is set.
    pub fn wants_colour(&self) -> bool {
        matches!(self.writer.get_ref(), Sink::Standard(..))
            && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
    }

    /// Says that what follows is assembly text, which gets syntax colours if colour is wanted.
    pub fn highlight_assembly(&mut self) {
        if self.wants_colour()
            && let Sink::Standard(_, highlighter) = self.writer.get_mut()
        {
            *highlighter = Some(Highlighter::default());
        }
    }

    /// Whether there is an earlier file, which this one will replace.
    pub fn replaces_a_file(&self) -> bool {
        matches!(self.writer.get_ref(), Sink::File(pending) if pending.replaces)
    }

    /// Gives a file these permissions, unless it has those of the file that it replaces.
    pub fn set_permissions_if_new(&mut self, permissions: fs::Permissions) {
        if let Sink::File(
            pending @ PendingFile {
                replaces: false, ..
            },
        ) = self.writer.get_ref()
        {
            _ = pending.file.set_permissions(permissions);
        }
    }

    /// Lets the output replace this input, because it has all that the input had. Tells whether it will.
    pub fn may_replace(&mut self, input: &Path) -> bool {
        self.successor_of = inputs::resolve(input);
        matches!(self.writer.get_ref(), Sink::File(file) if self.successor_of.is_some() && file.place().ok() == self.successor_of)
    }

    /// Keeps a closed pipe from ending the command, which has an exit status or other files still to give.
    pub fn outlive_reader(&mut self) {
        self.outlives_reader = true;
    }

    /// Flushes the stream and puts a file in its place.
    pub fn finish(self) -> Result<()> {
        self.spare_inputs()?;
        let done = match self.writer.into_inner() {
            Ok(Sink::File(file)) => file.commit(),
            Ok(Sink::Standard(mut file, Some(mut highlighter))) => highlighter.finish(&mut file),
            Ok(Sink::Standard(..) | Sink::Stream(_)) => Ok(()),
            Err(error) => Err(error.into_error()),
        };
        Ok(done.or_else(|error| failed(&self.name, self.outlives_reader, error))?)
    }

    /// Fails if the file would replace an input, as [`Output::finish`] does.
    pub fn spare_inputs(&self) -> Result<()> {
        let Sink::File(file) = self.writer.get_ref() else {
            return Ok(());
        };
        match file.place() {
            Ok(place) if inputs::contains(&place) && self.successor_of.as_ref() != Some(&place) => {
                Err(Failure::new(format_args!(
                    "the output {} is an input, which would be lost; name another file",
                    self.name
                )))
            }
            _ => Ok(()),
        }
    }
}

impl Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        let written = self.writer.write_all(bytes);
        written.or_else(|error| failed(&self.name, self.outlives_reader, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        let flushed = self.writer.flush();
        flushed.or_else(|error| failed(&self.name, self.outlives_reader, error))
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Standard(file, Some(highlighter)) => {
                highlighter.write(bytes, file).map(|()| bytes.len())
            }
            Self::Standard(file, None) | Self::Stream(file) => file.write(bytes),
            Self::File(pending) => pending.file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn open(path: &Path) -> io::Result<Sink> {
    let earlier = fs::metadata(path).ok();
    // These name an open descriptor: whatever is behind it must be added to, not replaced.
    let descriptor = ["/dev/stderr", "/dev/fd", "/proc"]
        .iter()
        .any(|prefix| path.starts_with(prefix));
    if descriptor || earlier.as_ref().is_some_and(|found| !found.is_file()) {
        return OpenOptions::new().append(true).open(path).map(Sink::Stream);
    }
    PendingFile::create(path, earlier.as_ref()).map(Sink::File)
}

/// A standard stream without the standard library's line buffering, which would search every block.
#[cfg(unix)]
pub fn as_file(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
pub fn as_file(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

#[cold]
fn failed(name: &str, outlives_reader: bool, error: io::Error) -> io::Result<()> {
    match error.kind() {
        io::ErrorKind::BrokenPipe if outlives_reader => Ok(()),
        _ => Err(named(name, error)),
    }
}

#[cold]
fn named(name: &str, error: io::Error) -> io::Error {
    let text = format!("cannot write {name}: {}", describe(&error));
    io::Error::new(error.kind(), text)
}
