//! Any [`Selection`] as `gather`, `scatter` or `scatter_add` along the last dimension of views.

use gemcut_runtime::{Dims, OpArg, Planner, Result, TensorRef, Walk};

use super::call::selection::{Selection, Write};
use crate::common::compose::{check_indices, converted, copied, copy, expanded, op, reshaped};
use crate::common::formula::map;

pub(super) fn parts(op: &str) -> &'static [&'static str] {
    match op {
        "gather" | "scatter" | "scatter_add" => &[],
        "embedding" | "index" | "index_select" | "take" => &["copy_", "evaluate", "gather"],
        "index_copy" | "index_fill" => &["copy_", "evaluate", "scatter"],
        _ => &["copy_", "evaluate", "fill", "gather", "scatter", "scatter_add"],
    }
}

/// Sizes and strides in a tensor's memory.
type Axes = Vec<(usize, isize)>;

fn view(tensor: &TensorRef, axes: &[(usize, isize)]) -> Result<TensorRef> {
    let (shape, strides): (Dims, Dims<isize>) = axes.iter().copied().unzip();
    tensor.as_strided(&shape, &strides, 0)
}

/// A view in which `inner` are one last dimension, if the strides allow that.
fn merged(tensor: &TensorRef, outer: &[(usize, isize)], inner: &[(usize, isize)]) -> Option<Result<TensorRef>> {
    match *Walk::new(inner.iter().rev().map(|&(size, stride)| (size, [stride]))).dims() {
        [(size, [stride])] => Some(view(tensor, &[outer, &[(size, stride)]].concat())),
        _ => None,
    }
}

/// The same, of a copy if they do not. That repeats nothing along `outer`.
///
/// # Safety
/// Earlier steps have written `tensor`.
unsafe fn flattened(planner: &mut Planner<'_>, tensor: &TensorRef, outer: &Axes, inner: &Axes) -> Result<TensorRef> {
    merged(tensor, outer, inner).unwrap_or_else(|| {
        let distinct = outer.iter().map(|&(size, stride)| (if stride == 0 { size.min(1) } else { size }, stride));
        let source = view(tensor, &Axes::from_iter(distinct.chain(inner.iter().copied())))?;
        // SAFETY: passed on from the caller.
        let copy = unsafe { copied(planner, &source, tensor.layout().dtype()) }?;
        let strides = copy.layout().broadcast_strides(copy.layout().rank(), copy.layout().rank());
        let outer = outer.iter().zip(strides).map(|(axis, stride)| (axis.0, stride));
        view(&copy, &Axes::from_iter(outer.chain([(inner.iter().map(|axis| axis.0).product(), 1)])))
    })
}

impl Selection<'_> {
    /// The slot that each position chooses, or one that is out of range, and then each subscript's part in that.
    fn chosen_slots(&self, planner: &mut Planner<'_>) -> Result<Vec<TensorRef>> {
        let mut all: Vec<TensorRef> = Vec::new();
        for subscript in &self.subscripts {
            let given = planner.input(subscript.position);
            let axes = self.shape.iter().zip(self.spread(given.layout(), self.index_end));
            let index = view(
                &given,
                &Axes::from_iter(axes.map(|(&size, stride)| (if stride == 0 { size.min(1) } else { size }, stride))),
            )?;
            let size = subscript.size;
            // SAFETY: each step reads an argument or what an earlier one wrote.
            unsafe {
                let digit = match subscript.lowest {
                    0 => index,
                    _ => map!(planner, "select(index < 0 && index >= -size, index + size, index)", index, size)?,
                };
                let text = "select(slot >= 0 && digit >= 0 && digit < size, slot * size + digit, -1)";
                match all.first() {
                    Some(slot) => all[0] = map!(planner, text, slot, digit, size)?,
                    None if self.subscripts.len() > 1 => all.push(map!(planner, text, slot = 0i64, digit, size)?),
                    None => all.push(digit.clone()),
                }
                all.push(digit);
            }
        }
        Ok(all)
    }

    fn chosen_axes(&self, table: &TensorRef) -> Axes {
        self.chosen.iter().map(|&dim| (table.layout().shape()[dim], table.layout().strides()[dim])).collect()
    }

    /// Of a tensor with these strides along the plain dimensions: those that the table follows, and then the others.
    fn split(&self, strides: &[isize]) -> [Axes; 2] {
        let axes = |is_kept| (0..self.shape.len()).filter(move |&dim| self.kept[dim].is_some() == is_kept);
        [true, false].map(|is_kept| axes(is_kept).map(|dim| (self.shape[dim], strides[dim])).collect())
    }
}

pub(super) fn compose(planner: &mut Planner<'_>, selection: &Selection<'_>) -> Result<()> {
    let slots = selection.chosen_slots(planner)?;
    let slot = expanded(&slots[0], &selection.shape)?;
    match selection.write {
        None => read(planner, selection, &slot)?,
        Some(write) => self::write(planner, selection, write, &slot)?,
    }
    // Last, so that the index which is reported is the caller's own.
    let mut digits = slots[1..].iter().zip(&selection.subscripts).filter(|_| selection.subscripts.len() > 1);
    // SAFETY: `chosen_slots` wrote them.
    digits.try_for_each(|(digit, subscript)| unsafe { check_indices(planner, digit, subscript.size) })
}

fn read(planner: &mut Planner<'_>, selection: &Selection<'_>, slot: &TensorRef) -> Result<()> {
    let (table, out) = (planner.input(selection.input.position), planner.output(0));
    let plain = |strides: &[isize]| Axes::from_iter(selection.shape.iter().copied().zip(strides.iter().copied()));
    let [slot, out] = [slot, &out].map(|own| view(own, &[plain(own.layout().strides()), vec![(1, 1)]].concat()));
    // SAFETY: they read arguments, and the slots.
    unsafe {
        let kept = plain(&selection.kept_strides(table.layout()));
        let table = flattened(planner, &table, &kept, &selection.chosen_axes(&table))?;
        op!(planner, "gather", &table, -1, &slot? => &out?).map(drop)
    }
}

fn write(planner: &mut Planner<'_>, selection: &Selection<'_>, write: Write, slot: &TensorRef) -> Result<()> {
    let out = planner.output(0);
    let (dtype, [kept, _]) = (out.layout().dtype(), selection.split(&selection.kept_strides(out.layout())));
    // SAFETY: the output is first filled, and each later step reads arguments or what an earlier one wrote.
    unsafe {
        match write.from_zeros {
            true => drop(op!(planner, "fill", &out, 0 => &out)?),
            false => copy(planner, &planner.input(selection.input.position), &out)?,
        }
        if selection.shape.contains(&0) {
            return Ok(());
        }
        let given = selection.source_tensor().map(|own| planner.input(own.position));
        let mut along_list = |tensor: &TensorRef| {
            let [outer, inner] = selection.split(&selection.spread(tensor.layout(), selection.shape.len()));
            flattened(planner, tensor, &outer, &inner)
        };
        let (index, mut source) = (along_list(slot)?, given.as_ref().map(along_list).transpose()?);
        let chosen = selection.chosen_axes(&out);
        let mut table = flattened(planner, &out, &kept, &chosen)?;
        if let (Some(alpha), Some(terms)) = (write.alpha, &source) {
            // So that each sum is rounded once.
            table = converted(planner, table, dtype.accumulator())?;
            let scaled = planner.scratch(dtype.accumulator(), terms.layout().shape())?;
            let text = if dtype.is_float() { "alpha * terms" } else { "i64(alpha) * terms" };
            source = Some(map!(planner, text, alpha = OpArg::Forward(alpha.position), terms => &scaled)?);
        }
        let number = selection.source_number().map(|number| OpArg::Forward(number.position));
        let source = source.map(OpArg::Tensor).or(number).expect("a write has a source");
        let args = [(&table).into(), (-1).into(), (&index).into(), source];
        planner.op(if write.adds { "scatter_add" } else { "scatter" }, &args, &[&table])?;
        if table.layout().dtype() != dtype || merged(&out, &kept, &chosen).is_none() {
            let written = view(&out, &[kept, chosen].concat())?;
            copy(planner, &reshaped(&table, written.layout().shape())?, &written)?;
        }
        if let Some(row) = write.skipped {
            let row = out.narrow(0, row..row + 1)?;
            op!(planner, "fill", &row, 0 => &row)?;
        }
    }
    Ok(())
}
