//! The copy family's overloads.

use gemcut_runtime::Layout;

use crate::aten::{Adapted, AtenCall, Decline, Overload, Scratch, unchanged};

pub(crate) const OVERLOADS: &[Overload] = &[Overload {
    name: "select_scatter",
    function: "select_scatter",
    op: "select_scatter",
    adapt: select_scatter,
    on_cpu: true,
    is_fast: |_| true,
}];

/// Unless the input repeats itself, PyTorch copies all of its storage, gaps included, and programs can see that.
fn select_scatter<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let input = call.tensor(0)?;
    let repeats = input.shape.iter().zip(input.strides).any(|(&size, &stride)| size > 1 && stride == 0);
    let is_dense =
        || Layout::new("input", input.dtype, input.shape, input.strides).is_ok_and(|layout| layout.is_dense());
    match repeats || (call.spans_storage && is_dense()) {
        true => unchanged(call, scratch),
        false => Err("the input is a part of a larger tensor, whose layout PyTorch's result keeps"),
    }
}
