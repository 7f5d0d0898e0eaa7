"""scaled_dot_product_attention with a gradient, which OpInfo tries only in f32 and at small sizes."""

import gemcut
import pytest
import torch
from conftest import assert_same, on
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attention

every_kind = on("kunlunxin:0", "sim:1", "cpu")


def with_gradients(function, *tensors):
    leaves = [x.detach().requires_grad_() for x in tensors]
    result = function(*leaves)
    weights = torch.arange(result.numel()).sin().view(result.shape).to(result)
    return [result, *torch.autograd.grad(result, leaves, weights)]


@every_kind
def test_grouped_causal_heads_match_the_cpu_and_repeat(device):
    tensors = [torch.randn(2, 40, heads, 24).transpose(1, 2) for heads in (4, 2, 2)]

    def run(*tensors):
        return with_gradients(lambda *x: attention(*x, is_causal=True, enable_gqa=True), *tensors)

    ours = run(*(x.to(device) for x in tensors))
    assert_same(ours, run(*tensors), rtol=1e-4, atol=1e-5)
    assert_same(ours, run(*(x.to(device) for x in tensors)), rtol=0, atol=0)
    assert type(ours[0].grad_fn).__name__ == "AttentionBackward"


@every_kind
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_row_with_no_key_gives_zeros_and_finite_gradients(device, dtype):
    zeros, values = (torch.tensor(rows, dtype=dtype, device=device).view(1, 1, 3, 1) for rows in ([0, 0, 0], [1, 2, 6]))
    mask = torch.tensor([[True, True, False], [False] * 3, [True] * 3], device=device)
    leaves = [x.clone().requires_grad_() for x in (zeros, zeros, values)]
    result = attention(*leaves, mask)
    result.sum().backward()
    assert result.flatten().tolist() == [1.5, 0, 3] and all(x.grad.isfinite().all() for x in leaves)
    assert_same(leaves[2].grad.flatten(), torch.tensor([5 / 6, 5 / 6, 1 / 3], dtype=dtype))


@on("kunlunxin:0")
def test_dropout_follows_the_seed_on_every_device_and_in_the_gradient(device):
    def weights_and_gradients(place):
        torch.manual_seed(1)
        zeros = torch.zeros(1, 2, 32, 32, device=place)
        values = torch.eye(32, device=place).expand_as(zeros).requires_grad_()
        weights = attention(zeros, zeros, values, dropout_p=0.25)
        return weights, torch.autograd.grad(weights.sum(), values)[0]

    weights, gradient = weights_and_gradients(device)
    assert_same((weights, gradient), weights_and_gradients(gemcut.device("cpu")))
    assert_same(gradient[..., 0], weights.sum(2))
    assert weights.max().item() == pytest.approx(1 / 24) and 0.7 < weights.count_nonzero() / weights.numel() < 0.8


@on("cpu")
def test_memory_is_linear_in_the_length(device):
    x = torch.randn(1, 1, 8192, 8, device=device)
    torch.accelerator.reset_peak_memory_stats()
    before = torch.accelerator.memory_allocated()
    with_gradients(attention, x, x, x)
    assert torch.accelerator.max_memory_allocated() - before < 8192**2 * 4 / 8


@on("cpu")
def test_a_masks_gradient_and_a_second_derivative_come_from_the_parts(device):
    tensors = [*(torch.randn(1, 2, 3, 4) for _ in range(3)), torch.randn(3, 3)]
    assert_same(with_gradients(attention, *(x.to(device) for x in tensors)), with_gradients(attention, *tensors))
    with sdpa_kernel(SDPBackend.MATH):
        assert torch.autograd.gradgradcheck(attention, [x.double().to(device).requires_grad_() for x in tensors[:3]])
