//! How a backend is declared.

use std::sync::Arc;

use gemcut_heuristics::KernelSpec;

use crate::call::schema::Heuristics;
use crate::device::driver::Driver;
use crate::plan::planner::Planner;
use crate::types::error::Result;

type PlanFn = dyn Fn(&mut Planner<'_>) -> Result<()> + Send + Sync;

/// An implementation that is tried before the portable kernel.
#[derive(Clone)]
pub struct Override {
    pub(crate) target: String,
    pub(crate) name: String,
    pub(crate) architecture: Option<String>,
    pub(crate) takes_every_form: bool,
    pub(crate) plan: Arc<PlanFn>,
}

impl Override {
    /// Implements the op or family called `target`, under the `name` that `explain` shows.
    ///
    /// A name that is both, as `sort` is, means the op. A family of Gemcut's means its built-in ops, and any other
    /// family the ops that it has when the override is registered.
    ///
    /// `plan` declines a call by returning [`Error::unsupported`](crate::Error::unsupported).
    pub fn new(
        target: &str,
        name: &str,
        plan: impl Fn(&mut Planner<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            target: target.to_owned(),
            name: name.to_owned(),
            architecture: None,
            takes_every_form: false,
            plan: Arc::new(plan),
        }
    }

    /// Offers it the calls that [`Operator::suits_overrides`](crate::Operator::suits_overrides) holds back. This is for a
    /// built-in backend, which changes with the op.
    #[doc(hidden)]
    pub fn for_every_form(self) -> Self {
        Self { takes_every_form: true, ..self }
    }

    /// Limits it to one architecture, where it comes before the overrides that have no such limit.
    pub fn only_on(self, architecture: &str) -> Self {
        Self { architecture: Some(architecture.to_owned()), ..self }
    }
}

/// Everything that a vendor supplies.
pub struct Backend {
    pub(crate) name: String,
    pub(crate) driver: Box<dyn Driver>,
    pub(crate) primitives: String,
    pub(crate) architectures: Vec<&'static str>,
    pub(crate) kernels: Vec<KernelSpec>,
    pub(crate) heuristics: Vec<Heuristics>,
    pub(crate) overrides: Vec<Override>,
    pub(crate) disabled_ops: Vec<String>,
}

impl Backend {
    /// A backend whose devices are `name:0`, `name:1` and so on.
    pub fn new(name: &str, driver: impl Driver) -> Self {
        let (primitives, architectures, kernels, heuristics, overrides, disabled_ops) = Default::default();
        Self {
            name: name.to_owned(),
            driver: Box::new(driver),
            primitives,
            architectures,
            kernels,
            heuristics,
            overrides,
            disabled_ops,
        }
    }

    /// Adds C++ that comes before the prelude in every kernel, and defines the primitives under it.
    pub fn primitives(mut self, source: &str) -> Self {
        self.primitives.push_str(source);
        self
    }

    /// Names its chips, so that a heuristics file's `arch` can be checked without waking the driver.
    #[doc(hidden)]
    pub fn architectures(mut self, names: impl IntoIterator<Item = &'static &'static str>) -> Self {
        self.architectures.extend(names);
        self
    }

    /// Declares a kernel of the backend's own whose speed choices come from heuristics.
    pub fn kernel(mut self, kernel: KernelSpec) -> Self {
        self.kernels.push(kernel);
        self
    }

    /// Adds a heuristics file: to the architecture layer if it has an `arch` key, else to the vendor layer.
    pub fn heuristics(mut self, file: &str, yaml: &str) -> Self {
        self.heuristics.push(Heuristics::new(file, yaml));
        self
    }

    /// Adds an override. Of two for one op, the later is tried first.
    pub fn with_override(mut self, implementation: Override) -> Self {
        self.overrides.push(implementation);
        self
    }

    /// Turns off an op that is broken on its chips. It is then unsupported there, as is what cannot do without it.
    pub fn without_op(mut self, name: &str) -> Self {
        self.disabled_ops.push(name.to_owned());
        self
    }
}

/// A backend that is linked in, submitted with `inventory`.
pub struct BuiltinBackend(pub fn() -> Backend);

inventory::collect!(BuiltinBackend);
