"""`torch.ops.gemcut.cdist`."""

import math

import pytest
import torch
from conftest import output_of, start_python

each_p = pytest.mark.parametrize("p", [0.5, 1.0, 1.5, 2.0, 3.0, math.inf])


def points(*shape, device="cpu", dtype=torch.float64, grad=True):
    return torch.randn(shape, dtype=dtype, device=device, requires_grad=grad)


@pytest.mark.parametrize(
    "imports",
    [
        "import torch, gemcut",
        "import gemcut, sys; assert 'torch' not in sys.modules; import torch",
        "import gemcut, importlib.util; importlib.util.find_spec('torch'); import torch",
    ],
)
def test_it_is_there_in_either_order_of_imports(imports):
    script = f"{imports}; print(torch.ops.gemcut.cdist(torch.ones(1, 4), torch.zeros(1, 4)).item())"
    assert output_of(start_python(script)).endswith("2.0\n")


@each_p
def test_gradcheck(p, device):
    inputs = points(2, 1, 4, 3, device=device), points(3, 5, 3, device=device), p
    torch.testing.assert_close(torch.ops.gemcut.cdist(*inputs), torch.cdist(*inputs))
    assert torch.autograd.gradcheck(torch.ops.gemcut.cdist, inputs, check_batched_grad=True)


def test_opcheck(device):
    for args in [
        (points(4, 3, device=device), points(5, 3, device=device)),
        (
            points(3, 2, 4, device=device, dtype=torch.float32).mT,
            points(1, 5, 2, device=device, dtype=torch.float32, grad=False),
            1.0,
        ),
        (points(0, 3, device=device), points(5, 3, device=device), 3.0),
    ]:
        assert set(torch.library.opcheck(torch.ops.gemcut.cdist.default, args).values()) == {"SUCCESS"}


@pytest.mark.parametrize("dims", [(0, 0), (1, None), (None, 2)])
def test_vmap(dims, device):
    def with_batch(shape, dim):
        return shape if dim is None else (*shape[:dim], 6, *shape[dim:])

    x1, x2 = points(*with_batch((4, 3), dims[0]), device=device), points(*with_batch((2, 5, 3), dims[1]), device=device)
    ours, theirs = (torch.vmap(cdist, dims)(x1, x2) for cdist in (torch.ops.gemcut.cdist, torch.cdist))
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(result.square().sum(), (x1, x2)) for result in (ours, theirs)))


def test_vmap_over_gradients(device):
    x1, x2, grads = (
        points(4, 3, device=device),
        points(2, 5, 3, device=device),
        points(6, 2, 4, 5, device=device, grad=False),
    )
    result = torch.ops.gemcut.cdist(x1, x2)

    def gradient(grad):
        return torch.autograd.grad(result, (x1, x2), grad, retain_graph=True)

    one_by_one = tuple(torch.stack(side) for side in zip(*map(gradient, grads), strict=True))
    torch.testing.assert_close(torch.vmap(gradient)(grads), one_by_one)


def test_torch_func(device):
    x1, x2 = points(6, 4, 3, device=device, grad=False), points(5, 3, device=device, grad=False)

    def transformed(cdist):
        per_sample = torch.vmap(torch.func.grad(lambda a: cdist(a, x2).square().sum()))(x1)
        return per_sample, torch.func.jacrev(cdist, 1)(x1[0], x2, 3.0).sum((0, 1))

    expected = 2 * (5 * x1 - x2.sum(0)), torch.func.grad(lambda b: torch.cdist(x1[0], b, 3.0).sum())(x2)
    torch.testing.assert_close(transformed(torch.ops.gemcut.cdist), expected)
    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jacfwd(torch.ops.gemcut.cdist)(x1, x2)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        torch.func.jacrev(torch.func.grad(lambda a: torch.ops.gemcut.cdist(a, x2).sum()))(x1[0])


def test_compile_and_autocast(device):
    def model(x):
        return torch.ops.gemcut.cdist(x.sin(), x, p=1.0).sum()

    for rows in (5, 9):
        x = points(rows, 3, device=device, dtype=torch.float32)
        results = [run(x) for run in (model, torch.compile(model, fullgraph=True, dynamic=True))]
        torch.testing.assert_close(*([result, torch.autograd.grad(result, x)] for result in results))
    with torch.autocast(device, torch.bfloat16):
        assert torch.ops.gemcut.cdist(x.bfloat16(), x).dtype == torch.float32


def test_what_it_cannot_do_is_an_error(device):
    x = points(4, 3, device=device)
    with pytest.raises(RuntimeError, match="`x2` must have 3 features"):
        torch.ops.gemcut.cdist(x, x.T)
    (gradient,) = torch.autograd.grad(torch.ops.gemcut.cdist(x, 2 * x).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        gradient.sum().backward()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        torch.ops.gemcut.cdist(torch.autograd.forward_ad.make_dual(x.detach(), x.detach()), x.detach())
