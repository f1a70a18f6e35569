//! Prints the kernels of HSA metadata one at a time.

use crate::metadata::document::Value;
use crate::metadata::kernel_list::{DEPTH, visit_earlier};
use crate::metadata::schema;
use crate::metadata::validate::{Mode, validate};
use crate::metadata::yaml_write::{self, Findings, Style};

/// How the text of the whole starts when its first key is the list.
const OPENING: &[u8] = b"---\namdhsa.kernels:\n";
const STYLE: Style = Style {
    portable: false,
    hexadecimal: false,
};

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
    let (start, mut findings, mut is_valid) = (out.len(), Findings::default(), true);
    let mut arguments = Vec::new();
    let bytes = visit_earlier(desc, |kernel, new_arguments| {
        is_valid &= validate(kernel, &schema::KERNEL_OF_HSA, Mode::Strict).is_ok();
        if let Some(id) = new_arguments {
            arguments.clear();
            findings |= yaml_write::write_value(kernel, id, STYLE, DEPTH, &mut arguments).ok()?;
            kernel[id].value = Value::Empty;
        }
        findings |= yaml_write::write_item(kernel, STYLE, DEPTH, &arguments, out).ok()?;
        Some(())
    })?;
    Some(Shortened {
        bytes,
        findings,
        is_valid,
        printed: start..out.len(),
    })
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
