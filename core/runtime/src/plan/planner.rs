//! What an implementation is given to plan a call.

use crate::call::args::Args;
use crate::call::tensor_ref::Memory;
use crate::call::tensor_ref::{Loop, OpArg, TensorRef};
use crate::device::driver::DeviceInfo;
use crate::kernel::builder::{Kernel, LaunchRecipe};
use crate::plan::step::{HostStep, Invocation};
use crate::types::dtype::DType;
use crate::types::error::Result;
use crate::types::layout::Layout;

/// Where a planner's decisions go: into a plan, or across the plugin ABI to the host's own recorder.
pub(crate) trait Recorder {
    fn choose(&mut self, kernel: &str, inputs: &[(&str, usize)], params: &[&str], values: &mut [usize]) -> Result<()>;
    /// Returns the offset of the new part.
    fn workspace(&mut self, bytes: usize) -> Result<usize>;
    fn launch(&mut self, recipe: LaunchRecipe) -> Result<()>;
    fn call(&mut self, step: HostStep) -> Result<()>;
    fn op(&mut self, name: &str, args: &[OpArg<'_>], outputs: &[&TensorRef]) -> Result<Vec<TensorRef>>;
    /// The steps from here to the matching `end_loop` run `count` times, which is not 0.
    fn begin_loop(&mut self, count: usize) -> Result<Loop>;
    fn end_loop(&mut self) -> Result<()>;
}

/// A checked call, and the means to add steps to its plan. The steps run in the order in which they are added.
#[non_exhaustive]
pub struct Planner<'a> {
    /// The op's name.
    pub op: &'a str,
    /// The arguments.
    pub args: &'a Args,
    /// The outputs. They may have any strides that do not overlap, and at least one has elements.
    pub outputs: &'a [Layout],
    /// The device.
    pub device: &'a DeviceInfo,
    /// The device's position among its backend's.
    pub ordinal: usize,
    /// Whether an output may be one of the arguments. A plugin is not told, so there it always may.
    pub may_be_in_place: bool,
    pub(crate) recorder: &'a mut dyn Recorder,
}

impl<'a> Planner<'a> {
    /// Asks the heuristics for the `params` of `kernel`, given each of its `inputs`. Every value is a legal one.
    pub fn choose<const N: usize>(
        &mut self,
        kernel: &str,
        inputs: &[(&str, usize)],
        params: [&str; N],
    ) -> Result<[usize; N]> {
        let mut values = [0; N];
        self.recorder.choose(kernel, inputs, &params, &mut values)?;
        Ok(values)
    }

    /// Reserves scratch memory, which starts each run with any contents.
    pub fn workspace(&mut self, bytes: usize) -> Result<Memory> {
        Ok(Memory::Workspace { offset: self.recorder.workspace(bytes)?, bytes })
    }

    /// The tensor that is the argument at `position`, to hand to [`op`](Self::op).
    #[track_caller]
    pub fn input(&self, position: usize) -> TensorRef {
        TensorRef::new(Memory::Input(position), self.args.tensor(position).clone())
    }

    /// The output at `position`, likewise.
    #[track_caller]
    pub fn output(&self, position: usize) -> TensorRef {
        TensorRef::new(Memory::Output(position), self.outputs[position].clone())
    }

    /// A new row-major tensor in the workspace.
    pub fn scratch(&mut self, dtype: DType, shape: &[usize]) -> Result<TensorRef> {
        let layout = Layout::contiguous("workspace", dtype, shape)?;
        Ok(TensorRef::new(self.workspace(layout.extent().len())?, layout))
    }

    /// Adds a call of the op `name`, which is dispatched as any other is, and gives its outputs. They are `outputs`, or
    /// if that is empty, new tensors in the workspace. If the device cannot run it, the error declines this call too.
    ///
    /// If the call [may be in place](Self::may_be_in_place), writing an output changes the argument that it updates.
    ///
    /// # Safety
    /// Earlier steps have written what it reads of the outputs and the workspace. Between them, the plan's steps write
    /// every output element.
    pub unsafe fn op(&mut self, name: &str, args: &[OpArg<'_>], outputs: &[&TensorRef]) -> Result<Vec<TensorRef>> {
        self.recorder.op(name, args, outputs)
    }

    /// Has the steps that `body` adds run `count` times. They are planned once, so the plan's size does not depend on
    /// `count`; [`TensorRef::advancing`] moves a tensor from one iteration to the next.
    pub fn repeat(&mut self, count: usize, body: impl FnOnce(&mut Self, Loop) -> Result<()>) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let of = self.recorder.begin_loop(count)?;
        let outcome = body(self, of);
        self.recorder.end_loop().and(outcome)
    }

    /// Starts to describe a launch of the function `entry`, which `sources` define between them.
    pub fn kernel(&self, entry: &'static str, sources: &[&'static str]) -> Kernel<'a> {
        Kernel::new(entry, sources, self.args, self.outputs, self.device)
    }

    /// Adds a launch of `blocks` blocks of `threads` threads, compiling the kernel if no cache has it.
    ///
    /// # Safety
    /// The kernel touches only the memory that it was given. Between them, the plan's steps write every output element.
    pub unsafe fn launch(&mut self, kernel: Kernel<'_>, blocks: usize, threads: usize) -> Result<()> {
        self.recorder.launch(kernel.finish(blocks, threads))
    }

    /// Adds a step that runs on the calling thread.
    ///
    /// # Safety
    /// Between them, the plan's steps write every element of every output, which starts uninitialised.
    pub unsafe fn call(&mut self, step: impl Fn(&Invocation<'_>) -> Result<()> + Send + Sync + 'static) -> Result<()> {
        self.recorder.call(Box::new(step))
    }
}
