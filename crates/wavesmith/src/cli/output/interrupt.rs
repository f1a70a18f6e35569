//! Removes unfinished output when a signal ends the process.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

struct Unfinished {
    watching: bool,
    paths: Vec<PathBuf>,
}

static UNFINISHED: Mutex<Unfinished> = Mutex::new(Unfinished {
    watching: false,
    paths: Vec::new(),
});

fn unfinished() -> MutexGuard<'static, Unfinished> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While this lives, an interrupt removes its file or folder.
pub(super) struct Removal(PathBuf);

impl Removal {
    pub fn on_interrupt(path: &Path) -> io::Result<Self> {
        let mut unfinished = unfinished();
        if !unfinished.watching {
            watch()?;
            unfinished.watching = true;
        }
        unfinished.paths.push(path.to_owned());
        Ok(Self(path.to_owned()))
    }

    /// Runs `step` wholly before a removal, or not at all.
    pub fn held_off<T>(&self, step: impl FnOnce() -> T) -> T {
        let _lock = unfinished();
        step()
    }
}

impl Drop for Removal {
    fn drop(&mut self) {
        unfinished().paths.retain(|path| *path != self.0);
    }
}

#[cfg(unix)]
fn watch() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    // `nohup` and a shell's background jobs ignore some of these, and must go on doing so.
    let heeded = [SIGHUP, SIGINT, SIGTERM]
        .into_iter()
        .filter(|&signal| !is_ignored(signal));
    let mut signals = signal_hook::iterator::Signals::new(heeded)?;
    let wait = move || {
        if let Some(signal) = signals.forever().next() {
            // The lock is kept to the end, so that no other thread adds to what is being removed.
            let unfinished = unfinished();
            for path in &unfinished.paths {
                let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
            }
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().spawn(wait).map(drop)
}

/// Linux lists the ignored signals as a mask in `/proc`; asking any other way needs unsafe code.
#[cfg(unix)]
fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

#[cfg(not(unix))]
fn watch() -> io::Result<()> {
    Ok(())
}
