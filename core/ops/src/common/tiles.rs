//! Plans the kernels that work on the prelude's tiles, as `tile_io.cuh` and `tile_product.cuh` do.

use gemcut_runtime::{DType, DeviceInfo, Dims, Error, Kernel, KernelSpec, Layout, Planner, Result, TensorRef};

use super::compose::copy;
use super::vector::{VECTOR_BYTES, full_width};

pub(crate) const IO_SOURCE: &str = include_str!("kernels/tile_io.cuh");
pub(crate) const PRODUCT_SOURCE: &str = include_str!("kernels/tile_product.cuh");

/// The side of a fragment, and so the least side of a tile.
pub(crate) const FRAGMENT: usize = 16;
/// The width of a `SharedTile`'s panel, which is also a product's step.
pub(crate) const PANEL_BYTES: usize = 128;
/// Keeps the offsets in a workspace within a 32-bit `Index`.
pub(crate) const MAX_SCRATCH: usize = 1 << 30;

pub(crate) fn tile_bytes(dtype: DType, lines: usize, length: usize) -> usize {
    lines * (length * dtype.size()).next_multiple_of(PANEL_BYTES)
}

/// What `GC_SHARED` may take.
pub(crate) fn shared_limit(device: &DeviceInfo) -> usize {
    if device.dynamic_shared_memory > 0 { device.dynamic_shared_memory } else { device.shared_memory }
}

/// The parameters that every kernel on tiles has.
pub(crate) fn kernel_spec(name: &'static str, family: &'static str, inputs: &'static [&'static str]) -> KernelSpec {
    KernelSpec::new(name, family, inputs)
        .pow2_param("ROWS", 16, 256)
        .param("SLABS", &[1, 2])
        .param("RESIDENT", &[1, 2, 3, 4])
}

/// The threads of a block with sums of `[rows, columns]`, and the blocks that share a unit. Warps hold more than `slabs`
/// slabs, and fewer blocks than `resident` share a unit, if that leaves a warp the registers for one whole slab.
pub(crate) fn threads(
    device: &DeviceInfo,
    [rows, columns]: [usize; 2],
    [slabs, resident]: [usize; 2],
) -> Result<[usize; 2]> {
    let most_warps = if columns > 128 { 8 } else { 16 };
    let warps = 1 << (rows / FRAGMENT / slabs).min(device.max_threads / device.warp_size).clamp(1, most_warps).ilog2();
    match suit(device) {
        true => Ok([device.warp_size * warps, resident.min(most_warps / warps)]),
        false => Err(Error::unsupported("tiles need warps of 8 to 256 threads")),
    }
}

/// Whether a warp can share a fragment's 256 sums.
pub(crate) fn suit(device: &DeviceInfo) -> bool {
    (8..=256).contains(&device.warp_size)
}

/// Whether `dim` is contiguous, and each line along it starts on a vector.
pub(crate) fn has_aligned_lines(layout: &Layout, dim: usize) -> bool {
    let width = full_width(layout.dtype()) as isize;
    let suits = |at: usize| {
        let stride = layout.strides()[at];
        layout.shape()[at] <= 1 || if at == dim { stride == 1 } else { stride % width == 0 }
    };
    layout.alignment() >= VECTOR_BYTES && (0..layout.rank()).all(suits)
}

/// An argument or a view of one, or if it lacks aligned lines along `dim`, a copy that has them.
pub(crate) fn with_aligned_lines(planner: &mut Planner<'_>, tensor: TensorRef, dim: usize) -> Result<TensorRef> {
    let layout = tensor.layout();
    if has_aligned_lines(layout, dim) || layout.numel() == 0 {
        return Ok(tensor);
    }
    let repeats = |at: usize| at != dim && layout.strides()[at] == 0;
    let distinct: Dims = (0..layout.rank()).map(|at| if repeats(at) { 1 } else { layout.shape()[at] }).collect();
    let mut padded = distinct.clone();
    padded[dim] = padded[dim].next_multiple_of(full_width(layout.dtype()));
    let order: Dims = [dim].into_iter().chain(layout.order().into_iter().filter(|&at| at != dim)).collect();
    let packed = Layout::dense("workspace", layout.dtype(), &padded, &order)?;
    if packed.numel() > MAX_SCRATCH && layout.numel() <= MAX_SCRATCH {
        return Err(Error::unsupported("padding a tensor's lines would take it past 32-bit offsets"));
    }
    let memory = planner.scratch(layout.dtype(), &[packed.numel()])?;
    let from = tensor.as_strided(&distinct, layout.strides(), 0)?;
    // SAFETY: an argument needs no earlier step.
    unsafe { copy(planner, &from, &memory.as_strided(&distinct, packed.strides(), 0)?) }?;
    let strides: Dims<isize> =
        (0..layout.rank()).map(|at| if repeats(at) { 0 } else { packed.strides()[at] }).collect();
    memory.as_strided(layout.shape(), &strides, 0)
}

/// The kernel's `WRITING`, for a destination in which a tile's lines run along `along` and follow each other along `down`.
pub(crate) fn writing(layout: &Layout, [down, along]: [usize; 2]) -> usize {
    let distance = |dim: usize| if layout.shape()[dim] > 1 { layout.strides()[dim].unsigned_abs() } else { usize::MAX };
    match has_aligned_lines(layout, along) {
        true => 0,
        false => 1 + usize::from(distance(down) < distance(along)),
    }
}

/// A block's share of a product.
pub(crate) struct ProductTiles {
    pub rows: usize,
    pub columns: usize,
    pub threads: usize,
    stages: usize,
    resident: usize,
}

impl ProductTiles {
    pub(crate) fn kernel_spec(name: &'static str, family: &'static str) -> KernelSpec {
        let spec = kernel_spec(name, family, &["BATCH", "M", "N", "K", "HALF"]);
        spec.pow2_param("COLUMNS", 16, 256).param("STAGES", &[2, 3, 4, 6, 8])
    }

    /// `sizes` are the batches, rows, columns and depth. What does not fit the device is made smaller.
    pub(crate) fn choose(
        planner: &mut Planner<'_>,
        kernel: &str,
        sizes: [usize; 4],
        dtypes: [DType; 2],
    ) -> Result<Self> {
        let params = ["ROWS", "COLUMNS", "STAGES", "SLABS", "RESIDENT"];
        let [rows, columns, stages, slabs, resident] =
            planner.choose(kernel, &Self::inputs(sizes, dtypes[0]), params)?;
        let mut tiles = Self { rows, columns, threads: 0, stages, resident };
        let largest = |tiles: &Self| tiles.bytes(dtypes, [false; 2]).max(tiles.bytes(dtypes, [true; 2]));
        while largest(&tiles) > shared_limit(planner.device) {
            match tiles {
                Self { stages: 3.., .. } => tiles.stages -= 1,
                Self { rows, columns, .. } if columns > rows => tiles.columns /= 2,
                Self { rows, .. } if rows > FRAGMENT => tiles.rows /= 2,
                _ => break,
            }
        }
        let [threads, resident] = threads(planner.device, [tiles.rows, tiles.columns], [slabs, resident])?;
        Ok(Self { threads, resident, ..tiles })
    }

    pub(crate) fn inputs([batches, rows, columns, depth]: [usize; 4], factors: DType) -> [(&'static str, usize); 5] {
        [("BATCH", batches), ("M", rows), ("N", columns), ("K", depth), ("HALF", (factors.size() == 2).into())]
    }

    fn bytes(&self, [dtype, stored]: [DType; 2], transposed: [bool; 2]) -> usize {
        let depth = PANEL_BYTES / dtype.size();
        let factor = |outer, transposed| if transposed { tile_bytes(dtype, depth, outer) } else { outer * PANEL_BYTES };
        let stage = factor(self.rows, transposed[0]) + factor(self.columns, transposed[1]);
        (self.stages * stage).max(tile_bytes(stored, self.rows, self.columns))
    }

    /// `dtypes` are those of the factors and of what is written. The kernel declares `T`, `Acc` and `Out` itself.
    pub(crate) fn declare(&self, kernel: &mut Kernel<'_>, dtypes: [DType; 2], transposed: [bool; 2]) {
        kernel.constant("ROWS", self.rows).constant("COLUMNS", self.columns).constant("STAGES", self.stages);
        kernel.constant("LEFT_TRANSPOSED", transposed[0].into()).constant("RIGHT_TRANSPOSED", transposed[1].into());
        kernel.constant("RESIDENT", self.resident).dynamic_shared_memory(self.bytes(dtypes, transposed));
    }
}
