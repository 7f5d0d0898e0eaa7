"""`enable`, `use`, `stats` and `verify`."""

import itertools
import re
import subprocess
import threading
from pathlib import Path

import gemcut
import pytest
import torch
from conftest import output_of, served, start_python

ROOT = Path(__file__).parents[3]


def serving():
    """The overloads that serve a few calls now."""
    gemcut.stats(reset=True)
    x = torch.rand(30, 3, requires_grad=True)
    (torch.cdist(x, x, 1).sum() + torch.cdist(x, x).sum() + x.select_scatter(x[0], 0, 1).sum()).backward()
    return {name for name, count in gemcut.stats().items() if count["served"]}


CDIST = {"_cdist_forward", "_cdist_backward", "_euclidean_dist"}


def test_calls_nest_and_repeat():
    assert serving() == set()
    gemcut.enable()
    gemcut.enable()
    assert serving() == CDIST | {"select_scatter"}
    with gemcut.use(exclude="cdist"):
        assert serving() == {"select_scatter"}
        with pytest.raises(KeyError), gemcut.use(include=["cdist"], exclude=["_euclidean_dist.default", "addmm"]):
            assert serving() == {"_cdist_forward", "_cdist_backward"}
            raise KeyError
        gemcut.disable()
        assert serving() == set()
    assert serving() == CDIST | {"select_scatter"}
    gemcut.disable()
    assert serving() == set()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": ["cdsit"]}, "did you mean 'cdist'"),
        ({"include": "select_scatter.nope"}, "is no op"),
        ({"include": ["convolution"]}, "does not serve"),
        ({"route": {"cuda": "sim:0"}}, "must be like"),
        ({"route": {"cpu": "sin:0"}}, 'did you mean "sim"'),
    ],
)
def test_a_wrong_setting_is_an_error_and_changes_nothing(options, message):
    gemcut.enable(include="select_scatter")
    with pytest.raises(ValueError, match=message):
        gemcut.enable(**options)
    assert serving() == {"select_scatter"}


def test_a_name_covers_every_overload_that_its_function_reaches():
    with gemcut.use("all", exclude="randn"):
        torch.randn(3), torch.randn(3, generator=torch.Generator())
    assert gemcut.stats() == {name: {"served": 0, "declined": 0} for name in gemcut.registered_ops()}


def test_excluding_a_name_turns_off_each_of_its_overloads():
    def count(**options):
        x = torch.eye(2)
        with gemcut.use(include="all", **options):
            torch.addmm(x, x, x), torch.addmm(x, x, x, out=torch.empty(2, 2)), x @ x
        stats = gemcut.stats(reset=True)
        return [stats[name]["served"] for name in ("addmm", "addmm.out", "mm")]

    assert [count(), count(exclude="addmm")] == [[1, 1, 1], [0, 0, 1]]


def test_a_seeded_script_is_unchanged_on_the_cpu_and_stats_say_why():
    theirs = torch.randn(100)
    torch.manual_seed(0)
    with gemcut.use("all"):
        assert torch.equal(torch.randn(100), theirs)
    reasons = {"PyTorch's random stream is reproduced only on NVIDIA GPUs": 1}
    assert gemcut.stats(why=True)["randn"] == {"served": 0, "declined": 1, "reasons": reasons}


def test_what_is_slower_than_pytorch_is_served_only_on_request():
    x = torch.rand(300, 300)
    for include, count in [(None, 0), ("cdist", 1)]:
        with gemcut.use(include):
            torch.cdist(x, x)
        assert served("_euclidean_dist") == count


def test_strides_are_pytorchs_for_every_order_and_expansion(target):
    count = 0
    for shape, order in itertools.product(itertools.product([1, 2, 3], repeat=3), itertools.permutations(range(3))):
        x = torch.rand(shape, device=target.device).permute(order)
        for sizes in {
            tuple(x.shape),
            *(tuple(4 if n == 1 and d != skip else n for d, n in enumerate(x.shape)) for skip in range(4)),
        }:
            view = x.expand(sizes)
            src = torch.rand_like(view[:, 0])
            theirs = view.select_scatter(src, 1, 0)
            with target.use():
                ours = view.select_scatter(src, 1, 0)
            assert torch.equal(ours, theirs) and ours.stride() == theirs.stride(), (view.shape, view.stride())
            count += 1
    assert served("select_scatter") == count


def test_unusual_tensors_and_wrong_calls_go_to_pytorch(target):
    x = torch.rand(4, 4, device=target.device)
    z = torch.complex(x, x)
    freed = x.clone()
    freed.untyped_storage().resize_(0)
    calls = [
        lambda: z.select_scatter(z[0], 0, 1),
        lambda: x.select_scatter(z.conj().imag[0], 0, 1),
        lambda: x.select_scatter(torch._efficientzerotensor(4, device=target.device), 0, 1),
        lambda: x[1:].select_scatter(x[0], 0, 1),
        lambda: x[:, ::2].select_scatter(x[0, :2], 0, 1),
        lambda: x.select_scatter(x[0, :2], 0, 1),
        lambda: x.select_scatter(x[0], 0, 4),
        lambda: x.select_scatter(x[0], 2, 0),
        lambda: torch.cdist(x, x[:, :3], 1),
        lambda: torch.cdist(x, x.double(), 1),
        lambda: torch.cdist(x.long(), x.long(), 1),
        lambda: torch.ops.aten._cdist_forward(x, x, 1, 7),
        lambda: torch.ops.aten._cdist_forward(x, x, -1, None),
    ]

    def outcome(call):
        try:
            result = call()
        except (RuntimeError, IndexError) as error:
            return type(error), str(error)
        return result.tolist(), result.stride(), result.storage_offset()

    for call in calls:
        theirs = outcome(call)
        with target.use():
            assert outcome(call) == theirs
    assert served("_cdist_forward") == 0 and gemcut.stats()["select_scatter"]["declined"] >= 6
    with target.use(), pytest.raises(RuntimeError, match="gemcut: a tensor is larger than its storage"):
        torch.ops.gemcut.cdist(freed, x)


def plain_plugin(folder, name, *options):
    source = (ROOT / "examples/c-plugin/plugin.c").read_text().replace('"plain"', f'"{name}"')
    command = [
        "cc",
        "-shared",
        "-fPIC",
        f"-I{ROOT}/core/abi/include",
        *options,
        "-xc",
        "-",
        "-o",
        folder / "p.so",
        "-lm",
    ]
    subprocess.run(command, input=source, text=True, check=True)
    assert gemcut.load_plugin(folder / "p.so") == name and f"{name}:0" in gemcut.devices()
    return {"cpu": f"{name}:0"}


def test_verify_names_the_first_op_that_differs(tmp_path):
    route = plain_plugin(tmp_path, "wrong", "-include", "math.h", "-Dfmax=fmin")
    x = torch.tensor([[0.0, 3.0], [0.0, 4.0]]).T
    with gemcut.use(route=route), gemcut.verify() as report:
        torch.cdist(x, x, 0)
        assert report.ok
        torch.cdist(x, x), torch.cdist(x[:1], x)
    first = report.first
    assert (first.op, first.shapes, first.strides, first.error) == ("_cdist_forward", [[2, 2]] * 2, [[1, 2]] * 2, 5)
    assert not report.ok and len(report.mismatches) == 2 and "_cdist_forward differs" in str(report)
    with gemcut.verify() as idle:
        torch.cdist(x, x)
    assert not idle.ok and "No call was checked" in str(idle)


def test_verify_does_not_blame_us_for_pytorchs_rounding(target):
    x = 1000 + 0.37 * torch.arange(90.0, device=target.device).reshape(30, 3)
    with target.use(include=["cdist", "select_scatter"]), gemcut.verify() as report:
        torch.cdist(x, x, 1), x.select_scatter(x[0], 0, 1), torch.cdist(x.half(), x.half(), 1)
        assert torch.cdist(x, x).diagonal().count_nonzero() == 0
    assert report.ok and (report.checked, report.unchecked) == (3, 1)
    assert [found.op for found in report.more_exact] == ["_euclidean_dist"]


def euclidean_gradient(x, **options):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(torch.cdist(x, x, **options).sum(), x)[0]


def test_near_duplicates_have_the_right_euclidean_gradient(target):
    x = torch.zeros(30, 2, device=target.device)
    x[:, 0], x[1:15, 1], x[15:, 0] = 1, 1e-12, 2
    theirs, right = euclidean_gradient(x), euclidean_gradient(x, compute_mode="donot_use_mm_for_euclid_dist")
    assert right[0].tolist() == [-30, -28]

    def total(x):
        return torch.cdist(x, x).sum()

    with target.use(include=None):
        leaf = x.clone().requires_grad_()
        compiled = torch.autograd.grad(torch.compile(total, backend="aot_eager")(leaf), leaf)[0]
        for gradient in (euclidean_gradient(x), torch.func.grad(total)(x), compiled):
            torch.testing.assert_close(gradient, right)
    # Without our backward pass, the forward one must be PyTorch's too.
    with target.use(include="cdist", exclude="_cdist_backward"):
        assert torch.equal(euclidean_gradient(x), theirs)


@pytest.mark.parametrize("rows", [20, 30])
def test_a_jacobian_of_the_euclidean_distance_has_each_row(device, rows):
    x, points = torch.rand(2, 3, device=device), torch.rand(rows, 3, device=device)
    theirs = torch.func.jacrev(lambda x: (x[:, None] - points).norm(dim=2).sum(1))(x)
    with gemcut.use():
        torch.testing.assert_close(torch.func.jacrev(lambda x: torch.cdist(x, points).sum(1))(x), theirs)


def test_the_euclidean_distance_keeps_its_second_derivative(target):
    inputs = [
        torch.rand(shape, dtype=torch.float64, device=target.device).requires_grad_() for shape in [(26, 2), (2, 3, 2)]
    ]
    with target.use():
        assert torch.autograd.gradgradcheck(torch.cdist, inputs, fast_mode=True)
    assert served("_cdist_backward") > 0


def test_a_route_reaches_a_plugin(tmp_path):
    route = plain_plugin(tmp_path, "plain")
    x = torch.rand(5, 3)
    with gemcut.use(route=route), gemcut.verify() as report:
        torch.cdist(x, x), torch.cdist(x.double(), x.double())
    stats = gemcut.stats(why=True)["_cdist_forward"]
    assert (
        report.ok and stats["served"] == 1 and "unsupported on plain:0 (it has no f64)" in next(iter(stats["reasons"]))
    )


def test_threads_may_call_while_the_setting_changes(target):
    x = torch.rand(9, 5, device=target.device)
    expected, wrong = torch.cdist(x, x, 1), []

    def work():
        wrong.extend(not torch.allclose(torch.cdist(x, x, 1), expected) for _ in range(100))

    threads = [threading.Thread(target=work) for _ in range(4)]
    with target.use():
        for thread in threads:
            thread.start()
        for _ in range(50):
            with gemcut.use(include=[]):
                pass
        for thread in threads:
            thread.join()
    assert len(wrong) == 400 and not any(wrong) and served("_cdist_forward") > 0


def test_autocast_and_torch_compile(device):
    x = torch.rand(9, 5, device=device, requires_grad=True)

    def model(x):
        return torch.cdist(x.sin(), x, 3).select_scatter(x[:, 0], 0, 2).sum()

    expected = model(x)
    with gemcut.use():
        with torch.autocast(device, torch.bfloat16):
            assert torch.cdist(x.bfloat16(), x.bfloat16(), 1).dtype == torch.float32
        gemcut.stats(reset=True)
        compiled = torch.compile(model, fullgraph=True)(x)
        torch.testing.assert_close(
            (compiled, torch.autograd.grad(compiled, x)), (expected, torch.autograd.grad(expected, x))
        )
    assert served("_cdist_forward") > 0 and served("_cdist_backward") > 0


def test_pytorchs_threads_do_the_work_and_forked_workers_do_not_hang():
    script = """
import glob, time, gemcut, torch
gemcut.enable()
x = torch.rand(1500, 200)
def busy_threads():
    def ticks():
        return {task: int(open(task).read().split()[13]) for task in glob.glob('/proc/self/task/*/stat')}
    before, began = ticks(), time.time()
    while time.time() < began + 1:
        torch.cdist(x, x, 1)
    return sum(spent - before.get(task, 0) > 3 for task, spent in ticks().items())
for count in (1, 3):
    torch.set_num_threads(count)
    print('busy', busy_threads())
gemcut.ops.cdist(x.numpy(), x.numpy())
class Distances(torch.utils.data.Dataset):
    def __len__(self): return 4
    def __getitem__(self, i): return torch.cdist(x, x, 1)[i, i] + gemcut.ops.cdist(x, x)[i, i]
loader = torch.utils.data.DataLoader(Distances(), num_workers=2, multiprocessing_context='fork', timeout=60)
print('loaded', [value.item() for value in loader])
"""
    lines = re.findall("^(?:busy|loaded) .*", output_of(start_python(script)), re.M)
    assert lines == ["busy 1", "busy 3", "loaded [0.0, 0.0, 0.0, 0.0]"]
