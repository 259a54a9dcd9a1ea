import numpy as np
import pytest
import torch

from tests.cases import TINY, noise, quiet_trainer
from tsrep.data.cases.cases import Cases
from tsrep.data.cases.masked import PretrainingData
from tsrep.data.cases.settings import PretrainingDataConfig
from tsrep.tasks.pretrain.exports import filled, representations
from tsrep.tasks.pretrain.task import PretrainTask

OPTIM = {"lr": 1e-2, "hold": 1, "decay": 1}
SMART = {"weight": 0.5, "mode": "RPW", "literal": False}


def task_for(data, recurrence=SMART, optim=OPTIM, **settings):
    torch.manual_seed(0)
    return PretrainTask(
        TINY | {"dropout": 0.0}, data.facts, optim, recurrence=recurrence, **settings
    )


def with_gaps(cases, seed=0):
    random = np.random.default_rng(seed)
    return Cases([np.where(random.random(x.shape) < 0.2, np.nan, x) for x in cases.series])


def test_hidden_values_do_not_reach_the_encoder_even_through_interpolation():
    cases = with_gaps(noise(channels=2))
    data = PretrainingData(cases, cases)
    changed = [
        np.where(hidden[: len(x)], 99, x)
        for x, hidden in zip(cases.series, data.test.hidden, strict=True)
    ]
    other = PretrainingData(cases, Cases(changed)).test
    assert not other.values[~other.known].equal(data.test.values[~other.known])
    task = task_for(data)
    assert task(other).equal(task(data.test))


def test_scores_cover_the_hidden_values_that_were_known():
    data = PretrainingData(noise(channels=2), with_gaps(noise(100, channels=2, seed=1)))
    task, test = task_for(data).eval(), data.test
    [scores] = quiet_trainer().test(task, data, verbose=False)
    errors = (task(test) - test.values).detach()
    assert not (test.hidden & ~test.known).any()
    assert scores["test/mse"] == pytest.approx(errors[test.hidden].square().mean())
    original = (errors * torch.tensor(data.scaler.std))[test.hidden]
    assert scores["test/mae_original"] == pytest.approx(original.abs().mean())

    squares = []
    for values, known, hidden in zip(
        *(x.mT.flatten(0, 1).numpy() for x in (test.values, test.known, test.hidden)), strict=True
    ):
        shown = np.flatnonzero(known & ~hidden)
        guess = np.interp(np.flatnonzero(hidden), shown, values[shown]) if len(shown) else 0
        squares += list((guess - values[hidden]) ** 2)
    assert scores["test/baseline_mse"] == pytest.approx(np.mean(squares))


def test_the_loss_adds_the_weighted_plots_and_is_zero_without_a_mask():
    data = PretrainingData(noise())
    task, batch = task_for(data), data.val
    task.trainer, task.log = quiet_trainer(), lambda *_, **__: None
    recovered = task.recover(batch)
    masked = (recovered.values - batch.values)[batch.hidden].square().mean()
    torch.testing.assert_close(
        task.training_step(batch), masked + 0.5 * task.plots(recovered.plots)
    )
    assert task.training_step(batch._replace(hidden=batch.hidden & False)) == 0


def test_sources_leave_the_running_statistics_as_the_target_alone_makes_them():
    def statistics(steps, sources):
        data = PretrainingData(noise(channels=2), settings=PretrainingDataConfig(epoch_steps=steps))
        data.add_sources(sources)
        task = task_for(data, optim=OPTIM | {"lr": 1e-20})
        quiet_trainer(max_epochs=1).fit(task, data)
        norm = task.network.layers[1].mixer_norm
        return list(task.heads), [norm.running_mean, norm.running_var, norm.momentum]

    heads, shared = statistics(14, [noise(steps=30), noise(steps=5), noise(channels=2, seed=1)])
    assert heads == ["0", "1", "3"]
    torch.testing.assert_close(shared, statistics(7, [])[1])


def test_with_nothing_hidden_the_encoder_alone_gives_what_was_pretrained():
    data = PretrainingData(noise(), settings=PretrainingDataConfig(epoch_steps=7))
    task, seen = task_for(data, from_baseline=True), []
    quiet_trainer(max_epochs=1).fit(task, data)
    assert task.hidden_marks["0"].weight.any()
    task.heads["0"].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    batch = data.train._replace(hidden=None)
    task.eval()(batch)
    torch.testing.assert_close(seen[0], task.network(batch.values, batch.real))


@torch.no_grad()
@pytest.mark.parametrize("max_length", [512, 5])
def test_filling_replaces_the_gaps_alone_in_the_files_units(max_length):
    cases = Cases([1000 + 10 * x for x in noise(channels=2).series])
    task = task_for(PretrainingData(cases, settings=PretrainingDataConfig(max_length=max_length)))
    long = np.concatenate(cases.series[:3])[:31]
    long[[0, 13, 29, 30], 1] = long[30, 0] = np.nan
    table = filled(task.eval(), Cases([cases.series[5], long])).table
    given, result = (
        np.concatenate([cases.series[5], long]),
        table[["channel_1", "channel_2"]].values,
    )
    assert (result == given)[~np.isnan(given)].all()
    assert np.abs(result[np.isnan(given)] - 1000).max() < 100
    assert table.query("filled > 0")[["series", "step", "filled"]].values.tolist() == [
        [2, 1, 1], [2, 14, 1], [2, 30, 1], [2, 31, 2]
    ]  # fmt: skip


@torch.no_grad()
def test_a_gap_within_an_averaged_step_is_interpolated():
    task = task_for(PretrainingData(noise(), settings=PretrainingDataConfig(max_length=4))).eval()
    ramp = np.where(np.isin(np.arange(12), [1, 5, 6]), np.nan, np.arange(12))
    assert filled(task, Cases([ramp[:, None]])).table["channel_1"].tolist() == list(range(12))


@torch.no_grad()
def test_a_representation_is_the_mean_over_a_series_own_steps():
    cases = Cases([x[: 3 + n % 9] for n, x in enumerate(noise(70).series)])
    task = task_for(PretrainingData(cases)).eval()
    means, steps = (representations(task, cases, by_step=each).table for each in (False, True))
    assert steps.groupby("series").size().tolist() == list(map(len, cases.series))
    expected = steps.groupby("series").mean().filter(like="feature")
    np.testing.assert_allclose(means.filter(like="feature"), expected, atol=1e-5)
