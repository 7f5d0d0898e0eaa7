//! What every op of the family comes down to: each position of a plain tensor stands for one element of a table.
//!
//! Some of the table's dimensions follow the position. The others are numbered together as slots, and the indices at
//! that position choose the slot.

use gemcut_runtime::{Arg, Args, DType, Dims, Error, Layout, Result, broadcast_shapes, wrap_dim};
use smallvec::SmallVec;

/// The most tensors of indices in one call.
pub(super) const MAX_INDICES: usize = 6;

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
    pub(super) fn new(args: &Args, position: usize, name: &'static str, size: usize) -> Result<Self> {
        let layout = args.tensor(position);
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
    /// The position of the plain tensor, or of a number that stands for it.
    pub source: usize,
    /// Whether it adds rather than replaces.
    pub adds: bool,
    /// The position of a number that scales what is added.
    pub alpha: Option<usize>,
    /// A slot that is left alone.
    pub skipped: Option<usize>,
    /// Whether the output starts as zeros, and not as the first argument.
    pub from_zeros: bool,
}

/// A checked call.
#[derive(Clone, Debug)]
pub struct Selection {
    /// The plain tensor's.
    pub(super) shape: Dims,
    /// For each of those dimensions, the table's that follows it.
    pub(super) kept: Dims<Option<usize>>,
    /// The table's dimensions that make up a slot, outermost first.
    pub(super) chosen: Dims,
    /// The indices broadcast to this many of the first dimensions.
    pub(super) index_end: usize,
    /// The digits of a slot, outermost first.
    pub subscripts: SmallVec<[Subscript; 2]>,
    /// `None` when the first argument is the table and the output is the plain tensor.
    pub write: Option<Write>,
}

impl Selection {
    /// The table's dimensions `chosen` give way to `index_shape`, which goes after `before` of the others.
    fn replacing(table: &[usize], chosen: Dims, before: usize, index_shape: &[usize]) -> Self {
        let mut kept: Dims<_> = (0..table.len()).filter(|dim| !chosen.contains(dim)).map(Some).collect();
        let mut shape: Dims = kept.iter().flatten().map(|&dim| table[dim]).collect();
        kept.insert_many(before, index_shape.iter().map(|_| None));
        shape.insert_from_slice(before, index_shape);
        Self { shape, kept, chosen, index_end: before + index_shape.len(), subscripts: SmallVec::new(), write: None }
    }

    fn by(mut self, args: &Args, position: usize, name: &'static str, table: &[usize]) -> Result<Self> {
        self.subscripts.push(Subscript::new(
            args,
            position,
            name,
            self.chosen.iter().map(|&dim| table[dim]).product(),
        )?);
        Ok(self)
    }

    /// Whole rows of `table`, by the second argument.
    pub(super) fn rows(args: &Args, table: &[usize]) -> Result<Self> {
        Self::replacing(table, Dims::from_slice(&[0]), 0, args.tensor(1).shape()).by(args, 1, "indices", table)
    }

    /// For `(input, index)`, where the input counts as one row.
    pub(super) fn flat(args: &Args) -> Result<Self> {
        let table = args.tensor(0).shape();
        Self::replacing(table, (0..table.len()).collect(), 0, args.tensor(1).shape()).by(args, 1, "index", table)
    }

    /// For `(input, dim, index)`, with an index for each slice.
    pub(super) fn slices(args: &Args) -> Result<Self> {
        let (table, index) = (args.tensor(0).shape(), args.tensor(2));
        let dim = wrap_dim("dim", args.int(1), table.len().max(1))?;
        let selection = match (table, index.numel()) {
            _ if index.rank() > 1 => {
                return Err(Error::invalid("index", format!("must be a vector, got {:?}", index.shape())));
            }
            ([], 1) => Self::replacing(table, Dims::new(), 0, &[]),
            ([], count) => {
                return Err(Error::invalid("index", format!("must hold one index for a 0-d input, got {count}")));
            }
            (_, count) => Self::replacing(table, Dims::from_slice(&[dim]), dim, &[count]),
        };
        selection.by(args, 2, "index", table)
    }

    /// For `(input, dim, index)`, with an index for each element.
    pub(super) fn elements(args: &Args) -> Result<Self> {
        let (table, shape) = (args.tensor(0).shape(), args.tensor(2).shape());
        let dim = wrap_dim("dim", args.int(1), table.len().max(1))?;
        if !lies_within(shape, table, Some(dim)) {
            let problem =
                format!("must have the input's rank and lie within {table:?} apart from dim {dim}, got {shape:?}");
            return Err(Error::invalid("index", problem));
        }
        let kept = (0..shape.len()).map(|other| (other != dim).then_some(other)).collect();
        let chosen = (dim..table.len()).take(1).collect();
        Self { shape: shape.into(), kept, chosen, index_end: shape.len(), subscripts: SmallVec::new(), write: None }
            .by(args, 2, "index", table)
    }

    /// NumPy's indexing, by the arguments from `first` on. One that is left out takes its whole dimension.
    pub(super) fn advanced(args: &Args, first: usize) -> Result<Self> {
        let (table, given) = (args.tensor(0).shape(), args.iter().count() - first);
        let chosen: Dims = (0..given).filter(|dim| args.has(first + dim)).collect();
        if given > table.len() || !(1..=MAX_INDICES).contains(&chosen.len()) {
            let problem = format!(
                "must have 1 to {MAX_INDICES} tensors, and no more entries than the input's {} dimensions",
                table.len()
            );
            return Err(Error::invalid("indices", problem));
        }
        let index_shape = chosen.iter().try_fold(Dims::new(), |shape, dim| {
            let next = args.tensor(first + dim).shape();
            broadcast_shapes(&shape, next).ok_or_else(|| {
                Error::invalid("indices", format!("must broadcast together, got {shape:?} and {next:?}"))
            })
        })?;
        let adjacent = chosen.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        let subscripts = chosen.iter().map(|&dim| Subscript::new(args, first + dim, "indices", table[dim]));
        let (subscripts, before) = (subscripts.collect::<Result<_>>()?, if adjacent { chosen[0] } else { 0 });
        Ok(Self { subscripts, ..Self::replacing(table, chosen, before, &index_shape) }.wrapping())
    }

    /// Lets negative indices count from the end.
    pub(super) fn wrapping(mut self) -> Self {
        self.subscripts.iter_mut().for_each(|subscript| subscript.lowest = -(subscript.size as i64));
        self
    }

    /// Turns a read into `write`, whose source is called `name` and must have a shape that `fits` the plain one.
    pub(super) fn writing(self, args: &Args, write: Write, name: &str, fits: Fit) -> Result<Self> {
        Layout::contiguous(name, DType::U8, &self.shape)?;
        if let Arg::Tensor(source) = args.at(write.source) {
            let (dtype, shape, given) = (args.tensor(0).dtype(), &self.shape[..], source.shape());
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
        }
        Ok(Self { write: Some(write), ..self })
    }

    /// The strides of `layout` along the plain dimensions, when its last dimension comes just before `end`.
    pub(super) fn spread(&self, layout: &Layout, end: usize) -> Dims<isize> {
        let own =
            |dim: usize| (dim + layout.rank()).checked_sub(end).filter(|&own| dim < end && layout.shape()[own] != 1);
        (0..self.shape.len()).map(|dim| own(dim).map_or(0, |own| layout.strides()[own])).collect()
    }

    /// The strides of `table` along the plain dimensions.
    pub(super) fn kept_strides(&self, table: &Layout) -> Dims<isize> {
        self.kept.iter().map(|kept| kept.map_or(0, |dim| table.strides()[dim])).collect()
    }
}

/// How a source's shape must relate to the plain one.
#[derive(Clone, Copy)]
pub(super) enum Fit {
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
