//! A hidden file or folder for unfinished output. It is removed when it is dropped, or when a signal ends the process.
//!
//! While there is none, a signal has its usual effect. Otherwise it waits for the next step here, or for the thread
//! that [`heed_signals_at_once`] starts.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use super::signals::Signals;

#[derive(Default)]
struct Unfinished {
    paths: BTreeSet<PathBuf>,
    /// Whether there are no paths, for the signal handler to read.
    is_empty: Arc<AtomicBool>,
    is_catching: bool,
    /// The signals that have come. `None` before they are caught, and once a thread waits for them.
    signals: Option<Signals>,
}

/// Whoever holds the lock keeps a signal waiting.
fn unfinished() -> MutexGuard<'static, Unfinished> {
    static UNFINISHED: LazyLock<Mutex<Unfinished>> = LazyLock::new(Mutex::default);
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Unfinished {
    fn catch_signals(&mut self) -> io::Result<&mut Self> {
        if !self.is_catching {
            self.is_empty.store(true, Ordering::SeqCst);
            (self.signals, self.is_catching) = (Some(Signals::catch(&self.is_empty)?), true);
        }
        Ok(self)
    }

    /// Ends the process if a signal has come.
    fn heed_signals(&mut self) {
        self.is_empty.store(self.paths.is_empty(), Ordering::SeqCst);
        if let Some(signal) = self.signals.as_mut().and_then(Signals::arrived) {
            self.end_by(signal);
        }
    }

    fn end_by(&self, signal: c_int) {
        self.paths.iter().for_each(|path| remove(path));
        Signals::give_way_to(signal);
    }
}

/// For output that stays unfinished while other work goes on. The thread costs a tenth of a small kernel's assembly.
pub(super) fn heed_signals_at_once() -> io::Result<()> {
    let Some(signals) = unfinished().catch_signals()?.signals.take() else {
        return Ok(());
    };
    // The lock is kept to the end, so that no other thread adds to what is being removed.
    let wait = move || signals.wait().map(|signal| unfinished().end_by(signal));
    std::thread::Builder::new().spawn(wait).map(drop)
}

pub(super) struct Scratch(PathBuf);

impl Scratch {
    /// Has `make` make it under a new name in `folder`.
    pub fn create<T>(folder: &Path, make: fn(&Path) -> io::Result<T>) -> io::Result<(T, Self)> {
        let mut unfinished = unfinished();
        unfinished.catch_signals()?;
        unfinished.is_empty.store(false, Ordering::SeqCst);
        let made = tempfile::Builder::new()
            .prefix(".wavesmith-")
            .make_in(folder, make)
            .and_then(|made| made.keep().map_err(|failed| failed.error));
        let (made, path) = made.inspect_err(|_| unfinished.heed_signals())?;
        unfinished.paths.insert(path.clone());
        Ok((made, Self(path)))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Runs `step` wholly before a signal has its effect, or not at all.
    pub fn without_signals<T>(&self, step: impl FnOnce() -> T) -> T {
        let _lock = unfinished();
        step()
    }

    pub fn rename(&self, destination: &Path) -> io::Result<()> {
        let mut unfinished = unfinished();
        unfinished.heed_signals();
        fs::rename(&self.0, destination)?;
        unfinished.paths.remove(&self.0);
        Ok(())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut unfinished = unfinished();
        if unfinished.paths.remove(&self.0) {
            remove(&self.0);
        }
        unfinished.heed_signals();
    }
}

fn remove(path: &Path) {
    _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}
