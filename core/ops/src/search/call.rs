//! The arguments of each op, and a checked call of `searchsorted` or `isin`.

use gemcut_runtime::{Args, DType, Error, Layout, OperandArg, Result, TensorArg, arguments};

use crate::pointwise::Entry;

arguments! {
    pub(super) struct SearchsortedArgs<'a> {
        sorted_sequence: TensorArg<'a>,
        values: OperandArg<'a>,
        right: bool = false,
        dtype: DType = DType::I64,
    }

    pub(super) struct IsinArgs<'a> { elements: OperandArg<'a>, test_elements: TensorArg<'a>, invert: bool = false }

    pub(super) struct NonzeroArgs<'a> { input: TensorArg<'a>, size: i64, fill_value: i64 = -1_i64 }
}

/// What is asked about each value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// How many entries of its list are below it.
    LowerBound,
    /// How many are not above it.
    UpperBound,
    /// Whether one equals it. The list is in any order.
    Present,
    /// Whether none does.
    Absent,
}

/// Values, counted row-major, each of which is looked for in a list.
#[derive(Clone, Copy, Debug)]
pub struct Search<'a> {
    /// The lists, one after another in row-major order.
    pub lists: TensorArg<'a>,
    /// The entries in a list.
    pub length: usize,
    /// What is looked for.
    pub values: OperandArg<'a>,
    /// That of the values and of the output.
    pub shape: &'a [usize],
    /// So many neighbouring values share a list.
    pub per_list: usize,
    /// The dtype in which they are compared.
    pub promoted: DType,
    /// What the output holds.
    pub answer: Answer,
    result: DType,
}

impl<'a> Search<'a> {
    /// Checks a call of `op`.
    pub fn new(op: &str, args: &'a Args) -> Result<Self> {
        if op == "isin" {
            let IsinArgs { elements, test_elements, invert } = args.read();
            return Ok(Self::in_one_list(
                test_elements,
                elements,
                if invert { Answer::Absent } else { Answer::Present },
            ));
        }
        let SearchsortedArgs { sorted_sequence, values, right, dtype } = args.read();
        let search =
            Self::in_one_list(sorted_sequence, values, if right { Answer::UpperBound } else { Answer::LowerBound });
        let (length, per_list) = match (sorted_sequence.shape(), search.shape) {
            ([], _) => return Err(Error::invalid("sorted_sequence", "must have at least one dimension")),
            ([length], _) => (*length, search.per_list),
            ([batch @ .., length], [own @ .., count]) if batch == own => (*length, *count),
            ([batch @ .., _], shape) => {
                let problem = format!("must have the sizes {batch:?} and then one more, got {shape:?}");
                return Err(Error::invalid("values", problem));
            }
        };
        if dtype != DType::I64 && (dtype != DType::I32 || i32::try_from(length).is_err()) {
            return Err(Error::invalid("dtype", format!("must be i64, or i32 if that holds {length}, got {dtype}")));
        }
        Ok(Self { length, per_list, result: dtype, ..search })
    }

    fn in_one_list(lists: TensorArg<'a>, values: OperandArg<'a>, answer: Answer) -> Self {
        let (shape, described) = match values {
            OperandArg::Tensor(tensor) => (tensor.layout.shape(), (tensor.dtype(), Some(tensor.rank()))),
            OperandArg::Number(_, dtype) => (&[][..], (dtype, None)),
        };
        let operands = [(lists.dtype(), Some(lists.rank())), described].into_iter().map(Some);
        let promoted = Entry::named("eq").and_then(|eq| eq.promoted(operands)).expect("`eq` has two operands");
        let (length, per_list) = (lists.numel(), shape.iter().product());
        Self { lists, length, values, shape, per_list, promoted, answer, result: DType::Bool }
    }

    pub(super) fn output(&self) -> Result<Layout> {
        Layout::contiguous("out", self.result, self.shape)
    }
}
