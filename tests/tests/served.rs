//! Which of PyTorch's calls each device serves by default.

use gemcut::host::{Value, View};
use gemcut::{DType, Device, DeviceInfo, ErrorKind};
use gemcut_aten::{AtenCall, Decision, Decline, Defaults, Scratch, overloads};
use gemcut_runtime::registry;

fn imaginary(backend: &str, architecture: &str) -> Device {
    let mut info = DeviceInfo::new("imaginary", architecture);
    (info.units, info.warp_size, info.runs_portable_kernels) = (132, 32, true);
    registry::imaginary_device(backend, info).unwrap()
}

/// A row-major tensor that is never read.
fn tensor(device: Device, dtype: DType, shape: &[usize]) -> Value<'static> {
    let strides: Vec<_> = (1..=shape.len()).map(|dim| shape[dim..].iter().product::<usize>() as isize).collect();
    Value::Tensor(View::new(
        device,
        std::ptr::without_provenance_mut(256),
        dtype,
        shape.to_vec().leak(),
        strides.leak(),
    ))
}

#[derive(Debug, PartialEq)]
enum Outcome {
    Served,
    ByOverride,
    Left,
    Declined(Decline),
    Failed(String),
}
use Outcome::*;

fn outcome(device: Device, overload: &str, args: &[Value<'_>]) -> Outcome {
    let call = AtenCall {
        args,
        list: &[],
        text: None,
        memory_format: None,
        written: &[],
        device,
        on_gpu: device.backend() != "cpu",
        on_own_device: false,
        in_graph: false,
        with_gradient: false,
        spans_storage: true,
        default_dtype: DType::F32,
        setting: &|_| false,
    };
    let position = overloads().iter().position(|known| known.is_aten && known.name == overload).unwrap();
    let op = match (overloads()[position].adapt)(&call, &mut Scratch::default()) {
        Ok(adapted) => adapted.op,
        Err(decline) => return Declined(decline),
    };
    match Defaults::of(device).unwrap().of_overload(position, op).decide(&call) {
        Ok(Decision::Serve) => Served,
        Ok(Decision::ServeByOverride) => ByOverride,
        Ok(Decision::Leave(_)) => Left,
        Err(error) => Failed(error.to_string()),
    }
}

fn euclidean(device: Device, dtype: DType, [m, n, k]: [usize; 3]) -> Outcome {
    outcome(device, "_euclidean_dist", &[tensor(device, dtype, &[m, k]), tensor(device, dtype, &[n, k])])
}

fn sort(device: Device, dtype: DType, shape: &[usize]) -> Outcome {
    outcome(device, "sort", &[tensor(device, dtype, shape), Value::Int(-1), Value::Bool(false)])
}

fn topk(device: Device, shape: &[usize], k: i64) -> Outcome {
    let input = tensor(device, DType::F32, shape);
    outcome(device, "topk", &[input, Value::Int(k), Value::Int(-1), Value::Bool(true), Value::Bool(true)])
}

#[test]
fn nvidia_serves_what_was_measured_on_sm_90() {
    for architecture in ["sm_75", "sm_80", "sm_90", "sm_130"] {
        let gpu = imaginary("nvidia", architecture);
        let f32s = |shape: &[usize]| tensor(gpu, DType::F32, shape);
        assert_eq!(outcome(gpu, "neg", &[f32s(&[3])]), Served);
        assert_eq!(outcome(gpu, "mm", &[f32s(&[3, 4]), f32s(&[4, 5])]), ByOverride);
        assert_eq!(outcome(gpu, "mm", &[f32s(&[3, 0]), f32s(&[0, 5])]), Left);
        assert_eq!(outcome(gpu, "mv", &[f32s(&[3, 4]), f32s(&[4])]), Left);
        assert_eq!([DType::F32, DType::F64].map(|dtype| sort(gpu, dtype, &[1 << 24])), [Served, Left]);
        let pool = |size: &[i64]| outcome(gpu, "max_pool2d", &[f32s(&[2, 3, 9, 9]), Value::Ints(size)]);
        assert_eq!([&[5][..], &[6], &[3, 8], &[3, 9]].map(pool), [Served, Left, Served, Left]);
        assert_eq!([128, 129].map(|k| topk(gpu, &[100, 4096], k)), [Served, Left]);
        let cumsum = |length| outcome(gpu, "cumsum", &[f32s(&[length]), Value::Int(0), Value::None]);
        assert_eq!([1 << 23, (1 << 23) + 1].map(cumsum), [Served, Left]);
        let index_add = |dtype, [length, columns]: [usize; 2]| {
            let [input, source] = [1000, length].map(|rows| tensor(gpu, dtype, &[rows, columns]));
            outcome(
                gpu,
                "index_add",
                &[input, Value::Int(0), tensor(gpu, DType::I64, &[length]), source, Value::Int(1)],
            )
        };
        let sizes = [[1024, 8], [1025, 8], [1025, 256], [4_000_000, 16]];
        assert_eq!(sizes.map(|size| index_add(DType::F32, size)), [Served, Left, Served, Served]);
        assert_eq!(index_add(DType::BF16, [1025, 8]), Served);
        assert_eq!([8, 9].map(|k| euclidean(gpu, DType::F64, [4096, 4096, k])), [Served, Left]);
        let on_tensor_cores = || if architecture == "sm_75" { Left } else { Served };
        assert_eq!(
            [128, 129, 8192].map(|k| euclidean(gpu, DType::F32, [4096, 4096, k])),
            [Served, on_tensor_cores(), on_tensor_cores()]
        );
        assert_eq!(euclidean(gpu, DType::F32, [1, 500_000, 768]), on_tensor_cores());
    }
}

#[test]
fn the_cpu_serves_distances_and_long_rows() {
    let cpu = Device::cpu().unwrap();
    assert_eq!(outcome(cpu, "neg", &[tensor(cpu, DType::F32, &[3])]), Left);
    assert_eq!([8, 9].map(|k| euclidean(cpu, DType::F32, [4096, 4096, k])), [Served, Left]);
    assert_eq!([1000, 999].map(|length| sort(cpu, DType::F32, &[100, length])), [Served, Left]);
    assert_eq!(sort(cpu, DType::F64, &[100, 1000]), Left);
    assert_eq!([64, 65].map(|k| topk(cpu, &[100, 1000], k)), [Served, Left]);
}

#[test]
fn a_chip_that_nobody_has_measured_serves_nothing() {
    for device in [imaginary("amd", "gfx942"), imaginary("amd", "gfx1100"), Device::named("sim:0").unwrap()] {
        let defaults = Defaults::of(device).unwrap();
        for (position, overload) in overloads().iter().enumerate().filter(|(_, overload)| overload.overrides_aten()) {
            let reason = defaults.never(position).unwrap_or_else(|| panic!("{device} serves {}", overload.name));
            assert!(reason.contains(&device.info().architecture), "{reason}");
        }
    }
}

#[test]
fn a_users_rules_come_first_and_their_mistakes_have_a_line() {
    let folder = tempfile::tempdir().unwrap();
    let load = |rules: &str| {
        let file = folder.path().join("mine.yaml");
        std::fs::write(&file, format!("version: 1\narch: [gfx90a, sm_89]\nserve:\n  ops:\n    {rules}\n")).unwrap();
        gemcut::load_heuristics(file)
    };
    let error = load("sort: LENGHT < 9").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Heuristics);
    assert!(
        error.to_string().contains("mine.yaml:5:11: unknown name \"LENGHT\" (did you mean \"LENGTH\"?)"),
        "{error}"
    );

    load("sort: [{when: LENGTH < 100, then: 10 / (LENGTH - 1) > 0}]").unwrap();
    let (amd, nvidia) = (imaginary("amd", "gfx90a"), imaginary("nvidia", "sm_89"));
    assert_eq!([5, 50, 500].map(|length| sort(amd, DType::F32, &[length])), [Served, Left, Left]);
    assert_eq!([5, 50, 500].map(|length| sort(nvidia, DType::F32, &[length])), [Served, Left, Served]);
    assert!(
        matches!(sort(amd, DType::F32, &[1]), Failed(message) if message.ends_with("mine.yaml:5:12: division by zero"))
    );
}

#[test]
fn a_call_that_no_override_takes_compiles_nothing() {
    // This device has no driver, so a compile or a load would fail.
    let gpu = imaginary("amd", "gfx942");
    let args = [tensor(gpu, DType::F32, &[3, 4]), tensor(gpu, DType::F32, &[4, 5])];
    assert!(gemcut::host::op("mm").unwrap().plan_override_into(gpu, &args, &[]).unwrap().is_none());

    let cpu = Device::cpu().unwrap();
    let args = [tensor(cpu, DType::F32, &[3, 4]), tensor(cpu, DType::F32, &[4, 5])];
    assert!(gemcut::host::op("mm").unwrap().plan_override_into(cpu, &args, &[]).unwrap().is_some());
}

#[test]
fn a_decline_says_whether_pytorch_would_raise() {
    let cpu = Device::cpu().unwrap();
    let [bools, integers] = [DType::Bool, DType::I32].map(|dtype| tensor(cpu, dtype, &[3]));
    assert!(matches!(outcome(cpu, "sub.Tensor", &[bools, bools, Value::Int(1)]), Declined(Decline::Invalid(_))));
    assert!(matches!(outcome(cpu, "fmod.Tensor", &[integers, integers]), Declined(Decline::Unsupported(_))));
}

#[test]
fn the_table_of_aten_names_agrees_with_the_registry() {
    gemcut_aten::register_stream_ops().unwrap();
    for overload in overloads() {
        for op in &overload.ops {
            assert_eq!(gemcut::host::op(op).unwrap().schema().family, overload.family, "{}", overload.name);
        }
    }
}
