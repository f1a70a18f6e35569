//! States one order of some items in terms of another.
//!
//! The predicted order is cut before each item named, and the pieces are joined in the order of the names, after
//! whatever precedes the first cut. An item that is added later joins its neighbour's piece, and a name that no
//! longer exists joins two pieces, so the cuts survive any edit.

use foldhash::{HashMap, HashMapExt};

const NOWHERE: usize = usize::MAX;

fn positions(order: &[usize]) -> Vec<usize> {
    let mut positions = vec![NOWHERE; order.iter().max().map_or(0, |largest| largest + 1)];
    order
        .iter()
        .enumerate()
        .for_each(|(position, &item)| positions[item] = position);
    positions
}

/// A stable sort. With an item's position in its low half, one number sorts much sooner than a pair.
pub(crate) fn sort_by_number(items: &mut Vec<usize>, number: impl Fn(usize) -> u32) {
    let key = |(&item, position): (&usize, u64)| u64::from(number(item)) << 32 | position;
    let mut keys: Vec<u64> = items.iter().zip(0..).map(key).collect();
    keys.sort_unstable();
    *items = keys.iter().map(|&key| items[key as u32 as usize]).collect();
}

/// The cuts that turn `predicted` into `actual`, which has the same items.
pub(crate) fn cuts(predicted: &[usize], actual: &[usize]) -> Vec<usize> {
    let positions = positions(predicted);
    let mut expected = 0;
    let mut breaks = |item: &usize| {
        let position = positions.get(*item).copied().unwrap_or(NOWHERE);
        std::mem::replace(&mut expected, position.wrapping_add(1)) != position
    };
    actual.iter().copied().filter(&mut breaks).collect()
}

pub(crate) fn rearrange(
    predicted: Vec<usize>,
    cuts: impl ExactSizeIterator<Item = Option<usize>>,
) -> Vec<usize> {
    if cuts.len() == 0 {
        return predicted;
    }
    let positions = positions(&predicted);
    let mut is_cut = vec![false; predicted.len()];
    let starts = cuts.filter_map(|item| {
        positions
            .get(item?)
            .copied()
            .filter(|&position| position != NOWHERE)
    });
    let starts: Vec<usize> = starts
        .filter(|&position| !std::mem::replace(&mut is_cut[position], true))
        .collect();
    let piece = |from: usize| {
        predicted[from..]
            .iter()
            .zip(&is_cut[from..])
            .take_while(|(_, is_cut)| !**is_cut)
            .map(|(&item, _)| item)
    };
    let mut order: Vec<usize> = piece(0).collect();
    for start in starts {
        order.push(predicted[start]);
        order.extend(piece(start + 1));
    }
    order
}

/// [`rearrange`] with the cuts given by name.
pub(crate) fn rearrange_named<'a>(
    predicted: Vec<usize>,
    cuts: &[String],
    name: impl Fn(usize) -> &'a str,
) -> Vec<usize> {
    // There are usually far fewer cuts than items.
    let mut numbers = HashMap::with_capacity(cuts.len());
    let mut number = |cut| {
        let next = numbers.len();
        *numbers.entry(cut).or_insert(next)
    };
    let cuts: Vec<usize> = cuts.iter().map(|cut| number(cut.as_str())).collect();
    let mut items = vec![None; numbers.len()];
    for &item in predicted.iter().filter(|_| !cuts.is_empty()) {
        if let Some(&number) = numbers.get(name(item)) {
            items[number] = Some(item);
        }
    }
    rearrange(predicted, cuts.into_iter().map(|number| items[number]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_give_back_any_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..200 {
            let mut predicted: Vec<usize> = (0..length % 12).collect();
            random.shuffle(&mut predicted);
            let mut actual = predicted.clone();
            random.shuffle(&mut actual);
            let cuts = cuts(&predicted, &actual);
            assert_eq!(rearrange(predicted, cuts.into_iter().map(Some)), actual);
        }
    }

    #[test]
    fn a_moved_run_costs_three_names_and_survives_edits() {
        assert_eq!(
            cuts(&[0, 1, 2, 3, 4, 5, 6], &[0, 3, 4, 5, 1, 2, 6]),
            [3, 1, 6]
        );
        let cuts = [Some(3), None, Some(1), Some(6), Some(3)];
        assert_eq!(
            rearrange(vec![0, 1, 7, 3, 5], cuts.into_iter()),
            [0, 3, 5, 1, 7]
        );
    }
}
