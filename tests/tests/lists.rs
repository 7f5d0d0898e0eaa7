//! Lists of tensors, lists of outputs, and tensors that are written in place.

use std::sync::LazyLock;

use gemcut::extend::{
    Args, Arrangement, Case, Expected, Input, Inputs, OpArg, Operator, OutputForm, Planner, Reference,
};
use gemcut::extend::{ScalarArg, TensorList, arguments, register_op};
use gemcut::host::{Layout, Op, Schema, Stream, Value, View};
use gemcut::{DType, Device, Result, Tensor};
use gemcut_conformance::Suite;

arguments! {
    struct MomentumArgs<'a> {
        rate: ScalarArg,
        params: TensorList<'a>,
        velocities: TensorList<'a>,
    }
}

/// Adds `rate` times each velocity to its parameter, and halves the velocity.
struct Momentum;

impl Operator for Momentum {
    fn schema(&self) -> Schema {
        Schema::new("momentum", "example", "A step of every parameter")
            .takes::<MomentumArgs>()
            .outputs_and_lists(&[], &["new_params", "new_velocities"])
            .updates("params", "new_params")
            .updates("velocities", "new_velocities")
            .composed_of(&["add", "mul"])
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        args.tensors().map(|tensor| Layout::contiguous("params", DType::F32, tensor.shape())).collect()
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        let MomentumArgs { rate, params, velocities } = planner.args.read();
        for (index, (param, velocity)) in params.iter().zip(velocities.iter()).enumerate() {
            let [param, velocity] = [param, velocity].map(|arg| OpArg::from(&planner.input(arg.position)));
            let [new_param, new_velocity] = [0, 1].map(|list| planner.output(2 * index + list));
            // SAFETY: both ops read only arguments, and the loop covers the outputs.
            unsafe {
                planner.op("add", &[param, velocity.clone(), OpArg::Forward(rate.position)], &[&new_param])?;
                planner.op("mul", &[velocity, 0.5.into()], &[&new_velocity])?;
            }
        }
        Ok(())
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let MomentumArgs { rate, params, velocities } = inputs.args.read();
        Box::new(move |output, index| {
            let [param, velocity] =
                [params, velocities].map(|list| inputs[list.iter().nth(output / 2).unwrap()].at(index).to_f64());
            Expected::within([param + inputs[rate].to_f64() * velocity, velocity / 2.0][output % 2], 1e-6)
        })
    }

    fn cases(&self) -> Vec<Case> {
        let with = |case: Case, shape: &[usize]| case.tensor(Input::new(DType::F32, shape));
        let case =
            |name: &str, shapes: &[&[usize]]| shapes.iter().copied().fold(Case::new(name).value(0.25.into()), with);
        let shapes: [&[usize]; 6] = [&[3, 5], &[3, 5], &[0], &[0], &[70], &[70]];
        vec![
            case("new", &shapes),
            case("given", &shapes).outputs(OutputForm::Given(Arrangement::Sliced)),
            case("in-place", &shapes).outputs(OutputForm::Updated),
            case("uneven", &shapes[..5]).refused("velocities"),
        ]
    }
}

static MOMENTUM: LazyLock<Op> = LazyLock::new(|| register_op(Momentum).unwrap());

#[test]
fn an_op_of_lists_conforms() {
    let report = Suite::new("cpu").op(MOMENTUM.name()).run().unwrap();
    assert!(report.passed() && report.cases().len() == 4, "{report}");
}

#[test]
fn each_output_may_be_only_the_tensor_that_it_updates() {
    let (op, device) = (*MOMENTUM, Device::cpu().unwrap());
    let mut values = [1f32, 2.0, 3.0, 8.0];
    let views =
        values.each_mut().map(|value| View::new(device, std::ptr::from_mut(value).cast(), DType::F32, &[], &[]));
    let args = [&[Value::Float(0.5)][..], &views.map(Value::Tensor)].concat();
    let plan = op.plan_into(device, &args, &views).unwrap();
    // SAFETY: these are the tensors that were planned, and the plan has no workspace.
    unsafe { plan.run(&args, &views.map(|view| view.data), std::ptr::null_mut(), Stream::DEFAULT) }.unwrap();
    assert_eq!(values, [2.0, 1.0, 7.0, 4.0]);

    for (outputs, problem) in [
        ([2, 1, 0, 3], "`new_params[1]` must not share memory with `params`"),
        ([0, 1, 2, 1], "`new_velocities[1]` must not share memory with `new_velocities[0]`"),
    ] {
        let error = op.plan_into(device, &args, &outputs.map(|position| views[position])).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn the_safe_api_gives_every_output_and_leaves_the_arguments() {
    let x = Tensor::from_slice(&[4f32], &[1], Device::cpu().unwrap()).unwrap();
    let args = [1.0.into(), (&x).into(), (&x).into(), (&x).into(), (&x).into()];
    let outputs = gemcut::call(MOMENTUM.name(), x.device(), args).unwrap();
    let values: Vec<f32> = outputs.iter().chain([&x]).flat_map(|tensor| tensor.to_vec().unwrap()).collect();
    assert_eq!(values, [8.0, 2.0, 8.0, 2.0, 4.0]);
}
