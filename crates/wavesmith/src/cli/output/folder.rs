//! Files that are written out of sight, and then appear in a folder together.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::named;
use super::pending::{folder_of, follow_links};
use super::scratch::Scratch;
use crate::cli::Result;

pub struct PendingFolder {
    name: String,
    destination: PathBuf,
    scratch: Scratch,
}

impl PendingFolder {
    pub fn create(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let create = || -> io::Result<_> {
            // Collecting the components drops a final slash, which would hide a symbolic link.
            let destination = follow_links(&path.components().collect::<PathBuf>())?;
            let home = match destination.is_dir() {
                true => &destination,
                false => folder_of(&destination),
            };
            super::scratch::heed_signals_at_once()?;
            let ((), scratch) = Scratch::create(home, |path| fs::create_dir(path))?;
            Ok((destination, scratch))
        };
        let (destination, scratch) = create().map_err(|error| named(&name, error))?;
        Ok(Self {
            name,
            destination,
            scratch,
        })
    }

    /// Writes one file, from any thread.
    pub fn write(
        &self,
        file: &str,
        bytes: &[u8],
        permissions: Option<fs::Permissions>,
    ) -> io::Result<()> {
        let path = self.scratch.path().join(file);
        let write = || {
            let mut file = self
                .scratch
                .without_signals(|| fs::File::create_new(&path))?;
            _ = permissions.map(|permissions| file.set_permissions(permissions));
            io::Write::write_all(&mut file, bytes)
        };
        write().map_err(|error| named(&format!("{}/{file}", self.name), error))
    }

    /// Puts the files in their place. In a folder that is there already, those named in `obsolete` go, and all
    /// others stay; it is an error if one of those is in the way.
    pub fn finish(self, obsolete: &BTreeSet<String>) -> Result<()> {
        let done = match self.destination.is_dir() {
            true => self.scratch.without_signals(|| self.merge(obsolete)),
            false => self.scratch.rename(&self.destination),
        };
        Ok(done.map_err(|error| named(&self.name, error))?)
    }

    fn merge(&self, obsolete: &BTreeSet<String>) -> io::Result<()> {
        let mut new = BTreeSet::new();
        for entry in fs::read_dir(self.scratch.path())? {
            new.insert(entry?.file_name().to_string_lossy().into_owned());
        }
        let is_there = |name: &&String| self.destination.join(name).symlink_metadata().is_ok();
        if let Some(name) = new.difference(obsolete).find(is_there) {
            let text =
                format!("it holds a file {name} that `extract` did not write; move that away");
            return Err(io::Error::other(text));
        }
        for name in obsolete.difference(&new).filter(is_there) {
            fs::remove_file(self.destination.join(name))?;
        }
        new.iter().try_for_each(|name| {
            fs::rename(self.scratch.path().join(name), self.destination.join(name))
        })
    }
}
