//! What a line of the table says.

use gemcut_expression::math_integer::Integer;
use gemcut_runtime::{DType, Value};

/// The dtypes that an op accepts, once its operands are promoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Takes {
    All,
    /// All but bool.
    Numbers,
    Floats,
    /// Integers and bool.
    Bits,
    Integers,
}

/// The dtype of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Gives {
    Promoted,
    /// The promoted dtype, or f32 if that is not a float.
    Float,
    Bool,
    /// The first operand's, to which the others are converted.
    First,
}

/// How far from the formula's true value a result may be, in epsilons of the type in which it is computed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Accuracy {
    /// The operands are picked among, and their bits are kept.
    Moved,
    /// Numbers are first rounded to the operands' dtype.
    Exact,
    Relative(f64),
    /// For formulas that cancel: relative to the result plus the product of those operands that are above 1.
    Absolute(f64),
}

/// Which operands have a say in the result's strides, as PyTorch has it for the op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strides {
    /// Each in turn, where a number counts as a 0-d tensor.
    InOrder,
    /// The same, from the second.
    SecondLeads,
    /// Each tensor in turn.
    TensorsLead,
    /// Only the first, as in `empty_like`.
    LikeFirst,
    /// For floats, a first result is then compared with a number. Other dtypes are as [`Self::LikeFirst`].
    TwoSteps,
}

/// What an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A tensor or a number, which takes part in promotion.
    Value,
    /// A bool tensor.
    Mask,
    /// A tensor that gives the result its shape, strides and dtype, and is not read.
    Pattern,
    /// A number, which takes no part in promotion.
    Setting,
}

/// All of an op but its formula's code.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The op's name.
    pub name: &'static str,
    /// The formula, as Rust.
    pub(super) text: &'static str,
    /// Each one's name, role and default.
    pub operands: Vec<(&'static str, Role, Value<'static>)>,
    /// How it treats dtypes.
    pub rule: Rule,
}

/// How an op treats dtypes, and what else sets it apart.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Rule {
    pub takes: Takes,
    pub gives: Gives,
    pub accuracy: Accuracy,
    pub(super) strides: Strides,
    /// Whether it calls the functions of `special.rs`.
    pub(super) is_special: bool,
}

impl Rule {
    pub(super) const fn new(takes: Takes, gives: Gives) -> Self {
        Self { takes, gives, accuracy: Accuracy::Exact, strides: Strides::InOrder, is_special: false }
    }

    /// The dtype of the formula's value.
    pub fn result(self, promoted: DType) -> DType {
        if self.gives == Gives::Bool { DType::Bool } else { promoted }
    }

    pub(super) const fn moved(self) -> Self {
        Self { accuracy: Accuracy::Moved, ..self }
    }

    pub(super) const fn relative(self, epsilons: u8) -> Self {
        Self { accuracy: Accuracy::Relative(epsilons as f64), ..self }
    }

    pub(super) const fn absolute(self, epsilons: u8) -> Self {
        Self { accuracy: Accuracy::Absolute(epsilons as f64), ..self }
    }

    pub(super) const fn second_leads(self) -> Self {
        Self { strides: Strides::SecondLeads, ..self }
    }

    pub(super) const fn tensors_lead(self) -> Self {
        Self { strides: Strides::TensorsLead, ..self }
    }

    pub(super) const fn two_steps(self) -> Self {
        Self { strides: Strides::TwoSteps, ..self }
    }

    pub(super) const fn like_first(self) -> Self {
        Self { strides: Strides::LikeFirst, ..self }
    }
}

impl Entry {
    pub(super) fn new(
        [name, text]: [&'static str; 2],
        values: &[&'static str],
        settings: &[(&'static str, Option<f64>)],
        rule: Rule,
    ) -> Self {
        let role = |name: &str| match name {
            "mask" | "condition" => Role::Mask,
            _ if !text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name) => Role::Pattern,
            _ => Role::Value,
        };
        // An integer default suits integer tensors too.
        let default = |value: f64| if value.fract() == 0.0 { Value::Int(value as i64) } else { Value::Float(value) };
        let settings = settings.iter().map(|&(name, value)| (name, Role::Setting, value.map_or(Value::None, default)));
        let operands = values.iter().map(|&name| (name, role(name), Value::None)).chain(settings).collect();
        Self { name: name.trim_start_matches("r#"), text, operands, rule }
    }

    /// The dtype to which operands are converted, given each one's dtype and its rank if it is a tensor.
    ///
    /// Tensors with dimensions come before 0-d ones, and those before numbers, unless the later is of a higher kind.
    pub fn promoted(&self, operands: impl Iterator<Item = Option<(DType, Option<usize>)>>) -> Option<DType> {
        let mut tiers = [None::<DType>; 3];
        for (operand, (_, role, _)) in operands.zip(&self.operands) {
            let (Some((dtype, rank)), Role::Value | Role::Pattern) = (operand, role) else { continue };
            let (tier, dtype) = match rank {
                Some(rank) => (usize::from(rank == 0), dtype),
                None => (2, if dtype.is_float() { DType::F32 } else { dtype }),
            };
            if self.rule.gives == Gives::First {
                return Some(dtype);
            }
            tiers[tier] = Some(tiers[tier].map_or(dtype, |known| known.promote(dtype)));
        }
        let promoted =
            tiers.into_iter().flatten().reduce(|high, low| if kind(low) > kind(high) { low } else { high })?;
        Some(if self.rule.gives == Gives::Float && !promoted.is_float() { DType::F32 } else { promoted })
    }
}

/// 0 for bool, 1 for integers, 2 for floats.
pub fn kind(dtype: DType) -> u8 {
    u8::from(dtype != DType::Bool) + u8::from(dtype.is_float())
}

impl Takes {
    pub(super) fn admits(self, dtype: DType) -> bool {
        match self {
            Self::All => true,
            Self::Numbers => kind(dtype) > 0,
            Self::Floats => kind(dtype) == 2,
            Self::Bits => kind(dtype) < 2,
            Self::Integers => kind(dtype) == 1,
        }
    }

    pub(super) fn wanted(self) -> &'static str {
        ["any dtype", "an integer or a float", "a float", "an integer or a bool", "an integer"][self as usize]
    }
}

/// Visits each formula as a type of its own, so that a backend can compile a loop around it.
pub trait Formulas {
    /// An op that works on floats.
    fn float<const N: usize>(
        &mut self,
        entry: &Entry,
        in_f64: impl Fn([f64; N]) -> f64 + Copy + Send + Sync + 'static,
        in_f32: impl Fn([f32; N]) -> f32 + Copy + Send + Sync + 'static,
    );

    /// An op that works on integers. They are promoted to i64, and the result wraps.
    fn integer<const N: usize>(
        &mut self,
        entry: &Entry,
        integer: impl Fn([Integer; N]) -> Integer + Copy + Send + Sync + 'static,
    );
}
