//! The random overloads. We serve them only where we reproduce PyTorch's stream.

use gemcut_runtime::{DType, Philox, Value};

use super::pointwise::fits;
use crate::overload::{Adapted, AtenCall, Decline, Forms, MemoryFormat, Scratch, layout_of};

pub(super) fn forms() -> Vec<Forms> {
    let all = [
        Forms::new("rand rand.generator", &["aten_uniform"], sized),
        Forms::new("randn randn.generator", &["aten_normal"], sized),
        Forms::new("rand_like", &["aten_uniform"], like),
        Forms::new("randn_like", &["aten_normal"], like),
        Forms::new("uniform_", &["aten_uniform"], uniform),
        Forms::new("normal_", &["aten_normal"], normal),
        Forms::new("native_dropout", &["aten_dropout"], dropout),
    ];
    all.into()
}

/// PyTorch's block size, which is part of its stream's definition.
const BLOCK: usize = 256;
/// The bounds of `rand`, and also the mean and the standard deviation of `randn`.
const STANDARD: [f64; 2] = [0.0, 1.0];

fn require_known_stream(call: &AtenCall<'_>, dtype: DType) -> Result<(), Decline> {
    if !call.on_gpu || call.device.info().resident_threads == 0 {
        return Err("PyTorch's random stream is reproduced only on NVIDIA GPUs");
    }
    if !matches!(dtype, DType::F32 | DType::F16 | DType::BF16) {
        return Err("PyTorch's random stream is reproduced only in f32, f16 and bf16");
    }
    Ok(())
}

/// The threads that PyTorch would launch.
fn threads(call: &AtenCall<'_>, count: usize, dtype: DType) -> Result<Value<'static>, Decline> {
    require_known_stream(call, dtype)?;
    let info = call.device.info();
    if count == 0 || count > i32::MAX as usize / dtype.size() {
        return Err("the tensor is empty, or so large that PyTorch draws it in parts");
    }
    Ok(Value::Int((BLOCK * count.div_ceil(BLOCK).min(info.units * (info.resident_threads / BLOCK))) as i64))
}

fn drawn<'a>(call: &AtenCall<'a>, size: &'a [i64], dtype: DType, numbers: [f64; 2]) -> Result<Adapted<'a>, Decline> {
    let count = size.iter().fold(1usize, |count, &size| count.saturating_mul(size as usize));
    let (threads, [first, second]) = (threads(call, count, dtype)?, numbers.map(Value::Float));
    let generator = Value::Generator(Philox::default());
    Ok(Adapted::new(&[Value::Ints(size), Value::DType(dtype), threads, first, second, generator]))
}

fn sized<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    match call.args[0] {
        Value::Ints(size) => drawn(call, size, call.dtype().unwrap_or(call.default_dtype), STANDARD),
        _ => Err("the size is missing"),
    }
}

fn like<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let like = call.tensor(0)?;
    let mut dims = like.shape.iter().zip(like.strides).rev();
    let steps = dims.try_fold(1, |step, (&size, &stride)| (stride == step).then(|| step.wrapping_mul(size as isize)));
    match (call.memory_format, steps) {
        (Some(MemoryFormat::Contiguous), _) | (None | Some(MemoryFormat::Preserve), Some(_)) => {
            scratch.ints.extend(like.shape.iter().map(|&size| size as i64));
            drawn(call, &scratch.ints, call.dtype().unwrap_or(like.dtype), STANDARD)
        }
        _ => Err("the result may not be row-major, so it is left to come back as `uniform_` or `normal_`"),
    }
}

/// PyTorch fills a dense tensor in the order of its memory, so it is passed as a vector.
fn in_place<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch, numbers: [f64; 2]) -> Result<Adapted<'a>, Decline> {
    let mut out = call.tensor(0)?;
    require_known_stream(call, out.dtype)?;
    let count = Some(layout_of(&out)?).filter(|layout| layout.is_dense()).ok_or("the tensor is not dense")?.numel();
    scratch.shape.push(count);
    scratch.ints.push(count as i64);
    (out.shape, out.strides) = (&scratch.shape, &[1]);
    Ok(Adapted { into: Some(out), ..drawn(call, &scratch.ints, out.dtype, numbers)? })
}

fn normal<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    match *call.args {
        [_, Value::Float(mean), Value::Float(std @ 0.0..), _] => in_place(call, scratch, [mean, std]),
        _ => Err("the standard deviation is negative"),
    }
}

fn uniform<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let dtype = call.tensor(0)?.dtype;
    let is_held = |number: f64| number.is_finite() && fits(number.into(), dtype);
    match *call.args {
        [_, Value::Float(from), Value::Float(to), _]
            if from <= to && [from, to, to - from].into_iter().all(is_held) =>
        {
            in_place(call, scratch, [from, to])
        }
        _ => Err("the bounds are out of order, or outside the range of the dtype"),
    }
}

fn dropout<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Result<Adapted<'a>, Decline> {
    let threads = threads(call, call.largest(), call.tensor(0)?.dtype)?;
    if call.tensor(0)?.dtype != DType::F32 && (call.setting)(crate::overload::Setting::NewerThanTested) {
        return Err("in half precision, PyTorch's later releases may advance the generator differently");
    }
    match *call.args {
        [input, p, Value::None | Value::Bool(true)] if call.largest().is_multiple_of(4) => {
            Ok(Adapted::new(&[input, p, threads, Value::Generator(Philox::default())]))
        }
        _ => Err("it is not training, or the elements are not a multiple of 4"),
    }
}
