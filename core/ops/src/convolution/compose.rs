//! A window as a product with a copy of what each position reads, for one image and one block of positions at a time.

use gemcut_runtime::{Dims, Planner, Result, TensorRef};

use super::window::{Method, SPATIAL, Window};
use crate::common::compose::{copied, copy, each_slice, for_blocks, op, reshaped, transposed};

pub(super) const PARTS: &[&str] = &["add", "addmm", "baddbmm", "bmm", "copy_", "fill", "mm", "sum"];

/// The most elements in a block's copy, unless one position of the outermost dimension has more.
const MAX_COPIED: usize = 1 << 20;

pub(super) struct Composition;

/// Calls `body` with each block's `[groups, terms, positions]`, in the accumulator's type, and its part of the result.
///
/// # Safety
/// Earlier steps have written the source.
unsafe fn for_each_block<'a>(
    planner: &mut Planner<'a>,
    window: &Window,
    mut body: impl FnMut(&mut Planner<'a>, &TensorRef, &TensorRef) -> Result<()>,
) -> Result<()> {
    let ([batch, groups, channels, _], dtype) = (window.counts(), window.source.layout().dtype().accumulator());
    let (positions, taps) = (window.positions(), window.taps());
    // In each dimension, the places that are read.
    let read = |dim: usize| {
        let slide = window.slides[dim];
        let (reach, travel) = ((taps[dim] as isize - 1) * slide.dilation, (positions[dim] as isize - 1) * slide.step);
        slide.offset + reach.min(0)..slide.offset + travel + reach.max(0) + 1
    };
    let shape: Dims = [groups, channels].into_iter().chain((0..taps.len()).map(|dim| read(dim).len())).collect();
    let padded = planner.scratch(dtype, &shape)?;
    let (mut source, mut inside) = (window.source.clone(), padded.clone());
    let (mut strides, mut steps, mut start) = (Dims::from(padded.layout().strides()), Dims::<isize>::new(), 0);
    for (dim, slide) in window.slides.iter().enumerate() {
        let (read, places) = (read(dim), source.layout().shape()[SPATIAL + dim] as isize);
        let [first, end] = [read.start, read.end].map(|place| place.clamp(0, places));
        let within = (first - read.start).clamp(0, read.len() as isize) as usize;
        source = source.narrow(SPATIAL + dim, first as usize..end as usize)?;
        inside = inside.narrow(2 + dim, within..within + (end - first) as usize)?;
        start += (slide.offset - read.start) * strides[2 + dim];
        steps.push(strides[2 + dim] * slide.step);
        strides[2 + dim] *= slide.dilation;
    }
    let windows =
        padded.as_strided(&[&[groups, channels], taps, positions].concat(), &[&strides[..], &steps].concat(), start)?;
    let terms = channels * taps.iter().product::<usize>();
    let inner: usize = positions[1..].iter().product();
    let block = (MAX_COPIED / (groups * terms * inner)).clamp(1, positions[0]);
    // SAFETY: passed on from the caller. Each image overwrites the same part of the zeros.
    unsafe {
        op!(planner, "fill", &padded, 0.0 => &padded)?;
        planner.repeat(batch, |planner, of| {
            copy(planner, &each_slice(&source, of)?, &inside)?;
            for_blocks(planner, [0, positions[0], block], |planner, rows| {
                let columns = copied(planner, &rows.along(2 + taps.len(), &windows)?, dtype)?;
                let result = rows.along(2, &each_slice(&window.result, of)?)?;
                body(planner, &reshaped(&columns, &[groups, terms, rows.count * inner])?, &result)
            })
        })
    }
}

/// A row-major tensor as a matrix for each group.
fn matrices(tensor: &TensorRef) -> Result<TensorRef> {
    let shape = tensor.layout().shape();
    reshaped(tensor, &[shape[0], shape[1], shape[2..].iter().product()])
}

impl Method for Composition {
    unsafe fn result(&self, planner: &mut Planner<'_>, window: &Window) -> Result<()> {
        // SAFETY: passed on from the caller. The blocks cover the result.
        unsafe {
            let weight = matrices(&copied(planner, &window.weight, window.weight.layout().dtype().accumulator())?)?;
            for_each_block(planner, window, |planner, columns, result| {
                let sums = &reshaped(&op!(planner, "bmm", &weight, columns)?, result.layout().shape())?;
                if let Some(bias) = &window.bias {
                    let bias = bias.as_strided(&bias.layout().shape()[1..], &bias.layout().strides()[1..], 0)?;
                    op!(planner, "add", sums, &bias => sums)?;
                }
                copy(planner, sums, result)
            })
        }
    }

    unsafe fn weight_gradient(&self, planner: &mut Planner<'_>, window: Window) -> Result<()> {
        let dtype = window.weight.layout().dtype().accumulator();
        let gradient = planner.scratch(dtype, window.weight.layout().shape())?;
        let sums = &matrices(&gradient)?;
        // SAFETY: passed on from the caller.
        unsafe {
            op!(planner, "fill", sums, 0.0 => sums)?;
            for_each_block(planner, &window, |planner, columns, result| {
                let result = matrices(&copied(planner, result, dtype)?)?;
                op!(planner, "baddbmm", sums, &result, &transposed(columns, [1, 2])? => sums).map(drop)
            })?;
            copy(planner, &gradient, &window.weight)
        }
    }
}
