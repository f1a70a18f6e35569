//! A folder that is filled out of sight and then takes its name in one step.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use super::interrupt::Removal;
use super::named;
use super::pending::{folder_of, follow_links, scratch_name};
use crate::cli::Result;

pub struct PendingFolder {
    name: String,
    destination: PathBuf,
    /// Holds the new folder, and for a moment the one that it replaces.
    scratch: TempDir,
    removal: Removal,
}

impl PendingFolder {
    pub fn create(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let create = || -> io::Result<_> {
            // Collecting the components drops a final slash, which would hide a symbolic link.
            let destination = follow_links(&path.components().collect::<PathBuf>())?;
            let scratch = scratch_name().tempdir_in(folder_of(&destination));
            let scratch = scratch.map_err(|error| io::Error::from(error.kind()))?;
            let removal = Removal::on_interrupt(scratch.path())?;
            fs::create_dir(scratch.path().join("new"))?;
            Ok((destination, scratch, removal))
        };
        let (destination, scratch, removal) = create().map_err(|error| named(&name, error))?;
        Ok(Self {
            name,
            destination,
            scratch,
            removal,
        })
    }

    /// Writes one file, from any thread.
    pub fn write(
        &self,
        file: &str,
        bytes: &[u8],
        permissions: Option<fs::Permissions>,
    ) -> Result<()> {
        let path = self.scratch.path().join("new").join(file);
        let write = || {
            let mut file = self.removal.held_off(|| fs::File::create_new(&path))?;
            io::Write::write_all(&mut file, bytes)?;
            permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))
        };
        Ok(write().map_err(|error| named(&format!("{}/{file}", self.name), error))?)
    }

    /// Puts the folder in its place. A folder that is there already is removed with all that it holds.
    pub fn finish(self) -> Result<()> {
        let (new, old) = (
            self.scratch.path().join("new"),
            self.scratch.path().join("old"),
        );
        let exchange = || {
            if self.destination.is_dir() {
                fs::rename(&self.destination, &old)?;
            }
            fs::rename(&new, &self.destination)
                .inspect_err(|_| drop(fs::rename(&old, &self.destination)))
        };
        Ok(self
            .removal
            .held_off(exchange)
            .map_err(|error| named(&self.name, error))?)
    }
}
