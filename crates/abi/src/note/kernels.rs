//! Prints the kernels of HSA metadata one at a time. A document takes four times the room of its bytes, and a
//! library's can list a hundred thousand kernels.

use crate::metadata::document::{Document, Id, Value};
use crate::metadata::validate::{Mode, validate};
use crate::metadata::yaml_write::{self, Findings, Style};
use crate::metadata::{DEFAULT_NESTING, msgpack, schema};

/// How the text of the whole starts when its first key is the list.
const OPENING: &[u8] = b"---\namdhsa.kernels:\n";
/// A kernel is inside the list, which is inside the map of everything.
const DEPTH: usize = 2;
const STYLE: Style = Style {
    portable: false,
    hexadecimal: false,
};
const ARGUMENTS: &str = ".args";

/// Metadata all of whose kernels but the last have been printed.
pub(super) struct Shortened {
    /// The same metadata with only that kernel, and whatever follows it in the note.
    pub bytes: Vec<u8>,
    pub findings: Findings,
    pub is_valid: bool,
    printed: std::ops::Range<usize>,
}

/// Appends the text of the earlier kernels. Returns `None`, and may have appended some, unless the metadata starts
/// with a list of several, as compilers write it.
pub(super) fn print_earlier(desc: &[u8], out: &mut Vec<u8>) -> Option<Shortened> {
    let (head, count, mut rest) = msgpack::leading_list(desc, "amdhsa.kernels")?;
    let (start, mut findings, mut is_valid) = (out.len(), Findings::default(), true);
    // The instances of a template follow one another with the same arguments, which are most of a kernel's entry.
    let (mut arguments, mut their_text) = (None, Vec::new());
    for _ in 0..count.checked_sub(1)? {
        let mut kernel =
            msgpack::read_prefix_past(rest, DEFAULT_NESTING - DEPTH, arguments).ok()?;
        is_valid &= validate(&mut kernel, &schema::KERNEL_OF_HSA, Mode::Strict).is_ok();
        if let Some((id, bytes)) = new_arguments(&kernel) {
            their_text.clear();
            findings |= yaml_write::write_value(&kernel, id, STYLE, DEPTH, &mut their_text).ok()?;
            (arguments, kernel[id].value) = (Some((ARGUMENTS, bytes)), Value::Empty);
        }
        findings |= yaml_write::write_item(&kernel, STYLE, DEPTH, &their_text, out).ok()?;
        rest = kernel.rest;
    }
    Some(Shortened {
        bytes: [head, &[msgpack::LIST_OF_ONE], rest].concat(),
        findings,
        is_valid,
        printed: start..out.len(),
    })
}

/// A kernel's arguments and their bytes, unless any entry of its own was passed over.
fn new_arguments<'a>(kernel: &Document<'a>) -> Option<(Id, &'a [u8])> {
    let is_read = |(_, value): (Id, Id)| kernel[value].value != Value::Empty;
    kernel.entries(kernel.root).all(is_read).then_some(())?;
    let id = kernel.get(kernel.root, ARGUMENTS)?;
    let next_key = kernel.next(id)?;
    Some((
        id,
        &kernel.source[kernel[id].at as usize..kernel[next_key].at as usize],
    ))
}

impl Shortened {
    /// Once the text of `bytes` follows that of the earlier kernels, puts its opening before them.
    /// False if the list has not come out as lines.
    pub fn join(&self, out: &mut [u8]) -> bool {
        let opens = out[self.printed.end..].starts_with(OPENING);
        if opens {
            out[self.printed.start..self.printed.end + OPENING.len()].rotate_right(OPENING.len());
        }
        opens
    }
}
