"""The backend that Dynamo calls, and the programs that it keeps for each graph."""

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule

from gemcut import _explain, _native
from gemcut._graph import attention, host
from gemcut._graph.partition import partition
from gemcut._graph.program import Program
from gemcut._graph.sizes import Sizes
from gemcut._graph.tensors import overlap
from gemcut._graph.trace import Trace, Unplannable

# For each graph. A program holds no tensor, and its kernels are shared.
MAX_PROGRAMS = 64
_OVERLAP = "an input that is written shares memory with another"
_NOT_PLAIN = "an input is batched, lazily negated or zero, or not as it was traced"


class _InPyTorch:
    """Stands in for a program."""

    def __init__(self, module: GraphModule, is_backward: bool, reason: str) -> None:
        self._module = module
        self.summary = _explain.Graph("PyTorch", is_backward, {}, {("the whole graph", reason): 1})
        _native.log_info(str(self.summary))

    def __call__(self, inputs: list[Any]) -> Any:
        return self._module(*inputs)


def _run(program: Program | _InPyTorch, inputs: list[Any]) -> Any:
    _explain.note(program.summary)
    return program(inputs)


class _Compiled:
    def __init__(self, module: GraphModule, _: Any, is_backward: bool = False, may_overlap: bool = True) -> None:
        self._is_backward, self._may_overlap = is_backward, may_overlap
        # It takes a list. Dynamo's wrapper copies only the attributes of the instance.
        self._boxed_call = True
        self._in_pytorch = functools.cache(functools.partial(_InPyTorch, module, is_backward))
        self._program = functools.lru_cache(MAX_PROGRAMS)(self._new_program)
        self._trace: Trace | str
        try:
            self._trace = Trace(module)
        except Unplannable as reason:
            self._trace = str(reason)

    def _new_program(self, trace: Trace, numbers: tuple[Any, ...], _settings: object) -> Program | _InPyTorch:
        try:
            program = Program(trace, Sizes(dict(zip(trace.symbols, numbers, strict=True))), self._is_backward)
        # The second is Rust's, for a device that no backend has or whose compiler is missing.
        except (Unplannable, _native.Unavailable) as reason:
            return self._in_pytorch(str(reason))
        _native.log_info(str(program.summary))
        return program

    def _choose(self, inputs: list[Any]) -> Program | _InPyTorch:
        if isinstance(trace := self._trace, str):
            return self._in_pytorch(trace)
        if self._may_overlap and trace.written and overlap(inputs, trace.written):
            return self._in_pytorch(_OVERLAP)
        found = trace.symbols.values()
        numbers = tuple(getattr(inputs[at], method)(dim) if method else inputs[at] for at, method, dim in found)
        program = self._program(trace, numbers, host.settings(trace.device))
        return self._in_pytorch(_NOT_PLAIN) if isinstance(program, Program) and not program.takes(inputs) else program

    def __call__(self, inputs: list[Any]) -> Any:
        return _run(self._choose(inputs), inputs)


def compile_graph(module: GraphModule, examples: list[Any], **_inductors_options: Any) -> Callable[..., Any]:
    in_pytorch = functools.cache(functools.partial(_InPyTorch, module, False))
    fakes = [node.meta.get("example_value") for node in module.graph.find_nodes(op="placeholder")]
    written = [position for position, x in enumerate(fakes) if isinstance(x, Tensor) and x._version > 0]
    has_zeros = any(isinstance(x, Tensor) and x._is_zerotensor() for x in examples)
    # AOTAutograd assumes that inputs overlap as they did when it traced. Dynamo's own graph writes in place.
    if has_zeros or overlap(examples, written):
        return lambda *inputs: _run(in_pytorch(_NOT_PLAIN if has_zeros else _OVERLAP), list(inputs))
    attention.keep_whole(module)
    compiled: Callable[..., Any] = aot_autograd(
        inference_compiler=lambda traced, inputs: _Compiled(
            attention.simplified(traced), inputs, may_overlap=not written
        ),
        fw_compiler=functools.partial(_Compiled, may_overlap=not written),
        bw_compiler=functools.partial(_Compiled, is_backward=True),
        partition_fn=partition,
        keep_inference_input_mutations=True,
    )(module, examples)
    if not written:
        return compiled
    return lambda *inputs: _run(in_pytorch(_OVERLAP), list(inputs)) if overlap(inputs, written) else compiled(*inputs)
