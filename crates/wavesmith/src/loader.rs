//! Finds the files of `.include` and `.incbin` on disk.

use std::path::{Path, PathBuf};

use wavesmith_asm::{LoadedFile, Loader};

/// Looks where llvm-mc does (the working folder, then each include folder), and last beside the file that asks.
pub(crate) struct Folders<'a>(pub &'a [PathBuf]);

impl Loader for Folders<'_> {
    fn load(&mut self, name: &str, from: &str) -> Result<LoadedFile, String> {
        let beside = Path::new(from).parent().unwrap_or(Path::new(""));
        let folders = || {
            [Path::new("")]
                .into_iter()
                .chain(self.0.iter().map(PathBuf::as_path))
                .chain([beside])
        };
        let Some(path) = folders()
            .map(|folder| folder.join(name))
            .find(|path| path.is_file())
        else {
            if Path::new(name).exists() {
                return Err("it is not a regular file".to_owned());
            }
            let named = folders().filter(|folder| !folder.as_os_str().is_empty());
            let searched: String = named
                .map(|folder| format!(" or in {}", folder.display()))
                .collect();
            return Err(format!(
                "there is no such file in the working folder{searched}; add its folder with -I"
            ));
        };
        let contents =
            std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(LoadedFile {
            name: path.display().to_string(),
            contents,
        })
    }
}
