//! Aligns two listings and cuts the result into hunks.
//!
//! Labels have no names while the lines are aligned, so a new one renames no other. Afterwards a branch
//! counts as unchanged only if its two labels were aligned with each other.

use imara_diff::{Algorithm, Diff, InternedInput};

use super::listing::{LABEL, Listing};
use super::{Hunk, Line, Status};

/// A line of the old listing, of the new, or of both.
#[derive(Clone, Copy)]
struct Pair {
    old: Option<usize>,
    new: Option<usize>,
}

fn align(old: &Listing, new: &Listing) -> Vec<Pair> {
    let mut input = InternedInput::default();
    input.update_before(old.lines());
    input.update_after(new.lines());
    // Code repeats its lines a great deal, which suits Myers's algorithm better than the histogram's.
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let (mut at_old, mut at_new) = (0, 0);
    let mut pairs = Vec::with_capacity(input.after.len());
    while at_old < input.before.len() || at_new < input.after.len() {
        let removed = at_old < input.before.len() && diff.is_removed(at_old as u32);
        let added = !removed && at_new < input.after.len() && diff.is_added(at_new as u32);
        pairs.push(Pair {
            old: (!added).then_some(at_old),
            new: (!removed).then_some(at_new),
        });
        at_old += usize::from(!added);
        at_new += usize::from(!removed);
    }
    pairs
}

pub(super) fn hunks(old: &Listing, new: &Listing, context: usize) -> Vec<Hunk> {
    if old == new {
        return Vec::new();
    }
    let pairs = align(old, new);
    let mut numbers = [vec![0; old.labels.len()], vec![0; new.labels.len()]];
    let labels = pairs.iter().filter(|pair| {
        pair.old.is_some_and(|line| old.is_label(line))
            || pair.new.is_some_and(|line| new.is_label(line))
    });
    for (number, pair) in labels.enumerate() {
        pair.old
            .into_iter()
            .for_each(|line| numbers[0][line] = number);
        pair.new
            .into_iter()
            .for_each(|line| numbers[1][line] = number);
    }
    let sides = [old, new];
    let label =
        |side: usize, line: usize| sides[side].labels[line].map(|label| numbers[side][label]);

    // Each line to show: its status, its side and number, and the instructions before it on both sides.
    let mut rows = Vec::with_capacity(pairs.len());
    let mut counts = [0, 0];
    for pair in pairs {
        match (pair.old, pair.new) {
            (Some(before), Some(after)) if label(0, before) == label(1, after) => {
                rows.push((Status::Same, 1, after, counts))
            }
            (before, after) => {
                rows.extend(before.map(|line| (Status::Removed, 0, line, counts)));
                rows.extend(after.map(|line| (Status::Added, 1, line, counts)));
            }
        }
        counts[0] += usize::from(pair.old.is_some_and(|line| !old.is_label(line)));
        counts[1] += usize::from(pair.new.is_some_and(|line| !new.is_label(line)));
    }

    let mut ranges: Vec<std::ops::Range<usize>> = Vec::new();
    for (index, _) in rows
        .iter()
        .enumerate()
        .filter(|(_, row)| row.0 != Status::Same)
    {
        let around =
            index.saturating_sub(context)..rows.len().min((index + 1).saturating_add(context));
        match ranges.last_mut().filter(|last| last.end >= around.start) {
            Some(last) => last.end = around.end,
            None => ranges.push(around),
        }
    }
    let line = |&(status, side, line, _): &(Status, usize, usize, [usize; 2])| {
        let text = String::from_utf8_lossy(sides[side].line(line));
        Line {
            status,
            text: label(side, line).map_or_else(
                || text.to_string(),
                |number| text.replacen(LABEL, &format!("L{number}"), 1),
            ),
        }
    };
    let hunk = |range: std::ops::Range<usize>| {
        let [old_start, new_start] = rows[range.start].3;
        Hunk {
            old_start,
            new_start,
            lines: rows[range].iter().map(line).collect(),
        }
    };
    ranges.into_iter().map(hunk).collect()
}
