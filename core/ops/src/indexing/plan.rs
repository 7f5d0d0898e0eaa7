//! Plans the portable kernel of a read, and has what the writes share with it. They move words of up to 16 bytes, and count in words.

use gemcut_runtime::{DType, Kernel, Memory, Planner, Result, Walk};

use super::call::selection::Selection;
use super::call::walks::{FIRST_INDEX, Gathering};
use crate::common::vector;

pub(super) const SUBSCRIPTS_SOURCE: &str = include_str!("kernels/subscripts.cuh");

/// Whether each stride of the tensors that are copied is a multiple of `width`.
pub(super) fn steps_by<const N: usize>(dims: &[(usize, [isize; N])], width: usize) -> bool {
    dims.iter().all(|dim| dim.1.iter().take(FIRST_INDEX).all(|stride| stride % width as isize == 0))
}

/// Whether the innermost dimension is made of words in both tensors, with the same indices throughout.
pub(super) fn runs_by<const N: usize>(walk: &Walk<N>, width: usize) -> bool {
    let (size, strides) = walk.dims()[0];
    let is_run = strides.iter().enumerate().all(|(tensor, &stride)| stride == isize::from(tensor < FIRST_INDEX));
    is_run && size % width == 0 && steps_by(&walk.dims()[1..], width)
}

/// `walk` in words. They lie along its innermost dimension if it `holds_words`.
pub(super) fn in_words<const N: usize>(walk: &Walk<N>, width: usize, holds_words: bool) -> Walk<N> {
    Walk::new(walk.dims().iter().enumerate().map(|(dim, &(size, mut strides))| {
        if holds_words && dim == 0 {
            return (size / width, strides);
        }
        strides.iter_mut().take(FIRST_INDEX).for_each(|stride| *stride /= width as isize);
        (size, strides)
    }))
}

/// With an even rank, so that two compiles serve the usual layouts.
pub(super) fn with_even_rank<const N: usize>(walk: Walk<N>) -> Walk<N> {
    let rank = walk.dims().len().next_multiple_of(2);
    walk.padded(rank)
}

/// The dtype and the count of them that stand for any word of `bytes` that is only copied.
pub(super) fn word_type(bytes: usize) -> (DType, usize) {
    (vector::word(bytes.min(8)), bytes.div_ceil(8))
}

/// What `subscripts.cuh` needs.
pub(super) fn add_subscripts(kernel: &mut Kernel<'_>, selection: &Selection<'_>, slots: &Walk<1>) {
    let mut each = String::new();
    for (number, subscript) in selection.subscripts.iter().enumerate() {
        kernel.reads(&format!("index{number}"), subscript.dtype, subscript.memory());
        kernel
            .size(&format!("size{number}"), subscript.size)
            .stride(&format!("lowest{number}"), subscript.lowest as isize);
        kernel.size(&format!("argument{number}"), subscript.position);
        each += &format!("X({number}) ");
    }
    kernel.define("SUBSCRIPTS(X)", &each).fault("fault").walk("slots", slots);
}

pub(super) fn gather(planner: &mut Planner<'_>, selection: &Selection<'_>) -> Result<()> {
    let (table, out) = (selection.input, &planner.outputs[0]);
    let Gathering { positions, slots } = selection.gathering(planner.args, out);
    let width =
        vector::largest_width(&[out, &table], |width| runs_by(&positions, width) && steps_by(slots.dims(), width));
    let (count, bytes) = (out.numel() / width, width * out.dtype().size());
    let [block, items] = planner.choose("gather", &[("N", count), ("BYTES", bytes)], ["BLOCK", "ITEMS"])?;

    let (dtype, vector_width) = word_type(bytes);
    let mut kernel = planner.kernel("gather", &[SUBSCRIPTS_SOURCE, include_str!("kernels/gather.cu")]);
    kernel.alias("T", dtype).constant("VEC", vector_width).constant("ITEMS", items);
    kernel.reads("table", dtype, table.memory()).writes("out", dtype, Memory::Output(0));
    kernel.size("count", count).walk("positions", &with_even_rank(in_words(&positions, width, true)));
    add_subscripts(&mut kernel, selection, &in_words(&slots, width, false));
    // SAFETY: the threads cover `count` words and stop there, words are aligned, and every index is checked.
    unsafe { planner.launch(kernel, count.div_ceil(block * items), block) }
}
