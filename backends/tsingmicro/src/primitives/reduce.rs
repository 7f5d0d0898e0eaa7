//! `sum`, `prod`, `amax` and `amin`.

use gemcut_plugin::{Chip, DType, Planner, Result, Scalar, TensorArg, arguments};

use super::common::{add, compare, for_each, multiply, queue, walk, wrapped};

arguments! {
    struct ReduceArgs<'a> { input: TensorArg<'a>, dim: Option<&'a [i64]> }
}

type Combine = fn(DType, Scalar, Scalar) -> Scalar;

/// In pairs, so that a long sum's error stays small.
fn fold(values: &[Scalar], run: usize, combine: &impl Fn(Scalar, Scalar) -> Scalar) -> Option<Scalar> {
    if values.len() <= run {
        return values.iter().copied().reduce(combine);
    }
    let (first, second) = values.split_at(values.len() / 2);
    Some(combine(fold(first, run, combine)?, fold(second, run, combine)?))
}

pub(super) fn reduce(planner: &mut Planner<'_>) -> Result<()> {
    let (ReduceArgs { input, dim }, out) = (planner.args.read(), &planner.outputs[0]);
    let dims = dim.unwrap_or_default();
    let reduces = |own| dims.is_empty() || dims.iter().any(|&dim| wrapped(dim, &input) == own);
    let (starts, line) = (walk(input.shape(), [&input], |dim| !reduces(dim)), walk(input.shape(), [&input], reduces));
    let [run] = planner.choose("tsingmicro_sum", &[("N", line.count())], ["RUN"])?;
    let (combine, identity): (Combine, _) = match planner.op {
        "sum" => (add, 0),
        "prod" => (multiply, 1),
        "amax" => (|_, a, b| if compare(a, b).is_lt() { b } else { a }, 0),
        _ => (|_, a, b| if b.to_f64().is_nan() || compare(b, a).is_lt() && !a.to_f64().is_nan() { b } else { a }, 0),
    };
    let (dtype, results) = (out.dtype(), walk(out.shape(), [out], |_| true));
    let routine = move |chip: &Chip| {
        let (input, mut values) = (chip.input(0), Vec::new());
        for position in 0..results.count() {
            let [start] = starts.offsets(position);
            values.clear();
            for_each(&line, 0..line.count(), |[at]| values.push(dtype.round(input.get(start + at))));
            let result = fold(&values, run, &|a, b| combine(dtype, a, b));
            chip.output(0).set(results.offsets(position)[0], result.unwrap_or(Scalar::Int(identity)));
        }
    };
    // SAFETY: it writes each result.
    unsafe { queue(planner, routine) }
}
