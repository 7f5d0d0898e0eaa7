"""What `torch.compile(backend="gemcut")` made of each graph."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(eq=False)
class Graph:
    """One graph, at one set of sizes."""

    device: str
    is_backward: bool
    # How many of Gemcut's calls were made from each list of ops. More than one op means that they were fused.
    calls: dict[tuple[str, ...], int]
    # How many times each op is left to PyTorch, with the reason.
    left: dict[tuple[str, str], int]

    def __str__(self) -> str:
        ops, calls = sum(len(parts) * count for parts, count in self.calls.items()), sum(self.calls.values())
        kind = "backward" if self.is_backward else "forward"
        lines = [
            f"{kind} graph on {self.device}: {ops} ops in {calls} calls, {sum(self.left.values())} left to PyTorch"
        ]
        lines += [f"  {count} fused: {', '.join(parts)}" for parts, count in self.calls.items() if len(parts) > 1]
        lines += [f"  {count} left to PyTorch: {op} ({reason})" for (op, reason), count in self.left.items()]
        return "\n".join(lines)


@dataclass(eq=False)
class Explanation:
    graphs: list[Graph] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join(map(str, self.graphs)) or "no compiled graph ran"


_open: list[Explanation] = []


@contextlib.contextmanager
def explain() -> Iterator[Explanation]:
    """Lists the compiled graphs that run within the block, in any thread, with what was fused and what was left."""
    explanation = Explanation()
    _open.append(explanation)
    try:
        yield explanation
    finally:
        _open.remove(explanation)


def note(graph: Graph) -> None:
    for explanation in _open:
        if graph not in explanation.graphs:
            explanation.graphs.append(graph)
