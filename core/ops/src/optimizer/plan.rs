//! Plans the portable kernel.

use gemcut_runtime::{DType, Error, Kernel, Memory, OperandArg, Planner, Result};

use super::call::{Item, Method, Step};
use crate::common::lists::{self, Tiling, is_laid_out};
use crate::common::vector;

fn begin<'a>(planner: &Planner<'a>, step: &Step<'_>, dtype: DType) -> Kernel<'a> {
    let mut kernel = planner.kernel("optimizer", &[lists::SOURCE, include_str!("kernels/optimizer.cu")]);
    let accumulator = dtype.accumulator();
    kernel.alias("T", dtype).alias("Acc", accumulator).constant("TENSORS", step.items[0].updated.len());
    match step.lr {
        OperandArg::Tensor(lr) => kernel.reads("lr", lr.dtype(), lr.memory()).define("LR", "*p.lr"),
        OperandArg::Number(lr, _) => kernel.scalar("lr", accumulator, lr.position).define("LR", "p.lr"),
    };
    kernel.scalar("weight_decay", accumulator, step.weight_decay.position).size("maximize", step.maximize.into());
    for (name, given, otherwise) in [("grad_scale", step.grad_scale, "1"), ("found_inf", step.found_inf, "0")] {
        match given {
            Some(tensor) => {
                kernel.reads(name, tensor.dtype(), tensor.memory()).define(&name.to_uppercase(), &format!("*p.{name}"))
            }
            None => kernel.define(&name.to_uppercase(), otherwise),
        };
    }
    match step.method {
        Method::Adam(adam) => {
            kernel.define("IS_ADAM", "1").size("is_decoupled", adam.decoupled_weight_decay.into());
            kernel.scalar("beta1", accumulator, adam.beta1.position).scalar("eps", accumulator, adam.eps.position);
            kernel.number("rate2", accumulator, (1.0 - adam.beta2).into())
        }
        Method::Sgd(sgd) => {
            kernel.define("IS_ADAM", "0").scalar("momentum", accumulator, sgd.momentum.position);
            kernel.size("nesterov", sgd.nesterov.into()).size("is_first_step", sgd.is_first_step.into());
            kernel.number("undamped", accumulator, (1.0 - sgd.dampening).into())
        }
    };
    kernel
}

pub(super) fn plan<'a>(planner: &mut Planner<'a>, step: &Step<'a>) -> Result<()> {
    let (first, outputs) = (&step.items[0], planner.outputs);
    let (dtype, lists) = (first.updated[0].dtype(), first.updated.len());
    let tensors = |item: &Item<'a>| {
        item.updated.iter().map(|own| own.layout).chain(&outputs[item.first_output..][..lists]).collect::<Vec<_>>()
    };
    let suits = |item: &Item<'a>| {
        let (param, steps) = (item.updated[0], [item, first].map(|item| item.step.map(|step| step.dtype())));
        let is_like_first = param.dtype() == dtype && steps[0] == steps[1];
        is_like_first && param.extent().start == 0 && tensors(item).iter().all(|tensor| is_laid_out(tensor, &param))
    };
    if !step.items.iter().all(suits) {
        return Err(Error::unsupported("the tensors are not dense, laid out alike and of one dtype"));
    }
    let count = step.items.iter().map(|item| item.updated[0].numel()).sum();
    let tiling = Tiling::choose(planner, "optimizer", [count, lists, vector::compute_width([dtype])])?;
    let slots: Vec<_> =
        step.items.iter().map(|item| tiling.slot(item, item.updated[0].numel(), tensors(item))).collect();
    let declare = |kernel: &mut Kernel<'_>, item: &&Item<'_>| {
        kernel.array("tensors", lists, |kernel, list| {
            kernel.reads("from", dtype, item.updated[list].memory());
            kernel.writes("to", dtype, Memory::Output(item.first_output + list));
        });
        if let Some(step) = item.step {
            kernel.reads("step", step.dtype(), step.memory());
        }
    };
    // SAFETY: each slot's tensors are dense and laid out alike, and the slots cover the outputs.
    unsafe { tiling.launch(planner, (&slots, 16 * lists + 8), |planner| begin(planner, step, dtype), declare) }
}
