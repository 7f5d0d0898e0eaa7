"""`torch.ops.gemcut.linear_cross_entropy`, against PyTorch's two ops in f64."""

import pytest
import torch
from gemcut._torch_ops import loss
from torch.nn import functional


def reference(x, weight, target, **options):
    losses = functional.cross_entropy(functional.linear(x, weight).flatten(0, -2), target.flatten(), **options)
    return losses.view(target.shape) if losses.dim() else losses


def arguments(device, dtype=torch.float32, rows=(3, 70)):
    generator = torch.Generator().manual_seed(0)
    x, weight = (torch.randn(*shape, 16, generator=generator).div(2).to(device, dtype) for shape in (rows, (37,)))
    return x, weight, torch.randint(37, rows, generator=generator).to(device)


def with_gradients(function, x, weight, target, **options):
    leaves = [own.detach().requires_grad_() for own in (x, weight)]
    losses = function(*leaves, target, **options)
    weights = torch.arange(3, losses.numel() + 3, device=x.device).view(losses.shape) % 4
    return [own.double() for own in (losses, *torch.autograd.grad((losses * weights).sum(), leaves))]


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2), (torch.float16, 3e-3)])
def test_it_gives_the_loss_and_gradients_a_block_at_a_time(device, monkeypatch, reduction, dtype, tolerance):
    monkeypatch.setattr(loss, "_BLOCK_LOGITS", 1)
    monkeypatch.setattr(loss, "_FEWEST_ROWS", 11)
    x, weight, target = arguments(device, dtype)
    options = {"reduction": reduction, "ignore_index": 5}
    ours = with_gradients(torch.ops.gemcut.linear_cross_entropy, x, weight, target, **options)
    for own, exact in zip(ours, with_gradients(reference, x.double(), weight.double(), target, **options), strict=True):
        torch.testing.assert_close(own, exact, rtol=0, atol=tolerance * exact.abs().max().item())


@pytest.mark.parametrize("rows", [(0,), (4,)])
def test_the_mean_of_no_target_is_nan_with_no_gradient(device, rows):
    x, weight, target = arguments(device, rows=rows)
    mean, *gradients = with_gradients(torch.ops.gemcut.linear_cross_entropy, x, weight, target.fill_(-100))
    assert mean.isnan() and not any(gradient.any() for gradient in gradients)


def test_it_compiles_and_follows_autocast(device):
    given, op = arguments(device), torch.ops.gemcut.linear_cross_entropy
    compiled = torch.compile(lambda *values: op(*values), backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(with_gradients(compiled, *given), with_gradients(op, *given))
    with torch.autocast(device, torch.bfloat16):
        assert (
            op(*given)
            == op(given[0].bfloat16(), given[1].bfloat16(), given[2])
            != op(*(x.double() for x in given[:2]), given[2])
        )


def test_bad_arguments_are_named():
    x, weight, target = arguments("cpu")
    wrong = {
        "`input`": (x.long(), weight, target),
        "`weight`": (x, weight.T, target),
        "`target` must": (x, weight, target[0]),
        "`target` holds the index 37": (x, weight, torch.full_like(target, 37)),
        "`reduction`": (x, weight, target, -100, "batchmean"),
    }
    for message, given in wrong.items():
        with pytest.raises((ValueError, RuntimeError), match=message):
            torch.ops.gemcut.linear_cross_entropy(*given)
