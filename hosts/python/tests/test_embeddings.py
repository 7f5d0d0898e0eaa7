"""`cdist` and `knn` on a real model's embeddings, against SciPy."""

import re
from pathlib import Path

import gemcut
import numpy
import pytest
import torch
import transformers
from conftest import needs_gpu
from scipy.spatial.distance import cdist

NAME = "sentence-transformers/all-MiniLM-L6-v2"
DEVICES = ["cpu", "sim:0", pytest.param("nvidia:0", marks=needs_gpu)]
# Small calls would not take the products.
FORCED = """
version: 1
backend: sim
kernels:
  cdist_by_products: {params: {USE: [{when: K == 384, then: 1}]}}
  knn_scan: {params: {PREFILTER: [{when: K == 384, then: 1}]}}
"""


@pytest.fixture(scope="module")
def embeddings(tmp_path_factory):
    """Of each token in some sentences. A word that comes back makes a cluster, and a sentence that does makes ties."""
    (file := tmp_path_factory.mktemp("heuristics") / "forced.yaml").write_text(FORCED)
    gemcut.load_heuristics(file)
    lines = re.findall(r"[A-Z][a-z ,]{40,}", (Path(__file__).parents[3] / "docs/architecture.md").read_text())[:60]
    tokens = transformers.AutoTokenizer.from_pretrained(NAME)(lines, padding=True, return_tensors="pt")
    with torch.no_grad():
        rows = transformers.AutoModel.from_pretrained(NAME)(**tokens)[0][tokens.attention_mask.bool()].numpy()
    assert len(rows) > 300
    return numpy.concatenate([rows, rows[:40]])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("p", "name"), [(1, "cityblock"), (2, "euclidean")])
def test_distances(embeddings, device, p, name):
    some = embeddings[::7] if device == "sim:0" else embeddings
    numpy.testing.assert_allclose(
        gemcut.ops.cdist(some, embeddings, p, device=device), cdist(some, embeddings, name), 1e-5
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("metric", ["minkowski", "cosine", "inner_product"])
@pytest.mark.parametrize("dtype", [numpy.float32, numpy.float16])
def test_neighbours(embeddings, device, metric, dtype):
    queries, points = embeddings[::11], embeddings.astype(dtype)
    values, indices = gemcut.ops.knn(queries, points, 10, metric=metric, device=device)
    exact = [rows.astype(float) for rows in (queries, points)]
    scores = -numpy.einsum("if,jf->ij", *exact) if metric == "inner_product" else cdist(*exact, metric)
    numpy.testing.assert_array_equal(indices, scores.astype(numpy.float32).argsort(stable=True)[:, :10])
    expected = numpy.take_along_axis(scores, indices, 1) * (-1 if metric == "inner_product" else 1)
    numpy.testing.assert_allclose(values, expected, 1e-6, 1e-12)
