//! The attention family's adapter. What it declines, PyTorch makes of products and a softmax.

use gemcut_runtime::Value;

use crate::call::Decline::{Invalid, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, Scratch};

pub(crate) fn forward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let &[query, key, value, mask, Value::Float(0.0), Value::Bool(is_causal), scale, Value::Bool(groups)] = call.args
    else {
        return Err(Unsupported("it has dropout"));
    };
    if is_causal && call.tensor(3).is_ok() {
        return Err(Invalid("a causal call has a mask"));
    }
    if !groups && call.tensor(0)?.shape.get(1) != call.tensor(1)?.shape.get(1) {
        return Err(Unsupported("the heads differ, and are not grouped"));
    }
    Ok(Adapted::new(&[query, key, value, mask, Value::Bool(is_causal), scale]))
}
