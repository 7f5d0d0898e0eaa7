"""Gemcut works in the CUDA context that PyTorch is in, and leaves a thread as PyTorch's own kernels would."""

import contextlib
import ctypes
from concurrent.futures import ThreadPoolExecutor

import gemcut
import pytest
import torch
from conftest import needs_gpu, output_of, served, start_python

pytestmark = [needs_gpu, pytest.mark.skipif(torch.version.hip is not None, reason="contexts are CUDA's")]


def current_context():
    context = ctypes.c_void_p()
    assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)) == 0
    return context.value


def in_a_new_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


@pytest.fixture(scope="module")
def green():
    torch.zeros(1, device="cuda")
    try:
        return torch.cuda.GreenContext.create(16, 0)
    except (AttributeError, RuntimeError) as error:
        pytest.skip(f"no green contexts: {error}")


@contextlib.contextmanager
def inside(green):
    torch.cuda.synchronize()
    green.set_context()
    try:
        yield
    finally:
        green.pop_context()
        torch.cuda.synchronize()


def test_work_in_a_green_context_waits_for_pytorchs(green):
    x, origin = torch.zeros(64, 8, device="cuda"), torch.zeros(64, 8, device="cuda")
    gemcut.enable(include="_cdist_forward")
    with inside(green):
        context = current_context()
        # The first turn loads each kernel, which may wait for the GPU and so hide a race.
        for value in (1, 2, 3):
            torch.cuda._sleep(200_000_000)
            distances = torch.cdist(x.fill_(value), origin, 1)
            assert distances.eq(8 * value).all()
        assert current_context() == context
    assert served("_cdist_forward") == 3


@pytest.mark.parametrize(("rows", "first"), [(2048, "green"), (512, "primary")])
def test_a_kernel_runs_in_either_context_whichever_loaded_it(green, rows, first):
    x = torch.randn(rows, 520, device="cuda")

    def work(context):
        # Tensor cores with dynamic shared memory, cuBLASLt, and a portable kernel.
        with inside(green) if context == "green" else contextlib.nullcontext():
            return [torch.cdist(x, x + 1), x @ x.T, x.softmax(1)]

    expected = work("primary")
    with gemcut.use(include="all"):
        for context in (first, "green", "primary"):
            torch.testing.assert_close(work(context), expected, rtol=1e-3, atol=1e-3)
    assert served("mm") == served("_softmax") == 3


def test_a_green_contexts_stream_works_from_the_primary_context(green):
    if not hasattr(green, "Stream"):
        pytest.skip("this PyTorch has no streams in green contexts")
    x, stream = torch.zeros(64, 8, device="cuda"), green.Stream()
    origin = x.clone()
    torch.cuda.synchronize()
    gemcut.enable(include="_cdist_forward")
    with stream:
        for value in (1, 2):
            torch.cuda._sleep(200_000_000)
            assert torch.cdist(x.fill_(value), origin, 1).eq(8 * value).all()
    assert served("_cdist_forward") == 2


def test_a_new_thread_is_left_with_the_primary_context():
    gemcut.enable()
    x = torch.rand(64, 8, device="cuda")
    # With the output's block cached, the allocator makes no CUDA call that would bind a context.
    torch.cdist(x, x, 1)

    def work():
        torch.cdist(x, x, 1)
        return current_context()

    assert in_a_new_thread(work) == current_context() and served("_cdist_forward") == 2


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_new_thread_keeps_its_device():
    gemcut.enable()
    x = torch.rand(64, 8, device="cuda:1")

    def work():
        torch.cdist(x, x, 1)
        return torch.cuda.current_device()

    assert in_a_new_thread(work) == 0 and served("_cdist_forward") == 1


@pytest.mark.parametrize("library_call", ["x @ x", "torch.fft.rfft(x).real"])
def test_a_backward_pass_that_starts_in_gemcut_does_not_warn(library_call):
    # The autograd thread starts once, and PyTorch warns once, so each case needs a process.
    script = f"""
import gemcut, torch
gemcut.enable(include="_softmax_backward_data")
x = torch.rand(64, 64, device="cuda", requires_grad=True)
y = ({library_call}).softmax(1)
y.backward(torch.rand_like(y))
assert gemcut.stats()["_softmax_backward_data"]["served"] == 1
"""
    assert "context" not in output_of(start_python(script))
