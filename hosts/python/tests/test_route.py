"""A route to a device with memory of its own, and what stays with PyTorch."""

import gemcut
import pytest
import torch
from plugins import ROOT


@pytest.fixture(params=["kunlunxin", "tsingmicro"])
def route(request):
    gemcut.load_plugin(ROOT / f"target/debug/libgemcut_{request.param}.so")
    return {"cpu": f"{request.param}:0"}


def test_calls_are_copied_there_and_back_and_verified(route):
    def work(x):
        x[:, ::2].add_(x[:, 1::2].clone())
        return x, x.argmax(1)

    x = torch.randn(3, 6)
    with gemcut.use(route=route), gemcut.verify() as report:
        ours = work(x.clone())
    assert report.ok and gemcut.stats()["add_.Tensor"]["served"] == gemcut.stats()["argmax"]["served"] == 1
    torch.testing.assert_close(ours, work(x))
    with gemcut.use(route=route), pytest.raises(IndexError, match="out of range"):
        torch.embedding(x, torch.tensor([3]))


def test_fallbacks_are_the_ops_that_stayed_with_pytorch(route):
    x, weight = torch.randn(1, 2, 5, requires_grad=True), torch.randn(3, 2, 2)
    double = x.detach().double()
    gemcut.fallbacks(reset=True)
    with gemcut.use(route=route, exclude=["exp", "conv1d"]), gemcut.verify():
        torch.conv1d(x, weight).transpose(1, 2).sum().backward()
        x.detach().exp().add(1).frexp()[0][0, 0, 0].item()
        double.neg()
    x.detach().frexp()
    stayed = dict.fromkeys(["convolution", "convolution_backward", "exp", "frexp.Tensor_out", "neg"], 1)
    assert gemcut.fallbacks(reset=True) == stayed and not gemcut.fallbacks()
