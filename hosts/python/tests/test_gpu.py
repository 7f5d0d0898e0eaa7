"""What only a GPU has: PyTorch's random stream, streams, graphs and its allocator."""

import gemcut
import pytest
import torch
from conftest import needs_gpu, output_of, served, start_python

pytestmark = needs_gpu
on_nvidia = pytest.mark.skipif(torch.version.hip is not None, reason="on ROCm, random ops are left to PyTorch")


def bits(tensors):
    return [tensor.contiguous().flatten().view(torch.uint8).cpu() for tensor in tensors]


def assert_same_bits(ours, theirs):
    assert all(torch.equal(a, b) for a, b in zip(bits(ours), bits(theirs), strict=True))


@on_nvidia
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_normals_are_bit_identical(dtype):
    sizes = [(), (1,), (255,), (257,), (8, 64), (1000, 271), (1 << 20,), (3_000_001,), (1 << 26,)]

    def script():
        torch.manual_seed(2**63 + 7)
        private = torch.Generator("cuda").manual_seed(3)
        for size in sizes:
            yield torch.randn(size, dtype=dtype, device="cuda")
            yield torch.rand(3, device="cuda")
            yield torch.randn(size, dtype=dtype, device="cuda:0", generator=private)
        yield torch.zeros(33, 65, dtype=dtype, device="cuda").T.normal_(-3.5, 0.02)
        yield torch.zeros(1001, dtype=dtype, device="cuda")[1:].normal_(1, 0)
        yield torch.zeros(1000, dtype=dtype, device="cuda")[::2].normal_()
        yield torch.randn(5, dtype=torch.float64, device="cuda")
        yield from (private.get_state(), torch.cuda.get_rng_state())

    theirs = list(script())
    with gemcut.use():
        assert_same_bits(list(script()), theirs)
    assert [served(name) for name in ("randn", "randn.generator", "normal_")] == [len(sizes), len(sizes), 2]
    with gemcut.use(), gemcut.verify() as report:
        assert_same_bits(list(script()), theirs)
    assert report.ok, report


@on_nvidia
def test_a_private_generator_leaves_the_global_one_alone():
    gemcut.enable()
    draws = []
    for seed in (1, 2):
        torch.manual_seed(seed)
        state = torch.cuda.get_rng_state()
        draws.append(torch.randn(9, device="cuda", generator=torch.Generator("cuda").manual_seed(5)))
        assert torch.equal(state, torch.cuda.get_rng_state())
    assert torch.equal(*draws) and served("randn.generator") == 2


@on_nvidia
def test_a_graph_replays_the_random_stream():
    def draws(draw):
        torch.manual_seed(1)
        first, second = draw(), draw()
        torch.manual_seed(2)
        return [first, second, draw()]

    eager, graph = draws(lambda: torch.randn(4, device="cuda")), torch.cuda.CUDAGraph()
    with gemcut.use(), torch.cuda.graph(graph):
        captured = torch.randn(4, device="cuda")
    assert_same_bits(draws(lambda: graph.replay() or captured.clone()), eager)
    assert served("randn") == 1


def test_a_graph_captures_kernels_that_are_compiled_during_capture():
    x, graph = torch.rand(3, 100_000, device="cuda"), torch.cuda.CUDAGraph()

    def work():
        return torch.cdist(x, x, 7).select_scatter(x[:, 0], 1, 2)

    with gemcut.use(), torch.cuda.graph(graph):
        captured = work()
    for _ in range(2):
        x.uniform_()
        graph.replay()
        torch.testing.assert_close(captured, work(), rtol=1e-4, atol=0)
    assert served("_cdist_forward") == served("select_scatter") == 1


def test_work_is_queued_on_the_current_stream():
    gemcut.enable()
    x = torch.zeros(64, 8, device="cuda")
    origin, side = x.clone(), torch.cuda.Stream()
    torch.cdist(x, origin, 1), x.add(1)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(200_000_000)
        distances = torch.cdist(x.add_(1), origin, 1)
        assert not side.query()
    side.synchronize()
    assert distances.eq(8).all() and served("_cdist_forward") == 2


def test_out_of_memory_is_pytorchs_own_error_and_does_no_harm():
    gemcut.enable()
    x = torch.rand(1 << 20, 1, device="cuda")
    with pytest.raises(torch.OutOfMemoryError):
        torch.cdist(x, x, 1)
    assert torch.cdist(x[:5], x[:5], 1).diagonal().count_nonzero() == 0
    assert gemcut.stats()["_cdist_forward"] == {"served": 1, "declined": 0}


def test_the_backward_pass_needs_little_memory():
    gemcut.enable()
    x1, x2 = (torch.rand(1024, 1024, device="cuda", requires_grad=True) for _ in range(2))
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    torch.cdist(x1, x2, 1).sum().backward()
    assert torch.cuda.max_memory_allocated() - before < 64 << 20 and served("_cdist_backward") == 2


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_tensor_on_another_device_runs_there():
    gemcut.enable()
    x = torch.ones(2, 4, device="cuda:1")
    distances = torch.cdist(x, 0 * x, 1)
    assert distances.device == x.device and distances.eq(4).all() and torch.cuda.current_device() == 0


def test_a_mistyped_device_is_pytorchs_error_and_leaves_the_others_on():
    gemcut.enable()
    with pytest.raises(torch.AcceleratorError, match="invalid device ordinal"):
        torch.zeros(3, device=f"cuda:{torch.cuda.device_count() + 6}")
    assert torch.zeros(3, device="cuda").tolist() == [0, 0, 0]
    assert gemcut.stats()["zeros"] == {"served": 1, "declined": 1}


@on_nvidia
def test_a_device_fault_is_pytorchs_own_error():
    script = """
import gemcut, time, torch
gemcut.enable()
x, index = torch.ones(4, device='cuda'), torch.tensor([9], device='cuda')
x.neg_(), x[index]
try:
    for _ in range(100):
        time.sleep(0.05)
        x.neg_()
except torch.AcceleratorError as error: print('raised', error.error_code)
"""
    assert "raised 710" in output_of(start_python(script))


@on_nvidia
def test_a_result_may_be_dropped_during_a_capture():
    x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
    result = gemcut.ops.neg(x)
    with torch.cuda.graph(graph):
        captured = x + 1
        del result
        captured += 1
    graph.replay()
    assert captured.tolist() == [3] * 4


@pytest.mark.parametrize("data", ["spread", "clustered", "outlier"])
@pytest.mark.parametrize("weights", ["dense", "nearest"])
def test_the_gradient_on_tensor_cores_keeps_its_bound(data, weights):
    x1, x2 = (100 + torch.randn(rows, 520, device="cuda") for rows in (700, 900))
    if data == "clustered":
        x2[:100] = x1[:100] + 1e-3 * torch.randn(100, 520, device="cuda")
    if data == "outlier":
        x2[5] *= 1e7
    in_f64 = [x.double().requires_grad_() for x in (x1, x2)]
    distances = torch.cdist(*in_f64, compute_mode="donot_use_mm_for_euclid_dist")
    grad = torch.randn_like(distances) if weights == "dense" else (distances == distances.amin(1, True)).double()
    with gemcut.use():
        ours = torch.autograd.grad(torch.cdist(x1.requires_grad_(), x2.requires_grad_()), (x1, x2), grad.float())
    assert gemcut.stats()["_cdist_backward"]["served"] == 2
    for own, true, summed in zip(ours, torch.autograd.grad(distances, in_f64, grad), (1, 0), strict=True):
        assert ((own - true).norm(dim=1) <= 1e-5 * grad.abs().sum(summed)).all()


@on_nvidia
@pytest.mark.parametrize("rows", [600, 6000])
def test_by_default_a_repeated_index_is_not_summed_in_bf16(rows):
    table = torch.zeros(4, 2, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    index = torch.zeros(rows, dtype=torch.int64, device="cuda")
    with gemcut.use():
        for taken in (table.index_select(0, index), table[index], table.gather(0, index[:, None])):
            assert torch.autograd.grad(taken.sum(), table)[0][0, 0] == torch.tensor(rows).bfloat16()


def test_the_gradient_of_padded_average_pooling_with_channels_last_is_the_cpus():
    def gradient(x):
        return torch.autograd.grad(torch.nn.functional.avg_pool2d(x.requires_grad_(), 3, 2, 1).square().sum(), x)[0]

    x = torch.randn(2, 8, 9, 9)
    with gemcut.use(include="all"):
        ours = gradient(x.to("cuda", memory_format=torch.channels_last))
    torch.testing.assert_close(ours.cpu(), gradient(x))
    assert served("avg_pool2d_backward") == 1
