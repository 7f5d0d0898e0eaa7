//! `explain`.

use gemcut::host::{Choice, Explanation, Op};
use gemcut_conformance::stage::Stage;
use gemcut_runtime::LaunchNote;
use gemcut_runtime::registry::{FileNote, heuristics_files};
use serde_json::json;

use crate::arguments::Arguments;
use crate::cli::{Explain, Global};
use crate::failure::{Failure, Outcome};
use crate::output::{bytes, print, print_json, table};

pub(crate) fn explain(global: &Global, Explain { call, source }: &Explain) -> Outcome {
    let (op, device) = (gemcut::host::op(&call.op)?, global.device()?);
    let bare = call.files.is_empty() && call.args.is_empty() && call.dtype.is_none();
    let example = crate::bench::example(op, device).filter(|_| bare);
    let explanation = match &example {
        Some(test) => Stage::new(test, device)?.explain(&[])?,
        None => op.explain(device, &Arguments::parse(op, call, device, true)?.values())?,
    };
    if let Some(kernel) = source {
        return print_source(&explanation, kernel.as_deref());
    }
    let files = heuristics_files(device)?;
    if global.json {
        let files = files.iter().map(|FileNote { file, layer, mismatch }| {
            json!({"file": file, "layer": layer, "applies": mismatch.is_none(), "reason": mismatch})
        });
        let mut report = to_json(op, &explanation)?;
        report["device"] = device.to_string().into();
        report["files"] = files.collect();
        return print_json(report);
    }
    let example = example.map_or(String::new(), |test| format!(", for example {}", test.case.name));
    print(format_args!("{} on {device}{example}", op.name()))?;
    for FileNote { file, layer, mismatch } in files {
        let verdict = mismatch.map_or("applies".into(), |reason| format!("does not apply: {reason}"));
        print(format_args!("{layer} file: {file} {verdict}"))?;
    }
    print(describe(op, &explanation)?.join("\n"))
}

fn launches(explanation: &Explanation) -> Vec<&LaunchNote> {
    explanation.launches.iter().chain(explanation.calls.iter().flat_map(|call| launches(&call.explanation))).collect()
}

fn print_source(explanation: &Explanation, kernel: Option<&str>) -> Outcome {
    let launches = launches(explanation);
    if let Some(launch) = launches.iter().find(|launch| kernel.is_none_or(|kernel| kernel == launch.kernel)) {
        return print(&launch.source);
    }
    let names = Vec::from_iter(launches.iter().map(|launch| launch.kernel.as_str())).join(", ");
    Err(Failure::usage(format!(
        "the call launches {}",
        if names.is_empty() { "no kernel".into() } else { format!("only {names}") }
    )))
}

/// The lines that say how a call runs, with those of each op that it calls indented among them.
fn describe(op: Op, explanation: &Explanation) -> gemcut::Result<Vec<String>> {
    let Explanation { implementation, declined, choices, launches, calls, outputs, workspace, .. } = explanation;
    let mut lines = vec![format!("implementation: {implementation}")];
    lines.extend(declined.iter().map(|(name, reason)| format!("  after {name} declined: {reason}")));
    for group in choices.chunk_by(|a, b| (&a.kernel, &a.inputs) == (&b.kernel, &b.inputs)) {
        let inputs: Vec<_> = group[0].inputs.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let row = |choice: &Choice| {
            let location = format!("{}:{}", choice.file, choice.line);
            [format!("  {} = {}", choice.param, choice.value), choice.layer.to_owned(), location, choice.rule.clone()]
        };
        lines.push(format!("heuristics of {}, with {}:", group[0].kernel, inputs.join(" ")));
        lines.extend(table(group.iter().map(row)).lines().map(str::to_owned));
    }
    for position in 0..=launches.len() {
        for call in calls.iter().filter(|call| call.after == position) {
            let times = if call.repeats == 1 { String::new() } else { format!(", {} times", call.repeats) };
            lines.push(format!("call: {}{times}", call.op));
            lines.extend(
                describe(gemcut::host::op(call.op)?, &call.explanation)?.iter().map(|line| format!("    {line}")),
            );
        }
        if let Some(launch) = launches.get(position) {
            lines.push(format!("launch: {}, {} blocks of {} threads", launch.kernel, launch.blocks, launch.threads));
        }
    }
    for (position, layout) in outputs.iter().enumerate() {
        let name = op.schema().output_name(position);
        let (dtype, shape, strides) = (layout.dtype(), layout.shape(), layout.strides());
        lines.push(format!("output: {name} is {dtype}{shape:?} with strides {strides:?}"));
    }
    lines.push(format!("workspace: {}", bytes(*workspace)));
    Ok(lines)
}

fn to_json(op: Op, explanation: &Explanation) -> gemcut::Result<serde_json::Value> {
    let calls = explanation.calls.iter().map(|call| {
        let mut inner = to_json(gemcut::host::op(call.op)?, &call.explanation)?;
        inner["repeats"] = call.repeats.into();
        Ok(inner)
    });
    let declined = explanation.declined.iter().map(|(name, reason)| json!({"implementation": name, "reason": reason}));
    let choices = explanation.choices.iter().map(|choice| {
        let inputs: serde_json::Map<_, _> =
            choice.inputs.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
        json!({
            "kernel": choice.kernel, "inputs": inputs, "param": choice.param, "value": choice.value,
            "legal": choice.legal, "layer": choice.layer, "file": choice.file, "line": choice.line, "rule": choice.rule,
        })
    });
    let launches = (explanation.launches.iter())
        .map(|launch| json!({"kernel": launch.kernel, "blocks": launch.blocks, "threads": launch.threads}));
    let outputs = explanation.outputs.iter().enumerate().map(|(position, layout)| {
        let name = op.schema().output_name(position);
        json!({"name": name, "dtype": layout.dtype().name(), "shape": layout.shape(), "strides": layout.strides()})
    });
    Ok(json!({
        "op": op.name(), "implementation": explanation.implementation, "declined": declined.collect::<Vec<_>>(),
        "choices": choices.collect::<Vec<_>>(), "launches": launches.collect::<Vec<_>>(),
        "calls": calls.collect::<gemcut::Result<Vec<_>>>()?, "outputs": outputs.collect::<Vec<_>>(),
        "workspace": explanation.workspace,
    }))
}
