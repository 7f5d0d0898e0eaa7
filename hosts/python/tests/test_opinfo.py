"""PyTorch's own samples, for every overload that we register. A new overload is covered unasked."""

import re
from collections import defaultdict

import gemcut
import pytest
import torch
from conftest import served
from torch.testing._internal.common_methods_invocations import op_db

OVERLOADS = defaultdict(list)
for overload, function, _ in gemcut._native.overloads():
    OVERLOADS[function].append(overload)

DTYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.int16]
DTYPES += [torch.int8, torch.uint8, torch.bool]
# No OpInfo passes a generator; test_gpu.py does.
UNSAMPLED = {"randn.generator"}

each_function = pytest.mark.parametrize("function", OVERLOADS)


def infos(function):
    names = {function} | {overload.partition(".")[0].removesuffix("_") for overload in OVERLOADS[function]}
    found = [info for info in op_db if info.name in names]
    assert found, f"no OpInfo reaches {function}"
    return found


def is_random(function):
    packet = getattr(torch.ops.aten, OVERLOADS[function][0].partition(".")[0])
    return torch.Tag.nondeterministic_seeded in getattr(packet, packet.overloads()[0]).tags


def call(info, sample):
    torch.manual_seed(1)
    if info.op is None:
        return info.inplace_variant(sample.input.clone(), *sample.args, **sample.kwargs)
    return info(sample.input, *sample.args, **sample.kwargs)


def in_f64(sample):
    return sample.transform(lambda x: x.double() if isinstance(x, torch.Tensor) and x.is_floating_point() else x)


def assert_served(function, target, overloads):
    counts = {name: gemcut.stats()[name] for name in overloads}
    if is_random(function) and target.device == "cpu":
        assert all(count["served"] == 0 < count["declined"] for count in counts.values()), counts
    else:
        assert all(count["served"] > 0 for count in counts.values()), counts


@each_function
def test_samples_give_pytorchs_answers(function, target):
    for info in infos(function):
        for dtype in (dtype for dtype in DTYPES if dtype in info.supported_dtypes(target.device)):
            samples = list(info.sample_inputs(target.device, dtype))
            for sample in samples + [sample.noncontiguous() for sample in samples]:
                theirs = call(info, sample)
                with target.use():
                    ours = call(info, sample)
                assert (ours.dtype, ours.shape, ours.stride()) == (theirs.dtype, theirs.shape, theirs.stride()), sample
                if is_random(function):
                    assert torch.equal(ours, theirs), sample
                else:
                    # Against PyTorch in f64, since in f32 its matrix product is further from the truth than we are.
                    torch.testing.assert_close(ours, call(info, in_f64(sample)).to(dtype), equal_nan=True)
    forward = [name for name in OVERLOADS[function] if "backward" not in name and name not in UNSAMPLED]
    assert_served(function, target, forward)


def error_of(info, sample):
    with pytest.raises(Exception) as caught:
        call(info, sample)
    return caught.type, re.sub(r"0x\w+", "", str(caught.value))


def test_error_samples_give_pytorchs_errors(target):
    checked = 0
    for info in (info for function in OVERLOADS for info in infos(function) if info.error_inputs_func):
        for error in info.error_inputs(target.device):
            theirs = error_of(info, error.sample_input)
            with target.use():
                assert error_of(info, error.sample_input) == theirs
            checked += 1
    assert checked > 0


@pytest.mark.parametrize("function", [function for function in OVERLOADS if not is_random(function)])
def test_gradients_are_right(function, target):
    for info in infos(function):
        for sample in info.sample_inputs(target.device, torch.float64, requires_grad=True):
            values = [sample.input, *sample.args]

            def run(*values, info=info, sample=sample):
                return info(*values, **sample.kwargs)

            def gradients(values=values):
                result = run(*values)
                leaves = [value for value in values if isinstance(value, torch.Tensor)]
                return torch.autograd.grad(result, leaves, torch.ones_like(result).cumsum(-1), allow_unused=True)

            theirs = gradients()
            with target.use():
                torch.testing.assert_close(gradients(), theirs, rtol=1e-7, atol=1e-7, check_stride=True)
                assert torch.autograd.gradcheck(run, values, fast_mode=True)
    assert all(served(name) > 0 for name in OVERLOADS[function])
