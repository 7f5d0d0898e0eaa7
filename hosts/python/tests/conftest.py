import os
import subprocess
import sys
from dataclasses import dataclass

import gemcut
import pytest
import torch


@dataclass(frozen=True)
class Target:
    device: str
    route: dict | None = None

    def use(self, **options):
        return gemcut.use(**{"include": "all", "route": self.route, **options})


needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(
    params=[
        pytest.param(Target("cpu"), id="cpu"),
        pytest.param(Target("cpu", {"cpu": "sim:0"}), id="sim"),
        pytest.param(Target("cuda"), id="gpu", marks=needs_gpu),
    ]
)
def target(request):
    return request.param


@pytest.fixture(params=["cpu", pytest.param("cuda", id="gpu", marks=needs_gpu)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    gemcut.stats(reset=True)
    yield
    gemcut.disable()


def served(name):
    return gemcut.stats()[name]["served"]


def start_python(code, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], env={**os.environ, **environment}, **pipes)


def output_of(process):
    output = process.communicate(timeout=400)[0]
    assert process.returncode == 0, output
    return output
