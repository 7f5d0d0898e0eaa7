//! candle's CPU storage.

use candle_core::backend::BackendStorage;
use candle_core::{CpuStorage, DType, Error, Result, Storage};
use gemcut::Device;
use gemcut::host::Stream;

use crate::call::{Memory, for_dtype, of_dtype};

impl Memory for CpuStorage {
    type Queue = ();
    type Guard<'a> = ();

    fn device_and_stream(&self) -> Result<(Device, Stream, ())> {
        Ok((Device::cpu().map_err(Error::wrap)?, Stream::DEFAULT, ()))
    }

    fn allocate(&self, dtype: DType, count: usize) -> Result<Self> {
        of_dtype!(dtype, Self(gemcut_runtime::host_memory::vec(count).map_err(Error::wrap)?))
    }

    fn read(&self, _: &()) -> Result<(*mut u8, usize, ())> {
        for_dtype!(self, Self(values) => (values.as_ptr().cast_mut().cast(), values.len(), ()), self.dtype())
    }

    fn write(&mut self, _: &()) -> Result<(*mut u8, ())> {
        for_dtype!(self, Self(values) => (values.as_mut_ptr().cast(), ()), self.dtype())
    }

    fn into_storage(self) -> Storage {
        Storage::Cpu(self)
    }
}
