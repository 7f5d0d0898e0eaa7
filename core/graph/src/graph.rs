//! A graph, as a host builds it.

use gemcut_runtime::{Device, Error, Layout, Op, Result, Value};

use crate::call::{Argument, Call, Tensor};

/// One allocation, whose elements have one dtype. One step writes all of it, unless it is an input.
#[derive(Clone, Copy, Debug, Default)]
pub struct Buffer {
    /// Its size, if a call writes it.
    pub bytes: usize,
    /// Whether the host has it from the start. One that is written shares no memory with another.
    pub is_input: bool,
    /// Whether it is an input whose memory is freed when the host releases it.
    pub is_owned: bool,
    /// Whether the host wants it at the end.
    pub is_result: bool,
}

impl Buffer {
    pub(crate) fn is_temporary(self) -> bool {
        !self.is_input && !self.is_result
    }
}

#[derive(Debug)]
pub(crate) enum Step {
    Call(Call),
    /// One that the host runs. These keep their order, and are never dropped.
    External {
        id: usize,
        reads: Vec<usize>,
        writes: Vec<usize>,
    },
}

impl Step {
    /// The buffers that it reads, each once.
    pub(crate) fn reads(&self) -> Vec<usize> {
        let mut buffers = match self {
            Self::Call(call) => call.inputs().map(|tensor| tensor.buffer).collect(),
            Self::External { reads, .. } => reads.clone(),
        };
        buffers.sort_unstable();
        buffers.dedup();
        buffers
    }

    pub(crate) fn writes(&self) -> Vec<usize> {
        match self {
            Self::Call(call) => call.outputs.iter().map(|tensor| tensor.buffer).collect(),
            Self::External { writes, .. } => writes.clone(),
        }
    }

    pub(crate) fn call(&self) -> Option<&Call> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }
}

/// Steps in the order in which they would run, on tensors of known layouts.
pub struct Graph {
    pub(crate) device: Device,
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) steps: Vec<Step>,
}

impl Graph {
    /// With no steps yet.
    pub fn new(device: Device, buffers: Vec<Buffer>) -> Self {
        Self { device, buffers, steps: Vec::new() }
    }

    /// Where its calls run.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Adds a call, if the device can run it and `accepts` the name of the implementation. Its tensors are
    /// [placeholders](Tensor::placeholder). An output that is not given is not wanted.
    pub fn call(
        &mut self,
        op: Op,
        args: &[Value<'_>],
        outputs: &[Option<Tensor>],
        accepts: impl FnOnce(&str) -> bool,
    ) -> Result<()> {
        let mut call = Call::new(op, args.iter().map(Argument::of).collect::<Result<_>>()?, Vec::new())?;
        let (checked, inferred) = call.check(self.device)?;
        if outputs.iter().skip(inferred.len()).any(Option::is_some) {
            return Err(Error::unsupported("it has more results than the op"));
        }
        call.forget_unread(&checked);
        for (position, layout) in inferred.into_iter().enumerate() {
            let given = outputs.get(position).cloned().flatten();
            call.outputs.push(given.unwrap_or_else(|| self.temporary(layout)));
        }
        for output in &call.outputs {
            if call.inputs().any(|input| input.buffer == output.buffer) {
                return Err(Error::unsupported("it reads the tensor that it writes"));
            }
            if !self.buffers[output.buffer].is_input && !self.fills_buffer(output) {
                return Err(Error::unsupported("its result has gaps"));
            }
        }
        if !accepts(&self.implementation(&call)?) {
            return Err(Error::unsupported("the host's own kernel is faster"));
        }
        self.steps.push(Step::Call(call));
        Ok(())
    }

    /// Adds a step that the host will run. If it writes an input, nothing is moved past it.
    pub fn external(&mut self, id: usize, reads: Vec<usize>, writes: Vec<usize>) {
        self.steps.push(Step::External { id, reads, writes });
    }

    /// The name of the one that would take `call`. It compiles nothing.
    pub(crate) fn implementation(&self, call: &Call) -> Result<String> {
        let outputs = Vec::from_iter(call.outputs.iter().map(|output| output.placeholder(self.device)));
        Ok(call.op.explain_forced(self.device, &call.values(self.device), &outputs, &[])?.implementation)
    }

    fn temporary(&mut self, layout: Layout) -> Tensor {
        self.buffers.push(Buffer { bytes: layout.extent().len(), ..Buffer::default() });
        Tensor { buffer: self.buffers.len() - 1, offset: 0, layout }
    }

    /// Whether it has each element of its buffer once.
    pub(crate) fn fills_buffer(&self, tensor: &Tensor) -> bool {
        tensor.offset == 0
            && tensor.layout.is_dense()
            && tensor.layout.extent().len() == self.buffers[tensor.buffer].bytes
    }

    /// For each buffer, the steps that read it and those that write it.
    pub(crate) fn uses(&self) -> [Vec<Vec<usize>>; 2] {
        [Step::reads, Step::writes].map(|buffers_of| {
            let mut steps = vec![Vec::new(); self.buffers.len()];
            for (position, step) in self.steps.iter().enumerate() {
                buffers_of(step).into_iter().for_each(|buffer| steps[buffer].push(position));
            }
            steps
        })
    }

    pub(crate) fn remove(&mut self, is_removed: &[bool]) {
        let mut flags = is_removed.iter();
        self.steps.retain(|_| flags.next() != Some(&true));
    }
}
