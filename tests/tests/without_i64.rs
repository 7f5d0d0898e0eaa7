//! A device that claims no i64 runs it all the same, exactly, and with no 64-bit access to its memory.

use std::sync::LazyLock;

use gemcut::extend::{Backend, Memory, Override, Planner, register_backend};
use gemcut::host::Value;
use gemcut::{DType, Device, DeviceInfo, Element, Error, Result, Tensor};
use gemcut_simulator::Simulator;

const BIG: i64 = 1 << 40;

/// Copies a pair of i32 as one i64, which the device cannot do.
fn plan_64_bit_copy(planner: &mut Planner<'_>) -> Result<()> {
    let mut kernel = planner.kernel("pair", &["GC_KERNEL(pair) { *(i64*)p.out = *(const i64*)p.input; }"]);
    kernel.reads("input", DType::I32, Memory::Input(0)).writes("out", DType::I32, Memory::Output(0));
    // SAFETY: it runs only on the simulator, which stops it before any stray access.
    unsafe { planner.launch(kernel, 1, 1) }
}

static DEVICE: LazyLock<Device> = LazyLock::new(|| {
    let mut info = DeviceInfo::new("32-bit chip", "words");
    info.dtypes.retain(|dtype| dtype.size() < 8);
    (info.warp_size, info.memory) = (16, 1 << 30);
    let backend = Backend::new("words", Simulator::new(vec![info]))
        .with_override(Override::new("neg", "vendor's neg", |_| Err(Error::device("the override was asked"))))
        .with_override(Override::new("abs", "64-bit copy", plan_64_bit_copy));
    register_backend(backend).unwrap();
    Device::named("words:0").unwrap()
});

fn tensor<T: Element>(values: &[T], shape: &[usize]) -> Tensor {
    Tensor::from_slice(values, shape, *DEVICE).unwrap()
}

fn vector<T: Element>(values: &[T]) -> Tensor {
    tensor(values, &[values.len()])
}

fn arg(tensor: &Tensor) -> Value<'_> {
    Value::Tensor(tensor.view())
}

fn call(op: &str, args: &[Value<'_>]) -> Result<Vec<Tensor>> {
    // SAFETY: every view is of a live tensor.
    unsafe { gemcut::host::call(gemcut::host::op(op)?, *DEVICE, args) }
}

#[track_caller]
fn assert_gives(op: &str, args: &[Value<'_>], expected: &[&[i64]]) {
    let outputs = call(op, args).unwrap();
    assert_eq!(outputs.iter().map(|output| output.to_vec::<i64>().unwrap()).collect::<Vec<_>>(), expected, "{op}");
}

#[test]
fn it_runs_i64_without_claiming_it() {
    let info = DEVICE.info();
    assert!(info.runs(DType::I64) && !info.dtypes.contains(&DType::I64) && !info.runs(DType::F64));
    let mut without_compiler = info.clone();
    without_compiler.runs_portable_kernels = false;
    assert!(!without_compiler.runs(DType::I64));
}

#[test]
fn arithmetic_does_not_wrap_at_32_bits() {
    let values = vector(&[1 << 30, BIG, -BIG - 1]);
    assert_gives("mul", &[arg(&values), Value::Int(4)], &[&[1 << 32, 4 * BIG, -4 * BIG - 4]]);
    assert_gives("add", &[arg(&values), Value::Int(BIG)], &[&[BIG + (1 << 30), 2 * BIG, -1]]);
    let range = [Value::Int(BIG), Value::Int(BIG + 3), Value::Int(1), Value::DType(DType::I64)];
    assert_gives("arange", &range, &[&[BIG, BIG + 1, BIG + 2]]);

    let small = vector(&[1i32 << 30; 3]);
    assert_gives("sum", &[arg(&small)], &[&[3 << 30]]);
    assert_gives("cumsum", &[arg(&small), Value::Int(0)], &[&[1 << 30, 2 << 30, 3 << 30]]);
}

#[test]
fn both_words_decide_the_order() {
    let values = vector(&[5, BIG + 1, -BIG + 9, 1 << 31]);
    assert_gives("argmax", &[arg(&values)], &[&[1]]);
    assert_gives("sort", &[arg(&values)], &[&[-BIG + 9, 5, 1 << 31, BIG + 1], &[2, 0, 3, 1]]);
}

#[test]
fn an_index_is_checked_in_full() {
    let table = tensor(&[1, 2, BIG, -BIG], &[2, 2]);
    assert_gives("embedding", &[arg(&table), arg(&vector(&[1i64, 0]))], &[&[BIG, -BIG, 1, 2]]);
    let error = call("embedding", &[arg(&table), arg(&vector(&[(1i64 << 32) + 1, 0]))]).unwrap_err();
    assert!(error.to_string().contains("4294967297"), "{error}");
}

#[test]
fn an_override_sees_only_claimed_dtypes() {
    let error = call("neg", &[arg(&vector(&[1i32]))]).unwrap_err();
    assert!(error.to_string().contains("the override was asked"), "{error}");

    let big = vector(&[BIG]);
    assert_gives("neg", &[arg(&big)], &[&[-BIG]]);
    let explanation = gemcut::host::op("neg").unwrap().explain(*DEVICE, &[arg(&big)]).unwrap();
    assert_eq!(explanation.declined, [("vendor's neg".into(), "the device does not claim i64".into())]);
}

#[test]
fn the_simulator_refuses_a_64_bit_access() {
    let error = call("abs", &[arg(&vector(&[1i32, 2]))]).unwrap_err();
    assert!(error.to_string().contains("reads a 64-bit element, but the device has neither i64 nor f64"), "{error}");
}
