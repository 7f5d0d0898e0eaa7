"""Undoes what models do for attention only because they are traced, or for kernels that lack grouped heads."""

import math
import operator
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.fx.node import map_arg

from gemcut._graph import masks
from gemcut._graph.trace import aten

_TAKE_GROUPS = {f"aten::_scaled_dot_product_{name}" for name in ("cudnn_attention", "flash_attention")}
_TAKE_GROUPS |= {"aten::_scaled_dot_product_flash_attention_for_cpu", "gemcut::attention"}
_KERNELS = {
    f"{name}{end}"
    for name in (*_TAKE_GROUPS, "aten::_scaled_dot_product_efficient_attention")
    for end in ("", "_backward")
}
# PyTorch makes this of a bool mask's False, in place of -inf.
_HIDDEN_FROM_CUDNN = -65504.0
# The elements that PyTorch's kernels need each row to be aligned to.
_ALIGNMENT = 8


def keep_whole(module: GraphModule) -> None:
    """In Dynamo's graph. On CUDA, a mask that is expanded along the keys makes PyTorch take products and a softmax."""
    for node in module.graph.find_nodes(op="call_function", target=torch.nn.functional.scaled_dot_product_attention):
        mask = node.args[3] if len(node.args) > 3 else node.kwargs.get("attn_mask")
        example = mask.meta.get("example_value") if isinstance(mask, Node) else None
        if isinstance(example, Tensor) and example.is_cuda and statically_known_true(example.stride()[-1:] == (0,)):
            with module.graph.inserting_before(node):
                node.replace_input_with(mask, module.graph.call_method("contiguous", (mask,)))
            module.recompile()


def simplified(module: GraphModule) -> GraphModule:
    """In a functional graph of ATen ops, before it is cut into its two passes."""
    for node in list(module.graph.nodes):
        if isinstance(node.target, OpOverload) and node.target.name() in _KERNELS:
            names = [argument.name for argument in node.target._schema.arguments]
            _drop_mask(node, names)
            has_one_result = all(
                user.target is operator.getitem and user.args[1] == 0 for user in node.users if user.users
            )
            if node.target.name() in _TAKE_GROUPS and has_one_result:
                _group_heads(node)
    module.graph.eliminate_dead_code()
    module.recompile()
    return module


def _example(value: Any) -> Any:
    return map_arg(value, lambda node: node.meta["val"])


def _drop_mask(node: Node, names: list[str]) -> None:
    """A mask that hides nothing need not be read, and a causal one spares half of the work."""
    values = dict(zip(names, node.args, strict=False)) | node.kwargs
    name = next((name for name in ("mask", "attn_mask", "attn_bias") if values.get(name) is not None), None)
    if name is None or values.get("is_causal"):
        return
    queries, keys = (_example(values[side]).shape[2] for side in ("query", "key"))
    pattern = masks.pattern_of(values[name], _HIDDEN_FROM_CUDNN if "cudnn" in str(node.target) else -math.inf)  # type: ignore[arg-type]
    if pattern is masks.Pattern.NONE or (pattern is masks.Pattern.CAUSAL and statically_known_true(queries == keys)):
        for changed, value in ((name, None), ("is_causal", pattern is masks.Pattern.CAUSAL)):
            if names.index(changed) < len(node.args):
                node.update_arg(names.index(changed), value)
            else:
                node.update_kwarg(changed, value)


def _group_heads(node: Node) -> None:
    """Gives it the keys and values as they were before each head was copied for a group of queries."""
    sources = [_expanded(own) for own in node.args[1:3]]
    groups = [_example(source).shape[2] for source in sources if source is not None]
    if len(groups) == 2 and statically_known_true(groups[0] == groups[1]):
        for position, source in enumerate(sources, 1):
            with node.graph.inserting_before(node):
                heads = node.graph.call_function(aten.select.int, (source, 2, 0))
            heads.meta["val"] = _example(source).select(2, 0)
            node.update_arg(position, heads)


def _expanded(repeated: Any) -> Node | None:
    """The view of [batch, heads, group, keys, size] that `repeated` is a copy of, if each group is one head."""
    if repeated.target not in (aten.view.default, aten._unsafe_view.default):
        return None
    if (copy := repeated.args[0]).target is not aten.clone.default or (x := _example(copy.args[0])).dim() != 5:
        return None
    batch, heads, group, keys, size = x.shape
    facts = [a == b for a, b in zip(_example(repeated).shape, (batch, heads * group, keys, size), strict=True)]
    facts += [x.stride(2) == 0, x.stride(3) > 0, x.stride(4) == 1]
    facts += [elements % _ALIGNMENT == 0 for elements in (x.storage_offset(), *x.stride()[:4])]
    return copy.args[0] if all(map(statically_known_true, facts)) else None
