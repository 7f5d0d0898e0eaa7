//! `.safetensors`. Only the tensors that are needed are read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use gemcut::DType;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::array::Array;
use super::stored::{Archive, Kind, Stored, read_header};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
const TYPES: [(Kind, Dtype); 13] = [
    (Kind::Native(DType::F64), Dtype::F64),
    (Kind::Native(DType::F32), Dtype::F32),
    (Kind::Native(DType::F16), Dtype::F16),
    (Kind::Native(DType::BF16), Dtype::BF16),
    (Kind::Native(DType::I64), Dtype::I64),
    (Kind::Native(DType::I32), Dtype::I32),
    (Kind::Native(DType::I16), Dtype::I16),
    (Kind::Native(DType::I8), Dtype::I8),
    (Kind::Unsigned(8), Dtype::U64),
    (Kind::Unsigned(4), Dtype::U32),
    (Kind::Unsigned(2), Dtype::U16),
    (Kind::Native(DType::U8), Dtype::U8),
    (Kind::Native(DType::Bool), Dtype::BOOL),
];

pub(super) struct Safetensors {
    file: File,
    metadata: Metadata,
    /// Where the tensors' bytes start and end in the file.
    data: [u64; 2],
}

impl Safetensors {
    pub(super) fn new(file: File, length: u64) -> Result<Self, String> {
        let header = read_header(&mut (&file).take(length), 8, MAX_HEADER_BYTES)?;
        let metadata = serde_json::from_slice(&header).map_err(|error| format!("the header is damaged: {error}"))?;
        Ok(Self { file, metadata, data: [8 + header.len() as u64, length] })
    }
}

impl Archive for Safetensors {
    fn names(&self) -> Vec<String> {
        self.metadata.offset_keys()
    }

    fn open(&mut self, name: &str) -> Result<Stored<'_>, String> {
        let info = self.metadata.info(name).ok_or("there is no such tensor")?;
        let found = TYPES.iter().find(|pair| pair.1 == info.dtype);
        let kind = found.ok_or_else(|| format!("the dtype {:?} is not supported", info.dtype))?.0;
        let offsets = [info.data_offsets.0, info.data_offsets.1];
        let [start, end] = offsets.map(|offset| self.data[0].saturating_add(offset as u64).min(self.data[1]));
        self.file.seek(SeekFrom::Start(start)).map_err(|error| error.to_string())?;
        let data = (Box::new(&self.file) as Box<dyn Read>).take(end.saturating_sub(start));
        Ok(Stored { kind, shape: info.shape.clone(), column_major: false, big_endian: false, data })
    }
}

pub(super) fn write(to: &mut impl Write, arrays: &[(&str, Array)]) -> io::Result<()> {
    let (mut infos, mut start) = (Vec::new(), 0);
    for (name, array) in arrays {
        let found = TYPES.iter().find(|pair| pair.0 == Kind::Native(array.dtype));
        let dtype = found.ok_or_else(|| io::Error::other(format!("it cannot hold {}", array.dtype)))?.1;
        let end = start + array.bytes.len();
        infos.push(((*name).to_owned(), TensorInfo { dtype, shape: array.shape.clone(), data_offsets: (start, end) }));
        start = end;
    }
    let mut header = serde_json::to_vec(&Metadata::new(None, infos).map_err(io::Error::other)?)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    to.write_all(&(header.len() as u64).to_le_bytes())?;
    to.write_all(&header)?;
    arrays.iter().try_for_each(|(_, array)| to.write_all(&array.bytes))
}
