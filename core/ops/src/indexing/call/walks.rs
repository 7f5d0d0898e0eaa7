//! A [`Selection`] as walks over memory, for the portable kernels and the CPU's.

use gemcut_runtime::{Args, Dims, Layout, Walk};

use super::selection::{MAX_INDICES, Selection, Write};

/// The plain tensor's number in a walk.
pub const PLAIN: usize = 0;
/// The table's number in a walk. Its offset is that of slot 0.
pub const TABLE: usize = 1;
/// The first subscript's number in a [`Joint`] walk. The others follow it.
pub const FIRST_INDEX: usize = 2;
/// The tensors in a [`Joint`] walk.
pub const TENSORS: usize = FIRST_INDEX + MAX_INDICES;

/// Over the plain tensor, the table and the indices.
pub type Joint = Walk<TENSORS>;

/// A read.
#[derive(Clone, Debug)]
pub struct Gathering {
    /// In the order of the output's memory.
    pub positions: Joint,
    /// From a slot to its offset in the table.
    pub slots: Walk<1>,
}

/// A write. Two positions can meet in the table only if they are in the same list and the same column.
#[derive(Clone, Debug)]
pub struct Scattering {
    /// One list after another, each in the order in which it takes effect.
    pub entries: Joint,
    /// The entries in a list.
    pub list: usize,
    /// The elements that one entry moves, over the source and the output.
    pub columns: Walk<2>,
    /// From a slot to its offset in the output.
    pub slots: Walk<1>,
    /// Over all of the output and the input; or the output twice, if it starts as zeros.
    pub full: Walk<2>,
    /// Whether every element of the output is in some list's column, and the input has the same strides.
    pub is_regular: bool,
}

impl Selection<'_> {
    /// The size and the strides of each plain dimension.
    fn axes(&self, args: &Args, plain: &[isize], table: &Layout) -> Vec<(usize, [isize; TENSORS])> {
        let indices =
            self.subscripts.iter().map(|subscript| self.spread(args.tensor(subscript.position), self.index_end));
        let strides: Vec<_> = [plain.into(), self.kept_strides(table)].into_iter().chain(indices).collect();
        let at = |dim: usize| std::array::from_fn(|tensor| strides.get(tensor).map_or(0, |strides| strides[dim]));
        self.shape.iter().enumerate().map(|(dim, &size)| (size, at(dim))).collect()
    }

    fn slots(&self, table: &Layout) -> Walk<1> {
        Walk::new(self.chosen.iter().rev().map(|&dim| (table.shape()[dim], [table.strides()[dim]])))
    }

    /// For a read into `out`.
    pub fn gathering(&self, args: &Args, out: &Layout) -> Gathering {
        let axes = self.axes(args, out.strides(), self.input.layout);
        Gathering {
            positions: Walk::new(out.order().into_iter().map(|dim| axes[dim])),
            slots: self.slots(self.input.layout),
        }
    }

    /// For `write` into `out`.
    pub fn scattering(&self, args: &Args, write: Write, out: &Layout) -> Scattering {
        let plain = match self.source_tensor() {
            Some(source) => self.spread(&source, self.shape.len()),
            // These strides never keep two dimensions from merging.
            None => self.kept_strides(out),
        };
        let (axes, order) = (self.axes(args, &plain, out), out.order());
        let listed = || (0..axes.len()).rev().filter(|&dim| self.kept[dim].is_none()).map(|dim| axes[dim]);
        let kept: Dims = order.iter().filter_map(|&dim| self.kept.iter().position(|&kept| kept == Some(dim))).collect();
        let varies = |dim: usize| axes[dim].1[FIRST_INDEX..].iter().any(|&stride| stride != 0);
        let kept_where = |wanted: bool| kept.iter().filter(move |&&dim| varies(dim) == wanted).map(|&dim| axes[dim]);
        let input = if write.from_zeros { out } else { self.input.layout };
        let full = Walk::new(order.iter().map(|&dim| (out.shape()[dim], [out.strides()[dim], input.strides()[dim]])));
        let covers =
            self.kept.iter().zip(&self.shape).all(|(kept, &size)| kept.is_none_or(|dim| out.shape()[dim] == size));
        Scattering {
            entries: Walk::new(listed().chain(kept_where(true))),
            list: listed().map(|axis| axis.0).product(),
            columns: Walk::new(kept_where(false).map(|(size, strides)| (size, [strides[PLAIN], strides[TABLE]]))),
            slots: self.slots(out),
            is_regular: covers && full.dims().iter().all(|(_, [to, from])| to == from),
            full,
        }
    }
}

impl Scattering {
    /// Whether it only copies the input.
    pub fn is_empty(&self) -> bool {
        self.entries.count() == 0 || self.columns.count() == 0
    }
}
