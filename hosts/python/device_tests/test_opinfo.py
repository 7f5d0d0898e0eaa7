"""Every entry of PyTorch's OpInfo in f32 and bf16, forward and backward, on the device against the CPU."""

import itertools
import warnings
from collections import Counter

import gemcut
import pytest
import torch
from conftest import on
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

ENTRIES = [info for info in op_db if torch.float32 in info.supported_dtypes("cpu")]
SORT = next(info for info in ENTRIES if info.name == "sort")
WITHOUT_FALLBACK = {torch.float32: 560, torch.bfloat16: 500}
# Their values are unwritten memory, or come from another random stream. Their shapes and dtypes are still compared.
UNWRITTEN = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}
RANDOM = {"bernoulli", "cauchy", "exponential", "geometric", "log_normal", "multinomial", "normal", "uniform"}
RANDOM |= {"rand_like", "randint", "randint_like", "randn", "randn_like", "pca_lowrank", "svd_lowrank"}
# They make tensors of a layout that the device does not have.
SPARSE = {"to_sparse", "sparse.mm", "sparse.sampled_addmm"}


def moved(value, place):
    """Keeps the whole storage, since a sample may read past its view."""
    if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
        return place
    if not isinstance(value, torch.Tensor):
        return value
    storage = value.untyped_storage().clone().to(device=place)
    copy = torch.empty(0, dtype=value.dtype, device=place).set_(
        storage, value.storage_offset(), value.shape, value.stride()
    )
    return copy.requires_grad_(value.requires_grad)


def results(info, sample, place):
    values = sample.input, sample.args, sample.kwargs
    values = tree_map(lambda value: moved(value, place), values) if place else values
    # PyTorch wants these indices on the CPU.
    first, args, kwargs = (values[0], sample.args, values[2]) if info.name == "tensor_split" else values
    leaves = [x for x in tree_leaves(values) if isinstance(x, torch.Tensor) and x.requires_grad]
    outputs = info(first, *args, **kwargs)
    # It leaves out what is not unique, such as the signs of eigenvectors.
    smooth = tree_leaves(sample.output_process_fn_grad(outputs))
    smooth = [x for x in smooth if isinstance(x, torch.Tensor) and x.requires_grad]
    weights = [torch.arange(1.0, x.numel() + 1).sin().bfloat16().view(x.shape).to(x.device, x.dtype) for x in smooth]
    gradients = torch.autograd.grad(smooth, leaves, weights, allow_unused=True) if smooth and leaves else ()
    return [x.detach().cpu() if isinstance(x, torch.Tensor) else x for x in tree_leaves((outputs, gradients))]


def is_random(info, sample):
    dropout_p = sample.args[9] if info.name.endswith("multi_head_attention_forward") else sample.kwargs.get("dropout_p")
    draws = any(part in info.name for part in ("dropout", "rrelu", "fractional_max_pool"))
    return info.name in RANDOM or (draws and "backward" not in info.name) or bool(dropout_p)


def in_f64(sample):
    def upcast(value):
        if isinstance(value, torch.Tensor) and value.dtype in WITHOUT_FALLBACK:
            return value.detach().double().requires_grad_(value.requires_grad)
        return torch.float64 if isinstance(value, torch.dtype) and value in WITHOUT_FALLBACK else value

    return sample.transform(upcast)


def check(info, sample, ours, theirs):
    if info.name in UNWRITTEN or is_random(info, sample):
        ours, theirs = ([x if x is None else (x.shape, x.dtype) for x in values] for values in (ours, theirs))
        assert ours == theirs
        return
    if info.name in ("sort", "argsort", "topk") and not sample.kwargs.get("stable"):
        # The order of ties is open, and ours is the stable one.
        if info.name != "topk":
            theirs = results(info, type(sample)(sample.input, **stable(sample)), torch.device("cpu"))
        elif sample.args[3:] == (False,):
            theirs = results(info, type(sample)(sample.input, args=sample.args[:3]), torch.device("cpu"))
    if info.name == "msort":
        theirs = results(SORT, type(sample)(sample.input, dim=0, stable=True), torch.device("cpu"))[::2]
    if info.name == "mode" and sample.input.dim() == 1 and sample.input[ours[1]] == theirs[0]:
        # Which of its places is named is open too.
        ours, theirs = ours[:1], theirs[:1]
    if info.name.endswith(("native_layer_norm", "native_batch_norm", "batch_norm_legit", "batch_norm_with_update")):
        # The device saves statistics in f32, as CUDA does.
        ours[1:3] = [own.to(other.dtype) for own, other in zip(ours[1:3], theirs[1:3], strict=True)]
    if "native_batch_norm" in info.name and not sample.args[-3]:
        # Outside training the CPU saves no statistics, and CUDA, which the device follows, saves the running ones.
        ours[1:3] = theirs[1:3]
    try:
        torch.testing.assert_close(ours, theirs, equal_nan=True)
    except AssertionError:
        # Where the two round differently, f64 decides: our error must be of the size of the CPU's own.
        for a, b, exact in zip(ours, theirs, results(info, in_f64(sample), torch.device("cpu")), strict=True):
            if isinstance(a, torch.Tensor) and (a.is_floating_point() or a.is_complex()) and a.numel():
                assert (a.shape, a.dtype) == (b.shape, b.dtype)
                scale, their_error = (x.abs().nan_to_num(0, 0, 0).max().item() for x in (exact, b - exact))
                epsilon = torch.finfo(a.dtype).eps if a.dtype == torch.bfloat16 else 4 * torch.finfo(torch.float32).eps
                slack = max(1e-5, 4 * their_error, epsilon * scale)
                is_close = torch.isclose(a.to(exact.dtype), exact, 1.3e-6, slack, equal_nan=True)
                if not (is_close | torch.isclose(a, b, 1.3e-6, 1e-5, equal_nan=True)).all():
                    raise
            else:
                torch.testing.assert_close(a, b, equal_nan=True)


def stable(sample):
    return {
        "args": (),
        "kwargs": dict(zip(("dim", "descending"), sample.args, strict=False)) | sample.kwargs | {"stable": True},
    }


def outcome(info, device, dtype=torch.float32):
    """Raises an error if an answer is wrong."""
    gemcut.fallbacks(reset=True)
    differentiates = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    ran = False
    samples = info.sample_inputs("cpu", dtype, requires_grad=differentiates)
    for sample in samples if dtype in info.supported_dtypes("cpu") else ():
        try:
            theirs = results(info, sample, torch.device("cpu"))
        except Exception:
            continue
        try:
            check(info, sample, results(info, sample, device), theirs)
        except Exception as error:
            raise AssertionError(f"{info.full_name} on {sample.summary()}: {error}") from error
        ran = True
    return "not run by the CPU" if not ran else "through the CPU" if gemcut.fallbacks() else "on the device"


@on("cpu")
@pytest.mark.parametrize("dtype", WITHOUT_FALLBACK, ids=str)
def test_no_answer_is_wrong_and_most_need_no_fallback(device, dtype, monkeypatch):
    monkeypatch.delenv("GEMCUT_FALLBACK")
    counts, wrong = Counter(), []
    for info in ENTRIES:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                counts["sparse" if info.name in SPARSE else outcome(info, device, dtype)] += 1
        except AssertionError as error:
            wrong.append(str(error)[:1000])
    print(f"{len(ENTRIES)} entries in {dtype} on {torch.gemcut.get_device_name()}: {dict(counts)}")
    if wrong:
        pytest.fail("\n\n".join(wrong))
    assert counts["on the device"] >= WITHOUT_FALLBACK[dtype]


@on("cpu")
def test_results_reach_out_in_a_half_type(device, may_fall_back):
    """Decompositions upcast their arguments. A result that was left in such a copy would stay NaN here."""
    checked = 0
    for info in (info for info in ENTRIES if info.supports_out and torch.bfloat16 in info.supported_dtypes("cpu")):
        for sample in itertools.islice(info.sample_inputs("cpu", torch.bfloat16), 3):
            if info.name in UNWRITTEN | SPARSE or is_random(info, sample):
                break
            first, args, kwargs = tree_map(
                lambda value: moved(value, device), (sample.input, sample.args, sample.kwargs)
            )
            result = info(first, *args, **kwargs)
            if isinstance(result, torch.Tensor) and result.is_floating_point():
                out = torch.full_like(result, torch.nan, memory_format=torch.contiguous_format)
                info(first, *args, **kwargs, out=out)
                torch.testing.assert_close(out.cpu(), result.cpu(), equal_nan=True, msg=info.full_name)
                checked += 1
    assert checked > 400
