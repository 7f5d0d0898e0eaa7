"""The manual's examples that take the slot."""

import re

import gemcut
import pytest
import torch
from conftest import CHOSEN, ROOT


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def test_the_devices_page(may_fall_back):
    first, second = examples("docs/device.md")
    exec(first, {})
    exec(second, {})


def test_the_page_on_compiling(no_graph_yet):
    for example in examples("docs/compile.md"):
        exec(example, {})


@pytest.mark.skipif(bool(CHOSEN), reason="it downloads a model, and names its own device")
def test_the_readmes_pretrained_model_generates_the_cpus_text():
    exec(examples("README.md")[0], names := {})
    model, inputs = names["model"].float(), names["inputs"]
    assert model.device == gemcut.device("cpu")
    ours = model.generate(**inputs, max_new_tokens=8).cpu()
    assert torch.equal(ours, model.cpu().generate(**inputs.to("cpu"), max_new_tokens=8))
