//! Pooling, resampling and padding. A task converts one plane, and applies the family's rule to it.

use gemcut_ops::common::values::Values;
use gemcut_ops::spatial::Spatial;
use gemcut_runtime::{Args, Backend, DType, Element, Invocation, Layout, Memory, Override, Planner, Result, Walk};

use crate::scratch::filled;
use crate::threads::try_share;
use crate::values;

pub(crate) fn add(backend: Backend) -> Backend {
    backend.with_override(Override::new("spatial", "cpu", plan))
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (op, args, outputs): (_, Args, _) = (planner.op.to_owned(), planner.args.clone(), planner.outputs.to_vec());
    let step = move |call: &Invocation<'_>| {
        let spatial = Spatial::new(&op, &args)?;
        let [read, written] = spatial.planes();
        let run = if outputs[0].dtype().is_float() { run::<f64> } else { run::<i64> };
        // SAFETY: the call has the planned tensors, and each task has its own planes.
        try_share(call.stream(), outputs[0].numel() / written, 30 * read.max(written), &|planes| unsafe {
            planes.into_iter().try_for_each(|plane| run(call, &spatial, &outputs, plane))
        })
    };
    // SAFETY: the planes cover the outputs.
    unsafe { planner.call(step) }
}

/// # Safety
/// `call` has the planned tensors, and no other thread has this plane.
unsafe fn run<A: Element>(
    call: &Invocation<'_>,
    spatial: &Spatial<'_>,
    outputs: &[Layout],
    plane: usize,
) -> Result<()> {
    let ([read, written], source) = (spatial.planes(), spatial.source());
    let (source, walk) = (Values::of(source.memory(), &source), Walk::row_major(&outputs[0]));
    // SAFETY: passed on from the caller.
    unsafe {
        if spatial.grad.is_some() || !(spatial.rule.moves() || spatial.rule.is_max()) {
            let (mut given, mut sums) = (filled(read, 0.0)?, filled(written, 0.0)?);
            let mut indices = filled(spatial.indices.map_or(0, |_| read), 0)?;
            values::read(call, &source, plane * read, &mut given);
            spatial
                .indices
                .inspect(|own| values::read(call, &Values::of(own.memory(), own), plane * read, &mut indices));
            spatial.add_up(&given, &indices, &mut sums, |weight, value| weight * value);
            values::write(call, outputs[0].dtype(), &walk, plane * written, &sums);
            return Ok(());
        }
        let (mut given, mut chosen) = (filled(read, A::default())?, filled(written, None)?);
        values::read(call, &source, plane * read, &mut given);
        let value = |place: usize| given[place].to_scalar().to_f64();
        spatial.choose(&mut chosen, |new, old| value(new) > value(old) || value(new).is_nan());
        let lowest = A::from_scalar(f64::NEG_INFINITY.into());
        let results: Vec<_> = chosen.iter().map(|place| place.map_or(lowest, |place| given[place])).collect();
        values::write(call, outputs[0].dtype(), &walk, plane * written, &results);
        if let Some(out) = outputs.get(1).filter(|out| out.numel() > 0) {
            let indices: Vec<_> = chosen.iter().map(|place| place.map_or(-1, |place| place as i64)).collect();
            values::write_to(call, Memory::Output(1), DType::I64, &Walk::row_major(out), plane * written, &indices);
        }
    }
    Ok(())
}
