//! The results of a run, as text, JSON and JUnit.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use gemcut_runtime::{DType, Device};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;

use crate::driver;
use crate::protocol::{Outcome, Verdict};
use crate::settings::Settings;

/// The failures that the text report spells out. JSON and JUnit have them all.
const FAILURES_SHOWN: usize = 20;

/// One case's result.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The same in every run and on every device.
    pub id: String,
    /// The op's name, or `driver` for a check of the driver.
    pub op: &'static str,
    /// The first dtype among its arguments.
    pub dtype: &'static str,
    /// What came of it.
    pub verdict: Verdict,
    /// Why, unless it passed.
    pub message: String,
    /// The command that repeats it.
    pub repeat: String,
    /// How long it took.
    pub seconds: f64,
    /// Whether it passed by computing something, and not by refusing the call or having nothing to write.
    pub computed: bool,
    /// The kernels that it launches.
    pub kernels: BTreeSet<String>,
}

impl CaseResult {
    pub(crate) fn new(
        id: String,
        op: &'static str,
        dtype: Option<DType>,
        outcome: Outcome,
        took: Duration,
        settings: &Settings,
    ) -> Self {
        let Outcome { verdict, message, computed, kernels, .. } = outcome;
        Self {
            repeat: settings.command(&id),
            id,
            op,
            dtype: dtype.map_or("", DType::name),
            verdict,
            message,
            seconds: took.as_secs_f64(),
            computed,
            kernels,
        }
    }
}

/// The library drops control characters, but not these two, which XML also forbids.
fn xml_text(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// The results of a run. It displays as the failures, a table of ops by dtype, and the counts.
#[derive(Clone, Debug)]
pub struct Report {
    device: Device,
    cases: Vec<CaseResult>,
}

impl Report {
    pub(crate) fn new(device: Device, mut cases: Vec<CaseResult>) -> Self {
        cases.sort_by(|a, b| a.id.cmp(&b.id));
        Self { device, cases }
    }

    /// Whether no case failed, and the device computed something or, if only its driver was checked, passed a check.
    pub fn passed(&self) -> bool {
        let is_driver_only = self.driver_checks().count() == self.cases.len();
        let shown = if is_driver_only { self.count(Verdict::Pass) } else { self.computed() };
        self.count(Verdict::Fail) == 0 && shown > 0
    }

    fn driver_checks(&self) -> impl Iterator<Item = &CaseResult> {
        self.cases.iter().filter(|case| case.op == driver::FAMILY)
    }

    /// How many cases passed by computing something. The others that passed are refusals, or had nothing to write.
    pub fn computed(&self) -> usize {
        self.cases.iter().filter(|case| case.computed).count()
    }

    /// The kernels that the cases launch.
    pub fn kernels(&self) -> BTreeSet<&str> {
        self.cases.iter().flat_map(|case| &case.kernels).map(String::as_str).collect()
    }

    /// Every result, by id.
    pub fn cases(&self) -> &[CaseResult] {
        &self.cases
    }

    /// How many cases had this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|case| case.verdict == verdict).count()
    }

    /// The whole report as JSON.
    pub fn to_json(&self) -> String {
        let report = serde_json::json!({
            "device": self.device.to_string(),
            "simulated": self.device.info().simulated,
            "passed": self.passed(),
            "counts": {
                "pass": self.count(Verdict::Pass),
                "computed": self.computed(),
                "fail": self.count(Verdict::Fail),
                "unsupported": self.count(Verdict::Unsupported),
                "skipped": self.count(Verdict::Skipped),
            },
            "kernels": self.kernels(),
            "cases": self.cases,
        });
        format!("{report:#}")
    }

    /// The whole report as JUnit XML, in which an unsupported case is a skipped one.
    pub fn to_junit(&self) -> String {
        let failure = || TestCaseStatus::non_success(NonSuccessKind::Failure);
        let mut suite = TestSuite::new(self.device.to_string());
        for case in &self.cases {
            let mut status = match case.verdict {
                Verdict::Pass => TestCaseStatus::success(),
                Verdict::Fail => failure(),
                Verdict::Unsupported | Verdict::Skipped => TestCaseStatus::skipped(),
            };
            status.set_message(xml_text(&case.message)).set_description(xml_text(&case.repeat));
            let mut entry = TestCase::new(xml_text(&case.id), status);
            entry.set_classname(case.op).set_time(Duration::from_secs_f64(case.seconds));
            suite.add_test_case(entry);
        }
        if !self.passed() && self.count(Verdict::Fail) == 0 {
            suite.add_test_case(TestCase::new("the device computed something", failure()));
        }
        let mut report = quick_junit::Report::new("gemcut conform");
        report.add_test_suite(suite).to_string().unwrap_or_default()
    }

    fn cell(&self, op: &str, dtype: &str) -> String {
        let cases = self.cases.iter().filter(|case| (case.op, case.dtype) == (op, dtype));
        let count = |verdict| cases.clone().filter(|case| case.verdict == verdict).count();
        match [count(Verdict::Fail), cases.clone().filter(|case| case.computed).count(), count(Verdict::Unsupported)] {
            [0, 0, 0] => "-".into(),
            [0, 0, _] => "unsup".into(),
            [0, computed, _] => computed.to_string(),
            [failed, ..] => format!("{failed} FAIL"),
        }
    }

    /// The table of ops by dtype, and how many of their cases that `passed` computed something.
    fn write_ops(&self, f: &mut fmt::Formatter<'_>, passed: usize) -> fmt::Result {
        let ops: BTreeSet<_> = self.cases.iter().map(|case| case.op).filter(|&op| op != driver::FAMILY).collect();
        let Some(longest) = ops.iter().map(|op| op.len()).max() else { return Ok(()) };
        let width = longest.max("cases computed".len());
        let row = |label: &str, cell: &dyn Fn(&str) -> String| {
            DType::ALL.iter().fold(format!("{label:width$}"), |row, dtype| format!("{row}{:>9}", cell(dtype.name())))
        };
        writeln!(f, "{}", row("cases computed", &str::to_owned))?;
        ops.iter().try_for_each(|op| writeln!(f, "{}", row(op, &|dtype| self.cell(op, dtype))))?;
        let (computed, kernels) = (self.computed(), self.kernels().len());
        let launched = if kernels > 0 { format!(". The run launched {kernels} kernels") } else { String::new() };
        writeln!(
            f,
            "Of the cases that passed, {computed} computed something and {} were refusals or empty{launched}.",
            passed - computed
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failed = self.count(Verdict::Fail);
        for case in self.cases.iter().filter(|case| case.verdict == Verdict::Fail).take(FAILURES_SHOWN) {
            writeln!(f, "FAIL {}\n  {}\n  repeat: {}", case.id, case.message, case.repeat)?;
        }
        if failed > FAILURES_SHOWN {
            writeln!(f, "... and {} more failures", failed - FAILURES_SHOWN)?;
        }
        let checks_passed = self.driver_checks().filter(|case| case.verdict == Verdict::Pass).count();
        let [passed, unsupported, skipped] =
            [Verdict::Pass, Verdict::Unsupported, Verdict::Skipped].map(|verdict| self.count(verdict));
        self.write_ops(f, passed - checks_passed)?;
        if let checks @ 1.. = self.driver_checks().count() {
            writeln!(f, "The driver passed {checks_passed} of {checks} checks.")?;
        }
        for case in self.driver_checks().filter(|case| ![Verdict::Pass, Verdict::Fail].contains(&case.verdict)) {
            writeln!(f, "  {} did not run: {}", case.id, case.message)?;
        }
        let simulated = if self.device.info().simulated { " (simulated)" } else { "" };
        write!(
            f,
            "{}{simulated}: {passed} passed, {failed} failed, {unsupported} unsupported, {skipped} skipped",
            self.device
        )?;
        if failed == 0 && !self.passed() {
            write!(f, "\nThe device computed nothing, so this is not a pass.")
        } else {
            Ok(())
        }
    }
}
