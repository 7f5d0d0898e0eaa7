//! `evaluate`. A task takes a strip of elements through one vectorised loop for each node, so all stays in cache.

mod nodes;

use std::ops::Range;

use gemcut_expression::{Node, to_bits};
use gemcut_ops::common::values::Values;
use gemcut_ops::evaluate::Evaluation;
use gemcut_runtime::{Backend, DType, Invocation, Memory, Override, Planner, Result, Scalar, Walk};

use crate::convert::{Run, convert};
use crate::pointwise::Loop;
use crate::scratch::with_scratch;
use crate::threads::share;

const STRIP: usize = 512;

pub(crate) fn add(backend: Backend) -> Backend {
    backend.with_override(Override::new("evaluate", "cpu", plan))
}

enum Step {
    Load(Values),
    Constant(Scalar),
    Cast(usize),
    Apply(Loop),
}

struct Work {
    steps: Vec<(Node, Step)>,
    out: Walk<1>,
    may_be_in_place: bool,
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (Evaluation { expression, operands, .. }, out) = (Evaluation::new(planner.args)?, &planner.outputs[0]);
    let step = |&node: &Node| {
        let first = node.inputs().next();
        let step = match (node.operand(), node.constant()) {
            (Some(operand), _) => Step::Load(Values::broadcast(operands[operand], out.shape())),
            (_, Some(value)) => Step::Constant(value),
            _ => match nodes::find(node, expression.nodes()[first.unwrap_or(0)].dtype)? {
                Some(own) => Step::Apply(own),
                None => Step::Cast(first.unwrap_or(0)),
            },
        };
        Ok((node, step))
    };
    let steps = expression.nodes().iter().map(step).collect::<Result<_>>()?;
    let work = Work { steps, out: Walk::row_major(out), may_be_in_place: planner.may_be_in_place };
    let step = move |call: &Invocation<'_>| {
        let (strips, cost) = (work.out.count().div_ceil(STRIP), STRIP * work.steps.len().div_ceil(4));
        // SAFETY: the call has the planned tensors, and each task has its own strips.
        share(call.stream(), strips, cost, &|strips| unsafe { work.run(call, strips) });
        Ok(())
    };
    // SAFETY: the strips cover the output.
    unsafe { planner.call(step) }
}

/// The elements of a tensor at some positions.
struct Part<'a> {
    data: *mut u8,
    dtype: DType,
    walk: &'a Walk<1>,
    positions: Range<usize>,
}

impl Part<'_> {
    /// Their address, if they are neighbours.
    fn direct(&self) -> Option<*mut u8> {
        let (size, [stride]) = self.walk.dims()[0];
        let is_one_run = stride == 1 && self.positions.start % size + self.positions.len() <= size;
        is_one_run.then(|| Run::new(self.data, self.dtype, self.walk.offsets(self.positions.start)[0], 1).data)
    }

    /// Visits each run of them, with its place in `strip` and its length.
    fn for_each_run(&self, mut strip: Run, mut visit: impl FnMut(Run, Run, usize)) {
        self.walk.for_each_run(self.positions.clone(), |[at], length| {
            visit(Run::new(self.data, self.dtype, at, self.walk.dims()[0].1[0]), strip, length);
            strip = strip.skip(length);
        });
    }
}

impl Work {
    /// # Safety
    /// `call` has the planned tensors, and no other thread has these strips.
    unsafe fn run(&self, call: &Invocation<'_>, strips: Range<usize>) {
        let room = STRIP.min(self.out.count());
        // SAFETY: passed on from the caller. Each node has room for a strip of any dtype, and reads only earlier ones.
        with_scratch::<f64, 1>([room.next_multiple_of(8) * self.steps.len()], |[scratch]| unsafe {
            let start = scratch.as_mut_ptr().cast::<u8>();
            let own =
                |node: usize| Run::new(start.add(8 * room.next_multiple_of(8) * node), self.steps[node].0.dtype, 0, 1);
            let mut values = Vec::from_iter((0..self.steps.len()).map(own));
            for (position, (node, step)) in self.steps.iter().enumerate() {
                let value = match step {
                    Step::Constant(value) => *value,
                    Step::Load(Values::Number(number)) => call.scalar(number.position),
                    _ => continue,
                };
                let mut bits = u64::from_ne_bytes(to_bits(node.dtype, value));
                convert(own(position), Run::new((&raw mut bits).cast(), node.dtype, 0, 0), room);
            }
            for first in strips.map(|strip| strip * STRIP) {
                let (count, last) = (STRIP.min(self.out.count() - first), self.steps.len() - 1);
                let part = |memory, dtype, walk| Part {
                    data: call.address(memory),
                    dtype,
                    walk,
                    positions: first..first + count,
                };
                let out = part(Memory::Output(0), own(last).dtype, &self.out);
                let target = out.direct().filter(|_| !self.may_be_in_place);
                for (position, (node, step)) in self.steps.iter().enumerate() {
                    let to = Run {
                        data: target.filter(|_| position == last).unwrap_or(own(position).data),
                        ..own(position)
                    };
                    values[position] = match step {
                        Step::Load(Values::Tensor { memory, dtype, walk }) => {
                            let from = part(*memory, *dtype, walk);
                            let direct = from.direct().filter(|_| *dtype == node.dtype && position < last);
                            if direct.is_none() {
                                from.for_each_run(to, |from, to, length| convert(to, from, length));
                            }
                            Run { data: direct.unwrap_or(to.data), ..to }
                        }
                        Step::Load(Values::Number(_)) | Step::Constant(_) => continue,
                        Step::Cast(from) => {
                            convert(to, values[*from], count);
                            to
                        }
                        Step::Apply(apply) => {
                            let mut from = [start; _];
                            from.iter_mut().zip(node.inputs()).for_each(|(from, input)| *from = values[input].data);
                            apply(&from, to.data, count);
                            to
                        }
                    };
                }
                if target != Some(values[last].data) {
                    out.for_each_run(values[last], |to, from, length| convert(to, from, length));
                }
            }
        });
    }
}
