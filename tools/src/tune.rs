//! `tune`: searches each call's heuristics one parameter at a time, and saves what beats the present choice.

use std::time::{Duration, Instant};

use gemcut::host::{Choice, Plan};
use gemcut::{Device, ErrorKind};
use gemcut_conformance::stage::Stage;
use gemcut_runtime::Forced;
use gemcut_runtime::tuned::{self, Winner};
use serde::Serialize;
use serde_json::json;

use crate::bench::{CHECKED, Timer, workloads};
use crate::calls::{self, CallSpec, Values};
use crate::cli::{Global, Tune};
use crate::failure::{Failure, Outcome};
use crate::output::{print, print_json, progress_bar, table};

/// A smaller gain than this is within the noise of a measurement.
const WORTHWHILE: f64 = 1.02;
const LEAST_GAIN: f64 = 2e-7;
/// A candidate that starts this many times slower than the best is not timed further.
const HOPELESS: f64 = 1.5;
/// The reference for one element of a large `knn` takes seconds, so a check is bounded by time too.
const CHECK_TIME: Duration = Duration::from_secs(1);
const MAX_ROUNDS: usize = 2;

#[derive(Serialize)]
struct Row {
    op: String,
    name: String,
    seconds_before: f64,
    seconds_after: f64,
    /// What was saved, as `kernel.PARAM=value`.
    changed: Vec<String>,
    /// Each candidate, with its seconds or with why it was dropped.
    tried: Vec<(String, Result<f64, String>)>,
}

pub(crate) fn tune(global: &Global, options: &Tune) -> Outcome {
    let deadline = Instant::now() + Duration::from_secs(options.budget.into());
    let device = global.device()?;
    let (file, calls) = (tuned::path(device)?, chosen_calls(device, options)?);
    let (timer, bar) = (Timer::brief(device)?, progress_bar(calls.len()));
    let (mut rows, mut skipped) = (Vec::new(), Vec::new());
    for (name, call) in bar.wrap_iter(calls.iter()).take_while(|_| Instant::now() < deadline) {
        bar.set_message(format!("{} {name}", call.op));
        // A recording does not say which dimension an index is into, so a guess at its range may be too wide.
        let outcome = tune_call(name, call, &timer, deadline).or_else(|failure| {
            match failure.message.contains("holds the index") {
                true => tune_call(name, &call.with_zero_indices(), &timer, deadline),
                false => Err(failure),
            }
        });
        match outcome {
            Ok((row, winners)) => {
                // Saved at once, so that an interrupted run keeps it.
                if !winners.is_empty() {
                    tuned::save(device, &winners)?;
                }
                rows.push(row);
            }
            Err(failure) => skipped.push(format!("{} {name}: {}", call.op, failure.message)),
        }
    }
    bar.finish_and_clear();
    let unreached = calls.len() - rows.len() - skipped.len();
    if global.json {
        let file = file.to_string_lossy();
        print_json(
            json!({"device": device.to_string(), "file": file, "rows": rows, "skipped": skipped, "unreached": unreached}),
        )?;
    } else {
        print_summary(&rows, &skipped, device)?;
        let saved = rows.iter().filter(|row| !row.changed.is_empty()).count();
        print(format_args!("{saved} of {} calls got faster; the results are in {}", rows.len(), file.display()))?;
        if unreached > 0 {
            print(format_args!("the budget ran out before {unreached} more; name ops, or raise --budget"))?;
        }
    }
    if rows.is_empty() && !skipped.is_empty() { Err(Failure::new("no call could be tuned")) } else { Ok(()) }
}

fn print_summary(rows: &[Row], skipped: &[String], device: Device) -> Outcome {
    let line = |row: &Row| {
        let [before, after] = [row.seconds_before, row.seconds_after].map(|seconds| format!("{:9.4}", seconds * 1e3));
        let dropped = row.tried.iter().filter(|candidate| candidate.1.is_err()).count();
        [
            row.op.clone(),
            row.name.clone(),
            before,
            after,
            format!("{} ({dropped})", row.tried.len()),
            row.changed.join(" "),
        ]
    };
    let header = ["op", "call", "ms before", " ms after", "tried (dropped)", "saved"].map(String::from);
    print(crate::bench::heading(device))?;
    print(table([header].into_iter().chain(rows.iter().map(line))))?;
    skipped.iter().try_for_each(|problem| print(format_args!("skipped {problem}")))
}

fn chosen_calls(device: Device, options: &Tune) -> Outcome<Vec<(String, CallSpec)>> {
    options.ops.iter().try_for_each(|name| gemcut::host::op(name).map(drop))?;
    let mut calls: Vec<_> = match &options.from {
        Some(file) => {
            let name = |call: &CallSpec| {
                call.tensors().map(|tensor| format!("{}{:?}", tensor.dtype, tensor.shape)).collect::<Vec<_>>().join(" ")
            };
            calls::read(file)?.into_iter().map(|call| (name(&call), call)).collect()
        }
        None => {
            let all = workloads::matching(device, &[], options.only.as_deref()).into_iter();
            // A winner applies to any data of its shape, so it must not be found on unusual data.
            let is_usual = |call: &CallSpec| call.tensors().all(|tensor| !matches!(tensor.values, Values::Clusters(_)));
            all.filter(|workload| workload.calls.iter().all(is_usual))
                .filter_map(|mut workload| Some((workload.name, workload.calls.pop()?)))
                .collect()
        }
    };
    calls.retain(|(_, call)| options.ops.is_empty() || options.ops.contains(&call.op));
    match calls.is_empty() {
        true => Err(Failure::usage("there is no such call to tune; record some with gemcut.record, and pass --from")),
        false => Ok(calls),
    }
}

fn spelt(forced: &Forced) -> String {
    format!("{}.{}={}", forced.kernel, forced.param, forced.value)
}

/// The first choice of each parameter that is consulted.
fn distinct(mut choices: Vec<Choice>) -> Vec<Choice> {
    let mut seen = std::collections::HashSet::new();
    choices.retain(|choice| seen.insert((choice.kernel.clone(), choice.param.clone())));
    choices
}

struct Searcher<'a> {
    stage: Stage<'a>,
    timer: &'a Timer,
    best: Vec<Forced>,
    seconds: f64,
    tried: Vec<(String, Result<f64, String>)>,
}

impl Searcher<'_> {
    fn time(&mut self, plan: &Plan) -> gemcut::Result<f64> {
        self.stage.new_workspace(plan)?;
        // SAFETY: the stage has been checked, and has this plan's workspace.
        self.timer.median_unless_over(HOPELESS * self.seconds, || unsafe { self.stage.run(plan) })
    }

    fn is_beaten_by(&self, seconds: f64) -> bool {
        seconds * WORTHWHILE + LEAST_GAIN < self.seconds
    }

    /// Tries each other value of one parameter.
    fn improve(&mut self, choice: &Choice, deadline: Instant) -> Outcome {
        let others =
            self.best.iter().filter(|forced| (&forced.kernel, &forced.param) != (&choice.kernel, &choice.param));
        let with = |&value| {
            let forced = Forced { kernel: choice.kernel.clone(), param: choice.param.clone(), value };
            others.clone().cloned().chain([forced]).collect::<Vec<_>>()
        };
        let name = |candidate: &[Forced]| {
            candidate
                .iter()
                .map(spelt)
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .collect::<Vec<_>>()
                .join(" ")
        };
        let mut candidates: Vec<_> = choice.space.iter().filter(|&&value| value != choice.value).map(with).collect();
        candidates.retain(|candidate| self.tried.iter().all(|tried| tried.0 != name(candidate)));
        if Instant::now() >= deadline {
            return Ok(());
        }
        for (plan, candidate) in self.stage.plan_each(&candidates).into_iter().zip(candidates) {
            if Instant::now() >= deadline {
                break;
            }
            let outcome = match plan.and_then(|plan| Ok((self.time(&plan)?, plan))) {
                Ok((seconds, plan)) if self.is_beaten_by(seconds) => {
                    // Timed again, so that one lucky measurement cannot win.
                    let checked = gemcut_conformance::check_within(&mut self.stage, &plan, CHECKED, CHECK_TIME);
                    checked
                        .and_then(|()| self.time(&plan).map_err(|error| error.to_string()))
                        .map(|again| again.max(seconds))
                }
                Ok((seconds, _)) => Ok(seconds),
                Err(error)
                    if matches!(error.kind(), ErrorKind::Device | ErrorKind::DeviceLost)
                        && self.timer.device.synchronize().is_err() =>
                {
                    return Err(error.into());
                }
                Err(error) => Err(error.to_string()),
            };
            self.tried.push((name(&candidate), outcome.clone()));
            if let Some(seconds) = outcome.ok().filter(|&seconds| self.is_beaten_by(seconds)) {
                (self.best, self.seconds) = (candidate, seconds);
            }
        }
        Ok(())
    }
}

fn tune_call(name: &str, call: &CallSpec, timer: &Timer, deadline: Instant) -> Outcome<(Row, Vec<Winner>)> {
    let test = call.test(name)?;
    let mut stage = Stage::new(&test, timer.device)?;
    let plan = stage.plan(&[])?;
    stage.load()?;
    gemcut_conformance::check_within(&mut stage, &plan, CHECKED, CHECK_TIME)
        .map_err(|problem| Failure::new(format!("the result is wrong: {problem}")))?;
    let mut searcher = Searcher { stage, timer, best: Vec::new(), seconds: f64::INFINITY, tried: Vec::new() };
    let seconds_before = searcher.time(&plan)?;
    let seconds_before =
        if Instant::now() < deadline { seconds_before.min(searcher.time(&plan)?) } else { seconds_before };
    searcher.seconds = seconds_before;
    for _ in 0..MAX_ROUNDS {
        // A new value may bring other parameters into play, so they are listed afresh at each step.
        let mut next = 0;
        while let Some(choice) = distinct(searcher.stage.explain(&searcher.best)?.choices).get(next) {
            searcher.improve(choice, deadline)?;
            next += 1;
        }
    }

    // Every parameter is saved, since the others' rules may not suit the whole key as the measured values did.
    let choices = if searcher.best.is_empty() { Vec::new() } else { searcher.stage.explain(&searcher.best)?.choices };
    let mut winners = Vec::<Winner>::new();
    for Choice { kernel, kernel_version, when, param, value, .. } in choices {
        match winners.iter_mut().find(|winner| (&winner.kernel, &winner.when) == (&kernel, &when)) {
            Some(winner) if winner.params.iter().any(|known| known.0 == param) => {}
            Some(winner) => winner.params.push((param, value)),
            None => winners.push(Winner { kernel, kernel_version, when, params: vec![(param, value)] }),
        }
    }
    let Searcher { best, seconds, tried, .. } = searcher;
    let changed = best.iter().map(spelt).collect();
    Ok((
        Row { op: call.op.clone(), name: name.to_owned(), seconds_before, seconds_after: seconds, changed, tried },
        winners,
    ))
}
