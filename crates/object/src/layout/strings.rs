//! String tables, in each of the ways that linkers and assemblers arrange them.

use std::cmp::Ordering;
use std::collections::VecDeque;

use foldhash::{HashMap, HashMapExt};

use crate::notes::{ListedString, Strings};

#[derive(Default)]
pub(crate) struct StringTable {
    pub data: Vec<u8>,
    /// For each name that was given.
    pub offsets: Vec<u32>,
}

fn compare_from_the_end(a: &[u8], b: &[u8]) -> Ordering {
    a.iter().rev().cmp(b.iter().rev())
}

/// The eight bytes that end `depth` bytes before the end of a name, as a number that orders them from the last one.
fn ending(name: &[u8], depth: usize) -> u64 {
    let front = &name[..name.len().saturating_sub(depth)];
    match front.last_chunk() {
        Some(&bytes) => u64::from_le_bytes(bytes),
        None => (front.iter()).fold(0, |key, &byte| key >> 8 | u64::from(byte) << 56),
    }
}

/// The indices of the names by falling reversed bytes, so that a name comes just after those that end with it.
/// Mangled names have long endings in common, so they are sorted by eight bytes at a time, and ties by the next eight.
fn by_ending(names: &[&[u8]], named: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
    let mut order: Vec<(u64, usize)> = named.map(|index| (0, index)).collect();
    let mut ties = vec![(0..order.len(), 0)];
    while let Some((range, depth)) = ties.pop() {
        let (mut start, tied) = (range.start, &mut order[range]);
        for (key, index) in &mut *tied {
            *key = ending(names[*index], depth);
        }
        tied.sort_unstable_by_key(|&(key, _)| key);
        for run in tied.chunk_by(|a, b| a.0 == b.0) {
            if run.len() > 1 && run[0].0 != 0 {
                ties.push((start..start + run.len(), depth + 8));
            }
            start += run.len();
        }
    }
    order.into_iter().rev().map(|(_, index)| index)
}

impl StringTable {
    pub fn new(style: &Strings, names: &[&[u8]]) -> Self {
        let mut table = Self {
            data: Vec::with_capacity(1 + names.iter().map(|name| name.len() + 1).sum::<usize>()),
            offsets: vec![0; names.len()],
        };
        table.data.push(0);
        let named = (0..names.len()).filter(|&index| !names[index].is_empty());
        match style {
            Strings::Appended => {
                named.for_each(|index| table.offsets[index] = table.append(names[index]))
            }
            Strings::Unique => {
                let mut known = HashMap::with_capacity(names.len());
                named.for_each(|index| {
                    table.offsets[index] = *known
                        .entry(names[index])
                        .or_insert_with(|| table.append(names[index]))
                });
            }
            Strings::Merged => {
                let mut last: &[u8] = &[];
                for index in by_ending(names, named) {
                    if !last.ends_with(names[index]) {
                        last = names[index];
                        table.append(last);
                    }
                    table.offsets[index] = (table.data.len() - 1 - names[index].len()) as u32;
                }
            }
            Strings::Listed(list) => table.find_in_list(list, names, named),
        }
        table
    }

    fn append(&mut self, name: &[u8]) -> u32 {
        let offset = self.data.len() as u32;
        self.data.extend_from_slice(name);
        self.data.push(0);
        offset
    }

    /// Equal strings are used in turn. A name that is not listed is the end of a string that is, or else is added.
    fn find_in_list(
        &mut self,
        list: &[ListedString],
        names: &[&[u8]],
        named: impl Iterator<Item = usize>,
    ) {
        let mut whole: HashMap<&[u8], VecDeque<u32>> = HashMap::new();
        let mut sorted = Vec::new();
        for string in list {
            let offset = self.append(&string.text);
            if string.used {
                whole.entry(&string.text).or_default().push_back(offset);
                sorted.push((&string.text[..], offset));
            }
        }
        sorted.sort_by(|a, b| compare_from_the_end(a.0, b.0));
        for index in named {
            let name = names[index];
            self.offsets[index] = match whole.get_mut(name) {
                Some(offsets) => {
                    offsets.rotate_left(1);
                    offsets[offsets.len() - 1]
                }
                None => match sorted.get(
                    sorted.partition_point(|(text, _)| compare_from_the_end(text, name).is_lt()),
                ) {
                    Some((text, offset)) if text.ends_with(name) => {
                        offset + (text.len() - name.len()) as u32
                    }
                    _ => self.append(name),
                },
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_sorted_by_their_endings() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut name = |_| -> Vec<u8> {
            let letter = |_| if random.u8(..8) == 0 { b'b' } else { b'a' };
            let letters: Vec<u8> = (0..30).map(letter).collect();
            letters[random.usize(..30)..].to_vec()
        };
        let names: Vec<_> = (0..500).map(&mut name).collect();
        let mut names: Vec<&[u8]> = names.iter().map(Vec::as_slice).collect();
        let sorted: Vec<_> = by_ending(&names, 0..500).map(|it| names[it]).collect();
        names.sort_by(|a, b| compare_from_the_end(b, a));
        assert_eq!(sorted, names);
    }

    #[test]
    fn each_style_places_every_name() {
        let names: [&[u8]; 5] = [b".text", b"", b".rela.text", b"b", b".text"];
        let listed = |text: &str, used| ListedString {
            text: text.into(),
            used,
        };
        for (style, data) in [
            (Strings::Appended, "|.text|.rela.text|b|.text|"),
            (Strings::Unique, "|.text|.rela.text|b|"),
            (Strings::Merged, "|.rela.text|b|"),
            (
                Strings::Listed(vec![listed(".text", false), listed(".rela.text", true)]),
                "|.text|.rela.text|b|",
            ),
        ] {
            let table = StringTable::new(&style, &names);
            assert_eq!(table.data, data.replace('|', "\0").as_bytes());
            for (name, &offset) in names.iter().zip(&table.offsets) {
                assert_eq!(crate::read::string_at(&table.data, offset), Some(*name));
            }
        }
    }
}
