"""Compositions, on inputs that PyTorch's own samples lack."""

import pytest
import torch
from conftest import assert_same, on
from torch.nn import functional

pytestmark = on("cpu")


def value_and_gradient(function, x, *rest, place):
    x = x.to(place).requires_grad_()
    result = function(x, *(own.to(place) for own in rest))
    return result, torch.autograd.grad(result.sum(), x)


def test_multilabel_margin_loss_stops_at_the_padding(device):
    x, target = torch.tensor([[0.1, 0.2, 0.4, 0.8]] * 3), torch.tensor([[3, 0, -1, 1], [2, 2, 1, -1], [-1, 0, 0, 0]])
    assert_same(*(value_and_gradient(functional.multilabel_margin_loss, x, target, place=p) for p in (device, "cpu")))


def test_binary_cross_entropy_refuses_logits(device):
    with pytest.raises(RuntimeError, match="input should be between 0 and 1"):
        functional.binary_cross_entropy(torch.full((1,), 2.0, device=device), torch.ones(1, device=device))


def test_an_index_in_no_bag_has_no_gradient(device):
    weight, scales = (torch.ones(shape, device=device, requires_grad=True) for shape in [(4, 1), 4])
    indices, offsets = torch.arange(4, device=device), torch.arange(3, device=device)
    settings = {"mode": "sum", "per_sample_weights": scales, "include_last_offset": True}
    functional.embedding_bag(indices, weight, offsets, **settings).sum().backward()
    assert weight.grad.flatten().tolist() == scales.grad.tolist() == [1, 1, 0, 0]


def test_a_bags_nan_gets_the_gradient_of_its_maximum(device):
    weight = torch.tensor([[5.0], [torch.nan], [1.0]], device=device, requires_grad=True)
    functional.embedding_bag(torch.tensor([[1, 2]], device=device), weight, mode="max").sum().backward()
    assert weight.grad.flatten().tolist() == [0, 1, 0]


def test_histc_of_large_values(device):
    assert torch.tensor([0, 2**61, 2**62], device=device).histc(4).tolist() == [1, 0, 1, 1]
    assert torch.full((2,), 1e9, device=device).histc(4).tolist() == [0, 0, 2, 0]


def test_distributions_with_the_largest_parameters_end(device):
    large = torch.full((3,), 3e38, device=device)
    drawn = [torch._standard_gamma(large), torch.poisson(large), torch.binomial(large, large * 0 + 0.5) * 2]
    assert_same(drawn, [large] * 3, rtol=1e-4, atol=0)


def test_group_norm_of_empty_planes(device, may_fall_back):
    assert functional.group_norm(torch.ones(2, 4, 0, device=device), 2).shape == (2, 4, 0)
