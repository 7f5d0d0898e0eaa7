//! The scans, `sort` and `searchsorted`, which work a line at a time.

use gemcut_plugin::{Arg, Chip, DType, Planner, Result, Scalar};

use super::common::{add, along, arithmetic, compare, for_each, multiply, queue, walk, wrapped};

fn add_logs(dtype: DType, a: Scalar, b: Scalar) -> Scalar {
    arithmetic(dtype, [a, b], i64::max, |a, b| a.max(b) + (-if a == b { 0.0 } else { (a - b).abs() }).exp().ln_1p())
}

pub(super) fn scan(planner: &mut Planner<'_>) -> Result<()> {
    let (input, out) = (planner.args.tensor(0), &planner.outputs[0]);
    let (dim, dtype) = (wrapped(planner.args.int(1), input), out.dtype());
    let [starts, line] = [false, true].map(|is_line| walk(input.shape(), [input, out], |own| (own == dim) == is_line));
    let combine = match planner.op {
        "cumsum" => add,
        "cumprod" => multiply,
        _ => add_logs,
    };
    let routine = move |chip: &Chip| {
        for_each(&starts, 0..starts.count(), |[from, to]| {
            let mut total = None;
            for_each(&line, 0..line.count(), |[read, written]| {
                let value = dtype.round(chip.input(0).get(from + read));
                chip.output(0)
                    .set(to + written, *total.insert(total.map_or(value, |total| combine(dtype, total, value))));
            });
        });
    };
    // SAFETY: the lines cover the output.
    unsafe { queue(planner, routine) }
}

pub(super) fn sort(planner: &mut Planner<'_>) -> Result<()> {
    let (input, descends) = (planner.args.tensor(0), planner.args.flag(2));
    let (dim, tensors) = (wrapped(planner.args.int(1), input), [input, &planner.outputs[0], &planner.outputs[1]]);
    let (starts, [(length, read), (_, written), (_, numbered)]) =
        (walk(input.shape(), tensors, |own| own != dim), tensors.map(|tensor| along(tensor, dim)));
    let routine = move |chip: &Chip| {
        for_each(&starts, 0..starts.count(), |[from, values, indices]| {
            let mut line: Vec<_> = (0..length as isize).map(|i| (chip.input(0).get(from + i * read), i)).collect();
            line.sort_by(|a, b| if descends { compare(b.0, a.0) } else { compare(a.0, b.0) });
            for (place, (_, i)) in (0..).zip(line) {
                chip.output(0).set_bits(values + place * written, chip.input(0).bits(from + i * read));
                chip.output(1).set(indices + place * numbered, Scalar::Int(i as i64));
            }
        });
    };
    // SAFETY: the lines cover both outputs.
    unsafe { queue(planner, routine) }
}

/// The dtype in which the values are compared. A number or a 0-d tensor counts only if it is of a higher kind.
fn promoted(list: DType, values: &Arg) -> DType {
    let kind = |dtype: DType| u8::from(dtype != DType::Bool) + u8::from(dtype.is_float());
    match *values {
        Arg::Tensor(ref values) if values.rank() > 0 || kind(values.dtype()) > kind(list) => {
            list.promote(values.dtype())
        }
        Arg::Number(dtype) if kind(dtype) > kind(list) => {
            if dtype.is_float() {
                DType::F32
            } else {
                dtype
            }
        }
        _ => list,
    }
}

pub(super) fn searchsorted(planner: &mut Planner<'_>) -> Result<()> {
    let (lists, out, is_right) = (planner.args.tensor(0), &planner.outputs[0], planner.args.flag(2));
    let (dtype, last) = (promoted(lists.dtype(), planner.args.at(1)), lists.rank() - 1);
    let ((length, step), starts) = (along(lists, last), walk(lists.shape(), [lists], |dim| dim != last));
    let values = walk(out.shape(), [planner.args.get_tensor(1).unwrap_or(out), out], |_| true);
    let routine = move |chip: &Chip| {
        for position in 0..values.count() {
            let ([from, to], [start]) =
                (values.offsets(position), starts.offsets(position / (values.count() / starts.count())));
            let value = dtype.round(chip.tensor(1).map_or(chip.number(1), |values| values.get(from)));
            let (mut low, mut high) = (if value.to_f64().is_nan() { length } else { 0 }, length);
            while low < high {
                let middle = low.midpoint(high);
                let order = compare(dtype.round(chip.input(0).get(start + middle as isize * step)), value);
                (low, high) =
                    if order.is_lt() || is_right && order.is_eq() { (middle + 1, high) } else { (low, middle) };
            }
            chip.output(0).set(to, Scalar::Int(low as i64));
        }
    };
    // SAFETY: it writes each element.
    unsafe { queue(planner, routine) }
}
