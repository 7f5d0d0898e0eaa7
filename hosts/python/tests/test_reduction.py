"""Reductions on the inputs that have broken other libraries, against literal values."""

from math import inf, nan

import pytest
import torch
from conftest import served

# The overload, the input, the call, and the right result.
CASES = {
    "strided sum": ("sum", torch.arange(6.0), lambda x: x[::2].sum(), 6.0),
    "strided mean": ("mean", torch.arange(6.0), lambda x: x[::2].mean(), 2.0),
    "sum of nothing": ("sum", torch.empty(1, 0), torch.sum, 0.0),
    "mean of nothing": ("mean.dim", torch.empty(2, 0), lambda x: x.mean(1), [nan, nan]),
    "halves add in f32": ("sum", torch.ones(4096, dtype=torch.bfloat16), lambda x: x.sum().float(), 4096.0),
    "bytes add in i64": ("sum", torch.full([300], 255, dtype=torch.uint8), torch.sum, 76500),
    "long sum": (
        "sum.dim_IntList",
        torch.tensor([[0.1, 0.1]]),
        lambda x: x.expand(100_000, 2).sum(0).round(),
        [1e4, 1e4],
    ),
    "variance far from zero": ("var.correction", 1e7 + torch.tensor([0.0, 1.0, 2.0]), torch.var, 1.0),
    "variance of a constant": ("var.correction", torch.full([999], 1e6 / 3), torch.var, 0.0),
    "first of a tie": ("argmax", torch.tensor([[1.0, 3.0], [3.0, 2.0]]), lambda x: x.T.argmax(), 1),
    "first NaN": ("argmin", torch.tensor([-inf, nan, nan]), torch.argmin, 1),
    "only the lowest": ("max.dim", torch.full([2, 99], -inf), lambda x: x.max(1).indices, [0, 0]),
    "infinite exponents": ("logsumexp", torch.tensor([[-inf, -inf], [inf, 0]]), lambda x: x.logsumexp(1), [-inf, inf]),
    "norm": ("norm.Scalar", torch.tensor([3.0, -4.0]), lambda x: torch.ops.aten.norm.Scalar(x, 1), 7.0),
    "check of autograd": ("all", torch.tensor([True, False]), torch._is_all_true, False),
}


@pytest.mark.parametrize("name", CASES)
def test_literal_results(name, target):
    overload, x, call, expected = CASES[name]
    x = x.to(target.device)
    with target.use(include=[overload]):
        result = call(x)
    assert served(overload) == 1
    torch.testing.assert_close(result.cpu(), torch.tensor(expected), rtol=0, atol=0, equal_nan=True)


def test_pytorch_still_warns_of_no_degrees_of_freedom(target):
    with target.use(include=["var.correction"]), pytest.warns(UserWarning, match="degrees of freedom"):
        assert torch.ones(1, device=target.device).var().isnan()
