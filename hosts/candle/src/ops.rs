//! The ops, and their derivatives.

use std::sync::{Arc, OnceLock};

use candle_core::shape::Dim;
use candle_core::{CpuStorage, CustomOp2, Error, Layout, Result, Shape, Tensor};
use gemcut::host::Value;

use crate::call::{Arg, on_storage, on_tensors, tensor_of};

pub(crate) type Gradients = (Option<Tensor>, Option<Tensor>);
type Backward = dyn Fn([&Tensor; 2], &Tensor, &Tensor) -> Result<Gradients> + Send + Sync;

/// An op on two tensors and then some numbers.
pub(crate) struct Binary {
    name: &'static str,
    numbers: Vec<Value<'static>>,
    /// A custom op has one output, so any second is left here.
    second_output: Arc<OnceLock<Tensor>>,
    /// Is given the inputs, the result and its gradient.
    backward: Box<Backward>,
}

impl Binary {
    pub(crate) fn new(
        name: &'static str,
        numbers: &[Value<'static>],
        backward: impl Fn([&Tensor; 2], &Tensor, &Tensor) -> Result<Gradients> + Send + Sync + 'static,
    ) -> Self {
        Self { name, numbers: numbers.into(), second_output: Arc::default(), backward: Box::new(backward) }
    }

    fn apply(self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        if a.dtype() != b.dtype() {
            return Err(Error::DTypeMismatchBinaryOp { lhs: a.dtype(), rhs: b.dtype(), op: self.name }.bt());
        }
        a.apply_op2(b, self)
    }

    /// For an op that checks its dtypes itself, and leaves its second output in `second_output`.
    pub(crate) fn apply_keeping(self, a: &Tensor, b: &Tensor, second_output: Arc<OnceLock<Tensor>>) -> Result<Tensor> {
        a.apply_op2(b, Self { second_output, ..self })
    }

    fn forward<M: crate::call::Memory>(&self, tensors: [(&M, &Layout); 2]) -> Result<(M, Shape)> {
        let args = tensors.into_iter().map(Arg::Tensor).chain(self.numbers.iter().copied().map(Arg::Plain));
        let mut outputs = on_storage(self.name, &args.collect::<Vec<_>>())?;
        if outputs.len() > 1 {
            self.second_output.get_or_init(|| tensor_of(outputs.remove(1)));
        }
        Ok(outputs.remove(0))
    }
}

impl CustomOp2 for Binary {
    fn name(&self) -> &'static str {
        self.name
    }

    fn cpu_fwd(&self, s1: &CpuStorage, l1: &Layout, s2: &CpuStorage, l2: &Layout) -> Result<(CpuStorage, Shape)> {
        self.forward([(s1, l1), (s2, l2)])
    }

    #[cfg(feature = "cuda")]
    fn cuda_fwd(
        &self,
        s1: &candle_core::CudaStorage,
        l1: &Layout,
        s2: &candle_core::CudaStorage,
        l2: &Layout,
    ) -> Result<(candle_core::CudaStorage, Shape)> {
        self.forward([(s1, l1), (s2, l2)])
    }

    fn bwd(&self, a: &Tensor, b: &Tensor, result: &Tensor, grad: &Tensor) -> Result<Gradients> {
        (self.backward)([a, b], result, grad)
    }
}

/// The gradients of `cdist`, for the sides that are `wanted`.
pub(crate) fn distance_gradients(
    sides: [&Tensor; 2],
    wanted: [bool; 2],
    p: f64,
    distances: &Tensor,
    grad: &Tensor,
) -> Result<Gradients> {
    let mask: &[i64] = match wanted {
        [true, false] => &[1, 0],
        [false, true] => &[0, 1],
        _ => &[1, 1],
    };
    let [grad, x1, x2, distances] = [grad, sides[0], sides[1], distances].map(Arg::Tensor);
    let args = [grad, x1, x2, Arg::Plain(Value::Float(p)), distances, Arg::Plain(Value::Ints(mask))];
    let mut grads = on_tensors("cdist_backward", &args)?.into_iter();
    Ok(wanted.map(|wanted| grads.next().filter(|_| wanted)).into())
}

/// The p-norm distance between each row of `x1`, `[..., m, k]`, and each row of `x2`, `[..., n, k]`, as `[..., m, n]`.
///
/// `p` is from 0 to infinity, and the leading dimensions broadcast.
pub fn cdist(x1: &Tensor, x2: &Tensor, p: f64) -> Result<Tensor> {
    let backward = move |sides: [&Tensor; 2], distances: &Tensor, grad: &Tensor| {
        distance_gradients(sides, sides.map(Tensor::track_op), p, distances, grad)
    };
    Binary::new("cdist", &[Value::Float(p)], backward).apply(x1, x2)
}

/// A copy of `input` in which the slice at `index` along `dim` is `src`.
pub fn select_scatter(input: &Tensor, src: &Tensor, dim: impl Dim, index: usize) -> Result<Tensor> {
    let dim = dim.to_index(input.shape(), "select_scatter")?;
    let backward = move |[_, src]: [&Tensor; 2], _: &Tensor, grad: &Tensor| {
        Ok((Some(select_scatter(grad, &src.zeros_like()?, dim, index)?), Some(grad.get_on_dim(dim, index)?)))
    };
    let numbers = [dim, index].map(|number| Value::Int(number.try_into().unwrap_or(i64::MAX)));
    Binary::new("select_scatter", &numbers, backward).apply(input, src)
}
