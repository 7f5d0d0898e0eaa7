//! Writes an expression as C++, for the portable kernel.

use gemcut_expression::{Instruction, Node};
use gemcut_runtime::{DType, Kernel, Memory, Planner, Result, Walk};

use super::call::Evaluation;
use crate::common::values::Values;

macro_rules! functions {
    ($dtype:literal $(, $file:literal)*) => {
        concat!("namespace of_", $dtype, " {\nnamespace formula { typedef ", $dtype, " T; }\n", $(include_str!($file),)* "}\n")
    };
}

fn functions(dtype: DType) -> &'static str {
    match dtype {
        DType::F64 => functions!("f64", "../pointwise/kernels/math_float.cuh", "../pointwise/kernels/special.cuh"),
        DType::F32 => functions!("f32", "../pointwise/kernels/math_float.cuh", "../pointwise/kernels/special.cuh"),
        _ => functions!("i64", "../pointwise/kernels/math_integer.cuh"),
    }
}

/// The value of the node at `position`, whose parameters it declares.
fn cpp(kernel: &mut Kernel<'_>, call: &Evaluation<'_>, position: usize, node: Node) -> String {
    let (name, dtype) = (format!("n{position}"), node.dtype);
    if let Some(operand) = node.operand() {
        Values::broadcast(call.operands[operand], call.layout.shape()).declare(kernel, &name, dtype);
        return format!("gc_cast<{dtype}>({name}_at(position))");
    }
    if let Some(value) = node.constant() {
        kernel.number(&name, dtype, value);
        return format!("p.{name}");
    }
    let inputs: Vec<_> = node.inputs().map(|input| format!("v{input}")).collect();
    // Unsigned, so that they may wrap.
    let wrapping = if dtype == DType::I64 { "(u64)" } else { "" };
    let joined = |operator: &str| inputs.join(operator);
    let call = |function: &str| format!("of_{dtype}::formula::{function}({})", joined(", "));
    match node.instruction {
        Instruction::Cast => format!("gc_cast<{dtype}>({})", inputs[0]),
        Instruction::Select => format!("{} ? {} : {}", inputs[0], inputs[1], inputs[2]),
        Instruction::Equal => joined(" == "),
        Instruction::Less => joined(" < "),
        Instruction::LessEqual => joined(" <= "),
        Instruction::And => joined(" & "),
        Instruction::Or => joined(" | "),
        Instruction::Xor => joined(" ^ "),
        Instruction::Add => format!("{wrapping}{}", joined(" + ")),
        Instruction::Subtract => format!("{wrapping}{}", joined(" - ")),
        Instruction::Multiply => format!("{wrapping}{}", joined(" * ")),
        Instruction::Negate => format!("-{wrapping}{}", inputs[0]),
        Instruction::Divide if dtype.is_float() => joined(" / "),
        Instruction::Divide => call("divide_toward_zero"),
        Instruction::Fma => format!("{}({})", if dtype == DType::F32 { "fmaf" } else { "fma" }, joined(", ")),
        // A macro, so it has no namespace.
        Instruction::Lgamma => format!("[&] {{ typedef {dtype} T; return lgamma({}); }}()", inputs[0]),
        other => call(other.name()),
    }
}

pub(super) fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (call, out) = (Evaluation::new(planner.args)?, &planner.outputs[0]);
    call.expression.check_device(planner.device)?;
    let nodes = call.expression.nodes();
    let [block] = planner.choose("evaluate", &[("N", out.numel())], ["BLOCK"])?;
    let is_used = |dtype: &DType| nodes.iter().any(|node| node.dtype == *dtype && node.instruction.arity() > 0);
    let sources = [DType::F64, DType::F32, DType::I64].into_iter().filter(is_used).map(functions);
    let mut kernel = planner.kernel("evaluate", &Vec::from_iter(sources.chain([include_str!("kernels/evaluate.cu")])));
    let statement = |(position, node): (usize, &Node)| {
        format!("const {} v{position} = {}; ", node.dtype, cpp(&mut kernel, &call, position, *node))
    };
    let statements: String = nodes.iter().enumerate().map(statement).collect();
    kernel.define("NODES", &statements).define("RESULT", &format!("v{}", nodes.len() - 1));
    kernel.writes("out", out.dtype(), Memory::Output(0)).walk("walk", &Walk::row_major(out)).size("count", out.numel());
    // SAFETY: a thread for each element of the output, to which the operands broadcast.
    unsafe { planner.launch(kernel, out.numel().div_ceil(block), block) }
}
