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
    let (input, size) = read(path.as_ref())?;
    match size {
        Some(size) => output::protect_with_size(path.as_ref(), size),
        None => output::protect(path.as_ref()),
    }
    Ok(input)
}

/// The same for a file that is about to be replaced.
pub fn unprotected(path: &Path) -> Result<Input> {
    read(path).map(|(input, _)| input)
}

/// Also gives the size of the file, unless it is a stream.
fn read(path: &Path) -> Result<(Input, Option<u64>)> {
    let is_stdin = path.as_os_str() == "-";
    let (name, file) = match is_stdin {
        true => ("<stdin>".into(), output::as_file(io::stdin())),
        false => (path.to_string_lossy(), File::open(path)),
    };
    let unreadable = |error| Error::from(error).about(format_args!("cannot read {name}"));
    let mut file = file.map_err(unreadable)?;
    // Seeking tells the size in half the time that the metadata take, which matters when there are thousands of files.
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
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(file, &mut bytes, 0);
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(file, &mut bytes, 0);
        return (count.ok()? == bytes.len()).then(|| Input::new(name, bytes));
    }
    // SAFETY: the mapping is read-only, and our own outputs replace files by renaming, so they never
    // change a mapped one. Another process must not rewrite an input while we read it, as with any linker.
    let map = unsafe { Mmap::map(file) }.ok()?;
    super::heap::expect(map.len().saturating_mul(8));
    (map.len() as u64 == size).then(|| Input::new(name, map))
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
