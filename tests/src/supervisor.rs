//! Hands cases to worker processes, and outlives their crashes and hangs.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ffi::OsString;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use gemcut_runtime::{DType, Effort, Forced};

use crate::catalog::Test;
use crate::protocol::{Consulted, Outcome, Request};
use crate::report::{CaseResult, Verdict};
use crate::suite::Suite;
use crate::worker::{Silence, Worker, own_arguments};

/// After this many hangs of one op in one dtype, its other cases there are skipped rather than waited for.
const MAX_HANGS: usize = 3;
const LARGE_PATIENCE: u32 = 10;

struct Job {
    test: Test,
    /// The parameters whose values already have cases; `None` if this case is not to be swept.
    swept: Option<Vec<Consulted>>,
    /// Whether it runs only if it launches a kernel that no case has yet.
    is_spare: bool,
}

#[derive(Default)]
struct Board {
    waiting: VecDeque<Job>,
    running: usize,
    hangs: HashMap<(&'static str, Option<DType>), usize>,
    results: Vec<CaseResult>,
    launched: BTreeSet<String>,
}

struct Supervisor<'a> {
    suite: &'a Suite,
    arguments: Vec<OsString>,
    board: Mutex<Board>,
    changed: Condvar,
}

/// Runs `tests`, and then those of `spares` that it takes to launch each kernel that any of them would.
pub(crate) fn run(suite: &Suite, tests: Vec<Test>, spares: Vec<Test>, sweeps: bool, workers: usize) -> Vec<CaseResult> {
    let job = |test: Test| Job { swept: (sweeps && test.case.sweeps_heuristics).then(Vec::new), test, is_spare: false };
    let (large, ordinary): (VecDeque<_>, _) =
        tests.into_iter().map(job).partition(|job| job.test.case.effort == Effort::Large);
    let spares = spares.into_iter().map(|test| Job { test, swept: None, is_spare: true }).collect();
    let supervisor = Supervisor { suite, arguments: own_arguments(), board: Mutex::default(), changed: Condvar::new() };
    // A large case may need most of the memory, and a spare one depends on those before it, so they go one at a time.
    for (jobs, workers) in [(ordinary, workers), (large, 1), (spares, 1)] {
        supervisor.board().waiting = jobs;
        std::thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(|| supervisor.work()))));
    }
    std::mem::take(&mut supervisor.board().results)
}

impl Supervisor<'_> {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits while the queue is empty but a running case may yet add to it.
    fn next(&self) -> Option<Job> {
        let waited = self.changed.wait_while(self.board(), |board| board.waiting.is_empty() && board.running > 0);
        let mut board = waited.unwrap_or_else(PoisonError::into_inner);
        board.waiting.pop_front().inspect(|_| board.running += 1)
    }

    fn work(&self) {
        let mut worker = None;
        while let Some(job) = self.next() {
            let start = Instant::now();
            let Some(outcome) = self.outcome(&job, &mut worker) else {
                self.board().running -= 1;
                continue;
            };
            if outcome.verdict == Verdict::Fail {
                // Its memory, or its device's context, can no longer be trusted.
                worker = None;
            }
            let mut board = self.board();
            board.waiting.extend(variants(&job, &outcome.consulted));
            board.running -= 1;
            board.launched.extend(outcome.kernels.iter().cloned());
            board.results.push(CaseResult::new(&job.test, outcome, start.elapsed(), self.suite));
            if let (Some(progress), Some(result)) = (&self.suite.progress, board.results.last()) {
                progress(result, if job.is_spare { 0 } else { board.waiting.len() + board.running });
            }
            self.changed.notify_all();
        }
        worker.map(|mut worker| worker.end(Duration::from_secs(10)));
    }

    fn outcome(&self, Job { test, is_spare, .. }: &Job, slot: &mut Option<Worker>) -> Option<Outcome> {
        let (group, fail) =
            ((test.op.name(), test.dtypes().next()), |message| Some(Outcome::new(Verdict::Fail, message)));
        if self.board().hangs.get(&group).is_some_and(|&hangs| hangs >= MAX_HANGS) {
            let reason = format!("{MAX_HANGS} cases of this op and dtype have already hung");
            return (!is_spare).then(|| Outcome::new(Verdict::Skipped, reason));
        }
        let worker = match slot.take().map_or_else(|| Worker::start(&self.arguments), Ok) {
            Ok(worker) => slot.insert(worker),
            Err(error) => return fail(format!("a worker process did not start: {error}")),
        };
        let timeout =
            self.suite.timeout.saturating_mul(if test.case.effort == Effort::Large { LARGE_PATIENCE } else { 1 });
        let [plugins, heuristics] =
            [&self.suite.plugins, &self.suite.heuristics].map(|files| files.iter().map(Into::into).collect());
        let launched = is_spare.then(|| self.board().launched.clone());
        let request = Request { device: self.suite.device.clone(), id: test.id(), plugins, heuristics, launched };
        match worker.ask(&request, timeout) {
            Ok(outcome) => outcome,
            Err(Silence::Died(how)) => fail(format!("it crashed ({how})")),
            Err(Silence::Hung(phase)) => {
                *self.board().hangs.entry(group).or_default() += 1;
                fail(format!("it timed out after {timeout:?}, while {}", phase.describe()))
            }
        }
    }
}

/// `job` with each legal value of each parameter that it is the first in its line to consult.
fn variants(job: &Job, consulted: &[Consulted]) -> Vec<Job> {
    let Some(mut swept) = job.swept.clone() else { return Vec::new() };
    let known = swept.len();
    for param in consulted {
        if !swept.contains(param) {
            swept.push(param.clone());
        }
    }
    let forced = swept[known..].iter().flat_map(|Consulted { kernel, param, legal }| {
        legal.iter().map(|&value| Forced { kernel: kernel.clone(), param: param.clone(), value })
    });
    let variant = |forced| Job {
        test: Test { forced: [&job.test.forced[..], &[forced]].concat(), ..job.test.clone() },
        swept: Some(swept.clone()),
        is_spare: false,
    };
    forced.map(variant).collect()
}
