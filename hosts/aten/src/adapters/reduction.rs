//! The reductions' overloads.

use gemcut_runtime::{DType, Value, View};

use crate::overload::{Adapted, AtenCall, Decline, Forms, Scratch};

/// Below this many elements a call costs about the same however they are read.
const FEW: usize = 1 << 14;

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

    fn has_empty_dim(&self) -> bool {
        self.dim.is_some_and(<[i64]>::is_empty)
    }
}

pub(super) fn forms() -> Vec<Forms> {
    let plain = |names, op| regular(names, op, |_, _| false);
    let truth = |names, op| regular(names, op, |_, common| common.has_empty_dim());
    let position = |names, op| {
        regular(names, op, |_, common| common.input.dtype == DType::Bool)
            .fast_when(is_fast_in_order)
            .fast_on_cpu_when(|call| call.is_along_long_rows(1))
    };
    let spread = |names, op| Forms::new(names, &[op], spread);
    let norms = "linalg_vector_norm linalg_vector_norm.out norm.Scalar norm.ScalarOpt_dim norm.out";
    vec![
        plain("sum sum.out sum.dim_IntList sum.IntList_out", "sum"),
        plain("mean mean.dim mean.out", "mean"),
        plain("prod prod.dim_int prod.int_out", "prod"),
        regular("nansum nansum.out", "nansum", |_, common| {
            common.dtype.is_some_and(|dtype| dtype.is_float() != common.input.dtype.is_float())
        }),
        plain("amax amax.out", "amax"),
        plain("amin amin.out", "amin"),
        plain("aminmax aminmax.out", "aminmax"),
        plain("max max.unary_out", "amax"),
        plain("min min.unary_out", "amin"),
        plain("max.dim max.dim_max", "max"),
        plain("min.dim min.dim_min", "min"),
        position("argmax argmax.out", "argmax"),
        position("argmin argmin.out", "argmin"),
        truth("any any.all_out any.dim any.out any.dims any.dims_out", "any"),
        truth("all all.all_out all.dim all.out all.dims all.dims_out", "all"),
        plain("count_nonzero count_nonzero.dim_IntList", "count_nonzero"),
        spread("var.correction var.correction_out", "var"),
        spread("std.correction std.correction_out", "std"),
        spread("var_mean.correction", "var_mean"),
        spread("std_mean.correction", "std_mean"),
        Forms::new(norms, &["vector_norm"], norm).function("linalg.vector_norm"),
        regular("logsumexp logsumexp.out", "logsumexp", |call, common| {
            common.has_empty_dim() || (!common.input.dtype.is_float() && call.default_dtype != DType::F32)
        }),
    ]
}

/// Overloads whose arguments are some of `input, dim, keepdim, dtype`.
fn regular(names: &str, op: &'static str, differs: fn(&AtenCall<'_>, &Common<'_>) -> bool) -> Forms {
    Forms::new(names, &[op], move |call, _| {
        let common = Common::new(call, 1)?;
        if differs(call, &common) {
            return Err("PyTorch refuses these arguments, or reads them another way");
        }
        let mut adapted = Adapted::new(&common.args());
        adapted.args.extend(common.dtype.map(Value::DType));
        Ok(adapted)
    })
}

fn spread<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let common = Common::new(call, 1)?;
    let correction = call.args.get(2).and_then(Value::number).map_or(1.0, |number| number.0.to_f64());
    let (shape, dims) = (common.input.shape, common.dim.unwrap_or_default());
    let is_reduced =
        |dim: usize| dims.is_empty() || dims.iter().any(|d| d.rem_euclid(shape.len() as i64) == dim as i64);
    let count: f64 = (0..shape.len()).filter(|&dim| is_reduced(dim)).map(|dim| shape[dim] as f64).product();
    if count <= correction || shape.contains(&0) {
        return Err("PyTorch warns that there are no degrees of freedom");
    }
    let [input, dim, keepdim] = common.args();
    Ok(Adapted::new(&[input, dim, keepdim, Value::Float(correction)]))
}

fn norm<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let common = Common::new(call, 2)?;
    let ([input, dim, keepdim], ord) = (common.args(), call.args.get(1).copied().unwrap_or(Value::None));
    Ok(Adapted::new(&[input, ord, dim, keepdim, common.dtype.map_or(Value::None, Value::DType)]))
}

/// An index into a whole tensor is sought in row-major order, which is slow if its memory runs another way.
fn is_fast_in_order(call: &AtenCall<'_>) -> bool {
    let runs_along = |input: View<'_>| input.strides.last().is_none_or(|&stride| stride == 1);
    let has_dim = matches!(call.args.get(1), Some(Value::Int(_)));
    has_dim || call.tensor(0).is_ok_and(runs_along) || call.largest() <= FEW
}
