//! DLPack's description of a tensor, for the C and Python hosts.

use gemcut_runtime::{Dims, Layout, MAX_RANK, View};

use gemcut_runtime::{DType, Device, Error, ErrorKind, Result};

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
const ROCM: i32 = 10;
const ROCM_HOST: i32 = 11;
/// For memory that DLPack has no name for, such as a plugin's.
const EXTENSION: i32 = 12;
const CUDA_MANAGED: i32 = 13;

/// `DLDevice`: a kind of memory, and an ordinal.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDevice(pub i32, pub i32);

impl DLDevice {
    /// Ordinary host memory.
    pub const HOST: Self = Self(CPU, 0);

    /// Where the memory of `device` is.
    pub fn of(device: Device) -> Self {
        match device.info().shares_host_memory {
            true => Self::HOST,
            false => Self(device.info().dlpack_type.unwrap_or(EXTENSION), device.ordinal() as i32),
        }
    }

    /// Whether the host can read it.
    pub fn is_host(self) -> bool {
        matches!(self.0, CPU | CUDA_HOST | ROCM_HOST)
    }

    /// Whether another library could tell what it is.
    pub fn is_named(self) -> bool {
        self.0 != EXTENSION
    }

    /// The device that owns it, which for host memory is `cpu`.
    pub fn device(self) -> Result<Device> {
        let Self(kind, ordinal) = self;
        match usize::try_from(ordinal) {
            _ if self.is_host() => Device::cpu(),
            Ok(ordinal) if self.is_named() => {
                Device::at_dlpack(if kind == CUDA_MANAGED { CUDA } else { kind }, ordinal)
            }
            _ => {
                let problem = format!("there is no backend for device {ordinal} of DLPack device type {kind}");
                Err(Error::new(ErrorKind::NotFound, problem))
            }
        }
    }

    /// The number by which Python's `__dlpack__` knows its default stream, if it has one.
    pub fn default_stream(self) -> Option<i32> {
        match self.0 {
            CUDA | CUDA_MANAGED => Some(1),
            ROCM => Some(0),
            _ => None,
        }
    }

    /// Whether `device` can work on it.
    pub fn suits(self, device: Device) -> bool {
        let own = Self::of(device);
        self == own || (self.is_host() && own.is_host()) || (self.0, own) == (CUDA_MANAGED, Self(CUDA, self.1))
    }
}

/// `DLDataType`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct TypeCode {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

impl TypeCode {
    /// DLPack's name for `dtype`.
    pub fn of(dtype: DType) -> Self {
        let code = match dtype {
            DType::U8 => 1,
            DType::BF16 => 4,
            DType::Bool => 6,
            _ if dtype.is_float() => 2,
            _ => 0,
        };
        Self { code, bits: 8 * dtype.size() as u8, lanes: 1 }
    }

    /// The dtype that it stands for. Errors call its owner `name`.
    pub fn dtype(self, name: &str) -> Result<DType> {
        DType::ALL.iter().copied().find(|&dtype| Self::of(dtype) == self).ok_or_else(|| {
            let Self { code, bits, lanes } = self;
            let given = format!("DLPack's code {code} with {bits} bits and {lanes} lanes");
            Error::invalid(name, format!("must be f64, f32, f16, bf16, i64, i32, i16, i8, u8 or bool, got {given}"))
        })
    }
}

/// `DLTensor`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Descriptor {
    pub data: *mut u8,
    pub device: DLDevice,
    pub ndim: i32,
    pub dtype: TypeCode,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

impl Descriptor {
    /// It points to the view's own shape and strides. With no elements it has no data, as DLPack asks.
    pub fn of(view: View<'_>) -> Self {
        Self {
            data: if view.shape.contains(&0) { std::ptr::null_mut() } else { view.data },
            device: DLDevice::of(view.device),
            ndim: view.shape.len() as i32,
            dtype: TypeCode::of(view.dtype),
            shape: view.shape.as_ptr().cast(),
            strides: view.strides.as_ptr().cast(),
            byte_offset: 0,
        }
    }

    /// Checks it, and copies its shape and strides. Errors call it `name`.
    ///
    /// # Safety
    /// `shape` and `strides` are each null or hold `ndim` numbers.
    pub unsafe fn read(&self, name: &str) -> Result<Described> {
        let wrong = |problem: String| Error::invalid(name, problem);
        let rank = usize::try_from(self.ndim).ok().filter(|&rank| rank <= MAX_RANK);
        let rank = rank.ok_or_else(|| wrong(format!("may have 0 to {MAX_RANK} dimensions, got {}", self.ndim)))?;
        if rank > 0 && self.shape.is_null() {
            return Err(wrong("has dimensions, but its shape is null".into()));
        }
        // SAFETY: the caller vouches for both lists, and neither is read if it is null.
        let numbers = |list: *const i64| (0..rank).map(move |dim| unsafe { list.add(dim).read_unaligned() });
        let size = |size| usize::try_from(size).map_err(|_| wrong(format!("has the negative size {size}")));
        let (dtype, shape) = (self.dtype.dtype(name)?, numbers(self.shape).map(size).collect::<Result<Dims>>()?);
        let layout = match self.strides.is_null() {
            true => Layout::contiguous(name, dtype, &shape)?,
            false => {
                let strides: Dims<isize> = numbers(self.strides).map(|stride| stride as isize).collect();
                Layout::new(name, dtype, &shape, &strides)?
            }
        };
        // An offset must not hide that there is no data.
        let offset = if self.data.is_null() { 0 } else { self.byte_offset as usize };
        match self.data.addr().checked_add(offset) {
            Some(_) => Ok(Described { data: self.data.wrapping_add(offset), layout }),
            None => Err(wrong(format!("has the byte offset {offset}, which is past the end of memory"))),
        }
    }
}

/// A [`Descriptor`] that has been checked.
#[derive(Debug)]
pub struct Described {
    data: *mut u8,
    layout: Layout,
}

impl Described {
    /// The tensor, taken to be on `device`.
    pub fn view(&self, device: Device) -> View<'_> {
        View::new(device, self.data, self.layout.dtype(), self.layout.shape(), self.layout.strides())
    }
}
