"""Running totals whose right values are known."""

import math

import torch
from conftest import served


def test_an_empty_i32_gives_an_empty_i64(target):
    x = torch.empty(0, dtype=torch.int32, device=target.device)
    with target.use():
        result = x.cumsum(0)
    assert (result.dtype, result.shape, served("cumsum")) == (torch.int64, (0,), 1)


def test_strides_are_followed(target):
    x = torch.arange(6.0, device=target.device)
    with target.use(include=["cumsum"]):
        assert x[::2].cumsum(0).tolist() == [0, 2, 6]
        assert x.view(2, 3).T.cumsum(1).tolist() == [[0, 3], [1, 5], [2, 7]]
        assert x[2:3].expand(3).cumsum(0).tolist() == [2, 4, 6]
    assert served("cumsum") == 3


def test_the_input_is_converted_to_the_dtype_that_is_written(target):
    x = torch.tensor([1.5, 1.5], device=target.device)
    out = torch.empty(2, dtype=torch.int32, device=target.device)
    with target.use():
        assert torch.cumsum(x, 0, out=out).tolist() == [1, 2]
        assert out.cumsum_(0).tolist() == [1, 3]
    assert (served("cumsum.out"), served("cumsum_")) == (1, 1)


def test_half_types_keep_counting(target):
    x = torch.ones(1024, dtype=torch.bfloat16, device=target.device)
    with target.use(include=["cumsum"]):
        assert x.cumsum(0)[-1].item() == 1024
    assert served("cumsum") == 1


def test_logcumsumexp_passes_infinities_and_does_not_overflow(target):
    x = torch.tensor([-math.inf, -math.inf, 1e30, 0, math.inf, math.inf], device=target.device)
    with target.use(include=["logcumsumexp"]):
        result = x.logcumsumexp(0)
    assert torch.equal(result, x[[0, 0, 2, 2, 4, 4]])
    assert served("logcumsumexp") == 1


def test_offsets_past_32_bits(target):
    x = torch.empty(2**31 + 2, dtype=torch.uint8, device=target.device).as_strided((3, 2), (2**30, 1))
    x.copy_(torch.tensor([[1, 2], [3, 4], [5, 6]]))
    with target.use(include=["cumsum"]):
        assert x.cumsum(0).tolist() == [[1, 2], [4, 6], [9, 12]]
        assert x.cumsum(1).tolist() == [[1, 3], [3, 7], [5, 11]]
    assert served("cumsum") == 2
