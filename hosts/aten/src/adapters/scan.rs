//! The scan family's overloads.

use gemcut_runtime::{DType, Value};

use crate::overload::{Adapted, AtenCall, Decline, Forms, Scratch, unchanged};

/// Past this, a vector's second read comes from memory and not from cache.
const CACHED_BYTES: usize = 32 << 20;

pub(super) fn forms() -> Vec<Forms> {
    vec![
        Forms::new("cumsum cumsum_ cumsum.out", &["cumsum"], with_dtype).fast_when(is_fast).fast_on_cpu_when(|call| {
            call.is_along_long_rows(1) && call.tensor(0).is_ok_and(|x| x.dtype == DType::BF16)
        }),
        Forms::new("cumprod cumprod_ cumprod.out", &["cumprod"], with_dtype).fast_when(is_fast),
        Forms::new("logcumsumexp logcumsumexp.out", &["logcumsumexp"], unchanged),
    ]
}

/// With no dtype, PyTorch computes in that of the tensor that it writes.
fn with_dtype<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let dtype = call.dtype().or(call.written.first().map(|out| out.dtype));
    Ok(Adapted::new(&[call.args[0], call.args[1], dtype.map_or(Value::None, Value::DType)]))
}

/// PyTorch reads a lone vector once, since its blocks wait for each other, and we read it twice. It loses that lead
/// when it must first convert the input, and in narrow types, whose bytes do not bound it.
fn is_fast(call: &AtenCall<'_>) -> bool {
    let Ok(input) = call.tensor(0) else { return true };
    let (count, size) = (call.largest(), input.dtype.size());
    let converts = call.dtype().map_or(!input.dtype.is_float() && size < 8, |dtype| dtype != input.dtype);
    count <= CACHED_BYTES / size || size < 4 || converts || !input.shape.contains(&count)
}
