//! DLPack 1.0, and the older capsule without a version, in both directions.

use std::ffi::{CStr, c_void};

use gemcut::dlpack::{DLDevice, Described, Descriptor};
use gemcut::host::{Value, View};
use gemcut::{Device, Tensor};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;

const VERSIONED: &CStr = c"dltensor_versioned";
const LEGACY: &CStr = c"dltensor";
/// The flag of a tensor that its consumer has to itself.
const IS_COPIED: u64 = 1 << 1;

#[repr(C)]
struct Legacy {
    tensor: Descriptor,
    owner: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Legacy)>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    owner: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Versioned)>,
    flags: u64,
    tensor: Descriptor,
}

/// Another library's array. The capsule is left unconsumed, so it keeps the memory alive and frees it itself.
pub(crate) struct Borrowed<'py> {
    _capsule: Bound<'py, PyAny>,
    tensor: Described,
    /// `None` for host memory.
    pub gpu: Option<Device>,
}

impl<'py> Borrowed<'py> {
    pub(crate) fn new(name: &str, array: &Bound<'py, PyAny>) -> PyResult<Self> {
        if !array.hasattr("__dlpack__")? {
            return Err(PyTypeError::new_err(format!(
                "`{name}` must be a NumPy or other DLPack array, got {}",
                array.get_type().name()?
            )));
        }
        let (options, (kind, ordinal)) =
            (PyDict::new(array.py()), array.call_method0("__dlpack_device__")?.extract::<(i32, i32)>()?);
        let dl_device = DLDevice(kind, ordinal);
        let gpu = (!dl_device.is_host()).then(|| dl_device.device()).transpose();
        let gpu = gpu.map_err(|error| crate::errors::to_python(error.context(format_args!("`{name}`"))))?;
        if let Some(stream) = dl_device.default_stream() {
            options.set_item("stream", stream)?;
        }
        let modern = options.copy()?;
        modern.set_item("max_version", (1, 0))?;
        let capsule = match array.call_method("__dlpack__", (), Some(&modern)) {
            Err(error) if error.is_instance_of::<PyTypeError>(array.py()) => {
                array.call_method("__dlpack__", (), Some(&options))?
            }
            outcome => outcome?,
        };

        // SAFETY: a capsule with either name holds that struct, which lives as long as the capsule.
        unsafe {
            let held = |name: &CStr| {
                (ffi::PyCapsule_IsValid(capsule.as_ptr(), name.as_ptr()) == 1)
                    .then(|| ffi::PyCapsule_GetPointer(capsule.as_ptr(), name.as_ptr()))
            };
            let tensor = match (held(VERSIONED).map(|held| &*held.cast::<Versioned>()), held(LEGACY)) {
                (Some(held), _) if held.version[0] == 1 => &held.tensor,
                (_, Some(held)) => &(*held.cast::<Legacy>()).tensor,
                _ => return Err(PyBufferError::new_err(format!("`{name}` did not give a DLPack 1 capsule"))),
            };
            tensor.dtype.dtype(name).map_err(|error| PyTypeError::new_err(error.to_string()))?;
            Ok(Self { tensor: tensor.read(name).map_err(crate::errors::to_python)?, _capsule: capsule, gpu })
        }
    }

    pub(crate) fn view(&self, device: Device) -> View<'_> {
        self.tensor.view(device)
    }
}

/// A finished result, which any library's `from_dlpack` takes without a copy.
#[pyclass(frozen, module = "gemcut._native")]
pub(crate) struct Array(pub Tensor);

trait Managed: Sized {
    const NAME: &CStr;
    fn owner(&self) -> *mut c_void;
}

impl Managed for Legacy {
    const NAME: &CStr = LEGACY;
    fn owner(&self) -> *mut c_void {
        self.owner
    }
}

impl Managed for Versioned {
    const NAME: &CStr = VERSIONED;
    fn owner(&self) -> *mut c_void {
        self.owner
    }
}

unsafe extern "C" fn delete<M: Managed>(managed: *mut M) {
    // SAFETY: both boxes were made in `__dlpack__`, and DLPack calls this once.
    unsafe { drop(Box::from_raw(Box::from_raw(managed).owner().cast::<Tensor>())) }
}

fn capsule<M: Managed>(py: Python<'_>, managed: M) -> PyResult<Bound<'_, PyAny>> {
    unsafe extern "C" fn destroy<M: Managed>(capsule: *mut ffi::PyObject) {
        // SAFETY: a consumer renames the capsule when it takes the struct over, so under its first name it is ours.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
                delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast());
            }
        }
    }
    // SAFETY: the name is static, and the destructor matches the box.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyCapsule_New(Box::into_raw(Box::new(managed)).cast(), M::NAME.as_ptr(), Some(destroy::<M>)),
        )
    }
}

/// A copy of `tensor` on `device`, which may be its own.
fn copy_to(tensor: &Tensor, device: Device) -> gemcut::Result<Tensor> {
    if device != tensor.device() {
        return tensor.to_device(device);
    }
    // SAFETY: a tensor's view is valid.
    let mut outputs =
        unsafe { gemcut::host::call(gemcut::host::op("clone")?, device, &[Value::Tensor(tensor.view())]) }?;
    Ok(outputs.remove(0))
}

/// The device whose memory is just what `dl_device` names.
fn device_at(dl_device: DLDevice) -> PyResult<Device> {
    let DLDevice(kind, ordinal) = dl_device;
    let found = dl_device.device().ok().filter(|&device| DLDevice::of(device) == dl_device);
    found.ok_or_else(|| {
        PyBufferError::new_err(format!("a result cannot be copied to DLPack's device ({kind}, {ordinal})"))
    })
}

#[pymethods]
impl Array {
    fn __dlpack_device__(&self) -> PyResult<(i32, i32)> {
        let device = self.0.device();
        match DLDevice::of(device) {
            dl_device if dl_device.is_named() => Ok((dl_device.0, dl_device.1)),
            _ => Err(PyBufferError::new_err(format!("DLPack has no name for the memory of {device}"))),
        }
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // The work has finished, so no stream needs to wait for it.
        let _ = stream;
        let (kind, ordinal) = dl_device.map_or_else(|| self.__dlpack_device__(), Ok)?;
        let moves = DLDevice(kind, ordinal) != DLDevice::of(self.0.device());
        if moves && copy == Some(false) {
            return Err(PyBufferError::new_err("the result is on another device, and `copy=False` forbids a copy"));
        }
        let (owner, flags) = if moves || copy == Some(true) {
            let device = device_at(DLDevice(kind, ordinal))?;
            let copied = py.detach(|| crate::fork::without_fork(|| copy_to(&self.0, device)));
            (Box::new(copied.map_err(crate::errors::to_python)?), IS_COPIED)
        } else {
            (Box::new(self.0.clone()), 0)
        };
        let tensor = Descriptor::of(owner.view());
        let owner = Box::into_raw(owner).cast();
        match max_version {
            Some((1.., _)) => capsule(py, Versioned { version: [1, 0], owner, deleter: Some(delete), flags, tensor }),
            _ => capsule(py, Legacy { tensor, owner, deleter: Some(delete) }),
        }
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.0.dtype().name()
    }

    fn __repr__(&self) -> String {
        format!("<gemcut array {:?}>", self.0)
    }
}
