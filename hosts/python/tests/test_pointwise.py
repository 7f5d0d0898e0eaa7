import gemcut
import numpy as np
import pytest
import torch
from conftest import needs_gpu, served

DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int64, torch.float16, torch.bfloat16, torch.float32, torch.float64]


def test_an_out_that_needs_a_cast_is_declined_before_planning(target):
    x = torch.rand(3, device=target.device)
    with target.use():
        assert torch.equal(torch.add(x, x, out=torch.empty_like(x, dtype=torch.float64)), (2 * x).double())
        assert torch.eq(x, x, out=torch.empty_like(x, dtype=torch.bool)).all()
    assert gemcut.stats(why=True)["add.out"]["reasons"] == {"unsupported: `out` needs a cast": 1}
    assert served("eq.Tensor_out") == 1


def test_an_empty_out_is_declined_before_planning_and_resized(target):
    x = torch.rand(3, device=target.device)
    with target.use():
        assert torch.equal(torch.add(x, x, out=x.new_empty(0)), 2 * x)
    assert gemcut.stats(why=True)["add.out"]["reasons"] == {"unsupported: an `out=` is empty": 1}


def test_promotion_is_pytorchs(device):
    tensors = [torch.ones(shape, dtype=dtype, device=device) for dtype in DTYPES for shape in ((), (3,))]
    pairs = [(a, b) for a in tensors for b in [*tensors, True, 2, 2.5]]
    theirs = [a * b for a, b in pairs]
    with gemcut.use(include="mul"):
        ours = [a * b for a, b in pairs]
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert served("mul.Tensor") == len(pairs)


def test_strides_are_pytorchs_for_mixed_layouts(device):
    plain = torch.rand(2, 3, 4, 5, device=device)
    layouts = [plain, plain.contiguous(memory_format=torch.channels_last), plain.mT.contiguous().mT, plain[:, :1]]
    layouts += [plain[0, :, :1, :1], plain[:1].expand_as(plain), torch.rand(2, 3, 4, 10, device=device)[..., ::2]]

    def strides():
        return [(a + b).stride() for a in layouts for b in layouts if (a + b).shape == plain.shape]

    theirs = strides()
    with gemcut.use(include="add"):
        assert strides() == theirs


def test_a_number_is_rounded_as_pytorch_rounds_it(target):
    half, byte = torch.tensor([0.1, 1e-3], device=target.device).half(), torch.zeros(2, device=target.device).byte()
    with target.use():
        assert (half == 0.1).tolist() == [True, False] and (half * 1e5).tolist() == [10000, 100.0625]
        assert served("eq.Scalar") == served("mul.Tensor") == 1
        with pytest.raises(RuntimeError, match="overflow"):
            half.masked_fill(half > 0, -1e9)
        with pytest.raises(RuntimeError, match="can't be cast"):
            byte.add_(0.5)


def test_the_calls_whose_strides_or_numbers_pytorch_treats_apart(device):
    x, y = torch.randn(3, 4, device=device).T, torch.randn(4, 3, device=device)
    grey, half = (
        torch.rand(2, 4, 4, 1, device=device).permute(0, 3, 1, 2),
        torch.tensor([0.1, 0.7], device=device).half(),
    )
    aten = torch.ops.aten

    def results():
        swapped = [2**x, torch.rsub(x, y), aten.threshold_backward(x, y, 0), aten.leaky_relu_backward(x, y, 0.1, False)]
        bounded = [aten.hardtanh_backward(half, half, 0.1, 0.7), aten.threshold(half, 0.1, 9), x.clamp(min=torch.nan)]
        return [*swapped, *bounded, grey / 255, y[:1].long().expand(4, 3) + x, y.logit(torch.nan)]

    theirs = results()
    with gemcut.use(include="all"):
        torch.testing.assert_close(results(), theirs, check_stride=True, equal_nan=True)


def test_a_copy_keeps_every_bit(target):
    bits = torch.arange(-(2**15), 2**15, 16, device=target.device).short() + 1
    with target.use():
        copies = [bits.view(dtype).view(64, 64).T.contiguous() for dtype in (torch.float16, torch.bfloat16)]
    assert served("clone") == 2 and all(torch.equal(copy.T.reshape(-1).view(torch.int16), bits) for copy in copies)


def test_overlapping_writes_are_pytorchs_to_refuse(target):
    x = torch.arange(6.0, device=target.device)
    with target.use():
        assert x.add_(x).tolist() == [0, 2, 4, 6, 8, 10] and served("add_.Tensor") == 1
        with pytest.raises(RuntimeError, match="single memory location"):
            x[1:].add_(x[:-1])


def test_excluding_a_name_turns_off_every_overload():
    x = torch.rand(4, 4)
    with gemcut.use(include="all", exclude="addmm"):
        torch.addmm(x, x, x), torch.addmm(x, x, x, out=x.clone()), x.clone().addmm_(x, x), x @ x
    assert [served(name) for name in ("addmm", "addmm.out", "addmm_", "mm")] == [0, 0, 0, 1]
    with pytest.raises(ValueError, match="did you mean 'addmm'"):
        gemcut.enable(exclude="admm")


def test_every_op_is_there_for_numpy():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(gemcut.ops.add(x, 1, alpha=2), x + 2)
    np.testing.assert_array_equal(gemcut.ops.cat([x, x], 1), np.hstack([x, x]))
    np.testing.assert_array_equal(gemcut.ops.index(x, [None, np.array([2, 0])]), x[:, [2, 0]])
    np.testing.assert_array_equal(gemcut.ops.max(x, 1)[1], [2, 2])
    assert gemcut.ops.rand((3,), seed=1, dtype=np.float64).dtype == np.float64 and "softmax" in dir(gemcut.ops)
    with pytest.raises(ValueError, match="`indices` holds the index 5"):
        gemcut.ops.embedding(x, np.array([5]))


@needs_gpu
@pytest.mark.parametrize(
    ("dtype", "count", "calls"), [(torch.bfloat16, 1 << 20, 0), (torch.bfloat16, 99, 1), (torch.float32, 1 << 20, 1)]
)
def test_by_default_a_gpu_leaves_only_a_large_half_power_to_pytorch(dtype, count, calls):
    x = torch.rand(count, dtype=dtype, device="cuda")
    with gemcut.use():
        x.pow(x)
    assert served("pow.Tensor_Tensor") == calls
