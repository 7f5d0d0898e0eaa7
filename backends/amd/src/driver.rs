//! The driver, on the HIP runtime.

use std::ffi::{CStr, CString, c_int, c_uint, c_void};
use std::ptr::null_mut;

use gemcut_runtime::{
    DeviceInfo, Direction, Driver, Error, Event, Graphs, KernelHandle, Launch, Result, Stream, Streams,
};

use crate::graphs::HipGraphs;
use crate::hip::{self, Handle, Runtime};
use crate::hiprtc;
use crate::runtime::{check, on, runtime};

/// The dispatch key of its memory, which ROCm shares with CUDA, and `kDLROCM`.
const MEMORY_KIND: (&str, i32) = ("CUDA", 10);

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

fn describe_device(hip: &Runtime, ordinal: c_int) -> Result<DeviceInfo> {
    let number = |attribute| {
        let mut value = 0;
        // SAFETY: the pointer is valid.
        check(unsafe { (hip.hipDeviceGetAttribute)(&mut value, attribute, ordinal) }).map(|()| value as usize)
    };
    let (mut name, mut properties, mut memory) = ([0u8; 256], [0u64; hip::PROPERTIES_BYTES as usize / 8], 0);
    // SAFETY: each buffer is as large as its call is told or known to need.
    unsafe {
        check((hip.hipDeviceGetName)(name.as_mut_ptr().cast(), name.len() as c_int - 1, ordinal))?;
        check((hip.hipGetDevicePropertiesR0600)(properties.as_mut_ptr().cast(), ordinal))?;
        check((hip.hipDeviceTotalMem)(&mut memory, ordinal))?;
    }
    let properties: Vec<u8> = properties.iter().flat_map(|word| word.to_ne_bytes()).collect();
    // As in "gfx90a:sramecc+:xnack-". Code that is compiled without the features runs with any setting of them.
    let target = text(&properties[hip::ARCHITECTURE_AT as usize..]);
    let mut info = DeviceInfo::new(text(&name), target.split(':').next().unwrap_or_default());
    info.memory = memory;
    info.units = number(hip::UNITS)?;
    info.warp_size = number(hip::WARP_SIZE)?;
    info.max_threads = number(hip::MAX_THREADS)?;
    info.shared_memory = number(hip::SHARED_MEMORY)?;
    // HIP counts a grid in threads, with 32 bits.
    info.max_blocks = u32::MAX as usize / info.max_threads.max(1);
    (info.runs_portable_kernels, info.can_trap, info.alignment) = (true, true, 256);
    (info.dispatch_key, info.dlpack_type) = (Some(MEMORY_KIND.0.into()), Some(MEMORY_KIND.1));
    Ok(info)
}

pub(crate) struct Hip;

// SAFETY: each method is the HIP call of the same meaning, made with the device current.
unsafe impl Driver for Hip {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        let (hip, mut count) = (runtime()?, 0);
        // SAFETY: the pointer is valid.
        unsafe {
            check((hip.hipInit)(0))?;
            check((hip.hipGetDeviceCount)(&mut count))?;
        }
        (0..count).map(|ordinal| describe_device(hip, ordinal)).collect()
    }

    fn memory_kind(&self) -> Option<(&'static str, i32)> {
        Some(MEMORY_KIND)
    }

    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        let mut data = null_mut();
        // SAFETY: the pointer is valid.
        on(device, |hip| check(unsafe { (hip.hipMalloc)(&mut data, bytes) }))
            .map_err(|error| error.context(format_args!("cannot allocate {bytes} bytes")))?;
        Ok(data.cast())
    }

    unsafe fn free(&self, device: usize, data: *mut u8, _: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        on(device, |hip| check(unsafe { (hip.hipFree)(data.cast()) }))
    }

    unsafe fn copy(
        &self,
        device: usize,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: passed on from the caller. The wait makes any host memory safe to copy.
        unsafe {
            self.copy_async(device, direction, to, from, bytes, stream)?;
            if direction == Direction::WithinDevice { Ok(()) } else { self.synchronize(device, stream) }
        }
    }

    unsafe fn copy_async(
        &self,
        device: usize,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        let kind = match direction {
            Direction::HostToDevice => hip::HOST_TO_DEVICE,
            Direction::DeviceToHost => hip::DEVICE_TO_HOST,
            Direction::WithinDevice => hip::DEVICE_TO_DEVICE,
        };
        // SAFETY: passed on from the caller.
        on(device, |hip| check(unsafe { (hip.hipMemcpyAsync)(to.cast(), from.cast(), bytes, kind, stream.0) }))
    }

    unsafe fn copy_peer(
        &self,
        device: usize,
        to: *mut u8,
        _: usize,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: passed on from the caller. HIP finds each side's device from its address.
        unsafe { self.copy_async(device, Direction::WithinDevice, to, from, bytes, stream) }
    }

    unsafe fn memset(&self, device: usize, to: *mut u8, value: u8, bytes: usize, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        on(device, |hip| check(unsafe { (hip.hipMemsetAsync)(to.cast(), value.into(), bytes, stream.0) }))
    }

    fn alloc_pinned(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        let mut data = null_mut();
        // SAFETY: the pointer is valid.
        on(device, |hip| check(unsafe { (hip.hipHostMalloc)(&mut data, bytes, hip::PORTABLE as c_uint) }))?;
        Ok(data.cast())
    }

    unsafe fn free_pinned(&self, device: usize, data: *mut u8, _: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        on(device, |hip| check(unsafe { (hip.hipHostFree)(data.cast()) }))
    }

    fn free_memory(&self, device: usize) -> Result<Option<usize>> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are valid.
        on(device, |hip| check(unsafe { (hip.hipMemGetInfo)(&mut free, &mut total) }))?;
        Ok(Some(free))
    }

    fn streams(&self) -> Option<&dyn Streams> {
        Some(self)
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        HipGraphs::find()
    }

    unsafe fn synchronize(&self, device: usize, stream: Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        on(device, |hip| check(unsafe { (hip.hipStreamSynchronize)(stream.0) }))
    }

    unsafe fn record(&self, device: usize, stream: Stream) -> Result<Event> {
        let event = self.create_event(device, true)?;
        // SAFETY: the caller vouches for the stream, and the event is new.
        unsafe { self.record_event(device, event, stream).inspect_err(|_| _ = self.destroy_event(device, event)) }?;
        Ok(event)
    }

    unsafe fn elapsed(&self, device: usize, start: Event, end: Event) -> Result<f64> {
        // SAFETY: the caller vouches for the events, and gives them up.
        unsafe {
            let seconds = self.synchronize_event(device, end).and_then(|()| self.seconds_between(device, start, end));
            let released = self.destroy_event(device, start).and(self.destroy_event(device, end));
            seconds.and_then(|seconds| released.map(|()| seconds))
        }
    }

    fn compiler(&self) -> Result<String> {
        hiprtc::identity()
    }

    fn compile(&self, architecture: &str, source: &str) -> Result<Vec<u8>> {
        Ok(hiprtc::compile(architecture, source)?.binary)
    }

    unsafe fn load(&self, device: usize, binary: &[u8], entry: &str) -> Result<KernelHandle> {
        let entry = CString::new(entry).map_err(|_| Error::device("a kernel's name holds a NUL"))?;
        // HIP may read the image as late as the first launch, and a kernel is never unloaded.
        let (image, mut module, mut function) = (binary.to_vec().leak(), null_mut(), null_mut());
        // SAFETY: the caller vouches for the binary, and the name outlives the call.
        on(device, |hip| unsafe {
            check((hip.hipModuleLoadData)(&mut module, image.as_ptr().cast()))?;
            check((hip.hipModuleGetFunction)(&mut function, module, entry.as_ptr()))
        })?;
        Ok(KernelHandle(function as u64))
    }

    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        let Launch { kernel, blocks, threads, stream, .. } = *launch;
        let mut params = launch.params.as_ptr().cast::<c_void>().cast_mut();
        on(device, |hip| {
            // SAFETY: passed on from the caller. HIP copies the parameters before it returns.
            check(unsafe {
                (hip.hipModuleLaunchKernel)(
                    kernel.0 as Handle,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    0,
                    stream.0,
                    &mut params,
                    null_mut(),
                )
            })
        })
    }
}
