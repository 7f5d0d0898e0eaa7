//! The right answers: the formula itself, in f64 or i64.

use std::num::Wrapping;

use gemcut_runtime::{Expected, Inputs, Reference, Scalar};
use smallvec::SmallVec;

use super::call::Map;
use super::definitions::Defined;
use super::entry::Accuracy;

pub(super) fn reference<'a>(defined: &'static Defined, inputs: &'a Inputs) -> Reference<'a> {
    let map = Map::new(defined.entry.name, &inputs.args).expect("the arguments were checked");
    Box::new(move |_, index| {
        let operand = |position: usize| {
            let given = inputs.tensor(position).map(|tensor| tensor.broadcast(index)).or(inputs.scalar(position));
            map.compute.round(map.operands[position].rounded.round(given.unwrap_or(Scalar::Int(0))))
        };
        let operands: SmallVec<[_; 6]> = (0..map.operands.len()).map(operand).collect();
        match (&defined.in_f64, &defined.integer) {
            (Some(in_f64), _) if map.compute.is_float() => {
                let operands: SmallVec<[_; 6]> = operands.iter().map(|operand| operand.to_f64()).collect();
                expected(&map, in_f64(&operands), &operands)
            }
            (_, integer) => {
                let as_integer = |operand: &Scalar| Wrapping(if let Scalar::Int(value) = operand { *value } else { 0 });
                let operands: SmallVec<[_; 6]> = operands.iter().map(as_integer).collect();
                Expected::exactly(
                    map.result.round(Scalar::Int(integer.as_ref().map_or(0, |integer| integer(&operands).0))),
                )
            }
        }
    })
}

fn expected(map: &Map<'_>, value: f64, operands: &[f64]) -> Expected {
    let large = operands.iter().map(|operand| operand.abs()).filter(|size| size.is_finite() && *size > 1.0);
    let large: f64 = large.product();
    // A subnormal on the way is rounded more coarsely, and the operands may then scale it up.
    let underflow = map.compute.smallest_subnormal() * large.min(1.0 / map.compute.epsilon());
    let within =
        |epsilons: f64, size: f64| Expected::within(value, epsilons * (map.compute.epsilon() * size).max(underflow));
    match map.defined.entry.rule.accuracy {
        Accuracy::Moved | Accuracy::Exact => Expected::exactly(map.result.round(value.into())),
        Accuracy::Relative(epsilons) => within(epsilons, value.abs()),
        Accuracy::Absolute(epsilons) => within(epsilons, value.abs() + large),
    }
}
