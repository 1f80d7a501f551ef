//! Keeps a malformed Kafka frame from ending the process.
//!
//! kafka-protocol reserves room for as many elements as a frame claims to hold, before it reads
//! any. The system refuses a request for 100 GB, and Rust then aborts. Here a request that large
//! only takes address space, so the decoder goes on to find that the frame is too short.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

const HUGE: usize = 1 << 30;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: a block's size decides where it comes from, and the same size decides where it goes
// back to. A new mapping is zeroed and page-aligned, and no type here asks for more alignment.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match layout.size() {
            // SAFETY: the caller's promises are passed on.
            ..HUGE => unsafe { System.alloc(layout) },
            size => map(size),
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match layout.size() {
            // SAFETY: as above.
            ..HUGE => unsafe { System.alloc_zeroed(layout) },
            size => map(size),
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match layout.size() {
            // SAFETY: as above.
            ..HUGE => unsafe { System.dealloc(block, layout) },
            // SAFETY: `map` gave out this block, with this size.
            size => _ = unsafe { libc::munmap(block.cast(), size) },
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that `size` makes a valid layout, and both blocks hold
        // the bytes that are copied.
        unsafe {
            if layout.size().max(size) < HUGE {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

fn map(size: usize) -> *mut u8 {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
    // SAFETY: the kernel chooses the address, so no existing memory is touched.
    match unsafe { libc::mmap(null_mut(), size, access, flags, -1, 0) } {
        libc::MAP_FAILED => null_mut(),
        block => block.cast(),
    }
}
