"""These tests take PyTorch's slot for an outside device, so they have a process apart from those in `../tests`."""

import os
import subprocess
import sys
from pathlib import Path

import gemcut
import pytest
import torch

ROOT = Path(__file__).parents[3]
PLUGINS = [ROOT / f"target/debug/libgemcut_{name}.so" for name in ("kunlunxin", "tsingmicro")]
# Such as "nvidia:0". It takes the place of every device but those that a test names itself.
CHOSEN = os.environ.get("GEMCUT_TEST_DEVICE")

for plugin in PLUGINS:
    gemcut.load_plugin(plugin)
gemcut.device(CHOSEN or "cpu")


def on(*names):
    """Runs a test on each of these devices."""
    return pytest.mark.parametrize("device", [CHOSEN] if CHOSEN else names, indirect=True)


@pytest.fixture
def device(request):
    """By default one whose memory faults if the host touches it, and whose streams defer their work."""
    chosen = gemcut.device(getattr(request, "param", CHOSEN or "kunlunxin:0"))
    with torch.gemcut.device(chosen):
        yield chosen
        torch.accelerator.synchronize()


@pytest.fixture(autouse=True)
def fresh(monkeypatch):
    monkeypatch.setenv("GEMCUT_FALLBACK", "error")
    torch.manual_seed(0)
    gemcut.fallbacks(reset=True)


@pytest.fixture
def may_fall_back(monkeypatch, recwarn):
    monkeypatch.delenv("GEMCUT_FALLBACK")


@pytest.fixture
def no_graph_yet():
    torch.compiler.reset()


def assert_same(ours, theirs, **tolerances):
    torch.testing.assert_close(ours, theirs, check_device=False, **tolerances)


def run_python(code, **environment):
    plugins = [*map(str, PLUGINS), *filter(None, [os.environ.get("GEMCUT_PLUGIN_PATH")])]
    environment = {**os.environ, "GEMCUT_PLUGIN_PATH": os.pathsep.join(plugins), **environment}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
