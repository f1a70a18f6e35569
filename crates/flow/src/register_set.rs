//! A set of registers as bits, with the halves of each VGPR apart.

use std::ops::Range;
use wavesmith_isa::{File, Half, Registers};

/// Where each file's bits lie. VGPRs have a second run for their high halves.
const SCALAR: Range<usize> = 0..128;
const SCC: Range<usize> = 128..129;
const AGPR: Range<usize> = 192..448;
const VGPR_LOW: Range<usize> = 448..1472;
const VGPR_HIGH: Range<usize> = 1472..2496;
const WORDS: usize = VGPR_HIGH.end / 64;

/// A set of registers. A register counts as a member when either half is.
#[derive(Clone, PartialEq, Eq)]
pub struct RegisterSet([u64; WORDS]);

impl Default for RegisterSet {
    fn default() -> RegisterSet {
        RegisterSet::EMPTY
    }
}

fn bits_of(file: File) -> Range<usize> {
    match file {
        File::Scalar => SCALAR,
        File::Scc => SCC,
        File::Agpr => AGPR,
        File::Vgpr => VGPR_LOW,
    }
}

/// Calls `each` with every word and mask of these registers. Numbers past the end of the file are left out.
#[inline(always)]
fn masks(registers: Registers, half: Option<Half>, mut each: impl FnMut(usize, u64)) {
    let file = bits_of(registers.file);
    let mut bit = file.start + usize::from(registers.first);
    let end = file.end.min(bit + usize::from(registers.count));
    let is_vgpr = registers.file == File::Vgpr;
    while bit < end {
        let count = (end - bit).min(64 - bit % 64);
        let mask = u64::MAX >> (64 - count) << (bit % 64);
        if !is_vgpr || half != Some(Half::High) {
            each(bit / 64, mask);
        }
        if is_vgpr && half != Some(Half::Low) {
            each((bit + VGPR_LOW.len()) / 64, mask);
        }
        bit += count;
    }
}

impl RegisterSet {
    pub const EMPTY: RegisterSet = RegisterSet([0; WORDS]);
    pub const ALL: RegisterSet = RegisterSet([u64::MAX; WORDS]);

    /// Adds registers, or one half of each if they are VGPRs.
    #[inline]
    pub fn insert(&mut self, registers: Registers, half: Option<Half>) {
        masks(registers, half, |word, mask| self.0[word] |= mask);
    }

    #[inline]
    pub fn remove(&mut self, registers: Registers, half: Option<Half>) {
        masks(registers, half, |word, mask| self.0[word] &= !mask);
    }

    /// Whether any of these registers, or this half of any, is in the set.
    #[inline]
    pub fn overlaps(&self, registers: Registers, half: Option<Half>) -> bool {
        let mut found = 0;
        masks(registers, half, |word, mask| found |= self.0[word] & mask);
        found != 0
    }

    pub fn contains(&self, file: File, number: u16) -> bool {
        let one = Registers {
            file,
            first: number,
            count: 1,
        };
        self.overlaps(one, None)
    }

    /// Adds the members of `other`, and says whether any was new.
    pub fn union_with(&mut self, other: &RegisterSet) -> bool {
        let mut new = 0;
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            new |= other & !*word;
            *word |= other;
        }
        new != 0
    }

    pub fn intersect_with(&mut self, other: &RegisterSet) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word &= other;
        }
    }

    /// The members that are not members of `other`.
    pub fn without(&self, other: &RegisterSet) -> RegisterSet {
        let mut rest = RegisterSet(std::array::from_fn(|word| self.0[word] & !other.0[word]));
        for (low, high) in (VGPR_LOW.start / 64..).zip(VGPR_HIGH.start / 64..WORDS) {
            rest.0[low] &= !other.0[high];
            rest.0[high] &= !other.0[low];
        }
        rest
    }

    /// Adds the VGPRs and AGPRs of `other`.
    pub(crate) fn union_with_vectors(&mut self, other: &RegisterSet) {
        for word in AGPR.start / 64..WORDS {
            self.0[word] |= other.0[word];
        }
    }

    /// With both names of each register, where the AGPRs are the VGPRs from `accum_offset` up.
    pub(crate) fn with_aliases(&self, accum_offset: u16) -> RegisterSet {
        let mut both = self.clone();
        for agprs in self.runs(File::Agpr, u16::MAX) {
            let (file, first) = (File::Vgpr, agprs.first + accum_offset);
            both.insert(
                Registers {
                    file,
                    first,
                    ..agprs
                },
                None,
            );
        }
        for vgprs in self.runs(File::Vgpr, u16::MAX) {
            let [first, end] =
                [vgprs.first, vgprs.first + vgprs.count].map(|it| it.saturating_sub(accum_offset));
            let (file, count) = (File::Agpr, end - first);
            both.insert(Registers { file, first, count }, None);
        }
        both
    }

    /// One more than the highest member of a file, among those numbered below `limit`.
    pub fn end(&self, file: File, limit: u16) -> u16 {
        let last = self.runs(file, limit).last();
        last.map_or(0, |run| run.first + run.count)
    }

    /// How many registers of a file, among those numbered below `limit`, are in the set.
    pub fn count(&self, file: File, limit: u16) -> u16 {
        let below = Registers {
            file,
            first: 0,
            count: limit,
        };
        let mut count = 0;
        masks(below, Some(Half::Low), |word, mask| {
            let high = match file {
                File::Vgpr => self.0[word + VGPR_LOW.len() / 64],
                _ => 0,
            };
            count += ((self.0[word] | high) & mask).count_ones();
        });
        count as u16
    }

    /// The members of a file that are numbered below `limit`, as runs of consecutive registers.
    pub fn runs(&self, file: File, limit: u16) -> impl Iterator<Item = Registers> {
        self.runs_where(file, limit, true)
    }

    /// The registers numbered below `limit` that are not in the set, as runs: a live set's free registers.
    pub fn gaps(&self, file: File, limit: u16) -> impl Iterator<Item = Registers> {
        self.runs_where(file, limit, false)
    }

    /// The lowest `count` consecutive registers below `limit` that are not in the set and start at a multiple of `align`.
    pub fn first_free(&self, file: File, count: u16, align: u16, limit: u16) -> Option<Registers> {
        self.gaps(file, limit).find_map(|gap| {
            let first = gap.first.next_multiple_of(align.max(1));
            let fits = count <= (gap.first + gap.count).saturating_sub(first);
            fits.then_some(Registers { file, first, count })
        })
    }

    /// The first register from `from` on and below `limit` that is a member, or that is none.
    fn next_where(&self, file: File, mut from: u16, limit: u16, member: bool) -> Option<u16> {
        while from < limit {
            let word = (bits_of(file).start + usize::from(from)) / 64;
            let high = if file == File::Vgpr {
                self.0[word + VGPR_LOW.len() / 64]
            } else {
                0
            };
            let members = self.0[word] | high;
            let rest = if member { members } else { !members } >> (from % 64);
            if rest != 0 {
                return Some(from + rest.trailing_zeros() as u16).filter(|&found| found < limit);
            }
            from = (from + 1).next_multiple_of(64);
        }
        None
    }

    fn runs_where(&self, file: File, limit: u16, member: bool) -> impl Iterator<Item = Registers> {
        let limit = limit.min(bits_of(file).len() as u16);
        let mut next = 0;
        std::iter::from_fn(move || {
            let first = self.next_where(file, next, limit, member)?;
            next = self
                .next_where(file, first, limit, !member)
                .unwrap_or(limit);
            let count = next - first;
            Some(Registers { file, first, count })
        })
    }
}

impl std::fmt::Debug for RegisterSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let files = [File::Scalar, File::Scc, File::Vgpr, File::Agpr];
        let runs = files.into_iter().flat_map(|file| self.runs(file, u16::MAX));
        f.debug_list().entries(runs).finish()
    }
}
