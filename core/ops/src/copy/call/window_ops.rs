//! Checks the arguments of each window op, and gives its window, an axis to a dimension, and its result's layout.

use gemcut_runtime::{Args, Dims, Error, Layout, Result, TensorArg, wrap_dim};

use super::args::{FlipArgs, PadArgs, SelectBackwardArgs, Slice, SliceBackwardArgs, SliceScatterArgs, TriangleArgs};
use super::window::{Axis, Background, Window};
use crate::common::strides::{inherited, preserved};

pub type Described<'a> = Result<(Window<'a>, Layout)>;

pub fn constant_pad_nd(args: &Args) -> Described<'_> {
    let PadArgs { input, pad, value } = args.read();
    if pad.len() % 2 != 0 || pad.len() / 2 > input.rank() {
        let problem = format!("must be pairs, for at most the input's {} dimensions, got {pad:?}", input.rank());
        return Err(Error::invalid("pad", problem));
    }
    let mut window = Window { background: Background::Number(value), ..Window::onto(input) };
    for (axis, pair) in window.axes.iter_mut().rev().zip(pad.chunks(2)) {
        let cut = [pair[0], pair[1]].map(|pad| pad.min(0).unsigned_abs() as usize);
        let added = [pair[0], pair[1]].map(|pad| pad.max(0) as usize);
        let kept = axis.size.checked_sub(cut[0].saturating_add(cut[1])).ok_or_else(|| {
            Error::invalid("pad", format!("must not remove more than a dimension's {}, got {pair:?}", axis.size))
        })?;
        if kept > 0 {
            window.origin += cut[0] as isize * axis.source_stride;
        }
        *axis = Axis::part((kept + added[0]).saturating_add(added[1]), [added[0], kept, 1], axis.source_stride);
    }
    let out = match pad.iter().any(|&pad| pad > 0) {
        true => inherited("pad", input.dtype(), &window.shape(), [input.layout].into_iter()),
        false => preserved(&Layout::new("pad", input.dtype(), &window.shape(), input.strides())?, input.dtype()),
    };
    Ok((window, out?))
}

pub fn flip(args: &Args) -> Described<'_> {
    let FlipArgs { input, dims } = args.read();
    let mut window = Window::onto(input);
    let mut seen = 0u64;
    for &dim in dims {
        let dim = wrap_dim("dims", dim, input.rank().max(1))?;
        if seen >> dim & 1 == 1 {
            return Err(Error::invalid("dims", format!("must not repeat a dimension, got {dims:?}")));
        }
        seen |= 1 << dim;
        if let Some(axis) = window.axes.get_mut(dim).filter(|axis| axis.size > 1) {
            window.origin += (axis.size - 1) as isize * axis.source_stride;
            axis.source_stride = -axis.source_stride;
        }
    }
    Ok((window, preserved(&input, input.dtype())?))
}

/// `side` is 1 for the lower triangle, and -1 for the upper.
pub fn triangle(args: &Args, side: isize) -> Described<'_> {
    let TriangleArgs { input, diagonal } = args.read();
    let mut window = Window::onto(input);
    let [.., rows, columns] = &mut window.axes[..] else {
        return Err(Error::invalid("input", format!("must have at least 2 dimensions, got {}", input.rank())));
    };
    (rows.slope, columns.slope) = (side, -side);
    window.diagonal = side * diagonal.clamp(-(rows.size as i64), columns.size as i64) as isize;
    Ok((window, Layout::contiguous("out", input.dtype(), input.shape())?))
}

pub fn slice_scatter(args: &Args) -> Described<'_> {
    let call @ SliceScatterArgs { input, src, .. } = args.read();
    let window = sliced(src, call.slice(), input.name, &input)?;
    Ok((Window { background: Background::Tensor(input), ..window }, input.densified("out")?))
}

pub fn slice_backward(args: &Args) -> Described<'_> {
    let call @ SliceBackwardArgs { grad_output, input_sizes, .. } = args.read();
    let out = gradient(&grad_output, input_sizes)?;
    Ok((sliced(grad_output, call.slice(), "input_sizes", &out)?, out))
}

pub fn select_backward(args: &Args) -> Described<'_> {
    let SelectBackwardArgs { grad_output, input_sizes, dim, index } = args.read();
    let out = gradient(&grad_output, input_sizes)?;
    let mut window = Window::onto(grad_output);
    let dim = dim_of(dim, "input_sizes", &out)?;
    let mut slice = Dims::from(out.shape());
    let size = slice.remove(dim);
    let index = wrap_dim("index", index, size)?;
    require_slice(grad_output, &slice)?;
    window.axes.insert(dim, Axis::part(size, [index, 1, 1], 0));
    Ok((window, out))
}

fn gradient(grad_output: &Layout, sizes: &[i64]) -> Result<Layout> {
    let shape = sizes.iter().map(|&size| usize::try_from(size)).collect::<Result<Dims, _>>();
    let shape = shape.map_err(|_| Error::invalid("input_sizes", format!("must not be negative, got {sizes:?}")))?;
    Layout::contiguous("input_sizes", grad_output.dtype(), &shape)
}

fn dim_of(dim: i64, name: &str, full: &Layout) -> Result<usize> {
    match full.rank() {
        0 => Err(Error::invalid(name, "must have at least one dimension")),
        rank => wrap_dim("dim", dim, rank),
    }
}

pub fn require_slice(given: TensorArg<'_>, slice: &[usize]) -> Result<()> {
    match given.shape() == slice {
        true => Ok(()),
        false => {
            Err(Error::invalid(given.name, format!("must have the slice's shape {slice:?}, got {:?}", given.shape())))
        }
    }
}

/// `source` as `slice` of `full`, which errors call `name`. The bounds are clamped as Python's are.
fn sliced<'a>(source: TensorArg<'a>, slice: Slice, name: &str, full: &Layout) -> Result<Window<'a>> {
    let Slice { dim, start, end, step } = slice;
    let dim = dim_of(dim, name, full)?;
    let size = full.shape()[dim];

    if step <= 0 {
        return Err(Error::invalid("step", format!("must be positive, got {step}")));
    }
    let bound = |given: Option<i64>, default: usize| match given {
        Some(from_end @ ..0) => size.saturating_sub(from_end.unsigned_abs() as usize),
        Some(index) => size.min(index as usize),
        None => default,
    };
    let start = bound(start, 0);
    let mut slice = Dims::from(full.shape());
    slice[dim] = bound(end, size).saturating_sub(start).div_ceil(step as usize);
    require_slice(source, &slice)?;
    let mut window = Window::onto(source);
    window.axes[dim] = Axis::part(size, [start, slice[dim], step as usize], window.axes[dim].source_stride);
    Ok(window)
}
