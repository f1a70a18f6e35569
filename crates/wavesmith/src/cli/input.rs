//! Reads a file or standard input, mapping it when that is cheaper than copying.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use memmap2::Mmap;

use super::failure::describe;
use super::{Failure, Result, output};

/// Below this size one `read` costs less than a mapping and its page faults.
const MAP_FROM: u64 = 128 << 10;

/// The contents of an input, as `[u8]`.
pub struct Input {
    name: String,
    contents: Contents,
}

enum Contents {
    Read(Vec<u8>),
    Mapped(Mmap),
}

impl Input {
    /// Opens `path`, or standard input for `-`. The error names the file. No output replaces it by mistake.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        output::protect(path.as_ref());
        Self::unprotected(path.as_ref())
    }

    /// The same for a file that is about to be replaced.
    pub fn unprotected(path: &Path) -> Result<Self> {
        let (name, contents) = if path == Path::new("-") {
            ("<stdin>".to_owned(), read(io::stdin().lock(), 0))
        } else {
            (path.display().to_string(), load(path))
        };
        match contents {
            Ok(contents) => Ok(Self { name, contents }),
            Err(error) => Err(Failure::new(format_args!(
                "cannot read {name}: {}",
                describe(&error)
            ))),
        }
    }

    /// The name for messages: the path as given, or `<stdin>`.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Deref for Input {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.contents {
            Contents::Read(bytes) => bytes,
            Contents::Mapped(map) => map,
        }
    }
}

fn load(path: &Path) -> io::Result<Contents> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() >= MAP_FROM {
        // SAFETY: the mapping is read-only, and our own outputs replace files by renaming, so they never
        // change a mapped one. Another process must not rewrite an input while we read it, as with any linker.
        if let Ok(map) = unsafe { Mmap::map(&file) } {
            super::heap::expect_large_input();
            return Ok(Contents::Mapped(map));
        }
    }
    read(file, metadata.len().min(MAP_FROM) as usize)
}

fn read(mut source: impl Read, expected: usize) -> io::Result<Contents> {
    let mut bytes = Vec::with_capacity(expected);
    source.read_to_end(&mut bytes)?;
    Ok(Contents::Read(bytes))
}
