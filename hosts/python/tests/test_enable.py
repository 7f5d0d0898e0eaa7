"""`enable`, `use` and `stats`."""

import itertools
import re
import threading
import warnings

import gemcut
import pytest
import torch
import torch.nn.functional as F
from conftest import output_of, served, start_python
from plugins import canned_plugin, plain_plugin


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
        ({"include": ["linalg_det"]}, "does not serve"),
        ({"exclude": "einsum"}, "does not serve"),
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


FUNCTIONS = {
    "linear": lambda x: (F.linear(x, x), F.linear(x, x, x[0])),
    "matmul": lambda x: (x @ x, x @ x[0], x[0] @ x[0], x.expand(2, 4, 4) @ x.expand(2, 4, 4)),
    "rms_norm": lambda x: F.rms_norm(x, [4]),
    "norm": lambda x: x.norm(),
    "max": lambda x: torch.max(x, x),
    "stack": lambda x: torch.stack([x, x]),
    "logsumexp": lambda x: x.logsumexp(0),
    "zeros_like": torch.zeros_like,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_served_by_its_name_and_excluded_with_its_parts(name, device):
    x = torch.rand(4, 4, device=device)

    def count(**options):
        with gemcut.use(**options):
            FUNCTIONS[name](x)
        return sum(counts["served"] for counts in gemcut.stats(reset=True).values())

    assert count(include=name) > 0 and count(include="all", exclude=name) == 0


@pytest.mark.parametrize(
    ("status", "kind"),
    [("GEMCUT_DEVICE_ERROR", torch.AcceleratorError), ("GEMCUT_OUT_OF_MEMORY", torch.OutOfMemoryError)],
)
def test_a_devices_failure_is_pytorchs_kind_of_error(tmp_path, status, kind):
    route = canned_plugin(tmp_path, "sum", [0], status=status)
    with gemcut.use("sum", route=route), pytest.raises(kind, match="as canned"):
        torch.ones(2).sum()


def test_a_device_that_cannot_compile_an_op_leaves_it_to_pytorch(tmp_path, capfd):
    fails = (
        "  const GemcutLayout *x1",
        '  return GEMCUT_FAIL(error, GEMCUT_COMPILE_ERROR, "no");\n  const GemcutLayout *x1',
    )
    x = torch.ones(1, 4)
    with gemcut.use("cdist", route=plain_plugin(tmp_path, "uncompiled", edits=[fails])):
        assert torch.cdist(x, 0 * x).item() == torch.cdist(x, 0 * x).item() == 2
    assert capfd.readouterr().err.count("leaving _cdist_forward on cpu to PyTorch") == 1
    with gemcut.use("cdist"):
        torch.cdist(x, x)
    assert gemcut.stats()["_cdist_forward"] == {"served": 1, "declined": 2}


@pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="needs a PyTorch for GPUs")
def test_one_missing_gpu_does_not_turn_off_another():
    with gemcut.use("zeros"):
        for ordinal in (40, 41):
            with pytest.raises(RuntimeError):
                torch.ops.aten.zeros([1], device=torch.device("cuda", ordinal))
    assert len(gemcut.stats(why=True)["zeros"]["reasons"]) == 2


def test_the_function_of_every_overload_is_a_name():
    functions = {function for _, function, _ in gemcut._native.overloads()} - {"all"}
    assert gemcut._switch._overloads("include", functions | {"torch.all"}) == gemcut._switch._overloads(
        "include", "all"
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        gemcut.enable(include=gemcut.registered_ops())


def test_a_seeded_script_is_unchanged_on_the_cpu_and_stats_say_why():
    theirs = torch.randn(100)
    torch.manual_seed(0)
    with gemcut.use("all"):
        assert torch.equal(torch.randn(100), theirs)
    reasons = {"unsupported: PyTorch's random stream is reproduced only on NVIDIA GPUs": 1}
    assert gemcut.stats(why=True)["randn"] == {"served": 0, "declined": 1, "reasons": reasons}


def test_what_is_slower_than_pytorch_is_served_only_on_request():
    x = torch.rand(300, 300)
    for include, count in [(None, 0), ("cdist", 1)]:
        with gemcut.use(include):
            torch.cdist(x, x)
        assert served("_euclidean_dist") == count


def test_stats_tell_invalid_calls_from_unsupported_ones():
    x, flags = torch.ones(3), torch.ones(3, dtype=torch.bool)
    with gemcut.use(["add", "sub", "hardtanh", "mul"]):
        for call in (lambda: x + x[:2], lambda: flags - flags):
            with pytest.raises(RuntimeError):
                call()
        # Our op rejects integers, as it does shapes that do not broadcast, but PyTorch takes them.
        F.hardtanh(x.long())
        x * 1j
    stats = gemcut.stats(why=True)
    kinds = {name: [reason.partition(":")[0] for reason in stats[name]["reasons"]] for name in stats}
    assert kinds["add.Tensor"] == kinds["sub.Tensor"] == ["invalid"]
    assert kinds["hardtanh"] == kinds["mul.Tensor"] == ["unsupported"]


def test_a_users_rules_change_what_is_served_by_default(tmp_path):
    (tmp_path / "mine.yaml").write_text("version: 1\nserve:\n  ops:\n    neg: NUMEL > 4\n    cdist: false\n")
    script = f"""
import gemcut, torch
gemcut.enable()
x = torch.ones(30, 3)
-x
gemcut.load_heuristics({str(tmp_path / "mine.yaml")!r})
-x, -x[0], torch.cdist(x, x, 1)
print({{name: counts for name, counts in gemcut.stats(why=True).items() if counts["served"] or counts["declined"]}})
"""
    reason = f"not by default: {tmp_path}/mine.yaml:4:10 says that PyTorch is faster; name the op in `include`"
    counts = {"served": 1, "declined": 1, "reasons": {f"{reason} to serve it anyway": 1}}
    assert output_of(start_python(script)).splitlines()[-1] == str({"neg": counts})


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

    def compiled(dynamic):
        torch.compiler.reset()
        leaf = x.clone().requires_grad_()
        return torch.autograd.grad(torch.compile(total, backend="aot_eager", dynamic=dynamic)(leaf), leaf)[0]

    with target.use(include=None):
        for gradient in (euclidean_gradient(x), torch.func.grad(total)(x), compiled(False), compiled(True)):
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


@pytest.mark.parametrize(("dtype", "gap"), [(torch.float32, 1e-30), (torch.float64, 1e-20), (torch.float64, 1e-200)])
def test_the_second_derivative_of_a_tiny_distance(target, dtype, gap):
    x = torch.tensor([[3 * gap, 4 * gap]], dtype=dtype, device=target.device)
    points = torch.zeros(26, 2, dtype=dtype, device=target.device)
    with target.use(include="cdist"):
        hessian = torch.autograd.functional.hessian(lambda x: torch.cdist(x, points)[0, 0], x)
    torch.testing.assert_close(hessian.view(2, 2) * gap, x.new_tensor([[16, -12], [-12, 9]]) / 125)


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
