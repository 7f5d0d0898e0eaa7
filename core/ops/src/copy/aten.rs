//! The copy family's overloads.

use crate::aten::{Adapted, AtenCall, Decline, Forms, Scratch, layout_of, unchanged};

pub(super) fn forms() -> Vec<Forms> {
    vec![Forms::new("select_scatter", &["select_scatter"], select_scatter)]
}

/// Unless the input repeats itself, PyTorch copies all of its storage, gaps included, and programs can see that.
fn select_scatter<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let input = call.tensor(0)?;
    let repeats = input.shape.iter().zip(input.strides).any(|(&size, &stride)| size > 1 && stride == 0);
    match repeats || (call.spans_storage && layout_of(&input)?.is_dense()) {
        true => unchanged(call, scratch),
        false => Err("the input is a part of a larger tensor, whose layout PyTorch's result keeps"),
    }
}
