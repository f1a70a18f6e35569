//! A file that is written out of sight and then takes its name in one step.

use std::fs::{self, File, Permissions};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

use super::interrupt::Removal;

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

pub(super) struct PendingFile {
    destination: PathBuf,
    storage: Storage,
    pub permissions: Option<Permissions>,
}

enum Storage {
    /// A file with no name yet. However the process ends, the system removes it.
    #[cfg(target_os = "linux")]
    Unnamed(File),
    /// For systems and file systems without unnamed files.
    Named(NamedTempFile, Removal),
}

impl PendingFile {
    pub fn create(path: &Path, permissions: Option<Permissions>) -> io::Result<Self> {
        let destination = follow_links(path)?;
        let storage = Storage::create(folder_of(&destination))?;
        Ok(Self {
            destination,
            storage,
            permissions,
        })
    }

    pub fn file(&self) -> &File {
        match &self.storage {
            #[cfg(target_os = "linux")]
            Storage::Unnamed(file) => file,
            Storage::Named(file, _) => file.as_file(),
        }
    }

    /// The name that it will take, without links, `.` or `..`.
    pub fn place(&self) -> io::Result<PathBuf> {
        let folder = folder_of(&self.destination).canonicalize()?;
        Ok(folder.join(self.destination.file_name().unwrap_or_default()))
    }

    pub fn commit(mut self) -> io::Result<()> {
        if let Some(permissions) = self.permissions.take() {
            // Some file systems have no permissions, which is no reason to lose the output.
            let _ = self.file().set_permissions(permissions);
        }
        match self.storage {
            #[cfg(target_os = "linux")]
            Storage::Unnamed(file) => unnamed::link(&file, &self.destination),
            Storage::Named(file, _removal) => {
                Ok(file.into_temp_path().persist(&self.destination)?)
            }
        }
    }
}

impl Storage {
    fn create(folder: &Path) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if let Some(file) = unnamed::create(folder) {
            return Ok(Self::Unnamed(file));
        }
        fs::metadata(folder)?;
        let file = scratch_name().make_in(folder, |path| File::create_new(path));
        // The library's message adds the scratch name, which means nothing to the user.
        let file = file.map_err(|error| io::Error::from(error.kind()))?;
        let removal = Removal::on_interrupt(file.path())?;
        Ok(Self::Named(file, removal))
    }
}

pub(super) fn scratch_name() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".wavesmith-");
    builder
}

pub(super) fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    }
}

/// Writing to a symbolic link replaces the file that it leads to, which need not exist yet.
pub(super) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(next) => path = folder_of(&path).join(next),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        // The file can be given a name only through /proc, which a chroot may lack.
        Path::new(&handle(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, destination: &Path) -> io::Result<()> {
        let handle = handle(file);
        let link_as = |name: &Path| -> io::Result<()> {
            Ok(rustix::fs::linkat(
                CWD,
                &handle,
                CWD,
                name,
                AtFlags::SYMLINK_FOLLOW,
            )?)
        };
        match link_as(destination) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                let linked =
                    super::scratch_name().make_in(super::folder_of(destination), link_as)?;
                Ok(linked.persist(destination)?)
            }
            done => done,
        }
    }

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}
