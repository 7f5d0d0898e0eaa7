//! Tensors in files.

mod npy;
mod safetensors;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gemcut::{DType, Device, Element, Scalar, Tensor};
use gemcut_runtime::{host_memory, with_element};

use crate::failure::{Failure, Outcome};

/// A tensor on the host, in this machine's byte order.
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
    pub(crate) fn download(tensor: &Tensor) -> Outcome<Self> {
        let layout = gemcut::host::Layout::new("out", tensor.dtype(), tensor.shape(), tensor.strides())?;
        let is_readable = tensor.device().info().shares_host_memory && layout.is_contiguous();
        let bytes = if is_readable { Bytes::Shared(tensor.clone()) } else { Bytes::Owned(tensor.to_bytes()?) };
        Ok(Self { dtype: tensor.dtype(), shape: tensor.shape().to_vec(), column_major: false, bytes })
    }

    pub(crate) fn upload(&self, device: Device) -> Outcome<Tensor> {
        if !self.column_major {
            return Ok(Tensor::from_bytes(&self.bytes, self.dtype, &self.shape, device)?);
        }
        let reversed: Vec<_> = self.shape.iter().rev().copied().collect();
        let tensor = Tensor::from_bytes(&self.bytes, self.dtype, &reversed, device)?;
        Ok((0..reversed.len() as i64 / 2).try_fold(tensor, |tensor, dim| tensor.transpose(dim, -1 - dim))?)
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

    pub(crate) fn convert(self, dtype: DType) -> Outcome<Self> {
        if dtype == self.dtype {
            return Ok(self);
        }
        let mut bytes = host_memory::vec::<u8>(self.len() * dtype.size())?;
        for (position, to) in bytes.chunks_exact_mut(dtype.size()).enumerate() {
            // SAFETY: the chunk holds one element.
            with_element!(dtype, T => unsafe { to.as_mut_ptr().cast::<T>().write_unaligned(T::from_scalar(self.at(position))) });
        }
        Ok(Self { dtype, bytes: Bytes::Owned(bytes), ..self })
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Npy,
    Safetensors,
}

impl Format {
    pub(crate) fn of(path: &Path) -> Outcome<Self> {
        match path.extension().map(|ending| ending.to_ascii_lowercase()) {
            Some(ending) if ending == "npy" => Ok(Self::Npy),
            Some(ending) if ending == "safetensors" => Ok(Self::Safetensors),
            _ => Err(Failure::usage(format!("{}: the name must end in .npy or .safetensors", path.display()))),
        }
    }

    /// Says now, before any work, if this format cannot hold such outputs.
    pub(crate) fn check(self, dtypes: &[DType]) -> Outcome {
        match (self, dtypes) {
            (Self::Npy, [DType::BF16]) => Err(Failure::usage(".npy has no bf16; write to a .safetensors file")),
            (Self::Npy, [_, _, ..]) => Err(Failure::usage("the op has several outputs; write to a .safetensors file")),
            _ => Ok(()),
        }
    }

    pub(crate) fn write(self, path: &Path, arrays: &[(&str, Array)]) -> Outcome {
        let header = match self {
            Self::Npy => arrays.iter().flat_map(|(_, array)| npy::header(array)).collect(),
            Self::Safetensors => safetensors::header(arrays).map_err(|problem| Failure::in_file(path, problem))?,
        };
        replace(
            path,
            &[&header[..]].into_iter().chain(arrays.iter().map(|(_, array)| &array.bytes[..])).collect::<Vec<_>>(),
        )
    }
}

/// The tensors in `FILE`, or the one in `FILE:NAME`. One of several comes with its name, and only if it is in `wanted`.
pub(crate) fn read(argument: &Path, wanted: &[&str]) -> Outcome<Vec<(Option<String>, Array)>> {
    let picked = argument.to_str().filter(|_| !argument.exists()).and_then(|text| text.split_once(".safetensors:"));
    let (path, name) = picked
        .map_or((argument.to_owned(), None), |(stem, name)| (PathBuf::from(format!("{stem}.safetensors")), Some(name)));
    let format = Format::of(&path)?;
    // Opening a pipe would wait for its writer.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(Failure::in_file(&path, "it is not a regular file"));
    }
    let arrays = std::fs::File::open(&path).map_err(|error| error.to_string()).and_then(|mut file| match format {
        Format::Npy => Ok(vec![(None, npy::read(&mut file)?)]),
        Format::Safetensors => safetensors::read(&mut file, name, wanted),
    });
    arrays.map_err(|problem| Failure::in_file(&path, problem))
}

/// The next `count` bytes, refused before any allocation if the file does not have them.
fn read_exactly(file: &mut std::fs::File, count: u64, what: &str) -> Result<Vec<u8>, String> {
    use std::io::{Read, Seek};
    let text = |error: std::io::Error| error.to_string();
    let left = file.metadata().map_err(text)?.len().saturating_sub(file.stream_position().map_err(text)?);
    if count > left {
        return Err(format!("the file is truncated: {what} needs {count} bytes, but {left} are left"));
    }
    let mut bytes = host_memory::vec(count as usize).map_err(|error| error.to_string())?;
    file.read_exact(&mut bytes).map_err(text)?;
    Ok(bytes)
}

/// Writes beside `path` and renames, so that a failure leaves what was there. A link is followed, and the mode kept.
pub(crate) fn replace(path: &Path, parts: &[&[u8]]) -> Outcome {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || -> std::io::Result<()> {
        let existing = target.metadata().ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(std::io::Error::other("it is not a regular file"));
        }
        let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        folder.metadata()?;
        let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        existing.map_or(Ok(()), |existing| file.as_file().set_permissions(existing.permissions()))?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        Ok(())
    };
    write().map_err(|error| Failure::in_file(path, format!("cannot write: {error}")))
}
