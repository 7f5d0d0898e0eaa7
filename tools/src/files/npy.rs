//! NumPy's `.npy`.

use std::fs::File;

use gemcut::DType;
use gemcut::host::Layout;
use npyz::{Endianness, NpyHeader, Order};

use super::{Array, Bytes, read_exactly};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_HEADER_BYTES: u64 = 10_000;
/// A plain array's header has two: its dictionary and its shape. The parser's time grows steeply with more.
const MAX_BRACKETS: usize = 2;

fn code(dtype: DType) -> String {
    let kind = match dtype {
        DType::Bool => 'b',
        DType::U8 => 'u',
        _ if dtype.is_float() => 'f',
        _ => 'i',
    };
    format!("{kind}{}", dtype.size())
}

/// The library would allocate whatever length the file claims, so the header is measured and fetched here.
fn read_header(file: &mut File) -> Result<NpyHeader, String> {
    let start = read_exactly(file, 8, "the .npy signature")?;
    if !start.starts_with(MAGIC) {
        return Err("it is not a .npy file: the signature is missing".into());
    }
    let length_field = read_exactly(file, if start[6] == 1 { 2 } else { 4 }, "the header's length")?;
    let length = length_field.iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
    if length > MAX_HEADER_BYTES {
        return Err(format!("the header claims {length} bytes, past the limit of {MAX_HEADER_BYTES}"));
    }
    let text = read_exactly(file, length, "the header")?;
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > MAX_BRACKETS {
        return Err("the header is not that of a plain array; records and nested dtypes are not supported".into());
    }
    NpyHeader::from_reader(&[start, length_field, text].concat()[..])
        .map_err(|error| format!("the header is damaged: {error}"))
}

pub(super) fn read(file: &mut File) -> Result<Array, String> {
    let header = read_header(file)?;
    let npyz::DType::Plain(stored) = header.dtype() else { return Err("records are not supported".into()) };
    let matches = |dtype: &&DType| **dtype != DType::BF16 && code(**dtype) == stored.to_string()[1..];
    let supported = "float64, float32, float16, int64, int32, int16, int8, uint8 and bool";
    let dtype =
        *DType::ALL.iter().find(matches).ok_or_else(|| format!("the dtype {stored} is not one of {supported}"))?;
    let shape: Vec<usize> = header.shape().iter().map(|&size| size as usize).collect();
    let layout = Layout::contiguous("shape", dtype, &shape).map_err(|error| error.to_string())?;
    let mut bytes = read_exactly(file, layout.extent().len() as u64, &format!("{dtype}{shape:?}"))?;
    if ![Endianness::of_machine(), Endianness::Irrelevant].contains(&stored.endianness()) {
        bytes.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    Ok(Array { dtype, shape, column_major: header.order() == Order::Fortran, bytes: Bytes::Owned(bytes) })
}

pub(super) fn header(array: &Array) -> Vec<u8> {
    let order = if array.dtype.size() == 1 { "|" } else { Endianness::of_machine().to_str() };
    let shape: String = array.shape.iter().map(|size| format!("{size}, ")).collect();
    let text = format!("{{'descr': '{order}{}', 'fortran_order': False, 'shape': ({shape}), }}", code(array.dtype));
    // The data starts on a multiple of 64, after the ten bytes before the text and the newline that ends it.
    let width = (text.len() + 11).next_multiple_of(64) - 11;
    [MAGIC, &[1, 0], &(width as u16 + 1).to_le_bytes(), format!("{text:width$}\n").as_bytes()].concat()
}
