//! Follows the caller's pointers, where a null one is an error that names it.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Mutex, PoisonError};

use gemcut::{Error, Result};

use crate::status::c_text;

/// The most arguments, outputs or integers in a list.
const MAX_ITEMS: usize = 1 << 20;

fn check<T>(name: &str, pointer: *const T) -> Result<()> {
    match pointer.is_null() || !pointer.is_aligned() {
        true => Err(Error::invalid(name, "must not be null or misaligned")),
        false => Ok(()),
    }
}

/// # Safety
/// `pointer` is null or valid for `'a`.
pub(crate) unsafe fn given<'a, T>(name: &str, pointer: *const T) -> Result<&'a T> {
    // SAFETY: passed on from the caller.
    check(name, pointer).map(|()| unsafe { &*pointer })
}

/// # Safety
/// `pointer` is null or writable for `'a`.
pub(crate) unsafe fn slot<'a, T>(name: &str, pointer: *mut T) -> Result<&'a mut MaybeUninit<T>> {
    // SAFETY: passed on from the caller.
    check(name, pointer).map(|()| unsafe { &mut *pointer.cast() })
}

/// # Safety
/// `first` is null or holds `count` items for `'a`.
pub(crate) unsafe fn list<'a, T>(name: &str, first: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        // SAFETY: passed on from the caller.
        1..=MAX_ITEMS => check(name, first).map(|()| unsafe { std::slice::from_raw_parts(first, count) }),
        _ => Err(Error::invalid(name, format!("may hold at most {MAX_ITEMS} items, got {count}"))),
    }
}

/// # Safety
/// `text` is null or ends with NUL.
pub(crate) unsafe fn text<'a>(name: &str, text: *const c_char) -> Result<&'a OsStr> {
    // SAFETY: passed on from the caller.
    check(name, text).map(|()| OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()))
}

/// The one lasting value for `key`, so that handles and names compare by address and need no freeing.
pub(crate) fn lasting<T>(
    kept: &Mutex<BTreeMap<String, &'static T>>,
    key: &str,
    make: impl FnOnce() -> T,
) -> &'static T {
    let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
    kept.get(key).copied().unwrap_or_else(|| *kept.entry(key.to_owned()).or_insert(Box::leak(Box::new(make()))))
}

pub(crate) fn lasting_text(text: &str) -> *const c_char {
    static KEPT: Mutex<BTreeMap<String, &std::ffi::CString>> = Mutex::new(BTreeMap::new());
    lasting(&KEPT, text, || c_text(text)).as_ptr()
}

/// Stores how many `items` there are, and as many as fit.
///
/// # Safety
/// `first` is null or has room for `capacity` items, and `count` is null or writable.
pub(crate) unsafe fn store_list<T>(
    name: &str,
    items: Vec<T>,
    first: *mut T,
    capacity: usize,
    count: *mut usize,
) -> Result<()> {
    if capacity > 0 {
        check(name, first)?;
    }
    // SAFETY: passed on from the caller.
    unsafe {
        slot("count", count)?.write(items.len());
        items.into_iter().take(capacity).enumerate().for_each(|(position, item)| first.add(position).write(item));
    }
    Ok(())
}
