//! candle's CUDA storage. Both sides work in the device's primary context.

use candle_core::backend::BackendStorage;
use candle_core::cuda::CudaStorageSlice as Slice;
use candle_core::cuda::cudarc::driver::{DevicePtr, DevicePtrMut, SyncOnDrop};
use candle_core::{CudaStorage, DType, Error, Result, Storage};
use gemcut::Device;
use gemcut::host::Stream;

use crate::call::{Memory, for_dtype, of_dtype};

impl Memory for CudaStorage {
    type Guard<'a> = SyncOnDrop<'a>;

    fn place(&self) -> Result<(Device, Stream)> {
        let stream = self.device.cuda_stream();
        let device = Device::named(&format!("nvidia:{}", stream.context().ordinal())).map_err(Error::wrap)?;
        Ok((device, Stream(stream.cu_stream().cast())))
    }

    fn allocate(&self, dtype: DType, count: usize) -> Result<Self> {
        // SAFETY: the op writes all of an output before anything reads it.
        let slice = unsafe { of_dtype!(dtype, Slice(self.device.alloc(count)?)) }?;
        Ok(Self { slice, device: self.device.clone() })
    }

    fn read(&self) -> Result<(*mut u8, usize, SyncOnDrop<'_>)> {
        let ((address, guard), count) =
            for_dtype!(&self.slice, Slice(slice) => (slice.device_ptr(slice.stream()), slice.len()), self.dtype())?;
        Ok((address as *mut u8, count, guard))
    }

    fn write(&mut self) -> Result<(*mut u8, SyncOnDrop<'_>)> {
        let dtype = self.dtype();
        let (address, guard) =
            for_dtype!(&mut self.slice, Slice(slice) => slice.device_ptr_mut(&self.device.cuda_stream()), dtype)?;
        Ok((address as *mut u8, guard))
    }

    fn into_storage(self) -> Storage {
        Storage::Cuda(self)
    }
}
