"""PyTorch's one slot for an outside device, each time in a new process."""

from conftest import PLUGINS, run_python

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
