//! A tensor in a file, of which only the header has been read.

use std::io::{Read, Take};

use gemcut::host::Layout;
use gemcut::{DType, Scalar};
use gemcut_runtime::host_memory;

use super::array::{Array, Bytes};

/// The type of a file's elements.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Native(DType),
    /// An unsigned integer of 2, 4 or 8 bytes, which no op takes as it is.
    Unsigned(usize),
}

impl Kind {
    fn size(self) -> usize {
        match self {
            Self::Native(dtype) => dtype.size(),
            Self::Unsigned(size) => size,
        }
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Native(dtype) => dtype.fmt(f),
            Self::Unsigned(size) => write!(f, "u{}", 8 * size),
        }
    }
}

/// A reader whose limit is the most that is left in it.
pub(super) type Source<'a> = Take<Box<dyn Read + 'a>>;

pub(crate) struct Stored<'a> {
    pub kind: Kind,
    pub(super) shape: Vec<usize>,
    pub(super) column_major: bool,
    pub(super) big_endian: bool,
    pub(super) data: Source<'a>,
}

impl Stored<'_> {
    /// The layout that it would have once loaded as `dtype`.
    pub(crate) fn layout(&self, dtype: DType) -> Result<Layout, String> {
        let mut order: Vec<_> = (0..self.shape.len()).collect();
        if !self.column_major {
            order.reverse();
        }
        Layout::dense("shape", dtype, &self.shape, &order).map_err(|error| error.to_string())
    }

    pub(crate) fn load(mut self, dtype: DType) -> Result<Array, String> {
        let (size, count) = (self.kind.size(), self.layout(dtype)?.numel());
        let mut bytes = read_exactly(&mut self.data, (count * size) as u64, &format!("{}{:?}", self.kind, self.shape))?;
        // An archive checks its checksum when it is read past the end.
        self.data.get_mut().read(&mut [0]).map_err(|error| error.to_string()).map(drop)?;
        if self.big_endian != cfg!(target_endian = "big") {
            bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        let array = |dtype, bytes| Array { dtype, shape: self.shape, column_major: self.column_major, bytes };
        match self.kind {
            Kind::Native(stored) => array(stored, Bytes::Owned(bytes)).convert(dtype),
            Kind::Unsigned(_) => {
                Bytes::encode(dtype, bytes.chunks_exact(size).map(unsigned)).map(|bytes| array(dtype, bytes))
            }
        }
        .map_err(|error| error.to_string())
    }
}

fn unsigned(bytes: &[u8]) -> Scalar {
    let mut word = [0; 8];
    let start = if cfg!(target_endian = "big") { 8 - bytes.len() } else { 0 };
    word[start..][..bytes.len()].copy_from_slice(bytes);
    let value = u64::from_ne_bytes(word);
    i64::try_from(value).map_or(Scalar::Float(value as f64), Scalar::Int)
}

/// The next `count` bytes, refused before any allocation if they are not there.
pub(super) fn read_exactly(source: &mut Take<impl Read>, count: u64, what: &str) -> Result<Vec<u8>, String> {
    if count > source.limit() {
        return Err(format!("the file is truncated: {what} needs {count} bytes, but {} are left", source.limit()));
    }
    let mut bytes = host_memory::vec(count as usize).map_err(|error| error.to_string())?;
    source.read_exact(&mut bytes).map_err(|error| format!("cannot read {what}: {error}"))?;
    Ok(bytes)
}

/// A little-endian length of `field` bytes, and then a header of that length.
pub(super) fn read_header(source: &mut Take<impl Read>, field: u64, limit: u64) -> Result<Vec<u8>, String> {
    let field = read_exactly(source, field, "the header's length")?;
    let length = field.iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
    if length > limit {
        return Err(format!("the header claims {length} bytes, past the limit of {limit}"));
    }
    read_exactly(source, length, "the header")
}

/// A file of named tensors.
pub(super) trait Archive {
    fn names(&self) -> Vec<String>;

    /// `name` is one of [`Self::names`].
    fn open(&mut self, name: &str) -> Result<Stored<'_>, String>;
}
