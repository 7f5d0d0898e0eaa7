"""The backend that Dynamo calls, and the programs that it keeps for each graph."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule

from gemcut import _explain, _native
from gemcut._graph import host
from gemcut._graph.program import Program
from gemcut._graph.sizes import Sizes
from gemcut._graph.trace import Trace, Unplannable

# For each graph. A program holds no tensor, and its kernels are shared.
MAX_PROGRAMS = 64
_PLAIN = (Tensor, torch.nn.Parameter)
_storage_address = torch._C._storage_address  # type: ignore[attr-defined]
_OVERLAP = "an input that is written shares memory with another"


class _InPyTorch:
    """Stands in for a program."""

    def __init__(self, module: GraphModule, is_backward: bool, reason: str) -> None:
        self._module = module
        self.summary = _explain.Graph("PyTorch", is_backward, {}, {("the whole graph", reason): 1})

    def __call__(self, inputs: list[Any]) -> Any:
        return self._module(*inputs)


def _bytes(x: Tensor) -> range:
    reach = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return range(x.data_ptr(), x.data_ptr() + (reach * x.itemsize if x.numel() else 0))


def _overlap(inputs: Sequence[Any], written: Collection[int]) -> bool:
    """Whether an input that is written may share memory with another."""
    storages = [_storage_address(x) if type(x) in _PLAIN and torch._C._has_storage(x) else 0 for x in inputs]
    counts = Counter(storages)
    for position in (position for position in written if storages[position] and counts[storages[position]] > 1):
        own = _bytes(inputs[position])
        others = (_bytes(x) for at, x in enumerate(inputs) if at != position and storages[at] == storages[position])
        if any(max(own.start, other.start) < min(own.stop, other.stop) for other in others):
            return True
    return False


class _Compiled:
    def __init__(self, module: GraphModule, _: Any, is_backward: bool = False, may_overlap: bool = True) -> None:
        self._module, self._is_backward, self._may_overlap = module, is_backward, may_overlap
        # It takes a list. Dynamo's wrapper copies only the attributes of the instance.
        self._boxed_call = True
        self._program = functools.lru_cache(MAX_PROGRAMS)(self._new_program)
        self._trace: Trace | str
        try:
            self._trace = Trace(module)
        except Unplannable as reason:
            self._trace = str(reason)

    def _new_program(self, numbers: tuple[Any, ...], *_: Any) -> Program | _InPyTorch:
        program: Program | _InPyTorch
        try:
            if isinstance(self._trace, str):
                raise Unplannable(self._trace)
            program = Program(
                self._trace, Sizes(dict(zip(self._trace.symbols, numbers, strict=True))), self._is_backward
            )
        # The second is Rust's, for a device that no backend has or that lacks a compiler.
        except (Unplannable, _native.Unavailable) as reason:
            program = _InPyTorch(self._module, self._is_backward, str(reason))
        _native.log_info(str(program.summary))
        return program

    def __call__(self, inputs: list[Any]) -> Any:
        trace = self._trace
        if isinstance(trace, str):
            program = self._program(())
        elif self._may_overlap and trace.written and _overlap(inputs, trace.written):
            program = _InPyTorch(self._module, self._is_backward, _OVERLAP)
        else:
            found = trace.symbols.values()
            numbers = tuple(getattr(inputs[at], method)(dim) if method else inputs[at] for at, method, dim in found)
            program = self._program(numbers, host.settings(trace.device))
        _explain.note(program.summary)
        return program(inputs)


def compile_graph(module: GraphModule, examples: list[Any]) -> Callable[..., Any]:
    fakes = [node.meta.get("example_value") for node in module.graph.find_nodes(op="placeholder")]
    written = [position for position, x in enumerate(fakes) if isinstance(x, Tensor) and x._version > 0]
    in_pytorch = _InPyTorch(module, False, _OVERLAP)
    # AOTAutograd assumes that inputs overlap as they did when it traced. Dynamo's own graph writes in place.
    compiled = None if _overlap(examples, written) else _through_aot(module, examples, may_overlap=not written)
    if compiled and not written:
        return compiled

    def run(*inputs: Any) -> Any:
        if compiled and not _overlap(inputs, written):
            return compiled(*inputs)
        _explain.note(in_pytorch.summary)
        return in_pytorch(list(inputs))

    return run


def _through_aot(module: GraphModule, examples: list[Any], may_overlap: bool) -> Callable[..., Any]:
    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=functools.partial(_Compiled, may_overlap=may_overlap),
        bw_compiler=functools.partial(_Compiled, is_backward=True),
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )(module, examples)
    return compiled
