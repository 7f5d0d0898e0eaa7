//! Checks of what a launch must do beyond computing: keep stream order, pass every parameter, replay, and report a bad index.

use gemcut::extend::{Args, Case, Expected, Inputs, Memory, Operator, Planner, Reference, register_op};
use gemcut_runtime::{
    ArgKind, Buffer, Captured, DType, ErrorKind, Layout, Result, Scalar, Schema, Value, View, registry,
};

use super::rig::{BYTES, Block, Checked, FAMILY, Rig, Stop, new, old, require};

const THREADS: usize = 64;
const KERNEL: &str = "GC_KERNEL(last_parameter) {
  const i32 i = GC_BLOCK * THREADS + threadIdx.x;
  if (i < p.count) p.out[i] = p.input[i];
}";

/// Copies bytes. Their count is the last of as many parameters as the device says that it takes.
struct LastParameter;

impl Operator for LastParameter {
    fn schema(&self) -> Schema {
        Schema::new("last_parameter", FAMILY, "A copy of contiguous bytes").arg("input", ArgKind::Tensor)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![args.tensor(0).densified("out")?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let mut kernel = planner.kernel("last_parameter", &[KERNEL]);
        kernel.reads("input", DType::U8, Memory::Input(0)).writes("out", DType::U8, Memory::Output(0));
        // The first block's number, the two pointers and the count take 28 bytes.
        for number in 0..(planner.device.max_param_bytes.min(4096) / 8 * 8).saturating_sub(28) / 4 {
            kernel.number(&format!("unused{number}"), DType::I32, Scalar::Int(0));
        }
        kernel.number("count", DType::I32, Scalar::Int(BYTES as i64));
        let threads = THREADS.min(planner.device.max_threads);
        // SAFETY: its one caller passes a block, and the threads stop at the end of that.
        unsafe { planner.launch(kernel, BYTES.div_ceil(threads), threads) }
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        Box::new(|_, index| Expected::exactly(inputs.tensors[0].at(index)))
    }

    fn cases(&self) -> Vec<Case> {
        Vec::new()
    }
}

pub(super) fn launch(rig: &Rig) -> Checked {
    if !rig.device.info().runs_portable_kernels {
        return Err(Stop::Lacks("it runs no portable kernel"));
    }
    let (stream, input, out, source) = (rig.stream()?, rig.block(&old())?, rig.block(&old())?, rig.block(&new())?);
    let args = [Value::Tensor(View::new(rig.device, input.0, DType::U8, &[BYTES], &[1]))];
    let plan = registry::op("last_parameter").or_else(|_| register_op(LastParameter))?.plan(rig.device, &args)?;
    stream.copy_late(input, source)?;
    // SAFETY: the blocks and the stream are the rig's, and the plan has no workspace.
    unsafe { plan.run(&args, &[out.0], std::ptr::null_mut(), stream.stream) }?;
    stream.expect(out, &new(), "a launch is out of stream order, or lacks some of `max_param_bytes` of parameters")
}

pub(super) fn graph(rig: &Rig) -> Checked {
    let (device, stream) = (rig.device, rig.stream()?);
    // SAFETY: the stream is the rig's.
    if !unsafe { Captured::suits(device, stream.stream) }? {
        return Err(Stop::Lacks("it has no device graphs"));
    }
    let [input, between, out] = [rig.block(&old())?, rig.block(&old())?, rig.block(&new())?];
    let source = rig.block(&new())?;
    let args = |from: Block| [Value::Tensor(View::new(device, from.0, DType::U8, &[BYTES], &[1]))];
    let plan = registry::op("clone")?.plan(device, &args(input))?;
    let workspace = Buffer::new(device, plan.workspace())?;
    // SAFETY: the tensors are the rig's blocks, and the workspace outlives the last wait.
    let copy = |to: Block, from, stream| unsafe { plan.run(&args(from), &[to.0], workspace.data(), stream) };
    copy(between, source, stream.stream).and(stream.synchronize())?;
    let mut graph = Captured::new(device, |stream| copy(between, input, stream).and(copy(out, between, stream)))?;
    stream.expect(between, &new(), "work ran while it was being captured")?;
    // SAFETY: as above.
    unsafe { graph.launch(stream.stream) }?;
    stream.expect(out, &old(), "a graph does not do its work, in order")?;
    stream.copy_late(input, source)?;
    // SAFETY: as above.
    unsafe { graph.launch(stream.stream) }?;
    drop(graph);
    stream.expect(out, &new(), "a graph's second launch is out of stream order, or is lost when it is destroyed")
}

pub(super) fn bad_index(rig: &Rig) -> Checked {
    let (device, stream, table, out) = (rig.device, rig.stream()?, rig.block(&new())?, rig.block(&old())?);
    let holding = |index: i32| rig.block(&[&index.to_ne_bytes(), &old()[4..]].concat());
    let args = |index: Block| {
        let table = View::new(device, table.0, DType::F32, &[7], &[1]);
        [Value::Tensor(table), Value::Int(0), Value::Tensor(View::new(device, index.0, DType::I32, &[1], &[1]))]
    };
    let (bad, good) = (args(holding(7)?), args(holding(0)?));
    let plan = match registry::op("index_select")?.plan(device, &bad) {
        Err(error) if error.kind() == ErrorKind::Unsupported => return Err(Stop::Lacks("it has no index_select")),
        plan => plan?,
    };
    let workspace = Buffer::new(device, plan.workspace())?;
    // SAFETY: the tensors lie within the rig's blocks, and the workspace outlives the wait.
    let run = |args: &[Value<'_>]| unsafe {
        plan.run_without_trap(args, &[out.0], workspace.data(), stream.stream).and(stream.synchronize())
    };
    match run(&bad) {
        Err(error) if error.kind() == ErrorKind::InvalidArgument && error.to_string().contains("the index 7") => {}
        Err(error) => return Err(error.into()),
        Ok(()) => return require(false, "a bad index was not reported by the next synchronisation"),
    }
    run(&good).map_err(|error| error.context("after a bad index was reported"))?;
    stream.expect(out, &[&new()[..4], &old()[4..]].concat(), "a call is wrong after a bad index")
}
