//! Plans the kernels that take many dense tensors in one launch, as `lists.cuh` does.

use gemcut_runtime::{Kernel, KernelSpec, Layout, Planner, Result};

use super::vector;

pub(crate) const SOURCE: &str = include_str!("kernels/lists.cuh");

/// A short list gets this many slots, which keep its launch small.
const FEW_SLOTS: usize = 8;
/// The most bytes of parameters, and those of them that are left for what all slots share.
const PARAM_BYTES: [usize; 2] = [4096, 96];

pub(crate) fn kernel_spec(name: &'static str, family: &'static str) -> KernelSpec {
    KernelSpec::new(name, family, &["N", "TENSORS"]).pow2_param("BLOCK", 64, 512).pow2_param("ITEMS", 1, 8)
}

/// Whether each element of `tensor` is as far into its memory as that of the dense tensor `like`.
pub(crate) fn is_laid_out(tensor: &Layout, like: &Layout) -> bool {
    let is_same = |dim: usize| like.shape()[dim] == 1 || tensor.strides()[dim] == like.strides()[dim];
    like.is_dense() && tensor.shape() == like.shape() && (0..like.rank()).all(is_same)
}

/// One item of the lists.
pub(crate) struct Slot<I> {
    pub item: I,
    pub count: usize,
    /// Whether all of its tensors take vectors.
    pub is_aligned: bool,
}

/// How a kernel divides the work.
pub(crate) struct Tiling {
    pub block: usize,
    items: usize,
    width: usize,
}

impl Tiling {
    /// For `count` elements in all, for each of which it reads `tensors` values.
    pub(crate) fn choose(planner: &mut Planner<'_>, kernel: &str, [count, tensors, width]: [usize; 3]) -> Result<Self> {
        let [block, items] = planner.choose(kernel, &[("N", count), ("TENSORS", tensors)], ["BLOCK", "ITEMS"])?;
        Ok(Self { block, items, width })
    }

    pub(crate) fn slot<'a, I>(&self, item: I, count: usize, tensors: impl IntoIterator<Item = &'a Layout>) -> Slot<I> {
        Slot { item, count, is_aligned: tensors.into_iter().all(|tensor| vector::is_aligned(tensor, self.width)) }
    }

    /// The blocks that take a tensor.
    pub(crate) fn blocks(&self, count: usize) -> usize {
        count.div_ceil(self.block * self.items * self.width).max(1)
    }

    /// `declare` adds a slot's own fields, which take at most `bytes`.
    ///
    /// # Safety
    /// The kernel keeps to the elements that `lists.cuh` gives it, which each slot's tensors have.
    pub(crate) unsafe fn launch<'a, I>(
        &self,
        planner: &mut Planner<'a>,
        (slots, bytes): (&[Slot<I>], usize),
        begin: impl Fn(&Planner<'a>) -> Kernel<'a>,
        declare: impl Fn(&mut Kernel<'_>, &I),
    ) -> Result<()> {
        let room = planner.device.max_param_bytes.min(PARAM_BYTES[0]).saturating_sub(PARAM_BYTES[1]);
        let most = (room / (bytes.next_multiple_of(8) + 24)).max(1);
        let capacity = if slots.len() <= FEW_SLOTS { most.min(FEW_SLOTS) } else { most };
        for slots in slots.chunks(capacity) {
            let (mut kernel, mut blocks) = (begin(planner), 0);
            kernel.constant("SLOTS", capacity).constant("ITEMS", self.items).constant("VEC", self.width);
            kernel.array("slots", capacity, |kernel, position| {
                // A spare slot starts past the last block, so no block takes it.
                let slot = &slots[position.min(slots.len() - 1)];
                declare(kernel, &slot.item);
                kernel.size("first_block", blocks).size("count", slot.count).size("is_aligned", slot.is_aligned.into());
                blocks += if position < slots.len() { self.blocks(slot.count) } else { 0 };
            });
            // SAFETY: passed on from the caller.
            unsafe { planner.launch(kernel, blocks, self.block) }?;
        }
        Ok(())
    }
}
