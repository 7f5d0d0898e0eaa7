//! Chooses and fills in the portable kernels of a reduction.

use gemcut_runtime::{DType, Kernel, Memory, Planner, Result, Scalar, Walk};

use super::call::Reduction;
use super::geometry::Geometry;
use super::table::{Combine, Method};
use crate::common::{LANES_SOURCE, SCALED_SOURCE, vector};

/// The most batches that a thread merges one after another, whatever the heuristics say. It bounds the rounding error.
const LONGEST_CHAIN: usize = 256;
/// The most shared memory for a block's states.
const TILE_BYTES: usize = 40 << 10;
/// The results that a thread takes when it cannot read them as a vector.
const GATHERED: usize = 4;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let call = Reduction::new(planner.op, planner.args)?;
    let geometry = Geometry::new(&call, planner.outputs);
    let [rows, peel] = planner.choose("reduce", &geometry.facts(), ["ROWS", "PEEL"])?;
    let launches = Launches { results: geometry.kept.count(), call, geometry };
    if rows == 1 { launches.rows(planner, peel == 1) } else { launches.columns(planner) }
}

/// Each rank is a compile, so only a few are used.
fn padded_to_pow2<const N: usize>(walk: &Walk<N>, least: usize) -> Walk<N> {
    walk.clone().padded(walk.dims().len().next_power_of_two().max(least))
}

fn splits_for(iterations: usize, chosen: usize) -> usize {
    chosen.min(iterations).max(iterations.div_ceil(LONGEST_CHAIN)).max(1)
}

struct Launches<'a> {
    call: Reduction<'a>,
    geometry: Geometry,
    results: usize,
}

impl Launches<'_> {
    fn max_vector_width(&self) -> usize {
        vector::compute_width([self.call.input.dtype()])
    }

    /// Whether vectors along `inner` are whole and aligned, wherever `outer` starts them.
    fn takes_vectors(&self, inner: &Walk<1>, outer: &Walk<1>, vector_width: usize) -> bool {
        vector::is_vectorizable(&self.call.input, inner, 0, vector_width)
            && inner.count().is_multiple_of(vector_width)
            && vector::is_aligned_throughout(&self.call.input, outer, 0, vector_width)
    }

    /// At least the size of the method's `State`.
    fn state_bytes(&self) -> usize {
        let value = self.call.accumulator().size();
        let unscaled = match self.call.method {
            Method::Fold(..) => value,
            Method::Range | Method::LogSumExp => 2 * value,
            Method::Position { .. } => 16,
            Method::Moments { .. } => 4 * value,
        };
        unscaled + if self.call.needs_rescaling() { value } else { 0 }
    }

    /// A kernel that has the method, the outputs and their numbers.
    fn begin<'a>(&self, planner: &Planner<'a>, entry: &'static str, source: &'static str) -> Kernel<'a> {
        let (call, accumulator) = (&self.call, self.call.accumulator());
        let method = match call.method {
            Method::Fold(..) => include_str!("kernels/fold.cuh"),
            Method::Position { .. } => include_str!("kernels/position.cuh"),
            Method::Range => include_str!("kernels/range.cuh"),
            Method::Moments { .. } => include_str!("kernels/moments.cuh"),
            Method::LogSumExp => include_str!("kernels/logsumexp.cuh"),
        };
        let method = match call.needs_rescaling() {
            true => &[SCALED_SOURCE, "namespace unscaled {", method, "}", include_str!("kernels/rescale.cuh")][..],
            false => &[method, include_str!("kernels/accumulate.cuh")],
        };
        let sources =
            [&[LANES_SOURCE, include_str!("kernels/batch.cuh")], method, &[include_str!("kernels/store.cuh"), source]]
                .concat();
        let mut kernel = planner.kernel(entry, &sources);
        kernel.alias("Rounded", call.rounded).compute_alias("Acc", accumulator);
        kernel.constant("STATE_BYTES", self.state_bytes()).constant("OUTPUTS", planner.outputs.len());
        for (name, position) in [("first", 0), ("last", planner.outputs.len() - 1)] {
            kernel.writes(name, planner.outputs[position].dtype(), Memory::Output(position));
        }
        let mut number = |name, value: Scalar| {
            kernel.number(name, accumulator, value);
        };
        number("lowest", call.identity(Combine::Larger));
        number("highest", call.identity(Combine::Smaller));
        number("divisor", call.divisor.into());
        number("ord", call.ord.into());
        match call.method {
            Method::Fold(transform, combine, finish) => {
                kernel.constant("TRANSFORM", transform as usize).constant("COMBINE", combine as usize);
                kernel.constant("FINISH", finish as usize)
            }
            Method::Position { largest } => kernel.constant("LARGEST", largest.into()),
            Method::Moments { root } => kernel.constant("ROOT", root.into()),
            Method::Range | Method::LogSumExp => &mut kernel,
        };
        kernel.size("results", self.results).walk("out_walk", &padded_to_pow2(&self.geometry.results, 2));
        kernel
    }

    fn rows(&self, planner: &mut Planner<'_>, may_peel: bool) -> Result<()> {
        let Geometry { kept, reduced, .. } = &self.geometry;
        let count = self.call.count;
        let max_width = self.max_vector_width();
        let is_aligned = |&vector_width: &usize| self.takes_vectors(reduced, kept, vector_width);
        let peels = may_peel && reduced.dims() == [(count, [1])] && count >= max_width && !is_aligned(&max_width);
        let half_width = (reduced.dims().len() > 1).then_some(max_width / 2);
        let vector_width =
            if peels { max_width } else { [max_width].into_iter().chain(half_width).find(is_aligned).unwrap_or(1) };
        let inputs = [("M", self.results), ("K", count), ("VEC", vector_width)];
        let [block, items, resident, lanes, splits] =
            planner.choose("reduce_rows", &inputs, ["BLOCK", "ITEMS", "RESIDENT", "LANES", "SPLITS"])?;
        // Each element at a row's ragged ends needs a lane of its own.
        let lanes = lanes.clamp(if peels { 2 * vector_width } else { 1 }, block);

        let mut kernel = self.begin(planner, "reduce_rows", include_str!("kernels/reduce_rows.cu"));
        kernel.constant("VEC", vector_width).constant("ITEMS", items).constant("RESIDENT", resident);
        kernel.constant("CONTIGUOUS", usize::from(vector_width > 1 && reduced.dims().len() == 1));
        kernel.size("lanes_log2", lanes.ilog2() as usize);
        // With rescaling, scaled and plain states each have their own.
        let copies = 1 + usize::from(self.call.needs_rescaling());
        kernel.shared_memory(copies * block / planner.device.warp_size * self.state_bytes());
        let splits = splits_for(count.div_ceil(lanes * items * vector_width), splits);
        self.launch(planner, kernel, self.results.div_ceil(block / lanes), splits, block)
    }

    fn columns(&self, planner: &mut Planner<'_>) -> Result<()> {
        let Geometry { kept, reduced, .. } = &self.geometry;
        let vectorized = self.takes_vectors(kept, reduced, self.max_vector_width());
        let vector_width = if vectorized { self.max_vector_width() } else { GATHERED };
        let (inner, state) = (kept.dims()[0].0, self.state_bytes());
        let inputs =
            [("M", self.results), ("K", self.call.count), ("INNER", inner), ("VEC", vector_width), ("STATE", state)];
        let [block, items, resident, across, splits] =
            planner.choose("reduce_columns", &inputs, ["BLOCK", "ITEMS", "RESIDENT", "ACROSS", "SPLITS"])?;
        let block = block.min(1 << (TILE_BYTES / (vector_width * state)).ilog2());
        let across = across.min(block);

        let mut kernel = self.begin(planner, "reduce_columns", include_str!("kernels/reduce_columns.cu"));
        kernel.constant("VEC", vector_width).constant("ITEMS", items).constant("VECTORIZED", vectorized.into());
        kernel.constant("RESIDENT", resident).size("across_log2", across.ilog2() as usize);
        kernel.shared_memory(block * vector_width * state);
        let splits = splits_for(self.call.count.div_ceil(block / across * items), splits);
        self.launch(planner, kernel, self.results.div_ceil(across * vector_width), splits, block)
    }

    /// Launches a block for each split of each tile of results, and then merges the splits if there are several.
    fn launch(
        &self,
        planner: &mut Planner<'_>,
        mut kernel: Kernel<'_>,
        tiles: usize,
        splits: usize,
        block: usize,
    ) -> Result<()> {
        let bytes = (splits * self.results).saturating_mul(self.state_bytes());
        // Unsplit, the kernel ignores `parts`. It stays in the parameters, so that one compile serves both ways.
        let parts = if splits > 1 { planner.workspace(bytes)? } else { Memory::Output(0) };
        kernel.alias("T", self.call.input.dtype()).reads("input", self.call.input.dtype(), self.call.input.memory());
        kernel.writes("parts", DType::U8, parts).size("splits", splits).size("count", self.call.count);
        kernel.divisor("tiles", tiles).walk("kept", &padded_to_pow2(&self.geometry.kept, 2));
        kernel.walk("reduced", &padded_to_pow2(&self.geometry.reduced, 1));
        // SAFETY: the tiles cover the results and the splits the elements, and vectors are read only where aligned.
        unsafe { planner.launch(kernel, tiles * splits, block)? };
        if splits == 1 {
            return Ok(());
        }
        let [block, across] =
            planner.choose("reduce_parts", &[("M", self.results), ("K", splits)], ["BLOCK", "ACROSS"])?;
        let across = across.min(block / splits.div_ceil(LONGEST_CHAIN).next_power_of_two()).max(1);
        let mut kernel = self.begin(planner, "reduce_parts", include_str!("kernels/reduce_parts.cu"));
        kernel.reads("parts", DType::U8, parts).size("splits", splits).size("across_log2", across.ilog2() as usize);
        kernel.shared_memory(block * self.state_bytes());
        // SAFETY: the tiles cover the results, and the launch before wrote every part.
        unsafe { planner.launch(kernel, self.results.div_ceil(across), block) }
    }
}
