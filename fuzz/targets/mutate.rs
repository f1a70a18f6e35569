//! Mutations that leave more inputs readable than libFuzzer's own do.

use std::ops::Range;

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;

/// For files full of offsets, which nearly any insertion or removal makes unreadable.
pub fn in_place(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = Rng::with_seed(seed.into());
    if size >= 8 && size <= max_size && random.bool() {
        change_field(&mut data[..size], &mut random);
        return size;
    }
    if random.u8(..8) != 0 && (1..=max_size).contains(&size) {
        let original = data[..size].to_vec();
        for _ in 0..8 {
            if fuzzer_mutate(data, size, size) == size {
                return size;
            }
            data[..size].copy_from_slice(&original);
        }
    }
    fuzzer_mutate(data, size, max_size)
}

/// A number at the edge of some field's range.
fn edge(random: &mut Rng) -> i128 {
    let edge = (1 << random.u32(..=64)) + random.i128(-1..=1);
    if random.u8(..4) == 0 { -edge } else { edge }
}

/// Gives an aligned field a small value, an extreme one, or one near its own or another field's.
fn change_field(data: &mut [u8], random: &mut Rng) {
    let width = 1 << random.usize(..4);
    let [at, other] = [(); 2].map(|()| random.usize(..data.len() / width) * width);
    let read = |at: usize| {
        let bytes = data[at..at + width].iter().rev();
        bytes.fold(0, |value, &byte| value << 8 | i128::from(byte))
    };
    let value = match random.u8(..4) {
        0 => random.i128(0..20),
        1 => edge(random),
        2 => read(at) + random.i128(-8..=8),
        _ => read(other),
    };
    data[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
}

/// For text: drops a line, or makes a number one at the edge of some field's range.
pub fn text(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let (mut random, old) = (Rng::with_seed(seed.into()), data[..size].to_vec());
    let edge = edge(&mut random);
    let mut numbers = words(&old);
    numbers.retain(|word| old[word.start].is_ascii_digit());
    let change = match random.u8(..6) {
        0 => random.choice(lines(&old)).map(|line| (line, String::new())),
        1 | 2 => random.choice(numbers).map(|word| (word, edge.to_string())),
        _ => None,
    };
    match change {
        Some((range, new)) => splice(&old, range, new.as_bytes(), &mut data[..max_size]),
        None => fuzzer_mutate(data, size, max_size),
    }
}

/// For text: brings in some lines of `other`, or puts a word of either text in the place of a word.
pub fn mix_text(text: &[u8], other: &[u8], out: &mut [u8], seed: u32) -> usize {
    let mut random = Rng::with_seed(seed.into());
    let other = if random.u8(..3) == 0 { text } else { other };
    let (place, piece) = if random.bool() {
        let (theirs, count) = (lines(other), random.usize(1..4));
        let run = random.choice(theirs.windows(count));
        let place = random.choice(lines(text)).map(|line| line.end..line.end);
        (place, run.map(|run| run[0].start..run[count - 1].end))
    } else {
        (random.choice(words(text)), random.choice(words(other)))
    };
    let change = place.zip(piece);
    change.map_or(0, |(place, piece)| splice(text, place, &other[piece], out))
}

fn splice(text: &[u8], range: Range<usize>, new: &[u8], out: &mut [u8]) -> usize {
    let whole = [&text[..range.start], new, &text[range.end..]].concat();
    let size = whole.len().min(out.len());
    out[..size].copy_from_slice(&whole[..size]);
    size
}

fn ranges<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Vec<Range<usize>> {
    let mut end = 0;
    let range = |piece: &[u8]| {
        end += piece.len();
        end - piece.len()..end
    };
    pieces.map(range).collect()
}

fn lines(text: &[u8]) -> Vec<Range<usize>> {
    ranges(text.split_inclusive(|&byte| byte == b'\n'))
}

fn words(text: &[u8]) -> Vec<Range<usize>> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.');
    let mut runs = ranges(text.chunk_by(|a, b| in_word(a) == in_word(b)));
    runs.retain(|run| in_word(&text[run.start]));
    runs
}
