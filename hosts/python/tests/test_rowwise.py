"""Inputs on which softmax and the norms are apt to go wrong, with their right values."""

import math

import gemcut
import pytest
import torch
import torch.nn.functional as F
from conftest import needs_gpu, served


def test_softmax_of_a_transposed_view(target):
    x = torch.tensor([[0.0, 1.0], [0.0, 1.0]], device=target.device).T
    with target.use(include="softmax"):
        assert x.softmax(-1).tolist() == [[0.5, 0.5], [0.5, 0.5]]
    assert served("_softmax") == 1


def test_log_softmax_does_not_cancel(target):
    x = torch.tensor([-1e7, -1e7], device=target.device)
    with target.use(include="log_softmax"):
        assert x.log_softmax(0).tolist() == pytest.approx([-0.693147] * 2, abs=1e-6)
    assert served("_log_softmax") == 1


def test_infinities(target):
    x = torch.tensor([[-math.inf, -math.inf], [math.inf, 0], [-math.inf, 0]], device=target.device)
    with target.use(include=["_softmax", "_safe_softmax"]):
        plain, safe = x.softmax(1), torch.ops.aten._safe_softmax(x, 1)
    assert plain[:2].isnan().all() and safe[1].isnan().all()
    assert (plain[2].tolist(), safe[0].tolist()) == ([0, 1], [0, 0])
    assert served("_softmax") == served("_safe_softmax") == 1


def test_bias_gradient_sums_every_leading_dimension(target):
    norm, x = torch.nn.LayerNorm(4, device=target.device), torch.randn(2, 3, 4, device=target.device)
    with target.use(include="layer_norm"):
        norm(x).sum().backward()
    assert norm.bias.grad.tolist() == [6, 6, 6, 6]
    assert served("native_layer_norm") == served("native_layer_norm_backward") == 1


def test_variance_far_from_zero(target):
    x = 1e7 + torch.tensor([0.0, 1.0], device=target.device).repeat(100)
    with target.use(include="layer_norm"):
        assert F.layer_norm(x, [200], eps=0).tolist() == pytest.approx([-1, 1] * 100, abs=1e-6)
    assert served("native_layer_norm") == 1


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_statistics_have_pytorchs_dtype(dtype):
    args = torch.randn(3, 8).bfloat16(), [8], torch.ones(8, dtype=dtype), None, 1e-5
    with gemcut.use(include="layer_norm"):
        ours = torch.native_layer_norm(*args)
    torch.testing.assert_close(ours, torch.native_layer_norm(*args))
    assert ours[1].dtype == dtype and served("native_layer_norm") == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("include", [[], ["_fused_rms_norm"], ["_fused_rms_norm", "_fused_rms_norm_backward"]])
def test_rms_norm_keeps_its_gradient(target, include, dtype):
    x, weight = (torch.randn(shape, dtype=dtype, device=target.device, requires_grad=True) for shape in [(3, 8), (8,)])
    grad = torch.randn_like(x)

    def gradients():
        return torch.autograd.grad(torch.rms_norm(x, [8], weight), (x, weight), grad)

    theirs = gradients()
    with target.use(include=include):
        torch.testing.assert_close(gradients(), theirs)
    assert served("_fused_rms_norm") + served("_fused_rms_norm_backward") == len(include)


def test_rms_norm_keeps_its_other_derivatives_and_compiles(device):
    x, weight = (torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True) for shape in [(3, 4), (4,)])

    def norm(x, weight):
        return torch.rms_norm(x, [4], weight)

    theirs = norm(x, weight)
    for include in (None, "rms_norm"):
        with gemcut.use(include):
            assert torch.autograd.gradcheck(norm, (x, weight), check_forward_ad=True)
            assert torch.autograd.gradgradcheck(norm, (x, weight))
            torch._dynamo.reset()
            compiled = torch.compile(norm, fullgraph=True, dynamic=True, backend="aot_eager")
            torch.testing.assert_close(compiled(x, weight), theirs)
            with torch.inference_mode():
                torch.testing.assert_close((norm(x, weight), compiled(x, weight)), (theirs, theirs))
    assert served("_fused_rms_norm") > 0


@needs_gpu
def test_half_to_float():
    x = torch.randn(5, 300, device="cuda", dtype=torch.float16, requires_grad=True)

    def results():
        out = x.softmax(1, dtype=torch.float32)
        return out, torch.autograd.grad(out[:, 0].sum(), x)

    theirs = results()
    with gemcut.use(include="softmax"):
        torch.testing.assert_close(results(), theirs)
    assert served("_softmax") == served("_softmax_backward_data") == 1


@needs_gpu
def test_softmax_past_32_bit_offsets():
    x = torch.zeros(2**22 + 1, 1024, device="cuda", dtype=torch.float16)
    with gemcut.use(include="softmax"):
        assert x.softmax(1)[-1].tolist() == [1 / 1024] * 1024
    assert served("_softmax") == 1
