//! Cuts the output into rectangles: pieces of long rows, several short rows, or squares where an operand is transposed.

use gemcut_runtime::{Planner, Result, Walk};

use crate::grid::Shape;

pub(crate) const MAX_OPERANDS: usize = 6;
/// Tensors are numbered by their argument's position, and the output comes last.
pub(super) const OUT: usize = MAX_OPERANDS;
pub(super) const TENSORS: usize = OUT + 1;
/// The most elements that are converted at once, where no operand is transposed.
const STRIP: usize = 512;

pub(super) struct Tiles {
    /// The two dimensions that are cut, and each tensor's strides in them.
    size: Shape,
    pub down: [isize; TENSORS],
    pub across: [isize; TENSORS],
    outer: Walk<TENSORS>,
    tile: Shape,
    /// The elements that a buffer needs. A tile of more is one row, and is taken this many at a time.
    pub room: usize,
}

impl Tiles {
    /// `walk` is in the order of the output's memory. No tile has more than `chunk` elements, unless it is transposed.
    pub(super) fn new(planner: &mut Planner<'_>, walk: &Walk<TENSORS>, chunk: usize) -> Result<Self> {
        let dims = walk.dims();
        let (width, across) = dims[0];
        let runs_down = |dim: &usize| (0..TENSORS).any(|i| dims[*dim].1[i] == 1 && across[i].abs() > 1);
        let transposed = (1..dims.len()).find(runs_down);
        let second = transposed.unwrap_or(1);
        let (height, down) = dims.get(second).copied().unwrap_or((1, [0; TENSORS]));
        let (room, columns) = match transposed {
            Some(_) => {
                let facts = [("M", height), ("N", width)];
                let [rows, columns] = planner.choose("cpu_pointwise_transposed", &facts, ["ROWS", "COLUMNS"])?;
                (rows * columns, rows * columns / rows.min(height))
            }
            None => (STRIP, chunk),
        };
        let columns = columns.min(width);
        Ok(Self {
            size: [height, width],
            down,
            across,
            outer: Walk::new((1..dims.len()).filter(|&dim| dim != second).map(|dim| dims[dim])),
            tile: [(room / columns).clamp(1, height), columns],
            room: room.min(height * width),
        })
    }

    pub(super) fn count(&self) -> usize {
        self.outer.count() * self.size[0].div_ceil(self.tile[0]) * self.size[1].div_ceil(self.tile[1])
    }

    /// The elements in a whole tile.
    pub(super) fn area(&self) -> usize {
        self.tile[0] * self.tile[1]
    }

    /// Where a tile starts in each tensor, and its shape.
    #[inline]
    pub(super) fn get(&self, number: usize) -> ([isize; TENSORS], Shape) {
        let [bands, in_band] = [0, 1].map(|dim| self.size[dim].div_ceil(self.tile[dim]));
        let top = number / in_band % bands * self.tile[0];
        let left = number % in_band * self.tile[1];
        let outer = self.outer.offsets(number / in_band / bands);
        let offsets = std::array::from_fn(|i| outer[i] + top as isize * self.down[i] + left as isize * self.across[i]);
        (offsets, [self.tile[0].min(self.size[0] - top), self.tile[1].min(self.size[1] - left)])
    }
}
