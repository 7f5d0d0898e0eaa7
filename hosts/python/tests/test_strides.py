"""Every new result has PyTorch's strides, for inputs that are permuted, sliced, expanded or of size 1."""

import os
import random

import gemcut
import pytest
import torch
from conftest import served
from replay import is_written, overload_named, stem
from torch.utils._pytree import tree_leaves, tree_map_only

TRIALS = int(os.environ.get("GEMCUT_TEST_STRIDE_TRIALS", 40))


class Maker:
    """Random arguments for one call."""

    def __init__(self, rng, device):
        self.rng, self.device = rng, device
        self.shape = self.sizes(rng.randint(1, 5))
        self.dim = rng.randrange(len(self.shape))
        self.shared = rng.random() if rng.random() < 0.3 else None

    def sizes(self, rank):
        return [self.rng.choice([1, 1, 2, 3, 4]) for _ in range(rank)]

    def tensor(self, shape=None, dtype=torch.float32):
        """In some calls, all tensors of one shape have one layout."""
        shape = self.shape if shape is None else shape
        rng = self.rng if self.shared is None else random.Random(self.shared)
        order, strides, step = list(reversed(range(len(shape)))), [0] * len(shape), 1
        if rng.random() < 0.2 and len(order) > 3:
            order.insert(0, order.pop(-2))
        elif rng.random() < 0.7:
            rng.shuffle(order)
        for dim in order:
            strides[dim] = step * rng.choice([1] * 12 + [0, 2])
            step = max(step, strides[dim] * shape[dim])
            if shape[dim] == 1 and rng.random() < 0.2:
                strides[dim] = rng.randint(1, 9)
        span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        return torch.ones(span, dtype=dtype, device=self.device).as_strided(shape, strides)

    def broadcast(self):
        shape = [size if self.rng.random() < 0.7 else 1 for size in self.shape]
        return self.shape if self.rng.random() < 0.6 else shape[self.rng.randint(0, len(shape)) :]

    def along(self, *sizes):
        """The shape with `sizes` in place of the chosen dimension."""
        return [*self.shape[: self.dim], *sizes, *self.shape[self.dim + 1 :]]

    def index(self, shape):
        index = self.tensor(shape, torch.int64)
        index.untyped_storage().fill_(0)
        return index

    def indices(self):
        chosen = [dim == self.dim or self.rng.random() < 0.3 for dim in range(len(self.shape))]
        shape = self.sizes(self.rng.randint(1, 2))
        return [self.index(shape[self.rng.randrange(len(shape)) :]) if is_chosen else None for is_chosen in chosen]


def special_arguments(name, m):
    """For the ops whose tensors do not all broadcast to one shape."""
    t, shape, dim, row = m.tensor, m.shape, m.dim, m.shape[m.dim :]
    (b, n, k, c), stats = m.sizes(4), shape[:dim] + [1] * len(row)
    image, large, window = [b, c, n + 1, k + 1], [b, c, n + 2, k + 2], ([2, 2], [1, 1], [1, 1])
    planes, filters = [b, c, n, k], ([1, 1], [0, 0], [1, 1], False, [0, 0], 1)

    def heads(length):
        """CUDA's kernel for f32 is replaced only in a transformer's layout."""
        return t([b, c, length, 8]) if m.shared is None else t([]).new_ones(b, length, c, 8).transpose(1, 2)

    recipes = {
        "convolution": lambda: (t(image), t([n, c, 2, 2]), None, *filters),
        "convolution_backward": lambda: (t([b, n, n, k]), t(image), t([n, c, 2, 2]), [n], *filters, [True] * 3),
        "max_pool2d_with_indices": lambda: (t(image), *window),
        "max_pool2d_with_indices_backward": lambda: (t(large), t(image), *window, [1, 1], False, m.index(large)),
        "avg_pool2d": lambda: (t(image), *window),
        "avg_pool2d_backward": lambda: (t(large), t(image), *window, False, True, None),
        "upsample_nearest2d": lambda: (t(image), large[2:]),
        "upsample_nearest2d_backward": lambda: (t(large), large[2:], image),
        **{f"upsample_bi{kind}2d": lambda: (t(image), large[2:], False) for kind in ("linear", "cubic")},
        **{
            f"upsample_bi{kind}2d_backward": lambda: (t(large), large[2:], image, False) for kind in ("linear", "cubic")
        },
        "native_batch_norm": lambda: (t(planes), t([c]), t([c]), None, None, True, 0.1, 1e-5),
        "native_batch_norm_backward": lambda: (
            *(t(planes), t(planes), t([c]), None, None, t([c]), t([c])),
            *(True, 1e-5, [True] * 3),
        ),
        "native_group_norm": lambda: (t(planes), t([c]), t([c]), b, c, n * k, 1, 1e-5),
        "native_group_norm_backward": lambda: (
            *(t(planes), t(planes), t([b, 1]), t([b, 1]), t([c])),
            *(b, c, n * k, 1, [True] * 3),
        ),
        "scaled_dot_product_attention": lambda: [heads(length) for length in (n, k, k)],
        "mm": lambda: (t([n, k]), t([k, c])),
        "bmm": lambda: (t([b, n, k]), t([b, k, c])),
        "mv": lambda: (t([n, k]), t([k])),
        "dot": lambda: (t([k]), t([k])),
        "addmm": lambda: (t([n, c]), t([n, k]), t([k, c])),
        "baddbmm": lambda: (t([b, n, c]), t([b, n, k]), t([b, k, c])),
        "addmv": lambda: (t([n]), t([n, k]), t([k])),
        "_cdist_forward": lambda: (t([b, n, k]), t([c, k]), 1.0, None),
        "_euclidean_dist": lambda: (t([b, n, k]), t([b, c, k])),
        "_cdist_backward": lambda: (t([b, n, c]), t([b, n, k]), t([b, c, k]), 1.0, t([b, n, c])),
        "cat": lambda: ([t(), t(m.along(n))], dim),
        "stack": lambda: ([t(), t()], m.rng.randint(0, len(shape))),
        "constant_pad_nd": lambda: (t(), [m.rng.randint(-1, 1), m.rng.randint(0, 1)]),
        "select_scatter": lambda: (t(), t(m.along()), dim, 0),
        "select_backward": lambda: (t(m.along()), shape, dim, 0),
        "slice_scatter": lambda: (t(), t(m.along(1)), dim, 0, 1),
        "slice_backward": lambda: (t(m.along(1)), shape, dim, 0, 1, 1),
        "embedding": lambda: (t([n, k]), m.index(shape)),
        "embedding_dense_backward": lambda: (t([*shape, k]), m.index(shape), n, -1, False),
        "index": lambda: (t(), m.indices()),
        "index_put": lambda: (t(), m.indices(), t([])),
        "index_select": lambda: (t(), dim, m.index([n])),
        "index_add": lambda: (t(), dim, m.index([n]), t(m.along(n))),
        "index_copy": lambda: (t(), dim, m.index([n]), t(m.along(n))),
        "index_fill": lambda: (t(), dim, m.index([n]), t([]) if name.endswith("Tensor") else 1),
        "nll_loss_forward": lambda: (t([n, c]), m.index([n]), None, 0, -100),
        "nll_loss_backward": lambda: (t([n]), t([n, c]), m.index([n]), None, 0, -100, t([])),
        "native_layer_norm": lambda: (t(), row, t(row), t(row), 1e-5),
        "native_layer_norm_backward": lambda: (t(), t(), row, t(stats), t(stats), t(row), t(row), [True] * 3),
        "_fused_rms_norm": lambda: (t(), row, t(row), None),
        "_fused_rms_norm_backward": lambda: (t(), t(), row, t(stats), t(row), [True] * 2),
        "_softmax_backward_data": lambda: (t(), t(), dim, torch.float32),
        "_log_softmax_backward_data": lambda: (t(), t(), dim, torch.float32),
        "native_dropout_backward": lambda: (t(), t(shape, torch.bool), 2.0),
        "native_dropout": lambda: (t([*shape, 4]), 0.5, True),
    }
    return recipes[stem(name)]() if stem(name) in recipes else None


def arguments(name, m):
    if name.startswith("_foreach_"):
        # Its lists have one shape, and one of its tensors stands for a number.
        given = {own.name: str(own.type) for own in overload_named(name)._schema.arguments}
        makers = {"List[Tensor]": lambda: [m.tensor()], "Tensor": lambda: m.tensor([]), "List[number]": lambda: [2]}
        return [makers.get(kind, lambda: 2)() for key, kind in given.items() if key not in ("alpha", "dtype")], {}
    if special := special_arguments(name, m):
        return special, {}
    takes_integers = any(word in name for word in ("bitwise", "shift", "gcd", "lcm"))
    dtype, values = torch.int32 if takes_integers or m.rng.random() < 0.1 else torch.float32, {}
    for argument in overload_named(name)._schema.arguments:
        kind, key = str(argument.type), argument.name
        if key == "index":
            values[key] = m.index(m.shape)
        elif key in ("mask", "condition"):
            values[key] = m.tensor(m.broadcast(), torch.bool)
        elif "Tensor" in kind:
            shape = [] if key == "value" else m.broadcast() if values and key != "src" else m.shape
            other = torch.int16 if takes_integers else torch.float16
            values[key] = m.tensor(shape, other if m.rng.random() < 0.1 else dtype)
        elif key in ("dim", "dims"):
            values[key] = [m.dim] if "List" in kind else m.dim
        elif key == "keepdim":
            values[key] = m.rng.random() < 0.5
        elif key == "size":
            values[key] = m.shape
        elif key == "exponent":
            values[key] = m.rng.choice([0, 1, 2, 5])
        elif key in ("min", "max", "correction", "p") or not argument.has_default_value():
            values[key] = {"bool": False, "Optional[bool]": True, "Optional[str]": "floor"}.get(kind, 1)
    return (), values


def makes_a_result_from_a_tensor(name):
    given = overload_named(name)._schema.arguments
    return not any(map(is_written, given)) and any("Tensor" in str(argument.type) for argument in given)


def strides_of(results):
    return [result.stride() for result in tree_leaves(results) if result.numel()]


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
@pytest.mark.parametrize(
    "name", list(filter(makes_a_result_from_a_tensor, [own[0] for own in gemcut._native.overloads()]))
)
def test_a_new_result_has_pytorchs_strides(name, device):
    if (name, device) == ("_fused_rms_norm_backward", "cpu"):
        pytest.skip("PyTorch has no kernel to compare with")
    if (name, device) == ("convolution_backward", "cuda"):
        pytest.skip("cuDNN chooses each gradient's format anew, which differs for some tensors with sizes of 1")
    overload, rng, problems = overload_named(name), random.Random(name), []
    for _ in range(TRIALS):
        args, kwargs = arguments(name, Maker(rng, device))
        try:
            theirs = strides_of(overload(*args, **kwargs))
        except RuntimeError:
            continue
        with gemcut.use(include=name):
            ours = strides_of(overload(*args, **kwargs))
        if ours != theirs:
            given = tree_map_only(torch.Tensor, lambda x: f"{x.dtype}{list(x.shape)} by {x.stride()}", (args, kwargs))
            problems.append(f"{ours}, not {theirs}, for {given}")
    assert not problems, f"{len(problems)} differ:\n" + "\n".join(sorted(problems, key=len)[:3])
    assert served(name) > 0 or (device == "cpu" and torch.Tag.nondeterministic_seeded in overload.tags)


def test_indexing_a_permuted_tensor_gives_one_that_flattens(target):
    x = torch.zeros(1, 3, 1, device=target.device).permute(2, 0, 1)
    with target.use(include="index"):
        result = x[:, torch.tensor([0, 0], device=target.device)]
    assert result.stride() == (6, 3, 1) and served("index.Tensor") == 1


@pytest.mark.parametrize("rows", [5, 30])
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("batch", [(), (1,), (2,)])
def test_the_gradient_of_cdist_for_transposed_inputs(device, rows, p, batch):
    sides = [torch.rand(*batch, 3, count, device=device).mT.requires_grad_() for count in (rows, 4)]
    theirs = torch.autograd.grad(torch.cdist(*sides, p).sum(), sides)
    with gemcut.use():
        ours = torch.autograd.grad(torch.cdist(*sides, p).sum(), sides)
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)
    assert [x.stride()[-2:] for x in ours] == [x.stride()[-2:] for x in theirs] and served("_cdist_backward") == 2
