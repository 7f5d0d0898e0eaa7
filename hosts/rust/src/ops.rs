//! The ops, typed.

use gemcut_runtime::{Philox, Value, registry};

use crate::host::run_into_new;
use crate::tensor::Tensor;
use gemcut_runtime::{DType, Device, Error, ErrorKind, Result};

fn run<const N: usize, const ARGS: usize>(op: &str, device: Device, args: [Argument<'_>; ARGS]) -> Result<[Tensor; N]> {
    let miscount = |_| Error::new(ErrorKind::Registration, format!("{op} does not have {N} outputs"));
    call(op, device, args)?.try_into().map_err(miscount)
}

/// The p-norm distance between each row of `x1`, `[..., m, k]`, and each row of `x2`, `[..., n, k]`, as `[..., m, n]`.
///
/// `p` is from 0 to infinity, and the leading dimensions broadcast.
pub fn cdist(x1: &Tensor, x2: &Tensor, p: f64) -> Result<Tensor> {
    run("cdist", x1.device(), [x1.into(), x2.into(), p.into()]).map(|[distances]| distances)
}

/// The gradients for `x1` and `x2`, each in its input's shape, given `distances` from [`cdist`] and their gradient.
pub fn cdist_backward(grad: &Tensor, x1: &Tensor, x2: &Tensor, p: f64, distances: &Tensor) -> Result<(Tensor, Tensor)> {
    let args = [grad.into(), x1.into(), x2.into(), p.into(), distances.into()];
    run("cdist_backward", grad.device(), args).map(|[first, second]| (first, second))
}

/// What [`knn`] ranks the points by. A number converts to the distance with that p.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Metric {
    /// The p-norm distance.
    Minkowski(f64),
    /// 1 less the cosine of the angle. A zero vector is at 1 from every vector.
    Cosine,
    /// The inner product, largest first.
    InnerProduct,
}

impl From<f64> for Metric {
    fn from(p: f64) -> Self {
        Self::Minkowski(p)
    }
}

impl Metric {
    /// The op's arguments `p` and `metric`.
    pub fn arguments(self) -> (f64, i64) {
        match self {
            Self::Minkowski(p) => (p, 0),
            Self::Cosine => (2.0, 1),
            Self::InnerProduct => (2.0, 2),
        }
    }
}

/// The distances and the i64 indices of the `k` rows of `points` that are nearest to each row of `queries`.
///
/// The nearest comes first, and ties go to the lower index. Leading dimensions broadcast, one query may be a vector, and
/// f32 queries may have f16 or bf16 points.
pub fn knn(queries: &Tensor, points: &Tensor, k: usize, metric: impl Into<Metric>) -> Result<(Tensor, Tensor)> {
    let (k, (p, metric)) = (Argument::Int(k.try_into().unwrap_or(i64::MAX)), metric.into().arguments());
    run("knn", queries.device(), [queries.into(), points.into(), k, p.into(), metric.into()])
        .map(|[distances, indices]| (distances, indices))
}

/// A copy of `input` in which the slice at `index` along `dim` is `src`. Negative values count from the end.
pub fn select_scatter(input: &Tensor, src: &Tensor, dim: i64, index: i64) -> Result<Tensor> {
    run("select_scatter", input.device(), [input.into(), src.into(), dim.into(), index.into()]).map(|[out]| out)
}

/// Standard normal values. One generator state gives the same values on every device.
pub fn randn(size: &[usize], generator: &mut Generator, dtype: DType, device: Device) -> Result<Tensor> {
    let size: Vec<i64> = size.iter().map(|&size| size.try_into().unwrap_or(i64::MAX)).collect();
    run("randn", device, [size[..].into(), generator.into(), dtype.into()]).map(|[out]| out)
}

/// One argument of [`call`]. Each converts from what it holds.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Argument<'a> {
    /// Left out, so that its default applies.
    None,
    Tensor(&'a Tensor),
    Int(i64),
    Float(f64),
    Bool(bool),
    Ints(&'a [i64]),
    DType(DType),
    /// The call moves it on.
    Generator(&'a mut Generator),
}

macro_rules! arguments {
    ($($variant:ident $type:ty),*) => {$(
        impl<'a> From<$type> for Argument<'a> {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}

arguments!(Tensor &'a Tensor, Int i64, Float f64, Bool bool, Ints &'a [i64], DType DType, Generator &'a mut Generator);

/// Runs any op by name, and gives its outputs. `gemcut ops` lists the names and their arguments.
///
/// ```
/// # fn main() -> gemcut::Result<()> {
/// use gemcut::{Device, Tensor};
/// let x = Tensor::from_slice(&[1f32, -2.0], &[2], Device::preferred()?)?;
/// let doubled = gemcut::call("mul", x.device(), [(&x).into(), 2.0.into()])?.remove(0);
/// assert_eq!(doubled.to_vec::<f32>()?, [2.0, -4.0]);
/// # Ok(()) }
/// ```
pub fn call<'a>(op: &str, device: Device, args: impl IntoIterator<Item = Argument<'a>>) -> Result<Vec<Tensor>> {
    let mut generators = Vec::new();
    let value = |arg| match arg {
        Argument::None => Value::None,
        Argument::Tensor(given) => Value::Tensor(given.view()),
        Argument::Int(value) => Value::Int(value),
        Argument::Float(value) => Value::Float(value),
        Argument::Bool(value) => Value::Bool(value),
        Argument::Ints(values) => Value::Ints(values),
        Argument::DType(dtype) => Value::DType(dtype),
        Argument::Generator(generator) => {
            let state = Philox::new(generator.seed, generator.offset);
            generators.push(generator);
            Value::Generator(state)
        }
    };
    let values: Vec<_> = args.into_iter().map(value).collect();
    // SAFETY: these are views of live tensors, which are never written.
    let (outputs, counters) = unsafe { run_into_new(registry::op(op)?, device, &values) }?;
    generators.into_iter().for_each(|generator| generator.offset = generator.offset.wrapping_add(counters));
    Ok(outputs)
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
