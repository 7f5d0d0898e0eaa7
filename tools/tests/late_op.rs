//! The host owns the portable kernels, so a plugin runs an op that did not exist when it was built.

mod common;

use gemcut::extend::{Args, Case, Expected, Input, Inputs, Memory, Operator, Planner, Reference, register_op};
use gemcut::host::{ArgKind, Layout, Schema, Value};
use gemcut::{DType, Device, Result, Tensor};

struct Twice;

impl Operator for Twice {
    fn schema(&self) -> Schema {
        Schema::new("twice", "test", "Doubles a short vector").arg("x", ArgKind::Tensor)
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![args.tensor(0).densified("out")?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let mut kernel = planner.kernel("twice", &["GC_KERNEL(twice) { p.out[GC_BLOCK] = 2 * p.x[GC_BLOCK]; }"]);
        kernel.reads("x", DType::F32, Memory::Input(0)).writes("out", DType::F32, Memory::Output(0));
        // SAFETY: this test gives it contiguous f32 vectors.
        unsafe { planner.launch(kernel, planner.outputs[0].numel(), 1) }
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        Box::new(|_, index| Expected::within(2.0 * inputs.tensors[0].at(index).to_f64(), 0.0))
    }

    fn cases(&self) -> Vec<Case> {
        vec![Case::new("three").tensor(Input::new(DType::F32, &[3]))]
    }
}

#[test]
fn a_plugin_runs_an_op_that_is_registered_after_it_was_built() {
    // SAFETY: the plugin is this workspace's own.
    let name = unsafe { gemcut::load_plugin(common::dynamic_library("gemcut-kunlunxin")) }.unwrap();
    let (twice, device) = (register_op(Twice).unwrap(), Device::named(name).unwrap());
    let x = Tensor::from_slice(&[1f32, -2.5, 4.0], &[3], device).unwrap();
    // SAFETY: the argument is a view of a live tensor.
    let outputs = unsafe { gemcut::host::call(twice, device, &[Value::Tensor(x.view())]) }.unwrap();
    assert_eq!(outputs[0].to_vec::<f32>().unwrap(), [2.0, -5.0, 8.0]);
}
