//! The arguments of a call as planners see them: checked, and with no data pointer or run-time value.

use crate::types::dtype::DType;
use crate::types::layout::Layout;

/// One argument, of the kind that the op's schema gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Arg {
    Tensor(Layout),
    Int(i64),
    Float(f64),
    Ints(Vec<i64>),
    DType(DType),
    /// Its value arrives only when the plan runs.
    RunTime,
    /// An [`Operand`](crate::ArgKind::Operand) that is a number, whose kind is bool, i64 or f64.
    Number(DType),
    /// It is optional, has no default, and was left out.
    None,
}

/// Every argument in schema order, defaults filled in.
///
/// The accessors panic when the schema gives that position another kind, which is a bug in the op and not in the call.
#[derive(Clone, Debug, Default)]
pub struct Args(Vec<Arg>);

macro_rules! accessors {
    ($($name:ident, $variant:ident, $type:ty, $value:ident => $result:expr;)*) => {$(
        #[doc = concat!("The `", stringify!($variant), "` at `position`.")]
        #[track_caller]
        pub fn $name(&self, position: usize) -> $type {
            match &self.0[position] {
                Arg::$variant($value) => $result,
                other => panic!("argument {position} was read as {}, but it is {other:?}", stringify!($variant)),
            }
        }
    )*};
}

impl Args {
    accessors! {
        tensor, Tensor, &Layout, value => value;
        int, Int, i64, value => *value;
        float, Float, f64, value => *value;
        ints, Ints, &[i64], value => value;
        dtype, DType, DType, value => *value;
    }

    /// The [`Bool`](crate::ArgKind::Bool) at `position`.
    #[track_caller]
    pub fn flag(&self, position: usize) -> bool {
        self.int(position) != 0
    }

    /// The argument at `position`.
    #[track_caller]
    pub fn at(&self, position: usize) -> &Arg {
        &self.0[position]
    }

    /// The argument at `position`, if there is one and it is a tensor.
    pub fn get_tensor(&self, position: usize) -> Option<&Layout> {
        if let Arg::Tensor(layout) = self.0.get(position)? { Some(layout) } else { None }
    }

    /// Whether the argument at `position` was given, or has a default.
    pub fn has(&self, position: usize) -> bool {
        !matches!(self.0.get(position), None | Some(Arg::None))
    }

    /// How many there are, with each tensor of a list counted.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Every argument.
    pub fn iter(&self) -> impl Iterator<Item = &Arg> {
        self.0.iter()
    }

    /// The tensors among them.
    pub fn tensors(&self) -> impl Iterator<Item = &Layout> {
        self.0.iter().filter_map(|arg| if let Arg::Tensor(layout) = arg { Some(layout) } else { None })
    }
}

impl FromIterator<Arg> for Args {
    fn from_iter<I: IntoIterator<Item = Arg>>(args: I) -> Self {
        Self(args.into_iter().collect())
    }
}
