//! NumPy's `.npy`, by `npyz`.

use std::io::{self, Write};

use gemcut::DType;
use npyz::{Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};

use super::array::Array;
use super::stored::{Kind, Source, Stored, read_exactly, read_header};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_HEADER_BYTES: u64 = 10_000;
/// A plain array's header has two: its dictionary and its shape. The parser's time grows steeply with more.
const MAX_BRACKETS: usize = 2;

/// Each type's code, its one-letter code and its name.
const TYPES: [(Kind, [&str; 3]); 12] = [
    (Kind::Native(DType::F64), ["f8", "d", "float64"]),
    (Kind::Native(DType::F32), ["f4", "f", "float32"]),
    (Kind::Native(DType::F16), ["f2", "e", "float16"]),
    (Kind::Native(DType::I64), ["i8", "q", "int64"]),
    (Kind::Native(DType::I32), ["i4", "i", "int32"]),
    (Kind::Native(DType::I16), ["i2", "h", "int16"]),
    (Kind::Native(DType::I8), ["i1", "b", "int8"]),
    (Kind::Unsigned(8), ["u8", "Q", "uint64"]),
    (Kind::Unsigned(4), ["u4", "I", "uint32"]),
    (Kind::Unsigned(2), ["u2", "H", "uint16"]),
    (Kind::Native(DType::U8), ["u1", "B", "uint8"]),
    (Kind::Native(DType::Bool), ["b1", "?", "bool"]),
];

/// The library takes a header only as today's NumPy writes it. NumPy also reads `'=f4'`, `'float32'` and Python 2's `5L`.
fn respell(header: &str) -> String {
    let respell_type = |text: &str| {
        let order =
            text.get(..1).filter(|order| ["<", ">"].contains(order)).unwrap_or(Endianness::of_machine().to_str());
        let name = text.strip_prefix(['<', '>', '=', '|']).unwrap_or(text);
        TYPES.iter().find(|(_, names)| names.contains(&name)).map(|(_, [code, ..])| format!("{order}{code}"))
    };
    let pieces = header.split(['\'', '"']).enumerate().map(|(position, piece)| match position % 2 {
        0 => piece.replace('L', ""),
        _ => respell_type(piece).unwrap_or_else(|| piece.to_owned()),
    });
    pieces.collect::<Vec<_>>().join("'")
}

/// The library would allocate whatever length the file claims, so the header is measured and fetched here.
fn parse_header(source: &mut Source<'_>) -> Result<NpyHeader, String> {
    let start = read_exactly(source, 8, "the .npy signature")?;
    if !start.starts_with(MAGIC) {
        return Err("it is not a .npy file: the signature is missing".into());
    }
    let field = if start[6] == 1 { 2 } else { 4 };
    let text = read_header(source, field as u64, MAX_HEADER_BYTES)?;
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > MAX_BRACKETS {
        return Err("the header is not that of a plain array; records and nested dtypes are not supported".into());
    }
    let text = respell(String::from_utf8_lossy(&text).trim());
    NpyHeader::from_reader(&[&start, &text.len().to_le_bytes()[..field], text.as_bytes()].concat()[..])
        .map_err(|error| format!("the header is damaged: {error}"))
}

pub(super) fn open(mut data: Source<'_>) -> Result<Stored<'_>, String> {
    let header = parse_header(&mut data)?;
    let npyz::DType::Plain(stored) = header.dtype() else { return Err("records are not supported".into()) };
    let Some(&(kind, _)) = TYPES.iter().find(|(_, [code, ..])| stored.to_string()[1..] == **code) else {
        let names = TYPES.map(|(_, [.., name])| name).join(", ");
        return Err(format!("the dtype {stored} is not one of {names}; convert it with NumPy's `astype`"));
    };
    Ok(Stored {
        kind,
        shape: header.shape().iter().map(|&size| size as usize).collect(),
        column_major: header.order() == Order::Fortran,
        big_endian: stored.endianness() == Endianness::Big,
        data,
    })
}

pub(super) fn write(to: &mut impl Write, array: &Array) -> io::Result<()> {
    let found = TYPES.iter().find(|(kind, _)| *kind == Kind::Native(array.dtype));
    let (_, [code, ..]) = found.ok_or_else(|| io::Error::other(format!("it cannot hold {}", array.dtype)))?;
    let order = if array.dtype.size() == 1 { Endianness::Irrelevant } else { Endianness::of_machine() };
    let dtype = npyz::DType::Plain(format!("{}{code}", order.to_str()).parse().map_err(io::Error::other)?);
    let shape: Vec<_> = array.shape.iter().map(|&size| size as u64).collect();
    WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(to).write_header_only()?.write_all(&array.bytes)
}
