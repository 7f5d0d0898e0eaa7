"""`verify` passes what is right, and catches what is wrong."""

import gemcut
import pytest
import torch
import torch.nn.functional as F
from plugins import canned_plugin, plain_plugin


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


def test_what_pytorch_leaves_open_is_no_mismatch(target):
    x = torch.randint(3, (4, 300), device=target.device).float()
    x[0, 5:9] = torch.nan
    places = torch.randint(2, (20_000,), device=target.device)
    values = torch.arange(20_000, device=target.device)
    with target.use(include=["topk", "sort", "index_put", "scatter"]), gemcut.verify() as report:
        x.topk(7), x.topk(150, sorted=False), x.topk(2, 0, largest=False), x.sort(), x.sort(stable=True)
        values[:2].clone().index_put_((places,), values), values[:2].scatter(0, places, values)
    assert report.ok and report.checked == 7 and not report.more_exact, report


@pytest.mark.parametrize(
    ("values", "indices", "problem"),
    [
        ([7, 7], [3, 1], None),
        ([7, 7], [1, 2], "do not select"),
        ([7, 7], [1, 1], "repeats"),
        ([7, 7], [1, 9], "out of range"),
        ([7, 5], [1, 2], "1 of 2 values"),
    ],
)
def test_indices_are_judged_by_what_they_select(tmp_path, values, indices, problem):
    x = torch.tensor([0.0, 7, 5, 7, 7])
    with gemcut.use("topk", route=canned_plugin(tmp_path, "topk", values, indices)), gemcut.verify() as report:
        x.topk(2)
    assert report.ok if problem is None else problem in report.first.problem


@pytest.mark.parametrize("stable", [False, True])
def test_only_a_stable_sort_must_keep_the_order_of_ties(tmp_path, stable):
    with gemcut.use("sort", route=canned_plugin(tmp_path, "sort", [1, 1], [1, 0])), gemcut.verify() as report:
        torch.ones(2).sort(stable=stable)
    assert (report.checked, report.ok) == (1, not stable)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_sums_that_cancel_are_no_mismatch(target, dtype):
    x = torch.randn(6, 1000, dtype=dtype, device=target.device)
    x = (x - x.mean(1, True)).requires_grad_()
    ones = torch.ones_like(x)
    with target.use(include=["sum", "mean", "mm", "softmax", "layer_norm", "rms_norm"]), gemcut.verify() as report:
        x.sum(), x.sum(1), x.mean(1), x @ ones.T
        for result, grad in [(x.softmax(1), ones), (F.layer_norm(x, [1000]), ones), (F.rms_norm(x, [1000], eps=0), x)]:
            torch.autograd.grad(result, x, grad)
    assert report.ok and report.checked >= 10, report


@pytest.mark.parametrize(("total", "is_right"), [(2e-11, True), (1e-6, True), (1e-5, False), ("NAN", False)])
def test_a_sum_is_judged_by_its_terms(tmp_path, total, is_right):
    with gemcut.use("sum", route=canned_plugin(tmp_path, "sum", [total])), gemcut.verify() as report:
        torch.tensor([1.0, -1.0]).sum()
    assert (report.checked, report.ok) == (1, is_right)
