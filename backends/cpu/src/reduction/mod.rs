//! Every reduction. A method keeps a state in each of `LANES` lanes, which lie either along one result's elements or
//! across neighbouring results, so one vector loop serves both. `tasks.rs` feeds it.

mod compare;
mod fold;
mod method;
mod statistics;
mod tasks;

use gemcut_ops::reduction::{Combine, Finish, Method, Reduction, Transform};
use gemcut_runtime::{Backend, DType, Error, KernelSpec, Override, Planner, Result};

use self::compare::{Position, Range};
use self::fold::Fold;
use self::method::{Number, Real};
use self::statistics::{LogSumExp, Moments};
use self::tasks::schedule;

pub(crate) fn add(backend: Backend) -> Backend {
    let kernel = KernelSpec::new("cpu_reduce", "reduction", &["M", "K", "RUN", "INNER", "ALONG"]);
    backend
        .kernel(kernel.param("ROWS", &[0, 1]).pow2_param("CHUNK", 1 << 10, 1 << 20))
        .heuristics("backends/cpu/heuristics/reduction.yaml", include_str!("../../heuristics/reduction.yaml"))
        .with_override(Override::new("reduction", "cpu simd", plan))
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let call = Reduction::new(planner.op, planner.args)?;
    match (call.rounded, call.method) {
        (DType::F64, _) => plan_real::<f64>(planner, &call),
        (float, _) if float.is_float() => plan_real::<f32>(planner, &call),
        (DType::Bool | DType::U8, Method::Fold(_, Combine::Larger, _)) => {
            fold(planner, &call, |x| x, u8::larger, |x| x)
        }
        (DType::Bool | DType::U8, Method::Fold(_, Combine::Smaller, _)) => {
            fold(planner, &call, |x| x, u8::smaller, |x| x)
        }
        _ => plan_plain::<i64>(planner, &call),
    }
}

/// The methods that any number has.
fn plan_plain<A: Number>(planner: &mut Planner<'_>, call: &Reduction<'_>) -> Result<()> {
    let [lowest, highest] = [Combine::Larger, Combine::Smaller].map(|combine| A::from_scalar(call.identity(combine)));
    match call.method {
        Method::Fold(Transform::Same, combine, Finish::Same) => match combine {
            Combine::Add => fold(planner, call, |x| x, A::plus, |x| x),
            Combine::Multiply => fold(planner, call, |x| x, A::times, |x| x),
            Combine::Larger => fold(planner, call, |x| x, A::larger, |x| x),
            Combine::Smaller => fold(planner, call, |x| x, A::smaller, |x| x),
        },
        Method::Position { largest: true } => schedule(planner, call, Position::<A, true> { worst: lowest }),
        Method::Position { largest: false } => schedule(planner, call, Position::<A, false> { worst: highest }),
        Method::Range => schedule(planner, call, Range { lowest, highest }),
        _ => Err(Error::unsupported("it has no CPU kernel for this dtype")),
    }
}

fn plan_real<A: Real>(planner: &mut Planner<'_>, call: &Reduction<'_>) -> Result<()> {
    let [ord, root, divisor] = [call.ord, 1.0 / call.ord, call.divisor].map(A::of);
    match call.method {
        Method::Fold(transform, combine, finish) => match (transform, combine, finish) {
            (Transform::Same, _, Finish::Divide) => fold(planner, call, |x| x, A::plus, move |x| x / divisor),
            (Transform::Same, ..) => plan_plain::<A>(planner, call),
            (Transform::NanToZero, ..) => fold(planner, call, A::nan_to_zero, A::plus, |x| x),
            (Transform::Magnitude, Combine::Larger, _) => fold(planner, call, A::abs, A::larger, |x| x),
            (Transform::Magnitude, Combine::Smaller, _) => fold(planner, call, A::abs, A::smaller, |x| x),
            (Transform::Magnitude, ..) => fold(planner, call, A::abs, A::plus, |x| x),
            (Transform::Square, ..) => fold(planner, call, |x| x * x, A::plus, A::sqrt),
            (Transform::Power, ..) => {
                fold(planner, call, move |x: A| x.abs().powf(ord), A::plus, move |x| x.powf(root))
            }
        },
        Method::Moments { root } => schedule(planner, call, Moments { divisor, root }),
        Method::LogSumExp => schedule(planner, call, LogSumExp { largest: A::LARGEST }),
        Method::Position { .. } | Method::Range => plan_plain::<A>(planner, call),
    }
}

fn fold<A: Number>(
    planner: &mut Planner<'_>,
    call: &Reduction<'_>,
    transform: impl Fn(A) -> A + Send + Sync + 'static,
    combine: impl Fn(A, A) -> A + Send + Sync + 'static,
    finish: impl Fn(A) -> A + Send + Sync + 'static,
) -> Result<()> {
    let Method::Fold(_, how, _) = call.method else { return Err(Error::unsupported("it is not a fold")) };
    schedule(planner, call, Fold { identity: A::from_scalar(call.identity(how)), transform, combine, finish })
}
