//! candle's CUDA storage. Both sides work in the device's primary context.

use std::sync::Arc;

use candle_core::backend::BackendStorage;
use candle_core::cuda::CudaStorageSlice as Slice;
use candle_core::cuda::cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop};
use candle_core::{CudaStorage, DType, Error, Result, Storage};
use gemcut::Device;
use gemcut::host::Stream;

use crate::call::{Memory, for_dtype, of_dtype};

/// `kDLCUDA`.
const DLPACK_CUDA: i32 = 2;

impl Memory for CudaStorage {
    type Queue = Arc<CudaStream>;
    type Guard<'a> = SyncOnDrop<'a>;

    fn device_and_stream(&self) -> Result<(Device, Stream, Self::Queue)> {
        let stream = self.device.cuda_stream();
        let device = Device::at_dlpack(DLPACK_CUDA, stream.context().ordinal()).map_err(Error::wrap)?;
        Ok((device, Stream(stream.cu_stream().cast()), stream))
    }

    fn allocate(&self, dtype: DType, count: usize) -> Result<Self> {
        // SAFETY: the op writes all of an output before anything reads it. CUDA may refuse to allocate nothing.
        let slice = unsafe { of_dtype!(dtype, Slice(self.device.alloc(count.max(1))?)) }?;
        Ok(Self { slice, device: self.device.clone() })
    }

    fn read<'a>(&'a self, queue: &'a Self::Queue) -> Result<(*mut u8, usize, SyncOnDrop<'a>)> {
        let ((address, guard), count) =
            for_dtype!(&self.slice, Slice(slice) => (slice.device_ptr(queue), slice.len()), self.dtype())?;
        Ok((address as *mut u8, count, guard))
    }

    fn write<'a>(&'a mut self, queue: &'a Self::Queue) -> Result<(*mut u8, SyncOnDrop<'a>)> {
        let dtype = self.dtype();
        let (address, guard) = for_dtype!(&mut self.slice, Slice(slice) => slice.device_ptr_mut(queue), dtype)?;
        Ok((address as *mut u8, guard))
    }

    fn into_storage(self) -> Storage {
        Storage::Cuda(self)
    }
}
