"""Matrix products under PyTorch: literal values, and what only a GPU's library can get wrong."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import gemcut
import pytest
import torch
from conftest import needs_gpu, output_of, served, start_python
from torch.nn.functional import linear


def test_a_transposed_factor_and_a_broadcast_input(target):
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]], device=target.device)
    with target.use(include=["mm", "addmm"]):
        assert torch.mm(x.T, x).tolist() == [[10, 14], [14, 20]]
        assert torch.addmm(x[0], x, x).tolist() == [[8, 12], [16, 24]]
        assert torch.addmm(x[:, :1], x, x, beta=2, alpha=-1).tolist() == [[-5, -8], [-9, -16]]
    assert (served("mm"), served("addmm")) == (1, 2)


def test_a_beta_of_zero_ignores_nan(target):
    ones = torch.ones(8, 8, device=target.device)
    nans = torch.full((8, 8), torch.nan, device=target.device)
    with target.use(include=["addmm"]):
        results = [torch.addmm(nans, ones, ones, beta=0), nans.addmm_(ones, ones, beta=0)]
    assert [result.unique().tolist() for result in results] == [[8], [8]]
    assert (served("addmm"), served("addmm_")) == (1, 1)


def test_a_depth_of_zero_leaves_the_input(target):
    empty, row = torch.ones(2, 0, device=target.device), torch.tensor([1.0, 2.0], device=target.device)
    with target.use(include=["mm", "addmm"]):
        assert torch.mm(empty, empty.T).tolist() == [[0, 0], [0, 0]]
        assert torch.addmm(row, empty, empty.T, beta=3).tolist() == [[3, 6], [3, 6]]
    assert (served("mm"), served("addmm")) == (1, 1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_are_summed_in_f32(target, dtype):
    ones = torch.ones(4, 8192, dtype=dtype, device=target.device)
    with target.use(include=["mm"]):
        product = torch.mm(ones, ones.T)
    assert product.unique().tolist() == [8192]
    assert served("mm") == 1


@pytest.fixture
def tf32():
    torch.set_float32_matmul_precision("high")
    yield
    torch.set_float32_matmul_precision("highest")


def test_tf32_is_allowed_only_where_pytorch_allows_it(device, tf32, tmp_path):
    x = torch.rand(8, 8, device=device)

    def allowed(work):
        with gemcut.use(include="matmul"), gemcut.record(tmp_path / "calls.json"):
            work()
        return {call["args"][-1] for call in json.loads((tmp_path / "calls.json").read_text())["calls"]}

    assert allowed(lambda: x @ x) == {True}
    assert allowed(x.matrix_exp) == allowed(x.pinverse) == allowed(lambda: (x @ x[0], x[0] @ x[0])) == {False}


@needs_gpu
def test_the_matrix_exponential_stays_exact_under_tf32(tf32):
    x = torch.randn(256, 256, device="cuda") / 16
    with gemcut.use():
        ours = x.matrix_exp()
    assert served("mm") + served("mm.out") + served("bmm") + served("bmm.out") > 0
    torch.testing.assert_close(ours.double(), x.double().matrix_exp(), rtol=0, atol=2e-5)


@needs_gpu
@pytest.mark.parametrize(
    ("switch", "declined"),
    [
        ("matmul.allow_bf16_reduced_precision_reduction = (False, False)", [0, 0, 1]),
        ("matmul.allow_fp16_reduced_precision_reduction = (False, False)", [0, 1, 0]),
        ("matmul.allow_fp16_reduced_precision_reduction = False", [0, 0, 0]),
        ("matmul.allow_fp16_accumulation = True", [0, 1, 0]),
        ("torch._C._set_sm_carveout_experimental(8)", [1, 1, 1]),
        ("torch.cuda.tunable.enable(); torch.cuda.tunable.tuning_enable(False)", [1, 1, 1]),
    ],
)
def test_a_switch_that_asks_for_another_algorithm_gets_pytorchs(switch, declined):
    script = f"""
import gemcut, torch
from torch.backends.cuda import matmul
torch.backends.cuda.preferred_blas_library('cublaslt')
{switch}
gemcut.enable('mm')
counts = []
for dtype in (torch.float32, torch.float16, torch.bfloat16):
    x = torch.ones(64, 64, dtype=dtype, device='cuda')
    assert (x @ x).eq(64).all()
    counts.append(gemcut.stats(reset=True)['mm']['declined'])
print('declined', counts)
"""
    assert f"declined {declined}" in output_of(start_python(script))


# It runs out of memory once, and then never finds an algorithm.
FAILING_CUBLASLT = """
int cublasLtCreate() { static int calls; return calls++ == 0 ? 3 : 0; }
const char *cublasLtGetStatusName() { return "a mock's status"; }
int cublasLtMatmulAlgoGetHeuristic() { return 15; }
#define SUCCEEDS(name) int cublasLt##name() { return 0; }
SUCCEEDS(MatrixLayoutInit_internal) SUCCEEDS(MatrixLayoutSetAttribute) SUCCEEDS(MatmulDescInit_internal)
SUCCEEDS(MatmulDescSetAttribute) SUCCEEDS(MatmulPreferenceInit_internal) SUCCEEDS(MatmulPreferenceSetAttribute)
SUCCEEDS(MatmulAlgoCapGetAttribute) SUCCEEDS(Matmul)
"""


@needs_gpu
@pytest.mark.skipif(torch.version.cuda is None, reason="needs CUDA")
def test_a_product_that_the_library_fails_to_plan_goes_to_pytorch(tmp_path):
    # Gemcut takes the copy that is loaded, and PyTorch has the other major version.
    library = tmp_path / f"libcublasLt.so.{12 if torch.version.cuda.startswith('13') else 13}"
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-xc", "-", "-o", library]
    subprocess.run(command, input=FAILING_CUBLASLT, text=True, check=True)
    script = f"""
import ctypes, gemcut
ctypes.CDLL({str(library)!r})
x = gemcut.ops.randn((64, 64), device='nvidia')
try: gemcut.ops.mm(x, x)
except MemoryError as error: print('first:', error)
gemcut.ops.mm(x, x)
import torch
x = torch.ones(64, 64, device='cuda')
for include in (None, 'mm'):
    with gemcut.use(include):
        assert (x @ x).eq(64).all()
    print(include, gemcut.stats(reset=True)['mm'])
"""
    output = output_of(start_python(script))
    assert "first: mm: cuBLASLt gave a mock's status" in output
    assert "None {'served': 0, 'declined': 1}" in output and "mm {'served': 1, 'declined': 0}" in output


def layer(depth):
    """An input, a weight and a bias of small integers, whose result is exact in any order."""
    return [torch.randint(-1, 2, shape, device="cuda").half() for shape in [(128, depth), (96, depth), (96,)]]


@needs_gpu
def test_by_default_only_what_the_library_takes_is_served():
    x, weight, bias = layer(64)
    with gemcut.use():
        linear(x, weight, bias)
        linear(x[:, ::2], weight[:, ::2], bias)
    assert (served("addmm"), gemcut.stats()["addmm"]["declined"]) == (1, 1)


@needs_gpu
@pytest.mark.parametrize("depth", [72, 8200])
def test_a_graph_captures_a_new_shape(depth):
    x, weight, bias = layer(depth)
    graph = torch.cuda.CUDAGraph()
    with gemcut.use(), torch.cuda.graph(graph):
        out = linear(x, weight, bias)
    bias += 1
    graph.replay()
    assert served("addmm") == 1
    assert torch.equal(out, linear(x.double(), weight.double(), bias.double()).half())


@needs_gpu
def test_threads_share_a_plan_but_not_a_bias():
    layers = [layer(256) for _ in range(8)]
    expected = [linear(*tensors) for tensors in layers]
    torch.cuda.synchronize()

    def is_right(tensors, right):
        with torch.cuda.stream(torch.cuda.Stream()):
            return all(torch.equal(out, right) for out in [linear(*tensors) for _ in range(100)])

    with gemcut.use(), ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, layers, expected))
    assert served("addmm") == 800
