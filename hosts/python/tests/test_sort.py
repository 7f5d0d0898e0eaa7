"""The order of ties and of special values, which PyTorch's samples cannot check."""

import math

import pytest
import torch
from conftest import served

SPECIALS = [0.0, -math.nan, -0.0, math.inf, 1.0, math.nan, -math.inf, 0.0]


@pytest.mark.parametrize(("descending", "order"), [(False, [6, 0, 2, 7, 4, 3, 1, 5]), (True, [1, 5, 3, 4, 0, 2, 7, 6])])
def test_nan_is_largest_zeros_are_equal_and_bits_are_kept(descending, order, target):
    x = torch.tensor(SPECIALS, device=target.device)
    with target.use(include=["sort", "topk"]):
        results = x.sort(descending=descending), x.topk(8, largest=descending)
    for values, indices in results:
        assert indices.tolist() == order
        assert torch.equal(values.view(torch.int32), x[order].view(torch.int32))
    assert (served("sort"), served("topk")) == (1, 1)


def test_ties_in_topk_go_to_the_lower_index(target):
    x = torch.zeros(50257, device=target.device)
    x[[50256, 30000]] = 1
    with target.use(include=["topk"]):
        assert x.topk(4, sorted=False).indices.tolist() == [30000, 50256, 0, 1]
    assert served("topk") == 1


def test_offsets_past_32_bits(target):
    x = torch.empty(2**31 + 1, dtype=torch.uint8, device=target.device)[:: 2**19]
    x.copy_(torch.arange(4097) // 17)
    with target.use(include=["sort"]):
        values, indices = x.sort(descending=True)
    assert (values[:2].tolist(), indices[:2].tolist(), indices[-1].item()) == ([240, 240], [4080, 4081], 16)
    assert served("sort") == 1
