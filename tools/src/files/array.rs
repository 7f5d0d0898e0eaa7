//! A tensor on the host, in this machine's byte order.

use gemcut::{DType, Device, Element, Scalar, Tensor};
use gemcut_runtime::{host_memory, with_element};

pub(crate) struct Array {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub column_major: bool,
    pub bytes: Bytes,
}

pub(crate) enum Bytes {
    Owned(Vec<u8>),
    /// A contiguous result in host memory, which may be too large to copy.
    Shared(Tensor),
}

impl Bytes {
    pub(super) fn encode(dtype: DType, values: impl ExactSizeIterator<Item = Scalar>) -> gemcut::Result<Self> {
        let mut bytes = host_memory::vec::<u8>(values.len() * dtype.size())?;
        for (value, to) in values.zip(bytes.chunks_exact_mut(dtype.size())) {
            // SAFETY: the chunk holds one element.
            with_element!(dtype, T => unsafe { to.as_mut_ptr().cast::<T>().write_unaligned(T::from_scalar(value)) });
        }
        Ok(Self::Owned(bytes))
    }
}

impl std::ops::Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Shared(tensor) => {
                let size = tensor.shape().iter().product::<usize>() * tensor.dtype().size();
                // SAFETY: `download` checked where and how it lies, and a tensor never changes.
                unsafe { std::slice::from_raw_parts(tensor.view().data, size) }
            }
        }
    }
}

impl Array {
    pub(crate) fn download(tensor: &Tensor) -> gemcut::Result<Self> {
        let layout = gemcut::host::Layout::new("out", tensor.dtype(), tensor.shape(), tensor.strides())?;
        let is_readable = tensor.device().info().shares_host_memory && layout.is_contiguous();
        let bytes = if is_readable { Bytes::Shared(tensor.clone()) } else { Bytes::Owned(tensor.to_bytes()?) };
        Ok(Self { dtype: tensor.dtype(), shape: tensor.shape().to_vec(), column_major: false, bytes })
    }

    pub(crate) fn upload(&self, device: Device) -> gemcut::Result<Tensor> {
        if !self.column_major {
            return Tensor::from_bytes(&self.bytes, self.dtype, &self.shape, device);
        }
        let reversed: Vec<_> = self.shape.iter().rev().copied().collect();
        let tensor = Tensor::from_bytes(&self.bytes, self.dtype, &reversed, device)?;
        (0..reversed.len() as i64 / 2).try_fold(tensor, |tensor, dim| tensor.transpose(dim, -1 - dim))
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    /// The element at `position` in memory order.
    pub(crate) fn at(&self, position: usize) -> Scalar {
        let element = &self.bytes[position * self.dtype.size()..][..self.dtype.size()];
        // SAFETY: the slice holds one element.
        with_element!(self.dtype, T => unsafe { T::read(element.as_ptr()) }.to_scalar())
    }

    pub(crate) fn convert(self, dtype: DType) -> gemcut::Result<Self> {
        if dtype == self.dtype {
            return Ok(self);
        }
        let bytes = Bytes::encode(dtype, (0..self.len()).map(|position| self.at(position)))?;
        Ok(Self { dtype, bytes, ..self })
    }
}
