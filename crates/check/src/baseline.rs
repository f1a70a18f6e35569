//! Tells the findings that an edit introduced from those that were there before.

use std::collections::HashMap;

use crate::Finding;

/// What identifies a finding wherever it has moved to: its rule, function, message and instruction.
type Key = (&'static str, Option<String>, String, Option<String>);

/// The findings of an earlier version.
#[derive(Debug, Default)]
pub struct Baseline {
    /// How many there are of each kind, and how many of those in each of their surroundings.
    known: HashMap<Key, (usize, HashMap<u64, usize>)>,
}

fn key(finding: &Finding) -> Key {
    // A branch's operand changes whenever code moves.
    let instruction = finding
        .place
        .instruction
        .clone()
        .filter(|text| !text.contains("branch"));
    (
        finding.rule,
        finding.function.clone(),
        finding.message.clone(),
        instruction,
    )
}

impl Baseline {
    pub fn add(&mut self, finding: &Finding) {
        let (count, places) = self.known.entry(key(finding)).or_default();
        *count += 1;
        *places.entry(finding.surroundings).or_default() += 1;
    }

    /// Removes the findings that the baseline has; each of its own accounts for one. Among like findings, those whose
    /// surroundings are unchanged count as the old ones.
    pub fn subtract_from(&mut self, findings: &mut Vec<Finding>) {
        for any_place in [false, true] {
            findings.retain(|finding| {
                let Some((count @ 1.., places)) = self.known.get_mut(&key(finding)) else {
                    return true;
                };
                match places.get_mut(&finding.surroundings) {
                    Some(here @ 1..) => *here -= 1,
                    _ if any_place => {}
                    _ => return true,
                }
                *count -= 1;
                false
            });
        }
    }
}
