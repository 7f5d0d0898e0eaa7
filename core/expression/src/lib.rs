//! Pointwise formulas. This crate is internal: depend on `gemcut` or `gemcut-plugin`.
//!
//! A formula's text is parsed into a [`Term`], which gives its C++. With its operands' dtypes, a [`Builder`] makes that an
//! [`Expression`], which the op `evaluate` hands to any backend. The `math` modules have what a formula may call in Rust.

mod builder;
mod expression;
mod instruction;
mod interpret;
#[allow(missing_docs)]
pub mod math_f32;
#[allow(missing_docs)]
pub mod math_f64;
mod math_float;
#[allow(missing_docs)]
pub mod math_integer;
mod special;
mod term;

pub use builder::Builder;
pub use expression::{Expression, Node};
pub use instruction::Instruction;
pub use interpret::{Bits, Strips, from_bits, to_bits};
pub use term::Term;
