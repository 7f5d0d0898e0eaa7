//! With w for a pair's gradient over its distance, a row's gradient is x Σw - Σ w y, and the second sum is a matrix
//! product. A row for which that cancels too much is computed again directly.

use gemcut_ops::distance::{Gradient, Pairs};
use gemcut_runtime::{DType, Error, Kernel, Layout, Memory, Planner, Result};

use super::BACKWARD;
use super::factors::{Factors, LAYOUT, SPLIT, SPLIT_THREADS};

const F32: DType = DType::F32;

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let pairs = Pairs::new(planner.args, 1, Memory::Input(4), planner.args.tensor(4))?;
    let Pairs { m, n, k, .. } = pairs;
    if pairs.dtype != F32 || pairs.batch.count() != 1 {
        return Err(Error::unsupported("it is for one batch of f32"));
    }
    super::require_use(planner, BACKWARD, &pairs)?;
    let gradients = Gradient::each(planner.args, planner.outputs, &pairs)?;
    // Each step has finished with the split rows before the next begins.
    let mut sizes = gradients.iter().map(|gradient| [gradient.m, k, gradient.n]).chain([[m, n, k]]);
    let split =
        planner.workspace(sizes.try_fold(0, |most, sizes| Factors::bytes(1, sizes).map(|bytes| bytes.max(most)))?)?;
    let points = Factors::new(planner, 1, [m, n, k], false, split)?;
    let centre = points.split_points(planner, &pairs)?;

    for gradient in gradients {
        let [wide, stages] = planner.choose(
            BACKWARD,
            &[("BATCH", 1), ("M", gradient.m), ("N", gradient.n), ("K", k)],
            ["WGMMA", "STAGES"],
        )?;
        let factors = Factors::new(planner, 1, [gradient.m, k, gradient.n], wide == 1, split)?;
        let doubts = planner.workspace(factors.padded[0] * 4)?;
        let first_of = |arg: usize| if arg == pairs.first_arg { 0 } else { points.padded[0] };

        let mut kernel =
            planner.kernel("euclidean_split_weights", &[LAYOUT, SPLIT, include_str!("kernels/split_weights.cu")]);
        factors.declare(&mut kernel);
        kernel.reads("centre", F32, centre).reads("lengths", F32, points.measures).writes("doubts", DType::I32, doubts);
        kernel.size("first_own", first_of(gradient.own_arg)).size("first_other", first_of(gradient.other_arg));
        for (name, memory, [row, column], strides) in [
            ("other", Memory::Input(gradient.other_arg), ["other_row", "other_feature"], gradient.other),
            ("grad", Memory::Input(Gradient::GRAD_ARG), ["grad_own", "grad_other"], gradient.grad),
            ("distance", gradient.distances.0, ["distance_own", "distance_other"], gradient.distance),
        ] {
            kernel.reads(name, F32, memory).stride(row, strides[0]).stride(column, strides[1]);
        }
        // SAFETY: a block for each 16 padded rows, which clamps its reads to the sizes given.
        unsafe { planner.launch(kernel, factors.groups(), SPLIT_THREADS) }?;

        let has_vectors = |layout: &Layout, [row, feature]: [isize; 2]| {
            layout.alignment() >= 16 && row % 4 == 0 && feature == 1 && k % 4 == 0
        };
        let vectorized = has_vectors(planner.args.tensor(gradient.own_arg), gradient.own)
            && has_vectors(&planner.outputs[gradient.output], gradient.out);
        let declare = |kernel: &mut Kernel<'_>| {
            kernel.constant("VECTORIZED", vectorized.into()).reads("centre", F32, centre);
            kernel.reads("own", F32, Memory::Input(gradient.own_arg)).stride("own_row", gradient.own[0]);
            kernel.writes("out", F32, Memory::Output(gradient.output)).stride("out_row", gradient.out[0]);
            kernel.stride("own_feature", gradient.own[1]).stride("out_column", gradient.out[1]);
        };
        // SAFETY: the products write the whole gradient, and `doubts` has a word for each of its rows.
        unsafe {
            factors.multiply(planner, stages, include_str!("kernels/gradients.cuh"), declare)?;
            gradient.mend(planner, &pairs, doubts)?;
        }
    }
    Ok(())
}
