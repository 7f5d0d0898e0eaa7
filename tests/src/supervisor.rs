//! Hands cases to worker processes, and outlives their crashes and hangs.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ffi::OsString;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use gemcut_runtime::{DType, Effort, Forced};

use crate::catalog::Test;
use crate::driver;
use crate::protocol::{Consulted, Outcome, Request, Verdict};
use crate::report::CaseResult;
use crate::settings::Settings;
use crate::worker::{Silence, Worker, own_arguments};

/// After this many hangs of one op in one dtype, its other cases there are skipped rather than waited for.
const MAX_HANGS: usize = 3;
const LARGE_PATIENCE: u32 = 10;
const EXIT_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) type Progress = dyn Fn(&CaseResult, usize) + Send + Sync;

struct Job {
    test: Test,
    /// The parameters whose values already have cases; `None` if this case is not to be swept.
    swept: Option<Vec<Consulted>>,
    /// Whether it runs only if it launches a kernel that no case has yet.
    is_spare: bool,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Job>,
    running: usize,
    hangs: HashMap<(&'static str, Option<DType>), usize>,
    results: Vec<CaseResult>,
    launched: BTreeSet<String>,
}

struct Supervisor<'a> {
    settings: &'a Settings,
    progress: Option<&'a Progress>,
    arguments: Vec<OsString>,
    queue: Mutex<Queue>,
    changed: Condvar,
}

/// Runs the driver's `checks`, then `tests`, and then those of `spares` that it takes to launch each kernel that any of
/// them would.
pub(crate) fn run(
    settings: &Settings,
    progress: Option<&Progress>,
    checks: &[String],
    tests: Vec<Test>,
    spares: Vec<Test>,
    sweeps: bool,
) -> Vec<CaseResult> {
    let workers = std::thread::available_parallelism().map_or(1, usize::from).min(8);
    let job = |test: Test| Job { swept: (sweeps && test.case.sweeps_heuristics).then(Vec::new), test, is_spare: false };
    let (large, ordinary): (VecDeque<_>, _) =
        tests.into_iter().map(job).partition(|job| job.test.case.effort == Effort::Large);
    let spares = spares.into_iter().map(|test| Job { test, swept: None, is_spare: true }).collect();
    let supervisor =
        Supervisor { settings, progress, arguments: own_arguments(), queue: Mutex::default(), changed: Condvar::new() };
    supervisor.check_driver(checks);
    // A large case may need most of the memory, and a spare one depends on those before it, so they go one at a time.
    for (jobs, workers) in [(ordinary, workers), (large, 1), (spares, 1)] {
        supervisor.queue().waiting = jobs;
        std::thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(|| supervisor.work()))));
    }
    std::mem::take(&mut supervisor.queue().results)
}

impl Supervisor<'_> {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits while the queue is empty but a running case may yet add to it.
    fn next(&self) -> Option<Job> {
        let waited = self.changed.wait_while(self.queue(), |queue| queue.waiting.is_empty() && queue.running > 0);
        let mut queue = waited.unwrap_or_else(PoisonError::into_inner);
        queue.waiting.pop_front().inspect(|_| queue.running += 1)
    }

    /// One at a time, since some watch the device's free memory.
    fn check_driver(&self, ids: &[String]) {
        let mut worker = None;
        for (done, id) in ids.iter().enumerate() {
            let start = Instant::now();
            let Some(outcome) = self.ask(id, None, self.settings.timeout, &mut worker, || {}) else { continue };
            let result = CaseResult::new(id.clone(), driver::FAMILY, None, outcome, start.elapsed(), self.settings);
            self.progress.inspect(|progress| progress(&result, ids.len() - done - 1));
            self.queue().results.push(result);
        }
        worker.map(|mut worker| worker.end(EXIT_PATIENCE));
    }

    fn work(&self) {
        let mut worker = None;
        while let Some(job) = self.next() {
            let start = Instant::now();
            let Some(outcome) = self.outcome(&job, &mut worker) else {
                self.queue().running -= 1;
                continue;
            };
            let mut queue = self.queue();
            queue.waiting.extend(variants(&job, &outcome.consulted));
            queue.running -= 1;
            queue.launched.extend(outcome.kernels.iter().cloned());
            let (id, op, dtype) = (job.test.id(), job.test.op.name(), job.test.dtypes().next());
            queue.results.push(CaseResult::new(id, op, dtype, outcome, start.elapsed(), self.settings));
            if let (Some(progress), Some(result)) = (self.progress, queue.results.last()) {
                progress(result, if job.is_spare { 0 } else { queue.waiting.len() + queue.running });
            }
            self.changed.notify_all();
        }
        worker.map(|mut worker| worker.end(EXIT_PATIENCE));
    }

    fn outcome(&self, Job { test, is_spare, .. }: &Job, slot: &mut Option<Worker>) -> Option<Outcome> {
        let group = (test.op.name(), test.dtypes().next());
        if self.queue().hangs.get(&group).is_some_and(|&hangs| hangs >= MAX_HANGS) {
            let reason = format!("{MAX_HANGS} cases of this op and dtype have already hung");
            return (!is_spare).then(|| Outcome::new(Verdict::Skipped, reason));
        }
        let timeout =
            self.settings.timeout.saturating_mul(if test.case.effort == Effort::Large { LARGE_PATIENCE } else { 1 });
        let launched = is_spare.then(|| self.queue().launched.clone());
        self.ask(&test.id(), launched, timeout, slot, || *self.queue().hangs.entry(group).or_default() += 1)
    }

    /// Has the worker in `slot`, or a new one, run a case.
    fn ask(
        &self,
        id: &str,
        launched: Option<BTreeSet<String>>,
        timeout: Duration,
        slot: &mut Option<Worker>,
        on_hang: impl FnOnce(),
    ) -> Option<Outcome> {
        let fail = |message| Some(Outcome::new(Verdict::Fail, message));
        let mut worker = match slot.take().map_or_else(|| Worker::start(&self.arguments), Ok) {
            Ok(worker) => worker,
            Err(error) => return fail(format!("a worker process did not start: {error}")),
        };
        let [plugins, heuristics] =
            [&self.settings.plugins, &self.settings.heuristics].map(|files| files.iter().map(Into::into).collect());
        let request = Request { device: self.settings.device.clone(), id: id.into(), plugins, heuristics, launched };
        let outcome = match worker.ask(&request, timeout) {
            Ok(outcome) => outcome,
            Err(Silence::Died(how)) => fail(format!("it crashed ({how})")),
            Err(Silence::Hung(phase)) => {
                on_hang();
                fail(format!("it timed out after {timeout:?}, while {}", phase.describe()))
            }
        };
        // After a failure its memory, or its device's context, can no longer be trusted.
        if outcome.as_ref().is_none_or(|outcome| outcome.verdict != Verdict::Fail) {
            *slot = Some(worker);
        }
        outcome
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
