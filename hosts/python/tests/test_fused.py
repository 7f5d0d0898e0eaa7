"""`torch.ops.gemcut.add_rms_norm`, `silu_and_mul` and `rotary_embedding`."""

import pytest
import torch
import torch.nn.functional as F


def add_rms_norm(x, residual, weight=None, eps=None):
    return F.rms_norm(x + residual, x.shape[-1:], weight, eps), x + residual


def silu_and_mul(x):
    gate, up = x.tensor_split(2, -1)
    return F.silu(gate) * up


def rotary_embedding(x, cos, sin):
    low, high = x.tensor_split(2, -1)
    return x * cos + torch.cat((-high, low), -1) * sin


# The plain formula and its arguments. A tuple is the shape of a tensor with a gradient, and a list of one without.
CALLS = [
    (add_rms_norm, [(2, 3, 8), (2, 3, 8), (8,), 0.01]),
    (add_rms_norm, [(5,), [5]]),
    (add_rms_norm, [[3, 4], [3, 4], (4,)]),
    (add_rms_norm, [(0, 4), (0, 4), (4,)]),
    (silu_and_mul, [(2, 3, 8)]),
    (silu_and_mul, [(6,)]),
    (rotary_embedding, [(2, 3, 5, 8), [2, 1, 5, 8], [2, 1, 5, 8]]),
    (rotary_embedding, [(3, 5, 6), (5, 6), (3, 1, 1)]),
]


@pytest.fixture(params=CALLS, ids=lambda call: call[0].__name__)
def call(request, device):
    def made(arg):
        if isinstance(arg, float):
            return arg
        return torch.randn(arg, dtype=torch.float64, device=device, requires_grad=isinstance(arg, tuple))

    formula, args = request.param
    return getattr(torch.ops.gemcut, formula.__name__).default, formula, tuple(map(made, args))


def test_values_and_gradients(call):
    op, formula, args = call
    torch.testing.assert_close(op(*args), formula(*args))
    assert torch.autograd.gradcheck(op, args)


def test_opcheck(call):
    op, _, args = call
    assert set(torch.library.opcheck(op, args).values()) == {"SUCCESS"}


def test_one_graph_serves_any_size(device):
    def block(x, weight):
        out, total = torch.ops.gemcut.add_rms_norm(x, x.sin(), weight, 1e-6)
        return torch.ops.gemcut.silu_and_mul(torch.ops.gemcut.rotary_embedding(out, weight, total)).sum()

    compiled = torch.compile(block, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows, width in [(3, 8), (5, 12)]:
        args = [torch.randn(shape, device=device, requires_grad=True) for shape in [(rows, width), (width,)]]
        with torch._dynamo.config.patch(error_on_recompile=True):
            torch.testing.assert_close(*(torch.autograd.grad(run(*args), args) for run in (compiled, block)))


def test_the_norm_is_that_of_the_rounded_sum(device):
    x, residual = (torch.full((1, 2), value, dtype=torch.bfloat16, device=device) for value in (256.0, 1.0))
    out, total = torch.ops.gemcut.add_rms_norm(x, residual, None, 3 * 256.0**2)
    assert (out.tolist(), total.tolist()) == ([[0.5, 0.5]], [[256.0, 256.0]])


def test_half_heads_with_f32_tables(device):
    x = torch.randn(2, 5, 3, 16, device=device).bfloat16().transpose(1, 2)
    angles = torch.randn(2, 1, 5, 16, device=device)
    tables = angles.cos(), angles.sin()
    torch.testing.assert_close(torch.ops.gemcut.rotary_embedding(x, *tables), rotary_embedding(x, *tables).bfloat16())


@pytest.mark.parametrize(
    ("formula", "dtypes"),
    [
        (add_rms_norm, [torch.bfloat16, torch.float32, torch.float32]),
        (add_rms_norm, [torch.float32, torch.bfloat16, torch.bfloat16]),
        (add_rms_norm, [torch.bfloat16, torch.float16, torch.float32]),
        (rotary_embedding, [torch.float32, torch.bfloat16, torch.bfloat16]),
    ],
)
def test_autocast_mixes_dtypes(device, formula, dtypes):
    shapes = [(3, 8), (3, 8), (8,)]
    args = [torch.randn(shape, device=device).to(d).requires_grad_() for shape, d in zip(shapes, dtypes, strict=True)]
    op = getattr(torch.ops.gemcut, formula.__name__)

    def with_gradients(results):
        return results, torch.autograd.grad(sum(result.sin().sum() for result in results), args)

    theirs = with_gradients(formula(*(arg.float() for arg in args)))
    for run in (op, torch.compile(lambda *args: op(*args), fullgraph=True, backend="aot_eager")):
        with torch.autocast(device, torch.bfloat16):
            ours = run(*args)
        torch.testing.assert_close(with_gradients(ours), theirs)


def test_what_they_cannot_do_is_an_error(device):
    x = torch.randn(3, 4, device=device, requires_grad=True)
    with pytest.raises(RuntimeError, match="`input` must have a last dimension of even size"):
        torch.ops.gemcut.silu_and_mul(x.T)
    with pytest.raises(RuntimeError, match="`cos` must broadcast"):
        torch.ops.gemcut.rotary_embedding(x, x[:, :2], x)
    with pytest.raises(RuntimeError, match="`residual` must be"):
        torch.ops.gemcut.add_rms_norm(x, x[0])
    (gradient,) = torch.autograd.grad(torch.ops.gemcut.silu_and_mul(x).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        gradient.sum().backward()
