"""Each finding appears where it is planted, and stays away where the numbers do not support it."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from tests.running import BARE, page_of, run
from tsrep.columns import geometry_table
from tsrep.reports import pictures
from tsrep.reports.findings import against_baseline, findings_of, overfitting
from tsrep.reports.layer_findings import Layers, bent, best_probe, collapsed, most_changed
from tsrep.reports.terminal import print_results

NAN = float("nan")


def verdict(score, naive, error=None, blocks=10, task="forecast"):
    name = "accuracy" if task == "classify" else "mse"
    summary = {"task": task, f"test/{name}": score, f"test/baseline_{name}": naive}
    summary |= {"test/difference_se": error, "test/difference_blocks": blocks}
    return against_baseline(summary, "guessing")


def layers(before=None, given=None, **after):
    """Layers a, b, c, …, from a list for each column. `given` has the input's numbers."""

    def rows(epoch, columns):
        table = pd.DataFrame(columns).assign(epoch=epoch, radius=1.0)
        defaults = {"probe_se": 0.01, "curvature_se": 0.1, "windows": 1000}
        table = table.assign(**{key: x for key, x in defaults.items() if key not in table})
        return table.assign(layer=list("abcdefgh")[: len(table)]).to_dict("records")

    geometry = geometry_table([*rows(0, before or {}), *rows(3, after)])
    inputs = [row | {"layer": "input"} for row in rows(0, given or {})]
    return Layers.at(3, geometry, geometry_table(inputs))


def curves(errors, losses=None):
    losses = 1 / np.arange(1, len(errors) + 1) if losses is None else losses
    table = {"epoch": range(len(errors) + 1), "val/mse": [9, *errors], "train/loss": [NAN, *losses]}
    return overfitting(pd.DataFrame(table), "val/mse", 2)


def test_a_clear_difference_from_the_baseline_is_named_in_the_right_direction():
    assert verdict(0.4, 1.0, 0.1) == (
        "The model beats guessing: test MSE 0.400 against 1.00, a difference of 0.60 ± 0.10."
    )
    assert "does worse than" in verdict(1.0, 0.4, 0.1)
    assert "beats" in verdict(0.9, 0.5, 0.05, task="classify")
    assert "does worse than" in verdict(0.5, 0.9, 0.05, task="classify")
    assert "1.0001 against 1.0002" in verdict(1.0001, 1.0002, 1e-6)


@pytest.mark.parametrize(
    ("numbers", "said"),
    [
        ((0.9, 1.0, 0.1), "cannot tell"),
        ((0.7, 1.0, 0.1, 3), "cannot tell"),  # three errors, but from three blocks
        ((0.1, 1.0, None), "cannot be ranked"),
        ((0.1, 1.0, 0.0), "cannot be ranked"),
        ((1.0, 1.0, 0.0), "the same"),
        ((0.1, None), "no baseline"),
    ],
)
def test_no_winner_is_named_without_an_error_that_supports_one(numbers, said):
    assert said in verdict(*numbers)
    assert "beats" not in verdict(*numbers)


def test_a_run_without_a_test_says_nothing_of_its_score():
    assert verdict(None, None) is None


def test_the_best_layer_is_compared_with_the_input_and_the_best_layer_before_training():
    found = layers({"probe": [0.7, 0.2, 0.1]}, {"probe": [0.99]}, probe=[0.5, 0.9, 0.6])
    assert best_probe(found, "classes") == (
        "A linear probe reads `b` best: accuracy 0.900 ± 0.010. That is below the input (0.990) "
        "and above the best layer before training (0.700)."
    )


def test_layers_within_their_errors_are_named_as_ties():
    found = layers({"probe": [0.89, 0.2, 0.1]}, {"probe": [0.88]}, probe=[0.5, 0.9, 0.89])
    text = best_probe(found, "values")
    assert "cannot tell it from `c`." in text
    assert text.count("within error of") == 2
    assert "` best" not in text
    assert "cannot tell the layers apart" in best_probe(layers(probe=[0.9, 0.89]), "values")


def test_no_layer_is_best_if_none_beats_the_mean_or_has_an_error():
    assert "`" not in best_probe(layers(probe=[-0.5, 0.01]), "values")
    assert best_probe(layers(probe=[0.5, 0.9], probe_se=NAN), "values") is None
    assert best_probe(layers(probe=[NAN, NAN]), None) is None


def test_equal_layers_seldom_give_a_winner():
    draws = np.random.default_rng(0).normal(0.8, 0.01, (100, 2, 8))
    texts = [
        best_probe(layers(given={"probe": given[:1]}, probe=probes), "values")
        for probes, given in draws
    ]
    assert sum("` best" in text or "above" in text for text in texts) <= 5


def test_the_layers_that_changed_most_are_named():
    assert "changed `b` most" in most_changed(layers(cka_start=[0.95, 0.3, 0.7]))
    assert "changed `c` and `b` most" in most_changed(layers(cka_start=[0.95, 0.32, 0.3]))
    assert "leaves out 1 of the 3" in most_changed(layers(cka_start=[0.95, 0.3, NAN]))


def test_no_layer_changed_most_if_none_changed_or_the_windows_are_few():
    assert most_changed(layers(cka_start=[0.999, 0.936])) == (
        "No layer changed much: CKA with the start is at least 0.93."
    )
    assert "No layer stands out" in most_changed(layers(cka_start=[0.5, 0.8], windows=20))
    assert most_changed(layers(cka_start=[NAN, NAN])) is None


def test_bent_layers_are_named_with_what_was_bent_already():
    before, given = {"curvature_x_radius": [0, 1, 0]}, {"curvature_x_radius": [2]}
    assert bent(layers(before, given, curvature_x_radius=[0.1, 1, 1.5])) == (
        "`b` and `c` are bent: curvature × radius is 1.00 to 1.50. 1 of them was bent before "
        "training. The input is bent too."
    )
    flat = {"curvature_x_radius": [0.1]}
    assert bent(layers(flat, flat, curvature_x_radius=[1])).endswith("is 1.00.")


def test_no_layer_is_bent_within_its_error_or_by_rounding():
    found = layers(curvature_x_radius=[2.6, 0.01, 0.21], curvature_se=[1.5, 1e-4, 0.1])
    assert bent(found) == "No layer is measurably bent."
    assert "leaves out 1 of the 2" in bent(layers(curvature_x_radius=[0, NAN]))
    assert bent(layers(curvature_x_radius=[NAN])) is None


def test_a_collapse_is_named():
    assert collapsed(layers({"rank": [20, 30]}, rank=[18, 1.5])) == (
        "`b` collapsed in training: its effective rank fell from 30.0 to 1.50."
    )


@pytest.mark.parametrize(("before", "after"), [(20, 9), (1.2, 1), (0, 0), (NAN, 1), (20, NAN)])
def test_a_rank_that_was_always_low_or_fell_a_little_is_no_collapse(before, after):
    assert collapsed(layers({"rank": [before]}, rank=[after])) is None


def test_overfitting_is_named():
    assert curves([0.6, 0.5, 0.55, 0.6, 0.66]).startswith(
        "The model overfits after epoch 2: `val/mse` rose from 0.500 to 0.660 by epoch 5"
    )


@pytest.mark.parametrize(
    ("errors", "losses"),
    [
        ([0.9, 0.8, 0.7, 0.6, 0.5], None),
        ([0.6, 0.5, 0.7, 0.9], None),  # too few epochs
        ([0.6, 0.5, 0.501, 0.502, 0.503], None),  # too small a rise
        ([0.6, 0.5, 0.7, 0.55, 0.75], None),  # noise
        ([0.6, 0.5, 0.6, 0.7, 0.8], [1, 1, 2, 3, 4]),  # the loss rises too
        ([0.6, 0.5, 0.6, 0.7, np.inf], None),
    ],
)
def test_overfitting_needs_a_steady_rise_while_the_loss_falls(errors, losses):
    assert curves(errors, losses) is None


def test_a_noisy_plateau_is_seldom_called_overfitting():
    plateaus = np.random.default_rng(0).normal(1, 0.1, (200, 20))
    assert sum(curves(errors) is not None for errors in plateaus) <= 10


def test_the_findings_open_the_report_and_close_the_output_within_80_columns(tmp_path):
    folder = run(tmp_path, "wandb.mode=disabled", "trainer.max_epochs=1")
    findings, page = findings_of(folder), page_of(folder)
    assert "repeating the last 24 steps" in findings[0]
    assert page.index("<h2>Findings") == page.index("<h2>")
    assert len(page) < 1_500_000

    print_results(folder, Console(file=(output := StringIO()), width=200))
    lines = output.getvalue().split("\nReport:")[0].splitlines()
    assert findings[0] in " ".join(output.getvalue().split())
    assert max(len(line) for line in lines if ", epoch " not in line) <= 80


def test_a_run_that_measured_nothing_says_nothing_of_its_layers(tmp_path):
    [finding] = findings_of(run(tmp_path, *BARE, conf="smoke/classify"))
    assert "commonest training class" in finding


def test_pictures_are_drawn_from_whatever_is_there():
    assert pictures.clouds({}) is None
    assert pictures.cka_map({"cka": {"layers": ["a"], "values": np.ones((1, 1))}}) is None
    after = {f"layer{number}": np.eye(3, 2) for number in range(40)}
    colour = {"values": np.array([1, NAN, 2])}
    figure = pictures.clouds({"before": {"layer0": np.eye(5, 2)}, "after": after, "colour": colour})
    titles = [axes.get_title() for axes in figure.axes if axes.get_title()]
    assert (len(titles), titles[0], titles[-1]) == (16, "layer0", "layer39")
