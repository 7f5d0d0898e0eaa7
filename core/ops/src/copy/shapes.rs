//! Checks the arguments of each window op, and gives its window, an axis to a dimension, and its result's layout.

use gemcut_runtime::{Args, Dims, Error, Layout, Result, wrap_dim};

use super::format::inherited;
use super::window::{Axis, Background, Window};
use crate::common::strides::preserved;

pub(super) type Described = Result<(Window, Layout)>;

pub(super) fn constant_pad_nd(args: &Args) -> Described {
    let (input, pad) = (args.tensor(0), args.ints(1));
    if pad.len() % 2 != 0 || pad.len() / 2 > input.rank() {
        let problem = format!("must be pairs, for at most the input's {} dimensions, got {pad:?}", input.rank());
        return Err(Error::invalid("pad", problem));
    }
    let mut window = Window { background: Background::Number(2), ..Window::onto(args, 0) };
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
        true => inherited("pad", input.dtype(), &window.shape(), [input].into_iter()),
        false => preserved(&Layout::new("pad", input.dtype(), &window.shape(), input.strides())?, input.dtype()),
    };
    Ok((window, out?))
}

pub(super) fn flip(args: &Args) -> Described {
    let (input, mut window, mut seen) = (args.tensor(0), Window::onto(args, 0), 0u64);
    for &dim in args.ints(1) {
        let dim = wrap_dim("dims", dim, input.rank().max(1))?;
        if seen >> dim & 1 == 1 {
            return Err(Error::invalid("dims", format!("must not repeat a dimension, got {:?}", args.ints(1))));
        }
        seen |= 1 << dim;
        if let Some(axis) = window.axes.get_mut(dim).filter(|axis| axis.size > 1) {
            window.origin += (axis.size - 1) as isize * axis.source_stride;
            axis.source_stride = -axis.source_stride;
        }
    }
    Ok((window, preserved(input, input.dtype())?))
}

/// `side` is 1 for the lower triangle, and -1 for the upper.
pub(super) fn triangle(args: &Args, side: isize) -> Described {
    let (input, mut window) = (args.tensor(0), Window::onto(args, 0));
    let [.., rows, columns] = &mut window.axes[..] else {
        return Err(Error::invalid("input", format!("must have at least 2 dimensions, got {}", input.rank())));
    };
    (rows.slope, columns.slope) = (side, -side);
    window.lean = side * args.int(1).clamp(-(rows.size as i64), columns.size as i64) as isize;
    Ok((window, Layout::contiguous("out", input.dtype(), input.shape())?))
}

pub(super) fn slice_scatter(args: &Args) -> Described {
    let input = args.tensor(0);
    let window = sliced(args, (1, "src"), ("input", input))?;
    Ok((Window { background: Background::Tensor(0), ..window }, input.densified("out")?))
}

pub(super) fn slice_backward(args: &Args) -> Described {
    let out = gradient(args)?;
    Ok((sliced(args, (0, "grad_output"), ("input_sizes", &out))?, out))
}

pub(super) fn select_backward(args: &Args) -> Described {
    let (out, mut window) = (gradient(args)?, Window::onto(args, 0));
    let dim = dim_of(args, "input_sizes", &out)?;
    let mut slice = Dims::from(out.shape());
    let size = slice.remove(dim);
    let index = wrap_dim("index", args.int(3), size)?;
    require_slice("grad_output", args.tensor(0), &slice)?;
    window.axes.insert(dim, Axis::part(size, [index, 1, 1], 0));
    Ok((window, out))
}

fn gradient(args: &Args) -> Result<Layout> {
    let sizes = args.ints(1);
    let shape = sizes.iter().map(|&size| usize::try_from(size)).collect::<Result<Dims, _>>();
    let shape = shape.map_err(|_| Error::invalid("input_sizes", format!("must not be negative, got {sizes:?}")))?;
    Layout::contiguous("input_sizes", args.tensor(0).dtype(), &shape)
}

fn dim_of(args: &Args, name: &str, whole: &Layout) -> Result<usize> {
    match whole.rank() {
        0 => Err(Error::invalid(name, "must have at least one dimension")),
        rank => wrap_dim("dim", args.int(2), rank),
    }
}

fn require_slice(name: &str, given: &Layout, slice: &[usize]) -> Result<()> {
    match given.shape() == slice {
        true => Ok(()),
        false => Err(Error::invalid(name, format!("must have the slice's shape {slice:?}, got {:?}", given.shape()))),
    }
}

/// Arguments 2 to 5 are `dim`, `start`, `end` and `step`, and the bounds are clamped as Python's are.
fn sliced(args: &Args, (source, source_name): (usize, &str), (name, whole): (&str, &Layout)) -> Result<Window> {
    let dim = dim_of(args, name, whole)?;
    let (size, step) = (whole.shape()[dim], args.int(5));
    if step <= 0 {
        return Err(Error::invalid("step", format!("must be positive, got {step}")));
    }
    let bound = |position: usize, default: usize| match args.has(position).then(|| args.int(position)) {
        Some(from_end @ ..0) => size.saturating_sub(from_end.unsigned_abs() as usize),
        Some(index) => size.min(index as usize),
        None => default,
    };
    let (start, mut slice) = (bound(3, 0), Dims::from(whole.shape()));
    slice[dim] = bound(4, size).saturating_sub(start).div_ceil(step as usize);
    require_slice(source_name, args.tensor(source), &slice)?;
    let mut window = Window::onto(args, source);
    window.axes[dim] = Axis::part(size, [start, slice[dim], step as usize], window.axes[dim].source_stride);
    Ok(window)
}
