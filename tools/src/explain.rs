//! `explain`.

use gemcut::Device;
use gemcut::host::{Choice, Explanation, Op};
use gemcut_conformance::stage::Stage;
use gemcut_runtime::registry::{FileNote, heuristics_files};
use serde_json::json;

use crate::arguments::Arguments;
use crate::cli::{Call, Global};
use crate::failure::Outcome;
use crate::output::{bytes, print, print_json, table};

pub(crate) fn explain(global: &Global, call: &Call) -> Outcome {
    let (op, device) = (gemcut::host::op(&call.op)?, global.device()?);
    let bare = call.files.is_empty() && call.args.is_empty() && call.dtype.is_none();
    let example = crate::bench::example(op, device).filter(|_| bare);
    let explanation = match &example {
        Some(test) => Stage::new(test, device)?.explain(&[])?,
        None => op.explain(device, &Arguments::parse(op, call, device, true)?.values())?,
    };
    let files = heuristics_files(device)?;
    if global.json {
        return print_json(to_json(op, device, &explanation, &files));
    }
    let Explanation { implementation, declined, choices, launches, outputs, workspace, .. } = explanation;
    let example = example.map_or(String::new(), |test| format!(", for example {}", test.case.name));
    print(format_args!("{} on {device}{example}\nimplementation: {implementation}", op.name()))?;
    declined.iter().try_for_each(|(name, reason)| print(format_args!("  after {name} declined: {reason}")))?;
    for FileNote { file, layer, mismatch } in files {
        let verdict = mismatch.map_or("applies".into(), |reason| format!("does not apply: {reason}"));
        print(format_args!("{layer} file: {file} {verdict}"))?;
    }
    for group in choices.chunk_by(|a, b| (&a.kernel, &a.inputs) == (&b.kernel, &b.inputs)) {
        let inputs: Vec<_> = group[0].inputs.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let row = |choice: &Choice| {
            let place = format!("{}:{}", choice.file, choice.line);
            [format!("  {} = {}", choice.param, choice.value), choice.layer.to_owned(), place, choice.rule.clone()]
        };
        print(format_args!(
            "heuristics of {}, with {}:\n{}",
            group[0].kernel,
            inputs.join(" "),
            table(group.iter().map(row))
        ))?;
    }
    for launch in launches {
        print(format_args!("launch: {}, {} blocks of {} threads", launch.kernel, launch.blocks, launch.threads))?;
    }
    for (name, layout) in op.schema().outputs.iter().zip(outputs) {
        print(format_args!(
            "output: {name} is {}{:?} with strides {:?}",
            layout.dtype(),
            layout.shape(),
            layout.strides()
        ))?;
    }
    print(format_args!("workspace: {}", bytes(workspace)))
}

fn to_json(op: Op, device: Device, explanation: &Explanation, files: &[FileNote]) -> serde_json::Value {
    let files = files.iter().map(|FileNote { file, layer, mismatch }| {
        json!({"file": file, "layer": layer, "applies": mismatch.is_none(), "reason": mismatch})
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
    let outputs = op.schema().outputs.iter().zip(&explanation.outputs).map(|(name, layout)| {
        json!({"name": name, "dtype": layout.dtype().name(), "shape": layout.shape(), "strides": layout.strides()})
    });
    json!({
        "op": op.name(), "device": device.to_string(), "implementation": explanation.implementation,
        "declined": declined.collect::<Vec<_>>(), "files": files.collect::<Vec<_>>(), "choices": choices.collect::<Vec<_>>(),
        "launches": launches.collect::<Vec<_>>(), "outputs": outputs.collect::<Vec<_>>(), "workspace": explanation.workspace,
    })
}
