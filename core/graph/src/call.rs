//! A call of an op whose tensors are views of a graph's buffers.

use std::ptr::without_provenance_mut;

use gemcut_ops::pointwise::{Map, Source};
use gemcut_runtime::{Args, DType, Device, Error, Layout, Op, Result, Value, View};

/// Until a graph runs, buffer `n` is taken to start at `(n + 1) << ADDRESS_BITS`.
const ADDRESS_BITS: u32 = 44;
const PATTERN_ADDRESS: usize = 256;

/// A view of a buffer.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// The buffer's number.
    pub buffer: usize,
    /// The elements from the buffer's start to its first.
    pub offset: usize,
    /// Its strides are not negative.
    pub layout: Layout,
}

impl Tensor {
    /// A view at a made-up address, from which [`Argument::of`] finds the tensor again.
    pub fn placeholder(&self, device: Device) -> View<'_> {
        self.view(device, &placeholder)
    }

    pub(crate) fn view(&self, device: Device, start_of: &impl Fn(usize) -> *mut u8) -> View<'_> {
        let layout = &self.layout;
        let data = start_of(self.buffer).wrapping_add(self.offset * layout.dtype().size());
        View::new(device, data, layout.dtype(), layout.shape(), layout.strides())
    }

    pub(crate) fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.layout.shape()
    }
}

pub(crate) fn placeholder(buffer: usize) -> *mut u8 {
    without_provenance_mut((buffer + 1) << ADDRESS_BITS)
}

/// One argument of a [`Call`].
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Argument {
    Tensor(Tensor),
    /// A tensor that only lends its layout.
    Pattern(Layout),
    Ints(Vec<i64>),
    /// A number, a dtype or nothing.
    Plain(Value<'static>),
}

impl Argument {
    /// A tensor is a [placeholder](Tensor::placeholder), or with an address below those, a pattern.
    pub fn of(value: &Value<'_>) -> Result<Self> {
        Ok(match *value {
            Value::Tensor(view) => {
                let layout = Layout::new("a tensor", view.dtype, view.shape, view.strides)?;
                let offset = view.data.addr() % (1 << ADDRESS_BITS) / view.dtype.size();
                match (view.data.addr() >> ADDRESS_BITS).checked_sub(1) {
                    Some(buffer) => Self::Tensor(Tensor { buffer, offset, layout }),
                    None => Self::Pattern(layout),
                }
            }
            Value::Ints(values) => Self::Ints(values.to_vec()),
            Value::Int(value) => Self::Plain(value.into()),
            Value::Float(value) => Self::Plain(value.into()),
            Value::Bool(value) => Self::Plain(value.into()),
            Value::DType(dtype) => Self::Plain(dtype.into()),
            Value::None => Self::Plain(Value::None),
            _ => return Err(Error::unsupported("it draws random numbers")),
        })
    }

    /// Its value, where a tensor is a placeholder.
    pub fn placeholder(&self, device: Device) -> Value<'_> {
        self.value(device, &placeholder)
    }

    pub(crate) fn value(&self, device: Device, start_of: &impl Fn(usize) -> *mut u8) -> Value<'_> {
        match self {
            Self::Tensor(tensor) => Value::Tensor(tensor.view(device, start_of)),
            Self::Pattern(layout) => {
                let data = without_provenance_mut(PATTERN_ADDRESS);
                Value::Tensor(View::new(device, data, layout.dtype(), layout.shape(), layout.strides()))
            }
            Self::Ints(values) => Value::Ints(values),
            Self::Plain(value) => *value,
        }
    }

    /// It, if it is a tensor.
    pub fn tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }
}

/// A call of an op.
#[derive(Clone, Debug)]
pub struct Call {
    pub(crate) op: Op,
    /// With the defaults filled in.
    pub(crate) args: Vec<Argument>,
    pub(crate) outputs: Vec<Tensor>,
    /// The ops that it was made from, in order.
    pub(crate) parts: Vec<&'static str>,
}

impl Call {
    pub(crate) fn new(op: Op, mut args: Vec<Argument>, outputs: Vec<Tensor>) -> Result<Self> {
        let schema = op.schema();
        args.resize(args.len().max(schema.args.len()), Argument::Plain(Value::None));
        for (arg, spec) in args.iter_mut().zip(&schema.args) {
            if matches!(arg, Argument::Plain(Value::None)) {
                *arg = Argument::of(&spec.default)?;
            }
        }
        Ok(Self { op, args, outputs, parts: vec![op.name()] })
    }

    /// The arguments as planners see them, and the layouts of new outputs.
    pub(crate) fn check(&self, device: Device) -> Result<(Args, Vec<Layout>)> {
        self.op.check(device, &self.values(device))
    }

    pub(crate) fn values(&self, device: Device) -> Vec<Value<'_>> {
        self.args.iter().map(|arg| arg.placeholder(device)).collect()
    }

    /// Makes a pattern of each tensor that a pointwise op does not read, so that no step waits for it.
    pub(crate) fn forget_unread(&mut self, checked: &Args) {
        let Ok(map) = Map::new(self.op.name(), checked) else { return };
        for (arg, operand) in self.args.iter_mut().zip(&map.operands) {
            if let (Argument::Tensor(tensor), Source::Unread) = (&*arg, operand.source) {
                *arg = Argument::Pattern(tensor.layout.clone());
            }
        }
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Tensor> {
        self.args.iter().filter_map(Argument::tensor)
    }

    pub(crate) fn tensors_mut(&mut self) -> impl Iterator<Item = &mut Tensor> {
        let inputs =
            self.args.iter_mut().filter_map(|arg| if let Argument::Tensor(own) = arg { Some(own) } else { None });
        inputs.chain(&mut self.outputs)
    }

    /// The argument called `name`, if it is a tensor.
    pub(crate) fn tensor(&self, name: &str) -> Option<&Tensor> {
        self.named(name)?.tensor()
    }

    /// The argument called `name`, unless it was left out.
    pub(crate) fn named(&self, name: &str) -> Option<&Argument> {
        let position = self.op.schema().args.iter().position(|spec| spec.name == name)?;
        Some(&self.args[position]).filter(|arg| !matches!(arg, Argument::Plain(Value::None)))
    }

    pub(crate) fn number(&self, name: &str) -> Option<f64> {
        let Argument::Plain(value) = self.named(name)? else { return None };
        value.number().map(|(number, _)| number.to_f64())
    }

    pub(crate) fn ints(&self, name: &str) -> Option<&[i64]> {
        if let Argument::Ints(values) = self.named(name)? { Some(values) } else { None }
    }

    /// The ops that it was made from, in order.
    pub fn parts(&self) -> &[&'static str] {
        &self.parts
    }
}
