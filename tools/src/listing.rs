//! `devices`, `ops` and `doctor`.

use gemcut::host::{ArgKind, ArgSpec, Op, Value};
use gemcut::{DType, Device};
use gemcut_aten::{Defaults, Rule};
use serde_json::json;

use crate::cli::Global;
use crate::failure::{Failure, Outcome};
use crate::output::{bytes, print, print_json, table};

pub(crate) fn devices(global: &Global) -> Outcome {
    let mut devices = Device::all();
    let chosen = global.device()?;
    devices.sort_by_key(|device| (*device != chosen, device.info().simulated));
    if global.json {
        let describe = |device: &Device| {
            let info = device.info();
            json!({
                "device": device.to_string(), "name": info.name, "architecture": info.architecture,
                "memory": info.memory, "units": info.units, "warp_size": info.warp_size, "simulated": info.simulated,
                "dtypes": info.dtypes.iter().map(|dtype| dtype.name()).collect::<Vec<_>>(), "default": *device == chosen,
            })
        };
        return print_json(devices.iter().map(describe).collect::<serde_json::Value>());
    }
    let row = |device: &Device| {
        let info = device.info();
        let unclaimed = gemcut::DType::ALL.iter().filter(|dtype| !info.dtypes.contains(dtype));
        let lacks = unclaimed.map(|&dtype| format!("{} {dtype}", if info.runs(dtype) { "emulated" } else { "no" }));
        let flags = [(*device == chosen, "default"), (info.simulated, "simulated")].into_iter().filter(|flag| flag.0);
        let notes: Vec<_> = flags.map(|flag| flag.1.to_owned()).chain(lacks).collect();
        [
            device.to_string(),
            info.name.clone(),
            info.architecture.clone(),
            info.units.to_string(),
            bytes(info.memory),
            notes.join(", "),
        ]
    };
    let header = ["device", "name", "architecture", "units", "memory", "notes"].map(String::from);
    print(table([header].into_iter().chain(devices.iter().map(row))))
}

fn default_text(spec: &ArgSpec) -> Option<String> {
    match spec.default {
        Value::Int(value) => Some(spec.choices.get(value as usize).map_or(value.to_string(), |&name| name.into())),
        Value::Float(value) => Some(value.to_string()),
        Value::Bool(value) => Some(value.to_string()),
        Value::None if !spec.required => Some("none".into()),
        Value::Ints(values) => Some(format!("{values:?}")),
        Value::DType(dtype) => Some(dtype.to_string()),
        _ => None,
    }
}

pub(crate) fn signature(op: Op) -> String {
    let shown = op.schema().args.iter().filter(|spec| spec.kind != ArgKind::Generator);
    let args: Vec<_> = shown
        .map(|spec| {
            default_text(spec).map_or([spec.name, if spec.kind.is_list() { "..." } else { "" }].concat(), |value| {
                format!("{}={value}", spec.name)
            })
        })
        .collect();
    format!("{}({})", op.name(), args.join(", "))
}

/// Which of PyTorch's calls of an op `gemcut.enable()` serves.
fn served_by_default(rule: &Rule) -> String {
    match rule.constant() {
        Some(true) => "always".into(),
        Some(false) => "never".into(),
        None => {
            let clauses: Vec<_> =
                rule.clauses().map(|clause| format!("{} ({})", clause.text, clause.location)).collect();
            clauses.join("; else ")
        }
    }
}

pub(crate) fn ops(global: &Global) -> Outcome {
    let device = global.device()?;
    let ops = gemcut::host::ops();
    let defaults = Defaults::of(device)?;
    let served = |op: Op| defaults.of_op(op.name()).map(served_by_default);
    if global.json {
        let arg = |spec: &ArgSpec| json!({"name": spec.name, "kind": format!("{:?}", spec.kind).to_lowercase(), "default": default_text(spec)});
        let describe = |op: &Op| {
            let schema = op.schema();
            json!({
                "name": schema.name, "family": schema.family, "summary": schema.summary,
                "args": schema.args.iter().map(arg).collect::<Vec<_>>(), "outputs": schema.outputs,
                "primitive": op.is_primitive(), "missing": op.missing(device),
                "implementations": op.implementations(device), "served_by_default": served(*op),
            })
        };
        return print_json(ops.iter().map(describe).collect::<serde_json::Value>());
    }
    ops.into_iter().try_for_each(|op| {
        let how = match op.implementations(device) {
            _ if op.is_turned_off(device) => "turned off by its backend".into(),
            none if none.is_empty() && op.is_primitive() => "unsupported; it is a primitive".into(),
            none if none.is_empty() => {
                format!("unsupported; it needs {}", Vec::from_iter(op.missing(device)).join(", "))
            }
            implementations => implementations.join(", then "),
        };
        let served =
            served(op).map(|calls| format!("\n    served by default under PyTorch: {calls}")).unwrap_or_default();
        print(format_args!("{}\n    {}\n    on {device}: {how}{served}", signature(op), op.schema().summary))
    })?;
    gaps(device).into_iter().try_for_each(print)
}

/// A line for each primitive that the device lacks and each op that it has turned off, those that matter most first.
fn gaps(device: Device) -> Vec<String> {
    let ops = gemcut::host::ops();
    let missing: Vec<_> = ops.iter().map(|op| op.missing(device)).collect();
    let gap = |op: &Op| {
        let blocked = || missing.iter().filter(|missing| missing.contains(op.name()));
        let (all, at_once) = (blocked().count(), blocked().filter(|missing| missing.len() == 1).count());
        let state = if op.is_turned_off(device) { "has turned off" } else { "lacks the primitive" };
        // Which ops a kernel's planner calls depends on the call.
        let counts = match device.info().runs_portable_kernels {
            true => String::new(),
            false => format!(": it is needed by {all} of the ops, and it alone would unlock {at_once}"),
        };
        let line = format!("{device} {state} {}{counts}", op.name());
        (all > 0).then_some((std::cmp::Reverse((all, at_once)), line))
    };
    let mut gaps: Vec<_> = ops.iter().filter_map(gap).collect();
    gaps.sort();
    let unclaimed =
        [DType::F32, DType::I64, DType::I32, DType::Bool].into_iter().filter(|&dtype| !device.info().runs(dtype));
    let unclaimed = unclaimed.map(|dtype| format!("{device} does not claim {dtype}, which compositions use"));
    gaps.into_iter().map(|(_, line)| line).chain(unclaimed).collect()
}

/// A missing vendor is ordinary. It fails only when the device that would be used cannot compute.
pub(crate) fn doctor(global: &Global) -> Outcome {
    let mut findings = gemcut_runtime::registry::diagnose();
    for device in Device::all() {
        let as_finding = |line| (device.backend().to_owned(), Err(gemcut::Error::unsupported(line)).into());
        let last = findings.iter().rposition(|(about, _)| about == device.backend()).map_or(0, |last| last + 1);
        findings.splice(last..last, gaps(device).into_iter().map(as_finding));
    }
    // A plugin that failed is among the findings, and does not stop a device that is asked for by name.
    let trial = global.device.as_deref().map_or_else(Device::preferred, Device::named).and_then(|device| {
        gemcut::randn(&[4], &mut gemcut::Generator::new(0), DType::F32, device)?;
        Ok(format!("{device} would be used, and it ran an op"))
    });
    let works = trial.is_ok();
    findings.push(("default".into(), trial.into()));
    if global.json {
        let describe = |(about, finding): &(String, gemcut_runtime::Finding)| json!({"about": about, "ok": finding.ok, "message": finding.message});
        print_json(findings.iter().map(describe).collect::<serde_json::Value>())?;
    } else {
        print(table(
            findings
                .into_iter()
                .map(|(about, finding)| [about, if finding.ok { "ok" } else { "no" }.into(), finding.message]),
        ))?;
    }
    if works { Ok(()) } else { Err(Failure::new("the default device cannot run ops")) }
}
