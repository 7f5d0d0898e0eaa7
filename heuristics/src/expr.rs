//! Expressions over checked integers, with names already resolved.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Variable {
    Input(usize),
    Fact(usize),
    Param(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Cdiv,
    Min,
    Max,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Unary {
    Not,
    NextPow2,
    PrevPow2,
}

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    Int(i64),
    Variable(Variable),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
    /// Condition, then, else. `and` and `or` are written with it, so that they short-circuit.
    If(Box<[Expr; 3]>),
}

pub(crate) trait Scope {
    type Error;
    fn read(&mut self, variable: Variable) -> Result<i64, Self::Error>;
    fn arithmetic_error(&self, what: &'static str) -> Self::Error;
}

/// A scope with no parameters.
pub(crate) struct Values<'a> {
    pub inputs: &'a [i64],
    pub facts: &'a [i64],
}

impl Scope for Values<'_> {
    type Error = &'static str;

    fn read(&mut self, variable: Variable) -> Result<i64, Self::Error> {
        match variable {
            Variable::Input(position) => Ok(self.inputs[position]),
            Variable::Fact(position) => Ok(self.facts[position]),
            Variable::Param(_) => Err("this section has no parameters"),
        }
    }

    fn arithmetic_error(&self, what: &'static str) -> Self::Error {
        what
    }
}

impl Expr {
    pub(crate) fn eval<S: Scope>(&self, scope: &mut S) -> Result<i64, S::Error> {
        let outcome = match self {
            Self::Int(value) => return Ok(*value),
            Self::Variable(variable) => return scope.read(*variable),
            Self::If(parts) => return parts[if parts[0].eval(scope)? != 0 { 1 } else { 2 }].eval(scope),
            Self::Unary(op, operand) => op.apply(operand.eval(scope)?),
            Self::Binary(op, sides) => op.apply(sides[0].eval(scope)?, sides[1].eval(scope)?),
        };
        outcome.map_err(|what| scope.arithmetic_error(what))
    }

    /// The value, if it depends on no variable.
    pub(crate) fn constant(&self) -> Result<Option<i64>, String> {
        struct NoVariables;
        impl Scope for NoVariables {
            type Error = Option<String>;
            fn read(&mut self, _: Variable) -> Result<i64, Self::Error> {
                Err(None)
            }
            fn arithmetic_error(&self, what: &'static str) -> Self::Error {
                Some(what.to_owned())
            }
        }
        self.eval(&mut NoVariables).map(Some).or_else(|error| error.map_or(Ok(None), Err))
    }

    /// Whether it reads any variable for which `is_wanted` holds.
    pub(crate) fn reads(&self, is_wanted: &impl Fn(Variable) -> bool) -> bool {
        match self {
            Self::Int(_) => false,
            Self::Variable(variable) => is_wanted(*variable),
            Self::Unary(_, operand) => operand.reads(is_wanted),
            Self::Binary(_, sides) => sides.iter().any(|side| side.reads(is_wanted)),
            Self::If(parts) => parts.iter().any(|part| part.reads(is_wanted)),
        }
    }
}

const OVERFLOW: &str = "the arithmetic overflows 64 bits";

impl Unary {
    fn apply(self, a: i64) -> Result<i64, &'static str> {
        match self {
            Self::Not => Ok((a == 0).into()),
            Self::NextPow2 => i64::try_from((a.max(1) as u64).next_power_of_two()).map_err(|_| OVERFLOW),
            Self::PrevPow2 => Ok(1 << a.max(1).ilog2()),
        }
    }
}

impl Binary {
    fn apply(self, a: i64, b: i64) -> Result<i64, &'static str> {
        if b == 0 && matches!(self, Self::Div | Self::Rem | Self::Cdiv) {
            return Err("division by zero");
        }
        let (a, b) = (i128::from(a), i128::from(b));
        let floor = |a: i128| (a * b.signum()).div_euclid(b.abs());
        let exact = match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => floor(a),
            Self::Rem => a - floor(a) * b,
            Self::Cdiv => -floor(-a),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Eq => (a == b).into(),
            Self::Ne => (a != b).into(),
            Self::Lt => (a < b).into(),
            Self::Le => (a <= b).into(),
            Self::Gt => (a > b).into(),
            Self::Ge => (a >= b).into(),
        };
        i64::try_from(exact).map_err(|_| OVERFLOW)
    }
}
