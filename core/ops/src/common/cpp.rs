//! Writes the nodes of an expression as C++.

use gemcut_expression::{Instruction, Node};
use gemcut_runtime::{DType, Kernel};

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

/// The sources of the functions that `nodes` call.
pub(crate) fn sources(nodes: &[Node]) -> impl Iterator<Item = &'static str> {
    let is_used = |dtype: &DType| nodes.iter().any(|node| node.dtype == *dtype && node.instruction.arity() > 0);
    [DType::F64, DType::F32, DType::I64].into_iter().filter(is_used).map(functions)
}

/// Defines `NODES`, which gives node 0 the name `v0` and so on. `value` is asked for each, and answers for operands.
pub(crate) fn define(
    kernel: &mut Kernel<'_>,
    nodes: &[Node],
    mut value: impl FnMut(&mut Kernel<'_>, usize, Node) -> Option<String>,
) {
    let statement = |(position, &node): (usize, &Node)| {
        let text = value(kernel, position, node).unwrap_or_else(|| computed(kernel, position, node));
        format!("const {} v{position} = {text}; ", node.dtype)
    };
    let statements: String = nodes.iter().enumerate().map(statement).collect();
    kernel.define("NODES", &statements);
}

fn computed(kernel: &mut Kernel<'_>, position: usize, node: Node) -> String {
    let (name, dtype) = (format!("n{position}"), node.dtype);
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
