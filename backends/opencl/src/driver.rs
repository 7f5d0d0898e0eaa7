//! Memory is shared virtual memory, and a stream is an in-order command queue.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use cl3::command_queue::{enqueue_nd_range_kernel, enqueue_svm_mem_cpy, enqueue_svm_mem_fill, finish};
use cl3::kernel::{CL_KERNEL_EXEC_INFO_SVM_PTRS, create_kernel, set_kernel_arg, set_kernel_exec_info};
use cl3::memory::{CL_MEM_READ_WRITE, svm_alloc, svm_free};
use cl3::program::{CL_PROGRAM_BUILD_LOG, build_program, create_program_with_il, get_program_build_info};
use cl3::types::cl_kernel;
use gemcut_plugin::{
    DeviceInfo, Direction, Driver, Error, ErrorKind, KernelHandle, Launch, Result, Span, Stream, Streams,
};
use parking_lot::Mutex;

use crate::compiler;
use crate::devices::{self, failure, open, queue};
use crate::streams::{Queues, submit};

pub(crate) struct OpenCl;

// SAFETY: each method does its work through the OpenCL call of that meaning.
unsafe impl Driver for OpenCl {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        Ok(devices::all()?.iter().map(|device| device.info.clone()).collect())
    }

    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        let alignment = devices::all()?[device].info.alignment as u32;
        // SAFETY: the context is open.
        let data = unsafe { svm_alloc(open(device)?.context, CL_MEM_READ_WRITE, bytes, alignment) };
        data.map(<*mut _>::cast)
            .map_err(|_| Error::new(ErrorKind::OutOfMemory, format!("out of memory for {bytes} bytes")))
    }

    unsafe fn free(&self, device: usize, data: *mut u8, _: usize) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { svm_free(open(device)?.context, data.cast()) }.map_err(failure)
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
        // SAFETY: passed on from the caller, and a copy that uses the host's memory is waited for.
        unsafe {
            self.copy_async(device, direction, to, from, bytes, stream)?;
            if direction == Direction::WithinDevice { Ok(()) } else { self.synchronize(device, stream) }
        }
    }

    unsafe fn copy_async(
        &self,
        device: usize,
        _: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        let queue = queue(device, stream)?;
        // SAFETY: passed on from the caller.
        let copy = || unsafe { enqueue_svm_mem_cpy(queue, 0, to.cast(), from.cast(), bytes, 0, null()) };
        if bytes == 0 { Ok(()) } else { submit(queue, copy) }
    }

    unsafe fn memset(&self, device: usize, to: *mut u8, value: u8, bytes: usize, stream: Stream) -> Result<()> {
        let queue = queue(device, stream)?;
        // SAFETY: passed on from the caller. The pattern is copied before the call returns.
        let fill = || unsafe { enqueue_svm_mem_fill(queue, to.cast(), (&raw const value).cast(), 1, bytes, 0, null()) };
        if bytes == 0 { Ok(()) } else { submit(queue, fill) }
    }

    fn streams(&self) -> Option<&dyn Streams> {
        Some(&Queues)
    }

    unsafe fn synchronize(&self, device: usize, stream: Stream) -> Result<()> {
        finish(queue(device, stream)?).map_err(failure)
    }

    fn compiler(&self) -> Result<String> {
        compiler::identity()
    }

    fn compile_entry(&self, architecture: &str, source: &str, entry: &str, threads: usize) -> Result<Vec<u8>> {
        compiler::compile(architecture, source, entry, threads)
    }

    unsafe fn load(&self, device: usize, binary: &[u8], entry: &str) -> Result<KernelHandle> {
        let (found, program) =
            (&devices::all()?[device], create_program_with_il(open(device)?.context, binary).map_err(failure)?);
        let options = if found.rounds_correctly { c"-cl-fp32-correctly-rounded-divide-sqrt" } else { c"" };
        build_program(program, &[found.id], options, None, null_mut()).map_err(|code| {
            let log =
                get_program_build_info(program, found.id, CL_PROGRAM_BUILD_LOG).map(String::from).unwrap_or_default();
            Error::new(ErrorKind::Compile, format!("{}: {log:.4000}", failure(code)))
        })?;
        let entry = CString::new(entry).map_err(|error| Error::device(error.to_string()))?;
        let kernel = create_kernel(program, &entry).map_err(failure)?;
        // A kernel holds its arguments until it is queued, so one thread uses it at a time.
        Ok(KernelHandle(Box::into_raw(Box::new(Mutex::new(kernel))) as u64))
    }

    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        // The runtime cannot see the pointers inside a struct.
        let first_byte = |span: &Span| {
            let pointer = usize::from_ne_bytes(*launch.params[span.at as usize..].first_chunk()?);
            (pointer != 0 && span.start < span.end).then(|| pointer.wrapping_add_signed(span.start as isize))
        };
        let (pointers, queue) =
            (Vec::from_iter(launch.spans.iter().filter_map(first_byte)), queue(device, launch.stream)?);
        let [all, block] = [launch.blocks as usize * launch.threads as usize, launch.threads as usize];
        // SAFETY: the handle is the box that `load` leaked, and the caller vouches for the parameters.
        unsafe {
            let kernel = (*(launch.kernel.0 as *const Mutex<cl_kernel>)).lock();
            set_kernel_arg(*kernel, 0, launch.params.len(), launch.params.as_ptr().cast()).map_err(failure)?;
            if !pointers.is_empty() {
                let (bytes, list) = (size_of_val(&*pointers), pointers.as_ptr().cast());
                set_kernel_exec_info(*kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, bytes, list).map_err(failure)?;
            }
            submit(queue, || enqueue_nd_range_kernel(queue, *kernel, 1, null(), &all, &block, 0, null()))
        }
    }
}
