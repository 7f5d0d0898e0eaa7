//! Makes `fork` wait until no thread holds one of Gemcut's locks, which a child would inherit and never see released.

use std::cell::Cell;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PySequence, PyType};

static BUSY: AtomicUsize = AtomicUsize::new(0);
static FORKING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn install(py: Python<'_>) -> PyResult<()> {
    extern "C" fn before() {
        // A fork from within our own work starts a compiler, and that child takes no lock.
        FORKING.fetch_add(1, SeqCst);
        let is_ours = IS_BUSY.get() || std::thread::current().name() == Some(gemcut_graph::PLANNER_THREAD);
        wait_until(|| is_ours || BUSY.load(SeqCst) == 0);
    }
    extern "C" fn in_parent() {
        FORKING.fetch_sub(1, SeqCst);
    }
    extern "C" fn in_child() {
        FORKING.store(0, SeqCst);
        BUSY.store(IS_BUSY.get().into(), SeqCst);
    }
    // SAFETY: the handlers are plain functions in a library that Python never unloads.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    fill_pyo3s_statics(py)
}

#[pyfunction]
fn takes_a_string(_text: &str) {}

/// PyO3 fills each on first use, and waits for the GIL with it locked, which is just when another thread may fork.
/// After a new PyO3 or a new kind of conversion, `nm -C` on an unstripped build lists those that we can reach.
fn fill_pyo3s_statics(py: Python<'_>) -> PyResult<()> {
    let kind = py.get_type::<PyType>();
    let _ = (kind.name()?, kind.qualname()?, kind.module()?);
    let _ = (py.get_type::<PanicException>(), py.get_type::<PySequence>(), Path::new("").into_pyobject(py)?);
    let like_numpys_bool = kind.call1(("bool", (), [("__module__", "numpy")].into_py_dict(py)?))?.call0()?;
    // These two fail, on their way through the statics that are left.
    let _ = like_numpys_bool.extract::<bool>();
    let _ = wrap_pyfunction!(takes_a_string, py)?.call1((py.None(),));
    Ok(())
}

fn wait_until(condition: impl Fn() -> bool) {
    while !condition() {
        std::thread::sleep(Duration::from_micros(50));
    }
}

/// Runs `work`, which must not nest or need the GIL: the forking thread holds that while it waits.
#[inline]
pub(crate) fn without_fork<T>(work: impl FnOnce() -> T) -> T {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            IS_BUSY.set(false);
            BUSY.fetch_sub(1, SeqCst);
        }
    }
    loop {
        BUSY.fetch_add(1, SeqCst);
        let leave = Leave;
        if FORKING.load(SeqCst) == 0 {
            IS_BUSY.set(true);
            return work();
        }
        drop(leave);
        wait_until(|| FORKING.load(SeqCst) == 0);
    }
}
