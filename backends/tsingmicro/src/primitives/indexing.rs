//! `gather`, `scatter` and `scatter_add`. An index that is out of range is reported, and never followed.

use std::collections::HashMap;

use gemcut_plugin::{Chip, Layout, Planner, Result, Scalar, Walk, to_bits};

use super::common::{add, along, for_each, queue, walk, wrapped};

const INDEX: usize = 2;
const SOURCE: usize = 3;

/// The elements of a table that the indices choose.
#[derive(Clone)]
struct Choices {
    /// Over the table without its chosen dimension, the indices, and the tensor that is written or read beside them.
    walk: Walk<3>,
    size: usize,
    stride: isize,
}

impl Choices {
    fn new(planner: &Planner<'_>, table: &Layout, plain: &Layout) -> Self {
        let (index, dim) = (planner.args.tensor(INDEX), wrapped(planner.args.int(1), table));
        let strides =
            |own| [if own == dim { 0 } else { along(table, own).1 }, along(index, own).1, along(plain, own).1];
        let (size, stride) = along(table, dim);
        Self { walk: Walk::new((0..index.rank()).rev().map(|own| (index.shape()[own], strides(own)))), size, stride }
    }

    /// Calls `visit` with each offset in the table, and that in the other tensor.
    fn for_each(&self, chip: &Chip, mut visit: impl FnMut(isize, isize)) {
        for_each(&self.walk, 0..self.walk.count(), |[table, at, plain]| match chip.input(INDEX).get(at) {
            Scalar::Int(index) if (0..self.size as i64).contains(&index) => {
                visit(table + index as isize * self.stride, plain)
            }
            Scalar::Int(index) => chip.report(INDEX, index, self.size),
            _ => unreachable!("indices are integers"),
        });
    }
}

pub(super) fn gather(planner: &mut Planner<'_>) -> Result<()> {
    let choices = Choices::new(planner, planner.args.tensor(0), &planner.outputs[0]);
    let routine =
        move |chip: &Chip| choices.for_each(chip, |from, to| chip.output(0).set_bits(to, chip.input(0).bits(from)));
    // SAFETY: there is an index for each element, and the call fails if one is out of range.
    unsafe { queue(planner, routine) }
}

pub(super) fn scatter(planner: &mut Planner<'_>) -> Result<()> {
    let (out, adds) = (&planner.outputs[0], planner.op == "scatter_add");
    let choices = Choices::new(planner, out, planner.args.get_tensor(SOURCE).unwrap_or(planner.args.tensor(INDEX)));
    let (dtype, whole) = (out.dtype(), walk(out.shape(), [planner.args.tensor(0), out], |_| true));
    let routine = move |chip: &Chip| {
        let (out, number, mut sums) = (chip.output(0), to_bits(dtype, chip.number(SOURCE)), HashMap::new());
        for_each(&whole, 0..whole.count(), |[from, to]| out.set_bits(to, chip.input(0).bits(from)));
        choices.for_each(chip, |to, from| match chip.tensor(SOURCE) {
            // Each sum is rounded to a half type only once.
            Some(source) if adds => {
                let sum = sums.entry(to).or_insert_with(|| out.get(to));
                *sum = add(dtype, *sum, source.get(from));
            }
            source => out.set_bits(to, source.map_or(number, |source| source.bits(from))),
        });
        sums.into_iter().for_each(|(to, sum)| out.set(to, sum));
    };
    // SAFETY: it first copies the whole input.
    unsafe { queue(planner, routine) }
}
