//! `searchsorted` and `isin`: a binary search for each value, in a converted copy of the lists.

use gemcut_ops::common::values::Values;
use gemcut_ops::search::{Answer, Search};
use gemcut_runtime::{Backend, Element, Invocation, Override, Planner, Result, Walk};

use crate::threads::share;
use crate::values;

/// The values in a task.
const STRIP: usize = 256;

pub(crate) fn add(backend: Backend) -> Backend {
    ["searchsorted", "isin"]
        .into_iter()
        .fold(backend, |backend, op| backend.with_override(Override::new(op, "cpu simd", plan)))
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let search = Search::new(planner.op, planner.args)?;
    if search.promoted.is_float() { plan_in::<f64>(planner, search) } else { plan_in::<i64>(planner, search) }
}

fn is_nan<A: PartialOrd>(value: &A) -> bool {
    value.partial_cmp(value).is_none()
}

fn find<A: PartialOrd>(list: &[A], value: &A, answer: Answer) -> i64 {
    let goes_after = |entry: &A| entry < value || (answer == Answer::UpperBound && entry == value) || is_nan(value);
    let bound = list.partition_point(goes_after);
    match answer {
        Answer::LowerBound | Answer::UpperBound => bound as i64,
        _ => ((list.get(bound) == Some(value)) == (answer == Answer::Present)).into(),
    }
}

fn plan_in<A: Element + PartialOrd>(planner: &mut Planner<'_>, search: Search<'_>) -> Result<()> {
    let Search { length, per_list, promoted, answer, .. } = search;
    let (lists, entries) = (Values::of(search.lists.memory(), &search.lists), search.lists.numel());
    let wanted = Values::broadcast(search.values, search.shape);
    let (walk, dtype) = (Walk::row_major(&planner.outputs[0]), planner.outputs[0].dtype());
    // SAFETY: each read and write stays within its tensor, and each task has its own part of the output.
    let step = move |call: &Invocation<'_>| unsafe {
        let read = |from: &Values, first, to: &mut [A]| {
            values::read(call, from, first, to);
            if !matches!(from, Values::Tensor { dtype, .. } if *dtype == promoted) {
                to.iter_mut().for_each(|value| *value = A::from_scalar(promoted.round(value.to_scalar())));
            }
        };
        let mut all = crate::scratch::filled(entries, A::default())?;
        read(&lists, 0, &mut all);
        if matches!(answer, Answer::Present | Answer::Absent) {
            all.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b))));
        }
        let cost = STRIP * (4 + 2 * length.max(1).ilog2() as usize);
        share(call.stream(), walk.count().div_ceil(STRIP), cost, &|tasks| {
            let (mut strip, mut answers) = ([A::default(); STRIP], [0; STRIP]);
            for first in tasks.map(|task| task * STRIP) {
                let count = STRIP.min(walk.count() - first);
                read(&wanted, first, &mut strip[..count]);
                for i in 0..count {
                    answers[i] = find(&all[(first + i) / per_list * length..][..length], &strip[i], answer);
                }
                values::write(call, dtype, &walk, first, &answers[..count]);
            }
        });
        Ok(())
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}
