"""Batch, instance and group norm, where they keep state or meet awkward data."""

import contextlib
import copy

import gemcut
import pytest
import torch
from torch import nn

LAYERS = {
    "batch": lambda: nn.BatchNorm2d(8),
    "instance": lambda: nn.InstanceNorm2d(8, affine=True, track_running_stats=True),
    "group": lambda: nn.GroupNorm(2, 8),
}


def two_steps_and_an_evaluation(layer, x):
    layer, x = copy.deepcopy(layer).to(x.device, x.dtype), x.detach().requires_grad_()
    for scale in (1, 2):
        layer(x * scale).sin().sum().backward()
    return [layer.eval()(x), x.grad, *(own.grad for own in layer.parameters()), *layer.buffers()]


@pytest.mark.parametrize("verifies", [False, True])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=["first", "last"])
@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
def test_running_statistics_are_updated_once(target, make, layout, verifies):
    x = torch.randn(3, 8, 5, 4, generator=torch.Generator().manual_seed(0)).to(target.device, memory_format=layout)
    theirs = two_steps_and_an_evaluation(make(), x)
    names = ["batch_norm", "native_batch_norm_backward", "group_norm", "native_group_norm_backward"]
    checking = gemcut.verify() if verifies else contextlib.nullcontext(gemcut.Report())
    with target.use(include=names), torch.backends.cudnn.flags(enabled=False), checking as report:
        torch.testing.assert_close(two_steps_and_an_evaluation(make(), x), theirs, rtol=1e-4, atol=1e-4)
    assert sum(counts["served"] for counts in gemcut.stats().values()) >= 4 and not report.mismatches


@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
def test_a_large_mean_does_not_spoil_the_variance(target, make):
    x = torch.randn(3, 8, 5, 4, generator=torch.Generator().manual_seed(0)).to(target.device) + 1e4
    with target.use(include=["batch_norm", "group_norm"]), torch.backends.cudnn.flags(enabled=False):
        ours = make().to(target.device)(x)
    torch.testing.assert_close(ours, make().to(target.device).double()(x.double()).float(), rtol=0, atol=3e-3)
    assert any(counts["served"] for counts in gemcut.stats().values())
