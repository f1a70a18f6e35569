//! Spares a run most of its page faults, which would add up to a tenth to its time. All of this only gives hints to
//! glibc's allocator and to Linux, and does nothing elsewhere.

use std::hint::black_box;
use std::sync::Once;

const HUGE_PAGE: usize = wavesmith::Allocator::HUGE_PAGE;
/// The largest block that is kept for later when it is freed.
const KEPT: usize = 8 << 20;
/// The largest block that glibc ever takes from the heap, and not from a mapping of its own, less a margin.
const LARGEST: usize = 30 << 20;
/// Up to twice the largest freed block stays in the heap.
const MOST_EXPECTED: usize = 2 * LARGEST;

/// glibc hands freed blocks back to the system until it has seen a larger one freed, so each phase of a command would
/// pay for its pages anew. This block is never touched.
pub(super) fn keep_freed_memory() {
    drop(black_box(Vec::<u8>::with_capacity(KEPT)));
}

/// Prepares for as many files as there are `arguments`. A small object takes 8 KiB while it is being linked.
pub(super) fn expect_files(arguments: usize) {
    if arguments > 100 {
        expect(arguments * 8192);
    }
}

/// Asks for at least the next so many bytes of the heap in huge pages, the first time that it is called. One of those costs as
/// much as a hundred small ones, so this is for inputs that will need more. Pages that stay untouched cost nothing.
pub(super) fn expect(bytes: usize) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // Freeing a larger block makes glibc take these from the heap. The allocator asks for huge pages for them, and
        // that advice outlives them. The page with a block's header stays small, so they are as few as can be.
        drop(black_box(Vec::<u8>::with_capacity(LARGEST + HUGE_PAGE / 2)));
        let advised = |_| black_box(Vec::<u8>::with_capacity(LARGEST));
        let count = bytes.min(MOST_EXPECTED).div_ceil(LARGEST);
        let mut blocks: Vec<_> = (0..count).map(advised).collect();
        // What lies before the first huge page stays taken, so that the next allocation starts in that page.
        if let Some(first) = blocks.first_mut() {
            first.shrink_to(first.as_ptr().align_offset(HUGE_PAGE));
            std::mem::forget(black_box(std::mem::take(first)));
        }
        drop(black_box(blocks));
    });
}
