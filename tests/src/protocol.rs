//! What the supervisor and its workers say to each other, a line of JSON at a time.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Set in a worker's environment. Its standard input is then a socket to the supervisor.
pub(crate) const WORKER_FLAG: &str = "GEMCUT_CONFORMANCE_WORKER";

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub device: String,
    pub id: String,
    /// A worker stops at its program's first run, which need not be the one that it works for.
    pub plugins: Vec<std::ffi::OsString>,
    pub heuristics: Vec<std::ffi::OsString>,
    /// If this is there, the case is passed over unless it launches some other kernel.
    pub launched: Option<BTreeSet<String>>,
}

/// What a worker is busy with. It says so at each change, so that a timeout can be put down to one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Phase {
    Preparing,
    Compiling,
    Running,
    Comparing,
}

impl Phase {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Preparing => "preparing the call",
            Self::Compiling => "compiling",
            Self::Running => "running",
            Self::Comparing => "comparing with the reference",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Entered(Phase),
    /// There is no outcome if the case was passed over.
    Done(Option<Outcome>),
}

/// A heuristic parameter that a case's plan read.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Consulted {
    pub kernel: String,
    pub param: String,
    pub legal: Vec<i64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub verdict: Verdict,
    pub message: String,
    /// Whether passing took any work of the device, which a refused or empty call does not.
    pub computed: bool,
    pub kernels: BTreeSet<String>,
    pub consulted: Vec<Consulted>,
}

impl Outcome {
    pub(crate) fn new(verdict: Verdict, message: String) -> Self {
        Self { verdict, message, computed: false, kernels: BTreeSet::new(), consulted: Vec::new() }
    }
}

/// What came of one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// Right in every respect.
    Pass,
    /// Wrong, crashed, hung, or declined although the backend claims it.
    Fail,
    /// The backend does not claim this dtype or op.
    Unsupported,
    /// Not tried, for want of memory or because cases like it hung.
    Skipped,
}
