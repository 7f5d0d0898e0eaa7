"""PyTorch's own samples, for every overload that we register. A new overload is covered unasked.

Each sample runs forward and backward in PyTorch alone, and each ATen call that it makes is then put to every overload
of that op, in PyTorch and in Gemcut.
"""

import contextlib
import copy
import os
import random
import re
from collections import defaultdict

import gemcut
import pytest
import torch
from extra_opinfos import EXTRA_OPINFOS
from replay import Recorder, overload_named, recast, stem
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

OVERLOADS = defaultdict(list)
for overload, function, _ in gemcut._native.overloads():
    # test_lists.py has those that take lists.
    if not overload.startswith(("_foreach_", "_fused_adam", "_fused_sgd")):
        OVERLOADS[function].append(overload)
# PyTorch takes it apart before a call can be recorded. test_attention.py has its samples.
del OVERLOADS["nn.functional.scaled_dot_product_attention"]

DTYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.int16]
DTYPES += [torch.int8, torch.uint8, torch.bool]
# Each dtype costs the simulator a few compiles for each op, so unless asked it takes the first two that an op has.
SIMULATED_DTYPES = [torch.float32, torch.int64, torch.bfloat16, torch.bool]
EVERY_DTYPE = bool(os.environ.get("GEMCUT_TEST_EVERY_DTYPE"))
# The simulator checks every access, so it is given no tensor larger than this.
SIMULATED_ELEMENTS = 1 << 14
# Calls that PyTorch refuses and we answer, as docs/pytorch.md lists them.
MORE_ABLE = re.compile("not implemented for|only supports floating-point|floating-point dtypes")

each_function = pytest.mark.parametrize("function", OVERLOADS)


def infos(function):
    names = {function} | {stem(overload) for overload in OVERLOADS[function]}
    found = [info for info in op_db + EXTRA_OPINFOS if info.name in names]
    assert found, f"no OpInfo reaches {function}"
    return found


def samples_of(info, *args, **options):
    """Max pooling has more than a thousand, of which a seeded choice is enough."""
    samples = list(info.sample_inputs(*args, **options))
    return samples if len(samples) <= 1000 else random.Random(0).sample(samples, 200)


def is_random(overload):
    return torch.Tag.nondeterministic_seeded in overload_named(overload).tags


def expected_outcome(overload, target):
    has_own_stream = is_random(overload) and target.device == "cpu"
    may_have_changed = stem(overload) == "angle" and torch.__version__ >= (2, 12)
    return "declined" if has_own_stream or may_have_changed else "served"


def call(info, sample):
    torch.manual_seed(1)
    if info.op is None:
        return info.inplace_variant(sample.input.clone(), *sample.args, **sample.kwargs)
    return info(sample.input, *sample.args, **sample.kwargs)


def leaves_of(sample):
    values = tree_leaves((sample.input, sample.args, sample.kwargs))
    return [value for value in values if isinstance(value, torch.Tensor) and value.requires_grad]


def gradients(info, sample):
    results = [x for x in tree_leaves(call(info, sample)) if isinstance(x, torch.Tensor) and x.requires_grad]
    weights = [torch.arange(1, x.numel() + 1, device=x.device).double().sin().to(x.dtype).view_as(x) for x in results]
    return torch.autograd.grad(results, leaves_of(sample), weights, allow_unused=True) if results else ()


def skip_if_absent(function, target):
    def has_kernel(overload):
        return not overload.startswith("_fused_rms_norm") or target.device != "cpu"

    if not any(map(has_kernel, OVERLOADS[function])):
        pytest.skip("PyTorch has no kernel to replace on this device")


def recorded_calls(function, target):
    recorder = Recorder({stem(overload) for overload in OVERLOADS[function]})
    has_backward = any("backward" in overload for overload in OVERLOADS[function])
    for info in infos(function):
        supported = info.supported_dtypes(target.device)
        dtypes = [dtype for dtype in DTYPES if dtype in supported]
        if target.route and not EVERY_DTYPE:
            dtypes = [dtype for dtype in SIMULATED_DTYPES if dtype in supported][:2]
        for dtype in dtypes:
            differentiates = has_backward and dtype in info.supported_backward_dtypes(target.device)
            for sample in samples_of(info, target.device, dtype, requires_grad=differentiates):
                for arranged in (sample, sample.noncontiguous()):
                    # A few samples fail in PyTorch itself while they are recorded.
                    with contextlib.suppress(RuntimeError), recorder:
                        (gradients if differentiates else call)(info, arranged)
    calls = {str(call): call for call in recorder.calls}.values()
    return [call for call in calls if not target.route or all(x.numel() <= SIMULATED_ELEMENTS for x in call.tensors())]


def layout_of(x):
    return (
        x.dtype,
        x.shape,
        [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1 and x.numel()],
    )


def is_close(ours, theirs):
    rtol, atol = torch.testing._comparison.default_tolerances(ours.dtype)
    return torch.isclose(ours, theirs.to(ours.dtype), rtol, atol, equal_nan=True)


def in_our_order(call, ours, theirs):
    """PyTorch leaves open the order of ties in topk and an unstable sort, and all order in topk(sorted=False).

    If our results have its values, and pick them from distinct places in the input, this copies ours over them.
    """
    if stem(call.name) not in ("sort", "topk"):
        return
    arguments = overload_named(call.name)._schema.arguments
    given = {argument.name: argument.default_value for argument in arguments}
    given |= dict(zip(given, call.args, strict=False)) | call.kwargs
    if given.get("stable") or list(map(layout_of, ours)) != list(map(layout_of, theirs)):
        return
    (values, indices), dim = ours, int(given["dim"])
    wanted = theirs[0] if given.get("sorted", True) else theirs[0].sort(dim, descending=given["largest"]).values
    are_distinct = indices.dim() == 0 or indices.sort(dim).values.diff(dim=dim).all()
    picked = given["self"].gather(dim, indices)
    if are_distinct and all(torch.allclose(values, other, 0, 0, equal_nan=True) for other in (wanted, picked)):
        for result, replacement in zip(theirs, ours, strict=True):
            result.copy_(replacement)


def problem_with(call, ours, theirs):
    if isinstance(theirs, Exception):
        same = isinstance(ours, Exception) and error_text(ours) == error_text(theirs)
        return None if same or MORE_ABLE.search(str(theirs)) else f"PyTorch raises {theirs!r}; we give {ours!r:.200}"
    if isinstance(ours, Exception):
        return repr(ours)
    in_our_order(call, ours, theirs)
    for position, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        if a is None or b is None or layout_of(a) != layout_of(b):
            if a is b:
                continue
            return f"result {position} is {a is not None and layout_of(a)}, not {b is not None and layout_of(b)}"
        if torch.equal(a, b) or (not is_random(call.name) and is_close(a, b).all()):
            continue
        # Where the two round differently, PyTorch in f64 decides: we must be close to it, or as close as PyTorch is.
        truth = call.in_f64().run()
        if is_random(call.name) or isinstance(truth, Exception) or not a.is_floating_point():
            return f"result {position} is {a}, not {b}"
        a_error, b_error = ((x.double() - truth[position]).abs() for x in (a, b))
        their_worst = b_error.nan_to_num(0, 0, 0).max()
        if not (is_close(a, b) | is_close(a, truth[position]) | (a_error <= their_worst)).all():
            return f"result {position} is off by {a_error.max()} where PyTorch is off by {their_worst}"
    return None


def error_text(error):
    return type(error), re.sub(r"0x\w+", "", str(error).partition("\nException raised from")[0])


def counted(call, boxed_on):
    gemcut.stats(reset=True)
    return call.run(boxed_on), gemcut.stats(why=True)[call.name]


@each_function
def test_samples_give_pytorchs_answers(function, target):
    skip_if_absent(function, target)
    recorded = recorded_calls(function, target)
    pairs = [(call, name) for call in recorded for name in OVERLOADS[function] if stem(name) == stem(call.name)]
    calls = [call for call in (recast(*pair) for pair in pairs) if call]
    theirs = [call.run() for call in calls]
    with target.use(include=OVERLOADS[function]):
        valid = {i: call.run() for i, call in enumerate(calls) if isinstance(theirs[i], list)}
        reasons = [reason for counts in gemcut.stats(why=True).values() for reason in counts["reasons"]]
        ours = [valid[i] if i in valid else call.run() for i, call in enumerate(calls)]
    assert not [reason for reason in reasons if reason.startswith("invalid:")], "PyTorch took these calls"
    problems = [(call, problem_with(call, *results)) for call, *results in zip(calls, ours, theirs, strict=True)]
    problems = [f"{call}: {problem}" for call, problem in problems if problem]
    assert not problems, f"{len(problems)} of {len(calls)} calls differ:\n" + "\n".join(
        problems[:: len(problems) // 4 + 1]
    )

    stats = gemcut.stats(why=True)
    for name in OVERLOADS[function]:
        assert stats[name][expected_outcome(name, target)] > 0, (name, stats[name])

    # The shim has a boxed and an unboxed way in, which must agree.
    worked = [call for call, results in zip(calls, ours, strict=True) if isinstance(results, list)]
    for name in OVERLOADS[function]:
        own = [call for call in worked if call.name == name]
        with target.use(include=OVERLOADS[function]):
            for call in own[:: len(own) // 4 + 1]:
                (boxed, boxed_count), (unboxed, count) = (counted(call, way) for way in (target.device, None))
                assert boxed_count == count, call
                if count["served"]:
                    torch.testing.assert_close(boxed, unboxed, rtol=0, atol=0, equal_nan=True)


def test_error_samples_give_pytorchs_errors(target):
    def error_of(info, sample):
        try:
            call(info, sample)
        except Exception as error:
            return error_text(error)

    checked = 0
    for info in {info.full_name: info for function in OVERLOADS for info in infos(function)}.values():
        errors = list(info.error_inputs(target.device)) if info.error_inputs_func else []
        theirs = [error_of(info, error.sample_input) for error in errors]
        with target.use():
            assert [error_of(info, error.sample_input) for error in errors] == theirs, info.name
        checked += sum(error is not None for error in theirs)
    assert checked > 50


def is_differentiable(function):
    return not any(map(is_random, OVERLOADS[function])) and any(info.supports_autograd for info in infos(function))


@pytest.mark.parametrize("function", list(filter(is_differentiable, OVERLOADS)))
def test_gradients_are_right(function, target):
    skip_if_absent(function, target)
    # The gradients' own ops have their own tests, and would each cost the simulator more compiles.
    include = OVERLOADS[function] if target.route else "all"
    for info in (info for info in infos(function) if info.supports_autograd):
        samples = samples_of(info, target.device, torch.float64, requires_grad=True)
        samples = [sample for sample in samples if sum(x.numel() for x in leaves_of(sample)) <= SIMULATED_ELEMENTS]
        # A norm's samples update running statistics that they share.
        theirs = [gradients(info, sample) for sample in copy.deepcopy(samples)]
        with target.use(include=include):
            ours = [gradients(info, sample) for sample in copy.deepcopy(samples)]
        torch.testing.assert_close(ours, theirs, rtol=1e-7, atol=1e-7, equal_nan=True)

        def passes_gradcheck(sample, info=info):
            leaves = leaves_of(sample)

            def run(*values):
                replacements = {id(leaf): value for leaf, value in zip(leaves, values, strict=True)}
                return call(info, sample.transform(lambda item: replacements.get(id(item), item)))

            return torch.autograd.gradcheck(run, leaves, fast_mode=True, raise_exception=False)

        for sample in [sample for sample in samples if leaves_of(sample)][:3]:
            with target.use(include=include):
                passes = passes_gradcheck(sample)
            # Some samples sit on a kink, where PyTorch fails the check too.
            assert passes or not passes_gradcheck(sample), sample
    assert any(gemcut.stats()[name][expected_outcome(name, target)] for name in OVERLOADS[function])
