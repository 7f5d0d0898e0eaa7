//! In the host: lends a [`Planner`] to a plugin's override.

use std::ffi::{c_char, c_void};
use std::ptr::null;

use gemcut_abi::*;

use super::inner_call::{self, CTensor};
use super::origin::Origin;
use super::wire::{self, Opaque, answer, c_layout, c_list, c_text, read, read_list, slice, text};
use crate::call::args::Arg;
use crate::call::tensor_ref::Loop;
use crate::kernel::builder::{LaunchRecipe, Patch, PatchSource};
use crate::plan::planner::Planner;
use crate::plan::step::Invocation;
use crate::types::error::{Error, Result};

struct Host<'a, 'p> {
    planner: &'a mut Planner<'p>,
    origin: &'a Origin,
}

pub(super) fn lend(
    planner: &mut Planner<'_>,
    origin: &Origin,
    plan: impl FnOnce(&GemcutPlanner, &GemcutSink) -> GemcutStatus,
) -> Result<()> {
    let (inputs, outputs): (Vec<_>, Vec<_>) =
        (planner.args.tensors().map(c_layout).collect(), planner.outputs.iter().map(c_layout).collect());
    let mut next_input = inputs.iter();
    let c_arg = |arg: &Arg| {
        let (size, kind) = (size_of::<GemcutArg>(), GEMCUT_ARG_RUN_TIME);
        let blank = GemcutArg {
            size,
            kind,
            dtype: 0,
            tensor: null(),
            integer: 0,
            real: 0.0,
            integers: null(),
            integer_count: 0,
        };
        match arg {
            Arg::Tensor(_) => GemcutArg {
                kind: GEMCUT_ARG_TENSOR,
                tensor: next_input.next().map_or(null(), std::ptr::from_ref),
                ..blank
            },
            Arg::Int(integer) => GemcutArg { kind: GEMCUT_ARG_INT, integer: *integer, ..blank },
            Arg::Float(real) => GemcutArg { kind: GEMCUT_ARG_FLOAT, real: *real, ..blank },
            Arg::Ints(values) => {
                GemcutArg { kind: GEMCUT_ARG_INTS, integers: values.as_ptr(), integer_count: values.len(), ..blank }
            }
            Arg::DType(dtype) => GemcutArg { kind: GEMCUT_ARG_DTYPE, dtype: *dtype as u32, ..blank },
            Arg::Number(dtype) => GemcutArg { kind: GEMCUT_ARG_NUMBER, dtype: *dtype as u32, ..blank },
            Arg::None => GemcutArg { kind: GEMCUT_ARG_NONE, ..blank },
            Arg::RunTime => blank,
        }
    };
    let args: Vec<_> = planner.args.iter().map(c_arg).collect();
    let (op, arg_list, output_list) = (c_text(planner.op)?, c_list(&args), c_list(&outputs));
    let device = planner.ordinal;
    let mut host = Host { planner, origin };
    let table = GemcutPlanner {
        size: size_of::<GemcutPlanner>(),
        op: op.as_ptr(),
        device,
        args: arg_list.as_ptr(),
        outputs: output_list.as_ptr(),
        host: (&raw mut host).cast(),
        choose,
        workspace,
        launch,
        call,
        call_op: Some(call_op),
        begin_loop: Some(begin_loop),
        end_loop: Some(end_loop),
    };
    origin.call(|error| plan(&table, error))
}

unsafe extern "C" fn choose(
    host: *mut c_void,
    kernel: *const c_char,
    inputs: *const GemcutInput,
    input_count: usize,
    param: *const c_char,
    value: *mut usize,
    error: *const GemcutSink,
) -> GemcutStatus {
    // SAFETY: `host` is the one that `lend` made, and the plugin is trusted for the rest.
    unsafe {
        answer(error, || {
            let inputs =
                slice(inputs, input_count).iter().map(|input| Ok((text(input.name, "an input's name")?, input.value)));
            let (kernel, param) = (text(kernel, "the kernel's name")?, text(param, "the parameter's name")?);
            (*host.cast::<Host<'_, '_>>()).planner.recorder.choose(
                kernel,
                &inputs.collect::<Result<Vec<_>>>()?,
                &[param],
                std::slice::from_mut(&mut *value),
            )
        })
    }
}

unsafe extern "C" fn workspace(
    host: *mut c_void,
    bytes: usize,
    offset: *mut usize,
    error: *const GemcutSink,
) -> GemcutStatus {
    // SAFETY: as in `choose`.
    unsafe {
        answer(error, || (*host.cast::<Host<'_, '_>>()).planner.recorder.workspace(bytes).map(|start| *offset = start))
    }
}

fn patch(patch: &GemcutPatch) -> Result<Patch> {
    let source = match patch.kind {
        GEMCUT_PATCH_INPUT => PatchSource::Input(patch.index),
        GEMCUT_PATCH_OUTPUT => PatchSource::Output(patch.index),
        GEMCUT_PATCH_WORKSPACE => PatchSource::Workspace(patch.index),
        GEMCUT_PATCH_SCALAR => PatchSource::Scalar(patch.index, wire::dtype(patch.dtype)?),
        GEMCUT_PATCH_GENERATOR => PatchSource::Generator(patch.index),
        GEMCUT_PATCH_FAULT => PatchSource::Fault,
        GEMCUT_PATCH_ITERATION => PatchSource::Iteration(Loop(patch.index)),
        kind => return Err(Error::unsupported(format!("patch kind {kind} is unknown"))),
    };
    Ok(Patch { at: patch.at, source })
}

unsafe extern "C" fn launch(host: *mut c_void, kernel: *const GemcutKernel, error: *const GemcutSink) -> GemcutStatus {
    // SAFETY: as in `choose`.
    unsafe {
        answer(error, || {
            let kernel = read(kernel)?;
            (*host.cast::<Host<'_, '_>>()).planner.recorder.launch(LaunchRecipe {
                entry: text(kernel.entry, "the kernel's entry")?.to_owned().into(),
                header: text(kernel.source, "the kernel's source")?.to_owned(),
                sources: Default::default(),
                params: slice(kernel.params.cast(), kernel.params_size).to_vec(),
                patches: slice(kernel.patches, kernel.patch_count).iter().map(patch).collect::<Result<_>>()?,
                spans: slice(kernel.spans, kernel.span_count).to_vec(),
                blocks: kernel.blocks,
                threads: kernel.threads,
                shared_memory: (kernel.shared_memory > 0).then_some(kernel.shared_memory),
                dynamic_shared_memory: kernel.dynamic_shared_memory,
            })
        })
    }
}

/// A step's state, which is given back when its plan is dropped.
struct State(Opaque, Option<unsafe extern "C" fn(*mut c_void)>);

impl State {
    fn get(&self) -> *mut c_void {
        self.0.get()
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: it is the plugin's own state, and no run can be using it.
        self.1.inspect(|release| unsafe { release(self.get()) });
    }
}

fn c_run(invocation: &Invocation<'_>) -> GemcutRun {
    GemcutRun {
        size: size_of::<GemcutRun>(),
        operands: invocation.operands.as_ptr(),
        operand_count: invocation.operands.len(),
        outputs: invocation.outputs.as_ptr().cast(),
        output_count: invocation.outputs.len(),
        workspace: invocation.workspace.cast(),
        stream: invocation.stream.0,
        device: invocation.device,
        fault: invocation.fault.cast(),
    }
}

unsafe extern "C" fn call(host: *mut c_void, step: *const GemcutStep, error: *const GemcutSink) -> GemcutStatus {
    // SAFETY: as in `choose`.
    unsafe {
        answer(error, || {
            let (host, step) = (&mut *host.cast::<Host<'_, '_>>(), read(step)?);
            let (state, origin) = (State(Opaque::new(step.state), step.release), host.origin.clone());
            let run = step.run.ok_or_else(|| Error::registration("a step's `run` slot is null"))?;
            host.planner
                .recorder
                .call(Box::new(move |invocation| origin.call(|error| run(state.get(), &c_run(invocation), error))))
        })
    }
}

unsafe extern "C" fn call_op(
    host: *mut c_void,
    op: *const c_char,
    args: *const *const GemcutOpArg,
    outputs: *const *const GemcutTensorRef,
    results: *const GemcutTensorSink,
    error: *const GemcutSink,
) -> GemcutStatus {
    // SAFETY: as in `choose`.
    unsafe {
        answer(error, || {
            let planner = &mut *(*host.cast::<Host<'_, '_>>()).planner;
            let args = read_list(args, |arg| inner_call::arg(planner, &arg))?;
            let outputs = read_list(outputs, |output| inner_call::placed_tensor(planner, &output))?;
            let written = planner.recorder.op(text(op, "the op's name")?, &args, &Vec::from_iter(&outputs))?;
            if let Some(sink) = results.as_ref() {
                written.iter().for_each(|tensor| (sink.take)(sink.context, &CTensor::new(tensor).tensor));
            }
            Ok(())
        })
    }
}

unsafe extern "C" fn begin_loop(
    host: *mut c_void,
    count: usize,
    depth: *mut usize,
    error: *const GemcutSink,
) -> GemcutStatus {
    // SAFETY: as in `choose`.
    unsafe {
        answer(error, || (*host.cast::<Host<'_, '_>>()).planner.recorder.begin_loop(count).map(|of| *depth = of.0))
    }
}

unsafe extern "C" fn end_loop(host: *mut c_void, error: *const GemcutSink) -> GemcutStatus {
    // SAFETY: as in `choose`.
    unsafe { answer(error, || (*host.cast::<Host<'_, '_>>()).planner.recorder.end_loop()) }
}
