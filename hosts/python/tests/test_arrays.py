"""`gemcut.ops` on DLPack arrays, and the command in the wheel."""

import ctypes
import json
import subprocess
import sys
import threading
import time
import tracemalloc

import gemcut
import numpy as np
import pytest
import torch
from conftest import needs_gpu, output_of, start_python
from plugins import plain_plugin


def test_it_works_without_torch():
    script = """
import sys; sys.modules['torch'] = None
import gemcut, numpy
print(gemcut.ops.cdist(numpy.ones((1, 4)), numpy.zeros((1, 4)), p=1), 'randn' in gemcut.registered_ops())
try: gemcut.enable()
except ImportError as error: print(error)
"""
    assert (
        output_of(start_python(script)) == "[[4.]] True\nthis needs PyTorch 2.10 or later; without it, use gemcut.ops\n"
    )


@pytest.mark.parametrize("device", [None, "sim:1"])
def test_any_strides_and_read_only_arrays(device):
    x = np.random.default_rng(0).normal(size=(6, 8))
    a, b = x[::-1, ::2], np.broadcast_to(x.T[:5, :4], (2, 5, 4))
    distances = gemcut.ops.cdist(a, b, p=1, device=device)
    assert isinstance(distances, np.ndarray) and distances.flags.writeable
    signed = a[:, None] - b[:, None]
    np.testing.assert_allclose(distances, np.abs(signed).sum(-1))
    first, second = gemcut.ops.cdist_backward(np.ones_like(distances), a, b, 1, distances, device=device)
    np.testing.assert_array_equal(first, np.sign(signed).sum((0, 2)))
    np.testing.assert_array_equal(second, -np.sign(signed).sum(1))
    assert gemcut.ops.select_scatter(np.arange(3), np.float32(7.9), 0, -1, device=device).tolist() == [0, 1, 7]


def test_nothing_is_copied_or_kept():
    vast = np.broadcast_to(np.float32(1), (1, 1 << 26))
    references = sys.getrefcount(vast)
    tracemalloc.start()
    assert gemcut.ops.cdist(vast, vast).item() == 0
    assert tracemalloc.get_traced_memory()[1] < 1 << 20 and sys.getrefcount(vast) == references
    tracemalloc.stop()


def test_the_gil_is_released():
    x, ticks, spans = np.random.default_rng(0).normal(size=(400, 100)), [], []

    def work():
        spans.append(time.perf_counter())
        gemcut.ops.cdist(x, x, p=2.7)
        spans.append(time.perf_counter())

    worker = threading.Thread(target=work)
    worker.start()
    while worker.is_alive():
        ticks.append(time.perf_counter())
    third = (spans[1] - spans[0]) / 3
    assert any(spans[0] + third < tick < spans[1] - third for tick in ticks)


def test_a_result_is_of_the_inputs_library(device):
    x = torch.nn.Parameter(torch.rand(3, 2, dtype=torch.bfloat16, device=device), requires_grad=False)
    result = gemcut.ops.cdist(x, x)
    assert result.device == x.device
    torch.testing.assert_close(result, torch.cdist(x.float(), x.float()).bfloat16())


def test_a_lazily_negated_tensor_is_read_rightly():
    x = torch.tensor([[1j]]).conj().imag
    assert gemcut.ops.cdist(x, torch.ones(1, 1)).item() == 2


def field(capsule, offset, kind):
    """A field of the DLManagedTensorVersioned in `capsule`."""
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return kind.from_address(
        pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned") + offset
    )


DELETER, FLAGS, DATA = (16, ctypes.c_void_p), (24, ctypes.c_uint64), (32, ctypes.c_void_p)


@pytest.mark.parametrize("device", ["cpu", "sim:0"])
def test_a_result_is_copied_on_request(device):
    result = gemcut.ops.randn(5, dtype="bf16", device=device)
    shared, copied = torch.from_dlpack(result), torch.from_dlpack(result.__dlpack__(copy=True))
    assert torch.equal(shared, copied) and shared.data_ptr() != copied.data_ptr()
    capsules = [result.__dlpack__(max_version=(1, 0), dl_device=(1, 0), copy=copy) for copy in (None, False, True)]
    assert [field(capsule, *FLAGS).value for capsule in capsules] == [0, 0, 2]
    with pytest.raises(BufferError, match="cannot be copied"):
        result.__dlpack__(dl_device=(8, 0))


def test_host_arrays_are_copied_to_a_device_with_its_own_memory(tmp_path):
    device = plain_plugin(tmp_path, "apart", edits=[("GEMCUT_SHARES_HOST_MEMORY", "0")])["cpu"]
    points = np.array([[0, 0], [3, 4]], np.float32)
    distances = gemcut.ops.cdist(points, points[::-1], p=1, device=device)
    assert isinstance(distances, np.ndarray) and distances.tolist() == [[7, 0], [0, 7]]


@needs_gpu
def test_a_result_on_a_gpu_is_copied_to_the_cpu():
    result = gemcut.ops.randn(5, device="amd" if torch.version.hip else "nvidia")
    shared, copied = torch.from_dlpack(result), torch.from_dlpack(result.__dlpack__(copy=True))
    assert torch.equal(shared, copied) and shared.data_ptr() != copied.data_ptr()
    assert np.from_dlpack(result, device="cpu").tolist() == shared.tolist()
    with pytest.raises(BufferError, match="forbids a copy"):
        result.__dlpack__(dl_device=(1, 0), copy=False)


def test_an_empty_result_has_no_data(device):
    capsule = gemcut.ops.randn((3, 0), dtype="bf16").__dlpack__(max_version=(1, 0))
    assert field(capsule, *DATA).value is None
    assert gemcut.ops.neg(np.ones((3, 0))).shape == gemcut.ops.neg(torch.ones(3, 0, device=device)).shape == (3, 0)


def test_an_array_may_have_no_deleter():
    result = gemcut.ops.randn(3, dtype="bf16")

    class Static:
        __dlpack_device__ = result.__dlpack_device__

        def __dlpack__(self, **options):
            capsule = result.__dlpack__(**options)
            field(capsule, *DELETER).value = None
            return capsule

    assert torch.equal(torch.from_dlpack(gemcut.ops.neg(Static())), -torch.from_dlpack(result))


def test_randn():
    values = gemcut.ops.randn((2, 4), seed=5, dtype=np.float64)
    np.testing.assert_allclose(gemcut.ops.randn(4, seed=5, offset=1), values[1], atol=1e-5)
    assert torch.from_dlpack(gemcut.ops.randn([3], seed=5, dtype=torch.bfloat16)).dtype == torch.bfloat16
    assert (gemcut.ops.randn(4) != gemcut.ops.randn(4)).all()


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: gemcut.ops.cdist(x, [[1.0]]), TypeError, "`x2` must be a NumPy or other DLPack array, got list"),
        (lambda x: gemcut.ops.cdist(x.astype(complex), x), TypeError, "`x1` must be f64, f32"),
        (lambda x: gemcut.ops.cdist(x, x, p="two"), TypeError, "`p` must be a number"),
        (lambda x: gemcut.ops.cdist(x, x.T), ValueError, "`x2` must have 3 features"),
        (lambda x: gemcut.ops.cdist(x, x, device="sin"), ValueError, 'did you mean "sim"'),
        (lambda x: gemcut.ops.randn([1 << 44]), MemoryError, "out of memory"),
        (lambda x: gemcut.ops.randn(3, seed=-1), TypeError, "a seed and an offset"),
    ],
)
def test_bad_input(call, kind, message):
    with pytest.raises(kind, match=message):
        call(np.ones((2, 3)))


def test_the_command_and_its_worker_processes():
    command = [sys.executable, "-m", "gemcut", "conform", "--quick", "--device", "cpu", "--json"]
    assert json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["passed"]
    assert subprocess.run([*command, "--op", "nope"], capture_output=True).returncode == 2
