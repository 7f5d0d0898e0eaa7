//! `bench`: checks each workload's result, then times it beside the device's ceilings.

mod ceilings;
mod dispatch;
mod timer;
mod workloads;

use gemcut::Device;
use gemcut::host::{Buffer, Op, Plan};
use gemcut_conformance::catalog::Test;
use gemcut_conformance::stage::Stage;
use gemcut_runtime::Forced;
use serde::Serialize;
use serde_json::json;

use self::ceilings::Ceilings;
use self::timer::Timer;
use self::workloads::{Work, Workload};
use crate::cli::{Bench, Global};
use crate::failure::{Failure, Outcome};
use crate::output::{bytes, print, print_json, progress_bar, table};

/// The elements of each output that are compared with the reference.
const CHECKED: usize = 512;

#[derive(Serialize)]
struct Row {
    op: &'static str,
    name: String,
    /// What a peer needs to time the same work.
    work: serde_json::Value,
    seconds: f64,
    rate: String,
    /// The share of the ceiling that bounds it, if one does.
    of_ceiling: Option<f64>,
    workspace: usize,
}

/// A typical call of `op`.
pub(crate) fn example(op: Op, device: Device) -> Option<Test> {
    let workload = workloads::for_device(device).into_iter().find(|workload| workload.op() == op.name());
    let case = workload.and_then(|workload| workload.calls.into_iter().next_back()).map(|call| call.1);
    case.map(|case| Test { op, case, forced: Vec::new() })
}

pub(crate) fn bench(global: &Global, options: &Bench) -> Outcome {
    let device = global.device()?;
    options.ops.iter().try_for_each(|name| gemcut::host::op(name).map(drop))?;
    let mut workloads = workloads::for_device(device);
    workloads.retain(|workload| options.ops.is_empty() || options.ops.iter().any(|name| name == workload.op()));
    workloads.retain(|workload| {
        options.only.as_ref().is_none_or(|text| text.split('|').any(|text| workload.name.contains(text)))
    });
    workloads.retain(|workload| gemcut::host::op(workload.op()).is_ok_and(|op| !op.implementations(device).is_empty()));
    let variations = variations(&options.vary)?;

    let (timer, bar) = (Timer::new(device)?, progress_bar(workloads.len()));
    let ceilings = Ceilings::measure(&timer)?;
    let mut rows = Vec::new();
    for workload in bar.wrap_iter(workloads.iter()) {
        bar.set_message(workload.name.clone());
        let measured = measure(workload, &variations, &timer, &ceilings);
        rows.extend(measured.map_err(|failure| Failure::new(format!("{}: {}", workload.name, failure.message)))?);
    }
    bar.finish_and_clear();
    let dispatch = dispatch::seconds()?;

    let info = device.info();
    if global.json {
        return print_json(json!({
            "device": device.to_string(), "name": info.name, "units": info.units, "simulated": info.simulated,
            "copy_bytes_per_second": ceilings.copy, "fill_bytes_per_second": ceilings.fill,
            "dispatch_seconds": dispatch, "rows": rows,
        }));
    }
    let caveat = if info.simulated { "; it is simulated, so these times mean nothing" } else { "" };
    print(format_args!("{device} is {}{caveat}", info.name))?;
    let fill = ceilings.fill.map_or(String::new(), |fill| format!(", fill {:.1} GB/s", fill / 1e9));
    print(format_args!(
        "copy {:.1} GB/s{fill}, dispatch of a cached plan {:.0} ns",
        ceilings.copy / 1e9,
        dispatch * 1e9
    ))?;
    let line = |row: Row| {
        let share = row.of_ceiling.map_or(String::new(), |share| format!("{:.0}%", 100.0 * share));
        [row.op.to_owned(), row.name, format!("{:9.4}", row.seconds * 1e3), row.rate, share, bytes(row.workspace)]
    };
    let header = ["op", "workload", "       ms", "rate", "of ceiling", "workspace"].map(String::from);
    print(table([header].into_iter().chain(rows.into_iter().map(line))))
}

/// Every combination of the values in `KERNEL.PARAM=A,B,...`.
fn variations(axes: &[String]) -> Outcome<Vec<Vec<Forced>>> {
    axes.iter().try_fold(vec![Vec::new()], |combinations, axis| {
        let parsed = axis.split_once('=').and_then(|(name, values)| {
            let (kernel, param) = name.split_once('.')?;
            let force =
                |value: &str| Some(Forced { kernel: kernel.into(), param: param.into(), value: value.parse().ok()? });
            values.split(',').map(force).collect::<Option<Vec<_>>>()
        });
        let values = parsed.ok_or_else(|| Failure::usage(format!("--vary takes KERNEL.PARAM=A,B, got {axis:?}")))?;
        Ok(combinations
            .iter()
            .flat_map(|start| values.iter().map(|value| [&start[..], std::slice::from_ref(value)].concat()))
            .collect())
    })
}

fn measure(workload: &Workload, variations: &[Vec<Forced>], timer: &Timer, ceilings: &Ceilings) -> Outcome<Vec<Row>> {
    let test = |(op, case): &(&str, gemcut_runtime::Case)| {
        Ok(Test { op: gemcut::host::op(op)?, case: case.clone(), forced: Vec::new() })
    };
    let tests = workload.calls.iter().map(test).collect::<Outcome<Vec<_>>>()?;
    let mut stages = tests.iter().map(|test| Stage::new(test, timer.device)).collect::<Result<Vec<_>, _>>()?;
    stages.iter_mut().try_for_each(Stage::load)?;
    let mut rows = Vec::new();
    for forced in variations {
        let plans = stages.iter().map(|stage| stage.plan(forced)).collect::<Result<Vec<_>, _>>()?;
        for (stage, plan) in stages.iter_mut().zip(&plans) {
            // The conformance suite checks each heuristic value, so here the first variation stands for all.
            if !rows.is_empty() {
                stage.new_workspace(plan, 0)?;
                continue;
            }
            gemcut_conformance::check(stage, plan, CHECKED)
                .map_err(|problem| Failure::new(format!("the result is wrong: {problem}")))?;
        }
        let seconds =
            timer.median(|| stages.iter().zip(&plans).try_for_each(|(stage, plan)| run(stage, plan, timer.device)))?;
        let bandwidth = |bytes: usize, ceiling: Option<f64>| {
            let rate = bytes as f64 / seconds;
            (format!("{:.1} GB/s", rate / 1e9), ceiling.map(|ceiling| rate / ceiling))
        };
        let (rate, of_ceiling) = match workload.work {
            Work::Copies(bytes) => bandwidth(2 * bytes, Some(ceilings.copy)),
            Work::Fills(bytes) => bandwidth(bytes, ceilings.fill),
            Work::Terms(terms) => (format!("{:.1} G terms/s", terms as f64 / seconds / 1e9), None),
        };
        let name = forced
            .iter()
            .fold(workload.name.clone(), |name, forced| format!("{name} {}={}", forced.param, forced.value));
        let workspace = plans.iter().map(Plan::workspace).max().unwrap_or(0);
        rows.push(Row {
            op: workload.op(),
            name,
            work: workload.description.clone(),
            seconds,
            rate,
            of_ceiling,
            workspace,
        });
    }
    Ok(rows)
}

/// On the host, first touching a new output is part of what a call costs, for us and for a peer alike.
fn run(stage: &Stage<'_>, plan: &Plan, device: Device) -> gemcut::Result<()> {
    if !device.info().shares_host_memory {
        // SAFETY: the stage was checked with this plan.
        return unsafe { stage.run(plan) };
    }
    let outputs = plan
        .outputs()
        .iter()
        .map(|layout| Buffer::new(device, layout.extent().len()))
        .collect::<Result<Vec<_>, _>>()?;
    // SAFETY: as above, and a run on such a device has finished before the outputs are dropped.
    unsafe { stage.run_into(plan, &outputs.iter().map(Buffer::data).collect::<Vec<_>>()) }
}
