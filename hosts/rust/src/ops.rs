//! The ops, typed.

use gemcut_runtime::{Philox, Value, registry};

use crate::host::run_into_new;
use crate::{DType, Device, Error, ErrorKind, Result, Tensor};

/// Runs an op whose tensors all come from [`Tensor::view`].
fn run<const N: usize>(name: &str, device: Device, args: &[Value<'_>]) -> Result<([Tensor; N], u64)> {
    // SAFETY: every caller in this file passes views of live tensors, which are never written.
    let (outputs, counters) = unsafe { run_into_new(registry::op(name)?, device, args) }?;
    let miscount = |_| Error::new(ErrorKind::Registration, format!("{name} does not have {N} outputs"));
    Ok((outputs.try_into().map_err(miscount)?, counters))
}

fn tensor(tensor: &Tensor) -> Value<'_> {
    Value::Tensor(tensor.view())
}

/// The p-norm distance between each row of `x1`, `[..., m, k]`, and each row of `x2`, `[..., n, k]`, as `[..., m, n]`.
///
/// `p` is from 0 to infinity, and the leading dimensions broadcast.
pub fn cdist(x1: &Tensor, x2: &Tensor, p: f64) -> Result<Tensor> {
    let ([distances], _) = run("cdist", x1.device(), &[tensor(x1), tensor(x2), Value::Float(p)])?;
    Ok(distances)
}

/// The gradients for `x1` and `x2`, each in its input's shape, given `distances` from [`cdist`] and their gradient.
pub fn cdist_backward(grad: &Tensor, x1: &Tensor, x2: &Tensor, p: f64, distances: &Tensor) -> Result<(Tensor, Tensor)> {
    let args = [tensor(grad), tensor(x1), tensor(x2), Value::Float(p), tensor(distances)];
    Ok(run::<2>("cdist_backward", grad.device(), &args)?.0.into())
}

/// A copy of `input` in which the slice at `index` along `dim` is `src`. Negative values count from the end.
pub fn select_scatter(input: &Tensor, src: &Tensor, dim: i64, index: i64) -> Result<Tensor> {
    let ([out], _) =
        run("select_scatter", input.device(), &[tensor(input), tensor(src), Value::Int(dim), Value::Int(index)])?;
    Ok(out)
}

/// Standard normal values. One generator state gives the same values on every device.
pub fn randn(size: &[usize], generator: &mut Generator, dtype: DType, device: Device) -> Result<Tensor> {
    let size: Vec<i64> = size.iter().map(|&size| size.try_into().unwrap_or(i64::MAX)).collect();
    let state = Philox::new(generator.seed, generator.offset);
    let ([out], counters) = run("randn", device, &[Value::Ints(&size), Value::Generator(state), Value::DType(dtype)])?;
    generator.offset = generator.offset.wrapping_add(counters);
    Ok(out)
}

/// A place in the Philox4x32-10 random stream. Each draw moves it past the counters that the draw used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generator {
    seed: u64,
    offset: u64,
}

impl Generator {
    /// The start of `seed`'s stream.
    pub fn new(seed: u64) -> Self {
        Self::at(seed, 0)
    }

    /// `seed`'s stream, from counter `offset`. A counter gives four values.
    pub fn at(seed: u64, offset: u64) -> Self {
        Self { seed, offset }
    }

    /// Its seed.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The next counter that it will use.
    pub fn offset(&self) -> u64 {
        self.offset
    }
}
