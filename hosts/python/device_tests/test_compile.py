"""`torch.compile(backend="gemcut")` gives eager's results, and keeps its promises about memory."""

import gc
import os
from copy import deepcopy

import gemcut
import pytest
import random_graphs
import torch
from conftest import CHOSEN, assert_same, on, run_python
from gemcut import _native
from gemcut._graph import calls
from gemcut._graph.sizes import Placed
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

# More than CI has time for can be asked for.
SEEDS = int(os.environ.get("GEMCUT_TEST_GRAPHS", 8))
pytestmark = [pytest.mark.usefixtures("no_graph_yet"), pytest.mark.filterwarnings("ignore:Tensor.mT")]
fuses_rows = pytest.mark.skipif(CHOSEN in ("cpu", "tsingmicro:0"), reason="the device has no compiler")


def compiled(function, **options):
    return torch.compile(function, backend="gemcut", fullgraph=True, **options)


def explained(function, *args):
    """The last graph, once the result has been checked."""
    with gemcut.explain() as explanation:
        assert_same(compiled(function)(*args), function(*args))
    return explanation.graphs[-1]


@pytest.mark.parametrize("seed", range(SEEDS))
@on("sim:0", "tsingmicro:0")
def test_a_random_program_that_writes_in_place(device, seed, may_fall_back):
    source, function = random_graphs.program(seed, 24)

    def outcome(run, place, aliased):
        inputs = random_graphs.inputs(seed, place, aliased)
        return [*run(*inputs), *inputs]

    for aliased in (seed % 4 == 0, seed % 4 != 0):
        ours, theirs = outcome(compiled(function), device, aliased), outcome(function, "cpu", aliased)
        assert_same(ours, theirs, rtol=1e-4, atol=1e-4, msg=lambda text: f"{text}\n{source}")


@pytest.mark.parametrize("seed", range(1000, 1000 + SEEDS // 2))
@on("sim:1")
def test_a_random_programs_gradients(device, seed, may_fall_back):
    source, function = random_graphs.program(seed, 24, writes=False)

    def outcome(run, place):
        inputs = [x.requires_grad_() for x in random_graphs.inputs(seed, place, seed % 2)]
        results = run(*inputs)
        return *results, *torch.autograd.grad(sum(x.sin().sum() for x in (*results, *inputs)), inputs)

    theirs = outcome(function, "cpu")
    for place in (device, "cpu"):
        ours = outcome(compiled(function, dynamic=seed % 4 == 0), place)
        assert_same(ours, theirs, rtol=2e-4, atol=2e-4, msg=lambda text: f"{text}\n{source}")


@fuses_rows
def test_a_rotation_a_norm_and_a_gated_layer_are_one_call_each(device):
    def rotate(x, cos, sin):
        first, second = (heads := x.view(2, 3, 4, 8).transpose(1, 2)).chunk(2, -1)
        return heads * cos + torch.cat([-second, first], -1) * sin

    def norm(x, residual, weight):
        return (total := x + residual), weight * total * torch.rsqrt(total.pow(2).mean(-1, keepdim=True) + 1e-6)

    def gated(x, gate, up):
        return functional.silu(functional.linear(x, gate)) * functional.linear(x, up)

    def attend(scores, mask):
        return (scores * 0.3 + mask).softmax(-1).half()

    for function, shapes in [
        (rotate, [(2, 3, 32), (3, 8), (3, 8)]),
        (norm, [(5, 64), (5, 64), (64,)]),
        (gated, [(1, 16), (24, 16), (24, 16)]),
        (attend, [(2, 5, 7), (5, 7)]),
    ]:
        graph = explained(function, *(torch.randn(shape, device=device) for shape in shapes))
        assert sum(graph.calls.values()) == 1 and not graph.left, graph


def test_each_result_in_a_fused_chain_is_rounded_as_in_eager(device):
    def chain(x, y):
        return ((x * y + 0.1) * torch.full_like(x, 0.3).float() - y).to(torch.int8) * 50 + (x > y)

    x, y = (torch.randn(2, 200) * 9).bfloat16().to(device)
    assert torch.equal(compiled(chain)(x, y), chain(x, y))


def test_a_channels_last_network_is_never_transposed_and_its_statistics_share_a_launch(device):
    def outcome(run, place):
        copy = deepcopy(model).to(place, memory_format=torch.channels_last)
        y = run(copy)(x.to(place))
        return y, *torch.autograd.grad(y.square().sum(), list(copy.parameters())), *copy.buffers()

    layers = torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.ReLU(), torch.nn.Conv2d(4, 6, 1)
    model = torch.nn.Sequential(*layers, torch.nn.AdaptiveAvgPool2d(1))
    x = torch.randn(2, 3, 6, 6).contiguous(memory_format=torch.channels_last)
    with gemcut.explain() as explanation:
        ours = outcome(compiled, device)
    theirs = outcome(lambda model: model, "cpu")
    assert_same(ours, theirs, rtol=1e-4, atol=1e-4)
    assert ours[1].stride() == theirs[1].stride() and "aten.copy_" not in str(explanation)


@fuses_rows
@pytest.mark.parametrize("training", [False, True])
def test_batch_norms_take_their_relu_and_their_residual(device, training):
    def block(x, norms):
        y = norms[0](x).relu()
        y = (norms[1](y) + norms[2](x)).relu()
        return torch.add(norms[3](y), y, alpha=2).relu(), (norms[4](x) + x[:1]).relu()

    def outcome(run):
        norms = [torch.nn.BatchNorm2d(4, device=device).train(training).requires_grad_(False) for _ in range(5)]
        return *run(block)(x, norms), *(norm.running_var for norm in norms)

    x = torch.randn(2, 4, 3, 3, device=device)
    with gemcut.explain() as explanation:
        assert_same(outcome(compiled), outcome(lambda function: function))
    calls = explanation.graphs[0].calls
    assert [calls[parts] for parts in [("batch_norm", "relu"), ("batch_norm", "add", "relu"), ("batch_norm",)]] == [
        1,
        1,
        3,
    ]


@fuses_rows
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_the_gradient_of_cross_entropy_is_one_call(device, reduction):
    def gradient(run):
        loss = run(functional.cross_entropy)(scores, classes, ignore_index=2, reduction=reduction)
        return torch.autograd.grad(loss.square().sum(), scores)

    scores, classes = torch.randn(4, 24, device=device, requires_grad=True), torch.tensor([0, 2, 23, 7], device=device)
    with gemcut.explain() as explanation:
        assert_same(gradient(compiled), gradient(lambda function: function))
    assert explanation.graphs[1].calls == {("nll_loss_backward", "log_softmax_backward"): 1}


def test_two_like_draws_stay_two_in_training(device):
    def noisy(x):
        return x * (torch.empty_like(x).exponential_() - torch.empty_like(x).exponential_())

    assert compiled(noisy)(torch.ones(8, device=device, requires_grad=True)).count_nonzero() == 8


def test_results_are_the_callers_while_inputs_move_and_weights_change(device):
    model = torch.nn.Sequential(*(layer for _ in range(4) for layer in (torch.nn.Linear(8, 8), torch.nn.Tanh())))
    model, kept = model.to(device).requires_grad_(False), []
    fast, values = compiled(model), torch.randn(200, device=device)
    for step in range(40):
        # Some start at an odd element, and most where an earlier one did, so that a device graph is replayed.
        x = values.normal_()[step % 3 :][:24].view(3, 8)
        model[0].weight.mul_(1.01)
        model[2].bias.data = torch.randn(8, device=device) if step % 13 == 0 else model[2].bias.data
        ours = fast(x)
        kept.append((ours if step > 30 else ours.cpu(), model(x).cpu()))
        del ours
    assert_same(*zip(*kept, strict=True))


@pytest.mark.parametrize("first", [0, 1, 2])
def test_inputs_that_alias_are_written_as_in_eager(device, first):
    def update(x, y):
        return x.mul_(2) + y

    def outcome(run, place, kind):
        values = torch.arange(12.0, device=place)
        x = values[:4]
        return run(x, [x, values[2:6], values[8:]][kind % 3]), values

    for kind in range(first, first + 3):
        assert_same(outcome(compiled(update), device, kind), outcome(update, "cpu", kind))


def test_random_ops_draw_anew_and_follow_the_seed(device):
    def noisy(x):
        return functional.dropout(x + 1, 0.5) * 2 + torch.randn_like(x)

    def draws(run):
        torch.manual_seed(3)
        return [run(torch.ones(64, device=device)).cpu() for _ in range(5)]

    ours = draws(compiled(noisy))
    assert_same(ours, draws(noisy))
    assert not torch.equal(ours[-1], ours[-2])


def test_a_checkpoint_has_the_same_dropout_in_both_passes(device):
    x = torch.ones(256, device=device, requires_grad=True)
    y = compiled(lambda x: checkpoint(lambda x: functional.dropout(x, 0.5) * x, x, use_reentrant=False))(x)
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], 2 * y) and 64 < y.count_nonzero() < 192


def test_a_call_may_be_both_under_a_checkpoint_and_outside_one(device):
    def distil(x):
        with torch.no_grad():
            teacher = functional.scaled_dot_product_attention(x, x, x)
        return teacher * checkpoint(functional.scaled_dot_product_attention, x, x, x, use_reentrant=False)

    x = torch.randn(1, 2, 5, 8, device=device, requires_grad=True)
    assert_same(*(torch.autograd.grad(function(x).sum(), x) for function in (compiled(distil), distil)))


@fuses_rows
def test_what_gemcut_lacks_runs_through_pytorch(device, may_fall_back):
    def mixed(x):
        return torch.fft.rfft(x * 2 + 1).abs().view(torch.int32).view(torch.float32) * torch.linalg.det(x).cpu() + 1

    graph = explained(mixed, torch.randn(4, 4, device=device))
    assert ("mul", "add") in graph.calls and "aten._fft_r2c.default" in str(graph)
    graph = explained(lambda x: x[x > 0] * 2, torch.randn(9, device=device))
    assert graph.left == {("the whole graph", "a size or a number depends on the data"): 1}


@pytest.mark.skipif(bool(CHOSEN), reason="it names its own devices")
def test_a_bad_index_is_an_error_that_leaves_the_device_usable(device):
    look_up = compiled(lambda table, indices: functional.embedding(indices + 1, table) * 2)
    for place in (device, gemcut.device("cpu"), "cpu"):
        table = torch.ones(3, 2, device=place)
        with pytest.raises((IndexError, RuntimeError), match="index"):
            look_up(table, torch.tensor([2], device=place)).cpu()
        assert look_up(table, torch.tensor([1], device=place)).tolist() == [[2, 2]]


def test_a_saved_tensor_may_come_back_with_other_strides(device):
    x = torch.randn(4, 6, device=device, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(lambda x: x.mT.contiguous().mT, lambda x: x):
        loss = compiled(lambda x: (x @ x.mT).sin().sum())(x)
    assert_same(torch.autograd.grad(loss, x), torch.autograd.grad((x @ x.mT).sin().sum(), x), rtol=1e-4, atol=1e-4)


def test_a_gradient_need_not_be_plain_memory():
    x, run = torch.tensor([1.0, 2.0], requires_grad=True), compiled(lambda x: x * x, mode="reduce-overhead")
    assert torch.autograd.grad(run(x), x, torch.ones(2))[0].tolist() == [2, 4]
    assert torch.autograd.grad(run(x), x, torch._neg_view(torch.ones(2)))[0].tolist() == [-2, -4]
    assert torch.autograd.grad(run(x).sgn().sum(), x)[0].clone().tolist() == [0, 0]
    assert torch.autograd.functional.jacobian(run, x, vectorize=True).tolist() == [[2, 0], [0, 4]]
    assert run(torch._efficientzerotensor(2)).clone().tolist() == [0, 0]


def test_a_saved_tensor_on_the_wrong_device_is_eagers_error(device):
    with torch.autograd.graph.saved_tensors_hooks(lambda x: x.cpu(), lambda x: x):
        loss = compiled(lambda x: (x * x).sin().sum())(torch.ones(4, device=device, requires_grad=True))
    with pytest.raises(RuntimeError, match="same device"):
        loss.backward()


def test_a_kernel_may_give_other_dtypes_and_shapes_than_were_traced(device):
    def outcome(model, x, run):
        with torch.autocast("cpu", torch.bfloat16, enabled=x.is_cpu):
            y = run(copy := deepcopy(model))(x)
        return y, *torch.autograd.grad(y.float().square().sum(), list(copy.parameters())), *copy.buffers()

    for model, x in [
        (torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)), torch.randn(3, 8)),
        (torch.nn.BatchNorm1d(4).to(device, torch.bfloat16), torch.randn(6, 4, device=device).bfloat16()),
        (torch.nn.EmbeddingBag(5, 3).to(device), torch.tensor([[0, 1], [4, 1]], device=device)),
    ]:
        assert_same(outcome(model, x, compiled), outcome(model, x, lambda model: model), rtol=0.02, atol=0.02)


def test_two_results_are_two_tensors_and_a_check_of_data_is_kept(device):
    first, second = compiled(lambda x: ((y := x.sin()), y.view(y.shape)))(torch.ones(2, 3, device=device))
    assert (first.t_().shape, second.shape) == ((3, 2), (2, 3))

    def checked(x, count):
        torch._check((count := count.item()) == 3)
        return x * count

    with pytest.raises(RuntimeError, match="assertion"):
        compiled(checked)(first, torch.tensor(4, device=device))


def test_flash_attention_keeps_its_own_causal_alignment():
    flash, graph = torch.ops.aten._scaled_dot_product_flash_attention.default, _native.Graph((0, 0), [], [False] * 7, 1)
    query, key = (Placed(0, 0, torch.float32, (1, 1, n, 8), (0, 0, 8, 1), torch.device("cpu")) for n in (2, 5))
    with pytest.raises(calls.Declined, match="aligned to the last key"):
        calls.add(graph, query.device, (flash, (query, key, key, 0.0, True), {}), [query, None])


def test_a_backward_pass_releases_activations_as_it_goes():
    def peak(run):
        weights = [torch.ones(1024, 4096, device=device, requires_grad=True) for _ in range(8)]
        torch.accelerator.reset_peak_memory_stats(device)
        run(weights).backward()
        return torch.accelerator.max_memory_allocated(device)

    def total(weights):
        return sum(weight.cumsum(1).sin().sum() for weight in weights)

    device = gemcut.device(CHOSEN or "cpu")
    assert peak(compiled(total)) <= peak(total)


@fuses_rows
def test_replays_and_new_lengths_leave_memory_level_and_compile_little():
    code = f"""
import os, sys, tempfile, gemcut, torch
device, log = gemcut.device("{CHOSEN or "kunlunxin:0"}"), tempfile.TemporaryFile()
os.dup2(log.fileno(), 2)
run = torch.compile(lambda x: ((x * 2).softmax(1) + 1).cumsum(1).flip(1).sin(), backend="gemcut", dynamic=True)
def level(lengths):
    for length in lengths:
        run(torch.ones(2, length, device=device)).cpu()
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") + torch.accelerator.memory_reserved(device)
before = level([5] * 100), level(range(3, 1003, 5))
print(level([5] * 10_000) - before[1], level(range(3, 1003)) - before[1])
log.seek(0)
text = log.read().decode()
print(text.count("compiled "), text.count("fused: mul, softmax, add"))
"""
    replays, lengths, compiles, plans = map(int, run_python(code, GEMCUT_LOG="info").split())
    assert replays < 2**20 and lengths < 16 * 2**20 and compiles < 30 and plans >= 1000


def test_a_program_holds_no_memory_between_calls(device):
    x = torch.ones(2**18, device=device)
    gc.collect()
    before = torch.accelerator.memory_allocated(device)
    compiled(lambda x: x.sin().flip(0) + x.cumsum(0))(x)
    assert torch.accelerator.memory_allocated(device) == before
