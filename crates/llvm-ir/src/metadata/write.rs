//! Kernels as the text of a metadata directive.

use std::fmt::Write;

use super::Kernel;

/// A YAML string that stays one whatever the name holds, even inside an assembly source.
fn scalar(text: &[u8], suffix: &str, tagged: bool) -> String {
    let text = String::from_utf8_lossy(text) + suffix;
    let plain = text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.');
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    let special = [
        "y", "n", "yes", "no", "on", "off", "true", "false", "null", "inf", "infinity", "nan",
    ]
    .contains(&&*text.to_ascii_lowercase());
    if plain && is_word && !special {
        return text.into_owned();
    }
    let escaped = text.chars().map(|letter| match letter {
        '"' | '\\' | '\0'..='\x1f' | '\x7f'..='\u{9f}' => format!("\\x{:02x}", letter as u32),
        _ => letter.to_string(),
    });
    // Without the tag, LLVM reads even a quoted "7" as a number.
    format!(
        "{}\"{}\"",
        if tagged && (special || !is_word) {
            "!str "
        } else {
            ""
        },
        escaped.collect::<String>()
    )
}

/// `global_buffer` as `GlobalBuffer`.
fn capitalised(name: &str) -> String {
    name.split('_')
        .map(|word| word[..1].to_uppercase() + &word[1..])
        .collect()
}

/// What follows the key of a list on its line.
fn if_empty<T>(items: &[T]) -> &'static str {
    if items.is_empty() { " []" } else { "" }
}

pub(super) fn v2(kernels: &[Kernel], out: &mut String) -> std::fmt::Result {
    writeln!(
        out,
        "\t.amd_amdgpu_hsa_metadata\n---\nVersion: [ 1, 0 ]\nKernels:{}",
        if_empty(kernels)
    )?;
    for kernel in kernels {
        writeln!(
            out,
            "  - Name: {}\n    SymbolName: {}",
            scalar(&kernel.name, "", false),
            scalar(&kernel.name, "@kd", false)
        )?;
        if let Some(handle) = &kernel.handle {
            writeln!(
                out,
                "    Attrs:\n      RuntimeHandle: {}",
                scalar(handle, "", false)
            )?;
        }
        writeln!(out, "    Args:{}", if_empty(&kernel.arguments))?;
        for argument in &kernel.arguments {
            writeln!(
                out,
                "      - Size: {}\n        Align: {}",
                argument.layout.size, argument.layout.align
            )?;
            writeln!(
                out,
                "        ValueKind: {}\n        ValueType: {}",
                capitalised(&argument.kind),
                argument.value_type
            )?;
            for (key, text) in [("Name", &argument.name), ("TypeName", &argument.type_name)] {
                text.iter().try_for_each(|text| {
                    writeln!(out, "        {key}: {}", scalar(text, "", false))
                })?;
            }
            if let Some(space) = argument.address_space {
                writeln!(out, "        AddrSpaceQual: {}", capitalised(space))?;
            }
        }
    }
    writeln!(out, "...\n\t.end_amd_amdgpu_hsa_metadata")
}

pub(super) fn from_v3(kernels: &[Kernel], format: u64, out: &mut String) -> std::fmt::Result {
    writeln!(
        out,
        "; The register counts and the LDS and scratch sizes are zero: only code generation can tell them."
    )?;
    writeln!(
        out,
        "\t.amdgpu_metadata\n---\namdhsa.version: [ 1, {} ]",
        format.clamp(3, 5) - 3
    )?;
    writeln!(out, "amdhsa.kernels:{}", if_empty(kernels))?;
    for kernel in kernels {
        writeln!(
            out,
            "  - .name: {}\n    .symbol: {}",
            scalar(&kernel.name, "", true),
            scalar(&kernel.name, ".kd", true)
        )?;
        if let Some(handle) = &kernel.handle {
            writeln!(
                out,
                "    .device_enqueue_symbol: {}",
                scalar(handle, "", true)
            )?;
        }
        writeln!(
            out,
            "    .kernarg_segment_size: {}\n    .kernarg_segment_align: {}",
            kernel.segment.size.next_multiple_of(4),
            kernel.segment.align
        )?;
        writeln!(
            out,
            "    .wavefront_size: {}\n    .max_flat_workgroup_size: {}",
            kernel.wave_size, kernel.largest_group
        )?;
        writeln!(
            out,
            "    .group_segment_fixed_size: 0\n    .private_segment_fixed_size: 0\n    .sgpr_count: 0\n    .vgpr_count: 0"
        )?;
        writeln!(out, "    .args:{}", if_empty(&kernel.arguments))?;
        for argument in &kernel.arguments {
            writeln!(
                out,
                "      - .offset: {}\n        .size: {}\n        .value_kind: {}",
                argument.offset, argument.layout.size, argument.kind
            )?;
            for (key, text) in [
                (".name", &argument.name),
                (".type_name", &argument.type_name),
            ] {
                text.iter().try_for_each(|text| {
                    writeln!(out, "        {key}: {}", scalar(text, "", true))
                })?;
            }
            if let Some(space) = argument.address_space {
                writeln!(out, "        .address_space: {space}")?;
            }
        }
    }
    writeln!(out, "...\n\t.end_amdgpu_metadata")
}
