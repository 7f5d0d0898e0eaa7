//! The reductions' adapters.

use gemcut_runtime::{DType, Value, View};

use crate::call::Decline::{self, Invalid, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, Scratch};

const EMPTY_DIM: Decline = Unsupported("PyTorch reads an empty `dim` another way");

/// What the overloads of an op share.
struct Common<'a> {
    input: View<'a>,
    /// `None` when it was left out, which a few ops tell from an empty list.
    dim: Option<&'a [i64]>,
    keepdim: Value<'a>,
    dtype: Option<DType>,
}

impl<'a> Common<'a> {
    /// `dim`, if the overload has it, is the argument at `dim_at`.
    fn new(call: &AtenCall<'a>, dim_at: usize) -> Result<Self, Decline> {
        let dim = match call.args.get(dim_at) {
            Some(Value::Ints(dims)) => Some(*dims),
            Some(Value::Int(dim)) => Some(std::slice::from_ref(dim)),
            _ => None,
        };
        let keepdim = call.args.iter().skip(dim_at).rfind(|arg| matches!(arg, Value::Bool(_)));
        Ok(Self { input: call.tensor(0)?, dim, keepdim: keepdim.copied().unwrap_or(Value::None), dtype: call.dtype() })
    }

    fn args(&self) -> [Value<'a>; 3] {
        [Value::Tensor(self.input), self.dim.map_or(Value::None, Value::Ints), self.keepdim]
    }

    fn adapted(&self) -> Adapted<'a> {
        let mut adapted = Adapted::new(&self.args());
        adapted.args.extend(self.dtype.map(Value::DType));
        adapted
    }

    fn has_empty_dim(&self) -> bool {
        self.dim.is_some_and(<[i64]>::is_empty)
    }
}

/// For overloads whose arguments are some of `input, dim, keepdim, dtype`.
pub(crate) fn plain<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    Ok(Common::new(call, 1)?.adapted())
}

pub(crate) fn nansum<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let common = Common::new(call, 1)?;
    if common.dtype.is_some_and(|dtype| dtype.is_float() != common.input.dtype.is_float()) {
        return Err(Unsupported("`dtype` converts between floats and integers"));
    }
    Ok(common.adapted())
}

pub(crate) fn position<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let common = Common::new(call, 1)?;
    if common.input.dtype == DType::Bool {
        return Err(Invalid("the input holds bools"));
    }
    Ok(common.adapted())
}

pub(crate) fn truth<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let common = Common::new(call, 1)?;
    if common.has_empty_dim() {
        return Err(EMPTY_DIM);
    }
    Ok(common.adapted())
}

pub(crate) fn logsumexp<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let common = Common::new(call, 1)?;
    if common.has_empty_dim() {
        return Err(EMPTY_DIM);
    }
    if !common.input.dtype.is_float() && call.default_dtype != DType::F32 {
        return Err(Unsupported("the result would take the default dtype, which is not f32"));
    }
    Ok(common.adapted())
}

pub(crate) fn variance<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let common = Common::new(call, 1)?;
    let correction = call.args.get(2).and_then(Value::number).map_or(1.0, |number| number.0.to_f64());
    let shape = common.input.shape;
    let dims = common.dim.unwrap_or_default();
    let is_reduced =
        |dim: usize| dims.is_empty() || dims.iter().any(|d| d.rem_euclid(shape.len() as i64) == dim as i64);
    let count: f64 = (0..shape.len()).filter(|&dim| is_reduced(dim)).map(|dim| shape[dim] as f64).product();
    if !call.on_own_device && (count <= correction || shape.contains(&0)) {
        return Err(Unsupported("PyTorch warns that there are no degrees of freedom"));
    }
    let [input, dim, keepdim] = common.args();
    Ok(Adapted::new(&[input, dim, keepdim, Value::Float(correction)]))
}

pub(crate) fn norm<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let common = Common::new(call, 2)?;
    let [input, dim, keepdim] = common.args();
    let ord = call.args.get(1).copied().unwrap_or(Value::None);
    Ok(Adapted::new(&[input, ord, dim, keepdim, common.dtype.map_or(Value::None, Value::DType)]))
}
