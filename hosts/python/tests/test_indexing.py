"""Indexing, on inputs that PyTorch's own samples lack."""

import itertools

import pytest
import torch
from conftest import served


def test_an_expanded_index_is_read_at_every_column(target):
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]], device=target.device)
    index = torch.tensor([[1]], device=target.device).expand(1, 2)
    with target.use(include=["gather"]):
        assert torch.gather(x, 0, index).tolist() == [[3, 4]]
    assert served("gather") == 1


def test_a_32_bit_index_reaches_past_32_bit_offsets(target):
    # Pages that are never touched cost nothing, so only those near each place that a wrong offset could reach are.
    storage = torch.empty(2**31 + 64, dtype=torch.uint8, device=target.device)
    windows = [storage[max(start - 64, 0) : start + 64].zero_() for start in (0, 2**30, 2**31)]
    view = storage.as_strided((3, 1), (2**30, 1))
    index = torch.tensor([2], dtype=torch.int32, device=target.device)
    seven = torch.tensor(7, dtype=torch.uint8, device=target.device)
    with target.use(include=["index_put_", "index.Tensor"]):
        view.index_put_((index,), seven)
        assert view[index].tolist() == [[7]]
    assert (served("index_put_"), served("index.Tensor")) == (1, 1)
    assert storage[2**31] == 7
    assert [int(window.sum()) for window in windows] == [0, 0, 7]


def test_the_last_of_repeated_indices_wins(target):
    index = torch.arange(5000, device=target.device) % 3
    x, src = torch.zeros(4, device=target.device), torch.arange(5000.0, device=target.device)
    with target.use(include=["scatter.src"]):
        assert x.scatter(0, index, src).tolist() == [4998, 4999, 4997, 0]
    assert served("scatter.src") == 1


def test_halves_are_summed_in_f32(target):
    ones = torch.ones(1000, dtype=torch.bfloat16, device=target.device)
    index = torch.zeros(1000, dtype=torch.int64, device=target.device)
    with target.use(include=["index_add"]):
        assert ones[:2].index_add(0, index, ones).tolist() == [1000, 1]
    assert served("index_add") == 1


def test_a_bad_index_raises_pytorchs_error(target):
    if target.device != "cpu":
        pytest.skip("on a GPU it is a device assertion, as in PyTorch")
    weight, index = torch.zeros(3, 2), torch.tensor([0, 3])
    with target.use(include=["embedding"]), pytest.raises(IndexError, match="out of range in self"):
        torch.embedding(weight, index)


def test_a_mask_is_left_to_pytorch(target):
    x, mask = torch.arange(3.0, device=target.device), torch.tensor([True, False, True], device=target.device)
    with target.use(include=["index.Tensor"]):
        assert x[mask].tolist() == [0, 2]
    assert served("index.Tensor") == 0


def test_indexing_gives_pytorchs_strides(target):
    every, i = slice(None), torch.tensor([[0, 1], [2, -1], [1, -3]], device=target.device)
    keys = [(i,), (i.T,), (every, i), (every, every, i.T), (i, every, i[0]), (every, i[:, :1], i[0]), (i.int(),)]
    keys += [(every, i[:1]), (every, i[0, :1]), (i[0].expand(3, 2),), (every, i.int()[0].expand(3, 2))]
    for shape, order, key in itertools.product([(3, 4, 5), (3, 3, 3)], itertools.permutations(range(3)), keys):
        x = torch.randn(shape, device=target.device).permute(order)
        theirs = x[key]
        with target.use(include=["index.Tensor"]):
            ours = x[key]
        assert torch.equal(ours, theirs)
        assert ours.squeeze().stride() == theirs.squeeze().stride(), (x.stride(), key)
    assert served("index.Tensor") > 80
