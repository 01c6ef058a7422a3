//! Listing the driver's folders.
//!
//! The caller gets a real stream of `/`, so that the functions not hooked here still have a valid
//! one. Only reading it is replaced.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{DIR, dirent64};

use super::{call_next, fail, find};
use crate::files::Entry;
use crate::lock;

struct Listing {
    stream: usize,
    entries: Vec<dirent64>,
    next: usize,
}

static LISTINGS: Mutex<Vec<Listing>> = Mutex::new(Vec::new());
/// The length of [`LISTINGS`], which lets other folders be read without taking its lock.
static OPEN_LISTINGS: AtomicUsize = AtomicUsize::new(0);

fn directory_entry((name, entry): (&str, &Entry)) -> dirent64 {
    let mut d_name = [0; 256];
    for (slot, byte) in d_name.iter_mut().zip(name.bytes()) {
        *slot = byte as c_char;
    }
    let d_type = match entry {
        Entry::Folder => libc::DT_DIR,
        Entry::Text(_) => libc::DT_REG,
        Entry::Device(_) => libc::DT_CHR,
    };
    dirent64 { d_ino: 1, d_off: 0, d_reclen: size_of::<dirent64>() as u16, d_type, d_name }
}

/// The next entry, which is null at the end. `None` if the stream is not ours.
fn next_entry(stream: *mut DIR) -> Option<*mut dirent64> {
    if OPEN_LISTINGS.load(Ordering::Acquire) == 0 {
        return None;
    }
    let mut listings = lock(&LISTINGS);
    let listing = listings.iter_mut().find(|listing| listing.stream == stream.addr())?;
    listing.next += 1;
    Some(listing.entries.get_mut(listing.next - 1).map_or(null_mut(), std::ptr::from_mut))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut DIR {
    let open = |path| call_next!(opendir(path: *const c_char) -> *mut DIR, null_mut());
    // SAFETY: the caller passes a C string.
    let found = match unsafe { find(path) } {
        None => return open(path),
        Some(Err(errno)) => return fail(errno, null_mut()),
        Some(Ok(found)) if *found.entry != Entry::Folder => return fail(libc::ENOTDIR, null_mut()),
        Some(Ok(found)) => found,
    };
    let stream = open(c"/".as_ptr());
    if !stream.is_null() {
        let entries = found.driver.files.list(&found.path).map(directory_entry).collect();
        let mut listings = lock(&LISTINGS);
        listings.push(Listing { stream: stream.addr(), entries, next: 0 });
        OPEN_LISTINGS.store(listings.len(), Ordering::Release);
    }
    stream
}

// On 64-bit Linux, `dirent` and `dirent64` are the same structure.
#[unsafe(no_mangle)]
unsafe extern "C" fn readdir(stream: *mut DIR) -> *mut dirent64 {
    next_entry(stream)
        .unwrap_or_else(|| call_next!(readdir(stream: *mut DIR) -> *mut dirent64, null_mut()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readdir64(stream: *mut DIR) -> *mut dirent64 {
    next_entry(stream)
        .unwrap_or_else(|| call_next!(readdir64(stream: *mut DIR) -> *mut dirent64, null_mut()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn closedir(stream: *mut DIR) -> c_int {
    if OPEN_LISTINGS.load(Ordering::Acquire) != 0 {
        let mut listings = lock(&LISTINGS);
        listings.retain(|listing| listing.stream != stream.addr());
        OPEN_LISTINGS.store(listings.len(), Ordering::Release);
    }
    call_next!(closedir(stream: *mut DIR) -> c_int, -1)
}
