//! Plans the portable kernels: `map` if there are no rows, and else `map_reduce`.

use gemcut_expression::Instruction;
use gemcut_runtime::{DType, Dims, Kernel, Layout, Memory, OperandArg, Planner, Result, Scalar};

use super::call::{Call, Source};
use crate::common::vector::{MAX_COMPUTE_WIDTH, full_width, is_aligned};
use crate::common::{LANES_SOURCE, cpp};

const SHARED: &str = include_str!("kernels/elements.cuh");

/// An operand or an output, seen in the call's shape.
struct Tensor<'a> {
    layout: &'a Layout,
    memory: Memory,
    strides: Dims<isize>,
}

impl<'a> Tensor<'a> {
    fn new(layout: &'a Layout, memory: Memory, rank: usize) -> Self {
        Self { layout, memory, strides: layout.broadcast_strides(layout.rank(), rank) }
    }

    fn step(&self) -> isize {
        self.strides.last().copied().unwrap_or(0)
    }

    /// Adds its pointer and strides, and gives its entry in the kernel's lists.
    fn declare(&self, kernel: &mut Kernel<'_>, name: &str, width: usize) -> String {
        let (dtype, last) = (self.layout.dtype(), self.strides.len().saturating_sub(1));
        match self.memory {
            Memory::Input(_) => kernel.reads(name, dtype, self.memory),
            _ => kernel.writes(name, dtype, self.memory),
        };
        let piece = width.min(full_width(dtype)) as isize;
        let is_vectorized = self.step() == 1
            && is_aligned(self.layout, width)
            && self.strides[..last].iter().all(|stride| stride % piece == 0);
        let mut offset = String::from("0");
        for (dim, &stride) in self.strides.iter().enumerate().filter(|dim| *dim.1 != 0) {
            offset += &format!(" + place.at[{dim}]");
            if dim < last || !is_vectorized {
                kernel.stride(&format!("{name}_{dim}"), stride);
                offset += &format!(" * p.{name}_{dim}");
            }
        }
        let step = match self.step() {
            0 => "0".into(),
            _ if is_vectorized => "1".into(),
            _ => format!("p.{name}_{last}"),
        };
        kernel.alias(&format!("{name}_stored"), dtype);
        format!("X({name}, {is_vectorized}, {offset}, {step}) ")
    }
}

/// A vector fills a load of the smallest dtype that can use one, and never crosses the end of the last dimension.
fn vector_width<'a>(shape: &[usize], tensors: impl Iterator<Item = &'a Tensor<'a>>) -> usize {
    let widths = tensors.filter(|tensor| tensor.step() == 1).map(|tensor| full_width(tensor.layout.dtype()));
    let width = widths.max().unwrap_or(1).min(MAX_COMPUTE_WIDTH);
    if shape.last().is_some_and(|size| size % width == 0) { width } else { 1 }
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (call, outputs) = (Call::new(planner.args)?, planner.outputs);
    call.expression.check_device(planner.device)?;
    let (nodes, rank) = (call.expression.nodes(), call.shape.len());
    let tensor = |operand: &OperandArg<'_>| match operand {
        OperandArg::Tensor(own) => Some(Tensor::new(planner.args.tensor(own.position), own.memory(), rank)),
        OperandArg::Number(..) => None,
    };
    let inputs = Vec::from_iter(call.operands.iter().map(tensor));
    let outputs = Vec::from_iter((0..).zip(outputs).map(|(at, layout)| Tensor::new(layout, Memory::Output(at), rank)));
    let width = vector_width(&call.shape, inputs.iter().flatten().chain(&outputs));
    let tensors = inputs.iter().flatten().filter(|tensor| tensor.step() != 0).count();

    let sources = |own: &[&'static str]| Vec::from_iter(cpp::sources(nodes).chain([SHARED]).chain(own.iter().copied()));
    let (mut kernel, blocks, block) = if call.row_start == rank {
        let vectors = call.rows() / width;
        let [block] = planner.choose("map", &[("N", vectors), ("TENSORS", tensors)], ["BLOCK"])?;
        let mut kernel = planner.kernel("map", &sources(&[include_str!("kernels/map.cu")]));
        kernel.size("count", call.rows());
        (kernel, vectors.div_ceil(block), block)
    } else {
        let sizes = [("M", call.rows()), ("N", call.width() / width), ("TENSORS", tensors)];
        let [items, lanes, block] = planner.choose("map_reduce", &sizes, ["ITEMS", "LANES", "BLOCK"])?;
        let (lanes, own) = (lanes.min(block), [LANES_SOURCE, include_str!("kernels/map_reduce.cu")]);
        let mut kernel = planner.kernel("map_reduce", &sources(&own));
        kernel.constant("ITEMS", items).constant("ONE_CHUNK", usize::from(call.width() <= lanes * items * width));
        kernel.constant("STAGES", call.reductions.iter().map(|reduction| reduction.stage + 1).max().unwrap_or(0));
        kernel.size("rows", call.rows()).size("width", call.width());
        kernel.number("lane_bits", DType::I32, Scalar::Int(lanes.ilog2().into()));
        kernel.shared_memory(block.div_ceil(planner.device.warp_size) * (size_of::<f32>() + size_of::<f64>()));
        (kernel, call.rows().div_ceil(block / lanes), block)
    };
    kernel.constant("VEC", width).constant("RANK", rank.max(1)).constant("ROW_START", call.row_start);
    kernel.array("dims", rank.max(1), |kernel, dim| _ = kernel.divisor("size", *call.shape.get(dim).unwrap_or(&1)));
    declare_tensors(&mut kernel, &call, &inputs, &outputs, width);
    declare_nodes(&mut kernel, &call);
    // SAFETY: the threads cover the call's shape and stop there, and vectors are used only where they are aligned.
    unsafe { planner.launch(kernel, blocks, block) }
}

fn declare_tensors(
    kernel: &mut Kernel<'_>,
    call: &Call<'_>,
    inputs: &[Option<Tensor<'_>>],
    outputs: &[Tensor<'_>],
    width: usize,
) {
    let [mut read, mut written, mut row_written, mut kept] = [const { String::new() }; 4];
    for (position, tensor) in inputs.iter().enumerate() {
        read.extend(tensor.as_ref().map(|tensor| tensor.declare(kernel, &format!("in{position}"), width)));
    }
    let nodes = call.expression.nodes();
    for (position, (tensor, &(node, is_row))) in outputs.iter().zip(&call.results).enumerate() {
        let list = if is_row { &mut row_written } else { &mut written };
        *list += &tensor.declare(kernel, &format!("out{position}"), width);
        kept += &format!("X(out{position}, {}, v{node}) ", nodes[node].dtype);
    }
    let mut reductions = String::new();
    for (number, reduction) in call.reductions.iter().enumerate() {
        let dtype = nodes[reduction.node].dtype;
        kept += &format!("X(total{number}, {dtype}, v{}) ", reduction.node);
        reductions += &format!("X(total{number}, {dtype}, {}, {}) ", reduction.is_sum, reduction.stage);
    }
    kernel.constant("HAS_OUTPUTS", usize::from(!written.is_empty()));
    kernel.define("INPUTS(X)", &read).define("OUTPUTS(X)", &written).define("ROW_OUTPUTS(X)", &row_written);
    kernel.define("KEPT(X)", &kept).define("REDUCTIONS(X)", &reductions);
}

fn declare_nodes(kernel: &mut Kernel<'_>, call: &Call<'_>) {
    kernel.number("negative_zero", DType::F32, Scalar::Float(-0.0));
    cpp::define(kernel, call.expression.nodes(), |kernel, position, node| {
        let dtype = node.dtype;
        // A product is rounded, as it would be by an op of its own. If the compiler fused it into a later sum, an
        // element less its row's maximum could be positive, and a softmax overflow.
        if node.instruction == Instruction::Multiply && dtype.is_float() {
            let (fma, inputs) = (if dtype == DType::F32 { "fmaf" } else { "fma" }, Vec::from_iter(node.inputs()));
            return Some(format!("{fma}(v{}, v{}, ({dtype})p.negative_zero)", inputs[0], inputs[1]));
        }
        let value = match call.source(node.operand()?) {
            Source::Given(number) => match call.operands[number] {
                OperandArg::Tensor(_) => format!("element<in{number}_stored>(held.in{number}, lane)"),
                OperandArg::Number(given, _) => {
                    kernel.scalar(&format!("n{position}"), dtype, given.position);
                    format!("p.n{position}")
                }
            },
            Source::Index(dim) => format!("place.at[{dim}] + ({dim} == RANK - 1 ? lane : 0)"),
            Source::Reduction(number) => format!("totals.total{number}"),
        };
        Some(format!("gc_cast<{dtype}>({value})"))
    });
}
