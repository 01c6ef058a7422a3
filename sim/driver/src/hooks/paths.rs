//! Opening files and asking about them.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::ptr::null_mut;

use libc::FILE;

use super::{Found, call_next, fail, find};
use crate::files::Entry;

fn open_stream(found: &Found) -> *mut FILE {
    let file = match found.driver.open(found.entry) {
        Ok(file) => file,
        Err(errno) => return fail(errno, null_mut()),
    };
    // SAFETY: the descriptor is open, and the mode is a C string.
    let stream = unsafe { libc::fdopen(file.as_raw_fd(), c"r".as_ptr()) };
    if !stream.is_null() {
        // The stream owns it now.
        let _ = file.into_raw_fd();
    }
    stream
}

/// A real path of the same kind, whose status will do for `entry`'s.
fn lookalike(entry: &Entry) -> &'static CStr {
    match entry {
        Entry::Folder => c"/",
        Entry::Text(_) => c"/proc/self/status",
        Entry::Device(_) => c"/dev/null",
    }
}

macro_rules! open_hooks {
    ($($name:ident($($argument:ident: $type:ty),*) at $path:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            // SAFETY: the caller passes a C string.
            match unsafe { find($path) } {
                Some(found) => found
                    .and_then(|found| found.driver.open(found.entry))
                    .map_or_else(|errno| fail(errno, -1), IntoRawFd::into_raw_fd),
                None => call_next!($name($($argument: $type),*) -> c_int, -1),
            }
        }
    )*};
}

open_hooks! {
    open(path: *const c_char, flags: c_int, mode: c_uint) at path;
    open64(path: *const c_char, flags: c_int, mode: c_uint) at path;
    openat(folder: c_int, path: *const c_char, flags: c_int, mode: c_uint) at path;
    openat64(folder: c_int, path: *const c_char, flags: c_int, mode: c_uint) at path;
    // What _FORTIFY_SOURCE turns those into.
    __open_2(path: *const c_char, flags: c_int) at path;
    __open64_2(path: *const c_char, flags: c_int) at path;
    __openat_2(folder: c_int, path: *const c_char, flags: c_int) at path;
    __openat64_2(folder: c_int, path: *const c_char, flags: c_int) at path;
}

macro_rules! stream_hooks {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, mode: *const c_char) -> *mut FILE {
            // SAFETY: the caller passes a C string.
            match unsafe { find(path) } {
                Some(Ok(found)) => open_stream(&found),
                Some(Err(errno)) => fail(errno, null_mut()),
                None => call_next!(
                    $name(path: *const c_char, mode: *const c_char) -> *mut FILE,
                    null_mut()
                ),
            }
        }
    )*};
}

stream_hooks!(fopen, fopen64);

macro_rules! status_hooks {
    ($($name:ident($($argument:ident: $type:ty),*) at $path:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            // SAFETY: the caller passes a C string or null.
            let $path = match unsafe { find($path) } {
                Some(Ok(found)) => lookalike(found.entry).as_ptr(),
                Some(Err(errno)) => return fail(errno, -1),
                None => $path,
            };
            call_next!($name($($argument: $type),*) -> c_int, -1)
        }
    )*};
}

status_hooks! {
    access(path: *const c_char, mode: c_int) at path;
    faccessat(folder: c_int, path: *const c_char, mode: c_int, flags: c_int) at path;
    stat(path: *const c_char, status: *mut c_void) at path;
    stat64(path: *const c_char, status: *mut c_void) at path;
    lstat(path: *const c_char, status: *mut c_void) at path;
    lstat64(path: *const c_char, status: *mut c_void) at path;
    statx(folder: c_int, path: *const c_char, flags: c_int, mask: c_uint, status: *mut c_void) at path;
}
