"""The distributions that are composed of simpler draws. Their bounds are many standard errors wide."""

import math

import pytest
import torch
from conftest import on
from torch import distributions

COUNT = 40_000
CONTINUOUS = {
    "log_normal": (lambda x: x.log_normal_(0.5, 0.7), distributions.LogNormal(0.5, 0.7)),
    "cauchy": (lambda x: x.cauchy_(1, 2), distributions.Cauchy(1.0, 2.0)),
    **{
        f"gamma {shape}": (lambda x, shape=shape: torch._standard_gamma(x.fill_(shape)), distributions.Gamma(shape, 1))
        for shape in (0.3, 1.0, 7.5, 3000.0)
    },
    # The first share of two, when the second's concentration is 1, has the distribution x to the first's.
    "dirichlet": (
        lambda x: torch._sample_dirichlet(torch.stack([x.fill_(3), x / 3], 1))[:, 0] ** 3,
        distributions.Uniform(0.0, 1.0),
    ),
}
DISCRETE = {
    "geometric": (lambda x: x.geometric_(0.3) - 1, distributions.Geometric(0.3)),
    **{
        f"poisson {rate}": (lambda x, rate=rate: torch.poisson(x.fill_(rate)), distributions.Poisson(rate))
        for rate in (0.2, 4.5, 900.0)
    },
    **{
        f"binomial {n}": (lambda x, n=n: torch.binomial(x.fill_(n), x / n * 0.3), distributions.Binomial(n, 0.3))
        for n in (1, 10, 1000)
    },
}
# Of the greatest gap between the drawn and the true distribution functions. It is passed once in a million.
BOUND = 2.7 / math.sqrt(COUNT)


@on("cpu")
@pytest.mark.parametrize(("draw", "truth"), CONTINUOUS.values(), ids=CONTINUOUS)
def test_continuous_draws_follow_their_distribution(device, draw, truth):
    drawn = draw(torch.empty(COUNT, device=device)).cpu().sort().values
    assert (truth.cdf(drawn) - torch.arange(COUNT) / COUNT).abs().max() < BOUND


@on("cpu")
@pytest.mark.parametrize(("draw", "truth"), DISCRETE.values(), ids=DISCRETE)
def test_discrete_draws_follow_their_distribution(device, draw, truth):
    shares = draw(torch.empty(COUNT, device=device)).cpu().long().bincount() / COUNT
    assert (shares - truth.log_prob(torch.arange(len(shares)).float()).exp()).cumsum(0).abs().max() < BOUND


@on("cpu")
def test_every_permutation_is_as_likely(device):
    drawn = torch.stack([torch.randperm(3, device=device) for _ in range(1200)]).cpu()
    orders, counts = drawn.unique(dim=0, return_counts=True)
    assert orders.sort().values.tolist() == [[0, 1, 2]] * 6 and (counts - 200).abs().max() < 65
