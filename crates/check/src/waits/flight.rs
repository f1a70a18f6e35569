//! The operations that may be in flight at one point, over all paths that lead there.

use super::model::{Stream, Tally};
use wavesmith_isa::{Counter, Half, Registers};

/// Registers that an operation has yet to write, or to read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pending {
    pub registers: Registers,
    pub half: Option<Half>,
    /// The operation writes them; otherwise it reads them.
    pub fills: bool,
    pub tally: Tally,
    pub stream: Stream,
    /// The fewest operations of its stream that were issued after it, on any path. A wait for this count covers it.
    pub younger: u8,
    /// The lowest count that its counter has been waited down to since, unless that came too early to matter.
    pub waited: Option<u8>,
    pub producer: u32,
}

impl Pending {
    /// Entries that agree in this differ only in how long they last, so that the list stays short however long the code.
    fn key(&self) -> (Registers, Option<Half>, bool, Tally, Stream) {
        (
            self.registers,
            self.half,
            self.fills,
            self.tally,
            self.stream,
        )
    }
}

/// A count of operations in flight that stands for "any number".
pub(super) const UNKNOWN: u8 = u8::MAX;

#[derive(Clone, Debug)]
pub(super) struct Flight {
    pub pending: Vec<Pending>,
    /// The most that each counter can hold.
    pub most: [u8; Counter::ALL.len()],
    /// The hardware does not check VGPRs between the ALU and memory instructions.
    pub expert_mode: bool,
    /// gfx1250 may replay memory instructions while others run.
    pub replay_mode: bool,
}

impl Flight {
    pub(super) fn new(most: u8) -> Flight {
        Flight {
            pending: Vec::new(),
            most: [most; Counter::ALL.len()],
            expert_mode: false,
            replay_mode: false,
        }
    }

    /// Counts a new operation. The oldest must be done before a full counter can rise.
    pub(super) fn issue(&mut self, tally: Tally, stream: Stream, limit: u8) {
        if stream != Stream::Unordered {
            self.pending.retain_mut(|entry| {
                entry.younger += u8::from((entry.tally, entry.stream) == (tally, stream));
                entry.waited = entry.waited.filter(|&count| count > entry.younger);
                entry.tally != tally || entry.younger < limit
            });
        }
    }

    pub(super) fn add(&mut self, new: Pending) {
        match self
            .pending
            .iter_mut()
            .find(|entry| entry.key() == new.key())
        {
            Some(entry) => *entry = new,
            None => self.pending.push(new),
        }
    }

    pub(super) fn wait(&mut self, tally: Tally, count: u8) {
        self.complete(tally, count);
        for entry in self.pending.iter_mut().filter(|entry| entry.tally == tally) {
            entry.waited = Some(entry.waited.map_or(count, |lowest| lowest.min(count)));
        }
    }

    /// Forgets what is done once a counter is down to `count`.
    pub(super) fn complete(&mut self, tally: Tally, count: u8) {
        let covered = |entry: &Pending| entry.tally == tally && entry.younger >= count;
        // An operation that has completed has read its sources, and so have those before it.
        let guards_source = |entry: &Pending| {
            matches!(
                entry.tally,
                Tally::VmVsrc | Tally::Memory(Counter::Translation)
            )
        };
        if matches!(tally, Tally::Memory(counter) if counter != Counter::Translation)
            && self.pending.iter().any(guards_source)
        {
            let done: Vec<u32> = self
                .pending
                .iter()
                .filter(|entry| covered(entry))
                .map(|entry| entry.producer)
                .collect();
            self.pending
                .retain(|entry| !(guards_source(entry) && done.contains(&entry.producer)));
        }
        self.pending.retain(|entry| !covered(entry));
    }

    pub(super) fn join(&mut self, other: &Flight) -> bool {
        let mut changed = false;
        for new in &other.pending {
            match self
                .pending
                .iter_mut()
                .find(|entry| entry.key() == new.key())
            {
                Some(entry) if entry.younger <= new.younger => continue,
                Some(entry) => *entry = *new,
                None => self.pending.push(*new),
            }
            changed = true;
        }
        for (most, &other) in self.most.iter_mut().zip(&other.most) {
            // Giving up at once keeps a loop from being revisited for each step of the count.
            if other > *most {
                *most = UNKNOWN;
                changed = true;
            }
        }
        changed |= other.expert_mode && !self.expert_mode || other.replay_mode && !self.replay_mode;
        self.expert_mode |= other.expert_mode;
        self.replay_mode |= other.replay_mode;
        changed
    }
}
