//! `bench`: checks each workload's result, then times it beside the device's ceilings.

mod ceilings;
pub mod chart;
mod dispatch;
mod distances;
mod timer;
mod workload;
pub(crate) mod workloads;

use std::path::Path;

use gemcut::Device;
use gemcut::host::{Buffer, Op, Plan};
use gemcut_conformance::catalog::Test;
use gemcut_conformance::stage::Stage;
use serde::Serialize;
use serde_json::json;

use self::ceilings::Ceilings;
use self::chart::{Bars, Chart};
pub(crate) use self::timer::Timer;
pub(crate) use self::workload::CHECKED;
use self::workload::Workload;
use crate::calls::Values;
use crate::cli::{Bench, Global};
use crate::failure::{Failure, Outcome};
use crate::files::replace;
use crate::output::{bytes, print, print_json, printable, progress_bar, table};

const DEFAULT_FOLDER: &str = "gemcut-bench";

#[derive(Serialize)]
struct Row {
    op: String,
    name: String,
    seconds: f64,
    /// Read and written, each byte once.
    bytes_per_second: f64,
    /// The ceiling that allows the least speed, and the share of that speed which was reached.
    ceiling: &'static str,
    of_ceiling: f64,
    workspace: usize,
}

/// A typical call of `op`.
pub(crate) fn example(op: Op, device: Device) -> Option<Test> {
    let workload = workloads::matching(device, &[op.name().into()], None).into_iter().next()?;
    workload.calls.last()?.test(&workload.name).ok()
}

pub(crate) fn heading(device: Device) -> String {
    let caveat = if device.info().simulated { "; it is simulated, so these times mean nothing" } else { "" };
    format!("{device} is {}{caveat}", device.info().name)
}

pub(crate) fn bench(global: &Global, options: &Bench) -> Outcome {
    let device = global.device()?;
    options.ops.iter().try_for_each(|name| gemcut::host::op(name).map(drop))?;
    let workloads = workloads::matching(device, &options.ops, options.only.as_deref());
    if workloads.is_empty() {
        return Err(Failure::usage(format!("no workload that {device} can run matches")));
    }
    if options.list {
        return print_json(json!({
            "device": device.to_string(), "heading": heading(device), "simulated": device.info().simulated,
            "shares_host_memory": device.info().shares_host_memory, "workloads": workloads,
        }));
    }
    let folder = options.out.as_deref().or((!global.json).then_some(Path::new(DEFAULT_FOLDER)));
    folder.map_or(Ok(()), |folder| std::fs::create_dir_all(folder).map_err(|error| Failure::in_file(folder, error)))?;

    let (timer, bar) = (Timer::new(device)?, progress_bar(workloads.len()));
    let ceilings = Ceilings::measure(&timer)?;
    let measured = bar.wrap_iter(workloads.iter()).map(|workload| {
        let label = format!("{} {}", workload.op, workload.name);
        bar.set_message(label.clone());
        measure(workload, &timer, &ceilings).map_err(|failure| Failure::new(format!("{label}: {}", failure.message)))
    });
    let rows = measured.collect::<Outcome<Vec<_>>>()?;
    bar.finish_and_clear();

    let (info, dispatch) = (device.info(), dispatch::seconds()?);
    let report = json!({
        "device": device.to_string(), "name": info.name, "units": info.units, "simulated": info.simulated,
        "copy_bytes_per_second": ceilings.copy, "fill_bytes_per_second": ceilings.fill,
        "instructions_per_second": ceilings.arithmetic, "launch_seconds": ceilings.launch,
        "dispatch_seconds": dispatch, "rows": rows,
    });
    let text = format!(
        "{}\n{ceilings}; dispatch of a cached plan {:.0} ns\n{}",
        heading(device),
        dispatch * 1e9,
        as_table(&rows)
    );
    if let Some(folder) = folder {
        let bars =
            |row: &Row| Bars { label: format!("{} {}", row.op, row.name), values: vec![Some(100.0 * row.of_ceiling)] };
        let chart = Chart {
            title: heading(device),
            unit: "%".into(),
            baseline: None,
            series: vec!["Share of the ceiling".into()],
            rows: rows.iter().map(bars).collect(),
        };
        for (file, contents) in [("txt", printable(&text)), ("json", format!("{report:#}")), ("svg", chart.to_svg())] {
            replace(&folder.join("bench").with_extension(file), &[contents.as_bytes(), b"\n"])?;
        }
    }
    match folder {
        Some(folder) if !global.json => {
            print(format_args!("{text}\nThis table, its JSON and a chart are in {}", folder.display()))
        }
        _ => print_json(report),
    }
}

fn as_table(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let (time, rate) = (format!("{:9.4}", row.seconds * 1e3), format!("{:7.1}", row.bytes_per_second / 1e9));
        let share = format!("{:3.0}% of {}", 100.0 * row.of_ceiling, row.ceiling);
        [row.op.clone(), row.name.clone(), time, rate, share, bytes(row.workspace)]
    };
    let header = ["op", "workload", "       ms", "   GB/s", "of ceiling", "workspace"].map(String::from);
    table([header].into_iter().chain(rows.iter().map(line)))
}

fn measure(workload: &Workload, timer: &Timer, ceilings: &Ceilings) -> Outcome<Row> {
    let tests = workload.calls.iter().map(|call| call.test(&workload.name)).collect::<Outcome<Vec<_>>>()?;
    let mut stages = tests.iter().map(|test| Stage::new(test, timer.device)).collect::<Result<Vec<_>, _>>()?;
    let plans = stages.iter().map(|stage| stage.plan(&[])).collect::<Result<Vec<_>, _>>()?;
    for (stage, plan) in stages.iter_mut().zip(&plans) {
        stage.load()?;
        gemcut_conformance::check_once(stage, plan, workload.checked)
            .map_err(|problem| Failure::new(format!("the result is wrong: {problem}")))?;
    }
    let seconds =
        timer.median(|| stages.iter().zip(&plans).try_for_each(|(stage, plan)| run(stage, plan, timer.device)))?;
    let tensors =
        workload.calls.iter().flat_map(|call| call.tensors()).filter(|tensor| tensor.values != Values::Unread);
    let size = |dtype: &str| dtype.parse().map_or(0, gemcut::DType::size);
    let read: usize = tensors.map(|tensor| tensor.shape.iter().product::<usize>() * size(&tensor.dtype)).sum();
    let written: usize = plans.iter().flat_map(Plan::outputs).map(|layout| layout.extent().len()).sum();
    let (ceiling, floor) = ceilings.floor(read, written, workload.instructions);
    Ok(Row {
        op: workload.op.clone(),
        name: workload.name.clone(),
        seconds,
        bytes_per_second: (read + written) as f64 / seconds,
        ceiling,
        of_ceiling: floor / seconds,
        workspace: plans.iter().map(Plan::workspace).max().unwrap_or(0),
    })
}

/// On the host, first touching a new output is part of what a call costs, for us and for a peer alike.
fn run(stage: &Stage<'_>, plan: &Plan, device: Device) -> gemcut::Result<()> {
    if !device.info().shares_host_memory {
        // SAFETY: the stage was checked with this plan.
        return unsafe { stage.run(plan) };
    }
    let outputs = plan.outputs().iter().map(|layout| Buffer::new(device, layout.extent().len()));
    let outputs = outputs.collect::<Result<Vec<_>, _>>()?;
    // SAFETY: as above, and a run on such a device has finished before the outputs are dropped.
    unsafe { stage.run_into(plan, &outputs.iter().map(Buffer::data).collect::<Vec<_>>()) }
}
