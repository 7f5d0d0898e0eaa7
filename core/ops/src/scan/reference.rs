//! Each line's running totals in f64 or i64, with a bound on what rounding may add.

use gemcut_runtime::{DType, Expected, Inputs, Reference, Scalar};

use super::call::ScanCall;
use super::table::Scan;
use crate::common::lines::by_line;

pub(super) fn scan<'a>(op: &str, inputs: &'a Inputs) -> Reference<'a> {
    let ScanCall { scan, input, dim, dtype } = ScanCall::new(op, &inputs.args).expect("the arguments were checked");
    let expected = by_line(&inputs[input], dim, move |line| running_totals(scan, line, dtype));
    Box::new(move |_, index| expected(index))
}

/// Any order is allowed. A tree's error grows with the values' sizes. A chain rounds each running total, and those
/// errors add up as a random walk does.
fn running_totals(scan: Scan, line: Vec<Scalar>, dtype: DType) -> Vec<Expected> {
    let mut total = scan.identity();
    let mut integer_total = total as i64;
    let (mut sizes, mut walk) = (0.0, 0.0f64);
    let next = |(position, value): (usize, Scalar)| {
        let value = dtype.round(value);
        if let Scalar::Int(value) = value {
            integer_total = scan.combine_integers(integer_total, value);
            return Expected::exactly(Scalar::Int(integer_total));
        }
        total = scan.combine_floats(total, value.to_f64());
        sizes += value.to_f64().abs();
        if total.is_finite() {
            walk = walk.hypot(total.abs() + f64::from(scan == Scan::LogSumExp));
        }
        let epsilons = match scan {
            Scan::Sum => 4.0 * sizes + 2.0 * walk,
            Scan::Product => position as f64 * total.abs(),
            Scan::LogSumExp => 3.0 * walk,
        };
        let underflow = (position + 1) as f64 * dtype.accumulator().smallest_subnormal();
        Expected::within(total, epsilons * dtype.accumulator().epsilon() + underflow)
    };
    line.into_iter().enumerate().map(next).collect()
}
