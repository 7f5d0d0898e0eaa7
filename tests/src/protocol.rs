//! What the supervisor and its workers say to each other, a line of JSON at a time.

use serde::{Deserialize, Serialize};

use crate::report::Verdict;

/// Set in a worker's environment. Its standard input is then a socket to the supervisor.
pub(crate) const WORKER_FLAG: &str = "GEMCUT_CONFORMANCE_WORKER";

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub device: String,
    pub id: String,
    /// A worker stops at its program's first run, which need not be the one that it works for.
    pub plugins: Vec<std::ffi::OsString>,
    pub heuristics: Vec<std::ffi::OsString>,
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
    /// Whether the device computed anything, which a refused or empty call does not show.
    pub computed: bool,
    pub consulted: Vec<Consulted>,
}

impl Outcome {
    pub(crate) fn new(verdict: Verdict, message: String) -> Self {
        Self { verdict, message, computed: false, consulted: Vec::new() }
    }
}
