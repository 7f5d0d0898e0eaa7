"""The overloads that `registered_ops()` lists without a kernel of their own do run on the device, and are right."""

import contextlib
import itertools
import warnings
from collections import defaultdict

import gemcut
import pytest
import torch
from conftest import on
from extra_opinfos import EXTRA_OPINFOS
from gemcut import _shim, _stats
from replay import Call, Recorder, overload_named, recast, stem
from test_opinfo import ENTRIES, moved, results
from torch.utils._pytree import tree_leaves, tree_map

SAMPLES, CALLS = 16, 6


def recorded(stems):
    """By their stem, the calls that OpInfo's samples make on the CPU."""
    recorder, calls = Recorder(stems), defaultdict(list)
    for info in ENTRIES + EXTRA_OPINFOS:
        differentiates = info.supports_autograd and torch.float32 in info.supported_backward_dtypes("cpu")
        samples = list(info.sample_inputs("cpu", torch.float32, requires_grad=differentiates))
        for sample in samples[:: len(samples) // SAMPLES + 1]:
            with contextlib.suppress(Exception), recorder:
                results(info, sample, None)
    with recorder:
        torch.poisson(torch.randperm(5).float()), torch.eye(3).unique(dim=0), torch.eye(3).polygamma_(1)
        torch._standard_gamma(torch.ones(3)), torch.binomial(torch.ones(3), torch.ones(3) / 2)
        torch._native_batch_norm_legit_no_training(torch.eye(3), *torch.rand(4, 3), 0.1, 1e-5)
        torch._weight_norm(torch.eye(3, requires_grad=True), torch.ones(3, 1)).sum().backward()
    for call in recorder.calls:
        if all(x.layout == torch.strided and x.numel() and not x.is_complex() for x in call.tensors()):
            calls[stem(call.name)].append(call)
    return calls


def problem(name, calls, device):
    own = [call for call in calls[stem(name)] if call.name == name] or calls[stem(name)]
    pairs = ((call, call.run()) for call in (recast(call, name) for call in own) if call)
    pairs = list(itertools.islice((pair for pair in pairs if isinstance(pair[1], list)), CALLS))
    for call, theirs in pairs:
        args, kwargs = tree_map(lambda value: moved(value, device), (call.args, call.kwargs))
        has_device = any(argument.name == "device" for argument in overload_named(name)._schema.arguments)
        ours = Call(name, args, kwargs | ({"device": device} if has_device else {})).run()
        if isinstance(ours, Exception):
            return f"{call}: {ours!r}"
        if torch.Tag.nondeterministic_seeded in overload_named(name).tags:
            ours, theirs = ([torch.zeros_like(x) for x in tree_leaves(side)] for side in (ours, theirs))
        # These also return what only their own backward pass reads.
        kept = 1 if any(part in name for part in ("batch_norm", "embedding_bag", "ctc", "log_sigmoid_f")) else None
        try:
            torch.testing.assert_close(
                ours[:kept], theirs[:kept], rtol=1e-4, atol=1e-4, equal_nan=True, check_device=False
            )
        except AssertionError as error:
            return f"{call}: {error}"
    return None if pairs else "no sample reaches it"


@on("cpu")
def test_each_composed_overload_gives_the_cpus_answers(device):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        calls = recorded(set(map(stem, _stats.composed())))
        problems = {name: problem(name, calls, device) for name in _stats.composed()}
    assert not {name: found for name, found in problems.items() if found}
    assert not _stats.composed() & set(_shim.aten_overloads())


def test_core_aten_is_whole_but_for_its_ffts():
    def is_missing(name):
        overload = overload_named(name)
        is_taken_apart = overload.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd)
        return torch.Tag.core in overload.tags and not (overload.is_view or is_taken_apart)

    names = {name.removeprefix("aten::") for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")}
    # The device itself makes and resizes tensors, and reads them back.
    its_own = {"empty.memory_format", "empty_strided", "resize_", "_local_scalar_dense"}
    assert set(filter(is_missing, names - its_own - set(gemcut.registered_ops()))) == {"_fft_c2r", "_fft_r2c"}


def test_a_name_that_only_the_device_runs_is_no_error_to_enable():
    with pytest.warns(UserWarning, match="'median' only on gemcut.device"), gemcut.use(["median", "add"]):
        torch.ones(3).add(1).median()
    assert gemcut.stats()["median"] == {"served": 0, "declined": 0}
