//! Size classes for free blocks, with bitmaps that find the next class that has any in a few instructions.

/// The position of a block in its allocator's list.
pub(super) type BlockId = u32;
pub(super) const NONE: BlockId = BlockId::MAX;

/// Every size is a multiple of this.
pub(super) const GRANULE: usize = 512;
/// Each power of two is cut into 2^6 classes, so the sizes in a class are within 1.6% of each other.
const BITS: u32 = 6;
const COLUMNS: usize = 1 << BITS;
const ROWS: usize = (usize::BITS - GRANULE.ilog2() - BITS + 1) as usize;

/// The first free block of each class.
pub(super) struct Bins {
    rows_in_use: u64,
    columns_in_use: [u64; ROWS],
    first: [BlockId; ROWS * COLUMNS],
}

/// It never falls as `bytes` grows.
#[inline]
pub(super) fn class_of(bytes: usize) -> usize {
    let granules = bytes / GRANULE;
    let shift = (granules | COLUMNS).ilog2() - BITS;
    shift as usize * COLUMNS + (granules >> shift)
}

impl Bins {
    pub(super) fn new() -> Self {
        Self { rows_in_use: 0, columns_in_use: [0; ROWS], first: [NONE; ROWS * COLUMNS] }
    }

    #[inline]
    pub(super) fn first(&self, class: usize) -> BlockId {
        self.first[class]
    }

    #[inline]
    pub(super) fn set_first(&mut self, class: usize, block: BlockId) {
        let (row, column) = (class / COLUMNS, class % COLUMNS);
        self.first[class] = block;
        if block != NONE {
            self.columns_in_use[row] |= 1 << column;
            self.rows_in_use |= 1 << row;
            return;
        }
        self.columns_in_use[row] &= !(1 << column);
        if self.columns_in_use[row] == 0 {
            self.rows_in_use &= !(1 << row);
        }
    }

    /// The first block of the lowest class above `class` that has one.
    #[inline]
    pub(super) fn first_above(&self, class: usize) -> Option<BlockId> {
        let lowest = |bits: u64| (bits != 0).then(|| bits.trailing_zeros() as usize);
        let above = |bits: u64, position: usize| lowest(bits & !1 << position);
        let mut row = class / COLUMNS;
        let column = above(self.columns_in_use[row], class % COLUMNS).or_else(|| {
            row = above(self.rows_in_use, row)?;
            lowest(self.columns_in_use[row])
        })?;
        Some(self.first[row * COLUMNS + column])
    }
}
