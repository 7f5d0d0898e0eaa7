//! The overloads that take lists: `_foreach_*` and the fused optimisers.

use gemcut_ops::foreach::POINTWISE;
use gemcut_ops::pointwise::Entry;

use crate::adapters::foreach;
use crate::overload::{Overloads, aten};
use crate::variants::Variant::{Functional, InPlace};
use crate::variants::*;

fn pointwise(base: &'static str, op: &'static str) -> Vec<Overloads> {
    let formula = Entry::named(op.trim_start_matches("foreach_")).expect("it is a pointwise op");
    let forms: &[&str] = match formula.name {
        "add" | "mul" | "div" => &["Scalar", "List", "ScalarList", "Tensor"],
        "sub" | "pow" | "lerp" | "clamp_min" | "clamp_max" => &["Scalar", "List", "ScalarList"],
        "addcmul" | "addcdiv" => &["Scalar", "ScalarList"],
        _ => &[""],
    };
    let entry = |is_in_place: bool| {
        let variants: Vec<_> =
            forms.iter().map(|form| if is_in_place { InPlace(form) } else { Functional(form) }).collect();
        aten(base, &variants).op(op).adapt(move |call, _| foreach::pointwise(call, formula, is_in_place))
    };
    if matches!(formula.name, "copy_" | "fill") { vec![entry(true)] } else { vec![entry(false), entry(true)] }
}

pub(super) fn entries() -> Vec<Overloads> {
    let base = |op: &'static str| match op {
        "foreach_copy_" => "_foreach_copy",
        "foreach_fill" => "_foreach_zero",
        _ => format!("_{op}").leak(),
    };
    let aliases = [("_foreach_maximum", "foreach_clamp_min"), ("_foreach_minimum", "foreach_clamp_max")];
    let named = POINTWISE.into_iter().map(|op| (base(op), op)).chain(aliases);
    let reductions = [
        aten("_foreach_max", FUNCTIONAL).op("foreach_amax").adapt(foreach::reduction),
        aten("_foreach_norm", &[Functional("Scalar")]).op("foreach_vector_norm").adapt(foreach::reduction),
    ];
    named.flat_map(|(base, op)| pointwise(base, op)).chain(reductions).collect()
}

pub(super) fn optimizers() -> Vec<Overloads> {
    let forms = [InPlace(""), InPlace("tensor_lr")];
    let adam = |base, is_decoupled| {
        aten(base, &forms).ops(&["fused_adam", "fused_amsgrad"]).adapt(move |call, _| foreach::adam(call, is_decoupled))
    };
    let sgd = aten("_fused_sgd", &forms).ops(&["fused_sgd", "fused_sgd_momentum"]).adapt(foreach::sgd);
    vec![adam("_fused_adam", false), adam("_fused_adamw", true), sgd]
}
