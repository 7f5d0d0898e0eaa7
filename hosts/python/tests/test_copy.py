"""The copy family under PyTorch, on the layouts and edges that its samples leave out."""

import itertools

import gemcut
import pytest
import torch
from conftest import served

aten = torch.ops.aten


def numbered(target, *shape, dtype=torch.float32):
    return torch.arange(1, torch.Size(shape).numel() + 1, device=target.device).to(dtype).view(shape)


def assert_as_pytorch(target, overload, calls):
    theirs = [call() for call in calls]
    with target.use(include=overload):
        ours = [call() for call in calls]
    for a, b in zip(ours, theirs, strict=True):
        torch.testing.assert_close(a, b, rtol=0, atol=0)
        assert all(x == y for x, y, size in zip(a.stride(), b.stride(), a.shape, strict=True) if size > 1 and a.numel())
    assert served(overload) == len(calls), gemcut.stats(why=True)[overload]


def layouts(target, *shape):
    """A tensor of `shape` with its dimensions nested in every order, and with gaps."""
    x = numbered(target, *shape)
    orders = itertools.permutations(range(len(shape)))
    nested = [torch.empty_permuted(shape, order, device=target.device).copy_(x) for order in orders]
    return nested + [torch.cat([each, each], -1)[..., ::2] for each in nested] + [x[:1].expand(shape)]


SHAPES = [(2, 3, 4, 5), (2, 1, 4, 5), (2, 3, 1, 1), (2, 1, 1, 1)]


@pytest.mark.parametrize("shape", SHAPES)
def test_cat_keeps_a_memory_format_that_all_tensors_have(target, shape):
    tensors = layouts(target, *shape)
    pairs = [(x, other) for x in tensors for other in (x, tensors[0])]
    assert_as_pytorch(
        target, "cat", [lambda pair=pair, dim=dim: torch.cat(pair, dim) for pair in pairs for dim in (1, 3)]
    )


def test_cat_promotes_and_skips_legacy_empty_tensors(target):
    empty, half = torch.empty(0, dtype=torch.float64, device=target.device), numbered(target, 2, 3, dtype=torch.float16)
    lists = [[empty, half], [half, half.bfloat16()], [half.bool(), half.char(), half.byte()], [empty, empty]]
    assert_as_pytorch(target, "cat", [lambda tensors=tensors: torch.cat(tensors, -1) for tensors in lists])


def test_a_cache_grows_and_halves_rotate(target):
    x = numbered(target, 1, 9, 3, 16, dtype=torch.bfloat16).transpose(1, 2)
    calls = [lambda n=n: torch.cat([x[:, :, :n].contiguous(), x[:, :, n : n + 1]], -2) for n in range(9)]
    assert_as_pytorch(target, "cat", [*calls, lambda: torch.cat([x[..., 8:], x[..., :8]], -1)])


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 1, 4), (2, 3, 1, 1), (2, 3, 4, 5)])
def test_stack_has_pytorchs_strides_whichever_overload_serves_it(target, shape):
    calls = [(x, dim) for x in layouts(target, *shape) for dim in range(len(shape) + 1)]
    theirs = [torch.stack([x, x], dim) for x, dim in calls]
    with target.use(include=["stack", "cat"]):
        ours = [torch.stack([x, x], dim) for x, dim in calls]
    for a, b in zip(ours, theirs, strict=True):
        assert torch.equal(a, b) and a.squeeze().stride() == b.squeeze().stride()
    assert served("stack") > 0 and served("stack") + served("cat") == len(calls)


@pytest.mark.parametrize("shape", SHAPES)
def test_pads_of_either_sign(target, shape):
    pads = [(1, 2), (0, 0), (-1, 0), (-1, 0, 1, 1), (2, -1, 0, 0, 0, 1)]
    calls = [lambda x=x, pad=pad: aten.constant_pad_nd(x, pad, -7) for x in layouts(target, *shape) for pad in pads]
    assert_as_pytorch(target, "constant_pad_nd", calls)


@pytest.mark.parametrize(("name", "argument"), [("flip", (1, 3)), ("tril", 1), ("triu", -1)])
def test_every_layout(target, name, argument):
    assert_as_pytorch(target, name, [lambda x=x: getattr(x, name)(argument) for x in layouts(target, *SHAPES[0])])


def test_arange_takes_its_dtype_from_its_numbers(target):
    with target.use():
        integers, real = torch.arange(7, 0, -3, device=target.device), torch.arange(1.0, 2, 0.25, device=target.device)
        past_f64 = torch.arange(2**60 + 1, 2**60 + 3, device=target.device)
    assert (integers.dtype, integers.tolist()) == (torch.int64, [7, 4, 1])
    assert (real.dtype, real.tolist()) == (torch.float32, [1, 1.25, 1.5, 1.75])
    assert past_f64.tolist() == [2**60 + 1, 2**60 + 2] and served("arange.start_step") == 2


def test_slice_scatter_converts_and_keeps_strides(target):
    x, src = numbered(target, 2, 3, dtype=torch.int64).T, torch.tensor([[1.9, -2.9], [7, 8]], device=target.device)
    with target.use():
        result = x.slice_scatter(src, 0, step=2)
        with pytest.raises(RuntimeError, match="size"):
            x.slice_scatter(src[:1], 0, step=2)
    assert (result.tolist(), result.stride(), served("slice_scatter")) == ([[1, -2], [2, 5], [7, 8]], (1, 3), 1)
