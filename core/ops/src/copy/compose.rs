//! The family as copies between views.

use gemcut_runtime::{Dims, OpArg, Planner, Result};

use super::call::args::{CatArgs, SelectScatterArgs};
use super::call::select_scatter::slice_of;
use super::call::window::{Background, Window};
use crate::common::compose::{copy, op, positions, reshaped};
use crate::common::formula::map;

pub(super) const WINDOW_PARTS: &[&str] = &["arange", "copy_", "evaluate", "fill"];

pub(super) fn cat(planner: &mut Planner<'_>) -> Result<()> {
    let (CatArgs { dim, tensors }, out) = (planner.args.read(), planner.output(0));
    let (dim, mut start) = (dim.rem_euclid(out.layout().rank() as i64) as usize, 0);
    for tensor in tensors.iter().filter(|tensor| tensor.numel() > 0) {
        let end = start + tensor.shape()[dim];
        // SAFETY: it reads an argument, and the parts cover the output.
        unsafe { copy(planner, &planner.input(tensor.position), &out.narrow(dim, start..end)?) }?;
        start = end;
    }
    Ok(())
}

pub(super) fn select_scatter(planner: &mut Planner<'_>) -> Result<()> {
    let (SelectScatterArgs { input, src, .. }, (dim, index)) = (planner.args.read(), slice_of(planner.args)?);
    let (out, mut shape, mut strides) = (planner.output(0), Dims::from(src.shape()), Dims::from(src.strides()));
    shape.insert(dim, 1);
    strides.insert(dim, 0);
    let src = planner.input(src.position).as_strided(&shape, &strides, 0)?;
    // SAFETY: they read arguments.
    unsafe {
        copy(planner, &planner.input(input.position), &out)?;
        copy(planner, &src, &out.narrow(dim, index..index + 1)?)
    }
}

/// `window` has an axis for each dimension of the output.
pub(super) fn window(planner: &mut Planner<'_>, window: Window<'_>) -> Result<()> {
    let (out, axes, source) = (planner.output(0), &window.axes, planner.input(window.source.position));
    let shape: Dims = axes.iter().map(|axis| axis.span.div_ceil(axis.step)).collect();
    let source =
        source.as_strided(&shape, &Dims::from_iter(axes.iter().map(|axis| axis.source_stride)), window.origin)?;
    let placed = || axes.iter().zip(out.layout().strides());
    let strides: Dims<_> = placed().map(|(axis, stride)| stride * axis.step as isize).collect();
    let shown = out.as_strided(&shape, &strides, placed().map(|(axis, stride)| stride * axis.start as isize).sum())?;
    // SAFETY: each reads arguments or positions, and the background fills what the window leaves.
    unsafe {
        if let [.., down, across] = axes[..]
            && down.slope != 0
        {
            let row = reshaped(&positions(planner, &[down.size])?, &[down.size, 1])?;
            let (column, diagonal, side) =
                (positions(planner, &[across.size])?, window.diagonal as i64, down.slope as i64);
            let text = "select(diagonal + side * (row - column) >= 0, source, 0)";
            return map!(planner, text, source, row, column, diagonal, side => &out).map(drop);
        }
        match window.background {
            _ if shape[..] == *out.layout().shape() => {}
            Background::Zero => drop(op!(planner, "fill", &out, 0 => &out)?),
            Background::Number(value) => drop(op!(planner, "fill", &out, OpArg::Forward(value.position) => &out)?),
            Background::Tensor(tensor) => copy(planner, &planner.input(tensor.position), &out)?,
        }
        copy(planner, &source, &shown)
    }
}
