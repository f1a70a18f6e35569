//! Refuses an edit that moves what a reference, which could not be made symbolic, may depend on.

use crate::layout::Job;
use crate::{Error, ErrorKind, Image, Result};

/// Sums up the size of every section and the place of every symbol, in any order. The value is stored in notes.
pub(crate) fn fingerprint(image: &Image) -> u64 {
    let hash = |names: [&str; 2], numbers: [u64; 2]| {
        let bytes = names
            .into_iter()
            .flat_map(|name| name.bytes().chain([0]))
            .chain(numbers.into_iter().flat_map(u64::to_le_bytes));
        // FNV-1a, with its high bits folded down so that a sum of several stays well mixed.
        let hash = bytes.fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    let sections = image
        .sections
        .iter()
        .filter(|section| section.size() != 0)
        .map(|section| hash([&section.name, ""], [section.size(), 0]));
    let symbols = image.symbols.iter().filter(|symbol| !symbol.temporary);
    let symbols = symbols.filter_map(|symbol| {
        Some(hash(
            [&image.section(symbol.section()?).name, &symbol.name],
            [symbol.value, symbol.size],
        ))
    });
    sections.chain(symbols).fold(0, u64::wrapping_add)
}

pub(crate) fn check_frozen(image: &Image) -> Result<()> {
    match image
        .notes
        .frozen
        .as_ref()
        .filter(|frozen| frozen.fingerprint != fingerprint(image))
    {
        Some(frozen) => Err(Error::new(
            ErrorKind::Pinned,
            format!(
                "this edit changes a size or a symbol, which the file does not allow: {}",
                frozen.reason
            ),
        )),
        None => Ok(()),
    }
}

/// `addresses` are those of the image's sections.
pub(crate) fn check_pins(job: &Job, addresses: &[u64]) -> Result<()> {
    let pins = &job.notes.pins;
    let labels = pins.iter().flat_map(|pin| {
        let (label, base) = pin.expression.split_once('-').unwrap_or(("", ""));
        [pin.expression.as_str(), label, base]
    });
    let address = |id: Option<crate::SymbolId>| {
        let symbol = job.image.symbol(id?);
        Some(addresses[symbol.section()?.index()].wrapping_add(symbol.value))
    };
    let mut errors = Vec::new();
    let mut reasons = foldhash::HashSet::default();
    for (pin, &[whole, label, base]) in pins.iter().zip(job.symbols_named(labels).as_chunks().0) {
        let value = address(whole).or_else(|| Some(address(label)?.wrapping_sub(address(base)?)));
        if value == Some(pin.value) || !reasons.insert(&pin.reason) {
            continue;
        }
        let change = match value {
            Some(value) => format!(
                "changes `{}` from {:#x} to {value:#x}",
                pin.expression, pin.value
            ),
            None => format!("removes a label of `{}`", pin.expression),
        };
        let error = Error::new(
            ErrorKind::Pinned,
            format!("this edit {change}, but it is pinned: {}", pin.reason),
        );
        errors.push(
            match whole
                .or(label)
                .map(|id| job.image.symbol(id))
                .and_then(|symbol| Some((symbol, symbol.section()?)))
            {
                Some((symbol, section)) => error.about(&symbol.name).at(section, symbol.value),
                None => error,
            },
        );
    }
    Error::all(errors)
}
