//! `baddbmm`, which serves every product.

use gemcut_plugin::{Chip, ChipTensor, DType, Planner, Result};

use super::common::{for_each, queue, walk};

/// The lines of one matrix of a batch that run along `dim`.
fn lines(tensor: &ChipTensor, batch: usize, dim: usize) -> Vec<Vec<f64>> {
    let (shape, strides) = (tensor.layout.shape(), tensor.layout.strides());
    let element = |line: usize, i: usize| {
        batch as isize * strides[0] + line as isize * strides[3 - dim] + i as isize * strides[dim]
    };
    (0..shape[3 - dim]).map(|line| (0..shape[dim]).map(|i| tensor.get(element(line, i)).to_f64()).collect()).collect()
}

pub(super) fn baddbmm(planner: &mut Planner<'_>) -> Result<()> {
    let (out, has_beta) = (&planner.outputs[0], planner.args.has(3));
    let (results, columns, is_f64) =
        (walk(out.shape(), [planner.args.tensor(0), out], |_| true), out.shape()[2], out.dtype() == DType::F64);
    let (batches, area) = (out.shape()[0], out.shape()[1] * columns);
    let round = move |value: f64| if is_f64 { value } else { f64::from(value as f32) };
    let routine = move |chip: &Chip| {
        let (alpha, beta) =
            (round(chip.number(4).to_f64()), if has_beta { round(chip.number(3).to_f64()) } else { 1.0 });
        for batch in 0..batches {
            let (left, right, mut position) = (lines(chip.input(1), batch, 2), lines(chip.input(2), batch, 1), 0);
            for_each(&results, batch * area..(batch + 1) * area, |[from, to]| {
                let terms = left[position / columns].iter().zip(&right[position % columns]);
                let sum = terms.fold(0.0, |sum, (a, b)| round(sum + a * b));
                // With a `beta` of 0, the addend must not be read.
                let addend = if beta == 0.0 { 0.0 } else { beta * chip.input(0).get(from).to_f64() };
                chip.output(0).set(to, round(alpha * sum + addend).into());
                position += 1;
            });
        }
    };
    // SAFETY: the batches cover the output.
    unsafe { queue(planner, routine) }
}
