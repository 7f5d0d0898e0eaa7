//! What an op implements, and the handle of one that is registered.

use std::fmt;

use crate::call::args::Args;
use crate::call::schema::Schema;
use crate::op::case::Case;
use crate::op::reference::{Inputs, Reference};
use crate::plan::planner::Planner;
use crate::types::error::{Error, Result};
use crate::types::layout::Layout;

/// An op: its shape rule, its portable implementation, and the means to test any implementation of it.
pub trait Operator: Send + Sync + 'static {
    /// Asked for once, at registration.
    fn schema(&self) -> Schema;

    /// Checks the arguments and lays out the outputs.
    fn infer(&self, args: &Args) -> Result<Vec<Layout>>;

    /// Whether a backend's override is offered the call. An op that gains an argument or a kind of input says no to
    /// calls that use it, since an override that was written before would answer them wrongly.
    fn suits_overrides(&self, _args: &Args) -> bool {
        true
    }

    /// Plans the portable kernels, for any device that has a compiler. Some output has elements.
    fn plan(&self, _planner: &mut Planner<'_>) -> Result<()> {
        Err(Error::unsupported("it has no portable kernel"))
    }

    /// Plans the call as calls of the ops that [`Schema::composed_of`] names. It is the last candidate, on any device.
    fn compose(&self, _planner: &mut Planner<'_>) -> Result<()> {
        Err(Error::unsupported("it has no composition"))
    }

    /// How many counters of the random stream a call uses. Those of the ops that it calls are counted for it.
    fn counters(&self, _args: &Args, _outputs: &[Layout]) -> u64 {
        0
    }

    /// The right answer, computed plainly in f64.
    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a>;

    /// The calls that the conformance suite makes. An op with none fails it.
    fn cases(&self) -> Vec<Case>;
}

/// Ops that are linked in, submitted with `inventory`.
pub struct BuiltinOps(pub fn() -> Vec<Box<dyn Operator>>);

inventory::collect!(BuiltinOps);

pub(crate) struct OpEntry {
    pub schema: Schema,
    pub operator: Box<dyn Operator>,
    pub is_built_in: bool,
}

/// A registered op. Look it up once; it is cheap to copy and lives as long as the process.
#[derive(Clone, Copy)]
pub struct Op(pub(crate) &'static OpEntry);

impl Op {
    /// Its name.
    pub fn name(self) -> &'static str {
        self.0.schema.name
    }

    /// Its arguments and outputs.
    pub fn schema(self) -> &'static Schema {
        &self.0.schema
    }

    #[doc(hidden)]
    pub fn operator(self) -> &'static dyn Operator {
        &*self.0.operator
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
