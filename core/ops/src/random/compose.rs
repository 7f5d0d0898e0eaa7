//! The distributions, from `randn` and from the stream's words, which `randint` gives.

use gemcut_runtime::{DType, GeneratorArg, OpArg, OperandArg, Planner, Result, TensorRef};

use super::call::{BernoulliArgs, Distribution, Draw, DropoutArgs, DropoutRule};
use super::interval::Interval;
use super::multinomial::Multinomial;
use crate::common::compose::{check_indices, op, positions, reshaped};
use crate::common::formula::map;
use crate::common::statistics::Over;

/// As `standard_exponential`, to the bit. A logarithm only guesses at the doublings.
const EXPONENTIAL: &str = "let step = 1.0 / 4294967296.0; let u = fma(f32(word), step, step / 2.0);
    let guess = i64(rint(-log2(u))); let near = u * shift_left(1, guess);
    let doublings = guess - (near > SQRT_2) + (2.0 * near <= SQRT_2);
    let rest = select(doublings == 0, fma(f32(4294967295 - word), step, step / 2.0), 1.0 - u * shift_left(1, doublings));
    let s = rest / (2.0 - rest); let t = s * s;
    fma(f32(doublings), LN_2, s * fma(fma(fma(fma(2.0 / 9.0, t, 2.0 / 7.0), t, 2.0 / 5.0), t, 2.0 / 3.0), t, 2.0))";

/// `total * fraction / 2^62`, by halves of 31 bits. The stream's fraction has 96, and the rest are too few to matter.
const SHARE: &str = "let low = 2147483647; let a = shift_right(total, 31); let b = shift_right(fraction, 31);
    a * b + shift_right(a * (fraction & low) + b * (total & low) + shift_right((total & low) * (fraction & low), 31), 31)";

pub(super) fn parts(op: &str) -> &'static [&'static str] {
    match op {
        "randn" | "randint" => &[],
        "normal" => &["evaluate", "randn"],
        "bernoulli" => &["arange", "evaluate", "gather", "randint"],
        "multinomial" => &["amax", "amin", "arange", "cumsum", "evaluate", "gather", "randint", "searchsorted", "topk"],
        _ => &["evaluate", "randint"],
    }
}

fn sizes(shape: &[usize]) -> Vec<i64> {
    shape.iter().map(|&size| size as i64).collect()
}

/// The first `bits` of each element's fraction. With 32, that is its word.
fn draw_bits(planner: &mut Planner<'_>, generator: GeneratorArg, shape: &[usize], bits: u32) -> Result<TensorRef> {
    // SAFETY: it reads no tensor.
    unsafe { op!(planner, "randint", sizes(shape).as_slice(), 0, 1i64 << bits, OpArg::Forward(generator.position)) }
}

/// # Safety
/// Earlier steps have written `is_valid`.
unsafe fn report_invalid(planner: &mut Planner<'_>, is_valid: TensorRef) -> Result<()> {
    let place = positions(planner, is_valid.layout().shape())?;
    // SAFETY: passed on from the caller.
    unsafe {
        map!(planner, "select(is_valid, 0, -1 - place)", is_valid, place => &place)?;
        check_indices(planner, &place, 1)
    }
}

pub(super) fn draw(planner: &mut Planner<'_>) -> Result<()> {
    let (Draw { distribution, generator, layout }, out) = (Draw::new(planner.op, planner.args)?, planner.output(0));
    let (shape, dtype) = (layout.shape(), layout.dtype());
    // SAFETY: each step reads arguments or what an earlier one wrote.
    unsafe {
        if let Distribution::Normal { mean, std } = distribution {
            let z = op!(
                planner,
                "randn",
                sizes(shape).as_slice(),
                OpArg::Forward(generator.position),
                dtype.accumulator()
            )?;
            return map!(planner, "mean + std * z", mean, std, z => &out).map(drop);
        }
        let word = draw_bits(planner, generator, shape, 32)?;
        match distribution {
            Distribution::Uniform(Interval { from, width, last }) => {
                let dropped: i64 = if dtype == DType::F64 { 0 } else { 8 };
                let (text, step) = (
                    "minimum(fma(shift_right(word, dropped) * step, width, from), last)",
                    (dropped as f64 - 32.0).exp2(),
                );
                map!(planner, text, word, dropped, step, width, from, last => &out)
            }
            Distribution::Exponential { scale, lowest } => {
                let standard = map!(planner, EXPONENTIAL, word)?;
                map!(planner, "maximum(standard * scale, lowest)", standard, scale, lowest => &out)
            }
            _ => {
                let p = OpArg::Forward(match planner.args.read::<BernoulliArgs>().p {
                    OperandArg::Tensor(tensor) => tensor.position,
                    OperandArg::Number(number, _) => number.position,
                });
                let is_valid = map!(planner, "f32(p) >= 0.0 && f32(p) <= 1.0", p)?;
                report_invalid(planner, is_valid)?;
                map!(planner, "shift_right(word, 8) / 16777216.0 < f32(p)", word, p => &out)
            }
        }
        .map(drop)
    }
}

pub(super) fn dropout(planner: &mut Planner<'_>) -> Result<()> {
    let (DropoutArgs { input, p, generator }, [out, mask]) =
        (planner.args.read(), [0, 1].map(|output| planner.output(output)));
    let (DropoutRule { limit, scale }, word) = (DropoutRule::new(p), draw_bits(planner, generator, input.shape(), 32)?);
    // SAFETY: each step reads the input or what an earlier one wrote.
    unsafe {
        map!(planner, "word < limit", word, limit = limit as i64 => &mask)?;
        map!(planner, "x * select(mask, scale, 0.0)", x = planner.input(input.position), mask, scale => &out).map(drop)
    }
}

pub(super) fn multinomial(planner: &mut Planner<'_>) -> Result<()> {
    let (Multinomial { input, generator, samples, replaces, .. }, out) =
        (Multinomial::new(planner.args)?, planner.output(0));
    let (weight, over) = (planner.input(input.position), Over::dims([input.rank() - 1]));
    // SAFETY: each step reads the input or what an earlier one wrote.
    unsafe {
        let (largest, least) = (over.reduce(planner, "amax", &weight)?, over.reduce(planner, "amin", &weight)?);
        let is_valid = map!(planner, "least >= 0.0 && largest > 0.0 && largest < INF", least, largest)?;
        report_invalid(planner, reshaped(&is_valid, &[is_valid.layout().numel()])?)?;
        if replaces {
            let shares = map!(planner, "i64(weight / largest * 274877906944.0)", weight, largest)?;
            let (sums, last) = (op!(planner, "cumsum", &shares, -1)?, input.shape()[input.rank() - 1]);
            let fraction = draw_bits(planner, generator, out.layout().shape(), 62)?;
            map!(planner, SHARE, fraction, total = sums.narrow(input.rank() - 1, last - 1..last)? => &fraction)?;
            return op!(planner, "searchsorted", &sums, &fraction, true => &out).map(drop);
        }
        let standard = map!(planner, EXPONENTIAL, word = draw_bits(planner, generator, input.shape(), 32)?)?;
        let text = "select(weight > 0.0, maximum(weight / largest, smallest), 0.0) * 18446744073709551616.0 / standard";
        let keys = map!(
            planner,
            text,
            weight,
            largest,
            standard,
            smallest = input.dtype().accumulator().smallest_subnormal()
        )?;
        let best = planner.scratch(keys.layout().dtype(), out.layout().shape())?;
        planner.op("topk", &[(&keys).into(), (samples as i64).into()], &[&best, &out]).map(drop)
    }
}
