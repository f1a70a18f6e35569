//! Reads a file or standard input, mapping it when that is cheaper than copying.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::Path;

use memmap2::Mmap;

use super::{Result, output};
use crate::{Error, Input};

/// Below this size one `read` costs less than a mapping and its page faults.
const MAP_FROM: u64 = 128 << 10;

/// Opens `path`, or standard input for `-`. The error names the file. No output replaces it by mistake.
pub fn open(path: impl AsRef<Path>) -> Result<Input> {
    Opener(Vec::new()).open(path.as_ref())
}

/// Opens files one after the other, through a buffer that it keeps.
pub struct Opener(Vec<u8>);

impl Opener {
    /// For the inputs of a link, whose time is mostly that of the system calls for each.
    pub fn for_objects() -> Self {
        Self(vec![0; 32 << 10])
    }

    /// See [`open`].
    pub fn open(&mut self, path: &Path) -> Result<Input> {
        let (input, size) = read(path, &mut self.0)?;
        match size {
            Some(size) => output::protect_with_size(path, size),
            None => output::protect(path),
        }
        Ok(input)
    }
}

/// The same for a file that is about to be replaced.
pub fn unprotected(path: &Path) -> Result<Input> {
    read(path, &mut []).map(|(input, _)| input)
}

/// Also gives the size of the file, unless it is a stream.
fn read(path: &Path, buffer: &mut [u8]) -> Result<(Input, Option<u64>)> {
    let is_stdin = path.as_os_str() == "-";
    let (name, file) = match is_stdin {
        true => ("<stdin>".into(), output::as_file(io::stdin())),
        false => (path.to_string_lossy(), File::open(path)),
    };
    let unreadable = |error| Error::from(error).about(format_args!("cannot read {name}"));
    let mut file = file.map_err(unreadable)?;
    // An ELF file states its extent, so a read that stopped short of its end would not go unnoticed.
    if !is_stdin
        && !buffer.is_empty()
        && let Some(bytes @ [0x7f, b'E', b'L', b'F', ..]) = read_start(&file, buffer)
            .filter(|&size| size < buffer.len())
            .map(|size| &buffer[..size])
    {
        return Ok((Input::new(&name, bytes.to_vec()), Some(bytes.len() as u64)));
    }
    // Seeking tells the size in half the time that the metadata take.
    if !is_stdin && let Ok(size @ 1..) = file.seek(SeekFrom::End(0)) {
        if let Some(input) = whole(&name, &file, size) {
            return Ok((input, Some(size)));
        }
        file.rewind().map_err(unreadable)?;
    }
    Ok((Input::from_file(&name, file)?, None))
}

/// The contents of a file, if it has the size that it states.
fn whole(name: &str, file: &File, size: u64) -> Option<Input> {
    if size < MAP_FROM {
        let mut bytes = vec![0; size as usize];
        return (read_start(file, &mut bytes)? == bytes.len()).then(|| Input::new(name, bytes));
    }
    // SAFETY: the mapping is read-only, and our own outputs replace files by renaming, so they never
    // change a mapped one. Another process must not rewrite an input while we read it, as with any linker.
    let map = unsafe { Mmap::map(file) }.ok()?;
    super::heap::expect(map.len().saturating_mul(8));
    (map.len() as u64 == size).then(|| Input::new(name, map))
}

/// Reads from the start in one call, which fails for a stream, and gives the count of bytes.
fn read_start(file: &File, buffer: &mut [u8]) -> Option<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, 0).ok();
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, buffer, 0).ok();
}

/// Opens an old and a new version.
pub fn open_two(old: &Path, new: &Path) -> Result<(Input, Input)> {
    if old == new && old.as_os_str() == "-" {
        return Err(super::Failure::usage(
            "standard input can be only one of the two files",
        ));
    }
    Ok((open(old)?, open(new)?))
}
