//! Calls drawn from bytes. Each is a conformance case with a few things changed, so that many pass the checks.

use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use gemcut::host::{Layout, Op, Value, View};
use gemcut::{DType, Device, Scalar};
use gemcut_runtime::{Case, CaseArg, Element, with_element};

/// Tensors of more elements than this are planned, but have no memory.
const MAX_ELEMENTS: usize = 1 << 12;
const SIZES: &[usize] = &[0, 1, 2, 3, 5, 16, 17, 64, 257, 65_537, 1 << 26, 1 << 31, (1 << 32) + 1, 1 << 52, usize::MAX];
const INTEGERS: &[i64] =
    &[0, 1, -1, 2, -2, 3, 7, 64, -65, 1 << 31, 1 << 52, -(1 << 52), i64::MAX, i64::MAX - 1, i64::MIN];
const FLOATS: &[f64] = &[0.0, -0.0, 0.5, 1.0, -1.0, 2.0, 2.5, 1e-320, 1e18, 1e300, -1e300, f64::INFINITY, f64::NAN];

#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    /// Exactly the bytes that it reaches, so that a sanitizer sees any access past them; and where its first element is.
    memory: Option<(Box<[u8]>, usize)>,
}

impl Tensor {
    fn contiguous(dtype: DType, shape: &[usize]) -> Self {
        let strides =
            (0..shape.len()).map(|dim| shape[dim + 1..].iter().fold(1, |n: usize, &size| n.wrapping_mul(size)));
        Self { dtype, shape: shape.into(), strides: strides.map(|stride| stride as isize).collect(), memory: None }
    }

    pub(crate) fn of(layout: &Layout) -> Self {
        Self { dtype: layout.dtype(), shape: layout.shape().into(), strides: layout.strides().into(), memory: None }
    }

    /// Gives it memory that holds small integers, unless it is too large or has no layout.
    pub(crate) fn fill(&mut self, seed: usize) -> bool {
        let Ok(layout) = Layout::new("fuzzed", self.dtype, &self.shape, &self.strides) else { return false };
        let (extent, size) = (layout.extent(), self.dtype.size());
        let places = self.shape.iter().fold(1, |places: usize, &size| places.saturating_mul(size.max(1)));
        if places.max(extent.len() / size) > MAX_ELEMENTS {
            return false;
        }
        // The system's allocator aligns a block for any element that fits in it.
        let mut bytes = vec![0; extent.len()].into_boxed_slice();
        for (position, element) in bytes.chunks_exact_mut(size).enumerate() {
            let value = Scalar::Int((position * 7 % (seed % 5 + 1)) as i64 - i64::from(seed % 7 == 6));
            // SAFETY: the chunk holds one element.
            with_element!(self.dtype, T => unsafe { element.as_mut_ptr().cast::<T>().write_unaligned(T::from_scalar(value)) });
        }
        self.memory = Some((bytes, extent.start.unsigned_abs()));
        true
    }

    pub(crate) fn view(&mut self, device: Device) -> View<'_> {
        let nowhere = std::ptr::without_provenance_mut(1 << 60);
        let data = self.memory.as_mut().map_or(nowhere, |(bytes, first)| bytes.as_mut_ptr().wrapping_add(*first));
        View::new(device, data, self.dtype, &self.shape, &self.strides)
    }

    pub(crate) fn change(&mut self, bytes: &mut Unstructured<'_>) -> Result<()> {
        let (rank, size) = (self.shape.len(), *bytes.choose(SIZES)?);
        let dim = bytes.int_in_range(0..=rank.saturating_sub(1))?;
        match bytes.int_in_range(0..=7)? {
            0 => self.dtype = *bytes.choose(DType::ALL)?,
            1 => *self = Self::contiguous(self.dtype, &[vec![1; size.min(63)], self.shape.clone()].concat()),
            _ if rank == 0 => {}
            2 => *self = Self::contiguous(self.dtype, &[&self.shape[..dim], &self.shape[dim + 1..]].concat()),
            3 => self.shape[dim] = size,
            4 => self.strides[dim] = *bytes.choose(INTEGERS)? as isize,
            5 => self.strides[dim] = self.strides[dim].wrapping_neg(),
            6 => self.strides.iter_mut().for_each(|stride| *stride = stride.wrapping_mul(size as isize)),
            _ => {
                let reversed: Vec<_> = self.shape.iter().rev().copied().collect();
                self.strides = Self::contiguous(self.dtype, &reversed).strides.into_iter().rev().collect();
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Arg {
    Tensor(Tensor),
    Ints(Vec<i64>),
    Plain(Value<'static>),
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub op: Op,
    pub args: Vec<Arg>,
}

fn plain(bytes: &mut Unstructured<'_>) -> Result<Value<'static>> {
    Ok(match bytes.int_in_range(0..=7)? {
        0 => Value::None,
        1 => Value::Bool(bytes.arbitrary()?),
        2 => Value::DType(*bytes.choose(DType::ALL)?),
        3 | 4 => Value::Float(*bytes.choose(FLOATS)?),
        _ => Value::Int(*bytes.choose(INTEGERS)?),
    })
}

impl Call {
    pub(crate) fn draw(bytes: &mut Unstructured<'_>) -> Result<Self> {
        // By family first, or the many pointwise ops would crowd out the rest.
        static FAMILIES: LazyLock<Vec<Vec<(Op, Case)>>> = LazyLock::new(|| {
            let mut ops = gemcut::host::ops();
            ops.sort_by_key(|op| op.schema().family);
            let cases = |&op: &Op| op.operator().cases().into_iter().map(move |case| (op, case));
            let families = ops.chunk_by(|a, b| a.schema().family == b.schema().family);
            families.map(|family| family.iter().flat_map(cases).collect()).collect()
        });
        let family = bytes.choose(&FAMILIES)?;
        let (op, case) = bytes.choose(family)?;
        let arg = |arg: &CaseArg| match arg {
            CaseArg::Tensor(input) => Arg::Tensor(Tensor::contiguous(input.dtype, &input.shape)),
            CaseArg::Ints(values) => Arg::Ints(values.clone()),
            CaseArg::Plain(value) => Arg::Plain(*value),
            _ => Arg::Plain(Value::None),
        };
        let mut call = Self { op: *op, args: case.args.iter().map(arg).collect() };
        (0..bytes.int_in_range(0..=5)?).try_for_each(|_| call.change(bytes)).map(|()| call)
    }

    pub(crate) fn change(&mut self, bytes: &mut Unstructured<'_>) -> Result<()> {
        let position = bytes.int_in_range(0..=self.args.len())?;
        match (bytes.int_in_range(0..=9)?, self.args.get_mut(position)) {
            (0..=2, _) => {
                let sizes: Vec<_> = self.tensors().flat_map(|tensor| tensor.shape.clone()).chain([1]).collect();
                let (old, new) = (*bytes.choose(&sizes)?, *bytes.choose(SIZES)?);
                self.resize(old, new);
            }
            (3, _) => {
                let (old, new) = (self.tensors().next().map(|tensor| tensor.dtype), *bytes.choose(DType::ALL)?);
                self.tensors().filter(|tensor| Some(tensor.dtype) == old).for_each(|tensor| tensor.dtype = new);
            }
            (4, Some(arg)) => *arg = Arg::Plain(plain(bytes)?),
            (4, None) => {
                self.args.extend(vec![self.args.last().cloned(); bytes.int_in_range(1..=40)?].into_iter().flatten())
            }
            (_, None) => self.args.push(Arg::Plain(plain(bytes)?)),
            (_, Some(Arg::Tensor(tensor))) => tensor.change(bytes)?,
            (_, Some(Arg::Plain(value))) => *value = plain(bytes)?,
            (_, Some(Arg::Ints(values))) => {
                let at = bytes.int_in_range(0..=values.len())?;
                let replaced = at..values.len().min(at + bytes.int_in_range(0..=1)?);
                values.splice(replaced, vec![*bytes.choose(INTEGERS)?; bytes.int_in_range(0..=2)?]);
            }
        }
        Ok(())
    }

    /// Changes one size wherever it stands, so that the arguments still agree.
    fn resize(&mut self, old: usize, new: usize) {
        for arg in &mut self.args {
            match arg {
                Arg::Tensor(tensor) if tensor.shape.contains(&old) => {
                    let shape: Vec<_> = tensor.shape.iter().map(|&size| if size == old { new } else { size }).collect();
                    *tensor = Tensor::contiguous(tensor.dtype, &shape);
                }
                Arg::Ints(values) if old > 3 => {
                    values.iter_mut().filter(|value| **value == old as i64).for_each(|value| *value = new as i64)
                }
                _ => {}
            }
        }
    }

    pub(crate) fn tensors(&mut self) -> impl Iterator<Item = &mut Tensor> {
        self.args.iter_mut().filter_map(|arg| if let Arg::Tensor(tensor) = arg { Some(tensor) } else { None })
    }

    pub(crate) fn values(&mut self, device: Device) -> Vec<Value<'_>> {
        (self.args.iter_mut())
            .map(|arg| match arg {
                Arg::Tensor(tensor) => Value::Tensor(tensor.view(device)),
                Arg::Ints(values) => Value::Ints(values),
                Arg::Plain(value) => *value,
            })
            .collect()
    }
}

/// Shows a call when `SHOW` is set, for reading a fuzzer's finding.
pub(crate) fn show(what: &impl std::fmt::Debug) {
    if std::env::var_os("SHOW").is_some() {
        eprintln!("{what:?}");
    }
}

/// How far a call got, which lets the tests show that the targets reach past the checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Reached {
    Refused,
    Planned,
    Ran,
}
