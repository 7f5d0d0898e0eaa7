//! The overloads by which `torch.randn` arrives. We serve them only where we reproduce PyTorch's stream.

use crate::aten::{Adapted, AtenCall, Decline, Forms, Scratch};
use gemcut_runtime::{DType, Layout, Philox, Value};

pub(super) fn forms() -> Vec<Forms> {
    vec![
        Forms::new("randn randn.generator", &["aten_normal"], randn).off_on_cpu(),
        Forms::new("normal_", &["aten_normal"], normal).off_on_cpu(),
    ]
}

/// PyTorch's block size, which is part of its stream's definition.
const BLOCK: usize = 256;

fn arguments<'a>(
    call: &AtenCall<'a>,
    size: &'a [i64],
    dtype: DType,
    [mean, std]: [f64; 2],
) -> Result<Adapted<'a>, Decline> {
    let info = call.device.info();
    if !call.on_gpu || info.resident_threads == 0 {
        return Err("PyTorch's random stream is reproduced only on NVIDIA GPUs");
    }
    if !matches!(dtype, DType::F32 | DType::F16 | DType::BF16) {
        return Err("PyTorch's random stream is reproduced only in f32, f16 and bf16");
    }
    let count = size.iter().fold(1usize, |count, &size| count.saturating_mul(size as usize));
    if count == 0 || count > i32::MAX as usize / dtype.size() {
        return Err("the tensor is empty, or so large that PyTorch draws it in parts");
    }
    let threads = BLOCK * count.div_ceil(BLOCK).min(info.units * (info.resident_threads / BLOCK));
    let fixed =
        [Value::Int(threads as i64), Value::Float(mean), Value::Float(std), Value::Generator(Philox::default())];
    Ok(Adapted::new(&[Value::Ints(size), Value::DType(dtype), fixed[0], fixed[1], fixed[2], fixed[3]]))
}

fn randn<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    match call.args[0] {
        Value::Ints(size) => arguments(call, size, call.dtype().unwrap_or(call.default_dtype), [0.0, 1.0]),
        _ => Err("the size is missing"),
    }
}

/// PyTorch fills a dense tensor in the order of its memory, so it is passed as a vector.
fn normal<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let &[Value::Tensor(mut out), Value::Float(mean), Value::Float(std @ 0.0..), _] = call.args else {
        return Err("the standard deviation is negative");
    };
    let layout = Layout::new("self", out.dtype, out.shape, out.strides).ok().filter(Layout::is_dense);
    let count = layout.ok_or("the tensor is not dense")?.numel();
    scratch.shape.push(count);
    scratch.ints.push(count as i64);
    (out.shape, out.strides) = (&scratch.shape, &[1]);
    Ok(Adapted { into: Some(out), ..arguments(call, &scratch.ints, out.dtype, [mean, std])? })
}
