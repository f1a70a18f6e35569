//! What is special in PAL's MessagePack metadata: the register map of the first pipeline.

use super::document::{Children, Document, Id, Value};
use crate::Result;
use crate::text::parse_unsigned;

const PIPELINES: &str = "amdpal.pipelines";
const REGISTERS: &str = ".registers";

pub(crate) fn is_pal(document: &Document) -> bool {
    document.entries(document.root).any(|(key, _)| {
        document
            .text(key)
            .is_some_and(|name| name.starts_with(b"amdpal."))
    })
}

pub(crate) fn registers(document: &Document) -> Option<Id> {
    let first = document.first_item(document.get(document.root, PIPELINES)?)?;
    document.get(first, REGISTERS)
}

/// Adds an empty register map where there is none, as llvm-mc does.
pub(crate) fn add_registers(document: &mut Document) {
    let pipelines = document.entry(document.root, PIPELINES);
    if matches!(
        document[pipelines].value,
        Value::Empty | Value::List(Children { count: 0, .. })
    ) {
        let mut items = Children::default();
        let first = document.add(
            Value::Map(Children::default()),
            document[pipelines].at as usize,
        );
        document.link(&mut items, first);
        document[pipelines].value = Value::List(items);
    }
    // Anything of another shape is left for validation to report.
    if let Some(first) = document
        .first_item(pipelines)
        .filter(|&first| matches!(document[first].value, Value::Map(_)))
    {
        let registers = document.entry(first, REGISTERS);
        if matches!(
            document[registers].value,
            Value::Empty | Value::List(Children { count: 0, .. })
        ) {
            document[registers].value = Value::Map(Children::default());
        }
    }
}

/// The register keys that are strings.
pub(crate) fn named_registers(document: &Document) -> Vec<Id> {
    let keys = registers(document)
        .into_iter()
        .flat_map(|map| document.entries(map))
        .map(|(key, _)| key);
    keys.filter(|&key| document.text(key).is_some()).collect()
}

/// Turns each key like `0x2e12 (COMPUTE_PGM_RSRC1)` into its number.
pub(crate) fn number_registers(document: &mut Document) -> Result<()> {
    for key in named_registers(document) {
        let text = document.text(key).unwrap_or_default();
        let digits = text
            .split(|byte| !byte.is_ascii_alphanumeric())
            .next()
            .unwrap_or_default();
        let number = parse_unsigned(digits).ok_or_else(|| {
            let error = document.error(
                key,
                format!("{} is not a register number", document.describe(key)),
            );
            error.help("write a key of `.registers` as `0x2e12` or `0x2e12 (NAME)`")
        })?;
        document[key].value = Value::Unsigned(number);
    }
    Ok(())
}
