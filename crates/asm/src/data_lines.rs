//! The lines of one number each, in which compilers write debug information. They can be a third of a source.

use wavesmith_text::decimal;

use crate::assembler::Assembler;
use crate::scan::Cursor;

/// The size of the number, and the text after the directive, if a line starts as a compiler's would.
#[inline(always)]
fn head(line: &[u8]) -> Option<(usize, &[u8])> {
    let name = line.strip_prefix(b"\t.")?;
    let after = |head: &[u8], size| Some((size, name.strip_prefix(head)?));
    (after(b"byte\t", 1))
        .or_else(|| after(b"long\t", 4))
        .or_else(|| after(b"short\t", 2))
}

impl Assembler<'_, '_> {
    /// Stores the numbers of such lines, and stops at the start of any other, which is left to the usual reading.
    #[inline(always)]
    pub fn data_lines(&mut self, cursor: &mut Cursor) {
        if let Some(unread) = cursor.text.get(cursor.at..)
            && head(unread).is_some()
            && self.unit.input.switch.is_none()
            && self.macros.is_empty()
            && !self.kernels.is_in_block()
            && !self.unit.scope.printer.is_listing()
            && !self.unit.input.counts_statements()
            && self.unit.has_room(unread.len() as u64)
        {
            self.unit.row_for_data();
            let rest = store(unread, &mut self.unit.scope.sections.out().data);
            cursor.at = cursor.text.len() - rest.len();
        }
    }
}

/// Gives the text that is left.
#[inline(never)]
fn store<'t>(mut text: &'t [u8], data: &mut Vec<u8>) -> &'t [u8] {
    while let Some((size, operand)) = head(text)
        && let Some(digits) = operand.first_chunk()
        && let (number, length @ 1..8) = decimal::read(digits)
        && (digits[0] != b'0' || length == 1)
        && number >> (8 * size) == 0
        && let mut rest = Cursor::new(operand, length)
        && rest.at_end()
        && rest.ahead(1) != b'@'
        && let Some(next) = operand.get(rest.line_end() + 1..)
    {
        data.extend_from_slice(&number.to_le_bytes());
        data.truncate(data.len() - 8 + size);
        text = next;
    }
    text
}
