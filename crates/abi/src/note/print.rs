//! From a note back to the directive that gives the same bytes.

use super::assemble::{has_xnack_twin, isa_version, without_comment_lines};
use super::kernels::{self, Shortened};
use super::overrides::Overrides;
use super::*;
use crate::metadata::msgpack::{self, KeyOrder};
use crate::metadata::validate::{Mode, validate};
use crate::metadata::{DEFAULT_NESTING, pal, schema, yaml_write};
use crate::text::push_str;

/// A `;@ suffix=` note is for a producer's padding or terminator, not for data.
const MAX_SUFFIX: usize = 16;
const FIRST_LIGATURE: char = '\u{fb00}';

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PrintOptions {
    /// Write only what llvm-mc 22 accepts. It gives the same values, but keys in its own order and forms.
    pub portable: bool,
    /// The file is for PAL, not for HSA.
    pub pal: bool,
}

impl Note<'_> {
    /// Writes the whole directive that assembles to this note. If there is none, nothing is written.
    pub fn print(&self, options: PrintOptions, out: &mut Vec<u8>) -> Result<()> {
        let owner = self.name.escape_ascii();
        let payload = self.payload().ok_or_else(|| {
            Error::new(format!(
                "no directive makes a note of type {} for \"{owner}\"",
                self.kind
            ))
        })?;
        let known_to_llvm = payload == Payload::MessagePack
            || (options.pal && matches!(payload, Payload::PalRegisters | Payload::IsaName));
        if options.portable && !known_to_llvm {
            return Err(Error::new(format!(
                "llvm-mc 22 has no directive for a note of type {}",
                self.kind
            )));
        }
        let start = out.len();
        match payload {
            Payload::MessagePack => self.print_message_pack(options, out),
            Payload::RuntimeMetadata => self.print_runtime_metadata(out),
            Payload::V2Metadata => self.print_v2_metadata(out),
            _ => self
                .print_line(payload, out)
                .ok_or_else(|| Error::new(format!("the note of type {} is malformed", self.kind))),
        }
        .inspect_err(|_| out.truncate(start))
    }

    fn print_message_pack(&self, options: PrintOptions, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.reserve(2 * self.desc.len());
        // Only the whole shows what llvm-mc would refuse, and PAL's has no list of kernels.
        if !options.portable && !options.pal {
            if let Some(shortened) = kernels::print_earlier(&self.desc, out)
                && print_document(&shortened.bytes, Some(&shortened), options, start, out).is_ok()
            {
                return Ok(());
            }
            out.truncate(start);
        }
        print_document(&self.desc, None, options, start, out)
    }

    fn print_runtime_metadata(&self, out: &mut Vec<u8>) -> Result<()> {
        let (text, mut overrides) = self.as_lines()?;
        let mut assembler = NoteAssembler::new(DEFAULT_NESTING);
        assembler.block(NoteDirective::RuntimeMetadata, &text)?;
        overrides.unchecked = !assembler.take_warnings().is_empty();
        overrides.kind = Some(self.kind).filter(|&kind| kind != RUNTIME_METADATA);
        block(NoteDirective::RuntimeMetadata, &overrides, &text, out);
        Ok(())
    }

    fn print_v2_metadata(&self, out: &mut Vec<u8>) -> Result<()> {
        let (text, mut overrides) = self.as_lines()?;
        let is_exact = |&directive: &NoteDirective| {
            let again = NoteAssembler::new(DEFAULT_NESTING).block(directive, &text);
            matches!(again, Ok(Some(note)) if note.desc == text)
        };
        let directive = [NoteDirective::V2Metadata, NoteDirective::EarlyV2Metadata]
            .into_iter()
            .find(is_exact);
        overrides.verbatim = directive.is_none();
        block(
            directive.unwrap_or(NoteDirective::V2Metadata),
            &overrides,
            &text,
            out,
        );
        Ok(())
    }

    /// A text payload as lines that can stand in a block, and what mends its end.
    fn as_lines(&self) -> Result<(Vec<u8>, Overrides)> {
        let before_nul = self
            .desc
            .split(|&byte| byte == 0)
            .next()
            .unwrap_or_default();
        let text = without_comment_lines(before_nul);
        let mut overrides = Overrides::default();
        overrides.mend_end(&text, &self.desc);
        // The assembler reads typographic quotes, dashes, spaces and ligatures as plain text, so they would not come back.
        let is_kept = |character: char| {
            matches!(character, ' '..='~' | '\n' | '\t')
                || (character.is_alphabetic() && character < FIRST_LIGATURE)
        };
        let is_text = |text: &str| text.chars().all(is_kept);
        // The assembler finds the end in any case of letters, and takes `/*` at the start of a line for a comment.
        let ends_block = |line: &[u8]| {
            let line = line.trim_ascii_start();
            let start = line.get(..5).unwrap_or_default();
            line.starts_with(b"/*") || start.eq_ignore_ascii_case(b".end_")
        };
        if overrides.suffix.len() > MAX_SUFFIX
            || !std::str::from_utf8(&text).is_ok_and(is_text)
            || text.split(|&byte| byte == b'\n').any(ends_block)
        {
            return Err(Error::new(
                "the metadata is not text that can stand in a block",
            ));
        }
        Ok((text, overrides))
    }

    fn print_line(&self, payload: Payload, out: &mut Vec<u8>) -> Option<()> {
        let desc = &self.desc[..];
        let mut overrides = Overrides::default();
        let (directive, operands, given) = match payload {
            Payload::Version => {
                let [major, minor] = [word(desc, 0)?, word(desc, 4)?];
                (
                    NoteDirective::CodeObjectVersion,
                    format!("{major}, {minor}"),
                    desc[..8].to_vec(),
                )
            }
            Payload::IsaVersion => {
                let version @ [major, minor, stepping] =
                    [word(desc, 4)?, word(desc, 8)?, word(desc, 12)?];
                let mut names = desc[16..].split(|&byte| byte == 0);
                let (vendor, architecture) = (names.next()?, names.next()?);
                overrides.verbatim = has_xnack_twin(version);
                let operands = format!(
                    "{major}, {minor}, {stepping}, {}, {}",
                    quoted(vendor)?,
                    quoted(architecture)?
                );
                let given = isa_version(version, vendor, architecture)
                    .ok()
                    .filter(|given| given[..4] == desc[..4])?;
                (NoteDirective::CodeObjectIsa, operands, given)
            }
            Payload::IsaName => {
                let name = desc.split(|&byte| byte == 0).next()?;
                (NoteDirective::IsaName, quoted(name)?, name.to_vec())
            }
            _ => {
                let size = Some(desc.len() / 8 * 8).filter(|&size| size > 0)?;
                let words: Vec<u32> = (0..size)
                    .step_by(4)
                    .filter_map(|at| word(desc, at))
                    .collect();
                if !words.iter().step_by(2).is_sorted_by(|a, b| a < b) {
                    overrides.order = KeyOrder::AsWritten;
                }
                let operands: Vec<String> = words.iter().map(|word| format!("{word:#x}")).collect();
                (
                    NoteDirective::PalRegisters,
                    operands.join(", "),
                    desc[..size].to_vec(),
                )
            }
        };
        overrides.mend_end(&given, desc);
        if overrides.suffix.len() > MAX_SUFFIX {
            return None;
        }
        push_str(out, &format!("{} {operands}", directive.name()));
        if let note @ [_, ..] = &overrides.text()[..] {
            out.push(b' ');
            out.extend_from_slice(note);
        }
        out.push(b'\n');
        Some(())
    }
}

/// Writes the directive for MessagePack metadata. The text of `earlier` kernels is in `out` already, from `start` on.
fn print_document(
    desc: &[u8],
    earlier: Option<&Shortened>,
    options: PrintOptions,
    start: usize,
    out: &mut Vec<u8>,
) -> Result<()> {
    let mut document = msgpack::read_prefix(desc, DEFAULT_NESTING)?;
    let rest = document.rest;
    let is_pal = options.pal || pal::is_pal(&document);
    let mode = if options.portable {
        Mode::Portable
    } else {
        Mode::Strict
    };
    let validity = validate(
        &mut document,
        if is_pal { &schema::PAL } else { &schema::HSA },
        mode,
    );
    let mut overrides = Overrides {
        unchecked: validity.is_err() || earlier.is_some_and(|earlier| !earlier.is_valid),
        own_registers: is_pal
            && (validity.is_err()
                || pal::registers(&document).is_none()
                || !pal::named_registers(&document).is_empty()),
        suffix: rest.to_vec(),
        ..Overrides::default()
    };
    if rest.len() > MAX_SUFFIX {
        return Err(Error::new(format!(
            "{} bytes follow the MessagePack metadata",
            rest.len()
        )));
    }
    if options.portable && (overrides.unchecked || overrides.own_registers) {
        return Err(Error::new(
            "llvm-mc 22 would refuse or change this metadata",
        ));
    }
    let directive = if is_pal {
        NoteDirective::PalMetadata
    } else {
        NoteDirective::Metadata
    };
    let style = yaml_write::Style {
        portable: options.portable,
        hexadecimal: is_pal,
    };
    let mut findings = yaml_write::write(&document, style, out)?;
    if let Some(earlier) = earlier {
        if is_pal || !earlier.join(out) {
            return Err(Error::new("the kernels cannot be printed apart"));
        }
        findings |= earlier.findings;
    }
    overrides.unchecked |= findings.raw;
    if findings.unsorted || findings.raw {
        if options.portable {
            // llvm-mc sorts the keys itself, but refuses one that is repeated.
            msgpack::write(&document, KeyOrder::Sorted)?;
        }
        overrides.order = KeyOrder::AsWritten;
    }
    let mut opening = Vec::new();
    open(directive, &mut opening);
    opening.extend(overrides_line(&overrides));
    out.splice(start..start, opening);
    close(directive, out);
    Ok(())
}

/// A string that needs no escapes, in quotes.
fn quoted(text: &[u8]) -> Option<String> {
    let simple = text
        .iter()
        .all(|byte| (b' '..=b'~').contains(byte) && !b"\"\\".contains(byte));
    simple.then(|| format!("\"{}\"", String::from_utf8_lossy(text)))
}

fn overrides_line(overrides: &Overrides) -> Vec<u8> {
    let mut line = overrides.text();
    if !line.is_empty() {
        line.push(b'\n');
    }
    line
}

fn open(directive: NoteDirective, out: &mut Vec<u8>) {
    push_str(out, directive.name());
    out.push(b'\n');
}

fn close(directive: NoteDirective, out: &mut Vec<u8>) {
    push_str(out, directive.end().unwrap_or_default());
    out.push(b'\n');
}

fn block(directive: NoteDirective, overrides: &Overrides, text: &[u8], out: &mut Vec<u8>) {
    open(directive, out);
    out.extend(overrides_line(overrides));
    out.extend_from_slice(text);
    close(directive, out);
}
