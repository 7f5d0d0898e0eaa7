"""Zeros, infinities and NaN, which PyTorch's samples leave out and on which its releases change their minds."""

import gemcut
import pytest
import torch
from test_opinfo import OVERLOADS, infos, is_close
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo

SPECIAL = torch.tensor([0, 0.5, 1, 3, 100, torch.inf, torch.nan])
SPECIAL = torch.cat([SPECIAL, -SPECIAL[:-1]])
UFUNCS = {
    info.full_name: info
    for function in OVERLOADS
    for info in infos(function)
    if isinstance(info, UnaryUfuncInfo | BinaryUfuncInfo) and torch.float32 in info.supported_dtypes("cpu")
}


@pytest.mark.parametrize("name", UFUNCS)
def test_special_values_give_pytorchs_answers(name):
    info = UFUNCS[name]
    sample, is_unary = next(iter(info.sample_inputs("cpu", torch.float32))), isinstance(info, UnaryUfuncInfo)
    strided = torch.cartesian_prod(SPECIAL, SPECIAL).unbind(1)[: 1 if is_unary else 2]
    dense = [x.contiguous() for x in strided]

    def run(operands):
        return info(*operands, *sample.args[len(operands) - 1 :], **sample.kwargs)

    def agrees(ours, theirs):
        # Which of two equal zeros `maximum` and its like return is left open.
        same_zero = (ours != 0) | (ours.signbit() == theirs.signbit()) | (not is_unary)
        return is_close(ours, theirs) & same_zero

    with gemcut.use("all"):
        ours = run(dense)
    # PyTorch's vector and scalar loops do not always agree, and either will do.
    wrong = ~(agrees(ours, run(dense)) | agrees(ours, run(strided)))
    assert not wrong.any(), f"{[x[wrong] for x in dense]} give {ours[wrong]}, not {run(dense)[wrong]}"
