//! Descriptors, notes and occupancy through the crate's public interface.

mod descriptors;
mod notes;
mod occupancy;

use wavesmith_target::Target;

fn target(id: &str) -> Target {
    Target::parse(id).unwrap()
}

fn hex(text: &str) -> Vec<u8> {
    let digits: Vec<u8> = text
        .chars()
        .filter_map(|c| Some(c.to_digit(16)? as u8))
        .collect();
    digits
        .chunks(2)
        .map(|pair| pair[0] << 4 | pair[1])
        .collect()
}
