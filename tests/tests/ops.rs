//! The typed API on inputs that break operator libraries, on the CPU, the simulator and any real accelerator.

use std::cell::Cell;
use std::panic::AssertUnwindSafe;
use std::sync::mpsc::{Sender, channel};

use gemcut::host::{Stream, Value, View};
use gemcut::{
    DType, Device, Element, ErrorKind, Generator, Tensor, bf16, cdist, cdist_backward, randn, select_scatter,
};

const INF: f64 = f64::INFINITY;

fn devices() -> Vec<Device> {
    Device::all().into_iter().filter(|device| !device.info().simulated || device.to_string() == "sim:0").collect()
}

fn tensor<T: Element>(values: &[T], shape: &[usize], device: Device) -> Tensor {
    Tensor::from_slice(values, shape, device).unwrap()
}

fn full(value: f32, shape: &[usize], device: Device) -> Tensor {
    tensor(&vec![value; shape.iter().product()], shape, device)
}

fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

fn gradients_of_sum(x1: &Tensor, x2: &Tensor, p: f64) -> (Vec<f32>, Vec<f32>) {
    let distances = cdist(x1, x2, p).unwrap();
    let ones = full(1.0, &[], x1.device()).expand(distances.shape()).unwrap();
    let (first, second) = cdist_backward(&ones, x1, x2, p, &distances).unwrap();
    assert_eq!((first.shape(), second.shape()), (x1.shape(), x2.shape()));
    (values(&first), values(&second))
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(actual.len(), expected.len());
    let far = actual.iter().zip(expected).find(|(a, b)| (*a - *b).abs() > tolerance || a.is_nan());
    assert_eq!(far, None);
}

#[test]
fn the_gradient_follows_p() {
    for device in devices() {
        let (x1, x2) = (tensor(&[3f32, 4.0], &[1, 2], device), full(0.0, &[1, 2], device));
        for (p, expected) in
            [(0.0, [0.0, 0.0]), (1.0, [1.0, 1.0]), (2.0, [0.6, 0.8]), (3.0, [0.44485, 0.79085]), (INF, [0.0, 1.0])]
        {
            let (first, second) = gradients_of_sum(&x1, &x2, p);
            assert_close(&first, &expected, 1e-5);
            assert_close(&second, &expected.map(|value| -value), 1e-5);
        }
    }
}

#[test]
fn points_far_from_the_origin_do_not_cancel() {
    for device in devices() {
        let apart = cdist(&full(100_000.0, &[30, 1], device), &full(100_001.0, &[30, 1], device), 2.0).unwrap();
        assert_eq!(values(&apart), [1.0; 900]);
        let x = tensor(&(0..90).map(|i| 100.0 + 0.37 * i as f32).collect::<Vec<_>>(), &[30, 3], device);
        assert!(values(&cdist(&x, &x, 2.0).unwrap()).iter().step_by(31).all(|&distance| distance == 0.0));
    }
}

#[test]
fn powers_neither_overflow_nor_underflow() {
    for device in devices() {
        for scale in [1e-30f32, 1e30] {
            let (x, origin) = (tensor(&[3.0 * scale, 4.0 * scale], &[1, 2], device), full(0.0, &[1, 2], device));
            for (p, expected) in [(2.0, 5.0), (10.0, 4.021_974), (1.5, 5.584_25), (300.5, 4.0)] {
                assert_close(&[values(&cdist(&x, &origin, p).unwrap())[0] / scale], &[expected], 4e-5);
            }
        }
    }
}

#[test]
fn the_gradient_is_finite_at_zero_distance() {
    for device in devices() {
        let (x1, x2) = (tensor(&[1f32, 2.0], &[1, 2], device), tensor(&[1f32, 2.0, 4.0, 6.0], &[2, 2], device));
        assert_close(&gradients_of_sum(&x1, &x2, 2.0).0, &[-0.6, -0.8], 1e-6);
        for p in [0.5, 1.0, 3.0, INF] {
            let (first, second) = gradients_of_sum(&x1, &x2, p);
            assert!(first.iter().all(|value| value.is_finite()) && second[..2] == [0.0, 0.0], "p={p} on {device}");
        }
    }
}

#[test]
fn half_precision_gradients_do_not_use_the_rounded_distance() {
    for device in devices() {
        let half = |values: [f32; 2]| tensor(&values.map(gemcut::f16::from_f32), &[1, 2], device);
        for (x1, x2, p, expected) in
            [([3.0, 3.0], [0.0, 5e-4], INF, [1.0, 0.0]), ([6e4, 6e4], [0.0; 2], 2.0, [0.707; 2])]
        {
            let (x1, x2, one) = (half(x1), half(x2), tensor(&[gemcut::f16::ONE], &[1, 1], device));
            let (gradient, _) = cdist_backward(&one, &x1, &x2, p, &cdist(&x1, &x2, p).unwrap()).unwrap();
            assert_close(
                &gradient.to_vec::<gemcut::f16>().unwrap().into_iter().map(f32::from).collect::<Vec<_>>(),
                &expected,
                1e-3,
            );
        }
    }
}

#[test]
fn a_nan_reaches_the_gradient() {
    for (device, p) in devices().into_iter().flat_map(|device| [1.0, 2.0, INF].map(|p| (device, p))) {
        assert!(
            gradients_of_sum(&tensor(&[f32::NAN, 1.0], &[1, 2], device), &full(1.0, &[1, 2], device), p).0[0].is_nan()
        );
    }
}

#[test]
fn batches_of_many_rows_pass_the_grid_limit() {
    for device in devices() {
        let (first, second) = gradients_of_sum(&full(1.0, &[4, 512, 2], device), &full(0.0, &[4, 512, 2], device), 1.0);
        assert_eq!((first, second), (vec![512.0; 4096], vec![-512.0; 4096]));
    }
}

#[test]
fn the_backward_pass_needs_no_buffer_of_differences() {
    for device in devices() {
        let x = full(0.0, &[], device).expand(&[64, 64, 16384]).unwrap();
        let distances = full(0.0, &[], device).expand(&[64, 64, 64]).unwrap();
        let (x, distances) = (Value::Tensor(x.view()), Value::Tensor(distances.view()));
        let plan = gemcut::host::op("cdist_backward")
            .unwrap()
            .plan(device, &[distances, x, x, Value::Float(2.0), distances])
            .unwrap();
        assert!(plan.workspace() <= 32 << 20, "{}", plan.workspace());
    }
}

#[test]
fn a_broadcast_batch_is_one_launch_with_no_copy() {
    let device = Device::named("sim:0").unwrap();
    let (x1, x2) = (full(0.0, &[2, 1, 3, 1, 20, 4], device), full(0.0, &[5, 1, 7, 30, 4], device));
    let plan =
        gemcut::host::op("cdist").unwrap().plan(device, &[Value::Tensor(x1.view()), Value::Tensor(x2.view())]).unwrap();
    assert_eq!(
        (plan.outputs()[0].shape(), plan.kernels().count(), plan.workspace()),
        (&[2, 5, 3, 7, 20, 30][..], 1, 0)
    );
}

#[test]
fn select_scatter_keeps_the_order_of_dimensions_and_converts_its_source() {
    for device in devices() {
        let transposed = tensor(&[0f32, 1.0, 2.0, 3.0, 4.0, 5.0], &[2, 3], device).transpose(0, 1).unwrap();
        let out = select_scatter(&transposed, &tensor(&[8f32, 9.0], &[2], device), 0, 1).unwrap();
        assert_eq!((values(&out), out.strides()), (vec![0.0, 3.0, 8.0, 9.0, 2.0, 5.0], &[1, 3][..]));

        let repeated = tensor(&[1f32, 2.0, 3.0], &[3], device).expand(&[2, 3]).unwrap();
        let out = select_scatter(&repeated, &full(7.0, &[2], device), -1, -1).unwrap();
        assert_eq!((values(&out), out.strides()), (vec![1.0, 2.0, 7.0, 1.0, 2.0, 7.0], &[3, 1][..]));

        let out =
            select_scatter(&tensor(&[0i64; 4], &[2, 2], device), &tensor(&[1.9f32, -2.9], &[2], device), 0, 1).unwrap();
        assert_eq!(out.to_vec::<i64>().unwrap(), [0, 0, 1, -2]);

        let out = select_scatter(&full(0.0, &[3], device), &tensor(&[bf16::from_f32(1.5)], &[], device), 0, 0).unwrap();
        assert_eq!(values(&out), [1.5, 0.0, 0.0]);
    }
}

#[test]
fn an_offset_past_32_bits_reaches_only_its_own_byte() {
    for device in ["cpu", "sim:0"].map(|name| Device::named(name).unwrap()) {
        // The pages that are never touched take no memory.
        let (mut bytes, mut seven) = (vec![0u8; (1 << 31) + 2], [7u8]);
        let rows = View::new(device, bytes.as_mut_ptr(), DType::U8, &[3, 1], &[1 << 30, 1]);
        let src = View::new(device, seven.as_mut_ptr(), DType::U8, &[1], &[1]);
        let args = [Value::Tensor(rows), Value::Tensor(src), Value::Int(0), Value::Int(2)];
        let plan = gemcut::host::op("select_scatter").unwrap().plan_into(device, &args, &[rows]).unwrap();
        // SAFETY: these are the planned tensors, in host memory, which both devices share.
        unsafe { plan.run(&args, &[rows.data], std::ptr::null_mut(), Stream::DEFAULT) }.unwrap();
        assert_eq!([0, 1 << 30, (1 << 31) - 1, 1 << 31, (1 << 31) + 1].map(|at| bytes[at]), [0, 0, 0, 7, 0]);
    }
}

fn normals(count: usize, generator: &mut Generator, device: Device) -> Vec<f32> {
    values(&randn(&[count], generator, DType::F32, device).unwrap())
}

#[test]
fn the_random_stream_depends_on_seed_and_offset_alone() {
    let on_cpu = normals(100_000, &mut Generator::new(5), Device::cpu().unwrap());
    for device in devices() {
        assert_close(&normals(100_000, &mut Generator::new(5), device), &on_cpu, 1e-5);
        assert_eq!(normals(15, &mut Generator::new(5), device), normals(16, &mut Generator::new(5), device)[..15]);
        assert_ne!(normals(4, &mut Generator::new(6), device), normals(4, &mut Generator::new(5), device));

        let mut generator = Generator::new(5);
        let (first, second) = (normals(1001, &mut generator, device), normals(1001, &mut generator, device));
        assert!(second.iter().all(|value| !first.contains(value)));
        assert_close(&second, &on_cpu[1004..2005], 1e-5);
        assert_eq!(generator, Generator::at(5, 502));
    }
}

#[test]
fn the_distribution_is_normal_into_the_tails() {
    const COUNT: usize = 1 << 25;
    let sample = normals(COUNT, &mut Generator::new(2026), Device::preferred().unwrap());
    let within_noise = |what: &str, total: f64, mean: f64, variance: f64| {
        let deviations = (total - mean * COUNT as f64) / (variance * COUNT as f64).sqrt();
        assert!(deviations.abs() < 4.0, "{what} is {deviations} standard deviations off");
    };
    for (power, mean, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)] {
        within_noise("a moment", sample.iter().map(|&x| f64::from(x).powi(power)).sum(), mean, variance);
    }
    for lag in 1..=4 {
        within_noise(
            "a correlation",
            sample.iter().zip(&sample[lag..]).map(|(&a, &b)| f64::from(a * b)).sum(),
            0.0,
            1.0,
        );
    }
    for (edge, beyond) in [
        (0.01, 0.496_010_6),
        (1.0, 0.158_655_25),
        (2.0, 0.022_750_13),
        (3.0, 1.349_898e-3),
        (4.0, 3.167_124e-5),
        (4.8, 7.933_28e-7),
    ] {
        for side in [1.0, -1.0] {
            within_noise(
                "a tail",
                sample.iter().filter(|&&x| x * side > edge).count() as f64,
                beyond,
                beyond * (1.0 - beyond),
            );
        }
    }
}

#[test]
fn a_dimension_of_one_may_have_any_stride() {
    for (device, stride) in devices().into_iter().flat_map(|device| [(device, isize::MIN), (device, isize::MAX)]) {
        let (x, strides) = (tensor(&[1f32, -2.0], &[1, 2], device), [stride, 1]);
        let view = Value::Tensor(View::new(device, x.view().data, DType::F32, x.shape(), &strides));
        // SAFETY: it reaches the elements of `x`.
        let sum = unsafe { gemcut::host::call(gemcut::host::op("add").unwrap(), device, &[view, view]) }.unwrap();
        assert_eq!(values(&sum[0]), [2.0, -4.0]);
    }
}

#[test]
fn bad_input_is_a_typed_error_that_names_the_cause() {
    let (cpu, sim) = (Device::cpu().unwrap(), Device::named("sim:0").unwrap());
    let x = full(0.0, &[2, 3], cpu);
    let mut generator = Generator::new(0);
    for (error, argument, text) in [
        (select_scatter(&x, &full(0.0, &[2], cpu), 0, 0), "src", "must have the slice's shape [3], got [2]"),
        (select_scatter(&x, &x, 5, 0), "dim", "must be from -2 to 1, got 5"),
        (cdist(&x, &full(0.0, &[2, 3], sim), 2.0), "x2", "must be on cpu with the rest of the call, but is on sim:0"),
        (cdist(&x, &x, -1.0), "p", "must be from 0 to infinity"),
        (randn(&[usize::MAX, 2], &mut generator, DType::F32, cpu), "size", "is too large"),
        (Tensor::from_slice(&[0f32; 5], &[2, 3], cpu), "shape", "needs 6 elements, but 5 were given"),
    ] {
        let error = error.unwrap_err();
        assert_eq!((error.kind(), error.argument()), (ErrorKind::InvalidArgument, Some(argument)), "{error}");
        assert!(error.to_string().contains(text), "{error}");
    }
    for device in devices() {
        assert_eq!(randn(&[1 << 44], &mut generator, DType::F32, device).unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
    assert_eq!(generator.offset(), 0);
    assert!(gemcut::host::op("cdsit").unwrap_err().to_string().contains("did you mean \"cdist\"?"));
    assert!(Device::named("nvida:0").unwrap_err().to_string().contains("did you mean \"nvidia\"?"));
    assert!(Device::named("sim:2").unwrap_err().to_string().contains("has sim:0, sim:1"));
    assert!(!Device::preferred().unwrap().info().simulated);
}

#[test]
fn ops_run_on_a_thread_whose_locals_are_being_destroyed() {
    fn sums_and_distances(device: Device) -> [Vec<f32>; 2] {
        let x = tensor(&[0f32, 0.0, 3.0, 4.0], &[2, 2], device);
        let sums = gemcut::call("add", device, [(&x).into(), (&x).into()]).unwrap();
        [values(&sums[0]), values(&cdist(&x, &x, 1.0).unwrap())]
    }
    struct AtExit(Device, Sender<Option<[Vec<f32>; 2]>>);
    impl Drop for AtExit {
        fn drop(&mut self) {
            self.1.send(std::panic::catch_unwind(AssertUnwindSafe(|| sums_and_distances(self.0))).ok()).unwrap();
        }
    }
    thread_local!(static AT_EXIT: Cell<Option<AtExit>> = const { Cell::new(None) });

    for device in devices() {
        let (sender, receiver) = channel();
        let work = move || {
            // Locals are destroyed last first, so this one outlives those that the ops make.
            AT_EXIT.set(Some(AtExit(device, sender)));
            sums_and_distances(device);
        };
        std::thread::spawn(work).join().unwrap();
        assert_eq!(receiver.recv().unwrap(), Some([vec![0.0, 0.0, 6.0, 8.0], vec![0.0, 7.0, 7.0, 0.0]]), "{device}");
    }
}
