//! The caller's buffers. Each ends at a page that faults, and faults itself once it is freed.

use std::ffi::c_void;
use std::ops::Range;

const PAGE: usize = 4096;

struct Buffer {
    mapping: Range<usize>,
    bytes: Range<usize>,
    is_live: bool,
}

/// No address is used twice until this is dropped.
#[derive(Default)]
pub struct Buffers(Vec<Buffer>);

fn protect(range: &Range<usize>, access: i32) {
    // SAFETY: the range lies in a mapping of `Buffers`, which no Rust value points into.
    assert_eq!(unsafe { libc::mprotect(range.start as *mut c_void, range.len(), access) }, 0);
}

impl Buffers {
    pub fn allocate(&mut self, bytes: usize, alignment: usize) -> *mut c_void {
        let length = bytes.next_multiple_of(PAGE) + 2 * PAGE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping disturbs nothing.
        let base = unsafe { libc::mmap(std::ptr::null_mut(), length, 0, flags, -1, 0) };
        assert_ne!(base, libc::MAP_FAILED);
        let mapping = base as usize..base as usize + length;
        let usable = mapping.start + PAGE..mapping.end - PAGE;
        protect(&usable, libc::PROT_READ | libc::PROT_WRITE);
        let start = (usable.end - bytes) / alignment * alignment;
        self.0.push(Buffer { mapping, bytes: start..start + bytes, is_live: true });
        start as *mut c_void
    }

    pub fn free(&mut self, start: *mut c_void) {
        let buffer = self.0.iter_mut().find(|buffer| buffer.bytes.start == start as usize);
        let buffer = buffer.expect("a buffer that was never allocated is freed");
        assert!(std::mem::take(&mut buffer.is_live), "a buffer is freed twice");
        protect(&buffer.mapping, libc::PROT_NONE);
    }

    fn live(&self) -> impl Iterator<Item = &Range<usize>> {
        self.0.iter().filter(|buffer| buffer.is_live).map(|buffer| &buffer.bytes)
    }

    pub fn live_count(&self) -> usize {
        self.live().count()
    }

    /// Whether the bytes lie in one live buffer.
    pub fn hold(&self, start: *const c_void, bytes: usize) -> bool {
        let start = start as usize;
        self.live().any(|buffer| buffer.start <= start && start + bytes <= buffer.end)
    }

    /// Overwrites part of a live buffer, as a GPU or a careless caller might.
    pub fn scribble(&mut self, newest: usize, offset: usize, bytes: &[u8]) {
        let live: Vec<_> = self.live().filter(|buffer| !buffer.is_empty()).collect();
        let Some(buffer) = live.iter().rev().cycle().nth(newest) else { return };
        let start = buffer.start + offset % buffer.len();
        let count = bytes.len().min(buffer.end - start);
        // SAFETY: the range lies in a live buffer.
        unsafe { (start as *mut u8).copy_from(bytes.as_ptr(), count) };
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        for Buffer { mapping, .. } in &self.0 {
            // SAFETY: the mapping is ours, and its users are gone.
            unsafe { libc::munmap(mapping.start as *mut c_void, mapping.len()) };
        }
    }
}
