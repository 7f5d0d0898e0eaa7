"""Calls that Gemcut's kernels do not take."""

import warnings

import gemcut
import pytest
import torch
import torch.nn.functional as F
from conftest import assert_same, on


def test_a_decomposition_stays_on_the_device(device):
    x = torch.randn(3, 4)
    for function in (lambda x: F.mse_loss(x, x * 2), lambda x: x.roll(1), F.glu):
        assert_same(function(x.to(device)), function(x))


def test_a_decomposition_writes_its_out_in_a_half_type_and_never_grows_an_input(device):
    x = torch.arange(3.0, device=device).bfloat16()
    assert F.pad(x.view(1, 1, 3), (1, 2), "reflect").flatten().tolist() == [1, 0, 1, 2, 1, 0]
    for update in (torch.Tensor.logical_or_, torch.Tensor.ldexp_):
        with pytest.raises(RuntimeError, match="match the broadcast shape"):
            update(x[:1], x.new_ones(2, 1))
    assert x.tolist() == [0, 1, 2]


def test_what_only_an_accelerator_is_asked_for(device):
    x = torch.tensor([0, 3, 3, 4, 9, -1], dtype=torch.int32)
    for bounds in [(0, 4), (0, 0)]:
        assert x.to(device).histc(5, *bounds).tolist() == x.float().histc(5, *bounds).tolist()
    with torch.gemcut.device(gemcut.device("sim:0")):
        assert x.to(device)._lazy_clone().add_(1).tolist() == (x + 1).tolist()


@on("cpu")
def test_a_transformer_encoder_runs_with_a_padding_mask(device):
    model = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1).eval()
    x, padding = torch.randn(1, 3, 8), torch.tensor([[False, False, True]])
    with torch.no_grad():
        theirs = model(x, src_key_padding_mask=padding)
        assert_same(model.to(device)(x.to(device), src_key_padding_mask=padding.to(device)), theirs)


def test_the_cpu_is_counted_warns_once_and_can_be_forbidden(device, monkeypatch):
    x = torch.eye(3) * 2
    with pytest.raises(NotImplementedError, match="cannot run linalg_inv_ex.*GEMCUT_FALLBACK=error"):
        torch.linalg.inv(x.to(device))
    monkeypatch.setenv("GEMCUT_FALLBACK", "never")
    with pytest.raises(ValueError, match='GEMCUT_FALLBACK must be "warn" or "error"'):
        torch.linalg.inv(x.to(device))
    monkeypatch.delenv("GEMCUT_FALLBACK")
    monkeypatch.setattr("gemcut._device.on_cpu._warned", set())
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        inverses = [torch.linalg.inv(x.to(device)) for _ in range(2)]
    assert_same(inverses, [x / 4] * 2)
    assert inverses[0].device == device and ["runs on the CPU" in str(warning.message) for warning in warned] == [True]
    assert gemcut.fallbacks(reset=True) == {"linalg_inv_ex.inverse": 2} and not gemcut.fallbacks()


def test_an_invalid_call_raises_pytorchs_error_and_is_no_fallback(device):
    with pytest.raises(RuntimeError, match="mat1 and mat2 shapes cannot be multiplied"):
        torch.ones(2, 3, device=device) @ torch.ones(2, 3, device=device)
    with pytest.raises(IndexError, match="Dimension out of range"):
        torch.ones(2, device=device).flip(3)


def test_out_is_resized_and_converted_on_the_device(device):
    x = torch.arange(6.0, device=device).view(2, 3)
    assert torch.add(x, 1, out=torch.empty(0, dtype=torch.float16, device=device)).tolist() == [[1, 2, 3], [4, 5, 6]]
    values, indices = torch.max(x, 1, out=(x.new_empty(0), x.new_empty(0, dtype=torch.int64)))
    assert (values.tolist(), indices.tolist()) == ([2, 5], [2, 2])


@on("kunlunxin:0")
def test_a_dtype_that_the_device_lacks_is_computed_on_the_cpu(device, may_fall_back):
    x = torch.tensor([1 + 2**-40, 2], dtype=torch.float64).to(device)
    x[:1].mul_(2)
    assert (x - 2).tolist() == [2**-39, 0] and x.float().tolist() == [2, 2]


@pytest.mark.parametrize("kind", ["convolution", "LSTM", "GRU"])
def test_convolution_and_recurrent_layers_train(device, kind):
    layers = [torch.nn.Conv1d(4, 3, 2), torch.nn.BatchNorm1d(3), torch.nn.ConvTranspose1d(3, 2, 2)]
    model = torch.nn.Sequential(*layers) if kind == "convolution" else getattr(torch.nn, kind)(5, 3)
    x, start = torch.randn(2, 4, 5), {name: value.clone() for name, value in model.state_dict().items()}

    def step(place):
        model.load_state_dict(start)
        model.zero_grad()
        result = model.to(place)(x.to(place))[0]
        result.square().sum().backward()
        return [
            value.detach().cpu().clone() for value in (result, *model.buffers(), *(p.grad for p in model.parameters()))
        ]

    assert_same(step(device), step("cpu"), rtol=1e-4, atol=1e-5)
