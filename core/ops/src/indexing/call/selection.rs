//! Every op of the family pairs each position of a plain tensor (the output of a read, the source of a write) with one
//! element of a table (the tensor that is indexed).
//!
//! Some of the table's dimensions follow the position. The others are numbered together as slots, and the indices at
//! that position choose the slot.

use gemcut_runtime::{Args, DType, Dims, Error, Layout, Memory, OperandArg, Result, ScalarArg, TensorArg};
use gemcut_runtime::{broadcast_shapes, wrap_dim};
use smallvec::SmallVec;

use super::args::IndexList;
use crate::common::strides::elementwise;

/// The most tensors of indices in one call.
pub(crate) const MAX_INDICES: usize = 6;

/// One tensor of indices.
#[derive(Clone, Copy, Debug)]
pub struct Subscript {
    /// Among the arguments.
    pub position: usize,
    /// The argument's name.
    pub name: &'static str,
    /// i64 or i32.
    pub dtype: DType,
    /// Each index must be below this.
    pub size: usize,
    /// Nor may it be below this. A negative one counts from the end.
    pub lowest: i64,
}

impl Subscript {
    /// The memory of the indices.
    pub fn memory(&self) -> Memory {
        Memory::Input(self.position)
    }

    pub(crate) fn new(indices: TensorArg<'_>, size: usize) -> Result<Self> {
        let TensorArg { name, position, layout } = indices;
        if ![DType::I64, DType::I32].contains(&layout.dtype()) {
            return Err(Error::invalid(name, format!("must be i64 or i32, got {}", layout.dtype())));
        }
        if size == 0 && layout.numel() > 0 {
            return Err(Error::invalid(name, "holds indices, but there is nothing to choose from: the size is 0"));
        }
        Ok(Self { position, name, dtype: layout.dtype(), size, lowest: 0 })
    }
}

/// How an op changes the table, which is its output.
#[derive(Clone, Copy, Debug, Default)]
pub struct Write {
    /// Whether it adds rather than replaces.
    pub adds: bool,
    /// A number that scales what is added.
    pub alpha: Option<ScalarArg>,
    /// A slot that is left alone.
    pub skipped: Option<usize>,
    /// Whether the output starts as zeros, and not as the input.
    pub from_zeros: bool,
}

/// A checked call.
#[derive(Clone, Debug)]
pub struct Selection<'a> {
    /// The table that is read, or that a write starts from. If it starts from zeros, this only gives the dtype.
    pub input: TensorArg<'a>,
    /// The plain tensor of a write, or a number that stands for it.
    pub source: Option<OperandArg<'a>>,
    /// The plain tensor's.
    pub(crate) shape: Dims,
    /// For each of those dimensions, the table's that follows it.
    pub(crate) kept: Dims<Option<usize>>,
    /// The table's dimensions that make up a slot, outermost first.
    pub(crate) chosen: Dims,
    /// The indices broadcast to this many of the first dimensions.
    pub(crate) index_end: usize,
    /// The digits of a slot, outermost first.
    pub subscripts: SmallVec<[Subscript; 2]>,
    /// `None` when the input is the table and the output is the plain tensor.
    pub write: Option<Write>,
}

impl<'a> Selection<'a> {
    /// The table's dimensions `chosen` give way to `index_shape`, which goes after `before` of the others.
    fn replacing(input: TensorArg<'a>, table: &[usize], chosen: Dims, before: usize, index_shape: &[usize]) -> Self {
        let mut kept: Dims<_> = (0..table.len()).filter(|dim| !chosen.contains(dim)).map(Some).collect();
        let mut shape: Dims = kept.iter().flatten().map(|&dim| table[dim]).collect();
        kept.insert_many(before, index_shape.iter().map(|_| None));
        shape.insert_from_slice(before, index_shape);
        let index_end = before + index_shape.len();
        Self { input, source: None, shape, kept, chosen, index_end, subscripts: SmallVec::new(), write: None }
    }

    fn by(mut self, indices: TensorArg<'_>, table: &[usize]) -> Result<Self> {
        let slots = self.chosen.iter().map(|&dim| table[dim]).product();
        self.subscripts.push(Subscript::new(indices, slots)?);

        Ok(self)
    }

    /// Whole rows of a table of the shape `table`.
    pub(crate) fn rows(input: TensorArg<'a>, index: TensorArg<'a>, table: &[usize]) -> Result<Self> {
        Self::replacing(input, table, Dims::from_slice(&[0]), 0, index.shape()).by(index, table)
    }

    /// The input counts as one row.
    pub(crate) fn flat(input: TensorArg<'a>, index: TensorArg<'a>) -> Result<Self> {
        let table = input.layout.shape();
        Self::replacing(input, table, (0..table.len()).collect(), 0, index.shape()).by(index, table)
    }

    /// With an index for each slice.
    pub(crate) fn slices(input: TensorArg<'a>, dim: i64, index: TensorArg<'a>) -> Result<Self> {
        let table = input.layout.shape();
        let dim = wrap_dim("dim", dim, table.len().max(1))?;
        let selection = match (table, index.numel()) {
            _ if index.rank() > 1 => {
                return Err(Error::invalid("index", format!("must be a vector, got {:?}", index.shape())));
            }
            ([], 1) => Self::replacing(input, table, Dims::new(), 0, &[]),
            ([], count) => {
                return Err(Error::invalid("index", format!("must hold one index for a 0-d input, got {count}")));
            }
            (_, count) => Self::replacing(input, table, Dims::from_slice(&[dim]), dim, &[count]),
        };
        selection.by(index, table)
    }

    /// With an index for each element.
    pub(crate) fn elements(input: TensorArg<'a>, dim: i64, index: TensorArg<'a>) -> Result<Self> {
        let (table, shape) = (input.layout.shape(), index.shape());
        let dim = wrap_dim("dim", dim, table.len().max(1))?;
        if !lies_within(shape, table, Some(dim)) {
            let problem =
                format!("must have the input's rank and lie within {table:?} apart from dim {dim}, got {shape:?}");
            return Err(Error::invalid("index", problem));
        }
        let kept = (0..shape.len()).map(|other| (other != dim).then_some(other)).collect();
        let chosen = (dim..table.len()).take(1).collect();
        let (index_end, subscripts) = (shape.len(), SmallVec::new());
        Self { input, source: None, shape: shape.into(), kept, chosen, index_end, subscripts, write: None }
            .by(index, table)
    }

    /// NumPy's advanced indexing. An entry that is left out takes its whole dimension.
    pub(crate) fn advanced(input: TensorArg<'a>, indices: IndexList<'a>) -> Result<Self> {
        let table = input.layout.shape();
        let chosen: Dims = indices.iter().enumerate().filter_map(|(dim, index)| index.map(|_| dim)).collect();
        if indices.iter().len() > table.len() || !(1..=MAX_INDICES).contains(&chosen.len()) {
            let problem = format!(
                "must have 1 to {MAX_INDICES} tensors, and no more entries than the input's {} dimensions",
                table.len()
            );
            return Err(Error::invalid("indices", problem));
        }
        let index_shape = indices.iter().flatten().try_fold(Dims::new(), |shape, index| {
            let next = index.shape();
            broadcast_shapes(&shape, next).ok_or_else(|| {
                Error::invalid("indices", format!("must broadcast together, got {shape:?} and {next:?}"))
            })
        })?;
        let adjacent = chosen.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        let subscripts = indices.iter().flatten().zip(&chosen).map(|(index, &dim)| Subscript::new(index, table[dim]));
        let subscripts = subscripts.collect::<Result<_>>()?;
        let before = if adjacent { chosen[0] } else { 0 };

        Ok(Self { subscripts, ..Self::replacing(input, table, chosen, before, &index_shape) }.wrapping())
    }

    /// Lets negative indices count from the end.
    pub(crate) fn wrapping(mut self) -> Self {
        self.subscripts.iter_mut().for_each(|subscript| subscript.lowest = -(subscript.size as i64));
        self
    }

    /// Turns a read into a `write` of `source`, which must have a shape that `fits` the plain one.
    pub(crate) fn writing(self, write: Write, source: TensorArg<'a>, fits: Fit) -> Result<Self> {
        let name = source.name;
        Layout::contiguous(name, DType::U8, &self.shape)?;
        let dtype = self.input.dtype();
        let (shape, given) = (&self.shape[..], source.shape());

        if source.dtype() != dtype {
            return Err(Error::invalid(name, format!("must be {dtype} as the input is, got {}", source.dtype())));
        }
        let (is_right, demand) = match fits {
            Fit::Equal => (given == shape, "have the shape"),
            Fit::Covers => (lies_within(shape, given, None), "be at least as large as the index's"),
            Fit::Broadcasts => (broadcast_shapes(given, shape).as_deref() == Some(shape), "broadcast to"),
            Fit::Single => (given.is_empty(), "be a number or a 0-d tensor, to fill"),
        };
        if !is_right {
            return Err(Error::invalid(name, format!("must {demand} {shape:?}, got {given:?}")));
        }
        Ok(Self { write: Some(write), source: Some(OperandArg::Tensor(source)), ..self })
    }

    /// Likewise, to replace elements with the argument `name`, which may be a number.
    pub(crate) fn assigning(self, name: &str, source: OperandArg<'a>, fits: Fit) -> Result<Self> {
        match source {
            OperandArg::Tensor(source) => self.writing(Write::default(), source, fits),
            OperandArg::Number(..) => {
                Layout::contiguous(name, DType::U8, &self.shape)?;
                Ok(Self { write: Some(Write::default()), source: Some(source), ..self })
            }
        }
    }

    /// The source of a write, unless it is a number.
    pub fn source_tensor(&self) -> Option<TensorArg<'a>> {
        if let OperandArg::Tensor(source) = self.source? { Some(source) } else { None }
    }

    /// The source of a write, if it is a number.
    pub fn source_number(&self) -> Option<ScalarArg> {
        if let OperandArg::Number(source, _) = self.source? { Some(source) } else { None }
    }

    /// As PyTorch lays it out: an elementwise result of the table, stretched to its shape, and the indices.
    pub(crate) fn read_in_order(&self, args: &Args) -> Result<Layout> {
        let table = self.input.layout;
        let stretched = Layout::new("out", table.dtype(), &self.shape, &self.kept_strides(table));
        let indices = self.subscripts.iter().map(|subscript| self.reshaped(args.tensor(subscript.position)));
        let operands = [stretched].into_iter().chain(indices).collect::<Result<Vec<_>>>()?;
        elementwise(&operands.iter().collect::<Vec<_>>(), false, table.dtype(), &self.shape)
    }

    /// `index` as PyTorch views it: broadcast with the other indices, and of size 1 where the table's dimensions are.
    /// The strides that the view gives to dimensions of size 1 have a say in the result's.
    fn reshaped(&self, index: &Layout) -> Result<Layout> {
        let own_size = |(&size, kept): (&usize, &Option<usize>)| if kept.is_some() { 1 } else { size };
        let shape: Dims = self.shape.iter().zip(&self.kept).map(own_size).collect();
        let mut strides = self.spread(index, self.index_end);
        let mut next = match (index.shape().last(), index.strides().last()) {
            (Some(&size), Some(&stride)) if size == shape[self.index_end - 1] => stride,
            _ => self.kept.iter().all(Option::is_some).into(),
        };
        for (&size, stride) in shape.iter().zip(&mut strides).rev() {
            if size == 1 {
                *stride = next;
            }
            next = stride.saturating_mul(size as isize);
        }
        Layout::new("out", index.dtype(), &shape, &strides)
    }

    /// The strides of `layout` along the plain dimensions, when its last dimension comes just before `end`.
    pub(crate) fn spread(&self, layout: &Layout, end: usize) -> Dims<isize> {
        let own =
            |dim: usize| (dim + layout.rank()).checked_sub(end).filter(|&own| dim < end && layout.shape()[own] != 1);
        (0..self.shape.len()).map(|dim| own(dim).map_or(0, |own| layout.strides()[own])).collect()
    }

    /// The strides of `table` along the plain dimensions.
    pub(crate) fn kept_strides(&self, table: &Layout) -> Dims<isize> {
        self.kept.iter().map(|kept| kept.map_or(0, |dim| table.strides()[dim])).collect()
    }
}

/// How a source's shape must relate to the plain one.
#[derive(Clone, Copy)]
pub enum Fit {
    Equal,
    Covers,
    Broadcasts,
    Single,
}

/// A 0-d shape counts as `[1]`.
fn lies_within(inner: &[usize], outer: &[usize], except: Option<usize>) -> bool {
    let [inner, outer] = [inner, outer].map(|shape| if shape.is_empty() { &[1] } else { shape });
    inner.len() == outer.len() && (0..inner.len()).all(|dim| Some(dim) == except || inner[dim] <= outer[dim])
}
