//! Runs one case, and reaches its verdict.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use gemcut_runtime::{Arg, Device, Effort, Error, ErrorKind, Plan, Sample, host_memory};

use crate::catalog::Test;
use crate::judge::{judge, positions};
use crate::protocol::{Consulted, Outcome, Phase, Verdict};
use crate::stage::{DeviceTensor, Stage};
use crate::storage::POISON;

/// Unlike [`POISON`] in every bit that it can be, so an element that is never written differs between the runs.
const SECOND_POISON: u8 = 0x5a;
/// The elements of each output that a large case compares with the reference.
const LARGE_SAMPLE: usize = 1 << 20;
/// The first step of [`check_within`], which is always taken, and by how much each step is larger.
const FIRST_SAMPLE: usize = 8;
const GROWTH: u32 = 4;

/// Whether the case would launch a kernel that is not among `known`. It compiles nothing.
pub(crate) fn launches_another(test: &Test, device: Device, known: &BTreeSet<String>) -> bool {
    let explanation = Stage::new(test, device).and_then(|stage| stage.explain(&test.forced));
    explanation.is_ok_and(|explanation| explanation.all_launches().iter().any(|launch| !known.contains(&launch.kernel)))
}

pub(crate) fn run(test: &Test, device: Device, enter: &dyn Fn(Phase)) -> Outcome {
    if let Some(lacking) = test.dtypes().find(|&dtype| !device.info().runs(dtype)) {
        return Outcome::new(Verdict::Unsupported, format!("{device} does not claim {lacking}"));
    }
    if test.op.implementations(device).is_empty() {
        return Outcome::new(Verdict::Unsupported, format!("{device} does not claim {}", test.op.name()));
    }
    let stage = Stage::new(test, device);
    let mut results = stage.iter().flat_map(Stage::output_views).map(|view| view.dtype);
    if let Some(lacking) = results.find(|&dtype| !device.info().runs(dtype)) {
        return Outcome::new(Verdict::Unsupported, format!("{device} does not claim {lacking}"));
    }
    drop(results);
    let staged = stage.and_then(|stage| Ok((stage.explain(&test.forced)?, stage)));
    let (explanation, mut stage) = match (staged, test.case.refused) {
        (Ok(staged), None) => staged,
        (Ok(_), Some(argument)) => {
            return Outcome::new(Verdict::Fail, format!("`{argument}` should have been refused"));
        }
        (Err(error), refused) => return after_error(test, &error, refused),
    };
    let needs = stage.bytes() + explanation.workspace;
    // The host holds the inputs, and the outputs of both runs.
    let host_needs = needs * if device.info().shares_host_memory { 4 } else { 3 };
    let largest = stage.tensors.iter().map(|tensor| tensor.storage.bytes()).fold(explanation.workspace, usize::max);
    let fits = needs <= device.info().memory / 10 * 9 && largest <= device.info().max_allocation;
    if test.case.effort == Effort::Large && (!fits || host_needs > host_memory::available()) {
        return Outcome::new(
            Verdict::Skipped,
            format!("it needs {needs} bytes on the device, {largest} in one piece, and {host_needs} on the host"),
        );
    }

    let sample = if test.case.effort == Effort::Large { LARGE_SAMPLE } else { usize::MAX };
    let planned = stage.load().and_then(|()| {
        enter(Phase::Compiling);
        stage.plan(&test.forced)
    });
    enter(Phase::Running);
    let kernels: BTreeSet<_> = explanation.all_launches().iter().map(|launch| launch.kernel.clone()).collect();
    let mut outcome =
        match planned.map_err(|error| error.to_string()).and_then(|plan| check(&mut stage, &plan, sample, enter)) {
            Ok(computed) => Outcome { computed, ..Outcome::new(Verdict::Pass, String::new()) },
            Err(problem) => {
                let kernels: String = kernels.iter().map(|kernel| format!(", kernel {kernel}")).collect();
                Outcome::new(Verdict::Fail, format!("{problem} ({}{kernels})", explanation.implementation))
            }
        };
    outcome.kernels = kernels;
    let consulted = explanation.choices.into_iter().map(|choice| Consulted {
        kernel: choice.kernel,
        param: choice.param,
        legal: choice.legal,
    });
    outcome.consulted = consulted.collect();
    outcome
}

fn after_error(test: &Test, error: &Error, refused: Option<&str>) -> Outcome {
    match (refused, error.kind()) {
        (Some(_), ErrorKind::InvalidArgument) if error.argument() == refused => {
            Outcome::new(Verdict::Pass, String::new())
        }
        (Some(argument), _) => {
            Outcome::new(Verdict::Fail, format!("the error should have named `{argument}`: {error}"))
        }
        // The device states its limits, and no file could choose a value that is past them.
        (None, ErrorKind::Unsupported) if error.exceeds_device() || !test.forced.is_empty() => {
            Outcome::new(Verdict::Unsupported, error.to_string())
        }
        (None, ErrorKind::Unsupported) => {
            Outcome::new(Verdict::Fail, format!("it declined a call that it claims: {error}"))
        }
        (None, _) => Outcome::new(Verdict::Fail, error.to_string()),
    }
}

/// Judges about so many elements of each output. Its calls share what the reference has worked out.
fn judge_of<'a>(stage: &'a Stage<'_>, outputs: &'a [Sample]) -> impl Fn(usize) -> Result<(), String> + 'a {
    let reference = stage.test.op.operator().reference(&stage.inputs);
    move |sample| {
        outputs.iter().enumerate().try_for_each(|(output, actual)| {
            let name = stage.test.op.schema().output_name(output);
            let positions = positions(actual.layout().numel(), sample);
            judge(&reference, output, actual, &positions).map_err(|problem| format!("`{name}`: {problem}"))
        })
    }
}

/// For the benchmark: runs `plan` on a loaded stage, and judges about `sample` elements of each output.
pub fn check_once(stage: &mut Stage<'_>, plan: &Plan, sample: usize) -> Result<(), String> {
    let outputs = outputs_of(stage, plan)?;
    judge_of(stage, &outputs)(sample)
}

/// For the tuner, which takes any call: the same, but it judges fewer if the reference would take longer than `patience`.
pub fn check_within(stage: &mut Stage<'_>, plan: &Plan, most: usize, patience: Duration) -> Result<(), String> {
    let outputs = outputs_of(stage, plan)?;
    // The first step also pays for the reference's set-up, which the others do not.
    let (judge, mut sample, mut allowed) = (judge_of(stage, &outputs), FIRST_SAMPLE.min(most), patience * GROWTH);
    loop {
        let start = Instant::now();
        judge(sample)?;
        if sample == most || start.elapsed() > allowed {
            return Ok(());
        }
        (sample, allowed) = (most.min(sample * GROWTH as usize), patience / GROWTH);
    }
}

/// Runs `plan` on a loaded stage.
pub fn outputs_of(stage: &mut Stage<'_>, plan: &Plan) -> Result<Vec<Sample>, String> {
    let read = |tensor: &DeviceTensor| {
        Ok(Sample::new(tensor.storage.layout.clone(), tensor.download()?, tensor.storage.first))
    };
    // SAFETY: the stage is reset for this plan first.
    let ran = stage.reset(plan, POISON).and_then(|()| unsafe { stage.run_and_wait(plan) });
    let outputs = ran
        .and_then(|()| stage.outputs.iter().map(|&slot| read(&stage.tensors[slot])).collect::<Result<Vec<_>, Error>>());
    outputs.map_err(|error| error.to_string())
}

/// Runs `plan` twice on a loaded stage, and judges up to about `sample` elements of each output. It says whether
/// the device had to write anything for that.
fn check(stage: &mut Stage<'_>, plan: &Plan, sample: usize, enter: &dyn Fn(Phase)) -> Result<bool, String> {
    if stage.test.case.bad_index.is_some() {
        return run_once(stage, plan, POISON).map(|_| true);
    }
    // A plan must keep nothing from a run, so it first sees another seed, and between the runs everything moves.
    if plan.counters() > 0 && stage.test.case.effort != Effort::Large {
        stage.generator = Some(gemcut_runtime::Philox::new(!stage.inputs.generator.0, 400));
        run_once(stage, plan, POISON)?;
    }
    stage.generator = None;
    let first = run_once(stage, plan, POISON)?;
    enter(Phase::Comparing);
    judge_of(stage, &first)(sample)?;
    enter(Phase::Running);
    if stage.test.case.effort != Effort::Large {
        stage.relocate().map_err(|error| error.to_string())?;
    }
    let second = run_once(stage, plan, SECOND_POISON)?;
    stage.generator = None;
    for (output, &slot) in stage.outputs.iter().enumerate() {
        let differs = |range: &std::ops::Range<usize>| {
            first[output].bytes()[range.clone()] != second[output].bytes()[range.clone()]
        };
        if stage.tensors[slot].storage.elements().iter().any(differs) {
            return Err(format!(
                "`{}` has other bits in a second run: it is not all written, not repeatable, or tied to an address",
                stage.test.op.schema().output_name(output)
            ));
        }
    }
    // An output that is also an input may have been right already.
    let is_written = |(output, &slot): (&Sample, &usize)| match stage.inputs.tensors.get(slot) {
        Some(input) => input.bytes() != output.bytes(),
        None => output.layout().numel() > 0,
    };
    Ok(first.iter().zip(&stage.outputs).any(is_written))
}

/// Gives the outputs, having checked that nothing else changed.
fn run_once(stage: &mut Stage<'_>, plan: &Plan, poison: u8) -> Result<Vec<Sample>, String> {
    let text = |error: Error| error.to_string();
    stage.reset(plan, poison).map_err(text)?;
    // SAFETY: the stage was just reset for this plan.
    match (unsafe { stage.run_and_wait(plan) }, stage.test.case.bad_index) {
        (Ok(()), Some(argument)) => return Err(format!("an index of `{argument}` should have been reported")),
        (Err(error), Some(argument)) if error.to_string().contains(&format!("`{argument}` holds the index")) => {}
        (Err(error), Some(_)) if error.to_string().contains("invalid probabilities") => {}
        (outcome, _) => outcome.map_err(text)?,
    }

    let written = |tensor: &DeviceTensor, name: &str, poison: u8| {
        let bytes = tensor.download().map_err(text)?;
        match tensor.storage.gaps().into_iter().flatten().find(|&at| bytes[at] != poison) {
            Some(at) => Err(format!(
                "it wrote outside `{name}`, at byte {} from its first element",
                at as isize - tensor.storage.first as isize
            )),
            None => Ok(Sample::new(tensor.storage.layout.clone(), bytes, tensor.storage.first)),
        }
    };
    let schema = stage.test.op.schema();
    let tensors = stage.inputs.args.iter().enumerate().filter(|(_, arg)| matches!(arg, Arg::Tensor(_)));
    let input_names = tensors.filter_map(|(position, _)| Some(schema.arg_at(position)?.name));
    for (slot, (input, name)) in stage.inputs.tensors.iter().zip(input_names).enumerate() {
        if !stage.outputs.contains(&slot) && stage.tensors[slot].download().map_err(text)? != input.bytes() {
            return Err(format!("it changed its input `{name}`, or the memory around it"));
        }
    }
    stage.workspace.iter().try_for_each(|workspace| written(workspace, "workspace", poison).map(drop))?;
    let output = |(position, &slot): (usize, &usize)| {
        let name = &schema.output_name(position);
        written(&stage.tensors[slot], name, if slot < stage.inputs.tensors.len() { POISON } else { poison })
    };
    stage.outputs.iter().enumerate().map(output).collect()
}
