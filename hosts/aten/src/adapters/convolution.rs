//! The convolution family's adapter.

use gemcut_runtime::Value;

use super::common::undefined_by;
use crate::call::Decline::Unsupported;
use crate::call::{Adaptation, Adapted, AtenCall, Scratch};

/// The bias's size, which PyTorch also passes, follows from the gradient's.
pub(crate) fn backward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let Some(Value::Ints(mask)) = call.args.last() else { return Err(Unsupported("there is no mask")) };
    let mut adapted = Adapted { undefined: undefined_by(mask), ..Adapted::new(call.args) };
    adapted.args.remove(3);
    Ok(adapted)
}
