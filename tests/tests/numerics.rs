//! Results that are lost on the way by a flushed subnormal, an overflow or a rounding, each with its right value.

use gemcut::host::{Value, View};
use gemcut::{DType, Device, Element, Generator, Tensor, bf16};
use gemcut_conformance::catalog::Test;
use gemcut_conformance::stage::Stage;
use gemcut_runtime::{Case, Input};

fn devices() -> impl Iterator<Item = Device> {
    Device::all().into_iter().filter(|device| !device.info().simulated || device.to_string() == "sim:0")
}

fn vector<T: Element>(values: &[T], device: Device) -> Tensor {
    Tensor::from_slice(values, &[values.len()], device).unwrap()
}

fn call(op: &str, input: &Tensor, others: &[Value<'_>]) -> Vec<Tensor> {
    let args = [&[Value::Tensor(input.view())], others].concat();
    // SAFETY: every view is of a live tensor.
    unsafe { gemcut::host::call(gemcut::host::op(op).unwrap(), input.device(), &args) }.unwrap()
}

#[track_caller]
fn assert_gives(op: &str, input: &[f32], others: &[Value<'_>], expected: &[f64]) {
    for device in devices() {
        let actual: Vec<f32> = call(op, &vector(input, device), others)[0].to_vec().unwrap();
        let is_close =
            |(&actual, &expected): (&f32, &f64)| (f64::from(actual) - expected).abs() <= 2e-5 * expected.abs();
        assert!(
            actual.len() == expected.len() && actual.iter().zip(expected).all(is_close),
            "{op} on {device}: {actual:?}"
        );
    }
}

#[test]
fn exponentials_reach_the_subnormals() {
    assert_gives("softmax", &[0.0, -90.0], &[Value::Int(0)], &[1.0, (-90f64).exp()]);
    assert_gives("sigmoid", &[-88.0, -90.0], &[], &[(-88f64).exp(), (-90f64).exp()]);
    assert_gives("silu", &[-88.0], &[], &[-88.0 * (-88f64).exp()]);
    assert_gives("silu_and_mul", &[-88.0, 2.0], &[], &[-176.0 * (-88f64).exp()]);
}

#[test]
fn squares_and_sums_neither_overflow_nor_underflow() {
    assert_gives("layer_norm", &[1e30, -1e30], &[Value::Ints(&[2])], &[1.0, -1.0]);
    assert_gives("layer_norm", &[3e38, -3e38], &[Value::Ints(&[2])], &[1.0, -1.0]);
    assert_gives("layer_norm", &[3e38, 3e38], &[Value::Ints(&[2])], &[0.0, 0.0]);
    assert_gives("rms_norm", &[1e30, -1e30], &[Value::Ints(&[2])], &[1.0, -1.0]);
    assert_gives("std", &[1e20, -1e20, 3e20], &[], &[2e20]);
    assert_gives("std", &[1e-30, -1e-30, 3e-30], &[], &[2e-30]);
    assert_gives("mean", &[3e38, 3e38], &[], &[3e38]);
    assert_gives("vector_norm", &[3e-25, 4e-25], &[], &[5e-25]);
    assert_gives("vector_norm", &[3e25, 4e25], &[], &[5e25]);
    assert_gives("vector_norm", &[3.0, 4.0], &[Value::Float(300.0)], &[4.0]);
    assert_gives("vector_norm", &[0.0, 0.0], &[], &[0.0]);
}

#[test]
fn a_float_saturates_on_its_way_to_an_integer() {
    for device in devices() {
        let floats = vector(&[f32::INFINITY, f32::NEG_INFINITY, 3e9, f32::NAN, -300.7], device);
        let to = |dtype| call("clone", &floats, &[Value::DType(dtype)]).remove(0);
        assert_eq!(to(DType::I32).to_vec::<i32>().unwrap(), [i32::MAX, i32::MIN, i32::MAX, 0, -300]);
        assert_eq!(to(DType::I64).to_vec::<i64>().unwrap(), [i64::MAX, i64::MIN, 3_000_000_000, 0, -300]);
        assert_eq!(to(DType::I8).to_vec::<i8>().unwrap(), [-1, 0, -1, 0, -44]);
    }
}

#[test]
fn any_byte_but_zero_is_true() {
    for device in devices() {
        let [bytes, others] = [[0u8, 1, 2, 255], [0, 2, 1, 4]].map(|bytes| vector(&bytes, device));
        let [a, b] =
            [&bytes, &others].map(|bytes| Value::Tensor(View::new(device, bytes.view().data, DType::Bool, &[4], &[1])));
        let run = |op, args: &[Value<'_>]| {
            // SAFETY: both views are of live tensors.
            unsafe { gemcut::host::call(gemcut::host::op(op).unwrap(), device, args) }.unwrap()
        };
        assert_eq!(run("clone", &[a, Value::DType(DType::F32)])[0].to_vec::<f32>().unwrap(), [0.0, 1.0, 1.0, 1.0]);
        assert_eq!(run("cumsum", &[a, Value::Int(0)])[0].to_vec::<i64>().unwrap(), [0, 1, 2, 3]);
        assert_eq!(run("eq", &[a, b])[0].to_vec::<bool>().unwrap(), [true; 4]);
        for op in ["bitwise_and", "mul"] {
            assert_eq!(run(op, &[a, b])[0].to_vec::<bool>().unwrap(), [false, true, true, true], "{op} on {device}");
        }
    }
}

/// Terms that fall far below the rounding of their sum, as sorted probabilities do, with zeros among them.
fn probabilities(shape: &[usize], dim: usize) -> Case {
    let length = shape[dim] as f64;
    let input = Input::new(DType::F32, shape).filled(move |draw| {
        let term = (-20.0 * draw.index[dim] as f64 / length).exp() * draw.uniform().abs();
        if draw.index[dim] % 3 == 2 { 0.0 } else { term }
    });
    Case::new("probabilities").tensor(input).value(Value::Int(dim as i64))
}

#[test]
fn a_running_sum_never_falls() {
    let shapes = [([4, 9001], 1, "scan_rows"), ([3001, 8], 0, "scan_columns")];
    for (device, (shape, dim, kernel)) in devices().flat_map(|device| shapes.map(|shape| (device, shape))) {
        for splits in [1, 16] {
            let case = probabilities(&shape, dim).pin(kernel, "SPLITS", splits).pin(kernel, "BLOCK", 128);
            let test = Test { op: gemcut::host::op("cumsum").unwrap(), case, forced: Vec::new() };
            let mut stage = Stage::new(&test, device).unwrap();
            stage.load().unwrap();
            let plan = stage.plan(&[]).unwrap();
            let sums = gemcut_conformance::outputs_of(&mut stage, &plan).unwrap().remove(0);
            for (line, index) in (0..shape[1 - dim]).flat_map(|line| (1..shape[dim]).map(move |index| (line, index))) {
                let at = |index| sums.at(&if dim == 1 { [line, index] } else { [index, line] }).to_f64();
                let holds = at(index) >= at(index - 1);
                assert!(holds, "{kernel} in {splits} on {device}: {} after {} at {index}", at(index), at(index - 1));
            }
        }
    }
}

#[test]
fn neighbours_in_half_precision_are_ranked_before_rounding() {
    for device in devices() {
        let half = |values: &[f32], rows| {
            let values: Vec<_> = values.iter().copied().map(bf16::from_f32).collect();
            Tensor::from_slice(&values, &[rows, values.len() / rows], device).unwrap()
        };
        let nearest = |queries: &Tensor, points: &Tensor, p| {
            gemcut::knn(queries, points, 1, p).unwrap().1.to_vec::<i64>().unwrap()
        };
        assert_eq!(nearest(&half(&[0.0, 0.0], 1), &half(&[1.0, 0.0625, 1.0, 0.0], 2), 2.0), [1]);

        let draw = |rows, seed| gemcut::randn(&[rows, 96], &mut Generator::new(seed), DType::BF16, device).unwrap();
        let (queries, points) = (draw(16, 1), draw(300, 2));
        let [f64_queries, f64_points] =
            [&queries, &points].map(|x| call("clone", x, &[Value::DType(DType::F64)]).remove(0));
        for p in [1.0, 2.0] {
            assert_eq!(nearest(&queries, &points, p), nearest(&f64_queries, &f64_points, p), "p={p} on {device}");
        }
    }
}

/// Each count of `drawn` must be within five standard deviations of its share.
#[track_caller]
fn assert_frequencies(drawn: impl ExactSizeIterator<Item = i64>, shares: &[f64]) {
    let (total, mut counts) = (drawn.len() as f64, vec![0.0; shares.len()]);
    drawn.for_each(|outcome| counts[outcome as usize] += 1.0);
    let is_likely = |(count, share): (&f64, &f64)| (count - total * share).abs() <= 5.0 * (total * share).sqrt();
    assert!(counts.iter().zip(shares).all(is_likely), "{counts:?} of {total}");
}

/// The conformance cases hold every other device to the same draws.
#[test]
fn samples_follow_their_distributions() {
    const DRAWS: usize = 20_000;
    let (cpu, stream) = (Device::cpu().unwrap(), Value::Generator(Default::default()));
    let shares = [0.1, 0.0, 0.6, 0.3];
    let rows = Tensor::from_slice(&shares.map(|share| 7.0 * share as f32).repeat(DRAWS), &[DRAWS, 4], cpu).unwrap();
    let draw = |input, samples: usize, replacement: bool| -> Vec<i64> {
        call("multinomial", input, &[(samples as i64).into(), stream, replacement.into()])[0].to_vec().unwrap()
    };
    assert_frequencies(draw(&rows, 3, true).into_iter(), &shares);
    let second_after =
        |first: usize, second: usize| if first == second { 0.0 } else { shares[second] / (1.0 - shares[first]) };
    let pairs: Vec<_> = (0..16).map(|pair| shares[pair / 4] * second_after(pair / 4, pair % 4)).collect();
    assert_frequencies(draw(&rows, 2, false).chunks(2).map(|pair| 4 * pair[0] + pair[1]), &pairs);

    let mut weights = vec![gemcut::f16::ZERO; 50_000];
    weights[31_337] = gemcut::f16::ONE;
    assert!(draw(&vector(&weights, cpu), DRAWS, true).iter().all(|&category| category == 31_337));

    // A remainder of 64 bits would give the first third of this range twice its share.
    let args = [Value::Ints(&[DRAWS as i64]), i64::MIN.into(), (1 << 62).into(), stream];
    // SAFETY: there are no tensors.
    let integers = unsafe { gemcut::host::call(gemcut::host::op("randint").unwrap(), cpu, &args) }.unwrap();
    assert_frequencies(
        integers[0].to_vec::<i64>().unwrap().into_iter().map(|value| (value >> 62) + 2),
        &[1.0 / 3.0; 3],
    );
}

#[test]
fn knn_keeps_to_its_workspace() {
    let sizes = [[4096, 1_000_000, 768, 10], [4096, 131_072, 2048, 10], [1, 1_000_000, 768, 1_000_000]];
    let sizes = sizes.into_iter().chain([1000, 1024, 2000, 100_000, 1_000_000].map(|k| [10_000, 4_000_000, 128, k]));
    for ([m, n, features, k], name) in sizes.flat_map(|sizes| ["cpu", "sim:0"].map(|name| (sizes, name))) {
        let (device, shapes, strides) =
            (Device::named(name).unwrap(), [[m, features], [n, features]], [features as isize, 1]);
        let nowhere = std::ptr::without_provenance_mut(256);
        for (dtype, p, metric) in [(DType::F16, 3.0, 0), (DType::F32, 2.0, 0), (DType::F64, 2.0, 1)] {
            let [queries, points] =
                shapes.each_ref().map(|shape| Value::Tensor(View::new(device, nowhere, dtype, shape, &strides)));
            let args = [queries, points, Value::Int(k as i64), Value::Float(p), Value::Int(metric)];
            let workspace = gemcut::host::op("knn").unwrap().explain(device, &args).unwrap().workspace;
            assert!(
                workspace <= 520 << 20,
                "{} MiB for {:?} in {dtype} on {name}",
                workspace >> 20,
                [m, n, features, k]
            );
        }
    }
}
