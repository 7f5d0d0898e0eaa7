"""Samples for the overloads that none of PyTorch's own reach."""

import itertools

import torch
from torch.testing._internal.common_dtype import floating_types_and
from torch.testing._internal.opinfo.core import OpInfo, SampleInput

FLOATS = floating_types_and(torch.float16, torch.bfloat16)
SHAPES = [(), (5,), (3, 4), (2, 8, 3)]


def rand_samples(info, device, dtype, requires_grad, **_):
    return (SampleInput(shape, dtype=dtype, device=device) for shape in SHAPES)


def like_samples(info, device, dtype, requires_grad, **_):
    return (SampleInput(torch.zeros(shape, dtype=dtype, device=device)) for shape in SHAPES)


def dropout_samples(info, device, dtype, requires_grad, **_):
    for shape in SHAPES:
        x = torch.testing.make_tensor(shape, dtype=dtype, device=device, requires_grad=requires_grad)
        yield from (SampleInput(x, p, train) for p in (0.0, 0.3, 1.0) for train in (True, False, None))


def convolution_samples(info, device, dtype, requires_grad, **_):
    def make(*shape):
        return torch.testing.make_tensor(shape, dtype=dtype, device=device, low=-1, high=1, requires_grad=requires_grad)

    for rank, transposed, groups in itertools.product((1, 2, 3), (False, True), (1, 4)):
        x, weight = make(2, 4, *[5] * rank), make(4, 4 // groups, *[3] * rank)
        settings = ([2] * rank, [1] * rank, [1] * rank, transposed, [int(transposed)] * rank, groups)
        yield SampleInput(x, weight, make(4), *settings)
        if rank == 2:
            yield SampleInput(x.detach().contiguous(memory_format=torch.channels_last), weight, None, *settings)


EXTRA_OPINFOS = [
    OpInfo("convolution", dtypes=FLOATS, sample_inputs_func=convolution_samples),
    OpInfo("rand", dtypes=FLOATS, sample_inputs_func=rand_samples, supports_autograd=False),
    # PyTorch's entry of this name calls `randn_like`.
    OpInfo("rand_like", dtypes=FLOATS, sample_inputs_func=like_samples, supports_autograd=False),
    OpInfo("native_dropout", dtypes=FLOATS, sample_inputs_func=dropout_samples),
]
