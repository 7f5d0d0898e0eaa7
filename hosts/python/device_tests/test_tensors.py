"""Views, copies, storage and saving."""

import copy
import io
import itertools
import pickle

import gemcut
import pytest
import safetensors.torch
import torch
from conftest import assert_same, on

VIEWS = {
    "view": lambda x: x.view(6, 4),
    "reshape": lambda x: x.reshape(-1)[3::5],
    "slice": lambda x: x[1:, ::2, 1:3],
    "select": lambda x: x[:, 1],
    "permute": lambda x: x.permute(2, 0, 1),
    "diagonal": lambda x: x.diagonal(0, 1, 2),
    "unfold": lambda x: x.unfold(2, 1, 2),
    "as_strided": lambda x: x.as_strided((2, 2), (7, 2), 3),
    "split": lambda x: x.split([1, 3], 2)[1],
    "as_real": lambda x: torch.view_as_real(torch.view_as_complex(x.view(12, 2))[::3]),
    "imag": lambda x: torch.view_as_complex(x.view(12, 2)).imag,
    "dtype": lambda x: x.view(torch.int32)[0],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_writes_to_a_view_reach_its_base(device, view):
    def written(x):
        view(x).add_(100)
        view(x)[0].copy_(torch.full_like(view(x)[0], 7, device="cpu"))
        return x

    assert_same(written(torch.arange(24.0, device=device).view(2, 3, 4)), written(torch.arange(24.0).view(2, 3, 4)))


def arrangements(x):
    yield x.clone()
    yield x.t().contiguous().t()
    yield x.new_zeros(x.shape[0], 20_000 * x.shape[1])[:, 1::20_000].copy_(x)


@on("kunlunxin:0", "tsingmicro:0")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex128, torch.int64, torch.float8_e4m3fn])
def test_any_dtype_is_copied_between_any_layouts_and_devices(device, dtype):
    values = torch.arange(6.0).view(2, 3).to(dtype)

    def placed(x, place):
        storage = x.untyped_storage().to(device=torch.device(place))
        return torch.empty(0, dtype=dtype, device=place).set_(storage, x.storage_offset(), x.shape, x.stride())

    def bytes_of(x):
        return torch.empty(0, dtype=torch.uint8).set_(x.untyped_storage().cpu())

    for source, target in [("cpu", device), (device, "cpu"), (device, device), (device, gemcut.device("sim:1"))]:
        for x, y in itertools.product(arrangements(values), arrangements(torch.zeros_like(values))):
            copied = placed(y, target).copy_(placed(x, source))
            assert torch.equal(bytes_of(copied), bytes_of(y.copy_(x)))
            assert copied.cpu().tolist() == values.tolist()


def test_copies_convert_broadcast_and_check(device):
    x = torch.zeros(2, 3, device=device)
    assert x.copy_(torch.tensor([1, 2, 3], dtype=torch.float64)).to("cpu", torch.int16).tolist() == [[1, 2, 3]] * 2
    line = torch.arange(8.0, device=device)
    line[::2] = line[1::2]
    assert line.tolist() == [1, 1, 3, 3, 5, 5, 7, 7]
    with pytest.raises(RuntimeError, match="cannot be copied into one of sizes"):
        x.copy_(torch.ones(4))
    with pytest.raises(RuntimeError, match="single memory location"):
        line[1:].copy_(line[:-1])
    x.untyped_storage().resize_(4)
    with pytest.raises(RuntimeError, match="larger than its storage"):
        x.cpu()


def test_conjugated_and_negated_views_keep_their_meaning(device, may_fall_back):
    z = torch.randn(5, dtype=torch.complex64)
    there = z.to(device)
    assert_same([there.conj().cpu(), z.conj().to(device), there.conj().imag + 1], [z.conj(), z.conj(), 1 - z.imag])
    there.conj().copy_(z)
    assert_same(there, z.conj())
    assert there.conj()[0].item() == z[0].item()


def test_storage_grows_and_keeps_its_values(device):
    x = torch.arange(3.0, device=device).resize_(1000)
    assert x[:3].tolist() == [0, 1, 2]
    y = torch.empty(0, device=device).set_(x.untyped_storage(), 1, (5000,))
    assert y[:2].tolist() == [1, 2] and x.untyped_storage().nbytes() == 4 * 5001
    assert not y.is_set_to(x) and y.set_(x).is_set_to(x) and y.set_().shape == (0,)


def test_items_and_printing(device):
    x = torch.tensor([[1.5, -2e-3], [float("nan"), 4e5]])
    assert x.to(device)[0, 0].item() == 1.5 and bool(torch.ones(1, device=device))
    for values in (x, torch.arange(2000), torch.tensor(True)):
        shown = "".join(repr(values.to(device)).split())
        assert shown == "".join(repr(values).split())[:-1] + f",device='{device}')"


def test_a_module_keeps_its_parameters_when_it_moves(device):
    model = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.Linear(3, 5))
    weight = model[1].weight = model[0].weight
    model.to(device)
    assert model[0].weight is weight is model[1].weight and weight.device == device and weight.is_gemcut
    assert model.cpu()[1].weight is weight and weight.is_cpu


def test_saving_and_loading(device, tmp_path):
    x = torch.randn(3, 4)
    there, other = x.to(device), gemcut.device("sim:1")
    torch.save({"whole": there, "part": there[1:].t()}, saved := io.BytesIO())
    for location, place in [(None, device), ("cpu", torch.device("cpu")), (other, other)]:
        loaded = torch.load(io.BytesIO(saved.getvalue()), map_location=location)
        assert_same(loaded, {"whole": x, "part": x[1:].t()})
        assert loaded["part"].device == place and torch._C._is_alias_of(loaded["part"], loaded["whole"])
    for twin in (copy.deepcopy(there), pickle.loads(pickle.dumps(there))):
        assert twin.device == device and twin.data_ptr() != there.data_ptr() and torch.equal(twin, there)
    safetensors.torch.save_file({"x": there}, tmp_path / "x.safetensors")
    assert torch.equal(safetensors.torch.load_file(tmp_path / "x.safetensors", device.index)["x"], there)


def test_wrong_devices_get_clear_errors(device):
    x = torch.ones(2, device=device)
    for other in (torch.ones(2), torch.ones(2, device=gemcut.device("sim:0")), x[0].to(gemcut.device("sim:0"))):
        with pytest.raises(RuntimeError, match=f"same device.*{device}"):
            x + other
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2)[x.long()]
    assert (x + torch.tensor(2.0, dtype=torch.float64)).tolist() == [3, 3] and x[torch.tensor([1])].tolist() == [1]
    for use in (x.to, lambda at: torch.ones(1, device=at), torch.gemcut.set_device, torch.Stream, torch.Generator):
        with pytest.raises(RuntimeError, match="no device gemcut:50; gemcut:0 is "):
            use("gemcut:50")
    with pytest.raises(ValueError, match="no device .*acme.*plugins were looked for in"):
        gemcut.device("acme:0")
    with pytest.raises(ValueError, match="that backend has sim:0, sim:1"):
        gemcut.device("sim:7")
