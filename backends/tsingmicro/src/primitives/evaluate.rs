//! `evaluate`, which serves every pointwise op, copy and cast; and `arange`.

use gemcut_plugin::{Chip, Expression, Planner, Result, Scalar, Strips, to_bits};

use super::common::{add, for_each, multiply, queue, walk};

/// After `size` and `expression`.
const FIRST_OPERAND: usize = 2;

/// `Strips` is the simulated vector unit. A real chip translates each of `expression.nodes()` to its own instructions.
pub(super) fn evaluate(planner: &mut Planner<'_>) -> Result<()> {
    let (expression, out) = (Expression::decode(planner.args.ints(1))?, &planner.outputs[0]);
    expression.check_device(planner.device)?;
    let [strip] = planner.choose("tsingmicro_evaluate", &[("NODES", expression.nodes().len())], ["STRIP"])?;
    let through = |tensor| walk(out.shape(), [tensor], |_| true);
    let walks: Vec<_> =
        (0..planner.args.count()).map(|position| planner.args.get_tensor(position).map(through)).collect();
    let (out, count) = (through(out), out.numel());
    let routine = move |chip: &Chip| {
        let mut strips = Strips::new(&expression);
        for first in (0..count).step_by(strip) {
            let positions = first..count.min(first + strip);
            let mut results = strips
                .evaluate(positions.len(), |operand, values| {
                    let position = FIRST_OPERAND + operand;
                    let (Some(tensor), Some(walk)) = (chip.tensor(position), &walks[position]) else {
                        let number = chip.number(position);
                        values.fill(to_bits(number.dtype(), number));
                        return number.dtype();
                    };
                    let mut values = values.iter_mut();
                    for_each(walk, positions.clone(), |[at]| *values.next().expect("it is as long") = tensor.bits(at));
                    tensor.layout.dtype()
                })
                .iter();
            for_each(&out, positions, |[at]| chip.output(0).set_bits(at, *results.next().expect("it is as long")));
        }
    };
    // SAFETY: the strips cover the output.
    unsafe { queue(planner, routine) }
}

pub(super) fn arange(planner: &mut Planner<'_>) -> Result<()> {
    let (dtype, count, stride) =
        (planner.outputs[0].dtype(), planner.outputs[0].numel(), planner.outputs[0].strides()[0]);
    let number = move |value: f64| {
        if dtype.is_float() { dtype.accumulator().round(value.into()) } else { Scalar::Int(value as i64) }
    };
    let [start, step] = [0, 2].map(|position| number(planner.args.float(position)));
    let routine = move |chip: &Chip| {
        for i in 0..count {
            chip.output(0).set(i as isize * stride, add(dtype, start, multiply(dtype, step, number(i as f64))));
        }
    };
    // SAFETY: it writes each element.
    unsafe { queue(planner, routine) }
}
