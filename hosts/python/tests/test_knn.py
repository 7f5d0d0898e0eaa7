import json
import subprocess
import sys

import gemcut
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


def scores(queries, points, metric):
    """In plain PyTorch, with the nearest least."""
    if queries.dim() == 1:
        return scores(queries[None], points, metric).squeeze(-2)
    if metric == "cosine":
        return 1 + scores(*(torch.nn.functional.normalize(x, dim=-1) for x in (queries, points)), "inner_product")
    return -(queries @ points.mT) if metric == "inner_product" else exact(queries, points)


@pytest.mark.parametrize("metric", ["minkowski", "cosine", "inner_product"])
@pytest.mark.parametrize(
    "shapes", [([6], []), ([], []), ([], [2]), ([2, 3], []), ([3], [2]), ([2, 1, 3], [4]), ([2, 3], [4, 1])], ids=str
)
def test_each_metric_takes_vectors_and_batches_with_gradients(device, metric, shapes):
    queries = torch.randn(*shapes[0], 5, dtype=torch.float64, device=device, requires_grad=True)
    points = torch.randn(*shapes[1], 9, 5, dtype=torch.float64, device=device, requires_grad=True)
    values, indices = torch.ops.gemcut.knn(queries, points, 4, metric=metric)
    best = scores(queries, points, metric).topk(4, largest=False)
    expected, weights = best.values * (-1 if metric == "inner_product" else 1), torch.randn_like(values)
    torch.testing.assert_close((values, indices), (expected, best.indices))
    torch.testing.assert_close(*(torch.autograd.grad(x, (queries, points), weights) for x in (values, expected)))
    if shapes[0] == [3]:
        torch.library.opcheck(torch.ops.gemcut.knn, (queries, points, 4, 2.0, metric))


@pytest.mark.parametrize("metric", ["minkowski", "cosine", "inner_product"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_half_points_are_as_if_they_were_converted(device, metric, dtype):
    queries = torch.randn(40, 64, device=device, requires_grad=True)
    points = torch.randn(9000, 64, device=device).to(dtype).requires_grad_()
    results = [torch.ops.gemcut.knn(queries, given, 5, metric=metric) for given in (points, points.float())]
    torch.testing.assert_close(*results, rtol=0, atol=0)
    torch.testing.assert_close(*(torch.autograd.grad(values.sum(), (queries, points)) for values, _ in results))


def test_a_zero_vector_is_at_1_under_cosine_and_has_no_gradient(device):
    rows = torch.tensor([[0.0, 0], [3e-30, 0], [-3e30, 4e30]], device=device, requires_grad=True)
    distances, indices = torch.ops.gemcut.knn(rows, rows, 3, metric="cosine")
    assert indices.tolist() == [[0, 1, 2], [1, 0, 2], [2, 0, 1]]
    torch.testing.assert_close(distances.cpu(), torch.tensor([[1, 1, 1], [0, 1, 1.6], [0, 1, 1.6]]))
    (gradient,) = torch.autograd.grad(distances[:2].sum(), rows)
    assert not gradient[0].any() and gradient[1, 1].item() == pytest.approx(-0.8 / 3e-30)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_cosine_takes_rows_whose_lengths_overflow(device, dtype):
    points = torch.tensor([[1, -1], [1, 1]], dtype=dtype, device=device) * torch.finfo(dtype).max
    query = torch.tensor([1, 2], dtype=dtype, device=device, requires_grad=True)
    distances, indices = torch.ops.gemcut.knn(query, points, 2, metric="cosine")
    assert indices.tolist() == [1, 0] and distances.tolist() == pytest.approx([1 - 0.9**0.5, 1 + 0.1**0.5])
    assert torch.autograd.grad(distances[0], query)[0].tolist() == pytest.approx([-(0.016**0.5), 0.004**0.5], 1e-5)


def test_bad_arguments_are_named():
    x = torch.rand(3, 2)
    for arguments, name in [((x, x, 4), "k"), ((x, x[:, :1], 1), "points"), ((x[0, 0], x, 1), "queries")]:
        with pytest.raises(RuntimeError, match=f"`{name}`"):
            torch.ops.gemcut.knn(*arguments)
    for knn in (torch.ops.gemcut.knn, gemcut.ops.knn):
        with pytest.raises(ValueError, match="`metric` must be one of minkowski, cosine, inner_product"):
            knn(x, x, 1, metric="dot")
        with pytest.raises((RuntimeError, ValueError), match="`p` is for the metric minkowski"):
            knn(x, x, 1, 1.0, "Cosine")


@needs_gpu
def test_equal_points_tie_wherever_they_lie_on_tensor_cores():
    explain = [sys.executable, "-m", "gemcut", "explain", "knn", "--json", "--arg=k=10"]
    shapes = ["--arg=queries=5000,128", "--arg=points=200000,128"]
    assert "knn_filter" in json.dumps(json.loads(subprocess.check_output(explain + shapes)))

    distinct = torch.randn(1000, 128, device="cuda")
    # Some copies are scattered and some in runs.
    chosen = torch.cat([torch.randint(1000, (150_000,)), torch.arange(50_000) // 500]).cuda()
    queries = torch.cat([torch.randn(4000, 128, device="cuda"), distinct[:100].repeat_interleave(10, 0) * 1.01])
    distances, indices = torch.ops.gemcut.knn(queries, distinct[chosen], 400)
    expected = exact(queries, distinct)[:, chosen].sort(stable=True)
    torch.testing.assert_close(distances, expected.values[:, :400].float(), rtol=1e-5, atol=0)
    # Two distinct points may be nearer to a tie than f32 can tell.
    assert (indices == expected.indices[:, :400]).all(1).float().mean() > 0.995
