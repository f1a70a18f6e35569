//! Sorts by name in time that follows the names' total length. Comparing two names at a time would visit each one
//! twenty times, all over memory, in a table of a million.

/// The bytes of a name that one round looks at. The eighth of its key says how many are left.
const STEP: usize = 7;

/// The end of a name that counts most.
#[derive(Clone, Copy)]
pub(super) enum From {
    Start,
    End,
}

fn key(name: &[u8], done: usize, from: From) -> u64 {
    let left = name.len() - done;
    let bytes = match from {
        From::Start => match name[done..].first_chunk() {
            Some(&bytes) => u64::from_be_bytes(bytes),
            None => short(name[done..].iter()),
        },
        From::End => match name[..left].last_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => short(name[..left].iter().rev()),
        },
    };
    bytes & !0xff | left.min(STEP + 1) as u64
}

fn short<'a>(bytes: impl Iterator<Item = &'a u8>) -> u64 {
    let placed = bytes.zip([56, 48, 40, 32, 24, 16, 8]);
    placed.fold(0, |key, (&byte, shift)| key | u64::from(byte) << shift)
}

/// Items with equal names end up in no particular order.
pub(super) fn sort_by_name<'a>(items: &mut [usize], from: From, name: impl Fn(usize) -> &'a [u8]) {
    let mut keyed: Vec<(u64, usize)> = items.iter().map(|&item| (0, item)).collect();
    // Ranges whose names agree in so many bytes, and all have more.
    let mut open = vec![(0..keyed.len(), 0)];
    while let Some((range, done)) = open.pop() {
        let (mut start, run) = (range.start, &mut keyed[range]);
        for (slot, item) in &mut *run {
            *slot = key(name(*item), done, from);
        }
        run.sort_unstable_by_key(|&(key, _)| key);
        for equal in run.chunk_by(|a, b| a.0 == b.0) {
            if equal.len() > 1 && equal[0].0 & 0xff > STEP as u64 {
                open.push((start..start + equal.len(), done + STEP));
            }
            start += equal.len();
        }
    }
    for (item, (_, sorted)) in items.iter_mut().zip(keyed) {
        *item = sorted;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_that_of_comparing_the_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut name = |_| -> Vec<u8> {
            let letter = |_| [0, 0, 0, 0, 0, 0, 0, 1, 0xff][random.usize(..9)];
            (0..24).map(letter).collect()
        };
        let names: Vec<Vec<u8>> = (0..3000).map(|n| name(n)[..n % 25].to_vec()).collect();
        for from in [From::Start, From::End] {
            let compared = |index: usize| match from {
                From::Start => names[index].clone(),
                From::End => names[index].iter().rev().copied().collect(),
            };
            let mut order: Vec<usize> = (0..names.len()).collect();
            sort_by_name(&mut order, from, |index| &names[index]);
            assert!(order.iter().is_sorted_by_key(|&index| compared(index)));
            order.sort_unstable();
            assert!(order.into_iter().eq(0..names.len()));
        }
    }
}
