"""A trace at one set of sizes: Rust's segments, and PyTorch's steps between them."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch._C._dynamo import guards

from gemcut import _native
from gemcut._explain import Graph
from gemcut._graph import calls, host
from gemcut._graph.sizes import Placed, Sizes, bytes_reached, tensors_in
from gemcut._graph.tensors import conformed, is_like
from gemcut._graph.trace import DTYPES, Opaque, Trace, Unplannable, aten

# What each buffer holds during a run.
Slots = list[Any]
Reader = Callable[[Slots], Any]


class Program:
    def __init__(self, trace: Trace, sizes: Sizes, is_backward: bool) -> None:
        place = host.place_of(trace.device)
        if place is None:
            raise Unplannable(f"no backend shares the memory of {trace.device}")
        self._trace = trace
        self._buffers, results = sizes.of(trace.buffers), sizes.of(trace.results)
        given, wanted = trace.inputs + len(trace.constants), {x.buffer for x in tensors_in(results)}
        spans = (bytes_reached(x.shape, x.strides, x.dtype) if isinstance(x, Placed) else 0 for x in self._buffers)
        buffers = [(span, at < given, at in trace.owned, at in wanted) for at, span in enumerate(spans)]
        default_dtype = list(DTYPES).index(torch.get_default_dtype())
        graph = _native.Graph(place, buffers, host.settings(trace.device), default_dtype)
        steps = [(step.target, *sizes.of((step.args, step.kwargs, step.result))) for step in trace.steps]
        left = Counter(filter(None, (self._lower(graph, position, *step) for position, step in enumerate(steps))))
        stages, renamed = graph.compile()
        self._renamed = dict(renamed)
        # The buffers that a segment or a view reads by their traced layouts. Any other may be as its kernel likes.
        self._laid_out: set[int] = set()
        self._stages = [
            (self._external(*steps[work]) if isinstance(work, int) else self._segment(work, allocates), releases)
            for work, allocates, releases in stages
        ]
        self._results = self._reader(results)
        # Dynamo guards only a forward pass's inputs. Hooks may change saved tensors, and a gradient is anyone's.
        self._unguarded = [self._buffers[at] for at in self._laid_out if is_backward and at < trace.inputs]
        self._guard: Any = None
        self._rest = trace.constants + [None] * (len(self._buffers) - given)
        made = Counter(tuple(parts) for work, *_ in stages if not isinstance(work, int) for parts in work.calls)
        self.summary = Graph(graph.device, is_backward, dict(made), dict(left))

    def _lower(self, graph: _native.Graph, position: int, *step: Any) -> tuple[str, str] | None:
        """Adds the step. If it is PyTorch's, this gives its name and the reason."""
        (target, args, kwargs, result), trace = step, self._trace
        outputs = result if isinstance(result, list) else [result]
        used = [x if is_used else None for x, is_used in zip(outputs, trace.steps[position].is_used, strict=True)]
        try:
            if target is aten.copy_.default and any(x.buffer in trace.viewed for x in tensors_in(args)):
                raise calls.Declined("it writes an input, and another tensor may be a view of either side")
            calls.add(graph, trace.device, (target, args, kwargs), used)
        except calls.Declined as reason:
            reads, writes = ([x.buffer for x in tensors_in(own)] for own in ((args, kwargs), result))
            graph.external(position, reads, writes)
            return str(target), str(reason)
        return None

    def _reader(self, value: Any) -> Reader:
        if isinstance(value, Placed | Opaque):
            buffer = self._renamed.get(value.buffer, value.buffer)
            if isinstance(value, Opaque) or value is self._buffers[buffer]:
                return lambda slots: slots[buffer]
            self._laid_out.add(buffer)
            shape, strides, offset = value.shape, value.strides, value.offset
            # Autograd must not take it for a view, where the traced tensor may have been none.
            return lambda slots: (x := slots[buffer]).as_strided(shape, strides, x.storage_offset() + offset).detach()
        if not tensors_in(value):
            return lambda _: value
        if isinstance(value, dict):
            named = {key: self._reader(item) for key, item in value.items()}
            return lambda slots: {key: read(slots) for key, read in named.items()}
        kind, items = list if isinstance(value, list) else tuple, [self._reader(item) for item in value]
        return lambda slots: kind([read(slots) for read in items])

    def _external(self, target: Any, args: Any, kwargs: Any, result: Any) -> Callable[[Slots], None]:
        read_args, read_kwargs = self._reader(args), self._reader(kwargs)
        is_list = isinstance(result, list)
        outputs = result if is_list else [result]
        new = [(at, own) for at, own in enumerate(outputs) if own is not None and own.buffer >= self._trace.inputs]

        def run(slots: Slots) -> None:
            given = target(*read_args(slots), **read_kwargs(slots))
            for position, own in new:
                x = given[position] if is_list else given
                conforms = isinstance(own, Placed) and (own.buffer in self._laid_out or is_like(x, own))
                slots[own.buffer] = conformed(x, own) if conforms else x

        return run

    def _segment(self, segment: _native.Segment, allocates: list[int]) -> Callable[[Slots], None]:
        device, buffers, allocate = self._trace.device, segment.buffers, host.allocator(self._trace.device)
        new = [(own.buffer, own.shape, own.strides, own.dtype) for own in map(self._buffers.__getitem__, allocates)]
        self._laid_out.update(buffers)

        def workspace(size: int) -> torch.Tensor:
            return allocate((size,), (1,), torch.uint8)

        def run(slots: Slots) -> None:
            for buffer, shape, strides, dtype in new:
                slots[buffer] = allocate(shape, strides, dtype)
            addresses = [slots[buffer].data_ptr() for buffer in buffers]
            segment.run(addresses, workspace, host.current_stream(device), torch.get_num_threads())

        return run

    def takes(self, inputs: list[Any]) -> bool:
        """If it does, each of `inputs` that needs other strides is replaced by a copy that has them."""
        given = [inputs[own.buffer] for own in self._unguarded]
        # It is much quicker to see that they are like the last that passed.
        if not given or (self._guard and self._guard.check(*given)):
            return True
        if not all(map(is_like, given, self._unguarded)):
            return False
        given = list(map(conformed, given, self._unguarded))
        for own, x in zip(self._unguarded, given, strict=True):
            inputs[own.buffer] = x
        self._guard = guards.TensorGuards(*given, dynamic_dims_sizes=None, dynamic_dims_strides=None)
        return True

    def __call__(self, inputs: list[Any]) -> Any:
        """For `inputs` that it `takes`. It empties the list, so that each can be freed after its last use."""
        slots = inputs + self._rest
        inputs.clear()
        with host.made_current(self._trace.device):
            for run, releases in self._stages:
                run(slots)
                for buffer in releases:
                    slots[buffer] = None
        return self._results(slots)
