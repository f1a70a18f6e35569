//! What a run finds wrong with a kernel.

use foldhash::HashMap;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Rule {
    OutOfBounds,
    ScalarAddress,
    Uninitialized,
    DataRace,
    WaitRead,
    WaitOverwrite,
    WaitLdsTransfer,
    Deadlock,
    Trap,
}

/// One wave of a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct WaveId {
    /// The work-group's ids in x, y and z.
    pub group: [u32; 3],
    /// Its number within the work-group.
    pub wave: u32,
}

/// One mistake, with the first wave and lane that were seen to make it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub rule: Rule,
    pub message: String,
    /// The instruction's address in the code object.
    pub address: u64,
    pub wave: WaveId,
    /// None for a scalar instruction.
    pub lane: Option<u32>,
    /// The other end of a race, the load that was not waited for, or where an uninitialised value came from:
    /// its part in words, and its address.
    pub other: Option<(String, u64)>,
}

impl Rule {
    /// Its stable name.
    pub fn name(self) -> &'static str {
        match self {
            Rule::OutOfBounds => "out-of-bounds",
            Rule::ScalarAddress => "scalar-address",
            Rule::Uninitialized => "uninitialized",
            Rule::DataRace => "data-race",
            Rule::WaitRead => "wait-read",
            Rule::WaitOverwrite => "wait-overwrite",
            Rule::WaitLdsTransfer => "wait-lds-transfer",
            Rule::Deadlock => "deadlock",
            Rule::Trap => "trap",
        }
    }
}

impl fmt::Display for WaveId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group {
            [x, 0, 0] => write!(f, "work-group {x}, wave {}", self.wave),
            [x, y, z] => write!(f, "work-group ({x}, {y}, {z}), wave {}", self.wave),
        }
    }
}

impl std::str::FromStr for WaveId {
    type Err = &'static str;

    /// Reads `X[,Y[,Z]][:WAVE]`.
    fn from_str(text: &str) -> Result<WaveId, Self::Err> {
        const EXPECTED: &str = "expected a work-group and perhaps a wave, as in 3 or 2,5:1";
        let (ids, wave) = text.split_once(':').unwrap_or((text, "0"));
        let mut group = [0; 3];
        for (axis, id) in ids.split(',').enumerate() {
            *group.get_mut(axis).ok_or(EXPECTED)? = id.parse().map_err(|_| EXPECTED)?;
        }
        let wave = wave.parse().map_err(|_| EXPECTED)?;
        Ok(WaveId { group, wave })
    }
}

/// What makes findings one mistake: the rule, and one or two addresses.
pub(crate) type Key = (Rule, u64, u64);

#[derive(Default)]
pub(crate) struct Findings(HashMap<Key, (usize, Finding)>);

impl Findings {
    pub fn has(&self, key: Key) -> bool {
        self.0.contains_key(&key)
    }

    pub fn add(&mut self, key: Key, finding: Finding) {
        let order = self.0.len();
        self.0.entry(key).or_insert((order, finding));
    }

    /// The findings of several threads, each mistake once, in the order of their work-groups.
    pub fn merge(all: impl IntoIterator<Item = Findings>) -> Vec<Finding> {
        let mut all: Vec<_> = all.into_iter().flat_map(|one| one.0).collect();
        all.sort_by_key(|(_, (order, finding))| {
            let [x, y, z] = finding.wave.group;
            (z, y, x, *order)
        });
        let mut seen = foldhash::HashSet::default();
        all.retain(|(key, _)| seen.insert(*key));
        // A load that comes before the store that it races with also finds nothing written.
        let races = seen.iter().filter(|key| key.0 == Rule::DataRace);
        let racing: foldhash::HashSet<u64> = races.flat_map(|key| [key.1, key.2]).collect();
        all.retain(|(_, (_, it))| {
            it.rule != Rule::Uninitialized
                || !it
                    .other
                    .as_ref()
                    .is_some_and(|load| racing.contains(&load.1))
        });
        all.into_iter().map(|(_, (_, finding))| finding).collect()
    }
}
