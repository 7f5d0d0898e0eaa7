//! In a plugin: gives an [`Override`] an ordinary [`Planner`], whose decisions go to the host.

use std::ffi::c_void;
use std::ptr::null;

use gemcut_abi::*;

use super::exported::Exported;
use super::inner_call::{self, CTensor};
use super::wire::{self, answer, c_list, c_text, layout, read, read_list, slice, text};
use crate::call::args::{Arg, Args};
use crate::call::tensor_ref::{Loop, OpArg, TensorRef};
use crate::device::driver::Stream;
use crate::kernel::builder::{LaunchRecipe, Patch, PatchSource};
use crate::op::backend::Override;
use crate::plan::planner::{Planner, Recorder};
use crate::plan::step::{HostStep, Invocation};
use crate::types::error::{Error, Result};

pub(super) type State = (Override, &'static Exported);

pub(super) unsafe extern "C" fn plan(
    state: *mut c_void,
    table: *const GemcutPlanner,
    error: *const GemcutSink,
) -> GemcutStatus {
    // SAFETY: the state is the one that `export` leaked, and the host follows the ABI.
    unsafe {
        answer(error, || {
            let ((implementation, exported), table) = (&*state.cast::<State>(), read(table)?);
            let args: Args = read_list(table.args, |given| arg(&given))?.into_iter().collect();
            let (outputs, op, ordinal) =
                (read_list(table.outputs, |output| layout(&output))?, text(table.op, "the op")?, table.device);
            let device = exported.devices()?.get(ordinal).ok_or_else(|| Error::device("there is no such device"))?;
            (implementation.plan)(&mut Planner {
                op,
                args: &args,
                outputs: &outputs,
                device,
                ordinal,
                may_be_in_place: true,
                recorder: &mut Host(table),
            })
        })
    }
}

/// # Safety
/// `given` follows the ABI.
unsafe fn arg(given: &GemcutArg) -> Result<Arg> {
    // SAFETY: passed on from the caller.
    unsafe {
        Ok(match given.kind {
            GEMCUT_ARG_TENSOR => Arg::Tensor(layout(&read(given.tensor)?)?),
            GEMCUT_ARG_INT => Arg::Int(given.integer),
            GEMCUT_ARG_FLOAT => Arg::Float(given.real),
            GEMCUT_ARG_INTS => Arg::Ints(slice(given.integers, given.integer_count).to_vec()),
            GEMCUT_ARG_DTYPE => Arg::DType(wire::dtype(given.dtype)?),
            GEMCUT_ARG_RUN_TIME => Arg::RunTime,
            GEMCUT_ARG_NUMBER => Arg::Number(wire::dtype(given.dtype)?),
            GEMCUT_ARG_NONE => Arg::None,
            kind => return Err(Error::unsupported(format!("argument kind {kind} is newer than this plugin"))),
        })
    }
}

fn c_patch(patch: &Patch) -> GemcutPatch {
    let (kind, index, dtype) = match patch.source {
        PatchSource::Input(index) => (GEMCUT_PATCH_INPUT, index, 0),
        PatchSource::Output(index) => (GEMCUT_PATCH_OUTPUT, index, 0),
        PatchSource::Workspace(offset) => (GEMCUT_PATCH_WORKSPACE, offset, 0),
        PatchSource::Scalar(index, dtype) => (GEMCUT_PATCH_SCALAR, index, dtype as u32),
        PatchSource::Generator(index) => (GEMCUT_PATCH_GENERATOR, index, 0),
        PatchSource::Fault => (GEMCUT_PATCH_FAULT, 0, 0),
        PatchSource::Iteration(of) => (GEMCUT_PATCH_ITERATION, of.0, 0),
    };
    GemcutPatch { at: patch.at, kind, dtype, index }
}

struct Host(GemcutPlanner);

impl Recorder for Host {
    fn choose(&mut self, kernel: &str, inputs: &[(&str, usize)], params: &[&str], values: &mut [usize]) -> Result<()> {
        let (kernel, names) =
            (c_text(kernel)?, inputs.iter().map(|input| c_text(input.0)).collect::<Result<Vec<_>>>()?);
        let inputs: Vec<_> =
            names.iter().zip(inputs).map(|(name, input)| GemcutInput { name: name.as_ptr(), value: input.1 }).collect();
        params.iter().zip(values).try_for_each(|(param, value)| {
            let param = c_text(param)?;
            // SAFETY: the host's table is live while we plan, and every pointer outlives the call.
            wire::call(|error| unsafe {
                (self.0.choose)(
                    self.0.host,
                    kernel.as_ptr(),
                    inputs.as_ptr(),
                    inputs.len(),
                    param.as_ptr(),
                    value,
                    error,
                )
            })
        })
    }

    fn workspace(&mut self, bytes: usize) -> Result<usize> {
        let mut offset = 0;
        // SAFETY: as in `choose`.
        wire::call(|error| unsafe { (self.0.workspace)(self.0.host, bytes, &mut offset, error) }).map(|()| offset)
    }

    fn launch(&mut self, recipe: LaunchRecipe) -> Result<()> {
        let (entry, source) = (c_text(&recipe.entry)?, c_text(&[recipe.header, recipe.sources.join("\n")].join("\n"))?);
        let patches: Vec<_> = recipe.patches.iter().map(c_patch).collect();
        let kernel = GemcutKernel {
            size: size_of::<GemcutKernel>(),
            entry: entry.as_ptr(),
            source: source.as_ptr(),
            params: recipe.params.as_ptr().cast(),
            params_size: recipe.params.len(),
            patches: patches.as_ptr(),
            patch_count: patches.len(),
            spans: recipe.spans.as_ptr(),
            span_count: recipe.spans.len(),
            blocks: recipe.blocks,
            threads: recipe.threads,
            shared_memory: recipe.shared_memory.unwrap_or(0),
            dynamic_shared_memory: recipe.dynamic_shared_memory,
        };
        // SAFETY: as in `choose`.
        wire::call(|error| unsafe { (self.0.launch)(self.0.host, &kernel, error) })
    }

    fn call(&mut self, step: HostStep) -> Result<()> {
        let state = Box::into_raw(Box::new(step)).cast();
        let step = GemcutStep { size: size_of::<GemcutStep>(), state, run: Some(run), release: Some(release) };
        // SAFETY: as in `choose`. The host now owns the state.
        wire::call(|error| unsafe { (self.0.call)(self.0.host, &step, error) })
    }

    fn op(&mut self, name: &str, args: &[OpArg<'_>], outputs: &[&TensorRef]) -> Result<Vec<TensorRef>> {
        unsafe extern "C" fn take(context: *mut c_void, tensor: *const GemcutTensorRef) {
            // SAFETY: the context is the vector below, and the host follows the ABI.
            unsafe {
                let tensor = read(tensor).and_then(|tensor| inner_call::tensor(&tensor));
                (*context.cast::<Vec<Result<TensorRef>>>()).push(tensor);
            }
        }
        let (call_op, name) = (self.0.call_op.ok_or_else(host_too_old)?, c_text(name)?);
        let tensor_of =
            |arg: &OpArg<'_>| if let OpArg::Tensor(tensor) = arg { Some(CTensor::new(tensor)) } else { None };
        let inputs: Vec<_> = args.iter().map(tensor_of).collect();
        let args = args.iter().zip(&inputs).map(|(arg, tensor)| inner_call::c_arg(arg, tensor.as_ref()));
        let args = args.collect::<Result<Vec<_>>>()?;
        let outputs: Vec<_> = outputs.iter().map(|output| CTensor::new(output)).collect();
        let output_list: Vec<_> = outputs.iter().map(|output| &raw const output.tensor).chain([null()]).collect();
        let mut results = Vec::<Result<TensorRef>>::new();
        let sink = GemcutTensorSink { context: (&raw mut results).cast(), take };
        // SAFETY: as in `choose`.
        wire::call(|error| unsafe {
            call_op(self.0.host, name.as_ptr(), c_list(&args).as_ptr(), output_list.as_ptr(), &sink, error)
        })?;
        results.into_iter().collect()
    }

    fn begin_loop(&mut self, count: usize) -> Result<Loop> {
        let (begin_loop, mut depth) = (self.0.begin_loop.ok_or_else(host_too_old)?, 0);
        // SAFETY: as in `choose`.
        wire::call(|error| unsafe { begin_loop(self.0.host, count, &mut depth, error) }).map(|()| Loop(depth))
    }

    fn end_loop(&mut self) -> Result<()> {
        let end_loop = self.0.end_loop.ok_or_else(host_too_old)?;
        // SAFETY: as in `choose`.
        wire::call(|error| unsafe { end_loop(self.0.host, error) })
    }
}

fn host_too_old() -> Error {
    Error::unsupported("calling other ops needs a Gemcut with plugin ABI 1.2")
}

unsafe extern "C" fn run(state: *mut c_void, run: *const GemcutRun, error: *const GemcutSink) -> GemcutStatus {
    // SAFETY: the state is the box that `call` made, and the host follows the ABI.
    unsafe {
        answer(error, || {
            let run = read(run)?;
            let (operands, outputs) =
                (slice(run.operands, run.operand_count), slice(run.outputs.cast(), run.output_count));
            let invocation = Invocation::new(
                operands,
                outputs,
                run.workspace.cast(),
                Stream(run.stream),
                run.device,
                run.fault.cast(),
            );
            (*state.cast::<HostStep>())(&invocation)
        })
    }
}

unsafe extern "C" fn release(state: *mut c_void) {
    // SAFETY: the host gives each state back once. A panic here has nowhere to be reported, and must not escape.
    let _ = std::panic::catch_unwind(|| drop(unsafe { Box::from_raw(state.cast::<HostStep>()) }));
}
