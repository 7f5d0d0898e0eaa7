//! The matmul family's adapter.

use gemcut_runtime::{DType, Value};

use super::common::{OUT_OF_RANGE, number};
use crate::call::Decline::Unsupported;
use crate::call::{Adaptation, Adapted, AtenCall, Scratch, Setting};

/// The positions of the numbers, in the ops that have an addend.
pub(crate) const BETA: usize = 3;
const ALPHA: usize = 4;

pub(crate) fn product<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let dtype = call.tensor(1)?.dtype;
    let mut adapted = Adapted::new(call.args);
    let is_custom_for_dtype = match dtype {
        DType::F16 => (call.setting)(Setting::CustomF16Matmul),
        DType::BF16 => (call.setting)(Setting::CustomBf16Matmul),
        _ => false,
    };
    if !call.on_own_device && (is_custom_for_dtype || (call.setting)(Setting::CustomMatmul)) {
        return Err(Unsupported("one of PyTorch's switches asks for another algorithm"));
    }
    if let Some(&[beta, alpha]) = call.args.get(BETA..=ALPHA) {
        let overflows = |number: f64| dtype != DType::F64 && number.is_finite() && number.abs() > f32::MAX.into();
        if [beta, alpha].iter().any(|scale| number(scale).is_none_or(overflows)) {
            return Err(OUT_OF_RANGE);
        }
        if !call.on_own_device && number(&alpha).is_some_and(|alpha| alpha == 0.0 || !alpha.is_finite()) {
            return Err(Unsupported(
                "with an alpha that is 0 or not finite, where NaN appears depends on PyTorch's BLAS",
            ));
        }
        if number(&beta) == Some(1.0) {
            adapted.args[BETA] = Value::None;
        }
    }
    // PyTorch never rounds a product with a vector.
    let right = call.tensor(2).or_else(|_| call.tensor(1))?;
    let allow_tf32 = dtype == DType::F32 && right.shape.len() > 1 && (call.setting)(Setting::AllowTf32);
    adapted.args.push(Value::Bool(allow_tf32));
    Ok(adapted)
}

pub(crate) fn activated<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    let [args @ .., Value::Bool(uses_gelu)] = call.args else { return Err(Unsupported("there is no activation")) };
    Ok(Adapted { op: (*uses_gelu).into(), ..product(&AtenCall { args, ..*call }, scratch)? })
}
