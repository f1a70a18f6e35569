//! Reads the kernels of HSA metadata one at a time. A document takes four times the room of its bytes, and a library's
//! can list a hundred thousand kernels.

use super::document::{Document, Id, Value};
use super::{DEFAULT_NESTING, msgpack};

/// A kernel is inside the list, which is inside the map of everything.
pub(crate) const DEPTH: usize = 2;
const ARGUMENTS: &str = ".args";

/// Calls `each` for every kernel but the last, and gives the same metadata with only that one and whatever follows it.
/// Gives `None` if a call does, or unless the metadata starts with a sound list, as compilers write it.
///
/// The instances of a template follow one another with the same arguments, which are most of a kernel's entry. So
/// arguments that repeat are left empty, and `each` is told the node of those that the next kernels may repeat.
pub(crate) fn visit_earlier(
    desc: &[u8],
    mut each: impl FnMut(&mut Document, Option<Id>) -> Option<()>,
) -> Option<Vec<u8>> {
    let (head, count, mut rest) = msgpack::leading_list(desc, "amdhsa.kernels")?;
    let mut known = None;
    for _ in 0..count.checked_sub(1).filter(|&earlier| earlier > 0)? {
        let mut kernel = msgpack::read_prefix_past(rest, DEFAULT_NESTING - DEPTH, known).ok()?;
        let new = new_arguments(&kernel);
        known = new.map(|(_, bytes)| (ARGUMENTS, bytes)).or(known);
        each(&mut kernel, new.map(|(id, _)| id))?;
        rest = kernel.rest;
    }
    Some([head, &[msgpack::LIST_OF_ONE], rest].concat())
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
