"""scaled_dot_product_attention under enable()."""

import gemcut
import pytest
import torch
from conftest import served
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from torch.testing._internal.common_methods_invocations import op_db

NAME = "scaled_dot_product_attention"


def heads(device, count=2, length=9):
    """Laid out as a transformer has them."""
    dtype = torch.float32 if device == "cpu" else torch.float16
    return torch.randn(2, length, count, 16, device=device, dtype=dtype).transpose(1, 2).requires_grad_()


def assert_same(ours, theirs):
    tolerance = 1e-5 if theirs.dtype == torch.float32 else 4e-3
    torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance, check_stride=True)


def test_pytorchs_samples_give_its_answers_and_strides(target):
    (info,) = [info for info in op_db if info.name == f"nn.functional.{NAME}"]
    samples = [x for x in info.sample_inputs(target.device, heads(target.device).dtype) if not x.kwargs["dropout_p"]]
    for sample in samples:
        theirs = info(sample.input, *sample.args, **sample.kwargs)
        with target.use(include=NAME):
            assert_same(info(sample.input, *sample.args, **sample.kwargs), theirs)
    assert served(NAME) > 0


@pytest.mark.parametrize(
    "options", [{"is_causal": True}, {"enable_gqa": True, "scale": 0.5}], ids=["causal", "grouped"]
)
def test_gradients_are_pytorchs(target, options):
    leaves = [heads(target.device, 4 if "enable_gqa" in options else 2), heads(target.device), heads(target.device)]

    def work():
        out = scaled_dot_product_attention(*leaves, **options)
        return out, *(x.contiguous() for x in torch.autograd.grad(out, leaves, leaves[0].detach()))

    with target.use(include=NAME):
        ours = work()
    assert served(NAME) == 1
    for a, b in zip(ours, work(), strict=True):
        assert_same(a, b)


def test_the_math_backend_keeps_its_second_derivative(device):
    x = heads(device)
    with gemcut.use(include=NAME), sdpa_kernel(SDPBackend.MATH):
        (gradient,) = torch.autograd.grad(scaled_dot_product_attention(x, x, x).sum(), x, create_graph=True)
        assert torch.autograd.grad(gradient.square().sum(), x)[0].any()
    assert served(NAME) == 0


def test_tracing_sees_pytorchs_own_ops(device):
    x = heads(device)
    theirs = scaled_dot_product_attention(x, x, x)
    with gemcut.use(include=NAME):
        assert_same(torch.compile(lambda x: scaled_dot_product_attention(x, x, x), backend="aot_eager")(x), theirs)
