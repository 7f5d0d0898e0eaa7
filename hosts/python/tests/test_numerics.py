"""Results that a flushed subnormal, an overflow or a rounding would lose, each with its right value."""

import math

import gemcut
import pytest
import torch
import torch.nn.functional as F
from conftest import needs_gpu, served


def assert_close(actual, expected):
    torch.testing.assert_close(actual.cpu().double(), torch.tensor(expected, dtype=torch.float64), rtol=1e-4, atol=0)


def test_exponentials_reach_the_subnormals(target):
    logits, x = (torch.tensor(values, device=target.device) for values in ([0.0, -90.0], -88.0))
    pair = torch.tensor([0.0, -88.0], device=target.device, requires_grad=True)
    with target.use():
        results = logits.softmax(0).log()[1], x.sigmoid().log(), F.silu(x)
        (gradient,) = torch.autograd.grad(-pair.softmax(0)[1].log(), pair)
    assert_close(torch.stack(results), [-90, -88, -88 * math.exp(-88)])
    assert_close(gradient, [1, -1])
    assert (served("_softmax"), served("sigmoid"), served("silu")) == (2, 1, 1)


def test_squares_neither_overflow_nor_underflow(target):
    rows = [1e30, -1e30], [1e20, -1e20, 3e20], [3e-25, 4e-25]
    huge, large, tiny = (torch.tensor(row, device=target.device) for row in rows)
    with target.use():
        results = F.layer_norm(huge, [2]), large.std(), tiny.norm()
    for result, expected in zip(results, ([1, -1], 2e20, 5e-25), strict=True):
        assert_close(result, expected)


def test_any_byte_but_zero_is_true(target):
    rows = [0, 1, 2, 255], [0, 2, 1, 4]
    a, b = (torch.tensor(row, dtype=torch.uint8, device=target.device).view(torch.bool) for row in rows)
    with target.use():
        results = a.float(), a & b, a * b, a == b, a.cumsum(0)
    assert [result.tolist() for result in results] == [[0, 1, 1, 1]] * 3 + [[1, 1, 1, 1], [0, 1, 2, 3]]


def test_a_float_saturates_on_its_way_to_an_integer(target):
    x = torch.tensor([math.inf, -math.inf, 3e9], device=target.device)
    with target.use():
        result = x.int()
    assert (result.tolist(), served("_to_copy")) == ([2**31 - 1, -(2**31), 2**31 - 1], 1)


@needs_gpu
@pytest.mark.parametrize("source", [torch.float64, torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("dtype", [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8], ids=str)
def test_casts_out_of_range_are_pytorchs_on_a_gpu(source, dtype):
    x = torch.tensor([math.inf, 1e30, 1e19, 5e9, 3e9, 7e4, 4e4, 300.7, 200.5, 1.5, 0.5], device="cuda")
    x = torch.cat([x, -x]).to(source)
    expected = x.to(dtype)
    with gemcut.use():
        result = x.to(dtype)
    assert (result.tolist(), served("_to_copy")) == (expected.tolist(), 1)


@pytest.mark.parametrize("shape", [(8, 50_000), (1, 400_000)])
def test_a_running_sum_of_sorted_probabilities_never_falls(target, shape):
    probabilities = (4 * torch.randn(shape, device=target.device)).softmax(1).sort(descending=True).values
    with target.use(include=["cumsum"]):
        sums = probabilities.cumsum(1)
    assert (sums.diff() >= 0).all() and served("cumsum") == 1
