//! Adds ATen calls to a graph, through the adapters and the rules that serve eager ones.

use std::collections::HashMap;

use gemcut::host::{Layout, Value};
use gemcut::{DType, Error, ErrorKind, Result};
use gemcut_aten::{AtenCall, Decision, Decline, Scratch};
use gemcut_graph::{Argument, Buffer, Tensor, Work};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString};

use super::devices::{Place, TorchDevice};
use super::segment::Segment;
use super::serve::MEMORY_FORMATS;
use super::table::{ENTRIES, Entry};
use crate::errors::to_python;
use crate::fork::without_fork;

/// A call of fewer elements costs less than a return to Python would, whoever has the faster kernel.
const SMALL_ON_GPU: usize = 1 << 20;
const SMALL_ON_CPU: usize = 1 << 12;

pyo3::create_exception!(gemcut._native, Unavailable, PyException, "Why Gemcut cannot run a graph that PyTorch may.");

/// A mistake in the user's heuristics is ours to raise. On Gemcut's own device, the eager ops raise the others.
fn unavailable(error: Error) -> PyErr {
    if error.kind() == ErrorKind::Heuristics {
        return to_python(error);
    }
    log::warn!(target: "gemcut", "leaving a graph to PyTorch: {error}");
    Unavailable::new_err(error.to_string())
}

/// Each overload's position, by its qualified name.
#[pyfunction]
pub(crate) fn graph_overloads() -> HashMap<String, usize> {
    ENTRIES.iter().map(|entry| (entry.qualified_name(), entry.position)).collect()
}

#[pyfunction]
pub(crate) fn log_info(text: &str) {
    log::info!(target: "gemcut", "{text}");
}

/// Its buffer, offset, dtype, shape and strides.
type GivenTensor = (usize, usize, usize, Vec<usize>, Vec<isize>);
/// An external step's id or a segment, the buffers to allocate before it, and those to release after.
type Stage = (Py<PyAny>, Vec<usize>, Vec<usize>);
/// The stages, and each buffer that has become an input with that input.
type Compiled = (Vec<Stage>, Vec<(usize, usize)>);

fn tensor((buffer, offset, dtype, shape, strides): GivenTensor) -> Result<Tensor> {
    Ok(Tensor { buffer, offset, layout: Layout::new("a tensor", DType::ALL[dtype], &shape, &strides)? })
}

/// A dtype comes as its name, and a tensor as a tuple.
fn argument(given: &Bound<'_, PyAny>) -> PyResult<Argument> {
    Ok(Argument::Plain(match given {
        _ if given.is_none() => Value::None,
        _ if given.is_instance_of::<PyBool>() => Value::Bool(given.extract()?),
        _ if given.is_instance_of::<PyInt>() => Value::Int(given.extract()?),
        _ if given.is_instance_of::<PyFloat>() => Value::Float(given.extract()?),
        _ if given.is_instance_of::<PyString>() => Value::DType(given.extract::<&str>()?.parse().map_err(to_python)?),
        _ if given.is_instance_of::<PyList>() => return given.extract().map(Argument::Ints),
        _ => return tensor(given.extract()?).map(Argument::Tensor).map_err(to_python),
    }))
}

/// A graph that Python is filling.
#[pyclass(module = "gemcut._native")]
pub(crate) struct Graph {
    graph: gemcut_graph::Graph,
    on: TorchDevice,
    /// In the order of `Setting`.
    settings: Vec<bool>,
    default_dtype: DType,
}

#[pymethods]
impl Graph {
    /// Each buffer is its bytes, and whether it is an input, owned and a result.
    #[new]
    fn new(
        on: (usize, u8),
        buffers: Vec<(usize, bool, bool, bool)>,
        settings: Vec<bool>,
        default_dtype: usize,
    ) -> PyResult<Self> {
        let on = TorchDevice { place: [Place::Cpu, Place::Cuda, Place::Port, Place::Own][on.0], index: on.1 };
        let device = if on.place == Place::Own { on.device() } else { on.unrouted() }.map_err(unavailable)?;
        let buffers = buffers.into_iter().map(|(bytes, is_input, is_owned, is_result)| Buffer {
            bytes,
            is_input,
            is_owned,
            is_result,
        });
        let graph = gemcut_graph::Graph::new(device, buffers.collect());
        Ok(Self { graph, on, settings, default_dtype: DType::ALL[default_dtype] })
    }

    #[getter]
    fn device(&self) -> String {
        self.graph.device().to_string()
    }

    /// Adds a call of the overload at `entry`, or says why it is left to PyTorch.
    fn call(
        &mut self,
        entry: usize,
        args: Vec<Bound<'_, PyAny>>,
        list: Vec<Bound<'_, PyAny>>,
        text: Option<&str>,
        memory_format: Option<usize>,
        outputs: Vec<Option<GivenTensor>>,
    ) -> PyResult<Option<String>> {
        let (entry, device, settings) = (&ENTRIES[entry], self.graph.device(), self.settings.clone());
        let [args, list] = [args, list].map(|given| given.iter().map(argument).collect::<PyResult<Vec<_>>>());
        let (args, list) = (args?, list?);
        let outputs = outputs.into_iter().map(|given| given.map(tensor).transpose());
        let outputs = outputs.collect::<Result<Vec<_>>>().map_err(to_python)?;
        let [args, list] = [&args, &list].map(|own| Vec::from_iter(own.iter().map(|arg| arg.placeholder(device))));
        let call = AtenCall {
            args: &args,
            list: &list,
            text,
            memory_format: memory_format.map(|position| MEMORY_FORMATS[position]),
            written: &[],
            device,
            on_gpu: self.on.place != Place::Cpu,
            on_own_device: self.on.place == Place::Own,
            in_graph: true,
            with_gradient: false,
            // Only the layout of the result depends on it, and that is given.
            spans_storage: true,
            default_dtype: self.default_dtype,
            setting: &|setting| settings[setting as usize],
        };
        match self.add(entry, &call, &outputs) {
            Ok(()) => Ok(None),
            Err(error) if error.kind() == ErrorKind::Heuristics => Err(to_python(error)),
            Err(error) => Ok(Some(error.to_string())),
        }
    }

    fn external(&mut self, id: usize, reads: Vec<usize>, writes: Vec<usize>) {
        self.graph.external(id, reads, writes);
    }

    /// The graph is left empty.
    fn compile(&mut self, py: Python<'_>) -> PyResult<Compiled> {
        let empty = gemcut_graph::Graph::new(self.graph.device(), Vec::new());
        let (device, graph) = (empty.device(), std::mem::replace(&mut self.graph, empty));
        let program = py.detach(|| without_fork(|| graph.compile())).map_err(unavailable)?;
        let stages = program.stages.into_iter().map(|stage| match stage.work {
            Work::External(id) => Ok((id.into_pyobject(py)?.into_any().unbind(), Vec::new(), stage.releases)),
            Work::Calls(allocates, segment) => {
                Ok((Py::new(py, Segment { segment, on: self.on, device })?.into_any(), allocates, stage.releases))
            }
        });
        Ok((stages.collect::<PyResult<_>>()?, program.renamed))
    }
}

impl Graph {
    fn add(&mut self, entry: &Entry, call: &AtenCall<'_>, outputs: &[Option<Tensor>]) -> Result<()> {
        let overload = entry.overload;
        if overload.own_device_only && !call.on_own_device {
            return Err(Error::unsupported("Gemcut serves it only on its own device"));
        }
        let mut scratch = Scratch::default();
        let adapted = (overload.adapt)(call, &mut scratch)
            .map_err(|(Decline::Invalid(reason) | Decline::Unsupported(reason))| Error::unsupported(reason))?;
        let fuses = call.on_gpu && matches!(overload.family, "pointwise" | "copy" | "reduction" | "rowwise");
        let is_small = call.numel() < if call.on_gpu { SMALL_ON_GPU } else { SMALL_ON_CPU };
        let has_rival = overload.is_aten && !call.on_own_device && !fuses && !is_small;
        let decision = match has_rival {
            true => self.on.defaults()?.of_overload(entry.position, adapted.op).decide(call)?,
            false => Decision::Serve,
        };
        if let Decision::Leave(_) = decision {
            return Err(Error::unsupported("PyTorch's own kernel is faster"));
        }
        let accepts = |name: &str| decision == Decision::Serve || !gemcut_runtime::is_generic(name);
        let op = entry.ops[adapted.op].clone()?;
        without_fork(|| self.graph.call(op, &adapted.args, outputs, accepts))
    }
}
