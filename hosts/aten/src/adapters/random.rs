//! The random adapters. The `gemcut` device has Gemcut's stream. Elsewhere we serve a call only where we reproduce
//! PyTorch's.

use gemcut_runtime::{DType, Philox, Value, View};

use super::common::{fits, layout_of};
use crate::call::Decline::{self, Invalid, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, MemoryFormat, Scratch, Setting};

/// PyTorch's block size, which is part of its stream's definition.
const BLOCK: usize = 256;
/// The bounds of `rand`, and also the mean and the standard deviation of `randn`.
const STANDARD: [f64; 2] = [0.0, 1.0];

/// The host fills it in.
fn generator() -> Value<'static> {
    Value::Generator(Philox::default())
}

/// A call of the op that draws from Gemcut's stream.
fn on_own_stream<'a>(args: &[Value<'a>]) -> Adaptation<'a> {
    Ok(Adapted { op: 1, ..Adapted::new(args) })
}

fn size_of<'a>(view: &View<'_>, scratch: &'a mut Scratch) -> &'a [i64] {
    scratch.ints.extend(view.shape.iter().map(|&size| size as i64));
    &scratch.ints
}

fn require_known_stream(call: &AtenCall<'_>, dtype: DType) -> Result<(), Decline> {
    if !call.on_gpu || call.device.info().resident_threads == 0 {
        return Err(Unsupported("PyTorch's random stream is reproduced only on NVIDIA GPUs"));
    }
    if !matches!(dtype, DType::F32 | DType::F16 | DType::BF16) {
        return Err(Unsupported("PyTorch's random stream is reproduced only in f32, f16 and bf16"));
    }
    Ok(())
}

/// The threads that PyTorch would launch.
fn threads(call: &AtenCall<'_>, count: usize, dtype: DType) -> Result<Value<'static>, Decline> {
    require_known_stream(call, dtype)?;
    let info = call.device.info();
    if count == 0 || count > i32::MAX as usize / dtype.size() {
        return Err(Unsupported("the tensor is empty, or so large that PyTorch draws it in parts"));
    }
    Ok(Value::Int((BLOCK * count.div_ceil(BLOCK).min(info.units * (info.resident_threads / BLOCK))) as i64))
}

fn drawn<'a>(call: &AtenCall<'a>, size: &'a [i64], dtype: DType, numbers: [f64; 2]) -> Adaptation<'a> {
    let [first, second] = numbers.map(Value::Float);
    if call.on_own_device {
        return on_own_stream(&[Value::Ints(size), first, second, generator(), Value::DType(dtype)]);
    }
    let count = size.iter().fold(1usize, |count, &size| count.saturating_mul(size as usize));
    let threads = threads(call, count, dtype)?;
    Ok(Adapted::new(&[Value::Ints(size), Value::DType(dtype), threads, first, second, generator()]))
}

pub(crate) fn sized<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    match call.args[0] {
        Value::Ints(size) => drawn(call, size, call.dtype().unwrap_or(call.default_dtype), STANDARD),
        _ => Err(Unsupported("the size is missing")),
    }
}

pub(crate) fn like<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    let like = call.tensor(0)?;
    let mut dims = like.shape.iter().zip(like.strides).rev();
    let steps = dims.try_fold(1, |step, (&size, &stride)| (stride == step).then(|| step.wrapping_mul(size as isize)));
    match (call.memory_format, steps.is_some() || call.on_own_device) {
        (Some(MemoryFormat::Contiguous), _) | (None | Some(MemoryFormat::Preserve), true) => {
            drawn(call, size_of(&like, scratch), call.dtype().unwrap_or(like.dtype), STANDARD)
        }
        _ => Err(Unsupported("the result may not be row-major, so it is left to come back as `uniform_` or `normal_`")),
    }
}

/// PyTorch fills a dense tensor in the order of its memory, so it is passed as a vector.
fn in_place<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch, numbers: [f64; 2]) -> Adaptation<'a> {
    let mut out = call.tensor(0)?;
    if call.on_own_device {
        return drawn(call, size_of(&out, scratch), out.dtype, numbers);
    }
    require_known_stream(call, out.dtype)?;
    let layout = layout_of(&out)?;
    if !layout.is_dense() {
        return Err(Unsupported("the tensor is not dense"));
    }
    let count = layout.numel();
    scratch.shape.push(count);
    scratch.ints.push(count as i64);
    (out.shape, out.strides) = (&scratch.shape, &[1]);
    Ok(Adapted { into: [out].into_iter().collect(), ..drawn(call, &scratch.ints, out.dtype, numbers)? })
}

pub(crate) fn normal<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    match *call.args {
        [_, Value::Float(mean), Value::Float(std @ 0.0..), _] => in_place(call, scratch, [mean, std]),
        _ => Err(Invalid("the standard deviation is negative")),
    }
}

pub(crate) fn uniform<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    let dtype = call.tensor(0)?.dtype;
    let is_held = |number: f64| number.is_finite() && fits(number.into(), dtype);
    match *call.args {
        [_, Value::Float(from), Value::Float(to), _]
            if from <= to && [from, to, to - from].into_iter().all(is_held) =>
        {
            in_place(call, scratch, [from, to])
        }
        _ => Err(Unsupported("the bounds are out of order, or outside the range of the dtype")),
    }
}

pub(crate) fn dropout<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    if call.on_own_device {
        let p = if matches!(call.args[2], Value::Bool(false)) { Value::Float(0.0) } else { call.args[1] };
        return on_own_stream(&[call.args[0], p, generator()]);
    }
    let threads = threads(call, call.numel(), call.tensor(0)?.dtype)?;
    if call.tensor(0)?.dtype != DType::F32 && (call.setting)(Setting::NewerThanTested) {
        return Err(Unsupported("in half precision, PyTorch's later releases may advance the generator differently"));
    }
    match *call.args {
        [input, p, Value::None | Value::Bool(true)] if call.numel().is_multiple_of(4) => {
            Ok(Adapted::new(&[input, p, threads, generator()]))
        }
        _ => Err(Unsupported("it is not training, or the elements are not a multiple of 4")),
    }
}

/// Without a `p`, the first tensor holds the probabilities.
pub(crate) fn bernoulli<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    let out = call.written.first().copied().map_or_else(|| call.tensor(0), Ok)?;
    let p = match *call.args {
        [_, Value::Float(p), _] if !(0.0..=1.0).contains(&p) => return Err(Invalid("`p` is not from 0 to 1")),
        [_, p, _] => p,
        _ => call.args[0],
    };
    let size = size_of(&call.tensor(0)?, scratch);
    Ok(Adapted::new(&[Value::Ints(size), p, generator(), Value::DType(out.dtype)]))
}

pub(crate) fn exponential<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    let out = call.tensor(0)?;
    Ok(Adapted::new(&[Value::Ints(size_of(&out, scratch)), call.args[1], generator(), Value::DType(out.dtype)]))
}

pub(crate) fn multinomial<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    Ok(Adapted::new(&[call.args[0], call.args[1], generator(), call.args[2]]))
}

/// With no upper bound, `random_` reaches the end of the run of integers that the dtype holds.
pub(crate) fn integers<'a>(call: &AtenCall<'a>, scratch: &'a mut Scratch) -> Adaptation<'a> {
    let out = call.tensor(0)?;
    let end = Value::Int(match out.dtype {
        dtype if dtype.is_float() => (2.0 / dtype.epsilon()) as i64 + 1,
        DType::Bool => 2,
        DType::U8 => 256,
        DType::I64 => i64::MAX,
        dtype => 1 << (8 * dtype.size() - 1),
    });
    let [low, high] = match *call.args {
        [_, low, Value::None, _] => [low, end],
        [_, low, high, _] => [low, high],
        [_, high, _] => [Value::Int(0), high],
        _ => [Value::Int(0), end],
    };
    Ok(Adapted::new(&[Value::Ints(size_of(&out, scratch)), low, high, generator(), Value::DType(out.dtype)]))
}
