//! The files that this run has read, which no output may replace by mistake.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Resolving a name costs more than reading a small file, so only those that an output may replace are resolved.
struct Inputs {
    by_size: BTreeMap<u64, Vec<PathBuf>>,
    resolved: BTreeSet<PathBuf>,
}

fn inputs() -> MutexGuard<'static, Inputs> {
    static INPUTS: Mutex<Inputs> = Mutex::new(Inputs {
        by_size: BTreeMap::new(),
        resolved: BTreeSet::new(),
    });
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn named(path: &Path) -> &Path {
    match path.as_os_str() == "-" {
        true => "/dev/stdin".as_ref(),
        false => path,
    }
}

/// The one name of the file that is read as `path`, without links, `.` or `..`. Standard input may be a file too.
pub(super) fn resolve(path: &Path) -> Option<PathBuf> {
    named(path).canonicalize().ok()
}

/// Keeps outputs from replacing this file, unless they [say so](super::Output::may_replace).
pub fn protect(path: &Path) {
    if let Ok(file) = fs::metadata(named(path)) {
        protect_with_size(path, file.len());
    }
}

/// The same for a file whose size is at hand.
pub fn protect_with_size(path: &Path, size: u64) {
    (inputs().by_size.entry(size).or_default()).push(path.to_owned());
}

pub(super) fn contains(place: &Path) -> bool {
    fs::metadata(place).is_ok_and(|file| {
        let mut inputs = inputs();
        let names = inputs.by_size.remove(&file.len()).unwrap_or_default();
        (inputs.resolved).extend(names.iter().filter_map(|name| resolve(name)));
        inputs.resolved.contains(place)
    })
}
