//! Plans the pointwise ops. Dense items with the same dtypes share launches, and any other is a call of its own.

use gemcut_runtime::{DType, Kernel, Layout, Memory, Planner, Result};

use super::call::Foreach;
use crate::common::lists::{self, Tiling, is_laid_out};
use crate::common::vector;
use crate::pointwise::{Map, Source};

/// What a kernel is compiled for: the output's dtype, and each operand's as stored and as rounded, and whether it is one value.
type Signature = (DType, Vec<(Option<DType>, DType, bool)>);

fn tensors<'a>(map: &Map<'a>) -> impl Iterator<Item = Option<&'a Layout>> {
    map.operands.iter().map(|operand| if let Source::Tensor(layout) = operand.source { Some(layout) } else { None })
}

fn signature(map: &Map<'_>, out: &Layout) -> Option<Signature> {
    let is_forwards = out.is_dense() && out.extent().start == 0;
    let suits = |tensor: &Layout| is_laid_out(tensor, out) || tensor.numel() == 1;
    let describe = |(tensor, rounded): (Option<&Layout>, DType)| {
        (tensor.map(Layout::dtype), rounded, tensor.is_some_and(|tensor| !is_laid_out(tensor, out)))
    };
    let operands = tensors(map).zip(map.operands.iter().map(|operand| operand.rounded)).map(describe);
    (is_forwards && map.result == out.dtype() && tensors(map).flatten().all(suits))
        .then(|| (out.dtype(), operands.collect()))
}

pub(super) fn plan(planner: &mut Planner<'_>, op: Foreach) -> Result<()> {
    let (items, outputs): (Vec<_>, _) = (op.items(planner.args).collect(), planner.outputs);
    let args: Vec<_> = items.iter().map(|&item| op.args_of(planner.args, item)).collect();
    let maps = args.iter().map(|args| Map::new(op.inner, args)).collect::<Result<Vec<_>>>()?;
    let mut groups = Vec::<(Signature, Vec<usize>)>::new();
    for number in (0..items.len()).filter(|&number| outputs[number].numel() > 0) {
        let Some(own) = signature(&maps[number], &outputs[number]) else {
            op.call(planner, number, items[number])?;
            continue;
        };
        match groups.iter_mut().find(|group| group.0 == own) {
            Some(group) => group.1.push(number),
            None => groups.push((own, vec![number])),
        }
    }
    for ((dtype, operands), numbers) in groups {
        let read = || operands.iter().filter(|operand| !operand.2).filter_map(|operand| operand.0);
        let count = numbers.iter().map(|&number| outputs[number].numel()).sum();
        let tiling =
            Tiling::choose(planner, "foreach", [count, read().count(), vector::compute_width(read().chain([dtype]))])?;
        let slot = |&number: &usize| {
            let out = &outputs[number];
            tiling.slot(
                number,
                out.numel(),
                tensors(&maps[number]).flatten().filter(|tensor| tensor.numel() > 1).chain([out]),
            )
        };
        let slots: Vec<_> = numbers.iter().map(slot).collect();
        let names = op.formula.iter().flat_map(|formula| &formula.operands).map(|operand| operand.0);
        let declare = |kernel: &mut Kernel<'_>, &number: &usize| {
            maps[number].declare(kernel.writes("out", dtype, Memory::Output(number)), items[number]);
        };
        // SAFETY: each slot's tensors are dense and laid out alike, or are one value, and the slots cover their outputs.
        unsafe {
            tiling.launch(
                planner,
                (&slots, 8 * (operands.len() + 1)),
                |planner| {
                    let sources = [lists::SOURCE, include_str!("kernels/foreach.cu")];
                    let mut kernel = maps[numbers[0]].kernel(planner, "foreach", &sources, dtype);
                    for (name, operand) in names.clone().zip(&operands) {
                        kernel.constant(&[name, "_repeats"].concat(), operand.2.into());
                    }
                    kernel
                },
                declare,
            )
        }?;
    }
    Ok(())
}
