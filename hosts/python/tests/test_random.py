"""The distributions on our own stream. Conformance holds every device to the same values, so the CPU speaks for all."""

import numpy as np
import pytest
import torch
from conftest import output_of, start_python
from gemcut import ops

COUNT = 1 << 20


def assert_mean(values, mean, variance):
    deviations = (values.mean(dtype=np.float64) - mean) / np.sqrt(variance / values.size)
    assert abs(deviations) < 4


def test_rand_is_uniform_and_uncorrelated():
    values = ops.rand(COUNT, seed=1, device="cpu")
    assert 0 <= values.min() < 1e-4 and 1 - 1e-4 < values.max() < 1
    counts = np.bincount((values * 256).astype(int))
    assert abs(((counts - COUNT / 256) ** 2 / (COUNT / 256)).sum() - 255) < 4 * np.sqrt(2 * 255)
    for lag in range(1, 5):
        assert_mean((values[lag:] - 0.5) * (values[:-lag] - 0.5), 0, 1 / 144)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_uniform_fills_its_interval_and_never_reaches_the_top(dtype):
    values = torch.from_dlpack(ops.uniform(COUNT, -3, 5, dtype, seed=2, device="cpu")).double().numpy()
    assert -3 <= values.min() < -2.99 and 4.9 < values.max() < 5
    assert_mean(values, 1, 64 / 12)


def test_normal_has_its_mean_and_deviation():
    standard = (ops.normal(COUNT, -3, 0.5, seed=3, device="cpu") + 3) / 0.5
    for power, mean, variance in [(1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)]:
        assert_mean(standard**power, mean, variance)


@pytest.mark.parametrize("p", [0.001, 0.25, 0.9])
def test_dropout_drops_independently_and_scales_the_rest(p):
    out, mask = ops.dropout(np.full(COUNT, 3, np.float32), p, seed=4)
    assert_mean(mask, 1 - p, p * (1 - p))
    assert_mean((mask[1:] - (1 - p)) * (mask[:-1] - (1 - p)), 0, (p * (1 - p)) ** 2)
    np.testing.assert_allclose(out, mask * 3 / (1 - p), rtol=2e-7)


def test_an_element_depends_on_seed_offset_and_index_alone():
    values = ops.rand(1000, seed=5, device="cpu")
    assert np.array_equal(ops.rand(15, seed=5, device="sim:0"), values[:15])
    assert np.array_equal(ops.uniform(8, from_=0, to=1, seed=5, offset=2, device="cpu"), values[8:16])
    x = np.ones((6, 10), np.float32)
    assert np.array_equal(ops.dropout(x, 0.5, seed=5)[1], ops.dropout(np.asfortranarray(x), 0.5, seed=5)[1])


def test_the_ops_on_pytorchs_stream_pass_their_cases():
    # Only the PyTorch host registers them, which it does when it first reads its table.
    command = "gemcut conform --device sim:0 --op aten_normal --op aten_uniform --op aten_dropout"
    code = f"import gemcut; gemcut.stats(); raise SystemExit(gemcut._native.command({command.split()}))"
    assert " 0 failed, 0 unsupported" in output_of(start_python(code))
