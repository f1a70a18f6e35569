//! Reading and writing numbers, and the `name=value` words of `;@` notes.

use crate::{Error, Result};

pub(crate) use wavesmith_text::decimal::{push as push_decimal, push_signed};

#[inline]
pub(crate) fn push_str(out: &mut Vec<u8>, text: &str) {
    out.extend_from_slice(text.as_bytes());
}

pub(crate) fn push_hex(out: &mut Vec<u8>, value: u64) {
    push_str(out, "0x");
    wavesmith_text::hex::push_lower(out, value, 0);
}

pub(crate) fn push_hex_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    for &byte in bytes {
        wavesmith_text::hex::push_lower(out, byte.into(), 2);
    }
}

pub(crate) fn parse_hex_bytes(text: &[u8]) -> Option<Vec<u8>> {
    let (pairs, []) = text.as_chunks::<2>() else {
        return None;
    };
    pairs
        .iter()
        .map(|pair| Some(parse_digits(pair, 16)? as u8))
        .collect()
}

/// An integer in decimal, or after `0x`, `0b`, `0o` or `0` in that base.
pub(crate) fn parse_unsigned(text: &[u8]) -> Option<u64> {
    match text {
        [b'0', b'x' | b'X', digits @ ..] => parse_digits(digits, 16),
        [b'0', b'b' | b'B', digits @ ..] => parse_digits(digits, 2),
        [b'0', b'o', digits @ ..] => parse_digits(digits, 8),
        [b'0', _, ..] => parse_digits(text, 8),
        _ => parse_digits(text, 10),
    }
}

pub(crate) fn parse_digits(digits: &[u8], radix: u32) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0u64, |value, &digit| {
        let digit = char::from(digit).to_digit(radix)?;
        value.checked_mul(radix.into())?.checked_add(digit.into())
    })
}

/// The words of a `;@` note as names and values. A word without `=` has an empty value.
pub(crate) fn settings(note: &str) -> impl Iterator<Item = (&str, &str)> {
    let words = note.split(';').next().unwrap_or("");
    words
        .split_whitespace()
        .map(|word| word.split_once('=').unwrap_or((word, "")))
}

pub(crate) fn setting_number(name: &str, value: &str, max: u64) -> Result<u64> {
    parse_unsigned(value.as_bytes())
        .filter(|&number| number <= max)
        .ok_or_else(|| {
            Error::new(format!(
                "the note `{name}` takes a number from 0 to {max}, not `{value}`"
            ))
        })
}
