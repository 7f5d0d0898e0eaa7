//! Checks of a backend's tile primitives, which name the part that is wrong where an op's case shows only wrong values.

use gemcut::extend::{Args, Case, Expected, Inputs, Memory, Operator, Planner, Reference, register_op};
use gemcut_runtime::{ArgKind, DType, DeviceInfo, ErrorKind, Layout, Result, Scalar, Schema, TILES, Value, View};
use gemcut_runtime::{Error, registry};

use super::rig::{BYTES, Checked, FAMILY, Rig, Stop, new};

const OP: &str = "tile_primitives";

/// Enough warps for a unit on which four multiply together.
fn threads(device: &DeviceInfo) -> usize {
    (4 * device.warp_size).clamp(8, 256).min(device.max_threads)
}

/// Gives a byte for each thread of `tiles.cu`.
struct TilePrimitives;

impl Operator for TilePrimitives {
    fn schema(&self) -> Schema {
        let schema = Schema::new(OP, FAMILY, "What is wrong with the tile primitives").arg("input", ArgKind::Tensor);
        schema.arg("check", ArgKind::Int).arg("dtype", ArgKind::DType)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![args.tensor(0).densified("out")?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let threads = threads(planner.device);
        if !threads.is_multiple_of(planner.device.warp_size.max(8)) {
            return Err(Error::unsupported("its blocks do not suit tiles"));
        }
        let rows = 16 * threads / planner.device.warp_size;
        let mut kernel = planner.kernel(OP, &[TILES, include_str!("tiles.cu")]);
        kernel.constant("CHECK", planner.args.int(1) as usize).alias("T", planner.args.dtype(2));
        kernel.reads("input", DType::U8, Memory::Input(0)).writes("out", DType::U8, Memory::Output(0));
        // The lines of the four tiles, and a vector for each thread.
        kernel
            .dynamic_shared_memory((128 * (rows + 32 * rows.div_ceil(64) + 64) + 16 * threads).next_multiple_of(1024));
        // SAFETY: its one caller passes a block, which has 16 bytes for each thread.
        unsafe { planner.launch(kernel, 1, threads) }
    }

    fn reference<'a>(&self, _: &'a Inputs) -> Reference<'a> {
        Box::new(|_, _| Expected::exactly(Scalar::Int(0)))
    }

    fn cases(&self) -> Vec<Case> {
        Vec::new()
    }
}

/// `problems` are what the kernel's numbers mean, from 1 on.
fn check(rig: &Rig, number: i64, dtype: DType, problems: &[&str]) -> Checked {
    if !rig.device.info().runs_portable_kernels {
        return Err(Stop::Lacks("it runs no portable kernel"));
    }
    let (stream, input, out) = (rig.stream()?, rig.block(&new())?, rig.block(&[u8::MAX; BYTES])?);
    let input = Value::Tensor(View::new(rig.device, input.0, DType::U8, &[BYTES], &[1]));
    let args = [input, Value::Int(number), Value::DType(dtype)];
    let plan = match registry::op(OP).or_else(|_| register_op(TilePrimitives))?.plan(rig.device, &args) {
        Err(error) if error.kind() == ErrorKind::Unsupported => return Err(Stop::Lacks("tiles do not fit its blocks")),
        plan => plan?,
    };
    // SAFETY: the blocks and the stream are the rig's, and the plan has no workspace.
    unsafe { plan.run(&args, &[out.0], std::ptr::null_mut(), stream.stream) }?;
    let found = stream.read(out)?.into_iter().take(threads(rig.device.info())).enumerate();
    match found.filter(|&(_, number)| number > 0).min_by_key(|&(_, number)| number) {
        None => Ok(()),
        Some((thread, number)) => {
            let problem = problems.get(usize::from(number) - 1).unwrap_or(&"the kernel wrote nothing");
            Err(Stop::Failed(format!("{problem}, in thread {thread}")))
        }
    }
}

pub(super) fn copies(rig: &Rig) -> Checked {
    let problems = ["`gc_copy_async` gives the wrong elements", "`gc_copy_async` does not fill the rest with zeros"];
    check(rig, 0, DType::F16, &problems)
}

pub(super) fn fragment_layout(rig: &Rig) -> Checked {
    let problems = [
        "the fragment layout's `row` leaves out some of the 16 rows",
        "in the fragment layout, the `ROW_LANES` do not hold each column of one row once",
        "the fragment layout's values are not in aligned runs of `RUN`",
    ];
    check(rig, 1, DType::F16, &problems)
}

pub(super) fn products(rig: &Rig) -> Checked {
    let problems = [
        "a product of tiles is wrong: loading, multiplying and the fragment layout disagree",
        "a transposed left factor is loaded wrongly",
        "a transposed right factor is loaded wrongly",
        "`pack` does not give the layout of a left factor",
    ];
    [DType::F16, DType::BF16].into_iter().try_for_each(|dtype| match check(rig, 2, dtype, &problems) {
        Err(Stop::Failed(problem)) => Err(Stop::Failed(format!("in {dtype}, {problem}"))),
        other => other,
    })
}
