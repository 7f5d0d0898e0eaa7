//! Gemcut's conformance suite, as a library. `gemcut conform` is the same suite.
//!
//! ```no_run
//! let report = gemcut_conformance::Suite::new("cpu").op("cdist").quick().run().unwrap();
//! assert!(report.passed(), "{report}");
//! ```
//!
//! Cases run in child processes, so that a crash or a hang fails one case only. A child is this same program with the
//! same arguments, or under `cargo test` the same test, and it never returns from its first [`Suite::run`]. So
//! register backends before that call, and keep what comes before it free of side effects.

#[doc(hidden)]
pub mod catalog;
mod driver;
mod judge;
mod protocol;
mod report;
mod settings;
#[doc(hidden)]
pub mod stage;
mod storage;
mod suite;
mod supervisor;
mod trial;
mod worker;

pub use protocol::Verdict;
pub use report::{CaseResult, Report};
pub use suite::Suite;
#[doc(hidden)]
pub use trial::{check_once, check_within, outputs_of};
