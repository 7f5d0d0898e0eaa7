//! A formula as one step of a composition.

use gemcut_expression::{Builder, Expression, Term};
use gemcut_runtime::{Arg, DType, Dims, Error, OpArg, Planner, Result, TensorRef, Value, broadcast_shapes};

/// Adds a call of `evaluate`, and gives its result: `=> out`, converted to that dtype, and else a new tensor. An operand is
/// a variable or `name = value`. Floats compute in f32, or in f64 if a tensor has that. It is unsafe, as [`Planner::op`] is.
macro_rules! map {
    ($planner:expr, $text:expr $(, $name:ident $(= $value:expr)?)+ $(=> $out:expr)?) => {{
        let operands = [$((stringify!($name), $crate::common::formula::Operand::arg(&map!(@or $name $($value)?)))),+];
        $crate::common::formula::formula($planner, $text, &operands, None$(.or(Some($out)))?)
    }};
    (@or $name:ident) => { $name };
    (@or $name:ident $value:expr) => { $value };
}
pub(crate) use map;

/// What a formula can read.
pub(crate) trait Operand {
    fn arg(&self) -> OpArg<'static>;
}

macro_rules! operands {
    ($($type:ty: $own:ident => $arg:expr;)*) => {$(
        impl Operand for $type {
            fn arg(&self) -> OpArg<'static> {
                let $own = self;
                $arg
            }
        }
    )*};
}

operands! {
    TensorRef: tensor => tensor.into();
    &TensorRef: tensor => (*tensor).into();
    OpArg<'static>: arg => arg.clone();
    f64: number => (*number).into();
    i64: number => (*number).into();
    usize: number => (*number as i64).into();
}

/// The argument at `position`, or `absent` if it was left out.
pub(crate) fn or_else(position: Option<usize>, absent: f64) -> OpArg<'static> {
    position.map_or(absent.into(), OpArg::Forward)
}

/// # Safety
/// Earlier steps have written the operands.
pub(crate) unsafe fn formula(
    planner: &mut Planner<'_>,
    text: &'static str,
    operands: &[(&str, OpArg<'_>)],
    out: Option<&TensorRef>,
) -> Result<TensorRef> {
    let args = planner.args;
    let tensor = |operand: &OpArg<'_>| match operand {
        OpArg::Tensor(tensor) => Some(tensor.layout().clone()),
        OpArg::Forward(position) => args.get_tensor(*position).cloned(),
        _ => None,
    };
    let tensors: Vec<_> = operands.iter().filter_map(|operand| tensor(&operand.1)).collect();
    let has_f64 = tensors.iter().chain(out.map(TensorRef::layout)).any(|tensor| tensor.dtype() == DType::F64);
    let float = if has_f64 { DType::F64 } else { DType::F32 };
    let (term, mut builder, mut names, mut read) = (Term::parse(text), Builder::new(float), Vec::new(), Vec::new());
    for (name, operand) in operands {
        let is_integer = match *operand {
            OpArg::Forward(position) => matches!(args.at(position), Arg::Number(DType::I64 | DType::Bool)),
            _ => !matches!(operand, OpArg::Value(Value::Float(_))),
        };
        names.push(match tensor(operand) {
            Some(tensor) => (*name, builder.operand(read.len(), tensor.dtype())),
            None => (*name, builder.number(read.len(), if is_integer { DType::I64 } else { float })),
        });
        read.push(operand.clone());
    }
    let value = builder.formula(&term, &names);
    let result = out.map_or(value, |out| builder.cast(value, out.layout().dtype()));
    let expression = builder.finish(result);
    let shape = tensors.iter().try_fold(Dims::new(), |shape, tensor| broadcast_shapes(&shape, tensor.shape()));
    let shape = shape.ok_or_else(|| Error::unsupported(format!("the operands of {text} do not broadcast")))?;
    let out = out.map_or_else(|| planner.scratch(expression.dtype(), &shape), |out| Ok(out.clone()))?;
    // SAFETY: passed on from the caller.
    unsafe { evaluate(planner, &expression, read, &out) }.map(|()| out)
}

/// # Safety
/// Earlier steps have written the operands.
pub(crate) unsafe fn evaluate(
    planner: &mut Planner<'_>,
    expression: &Expression,
    operands: Vec<OpArg<'_>>,
    out: &TensorRef,
) -> Result<()> {
    let (size, encoded) = (Vec::from_iter(out.layout().shape().iter().map(|&size| size as i64)), expression.encode());
    let args: Vec<_> = [size[..].into(), encoded[..].into()].into_iter().chain(operands).collect();
    // SAFETY: passed on from the caller.
    unsafe { planner.op("evaluate", &args, &[out]) }.map(drop)
}
