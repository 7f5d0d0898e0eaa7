//! Runs a graph's segment on PyTorch's memory, stream and threads.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gemcut::host::{HostThreads, Stream};
use gemcut::{Device, ErrorKind};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::devices::{Place, TorchDevice};
use super::own_device::OwnDevice;
use crate::errors::to_python;
use crate::fork::without_fork;

type Work = unsafe extern "C" fn(*mut c_void);
type ParallelFor = unsafe extern "C" fn(i64, i64, i64, unsafe extern "C" fn(i64, i64, *mut c_void), *mut c_void) -> i32;

/// The address of `torch_parallel_for`.
static PARALLEL_FOR: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" fn run_on_threads(threads: usize, work: Work, context: *mut c_void) {
    unsafe extern "C" fn once(_: i64, _: i64, job: *mut c_void) {
        // SAFETY: it is the pair below.
        unsafe {
            let (work, context) = *job.cast::<(Work, *mut c_void)>();
            work(context);
        }
    }
    let mut job = (work, context);
    // SAFETY: Python has set the address. The work shares itself out, so this thread can also do it alone.
    unsafe {
        let parallel_for = std::mem::transmute::<usize, ParallelFor>(PARALLEL_FOR.load(Relaxed));
        if parallel_for(0, threads as i64, 1, once, (&raw mut job).cast()) != 0 {
            work(context);
        }
    }
}

#[pyclass(frozen, module = "gemcut._native")]
pub(crate) struct Segment {
    pub(super) segment: gemcut_graph::Segment,
    pub(super) on: TorchDevice,
    pub(super) device: Device,
}

#[pymethods]
impl Segment {
    #[staticmethod]
    fn use_threads_of(parallel_for: usize) {
        PARALLEL_FOR.store(parallel_for, Relaxed);
    }

    #[getter]
    fn buffers(&self) -> Vec<usize> {
        self.segment.buffers().to_vec()
    }

    /// For each call, the ops that it was made from.
    #[getter]
    fn calls(&self) -> Vec<Vec<&'static str>> {
        self.segment.calls().iter().map(|call| call.parts().to_vec()).collect()
    }

    /// `allocate(bytes)` gives a tensor. On Gemcut's own device, `stream` is an id.
    fn run(&self, addresses: Vec<usize>, allocate: &Bound<'_, PyAny>, stream: usize, threads: usize) -> PyResult<()> {
        let py = allocate.py();
        let planned = py.detach(|| without_fork(|| self.segment.planned(&addresses))).map_err(to_python)?;
        // It lasts until the work is queued, after which PyTorch reuses its memory only in stream order.
        let tensor = (planned.workspace() > 0).then(|| allocate.call1((planned.workspace(),))).transpose()?;
        let workspace = tensor.as_ref().map_or(Ok(0), |tensor| tensor.call_method0("data_ptr")?.extract())?;
        let run = || {
            let mut threads = HostThreads { count: threads, run: run_on_threads };
            let stream = match self.on.place {
                _ if self.device.backend() == "cpu" => Stream((&raw mut threads).cast()),
                Place::Own => OwnDevice::at(self.on.index.into())?.stream(stream)?,
                _ => Stream(std::ptr::with_exposed_provenance_mut(stream)),
            };
            // SAFETY: Python has checked the tensors' layouts, and that those which are written overlap no other.
            let run = || unsafe { planned.run(&addresses, workspace, stream, self.on.place != Place::Own) };
            // The simulator holds a lock while it works.
            if self.device.info().simulated { without_fork(run) } else { run() }
        };
        py.detach(run).map_err(|error| match error.kind() {
            ErrorKind::InvalidArgument => PyIndexError::new_err(error.to_string()),
            _ => to_python(error),
        })
    }
}
