//! `.safetensors`. Only the tensors that are needed are read.

use std::fs::File;
use std::io::{Seek, SeekFrom};

use gemcut::DType;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{Array, Bytes, read_exactly};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
const DTYPES: [(DType, Dtype); 10] = [
    (DType::F64, Dtype::F64),
    (DType::F32, Dtype::F32),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::I64, Dtype::I64),
    (DType::I32, Dtype::I32),
    (DType::I16, Dtype::I16),
    (DType::I8, Dtype::I8),
    (DType::U8, Dtype::U8),
    (DType::Bool, Dtype::BOOL),
];

pub(super) fn read(
    file: &mut File,
    picked: Option<&str>,
    wanted: &[&str],
) -> Result<Vec<(Option<String>, Array)>, String> {
    let length = read_exactly(file, 8, "the header's length")?
        .iter()
        .rev()
        .fold(0, |length, &byte| length << 8 | u64::from(byte));
    if length > MAX_HEADER_BYTES {
        return Err(format!("the header claims {length} bytes, past the limit of {MAX_HEADER_BYTES}"));
    }
    let header = read_exactly(file, length, "the header")?;
    let metadata: Metadata =
        serde_json::from_slice(&header).map_err(|error| format!("the header is damaged: {error}"))?;
    let names = metadata.offset_keys();
    let held =
        || format!("it holds {:?}{}", &names[..names.len().min(20)], if names.len() > 20 { " and more" } else { "" });
    let mut load = |name: &str| {
        let info = metadata.info(name).ok_or_else(|| format!("there is no tensor {name:?}; {}", held()))?;
        let dtype = DTYPES.iter().find(|pair| pair.1 == info.dtype);
        let dtype = dtype.ok_or_else(|| format!("{name:?} has the unsupported dtype {:?}", info.dtype))?.0;
        let (start, end) = info.data_offsets;
        file.seek(SeekFrom::Start((8 + length).saturating_add(start as u64))).map_err(|error| error.to_string())?;
        let bytes = read_exactly(file, end.saturating_sub(start) as u64, &format!("{name:?}"))?;
        Ok::<_, String>(Array { dtype, shape: info.shape.clone(), column_major: false, bytes: Bytes::Owned(bytes) })
    };
    match (picked, &names[..]) {
        (Some(name), _) => Ok(vec![(None, load(name)?)]),
        (None, [only]) => Ok(vec![(wanted.contains(&&**only).then(|| only.clone()), load(only)?)]),
        (None, _) if !names.iter().any(|name| wanted.contains(&&**name)) => {
            Err(format!("no tensor is called any of {wanted:?}; {}. Pick one with FILE:NAME", held()))
        }
        (None, _) => names
            .iter()
            .filter(|name| wanted.contains(&name.as_str()))
            .map(|name| Ok((Some(name.clone()), load(name)?)))
            .collect(),
    }
}

/// What comes before the arrays' bytes, which follow in this order.
pub(super) fn header(arrays: &[(&str, Array)]) -> Result<Vec<u8>, String> {
    let mut end = 0;
    let describe = |(name, array): &(&str, Array)| {
        let dtype = DTYPES
            .iter()
            .find(|pair| pair.0 == array.dtype)
            .ok_or_else(|| format!("it cannot hold {}", array.dtype))?
            .1;
        end += array.bytes.len();
        Ok((
            (*name).to_owned(),
            TensorInfo { dtype, shape: array.shape.clone(), data_offsets: (end - array.bytes.len(), end) },
        ))
    };
    let metadata = Metadata::new(None, arrays.iter().map(describe).collect::<Result<_, String>>()?)
        .map_err(|error| error.to_string())?;
    let mut text = serde_json::to_vec(&metadata).map_err(|error| error.to_string())?;
    text.resize(text.len().next_multiple_of(8), b' ');
    Ok([&(text.len() as u64).to_le_bytes()[..], &text].concat())
}
