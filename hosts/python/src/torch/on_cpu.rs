//! Counts the calls that ran on the CPU in place of a Gemcut device.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;

use crate::fork::without_fork;

static COUNTS: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());

fn with_counts<T>(work: impl FnOnce(&mut BTreeMap<String, u64>) -> T) -> T {
    without_fork(|| work(&mut COUNTS.lock().unwrap_or_else(PoisonError::into_inner)))
}

#[pyfunction]
pub(crate) fn add_fallback(overload: &str) {
    with_counts(|counts| *counts.entry(overload.into()).or_default() += 1);
}

#[pyfunction]
pub(crate) fn fallbacks(reset: bool) -> BTreeMap<String, u64> {
    with_counts(|counts| if reset { std::mem::take(counts) } else { counts.clone() })
}

/// The address of a C function that does what [`add_fallback`] does.
#[pyfunction]
pub(crate) fn fallback_counter() -> usize {
    unsafe extern "C" fn add(overload: *const c_char) {
        // SAFETY: the shim passes a C string.
        add_fallback(&unsafe { CStr::from_ptr(overload) }.to_string_lossy());
    }
    add as *const () as usize
}
