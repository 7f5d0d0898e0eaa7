//! `attention`, a query at a time: its scores, their softmax, and then the sum of the values. Each query reads all of
//! its keys and values, so the caches bound it.

use fearless_simd::dispatch;
use gemcut_ops::attention::Attention;
use gemcut_runtime::{Backend, DType, Element, Invocation, Layout, Memory, Override, Planner, Result};

use crate::convert::Run;
use crate::scratch::filled;
use crate::simd::LEVEL;
use crate::threads::try_share;

pub(crate) fn add(backend: Backend) -> Backend {
    backend.with_override(Override::new("attention", "cpu simd", |planner| match planner.outputs[0].dtype() {
        DType::F64 => plan::<f64>(planner),
        _ => plan::<f32>(planner),
    }))
}

trait Float: Element + PartialOrd + std::ops::Add<Output = Self> + std::ops::Mul<Output = Self> {}
impl Float for f32 {}
impl Float for f64 {}

#[derive(Clone, Copy)]
struct Rows {
    memory: Memory,
    dtype: DType,
    strides: [isize; 4],
}

impl Rows {
    fn new(memory: Memory, layout: &Layout) -> Self {
        Self { memory, dtype: layout.dtype(), strides: Attention::strides(layout) }
    }

    #[inline(always)]
    fn at(&self, call: &Invocation<'_>, index: [usize; 3]) -> Run {
        let offset = index.iter().zip(self.strides).map(|(&i, stride)| i as isize * stride).sum();
        Run::new(call.address(self.memory), self.dtype, offset, self.strides[3])
    }
}

/// With several partial sums, so that the compiler may use vectors.
#[inline(always)]
fn dot<A: Float>(a: &[A], b: &[A]) -> A {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let add_chunk = |sums: [A; 8], (a, b): (&[A; 8], &[A; 8])| std::array::from_fn(|i| sums[i] + a[i] * b[i]);
    let sums = a_chunks.iter().zip(b_chunks).fold([A::default(); 8], add_chunk);
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(&a, &b)| a * b)).fold(A::default(), A::add)
}

fn plan<A: Float>(planner: &mut Planner<'_>) -> Result<()> {
    let checked = Attention::new(planner.args)?;
    let Attention { is_causal, scale, batch, heads, group, queries, keys, key_size, value_size, .. } = checked;
    let [query, key, value] = [checked.query, checked.key, checked.value].map(|arg| Rows::new(arg.memory(), &arg));
    let mask = checked.mask.map(|mask| Rows::new(mask.memory(), &mask));
    let out = Rows::new(Memory::Output(0), &planner.outputs[0]);
    // SAFETY: every index is within the checked sizes, and each task has its own rows of the output.
    let step = move |call: &Invocation<'_>| unsafe {
        let cost = 50 + keys.saturating_mul(20 + (key_size + value_size) / 8);
        try_share(call.stream(), batch * heads * queries, cost, &|tasks| {
            let buffer = |length| filled(length, A::default());
            let (mut own, mut spare) = (buffer(key_size)?, buffer(key_size.max(value_size))?);
            let (mut sums, mut scores) = (buffer(value_size)?, filled(keys, 0.0)?);
            dispatch!(*LEVEL, _ => for task in tasks {
                let index @ [batch, head, row] = [task / queries / heads, task / queries % heads, task % queries];
                let key_head = head / group;
                let scores = &mut scores[..if is_causal { keys.min(row + 1) } else { keys }];
                query.at(call, index).read(&mut own);
                match mask {
                    Some(mask) => mask.at(call, index).read::<f64>(scores),
                    None => scores.fill(0.0),
                }
                let mut largest = f64::NEG_INFINITY;
                for (at, score) in scores.iter_mut().enumerate() {
                    if mask.is_some_and(|mask| mask.dtype == DType::Bool) {
                        *score = if *score == 0.0 { f64::NEG_INFINITY } else { 0.0 };
                    }
                    if *score != f64::NEG_INFINITY {
                        let key = key.at(call, [batch, key_head, at]).view(&mut spare[..key_size]);
                        *score += scale * dot(&own, key).to_scalar().to_f64();
                        largest = largest.max(*score);
                    }
                }
                sums.fill(A::default());
                let mut total = 0.0;
                for (at, score) in scores.iter().enumerate().filter(|(_, score)| **score != f64::NEG_INFINITY) {
                    let weight = (score - largest).exp();
                    total += weight;
                    let weight = A::from_scalar(weight.into());
                    let value = value.at(call, [batch, key_head, at]).view(&mut spare[..value_size]);
                    sums.iter_mut().zip(value).for_each(|(sum, &value)| *sum = *sum + weight * value);
                }
                let inverse = A::from_scalar(if total == 0.0 { 0.0 } else { 1.0 / total }.into());
                sums.iter_mut().for_each(|sum| *sum = *sum * inverse);
                out.at(call, index).write(&sums);
            });
            Ok(())
        })
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}
