//! What an implementation is given to plan a call.

use crate::args::Args;
use crate::driver::DeviceInfo;
use crate::error::{Error, Result};
use crate::kernel::{Kernel, LaunchRecipe, Memory};
use crate::layout::Layout;
use crate::plan::Invocation;
use crate::{Device, Op, Value, View};

/// A step that runs on the calling thread: a CPU kernel, or a call into a vendor's library.
pub(crate) type HostStep = Box<dyn Fn(&Invocation<'_>) -> Result<()> + Send + Sync>;

const IN_A_PLUGIN: &str = "a plugin cannot call other ops";

/// Where a planner's decisions go: into a plan, or across the plugin ABI to the host's own recorder.
pub(crate) trait Recorder {
    fn choose(&mut self, kernel: &str, inputs: &[(&str, usize)], params: &[&str], values: &mut [usize]) -> Result<()>;
    /// Returns the offset of the new part.
    fn workspace(&mut self, bytes: usize) -> Result<usize>;
    fn launch(&mut self, recipe: LaunchRecipe) -> Result<()>;
    fn call(&mut self, step: HostStep) -> Result<()>;

    /// These two are for an op that is made of other ops, which a plugin's override cannot be.
    fn device(&self) -> Option<Device> {
        None
    }

    fn prepare(&mut self, _: Op, _: &[Value<'_>], _: &[View<'_>]) -> Result<usize> {
        Err(Error::unsupported(IN_A_PLUGIN))
    }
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
    /// Whether the first output may be one of the arguments. A plugin is not told, so there it always may.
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

    /// The device, for an op that is made of other ops.
    #[doc(hidden)]
    pub fn host_device(&self) -> Result<Device> {
        self.recorder.device().ok_or_else(|| Error::unsupported(IN_A_PLUGIN))
    }

    /// Compiles a call of another op that a step will make, and gives the workspace that it needs.
    #[doc(hidden)]
    pub fn prepare(&mut self, op: Op, args: &[Value<'_>], outputs: &[View<'_>]) -> Result<usize> {
        self.recorder.prepare(op, args, outputs)
    }

    /// Starts to describe a launch of the function `entry`, which `sources` define between them.
    pub fn kernel(&self, entry: &'static str, sources: &[&'static str]) -> Kernel<'a> {
        Kernel::new(entry, sources, self.args, self.outputs)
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
