//! What to run.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use gemcut_runtime::{Device, Effort, Error, ErrorKind, Op, Result, registry};

use crate::catalog::Test;
use crate::driver;
use crate::report::{CaseResult, Report};
use crate::settings::{Settings, load};
use crate::supervisor::{self, Progress};

/// A run of the suite on one device.
#[must_use]
pub struct Suite {
    settings: Settings,
    progress: Option<Box<Progress>>,
    ops: Vec<String>,
    families: Vec<String>,
    cases: Vec<String>,
    effort: Effort,
}

impl Suite {
    /// The checks of the driver and every op's ordinary cases, on the device with this name.
    pub fn new(device: &str) -> Self {
        let (ops, families, cases, heuristics, plugins) = Default::default();
        let settings = Settings { device: device.into(), timeout: Duration::from_secs(60), heuristics, plugins };
        Self { settings, progress: None, ops, families, cases, effort: Effort::Normal }
    }

    /// Loads a plugin first.
    ///
    /// # Safety
    /// A plugin is trusted code, as for [`gemcut::load_plugin`].
    pub unsafe fn plugin(mut self, file: impl Into<PathBuf>) -> Self {
        self.settings.plugins.push(file.into());
        self
    }

    /// Loads a heuristics file into the user layer first.
    pub fn heuristics(mut self, file: impl Into<PathBuf>) -> Self {
        self.settings.heuristics.push(file.into());
        self
    }

    /// Only this op, and any others that are named this way.
    pub fn op(mut self, name: &str) -> Self {
        self.ops.push(name.into());
        self
    }

    /// Only the ops of this family, and any others that are named this way or by [`op`](Self::op). The family
    /// `driver` is the checks of memory, copies, streams and events.
    pub fn family(mut self, name: &str) -> Self {
        self.families.push(name.into());
        self
    }

    /// Only the case with this id, and any others that are named this way.
    pub fn case(mut self, id: &str) -> Self {
        self.cases.push(id.into());
        self
    }

    /// Only a few cases of each kind, which between them launch every kernel that the others do.
    pub fn quick(self) -> Self {
        Self { effort: Effort::Quick, ..self }
    }

    /// Also tensors past 2^31 and 2^32 elements, where memory allows.
    pub fn large(self) -> Self {
        Self { effort: Effort::Large, ..self }
    }

    /// How long a case may take, compiling included. The default is a minute; a large case gets ten times as long.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout.max(Duration::from_millis(1));
        self
    }

    /// Calls `progress` with each result, and the number of cases that are known to remain.
    pub fn progress(self, progress: impl Fn(&CaseResult, usize) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Box::new(progress)), ..self }
    }

    /// Runs the cases. An error means that the run could not start; failed cases are in the report.
    pub fn run(&self) -> Result<Report> {
        crate::worker::serve_if_worker();
        load(&self.settings.plugins, &self.settings.heuristics)?;
        let device = Device::named(&self.settings.device)?;
        let is_included = |test: &Test| test.case.effort <= self.effort || !self.cases.is_empty();
        let (tests, mut spares): (Vec<_>, Vec<_>) = self.tests()?.into_iter().partition(is_included);
        let has_kernels = device.info().runs_portable_kernels || device.driver().compiler().is_ok();
        spares.retain(|test| test.case.effort == Effort::Normal && has_kernels);
        spares.sort_by_cached_key(Test::elements);
        let (progress, checks) = (self.progress.as_deref(), self.driver_checks());
        let results = supervisor::run(&self.settings, progress, &checks, tests, spares, self.cases.is_empty());
        Ok(Report::new(device, results))
    }

    fn driver_checks(&self) -> Vec<String> {
        let is_everything = self.ops.is_empty() && self.families.is_empty();
        let is_chosen = is_everything || self.families.iter().any(|name| name == driver::FAMILY);
        driver::ids().filter(|id| is_chosen && (self.cases.is_empty() || self.cases.contains(id))).collect()
    }

    fn tests(&self) -> Result<Vec<Test>> {
        let named = self.ops.iter().map(|name| registry::op(name).map(|op| op.name())).collect::<Result<Vec<_>>>()?;
        let families: BTreeSet<_> =
            registry::ops().iter().map(|op| op.schema().family).chain([driver::FAMILY]).collect();
        if let Some(unknown) = self.families.iter().find(|name| !families.contains(name.as_str())) {
            let known = Vec::from_iter(families).join(", ");
            return Err(Error::new(ErrorKind::NotFound, format!("no family {unknown:?}; there are {known}")));
        }
        let is_chosen = |op: &Op| {
            let is_named = named.contains(&op.name()) || self.families.iter().any(|name| name == op.schema().family);
            is_named || (named.is_empty() && self.families.is_empty())
        };
        let mut tests = Vec::new();
        for op in registry::ops().into_iter().filter(is_chosen) {
            let declared = Test::all(op);
            let ids: BTreeSet<_> = declared.iter().map(Test::id).filter(|id| !id.contains('@')).collect();
            if declared.is_empty() || ids.len() != declared.len() {
                let problem = format!("{} must declare cases, each with a name of its own that has no @", op.name());
                return Err(Error::new(ErrorKind::Registration, problem));
            }
            tests.extend(declared);
        }
        if self.cases.is_empty() {
            return Ok(tests);
        }
        let find = |id: &String| {
            Test::find(&tests, id).ok_or_else(|| Error::new(ErrorKind::NotFound, format!("no case {id:?}")))
        };
        let checks = self.driver_checks();
        self.cases.iter().filter(|id| !checks.contains(id)).map(find).collect()
    }
}
