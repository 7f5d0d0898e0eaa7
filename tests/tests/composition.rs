//! Ops that are made of other ops.

use gemcut::extend::{Args, Case, Expected, Input, Inputs, OpArg, Operator, Planner, Reference, register_op};
use gemcut::host::{ArgKind, Layout, Op, Schema, Value, View, op};
use gemcut::{DType, Device, ErrorKind, Generator, Result, Tensor};

/// An op from an f32 matrix and a run-time number to a matrix like it.
struct Composed(&'static str, fn(&mut Planner<'_>) -> Result<()>);

impl Operator for Composed {
    fn schema(&self) -> Schema {
        let schema = Schema::new(self.0, op("mul").unwrap().schema().family, "scale * x + its row's number");
        schema
            .arg("x", ArgKind::Tensor)
            .optional("scale", ArgKind::Scalar, Value::Int(2))
            .composed_of(&["mul", "add"])
            .updates("x", "out")
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Layout::contiguous("out", DType::F32, args.tensor(0).shape())?])
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        self.1(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        Box::new(|_, index| Expected::within(2.0 * inputs.tensors[0].at(index).to_f64() + index[0] as f64, 1e-5))
    }

    fn cases(&self) -> Vec<Case> {
        vec![Case::new("3x70").tensor(Input::new(DType::F32, &[3, 70]))]
    }
}

fn registered(name: &'static str, compose: fn(&mut Planner<'_>) -> Result<()>) -> Op {
    register_op(Composed(name, compose)).unwrap();
    op(name).unwrap()
}

fn by_rows(planner: &mut Planner<'_>) -> Result<()> {
    let shape = planner.outputs[0].shape();
    let scaled = planner.scratch(DType::F32, &[1, shape[1]])?;
    planner.repeat(shape[0], |planner, of| {
        let from = planner.input(0).narrow(0, 0..1)?.advancing(of, 0, 1);
        let to = planner.output(0).narrow(0, 0..1)?.advancing(of, 0, 1);
        // SAFETY: `mul` writes what `add` reads, and the loop covers the output's rows.
        unsafe {
            planner.op("mul", &[(&from).into(), OpArg::Forward(1)], &[&scaled])?;
            planner.op("add", &[(&scaled).into(), OpArg::Counter { of, start: 0, step: 1 }], &[&to]).map(drop)
        }
    })
}

fn matrix(device: Device) -> Tensor {
    Tensor::from_slice(&[1f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[3, 2], device).unwrap()
}

#[test]
fn a_composition_runs_on_any_device_and_reads_its_numbers_when_it_runs() {
    let op = registered("by_rows", by_rows);
    for device in ["cpu", "sim:0"].map(|name| Device::named(name).unwrap()) {
        let x = matrix(device);
        let run = |scale: f64| gemcut::call("by_rows", device, [(&x).into(), scale.into()]).unwrap().remove(0);
        assert_eq!(run(2.0).to_vec::<f32>().unwrap(), [2.0, 4.0, 7.0, 9.0, 12.0, 14.0]);
        assert_eq!(run(-1.0).to_vec::<f32>().unwrap(), [-1.0, -2.0, -2.0, -3.0, -3.0, -4.0]);

        let explanation = op.explain(device, &[Value::Tensor(x.view())]).unwrap();
        let calls: Vec<_> = explanation.calls.iter().map(|call| (call.op, call.repeats)).collect();
        assert_eq!((&*explanation.implementation, &calls[..]), ("composition", &[("mul", 3), ("add", 3)][..]));
    }
}

#[test]
fn an_unsound_composition_is_refused_while_planning() {
    fn neg(planner: &mut Planner<'_>, from: &gemcut::extend::TensorRef, to: &gemcut::extend::TensorRef) -> Result<()> {
        // SAFETY: planning fails, so nothing runs.
        unsafe { planner.op("neg", &[from.into()], &[to]) }.map(drop)
    }
    let past_the_end = |planner: &mut Planner<'_>| {
        planner.repeat(4, |planner, of| {
            let (from, to) = (planner.input(0).narrow(0, 0..1)?, planner.output(0).narrow(0, 0..1)?);
            neg(planner, &from, &to.advancing(of, 0, 1))
        })
    };
    let into_an_input = |planner: &mut Planner<'_>| neg(planner, &planner.output(0), &planner.input(0));
    let overlapping = |planner: &mut Planner<'_>| {
        neg(planner, &planner.output(0).narrow(0, 0..2)?, &planner.output(0).narrow(0, 1..3)?)
    };
    // SAFETY: as above.
    let endless = |planner: &mut Planner<'_>| unsafe { planner.op("endless", &[OpArg::Forward(0)], &[]) }.map(drop);
    let x = matrix(Device::cpu().unwrap());
    for (op, problem) in [
        (registered("past_the_end", past_the_end), "reaches outside the memory"),
        (registered("into_an_input", into_an_input), "must not be one of the caller's arguments"),
        (registered("overlapping", overlapping), "must not share memory"),
        (registered("endless", endless), "deep"),
    ] {
        let error = op.plan(x.device(), &[Value::Tensor(x.view())]).err().unwrap().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn a_composition_works_in_place_only_if_its_ops_do() {
    let flip = |planner: &mut Planner<'_>| {
        // SAFETY: it writes all of the output.
        unsafe { planner.op("flip", &[OpArg::Forward(0), (&[0][..]).into()], &[&planner.output(0)]) }.map(drop)
    };
    let (flipped, scaled) = (registered("flipped", flip), registered("scaled", by_rows));
    let x = matrix(Device::cpu().unwrap());
    let plan = |op: Op, outputs: &[View<'_>]| op.plan_into(x.device(), &[Value::Tensor(x.view())], outputs);
    assert!(plan(flipped, &[]).is_ok() && plan(scaled, &[x.view()]).is_ok());
    let error = plan(flipped, &[x.view()]).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("flip, which cannot work in place"));
}

/// Three rows of eight normal values: one draw for the first row, and a loop of draws for the others.
struct Noise;

impl Operator for Noise {
    fn schema(&self) -> Schema {
        Schema::new("noise", "example", "Random rows").arg("generator", ArgKind::Generator).composed_of(&["randn"])
    }

    fn infer(&self, _: &Args) -> Result<Vec<Layout>> {
        Ok(vec![Layout::contiguous("out", DType::F32, &[3, 8])?])
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        let (args, out) = ([(&[1, 8][..]).into(), OpArg::Forward(0)], planner.output(0));
        // SAFETY: the draws cover the rows.
        let draw = |planner: &mut Planner<'_>, row| unsafe { planner.op("randn", &args, &[&row]) }.map(drop);
        draw(planner, out.narrow(0, 0..1)?)?;
        planner.repeat(2, |planner, of| draw(planner, out.narrow(0, 1..2)?.advancing(of, 0, 1)))
    }

    fn reference<'a>(&self, _: &'a Inputs) -> Reference<'a> {
        unreachable!("it has no cases")
    }

    fn cases(&self) -> Vec<Case> {
        Vec::new()
    }
}

#[test]
fn inner_draws_follow_each_other_in_the_stream() {
    register_op(Noise).unwrap();
    let (device, mut generator) = (Device::cpu().unwrap(), Generator::new(5));
    let mut noise = || gemcut::call("noise", device, [(&mut generator).into()]).unwrap()[0].to_vec::<f32>().unwrap();
    let stream = gemcut::randn(&[48], &mut Generator::new(5), DType::F32, device).unwrap();
    assert_eq!([noise(), noise()].concat(), stream.to_vec::<f32>().unwrap());
}
