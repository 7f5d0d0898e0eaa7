"""PyTorch's uniform and dropout streams, which we must follow bit for bit, and leave in the same state."""

import gemcut
import pytest
import torch
from conftest import needs_gpu, served
from test_gpu import assert_same_bits, on_nvidia

pytestmark = [needs_gpu, on_nvidia]
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
SIZES = [(), (1,), (255,), (257,), (8, 64), (1000, 271), (1 << 20,), (3_000_001,), (1 << 26,)]


def assert_same_stream(script):
    """Each result that `script` yields, and the generator's state after it."""

    def run():
        torch.manual_seed(2**63 + 7)
        return [(result, torch.cuda.get_rng_state()) for result in script()]

    theirs = run()
    with gemcut.use("all"):
        ours = run()
    for step, ((a, our_state), (b, their_state)) in enumerate(zip(ours, theirs, strict=True)):
        assert (a.dtype, a.shape, a.stride()) == (b.dtype, b.shape, b.stride()), step
        assert torch.equal(our_state, their_state), step
        assert_same_bits([a], [b])


@each_dtype
def test_rand(dtype):
    def script():
        private = torch.Generator("cuda").manual_seed(3)
        for size in SIZES:
            yield torch.rand(size, dtype=dtype, device="cuda")
            yield torch.rand(size, dtype=dtype, device="cuda:0", generator=private)
        yield torch.rand(5, dtype=torch.float64, device="cuda")
        yield private.get_state()

    assert_same_stream(script)
    assert served("rand") == served("rand.generator") == len(SIZES)


@each_dtype
def test_uniform(dtype):
    bounds = [(0, 1), (-0.3, 2.1), (-1 / 3, 1 / 3), (-7.7, 0), (100, 100.6), (1.5, 1.5), (1e-8, 3e-6), (-3e4, 3e4)]

    def script():
        for low, high in bounds:
            yield torch.empty(1_500_001, dtype=dtype, device="cuda").uniform_(low, high)
        yield torch.empty(33, 65, dtype=dtype, device="cuda").T.uniform_(-2, 5)
        yield torch.empty(1001, dtype=dtype, device="cuda")[1:].uniform_()
        yield torch.empty(1000, dtype=dtype, device="cuda")[::2].uniform_()

    assert_same_stream(script)
    assert served("uniform_") == len(bounds) + 2


@each_dtype
@pytest.mark.parametrize(("name", "fill"), [("rand_like", "uniform_"), ("randn_like", "normal_")])
def test_like(dtype, name, fill):
    x, draw = torch.empty(3, 5, 7, 9, dtype=dtype, device="cuda"), getattr(torch, name)

    def script():
        yield from (draw(x), draw(x, dtype=torch.float32), draw(x.mT, memory_format=torch.contiguous_format))
        yield from (draw(x.mT), draw(x[..., ::2]), draw(x, memory_format=torch.channels_last))

    assert_same_stream(script)
    assert served(name) == served(fill) == 3


@each_dtype
@pytest.mark.parametrize("p", [0, 0.1, 0.5, 0.999])
def test_dropout(dtype, p):
    # Multiples of 8 and of 4 alone, that take from one round of PyTorch's grid to many.
    counts = [4, 8, 12, 1024, 1028, 300_000, 1_500_000, 1_500_004, 2_500_000, 1 << 25]
    x = torch.randn(counts[-1], dtype=dtype, device="cuda")
    x[:4096] = torch.tensor([torch.nan, torch.inf, -0.0, 1e-40, 1e-7, -3, 6e4, 1], device="cuda").repeat(512)
    inputs = [x[:count] for count in counts] + [x[:4096].view(2, 8, 16, 16).permute(0, 3, 1, 2)]
    declined = [x[:7], x[:6], x[1:9], x[:16:2], x[:8].double(), x[:0]]

    def script():
        for tensor in inputs + declined:
            yield from torch.native_dropout(tensor, p, True)
        yield from torch.native_dropout(x[:8], p, False) + torch.native_dropout(x[:8], 1, True)

    assert_same_stream(script)
    assert served("native_dropout") == len(inputs)


def test_a_graph_replays_rand_and_dropout():
    def work():
        return torch.nn.functional.dropout(torch.rand(64, device="cuda"), 0.25)

    def draws(draw):
        torch.manual_seed(1)
        return [draw(), draw()]

    eager, graph = draws(work), torch.cuda.CUDAGraph()
    with gemcut.use("all"), torch.cuda.graph(graph):
        captured = work()
    assert_same_bits(draws(lambda: graph.replay() or captured.clone()), eager)
    assert served("rand") == served("native_dropout") == 1
