import json
import subprocess
import sys

import gemcut  # noqa: F401
import pytest
import torch
from conftest import needs_gpu


def exact(queries, points, p=2.0):
    return torch.cdist(queries.double(), points.double(), p, compute_mode="donot_use_mm_for_euclid_dist")


@pytest.mark.parametrize("p", [1.0, 2.0, float("inf")])
def test_it_finds_what_a_stable_sort_of_the_distances_finds(device, p):
    queries, points = (torch.randint(-4, 5, (rows, 48), device=device).float() for rows in (300, 40_000))
    distances, indices = torch.ops.gemcut.knn(queries, points, 10, p)
    expected = exact(queries, points, p).sort(stable=True)
    assert torch.equal(indices, expected.indices[:, :10])
    torch.testing.assert_close(distances, expected.values[:, :10].float(), rtol=1e-5, atol=0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_half_precision_is_ranked_before_rounding(device, dtype):
    unit = (torch.nn.functional.normalize(torch.randn(rows, 384, device=device)) for rows in (200, 5000))
    queries, points = (vectors.to(dtype) for vectors in unit)
    assert torch.equal(torch.ops.gemcut.knn(queries, points, 1)[1][:, 0], exact(queries, points).argmin(1))


def test_equal_distances_go_to_the_lower_index(device):
    queries, points = (100.25 * torch.randint(2, (rows, 64), device=device) for rows in (2000, 30_000))
    expected = exact(queries, points).sort(stable=True).indices[:, :10]
    assert torch.equal(torch.ops.gemcut.knn(queries, points, 10)[1], expected)


@pytest.mark.parametrize("p", [1.0, 2.0, 3.0])
def test_it_is_a_well_behaved_op_with_right_gradients(device, p):
    queries, points = (torch.randn(rows, 5, dtype=torch.float64, device=device, requires_grad=True) for rows in (6, 9))
    torch.library.opcheck(torch.ops.gemcut.knn, (queries, points, 4, p))
    assert torch.autograd.gradcheck(lambda a, b: torch.ops.gemcut.knn(a, b, 4, p)[0], (queries, points))
    (gradient,) = torch.autograd.grad(torch.ops.gemcut.knn(points, points, 1, p)[0].sum(), points)
    assert not gradient.any()


def test_bad_arguments_are_named():
    x = torch.rand(3, 2)
    for arguments, name in [((x, x, 4), "k"), ((x, x[:, :1], 1), "points"), ((x[0], x, 1), "queries")]:
        with pytest.raises(RuntimeError, match=f"`{name}`"):
            torch.ops.gemcut.knn(*arguments)


@needs_gpu
def test_equal_points_tie_wherever_they_lie_on_tensor_cores():
    explain = [sys.executable, "-m", "gemcut", "explain", "knn", "--json", "--arg=k=10"]
    shapes = ["--arg=queries=5000,128", "--arg=points=200000,128"]
    assert "euclidean_split" in json.dumps(json.loads(subprocess.check_output(explain + shapes)))

    distinct = torch.randn(1000, 128, device="cuda")
    # Some copies are scattered and some in runs, so their pairs are recomputed both ways.
    chosen = torch.cat([torch.randint(1000, (150_000,)), torch.arange(50_000) // 500]).cuda()
    queries = torch.cat([torch.randn(4000, 128, device="cuda"), distinct[:100].repeat_interleave(10, 0) * 1.01])
    distances, indices = torch.ops.gemcut.knn(queries, distinct[chosen], 400)
    expected = exact(queries, distinct)[:, chosen].sort(stable=True)
    torch.testing.assert_close(distances, expected.values[:, :400].float(), rtol=1e-5, atol=0)
    # Two distinct points may be nearer to a tie than f32 can tell.
    assert (indices == expected.indices[:, :400]).all(1).float().mean() > 0.995
