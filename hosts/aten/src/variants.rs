//! How an overload's name is made from a base name, and the sets of overloads that many ops have.

use Variant::{Functional, InPlace, Out};

/// One overload of a base name. It holds what follows the dot, which is empty for the default overload.
#[derive(Clone, Copy)]
pub(crate) enum Variant {
    /// Returns new tensors, as `add.Tensor` does.
    Functional(&'static str),
    /// Writes into its first argument, as `add_.Tensor` does.
    InPlace(&'static str),
    /// Writes into `out=`, as `add.out` does.
    Out(&'static str),
}

impl Variant {
    pub(crate) fn name(self, base: &str) -> String {
        let (Functional(overload) | InPlace(overload) | Out(overload)) = self;
        let base = match (self, base.strip_prefix("__")) {
            (InPlace(_), Some(operator)) => format!("__i{operator}"),
            (InPlace(_), None) => format!("{base}_"),
            _ => base.to_owned(),
        };
        if overload.is_empty() { base } else { format!("{base}.{overload}") }
    }
}

pub(crate) const FUNCTIONAL: &[Variant] = &[Functional("")];
pub(crate) const IN_PLACE: &[Variant] = &[InPlace("")];
pub(crate) const NO_OUT: &[Variant] = &[Functional(""), InPlace("")];
pub(crate) const NO_IN_PLACE: &[Variant] = &[Functional(""), Out("out")];
pub(crate) const PLAIN: &[Variant] = &[Functional(""), InPlace(""), Out("out")];
pub(crate) const BACKWARD: &[Variant] = &[Functional(""), Out("grad_input")];
pub(crate) const TENSOR: &[Variant] = &[Functional("Tensor"), InPlace("Tensor"), Out("Tensor_out")];
pub(crate) const SCALAR: &[Variant] = &[Functional("Scalar"), InPlace("Scalar"), Out("Scalar_out")];
pub(crate) const ARITHMETIC: &[Variant] =
    &[Functional("Tensor"), InPlace("Tensor"), Out("out"), Functional("Scalar"), InPlace("Scalar")];
pub(crate) const BINARY: &[Variant] = &[TENSOR[0], TENSOR[1], TENSOR[2], SCALAR[0], SCALAR[1], SCALAR[2]];
pub(crate) const SCALAR_FIRST: &[Variant] = &[Functional("Scalar_Tensor")];
pub(crate) const SHIFT: &[Variant] =
    &[TENSOR[0], TENSOR[1], TENSOR[2], Functional("Tensor_Scalar"), InPlace("Tensor_Scalar"), SCALAR_FIRST[0]];
pub(crate) const SHIFT_OPERATOR: &[Variant] =
    &[Functional("Tensor"), Functional("Scalar"), InPlace("Tensor"), InPlace("Scalar")];
pub(crate) const TRUTH: &[Variant] =
    &[Functional(""), Out("all_out"), Functional("dim"), Out("out"), Functional("dims"), Out("dims_out")];
pub(crate) const CORRECTION: &[Variant] = &[Functional("correction"), Out("correction_out")];
pub(crate) const RANDOM: &[Variant] = &[Functional(""), Functional("generator")];
