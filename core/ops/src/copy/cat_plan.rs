//! Fills in the portable kernel of `cat`, a launch for each batch of tensors.

use gemcut_runtime::{DType, Layout, Memory, Planner, Result, Scalar, Walk};

use super::cat::Part;

/// Walks are padded to a multiple of this, so that all usual layouts share a compile.
const USUAL_RANK: usize = 4;
/// The tensors that a launch may have room for. Each is a compile, and a launch pays for each byte of parameters.
const CAPACITIES: [usize; 3] = [2, 8, 32];
/// What a launch's 4096 bytes of parameters leave for parts.
const PART_BYTES: usize = 4096 - 16;
/// As in `cat.cu`: a kind below this is the base-2 logarithm of a word's bytes, and one from it is a dtype to convert.
const FIRST_DTYPE: usize = 8;

/// A part in the units that the kernel moves.
struct Moved {
    position: usize,
    kind: usize,
    offset: isize,
    walk: Walk<2>,
}

impl Moved {
    fn new(part: Part, tensor: &Layout, out: &Layout) -> Self {
        let Part { position, dtype, offset, walk } = part;
        if dtype != out.dtype() {
            return Self { position, kind: FIRST_DTYPE + dtype as usize, offset, walk };
        }
        let ((length, inner), outer) = (walk.dims()[0], &walk.dims()[1..]);
        let widest = if inner == [1, 1] { tensor.alignment().min(out.alignment()) / dtype.size() } else { 1 };
        let multiples = outer.iter().flat_map(|dim| dim.1).fold(offset | (length | widest) as isize, |a, b| a | b);
        let shift = multiples.trailing_zeros();
        let outer = outer.iter().map(|&(size, strides)| (size, strides.map(|stride| stride >> shift)));
        let walk = Walk::new([(length >> shift, inner)].into_iter().chain(outer));
        Self { position, kind: (dtype.size().ilog2() + shift) as usize, offset: offset >> shift, walk }
    }

    /// How many times `ITEMS` a thread moves, as in `cat.cu`.
    fn share(&self) -> usize {
        if self.kind < FIRST_DTYPE { (16usize >> self.kind).min(4) } else { 2 }
    }
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (args, out) = (planner.args, &planner.outputs[0]);
    let [block, items] = planner.choose("cat", &[("N", out.numel())], ["BLOCK", "ITEMS"])?;
    let moved = |part: Part| {
        let tensor = args.tensor(part.position);
        Moved::new(part, tensor, out)
    };
    let parts: Vec<_> = Part::all(args, out).into_iter().map(moved).collect();
    let rank = parts.iter().map(|part| part.walk.dims().len()).max().unwrap_or(1).next_multiple_of(USUAL_RANK);
    let converts = parts.iter().any(|part| part.kind >= FIRST_DTYPE);
    // A kernel has 32-bit indices if no tensor reaches past this many elements.
    let is_narrow = args
        .tensors()
        .chain([out])
        .all(|tensor| tensor.numel().max(tensor.extent().len() / tensor.dtype().size()) <= 1 << 30);
    let room = PART_BYTES / if is_narrow { 24 + 20 * rank } else { 40 + 32 * rank };
    let capacity = CAPACITIES.into_iter().find(|&capacity| capacity >= parts.len()).unwrap_or(CAPACITIES[2]);
    let capacity = capacity.min(1 << room.ilog2());

    for batch in parts.chunks(capacity) {
        let mut kernel = planner.kernel("cat", &[include_str!("kernels/cat.cu")]);
        kernel.alias("T", if converts { out.dtype() } else { DType::U8 }).constant("CONVERTS", converts.into());
        kernel.constant("PARTS", capacity).constant("RANK", rank).constant("ITEMS", items);
        kernel.writes("out", DType::U8, Memory::Output(0));
        let mut blocks = 0;
        // These are the kernel's array of `Part`. The spare ones start past the last block.
        for number in 0..capacity {
            let (part, name) = (&batch[number.min(batch.len() - 1)], |field: &str| format!("{field}{number}"));
            kernel.reads(&name("data"), DType::U8, Memory::Input(part.position));
            kernel.number(&name("kind"), DType::I32, Scalar::Int(part.kind as i64));
            kernel.size(&name("first_block"), blocks).size(&name("count"), part.walk.count());
            kernel.stride(&name("offset"), part.offset).walk(&name("walk"), &part.walk.clone().padded(rank));
            if number < batch.len() {
                blocks += part.walk.count().div_ceil(block * items * part.share());
            }
        }
        // SAFETY: the parts tile the output, each one's threads stop at its `count`, and its words are aligned.
        unsafe { planner.launch(kernel, blocks, block) }?;
    }
    Ok(())
}
