import json
import subprocess
import sys
from xml.etree import ElementTree

import gemcut
import pytest
import torch
from gemcut import _native

SVG = "{http://www.w3.org/2000/svg}"


def test_peers_are_timed_and_a_simulated_device_is_marked(tmp_path):
    command = [sys.executable, "-m", "gemcut.bench", "gelu", "knn", "--device=sim:0", "--only=gelu|knn"]
    table = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "these times mean nothing" in table and "torch.compile" in table
    rows = json.loads((tmp_path / "gemcut-bench/peers.json").read_text())["rows"]
    assert [row["op"] for row in rows] == ["knn", "gelu"]
    assert all(row[peer]["seconds"] > 0 for row in rows for peer in ("gemcut", "eager", "compile"))
    words = [text.text for text in ElementTree.parse(tmp_path / "gemcut-bench/peers.svg").iter(f"{SVG}text")]
    assert "these times mean nothing" in words[0] and "gelu f32 16x64" in words


def test_markup_stays_text_in_a_chart():
    name = "</text><script>alert('&')</script>"
    chart = {"title": name, "unit": name, "baseline": 1, "series": [name], "rows": [{"label": name, "values": [0.5]}]}
    tree = ElementTree.fromstring(_native.chart(json.dumps(chart)))
    assert [text.text.endswith(name) for text in tree.iter(f"{SVG}text")] == [True] * 4


def test_a_recorded_run_can_be_tuned(tmp_path, monkeypatch):
    file, x = tmp_path / "calls.json", torch.rand(40, 64)
    with gemcut.use(include="all"), gemcut.record(file):
        for step in range(3):
            x.T[1:] * (step + 0.1)
        torch.embedding(x, torch.arange(5)).softmax(0), torch.cdist(x, x, float("inf"))
        with pytest.raises(RuntimeError, match="already"), gemcut.record(file):
            pass
    calls = json.loads(file.read_text())["calls"]
    assert (calls[0]["op"], calls[0]["count"]) == ("mul", 3)
    assert calls[0]["args"][0] == {"dtype": "f32", "shape": [63, 40], "strides": [1, 64], "misaligned": True}

    monkeypatch.setenv("GEMCUT_CACHE_DIR", str(tmp_path / "cache"))
    tune = [sys.executable, "-m", "gemcut", "tune", "--device=cpu", "--json", "--from", file]
    report = json.loads(subprocess.check_output(tune))
    assert {"mul", "embedding", "softmax", "cdist"} <= {row["op"] for row in report["rows"]} and not report["skipped"]
