//! An op's arguments as a struct, which both declares them in the schema and reads them from a call.

use std::ops::{Deref, Index};

use crate::call::args::{Arg, Args};
use crate::call::schema::{ArgKind, Schema};
use crate::call::tensor_ref::Memory;
use crate::op::reference::{Inputs, Sample};
use crate::types::dtype::{DType, Scalar};
use crate::types::layout::Layout;

/// Declares a struct that implements [`Arguments`]. Its fields are the op's arguments, in order.
///
/// ```
/// use gemcut_runtime::{Schema, TensorArg, arguments};
///
/// arguments! {
///     struct ClipArgs<'a> {
///         input: TensorArg<'a>,
///         mask: Option<TensorArg<'a>>,
///         limit: f64 = 1.0,
///     }
/// }
///
/// let schema = Schema::new("clip", "example", "Limits each element").takes::<ClipArgs>();
/// assert_eq!(schema.args[2].name, "limit");
/// // In `infer` or a planner: `let ClipArgs { input, limit, .. } = args.read();`
/// ```
#[macro_export]
macro_rules! arguments {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$lifetime:lifetime>)? { $($field:ident: $type:ty $(= $default:expr)?),* $(,)? }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug)]
        #[allow(dead_code, missing_docs)]
        $visibility struct $name $(<$lifetime>)? { $($visibility $field: $type),* }

        impl<'a> $crate::Arguments<'a> for $name $(<$lifetime>)? {
            fn declare(schema: $crate::Schema) -> $crate::Schema {
                $(
                    let default = [$($crate::Value::from($default))?].into_iter().next();
                    let kind = <$type as $crate::FromArg>::KIND;
                    let schema = match default.or(<$type as $crate::FromArg>::IS_OPTIONAL.then_some($crate::Value::None)) {
                        Some(default) => schema.optional(stringify!($field), kind, default),
                        None => schema.arg(stringify!($field), kind),
                    };
                )*
                schema
            }

            #[track_caller]
            fn read(args: &'a $crate::Args) -> Self {
                let kinds = [$(<$type as $crate::FromArg>::KIND),*];
                let lists = kinds.iter().filter(|kind| kind.is_list()).count();
                let mut slot = $crate::ArgSlot { name: "", position: usize::MAX, lists };
                Self { $($field: $crate::FromArg::read(args, slot.advance(stringify!($field)))),* }
            }
        }
    )*};
}

/// A struct of an op's arguments. [`arguments!`](crate::arguments) implements it.
pub trait Arguments<'a> {
    /// Appends them to `schema`.
    fn declare(schema: Schema) -> Schema;

    /// Reads a call of an op whose schema has them.
    fn read(args: &'a Args) -> Self;
}

impl Schema {
    /// Adds the arguments that are the fields of `A`.
    pub fn takes<'a, A: Arguments<'a>>(self) -> Self {
        A::declare(self)
    }
}

impl Args {
    /// The arguments as the struct that the op's schema [takes](Schema::takes).
    #[track_caller]
    pub fn read<'a, A: Arguments<'a>>(&'a self) -> A {
        A::read(self)
    }
}

/// Where one field is among a call's arguments.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct ArgSlot {
    pub name: &'static str,
    pub position: usize,
    /// How many lists of tensors the op has.
    pub lists: usize,
}

impl ArgSlot {
    pub fn advance(&mut self, name: &'static str) -> Self {
        *self = Self { name, position: self.position.wrapping_add(1), ..*self };
        *self
    }
}

/// A type that a field of [`arguments!`](crate::arguments) may have.
#[allow(missing_docs)]
pub trait FromArg<'a> {
    const KIND: ArgKind;
    const IS_OPTIONAL: bool = false;
    fn read(args: &'a Args, slot: ArgSlot) -> Self;
}

/// A tensor argument. It dereferences to its layout.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct TensorArg<'a> {
    pub name: &'static str,
    pub position: usize,
    pub layout: &'a Layout,
}

impl TensorArg<'_> {
    /// Its memory, for a kernel or a step.
    pub fn memory(self) -> Memory {
        Memory::Input(self.position)
    }
}

impl Deref for TensorArg<'_> {
    type Target = Layout;

    fn deref(&self) -> &Layout {
        self.layout
    }
}

/// A list of tensors.
#[derive(Clone, Copy, Debug)]
pub struct TensorList<'a> {
    args: &'a Args,
    first: TensorArg<'a>,
    step: usize,
}

impl<'a> TensorList<'a> {
    /// The first of them. A list is never empty.
    pub fn first(self) -> TensorArg<'a> {
        self.first
    }

    /// Each of them.
    pub fn iter(self) -> impl ExactSizeIterator<Item = TensorArg<'a>> + Clone {
        let positions = (self.first.position..self.args.count()).step_by(self.step);
        positions.map(move |position| TensorArg { position, layout: self.args.tensor(position), ..self.first })
    }
}

/// A number whose value arrives when the plan runs.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct ScalarArg {
    pub position: usize,
}

/// A generator, whose state arrives when the plan runs.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct GeneratorArg {
    pub position: usize,
}

/// A tensor, or a number whose value arrives when the plan runs.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum OperandArg<'a> {
    Tensor(TensorArg<'a>),
    /// With the dtype that stands for its kind: bool, i64 or f64.
    Number(ScalarArg, DType),
}

macro_rules! field_types {
    ($args:ident, $slot:ident; $($kind:ident: $type:ty = $read:expr;)*) => {$(
        impl<'a> FromArg<'a> for $type {
            const KIND: ArgKind = ArgKind::$kind;

            #[track_caller]
            #[allow(unused_variables)]
            fn read($args: &'a Args, $slot: ArgSlot) -> Self {
                $read
            }
        }
    )*};
}

field_types! {
    args, slot;
    Int: i64 = args.int(slot.position);
    Float: f64 = args.float(slot.position);
    Bool: bool = args.flag(slot.position);
    Ints: &'a [i64] = args.ints(slot.position);
    DType: DType = args.dtype(slot.position);
    Scalar: ScalarArg = ScalarArg { position: slot.position };
    Generator: GeneratorArg = GeneratorArg { position: slot.position };
    Tensor: TensorArg<'a> = TensorArg { name: slot.name, position: slot.position, layout: args.tensor(slot.position) };
    Tensors: TensorList<'a> = TensorList { args, first: FromArg::read(args, slot), step: slot.lists };
    Operand: OperandArg<'a> = match *args.at(slot.position) {
        Arg::Number(kind) => OperandArg::Number(FromArg::read(args, slot), kind),
        _ => OperandArg::Tensor(FromArg::read(args, slot)),
    };
}

impl<'a, T: FromArg<'a>> FromArg<'a> for Option<T> {
    const KIND: ArgKind = T::KIND;
    const IS_OPTIONAL: bool = true;

    fn read(args: &'a Args, slot: ArgSlot) -> Self {
        args.has(slot.position).then(|| T::read(args, slot))
    }
}

impl Index<TensorArg<'_>> for Inputs {
    type Output = Sample;

    fn index(&self, arg: TensorArg<'_>) -> &Sample {
        self.tensor(arg.position).expect("the argument is of this call")
    }
}

impl Index<ScalarArg> for Inputs {
    type Output = Scalar;

    fn index(&self, arg: ScalarArg) -> &Scalar {
        let ordinal = self.scalar_positions.iter().position(|&position| position == arg.position);
        &self.scalars[ordinal.expect("the argument is of this call")]
    }
}
