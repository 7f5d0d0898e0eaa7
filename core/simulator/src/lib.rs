//! A simulated GPU. It compiles the very sources that real GPUs run with the system's C++ compiler, runs each
//! thread as a fiber, and checks every memory access, barrier and shuffle.
//!
//! It says nothing of speed, of memory ordering between blocks, or of a vendor's own instructions.

mod block;
mod compiler;
mod memory;
mod module;

use gemcut_runtime::{DeviceInfo, Driver, Error, ErrorKind, KernelHandle, Launch, Result};

use crate::module::Module;

/// A driver for simulated devices of any shape. They work in host memory.
pub struct Simulator(Vec<DeviceInfo>);

impl Simulator {
    /// Simulates `devices`, holding every launch to their limits.
    pub fn new(mut devices: Vec<DeviceInfo>) -> Self {
        for device in &mut devices {
            (device.simulated, device.shares_host_memory, device.runs_portable_kernels) = (true, true, true);
        }
        Self(devices)
    }

    fn device(&self, ordinal: usize) -> Result<&DeviceInfo> {
        self.0.get(ordinal).ok_or_else(|| Error::device(format!("there is no simulated device {ordinal}")))
    }
}

// SAFETY: memory is the host's, and a launch has finished when it returns.
unsafe impl Driver for Simulator {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        Ok(self.0.clone())
    }

    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        match self.device(device)?.memory {
            memory if bytes > memory => Err(Error::new(
                ErrorKind::OutOfMemory,
                format!("out of memory: {bytes} bytes is more than the device's {memory}"),
            )),
            _ => gemcut_runtime::host_memory::alloc(bytes),
        }
    }

    fn compiler(&self) -> Result<String> {
        compiler::identity()
    }

    fn compile(&self, _: &str, source: &str) -> Result<Vec<u8>> {
        compiler::compile(source)
    }

    unsafe fn load(&self, _: usize, binary: &[u8], entry: &str) -> Result<KernelHandle> {
        // SAFETY: the caller vouches that it is our compiler's.
        let module = unsafe { Module::load(binary, entry, block::HOOKS) }?;
        Ok(KernelHandle(Box::into_raw(Box::new(module)) as u64))
    }

    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the handle is a module that `load` leaked.
        let (module, device) = (unsafe { &*(launch.kernel.0 as *const Module) }, self.device(device)?);
        for (what, asked, limit) in [
            ("threads in a block", launch.threads as usize, device.max_threads),
            ("blocks", launch.blocks as usize, device.max_blocks),
            ("bytes of shared memory", module.shared_bytes(), device.shared_memory),
        ] {
            if asked > limit {
                return Err(Error::device(format!(
                    "the launch needs {asked} {what}, past the device's limit of {limit}"
                )));
            }
        }
        if let Some(stated) = launch.shared_memory.filter(|&stated| stated < module.shared_bytes()) {
            let used = module.shared_bytes();
            return Err(Error::device(format!("it has {used} bytes of shared memory, but its planner says {stated}")));
        }
        // SAFETY: the caller vouches for the spans, and the kernel is stopped before it touches anything else.
        unsafe { block::run_grid(module, launch, device.warp_size) }
    }
}
