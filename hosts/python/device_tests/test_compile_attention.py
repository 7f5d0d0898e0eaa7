"""A compiled graph keeps attention whole, and drops only the masks and copies that make no difference."""

import gemcut
import pytest
import torch
from conftest import assert_same
from torch.nn import functional

pytestmark = pytest.mark.usefixtures("no_graph_yet")
INF = float("inf")
# From the positions of the queries and of the keys, and whether the mask can be dropped.
MASKS = {
    "causal": (lambda q, k: (k + 3 <= q + 3)[None, None].expand(2, 1, -1, -1), True),
    "strict": (lambda q, k: q + 1 > k, True),
    "all": (lambda q, k: (q >= 0).expand(-1, len(k)), True),
    "tril": (lambda q, k: k.new_ones(len(k), len(k), dtype=torch.bool).tril(), True),
    "triu": (lambda q, k: torch.full((len(k), len(k)), -INF, device=k.device).triu(1), True),
    "filled": (lambda q, k: torch.zeros(len(k), len(k), device=k.device).masked_fill(k > q, -INF), True),
    "shifted": (lambda q, k: k <= q + 1, False),
    "reversed": (lambda q, k: k >= q, False),
    "window": (lambda q, k: (k <= q) & (k > q - 2), False),
    "transposed": (lambda q, k: (k <= q).T, False),
    "finite": (lambda q, k: torch.where(k <= q, 0.0, -2.0), False),
    "wrapped": (lambda q, k: (k + 126).to(torch.int8) <= (q + 126).to(torch.int8), False),
    "one row": (lambda q, k: (k <= q)[:1], False),
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_of_positions(device, name):
    make, is_dropped = MASKS[name]

    def attend(query, key):
        positions = torch.arange(query.shape[2], device=query.device)
        return functional.scaled_dot_product_attention(query, key, key, make(positions[:, None], positions))

    def outcome(run, place):
        inputs = [x.to(place).requires_grad_() for x in given]
        return (out := run(*inputs)), *torch.autograd.grad(out.square().sum(), inputs)

    given = torch.randn(2, 2, 2, 5, 8)
    for place in (device, "cpu"):
        with gemcut.explain() as explanation:
            ours = outcome(torch.compile(attend, backend="gemcut", fullgraph=True, dynamic=name == "causal"), place)
        assert_same(ours, outcome(attend, "cpu"), rtol=1e-4, atol=1e-4)
        steps = [*explanation.graphs[0].calls, *explanation.graphs[0].left]
        assert all("attention" in step[0] for step in steps) == is_dropped, explanation


def test_a_cache_is_updated_where_it_lies_and_its_heads_are_not_copied(device):
    def step(cache, position, key, query):
        heads = cache.index_copy_(2, position, key)[:, :, None].expand(-1, -1, 3, -1, -1).flatten(1, 2)
        return functional.scaled_dot_product_attention(query, heads, heads)

    given = [torch.randn(1, 2, 9, 8), torch.tensor([4]), torch.randn(1, 2, 1, 8), torch.randn(1, 6, 1, 8)]
    ours = [x.to(device) for x in given]
    with gemcut.explain() as explanation:
        assert_same([torch.compile(step, backend="gemcut")(*ours), ours[0]], [step(*given), given[0]])
    assert explanation.graphs[0].calls == {("index_copy",): 1, ("attention",): 1}


def test_heads_that_were_copied_before_a_write_keep_their_old_values(device):
    def step(cache, query):
        heads = cache[:, :, None].expand(-1, -1, 3, -1, -1).flatten(1, 2)
        cache.mul_(2)
        return functional.scaled_dot_product_attention(query, heads, heads), cache

    given = [torch.randn(1, 2, 9, 8), torch.randn(1, 6, 1, 8)]
    assert_same(torch.compile(step, backend="gemcut")(*(x.to(device) for x in given)), step(*given))
