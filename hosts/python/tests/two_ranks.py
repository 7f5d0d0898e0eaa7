"""What each rank of test_distributed.py checks."""

import copy
import itertools
import os
from datetime import timedelta

import gemcut
import gemcut.distributed
import pytest
import torch
import torch.distributed as dist
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh
from torch.distributed.tensor.debug import CommDebugMode
from torch.testing import assert_close


class Prototypes(torch.nn.Module):
    def __init__(self):
        super().__init__()
        layers = [torch.nn.Embedding(50, 16), torch.nn.Linear(16, 32), torch.nn.GELU(), torch.nn.LayerNorm(32)]
        self.encode, self.prototypes = torch.nn.Sequential(*layers), torch.nn.Parameter(torch.randn(30, 32))

    def forward(self, tokens):
        return torch.nn.functional.cross_entropy(-torch.cdist(self.encode(tokens), self.prototypes), tokens % 30)


def data_parallel_training_has_the_same_gradients():
    start, batches = Prototypes(), torch.randint(50, (3, 2, 40))[:, dist.get_rank()]

    def gradients():
        model = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(start))
        optimiser, seen = torch.optim.SGD(model.parameters(), lr=0.1), []
        for batch in batches:
            optimiser.zero_grad()
            model(batch).backward()
            seen += [parameter.grad.clone() for parameter in model.parameters()]
            optimiser.step()
        return seen

    expected = gradients()
    with gemcut.use(include="all"):
        assert_close(gradients(), expected)
    for op in ["_cdist_backward", "native_layer_norm_backward", "gelu_backward", "mm"]:
        assert gemcut.stats()[op]["served"] >= len(batches), op


def cdist_keeps_its_shards():
    mesh = init_device_mesh("cpu", (2,))
    unsharded = [torch.randn(3, 27, 5, dtype=torch.float64), torch.randn(7, 5, dtype=torch.float64)]
    weights = torch.randn(3, 27, 7, dtype=torch.float64)
    ways = [
        (Shard(0), Replicate(), Shard(0)),
        (Shard(1), Replicate(), Shard(1)),
        (Replicate(), Shard(0), Shard(2)),
        (Shard(1), Shard(0), None),
        (Shard(2), Shard(1), None),
    ]
    masks = [(True, True), (False, True), (True, False)]
    for cdist, p, (*placements, kept), mask in itertools.product(
        [torch.ops.gemcut.cdist, torch.cdist], [1.0, 2.0], ways, masks
    ):
        plain = [x.clone().requires_grad_(wanted) for x, wanted in zip(unsharded, mask, strict=True)]
        spread = [distribute_tensor(x, mesh, [placement]) for x, placement in zip(plain, placements, strict=True)]
        with CommDebugMode() as traffic:
            distances = cdist(*spread, p)
        if kept and cdist is not torch.cdist:
            assert (distances.placements, traffic.get_total_counts()) == ((kept,), 0)
        results = [distances.full_tensor(), torch.cdist(*plain, p)]
        assert_close(*results)
        sum((result * weights).sum() for result in results).backward()
        for ours, theirs in itertools.compress(zip(spread, plain, strict=True), mask):
            assert_close(ours.grad.full_tensor(), theirs.grad)


def sharded_knn_is_the_one_process_answer():
    # Small integers, so that many distances tie across the ranks.
    queries, points = torch.randint(3, (9, 4)).float(), torch.randint(3, (41, 4)).float()
    weights, rank = torch.randn(9, 41), dist.get_rank()
    for cut, k, p in itertools.product([0, 2, 20, 41], [0, 1, 5, 41], [1.0, 2.0]):
        own = slice(cut, None) if rank else slice(cut)
        leaves = [x.clone().requires_grad_() for x in (queries, points[own], queries, points)]
        results = [gemcut.distributed.knn(*leaves[:2], k, p), torch.ops.gemcut.knn(*leaves[2:], k, p)]
        assert_close(*results, rtol=0, atol=0)
        sum((distances * weights[:, :k]).sum() for distances, _ in results).backward()
        assert_close([leaves[0].grad, leaves[1].grad], [leaves[2].grad, leaves[3].grad[own]])

    mesh, masks = init_device_mesh("cpu", (2,)), [(True, True), (False, True), (True, False)]
    for placements, mask in itertools.product(itertools.product([Shard(0), Replicate()], repeat=2), masks):
        plain = [x.clone().requires_grad_(wanted) for x, wanted in zip((queries, points), mask, strict=True)]
        spread = [distribute_tensor(x, mesh, [placement]) for x, placement in zip(plain, placements, strict=True)]
        results = [[x.full_tensor() for x in torch.ops.gemcut.knn(*spread, 5)], torch.ops.gemcut.knn(*plain, 5)]
        assert_close(*results, rtol=0, atol=0)
        sum((distances * weights[:, :5]).sum() for distances, _ in results).backward()
        for ours, theirs in itertools.compress(zip(spread, plain, strict=True), mask):
            assert_close(ours.grad.full_tensor(), theirs.grad)

    queries, points = torch.randn(20, 64), torch.randn(3000, 64)
    found = gemcut.distributed.knn(queries, points.tensor_split([3])[rank], 10)
    assert_close(found, torch.ops.gemcut.knn(queries, points, 10))
    for metric, own in itertools.product(["cosine", "inner_product"], [queries[0], queries.view(4, 5, 64)]):
        found = gemcut.distributed.knn(own, points.half().tensor_split([3])[rank], 10, metric=metric)
        assert_close(found, torch.ops.gemcut.knn(own, points.half(), 10, metric=metric))
        spread = [distribute_tensor(x, mesh, [Shard(0)]) for x in (own, points)]
        found = [x.full_tensor() for x in torch.ops.gemcut.knn(*spread, 10, metric=metric)]
        assert_close(found, torch.ops.gemcut.knn(own, points, 10, metric=metric))


def one_ranks_mistake_raises_on_both():
    x, rank = torch.ones(4, 3), dist.get_rank()
    half = x.to([torch.float16, torch.bfloat16][rank])
    for args, problem in [
        ((x, x[:, rank:], 1), "on rank 1, the arguments"),
        ((x, x, [2, 2.0][rank]), "on rank 1, the arguments"),
        ((x, x, 1, -rank), "on rank 1, the arguments"),
        ((x, x, 1 + rank), "differ in `k`"),
        ((x, x, 1, 1 + rank), "differ in `p`"),
        ((x, x, 1, 2, ["cosine", "inner_product"][rank]), "differ in `metric`"),
        ((half, half, 1), "differ in `queries`"),
        ((x + rank, x, 1), "differ in `queries`"),
        ((x.clone().requires_grad_(rank == 1), x, 1), "requires_grad"),
        ((x, x, 9), "from 0 to the 8 points"),
    ]:
        with pytest.raises(ValueError, match=problem):
            gemcut.distributed.knn(*args)


if __name__ == "__main__":
    dist.init_process_group("gloo", timeout=timedelta(seconds=200))
    torch.manual_seed(0)
    data_parallel_training_has_the_same_gradients()
    cdist_keeps_its_shards()
    with gemcut.use(include="all"):
        cdist_keeps_its_shards()
    sharded_knn_is_the_one_process_answer()
    one_ranks_mistake_raises_on_both()
    print(f"rank {dist.get_rank()} agrees", flush=True)
    dist.destroy_process_group()
    # A gloo thread that drops its last tensor while Python shuts down aborts the process.
    os._exit(0)
