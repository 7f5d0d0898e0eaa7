"""Matrix products under PyTorch: literal values, and what only a GPU's library can get wrong."""

from concurrent.futures import ThreadPoolExecutor

import gemcut
import pytest
import torch
from conftest import needs_gpu, served
from torch.nn.functional import linear


def test_a_transposed_factor_and_a_broadcast_input(target):
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]], device=target.device)
    with target.use(include=["mm", "addmm"]):
        assert torch.mm(x.T, x).tolist() == [[10, 14], [14, 20]]
        assert torch.addmm(x[0], x, x).tolist() == [[8, 12], [16, 24]]
        assert torch.addmm(x[:, :1], x, x, beta=2, alpha=-1).tolist() == [[-5, -8], [-9, -16]]
    assert (served("mm"), served("addmm")) == (1, 2)


def test_a_beta_of_zero_ignores_nan(target):
    ones = torch.ones(8, 8, device=target.device)
    nans = torch.full((8, 8), torch.nan, device=target.device)
    with target.use(include=["addmm"]):
        results = [torch.addmm(nans, ones, ones, beta=0), nans.addmm_(ones, ones, beta=0)]
    assert [result.unique().tolist() for result in results] == [[8], [8]]
    assert (served("addmm"), served("addmm_")) == (1, 1)


def test_a_depth_of_zero_leaves_the_input(target):
    empty, row = torch.ones(2, 0, device=target.device), torch.tensor([1.0, 2.0], device=target.device)
    with target.use(include=["mm", "addmm"]):
        assert torch.mm(empty, empty.T).tolist() == [[0, 0], [0, 0]]
        assert torch.addmm(row, empty, empty.T, beta=3).tolist() == [[3, 6], [3, 6]]
    assert (served("mm"), served("addmm")) == (1, 1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_are_summed_in_f32(target, dtype):
    ones = torch.ones(4, 8192, dtype=dtype, device=target.device)
    with target.use(include=["mm"]):
        product = torch.mm(ones, ones.T)
    assert product.unique().tolist() == [8192]
    assert served("mm") == 1


def layer(depth):
    """An input, a weight and a bias of small integers, whose result is exact in any order."""
    return [torch.randint(-1, 2, shape, device="cuda").half() for shape in [(128, depth), (96, depth), (96,)]]


@needs_gpu
def test_by_default_only_what_the_library_takes_is_served():
    x, weight, bias = layer(64)
    with gemcut.use():
        linear(x, weight, bias)
        linear(x[:, ::2], weight[:, ::2], bias)
    assert (served("addmm"), gemcut.stats()["addmm"]["declined"]) == (1, 1)


@needs_gpu
@pytest.mark.parametrize("depth", [72, 8200])
def test_a_graph_captures_a_new_shape(depth):
    x, weight, bias = layer(depth)
    graph = torch.cuda.CUDAGraph()
    with gemcut.use(), torch.cuda.graph(graph):
        out = linear(x, weight, bias)
    bias += 1
    graph.replay()
    assert served("addmm") == 1
    assert torch.equal(out, linear(x.double(), weight.double(), bias.double()).half())


@needs_gpu
def test_threads_share_a_plan_but_not_a_bias():
    layers = [layer(256) for _ in range(8)]
    expected = [linear(*tensors) for tensors in layers]
    torch.cuda.synchronize()

    def is_right(tensors, right):
        with torch.cuda.stream(torch.cuda.Stream()):
            return all(torch.equal(out, right) for out in [linear(*tensors) for _ in range(100)])

    with gemcut.use(), ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, layers, expected))
    assert served("addmm") == 800
