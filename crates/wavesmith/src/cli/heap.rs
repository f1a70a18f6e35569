//! Spares a short run most of its page faults, which would be a fifth of its time. Both steps only give glibc's
//! allocator a hint, and mean nothing to another one.

use std::hint::black_box;

/// The largest block that is kept for later when it is freed.
const KEPT: usize = 8 << 20;

/// glibc hands freed blocks back to the system until it has seen a larger one freed, so each phase of a command would
/// pay for its pages anew. This block is never touched.
pub(super) fn keep_freed_memory() {
    drop(black_box(Vec::<u8>::with_capacity(KEPT)));
}

/// Asks for the next few megabytes of the heap in huge pages, the first time that it is called. One of those costs as
/// much as a hundred small ones, so this is for inputs that will need more.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(super) fn expect_large_input() {
    const HUGE_PAGE: usize = 2 << 20;
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        let mut block = Vec::<u8>::with_capacity(KEPT - HUGE_PAGE / 2);
        let before = block.as_ptr().align_offset(HUGE_PAGE).max(1);
        let pages = &mut block.spare_capacity_mut()[before..];
        let advice = rustix::mm::Advice::LinuxHugepage;
        // SAFETY: the range lies in our own block, and this advice changes no contents.
        let _ = unsafe { rustix::mm::madvise(pages.as_mut_ptr().cast(), pages.len(), advice) };
        // What lies before the first huge page stays taken, so that the next allocation starts in that page.
        block.shrink_to(before);
        std::mem::forget(black_box(block));
    });
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn expect_large_input() {}
