"""Cuts a joint graph into its two passes, by PyTorch's own choice of what to save."""

import operator
from typing import Any

import torch
from torch import Tensor
from torch._functorch import config
from torch._functorch.compile_utils import get_aten_target, rand_ops
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import CheckpointPolicy

from gemcut._device import TYPE
from gemcut._graph import attention
from gemcut._graph.trace import IS_ACTIVATION, aten


def partition(joint: GraphModule, *args: Any, **kwargs: Any) -> Any:
    _forget_running_statistics(attention.simplified(joint))
    _mark_activations(joint)
    random = list(filter(_draws, joint.graph.nodes))
    for node in random:
        # Under checkpointing PyTorch would draw again, but it can rewind only its own devices' generators.
        if any(isinstance(x, Tensor) and x.device.type == TYPE for x in tree_leaves(node.meta.get("val"))):
            for own in (node, *(user for user in node.users if user.target is operator.getitem)):
                own.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    # PyTorch's list of random ops is short, and it would make one draw of two others that have the same arguments.
    unlisted = [node for node in random if get_aten_target(node) not in rand_ops]
    # Nor can it cut a graph in which it has merged a call under checkpointing with one that is not.
    has_checkpoints = any("ac_graph_id" in node.meta for node in joint.graph.nodes)
    with config.patch(cse=config.cse and len(unlisted) < 2 and not has_checkpoints):
        return min_cut_rematerialization_partition(joint, *args, **kwargs)


def _forget_running_statistics(joint: GraphModule) -> None:
    """In training a batch norm's gradient does not read them. If they are not saved, they are updated in place."""
    for node in joint.graph.find_nodes(op="call_function", target=aten.native_batch_norm_backward.default):
        grad, x, weight, _, _, mean, rstd, is_training, *rest = node.args
        if is_training:
            node.args = (grad, x, weight, None, None, mean, rstd, is_training, *rest)


def _mark_activations(joint: GraphModule) -> None:
    for node in joint.graph.nodes:
        is_view = getattr(node.target, "is_view", False) or node.target is operator.getitem
        node.meta[IS_ACTIVATION] = node.args[0].meta[IS_ACTIVATION] if is_view else node.op == "call_function"


def _draws(node: Node) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    names = [argument.name for argument in node.target._schema.arguments]  # type: ignore[union-attr]
    return "dropout_p" not in names or bool((dict(zip(names, node.args, strict=False)) | node.kwargs).get("dropout_p"))
