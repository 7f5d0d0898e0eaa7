//! The scan family's adapter.

use gemcut_runtime::Value;

use crate::call::{Adaptation, Adapted, AtenCall, Scratch};

/// With no dtype, PyTorch computes in that of the tensor that it writes.
pub(crate) fn with_dtype<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let dtype = call.dtype().or(call.written.first().map(|out| out.dtype));
    Ok(Adapted::new(&[call.args[0], call.args[1], dtype.map_or(Value::None, Value::DType)]))
}
