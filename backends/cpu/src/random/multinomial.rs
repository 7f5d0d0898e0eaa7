//! `multinomial`, a row to a task. The divisions bound it.

use fearless_simd::dispatch;
use gemcut_ops::common::values::Values;
use gemcut_ops::random::{Multinomial, integers_below, quantized, ranking_key};
use gemcut_runtime::{DType, Error, Invocation, Planner, Result, Walk};

use super::words::{VALUES, map_words};
use crate::scratch::filled;
use crate::simd::LEVEL;
use crate::threads::try_share;
use crate::values;

/// A row that is valid.
struct Row<'a> {
    weights: &'a [f64],
    dtype: DType,
    largest: f64,
    seed: u64,
    offset: u64,
    /// Its first element of the stream.
    first: usize,
}

impl Row<'_> {
    fn counter(&self, element: usize) -> u64 {
        self.offset.wrapping_add(element as u64 / 4)
    }

    fn with_replacement(&self, samples: &mut [i64]) -> Result<()> {
        let mut sums = filled(self.weights.len(), 0)?;
        let mut total = 0;
        for (sum, &weight) in sums.iter_mut().zip(self.weights) {
            total += quantized(self.dtype, weight, self.largest);
            *sum = total;
        }
        for (sample, element) in samples.iter_mut().zip(self.first..) {
            let target = integers_below(total, self.seed, self.counter(element))[element % 4];
            *sample = sums.partition_point(|&sum| sum <= target) as i64;
        }
        Ok(())
    }

    fn without_replacement(&self, samples: &mut [i64]) -> Result<()> {
        let mut ranked = filled(self.weights.len(), (0.0, 0))?;
        let mut words = [0; VALUES];
        // A row may start within a counter.
        let skipped = self.first % 4;
        dispatch!(*LEVEL, _ => for (category, &weight) in self.weights.iter().enumerate() {
            let word = (skipped + category) % VALUES;
            if word == 0 || category == 0 {
                map_words(self.seed, self.counter(self.first + category), &mut words, |word| word);
            }
            ranked[category] = (ranking_key(self.dtype, weight, self.largest, words[word]), category as i64);
        });
        let order = |a: &(f64, i64), b: &(f64, i64)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        ranked.select_nth_unstable_by(samples.len() - 1, order);
        ranked[..samples.len()].sort_unstable_by(order);
        samples.iter_mut().zip(ranked).for_each(|(sample, (_, category))| *sample = category);
        Ok(())
    }
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let checked @ Multinomial { input, generator, rows, categories, samples, replaces } =
        Multinomial::new(planner.args)?;
    let (dtype, draws) = (input.dtype(), checked.draws_per_row());
    let (input, walk) = (Values::of(input.memory(), &input), Walk::row_major(&planner.outputs[0]));
    // SAFETY: each task has its own rows, and on this device a generator in device memory is in host memory.
    let step = move |call: &Invocation<'_>| unsafe {
        let (seed, offset) = call.generator(generator.position).resolve();
        try_share(call.stream(), rows, 4 * categories + 60 * samples, &|rows| {
            let (mut weights, mut drawn) = (filled(categories, 0.0)?, filled(samples, 0)?);
            for index in rows {
                values::read(call, &input, index * categories, &mut weights);
                let largest = weights.iter().copied().fold(0.0, f64::max);
                if largest == 0.0 || !weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight)) {
                    return Err(Error::bad_probability(index as i64));
                }
                let row = Row { weights: &weights, dtype, largest, seed, offset, first: index * draws };
                if replaces { row.with_replacement(&mut drawn) } else { row.without_replacement(&mut drawn) }?;
                values::write(call, DType::I64, &walk, index * samples, &drawn);
            }
            Ok(())
        })
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}
