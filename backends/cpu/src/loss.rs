//! The loss, computed in f64. Cache misses bound it, one for each row, and fill bandwidth bounds its gradient.

use std::sync::OnceLock;

use gemcut_ops::loss::{BackwardArgs, ForwardArgs, Loss, Reduction};
use gemcut_runtime::{Backend, DType, Element, Error, Invocation, Memory, Override, Planner, Result, with_element};

use crate::convert::copy_row;
use crate::threads::{chunked, try_share};

pub(crate) fn add(backend: Backend) -> Backend {
    backend
        .kernel(chunked("cpu_nll_loss_forward", "indexing"))
        .kernel(chunked("cpu_nll_loss_backward", "indexing"))
        .heuristics("backends/cpu/heuristics/loss.yaml", include_str!("../heuristics/loss.yaml"))
        .with_override(Override::new("nll_loss_forward", "cpu simd", forward))
        .with_override(Override::new("nll_loss_backward", "cpu simd", backward))
}

/// # Safety
/// `memory` has a `T` at `offset`.
#[inline(always)]
unsafe fn load<T: Element>(call: &Invocation<'_>, memory: Memory, offset: isize) -> f64 {
    // SAFETY: passed on from the caller.
    unsafe { call.address(memory).cast::<T>().offset(offset).read() }.to_scalar().to_f64()
}

/// # Safety
/// `output` has a `T` at `offset`, which no other thread touches.
#[inline(always)]
unsafe fn store<T: Element>(call: &Invocation<'_>, output: usize, offset: isize, value: f64) {
    // SAFETY: passed on from the caller.
    unsafe { call.address(Memory::Output(output)).cast::<T>().offset(offset).write(T::from_scalar(value.into())) }
}

/// The class of `row` and its weight, unless it is ignored.
///
/// # Safety
/// `call` has the tensors that `loss` describes, which hold `T`s, and has that row.
#[inline(always)]
unsafe fn class_of<T: Element>(call: &Invocation<'_>, loss: &Loss, row: isize) -> Result<Option<(isize, f64)>> {
    let targets = call.address(loss.target.memory());
    let offset = row * loss.target_stride;
    // SAFETY: passed on from the caller, and the class is checked before the weight is read.
    unsafe {
        let class = match loss.target.dtype {
            DType::I64 => targets.cast::<i64>().offset(offset).read(),
            _ => targets.cast::<i32>().offset(offset).read().into(),
        };
        if class == loss.ignored {
            return Ok(None);
        }
        if !(0..loss.target.size as i64).contains(&class) {
            return Err(Error::bad_index(loss.target.name, class, loss.target.size));
        }
        let weight = |(memory, stride)| load::<T>(call, memory, class as isize * stride);
        Ok(Some((class as isize, loss.weight.map_or(1.0, weight))))
    }
}

fn forward(planner: &mut Planner<'_>) -> Result<()> {
    with_element!(planner.outputs[0].dtype(), T => forward_in::<T>(planner))
}

fn forward_in<T: Element>(planner: &mut Planner<'_>) -> Result<()> {
    let args: ForwardArgs<'_> = planner.args.read();
    let loss = Loss::new(args)?;
    let input = args.input.memory();
    let [row_stride, class_stride] = Loss::strides(&args.input);
    let [_, out_stride] = Loss::strides(&planner.outputs[0]);
    let [chunk] = planner.choose("cpu_nll_loss_forward", &[("N", loss.rows)], ["CHUNK"])?;
    // SAFETY: each task has its own rows, and a score is read only at a checked class.
    let step = move |call: &Invocation<'_>| unsafe {
        let parts = vec![OnceLock::new(); loss.rows.div_ceil(chunk)];
        let sum_part = |task: usize| {
            let mut sums = [0.0; 2];
            for row in (task * chunk..loss.rows.min((task + 1) * chunk)).map(|row| row as isize) {
                let score = |class: isize| load::<T>(call, input, row * row_stride + class * class_stride);
                let term = class_of::<T>(call, &loss, row)?
                    .map_or([0.0; 2], |(class, weight)| [-weight * score(class), weight]);
                match loss.reduction {
                    Reduction::None => store::<T>(call, 0, row * out_stride, term[0]),
                    _ => sums = [sums[0] + term[0], sums[1] + term[1]],
                }
            }
            parts[task].get_or_init(|| sums);
            Ok(())
        };
        try_share(call.stream(), parts.len(), chunk * 10, &|mut tasks| tasks.try_for_each(sum_part))?;
        let [sum, total] = parts.iter().filter_map(OnceLock::get).fold([0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
        if loss.reduction != Reduction::None {
            store::<T>(call, 0, 0, if loss.reduction == Reduction::Mean { sum / total } else { sum });
        }
        store::<T>(call, 1, 0, total);
        Ok(())
    };
    // SAFETY: the step writes both outputs.
    unsafe { planner.call(step) }
}

fn backward(planner: &mut Planner<'_>) -> Result<()> {
    with_element!(planner.outputs[0].dtype(), T => backward_in::<T>(planner))
}

fn backward_in<T: Element>(planner: &mut Planner<'_>) -> Result<()> {
    let args: BackwardArgs<'_> = planner.args.read();
    let loss = Loss::new(args.forward())?;
    let grad_output = args.grad_output.memory();
    let total_weight = args.total_weight.memory();
    let [row_stride, class_stride] = Loss::strides(&planner.outputs[0]);
    let [_, grad_stride] = Loss::strides(&args.grad_output);
    let classes = loss.target.size;
    let [chunk] = planner.choose("cpu_nll_loss_backward", &[("N", loss.rows * classes)], ["CHUNK"])?;
    let chunk = chunk.div_ceil(classes);
    // SAFETY: each task has its own rows, and a gradient is written only at a checked class.
    let step = move |call: &Invocation<'_>| unsafe {
        let total = if loss.reduction == Reduction::Mean { load::<T>(call, total_weight, 0) } else { 1.0 };
        let cost = chunk * (5 + classes * size_of::<T>() / 16);
        try_share(call.stream(), loss.rows.div_ceil(chunk), cost, &|tasks| {
            for row in (tasks.start * chunk..loss.rows.min(tasks.end * chunk)).map(|row| row as isize) {
                copy_row(
                    call.address(Memory::Output(0)).cast::<T>().offset(row * row_stride),
                    &T::default(),
                    [class_stride, 0],
                    classes,
                );
                if let Some((class, weight)) = class_of::<T>(call, &loss, row)? {
                    let grad = load::<T>(call, grad_output, row * grad_stride);
                    store::<T>(call, 0, row * row_stride + class * class_stride, -grad / total * weight);
                }
            }
            Ok(())
        })
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}
