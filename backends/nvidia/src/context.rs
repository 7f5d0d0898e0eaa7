//! Which CUDA context a call runs in. As with the CUDA runtime, it is the caller's if that is on the device, and
//! otherwise the device's primary one. Each context has its own default stream, so any other choice would race the host.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::{Once, OnceLock};

use gemcut_runtime::{Error, Result};

use crate::cuda::{self, Api, Handle, api, check};

pub(crate) struct Gpu {
    pub handle: c_int,
    /// Retained on first use, since a context takes hundreds of megabytes.
    primary: OnceLock<usize>,
    /// For each GPU, whether this one has asked for access to its memory.
    peers: Vec<Once>,
}

static GPUS: OnceLock<Vec<Gpu>> = OnceLock::new();

/// Starts the driver, and lists its devices.
pub(crate) fn start() -> Result<&'static [Gpu]> {
    let (api, mut count) = (api()?, 0);
    // SAFETY: it takes no pointer.
    check(unsafe { (api.cuInit)(0) }).map_err(|error| error.context("the NVIDIA driver did not start"))?;
    // SAFETY: the pointer is valid.
    check(unsafe { (api.cuDeviceGetCount)(&mut count) })?;
    let find = |ordinal| {
        let mut handle = 0;
        // SAFETY: the pointer is valid.
        check(unsafe { (api.cuDeviceGet)(&mut handle, ordinal) })?;
        Ok(Gpu { handle, primary: OnceLock::new(), peers: (0..count).map(|_| Once::new()).collect() })
    };
    let gpus = (0..count).map(find).collect::<Result<_>>()?;
    Ok(GPUS.get_or_init(|| gpus))
}

#[inline]
pub(crate) fn gpu(ordinal: usize) -> Result<&'static Gpu> {
    GPUS.get().and_then(|gpus| gpus.get(ordinal)).ok_or_else(|| Error::device("there is no such NVIDIA device"))
}

impl Gpu {
    #[inline]
    fn primary(&self, api: &Api) -> Result<Handle> {
        if self.primary.get().is_none() {
            let mut context = null_mut();
            // SAFETY: the driver has started. The context is never released.
            check(unsafe { (api.cuDevicePrimaryCtxRetain)(&mut context, self.handle) })?;
            self.primary.get_or_init(|| context as usize);
        }
        Ok(*self.primary.wait() as Handle)
    }

    /// The primary contexts of this GPU and of `source`, for a copy from there.
    pub(crate) fn peer_contexts(&self, api: &Api, source: usize) -> Result<(Handle, Handle)> {
        let (own, other) = (self.primary(api)?, gpu(source)?.primary(api)?);
        // SAFETY: the context is live. If the GPUs have no direct link, this fails and CUDA copies through the host.
        let enable = || check(unsafe { (api.cuCtxEnablePeerAccess)(other, 0) });
        self.peers[source].call_once(|| _ = self.in_primary(api, enable));
        Ok((own, other))
    }

    /// Runs `work` in the primary context, whichever is current.
    pub(crate) fn in_primary<T>(&self, api: &Api, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the context is live.
        check(unsafe { (api.cuCtxPushCurrent_v2)(self.primary(api)?) })?;
        let outcome = work();
        // SAFETY: the pointer is valid, and this pops what was pushed above.
        let popped = check(unsafe { (api.cuCtxPopCurrent_v2)(&mut null_mut()) });
        outcome.and_then(|value| popped.map(|()| value))
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Context {
    Primary,
    /// Another of the device's, such as a green context, that the caller has made current.
    Callers,
}

/// Runs `work` on the device, and leaves the caller's current device as it was.
#[inline]
pub(crate) fn enter<T>(ordinal: usize, work: impl FnOnce(&Api, Context) -> Result<T>) -> Result<T> {
    let (api, gpu, mut current) = (api()?, gpu(ordinal)?, null_mut());
    let primary = gpu.primary(api)?;
    // SAFETY: the pointer is valid.
    check(unsafe { (api.cuCtxGetCurrent)(&mut current) })?;
    if current == primary {
        return work(api, Context::Primary);
    }
    // A new thread is on device 0 but has no context. A first launch binds one, which cuBLAS and cuFFT count on.
    if current.is_null() && ordinal == 0 {
        // SAFETY: the context is live.
        check(unsafe { (api.cuCtxSetCurrent)(primary) })?;
        return work(api, Context::Primary);
    }
    let mut device = 0;
    // SAFETY: the pointer is valid.
    if !current.is_null() && unsafe { (api.cuCtxGetDevice)(&mut device) } == 0 && device == gpu.handle {
        return work(api, Context::Callers);
    }
    gpu.in_primary(api, || work(api, Context::Primary))
}

/// [`enter`], for work that goes through another library.
#[inline]
pub(crate) fn on<T>(ordinal: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    enter(ordinal, |_, _| work())
}

/// Runs `work`, which queues nothing, so that it may allocate even while a stream is being captured in a graph.
pub(crate) fn outside_capture<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (api, mut mode) = (api()?, cuda::CU_STREAM_CAPTURE_MODE_RELAXED);
    // SAFETY: the pointer is valid. The second exchange gives this thread its mode back.
    let mut exchange = || check(unsafe { (api.cuThreadExchangeStreamCaptureMode)(&mut mode) });
    exchange()?;
    let outcome = work();
    exchange().and(outcome)
}
