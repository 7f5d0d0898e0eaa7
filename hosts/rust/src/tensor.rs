//! An owned, immutable tensor.

use std::fmt;
use std::sync::Arc;

use gemcut_runtime::{Buffer, Dims, Layout, View, Walk, host_memory, wrap_dim};

use gemcut_runtime::{DType, Device, Element, Error, Result};

/// An immutable tensor on a device. Clones and views share its memory.
#[derive(Clone)]
pub struct Tensor {
    buffer: Arc<Buffer>,
    layout: Layout,
}

impl Tensor {
    /// A copy of `values`, which are in row-major order.
    pub fn from_slice<T: Element>(values: &[T], shape: &[usize], device: Device) -> Result<Self> {
        // SAFETY: elements have no padding.
        let bytes = unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) };
        Self::from_bytes(bytes, T::DTYPE, shape, device)
    }

    /// A copy of `bytes`, which hold elements in row-major order and this machine's byte order.
    pub fn from_bytes(bytes: &[u8], dtype: DType, shape: &[usize], device: Device) -> Result<Self> {
        let layout = Layout::contiguous("shape", dtype, shape)?;
        if bytes.len() != layout.extent().len() {
            let given = bytes.len() as f64 / dtype.size() as f64;
            return Err(Error::invalid(
                "shape",
                format!("{shape:?} needs {} elements, but {given} were given", layout.numel()),
            ));
        }
        let buffer = match dtype {
            DType::Bool => Buffer::from_bytes(device, &bytes.iter().map(|&byte| byte.min(1)).collect::<Vec<_>>())?,
            _ => Buffer::from_bytes(device, bytes)?,
        };
        Ok(Self { buffer: Arc::new(buffer), layout })
    }

    /// For an op to fill before anything reads it.
    pub(crate) fn unwritten(layout: &Layout, device: Device) -> Result<Self> {
        if !layout.is_dense() {
            return Err(Error::invalid(
                "out",
                format!("must be laid out densely by the op, got strides {:?}", layout.strides()),
            ));
        }
        Ok(Self { buffer: Arc::new(Buffer::new(device, layout.extent().len())?), layout: layout.clone() })
    }

    /// Where it is.
    pub fn device(&self) -> Device {
        self.buffer.device()
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    /// Its size in each dimension.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The elements between neighbours in each dimension.
    pub fn strides(&self) -> &[isize] {
        self.layout.strides()
    }

    /// Its description for the [`host`](crate::host) API. Nothing may write through it.
    pub fn view(&self) -> View<'_> {
        View::new(self.device(), self.buffer.data(), self.dtype(), self.shape(), self.strides())
    }

    /// A view with two dimensions swapped. Negative ones count from the end.
    pub fn transpose(&self, dim0: i64, dim1: i64) -> Result<Self> {
        let (a, b) = (wrap_dim("dim0", dim0, self.layout.rank())?, wrap_dim("dim1", dim1, self.layout.rank())?);
        let (mut shape, mut strides) = (Dims::from_slice(self.shape()), Dims::from_slice(self.strides()));
        shape.swap(a, b);
        strides.swap(a, b);
        self.viewed_as(&shape, &strides)
    }

    /// A view that repeats this tensor to `shape`, by the rules of broadcasting.
    pub fn expand(&self, shape: &[usize]) -> Result<Self> {
        if gemcut_runtime::broadcast_shapes(self.shape(), shape).as_deref() != Some(shape) {
            return Err(Error::invalid(
                "shape",
                format!("must be one that {:?} broadcasts to, got {shape:?}", self.shape()),
            ));
        }
        self.viewed_as(shape, &self.layout.broadcast_strides(self.layout.rank(), shape.len()))
    }

    fn viewed_as(&self, shape: &[usize], strides: &[isize]) -> Result<Self> {
        Ok(Self { buffer: self.buffer.clone(), layout: Layout::new("shape", self.dtype(), shape, strides)? })
    }

    fn stored(&self) -> Result<Vec<u8>> {
        // SAFETY: a buffer is dense, and is filled by a copy or by an op before its tensor is handed out.
        unsafe { self.buffer.read() }
    }

    /// This tensor on `device`, with the same strides.
    pub fn to_device(&self, device: Device) -> Result<Self> {
        if device == self.device() {
            return Ok(self.clone());
        }
        Ok(Self { buffer: Arc::new(Buffer::from_bytes(device, &self.stored()?)?), layout: self.layout.clone() })
    }

    /// Its elements in row-major order and this machine's byte order.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (mut stored, size) = (self.stored()?, self.dtype().size());
        if self.layout.is_contiguous() {
            stored.truncate(self.layout.extent().len());
            return Ok(stored);
        }
        let (mut bytes, walk) = (host_memory::vec(self.layout.numel() * size)?, Walk::row_major(&self.layout));
        for (position, element) in bytes.chunks_exact_mut(size).enumerate() {
            element.copy_from_slice(&stored[walk.offsets(position)[0] as usize * size..][..size]);
        }
        Ok(bytes)
    }

    /// Its elements in row-major order. `T` must be its dtype.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        if T::DTYPE != self.dtype() {
            return Err(Error::invalid("T", format!("must be the tensor's dtype, {}, got {}", self.dtype(), T::DTYPE)));
        }
        let (bytes, mut values) = (self.to_bytes()?, host_memory::vec::<T>(self.layout.numel())?);
        for (value, element) in values.iter_mut().zip(bytes.chunks_exact(size_of::<T>())) {
            // SAFETY: the chunk holds one element.
            *value = unsafe { T::read(element.as_ptr()) };
        }
        Ok(values)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} on {}", self.dtype(), self.shape(), self.device())
    }
}
