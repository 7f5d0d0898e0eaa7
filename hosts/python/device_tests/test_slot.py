"""PyTorch's one slot for an outside device, each time in a new process."""

from conftest import PLUGINS, ROOT, run_python

REFUSAL = """
def refusal():
    try:
        gemcut.device("cpu")
    except RuntimeError as error:
        return str(error)
"""


def test_only_gemcut_device_takes_the_slot_and_it_says_why_it_cannot():
    run_python(f"""
import gemcut, torch
from unittest import mock
{REFUSAL}
gemcut.enable()
with mock.patch("torch.cuda.is_initialized", return_value=True):
    assert "CUDA tensors are in use" in refusal()
torch.ones(1, requires_grad=True).sum().backward()
assert "came too late" in refusal()
assert torch._C._get_privateuse1_backend_name() == "privateuseone" and not hasattr(torch, "gemcut")
torch.utils.rename_privateuse1_backend("npu")
assert "the library behind 'npu' has it" in refusal()
""")


def test_a_seed_may_come_first_and_a_plugin_after_a_backward_pass():
    code = f"""
import gemcut, torch
torch.manual_seed(3)
first = gemcut.device("sim:1")
x = torch.rand(4, device="gemcut", requires_grad=True)
x.sum().backward()
gemcut.load_plugin({str(PLUGINS[0])!r})
y = torch.rand(4, device=gemcut.device("kunlunxin:0"), requires_grad=True)
y.sum().backward()
assert x.device == first == gemcut.device("sim:1") and y.grad.tolist() == [1] * 4
assert x.tolist() == y.tolist() == gemcut.ops.rand(4, seed=3).tolist()
"""
    run_python(code, GEMCUT_PLUGIN_PATH="")


def test_a_plugin_of_one_op_is_a_device_and_enable_serves_a_port_that_it_shares(tmp_path, may_fall_back):
    plugin = f"""
import pathlib, sys, gemcut, torch
sys.path.insert(0, "{ROOT}/hosts/python/tests")
import plugins
edit = '.architecture = "plain1",', '.architecture = "plain1", .dispatch_key = "PrivateUse1",'
plugins.plain_plugin(pathlib.Path("{tmp_path}"), "plain", edits=[edit])
x = torch.tensor([[0.0, 0], [3, 4]])
"""
    run_python(f"""{plugin}
x = x.to(gemcut.device("plain:0"))
assert torch.cdist(x, x, 1).tolist() == [[0, 7], [7, 0]] and not gemcut.fallbacks()
assert (x.t().contiguous() + 1).tolist() == [[1, 4], [1, 5]] and gemcut.fallbacks() == {{"copy_": 1, "add.out": 1}}
""")
    # Our own storage and streams, under another name and with none of our ops, stand for a vendor's port.
    run_python(f"""{plugin}
import ctypes, types
from gemcut import _device, _native
index, names = _native.number_devices("cpu")
torch.utils.rename_privateuse1_backend("acme")
torch._register_device_module("acme", types.ModuleType("acme"))
(library := torch.library.Library("_", "IMPL")).fallback(lambda op, *args: "the port's", "PrivateUse1")
take_slot = _device._load()[1].gemcut_take_slot
assert not take_slot(_native.device_functions(), index, len(names), ctypes.byref(ctypes.c_void_p()))
x = x.to("acme")
with gemcut.use("cdist"):
    assert index == 0 and torch.cdist(x, x, 1).cpu().tolist() == [[0, 7], [7, 0]]
assert gemcut.stats()["_cdist_forward"] == {{"served": 1, "declined": 0}}
""")
