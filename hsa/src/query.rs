//! The runtime's two idioms, `get_info` and `iterate`, each made safe once.

use std::ffi::c_void;

use zerocopy::FromBytes;

use crate::{Result, Status, sys};

/// Reads one attribute. `get` passes the pointer on to a `get_info` function.
pub(crate) fn info<T: FromBytes>(
    function: &'static str,
    get: impl FnOnce(*mut c_void) -> u32,
) -> Result<T> {
    let mut value = T::new_zeroed();
    Status::check(function, get((&raw mut value).cast()))?;
    Ok(value)
}

/// The callback of an `iterate` function.
pub(crate) type Visitor<T> = Option<unsafe extern "C" fn(T, *mut c_void) -> u32>;

/// Collects what an `iterate` function visits.
pub(crate) fn list<T>(
    function: &'static str,
    iterate: impl FnOnce(Visitor<T>, *mut c_void) -> u32,
) -> Result<Vec<T>> {
    let mut items = Vec::<T>::new();
    Status::check(function, iterate(Some(push::<T>), (&raw mut items).cast()))?;
    Ok(items)
}

/// # Safety
/// `items` points to a `Vec<T>` that nothing else is using.
pub(crate) unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { &mut *items.cast::<Vec<T>>() }.push(item);
    sys::HSA_STATUS_SUCCESS
}

/// A string that ends at its first NUL, if it has one.
pub(crate) fn text(bytes: &[u8]) -> String {
    let end = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
    String::from_utf8_lossy(&bytes[..end]).into_owned()
}
