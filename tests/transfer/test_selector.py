from itertools import permutations

import numpy as np
import pytest
import torch

from tsrep.errors import UsageError
from tsrep.models.selector import SourceSelector
from tsrep.pipelines.transfer.config import SelectorConfig
from tsrep.pipelines.transfer.pairs import Groups, planned_pairs
from tsrep.pipelines.transfer.selector import Examples, fit_selector
from tsrep.pipelines.transfer.sets import read_set
from tsrep.pipelines.transfer.warping import dtw


def test_the_order_of_heads_does_not_matter_but_the_roles_do():
    torch.manual_seed(0)
    network, (source, target) = SourceSelector(4, 12).eval(), torch.randn(2, 5, 4, 12)
    shuffled = network(source[:, [2, 0, 3, 1]], target[:, [3, 2, 1, 0]])
    assert shuffled.equal(network(source, target))
    assert not torch.allclose(network(target, source), shuffled, atol=1e-4)


def test_a_planted_rule_is_learned_and_holds_on_unseen_sets():
    """Sets come in three kinds, and a source helps a target of its own kind."""
    torch.manual_seed(0)
    kinds = torch.arange(30) % 3
    weights = torch.randn(4, 12) + torch.randn(3, 1, 12)[kinds] + 0.2 * torch.randn(30, 4, 12)

    def examples(sets):
        pairs = torch.tensor(list(permutations(sets, 2)))
        return Examples(pairs, (kinds[pairs[:, 0]] == kinds[pairs[:, 1]]).long())

    network = fit_selector(weights, examples(range(12)), examples(range(12, 18)), seed=0)
    unseen = examples(range(18, 30))
    verdicts = network(*weights[unseen.pairs].unbind(1)).argmax(1)
    assert unseen.labels.float().mean() < 0.3
    assert (verdicts == unseen.labels).float().mean() > 0.95


def sets(numbers):
    return [read_set(f"synthetic{number}", None, ["synthetic[123]"]) for number in numbers]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("plan", [1, 2, 3])
def test_selector_data_is_split_by_family_under_each_plan(plan, seed):
    groups = Groups(sets(range(1, 10)), sets([20, 21]), sets([30]))
    pairs = planned_pairs(groups, plan, SelectorConfig(seed=seed, sources_per_set=3))
    trained = {each.family for pair in pairs["train"] for each in pair}
    assert trained.isdisjoint(pair.target.family for pair in pairs["val"])
    assert all(pair.source.family != pair.target.family for pair in pairs["train"] + pairs["val"])
    assert ("synthetic20" in trained) == (plan == 3)
    assert (pairs["val"][0].target.name == "synthetic30") == (plan > 1)
    targets = [pair.target for pair in pairs["train"]]
    assert set(map(targets.count, targets)) == {3}


def test_too_few_families_are_refused():
    with pytest.raises(UsageError, match="at least three unrelated"):
        planned_pairs(Groups(sets(range(1, 5)), [], []), 1, SelectorConfig())


def test_a_selector_that_saw_no_source_help_selects_none():
    weights = torch.randn(6, 4, 12, generator=torch.Generator().manual_seed(0))
    pairs = torch.cartesian_prod(torch.arange(6), torch.arange(6))
    train = Examples(pairs[:24], torch.zeros(24, dtype=torch.long))
    network = fit_selector(weights, train, Examples(pairs[24:], torch.arange(12) % 2), seed=0)
    assert network.eval()(*weights[pairs].unbind(1)).softmax(1)[:, 1].max() < 0.1


def test_dtw_follows_its_recursion():
    first, second = np.random.default_rng(0).normal(size=(2, 1, 6))

    def cost(i, j):
        if min(i, j) < 0:
            return 0 if i == j else np.inf
        earlier = min(cost(i - 1, j), cost(i, j - 1), cost(i - 1, j - 1))
        return (first[0, i] - second[0, j]) ** 2 + earlier

    assert dtw(first, second).item() == pytest.approx(cost(5, 5) ** 0.5)
