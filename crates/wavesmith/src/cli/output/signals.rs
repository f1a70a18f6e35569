//! The signals that end a process, caught so that it can remove its unfinished output first.

use std::ffi::c_int;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

#[cfg(unix)]
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};

#[cfg(unix)]
pub(super) struct Signals(signal_hook::iterator::Signals);

#[cfg(unix)]
impl Signals {
    /// While `pass` is set, they have their usual effect.
    pub fn catch(pass: &Arc<AtomicBool>) -> io::Result<Self> {
        // `nohup` and a shell's background jobs ignore some of these, and must go on doing so. Linux lists the
        // ignored ones as a mask in `/proc`; asking any other way needs unsafe code.
        let mut status = String::with_capacity(4096);
        _ = std::fs::File::open("/proc/self/status")
            .and_then(|mut it| io::Read::read_to_string(&mut it, &mut status));
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let ignored = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        let heeded = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ].into_iter();
        let heeded = heeded.filter(|signal| ignored.unwrap_or(0) >> (signal - 1) & 1 == 0);
        let signals = signal_hook::iterator::Signals::new(heeded.clone())?;
        for signal in heeded.filter(is_fatal) {
            signal_hook::flag::register_conditional_default(signal, pass.clone())?;
        }
        Ok(Self(signals))
    }

    pub fn arrived(&mut self) -> Option<c_int> {
        self.0.pending().find(is_fatal)
    }

    pub fn wait(mut self) -> Option<c_int> {
        self.0.forever().find(is_fatal)
    }

    /// Ends the process as the signal would have.
    pub fn give_way_to(signal: c_int) {
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
}

/// At the limit on a file's size the write fails too, and that is reported like a full disk.
#[cfg(unix)]
fn is_fatal(signal: &c_int) -> bool {
    *signal != SIGXFSZ
}

/// Elsewhere none is caught.
#[cfg(not(unix))]
pub(super) struct Signals;

#[cfg(not(unix))]
impl Signals {
    pub fn catch(_: &Arc<AtomicBool>) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn arrived(&mut self) -> Option<c_int> {
        None
    }

    pub fn wait(self) -> Option<c_int> {
        None
    }

    pub fn give_way_to(_: c_int) {}
}
