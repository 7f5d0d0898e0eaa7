//! Plans the kernels that take short rows through shared memory, as `staging.cuh` does.

use gemcut_runtime::{Kernel, KernelSpec, Layout, Planner, Result};

use super::vector::{self, VECTOR_BYTES};

pub(crate) const SOURCE: &str = include_str!("kernels/staging.cuh");

/// A thread adds up its row in order, which is accurate enough only for a short row.
const MAX_WIDTH: usize = 128;

pub(crate) fn kernel_spec(name: &'static str, family: &'static str) -> KernelSpec {
    let spec = KernelSpec::new(name, family, &["M", "N"]).param("USE", &[0, 1]);
    spec.pow2_param("BLOCK", 64, 256).pow2_param("ITEMS", 1, 8)
}

pub(crate) struct Staging {
    count: usize,
    width: usize,
    block: usize,
    items: usize,
    rows_in_block: usize,
}

impl Staging {
    /// For `count` rows that lie end to end in both `tensors`. There is none if another kernel should take them.
    pub(crate) fn choose(
        planner: &mut Planner<'_>,
        kernel: &str,
        tensors: [&Layout; 2],
        [count, width]: [usize; 2],
    ) -> Result<Option<Self>> {
        let dtype = tensors[0].dtype();
        let vector_width = vector::full_width(dtype);
        let suits = |tensor: &&Layout| tensor.dtype() == dtype && vector::is_aligned(tensor, vector_width);
        // Rows of whole vectors need no staging, and would cause bank conflicts.
        if width > MAX_WIDTH || width.is_multiple_of(vector_width) || !tensors.iter().all(suits) {
            return Ok(None);
        }
        let [used, block, items] = planner.choose(kernel, &[("M", count), ("N", width)], ["USE", "BLOCK", "ITEMS"])?;
        // So that each block starts on a vector.
        let rows_in_block = block * items / width * vector_width;
        let fits = rows_in_block > 0 && block * items * VECTOR_BYTES <= planner.device.shared_memory;
        let fits = fits && block <= planner.device.max_threads;
        Ok((used == 1 && fits).then_some(Self { count, width, block, items, rows_in_block }))
    }

    /// # Safety
    /// The kernel touches only the rows that `rewrite_rows` gives it, and the values that belong to them.
    pub(crate) unsafe fn launch(&self, planner: &mut Planner<'_>, mut kernel: Kernel<'_>) -> Result<()> {
        kernel.constant("ITEMS", self.items).size("rows_in_block", self.rows_in_block);
        kernel.size("count", self.count).size("width", self.width);
        kernel.shared_memory(self.block * self.items * VECTOR_BYTES);
        // SAFETY: the blocks' runs cover the rows and stop at the last, and each starts on a vector.
        unsafe { planner.launch(kernel, self.count.div_ceil(self.rows_in_block), self.block) }
    }
}
