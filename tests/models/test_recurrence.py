import math
from itertools import product

import numpy as np
import pytest
import torch

from tsrep.data.cases.masks import draw_masks
from tsrep.data.cases.settings import MaskConfig
from tsrep.models.recurrence import RecurrenceLoss, pairs_of, recurrence_plot


def example(steps, channels, seed=0):
    torch.manual_seed(seed)
    values = torch.randn(2, steps, channels, dtype=torch.float64)
    known = torch.rand(values.shape) > 0.03
    known[1, -2:] = False
    return values, known, known & (torch.rand(values.shape) < 0.15)


def double_loop(values, known, hidden, order, points):
    distances, scored = (torch.zeros(len(points), len(points), dtype=t) for t in (float, bool))
    for (row, i), (column, j) in product(enumerate(points), repeat=2):
        one, other = slice(i, i + order), slice(j, j + order)
        distances[row, column] = math.dist(values[one].flatten(), values[other].flatten())
        whole = known[one].all() and known[other].all()
        scored[row, column] = i != j and whole and (hidden[one].any() or hidden[other].any())
    return distances, scored


@pytest.mark.parametrize(("order", "channels"), [(1, 1), (2, 3), (3, 2)])
def test_plots_and_their_masks_equal_a_double_loop(order, channels):
    values, known, hidden = example(14, channels, seed=order)
    plot = recurrence_plot(values, known, hidden, order)
    for case in range(2):
        distances, scored = double_loop(
            values[case], known[case], hidden[case], order, range(15 - order)
        )
        torch.testing.assert_close(plot.distances[case], distances / math.sqrt(order * channels))
        assert plot.scored[case].equal(scored)
    assert 0 < plot.scored.float().mean() < 1


def test_a_long_series_is_sampled_among_its_whole_points():
    values, known, hidden = example(400, 1)
    known[0, 150:] = False
    plot = recurrence_plot(values, known, hidden, 2, scaled=False)
    points = plot.points[0].tolist()
    distances, scored = double_loop(values[0], known[0], hidden[0], 2, points)
    torch.testing.assert_close(plot.distances[0], distances)
    assert plot.scored[0].equal(scored)
    assert len(set(points)) == 128
    assert all(known[0, point : point + 2].all() for point in points)
    assert plot.points[1].float().mean() == pytest.approx(200, abs=30)


@pytest.mark.parametrize(("order", "channels"), [(1, 1), (3, 1), (1, 12)])
def test_the_scored_share_is_the_expected_one(order, channels):
    hidden = torch.from_numpy(
        draw_masks((300, 100, channels), MaskConfig(), np.random.default_rng(0))
    )
    plot = recurrence_plot(hidden.float(), torch.ones_like(hidden), hidden, order)
    expected = 1 - (0.85 * (16 / 17) ** (order - 1)) ** (2 * channels)
    assert plot.scored.float().mean() == pytest.approx(expected, abs=0.02)


def test_the_modes_pairs():
    assert pairs_of("RATE", 3) == [(3, 1), (3, 2), (3, 3)]
    assert pairs_of("RS", 3) == [(1, 1), (2, 2), (3, 3)]
    assert pairs_of("RPW", 3) == [(1, 1), (2, 1), (2, 2), (3, 1), (3, 2), (3, 3)]


@pytest.mark.parametrize(("mode", "literal"), [("RATE", False), ("RS", True), ("RPW", False)])
@pytest.mark.parametrize("steps", [10, 140])
def test_the_loss_follows_its_formula(mode, literal, steps):
    values, known, hidden = example(steps, 2)
    loss, outputs = (
        RecurrenceLoss(4, 2, mode, literal=literal).double(),
        torch.randn(2, 2, steps, 4).double(),
    )
    recovered = loss.recover(outputs, values, known, hidden)
    errors = []
    for layer, order in pairs_of(mode, 2):
        head, plot = loss.heads[order - 1], recovered[layer, order][0]
        points = plot.points if steps > 128 else torch.arange(steps - order + 1).expand(2, -1)
        runs = torch.stack(
            [outputs[layer - 1, n, points[n, :, None] + torch.arange(order)] for n in (0, 1)]
        )
        states = (
            torch.einsum("bpdw,vwd->bpv", runs, head.convolution.weight) + head.convolution.bias
        )
        guess = torch.einsum("biv,bjv->bij", head.left(states), head.right(states)) / 2 + head.bias
        truth = (
            recurrence_plot(values, known, hidden, order, scaled=not literal)
            if steps <= 128
            else plot
        )
        errors.append((guess - truth.distances)[truth.scored].square().mean())
    torch.testing.assert_close(loss(recovered), sum(errors) / (1 if literal else len(errors)))


def test_nothing_hidden_costs_nothing():
    values, known, hidden = example(2, 1)
    loss = RecurrenceLoss(4, 3, "RPW").double()
    assert loss(loss.recover(torch.randn(3, 2, 2, 4).double(), values, known, hidden & False)) == 0
